"""The rows that take part in halving, laid out so that neighbours in order are close in value."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._core.arrays import Array, Ints
from .._core.workers import Workers
from .columns import Column

LABEL_GAP = 4.0  # between two labels, which makes one row too many of either worth mending
CURVE_BITS = 16


class Space(NamedTuple):
    """Ordered columns come first."""

    cells: Array  # uint16 (columns, rows)
    strata: Array  # int64 (rows,), ascending
    n_cells: Array  # int64 (columns,)
    places: Array  # float32 (columns, cells)
    z_scores: Array  # float32 (ordered columns, or 0 when only the marginals count, cells)
    n_ordered: int
    label_gap: float  # what two different labels add to the distance between places
    label_square: float  # and to the squared distance between z-scores

    @property
    def width(self) -> int:
        """The work of comparing two rows. A square root costs as much as six coordinates."""
        return len(self.places) + (len(self.z_scores) + 6 if self.label_square else 0)


def space_of(
    column: Callable[[int, int], Column],
    n_columns: int,
    pool: Ints,
    strata: Ints,
    stretch: float,
    workers: Workers,
) -> tuple[Ints, Space]:
    """The pool's rows in the order of their space, and the space."""
    n_cells = min(2048, max(128, 2**15 // n_columns))

    def of_pool(j: int) -> Column:
        whole = column(j, n_cells)
        return whole._replace(cell_of_row=whole.cell_of_row.take(pool))

    workers = workers.for_columns_of(strata.size)
    columns = sorted(workers.map(of_pool, range(n_columns)), key=lambda each: not each.ordered)
    order = by_stratum(np.argsort(_z_order(columns[:CURVE_BITS]), kind="stable"), strata[pool])
    sizes = np.array([each.places.size for each in columns])
    cells = np.empty((n_columns, pool.size), dtype=np.uint16)
    places, z_scores = np.zeros((2, n_columns, sizes.max()), dtype=np.float32)

    def fill(j: int) -> None:
        cells[j] = columns[j].cell_of_row.take(order)
        places[j, : sizes[j]] = columns[j].places
        z_scores[j, : sizes[j]] = stretch * columns[j].z_scores

    workers.map(fill, range(n_columns))
    n_ordered, pool = sum(each.ordered for each in columns), pool[order]
    z_scores = z_scores[: n_ordered if stretch else 0]
    square = 2 * stretch * stretch  # as between two z-scores, on average
    of_row = strata[pool].astype(np.int64)
    return pool, Space(cells, of_row, sizes, places, z_scores, n_ordered, LABEL_GAP, square)


def stretch_for(size: int, n_columns: int) -> float:
    """What z-scores are multiplied by, when the columns count together.

    More buys a little energy distance with much worse marginals, which only a large sample has to
    spare. The square root makes a length grow as a sum over the columns does.
    """
    return min(7, max(2, size.bit_length() - 3)) * math.sqrt(n_columns)


def by_stratum(order: Ints, strata: Ints) -> Ints:
    """`order`, stably sorted by its rows' strata."""
    narrow = strata.astype(np.min_scalar_type(strata.max(initial=0)))  # for a radix sort
    return order[np.argsort(narrow[order], kind="stable")]


def _z_order(columns: list[Column]) -> Array:
    """For each row, the leading bits of its quantile in every column, interleaved."""
    curve = np.zeros(columns[0].cell_of_row.size, dtype=np.uint16)
    for j, (cell_of_row, *_) in enumerate(columns):
        counts = np.bincount(cell_of_row)
        quantiles = ((2 * np.cumsum(counts) - counts) << CURVE_BITS) // (2 * curve.size + 1)
        digits = np.arange(CURVE_BITS - 1 - j, -1, -len(columns))
        leading = quantiles[:, None] >> (CURVE_BITS - 1 - np.arange(digits.size)) & 1
        curve |= (leading << digits).sum(axis=1).astype(np.uint16).take(cell_of_row)
    return curve
