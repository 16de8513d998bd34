"""How an FCS file encodes each channel, and what the stored numbers mean."""

import math
import re
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._table import unique
from ..reader import Numbers
from .text import positive, whole_number

Records: TypeAlias = NDArray[np.uint8]  # the bytes of some events, one in each row

MAX_CHANNELS = 20_000
LINEAR = 0.0, 0.0  # as $PnE says it
# The values of $PnB that each $DATATYPE allows. Some instruments give their converter's 10 or 12
# bits, and store 16.
SIZES = {"F": [32], "D": [64], "I": [*range(8, 65, 8), *range(9, 16)], "A": range(1, 21)}
PACKED = (
    "which does not fit its data type or its size. Bit-packed and free-format events are not "
    "supported: export the file again as FCS 3.0 or later."
)


def fault(keywords: Mapping[str, str], key: str, reason: str) -> ValueError:
    """Return the error for a keyword that makes the events unreadable."""
    if value := keywords.get(key):
        return ValueError(f"Its {key} is {value[:40]!r}, {reason}")
    return ValueError(f"It lacks the keyword {key}, so its events cannot be told apart.")


class Channel:
    """One parameter of an FCS file, as its keywords describe it."""

    def __init__(
        self, keywords: Mapping[str, str], n: int, name: str, start: int, big_endian: bool
    ) -> None:
        """`start` is its first byte's place in an event's record."""

        def own(key: str) -> str:
            return keywords.get(f"$P{n}{key}", "")

        self.name, self.label, self.start, self.big_endian = name, own("S"), start, big_endian
        self.datatype = datatype = (own("DATATYPE") or keywords["$DATATYPE"]).upper()
        size = whole_number(own("B")) or 0
        if size not in SIZES.get(datatype, ()):
            raise fault(keywords, f"$P{n}B", PACKED)
        self.width = size if datatype == "A" else math.ceil(size / 8)  # in bytes
        self.is_understated = datatype == "I" and size % 8 > 0
        # The smallest native type that holds the stored values.
        self.dtype = np.dtype("f4" if datatype == "F" else "f8")
        if datatype == "I":
            self.dtype = np.min_scalar_type(2**size - 1)
        self.range = positive(own("R")) or 0
        # $PnTYPE came with FCS 3.2. For older versions we write it without the $.
        self.type = (own("TYPE") or keywords.get(f"P{n}TYPE", "")).lower()
        self.is_clock = "time" in (own("N").lower(), self.type)  # $TIMESTEP is about it
        # Its decades and its value at 0, or None if they are unreadable.
        self.amplifier = _amplifier(own("E"), self.range)
        # From a linear channel's stored values to its scaled ones.
        self.factor = 1 / (positive(own("G")) or 1)
        if self.amplifier not in (LINEAR, None):  # a gain applies to linear channels only
            self.factor = 1
        if self.is_clock:  # BD repeats the time step as the gain, which must not be applied as well
            self.factor = positive(keywords.get("$TIMESTEP", "")) or 1
        if datatype in "FD":  # floats are linear already, whatever $PnE was left behind
            self.amplifier = LINEAR

    def unpack(self, records: Records, out: Numbers) -> None:
        """Fill `out` with this channel's stored values, from some events."""
        cells = records[:, self.start : self.start + self.width]
        if self.datatype == "A":
            try:
                out[:] = cells.view(f"S{self.width}")[:, 0]
            except ValueError:
                raise ValueError(f"Channel {self.name!r} holds text that is no number.") from None
            return
        if spare := out.itemsize - self.width:
            cells = np.pad(cells, [(0, 0), (spare, 0) if self.big_endian else (0, spare)])
        out[:] = cells.view(out.dtype.newbyteorder(">" if self.big_endian else "<"))[:, 0]
        if self.datatype == "I" and 1 < self.range < 256**self.width:
            # Instruments keep flags in the bits above $PnR.
            out &= (1 << (math.ceil(self.range) - 1).bit_length()) - 1

    def pack(self, values: Numbers) -> Records:
        """Return the bytes that store these values, one in each row."""
        if self.datatype == "A":
            digits = np.array([b"%0*d" % (self.width, x) for x in values], f"S{self.width}")
            return digits[:, None].view(np.uint8)
        cells = values.astype(self.dtype.newbyteorder("<"))[:, None].view(np.uint8)[:, : self.width]
        return cells[:, ::-1] if self.big_endian else cells

    @np.errstate(all="ignore")
    def scale(self, stored: Numbers) -> Numbers:
        """Undo the logarithmic amplifier, if it is known, or the gain. Give time in seconds."""
        if self.amplifier is None:
            return stored
        decades, at_zero = self.amplifier
        if decades:
            return np.asarray(at_zero * 10 ** (stored * (decades / self.range)))
        return stored if self.factor == 1 else stored.astype("f8") * self.factor


def _amplifier(value: str, top: float) -> tuple[float, float] | None:
    """Parse $PnE. A logarithmic amplifier is of no use without `top`, the channel's range."""
    try:
        decades, at_zero = map(float, (value or "0,0").split(","))
    except ValueError:
        return None
    if decades == 0:
        return LINEAR
    is_usable = top and 0 < decades < 300 and 0 <= at_zero < math.inf
    # The standard reads the common but impossible "4,0" as "4,1".
    return (decades, at_zero or 1.0) if is_usable else None


def read_channels(keywords: Mapping[str, str]) -> list[Channel]:
    """Describe every channel, or say which keyword makes the events unreadable."""
    if keywords.get("$MODE", "").upper() not in ("", "L"):
        raise fault(keywords, "$MODE", "so it holds histograms. Export its events in list mode.")
    if keywords.get("$DATATYPE", "").upper() not in SIZES:
        raise fault(keywords, "$DATATYPE", "not I, F, D or A.")
    count = whole_number(keywords.get("$PAR", ""))
    if not count or count > MAX_CHANNELS:
        raise fault(keywords, "$PAR", f"not a count from 1 to {MAX_CHANNELS:,}.")
    order = re.findall(r"\d", keywords.get("$BYTEORD", "")[:100])
    is_big = order != sorted(order)
    if not order or (is_big and order[::-1] != sorted(order)):
        raise fault(keywords, "$BYTEORD", "neither little-endian nor big-endian.")
    names = unique(
        keywords.get(f"$P{n}N") or keywords.get(f"$P{n}S") or f"P{n}" for n in range(1, count + 1)
    )
    channels, start = [], 0
    for n, name in enumerate(names, 1):
        channels.append(channel := Channel(keywords, n, name, start, is_big))
        start += channel.width
    return channels
