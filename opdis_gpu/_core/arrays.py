"""What the array API standard lacks: moving arrays between devices, counting, and sorting."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np
from array_api_compat import array_namespace, device, is_cupy_array, is_torch_array
from numpy.typing import NDArray

Array: TypeAlias = Any  # of any library that follows the array API, on any device
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]

_NUMPY = np.ndarray, np.generic

PACKED_FROM = 2**7


def namespace(array: Array) -> Any:
    """Return an array's library. NumPy needs no wrapper, which is slow to import."""
    return np if isinstance(array, _NUMPY) else array_namespace(array)


def to_host(array: Array) -> NDArray[Any]:
    """Return the values as a NumPy array, copied from a GPU if need be."""
    if is_cupy_array(array):
        array = array.get()
    elif is_torch_array(array):
        array = array.detach().cpu().numpy()
    return np.asarray(array)


def gpu_of(array: Array) -> int | None:
    """Return the number of the NVIDIA GPU that holds an array of any library, or None."""
    cuda, cuda_managed = 2, 13  # DLPack's device types
    try:
        kind, index = array.__dlpack_device__()
    except (AttributeError, BufferError):  # a frame, or an array spread over several GPUs
        return None
    return int(index) if kind in (cuda, cuda_managed) else None


def beside(array: Array) -> AbstractContextManager[object]:
    """Return a context in which CuPy computes on the GPU that holds `array`."""
    return array.device if is_cupy_array(array) else nullcontext()


def fused(function: Callable[..., Array]) -> Callable[..., Array]:
    """Decorate an elementwise function of (xp, *arrays), to be called with the arrays alone.

    CuPy runs it as one kernel, which compiles once and passes over memory once. The function may
    use operators and the elementwise functions of `xp`, but not `abs()`.
    """

    @cache
    def kernel() -> Any:
        import cupy

        return cupy.fuse(kernel_name=function.__name__)(partial(function, cupy))

    return lambda *xs: kernel()(*xs) if is_cupy_array(xs[0]) else function(namespace(xs[0]), *xs)


def without_subnormals(column: Array) -> Array:
    """Widen CuPy's float32: its kernels read a subnormal as 0, and see ties that a CPU lacks."""
    if not (is_cupy_array(column) and column.dtype == np.float32):
        return column
    return _widened(column, column.view(np.int32))


@fused
def _widened(xp: Any, column: Array, bits: Array) -> Array:
    subnormal = (bits & 0x7FFFFF) * 2.0**-149
    return xp.where(bits & 0x7F800000 == 0, xp.where(bits < 0, -subnormal, subnormal), column)


def by_lane(reduce: Callable[..., Array], lanes: Array) -> Array:
    """Reduce the last axis. Along an axis, CuPy would give a single lane one block of threads."""
    xp, line = namespace(lanes), math.prod(lanes.shape[:-1]) == 1
    return xp.reshape(reduce(lanes, axis=None if line else -1), lanes.shape[:-1])


def steps(totals: Array) -> Array:
    """Turn running totals into counts, along the last axis."""
    xp = namespace(totals)
    counts = xp.asarray(totals, copy=True)
    later = counts[..., 1:]  # assigned back, CuPy would copy it twice
    later -= totals[..., :-1]
    return counts


def tally(numbers: Array, size: int) -> Array:
    """Count how often each of range(size) occurs."""
    xp, numbers = namespace(numbers), flat(numbers)
    if is_cupy_array(numbers):  # its bincount first checks the range, and waits for the GPU
        counts = xp.zeros(size, dtype=xp.int32)
        xp.add.at(counts, numbers, near(np.ones(1, np.int32), counts))
        return counts
    if hasattr(xp, "bincount"):
        return xp.bincount(numbers, minlength=size)
    wanted = xp.arange(size, dtype=numbers.dtype, device=device(numbers))
    return steps(xp.searchsorted(xp.sort(numbers), wanted, side="right"))


def scattered(values: Array, places: Array) -> Array:
    """Put each value at its place. `places` is a permutation."""
    xp = namespace(values)
    if not (isinstance(values, np.ndarray) or is_cupy_array(values)):
        return xp.take(values, xp.argsort(places))
    result = xp.empty_like(values)
    result[places] = values
    return result


def runs(ends: Array, length: int) -> Array:
    """For each position up to `length`, count the `ends` of each lane that are no greater."""
    xp, lanes = namespace(ends), ends.shape[0]
    starts = xp.arange(lanes, device=device(ends))[:, None] * (length + 1)
    return running_tally(ends + starts, lanes, length)


def running_tally(numbers: Array, lanes: int, length: int) -> Array:
    """Tally numbers into lanes of `length + 1`, and return running totals without the last."""
    xp = namespace(numbers)
    counts = xp.reshape(tally(numbers, lanes * (length + 1)), (lanes, length + 1))
    if is_cupy_array(counts):  # with no axis, its scan is compiled already and takes one pass
        totals = counts.cumsum(dtype=counts.dtype).reshape(counts.shape)
        return totals[:, :-1] - (totals[:, :1] - counts[:, :1])
    return xp.cumulative_sum(counts[:, :-1], axis=1, dtype=counts.dtype)


def along(lanes: Array, places: Array) -> Array:
    """Do `take_along_axis` on a matrix's rows, by one flat `take`, which is faster."""
    xp, (count, length) = namespace(lanes), lanes.shape
    if count > 1:
        places = places + xp.arange(count, device=device(lanes))[:, None] * length
    return xp.reshape(xp.take(flat(lanes), flat(places)), places.shape)


def flat(array: Array) -> Array:
    return namespace(array).reshape(array, (-1,))


def near(values: object, array: Array) -> Array:
    """Copy values from the host to the device that holds `array`."""
    return namespace(array).asarray(values, device=device(array))


def fetched(array: Array) -> NDArray[Any]:
    """Copy a few values to the host, from an array of any library."""
    if isinstance(array, np.ndarray) or is_cupy_array(array) or is_torch_array(array):
        return to_host(array)
    return np.from_dlpack(array, device="cpu")


def class_order(of_row: Ints, n_classes: int) -> Ints:
    """Sort the rows by class, ascending within each. A narrow type gets a radix sort."""
    return np.argsort(of_row.astype(np.min_scalar_type(n_classes)), kind="stable")


def rows_by_class(of_row: Ints, counts: Ints) -> list[Ints]:
    """List each class's rows, ascending."""
    return np.split(class_order(of_row, counts.size), np.cumsum(counts)[:-1])


def ranks_in_runs(lengths: Ints) -> Ints:
    """Number the entries within each of consecutive runs of these lengths."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def sort_with_order(lanes: Array) -> tuple[Array, Array]:
    """Sort each row of a matrix, and return the order and the values.

    NaN comes last, and ties in any order.
    """
    if isinstance(lanes, np.ndarray) and lanes.shape[1] >= PACKED_FROM:
        return _packed_sort(lanes)
    order = namespace(lanes).argsort(lanes, axis=1, stable=False)
    return order, along(lanes, order)


def _packed_sort(lanes: Array) -> tuple[Array, Array]:
    """Sort positions packed under their values, which is several times faster than argsort."""
    with np.errstate(over="ignore"):  # a long double beyond float64 still sorts at the end
        keys = lanes.astype(np.float64)
    keys[np.isnan(keys)] = np.nan  # whatever its sign was
    length = lanes.shape[1]
    bits, low = keys.view(np.int64), (1 << length.bit_length()) - 1
    flips = bits >> 63
    flips &= 2**63 - 1
    bits ^= flips  # as integers, negative numbers ran backwards
    del flips
    bits &= ~low  # the row replaces the last bits of the mantissa
    bits |= np.arange(length, dtype=np.int32)
    bits.sort()
    bits &= low
    ordered = along(lanes, bits)
    if (ordered[:, 1:] < ordered[:, :-1]).any():  # values that differ in their last bits alone
        again = np.argsort(ordered, kind="stable")  # which is quick on nearly sorted ones
        return along(bits, again), along(ordered, again)
    return bits, ordered
