"""Matrices on the host: wide NumPy arrays, SciPy's sparse formats, and those left in a file."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.arrays import Ints
from .._core.machine import Workers
from .kinds import Kind
from .table import Table, slices

CACHE_BYTES = 2**18  # rows are turned into columns this much at a time
TURNED_ROWS = 64  # but at least so many
TAKEN_ROWS = 2**12  # by one thread at a time
SLAB_BYTES = 2**25  # a file is read this much at a time
FEW_ROWS = 512  # fewer are quicker to read one by one than their whole slab
BLOCK_BYTES = 2**26
# Blocks grow past BLOCK_BYTES rather than have a file read more often than this.
MAX_PASSES = 4


def in_memory(matrix: Any) -> bool:
    """Tell whether a matrix is in memory, rather than in an HDF5 file or a Zarr store."""
    return not (hasattr(type(matrix), "group") or hasattr(type(matrix), "chunks"))


def values_of(matrix: Any) -> Any:
    """Return the array that holds a matrix's values: for a dense one, itself."""
    if not hasattr(matrix, "format"):
        return matrix
    return matrix.group["data"] if hasattr(matrix, "group") else matrix.data


def slabs(matrix: Any) -> list[slice]:
    """Cut a matrix in a file into pieces of about SLAB_BYTES: by columns if it is CSC."""
    count = matrix.shape[getattr(matrix, "format", None) == "csc"]
    size = SLAB_BYTES * count // max(1, values_of(matrix).nbytes)
    # A compressed chunk is unpacked whole, however little of it is asked for.
    chunk = (getattr(matrix, "chunks", None) or [1])[0]
    return slices(count, max(chunk, size - size % chunk))


def matrix_rows(matrix: Any, rows: Ints | slice) -> Any:
    """Return some rows, ascending. A file is read a slab at a time."""
    if in_memory(matrix):
        return getattr(matrix, "iloc", matrix)[rows]
    from scipy import sparse

    if (form := getattr(matrix, "format", None)) == "csc":  # which anndata would load whole
        return sparse.hstack([checked(matrix[:, part])[rows] for part in slabs(matrix)], "csc")
    rows = np.r_[rows]
    blocks = [
        checked(matrix[own])
        if own.size < FEW_ROWS
        else checked(matrix[own[0] : own[-1] + 1])[own - own[0]]
        for own in np.split(rows, np.searchsorted(rows, [part.stop for part in slabs(matrix)]))
        if own.size
    ] or [matrix[:0]]
    return sparse.vstack(blocks, "csr") if form else np.concatenate(blocks)


def checked(block: Any) -> Any:
    """Check a sparse block from a file, as SciPy would trust damaged indices and crash."""
    if hasattr(block, "nnz"):
        block.check_format()
    return block


class MatrixTable(Table):
    """A wide, sparse or stored matrix, of which one column costs as much to read as many.

    The expected columns are read a block at a time, and a block is let go once all of it is read.
    In a sparse matrix, an entry that is not stored is 0, not missing.
    """

    def __init__(self, data: Any) -> None:
        self._original = data
        self._format = getattr(data, "format", None)  # None if it is dense
        self._in_memory = in_memory(data)
        self.data = data if self._format in (None, "csr", "csc") else data.tocsr()
        self.n_rows, self.names = int(data.shape[0]), range(data.shape[1])
        if self._format:
            self.filled = values_of(self.data).size / max(1, self.n_rows * len(self.names))
        self._lock = threading.Lock()
        self.expect(self.names)

    def __reduce__(self) -> tuple[Any, ...]:
        return MatrixTable, (self._original,)

    def kind(self, j: int) -> Kind:
        return Kind.NUMBER if self.data.dtype.kind in "biuf" else Kind.OTHER

    def expect(self, columns: Sequence[int], threads: int = 0) -> None:
        width = BLOCK_BYTES // max(1, self.n_rows * self.data.dtype.itemsize)
        if (self._in_memory and self._format) or (threads and not self._format):
            width = len(columns)
        elif self._format != "csc" and type(self.data) is not np.ndarray:
            width = max(width, -(-len(columns) // MAX_PASSES))
        with self._lock:
            self._expected, self._width, self._threads = columns, max(1, width), max(1, threads)
            self._place = {j: place for place, j in enumerate(columns)}
            self._held: dict[int, tuple[Any, set[int]]] = {}  # with the columns still unread

    def labels(self, j: int) -> Any:
        block, k = self._block_with(j)
        if not self._format:
            return block[:, k]
        # SciPy's own way, through CSR, takes ten times as long. Repeated entries add up.
        column, stored = np.zeros(self.n_rows, block.dtype), slice(*block.indptr[k : k + 2])
        np.add.at(column, block.indices[stored], block.data[stored])
        return column

    def _block_with(self, j: int) -> tuple[Any, int]:
        """Return a block that holds a column, and the column's place there."""
        if self._in_memory and self._format == "csc":
            return self.data, j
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

    def _read(self, columns: Sequence[int]) -> Any:
        """Return these columns as a matrix that is stored column by column."""
        data, wanted = self.data, np.asarray(columns)
        is_all = wanted.size == len(self.names) and list(columns) == list(self.names)
        if not self._format:
            block = np.empty((self.n_rows, wanted.size), data.dtype, order="F")
            by_cache = max(TURNED_ROWS, CACHE_BYTES // (wanted.size * block.itemsize))

            def turn(slab: slice) -> None:
                rows, out = data[slab], block[slab]
                for part in slices(len(out), by_cache):
                    out[part] = rows[part] if is_all else rows[part].take(wanted, axis=1)

            with Workers(self._threads if block.nbytes > SLAB_BYTES else 1) as workers:
                workers.map(turn, slabs(data))
            return block
        if self._in_memory or self._format == "csc":
            return (data if is_all and self._in_memory else data[:, wanted]).tocsc()
        from scipy.sparse import vstack

        return vstack(
            [checked(data[part])[:, wanted] for part in slabs(data)], format="csr"
        ).tocsc()

    def take(self, rows: Ints) -> Any:
        if self._threads > 1 and type(self.data) is np.ndarray and rows.size > TAKEN_ROWS:
            out = np.empty((rows.size, len(self.names)), self.data.dtype)
            with Workers(self._threads) as workers:
                parts = slices(rows.size, TAKEN_ROWS)
                workers.map(lambda part: np.copyto(out[part], self.data[rows[part]]), parts)
            return out
        taken = matrix_rows(self.data, rows)
        return taken.asformat(self._format) if self._format else taken

    def subset(self, rows: Ints | slice) -> Table:
        taken = matrix_rows(self.data, rows)
        return MatrixTable(taken if self._format else np.asarray(taken))
