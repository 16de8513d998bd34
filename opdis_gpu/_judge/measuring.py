"""Measuring some samples in every column of a table in memory, by the cheapest way to its cells."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np

from .._core.arrays import Floats, Ints, to_host
from .._core.grid import cells_of
from .._core.workers import Workers
from .._run.job import Job
from .._run.result import Result
from .._table import Kind, Table
from .marginal import Counted, by_value, distances

CHUNK_CELLS = 2**21  # that a thread takes at once
LONG = 2**18  # rows; a column that has no grid is then cut more coarsely

# Gives some columns in each piece that compares them, by the piece's number and the column's.
Counting: TypeAlias = Callable[[Sequence[int]], dict[tuple[int, int], Counted]]


@contextmanager
def grids(result: Result) -> Iterator[None]:
    """Within this the search's grids are at hand, rebuilt once if the result had let them go."""
    job = result._job
    if job.is_prepared or not result.n_trials:
        yield
        return
    job.prepared(result._threads)
    try:
        yield
    finally:
        job.release()


def from_grids(job: Job, parts: Sequence[int], samples: Sequence[Ints]) -> Counting:
    """`parts` are the numbers that the pieces have in the job."""
    piece = {part: p for p, part in enumerate(parts)}

    def counted(columns: Sequence[int]) -> dict[tuple[int, int], Counted]:
        labelled = {j: job.table.kind(j) is Kind.CATEGORY for j in columns}
        return {
            (p, j): Counted(cells.totals, cells.of_row.take(samples[p]), labelled[j])
            for (part, j), cells in job.cells_by_part(columns).items()
            if (p := piece.get(part)) is not None
        }

    return counted


def from_values(
    table: Table,
    members: Sequence[Ints | slice],
    samples: Sequence[Ints],
    weights: Sequence[Floats],
) -> Counting:
    """Each piece stands for its `members`. `weights` is empty if the samples have none."""

    def counted(columns: Sequence[int]) -> dict[tuple[int, int], Counted]:
        found = {}
        for j in columns:
            whole, labelled = to_host(table.column(j)), table.kind(j) is Kind.CATEGORY
            for p, (own, rows) in enumerate(zip(members, samples, strict=True)):
                column = whole[own]
                if np.isnan(column[0]) and np.isnan(column).all():
                    continue
                if column.size >= LONG and not (labelled or weights):
                    from .scan import in_one_batch  # which loads Numba

                    found[p, j] = in_one_batch(column, rows)
                else:
                    given = weights[p] if weights else None
                    found[p, j] = by_value(column, column[rows], labelled, given)
        return found

    return counted


def ragged(table: Table, samples: Sequence[Ints]) -> Counting:
    """For padded samples, which all stand for the whole table. A column must vary to count."""

    def counted(columns: Sequence[int]) -> dict[tuple[int, int], Counted]:
        found = {}
        for j in columns:
            of_row, totals, _ = cells_of(to_host(table.column(j)))
            if totals.size > 1 and totals[0] < totals[-1]:
                of_row = np.append(of_row, totals.size).astype(np.int32)  # NO_ROW is the last
                for p, rows in enumerate(samples):
                    found[p, j] = Counted(totals, of_row[rows], table.kind(j) is Kind.CATEGORY)
        return found

    return counted


def measured(
    table: Table, columns: Sequence[int], counted: Counting, samples: Sequence[Ints], threads: int
) -> Floats:
    """A² and the gaps, as `Baseline` has them."""
    found = np.full((2, len(samples), len(columns), len(samples[0])), np.nan)
    place = {j: i for i, j in enumerate(columns)}

    def measure(some: Sequence[int]) -> None:
        if each := counted(some):
            found[:, [p for p, _ in each], [place[j] for _, j in each]] = distances(each.values())

    table.expect(columns)
    cells = table.n_rows + sum(rows.size for rows in samples)
    step = max(1, min(CHUNK_CELLS // cells, -(-len(columns) // threads)))
    with Workers(threads) as workers:
        chunks = [columns[i : i + step] for i in range(0, len(columns), step)]
        workers.for_columns_of(step * table.n_rows // len(samples)).map(measure, chunks)
    return found
