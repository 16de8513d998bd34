"""Parquet files. The schema and its metadata are kept."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from .._core.arrays import Ints
from .source import Source


def read(path: Path, class_column: str | None) -> Source:
    with pq.ParquetFile(path) as file:
        table = file.read()
    values = table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
    # A stored pandas index names rows; it is no measurement.
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    values = values.drop(columns=[n for n in index if isinstance(n, str) and n != class_column])
    decimals = {field.name: "float64" for field in table.schema if pa.types.is_decimal(field.type)}
    values = values.astype({name: to for name, to in decimals.items() if name in values})
    return Source(values, typed=table, cells=table)


def write(source: Source, rows: Ints, path: Path) -> None:
    pq.write_table(source.typed.take(rows), path)
