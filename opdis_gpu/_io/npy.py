"""NumPy's .npy files: rows by columns, one column, records, or rows that are arrays themselves."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.lib.format import open_memmap

from .._core.messages import quoted
from .._table import Kind
from .._table.eager import eager_table
from .._table.table import slices
from .._table.views import Pick, View
from .export import Export
from .reader import Notes, Numbers, Reader, ReadOptions, Rows, check_shape, is_large

BATCH_BYTES = 2**24
PARTITION_BATCHES = 16


class Npy(Reader):
    """An array that is mapped into memory anew for each batch, so that the last one's pages go."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        try:
            array = open_memmap(path, "r")
        except (ValueError, SyntaxError, OverflowError, TokenError, OSError) as error:
            # Windows says "not enough memory", its error 8, of a file that is too short to map.
            if isinstance(error, OSError) and getattr(error, "winerror", 0) != 8:
                raise
            raise ValueError(
                f"It is not a whole .npy file of numbers or text ({error!s:.100})."
            ) from None
        fields = array.dtype.names
        if array.ndim == 0 or (fields and array.ndim > 1):
            raise ValueError(
                f"Its array has shape {array.shape}. Save one with a row for each case."
            )
        width = len(fields) if fields else math.prod(array.shape[1:])
        check_shape(len(array), width)
        super().__init__(path, fields or (f"V{j + 1}" for j in range(width)), len(array))
        self.streamed = options.stream or is_large(len(array), array.nbytes)
        self.roles = {} if fields else dict.fromkeys(range(width))
        self._empty = np.array(array[:0])
        self._step = BATCH_BYTES // max(1, array[:1].nbytes) + 1
        self.partition_rows = PARTITION_BATCHES * self._step

    def _rows(self, part: slice) -> Numbers:
        """Map the file, and return some rows of this partition."""
        return np.asarray(open_memmap(self.path, "r"))[self.start :][part]

    def _flat(self, array: Numbers) -> Numbers:
        """Return records as they are, and any other array as rows by columns."""
        return array if array.dtype.names else array.reshape(len(array), len(self.names))

    def kind(self, j: int) -> Kind:
        return eager_table(self._flat(self._empty)).kind(j)

    def batches(self, columns: Sequence[int]) -> Iterator[Any]:
        for part in slices(self.n_rows, self._step if self.streamed else self.n_rows):
            # A batch that stays is a copy, as Windows lets nobody replace a file that is mapped.
            rows = self._rows(part) if self.streamed else np.copy(self._rows(part))
            yield View(eager_table(self._flat(rows)), [Pick(j, j) for j in columns])

    def _chosen(self, rows: Rows) -> Iterator[Numbers]:
        """Yield these rows in pieces. The first is empty, so that there is always one."""
        yield self._empty
        for part in slices(self.n_rows, self._step):
            yield self._rows(part)[rows.within(part.start, part.stop)]

    def to_arrow(self, rows: Rows, for_text: bool) -> Iterator[pa.Table]:
        for array in map(self._flat, self._chosen(rows)):
            columns = map(array.__getitem__, self.names) if array.dtype.names else array.T
            yield pa.table([*map(_as_arrow, columns)], self.names)

    @classmethod
    def copy(cls, parts: Sequence[Rows], path: Path) -> Notes | None:
        readers: list[Any] = [part.reader for part in parts]
        if len({(each._empty.dtype, each._empty.shape) for each in readers}) > 1:
            return None
        _save(chain(*map(cls._chosen, readers, parts)), sum(part.count for part in parts), path)
        note = f"It holds only the inputs' own columns, so it lacks {quoted([*parts[0].added])}."
        return [note] if parts[0].added else []


def write(export: Export, path: Path) -> Notes:
    """Write the numeric columns of any table as one matrix."""
    # With no names, numbers that describe the rows would pass for measurements.
    _, notes = export.numeric(export.annotations)
    _save(export.matrices(export.annotations), export.count, path)
    return [*notes, "This format holds no column names; the columns keep their order."]


def _as_arrow(column: Numbers) -> pa.Array:
    """Convert a column to Arrow. Cells that it has no type for become text."""
    native = "f4" if column.dtype.char == "e" else column.dtype.newbyteorder("=")
    try:
        return pa.array(column.astype(native))
    except pa.ArrowException:  # such as complex numbers, arrays and months
        return pa.array([None if x is None else str(x) for x in column.tolist()], pa.string())


def _save(arrays: Iterator[Numbers], n_rows: int, path: Path) -> None:
    """Write arrays of one type and row shape. Through a memory map, a full disk would crash."""
    first = next(arrays)
    start = open_memmap(path, "w+", first.dtype, (n_rows, *first.shape[1:])).offset
    with path.open("r+b") as file:
        file.seek(start)
        file.writelines(array.tobytes() for array in chain([first], arrays))
