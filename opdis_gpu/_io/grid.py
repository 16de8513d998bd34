"""Tables whose cells are text until they are read as numbers: CSV files and worksheets."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._core.arrays import Ints
from . import numerals
from .layout import TOTAL, Layout, Page, describe, totals_note
from .numerals import NotANumber
from .source import Notes, Numbers, Source, as_numbers, pick

SUMMED = 32  # columns that are added up to tell a totals row that has no label
CODE = r"^\s*[+-]?(0\d|\d{19,}\s*$)"  # 00042 would lose its zeros as a number, a long code its end


class Grid(Source):
    def __init__(
        self,
        path: Path,
        page: Page,
        layout: Layout,
        columns: list[pa.ChunkedArray],
        decimal: str | None,
        semicolons: bool = False,
    ) -> None:
        """`columns` holds the text of the rows in `layout.body`."""
        used = [j for j, column in enumerate(columns) if layout.names[j] or _has_text(column)]
        names = [layout.names[j] or f"V{k + 1}" for k, j in enumerate(used)]
        unnamed = [k for k, j in enumerate(used) if not layout.names[j]]
        if layout.has_header and unnamed and len(used) > 1:
            k = unnamed[0]
            names[k] = "" if k == 0 or _is_key(columns[used[k]]) else names[k]
        super().__init__(path, names, layout.body.size)
        self.page, self.layout, self.body, self.used = page, layout, layout.body, used
        self.strings = pa.table([columns[j] for j in used], names=self.names)
        self.mark, self.semicolons = decimal or layout.mark, semicolons
        self.notes += layout.notes
        if not layout.has_header:
            self.notes.append(
                f"It has no header, so the data begin at {page.place(self.body[0])} and the "
                "columns are called V1, V2 and so on. If that is wrong, pass --header."
            )
        self._numbers: dict[str, Numbers | None] = {}
        numeric = set(layout.numeric)
        self._drop_sums([name for j, name in zip(used, self.names, strict=True) if j in numeric])
        self._find_subtotals([n for j, n in zip(used, self.names, strict=True) if j not in numeric])

    def parsed(self, name: str) -> Numbers | None:
        if name not in self._numbers:
            try:
                self._numbers[name] = self._parse(name)
            except NotANumber as stray:
                raise ValueError(self._explain(name, stray)) from None
        return self._numbers[name]

    def _parse(self, name: str) -> Numbers | None:
        column = self._spelled(name)
        points = self.mark == "." or not (self.mark or self.semicolons)
        values = numerals.plain(column) if points else None
        if values is not None:
            return values
        text = numerals.respelled(column, self.mark, self.semicolons)
        if text is not None:
            return as_numbers(text.cast(pa.float64()))
        truth = numerals.truth_values(column)
        return None if truth is None else as_numbers(truth)

    def _spelled(self, name: str) -> pa.ChunkedArray:
        """The text from which a column's numbers are read."""
        return self.strings[name]

    def _explain(self, name: str, stray: NotANumber) -> str:
        cell = f"{self.strings[name][stray.row].as_py()!r:.60}"
        where = f"{self.path}, {self.page.place(self.body[stray.row])}, column {name!r}"
        if stray.ambiguous:
            return (
                f"{where}: {cell} may have a decimal mark or a thousands mark. "
                "Name the decimal mark with --decimal point or --decimal comma."
            )
        return (
            f"{where}: {cell} stands in a column of numbers. Write a plain number there, "
            "empty the cell, or leave the column out of the comparison with --exclude."
        )

    def text(self, name: str) -> pa.ChunkedArray:
        return numerals.blanked(self.strings[name], numerals.NO_LABEL)

    def table(self, rows: Ints) -> pa.Table:
        return pick(pa.table([self.typed(name) for name in self.names], names=self.names), rows)

    def typed(self, name: str) -> pa.ChunkedArray:
        """Judged on the whole column, so that every part of a file gets the same types."""
        column = self.strings[name]
        with suppress(NotANumber):
            text = numerals.respelled(self._spelled(name), self.mark, self.semicolons)
            if text is None:
                truth = numerals.truth_values(column)
                return self._words(column) if truth is None else truth
            if not numerals.count(column, f"{CODE}|[%$€£]"):
                whole = not numerals.count(text, r"[^\d-]")
                return text.cast(pa.int64() if whole else pa.float64())
        return self._words(column)

    def _words(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.if_else(pc.is_in(column, pa.array(numerals.NO_LABEL)), None, column)

    def cells(self, rows: Ints) -> pa.Table:
        return pick(self.strings, rows)

    def lost_in_export(self) -> Notes:
        above = int(np.searchsorted(self.page.filled, self.body[0])) - self.layout.has_header
        lost = "Its titles, units and footnotes are not carried over."
        return [lost] * bool(above or self.layout.footnotes)

    def around_body(self) -> tuple[list[int], list[int]]:
        """The rows that a copy keeps above and below the data."""
        notes = self.layout.footnotes
        if not notes:
            return list(range(self.body[0])), []
        before = self.page.filled[np.searchsorted(self.page.filled, notes[0]) - 1]
        return list(range(self.body[0])), list(range(before + 1, notes[-1] + 1))

    def _drop_sums(self, numeric: list[str]) -> None:
        """Leave out a last row that adds up the others, whatever it is called."""
        votes, towering = [], False
        for name in numeric[:SUMMED] if self.n_rows > 5 else []:
            with suppress(ValueError), np.errstate(all="ignore"):
                values = self.parsed(name)
                if values is not None and np.isfinite(values[-1]) and values[-1]:
                    last, others = values[-1], values[:-1]
                    votes.append(bool(abs(np.nansum(others) / last - 1) < 5e-4))
                    towering |= votes[-1] and abs(last) > 1.5 * np.nanmax(np.abs(others))
        if towering and 2 * sum(votes) > len(votes):
            self.notes.append(totals_note(self.page, [int(self.body[-1])]))
            self.n_rows -= 1
            self.body, self.strings = self.body[:-1], self.strings.slice(0, self.n_rows)
            self._numbers.clear()

    def _find_subtotals(self, textual: list[str]) -> None:
        pattern = rf"^\s*({TOTAL}([ :(].*)?|.* {TOTAL}:?)\s*$"
        for name in textual[:3] if len(textual) < len(self.names) else []:
            found = pc.match_substring_regex(self.strings[name], pattern, ignore_case=True)
            rows = self.body[found.to_numpy()].tolist()
            if rows:
                self.notes.append(
                    f"Read as data, though labelled like totals: {describe(self.page, rows)}. "
                    "If they are totals, delete them and run again."
                )
                return


def _is_key(column: pa.ChunkedArray) -> bool:
    return pc.count_distinct(column).as_py() == len(column) and not numerals.count(column, "[.,]")


def _has_text(column: pa.ChunkedArray) -> bool:
    return any(numerals.count(part, r"\S") for part in (column[:100], column))
