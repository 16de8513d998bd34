"""An FCS file's events: reading them as columns, and copying chosen ones."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ..._core.arrays import Ints
from ..._core.errors import listed
from .channels import describe
from .segments import Segments, write
from .text import whole_number

# Every channel is picked out of a block in turn, so a block should stay in the processor's cache.
BLOCK_BYTES = 1 << 19
MIN_BLOCK_ROWS = 1024

# Keywords that are copied like all others, though a subset makes them untrue.
UNTRUE = {
    r"\$VOL": "{} is the whole acquisition's volume: take no concentrations from a subset.",
    r"\$ABRT|\$LOST|\$PKN?\d+": "The counts in {} are those of the whole acquisition.",
    r"INDEX SORTING LOCATIONS.*": "The index-sort wells in {} no longer line up with the events.",
    r"@ACQUISITION PROTOCOL OFFSET": "The acquisition protocol that {} points to is left out.",
    r"P\$SCFGZIP": "The instrument settings are kept, but no longer lie where {} says.",
}


def _notes(segments: Segments) -> Iterator[str]:
    keywords = segments.keywords
    if whole_number(keywords.get("$NEXTDATA", b"")):
        yield "The file holds more than one data set. Only the first is read and written."
    if segments.has_analysis:
        yield "The ANALYSIS segment describes all events, and is left out."
    if segments.has_other:
        yield "The instrument's own OTHER segments are left out."
    first, last = segments.span("STEXT")
    if first < last and not segments.supplement:
        yield "The supplemental TEXT segment is not where the keywords say, and is left out."
    for pattern, note in UNTRUE.items():
        keys = filter(re.compile(pattern).fullmatch, keywords)
        if found := [key for key in keys if keywords[key].strip(b"0.") not in (b"", b"NA")]:
            yield note.format(listed(found, 5))
    if keywords.get("$ORIGINALITY", b"").lower() in (b"original", b"nondatamodified", b"appended"):
        yield "$ORIGINALITY is kept, though a subset is not the original data."


def _stamp(file: BinaryIO) -> tuple[int, int]:
    status = os.fstat(file.fileno())
    return status.st_size, status.st_mtime_ns


class FcsFile:
    """The first data set of a file. Events are read when asked for; no file is held open."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        with self.path.open("rb") as file:
            self._stamp = _stamp(file)
            self._segments = segments = Segments(file)
            self.keywords = segments.keywords
            self.channels = describe(self.keywords)
            self._record_bytes = sum(channel.width for channel in self.channels)
            self._start, self.n_rows = segments.events(self._record_bytes)
        self._block_rows = max(MIN_BLOCK_ROWS, BLOCK_BYTES // self._record_bytes)
        self.names = [channel.name for channel in self.channels]
        self.labels = [channel.label for channel in self.channels]
        self.time_channels = [channel.name for channel in self.channels if channel.is_time]
        self.notes = list(_notes(segments))

    @contextmanager
    def _reopened(self) -> Iterator[BinaryIO]:
        with self.path.open("rb") as file:
            if _stamp(file) != self._stamp:
                raise ValueError(f"{self.path} has changed since it was read. Run again.")
            yield file

    def _records(self, file: BinaryIO, first: int, count: int) -> NDArray[np.uint8]:
        file.seek(self._start + first * self._record_bytes)
        raw = file.read(count * self._record_bytes)
        return np.frombuffer(raw, np.uint8).reshape(count, self._record_bytes)

    @cached_property
    def _columns(self) -> list[NDArray[Any]]:
        columns = [np.empty(self.n_rows, channel.dtype) for channel in self.channels]
        with self._reopened() as file:
            for first in range(0, self.n_rows, self._block_rows):
                records = self._records(file, first, min(self._block_rows, self.n_rows - first))
                for channel, column in zip(self.channels, columns, strict=True):
                    channel.unpack(records, column[first : first + len(records)])
        return columns

    def stored(self, j: int) -> NDArray[Any]:
        """Channel j as the file holds it, uncompensated, in the machine's byte order."""
        return self._columns[j]

    def scaled(self, j: int) -> NDArray[Any]:
        """Channel j on a linear scale, without its gain, and uncompensated. Time is in seconds."""
        return self.channels[j].scale(self.stored(j))

    def events(self, rows: Ints) -> Iterator[NDArray[np.uint8]]:
        """The records of these events, in the order given, as (rows, bytes) blocks."""
        rows = np.asarray(rows)
        if not len(rows):
            return
        if rows.min() < 0 or rows.max() >= self.n_rows:
            raise ValueError(f"{self.path} has only the events 0 to {self.n_rows - 1}.")
        with self._reopened() as file:
            for run in np.split(rows, np.flatnonzero(np.diff(rows // self._block_rows)) + 1):
                first = int(run.min())
                records = self._records(file, first, int(run.max()) + 1 - first)
                yield records.take(run - first, axis=0)

    def write_records(
        self,
        count: int,
        blocks: Iterable[NDArray[np.uint8]],
        path: Path,
        changes: Mapping[str, int],
    ) -> None:
        """Write `count` records under this file's keywords."""
        source = self._segments
        write(
            path,
            source.version,
            source.text,
            source.supplement,
            {"$TOT": count, **changes},
            count * self._record_bytes,
            blocks,
        )

    def write_events(self, rows: Ints, path: Path) -> None:
        """Copy these events byte for byte. Of the keywords, only $TOT and the offsets change."""
        refuse_overwrite(self, path)
        self.write_records(len(rows), self.events(rows), path, {})


def refuse_overwrite(source: FcsFile, path: Path) -> None:
    """Events are copied straight from the source, which opening it for writing would empty."""
    if path.exists() and path.samefile(source.path):
        raise ValueError(f"{path} is the input. Choose another name for the output.")
