"""Parquet files. The schema, its metadata and the compression are kept."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .._core.arrays import Ints
from . import limits
from .source import Export, Notes, Numbers, Reading, Source, as_labels, as_numbers, pick

CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}  # as they are read, and as they are asked for


class Parquet(Source):
    def __init__(self, path: Path, reading: Reading) -> None:
        with pq.ParquetFile(path) as file:
            about = file.metadata
            groups = [about.row_group(i) for i in range(about.num_row_groups)]
            limits.check_shape(about.num_rows, about.num_columns)
            # A run of equal values takes no room in the file, but does in memory.
            size = max(
                sum(g.total_byte_size for g in groups), 4 * about.num_rows * about.num_columns
            )
            limits.check_bytes(size, limits.MAX_BINARY_BYTES)
            self.data = _with_index(file.read())
        codec = groups[0].column(0).compression if groups and about.num_columns else "SNAPPY"
        self.compression = CODECS.get(codec, codec)
        super().__init__(path, self.data.column_names, self.data.num_rows)
        index = (self.data.schema.pandas_metadata or {}).get("index_columns", [])
        self.row_names = [name for name in self.names if name in index or name in self.row_names]

    def parsed(self, name: str) -> Numbers | None:
        return as_numbers(self.data.column(self.position[name]))

    def text(self, name: str) -> pa.ChunkedArray:
        return as_labels(self.data.column(self.position[name]))

    def table(self, rows: Ints) -> pa.Table:
        return pa.table(pick(self.data, rows).columns, names=self.names)

    def lost_in_export(self) -> Notes:
        keys = set(self.data.schema.metadata or ()) - {b"pandas"}
        return ["Its metadata is not carried over."] * bool(keys)

    def copy(self, rows: Ints, path: Path) -> Notes:
        _save(pick(self.data, rows), path, self.compression)
        return []

    @classmethod
    def pool(cls, parts: Sequence[tuple[Self, Ints]], path: Path) -> Notes | None:
        first = parts[0][0]
        if any(source.data.schema != first.data.schema for source, _ in parts):
            return None
        table = pa.concat_tables(pick(source.data, rows) for source, rows in parts)
        _save(table, path, first.compression)
        others = any(source.lost_in_export() for source, _ in parts[1:])
        return [f"The metadata is that of {first.path.name}."] * others


def write(export: Export, path: Path) -> Notes:
    _save(export.table, path, "SNAPPY")
    return []


def _with_index(table: pa.Table) -> pa.Table:
    """pandas stores evenly spaced keys as a range in the metadata, which fits no subset."""
    about = table.schema.pandas_metadata or {}
    index = next(iter(about.get("index_columns", [])), None)
    if not isinstance(index, dict):
        return table
    name, keys = index["name"], range(index["start"], index["stop"], index["step"])
    if len(keys) != table.num_rows or (name is None and keys == range(table.num_rows)):
        return table
    is_free = isinstance(name, str) and name not in table.column_names
    field = name if is_free else "__index_level_0__"
    about["index_columns"] = [field]
    types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
    about["columns"].append({"name": name, "field_name": field, **types})
    table = table.append_column(field, pa.array(np.arange(keys.start, keys.stop, keys.step)))
    return table.replace_schema_metadata(table.schema.metadata | {b"pandas": json.dumps(about)})


def _save(table: pa.Table, path: Path, compression: str) -> None:
    """A dictionary is written whole, so it must lose the values of the rows that are gone."""
    for j, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type) and not field.type.ordered:
            column = table.column(j).combine_chunks()
            used = pc.unique(column.indices).drop_null().sort()
            codes = pc.index_in(column.indices, used).cast(field.type.index_type)
            pruned = pa.DictionaryArray.from_arrays(codes, column.dictionary.take(used))
            table = table.set_column(j, field, pruned)
    pq.write_table(table, path, compression=compression)
