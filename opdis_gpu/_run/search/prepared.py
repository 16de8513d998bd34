"""A job's columns, read and sorted once for the search."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._core.arrays import Array, Ints, near, to_host
from ..._core.draws import Draws
from ..._core.machine import Workers
from ..._core.scorer import Block, ColumnCheck, Scorer, block_width, make_blocks
from ..._core.search import Problem
from ..._core.statistics import Statistic
from ..._table import Table
from ..._table.table import slices
from ..plan import Target
from ..scoring import matrices

STACK_BELOW_ROWS = 2**12  # smaller classes are searched together, to save call overhead
STACK_ROWS = 2**16
READ_CELLS = 2**22  # columns are read together, for the sake of small targets, up to this


class Stack(NamedTuple):
    """Targets of one shape, such as small classes, which are searched together."""

    targets: list[int]
    rows: Ints | None  # (targets, rows); None for the whole table
    draws: Draws


def stacks_of(targets: Sequence[Target]) -> list[Stack]:
    alike: dict[Hashable, list[int]] = {}
    for p, target in enumerate(targets):
        strata = target.strata
        small = strata.counts.size == 1 and strata.n_rows < STACK_BELOW_ROWS
        alike.setdefault((strata.n_rows, strata.size) if small else p, []).append(p)
    stacks = []
    for numbers in alike.values():
        first = targets[numbers[0]]
        most = max(1, STACK_ROWS // first.strata.n_rows)
        for start in range(0, len(numbers), most):
            own = numbers[start : start + most]
            rows = (
                None if isinstance(first.rows, slice) else np.array([targets[p].rows for p in own])
            )
            stacks.append(Stack(own, rows, Draws(first.strata, [targets[p].seed for p in own])))
    return stacks


# The columns that count for one target, and why each other one does not.
Compared: TypeAlias = tuple[list[int], dict[Hashable, str]]


@dataclass(frozen=True)
class PreparedStack:
    """A stack with its grids. A column that only some targets compare is constant in the others."""

    stack: Stack
    problem: Problem
    columns: Ints  # the table's column for each of the problem's, ascending
    counted: NDArray[np.bool_]  # (targets, columns)
    skipped: list[dict[Hashable, str]]

    def compared(self) -> list[Compared]:
        own = zip(self.counted, self.skipped, strict=True)
        return [(self.columns[counted].tolist(), skipped) for counted, skipped in own]


class _StackBuilder:
    """Builds a stack's grids, from columns that threads add in any order."""

    def __init__(self, stack: Stack, n_columns: int, for_gpu: bool) -> None:
        strata = stack.draws.strata
        self.stack = stack
        self.check = ColumnCheck(strata, n_columns)
        self.width = block_width(len(stack.targets), strata.n_rows, for_gpu)
        self.blocks: list[Block] = []
        self.reasons: list[tuple[int, int, str]] = []  # the target's place, the column, and why

    def own(self, columns: list[int], values: Array) -> tuple[list[int], Array]:
        """Keep the columns that some target compares, with values as (targets, columns, rows)."""
        if self.stack.rows is not None:
            values = values.take(near(self.stack.rows, values), axis=1).swapaxes(0, 1)
        width, n_rows = len(columns), values.shape[-1]
        lanes = values.reshape(-1, n_rows)
        found, values = self.check(lanes), lanes.reshape(-1, width, n_rows)
        if not found:
            return columns, values
        self.reasons += [(i // width, columns[i % width], why) for i, why in found.items()]
        skipped = np.isin(np.arange(len(lanes)), [*found]).reshape(-1, width)
        (kept,) = np.nonzero(~skipped.all(axis=0))
        values = values.take(near(kept, values), axis=1)
        values[near(skipped[:, kept], values)] = 0
        return [columns[i] for i in kept], values

    def finished(self, names: Sequence[Hashable]) -> PreparedStack:
        blocks = sorted(self.blocks, key=lambda block: block.columns[0])
        columns = np.sort(np.concatenate([np.zeros(0, np.int64), *(b.columns for b in blocks)]))
        places = {j: place for place, j in enumerate(columns.tolist())}
        counted = np.ones((len(self.stack.targets), columns.size), dtype=bool)
        skipped: list[dict[Hashable, str]] = [{} for _ in self.stack.targets]
        for i, j, why in sorted(self.reasons):
            skipped[i][names[j]] = why
            if j in places:
                counted[i, places[j]] = False
        scorer = Scorer([replace(b, columns=columns.searchsorted(b.columns)) for b in blocks])
        return PreparedStack(
            self.stack, Problem(self.stack.draws, scorer), columns, counted, skipped
        )


def prepared_stacks(
    table: Table,
    columns: Sequence[int],
    stacks: Sequence[Stack],
    statistic: Statistic,
    standardize: bool,
    workers: Workers,
    put: Callable[[Array], Array] = to_host,
    for_gpu: bool = False,
) -> list[PreparedStack]:
    """Build the grids of a job's columns, for each of its stacks.

    `put` brings a column to the device that is to hold the grids. `for_gpu` says
    that a GPU will score them, wherever they are built.
    """

    def prepare(together: Sequence[int]) -> None:
        for some, values, labels in matrices(table, together, put):
            for each in building:
                how = statistic, each.stack.draws.strata.size, standardize, labels, for_gpu
                for part in slices(len(some), each.width):
                    kept, own = each.own(some[part], values[part])
                    if kept:
                        each.blocks.extend(make_blocks(own, kept, table.names, *how))

    building = [_StackBuilder(stack, len(columns), for_gpu) for stack in stacks]
    width = max(1, min(max(each.width for each in building), READ_CELLS // table.n_rows))
    chunks = [columns[part] for part in slices(len(columns), width)]
    table.expect(columns)
    workers.for_columns_of(width * table.n_rows // len(stacks)).map(prepare, chunks)
    return [each.finished(table.names) for each in building]
