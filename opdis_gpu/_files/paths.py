"""From the paths that a user gives to the inputs that they stand for."""

import glob
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from itertools import starmap
from pathlib import Path
from typing import Any

from .._core.messages import quoted
from .._io import formats
from .._io.outputs import PIPE
from .._io.reader import ReadOptions
from .inputs import Input


def as_paths(paths: Any, convert: Callable[[Any], Path] = Path) -> list[Path]:
    """Make a list from one path, several, or None."""
    if paths is None:
        return []
    return [*map(convert, [paths] if isinstance(paths, str | os.PathLike) else paths)]


def is_folder(output: Any, several: bool) -> bool:
    """Whether an output, as it was typed, is a folder of tables."""
    path = Path(output)
    if path == PIPE or formats.extension(path) in formats.STORES:
        return False
    return path.is_dir() or str(output).endswith(("/", os.sep)) or (several and not path.suffix)


def find_inputs(
    given: Sequence[Path], reading: ReadOptions, but: Iterable[Path], stack: ExitStack
) -> list[Input]:
    """Expand folders and patterns into the tables in them, sorted by name, `but` for some files.

    A pipe is copied to a file, which lasts as long as `stack`.
    """
    others = {path.resolve() for path in but}
    paths = [match for path in given for match in _matches(path, others)]
    if not paths:
        raise ValueError("There is no input. Name at least one file.")

    def made(path: Path, extension: str, shards: Sequence[Path] = ()) -> Input:
        return Input(path, reading=replace(reading, format=extension), stored=path, shards=shards)

    def tables_at(path: Path) -> list[Input]:
        if path.is_dir() and not formats.is_store(path):
            return [*starmap(made, formats.claim([path]))] or [
                tables_at(file)[0] for file in _one_kind_in(path, others)
            ]
        if not (path == PIPE or path.is_fifo()):
            return [made(path, formats.extension_for(path, reading.format))]
        pipe = made(path, formats.extension_for(path, reading.format or formats.ANY_TEXT))
        pipe.stored = stack.enter_context(_copy_of_pipe(path, pipe.extension))
        return [pipe]

    found = [*starmap(made, formats.claim(paths))] or [
        each for path in paths for each in tables_at(path)
    ]
    repeats, seen = len({file.file_name for file in found}) < len(found), set()
    for file in found:
        for path in file.shards or [Path(file.path)]:
            if path.resolve() in seen:
                raise ValueError(f"{path} is given twice. Give each input once.")
            seen.add(path.resolve())
        # A name is also a label, and a file's need not be valid Unicode.
        name = str(file.path) if repeats else file.file_name
        file.name = name.encode(errors="backslashreplace").decode()
        file.several = len(found) > 1 or not (file.shards or file.path in given)
    return found


def _matches(path: Path, others: Collection[Path]) -> list[Path]:
    """Return the path if it exists, and otherwise what it matches as a pattern."""
    if path == PIPE or path.exists():
        return [path]
    matches = map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if found := [match for match in matches if match.resolve() not in others]:
        return found
    raise FileNotFoundError(f"There is no file {path}.")


def tables_in(folder: Path, but: Collection[Path]) -> list[Path]:
    """List a folder's tables in known formats, `but` for some resolved paths."""
    return [
        path
        for path in sorted(folder.iterdir())
        # macOS and Excel leave ._a.fcs and ~$a.xlsx beside the real files.
        if formats.extension(path) and not path.name.startswith((".", "~$"))
        if (path.is_file() or formats.is_store(path)) and path.resolve() not in but
    ]


def _one_kind_in(folder: Path, others: Collection[Path]) -> list[Path]:
    """List a folder's tables, which must have one format."""
    files = tables_in(folder, others)
    if not files:
        raise ValueError(f"The folder {folder} holds no table in a known format.")
    if len({*map(formats.of, files)}) > 1:
        extensions = [str(formats.extension(file)) for file in files]
        raise ValueError(
            f"The folder {folder} holds several kinds of file ({quoted(sorted({*extensions}))}). "
            f"Name those to sample, as in {folder / '*'}{max(extensions, key=extensions.count)}."
        )
    return files


@contextmanager
def _copy_of_pipe(pipe: Path, extension: str) -> Iterator[Path]:
    """Yield a temporary copy of a pipe, since a table is read more than once."""
    with tempfile.TemporaryDirectory(prefix="opdis-") as folder:
        copy = Path(folder, f"stdin{extension}")
        with nullcontext(sys.stdin.buffer) if pipe == PIPE else pipe.open("rb") as stream:
            try:
                with copy.open("wb") as file:
                    shutil.copyfileobj(stream, file)
            except OSError as error:
                raise OSError(
                    f"Cannot copy the piped input to {copy}: {error.strerror}. Set TMPDIR to a "
                    "folder with room for it."
                ) from None
        try:
            yield copy
        except ValueError as error:  # readers name the file that they were given
            raise ValueError(str(error).replace(str(copy), str(pipe))) from None
