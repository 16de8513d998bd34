"""A column as refinement sees it: cells on a line, each with a target count.

With D the sample's running count less the targets', and w the distance between neighbouring
cells, Σ w D² stands in for the statistic. Only arithmetic and ordered sums are used here, so that
every machine gets the same bits.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Ints
from .._core.grid import Grid
from .._core.statistics import steps

MISSING_GAP = 0.25  # on either side of the cell of missing values, in units of a random Σ w D² / m


class Axis(NamedTuple):
    cell_of_row: NDArray[np.uint16]
    places: Floats
    targets: Floats


def ordered_sum(terms: NDArray[Any]) -> float:
    """The order of `numpy.sum` may follow the CPU's vector width."""
    return float(np.cumsum(terms, dtype=np.float64)[-1])


def axis_of(grid: Grid, statistic: str, chances: Floats, size: int, n_cells: int) -> Axis:
    """`grid` has a cell for each distinct value; `chances` are each row's, of being drawn."""
    totals = grid.totals.astype(np.int64)
    fine = np.append(0, np.cumsum(_weights(grid, statistic)))
    ends = totals[_last_of_each_cell(totals, fine, n_cells)]
    counts = steps(ends)
    places = fine[np.searchsorted(totals, ends - counts // 2)]
    cells = np.arange(ends.size, dtype=np.uint16)
    cell_of_row = np.empty(chances.size, dtype=np.uint16)
    present = size
    if grid.n < chances.size:
        has_value = np.zeros(chances.size, dtype=bool)
        has_value[grid.order] = True
        present = max(1, round(ordered_sum(chances[has_value])))
    targets = counts * (present / grid.n)
    places -= places[np.searchsorted(ends, grid.n // 2)]  # float32 is finest near 0
    if grid.n < chances.size:
        # One more cell holds the missing values to their share. At the median, an error in that
        # count disturbs neither tail.
        at = int(np.argmin(abs(2 * ends - grid.n))) + 1
        middle = (places[at - 1] + places[min(at, places.size - 1)]) / 2
        places = np.concatenate([places[:at] - MISSING_GAP, [middle], places[at:] + MISSING_GAP])
        targets = np.insert(targets, at, size - present)
        cells[at:] += 1
        cell_of_row[:] = at
    cell_of_row[grid.order] = np.repeat(cells, counts)
    return Axis(cell_of_row, places * (size / present), targets)


def _weights(grid: Grid, statistic: str) -> Floats:
    """From each value to the next, scaled so that a random sample's Σ w D² is about its size."""
    if grid.cells < 2:
        return np.zeros(0)
    shares, below = steps(grid.totals) / grid.n, grid.totals[:-1] / grid.n
    variance = below * (1 - below)
    weights = anderson_darling = shares[:-1] / variance
    if statistic == "cvm":
        weights = shares[:-1]
    elif statistic in ("ks", "kuiper"):  # a maximum cares for a step however many rows make it
        weights = np.minimum(shares[:-1] + shares[1:], 0.02)
    elif statistic == "wass":
        weights = np.diff(grid.values)
    elif statistic == "dts":
        weights = np.diff(grid.values) / np.sqrt(variance)
    own, even = (w / ordered_sum(w * variance) for w in (weights, anderson_darling))
    # A tenth looks after what the statistic hardly sees: the tails, or the bulk beside an outlier.
    return np.asarray(0.9 * own + 0.1 * even)


def _last_of_each_cell(totals: Ints, places: Floats, n_cells: int) -> Ints:
    if totals.size <= n_cells:
        return np.arange(totals.size)
    t = np.arange(1, n_cells + 1) / n_cells
    by_rank = np.searchsorted(totals, t * t * (3 - 2 * t) * totals[-1])  # finer in the tails
    ties = by_rank[steps(totals)[by_rank] * n_cells > totals[-1]]
    by_place = np.searchsorted(places, t[::8] * places[-1]) - 1
    last = np.concatenate([by_rank, ties - 1, by_place, [totals.size - 1]])
    return np.unique(last.clip(0, totals.size - 1))
