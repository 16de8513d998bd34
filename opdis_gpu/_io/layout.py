"""Finding the table on a page of cells: titles, header, units, data, totals and footnotes."""

import re
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from .._core.arrays import Ints
from . import limits
from .numerals import DASHES, decimal_mark, is_number, is_word
from .source import Notes

Row: TypeAlias = list[str]

EDGE = 1000  # rows at either end that may be something other than data
SAMPLE_CELLS = 40_000
TOTAL = (
    r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|somme|gesamt|gesamtergebnis|overall"
    r"|mean|mittelwert|moyenne|average|avg|median)"
)
# "Max" and "N" are names too, so these count only beside one of the above.
SPREAD = r"s\.?d\.?|std\.? ?(dev\.?)?|sem?|cv|min(imum)?|max(imum)?|count|n"
_total = re.compile(rf"{TOTAL}:?( ?\(.*\))?|=(sum|subtotal|average)\(.*", re.IGNORECASE).fullmatch
_spread = re.compile(rf"({SPREAD}):?", re.IGNORECASE).fullmatch


@dataclass(frozen=True)
class Page:
    filled: Ints  # the rows that are not empty
    cells: Callable[[int], Row]  # a row's cells, trimmed
    place: Callable[[int], str]  # what the user calls a row: "line 3"


@dataclass(frozen=True)
class Layout:
    names: list[str]  # "" where the header gives none
    has_header: bool
    body: Ints  # the rows of data
    footnotes: list[int]
    width: int  # of most rows
    numeric: list[int]  # the columns that seem to hold numbers
    mark: str | None  # the decimal mark
    notes: Notes


def lay_out(page: Page, header: bool | None) -> Layout:
    if not page.filled.size:
        raise ValueError("It is empty.")
    usual = _Usual(page)
    notes: Notes = []
    top = _header_row(page, usual, header, notes)
    start = _first_data_row(page, usual, top, notes)
    stop, footnotes = _end_of_data(page, usual, start, notes)
    body = page.filled[start:stop]
    if not body.size:
        raise ValueError("It has no rows of data.")
    gaps = np.flatnonzero(np.diff(body) > 1)
    if gaps.size:
        first = page.place(body[gaps[0]] + 1)
        notes.append(f"Empty rows inside the table were skipped, the first at {first}.")
    names = [] if top is None else _names(page, usual, int(page.filled[top]), notes)
    return Layout(
        names=names + [""] * (usual.width - len(names)),
        has_header=top is not None,
        body=body,
        footnotes=footnotes,
        width=usual.width,
        numeric=usual.numeric,
        mark=decimal_mark(cell for row in usual.rows for cell in usual.measured(row)),
        notes=notes,
    )


class _Usual:
    """What a row of data looks like, judged by rows from all but the top quarter of the page."""

    def __init__(self, page: Page) -> None:
        filled = page.filled[page.filled.size // 4 or page.filled.size // 2 :]
        width = len(page.cells(filled[filled.size // 2]))
        limits.check_shape(page.filled.size, width)
        count = min(max(SAMPLE_CELLS // width, 9), 500, filled.size)
        self.chosen = filled[np.linspace(0, filled.size - 1, count).astype(int)].tolist()
        self.rows = [page.cells(row) for row in self.chosen]
        widths = Counter(map(len, self.rows))
        self.width = max(widths, key=lambda width: (widths[width], width))
        self.fill = statistics.median_high(map(_fill, self.rows))
        columns = zip(*(row + [""] * self.width for row in self.rows), strict=False)
        self.columns = [column for column, _ in zip(columns, range(self.width), strict=False)]
        self.numeric = [
            j
            for j, column in enumerate(self.columns)
            if sum(map(is_number, column)) >= max(sum(map(is_word, column)), 1)
        ]
        self.textual = sorted(set(range(self.width)) - set(self.numeric))

    def measured(self, row: Row) -> Row:
        return [row[j] for j in self.numeric if j < len(row)]

    def numbers(self, row: Row) -> int:
        return sum(map(is_number, self.measured(row)))

    def words(self, row: Row) -> int:
        return sum(map(is_word, self.measured(row)))

    def has_a_usual_label(self, row: Row) -> bool:
        return any(
            is_word(row[j]) and self.columns[j].count(row[j]) > 1
            for j in self.textual
            if j < len(row)
        )

    def has_a_usual_key(self, row: Row) -> bool:
        """Whether it starts as the records do, with a code such as P017 or a person's name."""
        if 0 not in self.textual or not (form := _form(row[0])):
            return False
        return 2 * sum(_form(cell) == form for cell in self.columns[0]) > len(self.rows)


def _form(cell: str) -> str | None:
    if re.search(r"\d", cell):
        return re.sub(r"\d+", "0", cell)
    return "name" if " " in cell and cell.istitle() and ":" not in cell else None


def _fill(row: Row) -> int:
    return len(row) - row.count("")


def _header_row(page: Page, usual: _Usual, header: bool | None, notes: Notes) -> int | None:
    """The header's position among the filled rows."""
    ranks, blocks, wide = {}, 0, None
    for i, at in enumerate(page.filled[:EDGE].tolist()):
        row = page.cells(at)
        blocks += bool(i and at > page.filled[i - 1] + 1)
        if 2 * _fill(row) < usual.fill:
            continue
        if not usual.numeric:
            return None if header is False or (not header and usual.has_a_usual_label(row)) else i
        numbers, words = usual.numbers(row), usual.words(row)
        if numbers > words:
            if _fill(row) >= usual.fill - 1 and wide is None:
                wide = i
            if _fill(row) >= usual.fill:
                break
        elif words or len(row) == usual.width - 1 or (not row[0] and any(map(is_word, row))):
            # Titles and group names are fewer than column names; units come after them.
            # Above a single column they are as many, and the name is most likely the last.
            order = i if usual.width == 1 and not row[0].startswith(("(", "[")) else -i
            ranks[i] = (not numbers, len({*filter(is_word, row)}), blocks, order)
    if header is False or not (ranks or wide is not None):
        return None
    if ranks:
        best = max(ranks, key=ranks.__getitem__)
        if wide is None or _fill(page.cells(page.filled[best])) > 1 or usual.fill == 1:
            return best
    assert wide is not None
    row = page.cells(page.filled[wide])
    if header or usual.words(row) or _is_a_scale(row, usual, page.filled[wide]):
        if not header:
            notes.append(
                f"The numbers at {page.place(page.filled[wide])} were taken for column names. "
                "If they are data, pass --no-header."
            )
        return wide
    # A lone word above two columns is a title, unless it names the one beside R's row names.
    lone = page.cells(page.filled[best]) if ranks else []
    return best if lone and (not lone[0] or " " not in lone[0]) else None


def _is_a_scale(row: Row, usual: _Usual, at: int) -> bool:
    """Whether these numbers count up as column numbers, years or wavelengths do, and no others."""

    def counts_up(row: Row) -> bool:
        try:
            values = [float(cell) for cell in usual.measured(row) if cell]
        except ValueError:
            return False
        whole = all(cell.isdecimal() for cell in usual.measured(row) if cell)
        enough = len(values) >= (3 if whole else 8) or (whole and values in ([0], [0, 1]))
        rising = all(a < b for a, b in pairwise(values))
        return enough and (rising or (len(values) >= 8 and all(a > b for a, b in pairwise(values))))

    others = [other for other, i in zip(usual.rows, usual.chosen, strict=True) if i != at]
    if len(usual.numeric) == 1:  # pandas calls a lone column 0, but 0 is also a label or a count
        return row[-1] == "0" and bool(others) and not any(r[-1].isdecimal() for r in others)
    return counts_up(row) and not any(map(counts_up, others))


def _first_data_row(page: Page, usual: _Usual, top: int | None, notes: Notes) -> int:
    def is_title(row: Row) -> bool:
        return _fill(row) < usual.fill and not usual.numbers(row) and bool(usual.numeric)

    def is_units(row: Row) -> bool:
        dashes = set(row) <= {"", *DASHES} and any(row)
        named = usual.words(row) and not usual.numbers(row) and not usual.has_a_usual_label(row)
        return bool(dashes or named) and not usual.has_a_usual_key(row)

    def is_above_data(row: Row) -> bool:
        return is_units(row) or (top is None and is_title(row))

    start = after = 0 if top is None else top + 1
    end = min(page.filled.size, EDGE if top is None else after + 3)
    while start < end and is_above_data(page.cells(page.filled[start])):
        start += 1
    titles = page.filled[: start if top is None else top].tolist()
    if titles:
        notes.append(f"Read as a title, not as data: {describe(page, titles)}.")
    if top is not None and start > after:
        units = page.filled[after:start].tolist()
        notes.append(f"Read as units, not as data: {describe(page, units)}.")
    return start


def _end_of_data(page: Page, usual: _Usual, start: int, notes: Notes) -> tuple[int, list[int]]:
    """Where the data stop among the filled rows, and the footnotes below them."""
    filled, stop = page.filled, page.filled.size
    if not usual.numeric:
        return stop, []
    floor = max(start + 1, stop - EDGE)
    numberless = stop
    while numberless > floor and not usual.numbers(page.cells(filled[numberless - 1])):
        numberless -= 1
    for i in range(stop - 1, numberless - 1, -1):
        row = page.cells(filled[i])
        if usual.has_a_usual_key(row):
            continue
        remark = _fill(row) == 1 < usual.fill and (len(row) == 1 or " " in row[0])
        apart = filled[i] > filled[i - 1] + 1 and not usual.has_a_usual_label(row)
        if (remark and stop == i + 1) or (apart and _fill(row) < max(usual.fill, 2)):
            stop = i
    footnotes = filled[stop:].tolist()

    def label(i: int) -> str:
        return next((cell for cell in page.cells(filled[i]) if is_word(cell)), "")

    def is_summary(i: int) -> bool:
        word = label(i)
        elsewhere = (
            row for row, at in zip(usual.rows, usual.chosen, strict=True) if at != filled[i]
        )
        return bool(_total(word) or _spread(word)) and not any(word in row for row in elsewhere)

    summaries = stop
    while summaries > max(floor, stop - 10) and is_summary(summaries - 1):
        summaries -= 1
    if any(_total(label(i)) for i in range(summaries, stop)):
        notes.append(totals_note(page, filled[summaries:stop].tolist()))
        stop = summaries
    if footnotes:
        notes.append(f"Read as a footnote, not as data: {describe(page, footnotes)}.")
    return stop, footnotes


def _names(page: Page, usual: _Usual, at: int, notes: Notes) -> list[str]:
    names = page.cells(at)
    unnamed = [j for j in range(len(names), usual.width) if any(usual.columns[j])]
    if not unnamed:
        return names
    if unnamed == [len(names)] and len(set(usual.columns[0])) == len(usual.rows):
        notes.append("The header is one name short, so the first column was read as row names.")
        return ["", *names]
    raise ValueError(
        f"The header at {page.place(at)} has {len(names):,} names, but the rows have "
        f"{unnamed[-1] + 1:,} cells. Name every column, and quote cells that hold the separator."
    )


def totals_note(page: Page, rows: Sequence[int]) -> str:
    return f"Read as totals, and left out: {describe(page, rows)}."


def describe(page: Page, rows: Sequence[int]) -> str:
    shown = " ".join(filter(None, page.cells(rows[0])[:20]))
    shown = shown if len(shown) <= 40 else shown[:37] + "..."
    more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
    return f"{page.place(rows[0])} ({shown!r}){more}"
