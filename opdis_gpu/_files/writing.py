"""Rows of inputs on their way into the drafts of outputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from .._core.arrays import Floats, Ints
from .._core.progress import counter
from .._io import formats
from .._io.outputs import Outputs
from .._io.source import Rows, unique
from .inputs import FILE, Input
from .paths import PathLike

WEIGHT = "weight"


@dataclass(frozen=True)
class _Watched(Rows):
    """A writer asks for each batch's rows in turn, which shows how far it has come."""

    reached: Callable[[int], None] = field(kw_only=True)

    def within(self, start: int, stop: int) -> Ints:
        self.reached(stop)
        return super().within(start, stop)


@dataclass(frozen=True)
class Writer:
    outputs: Outputs
    tagged: bool  # whether rows say which file they came from
    progress: bool | None
    total: int | None = None  # the rows that a writer goes through

    def write(
        self,
        files: Sequence[Input],
        rows: Sequence[Ints],
        path: Path,
        rest: bool = False,
        weights: Sequence[Floats] | None = None,
    ) -> list[tuple[Path, str]]:
        """Write each file's `rows`, or all the others. Returns notes on the output."""
        first, notes = files[0], []
        added: list[dict[str, Any]] = [dict(file.about) if self.tagged else {} for file in files]
        if self.tagged and first.file_column != FILE:
            notes.append(f"It has a column {FILE!r}, so {first.file_column!r} names the inputs.")
        if weights is not None:
            taken = {*first.source.names, *map(str, first.source.annotations.names), *added[0]}
            name = unique([*taken, WEIGHT])[-1]
            for columns, own in zip(added, weights, strict=True):
                columns[name] = own
            notes.append(f"The column {name!r} says how many rows each one stands for.")
        with (
            counter(self.total, self.progress, "rows") as advance,
            self.outputs.draft(path) as draft,
        ):
            parts = [
                _Watched(file.source, own, rest, columns, reached=_onward(advance))
                for file, own, columns in zip(files, rows, added, strict=True)
            ]
            notes += formats.write(parts, draft, [*map(str, first.frame.classes)])
        return [(path, note) for note in notes]

    def write_each(
        self,
        files: Sequence[Input],
        rows: Sequence[Ints],
        paths: Mapping[Path, Path],
        rest: bool = False,
        weights: Sequence[Floats] | None = None,
    ) -> list[tuple[Path, str]]:
        """The same with each input's output, if it has one. Inputs may share it."""
        notes = []
        for path, indices in groupby(range(len(files)), lambda i: paths.get(files[i].path)):
            if path is not None:
                run = [*indices]
                own = slice(run[0], run[-1] + 1)
                notes += self.write(files[own], rows[own], path, rest, weights and weights[own])
        return notes

    def rehearse(self, files: Sequence[Input], path: Path, weighted: bool = False) -> None:
        """Write a row of each file, so that what a format refuses is known before the search."""
        source, copied = files[0].source, self.outputs.extensions[path]
        if len(files) == 1 and not (self.tagged or weighted) and formats.is_copy(source, copied):
            return
        rows = [np.arange(0 if file.source.streamed else 1) for file in files]
        weights = [np.ones(own.size) for own in rows] if weighted else None
        Writer(self.outputs, self.tagged, False).write(files, rows, path, weights=weights)
        self.outputs.discard(path)


def _onward(advance: Callable[[int], object]) -> Callable[[int], None]:
    furthest = 0

    def reached(row: int) -> None:
        nonlocal furthest
        advance(max(row - furthest, 0))
        furthest = max(row, furthest)

    return reached


def write_report(record: Any, outputs: Outputs, path: PathLike | None) -> None:
    if path is not None:
        from .._show.report import sample_report

        write_page(sample_report(record), outputs, Path(path))


def write_page(page: str, outputs: Outputs, path: Path) -> None:
    with outputs.draft(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
