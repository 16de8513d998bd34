"""Reading an h5ad file or a Zarr store into nested dictionaries, and writing those as one."""

import math
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import anndata
import h5py
import numpy as np
import pandas as pd
import zarr
from anndata.experimental import read_dispatched
from anndata.io import read_elem, sparse_dataset, write_elem

from ..._core.messages import quoted
from ..._table import unique
from ..reader import Notes

Slots: TypeAlias = dict[str, Any]  # anndata's attributes by name. X and raw may be absent.

ROW_SLOTS = "X", "layers", "obsm", "obsp", "raw"
# What a key cannot hold. A slash would open a group, and in a Zarr store a key is a folder's name.
NOT_IN_HDF5 = r"/|^\.?$"
NOT_IN_WINDOWS = r'(?i)[<>:"|?*\0-\x1f]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))|'
NOT_IN_ZARR = NOT_IN_WINDOWS * (os.name == "nt") + r"(^\.|[/\\])[./\\]*|^$"


class Blocks(NamedTuple):
    """A matrix that is written piece by piece: by columns if it is CSC, and otherwise by rows."""

    pieces: Iterable[Any]
    most_values: int = 0  # that a sparse one can store, which decides the type of its indices


@contextmanager
def unaltered() -> Iterator[None]:
    """Have anndata and pandas keep text in the encoding that it has, and silence their warnings."""
    with (
        warnings.catch_warnings(action="ignore"),
        pd.option_context("future.infer_string", False),
        anndata.settings.override(allow_write_nullable_strings=True, check_uniqueness=False),
    ):
        yield


def open_root(path: Path) -> Any:
    """Open a file or a store for reading."""
    if path.is_dir():
        try:
            # Consolidated metadata go stale when a program adds to a store.
            return zarr.open_group(path, mode="r", use_consolidated=False)
        except (ValueError, FileNotFoundError):
            raise ValueError("It is a folder, but no Zarr store of an AnnData.") from None
    try:
        file = h5py.File(path)
    except (OSError, RuntimeError) as error:
        raise ValueError(f"It does not open as an HDF5 file: {error!s:.200}") from None
    try:
        import hdf5plugin  # noqa: F401  (importing it registers zstd, Blosc and other filters)
    except ImportError:
        if file.visititems(lambda _, node: getattr(node, "compression", "") == "unknown" or None):
            file.close()
            raise ValueError(
                "Its compression needs a plugin. Run pip install hdf5plugin."
            ) from None
    return file


def read_lazily(node: Any) -> Any:
    """Read an element as anndata does, but leave its numeric matrices in the file."""

    def callback(read: Any, name: str, node: Any, iospec: Any) -> Any:
        if iospec.encoding_type == "raw":
            return {key: read_lazily(node[key]) for key in node}
        if "/varm/" in name:
            return read(node)
        if iospec.encoding_type in ("csr_matrix", "csc_matrix") or "h5sparse_format" in node.attrs:
            return sparse_dataset(node, should_cache_indptr=False)
        return node if getattr(node, "ndim", 0) > 1 and node.dtype.kind in "biuf" else read(node)

    return read_dispatched(node, callback)


@unaltered()
def read_slots(root: Any, path: Path) -> Slots:
    """Read every slot. anndata knows each layout, and checks that the shapes agree."""
    mappings = "layers", "obsm", "obsp", "varm", "varp", "uns"
    try:
        if root.attrs.get("encoding-type") == "anndata":
            keys = {*ROW_SLOTS, *mappings, "var"}.intersection(root) | {"obs"}
            data = anndata.AnnData(
                **{key: (read_lazily if key in ROW_SLOTS else read_elem)(root[key]) for key in keys}
            )
        else:  # from before anndata 0.8
            data = anndata.read_zarr(root) if path.is_dir() else anndata.read_h5ad(path, "r")
    except Exception as error:  # anndata raises many kinds, some of them private
        raise ValueError(
            f"anndata finds it damaged, or of a newer layout: {error!s:.300}"
        ) from None
    slots: Slots = {slot: dict(getattr(data, slot)) for slot in mappings}
    slots["layers"].pop(None, None)  # from anndata 0.13, X is also the layer named None
    if "X" in root and data.X is not None:
        slots["X"] = data.X
    if raw := data.raw:
        # anndata takes the index that SeuratDisk writes for a column.
        var = raw.var.set_index("_index") if "_index" in raw.var else raw.var
        slots["raw"] = {"X": raw.X, "var": var, "varm": dict(raw.varm)}
    return slots | {"obs": data.obs, "var": data.var}


def write_slots(slots: Slots, path: Path, like: Any = None) -> Notes:
    """Write an AnnData. It gets the compression or the Zarr version of `like`, an input's array."""
    is_store = path.name.lower().endswith(".zarr")
    renamed: list[str] = []
    settings: dict[str, Any] = {}

    def keys_for(names: Any) -> list[str]:
        """Make names fit for keys. Zarr mixes up those that differ only in case."""
        fit = [re.sub(NOT_IN_ZARR if is_store else NOT_IN_HDF5, "_", name) for name in names]
        folded = [key.lower() if is_store else key for key in fit]
        numbered = unique(["_index", "zarr.json", *folded])[2:]
        keys = [key + new[len(old) :] for key, old, new in zip(fit, folded, numbered, strict=True)]
        renamed.extend(name for name, key in zip(names, keys, strict=True) if name != key)
        return keys

    def write_group(group: Any, entries: Slots, kind: str) -> None:
        """Write nested dictionaries as a group of this encoding type."""
        group.attrs.update({"encoding-type": kind, "encoding-version": "0.1.0"})
        for key, entry in zip(keys_for(entries), entries.values(), strict=True):
            if isinstance(entry, pd.DataFrame):
                entry = entry.set_axis(keys_for(entry), axis=1)
            if isinstance(entry, dict):
                is_raw = entry is slots.get("raw")
                write_group(group.create_group(key), entry, "raw" if is_raw else "dict")
            elif isinstance(entry, Blocks):
                _write_blocks(group, key, entry, settings)
            else:
                write_elem(group, key, entry, dataset_kwargs=settings)

    if is_store:
        if path.is_file():
            path.unlink()
        version = like.metadata.zarr_format if isinstance(like, zarr.Array) else 2
        write_group(zarr.open_group(path, mode="w", zarr_format=version), slots, "anndata")
        zarr.consolidate_metadata(path)
    else:
        if isinstance(like, h5py.Dataset) and like.compression in ("gzip", "lzf"):
            settings["compression"] = like.compression
        with _unbuffered(path) as file:
            write_group(file, slots, "anndata")
    return [f"Renamed, as the format requires: {quoted(renamed)}."] if renamed else []


def _write_blocks(group: Any, key: str, matrix: Blocks, settings: dict[str, Any]) -> None:
    """Write the first block in a form that can grow, and append the others."""
    blocks = iter(matrix.pieces)
    first, is_hdf5 = next(blocks), isinstance(group, h5py.Group)
    inner = first.shape[1:] if isinstance(first, np.ndarray) else ()
    # HDF5 pads the last chunk, and Zarr makes a file of each.
    rows = (2**14 if is_hdf5 else 2**18) // max(1, math.prod(inner))
    settings = settings | {"chunks": tuple(max(1, n) for n in (rows, *inner))}
    if inner and is_hdf5:
        settings["maxshape"] = (None,) * first.ndim
    elif matrix.most_values >= 2**31 and not inner:
        first.indptr, first.indices = np.int64(first.indptr), np.int64(first.indices)
    write_elem(group, key, first, dataset_kwargs=settings)
    stored = group[key]
    for block in blocks:
        if inner:
            done = stored.shape[0]
            stored.resize((done + len(block), *inner))
            stored[done:] = block
        else:
            sparse_dataset(stored).append(block)


def _unbuffered(path: Path) -> Any:
    """Create an HDF5 file with no buffers, as a full disk goes unreported when they are emptied."""
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_libver_bounds(h5py.h5f.LIBVER_EARLIEST, h5py.h5f.LIBVER_LATEST)
    access.set_sieve_buf_size(0)
    access.set_cache(0, 0, 0, 0)
    return h5py.File(h5py.h5f.create(os.fsencode(path), h5py.h5f.ACC_TRUNC, fapl=access))
