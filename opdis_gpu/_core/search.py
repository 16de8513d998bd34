"""The search for the best trial, in rounds of consecutive trials.

One search serves a stack of targets, so that many small classes cost no more calls than one does.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from .arrays import Array, Floats, Ints, namespace, near, to_host
from .draws import DrawnSamples, Draws
from .machine import Workers
from .messages import option
from .ranking import UNSCORED, Leaders, best_first, limits
from .scorer import Block, Scorer

BYTES_PER_SLOT = 32  # the temporaries of drawing one row
CALL_ROWS = 10_000  # as many take as long to score as the calls that any block needs


class Entries(NamedTuple):
    """Trials of a stack's targets, with their distances or with lower bounds on them."""

    targets: Ints
    trials: Ints
    distances: Floats

    def at(self, which: Array) -> "Entries":
        return Entries(self.targets[which], self.trials[which], self.distances[which])

    @classmethod
    def joined(cls, pieces: "list[Entries]") -> "Entries":
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))


@dataclass(frozen=True)
class Problem:
    """What to draw and how to score it. The scorer may be on a GPU."""

    draws: Draws
    scorer: Scorer
    draw: Callable[[Array], Array] | None = None  # rows from `Draws.states`, on that GPU

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of targets and of columns."""
        return len(self.draws.keys), self.scorer.n_columns

    @property
    def settled(self) -> bool:
        """Whether every trial is as good as any other."""
        return self.draws.strata.forced or not self.scorer.blocks

    @property
    def pruned_seconds(self) -> float:
        """Roughly what `PrunedSearch` takes for one trial of every target, on one core."""
        size, blocks = self.draws.strata.size, self.scorer.blocks
        scoring = sum(3 * b.grid.work(size) + 4 * b.grid.width * b.columns.size for b in blocks)
        reached = min(1, 0.1 + 1.5 / len(blocks))
        return 1e-9 * self.shape[0] * (15 * size + reached * scoring)

    @cached_property
    def bytes_per_trial(self) -> int:
        size = self.draws.strata.size
        scoring = self.scorer.bytes_per_sample(size) + 8 * size
        if any(block.grid.reads_masks for block in self.scorer.blocks):
            scoring += self.draws.strata.n_rows
        return max(scoring, BYTES_PER_SLOT * size)

    def samples(self, targets: Ints, trials: Ints) -> DrawnSamples:
        draws, there = self.draws, self.scorer.blocks[0].scale
        if self.draw:
            rows = self.draw(draws.states(trials, targets))
        else:
            rows = near(draws.samples(trials, targets).rows, there)
        stacked = near(targets, there) if self.shape[0] > 1 else None
        return DrawnSamples(rows, draws.strata.n_rows, stacked)

    def scored(self, trials: Ints, workers: Workers) -> Leaders:
        """Score one given trial of each target. A trial of -1 means none."""
        leaders, (targets,) = Leaders.none(*self.shape), np.nonzero(trials >= 0)
        if targets.size and self.scorer.blocks:
            samples = self.samples(targets, trials[targets])
            shared = workers.for_columns_of(self.draws.strata.n_rows)
            leaders.distances[targets] = to_host(self.scorer(samples, shared))
        return Leaders(trials, leaders.distances)


# A screen takes (trials, limits, order of columns), and gives the trials that may beat
# `ranking.limits`, with lower bounds on their distances. The best so far comes before all of them.
Screen: TypeAlias = Callable[[range, Floats, Ints], tuple[Ints, Floats]]
# The same for some targets of a stack, which it is given first. Limits and orders are by target.
StackScreen: TypeAlias = Callable[[Ints, range, Floats, Ints], Entries]


def screen_each(
    screens: list[Screen], targets: Ints, trials: range, limits: Floats, orders: Ints
) -> Entries:
    """Screen a stack's targets one after another, each with its own screen."""
    found = {p: screens[p](trials, limits[p], orders[p]) for p in targets.tolist()}
    return Entries.joined([Entries(np.full(t.size, p), t, b) for p, (t, b) in found.items()])


class Search:
    """Scores every trial in every column."""

    def __init__(self, problem: Problem, workers: Workers) -> None:
        self.problem = problem
        self.workers = workers
        self.leaders = Leaders.none(*problem.shape)
        self._scores: list[Array] = []

    @property
    def first_round(self) -> int:
        batch = self.workers.batch_size(self.problem.bytes_per_trial)
        return max(1, self.workers.threads * batch // self.problem.shape[0])

    def round(self, trials: range) -> None:
        """Update `leaders`, which come before all of `trials`."""

        def score(batch: slice) -> tuple[Array, Entries]:
            return self._score(*_pairs(trials, batch))

        count = self.problem.shape[0] * len(trials)
        batches = self.workers.in_batches(score, count, self.problem.bytes_per_trial)
        self._scores = [scores for scores, _ in batches]
        self.leaders = self.leaders.updated(*Entries.joined([found for _, found in batches]))

    def last_scores(self) -> Floats:
        """Return the score of every trial of the last round, with shape (targets, trials)."""
        scores = namespace(self._scores[0]).concat(self._scores)
        return to_host(scores).reshape(self.problem.shape[0], -1)

    def _score(self, targets: Ints, trials: Ints) -> tuple[Array, Entries]:
        """Return every trial's score, left on its device, and the trials that may be best."""
        distances = self.problem.scorer(self.problem.samples(targets, trials))
        scores = distances.max(axis=1)
        if targets[0] < targets[-1]:
            return scores, Entries(targets, trials, to_host(distances))
        may_tie = scores <= scores.min() * (1 + 2**-22)  # once rounded
        (there,) = namespace(scores).nonzero(may_tie)
        best = to_host(there)
        return scores, Entries(targets[best], trials[best], to_host(distances[there]))


def _pairs(trials: range, batch: slice) -> tuple[Ints, Ints]:
    """Return the targets and trials in a slice of all their combinations."""
    targets, offsets = np.divmod(np.arange(batch.start, batch.stop), len(trials))
    return targets, offsets + trials.start


class SettledSearch(Search):
    """Scores only the first trial, where every other is as good and so loses to it."""

    @property
    def first_round(self) -> int:
        return sys.maxsize

    def round(self, trials: range) -> None:
        self._count = len(trials)
        if self.leaders.trials.min() < 0:
            first = self.problem.scored(np.full(self.problem.shape[0], trials.start), self.workers)
            finite = np.isfinite(first.distances).all(axis=1)
            self.leaders = Leaders(np.where(finite, first.trials, -1), first.distances)

    def last_scores(self) -> Floats:
        scores = self.leaders.distances.max(axis=1, initial=0.0, keepdims=True)
        return np.broadcast_to(scores, (len(scores), self._count))


class PrunedSearch(Search):
    """Leaves a trial at the first block of columns in which it loses, and finds the same best."""

    @property
    def first_round(self) -> int:
        return max(8, self.workers.threads)

    def round(self, trials: range) -> None:
        n_targets, n_columns = self.problem.shape

        def score(batch: slice) -> Entries:
            targets, numbers = _pairs(trials, batch)
            return self._while_hopeful(
                Entries(targets, numbers, np.zeros((targets.size, n_columns)))
            )

        found = self.workers.in_batches(
            score, n_targets * len(trials), self.problem.bytes_per_trial
        )
        self.leaders = self.leaders.updated(*Entries.joined(found))

    def _while_hopeful(self, entries: Entries) -> Entries:
        """Replace bounds by distances, likely worst block first, dropping trials as they lose."""
        samples = self.problem.samples(entries.targets, entries.trials)
        # The leaders' own distances show which columns tend to be far, where no bound does.
        guess = entries.distances if entries.distances.any() else self.leaders.distances
        for block in self.problem.scorer.worst_first(guess.max(axis=0)):
            worst = _fill_in(entries, block, samples).max(axis=1)
            hopeful = worst < self.leaders.losing[entries.targets]
            if not hopeful.all():
                entries = entries.at(hopeful)
                if not entries.trials.size:
                    break
                samples = samples.only(hopeful)
        return entries


def _fill_in(entries: Entries, block: Block, samples: DrawnSamples) -> Floats:
    distances = to_host(block(samples))
    if not np.all(entries.distances[:, block.columns] <= distances):
        raise RuntimeError(
            "The screen's lower bound exceeded a true distance, so its result cannot be "
            f"trusted. Please report this; {option('exhaustive', True)} searches without it."
        )
    entries.distances[:, block.columns] = distances
    return distances


class ScreenedSearch(PrunedSearch):
    """Scores only the trials that a screen cannot rule out, and finds the same best.

    Distances tend to be `looseness` times their bounds. That figure affects only the speed.
    """

    def __init__(
        self, problem: Problem, workers: Workers, screen: StackScreen, looseness: float = 1.0
    ) -> None:
        super().__init__(problem, workers.for_columns_of(problem.draws.strata.n_rows))
        self.screen, self.looseness = screen, looseness
        self._pilot: Floats | None = None  # bounds of shape (targets, trials, columns)

    @property
    def first_round(self) -> int:
        # Scoring a round's winner takes its time. Let screening the first round take about as much.
        strata, n_columns = self.problem.draws.strata, self.problem.shape[1]
        balanced = 32 * (strata.n_rows + CALL_ROWS) // (strata.size + 256)
        return max(32, self.workers.threads, min(balanced, 2**21 // n_columns))

    def round(self, trials: range) -> None:
        targets = np.arange(self.problem.shape[0])
        if self._pilot is not None and self.leaders.trials.min() >= 0:
            self._finish(self._survivors(targets, trials, self.leaders.distances, self._pilot))
            return
        # With no score to beat, guess one from the bounds of a few trials, and check it after.
        self._pilot = self._bounds(trials[: max(len(trials) // 48, self.workers.threads, 4)][:1024])
        likely = self.looseness * self._pilot.max(axis=2).min(axis=1)
        ceilings = np.minimum(likely, self.leaders.keys[:, 0])
        while targets.size:
            above = np.minimum(UNSCORED, ceilings * (1 + 2**-20) + 2.0**-1000)
            above = np.broadcast_to(above[:, None], self.problem.shape)
            self._finish(self._survivors(targets, trials, above, self._pilot))
            scores = self.leaders.distances.max(axis=1)
            targets, ceilings = targets[(scores > ceilings)[targets]], scores

    def _bounds(self, trials: range) -> Floats:
        n_targets, n_columns = self.problem.shape
        orders = np.tile(np.arange(n_columns), (n_targets, 1))
        nothing = limits(Leaders.none(n_targets, n_columns).distances)
        found = self.screen(np.arange(n_targets), trials, nothing, orders)
        bounds = np.full((n_targets, len(trials), n_columns), np.inf)
        bounds[found.targets, found.trials - trials.start] = found.distances
        return bounds

    def _survivors(self, targets: Ints, trials: range, to_beat: Floats, pilot: Floats) -> Entries:
        # Try first the columns that would have ruled out most of the pilot.
        edges = limits(to_beat)
        rejections = (pilot >= edges[:, :1, :1]).sum(axis=1)
        sums = pilot.sum(axis=1, where=pilot < np.inf)
        return self.screen(targets, trials, edges, np.lexsort((-sums, -rejections)))

    def _finish(self, entries: Entries) -> None:
        """Score each target's survivors, lowest bound first, until none is left that could win."""
        entries = entries.at(entries.trials != self.leaders.trials[entries.targets])
        entries = entries.at(best_first(*entries))
        places = np.arange(entries.targets.size) - entries.targets.searchsorted(entries.targets)
        done, wave = 0, 1
        while True:
            rivals = entries.at((done <= places) & (places < done + wave))
            rivals = rivals.at(self.leaders.beaten_by(*rivals))
            if not rivals.trials.size:
                return
            self._score_rivals(rivals)
            done, wave = done + wave, max(done + wave, self.workers.threads)

    def _score_rivals(self, rivals: Entries) -> None:
        if rivals.trials.size == 1 and self.workers.threads > 1:
            # It will probably need all its columns scored, so share those among the threads.
            samples = self.problem.samples(rivals.targets, rivals.trials)
            self.workers.map(lambda b: _fill_in(rivals, b, samples), self.problem.scorer.blocks)
        else:
            count, each = rivals.trials.size, self.problem.bytes_per_trial
            batches = self.workers.in_batches(
                lambda batch: self._while_hopeful(rivals.at(batch)), count, each
            )
            rivals = Entries.joined(batches)
        self.leaders = self.leaders.updated(*rivals)
