"""Choosing a format by a file's extension, and writing rows of any format in any other."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TypeAlias

import pyarrow as pa

from .._core.arrays import Ints
from .source import Export, Notes, Reading, Source, as_text

Part: TypeAlias = tuple[Source, Ints]

# Each extension's module, and the class in it that reads a file.
FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz"], ("csv", "Csv")),
    **dict.fromkeys([".fcs", ".lmd"], ("fcs", "Fcs")),
    ".h5ad": ("h5ad", "H5ad"),
    ".npy": ("npy", "Npy"),
    **dict.fromkeys([".parquet", ".pq"], ("parquet", "Parquet")),
    ".xlsx": ("xlsx", "Xlsx"),
}


def extension(path: Path) -> str | None:
    return next((each for each in FORMATS if path.name.lower().endswith(each)), None)


def kind(path: Path) -> str:
    found = extension(path)
    if found is None:
        spreadsheet = path.suffix.lower() in (".xls", ".xlsm", ".xlsb", ".ods", ".numbers")
        raise ValueError(
            f"{path} has no known extension. Use .csv, .tsv or .txt (each also with .gz), .fcs, "
            ".lmd, .h5ad, .npy, .parquet or .xlsx." + " Save a workbook as .xlsx." * spreadsheet
        )
    return FORMATS[found][0]


def module(path: Path) -> ModuleType:
    """Imported late, since some formats need an optional package."""
    return import_module(f".{kind(path)}", __package__)


def read(path: Path, reading: Reading) -> Source:
    reader = getattr(module(path), FORMATS[str(extension(path))][1])
    try:
        source: Source = reader(path, reading)
    except (ValueError, OSError, pa.ArrowException) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise ValueError(f"Cannot read {path}. {error}") from None
    if not source.n_rows:
        raise ValueError(f"Cannot read {path}. It has no rows of data.")
    return source


def is_copy(source: Source, path: Path) -> bool:
    """Whether `path` has the source's format. From .csv to .tsv the separator changes."""
    if kind(source.path) != kind(path):
        return False
    return kind(path) != "csv" or str(extension(source.path))[:4] == str(extension(path))[:4]


def write(parts: Sequence[Part], path: Path, classes: Sequence[str] = ()) -> Notes:
    """Returns what the user should know about the file."""
    first = parts[0][0]
    notes = None
    if all(is_copy(source, path) for source, _ in parts):
        notes = first.copy(parts[0][1], path) if len(parts) == 1 else first.pool(parts, path)
    if notes is None:
        text = kind(path) == "csv"
        tables = [source.cells(rows) if text else source.table(rows) for source, rows in parts]
        export = Export(_stacked(tables), first.identifiers(), first.annotations(), classes)
        notes = [note for source, _ in parts for note in source.lost_in_export()]
        notes += write_table(export, path)
    return list(dict.fromkeys(notes))


def write_table(export: Export, path: Path) -> Notes:
    notes: Notes = module(path).write(export, path)
    return notes


def _stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """Columns are matched by name. Where the files' types have no common one, it is text."""
    if len(tables) == 1:
        return tables[0]
    columns = {}
    for name in tables[0].column_names:
        pieces = [table.select([name]).replace_schema_metadata() for table in tables]
        try:
            columns[name] = pa.concat_tables(pieces, promote_options="permissive")[0]
        except pa.ArrowException:
            chunks = [chunk for piece in pieces for chunk in as_text(piece[0]).chunks]
            columns[name] = pa.chunked_array(chunks, pa.large_string())
    return pa.table(columns)
