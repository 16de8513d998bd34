"""The registry of formats: choosing one for a path, and writing rows of any in any other.

A format's module has a `Reader`, made from a path and `ReadOptions`, and a function
`write(export, path)` that returns notes.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._core.messages import option
from .export import Export
from .reader import Notes, Reader, ReadOptions, Rows


class Format(NamedTuple):
    """What is known of a format before its module is imported."""

    title: str
    module: str
    reader: str  # the name of its Reader, or of a function that makes one
    extensions: tuple[str, ...]
    options: tuple[str, ...] = ()  # the fields of `ReadOptions` that it takes
    text: bool = False  # cells go into it as they were written
    plain: bool = False  # it holds any table as it is
    read_once: bool = False  # unless it is streamed, its reader has no more need of its file
    nameless: bool = False  # it holds no names, and so no added columns
    annotated: bool = False  # it holds added columns apart from the measurements
    parts: bool = False  # its module can `claim` several files, which its reader takes as one


def _gzipped_too(*extensions: str) -> tuple[str, ...]:
    return (*extensions, *(f"{each}.gz" for each in extensions))


_CELLS = "header", "header_rows", "skip_footer", "decimal"
_SLOTS = "use_rep", "layer"
_TEXT, _JSON = _gzipped_too(".csv", ".tsv", ".txt"), _gzipped_too(".jsonl", ".ndjson")
FORMATS = (
    Format("text files", "csv", "Csv", _TEXT, _CELLS, text=True, plain=True, read_once=True),
    Format("JSON Lines files", "jsonl", "Jsonl", _JSON, plain=True, read_once=True),
    Format(
        "FCS files", "fcs", "Fcs", (".fcs", ".lmd"), ("raw", "cofactor", "transform", "compensate")
    ),
    Format("AnnData files", "anndata", "AnnDataFile", (".h5ad", ".zarr"), _SLOTS, annotated=True),
    Format("NumPy files", "npy", "Npy", (".npy",), nameless=True),
    Format("Parquet files", "parquet", "read", (".parquet", ".pq"), plain=True, parts=True),
    Format("workbooks", "xlsx", "Xlsx", (".xlsx",), ("sheet", *_CELLS), plain=True, read_once=True),
)
BY_EXTENSION = {each: known for known in FORMATS for each in known.extensions}
# The extensions under which a table is a folder, and the files that mark such a folder.
STORES: dict[str | None, tuple[str, ...]] = {".zarr": ("zarr.json", ".zgroup")}
USUAL = ".csv"
ANY_TEXT = ".txt"  # whatever its separator
BARE = ".txt", ".npy"  # these can hold a list of numbers with no header
# Names that tables of text often have, and that other files have too. A folder's are not read.
_LOOSE = {
    f"{name}{packed}": ANY_TEXT + packed
    for name in (".data", ".dat", ".tab")
    for packed in ("", ".gz")
}


def extension(path: Path) -> str | None:
    """Return a path's extension, such as .csv.gz, if it is a known one."""
    name = path.name.lower()
    return next((each for each in BY_EXTENSION if name.endswith(each)), None)


def named(name: str) -> str:
    """Return the extension that the option `format` stands for."""
    found = "." + name.lower().removeprefix(".")
    if found not in BY_EXTENSION:
        known = ", ".join(each[1:] for each in BY_EXTENSION)
        raise ValueError(f"Unknown {option('format', name)}. Use {known}.")
    return found


def extension_for(path: Path, fallback: str | None = None) -> str:
    """Return the extension that stands for a path's format. `fallback` is the user's `format`."""
    if found := extension(path):
        return found
    if fallback is not None:
        return named(fallback)
    name = path.name.lower()
    if found := next((ours for theirs, ours in _LOOSE.items() if name.endswith(theirs)), None):
        return found
    advice = f"Use {', '.join(BY_EXTENSION)}, or name the format with {option('format')}."
    if path.suffix.lower() in (".xls", ".xlsm", ".xlsb", ".ods", ".numbers"):
        advice = "Save a workbook as .xlsx."
    raise ValueError(f"{path} has no known extension. {advice}")


def of(path: Path) -> Format:
    """Return the format that a path's extension names."""
    return BY_EXTENSION[extension_for(path)]


def is_store(path: Path) -> bool:
    """Tell whether a path is a folder that holds one table, as a Zarr store does."""
    return any((path / mark).exists() for mark in STORES.get(extension(path), ()))


def module(known: Format) -> ModuleType:
    """Import a format's module. That waits until now, as some need an optional package."""
    return import_module(f".{known.module}", __package__)


def check_options(reading: ReadOptions, extensions: Collection[str]) -> None:
    """Refuse an option on reading that no input can take."""
    for name in dict.fromkeys(name for known in FORMATS for name in known.options):
        given = getattr(reading, name) is not getattr(ReadOptions, name)
        if given and not any(name in BY_EXTENSION[each].options for each in extensions):
            users = " and ".join(known.title for known in FORMATS if name in known.options)
            raise ValueError(f"{option(name)} is for {users}, and no input is one. Leave it out.")


def claim(paths: Sequence[Path]) -> list[tuple[Path, str, list[Path]]]:
    """Return the path, extension and parts of each table that a folder or some files make up."""
    found = [*paths[0].iterdir()] if paths[0].is_dir() else paths[:1]
    return [
        (path, known.extensions[0], parts)
        for known in FORMATS
        if known.parts
        and any(each.is_dir() or extension(each) in known.extensions for each in found)
        for path, parts in module(known).claim(paths)
    ]


def open_file(path: Path, reading: ReadOptions, parts: Sequence[Path] = ()) -> Reader:
    """Open a file, or the parts of a table. Its reader finds the extension in `reading.format`."""
    found = extension_for(path, reading.format)
    known, reading = BY_EXTENSION[found], replace(reading, format=found)
    opener = getattr(module(known), known.reader)
    try:
        reader: Reader = opener(path, reading, parts) if parts else opener(path, reading)
    except (ValueError, OSError, pa.ArrowException) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise ValueError(f"Cannot read {path}. {error}") from None
    reader.extension = found
    return reader


def is_copy(reader: Reader, theirs: str) -> bool:
    """Tell whether an output with this extension has the file's format. .csv and .tsv differ."""
    ours, known = reader.extension, BY_EXTENSION[theirs]
    if known.text:
        return ours.removesuffix(".gz") == theirs.removesuffix(".gz")
    return ours in known.extensions


def write(parts: Sequence[Rows], path: Path, classes: Sequence[str] = ()) -> Notes:
    """Copy or export rows of files to one file. Return what the user should know about it."""
    notes, known = None, of(path)
    if all(is_copy(part.reader, extension_for(path)) for part in parts):
        notes = parts[0].reader.copy(parts, path)
    if notes is None:
        notes = [note for part in parts for note in part.reader.lost_in_export()]
        notes += module(known).write(Export(parts, classes, known.text), path)
    return list(dict.fromkeys(notes))


def write_table(table: pa.Table, path: Path) -> Notes:
    """Write an Arrow table in the format that the path names."""
    return write([Rows(Reader.of(table), np.arange(table.num_rows))], path)
