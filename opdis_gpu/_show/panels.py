"""The single plots that make up a figure. Each draws on the matplotlib axes that it is given."""

import textwrap
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import setp
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator

from .._core.arrays import Floats
from .._judge.accuracy import Measure
from .curves import Curves
from .picture import PairPlot
from .records import Record
from .scales import UNITS
from .wording import class_name, percent, points

DATA, SAMPLE, RANDOM, QUIET = "#b9c6d3", "#d1495b", "#7b8b9a", "#6b7480"
SHADES = LinearSegmentedColormap.from_list("data", ["#ffffff", "#dbe3ea", DATA, "#7f93a6"])
# For text that holds a user's names, where "$x$" is no formula.
LITERAL = {"parse_math": False, "usetex": False}
SMALL = {"fontsize": 7.5, "color": QUIET, **LITERAL}
LETTER = 0.072  # inches, in a tick's label
MOST_LABELS = 16  # of a class column


def clipped(text: str, most: int) -> str:
    """Shorten a name. Names often differ only at their ends, so the middle gives way."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - (most + 1) // 2 :]}"


def _inches(ax: Any) -> float:
    return float(ax.get_position().width * ax.figure.get_figwidth())


def _fitted(ax: Any, title: str) -> dict[str, Any]:
    """A title's text and style. A long one takes a second line, in smaller letters."""
    most = int(17 * _inches(ax))
    size = 9 if len(title) < 0.8 * most else 7
    text = textwrap.fill(clipped(title, 2 * most - 3), most)
    return {"label": text, "fontsize": size, "fontweight": "bold", **LITERAL}


def _titled(ax: Any, title: str, remark: str) -> None:
    ax.set_title(**_fitted(ax, title), loc="left", pad=15, y=1)
    ax.annotate(remark, (0, 1), (0, 4), "axes fraction", "offset points", **SMALL)
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=8, length=2.5, pad=2)


def ticks(curves: Curves) -> dict[float, str]:
    """Choose round values for a column's axis, and spell them."""
    (low, high, cofactor), scale = curves.axis, curves.scale
    locator = MaxNLocator(5, steps=[1, 2, 5, 10], integer=scale.kind in ("date", "level"))
    if cofactor:
        powers = 10.0 ** np.arange(np.ceil(np.log10(cofactor)), 151)
        values = np.concatenate([-powers[::-1], [0], powers])
    elif scale.kind == "date":
        unit = f"M8[{scale.unit(high - low)}]"
        ends = np.array([low, high + 1]).astype("M8[s]").astype(unit).astype(np.int64)
        values = locator.tick_values(*ends).astype(unit).astype("M8[s]").astype(np.int64)
    else:
        seconds = UNITS[scale.kind][scale.unit(high - low)] if scale.kind == "duration" else 1
        values = seconds * locator.tick_values(low / seconds, high / seconds)
    return {x: scale.text(x, high - low) for x in values.tolist() if low <= x <= high}


def _mark(side: Any, curves: Curves) -> None:
    """Set the ticks whose labels have room. Everything is drawn by its place, from 0 to 1."""
    kept, end = {}, -0.08
    for value, label in ticks(curves).items():
        at, half = curves.axis.place(value), (LETTER * len(label) + 0.08) / 2 / _inches(side.axes)
        if at - half > end:
            kept[at], end = label, at + half
    side.set_ticks([*kept], [*kept.values()], **LITERAL)


def column(ax: Any, title: str, curves: Curves, gap: Measure) -> None:
    """Draw one column of the data and of the sample."""
    _titled(ax, title, f"gap {points(gap.subset)}, random {points(gap.random)}")
    ax.spines["left"].set_visible(False)
    room = 1 + 0.2 * len(curves.hidden)  # for the corner's notes
    if not curves.x.size:
        ax.set_axis_off()
    elif curves.kind == "bars":
        _bars(ax, curves, room)
    else:
        x = curves.axis.place(curves.x)
        ax.fill_between(x, curves.data, color=DATA, linewidth=0)
        ax.plot(x, curves.sample, color=SAMPLE, linewidth=1.3)
        _mark(ax.xaxis, curves)
        ax.set(xlim=(0, 1), ylim=(0, room * ax.get_ylim()[1]), yticks=[])
    if curves.kind == "cumulative":
        ax.set_ylabel("cumulative", labelpad=1, **SMALL)
    lines = [f"{what}: {percent(a)} → {percent(b)}" for what, (a, b) in curves.hidden.items()]
    ax.text(1, 1, "\n".join(lines), transform=ax.transAxes, ha="right", va="top", **SMALL)


def _bars(ax: Any, curves: Curves, room: float) -> None:
    """Draw a bar for each value, with its name to the left, where no mark can lie on it."""
    at, letters = np.arange(curves.x.size), int(10 * _inches(ax))
    names = [clipped(curves.scale.text(x), letters) for x in curves.x]
    ax.barh(at, curves.data, color=DATA)
    ax.vlines(curves.sample, at - 0.4, at + 0.4, color=SAMPLE)
    ax.spines["left"].set_position("zero")
    ax.spines["bottom"].set_visible(False)
    ax.tick_params(length=0, labelsize=min(6.5, 66 / (room * at.size)))
    ax.set_yticks(at, names, **LITERAL)
    left, right = 0.55 * (max(map(len, names)) + 1) / letters, ax.get_xlim()[1]
    ax.set(xlim=(right * left / (left - 1), right), xticks=[])
    ax.set_ylim(at.size - 0.5, at.size * (1 - room) - 0.5)


def pair(ax: Any, shown: PairPlot, columns: list[tuple[str, Curves]]) -> None:
    """Draw two columns against each other: the data as a shade, and the sample as dots."""
    _titled(ax, "", f"quadrant gap about {points(shown.gap)}")
    usual = np.median(np.append(shown.density[shown.density > 0], 1))
    shade = np.log1p((shown.density / usual).clip(max=30))  # or a spike would bleach the rest
    ax.pcolorfast((0, 1), (0, 1), shade, cmap=SHADES)
    x, y, weights = shown.dots
    areas = np.clip(1500 / x.size, 1.5, 9) * (weights / weights.mean()).clip(0.15, 6)
    ax.scatter(x, y, areas, color=SAMPLE, linewidths=0, rasterized=True)
    for side, (title, curves) in zip((ax.xaxis, ax.yaxis), columns, strict=True):
        _mark(side, curves)
        side.set_label_text(**_fitted(ax, title))
    setp(ax.get_yticklabels(), rotation=90, va="center")


def shares(ax: Any, title: str, record: Record, name: Hashable) -> None:
    """Draw a bar for each label's due share, and a mark for its share of each sample or part."""
    labels, due = record.totals[name], np.array(record.due(name))
    first = np.argsort(-due, kind="stable")[:MOST_LABELS]
    sampled = [[p.totals[name][c].sampled / p.size for p in record.parts] for c in first]
    some = f"; {first.size} of {due.size:,} labels" * (first.size < due.size)
    _titled(ax, title, f"share of {record.target} → of chosen rows{some}")
    ax.barh(range(first.size), due[first], 0.75, color=DATA)
    ax.plot(sampled, range(first.size), "|", color=SAMPLE, markersize=10, markeredgewidth=2)
    for row, (share, own) in enumerate(zip(due[first], sampled, strict=True)):
        spread = " to ".join(dict.fromkeys(map(percent, (min(own), max(own)))))
        ax.text(
            max(share, *own), row, f"\N{EN SPACE} {percent(share)} → {spread}", va="center", **SMALL
        )
    _rows(ax, [class_name(labels[c].label) for c in first])
    ax.set(xlim=(0, ax.get_xlim()[1] * (1 + 2 / _inches(ax))), xticks=[])  # room for the text


def progress(ax: Any, records: Floats, n_trials: int, remark: str) -> None:
    """Draw a search's best score against the number of trials."""
    _titled(ax, "Best score so far", remark)
    trials, scores = np.column_stack([records, (n_trials, records[1, -1])])
    ax.semilogx(trials, scores, ".-", color=SAMPLE, drawstyle="steps-post", markevery=slice(-1))
    ax.yaxis.set_major_formatter("{x:.3g}")
    ax.set(label="history", ylim=0)


def against_random(ax: Any, names: list[str], lines: list[Floats]) -> None:
    """Draw each subset's largest gap as a diamond, and those of its random samples as dots."""
    _titled(ax, "Chosen (◆) and random (●)", "the largest gap; smaller is closer")
    for row, line in enumerate(lines):
        ax.plot(line[1:], np.full(line.size - 1, row), "o", color=RANDOM, alpha=0.4, clip_on=False)
        ax.plot(line[0], row, "D", color=SAMPLE, clip_on=False)
    _rows(ax, names)
    ax.set_xlim(-0.08 * ax.get_xlim()[1] / _inches(ax))  # so that no mark lies on a name


def _rows(ax: Any, names: Sequence[str]) -> None:
    letters = 32 if _inches(ax) > 6 else 16
    ax.set_yticks(range(len(names)), [clipped(name, letters) for name in names], **LITERAL)
    ax.tick_params(axis="y", length=0, pad=4)
    ax.set(xlim=0, ylim=(len(names) - 0.4, -0.6))
