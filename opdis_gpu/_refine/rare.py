"""A sample that gives sparse regions more than their share, and the weights that undo that."""

import math

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Ints, rows_by_class
from .._core.draws import RandomBits
from .._core.machine import Workers
from .._core.messages import Advance
from .._core.quotas import filled
from .._table import Table, View
from . import regions
from .halving import parts_of

ROWS_A_REGION, MOST_REGIONS = 15, 512
EVEN = 0.85  # of the sample goes to all regions alike, and the rest in proportion to their rows


def rare_sample(
    table: Table,
    class_of_row: Ints,
    quotas: Ints,
    kept: NDArray[np.bool_],
    *,
    mode: str | None,
    standardize: bool,
    seed: int,
    threads: int,
    advance: Advance,
) -> tuple[Ints, Floats]:
    """Choose each class's quota of rows, and give them in ascending order with their weights.

    The weights of a class add up to its rows.
    """
    size, bits = int(quotas.sum()), RandomBits(seed, "regions")
    with Workers(threads) as workers:
        points = regions.points_of(table, standardize, workers)
        count = min(MOST_REGIONS, max(size // ROWS_A_REGION, math.isqrt(4 * size)))
        region = regions.regions(points, count, bits, workers)
    advance(0.3)
    counts = np.bincount(region)
    rates = EVEN / (counts.size * counts) + (1 - EVEN) / region.size
    # A stratum is a class's rows in one region. Number 0 holds the rows that are not drawn from.
    stratum, wanted = np.zeros_like(region), [0]
    class_sizes = np.bincount(class_of_row)
    members = rows_by_class(class_of_row, class_sizes)
    forced = np.bincount(class_of_row[kept], minlength=quotas.size)
    for c in np.flatnonzero(quotas > forced):
        free = members[c][~kept[members[c]]]
        own, own_quotas = _strata(region[free], rates, quotas[c] - forced[c])
        stratum[free] = len(wanted) + own
        wanted += own_quotas.tolist()

    sizes, chosen = np.bincount(stratum), kept.copy()
    weights = (sizes / np.maximum(wanted, 1))[stratum]
    if mode is None:  # each stratum is cut into cells, which give one random row each
        members = rows_by_class(stratum, sizes)
        for rows, quota in zip(members[1:], wanted[1:], strict=True):
            for cell in regions.cells(points, rows, quota):
                row = cell[-1 - bits.below(cell.size, 1)]
                chosen[row], weights[row] = True, cell.size
    else:  # strata whose weights are within a factor of 2 can make up for each other's errors
        band = np.frexp(sizes / np.maximum(wanted, 1))[1] * np.sign(wanted)
        for number in np.unique(band[1:]):
            rows, own_quotas = np.flatnonzero(band[stratum] == number), (band == number) * wanted
            part = parts_of(
                View(table, rows=rows),
                stratum[rows],
                own_quotas[:, None],
                mode=mode,
                seed=int(bits.below(2**53, 1)[0]),
                threads=threads,
            )
            chosen[rows] = part == 0
            advance(0.7 * own_quotas.sum() / size)
    # Kept rows stand for themselves, unless their class has no others in the sample.
    of_kept = np.where(forced == quotas, class_sizes / np.maximum(forced, 1), 1)
    return np.flatnonzero(chosen), np.where(kept, of_kept[class_of_row], weights)[chosen]


def _strata(region: Ints, rates: Floats, quota: int) -> tuple[Ints, Ints]:
    """Give each of a class's rows a stratum, and each stratum its quota.

    A stratum is a region, or several that are each due less than a row.
    """
    counts = np.bincount(region, minlength=rates.size)
    due = filled(counts * rates, counts, quota)
    small = np.flatnonzero((due < 1) & (counts > 0))
    small = small[np.argsort(rates[small], kind="stable")]  # so that like is joined with like
    stratum = np.arange(rates.size)
    stratum[small] = rates.size + (np.cumsum(due[small]) - due[small] / 2).astype(np.int64)
    present = np.unique(stratum[counts > 0])
    of_row = present.searchsorted(stratum)[region]
    counts = np.bincount(of_row)
    beyond_one = np.maximum(np.bincount(stratum, due)[present] - 1, 1e-9)
    extra = filled(beyond_one, counts - 1, quota - counts.size)
    quotas = extra.astype(np.int64)
    fractions = np.where(quotas < counts - 1, extra - quotas, -1)
    quotas[np.argsort(-fractions, kind="stable")[: quota - counts.size - quotas.sum()]] += 1
    return of_row, quotas + 1
