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
    n_rows, totals = grid.of_row.size, grid.totals.astype(np.int64)
    if totals.size == 0:
        return Column(np.zeros(n_rows, dtype=np.uint16), np.zeros(1), np.zeros(1), ordered=True)
    n = int(totals[-1])
    fine = np.append(0, np.cumsum(_weights(totals, grid.values, statistic)))
    last = _last_of_each_cell(totals, fine, n_cells)
    ends = totals[last]
    counts = steps(ends)
    middles = np.searchsorted(totals, ends - counts // 2)
    places = fine[middles] * (n_rows / n)
    places -= places[np.searchsorted(ends, n // 2)]  # float32 is finest near 0
    z_scores = np.zeros_like(places)
    if values is not None:
        distinct = np.empty(totals.size + 1, dtype=values.dtype)
        distinct[grid.of_row] = values
        z_scores = _z_scores(distinct[middles], counts / n)
    cells = np.repeat(np.arange(last.size, dtype=np.uint16), steps(last + 1))
    if n < n_rows:
        # One more cell holds the missing values to their share. At the median, an error in that
        # count disturbs neither tail.
        at = int(np.argmin(abs(2 * ends - n))) + 1
        middle = (places[at - 1] + places[min(at, places.size - 1)]) / 2
        places = np.concatenate([places[:at] - MISSING_GAP, [middle], places[at:] + MISSING_GAP])
        z_scores = np.insert(z_scores, at, 0)
        cells = np.append(cells + (cells >= at), np.uint16(at))
    return Column(cells.take(grid.of_row), places, z_scores, ordered=True)


def _ordered_sum(terms: NDArray[Any]) -> float:
    """The order of `numpy.sum` may follow the CPU's vector width."""
    return float(np.cumsum(terms, dtype=np.float64)[-1])


def _z_scores(values: Array, shares: Floats) -> Floats:
    """Of ascending values. An infinity counts as the finite extreme."""
    values = values.astype(np.float64)
    finite = values[np.isfinite(values)]
    if finite.size == 0 or finite[0] == finite[-1]:
        return np.zeros_like(values)
    values = values.clip(finite[0], finite[-1]) / max(-finite[0], finite[-1])
    values -= _ordered_sum(values * shares)
    values /= math.sqrt(_ordered_sum(values * values * shares))
    return np.asarray(values.clip(-FARTHEST, FARTHEST))


def _weights(totals: Ints, values: Floats, statistic: str) -> Floats:
    """From each value to the next."""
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
        weights = np.diff(values)
    elif statistic == "dts":
        weights = np.diff(values) / np.sqrt(variance)
    own, even = (w / _ordered_sum(w * variance) for w in (weights, anderson_darling))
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
