"""AnnData: X or an entry of obsm is compared, obs holds the classes, and every slot is kept."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import anndata
import numpy as np

from .._core.arrays import Ints
from .matrices import MatrixTable
from .slots import compared_slot, embedding_advice
from .streamed import Source
from .table import Table


class AnnDataSource(Source):
    """An AnnData in memory, or backed by a file. Its one batch is the compared matrix."""

    def __init__(
        self, data: Any, use_rep: str | None, layer: str | None, as_table: Callable[[Any], Table]
    ) -> None:
        if data.isbacked and data.is_view:  # anndata cannot take rows of one
            with _unaltered():
                data = _in_memory(data, data.X, data.raw and data.raw.X)
        x, layers = _x_of(data), [key for key in data.layers if key is not None]
        self._slot, key = compared_slot(use_rep, layer, x is not None, [*data.obsm], layers)
        matrix = x if self._slot == "X" else getattr(data, self._slot)[key]
        is_plain = isinstance(matrix, np.ndarray) and not np.ma.isMA(matrix)
        self.loaded = as_table(np.asarray(matrix) if is_plain else matrix)
        self.data, self._cells, self.annotations = data, data.obs_names, as_table(data.obs)
        self.names = self.loaded.names if self._slot == "obsm" else data.var_names.tolist()
        if isinstance(self.names, range):  # as scanpy's plots count
            self.aliases = {f"{key}_{j + 1}": j for j in self.names}
        self.n_rows, self.gpu, self.filled = data.n_obs, self.loaded.gpu, self.loaded.filled

    def advice(self, n_compared: int) -> str | None:
        return None if self._slot == "obsm" else embedding_advice(n_compared, self.data.obsm)

    def _view(self, rows: Ints) -> Any:
        if not self.data.obs_names.equals(self._cells):
            raise ValueError(
                "The AnnData's cells were changed after they were sampled. Use the result first, "
                "or pass a copy."
            )
        return self.data[rows]

    def take(self, rows: Ints) -> Any:
        data = self.data
        with _unaltered():
            if not data.isbacked:
                return self._view(rows).copy()
            # Not `to_memory`, which closes the caller's file and loads a CSC matrix whole.
            x, raw = (
                None if matrix is None else MatrixTable(matrix).take(rows)
                for matrix in (_x_of(data), data.raw and data.raw.X)
            )
            return _in_memory(self._view(rows), x, raw)

    def drop(self, rows: Ints) -> Any:
        others = np.delete(np.arange(self.n_rows), rows)
        with _unaltered():
            return self._view(others) if self.data.isbacked else self.take(others)


@contextmanager
def _unaltered() -> Iterator[None]:
    """Keep the categories that a subset lacks, and suppress the warning about duplicate names."""
    with anndata.settings.override(remove_unused_categories=False), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(Observation|Variable) names are not unique")
        yield


def _x_of(data: Any) -> Any:
    try:
        return data.X
    except KeyError:  # backed by a file that has none
        return None


def _entries(data: Any, slot: str) -> dict[str, Any]:
    # From anndata 0.13, X is also the layer named None.
    entries = getattr(data, slot)
    return {key: entries[key].copy() for key in entries if key is not None}


def _in_memory(view: Any, x: Any, raw_x: Any) -> Any:
    """Copy a view of a backed AnnData, given its X and raw.X, which are in the file."""
    slots = {name: _entries(view, name) for name in ("obsm", "varm", "obsp", "varp", "layers")}
    if raw_x is not None:
        slots["raw"] = {"X": raw_x, "var": view.raw.var.copy(), "varm": _entries(view.raw, "varm")}
    return anndata.AnnData(
        x, obs=view.obs.copy(), var=view.var.copy(), uns=deepcopy(dict(view.uns)), **slots
    )
