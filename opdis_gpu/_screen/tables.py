"""What a screen looks up: a 16-bit code for each cell of the data, and a few numbers for each bin.

A code's low byte is its value's bin. Its high byte is the share of the bin's weight that lies
below the value, in steps of 1/255. Summed over a sample, the codes of a bin give the sample's
count there and the weighted mean of its ECDF, which is all that the bounds need.
"""

import math
from types import ModuleType
from typing import NamedTuple

import numpy as np

from .._core.arrays import Array
from .._core.draws import Draws
from .._core.grid import DENSITY_BINS, Grid, SparseGrid
from .._core.scorer import ColumnScorer
from .._core.search import Problem
from .._core.statistics import entropy, smoothing_factor, steps
from .._core.workers import Workers

KINDS = ("ad", "cvm", "wass", "dts", "ks", "kuiper", "euc", "kld", "amrdd", "nent")
AD, CVM, WASS, DTS, KS, KUIPER, EUC, KLD, AMRDD, NENT = range(len(KINDS))

BINS = 256
MISSING = BINS - 1  # the bin of a missing value
SHARE_STEPS = 255
LANES = 32  # slots that are drawn at once

# Room for float64 rounding: relative to a bound, in the mean of Δ over a bin (as a multiple of its
# ERROR), and in a difference of entropies.
SLACK = 1e-11
MEAN_SLACK = 1e-6
ENTROPY_SLACK = 2e-13

BIN_FIELDS, COLUMN_FIELDS, CLASS_FIELDS = 5, 4, 7
# The rows of Tables.bins[column]: the data's count in the bin; its running total at the bin's end;
# the weighted mean of that over the bin; the bin's weight; and the most by which a share in it is
# off, which is 0 for a single value.
SIZE, TOTAL, MEAN, WEIGHT, ERROR = range(BIN_FIELDS)
# The entries of Tables.columns[column].
N_BINS, N_VALUES, SCALE, ENTROPY = range(COLUMN_FIELDS)
# The entries of Tables.classes[class].
START, COUNT, FIRST_SLOT, QUOTA, WIDTH, HEIGHT, PASSES = range(CLASS_FIELDS)


class Tables(NamedTuple):
    kind: int
    key: Array  # uint64 (2,)
    classes: Array  # uint32 (classes, 7)
    slot_classes: Array  # uint32 (size,)
    origins: Array  # uint16 (2, size + LANES): each slot's x and y before the first round
    codes: Array  # uint16 (columns, rows), with rows in the order of Draws.members
    bins: Array  # float64 (columns, 5, BINS)
    columns: Array  # float64 (columns, 4)
    smoother: Array  # float64 (5, 200): see `_recurrences`


def fits(problem: Problem) -> bool:
    """Whether a bin's sums fit their integers, and float64 holds I·m − K·n exactly."""
    strata = problem.draws.strata
    return strata.size < 2**24 and strata.size * strata.n_rows < 2**53


def build_tables(problem: Problem, workers: Workers) -> Tables:
    draws, scorers = problem.draws, problem.scorers
    xp, strata = draws.xp, draws.strata
    kind = KINDS.index(scorers[0].statistic.name)
    codes = xp.empty((len(scorers), strata.n_rows), dtype=np.uint16)
    bins = xp.zeros((len(scorers), BIN_FIELDS, BINS))

    def fill(j: int) -> tuple[float, ...]:
        return _fill_column(scorers[j], kind, draws, codes[j], bins[j])

    columns = workers.for_columns_of(strata.n_rows).map(fill, range(len(scorers)))
    first_slots = np.cumsum(strata.quotas) - strata.quotas
    layout = (draws.starts, strata.counts, first_slots, strata.quotas)
    classes = np.stack([*layout, draws.widths, draws.heights, draws.passes], axis=1)
    y, x = np.divmod(draws.slot_number, draws.widths[draws.slot_class])
    return Tables(
        kind=kind,
        key=xp.asarray(draws.key),
        classes=xp.asarray(classes.astype(np.uint32)),
        slot_classes=xp.asarray(draws.slot_class.astype(np.uint32)),
        origins=xp.asarray(np.pad([x, y], ((0, 0), (0, LANES))).astype(np.uint16)),
        codes=codes,
        bins=bins,
        columns=xp.asarray(np.array(columns)),
        smoother=xp.asarray(
            _recurrences() if EUC <= kind <= AMRDD else np.zeros((5, DENSITY_BINS))
        ),
    )


def _fill_column(
    scorer: ColumnScorer, kind: int, draws: Draws, codes: Array, bins: Array
) -> tuple[float, ...]:
    xp, grid = draws.xp, scorer.grid
    # More bins give tighter bounds, and cost more than a small sample's rows do.
    wanted = min(max(draws.strata.size // 16, 128), MISSING - 2)
    if kind >= EUC or grid.cells <= MISSING:
        ends = xp.arange(1, grid.cells + 1)
    else:
        ends = _bin_ends(grid, kind, wanted, xp)
    n_bins = ends.size
    bins[TOTAL, :n_bins] = grid.totals[ends - 1]
    bins[SIZE, :n_bins] = steps(bins[TOTAL, :n_bins])
    cell_codes = _repeat(xp.arange(n_bins, dtype=np.uint16), ends, xp)
    if kind <= DTS:
        shares = _weigh(grid, ends, bins[:, :n_bins], xp)
        shares *= SHARE_STEPS
        cell_codes += xp.rint(shares, out=shares).astype(np.uint16) * np.uint16(BINS)
    by_row = xp.empty(draws.strata.n_rows, dtype=np.uint16)
    if isinstance(grid, SparseGrid):
        by_row[...] = cell_codes[grid.common]
        by_row[grid.order] = _repeat(cell_codes, grid.ends, xp)
    else:
        tied = grid.cells < grid.n or kind >= EUC
        by_row[...] = MISSING
        by_row[grid.order] = _repeat(cell_codes, grid.totals, xp) if tied else cell_codes
    codes[...] = by_row.take(draws.members)
    return n_bins, grid.n, scorer.scale, float(entropy(grid.totals)) if kind == NENT else 0.0


def _repeat(values: Array, ends: Array, xp: ModuleType) -> Array:
    """Each value throughout its run, for consecutive runs that stop at `ends`."""
    if xp is np:  # CuPy's takes its counts from the host
        return np.repeat(values, steps(ends))
    stops = xp.zeros(int(ends[-1]) + 1, dtype=np.int32)
    xp.add.at(stops, ends, np.int32(1))
    return values.take(xp.cumsum(stops[:-1]))


def _bin_ends(grid: Grid, kind: int, wanted: int, xp: ModuleType) -> Array:
    """How many cells lie in each bin or below it. The last cell, in no sum, has its own bin."""
    levels = xp.linspace(0, 1, (wanted // 2 if kind in (WASS, DTS) else wanted) + 1)[1:-1]
    # These two weigh the tails up, so their bins are narrower there.
    shares = xp.sin(levels * (math.pi / 2)) ** 2 if kind in (AD, DTS) else levels
    cuts = [
        _nearest(grid.totals, shares * grid.n, xp) + 1,
        xp.arange(grid.cells - 1, grid.cells + 1),
    ]
    if kind in (WASS, DTS):  # weight is length, so long empty stretches need bins too
        low, high = grid.values[0], grid.values[-1]
        cuts.append(_nearest(grid.values[1:], low + levels * (high - low), xp) + 1)
    return xp.unique(xp.concatenate(cuts))


def _nearest(ascending: Array, targets: Array, xp: ModuleType) -> Array:
    above = xp.searchsorted(ascending, targets.astype(ascending.dtype))
    above = xp.clip(above, 1, ascending.size - 1)
    return above - (targets - ascending[above - 1] < ascending[above] - targets)


def _weigh(grid: Grid, ends: Array, bins: Array, xp: ModuleType) -> Array:
    """Fill in the bins' weights and means, and return each cell's share."""
    counts = steps(grid.totals).astype(np.float64)
    # The weight below each cell: a length for `wass` and `dts`, and a count otherwise.
    below = grid.totals - counts if grid.values is None else grid.values
    starts = ends - steps(ends)
    bins[WEIGHT, :-1] = below[ends[:-1]] - below[starts[:-1]]
    shares = below - _repeat(below[starts], ends, xp)
    shares /= _repeat(xp.where(bins[WEIGHT] > 0, bins[WEIGHT], 1), ends, xp)
    several = ends - starts > 1
    counts *= shares
    sums = np.add.reduceat(counts, starts) if xp is np else steps(xp.cumsum(counts)[ends - 1])
    bins[MEAN] = bins[TOTAL] - several * sums
    bins[ERROR] = several * (0.5 / SHARE_STEPS)
    return shares


def _recurrences() -> Array:
    """Smoothing as two sweeps. With r these rows, and h the shares,

    y[i] = r[0, i]·h[i] − r[1, i]·y[i − 1] − r[2, i]·y[i − 2], upwards, and then
    p[i] = r[0, i]·y[i] − r[3, i]·p[i + 1] − r[4, i]·p[i + 2], downwards.
    """
    main, first, second = smoothing_factor()
    return (
        np.stack([np.ones_like(main), np.roll(first, 1), np.roll(second, 2), first, second]) / main
    )
