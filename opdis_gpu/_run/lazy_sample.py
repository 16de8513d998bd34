"""The chosen rows of a lazy table, which take one more pass over it."""

import operator
from collections import Counter
from functools import partial
from typing import Any

import numpy as np

from .._core.arrays import Ints, to_host
from .._table import Kind, Table, as_table
from .._table.lazy import LazyTable
from .._table.table import rows_within
from .options import Options
from .result import Result
from .scans import Scans


def fetch(table: LazyTable, result: Result, options: Options) -> None:
    """Fill in `result.reduced`, on the cluster if there is one, and check it."""
    if options.client is not None:
        work = partial(_taken, result.indices)
        pieces = Scans(table, options).total(range(len(table.names)), work, operator.iadd, "taken")
        vars(result)["reduced"] = table.joined(pieces)
    _require_same(as_table(result.reduced), result._job.table.subset(result._in_job))


def _taken(rows: Ints, batch: Table, start: int) -> list[Any]:
    own = rows_within(rows, start, batch.n_rows)
    return [batch.take(own)] if own.size else []


def _require_same(taken: Table, searched: Table) -> None:
    """Rows are taken by position, which a query that has no fixed order makes meaningless."""
    repeats = Counter(taken.names)
    places = {name: j for j, name in enumerate(taken.names) if repeats[name] == 1}
    for j, name in enumerate(searched.names):
        if name not in places or searched.kind(j) not in (Kind.NUMBER, Kind.CATEGORY):
            continue
        ours, theirs = to_host(searched.column(j)), to_host(taken.column(places[name]))
        # A query's sums may differ in their last bits from one run to the next.
        if ours.shape != theirs.shape or not np.allclose(ours, theirs, 1e-5, 0, equal_nan=True):
            raise ValueError(
                "The data gave other rows, or another order, when they were read again. "
                "Sort them by a unique key, or write them to Parquet first."
            )
