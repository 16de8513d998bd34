"""Data frames and single columns: those of pandas and PyArrow, and the others through narwhals."""

from typing import Any

import numpy as np

from .._core.arrays import Ints
from .kinds import Kind, is_a, kind_of, plain_layout
from .table import Table
from .views import View


class FrameTable(Table):
    """A frame, or one column.

    pandas and PyArrow do not go through narwhals, which refuses a frame that repeats a name.
    """

    def __init__(self, data: Any) -> None:
        self._kinds: dict[int, Kind] = {}
        self._is_pandas, self._wrapped = is_a(data, "pandas", "DataFrame", "Series"), None
        if self._is_pandas:
            frame = data.to_frame() if data.ndim == 1 else data
            self.names, self._columns = frame.columns.tolist(), [c for _, c in frame.items()]
        elif is_a(data, "pyarrow", "Table", "RecordBatch", "Array", "ChunkedArray"):
            self.names = getattr(data, "column_names", [0])
            self._columns = getattr(data, "columns", [data])
        else:
            self._wrapped, self.names, self._columns = _through_narwhals(data)
        self.data, self.n_rows = data, len(data)

    def kind(self, j: int) -> Kind:
        if j not in self._kinds:
            self._kinds[j] = kind_of(self.labels(j))
        return self._kinds[j]

    def labels(self, j: int) -> Any:
        return self._columns[j] if self._wrapped is None else self._columns[j].to_arrow()

    def take(self, rows: Ints) -> Any:
        if self._is_pandas:
            return self.data.take(rows)
        if self._wrapped is not None:
            return self._wrapped[rows].to_native()
        # To take rows Arrow would join each column's chunks, which fails past 2 GB.
        mask = np.zeros(self.n_rows, dtype=bool)
        mask[rows] = True
        try:
            return self.data.filter(mask)
        except NotImplementedError:
            columns = [_filtered(c, mask) for c in self._columns]
            schema = getattr(self.data, "schema", None)
            return columns[0] if schema is None else self.data.from_arrays(columns, schema=schema)

    def subset(self, rows: Ints | slice) -> Table:
        data = (
            getattr(self.data, "iloc", self.data)[rows]
            if isinstance(rows, slice)
            else self.take(rows)
        )
        return View(FrameTable(data), kind=self.kind)


def _filtered(column: Any, mask: Any) -> Any:
    """Filter an Arrow column in any layout, and keep that layout."""
    from pyarrow import compute

    kept = plain_layout(column).filter(mask)
    if hasattr(kind := column.type, "run_end_type"):
        return compute.run_end_encode(kept, run_end_type=kind.run_end_type)
    return kept.cast(kind)


def is_frame(data: Any) -> bool:
    """Tell whether this is a frame or a column in memory, of a library that can take its rows."""
    import narwhals as nw

    wrapped = nw.from_native(data, allow_series=True, pass_through=True)
    return isinstance(wrapped, nw.DataFrame | nw.Series) or is_a(data, "pyarrow", "RecordBatch")


def _through_narwhals(data: Any) -> tuple[Any, list[Any], list[Any]]:
    """Return a container as narwhals wraps it, with its columns' names and its columns."""
    import narwhals as nw

    wrapped = nw.from_native(data, allow_series=True, pass_through=True)
    if not isinstance(wrapped, nw.DataFrame | nw.Series):
        raise TypeError(
            "data must be an array, a data frame, an Arrow stream, a SciPy sparse matrix, an "
            f"AnnData or a Hugging Face dataset, not {type(data).__name__}."
        )
    is_column = isinstance(wrapped, nw.Series)
    columns = [wrapped] if is_column else list(wrapped.iter_columns())
    return (
        wrapped,
        [0 if is_column and not c.name else c.name for c in columns],
        [c.cast(nw.Float64) if c.dtype in (nw.Int128, nw.UInt128) else c for c in columns],
    )
