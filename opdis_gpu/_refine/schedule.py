"""Which halvings choose a quota, and how much work each gets. Only counts decide, never a clock.

To choose q of n rows, halve them. If q is less than a half, go on with that half alone; if not,
take it, and go on with the other. An error made on the way shrinks with every later halving, so
it is best to reach 16q first, and then 8q, 4q, 2q and q by one exact halving each.
"""

import math
from typing import NamedTuple

import numpy as np

from .._core.arrays import Array, Ints

EXACT_HALVINGS = 4
POOL_CELLS = 2**26
SMALLEST_BLOCK, LARGEST_BLOCK = 128, 4608
FEW_SWEEPS, MOST_SWEEPS = 32, 6000  # blocks grow once they can have the first
RUN_CELLS = 2**19  # for one thread at a time, which is how long Ctrl-C may wait
# Work is counted in comparisons of two rows in one coordinate: about 3 × 10¹⁰ a second on a core.
JOINT_WORK, MARGINAL_WORK = 9e9, 1e9  # of the last halving
SMALL_CELLS = 200_000  # a smaller table gets less: its user would notice the wait
SWEEP_WORK = 1.5  # for each pair of rows in a block
VISIT_ROWS = 300  # a row's turn costs as much as this many more rows in its block would


class Halving(NamedTuple):
    taken: Array  # for each stratum, whether the first half is taken; if not, the second is dropped
    weight: float  # how much its error counts in the sample, beside that of a last, exact halving


class Stage(NamedTuple):
    """From `sizes` to `quotas` rows of each stratum: some halvings, then a plain draw."""

    sizes: Ints
    quotas: Ints
    halvings: list[Halving]


class Effort(NamedTuple):
    runs: int  # of consecutive blocks; different runs can go to different threads
    block: int  # rows, at most
    sweeps: int


def pool_sizes(sizes: Ints, quotas: Ints, n_columns: int) -> Ints:
    """Rows that a plain draw leaves to be halved. It adds about quota / pool to A²."""
    most = min(max(2**17, 128 * int(quotas.sum())), POOL_CELLS // n_columns)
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
    found: list[Halving] = []
    while True:
        undecided = np.minimum(quotas, sizes - quotas)
        sizes, quotas, total = sizes * (undecided > 0), quotas * (undecided > 0), undecided.sum()
        if total <= 1 or weight**2 * total < size / 4096:  # about what a plain draw adds to D²
            return found
        half = sizes // 2
        taken = quotas >= half
        # A halving of fewer rows than twice the sample's has a smaller error to begin with.
        found.append(Halving(taken, weight * 2 * int(total) / max(int(sizes.sum()), 2 * size)))
        sizes, quotas = sizes - half, quotas - half * taken


def _three_quarters(x: float) -> float:
    """x to that power, which `pow` might round differently on another machine."""
    return math.sqrt(x * math.sqrt(x))


def work_for(joint: bool, size: int, n_splits: int, pool_cells: int) -> float:
    """For the last halving of each split, on the way to parts of about `size` rows."""
    work = JOINT_WORK if joint else MARGINAL_WORK
    work *= max(1, min(size / 2500, 2.5)) / _three_quarters(n_splits)
    return min(work, JOINT_WORK * _three_quarters(pool_cells / SMALL_CELLS))


def effort(n_rows: int, width: int, weight: float, work: float) -> Effort:
    """`width` is the work of comparing two rows."""
    # Blocks in different runs cannot make up for each other, which shows in the last halvings.
    is_delicate = weight >= 1 / 4 and work <= MARGINAL_WORK and n_rows * width <= RUN_CELLS
    work *= _three_quarters(weight)
    block = int(work / (n_rows * (width + FEW_SWEEPS * SWEEP_WORK)))
    block = min(n_rows, max(SMALLEST_BLOCK, min(LARGEST_BLOCK, block)))
    sweeps = (work / (n_rows * (block + VISIT_ROWS)) - width) / SWEEP_WORK
    run = max(4 * block, RUN_CELLS // width)
    runs = 1 if block == n_rows or is_delicate else 2 * -(-n_rows // (2 * run))
    return Effort(runs, block, int(max(3, min(sweeps, MOST_SWEEPS * weight, 16 * block))))
