"""Cutting a column into cells at its quantiles, on whichever device holds it.

The quantiles are those of a few thousand rows, so no column is sorted. From a GPU, only those rows'
values and each row's 16-bit cell come to the host, and the cells are the same as on a CPU.
"""

import math
from typing import NamedTuple

import numpy as np

from .._core.arrays import Array, Floats, Ints, namespace, to_host
from .._core.bins import as_floats, binned
from .._core.jit import exact_kernel


class Cells(NamedTuple):
    """One column, cut into ascending cells. Some may be empty."""

    of_row: Array  # uint16
    counts: Ints
    means: Floats  # of each cell's values, on any linear scale
    missing: int  # the cell of the missing values, beside the median


def labelled(codes: Array, n_cells: int) -> Cells:
    """Give each label a cell. `codes` go by falling count, and those beyond `n_cells` share one."""
    of_row = np.minimum(to_host(codes).astype(np.int64), n_cells - 1)
    counts = np.append(np.bincount(of_row), 0)
    return Cells(of_row.astype(np.uint16), counts, 0.0 * counts, counts.size - 1)


def ordered(values: Array, probed: Array, n_cells: int) -> Cells:
    """Cut numbers into about `n_cells` cells, at the quantiles of those at the places `probed`."""
    xp, values = namespace(values), as_floats(values)
    probe = np.sort(to_host(values.take(probed)))
    tops, means = np.zeros((2, 3 * n_cells + 8))
    tops[0] = math.nextafter(np.fmin(probe[0], math.inf), -math.inf)
    last, missing = _cut(probe[: probe.searchsorted(math.nan)], n_cells, tops, means)
    bins, counts = binned(values, tops[:last])
    of_row, counts[missing] = to_host(xp.astype(bins, xp.uint16)), bins.size - counts.sum()
    if counts[missing]:
        of_row[of_row > last] = missing
    return Cells(of_row, counts, means[: last + 1], missing)


@exact_kernel
def _cut(probe: Floats, n_cells: int, tops: Floats, means: Floats) -> tuple[int, int]:
    """Find each cell's greatest value and its mean. Return the last cell, and the missing values'.

    Cells are finer in the tails, and a large tie is a cell by itself. The first and the last cell
    are for what lies beyond the probe. In a mean, an infinity counts as the finite extreme.
    """
    n, low, high = probe.size, math.inf, -math.inf
    for value in probe:
        if math.isfinite(value):
            low, high = min(low, value), max(high, value)
    unit = max(-low, high)  # which keeps the sums far from overflow
    large = max(1, n // n_cells)
    cell, missing, start, total, passed = 1, 0, 0, 0.0, 1
    for i in range(n):
        total += max(low, min(high, probe[i])) / unit - low / unit if low < high else 0.0
        if i + 1 < n and probe[i + 1] == probe[i]:
            continue
        ends = i + 1 + large < n and probe[i + 1] == probe[i + 1 + large]
        ends |= i >= large and probe[i - large] == probe[i]
        while passed <= n_cells and (i + 1) * n_cells**3 >= n * passed**2 * (
            3 * n_cells - 2 * passed
        ):
            ends, passed = True, passed + 1
        if ends or n <= n_cells:
            if not missing and 2 * i + 1 >= n:
                tops[cell], missing, cell = tops[cell - 1], cell, cell + 1
            tops[cell], means[cell] = probe[i], total / (i + 1 - start)
            cell, start, total = cell + 1, i + 1, 0.0
    if not missing:  # the probe holds no value
        tops[cell], missing, cell = tops[0], cell, cell + 1
    means[0], means[cell] = means[1 + (missing == 1)], means[cell - 1]
    return cell, missing
