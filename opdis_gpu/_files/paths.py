"""From the paths that a user gives to the tables that they stand for, and to their outputs."""

import glob
import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

from .._core.errors import quoted
from .._io import formats
from .._io.outputs import PIPE, Target

PathLike: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = PathLike | Iterable[PathLike]


@dataclass(frozen=True)
class Place:
    """Where one table is."""

    path: Path  # as the user knows it
    name: str  # no other input has it
    extension: str
    stored: Path  # where it is read: for a pipe, a copy
    parts: Sequence[Path] = ()  # if it is spread over several files
    position: int = 0  # among the inputs


def as_paths(paths: Paths | None) -> list[Path]:
    if paths is None:
        return []
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(p) for p in paths]


@contextmanager
def places(
    given: Sequence[Path], format: str | None, but: Collection[Path] = ()
) -> Iterator[list[Place]]:
    """A folder or a pattern stands for the tables in it, by name, `but` for some."""
    others = {path.resolve() for path in but}
    paths = [match for path in given for match in _matches(path, others)]
    if not paths:
        raise ValueError("There is no input. Name at least one file.")
    with ExitStack() as stack:
        whole = _claimed(paths) if len(paths) > 1 or paths[0].is_file() else []
        found = whole or [each for path in paths for each in _tables(path, format, others, stack)]
        seen: set[Path] = set()
        for path in (path for place in found for path in place.parts or [place.path]):
            if (real := path.resolve()) in seen:
                raise ValueError(f"{path} is given twice. Give each input once.")
            seen.add(real)
        names = [place.name for place in found]
        if len(set(names)) < len(names):
            names = [str(place.path) for place in found]
        # A name is also a label, and a file's need not be valid Unicode.
        texts = (name.encode(errors="backslashreplace").decode() for name in names)
        yield [replace(found[i], name=text, position=i) for i, text in enumerate(texts)]


def _matches(path: Path, others: Collection[Path]) -> list[Path]:
    if path == PIPE or path.exists():
        return [path]
    matches = map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if found := [match for match in matches if match.resolve() not in others]:
        return found
    raise FileNotFoundError(f"There is no file {path}.")


def _claimed(paths: Sequence[Path]) -> list[Place]:
    if (claim := formats.claim(paths)) is None:
        return []
    folder, extension, parts = claim
    return [Place(folder, folder.resolve().name, extension, folder, parts)]


def _tables(
    path: Path, format: str | None, others: Collection[Path], stack: ExitStack
) -> list[Place]:
    if path == PIPE or path.is_fifo():
        extension = formats.extension_for(path, format or formats.ANY_TEXT)
        copy = stack.enter_context(_spooled(path, extension))
        return [Place(path, copy.name if path == PIPE else path.name, extension, copy)]
    files = [path]
    if path.is_dir() and not formats.is_store(path):
        if whole := _claimed([path]):
            return whole
        files = _tables_in(path, others)
    return [Place(file, file.name, formats.extension_for(file, format), file) for file in files]


def _tables_in(folder: Path, others: Collection[Path]) -> list[Path]:
    # macOS and Excel leave ._a.fcs and ~$a.xlsx beside the real files.
    visible = (path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "~$")))
    known = (path for path in visible if formats.extension(path) and path.resolve() not in others)
    files = [path for path in known if path.is_file() or formats.is_store(path)]
    if not files:
        raise ValueError(f"The folder {folder} holds no table in a known format.")
    if len({formats.of(file) for file in files}) > 1:
        extensions = [str(formats.extension(file)) for file in files]
        raise ValueError(
            f"The folder {folder} holds several kinds of file ({quoted(sorted({*extensions}))}). "
            f"Name those to sample, as in {folder / '*'}{max(extensions, key=extensions.count)}."
        )
    return files


@contextmanager
def _spooled(pipe: Path, extension: str) -> Iterator[Path]:
    """A table is scanned more than once, and a pipe can be read only once."""
    with tempfile.TemporaryDirectory(prefix="opdis-") as folder, ExitStack() as stack:
        copy = Path(folder, f"stdin{extension}")
        stream = sys.stdin.buffer if pipe == PIPE else stack.enter_context(pipe.open("rb"))
        try:
            with copy.open("wb") as file:
                shutil.copyfileobj(stream, file, 2**20)
        except OSError as error:
            raise OSError(
                f"Cannot copy the piped input to {copy}: {error.strerror}. Set TMPDIR to a folder "
                "with room for it."
            ) from None
        try:
            yield copy
        except ValueError as error:  # readers name the file that they were given
            if str(copy) not in str(error):
                raise
            raise ValueError(str(error).replace(str(copy), str(pipe))) from None


def are_several(given: Sequence[Path], found: Sequence[Place]) -> bool:
    """A folder of files, or a pattern, is treated alike however many it turns out to hold."""
    return len(found) > 1 or not (found[0].parts or found[0].path in given)


def read(given: Sequence[Path], found: Sequence[Place]) -> list[Path]:
    """What no output may replace or lie in."""
    whole = [place.stored for place in found if not place.parts or place.path in given]
    return [*whole, *(part for place in found for part in place.parts)]


def is_folder(name: PathLike, several: bool) -> bool:
    """Whether an output is a folder of tables."""
    path = Path(name)
    if path == PIPE or formats.is_folder(formats.extension(path)):
        return False
    return path.is_dir() or os.fspath(name).endswith(("/", os.sep)) or (several and not path.suffix)


def target(path: Path, format: str | None, like: Place) -> Target:
    """A pipe has the input's format, unless `format` names another."""
    if path == PIPE and format is None:
        return Target(path, like.extension)
    return Target(path, formats.extension_for(path, format))


def into(folder: Path, inputs: Sequence[Place], format: str | None) -> list[Target]:
    """Each input's name, in `folder`. `format` changes its extension."""
    targets: dict[str, tuple[Place, Target]] = {}
    for place in inputs:
        name = place.stored.name if place.path == PIPE else place.path.absolute().name
        if place.parts and not formats.extension(Path(name)):
            name += place.extension
        if format is not None and (own := formats.extension(Path(name))):
            name = name[: -len(own)] + formats.named(format)
        path = folder / name
        entry = place, Target(path, formats.extension(path) or place.extension)
        if (other := targets.setdefault(name.casefold(), entry)[0]) is not place:
            raise ValueError(
                f"{other.path} and {place.path} would have one name in {folder}. Rename one."
            )
    return [each for _, each in targets.values()]
