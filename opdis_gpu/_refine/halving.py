"""Parts that each match the whole, by repeated halving.

However two halves were found, a coin decides which is which. So every row of a stratum has the
same chance of each part, exactly, and the search for a good split can bias nothing.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Ints
from .._core.workers import Workers
from . import schedule, swaps
from .columns import Column

MODES = ("marginal", "joint")
# Z-scores are multiplied by this and by √columns, so that a length grows as the marginals' sum
# does. More would buy a little energy distance with much worse marginals.
JOINT_WEIGHT = 5.0
LABEL_GAP = 4.0  # between two labels, which makes one row too many of either worth mending
RUN_ROWS = 2**15  # at most, for one thread at a time, which is how long Ctrl-C may wait
CURVE_BITS = 16


def partition(
    mode: str,
    column: Callable[[int, int], Column],
    n_columns: int,
    stratum_of_row: Ints,
    counts: Ints,
    seed: int,
    workers: Workers,
    advance: Callable[[float], object],
) -> Ints:
    """Each row's part, given `counts` of shape (strata, parts).

    Rows that the counts leave over get -1. `column(j, n_cells)` describes a column, and `advance`
    is told fractions of the work.
    """
    bits = np.random.PCG64([seed, 1])  # unlike a Generator's, its stream never changes
    sizes = np.bincount(stratum_of_row, minlength=len(counts))
    wanted = counts.sum(axis=1)
    pooled = schedule.pool_sizes(sizes, wanted, n_columns)
    pool = _shuffled(stratum_of_row, bits)[_ranks(sizes) < np.repeat(pooled, sizes)]
    pool, space = _space(mode == "joint", column, n_columns, pool, stratum_of_row, workers)
    halver = _Halver(space, bits, workers, advance)
    part_of_row = np.full(stratum_of_row.size, -1)
    n_splits = counts.shape[1] - 1 + int((wanted < pooled).any())
    share = 1 / max(1, n_splits)

    def divide(rows: Ints, low: int, high: int) -> None:
        if high - low == 1:
            part_of_row[pool[rows]] = low
            return
        middle = low + _even_cut(counts[:, low:high].sum(axis=0))
        chosen = halver.choose(rows, counts[:, low:middle].sum(axis=1), share)
        divide(rows[chosen], low, middle)
        divide(rows[~chosen], middle, high)

    rows = np.arange(pool.size)
    if (wanted < pooled).any():
        rows = rows[halver.choose(rows, wanted, share)]
    divide(rows, 0, counts.shape[1])
    if not n_splits:
        advance(1)
    return part_of_row


def _even_cut(sizes: Ints) -> int:
    """How many of the first parts come closest to half of the rows."""
    return 1 + int(np.argmin(abs(2 * np.cumsum(sizes[:-1]) - sizes.sum())))


def _ranks(sizes: Ints) -> Ints:
    """For rows that go by stratum, each one's position in its own."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def _by_stratum(order: Ints, strata: Ints) -> Ints:
    narrow = strata.astype(np.min_scalar_type(strata.max(initial=0)))  # for a radix sort
    return order[np.argsort(narrow[order], kind="stable")]


def _shuffled(strata: Ints, bits: np.random.PCG64) -> Ints:
    """Positions by stratum, and in random order inside each."""
    low = np.uint64(2 ** strata.size.bit_length() - 1)
    keys = bits.random_raw(strata.size) & ~low | np.arange(strata.size, dtype=np.uint64)
    keys.sort()
    return _by_stratum((keys & low).view(np.int64), strata)


def _space(
    joint: bool,
    column: Callable[[int, int], Column],
    n_columns: int,
    pool: Ints,
    strata: Ints,
    workers: Workers,
) -> tuple[Ints, swaps.Space]:
    """The pool along a Z-order curve inside each stratum, so that blocks hold near neighbours."""
    n_cells = min(2048, max(128, 2**15 // n_columns))

    def of_pool(j: int) -> Column:
        whole = column(j, n_cells)
        return whole._replace(cell_of_row=whole.cell_of_row.take(pool))

    columns = workers.for_columns_of(strata.size).map(of_pool, range(n_columns))
    columns.sort(key=lambda each: not each.ordered)
    curve = np.zeros(pool.size, dtype=np.uint16)
    for j, each in enumerate(columns[:CURVE_BITS]):
        counts = np.bincount(each.cell_of_row)
        quantiles = ((2 * np.cumsum(counts) - counts) << CURVE_BITS) // (2 * pool.size + 1)
        digits = np.arange(CURVE_BITS - 1 - j, -1, -n_columns)
        leading = quantiles[:, None] >> (CURVE_BITS - 1 - np.arange(digits.size)) & 1
        curve |= (leading << digits).sum(axis=1).astype(np.uint16).take(each.cell_of_row)
    order = _by_stratum(np.argsort(curve, kind="stable"), strata[pool])
    sizes = np.array([each.places.size for each in columns])
    cells = np.empty((n_columns, pool.size), dtype=np.uint16)
    places, z_scores = np.zeros((2, n_columns, sizes.max()), dtype=np.float32)
    stretch = JOINT_WEIGHT * math.sqrt(n_columns) if joint else 0.0
    for j, each in enumerate(columns):
        cells[j] = each.cell_of_row.take(order)
        places[j, : sizes[j]], z_scores[j, : sizes[j]] = each.places, stretch * each.z_scores
    n_ordered, pool = sum(each.ordered for each in columns), pool[order]
    z_scores = z_scores[: n_ordered if joint else 0]
    of_row = strata[pool].astype(np.int64)
    square = 2 * stretch * stretch  # as between two values of a column of z-scores, on average
    return pool, swaps.Space(cells, of_row, sizes, places, z_scores, n_ordered, LABEL_GAP, square)


class _Halver:
    """Its `rows` are positions in the space, and ascend."""

    def __init__(
        self,
        space: swaps.Space,
        bits: np.random.PCG64,
        workers: Workers,
        advance: Callable[[float], object],
    ) -> None:
        self.space, self.bits, self.workers, self.advance = space, bits, workers, advance

    def choose(self, rows: Ints, quotas: Ints, share: float) -> NDArray[np.bool_]:
        """Which of `rows` fill the quotas. This is `share` of all the work."""
        sizes = np.bincount(self.space.strata[rows], minlength=quotas.size)
        if 2 * quotas.sum() > rows.size:
            return ~self.choose(rows, sizes - quotas, share)
        stages = schedule.stages(sizes, quotas)
        n_steps = 1 + sum(len(stage.halvings) for stage in stages)
        chosen = np.ones(rows.size, dtype=bool)
        for stage in stages:
            chosen[chosen] = self._thin(rows[chosen], stage, int(quotas.sum()), share / n_steps)
        self.advance(share / n_steps)
        return chosen

    def _thin(self, rows: Ints, stage: schedule.Stage, size: int, step: float) -> NDArray[np.bool_]:
        sizes, quotas, strata = stage.sizes, stage.quotas, self.space.strata[rows]
        chosen, waiting = np.zeros(rows.size, dtype=bool), np.arange(rows.size)
        for halving in (*stage.halvings, None):
            is_open = (quotas > 0) & (quotas < sizes)
            if sizes[~is_open].any():
                chosen[waiting[np.repeat(quotas == sizes, sizes)]] = True
                waiting = waiting[np.repeat(is_open, sizes)]
            sizes, quotas = sizes * is_open, quotas * is_open
            if halving is None:
                break
            # Of an odd count, one row drawn at random stays out of both halves, and goes on.
            odd = np.flatnonzero(sizes % 2)
            drawn = (self.bits.random_raw(odd.size) >> np.uint64(1)).view(np.int64) % sizes[odd]
            paired = np.ones(waiting.size, dtype=bool)
            paired[(np.cumsum(sizes) - sizes)[odd] + drawn] = False
            first = np.zeros_like(paired)
            first[paired] = self._halve(rows[waiting[paired]], halving.weight, size)
            taken = np.repeat(halving.taken, sizes)
            chosen[waiting[first & taken]] = True
            waiting = waiting[(first != taken) | ~paired]
            sizes, quotas = sizes - sizes // 2, quotas - sizes // 2 * halving.taken
            self.advance(step)
        if waiting.size:
            waiting = waiting[_shuffled(strata[waiting], self.bits)]
            chosen[waiting[_ranks(sizes) < np.repeat(quotas, sizes)]] = True
        return chosen

    def _halve(self, rows: Ints, weight: float, size: int) -> NDArray[np.bool_]:
        space, pairs = self.space, rows.size // 2
        width = len(space.places) + (len(space.z_scores) + 6 if space.label_square else 0)
        block, sweeps = schedule.effort(rows.size, weight, size, width, space.label_square > 0)
        # Runs of blocks are independent of each other, and so go to different threads.
        n_runs = 1 if block >= rows.size else 2 * -(-rows.size // (2 * RUN_ROWS))
        first = np.empty(rows.size, dtype=bool)
        coin, *seeds = (self.bits.random_raw(1 + n_runs) >> np.uint64(33)).tolist()

        def run(r: int) -> None:
            own = slice(2 * (r * pairs // n_runs), 2 * ((r + 1) * pairs // n_runs))
            n_blocks = -(-(own.stop - own.start) // block)
            scratch = swaps.Scratch.fitting(space, (own.stop - own.start) // n_blocks + 2)
            swaps.halve(
                space, scratch, rows[own], first[own], n_blocks, sweeps, swaps.NOISE, seeds[r]
            )

        self.workers.map(run, range(n_runs))
        return first if coin % 2 else ~first
