"""Random draws, and batches of samples as masks or as lists of rows.

Which rows a trial holds is a pure function of the seed and the trial's number.

Slot i of a class's sample is a keyed permutation of the class, applied to i. The permutation is a
Feistel network on a width × height rectangle that just covers the class, applied again whenever
it lands outside. This module is the definition; the kernels repeat it bit for bit. Any change
here changes the rows that every seed gives.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import isqrt
from operator import methodcaller

import numpy as np
from numpy.typing import NDArray

from .arrays import Array, Ints, class_order, fetched, flat, namespace, near, ranks_in_runs


class Samples:
    """A batch of samples, given as masks of shape (samples, rows), in any array library."""

    targets: Array = None  # the target that each sample is from, in a stack of several

    def __init__(self, masks: Array) -> None:
        self.masks = masks
        self.count: int = masks.shape[0]

    @cached_property
    def sizes(self) -> Array:
        xp = namespace(self.masks)
        return xp.astype(xp.count_nonzero(self.masks, axis=1), xp.int32)

    @cached_property
    def listed(self) -> tuple[Array, Array]:
        """The samples' rows as a matrix, and a column that says which sample each line is of."""
        xp, n_rows = namespace(self.masks), self.masks.shape[1]
        (places,) = xp.nonzero(flat(self.masks))
        starts = np.arange(self.count + 1) * n_rows
        if np.ptp(np.diff(fetched(xp.searchsorted(places, near(starts, places))))):
            owners = (places // n_rows)[:, None]
            return places[:, None] - owners * n_rows, owners
        rows = xp.reshape(places, (self.count, places.shape[0] // self.count))
        owners = near(np.arange(self.count)[:, None], places)
        return rows + near(-starts[:-1, None], places), owners


class DrawnSamples(Samples):
    """A batch of samples, given as rows of shape (samples, size), in NumPy or CuPy."""

    def __init__(self, rows: Array, n_rows: int, targets: Array = None) -> None:
        self.rows, self.n_rows, self.targets = rows, n_rows, targets
        self.count = rows.shape[0]

    def only(self, wanted: NDArray[np.bool_]) -> "DrawnSamples":
        kept = near(np.flatnonzero(wanted), self.rows)
        targets = None if self.targets is None else self.targets.take(kept)
        return DrawnSamples(self.rows.take(kept, axis=0), self.n_rows, targets)

    @cached_property
    def sizes(self) -> Array:
        return near(np.full(self.count, self.rows.shape[1], dtype=np.int32), self.rows)

    @cached_property
    def listed(self) -> tuple[Array, Array]:
        """As for masks, with each target's rows numbered on from those of the one before."""
        rows = (
            self.rows if self.targets is None else self.rows + self.targets[:, None] * self.n_rows
        )
        return rows, namespace(rows).arange(self.count)[:, None]

    @cached_property
    def masks(self) -> Array:
        xp = namespace(self.rows)
        masks = xp.zeros(self.count * self.n_rows, dtype=xp.bool)
        masks[self.rows + xp.arange(self.count)[:, None] * self.n_rows] = True
        return masks.reshape(self.count, self.n_rows)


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
    """Hash 64-bit integers, as SplitMix64 does."""
    z = (z ^ (z >> np.uint64(30))) * MIX_1
    z = (z ^ (z >> np.uint64(27))) * MIX_2
    return z ^ (z >> np.uint64(31))


def feistel_round(x: Array, y: Array, key: Array, side: Array) -> Array:
    """Add a keyed hash of y to x, modulo `side`. All are uint32, and x and y fit 16 bits."""
    low, half = np.uint32(0xFFFF), np.uint32(16)
    hashed = y ^ (key & low)
    hashed *= np.uint32(ROUND_1)
    hashed ^= hashed >> half
    hashed *= np.uint32(ROUND_2)
    hashed += key >> half
    hashed &= low
    hashed *= side
    hashed >>= half
    hashed += x
    return np.minimum(hashed, hashed - side)  # which wraps below `side`


@lru_cache(4096)
def network(count: int) -> tuple[int, int, int]:
    """Choose the width, height and passes (of two rounds each) for a class of `count` rows."""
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
    """The trials of one seed, on the host.

    Targets with the same strata form a stack, and have a seed each. The methods then take
    `targets`, which says for each trial whose it is.
    """

    def __init__(self, strata: Strata, seed: int | Sequence[int]) -> None:
        self.strata = strata
        sequences = map(np.random.SeedSequence, seed if isinstance(seed, Sequence) else [seed])
        self.keys = np.array([each.generate_state(2, np.uint64) for each in sequences])
        counts, quotas = strata.counts, strata.quotas
        # The rows of class c are members[starts[c]:][:counts[c]].
        self.members = class_order(strata.of_row, counts.size)
        self.starts = np.cumsum(counts) - counts
        sizes, which = np.unique(counts, return_inverse=True)
        self.widths, self.heights, self.passes = np.array([*map(network, sizes.tolist())])[which].T
        self.passes[quotas == counts] = 0  # a class that is taken whole needs no shuffle
        # A sample's slots, class after class: their class, and their number within it.
        self.slot_class = np.repeat(np.arange(counts.size), quotas)
        self.slot_number = ranks_in_runs(quotas)
        self._slots = [_Slots(self, passes) for passes in set(self.passes[quotas > 0].tolist())]

    def states(self, trials: Ints, targets: Ints | int = 0) -> Array:
        """Hash each trial's number with its target's seed."""
        keys = self.keys[targets].T
        return mix(mix(trials.astype(np.uint64) * GOLDEN + keys[0]) ^ keys[1])

    def positions(self, trials: Ints, targets: Ints | int = 0) -> Array:
        """Find where in `members` each slot of each trial lands. Shape (trials, size)."""
        states = self.states(trials, targets)
        if len(self._slots) == 1:
            return self._slots[0].positions(states).astype(np.int64)
        positions = np.empty((trials.size, self.strata.size), dtype=np.int64)
        for each in self._slots:
            positions[:, each.slots] = each.positions(states)
        return positions

    def samples(self, trials: Ints, targets: Ints | int = 0) -> DrawnSamples:
        """Draw the rows of the given trials."""
        rows = self.members.take(self.positions(trials, targets))
        return DrawnSamples(rows, self.strata.n_rows, targets if len(self.keys) > 1 else None)


class _Slots:
    """The slots whose classes take the same number of passes, and so can be drawn together."""

    def __init__(self, draws: Draws, passes: int) -> None:
        self.slots = slots = np.flatnonzero(draws.passes[draws.slot_class] == passes)
        of_slot = draws.slot_class[slots]
        classes, self.local, self.quotas = np.unique(
            of_slot, return_inverse=True, return_counts=True
        )
        words = classes * MAX_PASSES + np.arange(1, passes + 1)[:, None]
        self.steps = words.astype(np.uint64) * GOLDEN  # (passes, classes)
        y, x = np.divmod(draws.slot_number[slots], draws.widths[of_slot])
        shapes = draws.starts, draws.strata.counts, draws.widths, draws.heights
        self.x, self.y, self.start, self.count, self.width, self.height = np.array(
            [x, y, *(per_class[of_slot] for per_class in shapes)], dtype=np.uint32
        )

    def positions(self, states: Array) -> Array:
        words = mix(states[:, None] + self.steps[:, None, :])
        # Shape (passes, 2, trials, classes).
        keys = np.stack([words, words >> np.uint64(32)], axis=1).astype(np.uint32)
        cells = _permute(self.x, self.y, self.width, self.height, keys, self._by_slot)
        if not len(keys):
            return np.broadcast_to(cells + self.start, (states.size, cells.size))
        (places,) = np.nonzero((cells >= self.count).ravel())
        while places.size:
            trial, slot = np.divmod(places, self.slots.size)
            width, which = self.width[slot], trial * self.quotas.size + self.local[slot]
            y, x = np.divmod(cells.take(places), width)
            walked = _permute(x, y, width, self.height[slot], keys, methodcaller("take", which))
            cells.ravel()[places] = walked
            places = places[walked >= self.count[slot]]
        cells += self.start
        return cells

    def _by_slot(self, key: Array) -> Array:
        if self.quotas.size == 1:
            return key
        if self.slots.size > 16 * self.quotas.size:  # then the faster
            return key.repeat(self.quotas, axis=1)
        return key.take(self.local, axis=1)


def _permute(
    x: Array, y: Array, width: Array, height: Array, keys: Array, spread: Callable[[Array], Array]
) -> Array:
    for first, second in keys:
        y = feistel_round(y, x, spread(first), height)
        x = feistel_round(x, y, spread(second), width)
    return y * width + x


class RandomBits:
    """Random integers. `purpose` keeps apart the streams of one seed."""

    def __init__(self, seed: int, purpose: str) -> None:
        self._bits = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=purpose.encode()))

    def words(self, count: int) -> NDArray[np.uint64]:
        return self._bits.random_raw(count)

    def below(self, limit: int | Ints, count: int) -> Ints:
        return (self._bits.random_raw(count) >> np.uint64(1)).astype(np.int64) % limit

    def one_of(self, choices: Ints) -> int:
        return int(choices[self._bits.random_raw() % choices.size])

    def order(self, count: int) -> Ints:
        """A permutation. Sorting positions packed under random keys is faster than argsort."""
        low = np.uint64(2 ** int(count).bit_length() - 1)
        keys = self._bits.random_raw(count) & ~low | np.arange(count, dtype=np.uint64)
        keys.sort()
        return np.asarray(keys & low).view(np.int64)

    def deal(self, strata: Ints, counts: Ints) -> Ints:
        """Each row's part, for `counts` of shape (strata, parts). Rows left over get -1."""
        order = self.order(strata.size)
        order = order[class_order(strata[order], len(counts))]
        spare = np.bincount(strata, minlength=len(counts)) - counts.sum(axis=1)
        parts = np.tile([*range(counts.shape[1]), -1], len(counts))
        part = np.empty_like(order)
        part[order] = np.repeat(parts, np.column_stack([counts, spare]).ravel())
        return part
