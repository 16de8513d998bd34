"""Events of one or more FCS files in a new one, whose keywords must be true of them all."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..._core.errors import listed
from ..._table.names import folded
from ..slabs import slabs
from ..source import Notes, Rows
from . import spillover
from .added import Encoding, added_channels, extended
from .channels import WIDTHS, Channel
from .file import FcsFile
from .text import decode

# These refer to channels by number.
NUMBERED_MATRIX = re.compile(r"\$COMP|\$DFC\d+TO\d+")
LAYOUT = re.compile(r"\$(TOT|NEXTDATA|BYTEORD|(BEGIN|END)(DATA|STEXT|ANALYSIS)|P\d+[NBR])")


def _number(raw: bytes) -> float | bytes:
    try:
        value = float(raw)
    except ValueError:
        return raw
    return raw if math.isnan(value) else value


def _spillover(file: FcsFile) -> dict[object, object]:
    """Every coefficient, in a form that ignores the channels' order and the numbers' spelling."""
    found: dict[object, object] = {}
    for key, raw in file.keywords.items():
        if NUMBERED_MATRIX.fullmatch(key):
            found[key] = [_number(cell) for cell in raw.split(b",")]
            found["order"] = file.names
        elif key in spillover.KEYS:
            if (parsed := spillover.parse(raw)) is None:
                found[key] = raw
                continue
            names, matrix = parsed
            if any(name.isdigit() for name in names):
                found["order"] = file.names
            found |= dict(zip(product(names, names), matrix.flat, strict=True))
    return found


def traits(channel: Channel) -> dict[str, object]:
    """What gives a channel's bytes their meaning. A float's range is only a hint for display."""
    return {
        "data type ($DATATYPE)": channel.kind,
        "width in bytes ($PnB)": channel.width,
        "range ($PnR)": None if channel.kind in "FD" else channel.range,
        "amplifier ($PnE)": channel.amplifier,
        "time step ($TIMESTEP)" if channel.is_time else "gain ($PnG)": (
            channel.factor if channel.is_time else 1 / channel.factor
        ),
    }


def _conflicts(first: FcsFile, other: FcsFile) -> Iterator[str]:
    if odd := sorted(set(first.names) ^ set(other.names)):
        yield f"only one of them has the channel {listed([*map(repr, odd)], 5)}"
        return
    theirs = dict(zip(other.names, other.channels, strict=True))
    for a in first.channels:
        b = theirs[a.name]
        for (trait, x), y in zip(traits(a).items(), traits(b).values(), strict=True):
            if x != y:
                yield f"the {trait} of {a.name!r} is {x} in one and {y} in the other"
    if _spillover(first) != _spillover(other):
        yield "their spillover matrices differ"
    for key in filter(re.compile(r"P\d+LABEL\d+").fullmatch, first.keywords):
        if (x := first.keywords[key]) != (y := other.keywords.get(key, x)):
            yield f"{key} is {decode(x)!r} in one and {decode(y)!r} in the other"


def check_markers(files: Sequence[FcsFile]) -> None:
    """Refuse files in which one channel measures different things. A blank marker fits any."""
    seen: dict[str, tuple[FcsFile, str]] = {}
    for file in files:
        for name, marker in markers_of(file).items():
            first, expected = seen.setdefault(name, (file, marker))
            if folded(marker) != folded(expected):
                raise ValueError(
                    f"{first.path.name} and {file.path.name} cannot be pooled: {name!r} is "
                    f"labelled {expected!r} in one and {marker!r} in the other. Write one file for "
                    "each input, into a folder."
                )


def markers_of(file: FcsFile) -> dict[str, str]:
    """By channel, the labels that say more than its name."""
    return {
        c.name: c.label for c in file.channels if c.label.casefold() not in ("", c.name.casefold())
    }


def _check(files: Sequence[FcsFile], path: Path) -> None:
    """Refuse files whose events would be misread under the first one's keywords."""
    for other in files[1:]:
        if conflict := next(_conflicts(files[0], other), None):
            raise ValueError(
                f"{files[0].path.name} and {other.path.name} cannot share one FCS file: "
                f"{conflict}. Write one file for each input, into a folder."
            )
    check_markers(files)
    if path.exists() and any(path.samefile(file.path) for file in files):
        raise ValueError(f"{path} is the input. Choose another name for the output.")


def _rearranged(file: FcsFile, rows: Rows, like: FcsFile) -> Iterator[NDArray[np.uint8]]:
    """The records, with the channel order and the byte order of `like`."""
    own = dict(zip(file.names, file.channels, strict=True))
    order: list[int] = []
    for wanted in like.channels:
        channel = own[wanted.name]
        swap = channel.big_endian != wanted.big_endian and channel.kind != "A"
        order += range(channel.start, channel.start + channel.width)[:: -1 if swap else 1]
    is_same = order == sorted(order)
    for positions in slabs(rows, file.record_bytes):
        for records in file.records(positions):
            yield records if is_same else records.take(order, axis=1)


def _wider_ranges(files: Sequence[FcsFile]) -> dict[str, int]:
    """Some readers clip floats to the range, so it must cover every file's."""
    ranges = dict.fromkeys(files[0].names, 0.0)
    for file in files:
        for channel in file.channels:
            ranges[channel.name] = max(ranges[channel.name], channel.range or 0)
    return {
        f"$P{n}R": math.ceil(ranges[channel.name])
        for n, channel in enumerate(files[0].channels, 1)
        if ranges[channel.name] > (channel.range or 0)
    }


def _encoding(file: FcsFile) -> Encoding:
    """That of a channel with no $PnDATATYPE."""
    kind = decode(file.keywords.get("$DATATYPE", b"")).upper()
    kind = kind if kind in WIDTHS else file.channels[0].kind
    widths = (channel.width for channel in file.channels if channel.kind == kind)
    return Encoding(kind, max(widths, default=8 if kind == "D" else 4), file.channels[0].big_endian)


def write_events(files: Sequence[FcsFile], parts: Sequence[Rows], path: Path) -> Notes:
    """Copy each file's chosen events in turn, byte for byte, under the first one's keywords."""
    _check(files, path)
    first, count = files[0], sum(part.count for part in parts)
    added = added_channels(parts, first.names, _encoding(first))
    changes: dict[str, int | str] = {"$TOT": count, **_wider_ranges(files)}
    for channel in added:
        changes |= {"$PAR": len(first.names) + len(added), **channel.keywords}

    def blocks() -> Iterator[NDArray[np.uint8]]:
        for p, (file, part) in enumerate(zip(files, parts, strict=True)):
            done = 0
            for records in _rearranged(file, part, first):
                yield extended(records, added, p, done)
                done += len(records)

    record_bytes = first.record_bytes + sum(channel.width for channel in added)
    first.write(path, changes, count * record_bytes, blocks())
    notes = _differences(files) + [note for channel in added for note in channel.notes]
    return notes + [note for file in files for note in file.notes]


def _differences(files: Sequence[FcsFile]) -> Notes:
    if len(files) == 1:
        return []
    differing = [
        key
        for key, value in files[0].keywords.items()
        if not LAYOUT.fullmatch(key) and any(file.keywords.get(key) != value for file in files)
    ]
    note = f"The pooled file has the keywords of {files[0].path.name}."
    return [f"{note} The other files differ in {listed(differing, 8)}." if differing else note]
