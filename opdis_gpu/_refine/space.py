"""The rows as halving sees them: in each column a cell, and for each cell a place and a z-score.

Places are about the logit of the rank. With D the running count of one set of rows less another's,
and w the distance between neighbouring places, Σ w D² is then the Anderson-Darling statistic. Only
arithmetic and ordered sums are used, so that every machine gets the same bits.
"""

from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from .._core.arrays import Array, Floats, Ints, class_order, namespace
from .._core.bins import spread_rows
from .._core.machine import Workers
from .._table import Kind, Table
from .cells import Cells, labelled, ordered

LABEL_GAP = 4.0  # between two labels, which makes one row too many of either worth mending
LABEL_Z = 1.4  # between their z-scores, as between two numbers' on average
MISSING_GAP = 0.25  # on either side of the cell of missing values
WIDEST_GAP = 32.0  # a wider one, beside a very rare value, would leave the others too few digits
FARTHEST = 16.0  # z-score, for the same reason
CURVE_BITS = 16
# With c cells, a column's A² stays above about 2 / c.
FEWEST_CELLS, MOST_CELLS, ALL_CELLS = 128, 2048, 2**13
PROBED_ROWS = 16  # for each cell


class Space(NamedTuple):
    """The compared columns, binned for halving. Rows go by stratum, and then by nearness."""

    strata: Array  # int32 (rows,)
    cells: Array  # uint16 (columns, rows)
    n_cells: Array  # int64 (columns,)
    places: Array  # float32 (columns, cells)
    z_scores: Array  # float32 (columns, cells)
    n_ordered: int  # these columns come first
    joint_weight: float  # of the distance between z-scores, against that between places
    mean_weight: float  # of its square


def space_of(
    table: Table,
    rows: Ints,
    strata: Ints,
    joint_weight: float,
    mean_weight: float,
    workers: Workers,
) -> tuple[Ints, Space]:
    """Encode these rows of the table. Returns them in the space's order, and the space."""
    is_label = [table.kind(j) is Kind.CATEGORY for j in range(len(table.names))]
    n_columns, n_ordered = len(is_label), is_label.count(False)
    columns = _cut(table, rows, is_label, workers.for_columns_of(rows.size, table.gpu))
    workers = workers.for_columns_of(rows.size)
    sizes = np.array([each.means.size for each in columns])
    counts, means = np.zeros((2, n_columns, sizes.max()))
    for j, each in enumerate(columns):
        counts[j, : sizes[j]], means[j, : sizes[j]] = each.counts, each.means
    order = class_order(_z_order(columns[:CURVE_BITS], counts, workers), 2**CURVE_BITS - 1)
    order = order[class_order((of_row := strata[rows])[order], of_row.max())]
    cells = np.empty((n_columns, rows.size), dtype=np.uint16)
    workers.map(lambda j: columns[j].of_row.take(order, None, cells[j], "clip"), range(n_columns))

    is_missing = np.arange(sizes.max()) == np.array([[each.missing] for each in columns])
    places, z_scores = _places(counts, is_missing), _z_scores(means, counts * ~is_missing)
    numbers = np.arange(sizes.max())  # which only tell labels apart
    places[n_ordered:], z_scores[n_ordered:] = LABEL_GAP * numbers, LABEL_Z * numbers
    coordinates = places.astype(np.float32), z_scores.astype(np.float32)
    of_row = of_row[order].astype(np.int32)
    space = Space(of_row, cells, sizes, *coordinates, n_ordered, joint_weight, mean_weight)
    return rows[order], space


def _cut(table: Table, rows: Ints, is_label: list[bool], workers: Workers) -> list[Cells]:
    """Cut the rows of each column into cells. The columns of labels come last."""
    n_cells = min(MOST_CELLS, max(FEWEST_CELLS, ALL_CELLS // len(is_label)))
    probed = spread_rows(rows.size, PROBED_ROWS * n_cells)
    on_device = cache(lambda xp: (xp.asarray(rows), xp.asarray(probed)))

    def column(j: int) -> Cells:
        values = table.column(j)
        own, places = on_device(namespace(values))
        values = values.take(own)
        return labelled(values, MOST_CELLS) if is_label[j] else ordered(values, places, n_cells)

    table.expect(each := sorted(range(len(is_label)), key=is_label.__getitem__))
    return workers.map(column, each)


def _places(counts: Floats, is_missing: Array) -> Floats:
    """Place the cells so that a random sample's Σ w D² is about its size, whatever the ties."""
    present, n_rows = counts * ~is_missing, counts[0].sum()
    below = np.cumsum(present, axis=1)
    n = below[:, -1:].clip(1)
    has_more = (present > 0) & (below < n)
    spread = below * (n - below) * np.sum(present * has_more, axis=1, keepdims=True) / (n * n)
    gaps = np.divide(present, spread, out=np.zeros_like(spread), where=has_more)
    gaps = gaps.clip(0, WIDEST_GAP) * (n_rows / n)
    # Their own cell holds the missing values to their share. At the median, an error in that count
    # disturbs neither tail.
    apart = MISSING_GAP * (is_missing & (counts > 0))
    places = np.cumsum(gaps + 2 * apart, axis=1) - gaps - apart
    return np.asarray(places - places[is_missing][:, None])  # float32 is finest near 0


def _z_scores(means: Floats, counts: Floats) -> Floats:
    """Standardize the cells' means. The cell of missing values, which `counts` omits, gets 0."""

    def average(values: Floats) -> Floats:
        # The order of `numpy.sum` may follow the CPU's vector width, but not that of `cumsum`.
        total = np.cumsum(values * counts, axis=1)[:, -1:]
        return np.asarray(total / counts.sum(axis=1, keepdims=True).clip(1))

    means = (means - average(means)) * (counts > 0)
    deviation = np.sqrt(average(means * means))
    return np.asarray((means / np.where(deviation, deviation, 1)).clip(-FARTHEST, FARTHEST))


def _z_order(columns: list[Cells], counts: Floats, workers: Workers) -> Array:
    """For each row, the leading bits of its quantile in every column, interleaved."""
    own, n = counts[: len(columns)].astype(np.int64), len(columns)
    quantiles = ((2 * np.cumsum(own, axis=1) - own) << CURVE_BITS) // (2 * own[0].sum() + 1)
    bits = np.arange(CURVE_BITS)[:, None]  # of the curve, from the highest; column after column
    leading = quantiles[bits[:, 0] % n] >> (CURVE_BITS - 1 - bits // n) & 1
    digits = (leading << (CURVE_BITS - 1 - bits)).astype(np.uint16)
    each = workers.map(lambda j: digits[j::n].sum(0, np.uint16).take(columns[j].of_row), range(n))
    return reduce(np.bitwise_or, each)
