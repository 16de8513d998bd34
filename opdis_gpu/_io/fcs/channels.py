"""How an FCS file encodes each channel, and what the stored numbers mean."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..source import unique
from .text import decode, show, whole_number

MAX_CHANNELS = 20_000
WIDTHS = {"F": [32], "D": [64], "I": range(8, 65, 8), "A": range(1, 21)}
# Beckman Coulter's sorters split the clock into two words; Miltenyi calls it HDR-T.
TIME_NAMES = re.compile(r"time([ _-]?([lm]sw|\d))?|hdr-t", re.IGNORECASE)


@dataclass(frozen=True)
class Channel:
    name: str
    label: str
    kind: str  # $DATATYPE: I, F, D or A
    start: int  # in an event's record, in bytes
    width: int
    big_endian: bool
    range: float | None
    amplifier: tuple[float, float] | None  # $PnE: decades and the value at 0; None if unreadable
    factor: float  # from a linear channel's stored values to its scaled ones
    is_time: bool
    is_clock: bool  # the time channel that $TIMESTEP is about
    type: str  # $PnTYPE, in lower case

    @property
    def dtype(self) -> np.dtype[Any]:
        """The smallest native type that holds the stored values."""
        if self.kind == "I":
            return np.dtype(f"u{1 << (self.width - 1).bit_length()}")
        return np.dtype("f4" if self.kind == "F" else "f8")

    @property
    def bits(self) -> int:
        """How many low bits hold the value. Instruments keep flags in those above $PnR."""
        if self.kind != "I" or self.range is None or self.range <= 1:
            return 8 * self.width
        return min(8 * self.width, (math.ceil(self.range) - 1).bit_length())

    def unpack(self, records: NDArray[np.uint8], out: NDArray[Any]) -> None:
        """Fill `out` with this channel's stored values in a (rows, bytes) block of events."""
        cells = records[:, self.start : self.start + self.width]
        if self.kind == "A":
            try:
                out[:] = cells.view(f"S{self.width}")[:, 0]
            except ValueError:
                raise ValueError(f"Channel {self.name!r} holds text that is no number.") from None
            return
        if spare := out.itemsize - self.width:
            cells = np.pad(cells, [(0, 0), (spare, 0) if self.big_endian else (0, spare)])
        out[:] = cells.view(out.dtype.newbyteorder(">" if self.big_endian else "<"))[:, 0]
        if self.bits < 8 * self.width:
            out &= (1 << self.bits) - 1

    @property
    def is_scalable(self) -> bool:
        return self.amplifier is not None and not (self.amplifier[0] and self.range is None)

    def scale(self, stored: NDArray[Any]) -> NDArray[Any]:
        """Undo the logarithmic amplifier or the gain, and give time in seconds."""
        if self.amplifier is None or not self.is_scalable:
            raise ValueError(
                f"Channel {self.name!r} cannot be scaled, as its $PnE or $PnR keyword is "
                "unreadable. Write an FCS file, which keeps the stored values."
            )
        decades, at_zero = self.amplifier
        with np.errstate(over="ignore", invalid="ignore"):
            if decades and self.range:
                return np.asarray(at_zero * 10 ** (stored * (decades / self.range)))
            return stored if self.factor == 1 else stored.astype(np.float64) * self.factor


def positive(raw: bytes) -> float | None:
    try:
        value = float(raw.replace(b",", b"."))
    except ValueError:
        return None
    return value if 0 < value < math.inf else None


def _amplifier(raw: bytes) -> tuple[float, float] | None:
    try:
        decades, at_zero = map(float, (raw or b"0,0").split(b","))
    except ValueError:
        return None
    if decades == 0:
        return 0.0, 0.0
    # The standard reads the common but impossible "4,0" as "4,1".
    return (decades, at_zero or 1.0) if 0 < decades < 300 and 0 <= at_zero < math.inf else None


def _required(keywords: Mapping[str, bytes], key: str) -> bytes:
    if not keywords.get(key):
        raise ValueError(f"It lacks the keyword {key}, so its events cannot be told apart.")
    return keywords[key]


def _is_big_endian(raw: bytes) -> bool:
    order = re.findall(rb"\d", raw[:100])
    if not order or order not in (sorted(order), sorted(order, reverse=True)):
        raise ValueError(f"Its $BYTEORD is {show(raw)}, neither little-endian nor big-endian.")
    return order != sorted(order)


def unreadable(key: str, raw: bytes, kind: str) -> ValueError:
    return ValueError(
        f"Its {key} is {show(raw)}, which cannot be read as data type {kind}. Bit-packed and "
        "free-format events are not supported: export the file again as FCS 3.0 or later."
    )


def understated(keywords: Mapping[str, bytes], channels: Sequence[Channel]) -> dict[str, int]:
    """Some instruments give their converter's 10 bits as $PnB, and store 16."""
    sizes = {f"$P{n}B": 8 * c.width for n, c in enumerate(channels, 1) if c.kind == "I"}
    return {key: size for key, size in sizes.items() if whole_number(keywords[key]) != size}


def _encoding(keywords: Mapping[str, bytes], n: int) -> tuple[str, int]:
    raw = keywords.get(f"$P{n}DATATYPE") or _required(keywords, "$DATATYPE")
    kind = raw.upper().decode(errors="replace")
    if kind not in WIDTHS:
        raise ValueError(f"The data type of its channel {n} is {show(raw)}, not I, F, D or A.")
    raw = _required(keywords, f"$P{n}B")
    size = whole_number(raw) or 0
    if kind == "I" and 8 < size < 16:  # see `understated`
        size = 16
    if size not in WIDTHS[kind]:
        raise unreadable(f"$P{n}B", raw, kind)
    return kind, size if kind == "A" else size // 8


def describe(keywords: Mapping[str, bytes]) -> list[Channel]:
    if keywords.get("$MODE", b"L").upper() != b"L":
        raise ValueError(
            f"Its $MODE is {show(keywords['$MODE'])}: it holds histograms, not events. "
            "Export it in list mode."
        )
    count = whole_number(raw := _required(keywords, "$PAR"))
    if not count or count > MAX_CHANNELS:
        raise ValueError(f"Its $PAR is {show(raw)}, not a count from 1 to {MAX_CHANNELS:,}.")
    big_endian = _is_big_endian(_required(keywords, "$BYTEORD"))
    numbers = range(1, count + 1)
    encodings = [_encoding(keywords, n) for n in numbers]
    labels = [decode(keywords.get(f"$P{n}S", b"")) for n in numbers]
    names = [decode(keywords.get(f"$P{n}N", b"")) or labels[n - 1] or f"P{n}" for n in numbers]

    channels, start = [], 0
    for n, name, (kind, width) in zip(numbers, unique(names), encodings, strict=True):
        # $PnTYPE came with FCS 3.2. For older versions we write it without the $.
        stated = decode(keywords.get(f"$P{n}TYPE") or keywords.get(f"P{n}TYPE", b"")).lower()
        clock = "time" in (names[n - 1].lower(), stated)
        amplifier = _amplifier(keywords.get(f"$P{n}E", b""))
        factor = 1 / (positive(keywords.get(f"$P{n}G", b"")) or 1)
        if amplifier and amplifier[0]:  # a gain applies to linear channels only
            factor = 1
        if clock:  # BD repeats the time step as the gain, which must not be applied as well
            factor = positive(keywords.get("$TIMESTEP", b"")) or 1
        if kind in "FD":  # floats are linear already, whatever $PnE was left behind
            amplifier = 0.0, 0.0
        channels.append(
            Channel(
                name=name,
                label=labels[n - 1],
                kind=kind,
                start=start,
                width=width,
                big_endian=big_endian,
                range=positive(keywords.get(f"$P{n}R", b"")),
                amplifier=amplifier,
                factor=factor,
                is_time=clock or bool(TIME_NAMES.fullmatch(names[n - 1])),
                is_clock=clock,
                type=stated,
            )
        )
        start += width
    return channels
