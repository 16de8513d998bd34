"""An FCS file's events: reading them as columns, and copying chosen ones."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ..._core.arrays import Ints
from ..._core.errors import listed
from ..slabs import runs
from .channels import describe, understated, unreadable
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
            segments = Segments(file)
            self.keywords = segments.keywords
            self.channels = describe(self.keywords)
            self.record_bytes = sum(channel.width for channel in self.channels)
            self._true_widths = understated(self.keywords, self.channels)
            self._start, self.n_rows = self._locate(segments)
        self._frame = segments.version, segments.text, segments.supplement
        self._block_rows = max(MIN_BLOCK_ROWS, BLOCK_BYTES // self.record_bytes)
        self.names = [channel.name for channel in self.channels]
        self.labels = [channel.label for channel in self.channels]
        self.notes = list(_notes(segments))

    def _locate(self, segments: Segments) -> tuple[int, int]:
        """Only $TOT and the size of DATA can show that 10 bits are not packed."""
        if not self._true_widths:
            return segments.events(self.record_bytes)
        with suppress(ValueError):
            if self.keywords.get("$TOT"):
                return segments.events(self.record_bytes)
        key = next(iter(self._true_widths))
        raise unreadable(key, self.keywords[key], "I")

    @contextmanager
    def _reopened(self) -> Iterator[BinaryIO]:
        with self.path.open("rb") as file:
            if _stamp(file) != self._stamp:
                raise ValueError(f"{self.path} has changed since it was read. Run again.")
            yield file

    def _block(self, file: BinaryIO, first: int, stop: int) -> NDArray[np.uint8]:
        file.seek(self._start + first * self.record_bytes)
        raw = file.read((stop - first) * self.record_bytes)
        return np.frombuffer(raw, np.uint8).reshape(stop - first, self.record_bytes)

    def records(self, rows: Ints | range) -> Iterator[NDArray[np.uint8]]:
        """The bytes of these events, which ascend, as (rows, bytes) blocks."""
        if not len(rows):
            return
        if rows[0] < 0 or rows[-1] >= self.n_rows:
            raise ValueError(f"{self.path} has only the events 0 to {self.n_rows - 1}.")
        with self._reopened() as file:
            if isinstance(rows, range):
                for first in rows[:: self._block_rows]:
                    yield self._block(file, first, min(first + self._block_rows, rows.stop))
                return
            for run in runs(rows, self._block_rows, self._block_rows):
                yield self._block(file, int(run[0]), int(run[-1]) + 1).take(run - run[0], axis=0)

    def stored(self, rows: Ints | range) -> list[NDArray[Any]]:
        """Each channel as the file holds it, in the machine's byte order."""
        columns, done = [np.empty(len(rows), channel.dtype) for channel in self.channels], 0
        for records in self.records(rows):
            for channel, column in zip(self.channels, columns, strict=True):
                channel.unpack(records, column[done : done + len(records)])
            done += len(records)
        return columns

    def write(
        self,
        path: Path,
        changes: Mapping[str, int | str],
        data_bytes: int,
        blocks: Iterable[NDArray[np.uint8]],
    ) -> None:
        """Write other events under this file's keywords."""
        write(path, *self._frame, {**self._true_widths, **changes}, data_bytes, blocks)
