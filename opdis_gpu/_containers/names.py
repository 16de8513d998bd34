"""Finding columns by the names that the caller gives."""

import difflib
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np

from .table import Table


def is_name(value: Any) -> bool:
    """Whether this is one column's name, rather than a sequence."""
    return isinstance(value, str | int | np.integer)


def position_of(table: Table, name: Hashable) -> int:
    found = [j for j, other in enumerate(table.names) if other == name]
    if len(found) == 1:
        return found[0]
    if found:
        raise ValueError(f"{len(found)} columns are named {name!r}. Give each its own name.")
    if isinstance(table.names, range):
        raise ValueError(
            f"There is no column {name!r}. An array's columns go by position, "
            f"here from 0 to {len(table.names) - 1}."
        )
    folded = {str(other).casefold(): other for other in table.names}
    close = difflib.get_close_matches(str(name).casefold(), folded, n=1)
    guess = f" Did you mean {folded[close[0]]!r}?" if close else ""
    listed = ", ".join(map(repr, table.names[:12])) + ", ..." * (len(table.names) > 12)
    raise ValueError(f"There is no column {name!r}.{guess} The columns are {listed}.")


def label_names(table: Table) -> Sequence[Hashable]:
    return table.annotations.names


def labels_of(table: Table, name: Hashable) -> Any:
    """The labels in a class column, as something that `pandas.Series` accepts."""
    return table.annotations.labels(position_of(table.annotations, name))


def numeric_columns(
    table: Table, wanted: Any = None, but: Collection[Hashable] = ()
) -> tuple[list[int], dict[Hashable, str]]:
    """The positions of the columns to compare, and the names of those passed over as text."""
    if wanted is None:
        if but is None or isinstance(but, int):  # until _api.py passes names
            but = () if but is None else [table.names[but]]
        classes = set(but) if table.annotations is table else set()
        positions = [j for j, name in enumerate(table.names) if name not in classes]
    else:
        names = [wanted] if is_name(wanted) else wanted
        positions = list(dict.fromkeys(position_of(table, name) for name in names))
    text = {table.names[j]: "not numeric" for j in positions if not table.is_numeric(j)}
    if text and wanted is not None:
        raise ValueError(
            f"Column {next(iter(text))!r} is not numeric. Convert it to numbers, or leave it out."
        )
    numeric = [j for j in positions if table.is_numeric(j)]
    if not numeric:
        raise ValueError(
            "There is no numeric column to compare. Pass at least one besides the class column, "
            "and convert numbers that are stored as text."
        )
    return numeric, text
