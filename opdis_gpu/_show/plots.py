"""A picture as a figure: how the search went, the classes, each column, and the worst pairs."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from .._core.errors import needs
from .._run.result import Result
from .picture import ACROSS, MOST_PAIRS, Picture, Section, of_result, of_split
from .wording import counted

with needs("plot"):
    import matplotlib as mpl
    import matplotlib.style
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    from . import panels as draw

if TYPE_CHECKING:
    from .._run.split import Split

# The layout, in inches. Fixed, since solving for it takes seconds with many panels.
WIDTH, MARGIN, GUTTER = 11.0, 0.25, 0.25
OVERVIEW, HEADING, TITLE, TICKS, LINE = 2.85, 0.36, 0.5, 0.26, 0.16


class _ShownOnce(Figure):  # type: ignore[misc]
    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        """A notebook shows a cell's value, and then every figure that is still open."""
        from matplotlib import pyplot

        if "inline" in mpl.get_backend():
            pyplot.close(self)
        return {}


def plot(result: "Result | Split") -> Any:
    """The figure is pyplot's, so that `pyplot.show()` and notebooks find it."""
    from matplotlib import pyplot

    picture = of_result(result) if isinstance(result, Result) else of_split(result)
    return _drawn(pyplot.figure(FigureClass=_ShownOnce), picture)


def svg(picture: Picture, panel_rows: int | None = None) -> bytes:
    """A report looks the same under anyone's matplotlibrc, and the browser sets its text."""
    if panel_rows is not None:
        sections = picture.sections[:panel_rows]
        picture = replace(
            picture,
            sections=[g._replace(panels=g.panels[: ACROSS * panel_rows]) for g in sections],
            left_out=picture.left_out + len(picture.sections) - len(sections),
        )
    settings = {"svg.fonttype": "none", "svg.hashsalt": "opdis"}
    with mpl.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        stream, metadata = io.BytesIO(), {"Date": None, "Creator": None}
        _drawn(Figure(), picture).savefig(stream, format="svg", dpi=150, metadata=metadata)
    return stream.getvalue()


class _Plot(NamedTuple):
    """Its box is in inches, from the top left of its band."""

    kind: str
    paint: Callable[[Any], None]
    left: float
    top: float
    width: float
    height: float


class _Band(NamedTuple):
    heading: str
    height: float
    plots: list[_Plot]


def _drawn(figure: Any, picture: Picture) -> Any:
    bands = [*_overview(picture), *_classes(picture), *_columns(picture), *_pairs(picture)]
    key = _key(picture)
    height = sum(band.height + (HEADING if band.heading else 0) for band in bands)
    height += LINE * (len(key) + 1)
    figure.set_size_inches(WIDTH, height)
    figure.set_layout_engine("none")
    top = 0.0
    for band in bands:
        if band.heading:
            top += HEADING
            place = MARGIN / WIDTH, 1 - (top - 0.06) / height
            figure.text(*place, band.heading, fontsize=10, fontweight="bold", **draw.LITERAL)
            if not figure.legends:
                _legend(figure, picture.noun, 1 - top / height)
        for kind, paint, left, down, wide, high in band.plots:
            box = left / WIDTH, 1 - (top + down + high) / height, wide / WIDTH, high / height
            paint(figure.add_axes(box, label=kind))
        top += band.height
    place = MARGIN / WIDTH, 0.08 / height
    figure.text(*place, "\n".join(key), fontsize=7.5, color=draw.QUIET, va="bottom")
    return figure


def _legend(figure: Any, noun: str, level: float) -> None:
    figure.legend(
        [Patch(color=draw.DATA), Line2D([], [], color=draw.SAMPLE)],
        ["all rows", noun],
        loc="lower right",
        bbox_to_anchor=(1 - MARGIN / WIDTH, level),
        borderaxespad=0,
        ncols=2,
        fontsize=9,
        frameon=False,
    )


def _overview(picture: Picture) -> Iterator[_Band]:
    def box(left: float, right: float = WIDTH - MARGIN) -> tuple[float, float, float, float]:
        return left, 0.55, right - left, OVERVIEW - 1.05

    beside = partial(draw.against_random, picture=picture)
    if picture.ratios:
        plots = [_Plot("ratios", partial(draw.ratios, measures=picture.ratios), *box(3.2))]
    elif picture.tracks and all(track.records for track in picture.tracks):
        history = _Plot("history", partial(draw.progress, picture=picture), *box(0.95, 5.15))
        plots = [history, _Plot("random", beside, *box(6.45))]
    elif picture.tracks:
        plots = [_Plot("random", beside, *box(1.3))]
    else:
        return
    yield _Band("", OVERVIEW, plots)


def _classes(picture: Picture) -> Iterator[_Band]:
    if charts := picture.shares:
        names, pitch = 1.3, (WIDTH - MARGIN) / len(charts)
        line = 0.19 if len(charts[0].samples) == 1 else 0.27
        plots = [
            _Plot(
                "shares",
                partial(draw.shares, chart=chart, noun=picture.noun),
                *(k * pitch + names, 0.55, pitch - names, line * (len(chart.labels) + 0.2)),
            )
            for k, chart in enumerate(charts)
        ]
        yield _Band("", 0.6 + max(plot.height for plot in plots), plots)


def _columns(picture: Picture) -> Iterator[_Band]:
    most = max((len(section.panels) for section in picture.sections), default=0)
    across = ACROSS if most > 12 else 3 if most in (5, 6, 9) else min(max(most, 2), 4)
    across = max(most, 2) if len(picture.sections) > 1 else across
    width = (WIDTH - 2 * MARGIN - (across - 1) * GUTTER) / across
    tall = min(0.55 * width, 1.2)
    pitch = TITLE + tall + TICKS
    for section in picture.sections:
        plots = [
            _Plot(
                "column",
                partial(draw.column, panel=panel),
                *(MARGIN + k % across * (width + GUTTER), k // across * pitch + TITLE, width, tall),
            )
            for k, panel in enumerate(section.panels)
        ]
        yield _Band(_heading(section), -(-len(plots) // across) * pitch, plots)


def _heading(section: Section) -> str:
    which = f"the worst {len(section.panels)} of {section.columns:,} columns"
    which = "worst column first" if len(section.panels) == section.columns else which
    return f"{draw.clipped(section.heading, 70)}, {which}"


def _pairs(picture: Picture) -> Iterator[_Band]:
    if picture.pairs:
        labels, pitch = 0.5, (WIDTH - 2 * MARGIN) / MOST_PAIRS
        side = pitch - labels - 0.08
        plots = [
            _Plot(
                "pair",
                partial(draw.pair, shown=pair),
                MARGIN + k * pitch + labels,
                0.25,
                side,
                side,
            )
            for k, pair in enumerate(picture.pairs)
        ]
        where = f", in the worst {picture.piece}" if picture.piece else ""
        yield _Band(f"The pairs of columns that differ most{where}", side + 0.8, plots)


def _key(picture: Picture) -> Sequence[str]:
    if not picture.sections:
        return ["Every row was taken, or no column could be compared, so no column is drawn."]
    curves = [panel.curves for section in picture.sections for panel in section.panels]
    kinds = {each.kind for each in curves}
    shapes = {
        "Curves are densities, smoothed alike.": "density" in kinds,
        "Rising steps are cumulative distributions, from 0 to 100%.": "cumulative" in kinds,
        "Bars are shares.": "bars" in kinds,
        "Axes in powers of ten are arcsinh.": any(each.axis.cofactor for each in curves),
        f"Corner notes: all rows → {picture.noun}.": any(each.apart for each in curves),
    }
    left_out = f"Not shown: {counted(picture.left_out, picture.piece or '')} with a smaller A²."
    others = {
        "Quadrant gap: the largest error in the share of a quadrant, with gates at the quintiles. "
        f"Shading is all rows, and dots are the {picture.noun}'s.": picture.pairs,
        "The sample is weighted, and a dot's area is its weight.": picture.weighted,
    }
    rest = {
        "Curves and the search's scores are those of the presample; gaps and the A² beside random "
        "samples are against all rows.": picture.presampled,
        left_out: picture.left_out,
    }
    lines = [
        "Gap: the largest error in the share below any threshold, or of any label, in percentage "
        "points. Random: its median over random samples.",
        *(
            " ".join(text for text, applies in each.items() if applies)
            for each in (shapes, others, rest)
        ),
    ]
    return [*filter(None, lines)]
