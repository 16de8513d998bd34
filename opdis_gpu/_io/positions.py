"""Files of row positions, counted from 0: what --indices writes and --keep reads."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._core.arrays import Ints
from .._core.errors import quoted
from .._run.arguments import row_mask
from . import formats
from .source import Reading, unique

BARE = (".txt", ".npy")  # the positions and nothing else


def check_name(path: Path, several: bool) -> None:
    if formats.kind(path) in ("fcs", "h5ad") or (several and formats.extension(path) in BARE):
        bare = "" if several else ", or as .txt or .npy for the bare positions"
        raise ValueError(f"Write --indices as .csv, .tsv, .parquet or .xlsx{bare}.")


def as_table(name: str | None, rows: Ints, labels: Mapping[str, pa.ChunkedArray]) -> pa.Table:
    """`labels` are those kept apart from the input, which its sample therefore lacks."""
    own = {} if name is None else {"file": pa.repeat(name, rows.size)}
    own["index"] = rows
    columns = [*own.values(), *(each.take(rows).cast(pa.string()) for each in labels.values())]
    return pa.table(columns, names=unique([*own, *labels]))


def write(tables: Sequence[pa.Table], path: Path) -> None:
    table = pa.concat_tables(tables, promote_options="default")
    if formats.extension(path) not in BARE:
        formats.write_table(table, path)
        return
    with path.open("wb") as file:
        if formats.kind(path) == "npy":
            np.save(file, table["index"].to_numpy())
        else:
            np.savetxt(file, table["index"].to_numpy(), fmt="%d")


def kept_rows(keep: Any, rows: Mapping[str, int]) -> list[NDArray[np.bool_] | None]:
    """A mask for each input. `rows` has their names and row counts."""
    if keep is None:
        return [None] * len(rows)
    files = None
    if isinstance(keep, str | os.PathLike):
        keep, files = _read(Path(keep))
    if files is None:
        if len(rows) > 1:
            raise ValueError("With several inputs, --keep takes a table of file and index columns.")
        return [row_mask("keep", keep, *rows.values())]
    if unknown := sorted({*files} - {*rows}, key=str):
        raise ValueError(f"--keep names {quoted(unknown)}, but the inputs are {quoted([*rows])}.")
    return [row_mask("keep", keep[files == name], count) for name, count in rows.items()]


def _read(path: Path) -> tuple[NDArray[Any], NDArray[Any] | None]:
    source = formats.read(path, Reading())
    names = [name for name in source.names if name not in ("file", *source.row_names)]
    column = "index" if "index" in names else names[0] if len(names) == 1 else None
    values = None if column is None else source.parsed(column)
    if values is not None and values.dtype != bool:
        values = values.astype(np.int64) if all(float(v).is_integer() for v in values) else None
    if values is None:
        raise ValueError(
            f"{path} must hold whole row positions, counted from 0, in its only column or in "
            "one called index."
        )
    return values, source.text("file").to_numpy() if "file" in source.names else None
