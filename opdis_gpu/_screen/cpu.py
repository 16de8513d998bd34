"""The screen on the CPU: draw a trial, sum its codes, bound a column, and stop once it has lost."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._core.arrays import Array, Floats, Ints
from .._core.jit import helper, kernel
from .._core.search import Entries
from .._core.workers import Workers
from .cpu_bounds import COUNTS, RUNNING, SHARES, bound
from .cpu_draws import draw
from .tables import BINS, LANES, MISSING, N_BINS, NENT, Tables

u64 = np.uint64

# A bin's sum holds its count from this bit up, and the sum of its whole codes below.
COUNT_BIT = 40
# Neighbouring slots add to separate copies of the sums, so that in a column of mostly one value
# each addition need not wait for the last. The padding keeps the copies from aliasing in cache.
COPIES = 4
STRIDE = BINS + 8
MAX_BOUNDS = 2**18  # the most that one task may have to return
MAX_READS = 2**26  # and may have to make: Ctrl-C waits for it
THREADS_FROM_READS = 2**19  # fewer take less time than handing them out
# Trials pass this many bytes of codes at a time, which so stay in cache. Those that are left are
# drawn again for the next columns: that costs less than a cache miss.
SWEEP_BYTES = 2**21


class Buffers(NamedTuple):
    positions: Array
    scratch: Array
    sums: Array
    sample: Array
    work: Array

    @classmethod
    def new(cls, tables: Tables) -> "Buffers":
        slots = tables.origins.shape[1]
        return cls(
            np.empty(slots, dtype=np.uint32),
            np.zeros((4, -(-slots // LANES) * LANES), dtype=np.uint16),
            np.zeros(COPIES * STRIDE, dtype=np.uint64),
            np.zeros((3, BINS), dtype=np.uint32),
            np.zeros((2, BINS)),
        )


class CpuScreen:
    def __init__(self, tables: Tables, workers: Workers) -> None:
        self.tables = tables
        self.workers = workers
        counts = np.arange(tables.origins.shape[1] if tables.kind == NENT else 1)
        self.x_log_x = counts * np.log(np.maximum(counts, 1))

    def __call__(self, parts: Ints, trials: range, limits: Floats, orders: Ints) -> Entries:
        def task(work: tuple[Ints, range]) -> Entries:
            some, own = work
            numbers = np.empty((2, some.size * len(own)), dtype=np.int64)
            bounds = np.empty((numbers.shape[1], n_columns))
            given = self.tables, self.x_log_x, Buffers.new(self.tables), sweep, limits, orders
            kept = _screen(*given, some, own.start, own.stop, numbers, bounds)
            return Entries(*numbers[:, :kept].copy(), bounds[:kept].copy())

        n_columns, size = orders.shape[1], self.tables.slot_classes.size
        sweep = max(1, SWEEP_BYTES // self.tables.codes[0].nbytes)
        most = min(MAX_BOUNDS, MAX_READS // size) // n_columns
        small = parts.size * len(trials) * (size + BINS) < THREADS_FROM_READS
        workers = Workers(1) if small else self.workers
        if parts.size > 1 and len(trials) <= most:
            groups = _shrinking(range(parts.size), workers.threads, most // len(trials))
            works = [(parts[group.start : group.stop], trials) for group in groups]
        else:
            ranges = list(_shrinking(trials, workers.threads, most))
            works = [(parts[i : i + 1], own) for i in range(parts.size) for own in ranges]
        return Entries.joined(workers.map(task, works))


def _shrinking(trials: range, threads: int, most: int) -> Iterator[range]:
    """Long tasks first and short ones last, so that threads of unequal speed end together."""
    least = len(trials) // (64 * threads) if threads > 1 else most
    while trials:
        size = max(1, min(most, max(least, len(trials) // (2 * threads))))
        yield trials[:size]
        trials = trials[size:]


@kernel
def _screen(
    tables: Tables,
    x_log_x: Array,
    buffers: Buffers,
    sweep: int,
    limits: Array,
    orders: Array,
    parts: Array,
    start: int,
    stop: int,
    numbers: Array,
    bounds: Array,
) -> int:
    """Write the survivors' parts and trials in `numbers`, and their bounds. Returns how many."""
    found = 0
    for part in parts:
        trials = numbers[1, found : found + stop - start]
        for i in range(trials.size):
            numbers[0, found + i], trials[i] = part, start + i
        found += _screen_part(
            tables,
            part,
            x_log_x,
            buffers,
            sweep,
            limits[part],
            orders[part],
            trials,
            bounds[found:],
        )
    return found


@helper
def _screen_part(
    tables: Tables,
    part: int,
    x_log_x: Array,
    buffers: Buffers,
    sweep: int,
    limits: Array,
    order: Array,
    survivors: Array,
    bounds: Array,
) -> int:
    """Move the trials that survive, and their bounds, to the front. Returns how many they are."""
    positions, kept = buffers.positions[: buffers.positions.size - LANES], survivors.size
    for start in range(0, order.size, sweep):
        alive, kept = kept, 0
        for i in range(alive):
            known, tied = bounds[kept], False
            for column in order[:start]:
                known[column] = bounds[i, column]
                tied |= known[column] >= limits[0, 0]
            draw(tables, part, survivors[i], buffers.positions, buffers.scratch)
            for seen in range(start, min(start + sweep, order.size)):
                column = order[seen]
                lane = part * order.size + column
                add_codes(tables.codes[lane], positions, buffers.sums)
                unpack(buffers.sums, int(tables.columns[lane, N_BINS]), buffers.sample)
                known[column] = bound(
                    tables, lane, buffers.sample, buffers.work, x_log_x, limits[1, 0]
                )
                tied |= known[column] >= limits[0, 0]
                if tied and _has_lost(known, order[: seen + 1], limits):
                    break
            else:
                survivors[kept] = survivors[i]
                kept += 1
    return int(kept)


@helper
def add_codes(codes: Array, positions: Array, sums: Array) -> None:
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
def unpack(sums: Array, n_bins: int, sample: Array) -> None:
    """Move the sums into `sample` as counts, running counts and shares, and leave them zero."""
    for b in range(n_bins):
        total = sums[b] + sums[b + STRIDE] + sums[b + 2 * STRIDE] + sums[b + 3 * STRIDE]
        count = np.uint32(total >> u64(COUNT_BIT))
        sample[COUNTS, b] = count
        sample[SHARES, b] = (total - u64(count) * u64(np.uint32(b))) >> u64(8)
    running = 0
    for b in range(n_bins):
        running += sample[COUNTS, b]
        sample[RUNNING, b] = running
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
