"""Cutting delimited text into records, and records into cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from .._core.arrays import Ints
from .numerals import is_number

SEPARATORS = "\t;|,"  # the earlier wins a tie: 1,5;2,25 is two numbers, not three
BLOCK = 2**22
LF, CR, QUOTE = b'\n\r"'


class Records:
    """UTF-8 text as an array of records, each with its line end, over the same memory."""

    def __init__(self, text: bytes, start: int) -> None:
        self.text = text
        self._line_starts = _line_starts(text, start)
        self.separator = _separator(self._some_lines())
        self.starts = self._join_quoted_lines(self._line_starts)
        buffers = [None, pa.py_buffer(self.starts), pa.py_buffer(text)]
        self.array = pa.Array.from_buffers(pa.large_string(), self.starts.size - 1, buffers)

    def filled(self) -> Ints:
        """The records that hold anything. In one column, "" is how a missing value is written."""
        one_column = self.separator is None
        empty = r"^\s*$" if one_column else rf'^[\s"\x{{a0}}{self.separator}]*$'
        found = pc.match_substring_regex(self.array, empty.replace("$", r"\x1a?$"))
        return np.flatnonzero(~found.to_numpy(zero_copy_only=False))

    def line(self, record: int) -> int:
        return int(np.searchsorted(self._line_starts, self.starts[record])) + 1

    def cells(self, record: int) -> list[str]:
        text = self.text[self.starts[record] : self.starts[record + 1]].decode()
        try:
            return next(_reader(text.rstrip("\r\n"), self.separator), [""])
        except csv.Error as error:
            raise ValueError(f"Line {self.line(record):,}: {error}. Check its quotes.") from None

    def joined(self, records: Ints) -> pa.Buffer:
        if records.size and records[-1] - records[0] == records.size - 1:
            first, last = self.starts[records[0]], self.starts[records[-1] + 1]
            return pa.py_buffer(self.text)[first:last]
        return contents(self.array.take(records))

    def columns(
        self, records: Ints, usual_width: int, width: int
    ) -> tuple[list[pa.ChunkedArray], dict[int, int]]:
        """The cells of these records as `width` columns of text, and the short ones' lengths."""
        columns = self._even_columns(records, usual_width)
        if columns is not None:
            blank = pa.chunked_array([pa.repeat("", records.size)])
            return columns + [blank] * (width - usual_width), {}
        short: dict[int, int] = {}
        rows = self._padded(records, usual_width, width, short)
        chunks = []
        while batch := list(islice(rows, BLOCK // (8 * width) + 1)):
            chunks.append([pa.array(cells, pa.string()) for cells in zip(*batch, strict=True)])
        return [pa.chunked_array(column) for column in zip(*chunks, strict=True)], short

    def _even_columns(self, records: Ints, width: int) -> list[pa.ChunkedArray] | None:
        """The quick way, unless rows differ in width or there are spaces before quotes."""
        separator = self.separator or "\x1f"
        if separator == " " or (QUOTE in self.text and f'{separator} "'.encode() in self.text):
            return None
        names = [str(j) for j in range(width)]
        block = min(max(BLOCK, 1000 * int(np.diff(self.starts).max())), 2**30)
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(self.joined(records)),
                arrow_csv.ReadOptions(column_names=names, block_size=block),
                arrow_csv.ParseOptions(
                    delimiter=separator,
                    newlines_in_values=self.starts.size < self._line_starts.size,
                ),
                arrow_csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(names, pa.string())
                ),
            )
        except pa.ArrowInvalid:
            return None
        return table.columns if table.num_rows == records.size else None

    def _padded(
        self, records: Ints, usual: int, width: int, short: dict[int, int]
    ) -> Iterator[list[str]]:
        for record in records.tolist():
            cells = self.cells(record)
            if any(cell.strip() for cell in cells[width:]):
                raise ValueError(
                    f"Line {self.line(record):,} has {len(cells):,} cells, but the table has "
                    f"{width:,} columns. Put quotes around a cell that holds {self.separator!r}."
                )
            if len(cells) < usual:
                short[record] = len(cells)
            yield cells[:width] + [""] * (width - len(cells))

    def _some_lines(self) -> str:
        starts = self._line_starts
        last = max(int(np.searchsorted(starts, 2**18)), 20)
        return self.text[starts[0] : starts[min(last, starts.size - 1)]].decode()

    def _join_quoted_lines(self, starts: Ints) -> Ints:
        """A quoted cell may hold line ends. A line with an odd number of quotes may open one."""
        if QUOTE not in self.text:
            return starts
        data = np.frombuffer(self.text, dtype=np.uint8)
        odd = np.bitwise_xor.reduceat(data == QUOTE, starts[:-1])
        separator = re.escape(self.separator or "\x1f")
        cell = rf'(?: *+"(?:[^"]++|"")*+"|(?! *+"))[^{separator}\r\n]*+'
        record = re.compile(rf"{cell}(?:{separator}{cell})*+(?:\r\n?|\n|\Z)".encode())
        keep = np.ones(starts.size, dtype=bool)
        for line in np.flatnonzero(odd).tolist():
            if keep[line]:
                found = record.match(self.text, starts[line])
                if found is None:
                    raise ValueError(f"Line {line + 1:,} opens a quote that is never closed.")
                keep[line + 1 : np.searchsorted(starts, found.end())] = False
        return starts[keep]


def contents(strings: pa.LargeStringArray) -> pa.Buffer:
    """The strings of a new array, end to end."""
    if not len(strings):
        return pa.py_buffer(b"")
    _, offsets, data = strings.buffers()
    return data[: np.frombuffer(offsets, dtype=np.int64)[len(strings)]]


def _line_starts(text: bytes, start: int) -> Ints:
    """Where each line begins, and then where the text ends. Lines end in LF, CRLF or CR."""
    data = np.frombuffer(text, dtype=np.uint8)
    found = [np.array([start])]
    returns = CR in text
    for at in range(start, data.size - 1, BLOCK):
        block = data[at : at + BLOCK + 1]
        ends = block[:-1] == LF
        if returns:
            ends |= (block[:-1] == CR) & (block[1:] != LF)
        found.append(np.flatnonzero(ends) + (at + 1))
    return np.concatenate([*found, [data.size]], dtype=np.int64)


def _reader(text: str, separator: str | None) -> Iterator[list[str]]:
    lines = io.StringIO(text.strip(" ") if separator == " " else text, newline="")
    return csv.reader(lines, delimiter=separator or "\x1f", skipinitialspace=True)


def _separator(text: str) -> str | None:
    """The one that gives the most rows of one width. None for a single column."""
    lines = [line for line in re.split(r"[\r\n]+", text) if line.strip()]
    one_name = len(lines) > 1 and "," not in lines[0] and not is_number(lines[0])
    if one_name and all(re.fullmatch(r"-?\d+(,\d+)?|NA", line) for line in lines[1:]):
        return None  # decimal commas

    def steadiness(separator: str) -> int:
        try:
            rows = list(_reader(text, separator))
        except csv.Error:
            return 0
        if separator == " ":  # labels hold spaces too
            rows = [row for row in rows if sum(map(is_number, row[:50])) > 1]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        steady = max(widths.values(), default=0)
        return steady if 3 * widths.total() >= len(rows) else 0

    scores = {separator: steadiness(separator) for separator in SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else " " if 3 * steadiness(" ") >= max(len(lines), 1) else None
