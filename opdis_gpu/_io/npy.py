"""NumPy's .npy files: rows by columns, one column, records, or rows that are arrays themselves."""

import math
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any, Self

import numpy as np
import pyarrow as pa

from .._core.arrays import Ints
from . import limits
from .source import Export, Notes, Numbers, Reading, Source, as_labels


class Npy(Source):
    def __init__(self, path: Path, reading: Reading) -> None:
        try:
            self.array = array = np.asarray(np.lib.format.open_memmap(path, mode="r"))
        except (ValueError, SyntaxError, OverflowError, TokenError) as error:
            raise ValueError(
                f"It is not a whole .npy file of numbers or text ({error!s:.100})."
            ) from None
        if array.ndim == 0 or (array.dtype.names and array.ndim > 1):
            raise ValueError(
                f"Its array has shape {array.shape}. Save one with a row for each case."
            )
        width = len(array.dtype.names or ()) or math.prod(array.shape[1:])
        limits.check_shape(len(array), width)
        limits.check_bytes(array.nbytes, limits.MAX_BINARY_BYTES)
        super().__init__(path, array.dtype.names or (f"V{j + 1}" for j in range(width)), len(array))

    def _column(self, name: str, rows: Ints | slice = slice(None)) -> Numbers:
        if self.array.dtype.names:
            column = self.array[name][rows]
        else:
            at = np.unravel_index(self.position[name], self.array.shape[1:] or (1,))
            index: Any = (rows, *at[: self.array.ndim - 1])
            column = self.array[index]
        return np.asarray(column, column.dtype.newbyteorder("="))

    def parsed(self, name: str) -> Numbers | None:
        column = self._column(name)
        return column if column.dtype.kind in "biuf" and column.ndim == 1 else None

    def text(self, name: str) -> pa.ChunkedArray:
        return as_labels(_arrow(self._column(name)))

    def table(self, rows: Ints) -> pa.Table:
        return pa.table({name: _arrow(self._column(name, rows)) for name in self.names})

    def copy(self, rows: Ints, path: Path) -> Notes:
        _save(self.array[rows], path)
        return []

    @classmethod
    def pool(cls, parts: Sequence[tuple[Self, Ints]], path: Path) -> Notes | None:
        if len({(source.array.dtype, source.array.shape[1:]) for source, _ in parts}) > 1:
            return None
        _save(np.concatenate([source.array[rows] for source, rows in parts]), path)
        return []


def _arrow(column: Numbers) -> pa.ChunkedArray:
    if column.dtype == np.float16:
        column = column.astype(np.float32)
    if column.dtype.kind in "cV" or column.ndim > 1:
        return pa.chunked_array([[str(cell) for cell in column.tolist()]], pa.string())
    return pa.chunked_array([pa.array(column)])


def _save(array: Numbers, path: Path) -> None:
    with path.open("wb") as file:  # given a name in capitals, NumPy would add .npy to it
        np.save(file, array, allow_pickle=False)


def write(export: Export, path: Path) -> Notes:
    # With no names, numbers that describe the rows would pass for measurements.
    columns, notes = export.numeric(but=export.annotations)
    _save(np.column_stack(list(columns.values())), path)
    return [*notes, "This format holds no column names; the columns keep their order."]
