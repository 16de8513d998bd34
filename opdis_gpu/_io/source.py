"""A table as it was read from a file."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._core.arrays import Ints
from .._core.errors import quoted
from .._table import Kind, Table
from .._table.kinds import ROW_NAMES, kind_of, matrix
from . import buffers
from .nested import dumped, without_nan

Numbers: TypeAlias = NDArray[Any]
Notes: TypeAlias = list[str]  # sentences for the summary


class Source(Table):
    """A table that can also write some of its rows. Its names are text, and differ."""

    from_file = True
    names: list[str]
    extension = ""  # its format's, which the path's own may not tell

    def __init__(self, path: Path, names: Iterable[str], n_rows: int) -> None:
        self.path = path
        self.paths = [path]  # the files that are read
        self.names = unique(names)
        self.n_rows = n_rows
        self.position = {name: j for j, name in enumerate(self.names)}
        self.aliases: dict[str, str] = {}
        self.row_names = [name for name in self.names if ROW_NAMES.fullmatch(name)]
        self.headings: dict[str, str] = {}  # what an export calls a column, if not by its name
        self.notes: Notes = []  # how the file was understood

    def role(self, j: int) -> str | None:
        return "row names" if self.names[j] in self.row_names else super().role(j)

    def take(self, rows: Ints) -> pa.Table:
        return self.table(rows)

    @abstractmethod
    def table(self, rows: Ints) -> pa.Table:
        """Some rows with their types, for another format."""

    def cells(self, rows: Ints) -> pa.Table:
        """The same for a text format, where what was text stays as it was written."""
        return self.table(rows)

    def pieces(self, rows: "Rows", for_text: bool) -> Iterator[pa.Table]:
        """`table` or `cells`, in at least one piece. A streamed file gives one for each batch."""
        yield (self.cells if for_text else self.table)(rows.array())

    def as_exported(self) -> Self:
        """The file with the values that another format would get."""
        return self

    @classmethod
    def check_pool(cls, sources: Sequence[Self]) -> None:
        """Refuse files whose columns of one name mean different things."""

    def beside(self, other: "Source", partner: Mapping[str, str]) -> tuple[Table, Table] | None:
        """This file and another on one scale, or None if they are on one already.

        `partner` maps this file's names to the other's.
        """
        return None

    def lost_in_export(self) -> Notes:
        """What the file holds beyond `table`."""
        return []

    def identifiers(self) -> list[str]:
        """The columns of `annotations` that name the rows."""
        return self.row_names

    def descriptive(self) -> list[str]:
        """The columns of `table` that describe rows, even if they hold numbers."""
        return self.row_names

    def close(self) -> None:
        """Let go of the file."""

    @classmethod
    def rewrite(cls, parts: Sequence["Rows"], path: Path) -> Notes | None:
        """Write rows of files of this format in the same, changing as little else as can be.

        None leaves the job to an export.
        """
        return None


@dataclass(frozen=True)
class Rows:
    """Some rows of a file, on their way into an output."""

    source: Source
    positions: Ints  # ascending
    rest: bool = False  # all rows but those
    # New columns. Each has one value for all rows, or an array with one for each of `positions`.
    added: Mapping[str, Any] = field(default_factory=dict)
    # The `numbers` of some columns at `positions`, which a format need not read again.
    known: Mapping[str, Numbers] = field(default_factory=dict)

    @property
    def count(self) -> int:
        return self.source.n_rows - self.positions.size if self.rest else self.positions.size

    def within(self, start: int, stop: int) -> Ints:
        """Those from row `start` to `stop`, counted from `start`."""
        own = self.positions[slice(*np.searchsorted(self.positions, [start, stop]))] - start
        return np.delete(np.arange(stop - start), own) if self.rest else own

    def array(self) -> Ints:
        return self.within(0, self.source.n_rows)

    def extended(self, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """Consecutive pieces of these rows, with the added columns."""
        done = 0
        for table in tables:
            for name, value in self.added.items():
                if isinstance(value, np.ndarray):
                    column = pa.array(value[done : done + table.num_rows])
                else:
                    kind = pa.string() if value is None else None
                    column = pa.repeat(pa.scalar(value, kind), table.num_rows)
                table = table.append_column(name, column)
            done += table.num_rows
            yield table


@dataclass(frozen=True)
class Export:
    """Rows on their way into another format. Files' columns are matched by name."""

    parts: Sequence[Rows]
    classes: Collection[str] = ()
    for_text: bool = False  # for a text format, where what was text stays as it was written

    @property
    def row_names(self) -> list[str]:
        return self.parts[0].source.identifiers()

    @property
    def annotations(self) -> list[str]:
        """The columns that describe rows, even if they hold numbers."""
        return [*self.parts[0].source.descriptive(), *self.parts[0].added]

    @property
    def count(self) -> int:
        return sum(part.count for part in self.parts)

    @cached_property
    def schema(self) -> pa.Schema:
        """Where the files' types have no common one, it is text."""
        nothing = (replace(part, positions=part.positions[:0], rest=False) for part in self.parts)
        schemas = [next(self._pieces(part)).schema for part in nothing]

        def common(name: str) -> pa.Field:
            types = (schema.field(name).type for schema in schemas)
            return pa.field(name, common_type(types, pa.large_string()))

        return pa.schema(map(common, schemas[0].names))

    def _pieces(self, part: Rows) -> Iterator[pa.Table]:
        pieces = part.source.pieces(part, self.for_text)
        if headings := self.headings:
            pieces = (
                p.rename_columns([headings.get(n, n) for n in p.column_names]) for p in pieces
            )
        return part.extended(pieces)

    @cached_property
    def headings(self) -> dict[str, str]:
        return {n: h for part in reversed(self.parts) for n, h in part.source.headings.items()}

    def batches(self) -> Iterator[pa.Table]:
        """At least one table, all with one schema. Only one at a time need be in memory."""
        pieces = (piece for part in self.parts for piece in self._pieces(part))
        if len(self.parts) == 1:
            yield from pieces
            return
        for piece in pieces:
            yield pa.table([_cast(piece[f.name], f) for f in self.schema], schema=self.schema)

    @cached_property
    def table(self) -> pa.Table:
        return pa.concat_tables(self.batches())

    def numeric(
        self, but: Collection[str] = (), table: pa.Table | None = None
    ) -> tuple[dict[str, Numbers], Notes]:
        """The columns that a format of numbers alone can hold, of one of `batches` or of all."""
        table = self.table if table is None else table
        left_out, kept, text = {*self.row_names, *but}, {}, []
        for name, column in zip(table.column_names, table.columns, strict=True):
            if name not in left_out and (values := as_numbers(column)) is not None:
                kept[name] = values
            elif name not in left_out and kind_of(column) is Kind.VECTOR:
                kept |= {f"{name}[{k}]": values for k, values in enumerate(matrix(column).T)}
            else:
                text.append(name)
        if not kept:
            raise ValueError("This format holds only numbers, and no column does. Choose another.")
        lacks = f"It holds only measurements and other numbers, so it lacks {quoted(text)}."
        return kept, [lacks] if text else []


def as_numbers(column: pa.ChunkedArray) -> Numbers | None:
    if pa.types.is_dictionary(column.type):
        return None  # categories, even if they are called 1 and 2
    kind = pa.types
    exact = kind.is_integer(column.type) or kind.is_boolean(column.type)
    if kind.is_decimal(column.type) or (exact and column.null_count):
        column = column.cast(pa.float64(), safe=False)
    elif not (exact or kind.is_floating(column.type)):
        return None
    if not (column.null_count or kind.is_boolean(column.type)):
        return buffers.numbers(column)
    values: Numbers = column.to_numpy()
    return values


def common_type(types: Iterable[pa.DataType], otherwise: pa.DataType) -> pa.DataType:
    schemas = [pa.schema([("", kind)]) for kind in types]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return otherwise


def has_huge(column: pa.ChunkedArray) -> bool:
    """Whether a number lies where float64 no longer has every integer."""
    ends = pc.min_max(column).as_py().values()
    return any(abs(end or 0) >= 2**53 for end in ends)


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_duration(column.type):  # which Arrow writes as a count with no unit
        spans = [*map(str, column.to_pandas())]
        missing = column.is_null().to_numpy()
        return pa.chunked_array([pa.array(spans, pa.large_string(), mask=missing)])
    try:
        return column.cast(pa.large_string())
    except pa.ArrowException:  # lists, structs and bytes
        return pa.chunked_array([[*map(_spelled, column.to_pylist())]], pa.large_string())


def _spelled(cell: Any) -> str | None:
    if isinstance(cell, list | dict):
        return dumped(without_nan(cell))
    return None if cell is None else str(cell)


def as_labels(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A typed column as labels. NaN is no label."""
    if pa.types.is_floating(column.type):
        column = pa.chunked_array([pa.array(column.to_numpy(), from_pandas=True)])
    return as_text(column)


def pick(table: pa.Table, rows: Ints) -> pa.Table:
    """Unlike `take`, a filter does not first join each column's chunks."""
    mask = np.zeros(table.num_rows, dtype=np.uint8)
    mask[rows] = True
    return table.filter(buffers.array(mask).cast(pa.bool_()))


def unique(names: Iterable[str]) -> list[str]:
    """A repeated name becomes "CD4 (2)"."""
    names = list(names)
    taken, seen, result = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        if seen[name] > 1:
            while f"{name} ({seen[name]})" in taken:
                seen[name] += 1
            name = f"{name} ({seen[name]})"
            taken.add(name)
        result.append(name)
    return result


def _cast(column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    if field.type == pa.large_string():
        return as_text(column)
    try:
        return column.cast(field.type)
    except pa.ArrowInvalid as error:
        raise ValueError(
            f"The files have different types in column {field.name!r}, and no one type holds all "
            f"its values ({error}). Write one output for each input, into a folder."
        ) from None
