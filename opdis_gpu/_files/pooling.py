"""Several inputs as one table."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._core.arrays import Ints
from .._core.errors import quoted
from .._io import formats
from .._io.source import Source
from .._table import Table
from .inputs import Input
from .tables import Labelled, Pooled


@dataclass(frozen=True)
class Group:
    """Inputs as one table, in which several files are classes."""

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
            return cls(table, first.classes, first.groups)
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
        return cls(table, [*named, *first.classes], first.groups)

    @classmethod
    def towards(cls, files: Sequence[Input], extension: str | None) -> "Group":
        """Stored values of several files are on one scale only if they can share a file."""
        copied = extension and all(formats.is_copy(file.source, extension) for file in files)
        scaled = len(files) > 1 and files[0].request.reading.raw and not copied
        return cls.of(files, [file.source.as_exported() for file in files] if scaled else None)

    def divide(self, rows: Ints) -> list[Ints]:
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
