"""Rows in memory whose cells are text until they are read as numbers or dates."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ..._core.arrays import Array, Floats, Ints
from ..._core.errors import option
from ..._table import Kind, kinds
from ..buffers import floats
from ..source import Source, has_huge, pick
from . import dates, numerals
from .numerals import Marks, NotANumber

JUDGED = 100  # of a column's different cells, to tell what it holds
CODE = r"^\s*[+-]?(0\d|\d{19,}\s*$)"  # 00042 would lose its zeros as a number, a long code its end
LONG_INTEGER = r"^\s*[+-]?\d{16,}\s*$"
TRUTH = "true or false"


class Form(NamedTuple):
    """How a column's cells are read."""

    kind: Kind
    spelling: str | None = None  # of dates, or TRUTH
    role: str | None = None
    width: int = 1  # of a vector


class CellTable(Source):
    marks = Marks()
    model: "CellTable | None" = None  # of a large file: rows whose forms hold for every block

    def __init__(self, path: Path, names: Iterable[str], n_rows: int) -> None:
        super().__init__(path, names, n_rows)
        self.forms: dict[int, Form] = {}
        self._values: dict[int, Floats] = {}
        self._labels: dict[int, pa.ChunkedArray] = {}

    @abstractmethod
    def written(self, j: int) -> pa.ChunkedArray:
        """A column's cells as text."""

    @abstractmethod
    def place(self, row: int) -> str:
        """What the user calls a row: "line 3"."""

    def stored(self, j: int) -> pa.ChunkedArray | None:
        """A column, if the format gives all its cells one type other than text."""
        return None

    def spelled(self, j: int) -> pa.ChunkedArray:
        """The text from which a column's numbers are read."""
        return self.written(j)

    def form(self, j: int) -> Form:
        if j not in self.forms:
            self.forms[j] = self._judge(j) if self.model is None else self.model.form(j)
        return self.forms[j]

    def _judge(self, j: int) -> Form:
        if (stored := self.stored(j)) is not None:
            kind = kinds.kind_of(stored)
            return Form(kind, width=len(stored.drop_null()[0]) if kind is Kind.VECTOR else 1)
        column = self.spelled(j)
        if (values := numerals.plain(column, self.marks.likely)) is not None:
            self._values[j] = floats(values)
            return Form(Kind.NUMBER)
        counts = _some_counts(column)
        if numerals.are_numbers(counts):
            if (code := numerals.code_among(column, self.names[j])) is None:
                return Form(Kind.NUMBER)
            self.notes.append(
                f"Column {self.names[j]!r:.60} has codes such as {code!r:.40} among its numbers, "
                "so it was read as text."
            )
        elif {cell.lower() for cell in counts} <= numerals.TRUTH:
            return Form(Kind.NUMBER, TRUTH)
        elif spellings := dates.spellings(counts):
            text = numerals.blanked(column)
            each = {spelling: dates.seconds(text, spelling) for spelling in spellings}
            fitting = [s for s, places in each.items() if places.null_count == text.null_count]
            if len(fitting) > 1:
                return Form(Kind.CATEGORY, role="dates that may be day or month first")
            if fitting:
                self._values[j] = floats(each[fitting[0]])
                return Form(Kind.ORDERED, fitting[0])
        return Form(Kind.CATEGORY)

    def kind(self, j: int) -> Kind:
        return self.form(j).kind

    def role(self, j: int) -> str | None:
        return super().role(j) or self.form(j).role

    def labels(self, j: int) -> Any:
        if j not in self._labels:
            self._labels[j] = numerals.as_labels(self.written(j))
        return self._labels[j]

    def numbers(self, j: int) -> Array:
        self.form(j)
        if j not in self._values:
            try:
                self._values[j] = self._read(j)
            except NotANumber as stray:
                raise ValueError(self._explain(j, stray)) from None
        return self._values[j]

    def column(self, j: int) -> Array:
        return super().column(j) if self.kind(j) is Kind.CATEGORY else self.numbers(j)

    def _read(self, j: int) -> Floats:
        kind, spelling, *_ = self.form(j)
        stored = self.stored(j)
        if stored is not None and kinds.kind_of(stored) is kind:
            if kind is Kind.ORDERED:
                return kinds.places(stored)
            return floats(stored.cast(pa.float64(), safe=False))
        column = self.spelled(j)
        if spelling == TRUTH:
            return floats(numerals.truth_values(column).cast(pa.float64()))
        if spelling is not None:
            text = numerals.blanked(column)
            places = dates.seconds(text, spelling)
            if places.null_count > text.null_count:
                raise NotANumber(pc.index(pc.and_(text.is_valid(), places.is_null()), True).as_py())
            return floats(places)
        values = numerals.plain(column, self.marks.likely)
        if values is None:
            values = numerals.respelled(column, self.marks).cast(pa.float64())
        return floats(values)

    def _explain(self, j: int, stray: NotANumber) -> str:
        cell = f"{self.written(j)[stray.row].as_py()!r:.60}"
        where = f"{self.path}, {self.place(stray.row)}, column {self.names[j]!r}"
        if stray.ambiguous:
            return (
                f"{where}: {cell} may have a decimal mark or a thousands mark. "
                f"Name the decimal mark with {option('decimal')}."
            )
        what = "date" if self.kind(j) is Kind.ORDERED else "number"
        return (
            f"{where}: {cell} stands in a column of {what}s. Write a plain {what} there, "
            f"empty the cell, or leave the column out of the comparison with {option('exclude')}."
        )

    def table(self, rows: Ints) -> pa.Table:
        """Types are judged on whole columns, so that every part of a file gets the same."""
        return self._picked(self.typed, rows)

    def cells(self, rows: Ints) -> pa.Table:
        return self._picked(self._pointed, rows)

    def _picked(self, column: Callable[[int], pa.ChunkedArray], rows: Ints) -> pa.Table:
        each = range(len(self.names))
        self.expect(each)
        return pick(pa.table([column(j) for j in each], names=self.names), rows)

    def typed(self, j: int) -> pa.ChunkedArray:
        """A column with a type that loses nothing. That is text, if there is no other."""
        kind, spelling, *_ = self.form(j)
        if (stored := self.stored(j)) is not None:
            return stored
        with suppress(ValueError):
            if kind is Kind.CATEGORY:
                return self.labels(j)
            values = pa.chunked_array([pa.array(self.numbers(j), from_pandas=True)])
            if spelling == TRUTH:
                return values.cast(pa.bool_())
            if kind is Kind.ORDERED:
                stamps = dates.typed(numerals.blanked(self.written(j)), values)
                return self.labels(j) if stamps is None else stamps
            if not numerals.count(self.written(j), f"{CODE}|[%$€£]"):
                return self._whole(j, values)
        return self.labels(j)

    def _whole(self, j: int, values: pa.ChunkedArray) -> pa.ChunkedArray:
        """As integers if all are written so, and as text if floats would round one that is."""
        with suppress(pa.ArrowInvalid, NotANumber):
            if pc.all(pc.equal(values, pc.floor(values)), min_count=0).as_py():
                text = numerals.blanked(self.spelled(j))
                if numerals.count(text, r"[^\d-]"):
                    text = numerals.respelled(text, self.marks)
                return text.cast(pa.int64())
        if has_huge(values) and numerals.count(self.written(j), LONG_INTEGER):
            return self.labels(j)
        return values

    def _pointed(self, j: int) -> pa.ChunkedArray:
        """Decimal commas do not belong beside other separators, so they become points."""
        column = self.written(j)
        if self.marks.likely == "," and self.form(j) == Form(Kind.NUMBER):
            with suppress(NotANumber):
                if self.stored(j) is None and not numerals.count(column, "[%$€£]"):
                    return pc.coalesce(numerals.respelled(self.spelled(j), self.marks), column)
        return column


def _some_counts(column: pa.ChunkedArray) -> Counter[str]:
    """Of some of the different cells that are not missing."""
    found = pc.value_counts(column.drop_null())
    found = found[:: len(found) // JUDGED + 1] if len(found) > JUDGED else found
    counts = Counter[str]()
    for cell, count in zip(found.field(0).to_pylist(), found.field(1).to_pylist(), strict=True):
        if not numerals.is_missing(cell.strip()):
            counts[cell.strip()] += count
    return counts


def named_columns(
    header: Sequence[str], has_header: bool, written: Callable[[int], pa.ChunkedArray]
) -> dict[int, str]:
    """By position, those with a name or with a cell. Keys with no name are row names."""
    used = [k for k, name in enumerate(header) if name or numerals.count(written(k), r"\S")]
    names = {k: header[k] or f"V{j + 1}" for j, k in enumerate(used)}
    k = next((k for k in used if not header[k]), None)
    if has_header and k is not None and len(used) > 1 and (k == used[0] or _is_key(written(k))):
        names[k] = ""
    return names


def _is_key(column: pa.ChunkedArray) -> bool:
    return pc.count_distinct(column).as_py() == len(column) and not numerals.count(column, "[.,]")
