"""Finding the data's columns in other files: those of a subset, or of a reference."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._core.messages import option, quoted
from .._io.reader import Notes, Reader
from .._table import Concat, Finder, Kind, Pick, Table, View, folded, reordered
from .inputs import LISTED, Input, using


def reference_table(files: Sequence[Input], data: Input) -> Table:
    """Pool a reference's files, with the names and on the scale of an input.

    Where a channel has another marker than in the input, the marker decides.
    """
    ours, pieces = data.reader, []
    for file in files:
        theirs = file.reader
        if ours.is_rescaled != theirs.is_rescaled:
            raise ValueError(
                f"Of {data.path} and {file.path}, only one is an FCS file, whose values are "
                "compensated and transformed. Give both as FCS, or compare linear values with "
                f"{option('raw', True)}."
            )
        with using([file]):
            partners: dict[str, Any] = partners_of(ours, theirs, file.notes)
        for marker, name in ours.aliases.items():
            headings = (each.headings.get(str(name)) for each in (ours, theirs))
            if len({*map(folded, filter(None, headings))}) > 1:
                partners[str(name)] = theirs.aliases.get(marker)
        table = theirs.as_exported().table if data.reading.raw else theirs.table
        pieces.append(renamed(table, partners, data))
    return stacked(pieces)


def stacked(pieces: Sequence[Table]) -> Table:
    """Put tables one below the other, with the columns that all have."""
    shared = set.intersection(*({*each.names} for each in pieces))
    names = [name for name in pieces[0].names if name in shared]
    return Concat([reordered(each, names) for each in pieces])


def renamed(subset: Table, partners: Mapping[str, Any], file: Input) -> Table:
    """Return those of the subset's columns and annotations that the file has, by its names."""
    names: Any = [*file.reader.names, *file.reader.table.annotations.names, *file.added, *file.tags]
    flat = reordered(subset, dict.fromkeys([*subset.names, *subset.annotations.names]))
    finder = Finder.of(flat)
    found = {name: finder.one(partners.get(name, name.removesuffix(LISTED))) for name in names}
    return View(flat, [Pick(name, j) for name, j in found.items() if j is not None])


def partners_of(full: Reader, subset: Reader, notes: Notes) -> dict[str, str]:
    """Return the subset's name for each column, found by name, by marker or else by position."""
    ours, theirs = _numeric(full), _numeric(subset)
    if _is_nameless(full) != _is_nameless(subset) and len(ours) == len(theirs):
        notes.append("One file has no column names, so numbers were matched by position.")
        return dict(zip(ours, theirs, strict=True))
    # FlowJo exports a channel as "FITC-A :: CD4".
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
