"""The defaults that a version 1 checkpoint was written under, as explicit settings."""

from collections.abc import Collection, Hashable

import numpy as np

from .._core.arrays import to_host
from .._table import Choice, Concat, Table, View, choose
from .._table.classes import Classes
from .options import Options


def classes_then(classes: Classes) -> Classes:
    """With no factors, each combination of labels is rounded by itself."""
    return classes._replace(factors=[])


def choice_then(table: Table, options: Options, classes: Collection[Hashable]) -> Choice:
    """Every numeric column but, in a file, row names and a Time that runs with the rows."""
    view, skipped = choose(table, options.columns, options.exclude, classes, numeric_only=True)
    if options.columns is not None or not table.from_file:
        return Choice(view, skipped)
    picks = []
    for pick in view.picks or ():
        role = table.role(pick.j)
        if role in ("row names", "time") or _is_clock(table, pick.j):
            skipped[pick.name] = role or "time"
        else:
            picks.append(pick)
    return Choice(View(table, picks), skipped)


def _is_clock(table: Table, j: int) -> bool:
    if str(table.names[j]).casefold() not in ("time", "hdr-t"):
        return False
    while isinstance(table, View) and table.picks is None:
        table = table.base
    parts = table.parts if isinstance(table, Concat) else [table]
    columns = (to_host(part.numbers(j)) for part in parts)
    return any(np.sum(x[1:] >= x[:-1]) >= 0.9 * (x.size - 1) for x in columns)
