"""What a figure needs of the data, as plain data. Each column is read once; nothing here draws."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Floats, Ints
from .._judge.accuracy import ALL, Accuracy, Scorer, progress
from .._judge.comparison import Comparison
from .._judge.pairs import worst_pairs
from .._run.selection import Selection, Subset
from .._table import Table
from .._table.alignment import ReadColumn, as_floats
from .curves import Curves, curves, repeats
from .scales import scale_of

MOST_PANELS = 60
MOST_SUBSETS = 8  # classes or parts that get a row of panels each
ACROSS = 6  # panels in such a row
MOST_PAIRS = 4
PAIR_ROWS = 2**16  # of the data, kept to find and draw pairs
PIXELS, MOST_DOTS = 56, 1500  # of a plot of two columns


class PairPlot(NamedTuple):
    """Two columns against each other, in a square whose sides run from 0 to 1."""

    columns: tuple[int, int]
    gap: float  # the largest error in the share of a quadrant
    density: Floats  # of the data; its first index is the second column's
    dots: list[Floats]  # the two places and the weights of at most MOST_DOTS of the sample's rows


class Picture(NamedTuple):
    """The numbers that a figure needs, without the table.

    Subsets and columns count as in `Accuracy`; pairs and progress are the worst subset's.
    """

    panels: dict[int, dict[int, Curves]]  # by subset and by column, each worst first
    pairs: list[PairPlot]
    progress: Floats | None = None  # of a search


def picture_of(selection: Selection, accuracy: Accuracy, scorer: Scorer) -> Picture:
    """Picture a sample or a split. A presample stands for its table."""
    subsets = [subset for subset in selection.subsets if subset.label in accuracy.places]
    table, whole = selection.compared, selection.population
    worst = subsets[accuracy.worst_subsets()[0]]
    mass, of_row = selection.mass, selection.class_of_row
    if mass is None and whole and isinstance(worst.among, slice):
        mass = whole.counts[of_row] / np.bincount(of_row)[of_row]  # it shares the sample's floors
    picture = _pictured(accuracy, selection.source, partial(as_floats, table), subsets, mass)
    return (
        picture._replace(progress=progress(selection, worst, scorer)) if worst.trials else picture
    )


def picture_of_comparison(comparison: Comparison) -> Picture:
    """Picture a compared subset."""
    subset, mass = Subset(None, slice(None), comparison._rows, []), np.ones(comparison.rows)
    return _pictured(comparison._accuracy, comparison._table, comparison._read, [subset], mass)


def _pictured(
    accuracy: Accuracy, table: Table, read: ReadColumn, subsets: list[Subset], mass: Floats | None
) -> Picture:
    """Picture the worst subsets and columns. Rows count as the data by their `mass`, if given."""
    order, most = accuracy.worst_subsets(), ACROSS if subsets[1:] else MOST_PANELS
    panels: dict[int, dict[int, Any]] = {
        s: dict.fromkeys(accuracy.worst_columns(s)[:most]) for s in order[:MOST_SUBSETS]
    }
    placed = {}
    rows: dict[int, Ints | slice] = {
        s: ALL if mass is None else repeats(mass[subsets[s].among]) for s in panels
    }
    # Wide tables are read in blocks, which is fast only in the columns' own order.
    table.expect(accuracy.columns)
    for i in sorted(set().union(*panels.values())):
        values, labels = read(accuracy.columns[i])
        scale = scale_of(table, accuracy.columns[i], labels)
        for s in (s for s in panels if i in panels[s]):
            among = values[subsets[s].among]
            data, sample = among[rows[s]], among[subsets[s].rows]
            own = panels[s][i] = curves(data, sample, scale, subsets[s].weights)
            if s == order[0] and own.kind != "bars":
                both = _some(data, PAIR_ROWS), sample
                placed[i] = [own.axis.place(x.clip(own.axis.low, own.axis.high)) for x in both]
    return Picture(panels, _pairs(placed, subsets[order[0]].weights) if len(placed) > 1 else [])


def _some(values: Floats, most: int) -> Floats:
    """At most so many values, from the same random positions in every column."""
    return np.random.default_rng(0).choice(values, min(most, values.size), replace=False)


def _pairs(placed: dict[int, list[Floats]], weights: Floats | None) -> list[PairPlot]:
    """Picture the worst pairs, given the data's and the sample's places on each column's axis."""
    columns, (data, sample) = [*placed], zip(*placed.values(), strict=True)
    weights = np.ones(sample[0].size) if weights is None else weights
    return [
        PairPlot(
            (columns[i], columns[k]),
            gap,
            np.histogram2d(data[k], data[i], PIXELS, [(0, 1)] * 2)[0],
            [_some(line, MOST_DOTS) for line in (sample[i], sample[k], weights)],
        )
        for (i, k), gap in worst_pairs(data, sample, weights, MOST_PAIRS)
    ]
