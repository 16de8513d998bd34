"""Which halvings choose a quota, and how much work each gets. Only counts decide, never a clock.

To choose q of n rows, halve them. If q is less than a half, go on with that half alone; if not,
take it, and go on with the other. An error made on the way shrinks with every later halving, so
it is best to reach 16q first, and then 8q, 4q, 2q and q by one exact halving each.
"""

import math
from typing import NamedTuple

import numpy as np

from .._core.arrays import Ints

EXACT_HALVINGS = 4
SMALLEST_BLOCK, LARGEST_BLOCK = 128, 4608
MOST_SWEEPS = 1500
# Work is counted in comparisons of two rows in one coordinate: about 3 × 10¹⁰ a second on a core.
SWEEP_WORK = 1.5  # for each pair of rows in a block
WORK = 4 * 10**9
POOL_CELLS = 2**26


class Halving(NamedTuple):
    taken: Ints  # for each stratum: 1 if the first half is taken, and 0 if the second is dropped
    weight: float  # the share of its error that reaches the sample


class Stage(NamedTuple):
    """From `sizes` to `quotas` rows of each stratum: some halvings, then a plain draw."""

    sizes: Ints
    quotas: Ints
    halvings: list[Halving]


def pool_sizes(sizes: Ints, quotas: Ints, n_columns: int) -> Ints:
    """Rows that a plain draw leaves to be halved. It adds about quota / pool to A²."""
    most = min(max(2**16, 128 * int(quotas.sum())), POOL_CELLS // n_columns)
    factor = 4
    while factor < sizes.max() and np.minimum(sizes, 2 * factor * quotas).sum() <= most:
        factor *= 2
    return np.minimum(sizes, factor * quotas)


def stages(sizes: Ints, quotas: Ints) -> list[Stage]:
    found, size = [], int(quotas.sum())
    for k in range(EXACT_HALVINGS, -1, -1):
        goal = np.minimum(sizes, quotas << k)
        if (goal < sizes).any():
            found.append(Stage(sizes, goal, _halvings(sizes, goal, 0.5**k, size)))
        sizes = goal
    return found


def _halvings(sizes: Ints, quotas: Ints, weight: float, size: int) -> list[Halving]:
    found = []
    while True:
        undecided = np.minimum(quotas, sizes - quotas)
        sizes, quotas, total = sizes * (undecided > 0), quotas * (undecided > 0), undecided.sum()
        if total <= 1 or weight**2 * total < size / 4096:  # about what a plain draw adds to D²
            return found
        half = sizes // 2
        taken = quotas >= half
        found.append(Halving(taken, weight * 2 * int(total) / int(sizes.sum())))
        sizes, quotas = sizes - half, quotas - half * taken


def effort(n_rows: int, weight: float, size: int, width: int, joint: bool) -> tuple[int, int]:
    """The rows in a block, and the sweeps over each."""
    work = WORK * weight * math.sqrt(weight) * (1 if joint else 0.15) * max(1, min(size / 1000, 4))
    block = work / (n_rows * (width + 16 * SWEEP_WORK))
    block = min(n_rows, max(SMALLEST_BLOCK, min(LARGEST_BLOCK, int(block))))
    sweeps = (work / (n_rows * block) - width) / SWEEP_WORK
    return block, int(max(3, min(sweeps, MOST_SWEEPS * weight, 8 * block)))
