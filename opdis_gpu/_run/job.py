"""Everything that decides which trial wins, and what that will cost."""

from collections.abc import Sequence
from dataclasses import dataclass

from .._core.grid import by_value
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
