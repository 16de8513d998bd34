"""Elements that are written a block of rows at a time."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .elements import TEXT_BYTES
from .stores import Group

BUFFER_BYTES = 2**22
MAX_SCALE = 20


def is_scale(ordered: bool, n_categories: int) -> bool:
    """A few ordered categories are all kept, used or not. Many may be names."""
    return ordered and n_categories <= MAX_SCALE


class Sink(ABC):
    @abstractmethod
    def add(self, block: Any) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def fill(self, blocks: Iterable[Any]) -> None:
        for block in blocks:
            self.add(block)
        self.close()


class ArraySink(Sink):
    def __init__(self, group: Group, key: str, dtype: Any, inner: Sequence[int] = ()) -> None:
        self._group, self._key = group, key
        self._empty = np.empty((0, *inner), dtype)
        self._limit = BUFFER_BYTES // (TEXT_BYTES if dtype == np.object_ else self._empty.itemsize)
        self._waiting: list[Any] = []
        self._size = 0
        self.node: Any = None

    def add(self, block: Any) -> None:
        self._waiting.append(np.asarray(block, self._empty.dtype))
        self._size += block.size
        if self._size >= self._limit:
            self._flush(grows=True)

    def close(self) -> None:
        self._flush(grows=False)

    def _flush(self, grows: bool) -> None:
        waiting, self._waiting, self._size = self._waiting, [], 0
        values = waiting[0] if len(waiting) == 1 else np.concatenate([self._empty, *waiting])
        if self.node is None:
            self.node = self._group.array(self._key, values, grows)
        elif len(values):
            done = self.node.shape[0]
            self.node.resize((done + len(values), *values.shape[1:]))
            self.node[done:] = values


class MaskedSink(Sink):
    def __init__(self, group: Group, key: str, dtype: np.dtype[Any]) -> None:
        kind = {"b": "boolean", "O": "string-array"}.get(dtype.kind, "integer")
        group, self._dtype = group.group(key, f"nullable-{kind}"), dtype
        self._values, self._mask = ArraySink(group, "values", dtype), ArraySink(group, "mask", bool)

    def add(self, block: Any) -> None:
        column = pd.Series(block, dtype=block.dtype)
        blank = "" if self._dtype.kind == "O" else self._dtype.type(0)
        self._values.add(column.to_numpy(self._dtype, na_value=blank))
        self._mask.add(column.isna().to_numpy())

    def close(self) -> None:
        self._values.close()
        self._mask.close()


class CategorySink(Sink):
    """Categories that no written row has are dropped: they may be other rows' names.

    `whole` says that there are no other rows.
    """

    def __init__(self, group: Group, key: str, samples: Sequence[Any], whole: bool = False) -> None:
        declared = [s.categories for s in samples if isinstance(s, pd.Categorical)]
        self._sorts = not any(map(len, declared))
        self._ordered = all(
            getattr(s, "ordered", False) and s.dtype == samples[0].dtype for s in samples
        )
        dtypes = [getattr(sample, "categories", sample).dtype for sample in samples]
        self._dtype = _common(dtypes)
        self._group = group.group(key, "categorical", ordered=self._ordered)
        self._known: dict[Hashable, int] = {}
        self._used: set[int] = set()
        for labels in declared:
            self._numbers(labels)
        is_closed = len(declared) == len(samples)
        narrowest = np.min_scalar_type(-1 - len(self._known))
        self._codes = ArraySink(self._group, "codes", narrowest if is_closed else np.int32)
        self._keeps_all = whole or is_scale(self._ordered, len(self._known))
        self.labels: list[Any] = []
        self.dropped: list[Any] = []

    def _numbers(self, labels: Any) -> list[int]:
        each = map(str, labels.tolist()) if self._dtype.kind == "O" else labels.tolist()
        return [self._known.setdefault(label, len(self._known)) for label in each]

    def add(self, block: Any) -> None:
        codes, labels = pd.factorize(block)
        numbers = self._numbers(labels)
        self._used.update(numbers)
        self._codes.add(np.array([*numbers, -1], np.int32)[codes])

    def close(self) -> None:
        self._codes.close()
        for label, number in self._known.items():
            (self.labels if self._keeps_all or number in self._used else self.dropped).append(label)
        if self._sorts:
            self.labels.sort()
        if self.labels != list(self._known)[: len(self.labels)]:
            final = np.full(len(self._known) + 1, -1, np.int32)
            final[[self._known[label] for label in self.labels]] = range(len(self.labels))
            codes = self._codes.node
            for start in range(0, codes.shape[0], BUFFER_BYTES):
                rows = slice(start, start + BUFFER_BYTES)
                codes[rows] = final[codes[rows]]
        self._group.array("categories", np.array(self.labels, self._dtype), grows=False)


class SparseSink(Sink):
    """Takes rows for CSR, and transposed columns for CSC. `most` bounds the cells to be stored."""

    def __init__(
        self, group: Group, key: str, layout: str, shape: Sequence[int], dtype: Any, most: int
    ) -> None:
        group = group.group(key, f"{layout}_matrix", shape=[int(n) for n in shape])
        index = np.int32 if max(most, *shape) < 2**31 else np.int64
        self._data = ArraySink(group, "data", dtype)
        self._indices = ArraySink(group, "indices", index)
        self._indptr = ArraySink(group, "indptr", index)
        self._indptr.add(np.zeros(1))
        self._stored = 0

    def add(self, block: Any) -> None:
        from scipy.sparse import csr_matrix

        block = csr_matrix(block)
        block.sort_indices()
        self._data.add(block.data)
        self._indices.add(block.indices)
        self._indptr.add(block.indptr[1:].astype(np.int64) + self._stored)
        self._stored += block.nnz

    def close(self) -> None:
        for sink in (self._data, self._indices, self._indptr):
            sink.close()


def _common(dtypes: Iterable[Any]) -> np.dtype[Any]:
    """Object stands for text."""
    plain = [getattr(dtype, "numpy_dtype", dtype) for dtype in dtypes]
    return np.dtype(object) if any(d.kind == "O" for d in plain) else np.result_type(*plain)


def sink_for(group: Group, key: str, samples: Sequence[Any], whole: bool = False) -> Sink:
    """For dense blocks of the samples' types. Where they are all of one, that is kept."""
    is_text = {sample.dtype.kind == "O" for sample in samples}
    if len(is_text) > 1 or any(isinstance(sample, pd.Categorical) for sample in samples):
        return CategorySink(group, key, samples, whole)
    dtype = _common(sample.dtype for sample in samples)
    if dtype.kind != "f" and not all(isinstance(sample, np.ndarray) for sample in samples):
        return MaskedSink(group, key, dtype)
    return ArraySink(group, key, dtype, samples[0].shape[1:])
