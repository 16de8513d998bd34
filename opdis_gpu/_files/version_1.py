"""How files were read and their rows shared when version 1 checkpoints were written."""

import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from .._core.arrays import Ints
from .._core.quotas import allocate
from .._run import arguments as check
from .._run.options import Options
from .._show.wording import label_text
from .inputs import Request
from .labels import text_labels
from .shares import Cells


def request_then(request: Request) -> Request:
    """FCS values as they are stored, and labels that look the same as one."""
    reading = replace(request.reading, raw=True)
    return replace(request, reading=reading, frame=replace(request.frame, spelled=_tidied_column))


def options_then(options: Options) -> Options:
    if not isinstance(options.per_class, Mapping):
        return options
    asked = {_tidied(label_text(label)): count for label, count in options.per_class.items()}
    return replace(options, per_class=asked)


def quotas_then(cells: Cells, options: Options, per_file: int | None, pooled: bool) -> Ints:
    """Cells were rounded one by one: all in one go for a pool, or else file after file."""
    rows, kept = (np.bincount(cells.files, x).astype(np.int64) for x in (cells.counts, cells.kept))
    if per_file is not None:
        sizes = np.minimum(rows, per_file)
    else:
        size = check.sample_size(options.size, int(rows.sum()))
        if pooled:
            return allocate(cells.counts, size, options.min_per_class, cells.kept)
        sizes = allocate(rows, size, 1, kept)
    own = (cells.files == f for f in range(rows.size))
    return np.concatenate(
        [
            allocate(cells.counts[at], size, options.min_per_class, cells.kept[at])
            for at, size in zip(own, sizes.tolist(), strict=True)
        ]
    )


def _tidied(label: str) -> str:
    return " ".join(unicodedata.normalize("NFC", label).split())


def _tidied_column(labels: Any) -> pa.Array:
    encoded = text_labels(labels).cast(pa.large_string()).combine_chunks().dictionary_encode()
    spellings = pa.array([*map(_tidied, encoded.dictionary.to_pylist())], pa.string())
    return spellings.take(encoded.indices)
