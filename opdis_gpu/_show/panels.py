"""The single plots that make up a figure. Each draws on the matplotlib axes that it is given."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._core.statistics import STATISTICS
from .._judge.baseline import Evidence
from .._judge.comparison import Measure
from .curves import Axis, Curves
from .wording import class_name, counted, figure, percent, points, verdict

DATA, SAMPLE, RANDOM, QUIET = "#b9c6d3", "#d1495b", "#7b8b9a", "#6b7480"
# Okabe and Ito's palette, which colour-blind readers can tell apart.
CLASSES = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#882255", "#999933"]
# For text that holds a user's names, where "$x$" is no formula.
LITERAL = {"parse_math": False, "usetex": False}


def clipped(text: str, most: int) -> str:
    """Names often differ only at their ends, so the middle gives way."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - (most + 1) // 2 :]}"


def _titled(ax: Any, title: str, remark: str, size: float = 10) -> None:
    ax.set_title(title, loc="left", fontsize=size, fontweight="bold", pad=15, **LITERAL)
    below = {"xycoords": "axes fraction", "textcoords": "offset points", "color": QUIET}
    ax.annotate(remark, (0, 1), (0, 4), fontsize=size - 1.5, **below, **LITERAL)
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
    return "−" * (value < 0) + f"{digit}×" * (digit != "1") + "10" + raised


def _ticks(ax: Any, axis: Axis, offered: Iterable[tuple[float, str]], most: int = 9) -> None:
    """Of the offered ticks, in their order, those whose labels have room."""
    inches = ax.get_position().width * ax.figure.get_figwidth()
    taken: list[tuple[float, float, float, str]] = []
    for value, label in offered:
        at, half = inches * axis.place(value), 0.036 * len(label)
        fits = axis.low <= value <= axis.high and half - 0.1 <= at <= inches + 0.1 - half
        if fits and all(abs(at - other) > half + theirs + 0.08 for other, theirs, _, _ in taken):
            taken.append((at, half, value, label))
    _, _, values, labels = zip(*sorted(taken[:most]), strict=True) if taken else [()] * 4
    ax.set_xticks(values, labels, **LITERAL)


def _scale(ax: Any, axis: Axis) -> None:
    if axis.cofactor is None:
        ax.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
        values = ax.xaxis.get_major_locator().tick_values(axis.low, axis.high)
        _ticks(ax, axis, ((value, _number(value, axis.high - axis.low)) for value in values))
        return
    ax.set_xscale("asinh", linear_width=axis.cofactor)
    ax.minorticks_off()
    top = math.ceil(math.log10(max(-axis.low, axis.high)))
    decades = [0.0, *(sign * 10.0**p for p in range(top, top - 14, -1) for sign in (1, -1))]
    _ticks(ax, axis, ((value, _power(value)) for value in decades))
    if len(ax.get_xticks()) < 3:
        values = [*decades, *(3 * value for value in decades)]
        _ticks(ax, axis, ((value, _power(value)) for value in values), most=4)


def column(ax: Any, title: str, curves: Curves, gap: Measure) -> None:
    axis, x = curves.axis, curves.x
    _titled(ax, title, f"gap {points(gap.subset)}, random {points(gap.random)}", 9)
    if curves.kind == "bars":
        at = np.arange(x.size)
        ax.bar(at, curves.data, color=DATA)
        ax.hlines(curves.sample, at - 0.4, at + 0.4, color=SAMPLE, linewidth=1.6)
        span = min([max(abs(x), default=0) or 1, *(10 * np.diff(x))])
        _ticks(ax, axis, ((k, _number(value, span)) for k, value in enumerate(x)), x.size)
    else:
        step_at = "post" if curves.kind == "cumulative" else None
        ax.fill_between(x, curves.data, color=DATA, linewidth=0, step=step_at)
        style = "steps-post" if step_at else "default"
        ax.plot(x, curves.sample, color=SAMPLE, linewidth=1.3, drawstyle=style)
        _scale(ax, axis)
    top = max(curves.data.max(initial=0), curves.sample.max(initial=0)) or 1
    ax.set(xlim=(axis.low, axis.high), ylim=(0, top * (1.05 + 0.2 * len(curves.apart))), yticks=[])
    ax.spines["left"].set_visible(False)
    lines = [f"{what}: {percent(a)} → {percent(b)}" for what, (a, b) in curves.apart.items()]
    corner = {"transform": ax.transAxes, "ha": "right", "va": "top"}
    ax.text(1, 0.99, "\n".join(lines), fontsize=7, color=QUIET, **corner, **LITERAL)


def _unit(evidence: Evidence) -> float:
    """Scores grow with a class's size, so classes are shown relative to their random samples."""
    usable = (x for x in (evidence.score.random, evidence.result.history[0][1]) if 0 < x < math.inf)
    return next(usable, 1.0)


def progress(ax: Any, searches: Sequence[Evidence], by_class: bool) -> None:
    """The best score against the number of trials."""
    first = searches[0].result
    done = counted(first.n_trials, "trial") + " in each class" * by_class
    then = ", then refined (◆)" * bool(first.refine) + ", interrupted" * first.interrupted
    _titled(ax, "Best score so far", done + then)
    for evidence, colour in zip(searches, CLASSES if by_class else [SAMPLE], strict=False):
        result, unit = evidence.result, _unit(evidence) if by_class else 1
        trials, scores = np.array([*evidence.records, (result.n_trials, result.history[-1][1])]).T
        ax.plot(trials, scores / unit, color=colour, drawstyle="steps-post", linewidth=1.5)
        ax.plot(trials[:-1], scores[:-1] / unit, "o", color=colour, markersize=3)
        if result.refine:
            ends = [scores[-1] / unit, result.score / unit]
            ax.plot([trials[-1]] * 2, ends, ":D", color=colour, markevery=[1], clip_on=False)
    random = 1 if by_class else searches[0].score.random
    if math.isfinite(random):
        ax.axhline(random, color=RANDOM, linestyle="--", linewidth=1, label="median random sample")
        ax.legend(loc="upper right", fontsize=8, frameon=False)
    ax.set_xscale("log")
    ax.set(xlim=(0.8, 1.3 * max(first.n_trials, 10)), ylim=(0, 1.15 * ax.get_ylim()[1]))
    ax.xaxis.set_major_formatter(lambda n, _: _power(float(n)))
    ax.set_xlabel("Trials", fontsize=8.5)
    title = STATISTICS[first.statistic].title
    label = "Score ÷ median random score" if by_class else f"Score\n({title})"
    ax.set_ylabel(label, fontsize=8.5)
    ax.yaxis.set_major_formatter(lambda score, _: _score_label(score))


def _score_label(score: float) -> str:
    for least, unit, suffix in ((1e12, 1, ""), (1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e4, 1e3, "k")):
        if score >= least:
            return figure(score / unit) + suffix
    return figure(score)


def against_random(ax: Any, searches: Sequence[Evidence], by_class: bool) -> None:
    """A dot for each plain random sample, and a diamond for the chosen one."""
    first = searches[0]
    count = counted(first.random_scores.size, "plain random sample")
    if by_class:
        _titled(ax, "Each class's sample (◆) and random ones (●)", "smaller is closer to the class")
    else:
        _titled(ax, f"The sample and {count}", verdict(first.score))
    for row, (evidence, colour) in enumerate(zip(searches, CLASSES, strict=False)):
        unit = _unit(evidence) if by_class else 1
        scores = evidence.random_scores[np.isfinite(evidence.random_scores)] / unit
        # Steps of the golden ratio spread the dots evenly, with no random numbers.
        spread = 0.55 * ((np.arange(scores.size) * 0.618 + 0.5) % 1 - 0.5)
        dots = {"markersize": 3 if by_class else 5, "alpha": 0.6, "markeredgewidth": 0}
        ax.plot(scores, row + (not by_class) + spread, "o", color=RANDOM, clip_on=False, **dots)
        chosen = {"color": colour if by_class else SAMPLE, "markersize": 7, "clip_on": False}
        ax.plot(evidence.result.score / unit, row, "D", **chosen)
    names = [clipped(class_name(each.label), 14) for each in searches]
    _rows(ax, names if by_class else ["Chosen", "Random"])
    ax.xaxis.set_major_formatter(lambda score, _: _score_label(score))
    unit_name = (
        "Score ÷ median random score" if by_class else "Score (smaller is closer to the data)"
    )
    ax.set_xlabel(unit_name, fontsize=8.5)


def ratios(ax: Any, measures: dict[str, Measure]) -> None:
    """A subset's distances, each as a multiple of the median random sample's."""
    _titled(ax, "The subset beside plain random samples", "left of the line is closer to the data")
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
