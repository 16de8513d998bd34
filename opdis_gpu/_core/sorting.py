"""Sorting a column, and keeping where each value came from."""

import numpy as np
from array_api_compat import array_namespace

from .arrays import Array

PACKED_FROM = 2**13


def sort_with_order(values: Array) -> tuple[Array, Array]:
    """`order`, and `values[order]`, which ascend. There is no NaN; ties come in any order."""
    if isinstance(values, np.ndarray) and values.size >= PACKED_FROM:
        return _packed_sort(values)
    xp = array_namespace(values)
    order = xp.argsort(values, stable=False)
    return order, xp.take(values, order)


def _packed_sort(values: Array) -> tuple[Array, Array]:
    """NumPy sorts several times faster than it argsorts, so sort rows packed under their values."""
    with np.errstate(over="ignore"):  # a long double beyond float64 still sorts at the end
        keys = values.astype(np.float64)
    bits, low = keys.view(np.int64), (1 << values.size.bit_length()) - 1
    flips = bits >> 63
    flips &= 2**63 - 1
    bits ^= flips  # as integers, negative numbers ran backwards
    del flips
    bits &= ~low  # the row replaces the last bits of the mantissa
    bits |= np.arange(values.size, dtype=np.int32)
    bits.sort()
    bits &= low
    ordered = values.take(bits)
    if (ordered[1:] < ordered[:-1]).any():  # values that differ in their last bits alone
        again = np.argsort(ordered, kind="stable")  # which is quick on nearly sorted ones
        return bits.take(again), ordered.take(again)
    return bits, ordered
