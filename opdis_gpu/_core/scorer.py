"""The mask scorer: the definition of a sample's distance, written against the array API."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace

from array_api_compat import array_namespace, device, is_cupy_array

from .arrays import Array
from .grid import Grid, InfiniteRangeError, by_density_bin, make_grid, sparse_if_possible
from .statistics import Statistic, steps


@dataclass(frozen=True)
class ColumnScorer:
    grid: Grid
    statistic: Statistic
    scale: float  # turns the formula's value into the column's distance

    def __call__(self, masks: Array) -> Array:
        """One distance for each mask; infinite for a mask that holds no value of the column."""
        xp, grid = array_namespace(masks), self.grid
        if grid.cells == 0:
            return xp.full(masks.shape[0], math.inf, dtype=xp.float64, device=device(masks))
        sampled = grid.count(masks)
        empty = sampled[:, -1] == 0
        if grid.cells == 1:
            distances = xp.zeros_like(empty, dtype=xp.float64)
        else:
            if xp.any(empty):  # the formulas divide by the sample's size
                sampled = xp.where(empty[:, None], grid.totals, sampled)
            distances = self.statistic.formula(grid, sampled) * self.scale
        return xp.where(empty, math.inf, distances)

    def compact(self, n_rows: int) -> "ColumnScorer":
        """The same distances from less memory, if the column is sparse."""
        return replace(self, grid=sparse_if_possible(self.grid, n_rows))

    @property
    def bytes_per_mask(self) -> int:
        """The most memory that scoring takes, with the mask itself left out."""
        grid = self.grid
        smooths_by_sums = self.statistic.maker is by_density_bin and is_cupy_array(grid.order)
        return 13 * grid.n + 56 * grid.cells + smooths_by_sums * 8 * grid.cells**2


def column_scorer(
    name: Hashable, column: Array, statistic: Statistic, standardize: bool
) -> ColumnScorer:
    try:
        grid = make_grid(column, statistic.maker)
    except InfiniteRangeError:
        raise ValueError(
            f"Column {name!r} spans an infinite range, which {statistic.name!r} cannot measure. "
            "Use ad, cvm, ks or kuiper, replace the infinite values, or leave the column out."
        ) from None
    if not standardize:
        return ColumnScorer(grid, statistic, grid.unit)
    scale = (grid.n / column.shape[0]) ** -statistic.growth
    if grid.values is not None:
        scale /= _standard_deviation(grid)
    return ColumnScorer(grid, statistic, scale)


def _standard_deviation(grid: Grid) -> float:
    xp = array_namespace(grid.values)
    shares = xp.astype(steps(grid.totals), xp.float64) / grid.n
    values = grid.values - grid.values[0]
    return math.sqrt(float(xp.sum(shares * (values - xp.sum(shares * values)) ** 2)))
