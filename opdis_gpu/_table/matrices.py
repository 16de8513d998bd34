"""Matrices on the host: wide NumPy arrays, SciPy's sparse formats, and those left in a file."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .._core.arrays import Array, Ints
from .arrays import as_numbers
from .blocks import BlockTable
from .table import Table

CACHE_BYTES = 2**18  # rows are turned into columns this much at a time
SLAB_BYTES = 2**25  # a file is read this much at a time
BLOCK_BYTES = 2**26
# Blocks grow past BLOCK_BYTES rather than have a file read more often than this.
MAX_PASSES = 4


class DenseTable(BlockTable):
    """A row-major NumPy array, or a dense HDF5 or Zarr array."""

    def numbers(self, j: int) -> Array:
        block, k = self._holding(j)
        return as_numbers(block[:, k])

    def labels(self, j: int) -> Any:
        return self._read([j])[:, 0]

    def take(self, rows: Ints) -> Any:
        if isinstance(self.data, np.ndarray):
            return self.data[rows]
        taken = np.empty((rows.size, len(self.names)), self.data.dtype)
        for part in self._slabs():
            inside = (part.start <= rows) & (rows < part.stop)
            if inside.any():
                taken[inside] = self.data[part][rows[inside] - part.start]
        return taken

    def subset(self, rows: Ints | slice) -> Table:
        return DenseTable(
            np.asarray(self.data[rows]) if isinstance(rows, slice) else self.take(rows)
        )

    def _block_width(self, n_columns: int) -> int:
        width: int = BLOCK_BYTES // max(1, self.n_rows * self.data.dtype.itemsize)
        if isinstance(self.data, np.ndarray) and not isinstance(self.data, np.memmap):
            return width
        return max(width, -(-n_columns // MAX_PASSES))

    def _read(self, columns: Sequence[int]) -> Any:
        block = np.empty((self.n_rows, len(columns)), self.data.dtype, order="F")
        wanted = np.asarray(columns)
        in_memory = isinstance(self.data, np.ndarray)
        by_cache = _parts(self.n_rows, CACHE_BYTES // (wanted.size * block.itemsize))
        for part in by_cache if in_memory else self._slabs():
            block[part] = self.data[part].take(wanted, axis=1)
        return block

    def _slabs(self) -> Iterator[slice]:
        rows = SLAB_BYTES // max(1, len(self.names) * self.data.dtype.itemsize)
        # A compressed chunk is unpacked whole, however little of it is asked for.
        chunk = (self.data.chunks or [1])[0]
        return _parts(self.n_rows, max(chunk, rows - rows % chunk))


class SparseTable(BlockTable):
    """A SciPy sparse matrix or array. An entry that is not stored is 0, not missing."""

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self.filled = self._stored() / max(1, self.n_rows * len(self.names))

    def _stored(self) -> int:
        return int(self.data.nnz)

    def numbers(self, j: int) -> Array:
        return _dense_column(*self._holding(j))

    def labels(self, j: int) -> Any:
        return _dense_column(self._read([j]), 0)

    def take(self, rows: Ints) -> Any:
        return self._compressed[rows].asformat(self.data.format)

    def subset(self, rows: Ints | slice) -> Table:
        return SparseTable(self._compressed[rows])

    @cached_property
    def _compressed(self) -> Any:
        return self.data if self.data.format == "csc" else self.data.tocsr()

    def _block_width(self, n_columns: int) -> int:
        return 1 if self.data.format == "csc" else n_columns

    def _read(self, columns: Sequence[int]) -> Any:
        if list(columns) == list(self.names):
            return self._compressed.tocsc()
        return self._compressed[:, np.asarray(columns)].tocsc()


class StoredSparseTable(SparseTable):
    """A CSR or CSC matrix that anndata reads from a file."""

    def _stored(self) -> int:
        return int(self.data.group["data"].shape[0])

    def subset(self, rows: Ints | slice) -> Table:
        return SparseTable(self.take(rows))

    def take(self, rows: Ints | slice) -> Any:
        if self.data.format == "csr":
            return self.data[rows]
        from scipy.sparse import hstack

        return hstack([slab[rows] for slab in self._slabs()], format="csc")

    def _block_width(self, n_columns: int) -> int:
        width: int = BLOCK_BYTES // max(1, self.n_rows * self.data.dtype.itemsize)
        return width if self.data.format == "csc" else max(width, -(-n_columns // MAX_PASSES))

    def _read(self, columns: Sequence[int]) -> Any:
        wanted = np.asarray(columns)
        if self.data.format == "csc":
            return self.data[:, wanted]
        from scipy.sparse import vstack

        return vstack([slab[:, wanted] for slab in self._slabs()], format="csr").tocsc()

    def _slabs(self) -> Iterator[Any]:
        """The matrix in pieces, cut along the axis that is stored together."""
        by_rows = self.data.format == "csr"
        count, length = self.data.shape if by_rows else self.data.shape[::-1]
        for part in _parts(count, SLAB_BYTES // max(1, length)):
            yield self.data[part] if by_rows else self.data[:, part]


def _dense_column(matrix: Any, k: int) -> Array:
    """SciPy's own way, through CSR, takes ten times as long. Repeated entries add up."""
    column, stored = np.zeros(matrix.shape[0], matrix.dtype), slice(*matrix.indptr[k : k + 2])
    np.add.at(column, matrix.indices[stored], matrix.data[stored])
    return column


def _parts(count: int, size: int) -> Iterator[slice]:
    size = max(1, size)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))
