"""The caller's data behind a result, and the checks that they still hold the chosen rows."""

import operator
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._core.arrays import Ints, fetched, to_host
from .._table import Kind, Table, View, as_table, kinds
from .._table.table import rows_within
from .options import Options
from .scans import Scans
from .selection import Selection, Subset

# How much of the data is looked at again, to notice that they were sorted or changed in place.
PROBED_ROWS, PROBED_COLUMNS = 1024, 32


@dataclass(frozen=True)
class Origin:
    """What a result needs to give the other rows, a summary or a plot later on."""

    table: Table  # the caller's
    selection: Selection
    require_unchanged: Callable[[], None]

    def of_class(self, subset: Subset, c: int) -> "Origin":
        """Narrow this to class `c`. A presampled table's rows of it take a scan, when needed."""
        whole, among = self.selection.population, np.r_[subset.among]
        rows = partial(whole.rows_of, c) if whole else among[among < self.selection.n_candidates]
        selection = replace(self.selection, subsets=[subset])
        return replace(self, table=View(self.table, rows=rows), selection=selection)


def watch(
    table: Table, rows: Ints, compared: Collection[Hashable], read: Callable[[Any], Table]
) -> Callable[[], None]:
    """Return a function that raises an error once these rows of the table have changed.

    It looks at some `compared` columns, if any. `read` makes a table of the caller's container.
    """
    if table.streamed:  # its scans notice a change
        return lambda: None
    probed = rows[:: 1 + rows.size // PROBED_ROWS]
    wanted = set(compared) & set(table.names) or set(table.names)
    columns = [j for j, name in enumerate(table.names) if name in wanted]
    columns = columns[:: 1 + len(columns) // PROBED_COLUMNS]
    before = _fingerprint(read(table.take(probed)), columns)

    def require_unchanged() -> None:
        try:
            same = _fingerprint(read(table.take(probed)), columns) == before
        except (IndexError, KeyError):
            same = False
        if not same:
            raise ValueError(
                "The data were changed in place after the rows were chosen, so the other rows are "
                "no longer known. Use `removed`, `estimate`, the summary and plots first, or pass "
                "a copy."
            )

    return require_unchanged


def _fingerprint(table: Table, columns: Sequence[int]) -> list[int]:
    found = []
    for j in columns:
        if table.kind(j) is Kind.CATEGORY:
            codes, labels = kinds.numbered(table.labels(j))
            found.append(hash((codes.tobytes(), *labels)))
        elif table.kind(j) in (Kind.NUMBER, Kind.ORDERED):
            found.append(hash(fetched(table.column(j)).astype(np.float64).tobytes()))
    return found


def read_lazy_rows(table: Any, rows: Ints, selection: Selection, options: Options) -> Any:
    """Read the chosen rows of a lazy table in one more pass, on the cluster if there is one."""
    if options.client is None:
        taken = table.take(rows)
    else:
        columns, work = range(len(table.names)), partial(_taken, rows)
        taken = table.source.joined(
            Scans(table, options).total(columns, work, operator.iadd, "taken")
        )
    places = rows if selection.positions is None else selection.positions.searchsorted(rows)
    _require_same(as_table(taken), selection.compared.subset(places))
    return taken


def _taken(rows: Ints, batch: Table, start: int) -> list[Any]:
    own = rows_within(rows, start, batch.n_rows)
    return [batch.take(own)] if own.size else []


def _require_same(taken: Table, chosen: Table) -> None:
    """Refuse a query whose rows have no fixed order, since they are taken by position."""
    repeats = Counter(taken.names)
    places = {name: j for j, name in enumerate(taken.names) if repeats[name] == 1}
    for j, name in enumerate(chosen.names):
        if name not in places or chosen.kind(j) not in (Kind.NUMBER, Kind.CATEGORY):
            continue
        ours, theirs = to_host(chosen.column(j)), to_host(taken.column(places[name]))
        # A query's sums may differ in their last bits from one run to the next.
        if ours.shape != theirs.shape or not np.allclose(ours, theirs, 1e-5, 0, equal_nan=True):
            raise ValueError(
                "The data gave other rows, or another order, when they were read again. "
                "Sort them by a unique key, or write them to Parquet first."
            )
