"""Parts that each match the whole, by repeated halving.

However two halves were found, a coin decides which is which. So every row of a stratum has the
same chance of each part, exactly, and the search for a good split can bias nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Ints
from .._core.progress import Advance
from .._core.sorting import ranks_in_runs
from .._core.workers import Workers
from . import schedule, swaps
from .columns import Column
from .space import Space, by_stratum, space_of, stretch_for

Mask: TypeAlias = NDArray[np.bool_]


def partition(
    mode: str,
    column: Callable[[int, int], Column],
    n_columns: int,
    stratum_of_row: Ints,
    counts: Ints,
    seed: int,
    workers: Workers,
    advance: Advance,
) -> Ints:
    """Each row's part, given `counts` of shape (strata, parts).

    Rows that the counts leave over get -1. `column(j, n_cells)` describes a column, and `advance`
    is told fractions of the work.
    """
    bits = np.random.PCG64([seed, 1])  # unlike a Generator's, its stream never changes
    sizes = np.bincount(stratum_of_row, minlength=len(counts))
    wanted = counts.sum(axis=1)
    pooled = schedule.pool_sizes(sizes, wanted, n_columns)
    pool = _shuffled(stratum_of_row, bits)[ranks_in_runs(sizes) < np.repeat(pooled, sizes)]
    joint, size = mode == "joint", max(1, int(wanted.sum()) // counts.shape[1])
    stretch = stretch_for(size, n_columns) if joint else 0.0
    pool, space = space_of(column, n_columns, pool, stratum_of_row, stretch, workers)
    n_splits = counts.shape[1] - 1 + int((wanted < pooled).any())
    work = schedule.work_for(joint, size, max(1, n_splits), space.cells.size)
    halver = _Halver(space, work, bits, workers)
    part_of_row = np.full(stratum_of_row.size, -1)

    def choose(rows: Ints, quotas: Ints) -> Mask:
        return halver.choose(rows, quotas, lambda done: advance(done / n_splits))

    def divide(rows: Ints, low: int, high: int) -> None:
        if high - low == 1:
            part_of_row[pool[rows]] = low
            return
        middle = low + _even_cut(counts[:, low:high].sum(axis=0))
        chosen = choose(rows, counts[:, low:middle].sum(axis=1))
        divide(rows[chosen], low, middle)
        divide(rows[~chosen], middle, high)

    rows = np.arange(pool.size)
    if (wanted < pooled).any():
        rows = rows[choose(rows, wanted)]
    divide(rows, 0, counts.shape[1])
    if not n_splits:
        advance(1)
    return part_of_row


def _even_cut(sizes: Ints) -> int:
    """How many of the first parts come closest to half of the rows."""
    return 1 + int(np.argmin(abs(2 * np.cumsum(sizes[:-1]) - sizes.sum())))


def _shuffled(strata: Ints, bits: np.random.PCG64) -> Ints:
    """Positions by stratum, and in random order inside each."""
    low = np.uint64(2 ** strata.size.bit_length() - 1)
    keys = bits.random_raw(strata.size) & ~low | np.arange(strata.size, dtype=np.uint64)
    keys.sort()
    return by_stratum((keys & low).view(np.int64), strata)


@dataclass(frozen=True)
class _Halver:
    """Its `rows` are positions in the space, and ascend."""

    space: Space
    work: float
    bits: np.random.PCG64
    workers: Workers

    def choose(self, rows: Ints, quotas: Ints, advance: Advance) -> Mask:
        """Which of `rows` fill the quotas."""
        sizes = np.bincount(self.space.strata[rows], minlength=quotas.size)
        if 2 * quotas.sum() > rows.size:
            return ~self.choose(rows, sizes - quotas, advance)
        stages = schedule.stages(sizes, quotas)
        step = 1 / (1 + sum(len(stage.halvings) for stage in stages))
        chosen = np.ones(rows.size, dtype=bool)
        for stage in stages:
            chosen[chosen] = self._thin(rows[chosen], stage, lambda: advance(step))
        advance(step)
        return chosen

    def _thin(self, rows: Ints, stage: schedule.Stage, tick: Callable[[], object]) -> Mask:
        sizes, quotas = stage.sizes, stage.quotas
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
            first[paired] = self._halve(rows[waiting[paired]], halving.weight)
            taken = np.repeat(halving.taken, sizes)
            chosen[waiting[first & taken]] = True
            waiting = waiting[(first != taken) | ~paired]
            sizes, quotas = sizes - sizes // 2, quotas - sizes // 2 * halving.taken
            tick()
        if waiting.size:
            waiting = waiting[_shuffled(self.space.strata[rows[waiting]], self.bits)]
            chosen[waiting[ranks_in_runs(sizes) < np.repeat(quotas, sizes)]] = True
        return chosen

    def _halve(self, rows: Ints, weight: float) -> Mask:
        runs, block, sweeps = schedule.effort(rows.size, self.space.width, weight, self.work)
        coin, *seeds = (self.bits.random_raw(1 + runs) >> np.uint64(33)).tolist()
        cuts = [2 * (r * (rows.size // 2) // runs) for r in range(runs + 1)]

        def run(r: int) -> Mask:
            return swaps.halve(self.space, rows[cuts[r] : cuts[r + 1]], block, sweeps, seeds[r])

        first = np.concatenate(self.workers.map(run, range(runs))) if runs > 1 else run(0)
        return first if coin % 2 else ~first
