"""The search for the best trial, in rounds of consecutive trials."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .arrays import Array, Floats, Ints, to_host
from .draws import Draws
from .ranking import Best, best_first
from .scorer import ColumnScorer
from .workers import Workers

BYTES_PER_SLOT = 64  # the temporaries of drawing one row
CALL_ROWS = 10_000  # as many take as long to score as the calls that any column needs


@dataclass(frozen=True)
class Problem:
    draws: Draws
    scorers: Sequence[ColumnScorer]

    def distances(self, masks: Array, workers: Workers) -> Floats:
        """Of a batch of one mask, whose columns the threads share."""
        workers = workers.for_columns_of(self.draws.strata.n_rows)
        return np.array(workers.map(lambda scorer: to_host(scorer(masks))[0], self.scorers))

    def scored(self, trial: int, workers: Workers) -> Best:
        if trial < 0:
            return Best.none(len(self.scorers))
        return Best(trial, self.distances(self.draws.masks(np.array([trial])), workers))

    @property
    def bytes_per_trial(self) -> int:
        strata = self.draws.strata
        scoring = max(scorer.bytes_per_mask for scorer in self.scorers) + 16 * len(self.scorers)
        return strata.n_rows + max(scoring, BYTES_PER_SLOT * strata.size)


class Screen(Protocol):
    def __call__(self, trials: range, limits: Floats, order: Ints) -> tuple[Ints, Floats]:
        """The trials that may beat `Best.limits()`, and lower bounds on all their distances.

        Columns are tried in the given order. The best so far comes before all of `trials`.
        """


class Search:
    """Scores every trial as a mask."""

    def __init__(self, problem: Problem, workers: Workers) -> None:
        self.problem = problem
        self.workers = workers
        self.best = Best.none(len(problem.scorers))
        self._bytes = problem.bytes_per_trial
        self.first_round = workers.threads * workers.batch_size(self._bytes)
        self._scores: Sequence[Array] = ()

    def round(self, trials: range) -> None:
        """Update `best`, which comes before all of `trials`."""

        def score(part: slice) -> tuple[Array, Ints, Floats]:
            return self._score(np.arange(trials[part].start, trials[part].stop))

        batches = self.workers.in_batches(score, len(trials), self._bytes)
        self._scores, leaders, distances = zip(*batches, strict=True)
        self.best = self.best.updated(np.concatenate(leaders), np.concatenate(distances))

    def last_scores(self) -> Floats:
        """The worst distance of every trial of the last round."""
        return to_host(self.problem.draws.xp.concatenate(self._scores))

    def _score(self, trials: Ints) -> tuple[Array, Ints, Floats]:
        """Every trial's score, left on its device, and the trials that may be the batch's best."""
        xp = self.problem.draws.xp
        masks = self.problem.draws.masks(trials)
        distances = xp.stack([scorer(masks) for scorer in self.problem.scorers], axis=1)
        scores = distances.max(axis=1)
        (leaders,) = xp.nonzero(scores <= scores.min() * (1 + 2**-22))  # may tie once rounded
        return scores, trials[to_host(leaders)], to_host(distances[leaders])


class SettledSearch(Search):
    """Where every trial is as good as the first, and so loses to it."""

    def __init__(self, problem: Problem, workers: Workers) -> None:
        self.problem, self.workers = problem, workers
        self.best = Best.none(len(problem.scorers))
        self.first_round = sys.maxsize

    def round(self, trials: range) -> None:
        self._count = len(trials)
        if self.best.trial < 0:
            first = self.problem.scored(trials.start, self.workers)
            self.best = first if first.score < np.inf else self.best

    def last_scores(self) -> Floats:
        return np.broadcast_to(self.best.score, self._count)


class ScreenedSearch(Search):
    """Scores only the trials that a screen cannot rule out, and finds the same best."""

    def __init__(self, problem: Problem, workers: Workers, screen: Screen) -> None:
        strata, n_columns = problem.draws.strata, len(problem.scorers)
        super().__init__(problem, workers.for_columns_of(strata.n_rows))
        self.screen = screen
        # Scoring a round's winner costs a mask. Let screening the first round cost about as much.
        balanced = min(16 * (strata.n_rows + CALL_ROWS) // (strata.size + 256), 2**20 // n_columns)
        self.first_round = max(32, workers.threads, balanced)
        self._pilot = np.zeros((0, n_columns))

    def round(self, trials: range) -> None:
        if self.best.trial >= 0 and self._pilot.size:
            self._finish(*self._survivors(trials, self.best))
            return
        # With no score to beat, guess one from the bounds of a few trials, and check it after.
        nothing = Best.none(len(self.problem.scorers))
        few = trials[: max(len(trials) // 32, self.workers.threads, 4)][:1024]
        self._pilot = self.screen(few, nothing.limits(), np.arange(nothing.distances.size))[1]
        ceiling = self._pilot.max(axis=1).min(initial=self.best.score)
        while True:
            above = np.minimum(nothing.distances, ceiling * (1 + 2**-20) + 2.0**-1000)
            self._finish(*self._survivors(trials, Best(-1, above)))
            if self.best.score <= ceiling:
                return
            ceiling = self.best.score

    def _survivors(self, trials: range, best: Best) -> tuple[Ints, Floats]:
        # Try first the columns that would have ruled out most of the pilot.
        limits = best.limits()
        rejections = (self._pilot >= limits[0, 0]).sum(axis=0)
        return self.screen(trials, limits, np.lexsort((-self._pilot.sum(axis=0), -rejections)))

    def _finish(self, trials: Ints, bounds: Floats) -> None:
        """Score survivors, lowest bound first, until none is left that could win."""
        ranked = best_first(trials, bounds)
        ranked = ranked[self.best.beaten_by(trials, bounds)[ranked]]
        ranked = ranked[trials[ranked] != self.best.trial]
        trials, bounds = trials[ranked], bounds[ranked]
        if trials.size:
            self._score_favourite(trials[:1], bounds[:1])
        done, wave = 1, self.workers.threads
        while True:
            next_trials, next_bounds = trials[done : done + wave], bounds[done : done + wave]
            hopeful = self.best.beaten_by(next_trials, next_bounds)
            if not hopeful.any():
                return
            self._score_rivals(next_trials[hopeful], next_bounds[hopeful])
            done, wave = done + wave, 2 * wave

    def _score_favourite(self, trials: Ints, bounds: Floats) -> None:
        """It will probably need all its columns scored, so share those among the threads."""
        masks = self.problem.draws.masks(trials)
        columns = self.workers.map(
            lambda j: self._checked(j, masks, bounds[:, j]), range(bounds.shape[1])
        )
        self.best = self.best.updated(trials, np.stack(columns, axis=1))

    def _score_rivals(self, trials: Ints, bounds: Floats) -> None:
        def score(part: slice) -> tuple[Ints, Floats]:
            return self._score_while_hopeful(trials[part], bounds[part].copy())

        for winners, distances in self.workers.in_batches(score, trials.size, self._bytes):
            self.best = self.best.updated(winners, distances)

    def _score_while_hopeful(self, trials: Ints, bounds: Floats) -> tuple[Ints, Floats]:
        """Replace bounds by distances, likely worst column first, dropping trials as they lose."""
        masks = self.problem.draws.masks(trials)
        for j in np.argsort(-bounds.mean(axis=0)):
            bounds[:, j] = self._checked(j, masks, bounds[:, j])
            hopeful = self.best.beaten_by(trials, bounds)
            if not hopeful.all():
                trials, bounds = trials[hopeful], bounds[hopeful]
                if not trials.size:
                    break
                masks = masks[self.problem.draws.xp.asarray(hopeful)]
        return trials, bounds

    def _checked(self, column: int, masks: Array, bounds: Floats) -> Floats:
        distances = to_host(self.problem.scorers[column](masks))
        if not np.all(bounds <= distances):
            raise RuntimeError(
                "The screen's lower bound exceeded a true distance, so its result cannot be "
                "trusted. Please report this; exhaustive=True searches without the screen."
            )
        return distances
