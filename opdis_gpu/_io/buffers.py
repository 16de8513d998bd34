"""Between Arrow and NumPy. PyArrow's own ways import pandas, which outlasts a small job."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._core.arrays import Floats, Ints


def floats(column: pa.ChunkedArray) -> Floats:
    """Of a float64 column, with NaN for null."""
    values = _values(column, np.float64)
    return np.where(flags(column.is_valid()), values, np.nan) if column.null_count else values


def integers(column: pa.Array) -> Ints:
    return _values(column.cast(pa.int64()), np.int64)


def flags(column: pa.Array | pa.ChunkedArray) -> NDArray[np.bool_]:
    return _values(column.cast(pa.uint8()), np.bool_)


def _values(column: pa.Array | pa.ChunkedArray, dtype: Any) -> NDArray[Any]:
    chunks = [chunk for chunk in getattr(column, "chunks", [column]) if len(chunk)]
    each: list[Any] = [
        np.frombuffer(c.buffers()[1], dtype, c.offset + len(c))[c.offset :] for c in chunks
    ]
    return np.concatenate([np.empty(0, dtype), *each])


def numbers(column: pa.ChunkedArray) -> NDArray[Any]:
    """Of integers or floats with no null. One chunk is not copied, and cannot be written to."""
    whole = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return np.from_dlpack(whole)


def array(values: NDArray[Any]) -> pa.Array:
    """From integers or floats."""
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), values.size, [None, data])


def positions(rows: Ints) -> pa.Array:
    return array(rows.astype(np.int64, copy=False))


def strings(cells: Sequence[str]) -> pa.Array:
    encoded = [cell.encode() for cell in cells]
    return slices(b"".join(encoded), np.cumsum([0, *map(len, encoded)], dtype=np.int64))


def slices(text: bytes, starts: Ints) -> pa.LargeStringArray:
    """From each start to the next, over the same memory."""
    buffers = [None, pa.py_buffer(starts), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_string(), starts.size - 1, buffers)


def contents(cells: pa.LargeStringArray) -> bytes:
    """The strings, end to end."""
    if not len(cells):
        return b""
    _, offsets, data = cells.buffers()
    ends = np.frombuffer(offsets, dtype=np.int64)[[cells.offset, cells.offset + len(cells)]]
    text: bytes = data[ends[0] : ends[1]].to_pybytes()
    return text


def scalar(text: str) -> pa.LargeStringScalar:
    return strings([text])[0]


def joined(columns: Sequence[pa.Array | pa.Scalar], separator: str = "") -> pa.LargeStringArray:
    return pc.binary_join_element_wise(*columns, scalar(separator))
