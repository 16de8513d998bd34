"""A job made ready on one device, where it can search any range of trials."""

import threading
import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats
from .._core.columns import NO_DRAW_MATTERS, ColumnCheck
from .._core.draws import Draws
from .._core.ranking import Best
from .._core.scorer import ColumnScorer, column_scorer
from .._core.search import Problem, ScreenedSearch, Search, SettledSearch
from .._screen import tables
from .devices import Device
from .job import Job

# Below this many cells, over all trials, masks finish sooner than a compiled screen loads.
SCREEN_FROM_CELLS = 10**8
# The screen's tables cost as much as a few masks.
SCREEN_FROM_TRIALS = 16
ROUND_SECONDS = 0.25  # how often progress is reported, and the most that Ctrl-C throws away
PART_SECONDS = 0.01  # more for each part, to outweigh the cost of starting its round
GROWTH = 8  # a round is at most this many times the last, so the best so far stays sharp


@dataclass(frozen=True)
class Compared:
    """Which of a job's columns count in one of its parts."""

    columns: list[int]
    skipped: dict[Hashable, str]


@dataclass(frozen=True)
class Piece:
    """Consecutive trials, searched. The lists have an entry for each of the job's parts."""

    trials: range
    bests: list[Best]  # among these trials and those that the search began with
    scores: list[Floats] = field(repr=False)  # of every trial, if the job is exhaustive
    seconds: float
    device: str


class Searcher:
    """Its methods may be called from any thread, and take turns."""

    def __init__(self, job: Job, device: Device) -> None:
        self.job = job
        self.device = device
        self.workers = device.workers()
        self._turn = threading.Lock()
        self._round_size = 0

    def start(self, winners: Sequence[int]) -> tuple[str, list[Compared], list[Best]]:
        """Prepare the columns, and score each part's winner so far, or -1 for none."""
        with self._turn, self.device.current():
            compared, problems = self._prepared
            return (
                self.device.name,
                compared,
                [
                    problem.scored(trial, self.workers)
                    for problem, trial in zip(problems, winners, strict=True)
                ],
            )

    def distances(self, part: int, mask: NDArray[np.bool_]) -> Floats:
        with self._turn, self.device.current():
            masks = self.device.xp.asarray(mask[None, :])
            return self._prepared[1][part].distances(masks, self.workers)

    def search(self, trials: range, bests: list[Best], seconds: float) -> Piece:
        """Search from the start of `trials` for at least one round, and on while `seconds` last.

        `bests` are earlier trials. Rounds follow the clock; which trial wins does not.
        """
        with self._turn, self.device.current():
            searches, began = self._searches, time.perf_counter()
            for search, best in zip(searches, bests, strict=True):
                search.best = best
            done, rounds = 0, []
            while not done or (done < len(trials) and time.perf_counter() - began < seconds):
                count, scores = self._round(trials[done:])
                done += count
                rounds.append(scores)
            return Piece(
                trials[:done],
                [search.best for search in searches],
                [np.concatenate(part) for part in zip(*rounds, strict=True)],
                time.perf_counter() - began,
                self.device.name,
            )

    def _round(self, trials: range) -> tuple[int, list[Floats]]:
        least = min(search.first_round for search in self._searches)
        trials, began = trials[: max(least, self._round_size)], time.perf_counter()
        for search in self._searches:
            search.round(trials)
        aim = ROUND_SECONDS + PART_SECONDS * (len(self._searches) - 1)
        pace = aim / max(time.perf_counter() - began, 1e-6)
        if pace < 1 or len(trials) >= self._round_size:  # a quick remnant says nothing
            self._round_size = int(len(trials) * min(GROWTH, max(pace, 0.5)))
        return len(trials), [s.last_scores() for s in self._searches if self.job.exhaustive]

    @cached_property
    def _prepared(self) -> tuple[list[Compared], list[Problem]]:
        job, xp = self.job, self.device.xp
        checks = [ColumnCheck(part.strata, len(job.columns), xp) for part in job.parts]
        rows = [p.rows if isinstance(p.rows, slice) else xp.asarray(p.rows) for p in job.parts]

        def prepare(j: int) -> list[ColumnScorer | str]:
            name, column = job.table.names[j], self.device.put(job.table.column(j))
            return [
                reason_to_skip(values)
                or column_scorer(name, values, job.statistic, job.standardize).compact(len(values))
                for reason_to_skip, values in zip(checks, (column[r] for r in rows), strict=True)
            ]

        workers = self.workers.for_columns_of(job.table.n_rows // len(job.parts))
        by_column = workers.map(prepare, job.columns)
        by_part = [[outcomes[p] for outcomes in by_column] for p in range(len(job.parts))]
        compared, problems = [], []
        for part, outcomes in zip(job.parts, by_part, strict=True):
            pairs = list(zip(job.columns, outcomes, strict=True))
            scorers = {j: scorer for j, scorer in pairs if not isinstance(scorer, str)}
            skipped = {job.table.names[j]: why for j, why in pairs if isinstance(why, str)}
            compared.append(Compared([*scorers], skipped))
            problems.append(Problem(Draws(part.strata, part.seed, xp), [*scorers.values()]))
        if job.columns:
            _refuse_blind_search(job, compared)
        return compared, problems

    @cached_property
    def _searches(self) -> list[Search]:
        job, workers = self.job, self.workers
        # Drawing a row costs about as much as scoring eight cells.
        cells = job.table.n_rows * len(job.columns) + 8 * job.size
        small = len(job.trials) < SCREEN_FROM_TRIALS or len(job.trials) * cells < SCREEN_FROM_CELLS

        def search_for(problem: Problem) -> Search:
            if problem.draws.strata.forced or not problem.scorers:
                return SettledSearch(problem, workers)
            if job.exhaustive or small or not tables.fits(problem):
                return Search(problem, workers)
            screen = self.device.screen(tables.build_tables(problem, workers), workers)
            return ScreenedSearch(problem, workers, screen)

        return list(map(search_for, self._prepared[1]))


def _refuse_blind_search(job: Job, compared: list[Compared]) -> None:
    """One class among others whose rows are all alike is no fault: any sample of it is exact."""
    nothing_at_all = not any(each.columns for each in compared)
    for part, each in zip(job.parts, compared, strict=True):
        alike = NO_DRAW_MATTERS.issuperset(each.skipped.values())
        if not (each.columns or part.strata.forced) and (nothing_at_all or not alike):
            reasons = "; ".join(f"{name!r} is {why}" for name, why in [*each.skipped.items()][:5])
            raise ValueError(
                f"No column can tell one sample from another{job.where(part)}: {reasons}. "
                "Pass a column that varies within the classes and has enough values."
            )
