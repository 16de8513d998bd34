"""The tables that a command was given, each read and ready for the driver."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import pyarrow as pa

from .._core.arrays import Ints
from .._core.errors import option, quoted
from .._io import formats, limits
from .._io.reading import Reading
from .._io.source import Source, unique
from .._run.options import Options
from .._run.population import count_classes
from .._table import Table
from .._table.names import Finder, as_list
from .labels import as_text, read_labels, read_sheet
from .paths import PathLike, Paths, Place, as_paths
from .shares import Census
from .tables import Frame, Labelled, Pooled

FILE = "file"  # the column that says which input a pooled row came from
WEIGHT = "weight"
NO_ROWS = "It has no rows, so it is left out."


@dataclass(frozen=True)
class Request:
    """One input, and how to read it."""

    place: Place
    reading: Reading
    classes: Any = None
    groups: Any = None
    labels: Path | None = None
    cells: Mapping[str, Any] = field(default_factory=dict)  # its row of a sample sheet
    several: bool = False  # whether there are other inputs
    frame: Frame = field(default_factory=Frame)


def requests(
    places: Sequence[Place],
    reading: Reading,
    classes: Any,
    groups: Any,
    labels: Paths | None,
    sheet: PathLike | None,
    several: bool,
) -> list[Request]:
    label_paths = as_paths(labels)
    if label_paths and len(label_paths) != len(places):
        raise ValueError(
            f"Give {option('labels')} once for each of the {len(places):,} inputs, in order."
        )
    rows = [] if sheet is None else read_sheet(Path(sheet), [place.path for place in places])
    return [
        Request(place, reading, as_list(classes), as_list(groups), path, cells or {}, several)
        for place, path, cells in zip_longest(places, label_paths, rows)
    ]


def as_pool(pooled: Sequence[Request]) -> Sequence[Request]:
    """Files that are large together are streamed, as one file of their size would be."""
    files = (file for each in pooled for file in each.place.parts or [each.place.stored])
    if not limits.is_large(0, sum(file.stat().st_size for file in files)):
        return pooled
    return [replace(each, reading=replace(each.reading, stream=True)) for each in pooled]


class _NoRows(ValueError):
    pass


class Input:
    """`classes` and `groups` name columns of `table.annotations`."""

    def __init__(self, request: Request) -> None:
        self.request, self.place = request, request.place
        self.name, self.path = self.place.name, self.place.path
        before = _stamps(self.place.parts or [self.place.stored])
        reading = replace(request.reading, format=self.place.extension)
        try:
            self.source = formats.read(self.place.stored, reading, self.place.parts)
        except ValueError as error:
            if self.place.stored == self.path or request.reading.format:
                raise
            raise ValueError(f"{error} Name a pipe's format with {option('format')}.") from None
        try:
            self.stamps = _stamps(self.source.paths) | before
            if not self.source.n_rows:
                raise _NoRows(f"Cannot read {self.path}. It has no rows of data.")
            self.apart: dict[str, pa.ChunkedArray] = {}  # the classes in its file of labels
            self._find_labels(request)
        except BaseException:
            self.close()
            raise

    def _find_labels(self, request: Request) -> None:
        source, own = self.source, [str(name) for name in self.source.annotations.names]
        taken = {*own, *source.names}
        if clash := sorted(taken.intersection(request.cells)):
            raise ValueError(
                f"{self.path} and the sheet of {option('samples')} both have a column "
                f"{quoted(clash)}. Rename it in the sheet."
            )
        # New columns of pooled output.
        self.file_column = unique([*taken, *request.cells, FILE])[-1]
        self.weight_column = unique([*taken, *request.cells, WEIGHT])[-1]
        self.about = {self.file_column: self.name, **request.cells}
        listed = {} if request.labels is None else read_labels(request.labels, source)
        others = {name: _text(cell) for name, cell in self.about.items()} | listed
        if not request.several:
            del others[self.file_column]
        names = list(dict.fromkeys([*own, *others]))
        finder = Finder(names, source.annotations.aliases, by_position=True)
        with naming(self.path):
            classes, groups = (
                [names[j] for j in finder.each(wanted)]
                for wanted in (request.classes, request.groups)
            )
        if request.labels is not None and listed.keys().isdisjoint([*classes, *groups]):
            if len(listed) != 1:
                raise ValueError(
                    f"{request.labels} has the columns {quoted([*listed])}. Name the one that "
                    f"holds the labels with {option('classes')}."
                )
            extra = [*listed]
        else:
            extra = []
        # A column of labels is the class, and its namesake in the data is compared.
        renamed = {name: f"{name} (labels)" if name in taken else name for name in listed}
        classes = [name for name in (*classes, *extra) if name != self.file_column]
        self.apart = {name: listed[name] for name in (*classes, *groups) if name in listed}
        self.classes = [renamed.get(name, name) for name in classes]
        self.groups = [renamed.get(name, name) for name in groups]
        self.whole_files = bool(groups) and all(name in self.about for name in groups)
        named = [*classes, *groups]
        self.frame = replace(
            request.frame,
            classes=[name for name in named if name not in others],
            added={renamed.get(name, name): others[name] for name in named if name in others},
        )
        self.table: Table = Labelled(source, self.frame) if named else source

    def census(self, kept: Ints, options: Options) -> Census:
        if not self.classes:
            return Census(self.name, {(): self.source.n_rows}, {(): kept.size})
        asked = replace(options, classes=self.classes, keep=kept if kept.size else None)
        found = count_classes(self.table, asked)
        labels: Any = found.classes.labels
        labels = labels if len(self.classes) > 1 else [*zip(labels)]
        counts, forced = (
            dict(zip(labels, each.tolist(), strict=True)) for each in (found.counts, found.forced)
        )
        return Census(self.name, counts, forced)

    @property
    def held_whole(self) -> bool:
        known = formats.BY_EXTENSION[self.place.extension]
        return known.read_once and not self.source.streamed

    def check_unchanged(self, since: Mapping[Path, object] | None = None) -> None:
        stamps = since or self.stamps
        for path, stamp in _stamps([*stamps]).items():
            if stamp != stamps[path]:
                raise ValueError(f"{path} changed while it was being read. Run again.")

    def close(self) -> None:
        self.source.close()


def opened(request: Request) -> Input | None:
    """None for one of several inputs that has no rows."""
    stored = request.place.stored
    if request.several and stored.is_file() and not stored.stat().st_size:
        return None
    try:
        return Input(request)
    except _NoRows:
        if request.several:
            return None
        raise


def _text(cell: Any) -> str | None:
    text: str | None = cell
    return text if cell is None or isinstance(cell, str) else as_text(pa.array([cell]))[0].as_py()


def _stamps(paths: Sequence[Path]) -> dict[Path, object]:
    def stamp(path: Path) -> object:
        try:
            status = path.stat()
        except FileNotFoundError:
            return None
        return status.st_size, status.st_mtime_ns

    return {path: stamp(path) for path in paths}


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """An error within says which file it is about."""
    try:
        yield
    except ValueError as error:
        if str(path) in str(error):
            raise
        raise ValueError(f"{path}: {error}") from None


@contextmanager
def unchanged(files: Sequence[Input]) -> Iterator[None]:
    """A file that changes between scans is an error, and the cause of any other within."""
    scanned = [file for file in files if not file.held_whole]
    try:
        yield
    except Exception:
        for file in scanned:
            file.check_unchanged()
        raise
    for file in scanned:
        file.check_unchanged()


@dataclass(frozen=True)
class Group:
    """Inputs as one table, in which several files are classes."""

    files: Sequence[Input]
    table: Table
    classes: list[str]
    groups: list[str]

    @classmethod
    def of(
        cls, files: Sequence[Input], tables: Sequence[Table] | None = None, by_file: bool = True
    ) -> "Group":
        """`tables` stand in for the files' own, on another scale."""
        first = files[0]
        if len(files) == 1:
            table = Labelled(tables[0], first.frame) if tables else first.table
            return cls(files, table, first.classes, first.groups)
        sources = [file.source for file in files]
        _check_alike(files)
        flat = next((each for each in sources if each.annotations is each), None)
        order: dict[str, Any] = {
            "names": (flat or first.source).names,
            "annotations": None if flat else first.source.annotations.names,
        }
        named = [first.file_column] if by_file and not first.whole_files else []
        parts = []
        for file, own in zip(files, tables or sources, strict=True):
            added = dict(zip(first.frame.added, file.frame.added.values(), strict=True))
            frame = replace(file.frame, added=dict.fromkeys(named, file.name) | added, **order)
            parts.append(Labelled(own, frame))
        table = Pooled(parts, [file.path for file in files])
        return cls(files, table, [*named, *first.classes], first.groups)

    @classmethod
    def towards(cls, files: Sequence[Input], extension: str | None) -> "Group":
        """Stored values of several files are on one scale only if they can share a file."""
        copied = extension and all(formats.is_copy(file.source, extension) for file in files)
        scaled = len(files) > 1 and files[0].request.reading.raw and not copied
        return cls.of(files, [file.source.as_exported() for file in files] if scaled else None)

    def divide(self, rows: Any) -> list[Any]:
        """Ascending positions in the table, as positions in each file."""
        return self.table.divide(rows) if isinstance(self.table, Pooled) else [rows]


def _check_alike(files: Sequence[Input]) -> None:
    """Files that are pooled must have the same columns, in any order."""

    def columns(source: Source) -> set[Hashable]:
        return {*source.names, *source.annotations.names}

    by_type: dict[type, list[Source]] = {}
    for file in files:
        by_type.setdefault(type(file.source), []).append(file.source)
    for sources in by_type.values():
        sources[0].check_pool(sources)
    first, ours = files[0], columns(files[0].source)
    for file in files[1:]:
        theirs = columns(file.source)
        only = [
            f"only {each.path} has {quoted(sorted(names, key=str))}"
            for each, names in ((first, ours - theirs), (file, theirs - ours))
            if names
        ]
        if only:
            raise ValueError(
                f"The files cannot be pooled: {', and '.join(only)}. Give the columns the same "
                "names, or write one output for each input, into a folder."
            )
        if len(file.frame.added) != len(first.frame.added):
            raise ValueError(
                "The files have different numbers of class columns. Give each the same."
            )
