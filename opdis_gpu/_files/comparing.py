"""`compare_tables` for files or folders of any formats."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from .._core.errors import listed, quoted
from .._io import formats
from .._io.outputs import Outputs, pages
from .._io.reading import Reading
from .._io.source import Notes, Source
from .._judge.compare import compare_tables
from .._judge.comparison import Comparison
from .._table import Kind, Pick, Table, View
from .._table.kinds import numbered
from .._table.names import Finder
from . import paths
from .inputs import APART, Input, Request, as_pool, opened, requests, unchanged
from .paths import Paths, as_paths
from .pooling import Group
from .tables import Frame, Labelled, Pooled
from .writing import write_page


def compare_files(
    full: Path,
    subset: Path,
    reading: Reading,
    *,
    classes: Any = None,
    columns: Any = None,
    exclude: Any = None,
    labels: Paths | None = None,
    samples: Path | None = None,
    report: Path | None = None,
    force: bool = False,
) -> tuple[Comparison, Notes]:
    """Also returns what the user should know about the files."""
    also_read = as_paths(labels) + as_paths(samples)
    with ExitStack() as stack:
        ours, theirs = (
            stack.enter_context(paths.places([side], reading.format, also_read))
            for side in (full, subset)
        )
        formats.check_options(reading, [place.extension for place in (*ours, *theirs)])
        read = [*paths.read([full, subset], [*ours, *theirs]), *also_read]
        outputs = Outputs(pages(report), [], read, force)
        stack.enter_context(outputs.writing())
        notes: Notes = []

        def with_rows(asked: Sequence[Request]) -> list[Input]:
            files = [
                file and stack.enter_context(closing(file)) for file in map(opened, as_pool(asked))
            ]
            if empty := [each.place.name for each, f in zip(asked, files, strict=True) if not f]:
                notes.append(f"These have no rows: {quoted(empty)}.")
            if not any(files):
                raise ValueError(f"{asked[0].place.path.parent} has no file with a row of data.")
            return [file for file in files if file]

        data = with_rows(requests(ours, reading, classes, None, labels, samples, len(ours) > 1))
        parts = with_rows([Request(place, reading, several=len(theirs) > 1) for place in theirs])
        stack.enter_context(unchanged([*data, *parts]))
        group, other, by_position = _side_by_side(data, parts)
        if by_position:
            notes.append("One file has no column names, so numbers were matched by position.")
        comparison = compare_tables(
            group.table, other, classes=group.classes or None, columns=columns, exclude=exclude
        )
        if report:
            from .._show.report import comparison_report

            write_page(comparison_report(comparison, full.name, subset.name), outputs, report)
    said: dict[str, list[str]] = {}
    for file in (*data, *parts):
        for note in file.source.notes:
            said.setdefault(note, []).append(str(file.path))
    return comparison, notes + [f"{listed(files, 3)}: {note}" for note, files in said.items()]


def _side_by_side(data: Sequence[Input], parts: Sequence[Input]) -> tuple[Group, Table, bool]:
    """The data, the subset under the data's names and on its scale, and whether by position."""
    origins = _origins(data, parts)
    scaled: dict[str, Table] = {}
    pieces, by_position = [], False
    for part, origin in zip(parts, origins, strict=True):
        file = origin or data[0]
        partner, by_position = _partners(file.source, part.source)
        scaled[file.name], table = _on_one_scale(file.source, part.source, partner)
        pieces.append((table, _picks(file.source, table, partner)))
    for file in data:
        if file.name not in scaled:
            partner = _partners(file.source, parts[0].source)[0]
            scaled[file.name] = _on_one_scale(file.source, parts[0].source, partner)[0]
    by_file = all(origins) or _names_its_files(parts, data)
    group = Group.of(data, [scaled[file.name] for file in data], by_file)

    shared = [name for name in pieces[0][1] if all(name in picks for _, picks in pieces)]
    tables = [
        _with_classes(table, {name: picks[name] for name in shared}, group.classes, origin)
        for (table, picks), origin in zip(pieces, origins, strict=True)
    ]
    other = tables[0] if len(tables) == 1 else Pooled(tables, [part.path for part in parts])
    return group, other, by_position


def _picks(full: Source, subset: Table, partner: Mapping[str, str]) -> dict[Hashable, Pick]:
    """The subset's columns and annotations that the data have too, by their names there."""
    own, notes = Finder.of(subset), Finder.of(subset.annotations)
    picks: dict[Hashable, Pick] = {
        name: Pick(name, own.some(theirs)[0]) for name, theirs in partner.items()
    }
    if full.annotations is not full or subset.annotations is not subset:
        for name in full.annotations.names:
            if name not in picks and (j := notes.one(name)) is not None:
                picks[name] = Pick(name, j, annotation=subset.annotations is not subset)
    return picks


def _with_classes(
    subset: Table, picks: dict[Hashable, Pick], classes: Sequence[str], origin: Input | None
) -> Table:
    """What the data's file and sheet say holds for its subset too."""
    notes, added = Finder.of(subset.annotations), {}
    for name in classes:
        if origin and name in origin.about:
            added[name] = origin.frame.added.get(name, origin.name)
        elif (j := notes.one(name.removesuffix(APART))) is not None:
            picks[name] = Pick(name, j, annotation=subset.annotations is not subset)
    view = View(subset, [*picks.values()])
    return Labelled(view, Frame(classes, added, view.names))


def _origins(data: Sequence[Input], parts: Sequence[Input]) -> list[Input | None]:
    """The file that each part of the subset came from, where names tell."""
    if len(data) == 1:
        return [data[0] for _ in parts]
    by_stem = {_stem(file): file for file in data}
    return [by_stem.get(_stem(part)) for part in parts]


def _stem(file: Input) -> str:
    return file.name.casefold().removesuffix(file.place.extension)


def _names_its_files(parts: Sequence[Input], data: Sequence[Input]) -> bool:
    """Whether the subset has the column that a pooled sample gets."""
    names, column = {file.name for file in data}, data[0].file_column

    def does(notes: Table) -> bool:
        j = Finder.of(notes).one(column)
        return j is not None and names.issuperset(numbered(notes.labels(j))[1])

    return all(does(part.source.annotations) for part in parts)


def _partners(full: Source, subset: Source) -> tuple[dict[str, str], bool]:
    """For the data's columns, their names in the subset; and whether they went by position."""
    if _is_nameless(full) != _is_nameless(subset):
        ours, others = _numeric(full), _numeric(subset)
        if len(ours) == len(others):
            return dict(zip(ours, others, strict=True)), True
    # FlowJo exports a channel as "FITC-A :: CD4".
    halves = {part: name for name in subset.names for part in name.split(" :: ")}
    finder = Finder(subset.names, halves | subset.aliases)
    marker = {name: alias for alias, name in full.aliases.items()}
    found = {}
    for name in full.names:
        spellings = [name, *name.split(" :: "), marker.get(name, name)]
        if (j := next((j for j in map(finder.one, spellings) if j is not None), None)) is not None:
            found[name] = subset.names[j]
    if not found:
        raise ValueError(
            f"{subset.path} has none of the columns {quoted(full.names)}. Columns are matched by "
            f"name, and its own are {quoted(subset.names)}."
        )
    return found, False


def _is_nameless(source: Source) -> bool:
    return source.names == [f"V{j + 1}" for j in range(len(source.names))]


def _numeric(source: Source) -> list[str]:
    numbers = (name for j, name in enumerate(source.names) if source.kind(j) is Kind.NUMBER)
    return [name for name in numbers if name not in source.row_names]


def _on_one_scale(full: Source, subset: Source, partner: Mapping[str, str]) -> tuple[Table, Table]:
    if pair := full.beside(subset, partner):
        return pair
    back = subset.beside(full, {theirs: ours for ours, theirs in partner.items()})
    return (back[1], back[0]) if back else (full, subset)
