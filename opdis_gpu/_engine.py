"""One job from start to end: columns onto the device, the search that suits it, the winner."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ._containers import Table
from ._core.arrays import Floats, to_host
from ._core.columns import ColumnCheck
from ._core.draws import Draws, Strata
from ._core.grid import by_value
from ._core.ranking import Best
from ._core.scorer import ColumnScorer, column_scorer
from ._core.search import Problem, ScreenedSearch, Search
from ._core.statistics import Statistic
from ._core.workers import Workers
from ._devices import Demand, Device
from ._kernels import tables
from ._progress import trial_counter

# Below this many cells, over all trials, masks finish sooner than a compiled screen loads.
SCREEN_FROM_CELLS = 10**8
# The screen's tables cost as much as a few masks.
SCREEN_FROM_TRIALS = 16


@dataclass(frozen=True)
class Job:
    table: Table
    columns: Sequence[int]
    strata: Strata
    statistic: Statistic
    standardize: bool
    seed: int
    n_trials: int
    exhaustive: bool

    def demand(self) -> Demand:
        """Rough costs, in nanoseconds and bytes: enough to tell a second from a minute."""
        n_rows, n_columns = self.strata.n_rows, len(self.columns)
        cells = n_rows * n_columns
        screened = (2 * self.strata.size + 500) * max(1, n_columns / 8)
        trial = 8 * cells if self.exhaustive else screened
        # Grids and codes stay for every column; temporaries are for one column at a time.
        resident = cells * (18 if self.statistic.maker is by_value else 10)
        seconds = 1e-9 * (150 * cells + self.n_trials * trial)
        return Demand(seconds, resident + 150 * n_rows, self.table.card)


@dataclass(frozen=True)
class Outcome:
    best: Best
    mask: NDArray[np.bool_]
    compared: tuple[Hashable, ...]
    skipped: dict[Hashable, str]
    scores: Floats | None


def run(job: Job, device: Device, progress: bool | None) -> Outcome:
    strata = job.strata
    with device.workers() as workers, trial_counter(job.n_trials, progress) as advance:
        compared, scorers, skipped = _prepare(job, device, workers)
        if strata.size == strata.n_rows:  # every trial is the data itself
            scores = np.broadcast_to(0.0, job.n_trials) if job.exhaustive else None
            best, mask = Best(0, np.zeros(len(scorers))), np.ones(strata.n_rows, dtype=bool)
            return Outcome(best, mask, compared, skipped, scores)
        if not scorers:
            reasons = "; ".join(f"{name!r} is {why}" for name, why in [*skipped.items()][:5])
            raise ValueError(
                f"No column can tell one sample from another: {reasons}. "
                "Pass a column that varies within the classes and has enough values."
            )
        problem = Problem(Draws(strata, job.seed, device.xp), scorers)
        search = _search_for(job, problem, device, workers)
        search.run(range(job.n_trials), advance)
        if search.best.trial < 0:
            raise ValueError(
                f"None of the {job.n_trials:,} trials drew a value in every compared column. "
                "Raise the size or n_trials, or leave out the columns with most missing values."
            )
        mask = to_host(problem.draws.masks(np.array([search.best.trial]))[0])
        scores = search.scores if job.exhaustive else None
        return Outcome(search.best, mask, compared, skipped, scores)


def _prepare(
    job: Job, device: Device, workers: Workers
) -> tuple[tuple[Hashable, ...], list[ColumnScorer], dict[Hashable, str]]:
    reason_to_skip = ColumnCheck(job.strata, len(job.columns), device.xp)

    def prepare(j: int) -> ColumnScorer | str:
        column = device.put(job.table.numbers(j))
        return reason_to_skip(column) or column_scorer(
            job.table.names[j], column, job.statistic, job.standardize
        )

    names = [job.table.names[j] for j in job.columns]
    prepared = list(zip(names, workers.map(prepare, job.columns), strict=True))
    return (
        tuple(name for name, scorer in prepared if not isinstance(scorer, str)),
        [scorer for _, scorer in prepared if not isinstance(scorer, str)],
        {name: reason for name, reason in prepared if isinstance(reason, str)},
    )


def _search_for(job: Job, problem: Problem, device: Device, workers: Workers) -> Search:
    # Drawing a row costs about as much as scoring eight cells.
    cells = job.strata.n_rows * len(problem.scorers) + 8 * job.strata.size
    small = job.n_trials < SCREEN_FROM_TRIALS or job.n_trials * cells < SCREEN_FROM_CELLS
    if job.exhaustive or small or not tables.fits(problem):
        return Search(problem, workers)
    screen = device.screen(tables.build_tables(problem, workers), workers)
    return ScreenedSearch(problem, workers, screen)
