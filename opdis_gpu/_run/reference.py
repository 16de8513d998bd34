"""A reference table beside the data: the columns and classes that they share, and both as one."""

from itertools import compress

import numpy as np

from .._core import machine
from .._core.arrays import Ints, to_host
from .._core.messages import label_as_typed, option, quoted
from .._table import Choice, Concat, InMemoryTable, Pick, Table, View, as_table, reordered
from .._table.alignment import find_columns, label_places
from .._table.classes import Classes, classes_from
from .options import Options

OTHER_LABELS = "(not in the data)"
CELL_BYTES = 32


def shared_columns(choice: Choice, options: Options) -> Choice:
    """Narrow the compared columns to those that the reference has. It must have any named ones."""
    compared, picks = choice.table, choice.table.picks or ()
    if not options.reference.n_rows:
        raise ValueError("The reference has no rows. Pass a table with at least one.")
    least = min(len(picks), options.classes is None) if options.columns is None else len(picks)
    found = {*find_columns(compared, compared, options.reference, least, "reference")[0]}
    absent = {pick.name: "not in the reference" for j, pick in enumerate(picks) if j not in found}
    return Choice(View(compared.base, [picks[j] for j in sorted(found)]), choice.skipped | absent)


def reference_classes(reference: Table, classes: Classes) -> tuple[Ints, list[str]]:
    """Give each of the reference's rows its class in the data, or else -1, with a note on those."""
    if classes.factors and not {*(classes.columns or [None])} <= {*reference.annotations.names}:
        raise ValueError(
            f"With a reference, {option('classes')} must name columns that both tables have, "
            "since the classes follow the reference's shares."
        )
    theirs = classes_from(reordered(reference.annotations, classes.columns), reference.n_rows)
    places = label_places(classes.labels, theirs.labels)
    of_row = np.nan_to_num(places, nan=-1).astype(np.int64)[theirs.of_row]
    lacking = quoted([*map(label_as_typed, compress(theirs.labels, np.isnan(places)))])
    if of_row.max() < 0:
        raise ValueError(f"The data have none of the reference's classes, which are {lacking}.")
    note = (
        f"The data cannot reach the reference's classes {lacking}, of which they have no row. "
        f"Those {np.sum(of_row < 0):,} of its {of_row.size:,} rows were left out."
    )
    return of_row, [note] * bool(lacking)


def with_reference(compared: View, held: Table, reference: Table, rows: Ints) -> Table:
    """Put these rows of the reference below `held`, which is `compared` in memory."""
    import pandas as pd

    cells = reference.n_rows * len(held.names)
    machine.require_memory(CELL_BYTES * cells, "Take a plain sample of the reference first.")
    found, read = find_columns(compared, held, reference, 0, "reference")
    columns = {}
    for j in found:
        values, labels = read(j)
        values = values[held.n_rows + rows]
        if labels is not None:
            values = pd.Series([*labels, OTHER_LABELS], dtype=object).array[values.astype(int)]
        elif to_host(held.column(j)).dtype == np.float32:  # or ties would not be ties
            values = values.astype(np.float32)
        columns[j] = values
    frame = as_table(pd.DataFrame(columns, pd.RangeIndex(rows.size), copy=False))
    theirs = View(frame, [*map(Pick, held.names, found)], kind=held.kind)
    theirs.filled, theirs.aliases = reference.filled, held.aliases
    return InMemoryTable(Concat([held, InMemoryTable(theirs)]))
