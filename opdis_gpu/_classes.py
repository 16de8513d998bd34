"""The caller's labels, as class numbers in order of first appearance."""

from collections.abc import Hashable, Mapping, Set
from typing import Any, NamedTuple

import numpy as np
from array_api_compat import is_array_api_obj

from ._containers import Table, as_table, is_name, label_names, labels_of
from ._core.arrays import Ints, to_host


class Classes(NamedTuple):
    of_row: Ints
    labels: list[Hashable]  # None for rows with no label; tuples where columns are crossed
    columns: list[Hashable]  # the names of the table's columns that hold them


def classes_in(table: Table, classes: Any) -> Classes:
    """`classes` may also name one or more of the table's columns."""
    if is_name(classes):
        classes = [classes]
    elif not _lists_names(table, classes):
        return classes_from(classes, table.n_rows)
    columns = [labels_of(table, name) for name in classes]
    return _crossed(columns, table.n_rows)._replace(columns=list(classes))


def classes_from(labels: Any, n_rows: int) -> Classes:
    """From one label for each row, or from a frame of label columns."""
    if labels is None:
        return Classes(np.zeros(n_rows, dtype=np.int64), [None], [])
    if not hasattr(labels, "columns"):
        return _numbered(labels, n_rows)
    frame = as_table(labels)
    return _crossed([frame.labels(j) for j in range(len(frame.names))], n_rows)


def _lists_names(table: Table, classes: Any) -> bool:
    """A list as long as the table, or with repeats, is one of labels."""
    return (
        isinstance(classes, list | tuple)
        and len(classes) != table.n_rows
        and all(map(is_name, classes))
        and len(set(classes)) == len(classes)
        and not set(classes).isdisjoint(label_names(table))
    )


def _crossed(columns: list[Any], n_rows: int) -> Classes:
    import pandas as pd

    each = [_numbered(column, n_rows) for column in columns]
    if len(each) < 2:
        return each[0] if each else classes_from(None, n_rows)
    of_row = each[0].of_row
    for other in each[1:]:
        of_row = pd.factorize(of_row * len(other.labels) + other.of_row)[0]
    firsts = np.unique(of_row, return_index=True)[1]
    return Classes(of_row, [tuple(c.labels[c.of_row[row]] for c in each) for row in firsts], [])


def _numbered(classes: Any, n_rows: int) -> Classes:
    import pandas as pd

    if isinstance(classes, str | Mapping | Set) or not hasattr(classes, "__len__"):
        raise TypeError(f"classes must hold one label for each row, not {classes!r:.60}.")
    if is_array_api_obj(classes) and not isinstance(classes, np.ndarray):
        classes = to_host(classes)
    elif type(classes).__module__.startswith(("polars", "pyarrow")):
        classes = as_table(classes).labels(0)  # which keeps integers beside nulls exact
    if getattr(classes, "ndim", 1) != 1:
        raise ValueError(f"classes has shape {classes.shape}. Pass one label for each row, in 1-D.")
    if len(classes) != n_rows:
        raise ValueError(
            f"classes has {len(classes):,} labels, but the data have {n_rows:,} rows. "
            "Pass one label for each row."
        )
    if isinstance(classes, np.ndarray):
        classes = classes.astype(classes.dtype.newbyteorder("="), copy=False)
    of_row, labels = pd.factorize(pd.Series(classes), use_na_sentinel=False)
    return Classes(of_row, [None if pd.isna(x) is True else x for x in labels.tolist()], [])
