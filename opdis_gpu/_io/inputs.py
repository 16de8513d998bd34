"""The files that a command was given, each read and ready to be searched."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from .._core.errors import quoted
from . import formats
from .columns import Names, to_compare
from .labels import Labels
from .source import Reading

PathLike: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = PathLike | Iterable[PathLike]


def as_paths(paths: Paths | None) -> list[Path]:
    if paths is None:
        return []
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(p) for p in paths]


def expand(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for the tables in it, in the order of their names."""
    files = [file for path in paths for file in (_tables_in(path) if path.is_dir() else [path])]
    if not files:
        raise ValueError("There is no input. Name at least one file.")
    seen = set()
    for file in files:
        if not file.is_file():
            raise FileNotFoundError(f"There is no file {file}.")
        formats.kind(file)
        if file.resolve() in seen:
            raise ValueError(f"{file} is given twice. Give each input once.")
        seen.add(file.resolve())
    return files


def _tables_in(folder: Path) -> list[Path]:
    # macOS and Excel leave ._a.fcs and ~$a.xlsx beside the real files.
    visible = (path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "~$")))
    files = [path for path in visible if path.is_file() and formats.extension(path)]
    if not files:
        raise ValueError(f"The folder {folder} holds no table in a known format.")
    if len({formats.kind(file) for file in files}) > 1:
        found = quoted(sorted({formats.extension(file) or "" for file in files}))
        raise ValueError(
            f"The folder {folder} holds several kinds of file ({found}). "
            f"Name those to sample, as in {folder / '*.fcs'}."
        )
    return files


def short_names(paths: Sequence[Path]) -> list[str]:
    names = [path.name for path in paths]
    return names if len(set(names)) == len(names) else [str(path) for path in paths]


@dataclass(frozen=True)
class Selection:
    """How every input is read, and which of its columns do what."""

    reading: Reading
    classes: Names
    columns: Names
    exclude: Names

    def check(self, paths: Sequence[Path]) -> None:
        """An option that no file can use was probably meant for another."""
        kinds, reading = {formats.kind(path) for path in paths}, self.reading
        for flag, value, users, what in (
            ("--sheet", reading.sheet, {"xlsx"}, "workbooks"),
            ("--use-rep", reading.use_rep, {"h5ad"}, "h5ad files"),
            ("--header or --no-header", reading.header, {"csv", "xlsx"}, "text and workbooks"),
            ("--decimal", reading.decimal, {"csv", "xlsx"}, "text and workbooks"),
        ):
            if value is not None and not kinds & users:
                raise ValueError(f"{flag} is for {what}, and no input is one. Leave it out.")
        if reading.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {reading.decimal!r}.")


class Input:
    def __init__(self, path: Path, labels: Path | None, selection: Selection) -> None:
        self.source = source = formats.read(path, selection.reading)
        try:
            self.labels = Labels(source, selection.classes, labels)
            self.compared, self.skipped = to_compare(
                source, selection.columns, selection.exclude, self.labels.own
            )
        except BaseException:
            source.close()
            raise

    def close(self) -> None:
        self.source.close()
