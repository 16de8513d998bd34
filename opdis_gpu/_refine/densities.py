"""What a swap does to the four statistics that count a sample in bins."""

from typing import NamedTuple

import numpy as np

from .._core.arrays import Array
from .._core.grid import DENSITY_BINS
from .._core.jit import exact_helper, exact_kernel
from .._core.statistics import TINY

NAMES = ("euc", "kld", "amrdd", "nent")
EUC, KLD, AMRDD, NENT = range(4)
MISSING = DENSITY_BINS  # the bin of a row with no value
WIDTH = 208  # the bins, padded to whole vectors


class Densities(NamedTuple):
    kind: int
    bins: Array  # uint8 (pool rows, columns)
    counts: Array  # int64 (columns, WIDTH): the sample's
    data: Array  # float64 (columns, DENSITY_BINS): smoothed shares; for nent, the entropy alone
    smoother: Array  # float32 (DENSITY_BINS, WIDTH)
    x_log_x: Array  # float64, from 0 to the sample's size
    scales: Array  # float64 (columns,): a column costs (scale × its squared distance)²
    squares: Array  # float32 (columns, WIDTH)
    shares: Array  # float32 (2, WIDTH)


@exact_helper
def _log(x: np.float32) -> np.float32:
    """To five digits, from arithmetic alone: libraries differ in the last one."""
    bits = np.float32(x).view(np.int32)
    exponent = np.int32((bits - np.int32(0x3F3504F3)) >> 23)  # counted from √½
    t = np.int32(bits - (exponent << 23)).view(np.float32) - np.float32(1)
    series = np.float32(0.2180615) - np.float32(0.1469111) * t
    series = np.float32(0.3327828) + t * (t * series - np.float32(0.2522958))
    return np.float32(exponent) * np.float32(0.6931472) + t + t * t * (t * series - np.float32(0.5))


@exact_kernel
def squares_after_adding(densities: Densities, j: int) -> None:
    """Column j's squared distance with one more row, for each bin that the row may be in."""
    counts, squares, smoother = densities.counts[j], densities.squares[j], densities.smoother
    smoothed, each = densities.shares[0], densities.shares[1]
    m = 0
    for b in range(DENSITY_BINS):
        m += counts[b]
    if densities.kind == NENT:
        x_log_x, total = densities.x_log_x, 0.0
        for b in range(DENSITY_BINS):
            total += x_log_x[counts[b]]
        for b in range(MISSING + 1):
            more = int(b != MISSING)
            step = x_log_x[counts[b] + more] - x_log_x[counts[b]]
            gap = (x_log_x[m + more] - total - step) / max(m + more, 1) - densities.data[j, 0]
            squares[b] = gap * gap
        return
    for b in range(WIDTH):
        smoothed[b], squares[b], each[b] = 0, 0, 1 / max(m + (b < MISSING), 1)
    for b in range(DENSITY_BINS):
        count = np.float32(counts[b])
        for i in range(WIDTH * (count > 0)):
            smoothed[i] += count * smoother[b, i]
    for i in range(DENSITY_BINS):
        p, base, spread = np.float32(densities.data[j, i]), smoothed[i], smoother[i]
        tiny, inverse = np.float32(TINY), np.float32(1) / p
        if densities.kind == EUC:
            for b in range(WIDTH):
                gap = (base + spread[b]) * each[b] - p
                squares[b] += gap * gap
        elif densities.kind == KLD:
            for b in range(WIDTH):
                q = (base + spread[b]) * each[b] + tiny
                squares[b] += (q - p) * _log(q * inverse)
        else:
            for b in range(WIDTH):
                q = (base + spread[b]) * each[b] + tiny
                squares[b] += abs(q - p) / (q + p)
    if densities.kind == AMRDD:
        for b in range(WIDTH):
            squares[b] *= squares[b]


@exact_helper
def add_costs(densities: Densities, leaving: int, rows: Array, field: Array, offers: Array) -> None:
    """The candidates' field, plus what each would add to the columns' costs by this swap."""
    bins, costs = densities.bins, densities.squares
    for j in range(bins.shape[1]):
        own = bins[leaving, j]
        densities.counts[j, own] -= 1
        squares_after_adding(densities, j)
        densities.counts[j, own] += 1
        scale, now = densities.scales[j], costs[j, own]
        for b in range(WIDTH):
            costs[j, b] = (scale * costs[j, b]) ** 2 - (scale * now) ** 2
    for slot in range(rows.size):
        total, theirs = field[slot], bins[rows[slot]]
        for j in range(theirs.size):
            total += costs[j, theirs[j]]
        offers[slot] = total


@exact_helper
def move(densities: Densities, leaving: int, entering: int) -> None:
    for j in range(densities.bins.shape[1]):
        densities.counts[j, densities.bins[leaving, j]] -= 1
        densities.counts[j, densities.bins[entering, j]] += 1
