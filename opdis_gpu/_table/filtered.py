"""The rows of a table that pass a filter.

The filter's outcome is a mask: a chunked Arrow array of booleans, which takes one bit a row.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._core.arrays import Array, Ints
from .concat import joined_labels, joined_numbers
from .table import Table, rows_by_piece
from .views import View


def count_passing(mask: Any) -> int:
    return sum(chunk.true_count for chunk in mask.chunks)


def passing_rows(mask: Any, ranks: Ints) -> Ints:
    """Turn ascending positions among the rows that pass into positions among all."""
    found, start = [], 0
    pieces = rows_by_piece(ranks, [chunk.true_count for chunk in mask.chunks])
    for chunk, own in zip(mask.chunks, pieces, strict=True):
        found.append(start + np.flatnonzero(chunk)[own])
        start += len(chunk)
    return np.concatenate(found)


class Filtered(View):
    """The rows that pass. If the base is streamed, each batch is filtered as it is read."""

    def __init__(self, base: Table, mask: Any) -> None:
        super().__init__(base, rows=partial(np.flatnonzero, mask))
        self.mask, self.streamed = mask, base.streamed

    @cached_property
    def n_rows(self) -> int:  # type: ignore[override]
        return count_passing(self.mask)

    def labels(self, j: int) -> Any:
        return joined_labels(self.batches([j]), j) if self.streamed else super().labels(j)

    def numbers(self, j: int) -> Array:
        return joined_numbers(self.batches([j]), j) if self.streamed else super().numbers(j)

    def batches(self, columns: Sequence[int]) -> Iterator[Table]:
        pieces = self._with_masks(self.base.batches(columns))
        return (batch.subset(np.flatnonzero(mask)) for batch, mask in pieces)

    def partitions(self) -> Sequence[Table]:
        return [Filtered(*each) for each in self._with_masks(self.base.partitions())]

    def _with_masks(self, pieces: Iterable[Table]) -> Iterator[tuple[Table, Any]]:
        """Yield those of the base's consecutive pieces in which a row passes, with their masks."""
        start = 0
        for piece in pieces:
            if count_passing(mask := self.mask.slice(start, piece.n_rows)):
                yield piece, mask
            start += piece.n_rows


def filtered(table: Table, mask: Any) -> Table:
    """Return the rows that pass, or all if the mask is None."""
    return table if mask is None else Filtered(table, mask)
