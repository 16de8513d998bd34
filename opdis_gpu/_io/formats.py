"""Choosing a format by a file's extension, and writing rows of any format in any other."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np
import pyarrow as pa

from .source import Export, Held, Notes, Reading, Rows, Source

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


def write(parts: Sequence[Rows], path: Path, classes: Sequence[str] = ()) -> Notes:
    """Returns what the user should know about the file."""
    notes = None
    if all(is_copy(part.source, path) for part in parts):
        notes = parts[0].source.rewrite(parts, path)
    if notes is None:
        notes = [note for part in parts for note in part.source.lost_in_export()]
        notes += module(path).write(Export(parts, classes, kind(path) == "csv"), path)
    return list(dict.fromkeys(notes))


def write_table(table: pa.Table, path: Path) -> Notes:
    rows = Rows(Held(table), np.arange(table.num_rows))
    notes: Notes = module(path).write(Export([rows]), path)
    return notes
