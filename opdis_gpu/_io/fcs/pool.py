"""Events of several FCS files in one, whose single set of keywords must be true of them all."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..._core.arrays import Ints
from ..._core.errors import listed
from .channels import Channel
from .file import FcsFile, refuse_overwrite
from .text import whole_number

NAMED_MATRIX = re.compile(r"\$?SPILL(OVER)?")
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
        elif NAMED_MATRIX.fullmatch(key):
            head, *cells = (cell.strip() for cell in raw.split(b","))
            n = whole_number(head) or 0
            if len(cells) != n + n * n:
                found[key] = raw
                continue
            if any(name.isdigit() for name in cells[:n]):
                found["order"] = file.names
            for at, cell in enumerate(cells[n:]):
                found[cells[at // n], cells[at % n]] = _number(cell)
    return found


def _traits(channel: Channel) -> dict[str, object]:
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
        for (trait, x), y in zip(_traits(a).items(), _traits(b).values(), strict=True):
            if x != y:
                yield f"the {trait} of {a.name!r} is {x} in one and {y} in the other"
        if len({a.label.casefold(), b.label.casefold()} - {"", a.name.casefold()}) > 1:
            yield f"{a.name!r} is labelled {a.label!r} in one and {b.label!r} in the other"
    if _spillover(first) != _spillover(other):
        yield "their spillover matrices differ"


def _check_pool(files: Sequence[FcsFile]) -> None:
    """Refuse files whose events would be misread under the first one's keywords."""
    for other in files[1:]:
        if conflict := next(_conflicts(files[0], other), None):
            raise ValueError(
                f"{files[0].path.name} and {other.path.name} cannot share one FCS file: "
                f"{conflict}. Write one file for each input, into a folder."
            )


def _rearranged(file: FcsFile, rows: Ints, like: FcsFile) -> Iterator[NDArray[np.uint8]]:
    """The records, with the channel order and the byte order of `like`."""
    own = dict(zip(file.names, file.channels, strict=True))
    order: list[int] = []
    for wanted in like.channels:
        channel = own[wanted.name]
        swap = channel.big_endian != wanted.big_endian and channel.kind != "A"
        order += range(channel.start, channel.start + channel.width)[:: -1 if swap else 1]
    is_same = order == sorted(order)
    for records in file.events(rows):
        yield records if is_same else records.take(order, axis=1)


def write_pooled(parts: Sequence[tuple[FcsFile, Ints]], path: Path) -> list[str]:
    """Write each file's chosen events in turn. Returns notes on the keywords that differed."""
    files = [file for file, _ in parts]
    _check_pool(files)
    first = files[0]
    ranges = {channel.name: channel.range or 0 for channel in first.channels}
    for file in files:
        refuse_overwrite(file, path)
        for channel in file.channels:
            ranges[channel.name] = max(ranges[channel.name], channel.range or 0)
    # Some readers clip floats to the range, so it must cover every file's.
    wider = {
        f"$P{n}R": math.ceil(ranges[channel.name])
        for n, channel in enumerate(first.channels, 1)
        if ranges[channel.name] > (channel.range or 0)
    }
    blocks = (block for file, rows in parts for block in _rearranged(file, rows, first))
    first.write_records(sum(len(rows) for _, rows in parts), blocks, path, wider)

    differing = [
        key
        for key, value in first.keywords.items()
        if not LAYOUT.fullmatch(key) and any(file.keywords.get(key) != value for file in files)
    ]
    note = f"The pooled file has the keywords of {first.path.name}."
    return [f"{note} The other files differ in {listed(differing, 8)}." if differing else note]
