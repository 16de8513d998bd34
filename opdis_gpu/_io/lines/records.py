"""Cutting text into lines."""

import codecs
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._core.arrays import Ints
from ..buffers import contents, flags, positions, slices

LF, CR = b"\n\r"


class Records:
    """UTF-8 text as an array of records, each with its line end, over the same memory."""

    empty = r"^\s*\x1a?$"

    def __init__(self, text: bytes, first_line: int = 1, final: bool = True) -> None:
        """Unless the text is `final`, its last line may go on, and is left out."""
        self.text, self.first_line = text, first_line
        starts = _line_starts(text)
        self.line_starts = self.starts = starts if final else starts[:-1]

    @cached_property
    def array(self) -> pa.LargeStringArray:
        return slices(self.text, self.starts)

    @cached_property
    def filled(self) -> Ints:
        """The records that hold anything."""
        return np.flatnonzero(~flags(pc.match_substring_regex(self.array, self.empty)))

    def line(self, record: int) -> int:
        return self.first_line + int(np.searchsorted(self.line_starts, self.starts[record]))

    def take(self, records: Ints) -> pa.LargeStringArray:
        return self.array.take(positions(records))


def _line_starts(text: bytes) -> Ints:
    """Where each line begins, and then where the text ends. Lines end in LF, CRLF or CR."""
    data = np.frombuffer(text, dtype=np.uint8)
    start = len(codecs.BOM_UTF8) if text.startswith(codecs.BOM_UTF8) else 0
    found, returns = [np.array([start])], CR in text
    for at in range(start, data.size - 1, 2**18):  # in pieces that the cache holds
        piece = data[at : at + 2**18 + 1]
        ends = piece[:-1] == LF
        if returns:
            ends |= (piece[:-1] == CR) & (piece[1:] != LF)
        found.append(np.flatnonzero(ends) + (at + 1))
    return np.concatenate([*found, [data.size]], dtype=np.int64)


class Passage(NamedTuple):
    """Whole records, in UTF-8. All are rows, but for empty ones."""

    data: bytes
    line: int
    n_rows: int
    simple: bool  # each line is a row


NOTHING = Passage(b"", 1, 0, True)


class Extent(NamedTuple):
    """Where a block lies in the file, once that is decompressed."""

    offset: int
    size: int
    text: Passage  # without its data


def ended(records: pa.LargeStringArray, line_end: bytes) -> bytes:
    """End to end. A file's last record may have had no line end."""
    text = contents(records)
    return text if not text or text.endswith((b"\n", b"\r")) else text + line_end
