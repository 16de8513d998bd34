"""Copying chosen rows of one or more AnnData files, with every slot."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import anndata
import numpy as np
import pandas as pd
import pyarrow as pa
from anndata.abc import CSCDataset
from scipy import sparse

from ..._core.arrays import Ints
from ..._core.messages import quoted
from ..._table.matrices import checked, matrix_rows, slabs, values_of
from ..reader import Notes, Rows
from . import frames, uns
from .stores import Blocks, Slots

BLOCK_BYTES = 2**24
MAX_PASSES = 32  # over a CSC matrix, of which any row costs a pass


def chosen_slots(files: Sequence[Slots], parts: Sequence[Rows]) -> tuple[Slots, Notes]:
    """Return the output's slots, and notes on what it lacks. Matrices are not read yet."""
    rows = [part.array() for part in parts]
    output = _variables(files, rows)
    if output is None:
        names = [{*file["var"].index} for file in files]
        odd = sorted(set.union(*names) - set.intersection(*names))
        raise ValueError(
            f"The files differ in their variables ({quoted(odd) or 'repeated names'}). "
            "Write them into a folder."
        )
    index, notes = frames.row_names(
        [file["obs"].index[own].to_series() for file, own in zip(files, rows, strict=True)], parts
    )

    def join(each: list[Any]) -> Any:
        """Join a frame's rows column by column, or else a matrix's."""
        if not all(isinstance(entry, pd.DataFrame) for entry in each):
            return _matrix(each, rows)
        pieces = [frame.iloc[own] for frame, own in zip(each, rows, strict=True)]
        frame = pd.DataFrame(_common(pieces, frames.join_column), index)
        # A column of the index's name is stored as the same array.
        return frame.assign(**{index.name: index}) if index.name in frame else frame

    output |= _common(files, join, ["obs", "obsm"])
    output |= _common(files, partial(_matrix, rows=rows, columns=rows, is_graph=True), ["obsp"])
    if all("raw" in file for file in files) and (
        raw := _variables([f["raw"] for f in files], rows)
    ):
        output["raw"] = raw
    for name in parts[0].added:
        output["obs"][name] = _added(name, parts)

    colours = uns.colours(files, output["obs"])
    harmless = [uns.scrubbed(file, output) | colours for file in files]
    output["uns"] = _same(harmless)
    pairs = [*zip(files, harmless, strict=True)]
    private = {path for file, own in pairs for path in _missing(file["uns"], own, "uns/")}
    differing = {path for file, own in pairs for path in _missing(file | {"uns": own}, output)}
    if private:
        notes.append(
            "Left out, since they tell of single rows or do not fit the categories that are left: "
            f"{quoted(sorted(private))}."
        )
    if differing:
        notes.append(f"Left out, since the files differ in them: {quoted(sorted(differing))}.")
    if len(files) > 1 and output["obsm"]:
        notes.append("Embeddings in obsm that were computed file by file are not comparable.")
    if output["obsp"] and any(part.count < part.reader.n_rows for part in parts):
        notes.append(
            f"The graphs in obsp ({quoted([*output['obsp']])}) have lost every neighbour that was "
            "not chosen. Compute neighbours again before clustering or UMAP."
        )
    if [*output["var"]] or output["uns"].keys() - colours:
        notes.append("Statistics in var and uns are kept, and still describe all the rows.")
    return output, notes


def _common(each: Sequence[Any], join: Callable[[list[Any]], Any], keys: Any = None) -> Slots:
    """Join the entries, at any depth, that all these have. `join` gives None to refuse one."""
    join_column = {}
    for key in keys or each[0]:
        if all(key in own for own in each):
            entries = [own[key] for own in each]
            entry = _common(entries, join) if isinstance(entries[0], dict) else join(entries)
            if entry is not None:
                join_column[key] = entry
    return join_column


def _same(each: Sequence[Slots]) -> Slots:
    """Return the entries, at any depth, that are equal in all these dictionaries."""
    if len(each) == 1:
        return each[0]
    return dict(anndata.concat([anndata.AnnData(uns=own) for own in each], uns_merge="same").uns)


def _variables(files: Sequence[Slots], rows: list[Ints]) -> Slots | None:
    """Return the slots that go by variable, in the first file's order, or None if they differ."""
    names = files[0]["var"].index
    orders: list[Ints | None] = []
    for file in files:
        own = file["var"].index
        if own.equals(names):
            orders.append(None)
        elif own.is_unique and names.is_unique and {*own} == {*names}:
            orders.append(own.get_indexer(names))
        else:
            return None
    columns = _same([{**file["var"].reindex(names)} for file in files])
    return {
        "var": pd.DataFrame(columns, names),
        **{key: _same([file[key] for file in files]) for key in {"varm", "varp"} & {*files[0]}},
        **_common(files, partial(_matrix, rows=rows, columns=orders), ["X", "layers"]),
    }


def _matrix(each: list[Any], rows: list[Ints], columns: Any = None, is_graph: bool = False) -> Any:
    """Join the files' rows of a matrix, which is sparse if any is. None if they do not fit.

    `columns` chooses from each file's. A graph's go to the file's own square of the diagonal.
    """
    first = each[0]
    if not all(hasattr(m, "dtype") and (is_graph or m.shape[1:] == first.shape[1:]) for m in each):
        return None if each[1:] else first[rows[0]]  # an Awkward array
    stored = sum(values_of(matrix).size for matrix in each)
    if isinstance(first, CSCDataset) and not (each[1:] or is_graph):
        return Blocks((checked(first[:, part])[rows[0]] for part in slabs(first)), stored)
    dtype = np.result_type(*(matrix.dtype for matrix in each))
    is_sparse = any(hasattr(matrix, "format") for matrix in each) or (is_graph and each[1:])
    form: Any = sparse.csr_matrix if is_sparse else np.asarray
    starts = np.cumsum([0, *map(len, rows)])  # of each file's rows in the output

    def blocks() -> Iterator[Any]:
        for k, matrix in enumerate(each):
            for block in row_blocks(matrix, rows[k]):
                if columns and columns[k] is not None:
                    block = block[:, columns[k]]
                block = form(block, dtype=dtype)
                if is_graph and is_sparse:
                    block.resize(block.shape[0], starts[-1])
                    block.indices += starts[k]
                yield block

    return Blocks(blocks(), stored)


def row_blocks(matrix: Any, rows: Ints) -> Iterator[Any]:
    """Yield some rows of a matrix, in at least one block of bounded size."""
    size = 4 * matrix.size if hasattr(matrix, "iloc") else values_of(matrix).nbytes
    count = size * len(rows) // matrix.shape[0] // BLOCK_BYTES + 1
    if isinstance(matrix, CSCDataset):
        count = min(count, MAX_PASSES)
    return (matrix_rows(matrix, some) for some in np.array_split(rows, count))


def _added(name: str, parts: Sequence[Rows]) -> Any:
    """Make a new column of obs, such as the file's name or the weights."""
    cells = [part.added[name] for part in parts]
    if isinstance(cells[0], np.ndarray):
        return np.concatenate(cells)
    if isinstance(cells[0], pa.Array):
        return pa.chunked_array(cells).to_pandas().array
    values = pd.Series(cells).to_numpy()
    if values.dtype == object:
        values = pd.Categorical.from_codes(*pd.factorize(values))
    return values.repeat([part.count for part in parts])


def _missing(before: Any, after: Any, prefix: str = "") -> Iterator[str]:
    """Yield the paths of the outermost entries that were lost. Those inside may name rows."""
    for key, entry in before.items():
        if key not in after:
            yield prefix + key
        elif isinstance(entry, dict | pd.DataFrame):
            yield from _missing(entry, after[key], f"{prefix}{key}/")
