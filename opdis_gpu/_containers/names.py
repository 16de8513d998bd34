"""Finding columns by the names that the caller gives."""

import difflib
from collections.abc import Collection, Hashable, Iterable, Sequence
from itertools import compress
from typing import Any

import numpy as np

from .table import Table


def is_name(value: Any) -> bool:
    """Whether this is one column's name, rather than a sequence."""
    return isinstance(value, str | int | np.integer)


def no_such(kind: str, name: Hashable, names: Sequence[Hashable]) -> ValueError:
    if isinstance(names, range):
        return ValueError(
            f"There is no {kind} {name!r}. An array's columns go by position, "
            f"here from 0 to {len(names) - 1}."
        )
    folded = {str(other).casefold(): other for other in names}
    close = difflib.get_close_matches(str(name).casefold(), folded, n=1)
    guess = f" Did you mean {folded[close[0]]!r}?" if close else ""
    listed = ", ".join(map(repr, names[:12])) + ", ..." * (len(names) > 12)
    known = f"The {kind}s are {listed}." if names else f"The data have no {kind}s."
    return ValueError(f"There is no {kind} {name!r}.{guess} {known}")


def position_of(table: Table, name: Hashable) -> int:
    return _positions(table, [name])[0]


def _positions(table: Table, names: Iterable[Hashable], kind: str = "column") -> list[int]:
    places: dict[Hashable, list[int]] = {}
    for j, name in enumerate(table.names):
        places.setdefault(name, []).append(j)
    positions = []
    for name in names:
        if not isinstance(name, Hashable) or name not in places:
            raise no_such(kind, name, table.names)
        if len(places[name]) > 1:
            raise ValueError(
                f"{len(places[name])} {kind}s are named {name!r}. Give each its own name."
            )
        positions += places[name]
    return positions


def label_names(table: Table) -> Sequence[Hashable]:
    return table.annotations.names


def labels_of(table: Table, name: Hashable) -> Any:
    """The labels in a class column, as something that `pandas.Series` accepts."""
    source = table.annotations
    return source.labels(*_positions(source, [name], "column" if source is table else "obs column"))


def numeric_columns(
    table: Table, wanted: Any = None, but: Collection[Hashable] = ()
) -> tuple[list[int], dict[Hashable, str]]:
    """The positions of the columns to compare, and the names of those passed over as text."""
    if wanted is None:
        classes = set(but) if table.annotations is table else set()
        positions = [j for j, name in enumerate(table.names) if name not in classes]
    else:
        positions = list(dict.fromkeys(_positions(table, _listed(table, wanted))))
    is_numeric = {j: table.is_numeric(j) for j in positions}
    text = {table.names[j]: "not numeric" for j in positions if not is_numeric[j]}
    if text and wanted is not None:
        raise ValueError(
            f"Column {next(iter(text))!r} is not numeric. Convert it to numbers, or leave it out."
        )
    numeric = [j for j in positions if is_numeric[j]]
    if not numeric:
        raise ValueError(
            "There is no numeric column to compare. Pass at least one besides the class column, "
            "and convert numbers that are stored as text."
        )
    table.expect(numeric)
    return numeric, text


def _listed(table: Table, wanted: Any) -> list[Hashable]:
    """Names, from one name, several, or one boolean for each column."""
    names = [wanted] if is_name(wanted) else list(wanted)
    # True equals 1, so a mask would otherwise pass for an array's columns 0 and 1.
    if not (names and all(isinstance(name, bool | np.bool_) for name in names)):
        return names
    if len(names) != len(table.names):
        raise ValueError(
            f"columns holds {len(names):,} booleans, but the data have {len(table.names):,} "
            "columns. Pass one for each column, or the columns' names."
        )
    return list(compress(table.names, names))
