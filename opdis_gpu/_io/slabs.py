"""Chosen rows in portions, so that a binary format is written in bounded memory."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from .._core.arrays import Ints
from .source import Export, Rows

SLAB_BYTES = 2**24
KEPT_BYTES = 2**27


def slabs(rows: Rows, row_bytes: int) -> Iterator[Ints]:
    """The positions in at least one portion, each of whose rows fit in SLAB_BYTES."""
    step = max(1, SLAB_BYTES // max(8, row_bytes))
    total = rows.source.n_rows if rows.rest else rows.positions.size
    for start in range(0, max(total, 1), step):
        stop = min(start + step, total)
        yield rows.within(start, stop) + start if rows.rest else rows.positions[start:stop]


def runs(positions: Ints, span: int, gap: int) -> list[Ints]:
    """Ascending positions, cut at each multiple of `span` and wherever over `gap` lie between."""
    cuts = (np.diff(positions // span) > 0) | (np.diff(positions) > gap)
    return np.split(positions, np.flatnonzero(cuts) + 1) if positions.size else []


class Replay:
    """An export's batches, for a format that must see them all before it writes the first."""

    def __init__(self, export: Export) -> None:
        self._export = export
        self._kept: list[pa.Table] | None = None

    def __iter__(self) -> Iterator[pa.Table]:
        if self._kept is not None:
            yield from self._kept
            return
        kept: list[pa.Table] = []
        size = 0
        for batch in self._export.batches():
            size += batch.get_total_buffer_size()
            kept = [*kept, batch] if size <= KEPT_BYTES else []
            yield batch
        self._kept = kept or None
