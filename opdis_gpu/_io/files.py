"""Choosing a format by a file's extension, and writing outputs whole or not at all."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType

import pyarrow as pa

from .._core.arrays import Ints
from . import csv, parquet
from .source import Source

FORMATS = {".csv": csv, ".parquet": parquet, ".pq": parquet}


def _format_of(path: Path) -> ModuleType:
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"{path} is not a CSV or Parquet file. Use .csv or .parquet.")
    return FORMATS[path.suffix.lower()]


def read(path: Path, class_column: str | None) -> Source:
    reader = _format_of(path).read
    try:
        source: Source = reader(path, class_column)
    except (ValueError, pa.ArrowException) as error:
        raise ValueError(f"Cannot read {path}. {error}") from None
    return source


def check_outputs(outputs: Sequence[Path], input_path: Path, force: bool) -> None:
    """Refuse, before any work is done, outputs that would lose data or cannot be written."""
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise ValueError("The sample and the removed rows need a file each. Choose two names.")
    for path in outputs:
        _format_of(path)
        if path.exists() and path.samefile(input_path):
            raise ValueError(f"{path} is the input. Choose another name for the output.")
        if path.exists() and not force:
            raise ValueError(f"{path} exists. Choose another name, or pass --force to replace it.")
        if not (path.parent.is_dir() and os.access(path.resolve().parent, os.W_OK)):
            raise ValueError(f"Cannot write {path}: {path.parent} is not a writable folder.")


def write(source: Source, rows_by_path: Mapping[Path, Ints]) -> None:
    """Write every output beside its place, and only then move them in."""
    with ExitStack() as cleanup:
        drafts = {}
        for path, rows in rows_by_path.items():
            target = path.resolve()
            folder = tempfile.TemporaryDirectory(prefix=".opdis-", dir=target.parent)
            drafts[target] = draft = Path(cleanup.enter_context(folder)) / target.name
            _format_of(path).write(source, rows, draft)
            if target.exists():  # a private file stays private
                draft.chmod(target.stat().st_mode)
        for target, draft in drafts.items():
            draft.replace(target)
