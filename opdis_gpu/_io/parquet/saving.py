"""Writing tables as one Parquet file."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

GROUP_BYTES = 2**26


def save(tables: Iterable[pa.Table], path: Path, compression: str = "SNAPPY") -> None:
    groups = map(_pruned, _gathered(tables))
    first = next(groups)
    with (
        path.open("wb") as file,
        pq.ParquetWriter(file, first.schema, compression=compression) as writer,
    ):
        for group in chain([first], groups):
            writer.write_table(group)


def _gathered(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """A sample has a few rows of each batch, too few for a row group."""
    held: list[pa.Table] = []
    size = 0
    for table in tables:
        if size >= GROUP_BYTES and table.num_rows:
            yield pa.concat_tables(held)
            held, size = [], 0
        held.append(_pruned(table))
        size += held[-1].nbytes
    yield pa.concat_tables(held)


def _pruned(table: pa.Table) -> pa.Table:
    """A dictionary is written whole, so it must lose the values of the rows that are gone."""
    for j, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type) and not field.type.ordered:
            column = table.column(j).combine_chunks()
            used = pc.unique(column.indices).drop_null().sort()
            codes = pc.index_in(column.indices, used).cast(field.type.index_type)
            pruned = pa.DictionaryArray.from_arrays(codes, column.dictionary.take(used))
            table = table.set_column(j, field, pruned)
    return table
