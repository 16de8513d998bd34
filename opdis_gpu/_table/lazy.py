"""Tables that a query gives batch by batch: a Polars LazyFrame, and a PyArrow dataset."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._core.arrays import Array, Ints
from .containers import as_table, blank
from .kinds import Kind
from .table import BATCH_ROWS, HEAD_ROWS, Table, rows_within
from .views import Concat


class Projection(Table):
    """Rows in memory, under the names and kinds of a wider table. `data` holds `columns` alone."""

    def __init__(
        self,
        names: Sequence[Hashable],
        each_kind: Sequence[Kind],
        columns: Sequence[int],
        data: Table,
    ) -> None:
        self.names, self.n_rows, self._kinds, self._data = names, data.n_rows, each_kind, data
        self._places = {j: place for place, j in enumerate(columns)}

    def kind(self, j: int) -> Kind:
        return self._kinds[j]

    def numbers(self, j: int) -> Array:
        return self._data.numbers(self._places[j])

    def labels(self, j: int) -> Any:
        return self._data.labels(self._places[j])

    def take(self, rows: Ints) -> Any:
        return self._data.take(rows)

    def subset(self, rows: Ints | slice) -> Table:
        return Projection(self.names, self._kinds, [*self._places], self._data.subset(rows))


class LazyTable(Table):
    streamed = True

    def __init__(self, data: Any) -> None:
        self.data = data
        self.names = self.head.names
        self._kinds = [self.head.kind(j) for j in range(len(self.names))]

    @abstractmethod
    def _first(self, n_rows: int) -> Any:
        """At most that many rows, in a container in memory."""

    @abstractmethod
    def _count(self) -> int: ...

    @abstractmethod
    def _pieces(self, columns: Sequence[int]) -> Iterator[Any]:
        """At least one column, of consecutive rows, in containers in memory."""

    @abstractmethod
    def joined(self, pieces: Sequence[Any]) -> Any:
        """One container in memory, from several."""

    @cached_property
    def head(self) -> Table:
        return as_table(self._first(HEAD_ROWS))

    @cached_property
    def n_rows(self) -> int:  # type: ignore[override]
        return self._count()

    def _part(self, data: Any) -> Self:
        """The same columns, of other rows."""
        part = copy(self)
        vars(part).pop("n_rows", None)
        part.data = data
        return part

    def kind(self, j: int) -> Kind:
        return self._kinds[j]

    def batches(self, columns: Sequence[int]) -> Iterator[Table]:
        pieces = map(as_table, self._pieces(columns)) if columns else [blank(self.n_rows)]
        for piece in pieces:
            whole = Projection(self.names, self._kinds, columns, piece)
            yield from whole.batches(columns) if piece.n_rows > BATCH_ROWS else [whole]

    def _whole(self, j: int) -> Table:
        pieces = [batch for batch in self.batches([j]) if batch.n_rows]
        return Concat(pieces) if pieces else self.head

    def numbers(self, j: int) -> Array:
        return self._whole(j).numbers(j)

    def labels(self, j: int) -> Any:
        return self._whole(j).labels(j)

    def components(self, j: int) -> Array:
        return self._whole(j).components(j)


class PolarsLazyTable(LazyTable):
    def _first(self, n_rows: int) -> Any:
        return self.data.head(n_rows).collect(engine="streaming")

    def _count(self) -> int:
        import polars as pl

        return int(self.data.select(pl.len()).collect(engine="streaming").item())

    def _pieces(self, columns: Sequence[int]) -> Iterator[Any]:
        import polars as pl

        yield from self.data.select(pl.nth(columns)).collect_batches(chunk_size=BATCH_ROWS)

    def joined(self, pieces: Sequence[Any]) -> Any:
        import polars as pl

        return pl.concat(pieces)

    def take(self, rows: Ints) -> Any:
        return self._filter(rows, True).collect(engine="streaming")

    def drop(self, rows: Ints) -> Any:
        return self._filter(rows, False)

    def _filter(self, rows: Ints, among: bool) -> Any:
        import polars as pl

        name = "_" * (1 + max(len(str(name)) for name in self.names))  # which no column has
        listed = pl.col(name).is_in(pl.Series(rows, dtype=pl.get_index_type()).implode())
        return self.data.with_row_index(name).filter(listed if among else ~listed).drop(name)


class DatasetTable(LazyTable):
    def _first(self, n_rows: int) -> Any:
        return self._scanner(None).head(n_rows)

    def _count(self) -> int:
        return int(self.data.count_rows())

    def _scanner(self, names: list[Hashable] | None) -> Any:
        """By default, Arrow reads many files ahead, and holds each Parquet file whole."""
        import pyarrow.dataset as ds

        is_parquet = isinstance(getattr(self.data, "format", None), ds.ParquetFileFormat)
        return self.data.scanner(
            columns=names,
            batch_size=BATCH_ROWS,
            batch_readahead=2,
            fragment_readahead=1,
            fragment_scan_options=ds.ParquetFragmentScanOptions(pre_buffer=False)
            if is_parquet
            else None,
        )

    def _pieces(self, columns: Sequence[int]) -> Iterator[Any]:
        import pyarrow as pa

        for part in self.partitions():
            yield from map(pa.table, part._scanner([self.names[j] for j in columns]).to_batches())

    def partitions(self) -> Sequence[Self]:
        import pyarrow.dataset as ds

        if not isinstance(data := self.data, ds.FileSystemDataset):
            return [self]
        try:
            files = data.get_fragments()
        except ValueError:  # a filtered dataset does not give them
            return [self]
        about = data.schema, data.format, data.filesystem
        return [self._part(ds.FileSystemDataset([file], *about)) for file in files]

    def joined(self, pieces: Sequence[Any]) -> Any:
        import pyarrow as pa

        return pa.concat_tables(pieces)

    def take(self, rows: Ints) -> Any:
        return self.joined([*self._filtered(rows, True)])

    def drop(self, rows: Ints) -> Any:
        """A dataset cannot leave out rows by position, so this is a scanner."""
        import pyarrow.dataset as ds

        batches = (batch for table in self._filtered(rows, False) for batch in table.to_batches())
        return ds.Scanner.from_batches(batches, schema=self.data.schema)

    def _filtered(self, rows: Ints, among: bool) -> Iterator[Any]:
        yield self.data.schema.empty_table()
        start = 0
        for table in self._pieces(range(len(self.names))):
            listed = np.zeros(table.num_rows, dtype=bool)
            listed[rows_within(rows, start, listed.size)] = True
            start += listed.size
            yield table.filter(listed == among)
