"""`as_table`, which wraps any container that a caller may pass."""

import os
from typing import Any

import numpy as np
from array_api_compat import is_array_api_obj

from .._core.messages import option
from .eager import eager_table
from .frames import is_frame
from .kinds import is_a
from .table import Table


def as_table(data: Any, use_rep: str | None = None, layer: str | None = None) -> Table:
    """Wrap a container as a table. Sorting a frame in place afterwards does not affect it."""
    if is_a(data, "anndata", "AnnData"):
        from .annotated import AnnDataSource

        return AnnDataSource(data, use_rep, layer, as_table).table
    for name, value, slot in (("use_rep", use_rep, "obsm"), ("layer", layer, "layers")):
        if value is not None:
            raise ValueError(
                f"{option(name)} names an entry of an AnnData's {slot}, but data is a "
                f"{type(data).__name__}. Leave it out, and choose what is compared with "
                f"{option('columns')}."
            )
    if isinstance(data, list | tuple | range) or is_a(data, "datasets", "Column"):
        data = np.asarray(data[:])
    if isinstance(data, str | os.PathLike):
        raise TypeError(
            f"data must be a table in memory. For the file {data}, use downsample_file."
        )
    if (isinstance(data, np.ndarray) or is_array_api_obj(data)) and data.ndim not in (1, 2):
        raise ValueError(f"data has {data.ndim} dimensions. Pass one column, or rows by columns.")
    if is_a(data, "dask.array", "Array") or is_a(data, "dask.dataframe", "DataFrame", "Series"):
        from .dask_tables import DaskSource

        return DaskSource(data).table
    if is_a(data, "polars", "LazyFrame") or is_a(data, "pyarrow.dataset", "Dataset"):
        from .lazy import DatasetSource, PolarsSource

        return (PolarsSource if is_a(data, "polars", "LazyFrame") else DatasetSource)(data).table
    if is_a(data, "datasets", "DatasetDict", "IterableDataset", "IterableDatasetDict"):
        raise TypeError(
            f"data is a {type(data).__name__}. Pass one split, such as data['train'], of a dataset "
            "that was loaded without streaming."
        )
    if is_a(data, "datasets", "Dataset"):
        from .streams import HuggingFaceTable

        return HuggingFaceTable(data)
    if is_a(data, "pandas", "DataFrame", "Series"):
        data = data.copy(deep=False)
    elif is_a(data, "polars", "DataFrame", "Series"):
        data = data.clone()
    elif hasattr(data, "__arrow_c_stream__") and not is_frame(data):
        from .streams import stream_table

        return stream_table(data)
    return eager_table(data)
