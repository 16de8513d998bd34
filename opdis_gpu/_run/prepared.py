"""A job's columns, read and sorted once for the search, refinement and the baseline."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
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
    skipped: list[dict[Hashable, str]]

    @cached_property
    def homes(self) -> dict[int, tuple[Block, int]]:
        """The block that holds each of the table's columns, and its place there."""
        blocks = self.problem.scorer.blocks
        return {j: (b, i) for b in blocks for i, j in enumerate(self.columns[b.columns].tolist())}

    def cells(self, columns: Iterable[int], parts: slice) -> Iterator[tuple[int, int, Cells]]:
        """A part's place, a column and its cells, wherever one of them compares one of these."""
        wanted: dict[Block, dict[int, int]] = {}
        for j in filter(self.homes.__contains__, columns):
            block, i = self.homes[j]
            wanted.setdefault(block, {})[i] = j
        for block, own in wanted.items():
            found = block.grid.columns([*own], parts)
            counted = self.counted[parts][:, block.columns[[*own]]].tolist()
            for place, (each, flags) in enumerate(zip(found, counted, strict=True), parts.start):
                pairs = compress(zip(own.values(), each, strict=True), flags)
                yield from ((place, j, cells) for j, cells in pairs)

    def distances(self, part: int, rows: Ints, columns: Sequence[int], workers: Workers) -> Floats:
        """Shape (samples, columns), on the host."""
        blocks = list(dict.fromkeys(self.homes[j][0] for j in columns))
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


class _Building:
    """A stack, whose columns threads add in any order."""

    def __init__(self, stack: Stack, n_columns: int, xp: ModuleType, for_card: bool) -> None:
        strata = stack.draws.strata
        self.stack, self.xp = stack, xp
        self.check = ColumnCheck(strata, n_columns, xp)
        self.rows = None if stack.rows is None else xp.asarray(stack.rows)
        self.width = block_width(len(stack.parts), strata.n_rows, for_card)
        self.blocks: list[Block] = []
        self.reasons: list[tuple[int, int, str]] = []  # the part's place, the column, and why

    def own(self, columns: list[int], values: Array) -> tuple[list[int], Array]:
        """Those that some part compares, and their values as (parts, columns, rows)."""
        if self.rows is not None:
            values = values.take(self.rows, axis=1).swapaxes(0, 1)
        width, n_rows = len(columns), values.shape[-1]
        lanes = values.reshape(-1, n_rows)
        found, values = self.check(lanes), lanes.reshape(-1, width, n_rows)
        if not found:
            return columns, values
        self.reasons += [(i // width, columns[i % width], why) for i, why in found.items()]
        skipped = np.isin(np.arange(len(lanes)), [*found]).reshape(-1, width)
        (kept,) = np.nonzero(~skipped.all(axis=0))
        values = values.take(self.xp.asarray(kept), axis=1)
        values[self.xp.asarray(skipped[:, kept])] = 0
        return [columns[i] for i in kept], values

    def finished(self, names: Sequence[Hashable]) -> Ready:
        blocks = sorted(self.blocks, key=lambda block: block.columns[0])
        columns = np.sort(np.concatenate([np.zeros(0, np.int64), *(b.columns for b in blocks)]))
        places = {j: place for place, j in enumerate(columns.tolist())}
        counted = np.ones((len(self.stack.parts), columns.size), dtype=bool)
        skipped: list[dict[Hashable, str]] = [{} for _ in self.stack.parts]
        for i, j, why in sorted(self.reasons):
            skipped[i][names[j]] = why
            if j in places:
                counted[i, places[j]] = False
        scorer = Scorer([replace(b, columns=columns.searchsorted(b.columns)) for b in blocks])
        return Ready(self.stack, Problem(self.stack.draws, scorer), columns, counted, skipped)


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
        def add(each: _Building, some: list[int], values: Array, labels: bool) -> None:
            for at in range(0, len(some), each.width):
                kept, own = each.own(some[at : at + each.width], values[at : at + each.width])
                if kept:
                    how = statistic, each.stack.draws.strata.size, standardize, labels, for_card
                    each.blocks.extend(make_blocks(own, kept, table.names, *how))

        def prepare(together: Sequence[int]) -> None:
            for labels in (False, True):
                own = [j for j in together if (table.kind(j) is Kind.CATEGORY) == labels]
                for some, values in side_by_side({j: put(table.column(j)) for j in own}):
                    for each in building:
                        add(each, some, values, labels)

        building = [_Building(stack, len(columns), xp, for_card) for stack in stacks]
        width = max(1, min(max(each.width for each in building), READ_CELLS // table.n_rows))
        chunks = [columns[at : at + width] for at in range(0, len(columns), width)]
        table.expect(columns)
        workers.for_columns_of(width * table.n_rows // len(stacks)).map(prepare, chunks)
        self.ready = [each.finished(table.names) for each in building]
        # Each part's stack, and its place there.
        self.places = {p: (r, i) for r in self.ready for i, p in enumerate(r.stack.parts)}

    @cached_property
    def compared(self) -> list[Compared]:
        places = map(self.places.__getitem__, range(len(self.places)))
        return [Compared(r.columns[r.counted[i]].tolist(), r.skipped[i]) for r, i in places]
