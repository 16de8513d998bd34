"""Several tables as one, such as pooled files."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .._core.arrays import Array, Ints, to_host
from . import kinds
from .kinds import Kind
from .table import Table
from .views import View


class Concat(Table):
    """Tables with the same `names`, one below the other.

    A column that is empty in one takes the others' kind. If kinds still differ, it holds labels.
    """

    def __init__(self, tables: Sequence[Table]) -> None:
        self.tables, first = tables, tables[0]
        self.names, self.from_file = first.names, first.from_file
        self.aliases = dict(set.intersection(*(set(table.aliases.items()) for table in tables)))
        self.filled = max(table.filled for table in tables)
        self.streamed = any(table.streamed for table in tables)

    @cached_property
    def n_rows(self) -> int:  # type: ignore[override]
        return sum(table.n_rows for table in self.tables)

    @cached_property
    def _kinds(self) -> list[Kind]:
        return [self._shared_kind(j) for j in range(len(self.names))]

    def _shared_kind(self, j: int) -> Kind:
        tables = self.tables
        if len({table.kind(j) for table in tables}) > 1:
            tables = [table for table in tables if _has_cells(table, j)] or tables[:1]
        found = {table.kind(j) for table in tables}
        if len(found) > 1:
            return Kind.OTHER if found & {Kind.OTHER, Kind.VECTOR} else Kind.CATEGORY
        if Kind.ORDERED in found:  # a level is compared by its place, on which all must agree
            heads = (head for table in tables for head in table.first_rows([j]) if head.n_rows)
            if len({kinds.levels(head.labels(j)[:1]) for head in heads}) > 1:
                return Kind.CATEGORY
        return found.pop()

    def _alike(self, pieces: Iterable[Table]) -> Iterator[Table]:
        """Give each piece the kinds of the whole."""
        return (View(piece, kind=self._kinds.__getitem__) for piece in pieces)

    def kind(self, j: int) -> Kind:
        return self._kinds[j]

    def role(self, j: int) -> str | None:
        return next(filter(None, (table.role(j) for table in self.tables)), None)

    def numbers(self, j: int) -> Array:
        return joined_numbers(self._alike(self.tables), j)

    def labels(self, j: int) -> Any:
        return joined_labels(self.tables, j)

    def subset(self, rows: Ints | slice) -> Table:
        return View(self, rows=rows)

    def notes_on(self, columns: Sequence[int]) -> list[str]:
        """Return the notes on these columns from the first table that has any."""
        return next(filter(None, (table.notes_on(columns) for table in self.tables)), [])

    def expect(self, columns: Sequence[int], threads: int = 0) -> None:
        for table in self.tables:
            table.expect(columns)

    def batches(self, columns: Sequence[int]) -> Iterator[Table]:
        return self._alike(batch for table in self.tables for batch in table.batches(columns))

    def partitions(self) -> Sequence[Table]:
        return list(self._alike(piece for table in self.tables for piece in table.partitions()))

    @cached_property
    def annotations(self) -> Table:
        inner = [table.annotations for table in self.tables]
        return self if inner[0] is self.tables[0] else Concat(inner)


def _has_cells(table: Table, j: int) -> bool:
    """Tell whether a column has any value that is not missing."""
    return any(kinds.as_series(batch.labels(j)).notna().any() for batch in table.batches([j]))


def joined_numbers(tables: Iterable[Table], j: int) -> Array:
    """Return a column's numbers in consecutive tables, as one array on the host."""
    each = [to_host(t.numbers(j)) for t in tables]
    width = max(values.shape[1:] for values in each)  # a table may have no list at all
    return np.concatenate(
        [x if x.shape[1:] == width else np.full((len(x), *width), np.nan) for x in each]
    )


def joined_labels(tables: Iterable[Table], j: int) -> Any:
    """Return a column's labels in consecutive tables. Equal values are one label."""
    from pandas.api.types import union_categoricals

    return union_categoricals([kinds.as_categorical(table.labels(j)) for table in tables])
