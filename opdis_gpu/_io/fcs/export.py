"""A table from another format as a new FCS 3.1 file."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..source import unique
from . import segments
from .channels import MAX_CHANNELS
from .file import BLOCK_BYTES, MIN_BLOCK_ROWS
from .text import Text

DELIMITER = "\f"  # white space, so it is in no tidied name


def _numbers(name: str, column: ArrayLike) -> NDArray[Any]:
    values = np.asarray(column)
    if values.dtype.kind not in "biuf":
        raise ValueError(
            f"An FCS file holds only numbers, and column {name!r} holds something else. "
            "Write CSV or Parquet."
        )
    if (
        values.dtype.kind in "iu"
        and max(int(values.max(initial=0)), -int(values.min(initial=0))) > 2**53
    ):
        raise ValueError(
            f"An FCS file would round the long integers of column {name!r}. Write CSV or Parquet."
        )
    return values


def _fits_float32(values: NDArray[Any]) -> bool:
    with np.errstate(over="ignore"):
        return values.dtype == np.float32 or np.array_equal(
            values.astype(np.float32), values, equal_nan=True
        )


def _records(columns: Sequence[NDArray[Any]], width: int) -> Iterator[NDArray[np.uint8]]:
    step = max(MIN_BLOCK_ROWS, BLOCK_BYTES // (width * len(columns)))
    for first in range(0, len(columns[0]), step):
        block = np.stack([c[first : first + step] for c in columns], axis=1, dtype=f"<f{width}")
        yield block.view(np.uint8)


def write_table(names: Sequence[str], columns: Sequence[ArrayLike], path: Path) -> None:
    """Write linear 32-bit floats if they hold every value exactly, and otherwise 64-bit ones."""
    if not 1 <= len(names) <= MAX_CHANNELS:
        raise ValueError(f"An FCS file takes 1 to {MAX_CHANNELS:,} columns, not {len(names):,}.")
    arrays = [_numbers(name, column) for name, column in zip(names, columns, strict=True)]
    width = 4 if all(map(_fits_float32, arrays)) else 8
    keywords: dict[str, object] = {
        "$MODE": "L",
        "$DATATYPE": "F" if width == 4 else "D",
        "$BYTEORD": "1,2,3,4",
        "$PAR": len(arrays),
    }
    labels = [" ".join(str(name).split()) for name in names]
    # The standard keeps commas out of $PnN, since other keywords list names with them.
    short = unique(label.replace(",", "_") or f"P{n}" for n, label in enumerate(labels, 1))
    for n, (name, label, values) in enumerate(zip(short, labels, arrays, strict=True), 1):
        largest = float(values.max(initial=0, where=np.isfinite(values)))
        keywords |= {f"$P{n}N": name, f"$P{n}B": 8 * width, f"$P{n}E": "0,0"}
        keywords[f"$P{n}R"] = math.floor(largest) + 1
        if label and label != name:
            keywords[f"$P{n}S"] = label
        if name.lower() == "time":
            keywords["$TIMESTEP"] = 1
    words = (str(word) for pair in keywords.items() for word in pair)
    text = Text(DELIMITER.join(["", *words, ""]).encode())
    count = len(arrays[0])
    size = count * width * len(arrays)
    segments.write(path, "3.1", text, b"", {"$TOT": count}, size, _records(arrays, width))
