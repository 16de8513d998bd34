"""Everything that decides which trial wins, and what that will cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._core.arrays import Floats, Ints, to_host
from .._core.draws import Draws
from .._core.grid import Cells, GridMaker, by_rank, by_value, cells_of
from .._core.scorer import column_scorer
from .._core.statistics import Statistic
from .._table import Table, View
from .devices import Demand
from .plan import Part


@dataclass(frozen=True)
class Job:
    table: Table
    columns: Sequence[int]
    parts: Sequence[Part]
    statistic: Statistic
    standardize: bool
    trials: range
    exhaustive: bool

    @property
    def size(self) -> int:
        return sum(part.strata.size for part in self.parts)

    def table_of(self, part: Part) -> Table:
        return self.table if isinstance(part.rows, slice) else View(self.table, rows=part.rows)

    def narrowed(self, columns: Sequence[int], part: int | None = None) -> "Job":
        """The job of the columns that were compared, and of one part. It shares the grids."""
        if part is None:
            return replace(self, columns=columns)
        own = self.parts[part]
        whole = replace(own, rows=slice(None))
        return replace(self, table=self.table_of(own), columns=columns, parts=[whole])

    def rows(self, trials: Sequence[int]) -> list[Ints]:
        """Given a trial for each part: its rows, ascending, counted within the part."""
        return [Draws(p.strata, p.seed).rows(t) for p, t in zip(self.parts, trials, strict=True)]

    def cells(self, j: int, cut: GridMaker = by_rank) -> Cells:
        """A compared column of a job of one part."""
        return cells_of(to_host(self.table.column(j)), cut)

    def distances(self, rows: Ints) -> Floats:
        """Shape (samples, columns), for a job of one part. `rows` has shape (samples, size)."""
        masks = np.zeros((len(rows), self.table.n_rows), dtype=bool)
        np.put_along_axis(masks, rows, True, axis=1)
        columns = (to_host(self.table.column(j)) for j in self.columns)
        scorers = (column_scorer("", x, self.statistic, self.standardize) for x in columns)
        return np.array([scorer(masks) for scorer in scorers]).reshape(-1, len(rows)).T

    def release(self) -> None:
        """Let go of the grids, which are as large as the data. They are rebuilt when needed."""

    def where(self, part: Part) -> str:
        """For a message about a part."""
        return "" if isinstance(part.rows, slice) else f" in class {part.classes[0].label!r}"

    def demand(self) -> Demand:
        """Rough costs, in nanoseconds and bytes: enough to tell a second from a minute."""
        n_rows, n_columns = self.table.n_rows, len(self.columns)
        cells = n_rows * n_columns
        screened = (2 * self.size + 500 * len(self.parts)) * max(1, n_columns / 8)
        trial = 8 * cells if self.exhaustive else screened
        seconds = 1e-9 * (150 * cells + len(self.trials) * trial)
        # Grids, codes and bins stay for every column; temporaries are for one column at a time.
        grid = (16 if self.statistic.maker is by_value else 8) * min(1, 2 * self.table.filled)
        resident = int(cells * (2 + grid))
        resident += 12_000 * n_columns * len(self.parts) + 60 * self.size
        return Demand(seconds, resident + 150 * n_rows, self.table.card)
