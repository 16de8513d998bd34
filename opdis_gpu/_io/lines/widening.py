"""One type for a column whose blocks were each typed alone."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from ..cells.table import CellTable
from ..source import as_text, common_type, has_huge


def widest(tables: Iterable[pa.Table]) -> dict[str, pa.DataType]:
    types: dict[str, pa.DataType] = {}
    long = set()  # columns with an integer that a float would round
    for table in tables:
        for name, column in zip(table.column_names, table.columns, strict=True):
            if pa.types.is_integer(column.type) and has_huge(column):
                long.add(name)
            if name not in types:
                types[name] = column.type
            elif column.type != types[name] and column.null_count < len(column):
                types[name] = common_type([types[name], column.type], pa.string())
    return types | {name: pa.string() for name in long if pa.types.is_floating(types[name])}


def widened(block: CellTable, table: pa.Table, name: str, kind: pa.DataType) -> Any:
    if name not in table.column_names or table[name].null_count == table.num_rows:
        return pa.nulls(table.num_rows, kind)
    if kind != pa.string() or table[name].type == kind:
        return table[name].cast(kind, safe=False)
    j = block.position.get(name)
    return as_text(table[name] if j is None else block.labels(j)).cast(kind)
