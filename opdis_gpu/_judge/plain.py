"""Plain random samples: what one would draw without this package."""

import numpy as np

from .._core.arrays import Ints
from .._core.draws import Draws, Strata

NO_ROW = -1  # pads samples of whole groups to one length


def trials(strata: Strata, seed: int, numbers: Ints) -> Ints:
    """Shape (trials, size): their rows, class after class."""
    draws = Draws(strata, seed)
    return np.asarray(draws.members.take(draws.positions(numbers)))


def by_class(of_row: Ints, quotas: Ints, count: int, seed: int) -> Ints:
    """Shape (count, size). A class that is short of its quota repeats rows."""
    counts = np.bincount(of_row, minlength=quotas.size)
    rows = trials(Strata(of_row, counts, np.minimum(quotas, counts)), seed, np.arange(count))
    rng, short = np.random.default_rng(seed), np.flatnonzero(quotas > counts)
    again = [rng.choice(np.flatnonzero(of_row == c), (count, quotas[c] - counts[c])) for c in short]
    return np.hstack([rows, *again])


def divisions(groups: Ints, sizes: Ints, count: int, seed: int) -> list[list[Ints]]:
    """For each of `sizes`, `count` samples of whole groups, which come as near it as they can.

    The samples of one number share no group, so sizes that add up to all rows give random splits.
    """
    rng, counts = np.random.default_rng(seed), np.bincount(groups)
    samples: list[list[Ints]] = [[] for _ in sizes]
    for _ in range(count):
        order = rng.permutation(counts.size)
        middles = np.cumsum(counts[order]) - counts[order] / 2
        # Each sample has a group, however large the groups are.
        spare = np.searchsorted(middles, np.cumsum(sizes)) - np.arange(1, sizes.size + 1)
        spare = np.maximum.accumulate(spare.clip(0, max(0, counts.size - sizes.size)))
        of_group = np.empty_like(order)
        ends = spare + np.arange(1, sizes.size + 1)
        of_group[order] = np.searchsorted(ends, np.arange(counts.size), "right")
        of_row = of_group[groups]
        for part, own in enumerate(samples):
            own.append(np.flatnonzero(of_row == part))
    return samples


def padded(samples: list[Ints]) -> Ints:
    rows = np.full((len(samples), max(1, *map(len, samples))), NO_ROW)
    for line, sample in zip(rows, samples, strict=True):
        line[: sample.size] = sample
    return rows
