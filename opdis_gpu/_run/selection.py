"""What a method chose, and from which rows. Measuring, plots and reports start from this."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TypeAlias

from .._core.arrays import Floats, Ints
from .._table import Table
from .population import Population

History: TypeAlias = tuple[tuple[int, float], ...]  # (trials done, the best score then)


@dataclass(frozen=True)
class SearchLog:
    """How a search went. `Result` explains the fields; the defaults mean that none ran."""

    trial: int | None = None
    first_trial: int = 0
    n_trials: int = 0
    interrupted: bool = False
    history: History = ()
    scores: Floats | None = None
    device: str = "cpu"


@dataclass(frozen=True)
class Subset:
    """Rows that stand for a larger set: a sample, one class's sample, or a part of a split."""

    label: Hashable  # the class or the part; None for a sample of the whole table
    among: Ints | slice  # the rows of `Selection.compared` that it stands for
    rows: Ints  # ascending, and counted within `among`
    columns: list[int]  # the columns of `Selection.compared` that count here
    skipped: dict[Hashable, str] = field(default_factory=dict)  # why the others do not
    weights: Floats | None = None  # of `rows`, if it stands for `among` only when weighted
    kept_weight: float = 1  # in matching, against the weight of each other row
    notes: tuple[str, ...] = ()
    distances: Floats | None = None  # in `columns`, by the chosen statistic, once it is scored
    log: SearchLog = field(default_factory=SearchLog)
    # After a search: the `rows` of any trials, with shape (trials, size), given their numbers.
    trials: Callable[[Ints], Ints] | None = None


@dataclass(frozen=True, eq=False)
class Selection:
    """The chosen rows beside the data. Unlike a result, it refers to the table's other rows."""

    source: Table  # the compared columns of the caller's table, with their levels and dates
    compared: Table  # the same in memory: all rows, or a presample
    subsets: list[Subset]
    class_of_row: Ints  # for each row of `compared`, its class's position in `Result.classes`
    group_of_row: Ints | None
    seed: int
    threads: int
    # Only if `compared` is a presample: all rows, to be scanned, and the presample's positions.
    population: Population | None = None
    positions: Ints | None = None
    # How much each row of `compared` counts in what the sample stands for, unless all are alike.
    mass: Floats | None = None
    n_reference: int = 0  # so many rows end `compared`, with mass 1. The data's then have none

    @property
    def n_candidates(self) -> int:
        """The rows of `compared` that are the data's."""
        return self.compared.n_rows - self.n_reference
