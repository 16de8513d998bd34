"""Files as the driver sees them: with their classes as text, and pooled by their columns' names."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from .._core.arrays import Array, Ints, to_host
from .._core.errors import option
from .._io import buffers
from .._judge.matching import ordered_labels
from .._table import Concat, Kind, Pick, Table, View
from .._table.kinds import as_series
from .labels import text_labels

LABELS = pa.dictionary(pa.int32(), pa.large_string())


@dataclass(frozen=True)
class Frame:
    """How a file's table is presented."""

    classes: Sequence[Hashable] = ()  # its own columns that hold labels
    # Labels from elsewhere. Each column is one label for all rows, or an Arrow array.
    added: Mapping[str, Any] = field(default_factory=dict)
    names: Sequence[Hashable] | None = None  # the order of the columns, if it is not the file's
    annotations: Sequence[Hashable] | None = None  # likewise, where they are a table apart
    spelled: Callable[[Any], Any] = text_labels

    def narrowed(self, rows: Ints | slice) -> "Frame":
        def some(labels: Any) -> Any:
            if not isinstance(labels, pa.ChunkedArray):
                return labels
            return labels[rows] if isinstance(rows, slice) else labels.take(rows)

        return replace(self, added={name: some(labels) for name, labels in self.added.items()})


class Labelled(Table):
    """`base` in a frame. The added columns come last, among the annotations."""

    def __init__(self, base: Table, frame: Frame) -> None:
        self.base, self.frame = base, frame
        in_order = frame.names is None or frame.names == base.names
        self.own = base if in_order else View(base, _picks(base, frame.names or ()))
        self.width = len(self.own.names)
        self.flat = base.annotations is base if frame.names is None else frame.annotations is None
        self.names = [*self.own.names, *frame.added] if self.flat else self.own.names
        self.aliases, self.filled = base.aliases, base.filled
        self.from_file, self.streamed = True, base.streamed

    @cached_property
    def n_rows(self) -> int:  # type: ignore[override]
        return self.base.n_rows

    def kind(self, j: int) -> Kind:
        return self.own.kind(j) if j < self.width else Kind.CATEGORY

    def role(self, j: int) -> str | None:
        return self.own.role(j) if j < self.width else "added"

    def numbers(self, j: int) -> Array:
        return self.own.numbers(j)

    def column(self, j: int) -> Array:
        return self.own.column(j) if j < self.width else super().column(j)

    def components(self, j: int) -> Array:
        return self.own.components(j)

    def is_class(self, j: int) -> bool:
        return j >= self.width or (self.flat and self.names[j] in self.frame.classes)

    def labels(self, j: int) -> Any:
        if j < self.width:
            labels = self.own.labels(j)
            return self.frame.spelled(labels) if self.is_class(j) else labels
        labels = self.frame.added[str(self.names[j])]
        if isinstance(labels, pa.ChunkedArray):
            return self.frame.spelled(labels)
        if labels is None:
            return pa.nulls(self.n_rows, pa.large_string())
        codes = buffers.positions(np.zeros(self.n_rows, np.int64))
        return pa.DictionaryArray.from_arrays(codes, buffers.strings([labels]))

    def take(self, rows: Ints) -> Any:
        return self.base.take(rows)

    def _in_base(self, columns: Sequence[int]) -> Sequence[int]:
        columns = [j for j in columns if j < self.width]
        if not isinstance(self.own, View) or self.own is self.base:
            return columns
        picks = self.own.picks or ()
        return [picks[j].j for j in columns if not picks[j].annotation]

    def expect(self, columns: Sequence[int]) -> None:
        self.base.expect(self._in_base(columns))

    def subset(self, rows: Ints | slice) -> Table:
        return Labelled(self.base.subset(rows), self.frame.narrowed(rows))

    def batches(self, columns: Sequence[int]) -> Iterator[Table]:
        start = 0
        for batch in self.base.batches(self._in_base(columns)):
            yield Labelled(batch, self.frame.narrowed(slice(start, start + batch.n_rows)))
            start += batch.n_rows

    def partitions(self) -> Sequence[Table]:
        if any(isinstance(labels, pa.ChunkedArray) for labels in self.frame.added.values()):
            return [self]
        return [Labelled(part, self.frame) for part in self.base.partitions()]

    @cached_property
    def _apart(self) -> Table:
        frame = replace(self.frame, names=self.frame.annotations, annotations=None)
        return Labelled(self.base.annotations, frame)

    @property
    def annotations(self) -> Table:
        return self if self.flat else self._apart


def _picks(table: Table, names: Sequence[Hashable]) -> list[Pick]:
    """Beside files whose annotations are ordinary columns, all files' are."""
    known = {name: Pick(name, j, True) for j, name in enumerate(table.annotations.names)}
    known |= {name: Pick(name, j) for j, name in enumerate(table.names)}
    return [known[name] for name in names]


class Pooled(Concat):
    """Numbers in one file are not compared with words in another. A blank column is any kind."""

    def __init__(self, parts: Sequence[Table], paths: Sequence[Path]) -> None:
        super().__init__(parts)
        self.paths = paths
        self._kinds: dict[int, Kind] = {}

    def kind(self, j: int) -> Kind:
        if j not in self._kinds:
            kind = self._shared_kind(j)
            self._kinds[j] = self._ordered_kind(j) if kind is Kind.ORDERED else kind
        return self._kinds[j]

    def _ordered_kind(self, j: int) -> Kind:
        """A level is compared by its place, which only files with the same levels agree on."""
        found = {
            tuple(ordered_labels(part, j) or ()): path
            for part, path in zip(self.parts, self.paths, strict=True)
            if part.kind(j) is Kind.ORDERED and part.n_rows
        }
        if len(found) <= 1:
            return Kind.ORDERED
        if self.streamed:  # each batch would still give its own places
            first, second, *_ = found.values()
            raise ValueError(
                f"Column {self.names[j]!r} has other ordered levels in {first} than in {second}. "
                f"Give them the same, or leave it out with {option('exclude')}."
            )
        return Kind.CATEGORY

    def _shared_kind(self, j: int) -> Kind:
        if len({part.kind(j) for part in self.parts}) == 1:
            return self.parts[0].kind(j)
        filled = (pair for pair in zip(self.parts, self.paths, strict=True) if _has(pair[0], j))
        found = {part.kind(j): path for part, path in filled}
        if len(found) == 1:
            return next(iter(found))
        if (numeric := found.pop(Kind.NUMBER, None)) is not None:
            raise ValueError(
                f"Column {self.names[j]!r} holds numbers in {numeric} but not in "
                f"{found.popitem()[1]}. Correct it, or leave it out with {option('exclude')}."
            )
        return super().kind(j)

    def labels(self, j: int) -> Any:
        """Classes are text in every file, which Arrow joins with no step through pandas."""
        if not all(isinstance(part, Labelled) and part.is_class(j) for part in self.parts):
            return super().labels(j)
        pieces = (
            text_labels(part.labels(j)).dictionary_encode().cast(LABELS) for part in self.parts
        )
        return pa.chunked_array([chunk for piece in pieces for chunk in piece.chunks], LABELS)

    def numbers(self, j: int) -> Array:
        kind = self.kind(j)
        return np.concatenate(
            [
                to_host(part.column(j)) if part.kind(j) is kind else np.full(part.n_rows, np.nan)
                for part in self.parts
            ]
        )


def _has(table: Table, j: int) -> bool:
    return bool(as_series(table.labels(j)).notna().any())
