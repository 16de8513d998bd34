"""The single plots that make up a figure. Each draws on the matplotlib axes that it is given."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator

from .._judge.marginal import Measure
from .curves import Axis, Curves
from .picture import PairPlot, Panel, Picture, Shares
from .scales import Scale
from .wording import counted, figure, percent, points, verdict

Tick: TypeAlias = tuple[float, str]

DATA, SAMPLE, RANDOM, QUIET = "#b9c6d3", "#d1495b", "#7b8b9a", "#6b7480"
# Okabe and Ito's palette, which colour-blind readers can tell apart.
CLASSES = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#882255", "#999933"]
# For text that holds a user's names, where "$x$" is no formula.
LITERAL = {"parse_math": False, "usetex": False}


def clipped(text: str, most: int) -> str:
    """Names often differ only at their ends, so the middle gives way."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - (most + 1) // 2 :]}"


def _titled(ax: Any, title: str, remark: str, size: float = 10, small: float = 8.5) -> None:
    ax.set_title(title, loc="left", fontsize=size, fontweight="bold", pad=15, y=1, **LITERAL)
    below = {"xycoords": "axes fraction", "textcoords": "offset points", "color": QUIET}
    ax.annotate(remark, (0, 1), (0, 4), fontsize=small, **below, **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=8, length=2.5, pad=2)


def _number(value: float, span: float) -> str:
    """With enough digits to tell apart values that are a tenth of `span` from each other."""
    digits = min(16, 3 + math.ceil(math.log10(max(abs(value), span)) - math.log10(span)))
    if 1e4 <= span < 5e6 and value:
        return f"{value / 1000:.{max(digits, 4)}g}k".replace("-", "−")
    return f"{float(f'{value:.{digits}g}') + 0:.{max(digits, 5)}g}".replace("-", "−")


def _power(value: float) -> str:
    if value == 0 or 0.01 <= abs(value) < 1000:
        return f"{value:g}".replace("-", "−")
    digit, exponent = f"{abs(value):.0e}".split("e")
    raised = str(int(exponent)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return f"{'−' if value < 0 else ''}{'' if digit == '1' else digit + '×'}10{raised}"


def _with_room(axis: Axis, inches: float, offered: Iterable[Tick], most: int = 9) -> list[Tick]:
    """Of the offered ticks, in their order, those whose labels have room."""
    taken: list[tuple[float, float, Tick]] = []
    for value, label in offered:
        at, half = inches * axis.place(value), 0.036 * len(label)
        fits = axis.low <= value <= axis.high and half - 0.1 <= at <= inches + 0.1 - half
        if fits and all(abs(at - other) > half + theirs + 0.08 for other, theirs, _ in taken):
            taken.append((at, half, (value, label)))
    return sorted(tick for _, _, tick in taken[:most])


def _ticks(axis: Axis, scale: Scale, inches: float) -> list[Tick]:
    if scale:
        return _with_room(axis, inches, scale.ticks(axis.low, axis.high))
    if axis.cofactor is None:
        values = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(axis.low, axis.high)
        return _with_room(axis, inches, ((x, _number(x, axis.high - axis.low)) for x in values))
    top = math.ceil(math.log10(max(-axis.low, axis.high)))
    decades = [0.0, *(sign * 10.0**p for p in range(top, top - 14, -1) for sign in (1, -1))]
    if len(ticks := _with_room(axis, inches, ((x, _power(x)) for x in decades))) >= 3:
        return ticks
    values = [*decades, *(3 * value for value in decades)]
    return _with_room(axis, inches, ((x, _power(x)) for x in values), most=4)


def _mark(side: Any, axis: Axis, ticks: Sequence[Tick]) -> None:
    """Everything is drawn by its place on the axis, from 0 to 1."""
    side.set_ticks([axis.place(at) for at, _ in ticks], [label for _, label in ticks], **LITERAL)


def _inches(ax: Any) -> float:
    return float(ax.get_position().width * ax.figure.get_figwidth())


def _fitted(title: str, inches: float) -> tuple[str, float]:
    """A title and its size. A long one shrinks, and then takes two lines, to stay whole."""
    size = min(9, 112 * inches / max(len(title), 1))
    if size >= 7:
        return title, size
    most = int(16 * inches)
    lines = textwrap.wrap(title, most)
    if len(lines) > 2:
        lines = [title[:most], clipped(title[most:], most)]
    return "\n".join(lines), 7


def column(ax: Any, panel: Panel) -> None:
    curves, gap = panel.curves, panel.gap
    axis, (title, size) = curves.axis, _fitted(panel.title, _inches(ax) + 0.12)
    _titled(ax, title, f"gap {points(gap.subset)}, random {points(gap.random)}", size, 7.5)
    top = max(curves.data.max(initial=0), curves.sample.max(initial=0)) or 1
    top *= 1.05 + 0.2 * len(curves.apart)
    if curves.kind == "bars":
        _bars(ax, curves, top)
    else:
        x, step_at = axis.place(curves.x), "post" if curves.kind == "cumulative" else None
        ax.fill_between(x, curves.data, color=DATA, linewidth=0, step=step_at)
        style = "steps-post" if step_at else "default"
        ax.plot(x, curves.sample, color=SAMPLE, linewidth=1.3, drawstyle=style)
        _mark(ax.xaxis, axis, _ticks(axis, curves.scale, _inches(ax)))
    ax.set(xlim=(0, 1), ylim=(0, top), yticks=[])
    ax.spines["left"].set_visible(False)
    if lines := [f"{what}: {percent(a)} → {percent(b)}" for what, (a, b) in curves.apart.items()]:
        corner = {"transform": ax.transAxes, "ha": "right", "va": "top"}
        ax.text(1, 0.99, "\n".join(lines), fontsize=7, color=QUIET, **corner, **LITERAL)


def _bars(ax: Any, curves: Curves, top: float) -> None:
    axis, values, scale = curves.axis, curves.x, curves.scale
    at, half = axis.place(np.arange(values.size, dtype=float)), 0.4 / (axis.high - axis.low)
    ax.bar(at, curves.data, 2 * half, color=DATA)
    ax.hlines(curves.sample, at - half, at + half, color=SAMPLE, linewidth=1.6)
    span = min([max(abs(values), default=0) or 1, *(10 * np.diff(values))])
    names = [scale.text(value) if scale else _number(value, span) for value in values]
    ticks = _with_room(axis, _inches(ax), enumerate(names), len(names))
    if scale and len(ticks) < len(names):  # a label cannot be guessed from its neighbours
        upright = {"rotation": 90, "ha": "center", "va": "bottom", "fontsize": 6.5}
        tall = ax.get_position().height * ax.figure.get_figheight() - 0.17 * len(curves.apart)
        for x, name in zip(at, names, strict=True):
            ax.text(x, 0.04 * top, clipped(name, max(6, int(17 * tall))), **upright, **LITERAL)
        ticks = []
    _mark(ax.xaxis, axis, ticks)


def pair(ax: Any, shown: PairPlot) -> None:
    """The data as a shade, and the sample as dots."""
    axes, scales, density, dots, weights = shown.scatter
    shades = LinearSegmentedColormap.from_list("data", ["#ffffff", "#dbe3ea", DATA, "#7f93a6"])
    ax.imshow(np.log1p(density), shades, extent=(0, 1, 0, 1), origin="lower", interpolation="none")
    area = min(9.0, max(1.5, 1500 / dots.shape[1]))
    areas = area if weights is None else area * (weights / weights.mean()).clip(0.15, 6)
    ax.scatter(*dots, areas, color=SAMPLE, linewidths=0, alpha=0.85, rasterized=True)
    for side, axis, scale, title in zip(
        (ax.xaxis, ax.yaxis), axes, scales, shown.titles, strict=True
    ):
        _mark(side, axis, _ticks(axis, scale, _inches(ax)))
        text, size = _fitted(title, _inches(ax))
        side.set_label_text(text, fontsize=size, fontweight="bold", **LITERAL)
    for label in ax.get_yticklabels():
        label.set(rotation=90, va="center")
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    _titled(
        ax, "", f"quadrant gap {'about ' if shown.estimated else ''}{points(shown.gap)}", 9, 7.5
    )


def shares(ax: Any, chart: Shares, noun: str) -> None:
    """A bar for each label's share of the data, and a mark for its share of each sample."""
    count, several = len(chart.labels), len(chart.samples) > 1
    remark = "share of all rows, and of each part" if several else f"share of all rows → {noun}"
    if chart.left_out:
        remark += f"; the largest {count} of {count + chart.left_out:,}"
    _titled(ax, clipped(chart.title, 24), remark)
    at = np.arange(count)
    ax.barh(at, chart.data, 0.75, color=DATA)
    edges = np.linspace(-0.42, 0.42, len(chart.samples) + 1)
    for k, (line, colour) in enumerate(zip(chart.samples, _colours(several), strict=False)):
        ax.vlines(line, at + edges[k], at + edges[k + 1], color=colour, linewidth=2, clip_on=False)
    ends = np.maximum(chart.data, chart.samples.max(axis=0))
    for row, (share, sampled) in enumerate(zip(chart.data, chart.samples.T, strict=True)):
        spread = " to ".join(dict.fromkeys(map(percent, (sampled.min(), sampled.max()))))
        place = {"xy": (ends[row], row), "xytext": (5, 0), "textcoords": "offset points"}
        ax.annotate(f"{percent(share)} → {spread}", fontsize=7, color=QUIET, va="center", **place)
    _rows(ax, [clipped(label, 18) for label in chart.labels])
    room = 1.4 if several else 0.95  # inches, for the figures beside the longest bar
    ax.set(xlim=(0, ends.max() / max(0.2, 1 - room / _inches(ax))), xticks=[])
    ax.spines["bottom"].set_visible(False)


def _colours(several: bool) -> list[str]:
    return CLASSES if several else [SAMPLE]


def progress(ax: Any, picture: Picture) -> None:
    """The best score against the number of trials."""
    first, by_class = picture.tracks[0], picture.piece is not None
    said = [counted(first.n_trials, "trial") + (" in each class" if by_class else "")]
    if any(track.refined is not None for track in picture.tracks):
        said.append("then refined (◆)")
    if picture.interrupted:
        said.append("interrupted")
    _titled(ax, "Best score so far", ", ".join(said))
    # Most statistics grow with a class's size, so that classes share no scale.
    relative = by_class and picture.score_name != "A²"
    for track, colour in zip(picture.tracks, _colours(by_class), strict=False):
        trials, scores = np.array([*track.records, (track.n_trials, track.records[-1][1])]).T
        unit = (scores[0] or 1) if relative else 1
        ax.plot(trials, scores / unit, color=colour, drawstyle="steps-post", linewidth=1.5)
        ax.plot(trials[:-1], scores[:-1] / unit, "o", color=colour, markersize=3)
        if track.refined is not None:
            ends = [scores[-1] / unit, track.refined / unit]
            ax.plot([trials[-1]] * 2, ends, ":D", color=colour, markevery=[1], clip_on=False)
    if (random := picture.random_score) is not None and math.isfinite(random):
        ax.axhline(random, color=RANDOM, linestyle="--", linewidth=1, label="median random sample")
        ax.legend(loc="upper right", fontsize=8, frameon=False)
    last = max(first.n_trials, 10)
    decades = 10.0 ** np.arange(0, math.log10(last) + 0.01, 1 if last < 1e8 else 2)
    ax.set_xscale("log")
    ax.minorticks_off()
    ax.set_xticks(decades, [*map(_power, decades)])
    ax.set(xlim=(0.8, 1.3 * last), ylim=(0, 1.15 * ax.get_ylim()[1]))
    ax.set_xlabel("Trials", fontsize=8.5)
    label = "Score ÷ first trial's" if relative else f"Worst column's {picture.score_name}"
    ax.set_ylabel(textwrap.fill(label, 28), fontsize=8.5)
    ax.yaxis.set_major_formatter(lambda score, _: _score_label(score))


def _score_label(score: float) -> str:
    for least, unit, suffix in ((1e12, 1, ""), (1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e4, 1e3, "k")):
        if score >= least:
            return figure(score / unit) + suffix
    return figure(score)


def against_random(ax: Any, picture: Picture) -> None:
    """A dot for each random sample, and a diamond for the chosen one."""
    first, several = picture.tracks[0], picture.piece is not None
    if picture.piece:
        whose = "class's sample" if picture.piece == "class" else "part"
        _titled(ax, f"Each {whose} (◆) and random ones (●)", "smaller is closer to the data")
    else:
        count = counted(first.ad.size - 1, "random sample")
        _titled(ax, f"The sample and {count}", verdict(Measure.of(first.ad)))
    for row, (track, colour) in enumerate(zip(picture.tracks, _colours(several), strict=False)):
        scores = track.ad[1:][np.isfinite(track.ad[1:])]
        # Steps of the golden ratio spread the dots evenly, with no random numbers.
        spread = 0.55 * ((np.arange(scores.size) * 0.618 + 0.5) % 1 - 0.5)
        dots = {"markersize": 3 if several else 5, "alpha": 0.6, "markeredgewidth": 0}
        ax.plot(scores, (row if several else 1) + spread, "o", color=RANDOM, clip_on=False, **dots)
        ax.plot(track.ad[0], row, "D", color=colour, markersize=7, clip_on=False)
    _rows(ax, [clipped(t.label, 14) for t in picture.tracks] if several else ["Chosen", "Random"])
    ax.xaxis.set_major_formatter(lambda score, _: _score_label(score))
    ax.set_xlabel("Worst column's A² (smaller is closer to the data)", fontsize=8.5)


def ratios(ax: Any, measures: Mapping[str, Measure]) -> None:
    """A subset's distances, each as a multiple of the median random sample's."""
    _titled(ax, "The subset beside random samples", "left of the line is closer to the data")
    known = {n: m.subset / m.random for n, m in measures.items() if 0 < m.random < math.inf}
    widths = [known.get(name, 0) if m.subset < math.inf else 0 for name, m in measures.items()]
    bars = ax.barh(range(len(measures)), widths, 0.55, color=SAMPLE)
    labels = [
        f"{figure(known[name], 2)}×" if name in known and m.subset < math.inf else "no ratio"
        for name, m in measures.items()
    ]
    ax.bar_label(bars, labels, padding=3, fontsize=8)
    ax.axvline(1, color=RANDOM, linestyle="--", linewidth=1)
    _rows(ax, list(measures))
    ax.set_xlim(0, 1.15 * max(1, *widths))
    ax.set_xlabel("Distance ÷ that of the median random sample", fontsize=8.5)


def _rows(ax: Any, names: Sequence[str]) -> None:
    ax.set_yticks(range(len(names)), names, **LITERAL)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.set_xlim(left=0)
    ax.tick_params(axis="y", length=0, pad=6)
