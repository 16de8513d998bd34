"""Cutting the columns of a presampled table into cells, in one scan of all its rows.

Each column is cut at some knots: the sample's values, and quantiles of the presample. A batch is
sorted and counted at the knots, and gives up the values of the samples' rows.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from .._core.arrays import Ints, rows_by_class, to_host
from .._core.jit import exact_kernel
from .._run.selection import Selection, Subset
from .._table import Kind, Table, kinds
from .._table.table import rows_within
from .distances import Binned, SampleRows, Values, knots_of, spread

STRIDE = 16

Codes: TypeAlias = dict[int, dict[Hashable, int]]  # for each column of categories
# For each column: the running counts at each subset's knots, and the wanted rows' values by batch.
Found: TypeAlias = dict[int, tuple[list[Ints], list[Values]]]


def scanned(
    selection: Selection, subsets: Sequence[Subset], columns: list[int], samples: SampleRows
) -> Callable[[int], Binned]:
    """Scan all rows, and return a function that gives a column's cells."""
    table, whole = selection.compared, selection.population
    assert whole and selection.positions is not None  # noqa: PT018
    positions, subset_of_class = selection.positions[samples.rows], None
    if samples.subset_of_row is None:
        # A presample has the sample's class shares, which plain random samples must not.
        rng = np.random.default_rng(selection.seed)
        for line in positions[1:]:
            line[:] = rng.choice(whole.n_rows, line.size, replace=False)
    else:
        subset_of_class = np.full(whole.counts.size, len(subsets))
        subset_of_class[selection.class_of_row] = samples.subset_of_row
    codes = {
        j: {label: c for c, label in enumerate(kinds.numbered(table.labels(j))[1])}
        for j in columns
        if table.kind(j) is Kind.CATEGORY
    }
    knots = {}
    for j in columns:
        column = _read(table, j, codes)
        knots[j] = [
            np.arange(len(codes[j]) + 1.0) if j in codes else knots_of(column[s.among], s.rows)
            for s in subsets
        ]
    wanted = np.sort(positions, axis=None)
    count = partial(_count, knots, codes, subset_of_class, wanted)
    found = whole.total(count, _add, "measured", classes=subset_of_class is not None)
    places = samples.split(wanted.searchsorted(positions))

    def cut(j: int) -> Binned:
        totals, batches = found[j]
        sampled = map(np.sort, map(np.concatenate(batches).take, places))
        between = (np.diff(each, prepend=0) for each in totals)
        counts, cells = zip(*map(spread, knots[j], between, sampled), strict=True)
        ends = np.cumsum([0, *map(len, counts)])
        return Binned(np.hstack(counts), ends[1:] - 1, np.hstack(cells) + samples.each(ends[:-1]))

    return cut


def _read(table: Table, j: int, codes: Codes) -> Values:
    """A column as floats. Labels get their `codes`, and those that have none share the next."""
    if j in codes:
        of_row, labels = kinds.numbered(table.labels(j))
        return np.array([codes[j].get(x, len(codes[j])) for x in labels], np.float32)[of_row]
    column = to_host(table.column(j))
    return column if column.dtype == np.float32 else column.astype(np.float64, copy=False)


def _count(
    knots: dict[int, list[Values]],
    codes: Codes,
    subset_of_class: Ints | None,
    wanted: Ints,
    batch: Table,
    class_of_row: Ints,
    start: int,
) -> Found:
    """Count one batch, whose first row is at `start` in the table."""
    rows = rows_within(wanted, start, batch.n_rows)
    members: Sequence[Ints | slice] = [slice(None)]
    if subset_of_class is not None:
        of_row = subset_of_class[class_of_row]
        members = rows_by_class(of_row, np.bincount(of_row, minlength=subset_of_class.max() + 1))
    found = {}
    batch.expect([*knots])
    for j, own in knots.items():
        column = _read(batch, j, codes)
        found[j] = [*map(_totals, (column[some] for some in members), own)], [column[rows]]
    return found


def _add(found: Found, more: Found) -> Found:
    for j, (totals, values) in found.items():
        totals[:] = map(np.add, totals, more[j][0])
        values += more[j][1]
    return found


def _totals(values: Values, knots: Values) -> Ints:
    """How many values lie below each knot and up to it, and last, how many are present."""
    ordered = np.append(values, np.full(STRIDE, np.nan, knots.dtype))
    ordered[: values.size].sort()
    totals = np.empty(2 * knots.size + 1, dtype=np.int64)
    _merge(ordered, knots.astype(ordered.dtype, copy=False), totals)
    totals[-1] = ordered.searchsorted(ordered[-1])
    return totals


@exact_kernel
def _merge(ordered: Values, knots: Values, totals: Ints) -> None:
    """Fill in `_totals`, faster than `searchsorted`. `ordered` ends in STRIDE NaNs."""
    at = np.uint64(0)
    for k in range(knots.size):
        passed = STRIDE
        while passed == STRIDE:
            passed = 0
            for i in range(STRIDE):  # a count, since a branch would be mispredicted
                passed += ordered[at + np.uint64(i)] < knots[k]
            at += np.uint64(passed)
        totals[2 * k] = at
        while ordered[at] == knots[k]:
            at += np.uint64(1)
        totals[2 * k + 1] = at
