"""`opdis compare`: `compare_tables` for files or folders of any formats."""

from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .._io.reader import ON_SCALE, Notes, Reader, ReadOptions
from .._judge.compare import compare_tables
from .._judge.comparison import Comparison
from .._show.wording import by_note
from .._table import Finder, Table, with_labels
from .._table.kinds import numbered
from .inputs import Input, pool, using
from .partners import partners_of, renamed, stacked
from .session import Session
from .urls import without_credentials


def compare_files(
    full: Path | str,
    subset: Path | str,
    reading: ReadOptions,
    *,
    classes: Any = None,
    where: str | None = None,
    labels: Any = None,
    samples: Path | str | None = None,
    report: Path | None = None,
    force: bool = False,
    **choice: Any,
) -> Comparison:
    """Compare a subset with the full data. `choice` holds `columns` and `exclude`."""
    with Session(reading, where, labels, samples, report, force) as session:
        ours, theirs = session.find(full), session.find(subset)
        session.reserve([])
        data = [*session.open(ours, classes)]
        session.label_files, session.sheets, session.where = [], [], None  # of the full data
        subsets = [*session.open(theirs)]
        with using(data + subsets):
            table, classes, other = _side_by_side(data, subsets)
            found = compare_tables(table, other, classes=classes or None, **choice)
        notes = by_note((file.path, note) for file in ours + theirs for note in file.notes)
        found = replace(found, notes=(*found.notes, *notes))
        if report:
            from .._show.report import comparison_report

            names = (Path(without_credentials(each)).name for each in (full, subset))
            session.write_page(comparison_report(found, *names))
    return found


def _side_by_side(data: list[Input], subsets: list[Input]) -> tuple[Table, list[str], Table]:
    """Return the pooled data, their classes, and the subset with their names and scale."""
    first = data[0]
    scaled, pieces, by_file = {}, [], True
    for subset in subsets:
        for reader, origin in _by_origin(data, subset):
            file = origin or first
            scaled[file], table, partners = _matched(file.reader, reader, subset.notes)
            if not origin and table is not reader.table:
                subset.notes.append(
                    f"It has no column {file.file_column!r} to name its rows' files, so "
                    f"all were scaled as if they were from {file.name}. The figures hold only if "
                    "its values are untransformed and the files share their settings."
                )
            by_file &= bool(origin or _origins(data, reader))
            # What the data's file and sheet say holds for its subset too.
            tags = origin.tags if origin else {}
            pieces.append(with_labels(renamed(table, partners, first), tags))
    tables = [scaled.get(file) or _matched(file.reader, reader, [])[0] for file in data]
    return *pool(data, tables, by_file), stacked(pieces)


def _by_origin(data: list[Input], subset: Input) -> list[tuple[Reader, Input | None]]:
    """Pair a file of the subset with the file that it came from, where names tell.

    A pooled one is cut into its files' rows, if each must be put on its own file's scale.
    """

    def stem(file: Input) -> str:
        return file.name.casefold().removesuffix(file.extension)

    reader = subset.reader
    if namesakes := [file for file in data if len(data) == 1 or stem(file) == stem(subset)]:
        return [(reader, namesakes[0])]
    _, scaled, _ = _matched(data[0].reader, reader, [])
    pieces: list[Any] = []
    if scaled is not reader.table:
        for origin, rows in _origins(data, reader).items():
            piece = Reader.of(reader.take(rows), reader.path)
            piece.aliases = reader.aliases
            pieces.append((piece, origin))
    return pieces or [(reader, None)]


def _origins(data: list[Input], subset: Reader) -> dict[Input, Any]:
    """Find each file's rows in a pooled subset, if its column of files' names is there."""
    files: dict[Hashable, Input] = {file.name: file for file in data}
    annotations = subset.table.annotations
    if (j := Finder.of(annotations).one(data[0].file_column)) is None:
        return {}
    codes, names = numbered(annotations.labels(j))
    if not files.keys() >= {*names}:
        return {}
    return {files[name]: np.flatnonzero(codes == code) for code, name in enumerate(names)}


def _matched(full: Reader, subset: Reader, notes: Notes) -> tuple[Table, Table, dict[str, str]]:
    """Return both files on one scale, and the subset's name for each of the data's columns."""
    partners = partners_of(full, subset, notes)
    if pair := full.beside(subset, partners):
        for own in (notes, subset.notes):  # the subset's own scale was not used
            own[:] = [note for note in own if not note.startswith(ON_SCALE)]
        return *pair, partners
    back = subset.beside(full, {name: own for own, name in partners.items()})
    return *(back[::-1] if back else (full.table, subset.table)), partners
