"""Chosen rows in portions, for binary formats that can be read at any row."""

from collections.abc import Iterator

import numpy as np

from .._core.arrays import Ints
from .source import Rows

SLAB_BYTES = 2**24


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
