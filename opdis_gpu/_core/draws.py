"""Which rows a trial holds: a pure function of the seed and the trial's number.

Slot i of a class's sample is a keyed permutation of the class, applied to i. The permutation is a
Feistel network on a width × height rectangle that just covers the class, applied again whenever
it lands outside. This module is the definition; the kernels repeat it bit for bit. Any change
here changes the rows that every seed gives.
"""

from dataclasses import dataclass
from functools import cached_property
from math import isqrt
from types import ModuleType

import numpy as np
from array_api_compat import array_namespace

from .arrays import Array, Ints

MAX_ROWS = 10**9  # keeps both sides of the rectangle within MAX_SIDE
MAX_SIDE = 2**15  # the sum of two coordinates must fit 16 bits
MAX_PASSES = 16  # key words set aside for each class

# SplitMix64's increment and multipliers (Steele, Lea and Flood, 2014).
GOLDEN = np.uint64(0x9E3779B97F4A7C15)
MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
MIX_2 = np.uint64(0x94D049BB133111EB)
# The round function multiplies 16-bit numbers, of which a CPU does twice as many at once.
ROUND_1 = 0xB5A7
ROUND_2 = 0x9E3B


def mix(z: Array) -> Array:
    z = (z ^ (z >> np.uint64(30))) * MIX_1
    z = (z ^ (z >> np.uint64(27))) * MIX_2
    return z ^ (z >> np.uint64(31))


def feistel_round(x: Array, y: Array, key: Array, side: Array) -> Array:
    """x plus a keyed hash of y, modulo `side`. All are uint32."""
    low, half = np.uint32(0xFFFF), np.uint32(16)
    product = ((y ^ key) & low) * np.uint32(ROUND_1)
    hashed = ((product ^ (product >> half)) * np.uint32(ROUND_2) + (key >> half)) & low
    x = x + ((hashed * side) >> half)
    return array_namespace(x).minimum(x, x - side)  # the difference wraps when x < side


def network(count: int) -> tuple[int, int, int]:
    """Width, height and passes (of two rounds each) for a class of `count` rows."""
    root = max(2, isqrt(count))
    heights = np.arange(root, max(1, 3 * root // 4), -1)
    widths = np.maximum(2, -(-count // heights))
    # Each cell outside the class costs a second walk, so take the rectangle with the fewest.
    best = np.argmin(np.where(widths <= MAX_SIDE, widths * heights, 2**62))
    width, height = int(widths[best]), int(heights[best])
    # Each pass after the first shrinks the dependence between two slots by a factor of `height`.
    passes = 1 + next(k for k in range(2, MAX_PASSES) if height**k >= 2**13)
    return width, height, passes


@dataclass(frozen=True)
class Strata:
    """The classes, numbered from 0 in order of first appearance, and their share of a sample."""

    of_row: Ints
    counts: Ints
    quotas: Ints

    @property
    def n_rows(self) -> int:
        return self.of_row.size

    @cached_property
    def size(self) -> int:
        return int(self.quotas.sum())

    @cached_property
    def forced(self) -> bool:
        """Whether only one sample is possible."""
        return bool(((self.quotas == 0) | (self.quotas == self.counts)).all())


class Draws:
    """The trials of one seed, as arrays of `xp`, which is NumPy or CuPy."""

    def __init__(self, strata: Strata, seed: int, xp: ModuleType = np) -> None:
        self.strata = strata
        self.xp = xp
        self.key = np.random.SeedSequence(seed).generate_state(2, np.uint64)
        counts, quotas = strata.counts, strata.quotas
        # The rows of class c are members[starts[c]:][:counts[c]].
        narrow = strata.of_row.astype(np.min_scalar_type(counts.size))  # for a radix sort
        self.members = xp.asarray(np.argsort(narrow, kind="stable"))
        self.starts = np.cumsum(counts) - counts
        sizes, which = np.unique(counts, return_inverse=True)
        self.widths, self.heights, self.passes = np.array([*map(network, sizes.tolist())])[which].T
        self.passes[quotas == counts] = 0  # a class that is taken whole needs no shuffle
        # A sample's slots, class after class: their class, and their number within it.
        self.slot_class = np.repeat(np.arange(counts.size), quotas)
        self.slot_number = np.arange(strata.size) - (np.cumsum(quotas) - quotas)[self.slot_class]
        self._groups = [_Group(self, int(passes)) for passes in np.unique(self.passes[quotas > 0])]

    def positions(self, trials: Ints) -> Array:
        """Shape (trials, size): where in `members` each slot of each trial lands."""
        xp = self.xp
        numbers = xp.asarray(trials.astype(np.uint64))
        states = mix(mix(numbers * GOLDEN + self.key[0]) ^ self.key[1])
        positions = xp.empty((trials.size, self.strata.size), dtype=np.int64)
        for group in self._groups:
            positions[:, group.slots] = group.positions(states)
        return positions

    def rows(self, trial: int) -> Array:
        """One trial's rows, ascending."""
        return self.xp.sort(self.members.take(self.positions(np.array([trial]))[0]))

    def masks(self, trials: Ints) -> Array:
        """Shape (trials, rows): whether each trial holds each row."""
        xp, n_rows = self.xp, self.strata.n_rows
        rows = self.members.take(self.positions(trials))
        masks = xp.zeros(trials.size * n_rows, dtype=bool)
        masks[rows + xp.arange(trials.size)[:, None] * n_rows] = True
        return masks.reshape(trials.size, n_rows)


class _Group:
    """The slots whose classes take the same number of passes, and so can be drawn together."""

    def __init__(self, draws: Draws, passes: int) -> None:
        self.xp = xp = draws.xp
        slots = np.flatnonzero(draws.passes[draws.slot_class] == passes)
        of_slot = draws.slot_class[slots]
        classes, local = np.unique(of_slot, return_inverse=True)
        words = classes * MAX_PASSES + np.arange(1, passes + 1)[:, None]
        self.steps = xp.asarray(words.astype(np.uint64) * GOLDEN)  # (passes, classes)
        self.slots, self.local = xp.asarray(slots), xp.asarray(local)
        self.number = xp.asarray(draws.slot_number[slots].astype(np.uint32))
        self.start, self.count, self.width, self.height = (
            xp.asarray(per_class[of_slot].astype(np.uint32))
            for per_class in (draws.starts, draws.strata.counts, draws.widths, draws.heights)
        )

    def positions(self, states: Array) -> Array:
        xp = self.xp
        words = mix(states[:, None] + self.steps[:, None, :])  # (passes, trials, classes)
        which = xp.arange(states.size)[:, None] * self.steps.shape[1] + self.local
        cells = xp.empty(which.shape, dtype=np.uint32)
        cells[...] = _permute(self.number, self.width, self.height, words, which)
        trial, slot = xp.nonzero(cells >= self.count)
        while slot.size:
            walked = _permute(
                cells[trial, slot], self.width[slot], self.height[slot], words, which[trial, slot]
            )
            cells[trial, slot] = walked
            outside = walked >= self.count[slot]
            trial, slot = trial[outside], slot[outside]
        return cells + self.start


def _permute(cells: Array, width: Array, height: Array, words: Array, which: Array) -> Array:
    x, y = cells % width, cells // width
    for word in words:
        y = feistel_round(y, x, word.astype(np.uint32).take(which), height)
        x = feistel_round(x, y, (word >> np.uint64(32)).astype(np.uint32).take(which), width)
    return y * width + x
