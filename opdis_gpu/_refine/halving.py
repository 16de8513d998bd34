"""Parts that each match the whole, by repeated halving.

However two halves were found, a coin decides which is which. So every row of a stratum has the
same chance of each part, exactly, and the search for a good split can bias nothing.

To choose q of n rows, halve them. If q is less than a half, go on with that half alone; if not,
take it, and go on with the other. An error made on the way shrinks with every later halving, so
it is best to reach 16q first, and then 8q, 4q, 2q and q by one exact halving each.

Only counts decide how much work a halving gets, never a clock.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Array, Ints
from .._core.draws import RandomBits
from .._core.jit import exact_kernel
from .._core.machine import Workers
from .._core.messages import Advance, unwatched
from .._table import Table
from . import swaps
from .space import Space, space_of

Mask: TypeAlias = NDArray[np.bool_]

EXACT_HALVINGS = 4
# Left alone, annealing would find a small table's one best split from every seed. So some rows are
# dealt at random and never swapped, and no split can be likelier than their deal. That is done in
# every halving that leaves out only a few of the table's rows.
FIXED_ROWS, FEW_LEFT_OUT = 10, 16
FEWEST_ROWS = 4  # a split with fewer on one side has too few outcomes to favour any
# A few small parts of equal size are matched two at a time instead, in several rounds.
FEW_PARTS, SMALL_PART_WORK, ROUNDS = 16, 2**12, 8
POOL_CELLS = 2**26  # the most rows times columns that take part
SMALLEST_BLOCK, LARGEST_BLOCK = 64, 4608
FEWEST_SWEEPS, FEW_SWEEPS, MOST_SWEEPS = 6, 8, 6000  # blocks grow once they can have the first
RUN_CELLS = 2**21  # for one thread at a time, which is how long Ctrl-C may wait
RUN_WIDTHS = 16  # but many columns take more rows to balance
# Work is counted in comparisons of two rows in one coordinate: about 3 × 10¹⁰ a second on a core.
JOINT_WORK, MARGINAL_WORK = 1.5e9, 1e9  # of the last halving
SMALL_WORK = 2e5  # times a table's cells to the power ¾; its user would notice a longer wait
SWEEP_WORK = 1.5  # for each pair of rows in a block
VISIT_ROWS = 300  # a row's turn costs as much as this many more rows in its block would


def parts_of(
    table: Table,
    strata: Ints,
    counts: Ints,
    *,
    mode: str | None,
    seed: int,
    threads: int,
    advance: Advance = unwatched,
) -> Ints:
    """Assign rows to parts that each match the table. `counts` is (strata, parts).

    Rows that the counts leave over get -1. Two parts of one size, whose counts differ by a row at
    most, may trade them. All of the table's columns are matched; with none, or with no `mode`, this
    is a plain stratified draw. `advance` is told fractions of the work.
    """
    bits, n_columns, joint = RandomBits(seed, "halving"), len(table.names), mode == "joint"
    if not (mode and n_columns):
        return RandomBits(seed, "split").deal(strata, counts)
    wanted, n_parts = counts.sum(axis=1), counts.shape[1]
    pooled = pool_sizes(np.bincount(strata, minlength=len(counts)), wanted, n_columns)
    pool = np.flatnonzero(drawn(strata, pooled, bits))
    size = max(1, int(wanted.sum()) // n_parts)
    weight, mean_weight = term_weights(size, n_columns, joint)
    n_splits = max(1, n_parts - 1 + (wanted < pooled).any())
    work = (JOINT_WORK if joint else MARGINAL_WORK) * max(1, min(size / 2500, 5))
    work /= _three_quarters(n_splits)
    work = min(work, SMALL_WORK * _three_quarters(pool.size * n_columns))
    rows, part = np.arange(pool.size), np.full(strata.size, -1)
    with Workers(threads) as workers:
        pool, space = space_of(table, pool, strata, weight, mean_weight, workers)
        halver = _Halver(space, work, bits, workers, lambda done: advance(done / n_splits))
        if (wanted < pooled).any() or n_parts == 1:
            rows = np.flatnonzero(halver.choose(rows, wanted))
        part[pool[rows]] = halver.divide(rows, counts)
    return part


def term_weights(size: int, n_columns: int, joint: bool) -> tuple[float, float]:
    """Weigh the joint distribution and the means against the shapes, for a sample of `size`."""
    # More weight on the joint distribution costs the shapes much, which only a large sample has to
    # spare. With none, the odd rows of many rare values could all end up in one half.
    weight, mean_weight = (max(2, size.bit_length() ** 2 / 13), 4.0) if joint else (0.25, 0.25)
    # The root lets a length grow as a sum over the columns does.
    weight = min(weight * math.sqrt(n_columns), 7 * math.sqrt(n_columns + 4))
    # In a large sample, weight on the means would only cost the shapes.
    return weight, mean_weight * min(1, 2048**2 / size**2)


def pool_sizes(sizes: Ints, quotas: Ints, n_columns: int) -> Ints:
    """Count the rows that a plain draw leaves to be halved. It adds about quota / pool to A²."""
    most = min(max(2**17, 128 * int(quotas.sum())), POOL_CELLS // n_columns)
    factor = 4
    while factor < sizes.max() and np.minimum(sizes, 2 * factor * quotas).sum() <= most:
        factor *= 2
    return np.minimum(sizes, factor * quotas)


def drawn(strata: Ints, quotas: Ints, bits: RandomBits) -> Mask:
    """Mark each stratum's quota of rows at random, or all if it has fewer."""
    left, marks = np.bincount(strata, minlength=quotas.size), np.empty(strata.size, dtype=bool)
    strata = np.require(strata, np.int64, ["C", "W"])  # or Numba would compile for each kind
    _select(strata, left, quotas.astype(np.int64), bits.words(strata.size), marks)
    return marks


@exact_kernel
def _select(strata: Ints, left: Ints, wanted: Ints, words: Array, marks: Mask) -> None:
    """Take each row in turn, with the chance that is wanted of those left (Knuth's Algorithm S)."""
    for i in range(strata.size):
        s = strata[i]
        marks[i] = (words[i] >> np.uint64(11)) * 2.0**-53 * left[s] < wanted[s]
        wanted[s] -= marks[i]
        left[s] -= 1


def _three_quarters(x: float) -> float:
    """Raise x to the power ¾, which `pow` might round differently on another machine."""
    return math.sqrt(x * math.sqrt(x))


@dataclass(frozen=True)
class _Halver:
    """The steps of one partition. Their `rows` are positions in the space, and ascend."""

    space: Space
    work: float  # for the last halving of each split
    bits: RandomBits
    workers: Workers
    advance: Advance  # is told 1 for each split

    def divide(self, rows: Ints, counts: Ints) -> Ints:
        """Give each row a part, for `counts` that leave no row over."""
        part, sizes = np.zeros_like(rows), counts.sum(axis=0)
        if sizes.size == 1:
            return part
        is_small = sizes.size <= FEW_PARTS and sizes[0] * self._width <= SMALL_PART_WORK
        if is_small and np.ptp(counts, axis=1).max() <= 1:
            return self._equal_parts(rows, counts)
        cut = 1 + np.argmin(abs(2 * np.cumsum(sizes[:-1]) - rows.size))
        if min(sizes[:cut].sum(), sizes[cut:].sum()) < FEWEST_ROWS:
            self.advance(sizes.size - 1)
            return self.bits.deal(self.space.strata[rows], counts)
        chosen = self.choose(rows, counts[:, :cut].sum(axis=1))
        part[chosen] = self.divide(rows[chosen], counts[:, :cut])
        part[~chosen] = cut + self.divide(rows[~chosen], counts[:, cut:])
        return part

    def _equal_parts(self, rows: Ints, counts: Ints) -> Ints:
        """Deal the rows at random, then halve the rows of two parts at a time, again and again.

        Two parts of one size may trade their counts. Of two others, the surplus stays out.
        """
        strata, n_parts = self.space.strata[rows], counts.shape[1]
        part, fixed = self.bits.deal(strata, counts), self._fixed(rows.size)
        rounds = ROUNDS if n_parts > 2 else 1
        for _ in range(rounds):
            for a, b in pairwise(self.bits.order(n_parts)):
                own = np.flatnonzero((part == a) | (part == b))
                first = part[own] == a
                if 2 * first.sum() != own.size:
                    sides = 2 * strata[own] + first
                    even = np.bincount(sides, minlength=2 * len(counts)).reshape(-1, 2).min(axis=1)
                    paired = drawn(sides, even.repeat(2), self.bits)
                    own, first = own[paired], first[paired]
                if own.size:
                    coin, seed = self.bits.below(2**31, 2).tolist()
                    sweeps = self._sweeps(own.size, own.size, self.work / rounds, 1 / rounds)
                    swaps.anneal(self.space, rows[own], first, fixed[own], own.size, sweeps, seed)
                    part[own] = np.where(first == coin % 2, a, b)
                self.advance(1 / rounds)
        return part

    def choose(self, rows: Ints, quotas: Ints) -> Mask:
        """Mark rows that fill each stratum's quota and match the rest."""
        sizes = np.bincount(self.space.strata[rows], minlength=quotas.size)
        if 2 * quotas.sum() > rows.size:
            return ~self.choose(rows, sizes - quotas)
        chosen, left = np.zeros(rows.size, dtype=bool), np.arange(rows.size)
        for k in range(EXACT_HALVINGS, -1, -1):
            if ((goal := np.minimum(sizes, quotas << k)) < sizes).any():
                left = left.compress(self._thin(rows[left], sizes, goal, 0.5**k, int(quotas.sum())))
            sizes = goal
            self.advance(1 / (EXACT_HALVINGS + 1))
        chosen[left] = True
        return chosen

    def _thin(self, rows: Ints, sizes: Ints, quotas: Ints, weight: float, size: int) -> Mask:
        """Go from `sizes` to `quotas` rows of each stratum, by halvings and then a plain draw.

        An error here counts for `weight` in the final sample, which has `size` rows.
        """
        chosen, waiting = np.zeros(rows.size, dtype=bool), np.arange(rows.size)
        while True:
            undecided = np.minimum(quotas, sizes - quotas)
            if not (is_open := undecided > 0).all():
                chosen[waiting[np.repeat(quotas == sizes, sizes)]] = True
                waiting = waiting[np.repeat(is_open, sizes)]
            sizes, quotas, total = sizes * is_open, quotas * is_open, undecided.sum()
            if total <= 1 or weight**2 * total < size / 4096:  # about what a plain draw adds to D²
                break
            # Of an odd count, one row drawn at random stays out of both halves, and goes on.
            odd = np.flatnonzero(sizes % 2)
            paired = np.ones(waiting.size, dtype=bool)
            paired[np.cumsum(sizes)[odd] - 1 - self.bits.below(sizes[odd], odd.size)] = False
            # A halving of fewer rows than twice the sample's has a smaller error to begin with.
            own_weight = weight * 2 * total / max(waiting.size, 2 * size)
            first, half = np.zeros_like(paired), sizes // 2
            first[paired] = self._halve(rows[waiting[paired]], own_weight)
            taken = np.repeat(quotas >= half, sizes)  # if not, the second half is dropped
            chosen[waiting.compress(first & taken)] = True
            waiting = waiting.compress((first != taken) | ~paired)
            sizes, quotas = sizes - half, quotas - half * (quotas >= half)
        if total:
            chosen[waiting] = drawn(self.space.strata[rows[waiting]], quotas, self.bits)
        return chosen

    def _halve(self, rows: Ints, weight: float) -> Mask:
        """Mark one of two matching halves. Each stratum has an even count among `rows`."""
        n, width, work = rows.size, self._width, self.work * _three_quarters(weight)
        sweeping = FEW_SWEEPS * SWEEP_WORK
        block = int((work / n - sweeping * VISIT_ROWS) / (width + sweeping))
        block = min(n, max(SMALLEST_BLOCK, min(LARGEST_BLOCK, block - block % swaps.TILE)))
        sweeps = self._sweeps(n, block, work, weight)
        # Blocks in different runs cannot make up for each other, which shows in the last halvings.
        is_delicate = weight >= 1 / 4 and n * width <= RUN_CELLS and self.work <= MARGINAL_WORK
        run = max(4 * block, RUN_WIDTHS * width, RUN_CELLS // width)
        runs = 1 if block == n or is_delicate else 2 * -(-n // (2 * run))
        first = np.repeat(self.bits.words(n // 2) < 2**63, 2)
        first[1::2] ^= True
        is_early = self.space.strata.size - n <= FEW_LEFT_OUT
        fixed = self._fixed(n) if is_early else np.zeros_like(first)
        coin, *seeds = self.bits.below(2**31, 1 + runs).tolist()

        def anneal(r: int) -> None:
            own = slice(2 * (r * (n // 2) // runs), 2 * ((r + 1) * (n // 2) // runs))
            swaps.anneal(self.space, rows[own], first[own], fixed[own], block, sweeps, seeds[r])

        if runs > 1:
            self.workers.map(anneal, range(runs))
        else:
            anneal(0)
        return np.asarray(first == coin % 2)

    def _fixed(self, n: int) -> Mask:
        """Mark some of n rows at random, no two from one pair of neighbours."""
        pairs = np.flatnonzero(drawn(np.zeros(n // 2, int), np.array([FIXED_ROWS]), self.bits))
        fixed = np.zeros(n, dtype=bool)
        fixed[2 * pairs + self.bits.below(2, pairs.size)] = True
        return fixed

    def _sweeps(self, n_rows: int, block: int, work: float, weight: float) -> int:
        """Count the sweeps of annealing that fit in the work left after the tables."""
        sweeps = (work / n_rows - block * self._width) / (SWEEP_WORK * (block + VISIT_ROWS))
        return int(max(FEWEST_SWEEPS, min(sweeps, MOST_SWEEPS * weight, 16 * block)))

    @property
    def _width(self) -> int:
        """The work of comparing two rows. A square root costs as much as six coordinates."""
        return 2 * len(self.space.places) + 10
