"""A job made ready on one device, where it can search any range of trials."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from ..._core.arrays import Floats
from ..._core.machine import Workers
from ..._core.ranking import UNSCORED, Best, Leaders
from ..._core.search import (
    Problem,
    PrunedSearch,
    ScreenedSearch,
    Search,
    SettledSearch,
    StackScreen,
    screen_each,
)
from ..._screen import cuda, tables
from .devices import Cpu, Device
from .gpu import Gpu
from .job import Job
from .prepared import Compared, PreparedStack, prepared_stacks

# A process loads the screen once its searches would together take this long without. Importing
# Numba takes about as long, and the first time it compiles for seconds.
LOAD_SECONDS = 0.4
# The screen's tables cost as much as a few masks.
SCREEN_FROM_TRIALS = 16
ROUND_SECONDS = 0.25  # how often progress is reported, and the most that Ctrl-C throws away
START_SECONDS = 0.003  # more for each stack, to outweigh the cost of starting its round
FIRST_ROUND_TRIALS = 2**21  # over all targets, since no time limit cuts a round short
GROWTH = 8  # a round is at most this many times the last, so the best so far stays sharp


@dataclass(frozen=True)
class TrialBatch:
    """Consecutive trials, searched. The lists have an entry for each of the job's targets."""

    trials: range
    bests: list[Best]  # among these trials and those that the search began with
    scores: list[Floats] = field(repr=False)  # of every trial, if the job is exhaustive
    seconds: float
    device: str


class Searcher:
    """Searches ranges of a job's trials on one device. Calls from several threads take turns.

    For data on the host, a GPU only screens, unless every trial is to be scored in full.
    """

    unscreened_seconds: ClassVar[float] = 0.0  # what this process's jobs would take with no screen
    alike_jobs: ClassVar[int] = 1  # see `expecting`

    def __init__(self, job: Job, device: Device) -> None:
        self.job = job
        self.device = device
        screens = not job.exhaustive and all(tables.fits(target.strata) for target in job.targets)
        self._scoring_gpu = None
        if isinstance(device, Gpu) and (job.table.gpu is not None or not screens):
            self._scoring_gpu = device
        self._may_screen = screens
        self.workers = self._scoring_gpu.workers() if self._scoring_gpu else Workers(device.threads)
        self._turn = threading.Lock()
        self._round_size = 0

    def start(self, winners: Sequence[int]) -> tuple[str, list[Compared], list[Best]]:
        """Prepare the columns, and score each target's winner so far, or -1 for none."""
        with self._turn, self.device.current():
            trials = np.array(winners)
            leaders = [
                problem.scored(trials[ready.stack.targets], self.workers)
                for ready, problem in zip(self._prepared, self._problems, strict=True)
            ]
            compared = self.job.by_target(ready.compared() for ready in self._prepared)
            return self.device.name, compared, self._bests(leaders)

    def search(self, trials: range, bests: list[Best], seconds: float) -> TrialBatch:
        """Search from the start of `trials` for at least one round, and on while `seconds` last.

        `bests` are earlier trials. Rounds follow the clock; which trial wins does not.
        """
        with self._turn, self.device.current():
            searches, began = self._searches, time.perf_counter()
            for search, ready in zip(searches, self._prepared, strict=True):
                search.leaders = _leaders(ready, bests)
            done, rounds = 0, []
            while not done or (done < len(trials) and time.perf_counter() - began < seconds):
                done += self._round(trials[done:])
                if self.job.exhaustive:
                    rounds.append([search.last_scores() for search in searches])
            scores = [np.concatenate(stack, axis=1) for stack in zip(*rounds, strict=True)]
            return TrialBatch(
                trials[:done],
                self._bests([search.leaders for search in searches]),
                self.job.by_target(scores) if rounds else [],
                time.perf_counter() - began,
                self.device.name,
            )

    def _round(self, trials: range) -> int:
        trials, began = trials[: max(self._first_round, self._round_size)], time.perf_counter()
        for search in self._searches:
            search.round(trials)
        # A GPU screens one target at a time.
        starts = len(self._searches if isinstance(self.device, Cpu) else self.job.targets)
        aim = ROUND_SECONDS + START_SECONDS * (starts - 1)
        pace = aim / max(time.perf_counter() - began, 1e-6)
        if pace < 1 or len(trials) >= self._round_size:  # a quick remnant says nothing
            self._round_size = int(len(trials) * min(GROWTH, max(pace, 0.5)))
        return len(trials)

    def _bests(self, leaders: list[Leaders]) -> list[Best]:
        return self.job.by_target(
            map(Best, own.trials.tolist(), map(np.compress, ready.counted, own.distances))
            for own, ready in zip(leaders, self._prepared, strict=True)
        )

    @cached_property
    def _prepared(self) -> list[PreparedStack]:
        job, gpu = self.job, self._scoring_gpu
        what = job.table, job.columns, job.stacks, job.statistic, job.standardize
        if gpu and job.table.gpu is not None:
            return prepared_stacks(*what, self.workers, gpu.put, for_gpu=True)
        with Workers(self.device.threads) as workers:
            return prepared_stacks(*what, workers, for_gpu=bool(gpu))

    @cached_property
    def _problems(self) -> list[Problem]:
        def placed(problem: Problem) -> Problem:
            if not self._scoring_gpu or self._may_screen:  # the host draws the few survivors
                return problem
            draws, scorer, gpu = problem.draws, problem.scorer, self._scoring_gpu
            moved = scorer.to(gpu.xp) if self.job.table.gpu is None else scorer
            return Problem(draws, moved, cuda.drawer(draws, gpu))

        return [placed(ready.problem) for ready in self._prepared]

    @cached_property
    def _searches(self) -> list[Search]:
        screens = self._may_screen and self._worth_screening()

        def search_for(problem: Problem) -> Search:
            if problem.settled:
                return SettledSearch(problem, self.workers)
            if screens:
                screen = self._screen(problem)
                return ScreenedSearch(problem, self.workers, screen, tables.looseness(problem))
            return (Search if self.job.exhaustive else PrunedSearch)(problem, self.workers)

        return list(map(search_for, self._problems))

    @cached_property
    def _first_round(self) -> int:
        least = min(search.first_round for search in self._searches)
        most = max(32, FIRST_ROUND_TRIALS // len(self.job.targets))
        # Unless one round can do the whole job, others follow anyway.
        return min(least, most if len(self.job.trials) <= most else max(32, most // 4))

    def _worth_screening(self) -> bool:
        if not isinstance(self.device, Cpu):
            return True
        if len(self.job.trials) < SCREEN_FROM_TRIALS:
            return False
        each = sum(problem.pruned_seconds for problem in self._problems if not problem.settled)
        seconds = each * len(self.job.trials)
        Searcher.unscreened_seconds += seconds
        return max(Searcher.unscreened_seconds, seconds * Searcher.alike_jobs) >= LOAD_SECONDS

    def _screen(self, problem: Problem) -> StackScreen:
        if not isinstance(self.device, Cpu):
            built = tables.build_tables(problem, self.workers).by_target()
            return partial(screen_each, [self.device.screen(own) for own in built])
        from ..._screen.cpu import CpuScreen

        separate = [None] * problem.shape[1] if tables.is_long_and_sparse(problem) else None
        return CpuScreen(
            tables.build_tables(problem, self.workers, separate), self.workers, separate or ()
        )


@contextmanager
def expecting(jobs: int) -> Iterator[None]:
    """Announce similar jobs, so that the first loads the screen if all together need it."""
    Searcher.alike_jobs = jobs
    try:
        yield
    finally:
        Searcher.alike_jobs = 1


def _leaders(ready: PreparedStack, bests: list[Best]) -> Leaders:
    own = [bests[p] for p in ready.stack.targets]
    trials, distances = np.array([best.trial for best in own]), np.zeros(ready.counted.shape)
    distances[ready.counted] = np.concatenate([best.distances for best in own])
    distances[trials < 0] = UNSCORED
    return Leaders(trials, distances)
