"""Figures of a sample beside its data: how the search went, then each column, worst first."""

import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._core.errors import needs
from .._judge.baseline import Evidence, examine, searches, values
from .._judge.comparison import Comparison, Measure
from .._run.result import Result
from . import panels as draw
from .curves import Curves, curves
from .wording import Markers, class_name, column_name, counted, percent

with needs("plot"):
    import matplotlib as mpl
    import matplotlib.style
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

MOST_PANELS = 60
MOST_CLASSES = len(draw.CLASSES)
ACROSS = 6
DENSITY_FROM = 100  # rows; a smaller sample's density is mostly noise
# The layout, in inches. Fixed, since solving for it takes seconds with many panels.
WIDTH, MARGIN, GUTTER = 11.0, 0.25, 0.25
OVERVIEW, HEADING, TITLE, TICKS, KEY = 2.85, 0.36, 0.46, 0.26, 0.4


class Panel(NamedTuple):
    title: str
    curves: Curves
    gap: Measure


class Group(NamedTuple):
    heading: str
    panels: list[Panel]


class _ShownOnce(Figure):  # type: ignore[misc]
    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        """A notebook shows a cell's value, and then every figure that is still open."""
        from matplotlib import pyplot

        if "inline" in mpl.get_backend():
            pyplot.close(self)
        return {}


def plot(result: Result) -> Any:
    """The figure is pyplot's, so that `pyplot.show()` and notebooks find it."""
    from matplotlib import pyplot

    most = MOST_PANELS if result.by_class is None else ACROSS
    evidence = [examine(part, most) for part in searches(result)[:MOST_CLASSES]]
    return _draw_result(lambda: pyplot.figure(FigureClass=_ShownOnce), result, evidence)


def _draw_result(
    new_figure: Callable[[], Any],
    result: Result,
    evidence: Sequence[Evidence],
    markers: Markers | None = None,
    most_panels: int = MOST_PANELS,
) -> Any:
    by_class = result.by_class is not None
    evidence = evidence[:MOST_CLASSES]
    if not evidence:
        figure = new_figure()
        figure.set_size_inches(WIDTH / 2, 0.6)
        figure.text(0.5, 0.5, "Only one sample was possible: nothing was searched.", ha="center")
        return figure

    def group(own: Evidence, most: int) -> Group:
        part, panels = own.result, []
        for i, gap in [*own.gaps.items()][:most]:
            data = values(part, i)
            drawn = curves(data, data[part.mask], part.indices.size < DENSITY_FROM)
            panels.append(Panel(column_name(part.columns[i], markers), drawn, gap))
        heading = _heading(part.indices.size, part.mask.size, len(panels), len(part.columns))
        prefix = f"{draw.clipped(class_name(own.label), 30)}: " if by_class else ""
        return Group(prefix + heading, panels)

    shown = evidence[: max(1, most_panels // ACROSS)]
    groups = [group(own, ACROSS if by_class else most_panels) for own in shown]
    left_out = len(searches(result)) - len(groups)
    remark = f"Not shown: {counted(left_out, 'class')} with a smaller score." * bool(left_out)
    figure = new_figure()
    add_axes = _lay_out(figure, groups, "sample", remark)
    draw.progress(add_axes(0.95, 4.2), evidence, by_class)
    draw.against_random(add_axes(6.45, WIDTH - MARGIN - 6.45), evidence, by_class)
    return figure


def _draw_comparison(
    comparison: Comparison, measures: dict[str, Measure], markers: Markers | None
) -> Any:
    order = sorted(range(len(comparison.columns)), key=lambda i: -comparison.ad[i].subset)
    panels = [
        Panel(
            column_name(comparison.columns[i], markers),
            curves(*comparison.values(i), comparison.size < DENSITY_FROM),
            comparison.ks[i],
        )
        for i in order[:MOST_PANELS]
    ]
    heading = _heading(comparison.size, comparison.rows, len(panels), len(order))
    figure = Figure()
    add_axes = _lay_out(figure, [Group(heading, panels)], "subset", "")
    draw.ratios(add_axes(3.2, WIDTH - MARGIN - 3.2), measures)
    return figure


def _heading(size: int, rows: int, shown: int, columns: int) -> str:
    which = (
        "worst column first" if shown == columns else f"the worst {shown} of {columns:,} columns"
    )
    return f"{size:,} of {rows:,} rows ({percent(size / rows)}), {which}"


def _lay_out(
    figure: Any, groups: Sequence[Group], noun: str, remark: str
) -> Callable[[float, float], Any]:
    """Draw the columns. Returns a maker of axes above them, from a left edge and a width."""
    most = max(len(group.panels) for group in groups)
    across = ACROSS if most > 12 else 3 if most in (5, 6, 9) else min(max(most, 2), 4)
    across = max(most, 2) if len(groups) > 1 else across
    width = (WIDTH - 2 * MARGIN - (across - 1) * GUTTER) / across
    tall = min(0.55 * width, 1.2)
    pitch = TITLE + tall + TICKS
    lines = [-(-len(group.panels) // across) for group in groups]
    height = OVERVIEW + len(groups) * HEADING + sum(lines) * pitch + KEY + 0.16 * bool(remark)
    figure.set_size_inches(WIDTH, height)
    figure.set_layout_engine("none")

    def axes(left: float, top: float, wide: float, high: float) -> Any:
        return figure.add_axes(
            [left / WIDTH, 1 - (top + high) / height, wide / WIDTH, high / height]
        )

    top = OVERVIEW
    for group, count in zip(groups, lines, strict=True):
        top += HEADING
        place = MARGIN / WIDTH, 1 - (top - 0.06) / height
        figure.text(*place, group.heading, fontsize=10, fontweight="bold", **draw.LITERAL)
        for k, panel in enumerate(group.panels):
            line, at = divmod(k, across)
            ax = axes(MARGIN + at * (width + GUTTER), top + line * pitch + TITLE, width, tall)
            title = draw.clipped(panel.title, int(12.5 * (width + GUTTER / 2)))
            draw.column(ax, title, panel.curves, panel.gap)
        top += count * pitch

    figure.legend(
        [Patch(color=draw.DATA), Line2D([], [], color=draw.SAMPLE)],
        ["all rows", noun],
        loc="lower right",
        bbox_to_anchor=(1 - MARGIN / WIDTH, 1 - (OVERVIEW + HEADING) / height),
        borderaxespad=0,
        ncols=2,
        fontsize=9,
        frameon=False,
    )
    key = "\n".join(filter(None, [*_key([p for g in groups for p in g.panels], noun), remark]))
    figure.text(MARGIN / WIDTH, 0.08 / height, key, fontsize=7.5, color=draw.QUIET, va="bottom")
    return lambda left, wide: axes(left, 0.55, wide, OVERVIEW - 1.05)


def _key(panels: Sequence[Panel], noun: str) -> list[str]:
    kinds = {panel.curves.kind for panel in panels}
    shapes = {
        "Curves are densities, smoothed alike.": "density" in kinds,
        "Rising steps are cumulative distributions, from 0 to 100%.": "cumulative" in kinds,
        "Bars are shares.": "bars" in kinds,
        "Axes in powers of ten are arcsinh.": any(panel.curves.axis.cofactor for panel in panels),
        f"Corner notes: all rows → {noun}.": any(panel.curves.apart for panel in panels),
    }
    return [
        "Gap: the largest error in the share of values below any threshold, in percentage points. "
        "Random: its median over plain random samples.",
        " ".join(sentence for sentence, applies in shapes.items() if applies),
    ]


def result_svg(
    result: Result, evidence: Sequence[Evidence], markers: Markers | None, panel_rows: int
) -> bytes:
    most = min(MOST_PANELS, ACROSS * panel_rows)
    return _svg(lambda: _draw_result(Figure, result, evidence, markers, most))


def comparison_svg(
    comparison: Comparison, measures: dict[str, Measure], markers: Markers | None
) -> bytes:
    return _svg(lambda: _draw_comparison(comparison, measures, markers))


def _svg(make: Callable[[], Any]) -> bytes:
    """A report looks the same under anyone's matplotlibrc, and the browser sets its text."""
    settings = {"svg.fonttype": "none", "svg.hashsalt": "opdis"}
    with mpl.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        make().savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()
