"""What differs between an HDF5 file and a Zarr store."""

import math
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._core.errors import needs

with needs("anndata"):
    import h5py

CHUNK_BYTES = 2**20
ZARR_FORMAT = 2  # which every reader of AnnData stores knows


def is_group(node: Any) -> bool:
    return isinstance(node, (h5py.Group, getattr(sys.modules.get("zarr"), "Group", ())))


def is_node(item: Any) -> bool:
    arrays = h5py.Dataset, getattr(sys.modules.get("zarr"), "Array", ())
    return isinstance(item, arrays) or is_group(item)


def is_text(array: Any) -> bool:
    return isinstance(array.dtype, np.dtype) and array.dtype.kind in "OSUT"


def texts(array: Any, rows: slice) -> Any:
    if isinstance(array, h5py.Dataset):
        return array.asstr("utf-8")[rows]
    values = array[rows]
    return (np.char.decode(values) if values.dtype.kind == "S" else values).astype(object)


@contextmanager
def quietly() -> Iterator[None]:
    """anndata and zarr warn of old layouts, repeated names and young features, and cope."""
    with warnings.catch_warnings(action="ignore"):
        yield


def open_root(path: Path) -> Any:
    if path.is_dir():
        with needs("anndata"):
            import zarr
        try:
            # Consolidated metadata go stale when a program adds to a store.
            return zarr.open_group(path, mode="r", use_consolidated=False)
        except (ValueError, FileNotFoundError):
            raise ValueError("It is a folder, but no Zarr store of an AnnData.") from None
    try:
        return h5py.File(path)
    except (OSError, RuntimeError) as error:
        raise ValueError(f"It does not open as an HDF5 file: {error!s:.200}") from None


class Style(NamedTuple):
    """What an output takes over from its input."""

    compression: str | None = None
    zarr_format: int = ZARR_FORMAT

    @classmethod
    def of(cls, root: Any, array: Any) -> "Style":
        if not isinstance(root, h5py.Group):
            return cls(zarr_format=root.metadata.zarr_format)
        compression = getattr(array, "compression", None)
        return cls(compression if compression in ("gzip", "lzf") else None)


class Group(NamedTuple):
    """One that is being written."""

    node: Any
    style: Style

    def group(self, key: str, kind: str, **attrs: Any) -> "Group":
        attrs |= _encoding(kind)
        if not isinstance(self.node, h5py.Group):
            return Group(self.node.create_group(key, attributes=attrs), self.style)
        node = self.node.create_group(key)
        node.attrs.update(attrs)
        return Group(node, self.style)

    def array(self, key: str, values: Any, grows: bool) -> Any:
        """An array that starts with these values."""
        is_strings, inner = values.dtype == object, values.shape[1:]
        rows = max(1, CHUNK_BYTES // max(1, values.itemsize * math.prod(inner)))
        chunks = rows if grows else max(1, min(rows, len(values))), *(max(1, n) for n in inner)
        attrs = _encoding("string-array" if is_strings else "array")
        if isinstance(self.node, h5py.Group):
            compression = self.style.compression if values.size else None
            node = self.node.create_dataset(
                key,
                data=values,
                dtype=h5py.string_dtype() if is_strings else values.dtype,
                chunks=chunks if grows or compression else None,
                maxshape=(None, *inner) if grows else None,
                compression=compression,
            )
            node.attrs.update(attrs)
        else:
            dtype = str if is_strings else values.dtype
            node = self.node.create_array(
                key, shape=values.shape, dtype=dtype, chunks=chunks, attributes=attrs
            )
            node[...] = values
        return node

    def put(self, key: str, item: Any) -> None:
        """Anything that anndata can write, from memory or from a file."""
        if isinstance(self.node, h5py.Group) and isinstance(item, h5py.HLObject):
            self.node.copy(item, key)
        elif isinstance(self.node, h5py.Group) and isinstance(item, str):
            self.node.create_dataset(key, data=str(item)).attrs.update(_encoding("string"))
        else:
            from anndata.io import read_elem, write_elem

            write_elem(self.node, key, read_elem(item) if is_node(item) else item)


def _encoding(kind: str) -> dict[str, str]:
    is_second = kind in ("array", "string-array", "string", "categorical", "dataframe")
    return {"encoding-type": kind, "encoding-version": "0.2.0" if is_second else "0.1.0"}


def _unbuffered(path: Path) -> Any:
    """HDF5 empties an array's buffers when it is collected, where no error can be raised."""
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_libver_bounds(h5py.h5f.LIBVER_EARLIEST, h5py.h5f.LIBVER_LATEST)
    access.set_sieve_buf_size(0)
    access.set_cache(0, 0, 0, 0)
    return h5py.File(h5py.h5f.create(os.fsencode(path), h5py.h5f.ACC_TRUNC, fapl=access))


@contextmanager
def created(path: Path, style: Style) -> Iterator[Group]:
    with quietly():
        if not path.name.lower().endswith(".zarr"):
            with _unbuffered(path) as file:
                file.attrs.update(_encoding("anndata"))
                yield Group(file, style)
            return
        with needs("anndata"):
            import zarr
        if path.is_file():
            path.unlink()
        root = zarr.open_group(path, mode="w", zarr_format=style.zarr_format)
        root.attrs.update(_encoding("anndata"))
        yield Group(root, style)
        zarr.consolidate_metadata(root.store)
