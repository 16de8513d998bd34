"""Dask's frames and arrays. A partition is worked on in a task, wherever Dask has it."""

import sys
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, Self

import dask
import numpy as np

from .._core.arrays import Ints
from .containers import as_table, blank
from .lazy import LazyTable, Projection
from .table import Table, rows_by_piece
from .views import View


class DaskTable(LazyTable):
    @abstractmethod
    def _blocks(self) -> list[Any]:
        """A collection for each partition."""

    @abstractmethod
    def _task(self, block: Any, columns: Sequence[int] | None) -> Any:
        """A `Delayed` for a block, or for some of its columns."""

    def _compute(self, *tasks: Any) -> tuple[Any, ...]:
        """On the default scheduler, unless a cluster holds the data."""
        held = "distributed" in sys.modules and sys.modules["distributed"].futures_of(self.data)
        return tuple(dask.compute(*tasks, scheduler=held[0].client if held else None))

    def _first(self, n_rows: int) -> Any:
        pieces: list[Any] = []
        for block in self._blocks():
            wanted = n_rows - sum(piece.shape[0] for piece in pieces)
            if not wanted:
                break
            pieces += self._compute(_then(partial(_leading, wanted), self._task(block, None)))
        return self.joined(pieces)

    def _known_sizes(self) -> Sequence[int] | None:
        return None

    @cached_property
    def _sizes(self) -> Sequence[int]:
        return self._known_sizes() or self._compute(
            *(_then(_length, self._task(block, [])) for block in self._blocks())
        )

    def _count(self) -> int:
        return sum(self._sizes)

    def _pieces(self, columns: Sequence[int]) -> Iterator[Any]:
        for block in self._blocks():
            yield from self._compute(self._task(block, columns))

    def partitions(self) -> Sequence[Self]:
        parts = [self._part(block) for block in self._blocks()]
        for part in parts:
            vars(part).pop("_sizes", None)
        return parts

    def in_task(self, columns: Sequence[int]) -> Any:
        """Of one partition: a `Delayed` for it as a table in memory."""
        project = partial(_projected, self.names, self._kinds, columns)
        if not columns and (sizes := self._known_sizes()):
            return _then(project, _then(blank, sum(sizes)))
        return _then(project, self._task(self.data, columns))

    def _divided(self, rows: Ints) -> list[tuple[Any, Ints]]:
        """Each block, with the positions in it."""
        own = rows_by_piece(rows, np.cumsum(self._sizes))
        return list(zip(self._blocks(), own, strict=True))

    def take(self, rows: Ints) -> Any:
        tasks = [
            _then(partial(_taken, own), self._task(block, None))
            for block, own in self._divided(rows)
            if own.size
        ]
        return self.joined(self._compute(*tasks)) if tasks else self.head.take(rows)

    def _without(self, rows: Ints) -> list[tuple[Any, int]]:
        """For each block, a `Delayed` for its other rows, and their number."""
        return [
            (_then(partial(_dropped, own), self._task(block, None)), size - own.size)
            for (block, own), size in zip(self._divided(rows), self._sizes, strict=True)
        ]


class DaskFrameTable(DaskTable):
    """A DataFrame or a Series."""

    def _blocks(self) -> list[Any]:
        count = self.data.npartitions
        return [self.data] if count == 1 else [self.data.partitions[i] for i in range(count)]

    def _task(self, block: Any, columns: Sequence[int] | None) -> Any:
        if columns is not None and block.ndim == 2:
            block = block.iloc[:, list(columns)]
        return _then(self.joined, block.to_delayed())

    @staticmethod
    def joined(pieces: Sequence[Any]) -> Any:
        from dask.dataframe.dispatch import concat

        return concat(list(pieces))  # unlike pandas', it unites categories

    def drop(self, rows: Ints) -> Any:
        import dask.dataframe as dd

        tasks = [task for task, _ in self._without(rows)]
        divisions = self.data.divisions if self.data.known_divisions else None
        return dd.from_delayed(tasks, self.data._meta, divisions, verify_meta=False)


class DaskArrayTable(DaskTable):
    def __init__(self, data: Any) -> None:
        super().__init__(data.rechunk({1: -1}) if data.ndim == 2 else data)

    def _blocks(self) -> list[Any]:
        count = self.data.numblocks[0]
        return [self.data] if count == 1 else [self.data.blocks[i] for i in range(count)]

    def _known_sizes(self) -> Sequence[int] | None:
        return None if np.isnan(self.data.shape[0]) else list(self.data.chunks[0])

    def _task(self, block: Any, columns: Sequence[int] | None) -> Any:
        task = block.to_delayed().item()
        if columns is None or block.ndim == 1 or list(columns) == list(range(block.shape[1])):
            return task
        return _then(partial(_columns, list(columns)), task)

    @staticmethod
    def joined(pieces: Sequence[Any]) -> Any:
        from dask.array.core import concatenate_lookup

        return concatenate_lookup.dispatch(type(pieces[0]))(list(pieces), axis=0)

    def drop(self, rows: Ints) -> Any:
        import dask.array as da

        data = self.data
        return da.concatenate(
            [
                da.from_delayed(task, (size, *data.shape[1:]), meta=data._meta)
                for task, size in self._without(rows)
            ]
        )


def in_task(partition: Table, columns: Sequence[int]) -> Any:
    """If Dask computes this partition, a `Delayed` for it as a table in memory. Otherwise None."""
    if isinstance(partition, DaskTable):
        return partition.in_task(columns)
    if isinstance(partition, View) and partition.rows is None:
        base = in_task(partition.base, partition.in_base(columns))
        return None if base is None else _then(partial(View, picks=partition.picks), base)
    return None


def _then(function: Callable[[Any], Any], task: Any) -> Any:
    return dask.delayed(function, pure=False)(task)


def _projected(names: Any, each_kind: Any, columns: Sequence[int], block: Any) -> Table:
    return Projection(names, each_kind, columns, as_table(block))


def _length(block: Any) -> int:
    return int(block.shape[0])


def _columns(columns: list[int], block: Any) -> Any:
    return block[:, columns]


def _leading(n_rows: int, block: Any) -> Any:
    return _taken(np.arange(min(n_rows, block.shape[0])), block)


def _taken(rows: Ints, block: Any) -> Any:
    return as_table(block).take(rows)


def _dropped(rows: Ints, block: Any) -> Any:
    return as_table(block).drop(rows)
