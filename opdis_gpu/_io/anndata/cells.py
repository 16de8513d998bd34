"""Some rows of an AnnData file as tables: the compared matrix, and obs."""

import threading
from collections.abc import Hashable, Sequence
from typing import Any, final

import pandas as pd

from ..._core.arrays import Ints
from ..._table import Kind, Table, as_table
from ..._table.frames import PandasTable
from ..._table.matrices import DenseTable, StoredSparseTable
from ..._table.table import BATCH_ROWS
from .. import limits, slabs
from ..windows import Window, narrowed
from .contents import Contents
from .elements import Csc, Csr, Dense, Element, Frame, Positions


class Columns(Table):
    """A frame's, each read when it is first asked for."""

    from_file = True

    def __init__(
        self, names: Sequence[Hashable], columns: Sequence[Element], rows: Positions
    ) -> None:
        self.names, self._columns, self._rows, self.n_rows = names, columns, rows, len(rows)
        self._read: dict[int, Table] = {}

    def _one(self, j: int) -> Table:
        if j not in self._read:
            self._read[j] = PandasTable(pd.Series(self._columns[j].take(self._rows), copy=False))
        return self._read[j]

    def kind(self, j: int) -> Kind:
        return PandasTable(pd.Series(self._columns[j].sample())).kind(0)

    def numbers(self, j: int) -> Any:
        return self._one(j).numbers(0)

    def labels(self, j: int) -> Any:
        return self._one(j).labels(0)

    def take(self, rows: Ints) -> Any:
        own = self.subset(rows)
        return pd.DataFrame({name: own.labels(j) for j, name in enumerate(self.names)})

    def subset(self, rows: Ints | slice) -> Table:
        return type(self)(self.names, self._columns, narrowed(self._rows, rows))


class Obs(Columns):
    """Its index is the first column."""

    def role(self, j: int) -> str | None:
        return super().role(j) if j else "row names"


@final
class Cells(Window):
    """The compared matrix, with obs as its annotations."""

    def __init__(
        self,
        contents: Contents,
        place: tuple[str, str],
        names: Sequence[str],
        obs_names: Sequence[str],
        rows: Positions,
        streamed: bool = False,
    ) -> None:
        self.contents, self.matrix, self._rows = contents, contents.at(*place), rows
        self.names, self.n_rows, self.streamed = names, len(rows), streamed
        self._origin = contents, place, names, obs_names
        self._obs = Obs(obs_names, [contents.obs.index, *contents.obs.columns.values()], rows)
        if isinstance(self.matrix, Csr | Csc):
            self.filled = self.matrix.stored / max(1, contents.n_rows * len(names))
        is_whole = self.n_rows == contents.n_rows
        self._stays_in_file = is_whole and self.matrix.file_bytes >= limits.STREAMED_FROM_BYTES
        self._table: Table | None = None
        self._expected: Sequence[int] = range(len(names))
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Cells, (*self._origin, self._rows, self.streamed)

    @property
    def annotations(self) -> Table:
        return self._obs

    def _values(self) -> Table:
        with self._lock:
            if self._table is None:
                self._table = self._opened()
                self._table.expect(self._expected)
            return self._table

    def _opened(self) -> Table:
        matrix = self.matrix
        if isinstance(matrix, Frame):
            return Columns(self.names, list(matrix.columns.values()), self._rows)
        if self._stays_in_file:
            return _left_in_file(matrix)
        if isinstance(matrix, Csc) and self.n_rows == matrix.shape[0]:
            return as_table(matrix.columns.whole().T)
        return as_table(matrix.take(self._rows))

    def kind(self, j: int) -> Kind:
        if isinstance(self.matrix, Frame):
            return self._values().kind(j)
        is_dense = isinstance(self.matrix, Dense) and not self.matrix.is_text
        return Kind.NUMBER if is_dense or isinstance(self.matrix, Csr | Csc) else Kind.OTHER

    def expect(self, columns: Sequence[int]) -> None:
        self._expected = columns
        if self._table is not None:
            self._table.expect(columns)

    def numbers(self, j: int) -> Any:
        return self._values().numbers(j)

    def labels(self, j: int) -> Any:
        return self._values().labels(j)

    def take(self, rows: Ints) -> Any:
        return self.matrix.take(narrowed(self._rows, rows))

    def subset(self, rows: Ints | slice) -> "Cells":
        cells = Cells(*self._origin, narrowed(self._rows, rows))
        if self._table is not None and not self._stays_in_file:
            cells._table = self._table.subset(rows)
        return cells

    def _batch_rows(self) -> int:
        rows = max(1, 4 * slabs.SLAB_BYTES // self.matrix.row_bytes)
        return rows if isinstance(self.matrix, Csc) else min(rows, BATCH_ROWS)


def _left_in_file(matrix: Any) -> Table:
    """A large matrix is read a block of columns at a time."""
    if isinstance(matrix, Dense):
        return DenseTable(matrix.array)
    from anndata.io import sparse_dataset

    return StoredSparseTable(sparse_dataset(matrix.group))
