"""The arrays, matrices and frames of an AnnData file, which are read a few rows at a time.

They follow anndata's specification of its files. anndata itself reads all of obs, and takes longer
to import than most files take to sample, so it is called only for what is rare.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..._core.arrays import Ints
from .. import slabs
from .stores import is_group, is_node, is_text, texts

Positions: TypeAlias = Ints | range  # ascending
TEXT_BYTES = 128  # a short string in memory
# Reading this much takes as long as asking for it.
GAP_BYTES = 2**18
GAP_TEXTS = 256
MAX_PASSES = 32


class Element(ABC):
    shape: tuple[int, ...]
    row_bytes: int
    file_bytes = 0  # of a matrix that is not in memory

    @abstractmethod
    def take(self, rows: Positions) -> Any:
        """A NumPy array, a pandas array or a CSR matrix."""

    def whole(self) -> Any:
        return self.take(range(self.shape[0]))

    def sample(self) -> Any:
        """No rows, to show the type."""
        return self.take(range(0))

    def _runs(self, rows: Ints, chunk: int, gap: int) -> list[Ints]:
        """A chunk is unpacked whole, however few of its rows are asked for."""
        span = max(1, slabs.SLAB_BYTES // self.row_bytes // chunk) * chunk
        return slabs.runs(rows, span, max(chunk, gap))


def _chunk(array: Any) -> int:
    return int((getattr(array, "chunks", None) or [1])[0])


class Dense(Element):
    """An array in a file or in memory. Text comes as objects."""

    def __init__(self, array: Any) -> None:
        self.array, self.shape = array, tuple(array.shape)
        self.is_text = is_text(array)
        size = TEXT_BYTES if self.is_text else getattr(array.dtype, "itemsize", 8)
        self.row_bytes = max(1, size * math.prod(self.shape[1:]))
        self.file_bytes = self.row_bytes * self.shape[0] if is_node(array) else 0

    def _read(self, start: int, stop: int) -> Any:
        rows = slice(start, stop)
        values = texts(self.array, rows) if self.is_text else self.array[rows]
        if isinstance(values, np.ndarray) and not values.dtype.isnative:
            return values.astype(values.dtype.newbyteorder("="))
        return values

    def take(self, rows: Positions) -> Any:
        if isinstance(rows, range):
            return self._read(rows.start, rows.stop)
        if not is_node(self.array):
            return self.whole()[rows]
        gap = GAP_TEXTS if self.is_text else GAP_BYTES // self.row_bytes
        runs = self._runs(rows, _chunk(self.array), gap)
        blocks = [self._read(run[0], run[-1] + 1)[run - run[0]] for run in runs]
        return np.concatenate(blocks) if blocks else self.sample()


class Categorical(Element):
    def __init__(self, group: Any) -> None:
        self._group, self._codes = group, Dense(group["codes"])
        self.shape, self.row_bytes = self._codes.shape, 8

    @cached_property
    def _dtype(self) -> Any:
        labels = np.asarray(element(self._group["categories"]).whole())
        return pd.CategoricalDtype(
            pd.Index(labels, labels.dtype), bool(self._group.attrs["ordered"])
        )

    def take(self, rows: Positions) -> Any:
        return pd.Categorical.from_codes(self._codes.take(rows), dtype=self._dtype)


class Masked(Element):
    """Integers, booleans or text, some of which are missing."""

    def __init__(self, group: Any) -> None:
        self._values, self._mask = Dense(group["values"]), Dense(group["mask"])
        self.shape, self.row_bytes = self._values.shape, self._values.row_bytes

    def take(self, rows: Positions) -> Any:
        values = pd.array(self._values.take(rows), "string" if self._values.is_text else None)
        values[self._mask.take(rows).astype(bool)] = pd.NA
        return values


class Csr(Element):
    """`group` maps "data", "indices" and "indptr" to arrays."""

    def __init__(self, group: Any, shape: Sequence[int]) -> None:
        self.group, self.shape = group, (int(shape[0]), int(shape[1]))
        self._arrays = [Dense(group[name]) for name in ("data", "indices", "indptr")]
        data, indices, _ = self._arrays
        self.stored, self.file_bytes = data.shape[0], data.file_bytes + indices.file_bytes
        self.row_bytes = 8 + (data.row_bytes + indices.row_bytes) * self.stored // max(1, shape[0])

    def _read(self, start: int, stop: int) -> Any:
        from scipy.sparse import csr_matrix

        data, indices, indptr = self._arrays
        ends = indptr.take(range(start, stop + 1)).astype(np.int64)
        cells = range(ends[0], ends[-1])
        block = csr_matrix(
            (data.take(cells), indices.take(cells), ends - ends[0]), (stop - start, self.shape[1])
        )
        block.check_format()  # SciPy would trust a damaged file's indices
        return block

    def take(self, rows: Positions) -> Any:
        from scipy.sparse import vstack

        if isinstance(rows, range):
            return self._read(rows.start, rows.stop)
        chunk = _chunk(self._arrays[0].array) * self.shape[0] // max(1, self.stored)
        runs = self._runs(rows, max(1, chunk), 4 * GAP_BYTES // self.row_bytes)
        blocks = [self._read(run[0], run[-1] + 1)[run - run[0]] for run in runs]
        return vstack(blocks, format="csr") if blocks else self.sample()


class Csc(Element):
    """Any of its rows cost a pass over the whole, so it claims short rows to be asked for many."""

    def __init__(self, group: Any, shape: Sequence[int]) -> None:
        self.columns = Csr(group, shape[::-1])
        self.group, self.shape, self.stored = group, self.columns.shape[::-1], self.columns.stored
        self.file_bytes = self.columns.file_bytes
        true = self.columns.row_bytes * self.shape[1] // max(1, self.shape[0])
        self.row_bytes = max(1, min(true, MAX_PASSES * slabs.SLAB_BYTES // max(1, self.shape[0])))

    def slabs(self, rows: Positions) -> Any:
        """These rows of consecutive columns, transposed."""
        step = max(1, slabs.SLAB_BYTES // self.columns.row_bytes)
        chosen = slice(rows.start, rows.stop) if isinstance(rows, range) else rows
        for start in range(0, max(1, self.shape[1]), step):
            yield self.columns.take(range(start, min(start + step, self.shape[1])))[:, chosen]

    def take(self, rows: Positions) -> Any:
        from scipy.sparse import csr_matrix, vstack

        if not len(rows):
            return csr_matrix((0, self.shape[1]), dtype=self.columns.sample().dtype)
        return vstack(list(self.slabs(rows)), format="csr").T.tocsr()


class Frame(Element):
    def __init__(self, key: str, index: Element, columns: Mapping[str, Element]) -> None:
        self.key, self.index, self.columns = key, index, dict(columns)  # `key` names the index
        self.shape = index.shape[0], len(columns)
        self.row_bytes = max(1, sum(column.row_bytes for column in columns.values()))
        if any(column.shape[:1] != index.shape for column in columns.values()):
            raise ValueError("The columns of one of its frames differ in length.")

    def take(self, rows: Positions) -> Any:
        return pd.DataFrame({name: column.take(rows) for name, column in self.columns.items()})


class Opaque(Element):
    """A single value, a record array, or anything else that is only carried along."""

    def __init__(self, item: Any) -> None:
        self.item, self.row_bytes = item, 8
        length = item.attrs.get("length") if is_node(item) else None  # of an Awkward array
        self.shape = tuple(getattr(item, "shape", None) or ()) if length is None else (length,)

    @cached_property
    def value(self) -> Any:
        if not is_node(self.item):
            return self.item
        from anndata.io import read_elem

        return read_elem(self.item)

    def take(self, rows: Positions) -> Any:
        return self.value[np.asarray(rows, np.int64)]


def element(node: Any) -> Any:
    """An `Element`, or a dictionary of them."""
    attrs = dict(node.attrs)
    kind = attrs.get("encoding-type")
    if not is_group(node):
        is_plain = kind in (None, "array", "string-array") and node.shape and not node.dtype.names
        return Dense(node) if is_plain else Opaque(node)
    if "h5sparse_format" in attrs:  # before anndata 0.7
        kind, attrs["shape"] = f"{attrs['h5sparse_format']}_matrix", attrs["h5sparse_shape"]
    match kind:
        case None | "dict" | "raw":
            return {key: element(node[key]) for key in sorted(node)}
        case "csr_matrix" | "csc_matrix":
            return (Csr if kind == "csr_matrix" else Csc)(node, attrs["shape"])
        case "categorical":
            return Categorical(node)
        case "nullable-integer" | "nullable-boolean" | "nullable-string-array":
            return Masked(node)
        case "dataframe":
            names = [name for name in attrs["column-order"] if name != "_index"]
            key = attrs["_index"]
            return Frame(key, element(node[key]), {name: element(node[name]) for name in names})
    return Opaque(node)


def held(value: Any) -> Any:
    """The same for what is in memory, or what anndata has left in a file."""
    if isinstance(value, Mapping):
        return {key: held(value[key]) for key in value if key is not None}
    if isinstance(value, pd.DataFrame):
        columns = {str(name): held(_plain(column)) for name, column in value.items()}
        # anndata takes the index that SeuratDisk writes for a column.
        index = columns.pop("_index", None) or held(_plain(value.index))
        return Frame(str(value.index.name or "_index"), index, columns)
    if is_node(node := getattr(value, "group", value)):
        return element(node)
    if hasattr(value, "tocsr"):
        matrix = value if value.format == "csc" else value.tocsr()
        return (Csc if matrix.format == "csc" else Csr)(vars(matrix), matrix.shape)
    is_array = isinstance(value, np.ndarray) and value.ndim and not value.dtype.names
    return Dense(value) if is_array or isinstance(value, pd.Categorical) else Opaque(value)


def _plain(column: Any) -> Any:
    return column.array if column.dtype == "category" else column.to_numpy()
