"""Where the table ends on a page: totals and notes. A row that could be a record is one."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._core.arrays import Ints
from ..._table import Kind
from ..buffers import flags
from ..source import Notes
from .numerals import OTHER, Marks, is_failure, is_number, is_word
from .page import EDGE, Entries, Page, Usual, fill
from .table import CellTable

SUMMED = 32  # columns that are added up to check a row of totals
TOTAL = (
    "(sub-?)?total[est]?|totaal|sum|summe|somme|suma|soma|gesamt|gesamtergebnis|overall|razem"
    "|итого|всего|合計|合计|总计|總計|합계"
    "|mean|average|avg|mittelwert|durchschnitt|moyenne|promedio|平均"
)
_total = re.compile(rf"\b({TOTAL})\b", re.IGNORECASE).search
# "Max" and "N" are names too, so these count only beside a true sum or mean.
_spread = re.compile(
    r"(median|s\.?d\.?|std\.? ?(dev\.?)?|sem?|cv|min(imum)?|max(imum)?|count|n):?", re.IGNORECASE
).fullmatch
_formula = re.compile(r"=(sum|subtotal|average)\(", re.IGNORECASE).match
_marked = re.compile(r"[#*†‡©`]+( |$)|[*†‡©]|(\w+ )?[^\W\d]+ ?[:=]( |$)").match


def find_bottom(
    page: Page, usual: Usual, start: int, above: Callable[[int], Iterable[CellTable]], notes: Notes
) -> int:
    """Where the data stop among the filled rows. `above` gives the data, were they to stop at i."""
    floor = max(start + 1, page.filled.size - EDGE)
    stop = end = _above_notes(page, usual, floor)
    first = stop
    while first > max(floor, stop - 10) and _is_summary(page.cells(page.filled[first - 1]), usual):
        first -= 1
    rows = [page.cells(row) for row in page.filled[first:stop]]
    while rows and not _total(_label(rows[0])):
        first, rows = first + 1, rows[1:]
    if rows and _hold_totals(rows, usual, above(first)):
        shown = page.describe(page.filled[first:stop].tolist())
        notes.append(f"Read as totals, and left out: {shown}.")
        stop = first
    elif stop > floor and _looks_odd(page.cells(page.filled[stop - 1]), usual):
        shown = page.describe([page.filled[stop - 1]])
        notes.append(f"Read as data, though it has no label or no number: {shown}.")
    if end < page.filled.size:
        shown = page.describe(page.filled[end:].tolist())
        notes.append(f"Read as notes below the table, and left out: {shown}.")
    return stop


def _above_notes(page: Page, usual: Usual, floor: int) -> int:
    """Notes are a last row that is plainly a remark, or a paragraph that is mostly not records."""
    stop, odd = page.filled.size, 0
    paragraphs = {*(floor + np.flatnonzero(np.diff(page.filled[floor - 1 :]) > 1)).tolist()}
    highest = min(paragraphs, default=stop)
    for i in range(stop - 1, floor - 1, -1):
        if i < min(highest, stop - 1):
            break
        row = page.cells(page.filled[i])
        j, cell = next((j, cell) for j, cell in enumerate([*row, "."]) if cell)
        numbers, fits = usual.numbers(row), usual.fits(row)
        failures = sum(is_word(c) and bool(is_failure(c)) for c in usual.measured(row))
        results = numbers + failures if numbers else 0
        if 2 * results > len(usual.numeric) and (fits or results > 1) and not cell.endswith(":"):
            break
        # In a column of sentences, one more is no remark.
        others = {*usual.columns[j]} - {cell} if j < usual.width else set()
        has_prose = 4 * sum(_is_wordy(c) or bool(_marked(c)) for c in others) > len(others)
        is_whole = fill(row) >= usual.fill and not cell.endswith(":")
        is_record = fits and (has_prose or is_whole or usual.has_a_usual_label(row))
        marked, wordy = bool(_marked(cell)), _is_wordy(cell)
        odd += not is_record and (marked or wordy or not fits)
        has_failed = (is_whole and usual.fill > 1) or any(map(is_failure, usual.measured(row)))
        is_remark = not (is_record or numbers) and (marked or (wordy and not (fits or has_failed)))
        is_aside = i in paragraphs and 2 * odd >= stop - i and not usual.has_a_usual_label(row)
        if (is_remark and stop == i + 1) or is_aside:
            stop, odd = i, 0
    return int(stop)


def _is_wordy(cell: str) -> bool:
    return cell.count(" ") > 1


def _label(row: Entries) -> str:
    return next(filter(is_word, row), "")


def _is_summary(row: Entries, usual: Usual) -> bool:
    label = _label(row)
    is_class = any(column.count(label) > 1 for column in usual.columns)
    return bool(_total(label) or _spread(label)) and not is_class


def _looks_odd(row: Entries, usual: Usual) -> bool:
    labelled = [j for j in usual.textual if all(usual.columns[j][:-1])]
    has_label = any(row[j] for j in labelled if j < len(row))
    return bool((usual.numeric and not usual.numbers(row)) or (labelled and not has_label))


def _hold_totals(rows: Sequence[Entries], usual: Usual, data: Iterable[CellTable]) -> bool:
    """Whether most numbers of one of these rows are their columns' sums or means."""
    if any(_formula(cell) for row in rows for cell in row):
        return True
    columns, marks = usual.numeric[:SUMMED], Marks()
    sums, counts = np.zeros((2, usual.width))
    for table in data:
        marks = table.marks
        table.expect(columns)
        for j in columns:
            with suppress(ValueError), np.errstate(all="ignore"):
                if table.kind(j) is Kind.NUMBER:
                    sums[j] += np.nansum(table.numbers(j))
                    counts[j] += np.count_nonzero(~np.isnan(table.numbers(j)))

    def agrees(cell: str, j: int) -> bool:
        digits = re.sub(rf"[{OTHER[marks.likely]}\s'’%$€£]", "", cell).replace(",", ".")
        try:
            value = float(digits.replace("−", "-"))
        except ValueError:
            return False
        decimals = len(digits.partition(".")[2])
        rounding = 0.501 * 10.0**-decimals if decimals else 0
        wanted = (sums[j], sums[j] / counts[j])
        return any(abs(value - x) <= max(rounding, 2e-3 * abs(x)) for x in wanted)

    for row in rows:
        known = [j for j in columns if j < len(row) and counts[j] and is_number(row[j])]
        if _total(_label(row)) and 2 * sum(agrees(row[j], j) for j in known) > len(known):
            return True
    return False


def subtotals_note(table: CellTable, columns: Sequence[int]) -> Notes:
    """On rows of data that are labelled like totals."""
    for j in columns:
        cells = table.written(j)
        labels = pc.unique(cells)
        if len(labels) > 50:  # Arrow is slower to begin, and quicker from there
            labels = labels.filter(pc.match_substring_regex(labels, TOTAL, ignore_case=True))
        alike = [label for label in labels[:1000].to_pylist() if _is_a_total(label.strip())]
        if not alike:
            continue
        rows = np.flatnonzero(flags(pc.is_in(cells, pa.array(alike))))
        if 10 * len(rows) <= max(table.n_rows, 10):
            more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
            return [
                f"Read as data, though labelled like totals: {table.place(rows[0])} "
                f"({cells[rows[0]].as_py()!r:.40}){more}. If they are totals, delete them."
            ]
    return []


def _is_a_total(label: str) -> bool:
    return label.count(" ") < 3 and bool(_total(label))


def gaps_note(page: Page, rows: Ints) -> Notes:
    gaps = np.flatnonzero(np.diff(rows) > 1)
    if not gaps.size:
        return []
    first = page.place(rows[gaps[0]] + 1)
    return [f"Empty rows inside the table were skipped, the first at {first}."]
