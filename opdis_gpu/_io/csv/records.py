"""Cutting delimited text into records, and records into cells."""

import csv
import io
import re
from collections import Counter
from functools import cache

import numpy as np

from ..._core.arrays import Ints
from ..cells.numerals import is_number
from ..cells.page import Page, Usual
from ..lines.records import Records

SEPARATORS = "\t;|,"  # the earlier wins a tie: 1,5;2,25 is two numbers, not three
NONE = "\x1f"  # the separator of a single column
QUOTE = ord('"')


class Delimited(Records):
    def __init__(self, text: bytes, first_line: int, final: bool, separator: str | None) -> None:
        """With no `separator`, the text shows it."""
        super().__init__(text, first_line, final)
        self.separator = separator or _separator(self._some_lines())
        if QUOTE in text:
            self.starts = self._join_quoted_lines(final)
        if self.separator != NONE:  # in one column, "" is how a missing value is written
            self.empty = rf'^[\s"\x{{a0}}{self.separator}]*\x1a?$'

    def page(self) -> Page:
        return Page(
            self.filled,
            lambda row: [cell.strip() for cell in self.cells(row)],
            lambda row: f"line {self.line(row):,}",
        )

    def record(self, record: int) -> str:
        return self.text[self.starts[record] : self.starts[record + 1]].decode()

    def cells(self, record: int) -> list[str]:
        return split(self.record(record), self.separator)

    def _some_lines(self) -> list[str]:
        """From the top and, since titles can be many, from further down."""
        starts, count = self.line_starts, self.line_starts.size - 1
        middle = min(count // 2, 1000)
        if count <= 100 or self.text.count(QUOTE, 0, starts[middle]) % 2:
            ranges = [(0, max(int(np.searchsorted(starts, 2**18)), 20))]
        else:
            ranges = [(0, 15), (middle, middle + 30)]
        return [self.text[starts[a] : starts[min(b, count)]].decode() for a, b in ranges]

    def _join_quoted_lines(self, final: bool) -> Ints:
        """A quoted cell may hold line ends. A line with an odd number of quotes may open one."""
        starts = self.line_starts
        quotes = np.flatnonzero(np.frombuffer(self.text, dtype=np.uint8) == QUOTE)
        odd = np.diff(np.searchsorted(quotes, starts)) % 2
        separator = re.escape(self.separator)
        cell = rf'(?: *+"(?:[^"]++|"")*+"|(?! *+"))[^{separator}\r\n]*+'
        record = re.compile(rf"{cell}(?:{separator}{cell})*+(?:\r\n?|\n|\Z)".encode())
        keep = np.ones(starts.size, dtype=bool)
        for line in np.flatnonzero(odd).tolist():
            if keep[line]:
                found = record.match(self.text, starts[line], starts[-1])
                if found is None and final:
                    where = self.first_line + line
                    raise ValueError(f"Line {where:,} opens a quote that is never closed.")
                end = starts.size if found is None else starts.searchsorted(found.end())
                keep[line + 1 : end] = False
        return starts[keep]

    def check_quotes(self, usual: Usual) -> None:
        """Two stray quotes make one record of all the rows between them."""
        if self.starts.size == self.line_starts.size:
            return

        def is_row(line: str) -> bool:
            cells = [
                c.strip() for c in split(line.replace('"', "", line.count('"') % 2), self.separator)
            ]
            if len(cells) != usual.width or usual.words(cells):
                return False
            return not usual.numeric or usual.numbers(cells) > 0

        counts = np.diff(np.searchsorted(self.line_starts, self.starts))
        for record in np.flatnonzero(counts > 1).tolist():
            lines = [line for line in re.split(r"[\r\n]", self.record(record)) if line.strip()]
            if lines[0].count(self.separator) < usual.width - 1:
                continue
            rows = sum(map(is_row, lines))
            # Without numbers to go by, a few commas in a text are no evidence.
            if rows > max(1, 0.8 * len(lines)) and (usual.numeric or rows * (usual.width - 1) > 8):
                first = self.line(record)
                raise ValueError(
                    f"A quote in line {first:,} and one in line {first + counts[record] - 1:,} "
                    f"make one cell of {rows:,} lines that look like rows. Delete these quotes, "
                    'or write each as "" inside a quoted cell.'
                )


def split(record: str, separator: str) -> list[str]:
    record = record.rstrip("\r\n")
    if separator == " ":
        record = record.strip(" ")
    if '"' not in record:
        return re.split(" +", record) if separator == " " else record.split(separator)
    cells = _cell(separator).findall(separator + record)
    return [quoted.replace('""', '"') + bare for quoted, bare in cells]


@cache
def _cell(separator: str) -> re.Pattern[str]:
    """The `csv` module refuses long cells, unless a limit is raised for the whole process."""
    between = " ++" if separator == " " else re.escape(separator)
    return re.compile(rf'{between}(?: *+"((?:[^"]++|"")*+)")?([^{re.escape(separator)}]*+)')


def _separator(texts: list[str]) -> str:
    """The one that gives the most rows of one width."""
    lines = [line for line in re.split(r"[\r\n]+", "".join(texts)) if line.strip()]
    one_name = len(lines) > 1 and "," not in lines[0] and not is_number(lines[0])
    if one_name and all(re.fullmatch(r"-?\d+(,\d+)?|NA", line) for line in lines[1:]):
        return NONE  # decimal commas

    def steadiness(separator: str) -> int:
        if not any(separator in text for text in texts):
            return 0
        cut = (io.StringIO(text[: csv.field_size_limit()], newline="") for text in texts)
        readers = (csv.reader(each, delimiter=separator, skipinitialspace=True) for each in cut)
        rows = [row for reader in readers for row in reader if row]
        if separator == " ":  # labels hold spaces too
            rows = [row for row in rows if sum(map(is_number, row[:50])) > 1]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        steady = max(widths.values(), default=0)
        return steady if 3 * widths.total() >= len(rows) else 0

    scores = {separator: steadiness(separator) for separator in SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else " " if 3 * steadiness(" ") >= max(len(lines), 1) else NONE
