"""What the rest of the package asks of a container or a file."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .._core.arrays import Array, Ints, to_host
from . import kinds
from .kinds import Kind

BATCH_ROWS = 2**17
HEAD_ROWS = 2**14
NO_ROWS = "The data have no rows. Pass a table with at least one."


def slices(count: int, size: int) -> list[slice]:
    """Cut `count` rows into consecutive slices of at most `size`."""
    size = max(1, size)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def rows_within(rows: Ints, start: int, count: int) -> Ints:
    """Return the ascending `rows` that fall in a batch, counted from its first row."""
    return rows[slice(*np.searchsorted(rows, [start, start + count]))] - start


def rows_by_piece(rows: Ints, sizes: Sequence[int]) -> list[Ints]:
    """Return `rows_within` for each of consecutive pieces of these sizes."""
    return [rows_within(rows, end - n, n) for n, end in zip(sizes, np.cumsum(sizes), strict=True)]


class Table(ABC):
    """Named columns, addressed by position. A table can be read from several threads.

    A subclass defines `labels`, `kind` and `subset`, and `take` if it stands for a container.
    """

    names: Sequence[Hashable]
    n_rows: int
    aliases: Mapping[str, Hashable] = {}  # other names, such as FCS markers
    gpu: int | None = None  # the GPU that holds the data
    filled: float = 1.0  # the share of cells that are stored
    streamed: bool = False  # too large or too lazy to be read but through `batches`
    from_file: bool = False  # then its names and its labels are text

    @abstractmethod
    def kind(self, j: int) -> Kind:
        """Tell what a column holds."""

    @abstractmethod
    def labels(self, j: int) -> Any:
        """Return a column's cells, as an Arrow array or something that `pandas.Series` accepts."""

    @abstractmethod
    def subset(self, rows: Ints | slice) -> "Table":
        """Return some rows as a table to read from. They ascend, and a slice has both its ends."""

    def take(self, rows: Ints) -> Any:
        """Return some rows, given in ascending order, in the caller's kind of container."""
        return self.subset(rows)

    def drop(self, rows: Ints) -> Any:
        """Return all other rows."""
        return self.take(np.delete(np.arange(self.n_rows), rows))

    def numbers(self, j: int) -> Array:
        """Return a column that is no CATEGORY as numbers, on its device. NaN means missing.

        An ORDERED one gives seconds or its levels' positions, and a VECTOR one a matrix.
        """
        return kinds.CONVERTERS[self.kind(j)](self.labels(j))

    def column(self, j: int) -> Array:
        """Return what is compared: `numbers`, or the codes of a CATEGORY."""
        if self.kind(j) is Kind.CATEGORY:
            return kinds.categories(self.labels(j))[0]
        return self.numbers(j)

    @property
    def annotations(self) -> "Table":
        """The table in which class columns are looked up: an AnnData's obs, or else this one."""
        return self

    def role(self, j: int) -> str | None:
        """Tell why a column is carried along but not compared by default, such as "row names"."""
        name = self.names[j]
        if not isinstance(name, str) or self.annotations is not self:  # a matrix holds measurements
            return None
        return kinds.role_in_name(name) or self._roles_in_numbers.get(j)

    @cached_property
    def _roles_in_numbers(self) -> dict[int, str | None]:
        numeric = [j for j in range(len(self.names)) if self.kind(j) is Kind.NUMBER]
        head = list(self.first_rows(numeric))
        return {
            j: kinds.role_in_numbers(np.concatenate([[], *(to_host(p.numbers(j)) for p in head)]))
            for j in numeric
        }

    def notes_on(self, columns: Sequence[int]) -> list[str]:
        """Return what the user should know if these columns are compared."""
        return []

    def expect(self, columns: Sequence[int], threads: int = 0) -> None:  # noqa: B027
        """Take a hint that these columns will be asked for, in about this order.

        With `threads`, all of them will be kept in memory, and so many threads may read them.
        """

    def batches(self, columns: Sequence[int]) -> Iterator["Table"]:
        """Yield consecutive rows as tables in memory, with the same names, kinds and annotations.

        Only `columns` need be readable in them. How many rows each has is the table's choice.
        """
        return map(self.subset, slices(self.n_rows, BATCH_ROWS))

    def first_rows(self, columns: Sequence[int]) -> Iterator["Table"]:
        """Yield the first HEAD_ROWS rows, as `batches` does."""
        wanted = HEAD_ROWS
        for batch in self.batches(columns):
            if batch.n_rows >= wanted:
                yield batch.subset(slice(0, wanted))
                return
            wanted -= batch.n_rows
            yield batch

    def partitions(self) -> Sequence["Table"]:
        """Return consecutive pieces, cheap to pickle, whose `batches` other machines can read."""
        return [self]
