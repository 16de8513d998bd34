"""A page of cells, and what a row of data looks like on it."""

import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ..._core.arrays import Ints
from .. import limits
from .numerals import decimal_mark, is_missing, is_number, is_word

Entries: TypeAlias = list[str]  # a row's cells

EDGE = 1000  # rows at either end that may be something other than data
SAMPLE_CELLS = 40_000


@dataclass(frozen=True)
class Page:
    filled: Ints  # the rows that are not empty
    cells: Callable[[int], Entries]  # a row's cells, trimmed
    place: Callable[[int], str]  # what the user calls a row: "line 3"

    def describe(self, rows: Sequence[int]) -> str:
        shown = " ".join(filter(None, self.cells(rows[0])[:20]))
        shown = shown if len(shown) <= 40 else shown[:37] + "..."
        more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        return f"{self.place(rows[0])} ({shown!r}){more}"


class Usual:
    """Judged by rows from all but the top quarter of the page."""

    def __init__(self, page: Page) -> None:
        filled = page.filled[page.filled.size // 4 or page.filled.size // 2 :]
        width = len(page.cells(filled[filled.size // 2]))
        limits.check_shape(page.filled.size, width)
        count = min(max(SAMPLE_CELLS // width, 9), max(filled.size // 100, 24), 500, filled.size)
        chosen = filled[np.linspace(0, filled.size - 1, count).astype(int)].tolist()
        self.rows = [page.cells(row) for row in chosen]
        # Notes below a short table can outnumber its rows.
        gaps = np.flatnonzero(np.diff(page.filled) > 1)
        if gaps.size and page.filled.size - gaps[-1] < EDGE:
            above = [page.cells(row) for row in page.filled[: gaps[-1] + 1][-9:].tolist()]
            above = [row for row in above if _has_a_number(row)]
            if len(above) > 2 and 2 * sum(map(_has_a_number, self.rows)) <= count:
                self.rows = above
        widths = Counter(map(len, self.rows))
        self.width = max(widths, key=lambda width: (widths[width], width))
        self.fill = statistics.median_high(map(fill, self.rows))
        self.columns = list(zip(*map(self._padded, self.rows), strict=True))
        self.numeric: list[int] = []
        self.textual: list[int] = []
        for j, column in enumerate(self.columns):
            present = [cell for cell in column if not is_missing(cell)]
            numbers = sum(map(is_number, present))
            (self.numeric if 2 * numbers >= max(len(present), 1) else self.textual).append(j)
        self.mark = decimal_mark(cell for j in self.numeric for cell in self.columns[j])

    def _padded(self, row: Entries) -> Entries:
        return row[: self.width] + [""] * (self.width - len(row))

    def measured(self, row: Entries) -> Entries:
        return [row[j] for j in self.numeric if j < len(row)]

    def numbers(self, row: Entries) -> int:
        return sum(map(is_number, self.measured(row)))

    def words(self, row: Entries) -> int:
        return sum(map(is_word, self.measured(row)))

    def fits(self, row: Entries) -> bool:
        """Whether it can be read as a record, as it stands."""
        return len(row) >= self.width and not self.words(row)

    def has_a_usual_label(self, row: Entries) -> bool:
        return any(
            is_word(row[j]) and self.columns[j].count(row[j]) > 1
            for j in self.textual
            if j < len(row)
        )


def fill(row: Entries) -> int:
    return len(row) - row.count("")


def _has_a_number(row: Entries) -> bool:
    return any(map(is_number, row))
