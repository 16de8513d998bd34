"""Matrices that are stored row by row, where one column costs about as much to read as many."""

import threading
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from .kinds import Kind
from .table import Table


class BlockTable(Table):
    """Reads the expected columns a block at a time, and lets a block go once they are all read."""

    def __init__(self, data: Any) -> None:
        self.data = data
        self.n_rows = int(data.shape[0])
        self.names = range(data.shape[1])
        self._lock = threading.Lock()
        self.expect(self.names)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.data,)

    @abstractmethod
    def _block_width(self, n_columns: int) -> int:
        """How many of that many columns to read at once."""

    @abstractmethod
    def _read(self, columns: Sequence[int]) -> Any:
        """Those columns, as a matrix that is stored column by column."""

    def kind(self, j: int) -> Kind:
        return Kind.NUMBER if self.data.dtype.kind in "biuf" else Kind.OTHER

    def expect(self, columns: Sequence[int]) -> None:
        with self._lock:
            self._expected = columns
            self._place = {j: place for place, j in enumerate(columns)}
            self._width = max(1, self._block_width(len(columns)))
            self._held: dict[int, tuple[Any, set[int]]] = {}  # with the columns still unread

    def _holding(self, j: int) -> tuple[Any, int]:
        """A matrix that holds a column, and its place there."""
        if self._width == 1 or j not in self._place:
            return self._read([j]), 0
        with self._lock:
            number, k = divmod(self._place[j], self._width)
            if number not in self._held:
                # Two are held, since one thread may still be in a block that another has left.
                self._held = dict([*self._held.items()][-1:])
                columns = self._expected[number * self._width : (number + 1) * self._width]
                self._held[number] = self._read(columns), set(columns)
            block, unread = self._held[number]
            unread.discard(j)
            if not unread:
                del self._held[number]
        return block, k
