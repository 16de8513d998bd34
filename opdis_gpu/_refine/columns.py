"""Columns as refinement sees them: each row in a cell, and each cell at a place on a line.

With D the running count of one set of rows less another's, and w the distance between neighbouring
places, Σ w D² stands in for the statistic. Only arithmetic and ordered sums are used here, so that
every machine gets the same bits.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Array, Floats, Ints
from .._core.counting import steps
from .._core.grid import Cells

MISSING_GAP = 0.25  # on either side of the cell of missing values
FARTHEST = 16.0  # z-score; one beyond it would leave the others' distances too few digits


class Column(NamedTuple):
    """`places` ascend, and are scaled so that a random sample's Σ w D² is about its size."""

    cell_of_row: NDArray[np.uint16]
    places: Floats
    z_scores: Floats  # of the cells
    ordered: bool  # if not, the places only tell the cells apart


def labelled_column(codes: Ints, n_cells: int) -> Column:
    """`codes` go by falling count. Labels beyond `n_cells` share a cell."""
    cells = np.minimum(codes.astype(np.int64), n_cells - 1).astype(np.uint16)
    places = np.arange(int(cells.max()) + 1.0)
    return Column(cells, places, np.zeros_like(places), ordered=False)


def ordered_column(grid: Cells, values: Array | None, statistic: str, n_cells: int) -> Column:
    """`grid` has a cell for each distinct value. Without the rows' `values`, z-scores are 0."""
    n_rows = grid.of_row.size
    if grid.totals.size == 0:
        return Column(np.zeros(n_rows, dtype=np.uint16), np.zeros(1), np.zeros(1), ordered=True)
    last = _last_of_each_cell(grid, n_cells)
    ends = grid.totals[last].astype(np.int64)
    n, counts = int(ends[-1]), steps(ends)
    middles = np.searchsorted(grid.totals, (ends - counts // 2).astype(grid.totals.dtype))
    gaps = None if grid.values is None else np.diff(grid.values[middles])
    places = np.append(0, np.cumsum(_weights(ends, gaps, statistic))) * (n_rows / n)
    places -= places[np.searchsorted(ends, n // 2)]  # float32 is finest near 0
    cells = np.arange(last.size + 1, dtype=np.uint16)  # the last one is for missing values
    cell_of_row: Array = np.repeat(cells, np.append(steps(last + 1), 1)).take(grid.of_row)
    z_scores = np.zeros_like(places)
    if values is not None:
        means = np.bincount(cell_of_row, values.astype(np.float64))[: last.size] / counts
        z_scores = _z_scores(means, counts / n)
    if n < n_rows:
        # Their cell holds the missing values to their share. At the median, an error in that
        # count disturbs neither tail.
        at = int(np.argmin(abs(2 * ends - n))) + 1
        middle = (places[at - 1] + places[min(at, places.size - 1)]) / 2
        places = np.concatenate([places[:at] - MISSING_GAP, [middle], places[at:] + MISSING_GAP])
        z_scores = np.insert(z_scores, at, 0)
        cell_of_row = np.append(np.delete(cells, at), cells[at])[cell_of_row]
    return Column(cell_of_row, places, z_scores, ordered=True)


def _last_of_each_cell(grid: Cells, n_cells: int) -> Ints:
    totals = grid.totals
    if totals.size <= n_cells:
        return np.arange(totals.size)
    t = np.arange(1, n_cells + 1) / n_cells
    ranks = t * t * (3 - 2 * t) * int(totals[-1])  # finer in the tails
    by_rank = np.searchsorted(totals, ranks.astype(totals.dtype))
    ties = by_rank[totals[by_rank] - totals[by_rank - 1] > totals[-1] // n_cells]
    last = [by_rank, ties - 1, [totals.size - 1]]
    if grid.values is not None:
        low, high = grid.values[[0, -1]]
        last.append(np.searchsorted(grid.values, low + t[::8] * (high - low)) - 1)
    return np.unique(np.concatenate(last).clip(0))


def _ordered_sum(terms: NDArray[Any]) -> float:
    """The order of `numpy.sum` may follow the CPU's vector width."""
    return float(np.cumsum(terms, dtype=np.float64)[-1])


def _z_scores(values: Floats, shares: Floats) -> Floats:
    """An infinity counts as the finite extreme."""
    finite = values[np.isfinite(values)]
    if finite.size == 0 or (low := finite.min()) == (high := finite.max()):
        return np.zeros_like(values)
    values = np.nan_to_num(values).clip(low, high) / max(-low, high)
    values -= _ordered_sum(values * shares)
    values /= math.sqrt(_ordered_sum(values * values * shares))
    return np.asarray(values.clip(-FARTHEST, FARTHEST))


def _weights(totals: Ints, gaps: Array, statistic: str) -> Floats:
    """From each cell to the next."""
    if totals.size < 2:
        return np.zeros(0)
    shares, below = steps(totals) / totals[-1], totals[:-1] / totals[-1]
    variance = below * (1 - below)
    weights = anderson_darling = shares[:-1] / variance
    if statistic == "cvm":
        weights = shares[:-1]
    elif statistic in ("ks", "kuiper"):  # a maximum cares for a step however many rows make it
        weights = np.minimum(shares[:-1] + shares[1:], 0.02)
    elif statistic == "wass":
        weights = gaps
    elif statistic == "dts":
        weights = gaps / np.sqrt(variance)
    own, even = (w / _ordered_sum(w * variance) for w in (weights, anderson_darling))
    # A tenth looks after what the statistic hardly sees: the tails, or the bulk beside an outlier.
    return np.asarray(0.9 * own + 0.1 * even)
