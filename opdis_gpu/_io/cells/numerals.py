"""Numbers as people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ..buffers import strings

NO_LABEL = ["", "NA"]
MISSING = [
    *NO_LABEL,
    *["N/A", "n/a", "na", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None"],
    *["-", "–", "—", ".", "?"],
]
TRUTH = {"true", "false"}
OTHER = {".": ",", ",": "."}
CLEAR_LEAD = 30  # of the cells that need one decimal mark over those that need the other
MAX_LEVELS = 40  # whole numbers that may be a scale's levels, or chromosomes

_missing, _NO_LABELS, _NO_VALUES = frozenset(MISSING), strings(NO_LABEL), strings(MISSING)
_SWAPPED_MARKS = bytes.maketrans(b".,", b",.")


def _spelling(mark: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{OTHER[mark]} '’]\d{{3}})+)"
    return rf"(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"


# By decimal mark. Python and Arrow read these patterns alike.
NUMBER = {mark: rf"^[+-]?(?:{_spelling(mark)}|(?i:inf|infinity))$" for mark in OTHER}
_number = {mark: re.compile(pattern).match for mark, pattern in NUMBER.items()}
_simple = re.compile(r"-?\d+\.?\d*").fullmatch
# Also what is meant as a number, but cannot be compared as it stands: <0.5, ~3, 12%.
_number_like = re.compile(
    rf"[<>≤≥=~$€£(+−-]*\s*(?:{_spelling('.')}|{_spelling(',')}|(?i:inf|infinity))\s*[%$€£)-]?"
).fullmatch
# What stands where a measurement has failed.
is_failure = re.compile(
    r"[<>≤≥#].+|n[./]?[ad]\.?|[ul]?lo[dq]|b[dq]l|blq|oor|tntc|err(or)?|fail.*|invalid|missing"
    r"|unknown|pending|undet.*|(not|no|below|above) .*",
    re.IGNORECASE,
).fullmatch


class Marks(NamedTuple):
    """What a file shows of how it writes numbers."""

    decimal: str | None = None
    semicolons: bool = False  # between its cells, as where decimal commas are usual

    @property
    def likely(self) -> str:
        return self.decimal or ("," if self.semicolons else ".")


class NotANumber(Exception):
    def __init__(self, row: int, ambiguous: bool = False) -> None:
        self.row, self.ambiguous = row, ambiguous


def is_number(cell: str) -> bool:
    return bool(_simple(cell) or _number_like(unicodedata.normalize("NFKC", cell)))


def is_missing(cell: str) -> bool:
    return cell in _missing


def is_word(cell: str) -> bool:
    return cell not in _missing and not is_number(cell)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that more cells need, if any cell can be read in only one way."""
    lead = 0
    for cell in cells:
        if "." in cell or "," in cell:
            lead += bool(_number["."](cell)) - bool(_number[","](cell))
            if abs(lead) == CLEAR_LEAD:
                break
    return None if lead == 0 else "." if lead > 0 else ","


def are_numbers(counts: Mapping[str, int]) -> bool:
    """Most cells are, or nearly all different ones: an assay may be "<LOD" more often than not."""
    numbers = [count for cell, count in counts.items() if is_number(cell)]
    return 2 * sum(numbers) >= sum(counts.values()) or len(numbers) >= 0.9 * len(counts)


def code_among(column: pa.ChunkedArray, name: str) -> str | None:
    """A cell which shows that a column of mostly whole numbers holds codes, not measurements."""
    present = blanked(column).drop_null()
    distinct = pc.unique(present)
    digits = pc.match_substring_regex(distinct, r"^\d+$")
    others: list[str] = distinct.filter(pc.invert(digits))[:1000].to_pylist()
    if not others or any(is_number(cell) or is_failure(cell) or cell == name for cell in others):
        return None
    levels = distinct.filter(digits)[: MAX_LEVELS + 1].to_pylist()
    is_scale = len(levels) <= MAX_LEVELS and (
        2 * len(levels) <= len(present) or all(len(level) <= 2 for level in levels)
    )
    keys = [cell for cell in others if cell.isupper() and re.search(r"\d", cell)]
    return (keys or others)[0] if is_scale or 2 * len(keys) >= len(others) else None


def as_labels(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """As they were typed, spaces and all."""
    return pc.if_else(pc.is_in(pc.utf8_trim_whitespace(column), _NO_LABELS), pa.NA, column)


def blanked(column: pa.ChunkedArray) -> pa.ChunkedArray:
    trimmed = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.is_in(trimmed, _NO_VALUES), pa.NA, trimmed)


def plain(column: pa.ChunkedArray, mark: str) -> pa.ChunkedArray | None:
    """The quick way to float64, for a column as programs write it."""
    if mark == ",":
        column = pa.chunked_array(map(_swapped, column.chunks), column.type)
    for tidy in (False, True):
        with suppress(pa.ArrowInvalid):
            for part in (column[:100], column):  # failing is slow, so fail on a few cells
                values = (blanked(part) if tidy else part).cast(pa.float64())
            return values
    return None


def _swapped(cells: pa.Array) -> pa.Array:
    *buffers, data = cells.buffers()
    buffers.append(pa.py_buffer(data.to_pybytes().translate(_SWAPPED_MARKS)))
    return pa.Array.from_buffers(cells.type, len(cells), buffers, offset=cells.offset)


def respelled(column: pa.ChunkedArray, marks: Marks) -> pa.ChunkedArray:
    """A column's numbers, each as "-1234.5" or null. Any other cell raises `NotANumber`."""
    text = _without_signs(pc.utf8_normalize(blanked(column), "NFKC"))
    mark = _mark_of(text, marks)
    digits = pc.replace_substring_regex(text, f"[{OTHER[mark]} '’+]", "")
    return pc.replace_substring(digits, ",", ".")


def _without_signs(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Accountants' negatives, and a percent or currency sign that every cell has."""
    for sign in ("%", "[$]", "€", "£"):
        if count(text, sign) == len(text) - text.null_count:
            text = pc.replace_substring_regex(text, rf"\s*{sign}\s*", "")
    return pc.replace_substring_regex(text, r"^(?:\((.+)\)|(.+)-|−(.+))$", r"-\1\2\3")


def _mark_of(text: pa.ChunkedArray, marks: Marks) -> str:
    present = len(text) - text.null_count
    fitting = {mark: count(text, pattern) for mark, pattern in NUMBER.items()}
    best = max(fitting, key=lambda mark: (fitting[mark], mark == marks.decimal))
    if fitting[best] < present:
        raise NotANumber(pc.index(pc.match_substring_regex(text, NUMBER[best]), False).as_py())
    if marks.decimal or fitting[OTHER[best]] < present:
        return best
    # Every cell is like 987 or 1,234, and nothing else in the file tells what 1,234 means.
    commas, points = count(text, ","), count(text, "[.]")
    if not commas and not (points and marks.semicolons and points < present):
        return "."
    if marks.semicolons and commas == present:
        return ","
    raise NotANumber(pc.index(pc.match_substring_regex(text, "[.,]"), True).as_py(), True)


def truth_values(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Any cell but true, false or a missing one raises `NotANumber`."""
    text = pc.utf8_lower(blanked(column))
    known = pc.match_substring_regex(text, "^(true|false)$")
    if not pc.all(known, min_count=0).as_py():
        raise NotANumber(pc.index(known, False).as_py())
    return pc.starts_with(text, "t")


def count(text: pa.ChunkedArray, pattern: str) -> int:
    return int(pc.sum(pc.match_substring_regex(text, pattern), min_count=0).as_py())
