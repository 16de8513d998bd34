"""Finding each value's bin among given edges, on the device that holds the values."""

import math

import numpy as np
from numpy import uintp

from .arrays import Array, Floats, Ints, namespace, near, tally, to_host, without_subnormals
from .draws import GOLDEN, mix
from .jit import exact_kernel

TILE = 256  # values whose binary searches take turns, so that none waits for its own last step


def as_floats(values: Array) -> Array:
    """Convert a column to float64, in the same order. Large integers are shifted to stay apart."""
    xp, values = namespace(values), without_subnormals(values)
    if values.dtype in (np.int64, np.uint64):
        values = xp.astype(values - xp.min(values), xp.uint64)
    with np.errstate(over="ignore"):
        return xp.astype(values, xp.float64, copy=False)


def spread_rows(n_rows: int, count: int) -> Ints:
    """Pick a row from each of up to `count` equal stretches, at places that follow no period."""
    ends = np.arange((count := min(n_rows, count)) + 1) * n_rows // count
    hashes = mix(np.arange(count, dtype=np.uint64) * GOLDEN) >> np.uint64(1)
    return np.asarray(ends[:-1] + hashes.astype(np.int64) % np.diff(ends))


def binned(values: Array, tops: Floats) -> tuple[Array, Ints]:
    """Return each value's bin, on its device, and the bins' counts, on the host.

    Bin k ends with `tops[k]`, and one more takes all greater values. NaN gets a higher number
    still, and is not counted.
    """
    padded = np.full(2 ** (tops.size + 1).bit_length() - 1, math.inf)
    padded[: tops.size] = tops
    if isinstance(values, np.ndarray):
        bins, counts = np.ones(values.size, np.uint32), np.zeros(padded.size + 1, np.int32)
        _search(
            np.require(values, requirements=["C", "W"]), padded, np.empty(counts.size), bins, counts
        )
    else:
        bins = namespace(values).searchsorted(near(padded, values), values)
        counts = tally(bins, padded.size + 1)
    return bins, to_host(counts[: tops.size + 1]).astype(np.int64)


def counts_at(values: Array, knots: Floats) -> Ints:
    """Count the values below each ascending knot and at it, in turn, and last those above all."""
    tops = np.column_stack([np.nextafter(knots, -math.inf), knots]).ravel()
    lowest = int(-math.inf in knots[:1])  # nothing lies below that
    return np.pad(binned(values, tops[lowest:])[1], (lowest, 0))


@exact_kernel
def _search(values: Floats, tops: Floats, tree: Floats, bins: Array, counts: Array) -> None:
    """Find each value's bin by a binary search with no branches. There are 2ᵏ − 1 `tops`."""
    width = 1
    while width <= tops.size:  # node i of the tree has the children 2i and 2i + 1
        step = (tops.size + 1) // width
        for k in range(width):
            tree[width + k] = tops[k * step + step // 2 - 1]
        width *= 2
    for start in range(0, values.size, TILE):
        own, at, level = values[start : start + TILE], bins[start : start + TILE], 1
        while level < width:
            for i in range(own.size):
                at[i] = 2 * at[i] + (not own[i] <= tree[uintp(at[i])])
            level *= 2
        for i in range(own.size):
            at[i] -= width
            counts[at[i]] += 1
