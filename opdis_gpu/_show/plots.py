"""A record as a figure: the columns, the worst pairs, the classes, and the random samples."""

import io
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any

from .._core.messages import needs
from .._judge.accuracy import Accuracy
from .._run.selection import Selection
from .picture import ACROSS, MOST_PAIRS, MOST_PANELS, Picture
from .records import Record, pictured
from .wording import class_name, column_name, counted, share_of

with needs("plot"):
    import matplotlib as mpl
    import matplotlib.style
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    from . import panels as draw

# The layout, in inches. It is fixed, since solving for it takes seconds with many panels.
WIDTH, MARGIN, HEADING, TITLE, TICKS, KEY_HEIGHT = 11.0, 0.25, 0.36, 0.5, 0.26, 0.8
MOST_CHARTS = 3  # of class shares
KEY = """\
Gap: the largest error in the share below any threshold, or of any label, in percentage points. \
Random: its median over random samples. Bars are shares.
Curves are densities, smoothed alike, or for under 100 rows cumulative distributions. An axis in \
powers of ten is arcsinh. Corner notes: grey → red.
Quadrant gap: the largest error in the share of a quadrant, with gates at the quintiles. Dots \
are chosen rows.
"""


class _ShownOnce(Figure):  # type: ignore[misc]
    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        """Close the figure, since a notebook shows a cell's value and then every open figure."""
        from matplotlib import pyplot

        if "inline" in mpl.get_backend():
            pyplot.close(self)
        return {}


def plot(record: Record, selection: Selection) -> Any:
    """Draw a result's figure. It is pyplot's, so that `pyplot.show()` and notebooks find it."""
    from matplotlib import pyplot

    return _drawn(pyplot.figure(FigureClass=_ShownOnce), pictured(record, selection), MOST_PANELS)


def svg(record: Record, panel_rows: int) -> bytes:
    """Draw a report's figure. It ignores anyone's matplotlibrc, and the browser sets its text."""
    settings = {"svg.fonttype": "none", "svg.hashsalt": "opdis"}
    with mpl.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        stream, metadata = io.BytesIO(), {"Date": None, "Creator": None}
        figure = _drawn(Figure(), record, panel_rows)
        figure.savefig(stream, format="svg", dpi=150, metadata=metadata)
    return stream.getvalue()


def _drawn(figure: Any, record: Record, panel_rows: int) -> Any:
    """Fill a figure from the top down.

    Its height is not known before the end, so until then it is one inch high, and grows below 0.
    One of many figures gets a single row of panels, and nothing else.
    """
    figure.set_size_inches(WIDTH, 1)
    figure.set_layout_engine("none")
    accuracy, picture = record.accuracy, record.picture
    key = "Every row was taken, no column could be compared, or measuring was interrupted."
    if accuracy and picture:
        picture = picture._replace(panels=dict(islice(picture.panels.items(), panel_rows)))
        _columns(figure, record, accuracy, picture, panel_rows)
        key = KEY if panel_rows > 1 else ""
    totals = {name: counts for name, counts in record.totals.items() if counts[1:]}
    if totals and key:
        lines = min(max(map(len, totals.values())), draw.MOST_LABELS)
        grid = _grid(figure, "shares", min(len(totals), MOST_CHARTS), 0.19 * lines, indent=None)
        for name in islice(totals, MOST_CHARTS):
            title = "Classes" if name is None else column_name(name)
            draw.shares(next(grid), title, record, name)
    if accuracy and picture and key:
        key += _diagnostics(figure, record, accuracy, picture)

    bottom = _bottom(figure) - KEY_HEIGHT * bool(key)
    figure.text(MARGIN / WIDTH, bottom + 0.1, key, **draw.SMALL)
    figure.set_figheight(-bottom)
    for ax in figure.axes:
        left, y, width, height = ax.get_position().bounds
        ax.set_position((left, 1 - y / bottom, width, -height / bottom))
    for text in figure.texts:
        text.set_y(1 - text.get_position()[1] / bottom)
    return figure


def _bottom(figure: Any) -> float:
    """Where the last axes end, with their ticks."""
    return float(figure.axes[-1].get_position().y0 - TICKS) if figure.axes else 0


def _grid(
    figure: Any, kind: str, across: int, height: float, indent: float | None = 0, heading: str = ""
) -> Iterator[Any]:
    """Yield new axes of one kind, in rows below all others. `indent` is room for labels.

    None is for the names of classes or parts, which get more if there is one plot across.
    """
    indent = (1.1 if across > 1 else 2.0) if indent is None else indent
    top, pitch = _bottom(figure) - HEADING, (WIDTH - MARGIN) / across
    figure.text(MARGIN / WIDTH, top + 0.06, heading, fontsize=10, fontweight="bold", **draw.LITERAL)
    while True:
        top -= TITLE + height
        for k in range(across):
            left, width = MARGIN + k * pitch + indent, pitch - indent - MARGIN
            yield figure.add_axes((left / WIDTH, top, width / WIDTH, height), label=kind)
        top -= TICKS


def _columns(
    figure: Any, record: Record, accuracy: Accuracy, picture: Picture, panel_rows: int
) -> None:
    """Draw the panels of each subset, and then the worst subset's pairs."""
    titles = [column_name(name, record.markers) for name in accuracy.names]
    across = min(max(len(titles), 2), ACROSS if record.unit or len(titles) > 9 else 3)
    for s, panels in picture.panels.items():
        shown = [*panels][: ACROSS * panel_rows]
        label = draw.clipped(class_name(accuracy.subsets[s]), 28)
        heading = f"{record.unit.title()} {label}: " if record.unit else ""
        some = f"the worst {len(shown)} of {len(titles):,} columns"
        heading += f"{share_of(*accuracy.sizes[s])}, "
        heading += some if len(shown) < len(titles) else "worst column first"
        grid = _grid(figure, "column", across, min(5.3 / across, 1.2), heading=heading)
        for i in shown:
            draw.column(next(grid), titles[i], panels[i], accuracy.worst(s, i)[1])
    keys = Patch(color=draw.DATA), Line2D([], [], color=draw.SAMPLE)
    figure.legend(keys, [record.target, "chosen rows"], ncols=2, fontsize=9, frameon=False)
    if panel_rows == 1:
        return
    worst = next(iter(picture.panels.values()))
    heading = "The pairs of columns that differ most"
    heading += f", in the worst {record.unit}" if record.unit else ""
    grid = _grid(figure, "pair", MOST_PAIRS, 2.05, indent=0.39, heading=heading)
    for pair in picture.pairs:
        draw.pair(next(grid), pair, [(titles[i], worst[i]) for i in pair.columns])


def _diagnostics(figure: Any, record: Record, accuracy: Accuracy, picture: Picture) -> str:
    """Draw the subsets beside random samples and, after a search, how that went.

    Returns what the key must add about this figure.
    """
    height = max(1 if record.n_trials else 0.4, 0.25 * len(picture.panels))
    indent = None if record.unit or record.n_trials else 0
    grid = _grid(figure, "random", 2 if record.n_trials else 1, height, indent)
    names = {s: class_name(accuracy.subsets[s]) if record.unit else "" for s in picture.panels}
    draw.against_random(next(grid), [*names.values()], [100 * accuracy.lines(s)[1] for s in names])
    if picture.progress is not None:
        score = "A²" if record.statistic == "ad" else record.statistic
        remark = f"the worst column's {score}, over {counted(record.n_trials, 'trial')}"
        remark += " of the worst class" if record.unit else ""
        remark += ", interrupted" if record.interrupted else ""
        draw.progress(next(grid), picture.progress, record.n_trials, remark)
    left_out = len(accuracy.subsets) - len(names)
    remarks = {
        "The sample is weighted, and a dot's area is its weight.": record.method == "rare",
        "Curves and a search's scores are those of the presample.": record.presample,
        f"Not shown: {counted(left_out, str(record.unit))} with a smaller gap.": left_out,
    }
    return " ".join(filter(remarks.get, remarks))
