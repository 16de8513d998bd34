"""Which columns can tell samples apart, and how far a few samples are from the data in them."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np

from .._core.arrays import Array, Floats, Ints, near, to_host
from .._core.draws import DrawnSamples, Strata
from .._core.machine import Workers
from .._core.scorer import NO_DRAW_MATTERS, ColumnCheck, block_width, make_blocks, side_by_side
from .._core.statistics import STATISTICS, Pair, Statistic
from .._table import Kind, Table, View
from .._table.table import slices

LONG = 2**17  # rows; a longer column is not sorted for `ad`
KNOTS, TAIL_KNOTS = 4096, 8


def rows_of(table: Table, rows: Ints | slice) -> Table:
    """View a target's rows as a table."""
    return table if isinstance(rows, slice) else View(table, rows=rows)


def usable_columns(
    table: Table, columns: Sequence[int], strata: Strata
) -> tuple[list[int], dict[Hashable, str]]:
    """Find the columns that vary and have enough values, and say why each other one is skipped."""
    check = ColumnCheck(strata, len(columns))
    reasons: dict[int, str] = {}
    for chunk in _chunks(table, columns):
        for own, values, _ in matrices(table, chunk, lambda column: column):
            reasons |= {own[i]: why for i, why in check(values).items()}
    skipped = {table.names[j]: why for j, why in sorted(reasons.items())}
    return [j for j in columns if j not in reasons], skipped


def unimportant_columns(table: Table, class_of_row: Ints) -> list[int]:
    """Find the columns that `pca_importance` leaves out.

    A column that only repeats the classes takes no part in the PCA, nor does one of labels.
    """
    from .._core.importance import important_columns

    counts, each = np.bincount(class_of_row).clip(1), range(len(table.names))
    check = ColumnCheck(Strata(class_of_row, counts, counts), len(each))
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
    is_long = (
        statistic.name == "ad" and mass is None and table.n_rows > max(LONG, 8 * rows.shape[1])
    )

    def score(chunk: Sequence[int]) -> None:
        if is_long and table.kind(j := chunk[0]) is not Kind.CATEGORY:
            found[:, j] = [*_ad_unsorted(table.column(j), rows, standardize)]
            return
        for own, values, labels in matrices(table, chunk):
            how = statistic, rows.shape[1], standardize, labels
            (block,) = make_blocks(
                values[None], own, table.names, *how, few_samples=True, mass=mass
            )
            found[:, own] = block(samples)

    with Workers(threads) as workers:
        workers.for_columns_of(table.n_rows, table.gpu).map(
            score, _chunks(table, columns, len(rows))
        )
    return found[:, columns]


def _ad_unsorted(column: Array, rows: Ints, standardize: bool) -> Iterator[float]:
    """Score each line of `rows` by `ad`, from the column's counts at some values and between them.

    Those knots are the samples' values, a few thousand others, and all in the far tails. Rows
    between two are taken to have no ties, and two-point Gauss quadrature sums their terms.
    """
    from .._core.bins import as_floats, counts_at, spread_rows  # which loads Numba

    values = as_floats(column)
    read = to_host(values.take(near(np.append(rows, spread_rows(values.size, KNOTS)), values)))
    *samples, others = (
        np.sort(each[~np.isnan(each)]) for each in np.split(read, np.cumsum([*map(len, rows)]))
    )
    known = np.sort(np.concatenate([*samples, others, [-math.inf]]), kind="stable")  # which merges
    low, high = known.take([TAIL_KNOTS, known.size - 1 - TAIL_KNOTS], mode="clip")
    tails = to_host(values[(values < low) | (values > high)])
    knots = np.sort(np.append(known, tails), kind="stable")
    knots = knots[np.append(knots[1:] != knots[:-1], True)]
    counts = np.append(counts_at(values, knots), 0)
    (between, at), (below, up_to) = counts.reshape(-1, 2).T, np.cumsum(counts).reshape(-1, 2).T
    middle, offset = below - (between - 1) / 2, np.sqrt(np.maximum(between**2 - 1, 0) / 12)
    data = np.concatenate([middle - offset, middle + offset, up_to])
    for sample in samples:
        sampled = np.append(sample.searchsorted(knots, "right"), sample.size)
        before = np.append(0, sampled[:-1])
        totals = np.concatenate([before, before, sampled])
        weights = np.concatenate([between / 2, between / 2, at + sampled - before])
        n, m = np.array([[up_to[-1]], [sample.size]], dtype=np.float64).clip(1)
        score = STATISTICS["ad"].formula(Pair(data, totals, n, m, None, None, weights))
        yield float(score * (values.size / n[0] if standardize else 1)) if sample.size else math.inf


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
