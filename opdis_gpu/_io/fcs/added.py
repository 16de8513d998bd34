"""New columns, such as each event's file, as further channels."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..source import Notes, Rows, unique

SHOWN = {"file": "File", "weight": "Weight"}


class Added(NamedTuple):
    """One new channel."""

    keywords: dict[str, int | str]
    values: list[NDArray[np.uint8]]  # for each part, the bytes of every event or of one for all
    notes: Notes

    @property
    def width(self) -> int:
        return int(self.values[0].shape[1])

    def cells(self, part: int, start: int, count: int) -> NDArray[np.uint8]:
        values = self.values[part]
        if len(values) == 1:
            return np.broadcast_to(values, (count, self.width))
        return values[start : start + count]


class Encoding(NamedTuple):
    kind: str  # $DATATYPE
    width: int  # in bytes
    big_endian: bool

    def holds(self, value: Any) -> bool:
        if not isinstance(value, int | float | np.integer | np.floating):
            return False
        if self.kind in "IA":
            return bool(0 <= value < 2**32 and value % 1 == 0)
        return bool(math.fabs(value) <= 2 ** (24 if self.kind == "F" else 53))

    def widened(self, top: int) -> "Encoding":
        """Readers cope best with channels of one width, so it grows only if it must."""
        if self.kind == "A":
            return self._replace(width=max(self.width, len(str(top))))
        if self.kind == "I" and top >= 256**self.width:
            return self._replace(width=2 if top < 2**16 else 4)
        return self

    def pack(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        if self.kind == "A":
            packed = np.array([b"%0*d" % (self.width, x) for x in values], f"S{self.width}")
            return packed.view(np.uint8).reshape(-1, self.width)
        dtype = np.dtype("<u8" if self.kind == "I" else f"<f{self.width}")
        cells = values.astype(dtype).view(np.uint8).reshape(-1, dtype.itemsize)[:, : self.width]
        return cells[:, ::-1] if self.big_endian else cells


def added_channels(parts: Sequence[Rows], taken: Sequence[str], encoding: Encoding) -> list[Added]:
    """`taken` are the names of the channels before them."""
    columns = list(parts[0].added)
    wanted = (SHOWN.get(name, channel_name(name)) or "Added" for name in columns)
    names = unique([*taken, *wanted])[len(taken) :]
    return [
        _channel(n, name, [part.added[column] for part in parts], parts, encoding)
        for n, (name, column) in enumerate(zip(names, columns, strict=True), len(taken) + 1)
    ]


def channel_name(name: str) -> str:
    """The standard keeps commas out of $PnN, since other keywords list names with them."""
    return " ".join(name.split()).replace(",", "_")


def _channel(
    n: int, name: str, cells: list[Any], parts: Sequence[Rows], encoding: Encoding
) -> Added:
    keywords: dict[str, int | str] = {f"$P{n}N": name, f"$P{n}E": "0,0"}
    notes = []
    are_numbers = all(isinstance(cell, np.ndarray) or encoding.holds(cell) for cell in cells)
    keywords[f"P{n}TYPE"] = "Calculated Value" if are_numbers else "Classification"
    if not are_numbers:
        labels = dict.fromkeys(cell for cell in cells if cell is not None)
        numbers = {label: k for k, label in enumerate(labels, 1)}
        written = {cell for cell, part in zip(cells, parts, strict=True) if part.count}
        keywords |= {f"P{n}LABEL{k}": str(x) for x, k in numbers.items() if x in written}
        cells = [numbers.get(cell, 0) for cell in cells]
        notes.append(
            f"The channel {name!r} holds numbers from 1, which the keywords P{n}LABEL1 and so on "
            "explain."
        )
    values = [np.atleast_1d(cell).astype(np.float64) for cell in cells]
    largest = max(float(each.max(initial=1)) for each in values)
    if encoding.kind in "IA" and any((each % 1).any() for each in values):
        gain = 10 ** min(6, int(math.log10((2**32 - 1) / largest)))
        values, largest = [np.rint(each * gain) for each in values], round(largest * gain)
        keywords[f"$P{n}G"] = gain
        notes.append(f"Events are integers, so {name!r} is stored times {gain:,}, its $P{n}G.")
    encoding = encoding.widened(math.floor(largest))
    keywords[f"$P{n}B"] = encoding.width if encoding.kind == "A" else 8 * encoding.width
    keywords[f"$P{n}R"] = 1 << math.floor(largest).bit_length()  # readers mask integers by it
    return Added(keywords, [encoding.pack(each) for each in values], notes)


def extended(
    records: NDArray[np.uint8], added: Sequence[Added], part: int, start: int
) -> NDArray[np.uint8]:
    """Events from `start` on among a part's, with the new channels after their own."""
    if not added:
        return records
    return np.hstack([records, *(each.cells(part, start, len(records)) for each in added)])
