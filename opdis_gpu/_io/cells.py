"""What a column of text or of a sheet holds: numbers, dates or labels.

Each way to read a cell is a `ColumnType`. A column has the type that reads most of its cells, and
its other cells count as missing. If no type reads most of them, it holds labels.
"""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice, starmap
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .._core.arrays import Floats
from .._core.messages import option
from .._table import Kind, kinds
from .export import common_type

Column: TypeAlias = pa.ChunkedArray
Place: TypeAlias = Callable[[int], str]  # what the user calls a row: "line 3"

PROBED = 100  # cells of a batch that suggest which types to try on all of it
NO_LABEL = ["", "NA"]
MISSING = [*pyarrow.csv.ConvertOptions().null_values, "na", "<NA>", "None", *"-–—.?"]
_MISSING = pa.array(MISSING)
OTHER_MARK = {".": ",", ",": "."}
SIGNS = "%$€£"
TRUTH = "(?i)^(true|false)$"

# Python and Arrow read all these patterns alike.
_NUMERAL = {
    mark: rf"(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other} '’]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    r"(?:[eE][+-]?\d+)?|(?i:inf|infinity)"
    for mark, other in OTHER_MARK.items()
}
_NUMBER = {mark: rf"^[+-]?(?:{numeral})$" for mark, numeral in _NUMERAL.items()}
_NUMBER_LIKE = re.compile(rf"[<>≤≥=~$€£(+−\s-]*(?:{'|'.join(_NUMERAL.values())})\s*[%$€£)-]?")

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DAY, _MONTH = r"(?P<d>3[01]|[12]\d|0?[1-9])", r"(?P<m>1[0-2]|0?[1-9])"
_YEAR, _NAME = r"(?P<y>\d{4}|\d\d)", rf"(?P<m>(?i:{_MONTHS}))[A-Za-z]{{0,6}}\.?"
_CLOCK = r"(?P<H>\d\d?):(?P<M>[0-5]\d)(?::(?P<S>[0-5]\d(?:\.\d+)?))?(?: ?(?P<half>[AaPp])[Mm])?"
_ZONE = r" ?(?:Z|UTC|(?P<zH>[+-]\d\d):?(?P<zM>\d\d)?)"
_DATES = [
    rf"^{day}(?:(?:[T:]|,? ){_CLOCK}(?:{_ZONE})?)?$"
    for day in (
        # Nobody writes the month or a short year first with points.
        rf"(?P<y>\d{{4}}\.|\d{{4}}[-/]|\d\d[-/]){_MONTH}[-/.]{_DAY}",
        rf"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}",
        rf"{_MONTH}[-/]{_DAY}[-/]{_YEAR}",
        rf"{_DAY}\.?[- ]?{_NAME}[- ]?{_YEAR}",
        rf"{_NAME} {_DAY},? {_YEAR}",
    )
]
_DURATION = rf"^(?:(?P<days>-?\d+) days?,? \+?)?{_CLOCK}$"  # as Python and pandas write one
# No type holds a zone or a seventh decimal. A duration has no year, and a short year no century.
_NO_TIMESTAMP = r":.*[-+Z]|UTC|\.\d{7}| day|\n(?!.*(?<!:\d\d\.)(?<!\d)\d{4})."


def is_number(cell: str) -> bool:
    """Whether a cell is meant as a number, as `<0.5` and `12%` also are."""
    return bool(_NUMBER_LIKE.fullmatch(unicodedata.normalize("NFKC", cell)))


def is_word(cell: str) -> bool:
    return cell not in MISSING and not is_number(cell)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark that more cells need, if any cell can be read in only one way."""
    point, comma = (re.compile(pattern).match for pattern in _NUMBER.values())
    telling = filter(None, (bool(point(cell)) - bool(comma(cell)) for cell in cells))
    lead = sum(islice(telling, PROBED // 2))
    return None if lead == 0 else "." if lead > 0 else ","


class ColumnType(NamedTuple):
    """One way to read cells."""

    kind: Kind
    mark: str = "."  # the decimal mark of numbers
    sign: str = ""  # the percent or currency sign that each number has
    pattern: str = ""  # of dates, or TRUTH

    def read(self, cells: Column) -> Floats:
        """Return numbers or seconds, with NaN for each cell that is not of this type."""
        if self.kind is Kind.ORDERED:
            return _seconds(_trimmed(cells), self.pattern)
        if self.pattern:
            return _floats(pc.index_in(pc.utf8_lower(_trimmed(cells)), pa.array(["false", "true"])))
        values = None if self.sign else _plain_numbers(cells, self.mark)
        return _floats(self.numerals(cells)) if values is None else values

    def numerals(self, cells: Column) -> Column:
        """Respell numbers like `-1234.5`. Other cells become null."""
        text = pc.utf8_normalize(_trimmed(cells), "NFKC")
        if self.sign:
            bare = pc.replace_substring_regex(text, rf"\s*[{self.sign}]\s*", "")
            text = pc.if_else(pc.equal(bare, text), None, bare)
        text = pc.replace_substring_regex(text, r"^(?:\((.+)\)|(.+)-|−(.+))$", r"-\1\2\3")
        text = pc.if_else(pc.match_substring_regex(text, _NUMBER[self.mark]), text, None)
        text = pc.replace_substring_regex(text, f"[{OTHER_MARK[self.mark]} '’+]", "")
        return pc.replace_substring(text, ",", ".")


class ColumnProfile:
    """What the cells of one column show, added up over the batches of a file.

    `mark` is the likely decimal mark, which the user or the file's rows may make sure. Once all
    batches are added, the profile converts the cells of any.
    """

    def __init__(self, mark: str, is_sure: bool) -> None:
        self.mark, self.is_sure = mark, is_sure
        self.present = 0  # cells that are not missing
        self.counts = Counter({ColumnType(Kind.NUMBER, mark): 0})  # the cells that each type reads
        self.sums = defaultdict[ColumnType, float](float)
        self.known = defaultdict[ColumnType, list[Floats]](list)  # the values, until released
        self.stray = ""  # the first cell that the best type does not read, and its place
        self.arrow_types: set[pa.DataType] = set()  # for each batch, one that loses nothing
        self._untyped: list[tuple[Column, ColumnType, Floats]] = []
        self.is_blank = True
        self.has_long_integers = self.has_other_mark = False

    def add(self, cells: Column, place: Place) -> None:
        """Count the cells of one more batch."""
        is_text, best = cells.type == pa.string(), self._best()[0]
        kind = Kind.NUMBER if is_text else kinds.kind_of(cells)  # JSON and sheets have other types
        if is_text:
            values = _plain_numbers(cells, best.mark)
        else:
            values = _floats(
                cells if kind is Kind.NUMBER else pc.if_else(cells.is_valid(), 0, None)
            )
            self.has_long_integers |= has_huge(cells, pa.types.is_integer)
        if values is not None:
            present, found = ~np.isnan(values), {ColumnType(kind, best.mark): values}
        else:
            text = _trimmed(cells)
            present = text.is_valid().to_numpy()
            found = {each: each.read(text) for each in _possible_types(text.drop_null())}
            self.has_other_mark |= bool(found) and OTHER_MARK[self.mark] in _lines(text)
        for each, values in found.items():
            self.known[each].append(values)
            read = values[~np.isnan(values)]
            self.counts[each] += read.size
            with np.errstate(all="ignore"):
                self.sums[each] += read.sum()
        self.present += int(np.count_nonzero(present))
        self.is_blank = self.is_blank and not self.present and not len(_labels(cells).drop_null())
        if present.any():
            best = self._best()[0]
            is_stray = present & np.isnan(found.get(best, np.nan))
            if is_stray.any() and not self.stray:
                row = int(is_stray.argmax())
                self.stray = f"{cells[row].as_py()!r:.40} at {place(row)}"
            if is_text and best in found:
                self._untyped.append((cells, best, found[best]))
            else:
                self.arrow_types.add(cells.type)

    def release(self) -> None:
        """Let go of the batches so far. Until then, only an export pays for their exact types."""
        self.arrow_types.update(starmap(self._exact_type, self._untyped))
        self._untyped.clear()
        self.known.clear()

    def _exact_type(self, cells: Column, own: ColumnType, values: Floats) -> pa.DataType:
        """Return the type that holds a batch of text without loss. That may be text."""
        if own.pattern == TRUTH:
            return pa.bool_()
        if own.pattern:
            text = _lines(_trimmed(pa.chunked_array([cells.unique()])))
            if re.search(_NO_TIMESTAMP, text):
                return pa.string()
            return pa.timestamp("us") if ":" in text else pa.date32()
        is_whole = values == np.floor(values)
        if not (own.sign or is_whole.any()):
            return pa.float64()
        text, largest = _lines(cells.filter(is_whole)), abs(values[is_whole]).max(initial=0)
        if largest >= 2**53 and re.search(f"\n[^{own.mark}eE\n]{{16,}}\n", text):
            self.has_long_integers = True
        if own.sign or re.search(r"\n *[+-]?0\d", text):  # 00042 would lose its zeros
            return pa.string()
        if (is_whole | np.isnan(values)).all() and not re.search(f"[{own.mark}a-zA-Z]", text):
            return pa.int64() if largest < 2**63 else pa.string()
        return pa.string() if self.has_long_integers else pa.float64()

    def _best(self) -> list[ColumnType]:
        """Return the types that read the most cells, the one with the likely mark first."""
        most = max(self.counts.values())
        best = [each for each, count in self.counts.items() if count == most]
        return sorted(best, key=lambda each: each.mark != self.mark)

    def is_total(self, cell: str) -> bool:
        """Whether a number is the sum or the mean of the cells so far, as far as it is rounded."""
        best = self._best()[0]
        (value,), total = best.read(pa.chunked_array([[cell]])), self.sums[best]
        decimals = len(cell.strip(f"{SIGNS} ").partition(best.mark)[2])
        rounding = 0.501 * 0.1**decimals if decimals else 0
        wanted = total, total / max(self.counts[best], 1)
        return any(math.isclose(value, x, rel_tol=2e-3, abs_tol=rounding) for x in wanted)

    @cached_property
    def doubt(self) -> str | None:
        """Why the column is not compared, if two types read it equally well but differently."""
        best, *others = self._best()
        if not others or 2 * self.counts[best] <= self.present:
            return None
        if best.pattern:
            return (
                f"dates that may be day or {'year' if best.pattern == _DATES[0] else 'month'} first"
            )
        is_open = self.has_other_mark and not self.is_sure
        return f"a decimal or a thousands mark: pass {option('decimal')}" if is_open else None

    @cached_property
    def type(self) -> ColumnType:
        if any(map(pa.types.is_nested, self.arrow_types)):
            return ColumnType(kinds.kind_of(pa.nulls(0, self.arrow_type)))
        best = self._best()[0]
        is_read = 2 * self.counts[best] > self.present or not self.present
        return best if is_read and not self.doubt else ColumnType(Kind.CATEGORY)

    @cached_property
    def arrow_type(self) -> pa.DataType:
        """The type that holds all cells without loss."""
        if self.is_blank:
            return pa.float64()
        self.release()
        types = sorted(self.arrow_types, key=str)
        is_uniform = self.present in self.counts.values() or all(map(pa.types.is_nested, types))
        is_rounded = self.has_long_integers and len(types) > 1
        is_typed = types and is_uniform and not (is_rounded or self.doubt)
        return common_type(types, pa.string()) if is_typed else pa.string()

    def note(self, name: str) -> str | None:
        """Return a sentence on the cells that count as missing, if there are any."""
        count = self.present - self.counts[self.type]
        if not count or self.type.kind not in (Kind.NUMBER, Kind.ORDERED):
            return None
        what = "dates" if self.type.kind is Kind.ORDERED else "numbers"
        return (
            f"Column {name!r:.60} is compared as {what}, and {count:,} of its cells "
            f"as missing. The first is {self.stray or 'near the top'}."
        )

    def values(self, cells: Column) -> Floats:
        """Return the numbers or seconds that are compared."""
        if cells.type != pa.string():
            return kinds.places(cells) if self.type.kind is Kind.ORDERED else _floats(cells)
        known = self.known[self.type]
        is_known = known and sum(map(len, known)) == len(cells)
        return np.concatenate(known) if is_known else self.type.read(cells)

    def written(self, cells: Column) -> Column:
        """Return the cells as they were written, but with points for decimal commas."""
        if cells.type == pa.string() and self.type == ColumnType(Kind.NUMBER, ","):
            return pc.coalesce(self.type.numerals(cells), cells)
        return cells

    def labels(self, cells: Column) -> Column:
        """Return the cells as labels. In a column of nothing but numbers, equal ones are one."""
        cells = _labels(self.written(cells))
        is_numeric = self.type.kind is Kind.NUMBER and self.counts[self.type] == self.present
        if not (is_numeric and cells.type == pa.string()):
            return cells
        distinct = cells.unique().drop_null()
        plain = pa.array(map(kinds.plain_numeral, distinct.to_pylist()), pa.string())
        return plain.take(pc.index_in(cells, distinct))

    def typed(self, cells: Column) -> Column:
        """Return the cells as `arrow_type`."""
        if self.arrow_type == pa.string() or cells.type != pa.string():
            return _labels(cells).cast(self.arrow_type)
        if self.arrow_type == pa.int64():
            return self.type.numerals(cells).cast(pa.int64())
        return self._from_values(self.values(cells)).cast(self.arrow_type)

    def understood(self, cells: Column) -> Column:
        """Return the cells as `type` reads them. Unlike in `typed`, a stray one becomes null."""
        if cells.type != pa.string() or self.type.kind is Kind.CATEGORY:
            return _labels(cells)
        values = self.values(cells)
        if (np.abs(values) >= 2**53).any():
            self.release()  # which looks for long integers
        return self.typed(cells) if self.has_long_integers else self._from_values(values)

    def _from_values(self, values: Any) -> Column:
        """Turn `values` into numbers, truth values, times or durations."""
        if self.type.kind is Kind.ORDERED:
            unit = "timedelta64[us]" if self.type.pattern == _DURATION else "datetime64[us]"
            values = np.round(values * 1e6).astype(unit)
        column = pa.chunked_array([pa.array(values, from_pandas=True)])
        return column.cast(pa.bool_()) if self.type.pattern == TRUTH else column


def as_column(values: list[Any], spell: Callable[[Any], str], kind: Any = None) -> Column:
    """Turn Python values into an Arrow column: of `kind` or their one type, or else of text."""
    types = {*map(type, values)} - {type(None)}
    if len(types) < 2 or types == {int, float}:
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            return pa.chunked_array([pa.array(values, kind)])
    return pa.chunked_array([[None if v is None else spell(v) for v in values]], pa.string())


def has_huge(column: Column, is_of_type: Callable[[pa.DataType], bool]) -> bool:
    """Whether a number of that type, at any depth, lies where float64 lacks some integers."""
    if pa.types.is_list(column.type):
        return has_huge(pc.list_flatten(column), is_of_type)
    if pa.types.is_struct(column.type):
        return any(has_huge(field, is_of_type) for field in column.flatten())
    return is_of_type(column.type) and bool((np.abs(_floats(column)) >= 2**53).any())


def _possible_types(text: Column) -> Iterator[ColumnType]:
    """Yield the types that may read some cells, to judge by a few."""
    some = set(text[:: len(text) // PROBED + 1].to_pylist())
    numbers = [*filter(is_number, some)]
    for sign in {next((sign for sign in SIGNS if sign in cell), "") for cell in numbers}:
        yield from (ColumnType(Kind.NUMBER, mark, sign) for mark in OTHER_MARK)
    for pattern in [*_DATES, _DURATION, TRUTH]:
        if any(map(re.compile(pattern).match, some)):
            yield ColumnType(Kind.NUMBER if pattern == TRUTH else Kind.ORDERED, pattern=pattern)


def _lines(cells: Column) -> str:
    """Put the cells between line ends, so that one search covers them all."""
    present = cells.drop_null().combine_chunks()
    (text,) = pc.binary_join(pa.ListArray.from_arrays([0, len(present)], present), "\n")
    return f"\n{text}\n"


def _trimmed(cells: Column) -> Column:
    """Trim the cells, and make null of those that stand for a missing value."""
    text = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(text, _MISSING), None, text)


def _labels(cells: Column) -> Column:
    """Make null of the text that is no label, and leave the rest as it was typed."""
    if cells.type != pa.string():
        return cells
    return pc.if_else(pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(NO_LABEL)), None, cells)


def _floats(column: Column) -> Floats:
    values: Floats = column.cast(pa.float64(), safe=False).to_numpy()
    return values


def _plain_numbers(cells: Column, mark: str) -> Floats | None:
    """Read a column quickly, if all of it is numbers as programs write them, or missing."""
    if mark == ",":
        cells = pa.chunked_array(map(_swap_marks, cells.chunks), cells.type)
    for tidy in (Column.slice, _trimmed):  # as they stand, and else without spaces and NA
        with suppress(pa.ArrowInvalid):
            if len(cells) > 10 * PROBED:  # failing is slow, so fail on a few cells
                _floats(tidy(cells[:PROBED]))
            return _floats(tidy(cells))
    return None


def _swap_marks(cells: pa.Array) -> pa.Array:
    *buffers, data = cells.buffers()
    swapped = pa.py_buffer(bytes(data).translate(bytes.maketrans(b".,", b",.")))
    return pa.Array.from_buffers(cells.type, len(cells), [*buffers, swapped], offset=cells.offset)


def _seconds(text: Column, pattern: str) -> Floats:
    """Return seconds since 1970 in UTC, or of a duration."""
    with suppress(pa.ArrowInvalid):  # ISO 8601, the quick way
        text[:PROBED].cast(pa.timestamp("us"))
        return _floats(text.cast(pa.timestamp("us")).cast(pa.int64())) / 1e6
    parts = pc.extract_regex(text, pattern)

    def part(name: str) -> Column:
        return pc.utf8_lower(pc.utf8_rtrim(pc.struct_field(parts, name), "-/."))

    def number(name: str) -> Floats:
        return _floats(pc.utf8_lpad(part(name), 1, "0"))

    hours, half = number("H"), _floats(pc.index_in(part("half"), pa.array(["a", "p"])))
    hours = np.where(np.isnan(half), hours, hours % 12 + 12 * half)
    seconds = 3600 * hours + 60 * number("M") + number("S")
    if pattern == _DURATION:
        return seconds + 86_400 * number("days")
    seconds -= 3600 * number("zH") + 60 * np.copysign(number("zM"), number("zH"))
    year = number("y")
    year = year + np.where(year < 69, 2000, 1900) * (year < 100)  # POSIX's rule for two digits
    names = pa.array([*_MONTHS.split("|"), *map(str, range(1, 13))])
    month = _floats(pc.index_in(pc.utf8_ltrim(part("m"), "0"), names)) % 12
    months = (12 * (year - 1970) + month).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (number("d") - 1).astype("timedelta64[D]")
    is_in_month = days < months + np.timedelta64(1, "M")
    return np.where(is_in_month, seconds + 86_400.0 * days.astype(np.int64), np.nan)
