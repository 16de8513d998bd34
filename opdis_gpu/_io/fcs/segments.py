"""Where the segments of an FCS file lie: finding them, and laying out a new file."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .text import Text, show, whole_number

HEADER_BYTES = 58
MAX_HEADER_OFFSET = 99_999_999
MAX_TEXT_BYTES = 16_000_000
NO_CHECKSUM = b"00000000"


class Span(NamedTuple):
    """A segment's first and last byte. Zeros mean that there is none."""

    first: int
    last: int


class Segments:
    """The header and the keywords of an open file's first data set."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = file.seek(0, os.SEEK_END)
        header = self._read(0, HEADER_BYTES)
        if len(header) < HEADER_BYTES or not re.match(rb"FCS\d\.\d", header):
            raise ValueError("It does not start with an FCS header, so it is not an FCS file.")
        self.version = header[3:6].decode()
        if not "2.0" <= self.version <= "3.2":
            raise ValueError(f"It is FCS {self.version}. Export it as FCS 2.0 to 3.2.")
        offsets = [whole_number(header[at : at + 8]) or 0 for at in range(10, HEADER_BYTES, 8)]
        self._text, self._data, analysis = map(Span, offsets[::2], offsets[1::2])
        self.text = self._read_text()
        self.keywords = dict(self.text.values)
        self.supplement = self._read_supplement()
        self.has_analysis = any(s.first < s.last for s in (analysis, self.span("ANALYSIS")))
        rest = self._read(HEADER_BYTES, min(self._text.first - HEADER_BYTES, 4096))
        others = {whole_number(rest[at : at + 8]) for at in range(0, len(rest), 16)}
        self.has_other = bool(others - {None, 0, self.span("STEXT").first})

    def _read(self, start: int, count: int) -> bytes:
        self._file.seek(start)
        return self._file.read(count)

    def _read_keywords(self, first: int, last: int) -> bytes:
        if last - first >= MAX_TEXT_BYTES:
            raise ValueError(f"Its keywords take more than the limit of {MAX_TEXT_BYTES:,} bytes.")
        return self._read(first, last + 1 - first)

    def span(self, segment: str) -> Span:
        ends = (self.keywords.get(f"${end}{segment}", b"") for end in ("BEGIN", "END"))
        return Span(*(whole_number(raw) or 0 for raw in ends))

    def _read_text(self) -> Text:
        first, last = self._text
        if not HEADER_BYTES <= first < last:
            raise ValueError("Its header does not say where the keywords are, so it is damaged.")
        if last > self._size:
            raise ValueError("It ends inside its keywords, so it was cut short. Copy it again.")
        raw = self._read_keywords(first, last)
        if last == self._data.first and raw[-2:-1] in (raw[:1], b" "):  # one byte too far
            raw, self._text = raw[:-1], Span(first, last - 1)
        return Text(raw)

    def _read_supplement(self) -> bytes:
        """Supplemental TEXT may hold more keywords, the spillover among them, or anything else."""
        first, last = self.span("STEXT")
        if not HEADER_BYTES <= first < last <= self._size or first == self._text.first:
            return b""
        raw = self._read_keywords(first, last)
        if raw[:1] == self._read(self._text.first, 1):
            self.keywords = Text(raw).values | self.keywords
        return raw

    def _ends_file(self, stop: int) -> bool:
        return self._size - stop in (0, len(NO_CHECKSUM))

    def events(self, record_bytes: int) -> tuple[int, int]:
        """Where the events start, and their number.

        The header and TEXT each give offsets, and either may be wrong. The pair that spans
        $TOT events is believed; if both do, the one that reaches the end of the file, follows
        blank padding or adjoins TEXT.
        """
        spans = [s for s in (self.span("DATA"), self._data) if s.first >= HEADER_BYTES]
        count = whole_number(total := self.keywords.get("$TOT", b""))
        if total and count is None:
            raise ValueError(f"Its $TOT is {show(total)}, not a number of events.")
        if count == 0 and all(s.last <= s.first for s in spans):
            return 0, 0
        if not spans:
            raise ValueError("Neither its header nor its keywords say where the events are.")

        ranks: dict[tuple[int, int], tuple[int, bool]] = {}
        faults = []
        for span in spans:
            # FCS 2.0 may leave $TOT out. Then the span, which may be a byte short, must do.
            room = max(span.last + 1 - span.first + (record_bytes > 1), 0) // record_bytes
            need = (room if count is None else count) * record_bytes
            start = self._start(span, need)
            if fault := self._fault(start, span.last, need):
                faults.append(fault)
                continue
            rank = min(abs(span.last + 1 - start - need), 2), not self._ends_file(start + need)
            place = start, need // record_bytes
            ranks[place] = min(rank, ranks.get(place, rank))
        if not ranks:
            raise ValueError(faults[0])
        best = [place for place, rank in ranks.items() if rank == min(ranks.values())]
        if len(best) > 1:
            (early, _), (late, _) = best = sorted(best)
            if early == late or not self._is_filled(early, late, b" "):
                if early == self._text.last + 1 != late:
                    return best[0]
                raise ValueError(
                    f"Its header and its keywords put the events at different places, bytes "
                    f"{early:,} and {late:,}, and nothing shows which is right. Export it again."
                )
        return best[-1]

    def _is_filled(self, start: int, stop: int, padding: bytes) -> bool:
        step = 1 << 20
        blocks = (self._read(at, min(step, stop - at)) for at in range(start, stop, step))
        return not any(block.strip(padding) for block in blocks)

    def _start(self, span: Span, need: int) -> int:
        """When a span is off by one, its end is the wrong one, unless the file shows otherwise."""
        if span.first == self._text.last:
            return span.first + 1
        start = span.last + 1 - need
        movable = abs(start - span.first) == 1 and start > self._text.last
        if movable and self._ends_file(span.last + 1):
            return start if self._is_filled(self._text.last + 1, start, b" ") else span.first
        return span.first

    def _fault(self, start: int, last: int, need: int) -> str | None:
        stop = start + need
        if stop > self._size:
            return (
                f"Its events should end at byte {stop:,}, but it has only {self._size:,} bytes, "
                "so it was cut short. Copy or export it again."
            )
        if start <= self._text.last and stop > self._text.first:
            return "Its offsets put the events inside the keywords, so it is damaged."
        if abs(last + 1 - stop) <= 1 or self._ends_file(stop):
            return None
        if stop <= last <= self._size and self._is_filled(stop, last, b" \0"):
            return None
        return (
            f"Its $TOT and $PnB keywords describe {need:,} bytes of events, but its offsets span "
            f"{last + 1 - start:,}, so it is damaged. Export it again."
        )


def write(
    path: Path,
    version: str,
    text: Text,
    supplement: bytes,
    changes: Mapping[str, int | str],
    data_bytes: int,
    blocks: Iterable[NDArray[np.uint8]],
) -> None:
    """Write one data set: header, TEXT with `changes` and true offsets, events, supplement."""
    # The offsets stand in TEXT, whose length decides them: repeat until they settle.
    start, raw = 0, b""
    while start != HEADER_BYTES + len(raw):
        start = HEADER_BYTES + len(raw)
        stop = start + data_bytes
        is_large = stop - 1 > MAX_HEADER_OFFSET
        if is_large and version == "2.0":  # which has no way to say so
            version = "3.0"
        offsets = {
            "$BEGINDATA": start,
            "$ENDDATA": stop - 1,
            "$BEGINSTEXT": stop if supplement else 0,
            "$ENDSTEXT": stop + len(supplement) - 1 if supplement else 0,
            "$BEGINANALYSIS": 0,
            "$ENDANALYSIS": 0,
            "$NEXTDATA": 0,
        }
        required = {"2.0": [], "3.2": ["$BEGINDATA", "$ENDDATA"]}.get(version, list(offsets))
        kept = {key: at for key, at in offsets.items() if key in text.values or key in required}
        raw = text.edited({**changes, **kept})
    data = (0, 0) if is_large else (start, stop - 1)
    with path.open("wb") as file:
        file.write(b"FCS%s    " % version.encode())
        file.write(b"%8d" * 6 % (HEADER_BYTES, start - 1, *data, 0, 0))
        file.write(raw)
        for block in blocks:
            file.write(np.ascontiguousarray(block).data)
        file.write(supplement + (b"" if version == "2.0" else NO_CHECKSUM))
