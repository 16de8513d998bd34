"""Reading the small files beside the data: labels, a sample sheet, and row positions to keep."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._core.messages import option, quoted
from .._io import formats
from .._io.reader import Reader, ReadOptions
from .._table import Table, folded
from .._table.kinds import text_labels

# The columns that outputs may get: a row's input, its position there, and its weight.
FILE, INDEX, WEIGHT = "file", "index", "weight"
STRICT = ReadOptions(strict=True)  # no row is a title or a total


def _text(table: Table, j: int) -> Any:
    """Return a column's labels as plain Arrow text."""
    return text_labels(table.labels(j)).cast(pa.large_string())


def _load(path: Path, reading: ReadOptions) -> tuple[pa.Table, dict[Any, Any]]:
    """Read a file whole. Returns its cells but for row names, and every column as labels."""
    with closing(formats.open_file(path, reading)) as reader:
        table = reader.table.annotations
        cells = reader.table.take(np.arange(reader.n_rows)).drop_columns(reader.row_names)
        return cells, {name: _text(table, j) for j, name in enumerate(table.names)}


def read_labels(path: Path, data: Reader) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the columns that may hold labels: as text, and with their own types.

    One that names the rows must have their order.
    """
    cells, columns = _load(path, STRICT)
    if len(cells) != data.n_rows:
        raise ValueError(
            f"{path} has {len(cells):,} labels, but {data.path} has {data.n_rows:,} "
            "rows. Give it a header, then one label for each row, with NA where there is none."
        )
    own = data.table.annotations

    def names_rows(name: str, column: Any) -> bool:
        if len(columns) > 1 and len(column.unique()) == len(column):
            for j in (j for j, other in enumerate(own.names) if other in (name, *data.row_names)):
                if column.equals(theirs := _text(own, j)):
                    return True
                if pc.all(pc.is_in(column, theirs)).as_py():
                    raise ValueError(
                        f"{path} lists the rows in another order than {data.path}, as its "
                        f"column {name!r} shows. Labels go by position, so sort it to match."
                    )
        return name not in cells.column_names

    labels = {name: column for name, column in columns.items() if not names_rows(name, column)}
    return labels, {name: cells[name] for name in labels}


def read_sheet(path: Path, inputs: Sequence[Path | str]) -> list[dict[str, Any]]:
    """Return each input's cells in a sample sheet, but for the one that names it."""
    cells, columns = _load(path, ReadOptions(header=True))
    found = {
        name: _rows_naming([*map(Path, inputs)], column.to_pylist())
        for name, column in columns.items()
    }
    key = max(found, key=lambda name: (sum(map(bool, found[name])), FILE in folded(name)))
    if absent := [str(file) for file, rows in zip(inputs, found[key], strict=True) if not rows]:
        raise ValueError(
            f"{path} has no row for {quoted(absent)}. {option('samples')} takes a table with a "
            "header, and a column of the files' names."
        )
    owners: dict[int, Path | str] = {}
    for file, rows in zip(inputs, found[key], strict=True):
        if len(rows) > 1:
            raise ValueError(f"{path} has {len(rows)} rows for {file}. Keep one.")
        if (other := owners.setdefault(rows[0], file)) is not file:
            raise ValueError(f"{path} has one row for {other} and {file}. Write their paths in it.")
    names = [name for name in cells.column_names if name != key]
    return [{name: cells[name][row].as_py() for name in names} for row in owners]


def _rows_naming(files: Sequence[Path], cells: Sequence[str | None]) -> list[list[int]]:
    """Find each file's rows, by as much of its path as they have, with its extension or without."""
    rows: dict[str, list[int]] = {}
    for row, cell in enumerate(cells):
        for ending in _endings(cell or ""):
            rows.setdefault(ending, []).append(row)

    def naming(file: Path) -> list[int]:
        whole = folded(str(file.absolute()))
        bare = whole.removesuffix(formats.extension(file) or file.suffix.lower())
        return next(filter(None, map(rows.get, _endings(whole) + _endings(bare))), [])

    return [*map(naming, files)]


def _endings(path: str) -> list[str]:
    """For run/plate/A1, these are run/plate/a1, plate/a1 and a1."""
    steps = folded(path).replace("\\", "/").split("/")
    return ["/".join(steps[first:]) for first in range(len(steps))]


def read_kept(keep: Any, names: Sequence[str]) -> Mapping[str, Any]:
    """Return the rows that `keep` gives for each input's name: positions or a mask, unchecked."""
    if isinstance(keep, str | os.PathLike):
        cells, columns = _load(Path(keep), STRICT)
        others = [name for name in cells.column_names if name != FILE]
        try:
            (name,) = [INDEX] if INDEX in others else others
            column = cells[name] if cells[name].type == pa.bool_() else cells[name].cast(pa.int64())
        except (ValueError, pa.ArrowException):
            raise ValueError(
                f"{keep} must hold whole row positions, counted from 0, in its only column or in "
                f"one called {INDEX}."
            ) from None
        keep = column.drop_null().to_numpy()  # an empty line is no position
        if FILE in columns:
            files = np.array(columns[FILE].filter(column.is_valid()))
            if unknown := sorted({*files} - {*names}, key=str):
                raise ValueError(
                    f"{option('keep')} names {quoted(unknown)}, but the inputs are {quoted(names)}."
                )
            return {name: keep[files == name] for name in names}
    if len(names) > 1:
        raise ValueError(
            f"With several inputs, {option('keep')} takes a table of {FILE} and {INDEX} columns."
        )
    return {names[0]: keep}
