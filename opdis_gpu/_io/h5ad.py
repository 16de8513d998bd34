"""AnnData's h5ad files. X and raw stay on disk but for the rows that are written."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from .._core.arrays import Ints
from .._core.errors import needs, quoted
from .._table import Kind, Table, as_table
from .._table.frames import PandasTable
from . import limits
from .source import (
    Export,
    Notes,
    Numbers,
    Reading,
    Source,
    as_labels,
    as_numbers,
    as_text,
    unique,
)

with needs("anndata"):
    import anndata
    import h5py

SLOTS = "layers", "obsm", "varm", "obsp", "varp", "uns"
MAX_EXPORTED_CELLS = 10**9


class Obs(PandasTable):
    """obs, with its index as the first column."""

    from_file = True

    def role(self, j: int) -> str | None:
        return super().role(j) if j else "row names"


class H5ad(Source):
    def __init__(self, path: Path, reading: Reading) -> None:
        self.compression = _inspect(path)
        try:
            with _quietly():
                self.data = data = anndata.read_h5ad(path, backed="r")
        except Exception as error:  # anndata raises many kinds, some of them private
            raise ValueError(f"anndata does not recognise it: {error!s:.200}") from None
        if "raw" in data.file and isinstance(data.file["raw"], h5py.Dataset):  # a null
            data.raw = None
        limits.check_shape(data.n_obs, data.n_vars, limits.MAX_FEATURES)
        self.use_rep = rep = None if reading.use_rep == "X" else reading.use_rep
        self.matrix = as_table(data, rep)
        names = self.matrix.names
        if isinstance(names, range):  # as scanpy's plots count components
            names = [f"{rep}_{j + 1}" for j in names]
        super().__init__(path, map(str, names), data.n_obs)
        self.row_names = []
        self.filled = self.matrix.filled
        self._index_name = str(data.obs.index.name or "")
        self._obs_names = unique([self._index_name, *map(str, data.obs.columns)])

    def close(self) -> None:
        self.data.file.close()

    @cached_property
    def annotations(self) -> Table:
        obs = self.data.obs
        columns = [obs.index.array, *(column.array for _, column in obs.items())]
        return Obs(pd.DataFrame(dict(zip(self._obs_names, columns, strict=True)), copy=False))

    def kind(self, j: int) -> Kind:
        return self.matrix.kind(j)

    def expect(self, columns: Sequence[int]) -> None:
        self.matrix.expect(columns)

    def numbers(self, j: int) -> Any:
        return self.matrix.numbers(j)

    def labels(self, j: int) -> Any:
        return self.matrix.labels(j)

    @property
    def label_names(self) -> list[str]:
        return self._obs_names

    def holds_numbers(self, name: str) -> bool:
        return self.matrix.kind(self.position[name]) is Kind.NUMBER

    def parsed(self, name: str) -> Numbers | None:
        return self.matrix.numbers(self.position[name]) if self.holds_numbers(name) else None

    def text(self, name: str) -> pa.ChunkedArray:
        at, obs = self._obs_names.index(name), self.data.obs
        return as_labels(_arrow(obs.iloc[:, at - 1] if at else obs.index))

    def values(self, names: Sequence[str], scaled: bool = False) -> Any:
        if self.use_rep is None and self.data.var_names.is_unique:
            return self.data
        return self.stack([self], names, scaled)

    @classmethod
    def stack(cls, sources: Sequence[Self], names: Sequence[str], scaled: bool) -> Any:
        blocks = [source._block(names, slice(None)) for source in sources]
        stacked = sparse.vstack(blocks) if any(map(sparse.issparse, blocks)) else np.vstack(blocks)
        with _quietly():
            return anndata.AnnData(stacked, var=pd.DataFrame(index=list(names)))

    def _block(self, names: Sequence[str], rows: Ints | slice) -> Any:
        columns = [self.position[name] for name in names]
        whole = self.data.X if self.use_rep is None else self.data.obsm[self.use_rep]
        if isinstance(whole, pd.DataFrame):
            return whole.iloc[rows, columns].to_numpy(np.float64, na_value=np.nan)
        return (whole.tocsr() if sparse.issparse(whole) else whole)[rows][:, columns]

    def table(self, rows: Ints) -> pa.Table:
        if rows.size * len(self.names) > MAX_EXPORTED_CELLS:
            raise ValueError(
                f"{rows.size:,} rows of {len(self.names):,} columns are too many for a dense "
                "table. Write .h5ad, or choose an embedding with --use-rep."
            )
        obs = self.data.obs.iloc[rows]
        columns = [_arrow(obs.index), *(_arrow(column) for _, column in obs.items())]
        whole = self.data.obsm[self.use_rep] if self.use_rep else None
        if isinstance(whole, pd.DataFrame):
            columns += [_arrow(column) for _, column in whole.iloc[rows].items()]
        else:
            block = self._take(rows).X if whole is None else self._block(self.names, rows)
            dense = block.toarray() if sparse.issparse(block) else block
            columns += list(np.ascontiguousarray(dense.T))
        return pa.table(columns, names=unique([*self._obs_names, *self.names]))

    def identifiers(self) -> list[str]:
        return [self._index_name]

    def descriptive(self) -> list[str]:
        return self._obs_names

    def lost_in_export(self) -> Notes:
        kept = f"obsm[{self.use_rep!r}]" if self.use_rep else "X"
        return [f"Only obs and {kept} are carried over."]

    def _take(self, rows: Ints) -> Any:
        """Categories may be names or codes of other rows. Only scales and coloured ones stay."""
        with _quietly():
            subset = self.matrix.take(rows)
        for name, column in subset.obs.select_dtypes("category").items():
            if not (column.cat.ordered or f"{name}_colors" in subset.uns):
                subset.obs[name] = column.array.remove_unused_categories()
        return subset

    def copy(self, rows: Ints, path: Path) -> Notes:
        subset = self._take(rows)
        _save(subset, path, self.compression)
        return _stale(subset)

    @classmethod
    def pool(cls, parts: Sequence[tuple[Self, Ints]], path: Path) -> Notes:
        subsets = [source._take(rows) for source, rows in parts]
        first = subsets[0]
        for (source, _), subset in zip(parts, subsets, strict=True):
            odd = set(first.var_names) ^ set(subset.var_names)
            if odd or not (subset.var_names.is_unique or subset.var_names.equals(first.var_names)):
                raise ValueError(
                    f"{parts[0][0].path.name} and {source.path.name} differ in their variables "
                    f"({quoted(sorted(odd)) or 'repeated names'}). Write them into a folder."
                )
        with _quietly():
            pooled = anndata.concat(subsets, merge="same", uns_merge="same", pairwise=True)
        for name, column in pooled.obs.items():
            if not all(_categories(s.obs[name]) == _categories(column) for s in subsets):
                pooled.uns.pop(f"{name}_colors", None)  # colours go by the categories' order
        _save(pooled, path, parts[0][0].compression)
        lost = sorted(set().union(*map(_contents, subsets)) - _contents(pooled))
        notes = [f"Left out, since the files differ in them: {quoted(lost)}."] * bool(lost)
        if pooled.obsm:
            notes.append("Embeddings in obsm that were computed file by file are not comparable.")
        if not pooled.obs_names.is_unique:
            notes.append("Some obs_names occur more than once.")
        return notes + _stale(pooled)


def _inspect(path: Path) -> str | None:
    """Refuse a file that is too large. Returns the compression that its largest array has."""
    arrays: list[tuple[int, str]] = []

    def visit(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset):
            arrays.append((item.nbytes, item.compression or ""))

    try:
        with h5py.File(path) as file:
            file.visititems(visit)
    except (OSError, RuntimeError) as error:
        raise ValueError(f"It does not open as an HDF5 file: {error!s:.200}") from None
    limits.check_bytes(sum(size for size, _ in arrays), limits.MAX_BINARY_BYTES)
    compression = max(arrays, default=(0, ""))[1]
    return compression if compression in ("gzip", "lzf") else None


@contextmanager
def _quietly() -> Iterator[None]:
    """anndata warns of old layouts and repeated names, and copes with both."""
    with anndata.settings.override(check_uniqueness=False), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def _arrow(column: Any) -> pa.ChunkedArray:
    # Arrow looks for attributes, for which pandas would hash every name in a series' index.
    return pa.chunked_array(pa.array(pd.Series(column.array), from_pandas=True))


def _categories(column: Any) -> list[Any] | None:
    return column.cat.categories.tolist() if column.dtype == "category" else None


def _contents(data: Any) -> set[str]:
    slots = (*SLOTS, "obs", "var")
    keys = {f"{slot}/{key}" for slot in slots for key in getattr(data, slot) if key is not None}
    return keys | ({"raw"} if data.raw is not None else set())


def _stale(data: Any) -> Notes:
    notes = []
    if data.obsp:
        notes.append(
            f"The graphs in obsp ({quoted(list(data.obsp))}) have lost every neighbour that was "
            "not chosen. Compute neighbours again before clustering or UMAP."
        )
    if data.var.shape[1] or any(not key.endswith("_colors") for key in data.uns):
        notes.append("Statistics in var and uns are kept, and still describe all the rows.")
    return notes


def _save(data: Any, path: Path, compression: str | None) -> None:
    # Not write_h5ad, which turns columns of text into categories.
    options = {"compression": compression} if compression else {}
    nullable = anndata.settings.override(allow_write_nullable_strings=True)
    with h5py.File(path, "w") as file, nullable, _quietly():
        anndata.io.write_elem(file, "/", data, dataset_kwargs=options)
        for key in ("X", "raw"):  # a null in their place cannot be opened as backed
            if getattr(data, key) is None and key in file:
                del file[key]


def write(export: Export, path: Path) -> Notes:
    """Measurements become X, row names become obs_names, and other columns obs."""
    table = export.table
    x, obs, index = {}, {}, [str(row) for row in range(table.num_rows)]
    for name, column in zip(table.column_names, table.columns, strict=True):
        numbers = as_numbers(column)
        if [name] == list(export.row_names)[:1]:
            index = as_text(column).fill_null("").to_pylist()
        elif numbers is None:
            labels = as_text(column).to_pylist()
            obs[name] = pd.Categorical(labels, pd.Index(sorted({*labels} - {None}), dtype=object))
        elif name in export.annotations or name in export.classes:
            obs[name] = numbers
        else:
            x[name] = numbers
    # A slash would open a group in HDF5, and the index has the key _index.
    keys = unique(["_index", *(name.replace("/", "_") or "unnamed" for name in obs)])[1:]
    frame = pd.DataFrame(dict(zip(keys, obs.values(), strict=True)), pd.Index(index, dtype=object))
    var = pd.DataFrame(index=pd.Index(list(x), dtype=object))
    with _quietly():
        data = anndata.AnnData(np.column_stack(list(x.values())) if x else None, frame, var)
    _save(data, path, None)
    renamed = [key for key, name in zip(keys, obs, strict=True) if key != name]
    return [f"Renamed in obs, as HDF5 requires: {quoted(renamed)}."] * bool(renamed)
