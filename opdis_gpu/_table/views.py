"""Tables that are made from another: a view of it, or a copy in memory."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array, Ints, to_host
from . import kinds
from .kinds import Kind, narrowed
from .matrices import MatrixTable
from .table import Table


class Pick(NamedTuple):
    """A column of a table or of its annotations, or one component of a column of vectors."""

    name: Hashable
    j: int
    annotation: bool = False
    component: int | None = None


def picks_of(table: Table, annotation: bool = False) -> list[Pick]:
    """Pick all columns of a table. `annotation` tells that it is another's annotations."""
    return [Pick(name, j, annotation) for j, name in enumerate(table.names)]


class View(Table):
    """Some columns and rows of `base`. `take` still gives whole rows, in the base's container.

    `rows` may be a function, which is called when they are first needed.
    `annotations` replace the base's. A view that picks any of them has none apart from its columns.
    `kind` overrules the base's kinds, for a base that is one piece of a larger table.
    With `from_file`, labels are spelled as text.
    """

    def __init__(
        self,
        base: Table,
        picks: Sequence[Pick] | None = None,
        rows: Ints | slice | Callable[[], Ints] | None = None,
        annotations: Table | None = None,
        kind: Callable[[int], Kind] | None = None,
        from_file: bool = False,
    ) -> None:
        self.picks, self._annotations, self._kind = picks, annotations, kind
        self._rows = np.r_[rows] if isinstance(rows, slice) else rows
        self.names = base.names if picks is None else [pick.name for pick in picks]
        self.aliases, self.from_file = base.aliases, from_file or base.from_file
        self.base, self.gpu, self.filled = base, base.gpu, base.filled
        self.streamed = base.streamed and rows is None
        self._matrices: dict[tuple[int, bool], Table] = {}

    @property
    def rows(self) -> Any:
        """The positions of its rows in the base, or None if it has all."""
        if callable(self._rows):  # not a cached_property, whose lock would block the scan's threads
            self._rows = self._rows()
        return self._rows

    @property
    def n_rows(self) -> int:  # type: ignore[override]
        return self.base.n_rows if self.rows is None else len(self.rows)

    @property
    def annotations(self) -> Table:
        if self._annotations:
            return self._annotations
        inner = self.base.annotations
        if inner is self.base or any(pick.annotation for pick in self.picks or ()):
            return self
        return View(inner, rows=self.rows)

    def _origin(self, j: int) -> tuple[Table, int]:
        """Return the table that holds a column, and its position there."""
        if self.picks is None:
            return self.base, j
        _, k, annotation, component = self.picks[j]
        table = self.base.annotations if annotation else self.base
        if component is None:
            return table, k
        if (k, annotation) not in self._matrices:
            matrix = table.numbers(k)
            if not (matrix.ndim == 2 and matrix.shape[1]):  # none of these rows has a list
                return MatrixTable(np.full((table.n_rows, 1), np.nan)), 0
            self._matrices[k, annotation] = MatrixTable(matrix)
        return self._matrices[k, annotation], component

    def kind(self, j: int) -> Kind:
        if self._kind:
            return self._kind(j)
        if self.picks and self.picks[j].component is not None:
            return Kind.NUMBER
        table, k = self._origin(j)
        return table.kind(k)

    def role(self, j: int) -> str | None:
        table, k = self._origin(j)
        return table.role(k)

    def labels(self, j: int) -> Any:
        table, k = self._origin(j)
        labels = narrowed(table.labels(k), self.rows)
        if table.from_file or not self.from_file or self.kind(j) is Kind.VECTOR:
            return labels
        return kinds.text_labels(labels)

    def numbers(self, j: int) -> Array:
        table, k = self._origin(j)
        if table.kind(k) is self.kind(j):
            return narrowed(table.numbers(k), self.rows)
        import pandas as pd

        cells = kinds.as_series(self.labels(j))  # which are usually all missing
        return pd.to_numeric(cells.astype(object), errors="coerce").to_numpy(float)

    def _base_rows(self, rows: Any) -> Any:
        return rows if self.rows is None else self.rows[rows]

    def base_columns(self, columns: Sequence[int]) -> Sequence[int]:
        """Return the base's own columns that these are read from."""
        if self.picks is None:
            return columns
        picks = (self.picks[j] for j in columns)
        return list(dict.fromkeys(pick.j for pick in picks if not pick.annotation))

    def take(self, rows: Ints) -> Any:
        return self.base.take(self._base_rows(rows))

    def notes_on(self, columns: Sequence[int]) -> list[str]:
        return self.base.notes_on(self.base_columns(columns))

    def expect(self, columns: Sequence[int], threads: int = 0) -> None:
        self.base.expect(self.base_columns(columns), threads if self._rows is None else 0)

    def _of(self, piece: Table, rows: Any) -> "View":
        """Apply this view to one batch of the base, which holds these of the view's rows."""
        annotations = self._annotations and self._annotations.subset(rows)
        return View(piece, self.picks, None, annotations, self._kind, self.from_file)

    def of_each(self, pieces: Iterable[Table]) -> Iterator[Table]:
        """Yield the same view of each of consecutive pieces of the base."""
        rows = slice(0, 0)
        for piece in pieces:
            if self._annotations:  # otherwise a lazy piece need not be counted
                rows = slice(rows.stop, rows.stop + piece.n_rows)
            yield self._of(piece, rows)

    def subset(self, rows: Ints | slice) -> Table:
        return self._of(self.base.subset(self._base_rows(rows)), rows)

    def batches(self, columns: Sequence[int]) -> Iterator[Table]:
        if self.rows is not None:
            return super().batches(columns)
        return self.of_each(self.base.batches(self.base_columns(columns)))

    def partitions(self) -> Sequence[Table]:
        return [self] if self.rows is not None else list(self.of_each(self.base.partitions()))


class _AddedLabels(Table):
    """Columns of text labels. Each is given as one label for all rows, or as an Arrow array."""

    from_file = True

    def __init__(self, columns: Mapping[Hashable, Any], n_rows: int) -> None:
        self.columns, self.names, self.n_rows = columns, [*columns], n_rows

    def kind(self, j: int) -> Kind:
        return Kind.CATEGORY

    def role(self, j: int) -> str:
        return "added"

    def labels(self, j: int) -> Any:
        if not kinds.is_arrow(labels := self.columns[self.names[j]]):
            return kinds.text_labels([labels]).take(np.zeros(self.n_rows, np.int8))
        return kinds.text_labels(labels)

    def subset(self, rows: Ints | slice) -> Table:
        own = {k: narrowed(x, rows) if kinds.is_arrow(x) else x for k, x in self.columns.items()}
        return _AddedLabels(own, rows.stop - rows.start if isinstance(rows, slice) else len(rows))


def with_labels(table: Table, added: Mapping[Any, Any]) -> Table:
    """Add columns of text labels to a table's annotations, replacing any of the same name."""
    if not added:
        return table
    if table.annotations is not table:
        return View(table, annotations=with_labels(table.annotations, added))
    labels = _AddedLabels(added, table.n_rows)
    picks = {pick.name: pick for pick in picks_of(table) + picks_of(labels, True)}
    return View(View(table, annotations=labels), [*picks.values()])


def reordered(table: Table, names: Iterable[Hashable], annotations: Table | None = None) -> View:
    """Return the columns of these names, from among a table's own or else its annotations."""
    known = {pick.name: pick for pick in picks_of(table.annotations, True) + picks_of(table)}
    return View(table, [known[name] for name in names], annotations=annotations)


class InMemoryTable(Table):
    """A copy of a table's values as they are compared. It can be pickled.

    With `only`, it holds nothing but those columns' numbers and codes, on the host.
    """

    def __init__(self, table: Table, only: Sequence[int] | None = None, threads: int = 1) -> None:
        columns = range(len(table.names)) if only is None else only
        self._kinds = {j: table.kind(j) for j in columns}
        self.names = [name if j in self._kinds else None for j, name in enumerate(table.names)]
        self.n_rows, self.filled, self.from_file = table.n_rows, table.filled, table.from_file
        table.expect(columns, threads)
        if only is None:
            self.aliases, self.gpu = table.aliases, table.gpu
        self._columns = {j: self._copied(table, j, only is None) for j in columns}

    def _copied(self, table: Table, j: int, with_labels: bool) -> Any:
        if with_labels and self._kinds[j] is Kind.CATEGORY:
            return kinds.as_categorical(table.labels(j))
        values = table.column(j) if self.gpu is not None else to_host(table.column(j))
        if self.filled >= 0.25:
            return values
        from pandas.arrays import SparseArray

        return SparseArray(values, fill_value=values.dtype.type(0))

    def kind(self, j: int) -> Kind:
        return self._kinds.get(j, Kind.OTHER)

    def role(self, j: int) -> None:
        return None

    def labels(self, j: int) -> Any:
        return self._columns[j]

    def numbers(self, j: int) -> Array:
        return kinds.as_numbers(self._columns[j])

    def subset(self, rows: Ints | slice) -> Table:
        return View(self, rows=rows)
