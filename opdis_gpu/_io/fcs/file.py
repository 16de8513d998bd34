"""An FCS file's keywords and the bytes of its events."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..._core.arrays import Ints
from ..._core.messages import listed
from ..reader import Notes, Numbers
from .channels import PACKED, Records, fault, read_channels
from .offsets import HEADER_BYTES, find_events, read
from .text import Keywords, Text, whole_number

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
    r"\$ORIGINALITY": "{} is kept, though a subset is not the original data.",
}
HARMLESS = re.compile(r"[0.]*|NA|DataModified", re.IGNORECASE)  # values that stay true


def _segment(first: str, last: str) -> range:
    """Return the bytes from one offset to another. Two zeros (no segment) give one byte."""
    return range(whole_number(first) or 0, (whole_number(last) or 0) + 1)


class FcsFile:
    """The first data set of a file. Events are read when asked for; no file is held open."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.notes: Notes = []  # what a copy of some events loses, or keeps in error
        with self.path.open("rb") as file:
            text, data = self._read_keywords(file)
            self.channels = read_channels(self.keywords)
            self.record_bytes = sum(channel.width for channel in self.channels)
            # The true $PnB of channels that state 10 or 12 bits, and store 16.
            self.corrections: Keywords = {
                f"$P{n}B": 16 for n, each in enumerate(self.channels, 1) if each.is_understated
            }
            events = self._find_events(file, text, data)
        self._start, self.n_rows = events.start, len(events) // self.record_bytes
        self.by_name = {channel.name: channel for channel in self.channels}
        self.names = list(self.by_name)
        # By channel, the labels that say more than its name.
        self.markers = {
            channel.name: channel.label
            for channel in self.channels
            if channel.label.casefold() not in ("", channel.name.casefold())
        }
        uses = Counter(self.markers.values())
        self.aliases = {marker: name for name, marker in self.markers.items() if uses[marker] == 1}
        for pattern, note in UNTRUE.items():
            found = filter(re.compile(pattern).fullmatch, self.keywords)
            if keys := [key for key in found if not HARMLESS.fullmatch(self.keywords[key])]:
                self.notes.append(note.format(listed(keys, 5)))

    def _claim(self, name: str) -> range:
        """Return the segment of this name, according to the keywords."""
        return _segment(
            self.keywords.get(f"$BEGIN{name}", ""), self.keywords.get(f"$END{name}", "")
        )

    def _read_keywords(self, file: BinaryIO) -> tuple[range, range]:
        """Read the header and both TEXT segments. Return where the header puts TEXT and DATA."""
        size = self.path.stat().st_size
        header = file.read(4096).decode("ascii", "replace")
        if size < HEADER_BYTES or not re.match(r"FCS\d\.\d", header):
            raise ValueError("It does not start with an FCS header, so it is not an FCS file.")
        self.version = header[3:6]
        if not "2.0" <= self.version <= "3.2":
            raise ValueError(f"It is FCS {self.version}. Export it as FCS 2.0 to 3.2.")
        segments = (
            _segment(header[at : at + 8], header[at + 8 : at + 16]) for at in range(10, 4096, 16)
        )
        text, data, analysis = islice(segments, 3)
        if text.start < HEADER_BYTES or len(text) <= 1:
            raise ValueError("Its header does not say where the keywords are, so it is damaged.")
        if text[-1] > size:
            raise ValueError("It ends inside its keywords, so it was cut short. Copy it again.")
        raw = read(file, text)
        if text[-1] == data.start and raw[-2:-1] in (raw[:1], b" "):  # one byte too far
            raw, text = raw[:-1], text[:-1]
        self.text = Text(raw)
        self.keywords = self.text.values

        # Supplemental TEXT may hold more keywords, the spillover among them, or anything else.
        self.supplement, extra = b"", self._claim("STEXT")
        if len(extra) > 1 and extra.start != text.start:  # Sony points it at the primary TEXT
            if extra.start >= HEADER_BYTES and extra[-1] <= size:
                self.supplement = read(file, extra)
            else:
                self.notes.append(
                    "The supplemental TEXT segment is not where the keywords say, and is left out."
                )
        if self.supplement.startswith(self.text.delimiter):
            self.keywords = Text(self.supplement).values | self.keywords
        # The header lists OTHER segments until TEXT begins, and may list the supplement among them.
        others = islice(segments, (text.start - HEADER_BYTES) // 16)
        dropped = analysis, self._claim("ANALYSIS"), *others
        if any(each.start not in (0, extra.start) for each in dropped):
            self.notes.append("The input's ANALYSIS or OTHER segments are left out.")
        return text, data

    def _find_events(self, file: BinaryIO, text: range, data: range) -> range:
        """Return the segment that holds the events."""
        count = whole_number(total := self.keywords.get("$TOT", ""))
        if total and count is None:
            raise fault(self.keywords, "$TOT", "not a number of events.")
        # Only $TOT and the size of DATA can show that 10 bits are not packed.
        try:
            if total or not self.corrections:
                claims = self._claim("DATA"), data
                return find_events(file, text, claims, count, self.record_bytes)
        except ValueError:
            if not self.corrections:
                raise
        raise fault(self.keywords, next(iter(self.corrections)), PACKED)

    def records(self, rows: Ints) -> Iterator[Records]:
        """Yield the bytes of these events, which ascend, in blocks."""
        width = self.record_bytes
        step = max(MIN_BLOCK_ROWS, BLOCK_BYTES // width)
        while rows.size:
            wanted, rows = np.split(rows, [rows.searchsorted(rows[0] + step)])
            offset = self._start + int(wanted[0]) * width
            block = np.fromfile(self.path, ("u1", width), step, offset=offset)
            yield block.take(wanted - wanted[0], axis=0)

    def stored(self, rows: Ints) -> list[Numbers]:
        """Return each channel's values as the file holds them, in the machine's byte order."""
        columns, done = [np.empty(len(rows), channel.dtype) for channel in self.channels], 0
        for records in self.records(rows):
            for channel, column in zip(self.channels, columns, strict=True):
                channel.unpack(records, column[done : done + len(records)])
            done += len(records)
        return columns
