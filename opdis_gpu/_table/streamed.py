"""Anything that yields batches, as a table: a file's reader, a lazy query or an AnnData."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from .._core.arrays import Array, Ints
from .concat import joined_labels, joined_numbers
from .eager import blank, eager_table
from .kinds import Kind
from .table import BATCH_ROWS, Table
from .views import Pick, View


class Source:
    """Something that yields its rows in batches. `table` presents it to the rest of the package."""

    names: Sequence[Hashable]
    n_rows: int
    streamed = False  # if not, there is one batch, which stays in memory
    from_file = False
    aliases: Mapping[str, Hashable] = {}
    gpu: int | None = None
    filled = 1.0
    annotations: Table | None = None  # of all rows, if class columns are not among `names`
    head: Table | None = None  # the first HEAD_ROWS rows, if they are at hand
    # By position: why a column is not compared, or None if it is, whatever its name suggests.
    roles: Mapping[int, str | None] = {}
    column_notes: Mapping[int, str] = {}  # what to tell the user if a column is compared

    def kind(self, j: int) -> Kind:
        """Tell what a column holds, in all batches."""
        return self.loaded.kind(j)

    def role(self, j: int) -> str | None:
        """Tell why a column is not compared, if the source knows."""
        return self.roles.get(j)

    def batches(self, columns: Sequence[int]) -> Iterator[Any]:
        """Yield consecutive rows: containers that hold just these columns, or else `Batch`es."""
        raise NotImplementedError

    def partitions(self) -> Sequence[Self]:
        """Return sources for consecutive rows, which other machines can read."""
        return [self]

    def take(self, rows: Ints) -> Any:
        """Return some rows in memory."""
        raise NotImplementedError

    def drop(self, rows: Ints) -> Any:
        """Return all other rows, which may be lazy."""
        raise NotImplementedError

    def joined(self, pieces: Sequence[Any]) -> Any:
        """Join rows that were taken from batches into what `take` returns."""
        raise NotImplementedError

    def advice(self, n_compared: int) -> str | None:
        """Return what to tell the user before so many columns are compared."""
        return None

    @cached_property
    def table(self) -> "StreamedTable":
        return StreamedTable(self)

    @cached_property
    def loaded(self) -> Table:
        """The one batch of a source that is not streamed."""
        return eager_table(next(self.batches(range(len(self.names)))))

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("table", "loaded", "head")}


@dataclass(eq=False)
class Batch(Table):
    """A batch whose columns are converted only when read. It has all the source's names."""

    source: Source
    n_rows: int
    cells: Callable[[int], Any]  # gives a column as it is stored
    values: Callable[[int], Array] | None = None  # and its numbers, if those are not the cells' own
    narrow: Callable[[Any], Table] | None = None  # makes the batch of some rows, if that is quicker
    typed: Any = None  # gives a column as `Reader.typed` describes it

    def __post_init__(self) -> None:
        self.names = self.source.names

    def kind(self, j: int) -> Kind:
        return self.source.kind(j)

    def labels(self, j: int) -> Any:
        return self.cells(j)

    def numbers(self, j: int) -> Array:
        if self.values is None or self.kind(j) is Kind.VECTOR:
            return super().numbers(j)
        return self.values(j)

    def subset(self, rows: Ints | slice) -> Table:
        return self.narrow(rows) if self.narrow else View(self, rows=rows)


def placed(names: Sequence[Hashable], columns: Sequence[int]) -> list[Pick]:
    """Pick all `names` from a container that holds just `columns`. Reading any other fails."""
    places = {j: place for place, j in enumerate(columns)}
    return [Pick(name, places.get(j, len(columns))) for j, name in enumerate(names)]


class StreamedTable(Table):
    """A `Source` as a table. If the source is streamed, each use of a column reads it again."""

    def __init__(self, source: Source) -> None:
        self.source, self.names, self.aliases = source, source.names, source.aliases
        self.streamed, self.from_file = source.streamed, source.from_file
        self.gpu, self.filled = source.gpu, source.filled
        self._annotations = source.annotations and View(
            source.annotations, from_file=self.from_file
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.source,)

    @property
    def n_rows(self) -> int:  # type: ignore[override]
        return self.source.n_rows

    @property
    def annotations(self) -> Table:
        return self._annotations or self

    def kind(self, j: int) -> Kind:
        return self.source.kind(j)

    def role(self, j: int) -> str | None:
        role = self.source.role(j)
        return role if role or j in self.source.roles else super().role(j)

    def notes_on(self, columns: Sequence[int]) -> list[str]:
        notes = [self.source.advice(len(columns)), *map(self.source.column_notes.get, columns)]
        return list(filter(None, notes))

    def _named(self, pieces: Iterable[Table], columns: Sequence[int]) -> Iterator[Table]:
        """Give consecutive batches this table's names, kinds and annotations."""
        picks = placed(self.names, columns)
        whole = View(self, annotations=self._annotations, kind=self.kind)
        return whole.of_each(x if isinstance(x, Batch) else View(x, picks) for x in pieces)

    @cached_property
    def _loaded(self) -> Table:
        return next(self._named([self.source.loaded], range(len(self.names))))

    def labels(self, j: int) -> Any:
        return joined_labels(self.batches([j]), j) if self.streamed else self._loaded.labels(j)

    def numbers(self, j: int) -> Array:
        return joined_numbers(self.batches([j]), j) if self.streamed else self._loaded.numbers(j)

    def expect(self, columns: Sequence[int], threads: int = 0) -> None:
        if columns and not self.streamed:
            self._loaded.expect(columns, threads)

    def subset(self, rows: Ints | slice) -> Table:
        return View(self, rows=rows) if self.streamed else self._loaded.subset(rows)

    def take(self, rows: Ints) -> Any:
        return self.source.take(rows)

    def drop(self, rows: Ints) -> Any:
        return self.source.drop(rows)

    def batches(self, columns: Sequence[int]) -> Iterator[Table]:
        if columns and not self.streamed:
            yield from self._loaded.batches(columns)
            return
        pieces = self.source.batches(columns) if columns else [blank(self.n_rows)]
        for piece in self._named(map(eager_table, pieces), columns):
            yield from Table.batches(piece, columns) if piece.n_rows > BATCH_ROWS else [piece]

    def first_rows(self, columns: Sequence[int]) -> Iterator[Table]:
        return iter([self.source.head]) if self.source.head else super().first_rows(columns)

    def partitions(self) -> Sequence[Table]:
        return [part.table for part in self.source.partitions()] if self.streamed else [self]
