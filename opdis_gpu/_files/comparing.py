"""`opdis compare`: `compare_tables` for files or folders of any formats."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .._core.messages import quoted
from .._io.reader import ON_SCALE, Notes, Reader, ReadOptions
from .._judge.compare import compare_tables
from .._judge.comparison import Comparison
from .._show.wording import by_note
from .._table import Concat, Finder, Kind, Pick, Table, View, reordered, with_labels
from .._table.kinds import numbered
from .inputs import LISTED, Input, pool, using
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
    names = [*first.reader.names, *first.reader.table.annotations.names, *first.added, *first.tags]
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
            pieces.append(with_labels(_renamed(table, partners, names), tags))
    tables = [scaled.get(file) or _matched(file.reader, reader, [])[0] for file in data]
    shared = [name for name in pieces[0].names if all(name in each.names for each in pieces)]
    return *pool(data, tables, by_file), Concat([reordered(each, shared) for each in pieces])


def _renamed(subset: Table, partners: Mapping[str, str], names: Sequence[Any]) -> Table:
    """Return those of the subset's columns and annotations that go by these names in the data."""
    flat = reordered(subset, dict.fromkeys([*subset.names, *subset.annotations.names]))
    finder = Finder.of(flat)
    found = {name: finder.one(partners.get(name, name.removesuffix(LISTED))) for name in names}
    return View(flat, [Pick(name, j) for name, j in found.items() if j is not None])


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
    ours, theirs = _numeric(full), _numeric(subset)
    if _is_nameless(full) != _is_nameless(subset) and len(ours) == len(theirs):
        notes.append("One file has no column names, so numbers were matched by position.")
        partners = dict(zip(ours, theirs, strict=True))
    else:
        partners = _partners(full, subset)
    if pair := full.beside(subset, partners):
        for own in (notes, subset.notes):  # the subset's own scale was not used
            own[:] = [note for note in own if not note.startswith(ON_SCALE)]
        return *pair, partners
    back = subset.beside(full, {name: own for own, name in partners.items()})
    return *(back[::-1] if back else (full.table, subset.table)), partners


def _partners(full: Reader, subset: Reader) -> dict[str, str]:
    """Match columns by name or marker. FlowJo exports a channel as "FITC-A :: CD4"."""
    halves = {half: name for name in subset.names for half in name.split(" :: ")}
    finder = Finder(subset.names, {**halves, **subset.aliases})
    markers, found = {name: alias for alias, name in full.aliases.items()}, dict[str, str]()
    for name in full.names:
        for j in map(finder.one, [name, *name.split(" :: "), markers.get(name, name)]):
            if j is not None:
                found.setdefault(name, subset.names[j])
    if not found:
        raise ValueError(
            f"{subset.path} has none of the columns {quoted(full.names)}. Columns are matched by "
            f"name, and its own are {quoted(subset.names)}."
        )
    return found


def _is_nameless(reader: Reader) -> bool:
    """Tell whether the names are those that a file with no header gets."""
    return all(name == f"V{j}" for j, name in enumerate(reader.names, 1))


def _numeric(reader: Reader) -> list[str]:
    """Return the names of the columns of numbers, but for row names."""
    numbers = (name for j, name in enumerate(reader.names) if reader.kind(j) is Kind.NUMBER)
    return [name for name in numbers if name not in reader.row_names]
