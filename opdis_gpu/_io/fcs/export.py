"""A table from another format as a new FCS 3.1 file."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..slabs import Replay
from ..source import Export, Notes, unique
from . import segments
from .added import Encoding, added_channels, channel_name, extended
from .channels import MAX_CHANNELS
from .file import BLOCK_BYTES, MIN_BLOCK_ROWS
from .text import Text

DELIMITER = b"\f"  # white space, so it is in no tidied name
MARKER = " :: "  # between a channel and its marker in a heading, as FlowJo writes it


def write_table(
    export: Export, path: Path, extra: Mapping[str, int | str], has_seconds: bool
) -> Notes:
    """Write linear 32-bit floats if they hold every value exactly, and otherwise 64-bit ones.

    The header depends on all the values, so many are read twice.
    """
    parts = export.parts
    export = replace(export, parts=[replace(part, added={}) for part in parts])
    largest, is_narrow, lacking = _survey(export, batches := Replay(export))
    encoding = Encoding("F", 4, False) if is_narrow else Encoding("D", 8, False)
    names, channels = _channels(largest, encoding.width)
    added = added_channels(parts, names, encoding)
    keywords: dict[str, int | str] = {
        "$MODE": "L",
        "$DATATYPE": encoding.kind,
        "$BYTEORD": "1,2,3,4",
        "$PAR": len(names) + len(added),
        "$TOT": export.count,
        **channels,
        **extra,
    }
    if has_seconds and "time" in map(str.lower, names):
        keywords["$TIMESTEP"] = 1
    for channel in added:
        keywords |= channel.keywords

    def blocks() -> Iterator[NDArray[np.uint8]]:
        step = max(MIN_BLOCK_ROWS, BLOCK_BYTES // (encoding.width * len(names)))
        part = done = 0
        for batch in batches:  # none spans two parts
            columns = export.numeric(table=batch)[0].values()
            for first in range(0, batch.num_rows, step):
                while done == parts[part].count:
                    part, done = part + 1, 0
                cut = [column[first : first + step] for column in columns]
                block = np.stack(cut, axis=1, dtype=f"<f{encoding.width}")
                yield extended(block.view(np.uint8), added, part, done)
                done += len(block)

    size = export.count * encoding.width * (len(names) + len(added))
    segments.write(path, "3.1", Text(DELIMITER), b"", keywords, size, blocks())
    notes = [note for channel in added for note in channel.notes]
    return notes + lacking


def _survey(export: Export, batches: Replay) -> tuple[dict[str, float], bool, Notes]:
    """Each numeric column's largest value, whether float32 holds all, and what is left out."""
    largest: dict[str, float] = {}
    is_narrow = True
    for batch in batches:
        columns, lacking = export.numeric(table=batch)
        for name, values in columns.items():
            top = values.max(initial=0, where=np.isfinite(values))
            if values.dtype.kind in "iu" and max(int(top), -int(values.min(initial=0))) > 2**53:
                raise ValueError(
                    f"An FCS file would round the long integers of column {name!r}. "
                    "Write CSV or Parquet."
                )
            largest[name] = max(largest.get(name, 0), float(top))
            is_narrow = is_narrow and _fits_float32(values)
    if len(largest) > MAX_CHANNELS:
        raise ValueError(f"An FCS file takes 1 to {MAX_CHANNELS:,} columns, not {len(largest):,}.")
    return largest, is_narrow, lacking


def _fits_float32(values: NDArray[Any]) -> bool:
    with np.errstate(over="ignore"):
        return values.dtype == np.float32 or np.array_equal(
            values.astype(np.float32), values, equal_nan=True
        )


def _channels(largest: Mapping[str, float], width: int) -> tuple[list[str], dict[str, int | str]]:
    """Their names, and their keywords."""
    headings = [" ".join(heading.split()).partition(MARKER) for heading in largest]
    names = unique(channel_name(name) or f"P{n}" for n, (name, _, _) in enumerate(headings, 1))
    keywords: dict[str, int | str] = {}
    for n, (name, heading, top) in enumerate(
        zip(names, headings, largest.values(), strict=True), 1
    ):
        keywords |= {f"$P{n}N": name, f"$P{n}B": 8 * width, f"$P{n}E": "0,0"}
        keywords[f"$P{n}R"] = math.floor(top) + 1
        if (label := heading[2] or heading[0]) not in ("", name):
            keywords[f"$P{n}S"] = label
    return names, keywords
