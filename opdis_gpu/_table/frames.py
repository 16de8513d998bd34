"""Data frames and single columns: pandas' own, and the others through narwhals."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Array, Ints
from .arrays import as_numbers
from .kinds import Kind, kind_of
from .table import Table
from .views import View

# pandas fills a frame's caches when a column is first asked for.
_PANDAS_LOCK = threading.Lock()


class _Rows(View):
    """Rows of a frame. A column's kind is the whole frame's, whatever these rows alone suggest."""

    def __init__(self, rows: Table, whole: Table) -> None:
        super().__init__(rows)
        self.whole = whole

    def kind(self, j: int) -> Kind:
        return self.whole.kind(j)

    def column(self, j: int) -> Array:
        return Table.column(self, j)

    def subset(self, rows: Ints | slice) -> Table:
        return _Rows(self.base.subset(rows), self.whole)


class PandasTable(Table):
    """Not through narwhals, which refuses a frame that repeats a column's name."""

    def __init__(self, data: Any) -> None:
        self.data = data
        self.frame = data.to_frame() if data.ndim == 1 else data
        self.n_rows = len(data)
        self.names = self.frame.columns.tolist()
        self._kinds: dict[int, Kind] = {}

    def kind(self, j: int) -> Kind:
        if j not in self._kinds:
            self._kinds[j] = kind_of(self.labels(j))
        return self._kinds[j]

    def numbers(self, j: int) -> Array:
        column = self.labels(j)
        if not isinstance(column.dtype, np.dtype) and column.hasnans:
            return as_numbers(
                column.to_numpy(object if column.dtype.kind == "O" else np.float64, na_value=np.nan)
            )
        return as_numbers(column.to_numpy())

    def labels(self, j: int) -> Any:
        with _PANDAS_LOCK:
            return self.frame.iloc[:, j]

    def take(self, rows: Ints) -> Any:
        return self.data.take(rows)

    def subset(self, rows: Ints | slice) -> Table:
        with _PANDAS_LOCK:
            return _Rows(PandasTable(self.data.iloc[rows]), self)


class NarwhalsTable(Table):
    """A frame or a column of Polars, PyArrow or another library that narwhals knows."""

    def __init__(self, data: Any) -> None:
        import narwhals as nw

        self.data = data
        self._wrapped = nw.from_native(data, eager_only=True, allow_series=True)
        is_column = isinstance(self._wrapped, nw.Series)
        self._columns = [self._wrapped] if is_column else list(self._wrapped.iter_columns())
        self.n_rows = len(self._wrapped)
        self.names = [0 if is_column and not c.name else c.name for c in self._columns]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.data,)

    def kind(self, j: int) -> Kind:
        import narwhals as nw

        dtype = self._columns[j].dtype
        return Kind.NUMBER if dtype.is_numeric() or dtype == nw.Boolean else kind_of(self.labels(j))

    def numbers(self, j: int) -> Array:
        import narwhals as nw

        column = self._columns[j]
        if column.dtype in (nw.Decimal, nw.Int128, nw.UInt128):
            column = column.cast(nw.Float64)
        elif column.dtype == nw.Boolean:
            column = column.cast(nw.Int8)
        return as_numbers(column.to_numpy())

    def labels(self, j: int) -> Any:
        return self._columns[j].to_arrow()

    def take(self, rows: Ints) -> Any:
        return self._filter(self._marked(rows))

    def subset(self, rows: Ints | slice) -> Table:
        if isinstance(rows, slice):
            return _Rows(NarwhalsTable(self._wrapped[rows].to_native()), self)
        return _Rows(type(self)(self.take(rows)), self)

    def drop(self, rows: Ints) -> Any:
        return self._filter(~self._marked(rows))

    def _marked(self, rows: Ints) -> NDArray[np.bool_]:
        mask = np.zeros(self.n_rows, dtype=bool)
        mask[rows] = True
        return mask

    def _filter(self, mask: NDArray[np.bool_]) -> Any:
        # Arrow filters chunk by chunk, but joins the chunks to take rows, which fails past 2 GB.
        import narwhals as nw

        marked = nw.new_series("", mask, backend=self._wrapped.implementation)
        return self._wrapped.filter(marked).to_native()


class ArrowChunkTable(NarwhalsTable):
    """A RecordBatch or an Array, which narwhals knows only as part of a Table or a ChunkedArray."""

    def __init__(self, data: Any) -> None:
        import pyarrow as pa

        super().__init__(pa.chunked_array([data]) if isinstance(data, pa.Array) else pa.table(data))
        self.data = data

    def _filter(self, mask: NDArray[np.bool_]) -> Any:
        return self.data.filter(mask)
