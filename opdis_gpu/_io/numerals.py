"""Numbers as people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .source import Numbers

NO_LABEL = ["", "NA"]
MISSING = [*NO_LABEL, "N/A", "n/a", "na", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None"]
DASHES = ["-", "–", "—", ".", "?"]  # stand for a missing number, or for no unit
OTHER = {".": ",", ",": "."}


def _spelling(mark: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{OTHER[mark]} '’]\d{{3}})+)"
    return rf"(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"


# By decimal mark. Python and Arrow read these patterns alike.
NUMBER = {mark: rf"^[+-]?(?:{_spelling(mark)}|(?i:inf|infinity))$" for mark in OTHER}
# Also what is meant as a number, but cannot be compared as it stands: <0.5, ~3, 12%.
NUMBER_LIKE = (
    rf"^[<>≤≥=~$€£(+−-]*\s*(?:{_spelling('.')}|{_spelling(',')}|(?i:inf|infinity))\s*[%$€£)-]?$"
)
_number_like = re.compile(NUMBER_LIKE).match
_number = {mark: re.compile(pattern).match for mark, pattern in NUMBER.items()}


class NotANumber(Exception):
    def __init__(self, row: int, ambiguous: bool = False) -> None:
        self.row, self.ambiguous = row, ambiguous


def is_number(cell: str) -> bool:
    return _number_like(unicodedata.normalize("NFKC", cell)) is not None


def is_word(cell: str) -> bool:
    return cell not in MISSING and cell not in DASHES and not is_number(cell)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that more cells need, if any cell can be read in only one way."""
    lead = sum(bool(_number["."](cell)) - bool(_number[","](cell)) for cell in cells)
    return None if lead == 0 else "." if lead > 0 else ","


def blanked(column: pa.ChunkedArray, missing: list[str]) -> pa.ChunkedArray:
    trimmed = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.is_in(trimmed, pa.array(missing)), None, trimmed)


def plain(column: pa.ChunkedArray) -> Numbers | None:
    """The quick way, for a column as programs write it."""
    try:
        column[:100].cast(pa.float64())  # failing is slow, so fail on a few cells
        values: Numbers = column.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    return values


def respelled(
    column: pa.ChunkedArray, mark: str | None, semicolons: bool
) -> pa.ChunkedArray | None:
    """A column's numbers, each as "-1234.5" or null. None if the column holds text.

    `mark` is the decimal mark of the rest of the file. A column of mostly numbers must not drop
    out of the comparison for its other cells, so those raise `NotANumber`.
    """
    text = blanked(column, MISSING + DASHES)
    if mark == "." and plain(text) is not None:
        return text
    if mark == "," and not pc.any(pc.match_substring(text, "."), min_count=0).as_py():
        pointed = pc.replace_substring(text, ",", ".")
        if plain(pointed) is not None:
            return pointed
    present = text.drop_null()
    some = present.take(np.arange(0, len(present), len(present) // 2000 + 1))
    if not _are_numbers(pc.utf8_normalize(some, "NFKC")):
        return None
    text = _without_signs(pc.utf8_normalize(text, "NFKC"))
    mark = _mark_of(text, mark, semicolons)
    digits = pc.replace_substring_regex(text, f"[{OTHER[mark]} '’+]", "")
    return pc.replace_substring(digits, ",", ".")


def _are_numbers(cells: pa.ChunkedArray) -> bool:
    """Most cells are, or nearly all different ones: an assay may be "<LOD" more often than not."""
    distinct = pc.unique(cells)
    mostly = 2 * count(cells, NUMBER_LIKE) >= len(cells)
    return mostly or count(distinct, NUMBER_LIKE) >= 0.9 * len(distinct)


def _without_signs(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Accountants' negatives, and a percent or currency sign that every cell has."""
    for sign in ("%", "[$]", "€", "£"):
        if count(text, sign) == len(text) - text.null_count:
            text = pc.replace_substring_regex(text, rf"\s*{sign}\s*", "")
    return pc.replace_substring_regex(text, r"^(?:\((.+)\)|(.+)-|−(.+))$", r"-\1\2\3")


def _mark_of(text: pa.ChunkedArray, usual: str | None, semicolons: bool) -> str:
    present = len(text) - text.null_count
    fitting = {mark: count(text, pattern) for mark, pattern in NUMBER.items()}
    best = max(fitting, key=lambda mark: (fitting[mark], mark == usual))
    if fitting[best] < present:
        raise NotANumber(pc.index(pc.match_substring_regex(text, NUMBER[best]), False).as_py())
    if usual or fitting[OTHER[best]] < present:
        return best
    # Every cell is like 987 or 1,234, and nothing else in the file tells what 1,234 means.
    commas, points = count(text, ","), count(text, "[.]")
    if not commas and not (points and semicolons and points < present):
        return "."
    if semicolons and commas == present:
        return ","
    raise NotANumber(pc.index(pc.match_substring_regex(text, "[.,]"), True).as_py(), True)


def truth_values(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    words = pa.array(["true", "false", None], column.type)
    for part in (column[:100], column):
        text = pc.utf8_lower(blanked(part, MISSING))
        if not pc.all(pc.is_in(text, words), min_count=0).as_py():
            return None
    return pc.equal(text, "true")


def count(text: pa.ChunkedArray, pattern: str) -> int:
    return int(pc.sum(pc.match_substring_regex(text, pattern), min_count=0).as_py())
