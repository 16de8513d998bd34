"""Several Parquet files that are the parts of one table, as Spark, Dask and others write it."""

import os
import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

SUFFIXES = ".parquet", ".pq"
_PART = re.compile(r"(part|data|chunk)[-._]\d+([-._].*)?|0{4}\d+([-_].*)?|[0-9a-f-]{32,}([-_]\d+)?")
_KEY = re.compile(r"([^=]+)=(.*)")
_MISSING = "__HIVE_DEFAULT_PARTITION__"


def claim(paths: Sequence[Path]) -> tuple[Path, list[Path]] | None:
    """The table's folder and parts, if these files, or this folder, are one table."""
    files = [file for path in paths for file in (_below(path) if path.is_dir() else [path])]
    if not files or not all(file.suffix.lower() in SUFFIXES for file in files):
        return None
    roots = {Path(os.path.abspath(file)).parents[len(_keys(file))] for file in files}  # noqa: PTH100
    if len(roots) > 1:
        return None
    is_folder = len(paths) == 1 and paths[0].is_dir()
    spread = len({file.parent for file in files}) > 1
    numbered = all(_PART.fullmatch(file.stem) for file in files)
    alone = len(files) == 1 and not (is_folder or _keys(files[0]))
    if spread or (numbered and not alone) or (is_folder and paths[0].suffix.lower() in SUFFIXES):
        return (paths[0] if is_folder else roots.pop()), files
    return None


def _below(folder: Path) -> list[Path]:
    """In their numbers' order. Writers begin what is no data with _ or a dot."""

    def natural(path: Path) -> list[int | str]:
        return [int(x) if i % 2 else x for i, x in enumerate(re.split(r"(\d+)", path.name))]

    files = []
    for path in sorted(folder.iterdir(), key=natural):
        if path.is_dir():
            files += _below(path) if _KEY.fullmatch(path.name) else []
        elif path.suffix.lower() in SUFFIXES and not path.name.startswith(("_", ".")):
            files.append(path)
    return files


def _keys(file: Path) -> list[tuple[str, str]]:
    """From the folders such as year=2024 that hold it, outermost first."""
    folders = Path(os.path.abspath(file)).parents  # noqa: PTH100  (a link keeps its own place)
    found = takewhile(bool, (_KEY.fullmatch(folder.name) for folder in folders))
    return [(unquote(key[1]), unquote(key[2])) for key in found if key][::-1]


def key_columns(files: Sequence[Path]) -> pa.Table:
    """A row for each file. A key is a number or a date only if that is written the same."""
    each = [dict(_keys(file)) for file in files]
    columns = {}
    for name in dict.fromkeys(name for keys in each for name in keys):
        cells = [keys.get(name, _MISSING) for keys in each]
        columns[name] = text = pa.array([None if x == _MISSING else x for x in cells], pa.string())
        for kind in (pa.int64(), pa.date32(), pa.float64()):
            try:
                typed = text.cast(kind)
            except pa.ArrowInvalid:
                continue
            if typed.cast(pa.string()).equals(text):
                columns[name] = typed
                break
    return pa.table(columns)
