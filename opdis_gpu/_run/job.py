"""Everything that decides which trial wins, and the grids that are built from it."""

import threading
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from .._core.arrays import Floats, Ints, to_host
from .._core.cuts import Cut, by_rank, by_value
from .._core.grid import Cells, cells_of, cells_of_each
from .._core.statistics import Statistic
from .._core.workers import Workers
from .._table import Kind, Table, View
from .plan import Part
from .prepared import Prepared, Stack, stacks_of

KEPT_CELLS = 2**24  # grids of fewer are worth their memory, if the result is then printed


class _Shared:
    """What a job has built, for itself and for those narrowed from it. It is not pickled."""

    def __init__(self) -> None:
        self.prepared: Prepared | None = None
        self.lock = threading.Lock()
        self.threads = 1

    def __reduce__(self) -> tuple[Any, ...]:
        return _Shared, ()


@dataclass(frozen=True, eq=False)
class Job:
    table: Table
    columns: Sequence[int]
    parts: Sequence[Part]
    statistic: Statistic
    standardize: bool
    trials: range
    exhaustive: bool
    among_others: bool = False  # one of several tables, so a plain draw will do if nothing varies
    # `dataclasses.replace` starts these afresh.
    _shared: _Shared = field(default_factory=_Shared, init=False, repr=False)
    _whole: "Job | None" = field(default=None, init=False, repr=False)
    _first: int = field(default=0, init=False, repr=False)  # the first part's number in the whole

    @property
    def size(self) -> int:
        return sum(part.strata.size for part in self.parts)

    @cached_property
    def stacks(self) -> list[Stack]:
        return stacks_of(self.parts)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "stacks"}

    def table_of(self, part: Part) -> Table:
        return self.table if isinstance(part.rows, slice) else View(self.table, rows=part.rows)

    def where(self, part: Part) -> str:
        """For a message about a part."""
        return "" if isinstance(part.rows, slice) else f" in class {part.classes[0].label!r}"

    def narrowed(self, columns: Sequence[int], part: int | None = None) -> "Job":
        """The job of some compared columns, and perhaps of one part. It shares the grids."""
        job = copy(self)
        vars(job).update(columns=columns, _whole=self._whole or self)
        if part is not None:
            own = self.parts[part]
            parts = [replace(own, rows=slice(None))]
            vars(job).update(table=self.table_of(own), parts=parts, _first=self._first + part)
        return job

    def rows(self, trials: Sequence[int]) -> list[Ints]:
        """Given a trial for each part: its rows, ascending, counted within the part."""
        found: dict[int, Ints] = {}
        for parts, _, draws in self.stacks:
            samples = draws.samples(np.array([trials[p] for p in parts]), np.arange(len(parts)))
            found.update(zip(parts, np.sort(samples.rows), strict=True))
        return [found[p] for p in range(len(self.parts))]

    def prepared(self, threads: int | None = None) -> Prepared:
        """The whole job's grids on the host, built at first need."""
        job, shared = self._whole or self, self._shared
        with shared.lock:
            shared.threads = threads or shared.threads
            if shared.prepared is None:
                with Workers(shared.threads) as workers:
                    shared.prepared = Prepared(
                        job.table, job.columns, job.stacks, job.statistic, job.standardize, workers
                    )
            return shared.prepared

    @property
    def is_prepared(self) -> bool:
        return self._shared.prepared is not None

    def release(self) -> None:
        """Let go of large grids. They are rebuilt when needed."""
        job = self._whole or self
        if job.table.n_rows * len(job.columns) > KEPT_CELLS:
            self._shared.prepared = None

    def cells(self, j: int, cut: Cut = by_rank) -> Cells:
        """A column of a job of one part."""
        held = self.cells_by_part([j], cut) if self._holds(j, cut) else {}
        return held.get((0, j)) or cells_of(to_host(self.table.column(j)), cut)

    def cells_by_part(
        self, columns: Sequence[int], cut: Cut = by_rank
    ) -> dict[tuple[int, int], Cells]:
        """By part and column, wherever it is compared. A column is read at most once."""
        prepared, found = self.prepared(), {}
        if len(self.parts) == 1:
            ready, place = prepared.places[self._first]
            stacks = [(ready, slice(place, place + 1))]
        else:
            stacks = [(ready, slice(0, None)) for ready in prepared.ready]
        held = {j for j in columns if self._holds(j, cut)}
        for ready, places in stacks:
            for place, j, cells in ready.cells(sorted(held), places):
                found[ready.stack.parts[place] - self._first, j] = cells
        for j in (j for j in columns if j not in held):
            column = to_host(self.table.column(j))
            for ready, places in (each for each in stacks if j in each[0].homes):
                parts = [p - self._first for p in ready.stack.parts[places]]
                lanes = np.array([column[self.parts[p].rows] for p in parts])
                counted = ready.counted[places, ready.columns.searchsorted(j)]
                pairs = compress(zip(parts, cells_of_each(lanes, cut), strict=True), counted)
                found.update({(p, j): cells for p, cells in pairs})
        return found

    def _holds(self, j: int, cut: Cut) -> bool:
        """Whether the search's grid has these cells. Those of labels may be merged in it."""
        own = self.statistic.cut
        same = cut is own or (cut is by_rank and own is by_value)
        return same and self.table.kind(j) is not Kind.CATEGORY

    def distances(self, rows: Ints) -> Floats:
        """Shape (samples, columns), for a job of one part. `rows` has shape (samples, size)."""
        ready, i = self.prepared().places[self._first]
        with Workers(self._shared.threads) as workers:
            return ready.distances(i, rows, self.columns, workers)
