"""`Input`, the one type for a table that a command reads, and pooling several into one table."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from .._core.arrays import Floats, Ints
from .._core.messages import option, quoted
from .._io import formats
from .._io.outputs import PIPE
from .._io.reader import Reader, ReadOptions
from .._run.arguments import row_positions
from .._run.quotas import Stratum
from .._show.records import FileRecord
from .._table import Concat, Finder, Table, as_list, reordered, unique, with_labels
from .._table.filtered import count_passing, filtered, passing_rows
from .._table.table import rows_by_piece
from .side_files import FILE, WEIGHT, read_labels

LISTED = " (labels)"  # tells a column of a file of labels from its namesake in the data


def no_rows() -> Ints:
    """Return an empty array of positions."""
    return np.zeros(0, np.int64)


@dataclass(eq=False, kw_only=True)
class Input(FileRecord):
    """One table that the user named: a file, a store, a pipe, a URL or a set of Parquet shards.

    `Session.find` makes it, `Session.open` adds its classes, and a command adds its chosen rows.
    The summary reads the fields that it has as a `FileRecord`.
    """

    reading: ReadOptions  # its `format` is this input's extension
    stored: Path  # where it is read: `path` or, for a pipe or a URL, a copy
    shards: Sequence[Path] = ()  # if it is spread over several files
    several: bool = False  # whether it is one of several, or came from a folder or a pattern

    classes: Sequence[str] = ()  # the names of label columns: its own, or `added` ones
    groups: Sequence[str] = ()
    # Columns that pooled output gets, each with one value: its name and its row of a sample sheet.
    tags: dict[str, Any] = field(default_factory=dict)
    # Classes and groups from outside the file. Each is one label, or an Arrow array of them.
    added: dict[str, Any] = field(default_factory=dict)
    file_column: str = FILE  # these two give way to its own columns' names
    weight_column: str = WEIGHT

    passing: Any = None  # the mask of the rows that pass `where`, if that is given

    open_bytes: int = 0  # the memory that it takes to sample it
    checkpoint: Path | None = None
    kept: Ints = field(default_factory=no_rows)  # the rows that `keep` names, among those that pass
    asked: int | None = None  # its size under `per_file`, if it has no `quotas`
    quotas: dict[Stratum, int] = field(default_factory=dict)  # empty if the driver finds them
    indices: Ints = field(default_factory=no_rows)  # the rows to write, among all
    weights: Floats = field(default_factory=partial(np.zeros, 0))
    _stamps: object = None

    @property
    def extension(self) -> str:
        return str(self.reading.format)

    @property
    def file_name(self) -> str:
        """Its last name, such as a.fcs or stdin.txt."""
        return Path(self.stored if self.path == PIPE else self.path).absolute().name

    @cached_property
    def reader(self) -> Reader:
        """The open file. After `close` it is opened again, provided that it has not changed."""
        self.check_unchanged()
        try:
            return formats.open_file(self.stored, self.reading, self.shards)
        except ValueError as error:
            if self.stored.stem != "stdin" or self.extension != formats.ANY_TEXT:
                raise
            raise ValueError(f"{error} Name a pipe's format with {option('format')}.") from None

    def close(self) -> None:
        """Close the file, and free what was read from it."""
        if reader := vars(self).pop("reader", None):
            reader.close()

    @property
    def files(self) -> list[Path]:
        """All files that hold it."""
        tops = self.shards or [self.stored]
        return [path for top in tops for path in (top, *top.rglob("*")) if path.is_file()]

    @property
    def is_loaded(self) -> bool:
        """Whether it is all in memory, and has no more need of its file."""
        return formats.BY_EXTENSION[self.extension].read_once and not self.reader.streamed

    def check_unchanged(self) -> None:
        """Refuse files whose size or time differs from that at the first call."""
        stamps = {
            path: ((status := path.stat()).st_size, status.st_mtime_ns) for path in self.files
        }
        if stamps != (self._stamps or stamps):
            raise ValueError(f"{self.path} changed while it was being read. Run again.")
        self._stamps = stamps

    def find_labels(
        self,
        classes: Any,
        groups: Any,
        where: str | None,
        label_file: Path | None,
        cells: Mapping[str, Any],
    ) -> None:
        """Find classes and groups, and the rows that pass `where`.

        These may name its own columns, those of its labels, and its sheet's `cells`.
        """
        table = self.reader.table
        own: list[Any] = [*table.annotations.names]
        taken = {*own, *self.reader.names}
        if clash := sorted(taken.intersection(cells)):
            raise ValueError(
                f"{self.path} and the sheet of {option('samples')} both have a column "
                f"{quoted(clash)}. Rename it in the sheet."
            )
        *_, self.file_column, self.weight_column = unique([*taken, *cells, FILE, WEIGHT])
        if self.several or cells:
            self.tags = {self.file_column: self.name, **cells}
        listed, typed = read_labels(label_file, self.reader) if label_file else ({}, {})
        tested = [] if where is None else self._filter(where, self.tags | typed)
        outside = self.tags | listed
        names = [*dict.fromkeys([*own, *outside])]
        finder = Finder(names, table.annotations.aliases, by_position=True)

        def look_up(parameter: str, wanted: list[Any]) -> list[str]:
            if len(wanted) == table.n_rows > len(set(wanted)):
                raise ValueError(
                    f"For a file, {option(parameter)} takes the names of columns. Put one label "
                    f"for each row in a file, and name that with {option('labels')}."
                )
            return [names[j] for j in finder.each(wanted)]

        classes, groups = look_up("classes", as_list(classes)), look_up("groups", as_list(groups))
        if label_file and listed.keys().isdisjoint(classes + groups):
            if len(listed) == 1:
                classes += listed
            elif listed.keys().isdisjoint(tested):
                raise ValueError(
                    f"{label_file} has the columns {quoted([*listed])}. Name the one that holds "
                    f"the labels with {option('classes')}."
                )
        classes = [name for name in classes if name != self.file_column]  # `pool` adds it
        shown = {
            name: name + LISTED if name in listed and name in taken else name for name in names
        }
        self.added = {shown[name]: outside[name] for name in classes + groups if name in outside}
        self.classes, self.groups = ([shown[name] for name in each] for each in (classes, groups))

    def _filter(self, where: str, outside: Mapping[str, Any]) -> list[str]:
        """Let only the rows that pass take part. Returns the columns that decided it."""
        from .where import passing

        self.passing, tested = passing(where, self.reader, outside)
        self.rows = count_passing(self.passing)
        self.failed = len(self.passing) - self.rows
        return tested

    def keep(self, rows: Any) -> None:
        """Set the rows that every sample holds, from positions among all rows or a mask."""
        self.kept = np.unique(row_positions("keep", rows, self.rows + self.failed))
        if self.passing is not None:
            if (failing := self.kept[np.logical_not(self.passing.take(self.kept))]).size:
                raise ValueError(
                    f"{option('keep')} holds row {failing[0]} of {self.path}, which does not pass "
                    f"{option('where')}. Change one of the two."
                )
            self.kept = np.flatnonzero(self.passing).searchsorted(self.kept)

    @property
    def stays_whole(self) -> bool:
        """Whether the groups are made of whole files."""
        return bool(self.groups) and self.tags.keys() >= {*self.groups}


def pool(
    files: Sequence[Input], tables: Sequence[Table] = (), by_file: bool = True
) -> tuple[Table, list[str]]:
    """Join inputs by their columns' names. Returns one table, and the names of its class columns.

    It has the rows that pass. Several files are classes too, if `by_file`. `tables` stand in for
    the files' own.
    """
    first, tables = files[0], tables or [file.reader.table for file in files]
    if len(files) == 1:
        return filtered(with_labels(tables[0], first.added), first.passing), [*first.classes]
    _check_alike(files)
    # Beside a file whose annotations are ordinary columns, all files' are.
    like = next((table for table in tables if table.annotations is table), tables[0])
    named = [first.file_column] if by_file and not first.stays_whole else []
    nested = [{*file.reader.nested} for file in files]
    uncommon = set.union(*nested) - set.intersection(*nested)
    names, parts = [name for name in like.names if name not in uncommon], []
    for file, table in zip(files, tables, strict=True):
        # Files of labels may have different headers.
        added = dict(zip(first.added, file.added.values(), strict=True))
        own = (
            None
            if like.annotations is like
            else reordered(table.annotations, like.annotations.names)
        )
        added = dict.fromkeys(named, file.name) | added
        parts.append(filtered(with_labels(reordered(table, names, own), added), file.passing))
    return Concat(parts), [*named, *first.classes]


def share_rows(files: Sequence[Input], rows: Ints, weights: Floats | None = None) -> None:
    """Give each input its own of some ascending positions in their pool, and of their weights."""
    for file, own in zip(files, rows_by_piece(rows, [file.rows for file in files]), strict=True):
        file.indices = own if file.passing is None else passing_rows(file.passing, own)
        if weights is not None:
            file.weights, weights = np.split(weights, [own.size])


def _check_alike(files: Sequence[Input]) -> None:
    """Refuse files that do not have the same columns, in any order."""
    for known in {formats.BY_EXTENSION[file.extension] for file in files}:
        readers = [file.reader for file in files if file.extension in known.extensions]
        readers[0].check_pool(readers)
    ours, *others = (
        {*f.reader.names, *f.reader.table.annotations.names} - {*f.reader.nested} for f in files
    )
    for file, theirs in zip(files[1:], others, strict=True):
        if theirs != ours:
            only = (
                f"only {each.path} has {quoted(sorted(names, key=str))}"
                for each, names in ((files[0], ours - theirs), (file, theirs - ours))
                if names
            )
            raise ValueError(
                f"The files cannot be pooled: {', and '.join(only)}. Give the columns the same "
                "names, or write one output for each input, into a folder."
            )


@contextmanager
def using(files: Sequence[Input]) -> Iterator[None]:
    """Surround work on open inputs: collect their notes, and refuse one that changed meanwhile.

    An error about one of several inputs gets its name.
    """
    try:
        yield
    except ValueError as error:
        if len(files) > 1 or not files[0].several or str(files[0].path) in str(error):
            raise
        raise ValueError(f"{files[0].path}: {error}") from None
    finally:  # a change is also the true cause of any error
        for file in files:
            file.notes = [*dict.fromkeys(file.reader.notes + file.notes)]
            if not file.is_loaded:
                file.check_unchanged()
