"""From a table's columns to the arrays that the swaps work on."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Array, Floats, Ints
from .._core.draws import Strata
from .._core.grid import DENSITY_BINS, Grid, by_rank, by_value, make_grid
from .._core.statistics import TINY, Statistic, smoothing_system, steps
from .._core.workers import Workers
from .._judge.fidelity import z_scores
from . import densities as binned
from .axes import axis_of, ordered_sum
from .dealing import deal
from .effort import Effort
from .swapper import Swapper, total_lengths
from .swaps import Columns, Pool

# Z-scores are multiplied by this and by √columns, so that a length grows as the marginals' sum
# does. More would buy a little energy distance with much worse marginals.
JOINT_WEIGHT = 15.0


def build_swapper(
    read: Callable[[int], Array],
    n_columns: int,
    statistic: Statistic,
    strata: Strata,
    mask: NDArray[np.bool_],
    seed: int,
    effort: Effort,
    workers: Workers,
) -> Swapper:
    """`read` gives each column on the host."""
    rows, hands = deal(strata, mask, seed, effort.hands, effort.pool, effort.stands_for)
    chances = (strata.quotas / strata.counts)[strata.of_row]
    sampled = np.concatenate([hand.sampled for hand in hands])
    standing = np.concatenate([hand.stands_for for hand in hands])
    is_binned = statistic.name in binned.NAMES
    cells = np.empty((rows.size, n_columns), dtype=np.uint16)
    bins = np.empty((rows.size, n_columns * is_binned), dtype=np.uint8)
    points = np.empty((rows.size, n_columns * effort.joint), dtype=np.float32)
    data = np.empty((standing.size, n_columns * effort.joint), dtype=np.float32)
    histograms = np.zeros((n_columns, DENSITY_BINS), dtype=np.int64)

    def prepare(j: int) -> tuple[Floats, Floats]:
        column = read(j)
        grid = make_grid(column, by_value if statistic.maker is by_value else by_rank)
        axis = axis_of(grid, statistic.name, chances, strata.size, effort.cells)
        cells[:, j] = axis.cell_of_row[rows]
        if is_binned:
            grid = statistic.maker(grid.order, column[grid.order] + np.int8(0))  # not booleans
            histograms[j, : grid.cells] = steps(grid.totals)
            bins[:, j] = _bin_of_row(grid, column.size)[rows]
        if effort.joint:
            z = np.nan_to_num(z_scores(column.astype(np.float64), column.size))
            z *= JOINT_WEIGHT * math.sqrt(n_columns)
            points[:, j], some = z[rows], z[standing]
            # Most of what a random part of the data gets wrong is the mean.
            data[:, j] = some - ordered_sum(some) / some.size
        return axis.places, np.bincount(
            cells[sampled, j], minlength=axis.places.size
        ) - axis.targets

    axes = workers.for_columns_of(strata.n_rows).map(prepare, range(n_columns))
    sizes = np.array([places.size for places, _ in axes], dtype=np.int64)
    tables = np.zeros((2, n_columns, sizes.max()))
    for j, axis in enumerate(axes):
        tables[:, j, : sizes[j]] = axis
    pull, at = np.zeros(rows.size), 0
    for hand in hands if effort.joint else ():
        own, count = np.concatenate([hand.sampled, hand.spare]), hand.stands_for.size
        lengths = total_lengths(points[own], data[at : at + count], workers)
        pull[own], at = lengths * (hand.sampled.size / count), at + count
    return Swapper(
        rows,
        Pool(strata.of_row[rows].astype(np.int64), cells, points, pull),
        Columns(sizes, np.ones(n_columns), *tables),
        _densities(statistic, bins, histograms, strata.size) if is_binned else None,
        hands,
        effort,
    )


def _bin_of_row(grid: Grid, n_rows: int) -> NDArray[np.uint8]:
    bins = np.full(n_rows, binned.MISSING, dtype=np.uint8)
    bins[grid.order] = np.repeat(np.arange(grid.cells, dtype=np.uint8), steps(grid.totals))
    return bins


def _densities(statistic: Statistic, bins: Array, histograms: Ints, size: int) -> binned.Densities:
    n_columns, smoother = len(histograms), _smoother()
    shares = histograms / histograms.sum(axis=1, keepdims=True)
    if statistic.name == "nent":
        data = np.cumsum(-_x_log_x(shares), axis=1)[:, -1:].copy()
    else:
        data = sum((shares[:, [b]] * smoother[b] for b in range(DENSITY_BINS)), np.array(TINY))
    return binned.Densities(
        kind=binned.NAMES.index(statistic.name),
        bins=bins,
        counts=np.zeros((n_columns, binned.WIDTH), dtype=np.int64),
        data=data,
        smoother=np.pad(smoother, ((0, 0), (0, binned.WIDTH - DENSITY_BINS))).astype(np.float32),
        x_log_x=_x_log_x(np.arange(size + 2.0)),
        scales=np.zeros(n_columns),
        squares=np.zeros((n_columns, binned.WIDTH), dtype=np.float32),
        shares=np.zeros((2, binned.WIDTH), dtype=np.float32),
    )


# LAPACK's and the C library's last digits differ between machines, and could decide a swap.


@cache
def _smoother() -> Floats:
    """The inverse of Eilers and Goeman's system, by Gauss-Jordan elimination."""
    both = np.hstack([smoothing_system(), np.eye(DENSITY_BINS)])
    for i in range(DENSITY_BINS):
        pivot = both[i] / both[i, i]
        both -= both[:, [i]] * pivot
        both[i] = pivot
    inverse = both[:, DENSITY_BINS:]
    return np.where(inverse < 1e-15, 0.0, inverse)  # subnormal float32 is slow


def _x_log_x(x: Floats) -> Floats:
    """From the series of artanh."""
    fraction, exponent = np.frexp(np.where(x > 0, x, 1.0))
    t = (fraction - 1) / (fraction + 1)
    series = np.zeros_like(t)
    for k in range(31, 0, -2):
        series = series * t * t + 1 / k
    return np.asarray(x * (2 * t * series + exponent * 0.6931471805599453))
