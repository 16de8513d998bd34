"""A sample that matches a given distribution: a reference's, a weighted table's, or a table's own.

Each row has a mass in that distribution. A reference's rows are in the table, but never chosen, and
kept rows always are. Scaled to the sample, a mass is a row's due, toward which `swaps` works.

Swaps stay inside a block, so the start must be about right. Each candidate therefore gets odds,
raked until every column has about its due. A pool is drawn by those, and then a first sample.
No coin is tossed at the end, so a row's chance is not known.
"""

import math

import numpy as np

from .._core.arrays import Array, Floats, Ints, class_order, ranks_in_runs, to_host
from .._core.draws import RandomBits
from .._core.machine import Workers
from .._core.messages import Advance
from .._table import Kind, Table, View
from . import swaps
from .halving import Mask
from .space import Space, space_of

TIMES = 6  # the pool's rows for each of the sample's; and a wider pool's for each of the next one's
LEAST_POOL = 4000
DUE_ROWS, DUE_CELLS = 2**17, 2**26  # more rows with a mass, or more of their cells, are thinned
WORK = 2 * 10**10  # comparisons of two rows in one coordinate
SMALLEST_BLOCK, LARGEST_BLOCK, SWEEPS = 256, 4600, 40
RUN_ROWS = 2500  # chosen by one thread at a time, whose blocks make up for each other
BINS, RAKINGS = 16, 4
MEAN_WEIGHT = 0.25  # more would bend the shapes toward a mean that is out of reach
GOLDEN = (math.sqrt(5) - 1) / 2  # the fractions of its multiples are spread evenly


def matched(
    table: Table,
    strata: Ints,
    quotas: Ints,
    mass: Floats,
    free: Mask,
    kept: Mask,
    *,
    weighted: bool,
    mode: str | None,
    seed: int,
    threads: int,
    advance: Advance,
) -> tuple[Ints, Floats, float]:
    """Fill each stratum's quota with its `kept` rows and some `free` ones, to match the `mass`.

    Returns the rows; each column's largest error in the share of a label, or below a value; and
    what a kept row weighs in those, if each other one weighs 1. Columns of labels must come last.
    `weighted` tells that the masses are the caller's weights.
    """
    bits, size, width = RandomBits(seed, "matching"), int(quotas.sum()), len(table.names)
    forced = np.bincount(strata[kept], minlength=quotas.size)
    wanted, times = quotas - forced, max(TIMES, LEAST_POOL // size)
    most = max(2 * times, min(max(128, DUE_ROWS // size), DUE_CELLS // (size * (width + 1))))
    shares = thinned(mass, strata, most * quotas, kept, bits)
    due, kept_weight = shares * quotas[strata], 1.0
    # Weights are matched too, for the sake of whatever goes with them and is not compared.
    table = _Aimed(table, mass, due, free | kept, weighted or not width)
    free = free & ((due > 0) | (mass == 0)) & (wanted > 0)[strata]
    weight = math.sqrt(width) * (min(7, max(2, size.bit_length() - 7)) if mode == "joint" else 0.25)

    def narrow(times: int, odds: Floats) -> None:
        """Leave so many free rows for each that is wanted."""
        own = np.flatnonzero(free[rows])
        odds = _raked(space, (due - kept)[rows], own, odds[rows[own]], times, wanted.sum())
        # A systematic draw keeps in step with the dues. The keys make its counts exact.
        steps = np.floor(np.cumsum(odds.clip(max=1)) + _uniform(bits, 1))
        keys = _uniform(bits, own.size) / odds
        keys = np.where(np.diff(steps, prepend=0), -1 / keys, keys)
        free[rows[own]] = _lowest(keys, space.strata[own], times * wanted)

    with Workers(threads) as workers:
        while True:  # cells are cut anew as the candidates close in on a reference
            rows = np.flatnonzero(free | kept | (due > 0))
            rows, space = space_of(table, rows, strata, weight, MEAN_WEIGHT, workers)
            if (fewer := int(np.sum(free & (due == 0))) // (TIMES * size)) < times:
                break
            narrow(fewer, due + 1)
        chosen = kept[rows]
        if wanted.any():
            if due[kept].any():
                kept_weight = _kept_weight(space, shares[rows], chosen, forced, wanted)
                due += (1 - kept_weight) * (kept - shares * forced[strata])
                free[rows] = _outside_kept(space, due[rows], chosen, free[rows], wanted)
            narrow(times, due + 1e-9)
            pool = np.flatnonzero((free | kept)[rows])
            narrow(1, np.maximum(times * due, 1))
            advance(0.4)
            chosen |= free[rows]
            _swap(space, due[rows], pool, chosen, kept[rows], times, bits, workers, advance)
    errors = _by_cell(space, chosen - due[rows]) / (wanted.sum() + kept_weight * forced.sum())
    errors[: space.n_ordered] = errors[: space.n_ordered].cumsum(axis=1)
    gaps = np.maximum(abs(errors[table.added :]).max(axis=1), table.beyond / size)
    return np.sort(rows[chosen]), gaps, kept_weight


def thinned(mass: Floats, strata: Ints, counts: Ints, kept: Mask, bits: RandomBits) -> Floats:
    """Move each stratum's mass onto its kept rows and at most `counts` others, as their shares.

    This is the priority sampling of Duffield, Lund and Thorup.
    """
    rows = np.flatnonzero((mass > 0) & ~kept)
    priorities = mass[rows] / _uniform(bits, rows.size)
    stay, least = _lowest(-priorities, strata[rows], counts), np.zeros(counts.size)
    np.maximum.at(least, strata[rows[~stay]], priorities[~stay])
    moved, rows = mass * kept, rows[stay]
    moved[rows] = np.maximum(mass[rows], least[strata[rows]])
    return np.asarray(moved / np.bincount(strata, moved).clip(5e-324)[strata])


def _uniform(bits: RandomBits, count: int) -> Floats:
    return (bits.below(2**52, count) + 0.5) / 2**52


def _lowest(keys: Floats, strata: Ints, counts: Ints) -> Mask:
    """Mark so many of each stratum's lowest keys."""
    order, lowest = np.argsort(keys), np.empty(keys.size, dtype=bool)
    order = order[class_order(strata[order], counts.size)]
    lowest[order] = ranks_in_runs(np.bincount(strata)) < counts[strata[order]]
    return lowest


class _Aimed(Table):
    """The columns as they are matched. The masses may be `added` as the first.

    Values of a reference that the `own` rows cannot offer would bend the sample in all columns. So
    numbers are brought into range, and unknown labels and surplus missing values are replaced by
    the reference's others. A column that is wholly apart becomes constant.
    """

    def __init__(self, table: Table, mass: Floats, due: Floats, own: Mask, added: bool) -> None:
        self.base, self.n_rows, self.added = table, table.n_rows, added
        self.names = range(added + len(table.names))
        self.mass, self.own, self.foreign = mass, own, np.flatnonzero((due > 0) & ~own)
        self.due = due[self.foreign]
        self.beyond = np.zeros(len(table.names))  # what is due out of each column's reach

    def kind(self, j: int) -> Kind:
        return Kind.NUMBER if j < self.added else self.base.kind(j - self.added)

    def labels(self, j: int) -> Array:
        return self.column(j)

    def subset(self, rows: Ints | slice) -> Table:
        return View(self, rows=rows)

    def column(self, j: int) -> Array:
        if j < self.added:
            return np.sqrt(np.sqrt(self.mass))
        values = to_host(self.base.column(j - self.added))
        if not self.foreign.size:
            return values
        ours, theirs, values = values[self.own], values[self.foreign], values.copy()
        if self.kind(j) is Kind.CATEGORY:
            holes = beyond = ~np.isin(theirs, ours)
        else:
            holes, inside = (
                np.isnan(theirs),
                theirs.clip(np.fmin.reduce(ours), np.fmax.reduce(ours)),
            )
            beyond, theirs = (inside != theirs) & ~holes, inside
        self.beyond[j - self.added] = math.fsum(self.due[beyond])
        if (holes | beyond).all():
            return np.zeros_like(values)
        if np.count_nonzero(np.isnan(ours)) < 2 * math.fsum(self.due[holes]):
            others, places = np.sort(theirs[~holes]), GOLDEN * np.arange(holes.sum()) % 1
            theirs[holes] = others[(places * others.size).astype(int)]
        values[self.foreign] = theirs
        return values


def _raked(space: Space, owed: Floats, own: Ints, odds: Floats, times: int, wanted: int) -> Floats:
    """Fit the odds of the rows `own`, so that a draw has `times` what is `owed` in every bin.

    Columns have bins, and so has the space's order, which stands for the columns together.
    Odds of 1 or more are certainty.
    """
    if (size := times * wanted) >= own.size:
        return odds

    def binned(cells: Array, bins: int) -> tuple[Array, Floats]:
        """Give each row's bin, and each bin's count in the draw. Labels have no `bins`."""
        want: Array = np.bincount(cells, owed)
        have, bin_of = np.bincount(cells[own], minlength=want.size), np.arange(want.size)
        if bins:
            shares = want.clip(0) / wanted + have / own.size
            bin_of = ((np.cumsum(shares) - shares / 2) * bins / 2).astype(np.int64)
        want, have = np.bincount(bin_of, want).clip(0), np.bincount(bin_of, have)
        want *= size / math.fsum(want)
        if bins:  # what a bin cannot hold goes to the nearest that can
            spare = np.cumsum(have - want)
            spare = (np.maximum.accumulate(spare) + np.minimum.accumulate(spare[::-1])[::-1]) / 2
            spare = np.diff(spare[:-1].clip(0, own.size - size), prepend=0, append=own.size - size)
            want = (have - spare).clip(0)
        return bin_of.astype(np.min_scalar_type(want.size))[cells[own]], want

    margins = [binned(cells, BINS * (j < space.n_ordered)) for j, cells in enumerate(space.cells)]
    margins += [binned(np.arange(owed.size), BINS + wanted // TIMES), binned(space.strata, 0)]
    odds = odds * (size / np.cumsum(odds)[-1])
    for bin_of_row, want in margins * RAKINGS:
        have = np.bincount(bin_of_row, np.minimum(odds, 1), want.size)
        odds *= ((want + times / 2) / (have + times / 2)).take(bin_of_row)
    return np.asarray(odds.clip(1e-100, 1e100))


def _swap(
    space: Space,
    due: Floats,
    pool: Ints,
    chosen: Mask,
    kept: Mask,
    times: int,
    bits: RandomBits,
    workers: Workers,
    advance: Advance,
) -> None:
    """Improve the `chosen` rows by swaps within the `pool`.

    The dues are cut into `times` tokens for each chosen row. A block takes the next so many chosen
    rows with the pool around them, and as much due. What the tokens get wrong in any one column is
    made up for.
    """
    n, size, totals = due.size, int(chosen.sum()), np.cumsum(due)
    places = np.arange(times * size)
    tokens = totals.searchsorted((places + _uniform(bits, places.size)) / places.size * totals[-1])
    count = places.size + min(places.size, int(np.count_nonzero(due)))
    block = min(LARGEST_BLOCK, max(SMALLEST_BLOCK, WORK // (count * (2 * len(space.cells) + 6))))
    n_blocks = min(size, -(-count // block))
    blocks = (np.cumsum(chosen)[pool] - 1).clip(0) * n_blocks // size
    room = np.full(n_blocks, min(LEAST_POOL, 2 * block))  # rows far from any due may crowd a block
    fits = _lowest(_uniform(bits, pool.size) - chosen[pool], blocks, room)
    pool, blocks = pool[fits], np.append(blocks[fits], places // times * n_blocks // size)
    # Blocks are dealt to the runs. Those with little choice go first, to be made up for.
    n_runs = -(-size // RUN_ROWS)
    order = np.bincount(blocks[: pool.size]).argsort(kind="stable")
    runs = [order[r::n_runs] for r in range(n_runs)]
    keys = np.concatenate(runs).argsort()[blocks] * n + np.append(pool, tokens)
    keys, at = np.unique(keys, return_inverse=True)
    rows, starts = keys % n, keys.searchsorted(n * np.arange(n_blocks + 1))
    dues = (np.bincount(at[pool.size :], minlength=rows.size) / times).astype(np.float32)
    first, fixed = np.zeros(rows.size, dtype=bool), np.ones(rows.size, dtype=bool)
    first[at[: pool.size]], fixed[at[: pool.size]] = chosen[pool], kept[pool]
    seeds, ends = bits.below(2**31, n_runs).tolist(), np.cumsum([0, *map(len, runs)])

    def anneal(r: int) -> None:
        own = starts[ends[r] : ends[r + 1] + 1]
        swaps.anneal_toward(space, rows, first, fixed, dues, own, SWEEPS, seeds[r], excess)
        advance(0.6 / n_runs)

    # Runs err alike, so the second half makes up for the first one's error and for its own.
    half, errors = n_runs // 2, np.bincount(rows, dues, n) - due
    excess, done = None, slice(starts[ends[half]])
    workers.map(anneal, range(half))
    errors += np.bincount(rows[done], (first - dues)[done], n) * n_runs / max(1, half)
    excess = _by_cell(space, errors) / (n_runs - half)
    workers.map(anneal, range(half, n_runs))
    chosen[:] = np.bincount(rows, first, n)


def _by_cell(space: Space, amounts: Floats | Mask) -> Floats:
    """Sum the rows' amounts in each cell of each column."""
    return np.array([np.bincount(cells, amounts, space.places.shape[1]) for cells in space.cells])


def _kept_weight(space: Space, shares: Floats, kept: Mask, forced: Ints, wanted: Ints) -> float:
    """Find how much a kept row can weigh, against another, for the others to make up for it.

    It is 1 unless some label or range holds far more kept rows than are due, beyond chance.
    `shares` are the rows' in their strata, which have so many `forced` and `wanted` rows.
    """
    counts = _by_cell(space, kept)
    others, own = (_by_cell(space, shares * each[space.strata]) for each in (wanted, forced))

    def overflow(weight: float) -> float:
        sums = counts - own - others / weight
        running = sums[: space.n_ordered].cumsum(axis=1)
        sums[: space.n_ordered] = running - np.minimum.accumulate(running, axis=1).clip(max=0)
        return float(sums.max())

    weight, k = 1.0, np.count_nonzero(kept)
    # Few kept rows in a large sample seldom lie close together by chance.
    by_chance = k / 2 + 0.9 + len(counts).bit_length() * k / (k + wanted.sum())
    if overflow(1) > min(2.5 * math.sqrt(k), by_chance):
        while overflow(weight) > math.sqrt(k) and weight > 1e-9:
            weight *= 0.97
    return weight


def _outside_kept(space: Space, due: Floats, kept: Mask, free: Mask, wanted: Ints) -> Mask:
    """Drop the free rows in one column's range that the kept rows span and fill, such as a tail.

    More rows there would even out the kept ones' spacing, but overstate the range's share.
    """
    k = np.count_nonzero(kept)
    for cells in space.cells[: space.n_ordered]:
        inside = (cells >= cells[kept].min()) & (cells <= cells[kept].max())
        left = np.bincount(space.strata, free & ~inside, wanted.size)
        if np.bincount(inside, due)[1] < k + math.sqrt(k) / 2 and (left >= wanted).all():
            return np.asarray(free & ~inside)
    return free
