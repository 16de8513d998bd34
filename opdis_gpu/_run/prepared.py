"""A job's columns, read and sorted once for the search, refinement and the baseline."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Array, Floats, Ints, to_host
from .._core.columns import ColumnCheck
from .._core.draws import Draws
from .._core.grid import Cells
from .._core.samples import DrawnSamples
from .._core.scorer import Block, Scorer, block_width, make_blocks, side_by_side
from .._core.search import Problem
from .._core.statistics import Statistic
from .._core.workers import Workers
from .._table import Kind, Table
from .plan import Part

STACK_BELOW_ROWS = 2**12  # a larger part outweighs its own calls
STACK_ROWS = 2**16
READ_CELLS = 2**22  # columns are read together, for the sake of small parts, up to this


class Stack(NamedTuple):
    """Parts that differ only in their rows and seeds, and so are searched as one."""

    parts: list[int]
    rows: Ints | None  # (parts, rows); None for the whole table
    draws: Draws


def stacks_of(parts: Sequence[Part]) -> list[Stack]:
    alike: dict[Hashable, list[int]] = {}
    for p, part in enumerate(parts):
        strata = part.strata
        small = strata.counts.size == 1 and strata.n_rows < STACK_BELOW_ROWS
        alike.setdefault((strata.n_rows, strata.size) if small else p, []).append(p)
    stacks = []
    for numbers in alike.values():
        first = parts[numbers[0]]
        most = max(1, STACK_ROWS // first.strata.n_rows)
        for start in range(0, len(numbers), most):
            own = numbers[start : start + most]
            rows = None if isinstance(first.rows, slice) else np.array([parts[p].rows for p in own])
            stacks.append(Stack(own, rows, Draws(first.strata, [parts[p].seed for p in own])))
    return stacks


@dataclass(frozen=True)
class Compared:
    """Which of a job's columns count in one of its parts."""

    columns: list[int]
    skipped: dict[Hashable, str]


@dataclass(frozen=True)
class Ready:
    """A stack with its grids. A column that only some parts compare is constant in the others."""

    stack: Stack
    problem: Problem
    columns: Ints  # the table's column for each of the problem's, ascending
    counted: NDArray[np.bool_]  # (parts, columns)

    @cached_property
    def homes(self) -> dict[int, tuple[Block, int]]:
        """The block that holds each of the table's columns, and its place there."""
        blocks = self.problem.scorer.blocks
        return {j: (b, i) for b in blocks for i, j in enumerate(self.columns[b.columns].tolist())}

    def cells(self, j: int, parts: slice) -> list[Cells]:
        block, i = self.homes[j]
        return block.grid.column(i, parts)

    def distances(self, part: int, rows: Ints, columns: Sequence[int], workers: Workers) -> Floats:
        """Shape (samples, columns), on the host."""
        blocks = list(
            {id(block): block for block, _ in map(self.homes.__getitem__, columns)}.values()
        )
        found = np.empty((len(rows), self.columns.size))
        strata = self.stack.draws.strata

        def score(batch: slice) -> None:
            own = rows[batch]
            parts = np.full(len(own), part) if len(self.stack.parts) > 1 else None
            samples = DrawnSamples(own, strata.n_rows, parts)
            shared = workers.for_columns_of(strata.n_rows)
            for block, each in zip(blocks, shared.map(lambda b: b(samples), blocks), strict=True):
                found[batch, block.columns] = each

        if blocks:
            Workers(1).in_batches(score, len(rows), self.problem.bytes_per_trial)
        return found[:, self.columns.searchsorted(columns)]


class Prepared:
    """`put` brings a column to the device that is to hold the grids, as an array of `xp`.

    `for_card` says that a card will score them, wherever they are built.
    """

    def __init__(
        self,
        table: Table,
        columns: Sequence[int],
        stacks: Sequence[Stack],
        statistic: Statistic,
        standardize: bool,
        workers: Workers,
        put: Callable[[Array], Array] = to_host,
        xp: ModuleType = np,
        for_card: bool = False,
    ) -> None:
        checks = [ColumnCheck(stack.draws.strata, len(columns), xp) for stack in stacks]
        rows = [None if stack.rows is None else xp.asarray(stack.rows) for stack in stacks]
        widths = [block_width(len(s.parts), s.draws.strata.n_rows, for_card) for s in stacks]
        blocks: list[list[Block]] = [[] for _ in stacks]
        reasons: list[list[tuple[int, int, str]]] = [[] for _ in stacks]  # part, column, why

        def add(s: int, some: list[int], values: Array, labels: bool) -> None:
            values = (
                values[None] if rows[s] is None else values.take(rows[s], axis=1).swapaxes(0, 1)
            )
            lanes = values.reshape(-1, values.shape[2])
            if found := checks[s](lanes):
                reasons[s] += [(i // len(some), some[i % len(some)], r) for i, r in found.items()]
                skipped = np.isin(np.arange(len(lanes)), [*found]).reshape(-1, len(some))
                (kept,) = np.nonzero(~skipped.all(axis=0))
                if not kept.size:
                    return
                values, some = values.take(xp.asarray(kept), axis=1), [some[i] for i in kept]
                values[xp.asarray(skipped[:, kept])] = 0
            else:
                values = lanes.reshape(values.shape)  # which are in order already
            size = stacks[s].draws.strata.size
            blocks[s] += make_blocks(
                values, some, table.names, statistic, size, standardize, labels, for_card
            )

        def prepare(together: Sequence[int]) -> None:
            for labels in (False, True):
                own = [j for j in together if (table.kind(j) is Kind.CATEGORY) == labels]
                for some, values in side_by_side({j: put(table.column(j)) for j in own}):
                    for s, width in enumerate(widths):
                        for at in range(0, len(some), width):
                            add(s, some[at : at + width], values[at : at + width], labels)

        table.expect(columns)
        width = max(widths) if len(stacks) == 1 else min(max(widths), READ_CELLS // table.n_rows)
        chunks = [columns[at : at + max(1, width)] for at in range(0, len(columns), max(1, width))]
        workers.for_columns_of(max(1, width) * table.n_rows // len(stacks)).map(prepare, chunks)

        self.ready = list(map(_ready, stacks, blocks, reasons))
        compared = {}
        self.places: dict[int, tuple[Ready, int]] = {}  # each part's stack, and its place there
        for ready, found in zip(self.ready, reasons, strict=True):
            skipped: list[dict[Hashable, str]] = [{} for _ in ready.stack.parts]
            for i, j, why in sorted(found):
                skipped[i][table.names[j]] = why
            for i, p in enumerate(ready.stack.parts):
                compared[p] = Compared(ready.columns[ready.counted[i]].tolist(), skipped[i])
                self.places[p] = ready, i
        self.compared = [compared[p] for p in range(len(compared))]


def _ready(stack: Stack, blocks: list[Block], reasons: list[tuple[int, int, str]]) -> Ready:
    blocks.sort(key=lambda block: block.columns[0])  # threads added them in any order
    columns = np.sort(np.concatenate([np.zeros(0, np.int64), *(b.columns for b in blocks)]))
    counted = np.ones((len(stack.parts), columns.size), dtype=bool)
    if reasons:
        parts, skipped = np.array([reason[:2] for reason in reasons]).T
        among = np.isin(skipped, columns)
        counted[parts[among], columns.searchsorted(skipped[among])] = False
    scorer = Scorer([replace(b, columns=columns.searchsorted(b.columns)) for b in blocks])
    return Ready(stack, Problem(stack.draws, scorer), columns, counted)
