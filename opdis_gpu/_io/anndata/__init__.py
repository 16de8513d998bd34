"""AnnData's h5ad files and Zarr stores, through anndata."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from ..._core.messages import needs, option
from ..._table import Kind, unique
from ..._table.eager import eager_table
from ..._table.matrices import in_memory, matrix_rows, values_of
from ..._table.slots import compared_slot, embedding_advice
from ..reader import MAX_FEATURES, Notes, Reader, ReadOptions, Rows, check_shape, is_large

with needs("anndata"):
    from . import stores
    from .copying import chosen_slots, row_blocks
    from .export import write
from .frames import pruned

__all__ = ["AnnDataFile", "write"]

MAX_DENSIFIED_CELLS = 10**9


class AnnDataFile(Reader):
    """The compared matrix is the table, and obs its annotations. Matrices stay in the file."""

    partition_rows = 2**21

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._root = stores.open_root(path)
        try:
            self.slots = slots = stores.read_slots(self._root, path)
            slot, key = compared_slot(
                options.use_rep, options.layer, "X" in slots, [*slots["obsm"]], [*slots["layers"]]
            )
            self._matrix = matrix = slots["X"] if slot == "X" else slots[slot][key]
            self._place = slot if slot == "X" else f"{slot}[{key!r}]"
            if len(getattr(matrix, "shape", ())) != 2:
                raise ValueError(f"{self._place} is no matrix. Choose another {option('use_rep')}.")
            check_shape(len(slots["obs"]), matrix.shape[1], MAX_FEATURES)
        except BaseException:
            self.close()
            raise
        obs, var = slots["obs"], slots["var"]
        names = var.index if slot != "obsm" else getattr(matrix, "columns", None)
        numbered = (f"{key}_{j + 1}" for j in range(matrix.shape[1]))  # as scanpy's plots count
        super().__init__(path, numbered if names is None else map(str, names), len(obs))
        # With fewer rows, a large matrix is read by columns, which keeps a sparse one sparse.
        self.streamed = options.stream or is_large(self.n_rows, 0)
        self._obs = obs.reset_index(allow_duplicates=True)
        self._obs.columns = unique([obs.index.name or "", *obs])
        self.annotations, self.row_names = eager_table(self._obs), [self._obs.columns[0]]
        table = eager_table(matrix)
        self.filled, self._kinds = table.filled, [*map(table.kind, range(len(self.names)))]
        if slot != "obsm" and "channel" in var:  # from an FCS file
            pairs = zip(map(str, var["channel"]), self.names, strict=True)
            self.aliases = {channel: name for channel, name in pairs if channel != name}

    def __getstate__(self) -> dict[str, Any]:
        """Keep what `batches` needs, with the place of a matrix that is in the file."""
        state = super().__getstate__() | dict.fromkeys(["slots", "_obs", "_root"])
        if not in_memory(self._matrix):
            node: Any = getattr(self._matrix, "group", self._matrix)
            state |= {"_matrix": node.name, "path": self.path.absolute()}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(self._matrix, str):
            self._root = stores.open_root(self.path)
            self._matrix = stores.read_lazily(self._root[self._matrix])

    def close(self) -> None:
        if hasattr(self._root, "close"):
            self._root.close()

    def kind(self, j: int) -> Kind:
        return self._kinds[j]

    def batches(self, columns: Sequence[int]) -> Iterator[Any]:
        matrix, rows = self._matrix, np.arange(self.n_rows) + self.start
        if self.streamed:
            for block in row_blocks(matrix, rows):
                yield getattr(block, "iloc", block)[:, np.array(columns)]
        elif in_memory(matrix) or is_large(0, values_of(matrix).nbytes):
            yield matrix
        else:
            yield matrix_rows(matrix, rows)

    def partitions(self) -> Sequence[Self]:
        parts = super().partitions()
        for part in parts:
            part.annotations = eager_table(self._obs[part.start : part.start + part.n_rows])
        return parts

    def advice(self, n_compared: int) -> str | None:
        is_embedding = self._place.startswith("obsm")
        return None if is_embedding else embedding_advice(n_compared, self.slots["obsm"])

    def to_arrow(self, rows: Rows, for_text: bool) -> Iterator[pa.Table]:
        if self.filled < 1 and rows.count * len(self.names) > MAX_DENSIFIED_CELLS:
            raise ValueError(
                f"{rows.count:,} rows of {len(self.names):,} columns are too many for a dense "
                f"table. Write .h5ad, or choose an embedding with {option('use_rep')}."
            )
        names, obs = unique([*self._obs, *self.names]), self._obs
        types = pa.Schema.from_pandas(obs, preserve_index=False)  # which few rows may not show
        # Arrow's cost is by the column, so a wide matrix comes in pieces of up to four slabs.
        for some in rows.slabs(len(names) + 64):
            columns = [pa.array(pruned(obs[f.name].iloc[some])).cast(f.type) for f in types]
            block = matrix_rows(self._matrix, some)
            if isinstance(block, pd.DataFrame):
                columns += (pa.array(pruned(block[name])) for name in block)
            else:
                dense = block.toarray("F") if hasattr(block, "nnz") else np.asfortranarray(block)
                columns += (pa.array(values, from_pandas=True) for values in dense.T)
            yield pa.table(columns, names)

    def lost_in_export(self) -> Notes:
        return [f"Only obs and {self._place} are carried over."]

    @classmethod
    @stores.unaltered()
    def copy(cls, parts: Sequence[Rows], path: Path) -> Notes:
        files = [part.reader for part in parts if isinstance(part.reader, cls)]
        slots, notes = chosen_slots([file.slots for file in files], parts)
        like = values_of(files[0].slots.get("X", files[0]._matrix))
        return notes + stores.write_slots(slots, path, like)
