"""Which columns can tell samples apart, and how far a few samples are from the data in them."""

from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np

from .._core.arrays import Array, Floats, Ints, to_host
from .._core.draws import DrawnSamples, Strata
from .._core.machine import Workers
from .._core.scorer import NO_DRAW_MATTERS, ColumnCheck, block_width, make_blocks, side_by_side
from .._core.statistics import Statistic
from .._table import Kind, Table, View
from .._table.table import slices


def rows_of(table: Table, rows: Ints | slice) -> Table:
    """View a target's rows as a table."""
    return table if isinstance(rows, slice) else View(table, rows=rows)


def usable_columns(
    table: Table, columns: Sequence[int], strata: Strata
) -> tuple[list[int], dict[Hashable, str]]:
    """Find the columns that vary and have enough values, and say why each other one is skipped."""
    check = ColumnCheck(strata, len(columns), np)
    reasons: dict[int, str] = {}
    for chunk in _chunks(table, columns):
        for own, values, _ in matrices(table, chunk):
            reasons |= {own[i]: why for i, why in check(values).items()}
    skipped = {table.names[j]: why for j, why in sorted(reasons.items())}
    return [j for j in columns if j not in reasons], skipped


def unimportant_columns(table: Table, class_of_row: Ints) -> list[int]:
    """Find the columns that `pca_importance` leaves out.

    A column that only repeats the classes takes no part in the PCA, nor does one of labels.
    """
    from .._core.importance import important_columns

    counts, each = np.bincount(class_of_row).clip(1), range(len(table.names))
    check = ColumnCheck(Strata(class_of_row, counts, counts), len(each), np)
    columns = {j: to_host(table.column(j)) for j in each if table.kind(j) is not Kind.CATEGORY}
    columns = {j: x for j, x in columns.items() if check(x[None]).get(0) not in NO_DRAW_MATTERS}
    important = important_columns([*columns.values()])
    return [j for j, matters in zip(columns, important, strict=True) if not matters]


def distances(
    table: Table,
    columns: Sequence[int],
    rows: Ints,
    statistic: Statistic,
    standardize: bool,
    threads: int,
    mass: Floats | None = None,
) -> Floats:
    """Score samples as the search would. `rows` has shape (samples, size).

    The result has shape (samples, columns), and is infinite where a sample holds no value.
    `mass` is how much each row counts in the data.
    """
    if mass is not None and not mass.all():  # rows with none matter only if they are sampled
        used = np.union1d(np.flatnonzero(mass), rows)
        table, rows, mass = View(table, rows=used), used.searchsorted(rows), mass[used]
    found = np.empty((len(rows), len(table.names)))
    samples = DrawnSamples(rows, table.n_rows)

    def score(chunk: Sequence[int]) -> None:
        for own, values, labels in matrices(table, chunk):
            how = statistic, rows.shape[1], standardize, labels
            (block,) = make_blocks(
                values[None], own, table.names, *how, few_samples=True, mass=mass
            )
            found[:, own] = block(samples)

    with Workers(threads) as workers:
        workers.for_columns_of(table.n_rows).map(score, _chunks(table, columns, len(rows)))
    return found[:, columns]


def _chunks(table: Table, columns: Sequence[int], n_samples: int = 1) -> list[Sequence[int]]:
    """Divide columns into as many as are best handled by one call."""
    return [columns[part] for part in slices(len(columns), block_width(n_samples, table.n_rows))]


def matrices(
    table: Table, columns: Sequence[int], put: Callable[[Array], Array] = to_host
) -> Iterator[tuple[list[int], Array, bool]]:
    """Yield columns of one type: their numbers, their values, and whether those are labels."""
    for labels in (False, True):
        own = [j for j in columns if (table.kind(j) is Kind.CATEGORY) == labels]
        for some, values in side_by_side({j: put(table.column(j)) for j in own}):
            yield some, values, labels
