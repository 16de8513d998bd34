"""Which `Table` stands for the caller's container."""

import os
import sys
from typing import Any

import numpy as np
from array_api_compat import is_array_api_obj, is_torch_array

from .._core.errors import option
from .arrays import ArrayTable, RecordTable
from .frames import ArrowChunkTable, NarwhalsTable, PandasTable
from .matrices import DenseTable, SparseTable
from .table import Table
from .views import View

# With rows this long, a column read alone meets a new page of memory every few values.
WIDE_ROW_BYTES = 256


def as_table(data: Any, use_rep: str | None = None, layer: str | None = None) -> Table:
    if _is_a(data, "anndata", "AnnData"):
        from .annotated import AnnDataTable

        return AnnDataTable(data, use_rep, layer)
    for name, value, slot in (("use_rep", use_rep, "obsm"), ("layer", layer, "layers")):
        if value is not None:
            raise ValueError(
                f"{option(name)} names an entry of an AnnData's {slot}, but data is a "
                f"{type(data).__name__}. Leave it out, and choose what is compared with "
                f"{option('columns')}."
            )
    if isinstance(data, Table):
        return data
    if _is_a(data, "pandas", "DataFrame", "Series"):
        return PandasTable(data)
    if _is_a(data, "pyarrow", "RecordBatch", "Array"):
        return ArrowChunkTable(data)
    if _is_a(data, "scipy.sparse", "sparray", "spmatrix"):
        if data.ndim != 2:
            raise ValueError(f"Sparse data must be rows by columns, not of shape {data.shape}.")
        return SparseTable(data)
    if _is_a(data, "polars", "LazyFrame") or _is_a(data, "pyarrow.dataset", "Dataset"):
        from .lazy import DatasetTable, PolarsLazyTable

        return PolarsLazyTable(data) if _is_a(data, "polars", "LazyFrame") else DatasetTable(data)
    if _is_a(data, "dask.dataframe", "DataFrame", "Series"):
        from .dask_tables import DaskFrameTable

        return DaskFrameTable(data)
    if isinstance(data, list | tuple | range):
        data = np.asarray(data)
    is_array = isinstance(data, np.ndarray) or is_array_api_obj(data)
    return _array_table(data) if is_array else _frame_table(data)


def blank(n_rows: int) -> View:
    """Rows with no columns."""
    return View(ArrayTable(np.empty((n_rows, 0))), [])


def _is_a(data: Any, module: str, *types: str) -> bool:
    """Imports nothing: the caller cannot hold an object of a library that is not yet imported."""
    return isinstance(data, tuple(getattr(sys.modules.get(module), name, ()) for name in types))


def _array_table(data: Any) -> Table:
    if data.ndim not in (1, 2):
        raise ValueError(f"data has {data.ndim} dimensions. Pass one column, or rows by columns.")
    if is_torch_array(data) and data.layout != sys.modules["torch"].strided:
        raise TypeError("data is a sparse tensor. Pass a SciPy sparse matrix, or data.to_dense().")
    if _is_a(data, "dask.array", "Array"):
        from .dask_tables import DaskArrayTable

        return DaskArrayTable(data)
    if not isinstance(data, np.ndarray):
        return ArrayTable(data)
    if data.dtype.names and data.ndim == 1:
        return RecordTable(data)
    plain = type(data) in (np.ndarray, np.memmap) and data.dtype.kind in "biuf"
    if plain and data.ndim == 2 and abs(data.strides[0]) >= WIDE_ROW_BYTES:
        return DenseTable(data)
    return ArrayTable(data)


def _frame_table(data: Any) -> Table:
    import narwhals as nw

    if isinstance(data, str | os.PathLike):
        raise TypeError(
            f"data must be a table in memory. For the file {data}, use downsample_file."
        )
    wrapped = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError(
            "Of lazy frames, only those of Polars and Dask are read. Collect this one, or write it "
            "to Parquet and pass a PyArrow dataset."
        )
    if not isinstance(wrapped, nw.DataFrame | nw.Series):
        raise TypeError(
            "data must be an array, a data frame, a SciPy sparse matrix or an AnnData, "
            f"not {type(data).__name__}."
        )
    return NarwhalsTable(data)
