"""What a screen looks up: a 16-bit code for each cell of the data, and a few numbers for each bin.

A code's low byte is its value's bin. Its high byte is the share of the bin's weight that lies
below the value, in steps of 1/255. Summed over a sample, the codes of a bin give the sample's
count there and the weighted mean of its ECDF, which is all that the bounds need.
"""

import math
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import (
    Array,
    Ints,
    along,
    flat,
    fused,
    namespace,
    near,
    runs,
    scattered,
    steps,
    to_host,
)
from .._core.draws import Draws, Strata
from .._core.grid import LookupGrid, RowOrder, ScanGrid
from .._core.machine import Workers
from .._core.scorer import Block
from .._core.search import Problem
from .._core.statistics import DENSITY_BINS, entropy, smoothing_factor

# The kernels know a statistic by its number.
KINDS = ("ad", "cvm", "wass", "dts", "ks", "kuiper", "euc", "kld", "amrdd", "nent")
AD, CVM, WASS, DTS, KS, KUIPER, EUC, KLD, AMRDD, NENT = range(len(KINDS))

BINS = 256
MISSING = BINS - 1  # the bin of a missing value
SHARE_STEPS = 255
SCATTER_FROM_CELLS = 2**25
HOST_CELLS = 2**20
LANES = 32  # slots that are drawn at once

# Room for float64 rounding: relative to a bound, in the mean of Δ over a bin (as a multiple of its
# ERROR), and in a difference of entropies.
SLACK = 1e-11
MEAN_SLACK = 1e-6
ENTROPY_SLACK = 2e-13

BIN_FIELDS, COLUMN_FIELDS, CLASS_FIELDS = 5, 5, 7
# The rows of Tables.bins[column]: the data's count in the bin; its running total at the bin's end;
# the weighted mean of that over the bin; the bin's weight; and the most by which a share in it is
# off, which is 0 for a single value.
SIZE, TOTAL, MEAN, WEIGHT, ERROR = range(BIN_FIELDS)
# The entries of Tables.columns[column]. POWER is 0 but for a column of labels, whose distance is
# SCALE times this power of the summed squares of the errors in its shares.
N_BINS, N_VALUES, SCALE, ENTROPY, POWER = range(COLUMN_FIELDS)
# The entries of Tables.classes[class].
START, COUNT, FIRST_SLOT, QUOTA, WIDTH, HEIGHT, PASSES = range(CLASS_FIELDS)


class Tables(NamedTuple):
    """What the screen reads. For a stack, `key` and the arrays hold each target's in turn.

    Only the codes may be on a GPU.
    """

    kind: int
    key: Array  # uint64 (2,)
    classes: Array  # uint32 (classes, 7)
    slot_classes: Array  # uint32 (size,)
    origins: Array  # uint16 (2, size + LANES): each slot's x and y before the first round
    codes: Array  # uint16 (columns, rows), with rows in the order of Draws.members
    bins: Array  # float64 (columns, 5, at most BINS)
    columns: Array  # float64 (columns, 5)
    smoother: Array  # float64 (5, 200): see `_recurrences`

    @property
    def n_targets(self) -> int:
        return int(self.key.size // 2)

    def by_target(self) -> list["Tables"]:
        n_targets, names = self.n_targets, ("key", "codes", "bins", "columns")
        split = {name: getattr(self, name) for name in names}
        split = {name: x.reshape(n_targets, -1, *x.shape[1:]) for name, x in split.items()}
        return [self._replace(**{name: split[name][p] for name in names}) for p in range(n_targets)]


def fits(strata: Strata) -> bool:
    """Whether a bin's sums fit their integers, and float64 holds I·m − K·n exactly."""
    return strata.size < 2**24 and strata.size * strata.n_rows < 2**53


def looseness(problem: Problem) -> float:
    """Estimate how many times its bound a distance is."""
    blocks, strata = problem.scorer.blocks, problem.draws.strata
    if all(block.grid.width <= MISSING for block in blocks):
        return 1.0
    # In a bin of several values, the bounds of `ad` and `cvm` lack the sample's own weight.
    return 1.04 + strata.size / strata.n_rows if blocks[0].statistic.squared else 1.04


def is_long_and_sparse(problem: Problem) -> bool:
    """Whether a problem's codes would take much memory, and far more than its grids do."""
    blocks, (n_targets, n_columns) = problem.scorer.blocks, problem.shape
    sparse = sum(isinstance(block.grid, ScanGrid) for block in blocks)
    large = n_columns * problem.draws.strata.n_rows >= SCATTER_FROM_CELLS
    return large and n_targets == 1 and len(blocks) == n_columns < 2 * sparse


def build_tables(problem: Problem, workers: Workers, separate: list[Array] | None = None) -> Tables:
    """Build the screen's tables, with the codes on the device that holds the grids.

    If the problem `is_long_and_sparse`, each column's codes may instead be put in `separate`, as a
    matrix of one row or a `Scatter`.
    """
    draws, blocks = problem.draws, problem.scorer.blocks
    xp, strata, statistic = namespace(blocks[0].scale), draws.strata, blocks[0].statistic
    order = None
    if strata.counts.size > 1:
        places = scattered(np.arange(strata.n_rows, dtype=np.int32), draws.members)
        order = RowOrder(xp.asarray(draws.members), xp.asarray(places))
    n_targets, n_columns = problem.shape
    codes = xp.empty(
        (n_targets, n_columns if separate is None else 0, strata.n_rows), dtype=np.uint16
    )
    cells = list(map(_on_host_if_few, blocks))
    all_ends = [_bin_ends(block, strata.size) for block in cells]
    width = max(ends.shape[1] for ends in all_ends)
    bins = np.zeros((*problem.shape, BIN_FIELDS, width))
    columns = np.zeros((*problem.shape, COLUMN_FIELDS))

    def fill(b: int) -> None:
        block, ends = blocks[b], all_ends[b]
        grid, there = block.grid, xp.asarray(block.columns)
        assert isinstance(grid, LookupGrid | ScanGrid)
        own, cell_codes = _bins_and_codes(cells[b], ends)
        bins[:, block.columns, :, : ends.shape[1]] = own.reshape(n_targets, -1, *own.shape[1:])
        by_slot = xp.asarray(cell_codes).reshape(n_targets, -1)
        if separate is None:
            codes[:, there] = grid.spread(by_slot, order)
        elif isinstance(grid, ScanGrid):
            separate[block.columns[0]] = grid.scatter(by_slot, order)
        else:
            separate[block.columns[0]] = grid.spread(by_slot, order)[0]
        n_bins = 1 + (ends < ends[:, -1:]).sum(axis=1).reshape(grid.cells.shape)
        for field, value in ((N_BINS, n_bins), (N_VALUES, grid.present), (SCALE, block.scale)):
            columns[:, block.columns, field] = to_host(value)
        if block.labels:
            columns[:, block.columns, POWER] = statistic.label_power
        elif statistic.name == "nent":
            shares = steps(to_host(grid.totals)) / grid.present[..., None]
            columns[:, block.columns, ENTROPY] = entropy(shares)

    workers.for_columns_of(n_targets * n_columns * strata.n_rows // len(blocks)).map(
        fill, range(len(blocks))
    )
    return Tables(
        KINDS.index(statistic.name),
        draws.keys.ravel(),
        *slot_tables(draws),
        codes=codes.reshape(-1, strata.n_rows),
        bins=bins.reshape(-1, BIN_FIELDS, width),
        columns=columns.reshape(-1, COLUMN_FIELDS),
        smoother=_recurrences() if statistic.smooths else np.zeros((5, DENSITY_BINS)),
    )


def slot_tables(draws: Draws) -> tuple[Array, Array, Array]:
    """Build the `classes`, `slot_classes` and `origins` of `Tables`, which a kernel draws from."""
    strata = draws.strata
    layout = draws.starts, strata.counts, np.cumsum(strata.quotas) - strata.quotas, strata.quotas
    classes = np.stack([*layout, draws.widths, draws.heights, draws.passes], axis=1)
    origins = np.zeros((2, strata.size + LANES), dtype=np.uint16)
    origins[::-1, :-LANES] = np.divmod(draws.slot_number, draws.widths[draws.slot_class])
    return classes.astype(np.uint32), draws.slot_class.astype(np.uint32), origins


def _on_host_if_few(block: Block) -> Block:
    """Copy a small block's totals and values to the host.

    It bins few cells sooner than a GPU compiles the kernels to.
    """
    grid = block.grid
    if isinstance(grid.totals, np.ndarray) or grid.totals.size > HOST_CELLS:
        return block
    values = None if grid.values is None else to_host(grid.values)
    return replace(block, grid=replace(grid, totals=to_host(grid.totals), values=values))


def _lanes(array: Array) -> Array:
    return array.reshape(-1, array.shape[2])


def _bin_ends(block: Block, size: int) -> Ints:
    """Group cells into bins, and count the cells up to each bin's end.

    The shape is (lanes, bins), with the last count repeated to fill. The last cell, which is in no
    sum, has a bin of its own.
    """
    grid, statistic = block.grid, block.statistic
    cells = grid.cells.reshape(-1, 1)
    if grid.width <= MISSING:
        return np.minimum(np.arange(1, grid.width + 1), cells)
    # More bins give tighter bounds, and cost more than a small sample's rows do.
    wanted = min(max(size // 16, 128), MISSING - 2)
    levels = np.linspace(0, 1, (wanted if grid.values is None else wanted // 2) + 1)[1:-1]
    shares = np.sin(levels * (math.pi / 2)) ** 2 if statistic.weighs_tails else levels
    ranks = shares * grid.present.reshape(-1, 1)
    cuts = [_nearest(_lanes(grid.totals), ranks, grid.n_rows) + 1, cells - 1, cells]
    if grid.values is not None:  # weight is length, so long empty stretches need bins too
        lengths = _lanes(grid.values[..., 1:] - grid.values[..., :1])
        cuts.append(_nearest(lengths, levels * to_host(lengths[:, -1:]), 2) + 1)
    ends = np.sort(np.concatenate(cuts, axis=1).clip(1, cells))
    ends = np.sort(np.where(np.diff(ends, prepend=0) > 0, ends, cells))
    return ends[:, : 1 + (ends < cells).sum(axis=1).max()]


def _nearest(ascending: Array, wanted: Array, most: int) -> Ints:
    """Find the entry of each lane that is nearest to each `wanted`. All lie in 0 to `most`."""
    xp, (lanes, length) = namespace(ascending), ascending.shape
    shifts = np.arange(lanes)[:, None] * (most + 1.0)
    line, wanted = flat(ascending + near(shifts, ascending)), wanted + shifts
    starts = np.arange(lanes)[:, None] * length
    above = to_host(xp.searchsorted(line, near(wanted, line)))
    above = above.clip(starts + 1, starts + length - 1)
    low, high = to_host(line.take(near(np.stack([above - 1, above]), line)))
    return np.asarray(above - starts - (wanted - low < high - wanted))


def _bins_and_codes(block: Block, ends: Ints) -> tuple[Array, Array]:
    """Build the bins, of shape (lanes, 5, bins), and the codes, of shape (lanes, cells + 1).

    The bins are on the host. The last cell is for missing values.
    """
    grid, totals = block.grid, _lanes(block.grid.totals)
    xp, (lanes, width) = namespace(totals), totals.shape
    bins = np.zeros((lanes, BIN_FIELDS, ends.shape[1]))
    bins[:, TOTAL] = _picked(totals, ends - 1)
    bins[:, SIZE] = steps(bins[:, TOTAL])
    lengths = np.diff(ends, prepend=0)
    several, starts = lengths > 1, (ends - lengths).clip(max=width - 1)
    lengths[:, -1] += width - ends[:, -1]
    # CuPy's repeat takes its counts from the host.
    bin_of_cell = None if xp is np else runs(near(lengths.cumsum(1, np.int32), totals), width)

    def by_cell(values: Array) -> Array:
        if xp is np:
            return values.repeat(lengths.ravel()).reshape(lanes, width)
        return along(near(values, totals), bin_of_cell)

    codes = xp.empty((lanes, width + 1), dtype=np.uint16)
    codes[:, :-1] = by_cell(np.tile(np.arange(ends.shape[1], dtype=np.uint16), (lanes, 1)))
    codes[:, -1] = MISSING
    if block.labels or not block.statistic.integral:
        return bins, codes
    bins[:, MEAN], counts = bins[:, TOTAL], steps(totals)
    # The weight below each cell: a length if the cells have values, and a count otherwise.
    below = totals - counts if grid.values is None else _lanes(grid.values)
    first = _picked(below, starts).astype(np.float64)
    bins[:, WEIGHT, :-1] = np.diff(first)
    if width > MISSING:
        per_weight = several / np.where(bins[:, WEIGHT] > 0, bins[:, WEIGHT], 1)
        arrays = below, by_cell(first), by_cell(per_weight), counts, codes[:, :-1]
        weighted, codes[:, :-1] = _with_shares(*arrays)
        bins[:, MEAN] -= several * _sums(weighted, starts, ends)
        bins[:, ERROR] = several * (0.5 / SHARE_STEPS)
    return bins, codes


def _picked(lanes: Array, places: Ints) -> Array:
    return to_host(along(lanes, near(places, lanes)))


@fused
def _with_shares(
    xp: Any, below: Array, first: Array, per_weight: Array, counts: Array, codes: Array
) -> tuple[Array, Array]:
    """Return each cell's share of its bin times its count, and its code with that share."""
    shares = below - first
    shares *= per_weight
    weighted = shares * counts
    shares *= SHARE_STEPS
    return weighted, codes + xp.rint(shares, out=shares).astype(np.uint16) * np.uint16(BINS)


def _sums(values: Array, starts: Ints, ends: Ints) -> Array:
    """Add up consecutive runs in each lane. An empty run's sum is undefined."""
    if isinstance(values, np.ndarray):
        starts = starts + np.arange(len(values))[:, None] * values.shape[1]
        return np.add.reduceat(values.ravel(), starts.ravel()).reshape(ends.shape)
    running = _picked(values.cumsum().reshape(values.shape), ends - 1)
    return steps(running.ravel()).reshape(ends.shape)


@cache
def _recurrences() -> Array:
    """Express smoothing as two sweeps. With r these rows, and h the shares,

    y[i] = r[0, i]·h[i] − r[1, i]·y[i − 1] − r[2, i]·y[i − 2], upwards, and then
    p[i] = r[0, i]·y[i] − r[3, i]·p[i + 1] − r[4, i]·p[i + 2], downwards.
    """
    main, first, second = smoothing_factor()
    return (
        np.stack([np.ones_like(main), np.roll(first, 1), np.roll(second, 2), first, second]) / main
    )
