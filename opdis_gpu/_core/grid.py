"""A column sorted once and cut into cells, on which any number of samples can be counted."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from array_api_compat import array_namespace, device

from .arrays import Array
from .sorting import sort_with_order

DENSITY_BINS = 200


class InfiniteRangeError(ValueError):
    """The statistic measures along the column, and the column has no finite length."""


@dataclass(frozen=True)
class Grid:
    order: Array  # the rows that have a value, by ascending value
    totals: Array  # for each cell, how many values lie in it or below it
    values: Array = None  # each cell's value in multiples of `unit`, if the statistic needs it
    unit: float = 1.0

    @property
    def n(self) -> int:
        return int(self.order.shape[0])

    @property
    def cells(self) -> int:
        return int(self.totals.shape[0])

    def count(self, masks: Array) -> Array:
        """Shape (masks, cells): `totals` for the rows of each mask."""
        return array_namespace(masks).take(self._running(masks), self.totals - 1, axis=1)

    def _running(self, masks: Array, **options: bool) -> Array:
        xp = array_namespace(masks)
        # The standard has no arithmetic on booleans.
        chosen = xp.astype(xp.take(masks, self.order, axis=1), xp.int32)
        return xp.cumulative_sum(chosen, axis=1, dtype=xp.int32, **options)


@dataclass(frozen=True)
class SparseGrid(Grid):
    """Of a complete column that is mostly one cell, such as 0. `order` omits that cell's rows."""

    common: int = 0
    n_common: int = 0

    @property
    def n(self) -> int:
        return int(self.order.shape[0]) + self.n_common

    def _from_common(self) -> Array:
        xp = array_namespace(self.totals)
        return xp.astype(xp.arange(self.cells, device=device(self.totals)) >= self.common, xp.int32)

    @property
    def ends(self) -> Array:
        """Where in `order` each cell ends."""
        return self.totals - self.n_common * self._from_common()

    def count(self, masks: Array) -> Array:
        xp = array_namespace(masks)
        others = xp.take(self._running(masks, include_initial=True), self.ends, axis=1)
        sizes = xp.astype(xp.count_nonzero(masks, axis=1), xp.int32)
        return others + (sizes[:, None] - others[:, -1:]) * self._from_common()


def sparse_if_possible(grid: Grid, n_rows: int) -> Grid:
    if grid.cells < 2 or grid.n < n_rows or 2 * grid.cells > n_rows:
        return grid
    xp = array_namespace(grid.totals)
    common = int(xp.argmax(xp.astype(grid.totals > n_rows // 2, xp.int8)))  # the median's cell
    start, stop = int(grid.totals[common - 1]) if common else 0, int(grid.totals[common])
    if not n_rows // 2 < stop - start < n_rows:
        return grid
    order = xp.concat(
        [grid.order[:start], grid.order[stop:]] if stop < n_rows else [grid.order[:start]]
    )
    return SparseGrid(order, grid.totals, grid.values, grid.unit, common, stop - start)


GridMaker: TypeAlias = Callable[[Array, Array], Grid]


def make_grid(column: Array, maker: GridMaker) -> Grid:
    """Sort a column and cut it. With fewer than two distinct values there is nothing to cut."""
    xp = array_namespace(column)
    if column.dtype == xp.bool:
        column = xp.astype(column, xp.int8)
    missing = xp.isnan(column)
    if xp.any(missing):
        (rows,) = xp.nonzero(~missing)
        order, ordered = sort_with_order(xp.take(column, rows))
        order = xp.take(rows, order)
    else:
        order, ordered = sort_with_order(column)
    order = xp.astype(order, xp.int32)
    n = order.shape[0]
    if n == 0 or ordered[0] == ordered[-1]:
        return Grid(order, xp.full(min(n, 1), n, dtype=xp.int32, device=device(column)))
    return maker(order, ordered)


def by_rank(order: Array, ordered: Array) -> Grid:
    """One cell for each distinct value."""
    xp = array_namespace(ordered)
    is_last = xp.concat([ordered[1:] != ordered[:-1], ordered[:1] == ordered[:1]])
    return Grid(order, xp.astype(xp.nonzero(is_last)[0] + 1, xp.int32))


def by_value(order: Array, ordered: Array) -> Grid:
    """One cell for each distinct value, with the values."""
    xp = array_namespace(ordered)
    totals = by_rank(order, ordered).totals
    values, low, high = _measured(xp.take(ordered, totals - 1))
    # Dividing by a power of two is exact, and keeps later sums far from overflow.
    unit = math.ldexp(0.5, math.frexp(high - low)[1])
    return Grid(order, totals, values / unit, unit)


def by_density_bin(order: Array, ordered: Array) -> Grid:
    return _equal_bins(order, *_measured(ordered), DENSITY_BINS)


def by_freedman_diaconis_bin(order: Array, ordered: Array) -> Grid:
    values, low, high = _measured(ordered)
    width = 2 * (_quantile(values, 0.75) - _quantile(values, 0.25)) / values.shape[0] ** (1 / 3)
    bins = min((high - low) / width, DENSITY_BINS) if width else DENSITY_BINS
    return _equal_bins(order, values, low, high, max(2, math.ceil(bins)))


def _measured(ordered: Array) -> tuple[Array, float, float]:
    """Sorted values as float64, with the first and the last."""
    xp = array_namespace(ordered)
    if xp.isdtype(ordered.dtype, "integral"):
        first, last = int(ordered[0]), int(ordered[-1])
        if first > 2**53 or last < -(2**53):  # float64 would merge neighbours
            ordered = ordered - ordered[0]
    values = xp.astype(ordered, xp.float64, copy=False)
    low, high = float(values[0]), float(values[-1])
    if not math.isfinite(high - low):
        raise InfiniteRangeError
    return values, low, high


def _quantile(values: Array, share: float) -> float:
    position = share * (int(values.shape[0]) - 1)
    low, high = float(values[int(position)]), float(values[int(position) + 1])
    return low + position % 1 * (high - low)


def _equal_bins(order: Array, values: Array, low: float, high: float, bins: int) -> Grid:
    """The bins of `numpy.histogram`. Their edges come from the host, so every device agrees."""
    xp = array_namespace(values)
    # Above `low` even where the range is a few ulps wide, so that no total is 0.
    edges = np.maximum(np.linspace(low, high, bins + 1)[1:], math.nextafter(low, math.inf))
    edges[-1] = math.inf
    totals = xp.searchsorted(values, xp.asarray(edges, device=device(values)))
    return Grid(order, xp.astype(totals, xp.int32))


class Cells(NamedTuple):
    """One column's grid, on the host."""

    of_row: Array  # `totals.size` for a missing value
    totals: Array  # for each cell, how many values lie in it or below it
    values: Array  # each cell's value in some unit, if the cut is `by_value`; otherwise None


def cells_of(column: Array, cut: GridMaker = by_rank) -> Cells:
    grid = make_grid(column, cut)
    of_row = np.full(column.size, grid.cells, dtype=np.int32)
    of_row[grid.order] = np.repeat(np.arange(grid.cells), np.diff(grid.totals, prepend=0))
    return Cells(of_row, grid.totals, grid.values)
