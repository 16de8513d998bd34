"""The screen on the CPU: draw a trial, sum its codes, bound a column, and stop once it has lost."""

import threading
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from .._core.arrays import Array, Floats, Ints
from .._core.grid import Scatter
from .._core.jit import helper, kernel
from .._core.machine import Workers
from .._core.ranking import UNSCORED
from .._core.search import Entries
from .cpu_bounds import COUNTS, RUNNING, SHARES, bound
from .cpu_draws import draw, new_scratch
from .cpu_suspects import SUSPECTS, Ranks, has_suspects, ranks_of, suspects_of, suspects_pay
from .tables import BINS, LANES, MISSING, N_BINS, NENT, Tables

u64 = np.uint64

# A bin's sum holds its count from this bit up, and the sum of its whole codes below.
COUNT_BIT = 40
# Neighbouring slots add to separate copies of the sums, so that in a column of mostly one value
# each addition need not wait for the last. The padding keeps the copies from aliasing in cache.
COPIES = 4
STRIDE = BINS + 8
MAX_BOUNDS = 2**18  # the most that one task may have to return
MAX_READS = 2**26  # the most that one call may have to make: Ctrl-C waits for it
THREADS_FROM = 2**21  # fewer reads take less time than handing them out
# A wide table's trials pass this many bytes of it at a time, which so stay in cache.
SWEEP_BYTES = 2**19
SWEEP_TRIALS = 512  # enough to pay for bringing a column into the cache
MAX_KEPT = 2**22  # drawn rows that one task keeps from one sweep to the next
PROBES = 8  # trials that show how many columns it takes to lose


class Buffers(NamedTuple):
    """One thread's working memory."""

    positions: Array  # a row for each trial, or one that all use in turn
    scratch: Array
    sums: Array
    sample: Array
    work: Array

    @classmethod
    def new(cls, tables: Tables, trials: int = 1) -> "Buffers":
        return cls(
            np.empty((trials, tables.origins.shape[1]), dtype=np.uint32),
            new_scratch(tables),
            np.zeros(COPIES * STRIDE, dtype=np.uint64),
            np.zeros((3, BINS), dtype=np.uint32),
            np.zeros((2, BINS)),
        )


class CpuScreen:
    """Rules trials out on the CPU. `separate` holds each column's codes, if the tables do not."""

    def __init__(self, tables: Tables, workers: Workers, separate: Sequence[Array] = ()) -> None:
        self.tables = tables
        self.workers = workers
        self.separate = separate
        n_columns = len(tables.columns) // tables.n_targets
        each = 2 * tables.codes.shape[1] + tables.bins[0].nbytes
        fit = n_columns if n_columns * each <= 4 * SWEEP_BYTES else max(1, SWEEP_BYTES // each)
        self.sweep = 1 if separate else fit
        counts = np.arange(tables.origins.shape[1] if tables.kind == NENT else 1)
        self.x_log_x = counts * np.log(np.maximum(counts, 1))

    @cached_property
    def _ranks(self) -> Ranks:
        return ranks_of(self.tables)

    def __call__(self, targets: Ints, trials: range, limits: Floats, orders: Ints) -> Entries:
        def task(batch: range) -> Entries:
            numbers, offsets = np.divmod(np.arange(batch.start, batch.stop), len(trials))
            bounds = np.empty((len(batch), n_columns))
            entries = Entries(targets[numbers], offsets + trials.start, bounds)
            return entries.at(self._survivors(entries, limits, orders, ended))

        n_columns, size = orders.shape[1], self.tables.slot_classes.size
        count, ended = targets.size * len(trials), threading.Event()
        workers = self.workers if count * n_columns * (size + BINS) > THREADS_FROM else Workers(1)
        most = min(max(MAX_BOUNDS // n_columns, SWEEP_TRIALS), MAX_READS // (size * self.sweep))
        least = count // (64 * workers.threads)
        if self.sweep < n_columns:
            most = min(most, MAX_KEPT // (size + LANES))
            least = max(least, min(SWEEP_TRIALS, -(-count // workers.threads)))
        batches = _shrinking(count, workers.threads, least, most)
        try:
            return Entries.joined(workers.map(task, batches))
        finally:
            ended.set()  # after Ctrl-C

    def _survivors(
        self, entries: Entries, limits: Floats, orders: Ints, ended: threading.Event
    ) -> Ints:
        """Return the entries that may still win, and fill in their bounds."""
        tables, (count, n_columns) = self.tables, entries.distances.shape
        buffers = Buffers.new(tables, count if self.sweep < n_columns else 1)
        tied = np.zeros(count, dtype=bool)
        screen = partial(_screen, tables, self.x_log_x, buffers, limits, entries, tied)

        def through_all(alive: Ints) -> Ints:
            for start in range(0, n_columns, self.sweep):
                if not alive.size or ended.is_set():
                    break
                codes, stop = self._codes(orders[0, start]), min(start + self.sweep, n_columns)
                alive = alive[: screen(orders, entries.targets, *codes, alive, start, stop)]
            return alive

        alive = np.arange(count)
        if count > 4 * PROBES and has_suspects(tables) and limits[:, 0, 0].min() < UNSCORED / 2:
            probed = entries.distances[:PROBES]
            probed[:] = np.nan
            through_all(alive[:PROBES].copy())
            if suspects_pay(tables, np.count_nonzero(probed >= 0) / PROBES):
                to_draw = buffers.positions[0], buffers.scratch
                own = suspects_of(tables, self._ranks, entries, *to_draw)
                alive = alive[: screen(own, alive.copy(), tables.codes, 0, alive, 0, SUSPECTS)]
        return through_all(alive)

    def _codes(self, column: int) -> tuple[Array, int]:
        """Return the codes for a sweep that begins with this column, and their first lane."""
        if not self.separate:
            return self.tables.codes, 0
        own = self.separate[column]
        return own.dense() if isinstance(own, Scatter) else own, int(column)


def _shrinking(count: int, threads: int, least: int, most: int) -> Iterator[range]:
    """Yield long tasks first and short ones last, so that unequal threads end together."""
    left = range(count)
    while left:
        size = max(1, min(most, max(least, len(left) // (2 * threads)) if threads > 1 else count))
        yield left[:size]
        left = left[size:]


@kernel
def _screen(
    tables: Tables,
    x_log_x: Array,
    buffers: Buffers,
    limits: Array,
    entries: Entries,
    tied: Array,
    orders: Array,
    order_of_entry: Array,
    codes: Array,
    first_lane: int,
    alive: Array,
    start: int,
    stop: int,
) -> int:
    """Take the entries in `alive` through the columns from `start` to `stop` of their order.

    Those that survive move to the front of `alive`. Returns how many they are.
    """
    kept = 0
    for i in alive:
        target, known = entries.targets[i], entries.distances[i]
        order, edges = orders[order_of_entry[i]], limits[target]
        drawn = buffers.positions[i if len(buffers.positions) > 1 else 0]
        if start == 0:
            draw(tables, target, entries.trials[i], drawn, buffers.scratch)
        positions = drawn[: drawn.size - LANES]
        for seen in range(start, stop):
            column = order[seen]
            lane = target * known.size + column
            n_bins = int(tables.columns[lane, N_BINS])
            count_codes(codes[lane - first_lane], positions, n_bins, buffers)
            known[column] = bound(tables, lane, buffers.sample, buffers.work, x_log_x, edges[1, 0])
            if known[column] >= edges[1, 0]:
                break
            tied[i] |= known[column] >= edges[0, 0]
            if tied[i] and _has_lost(known, order[: seen + 1], edges):
                break
        else:
            alive[kept] = i
            kept += 1
    return kept


@helper
def count_codes(codes: Array, positions: Array, n_bins: int, buffers: Buffers) -> None:
    """Fill in `buffers.sample`: each bin's count, running count and sum of shares."""
    sample = buffers.sample
    if 2 * positions.size < n_bins:  # too few to wait for one another, or to pay for the copies
        for b in range(n_bins):
            sample[COUNTS, b] = sample[SHARES, b] = 0
        for position in positions:
            code = u64(codes[position])
            sample[COUNTS, code & u64(BINS - 1)] += 1
            sample[SHARES, code & u64(BINS - 1)] += code >> u64(8)
    else:
        _add_codes(codes, positions, buffers.sums)
        _unpack(buffers.sums, n_bins, sample)
    running = 0
    for b in range(n_bins):
        running += sample[COUNTS, b]
        sample[RUNNING, b] = running


@helper
def _add_codes(codes: Array, positions: Array, sums: Array) -> None:
    one, low = u64(1 << COUNT_BIT), u64(BINS - 1)
    whole = positions.size // COPIES
    for i in range(whole):
        at = u64(COPIES * i)
        # All four loads come first, so that their cache misses overlap.
        a, b = u64(codes[positions[at]]), u64(codes[positions[at + u64(1)]])
        c, d = u64(codes[positions[at + u64(2)]]), u64(codes[positions[at + u64(3)]])
        sums[a & low] += a + one
        sums[(b & low) + u64(STRIDE)] += b + one
        sums[(c & low) + u64(2 * STRIDE)] += c + one
        sums[(d & low) + u64(3 * STRIDE)] += d + one
    for i in range(COPIES * whole, positions.size):
        a = u64(codes[positions[i]])
        sums[a & low] += a + one


@helper
def _unpack(sums: Array, n_bins: int, sample: Array) -> None:
    """Move the sums into `sample` as counts and shares, and leave them zero."""
    for b in range(n_bins):
        total = sums[b] + sums[b + STRIDE] + sums[b + 2 * STRIDE] + sums[b + 3 * STRIDE]
        count = np.uint32(total >> u64(COUNT_BIT))
        sample[COUNTS, b] = count
        sample[SHARES, b] = (total - u64(count) * u64(np.uint32(b))) >> u64(8)
    for copy in range(COPIES):
        cleared = sums[copy * STRIDE :]
        for b in range(n_bins):
            cleared[b] = 0
        cleared[MISSING] = 0


@helper
def _has_lost(bounds: Array, seen: Array, limits: Array) -> bool:
    """Whether the bounds of the columns seen, worst first, already rank after the best so far."""
    for rank in range(limits.shape[1]):
        tying = losing = 0
        for column in seen:
            tying += bounds[column] >= limits[0, rank]
            losing += bounds[column] >= limits[1, rank]
        if losing > rank:
            return True
        if tying <= rank and limits[0, rank] > 0:
            return False
    return True  # a tie throughout goes to the earlier trial
