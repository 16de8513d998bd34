"""The first of R's trials whose worst column is closest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._core.arrays import Array, Floats, Ints
from .._core.grid import Grid
from .._core.progress import counter
from .._core.scorer import ColumnScorer
from .._core.statistics import steps
from .._core.workers import Workers
from ._draws import RDraws, Twister
from ._rounding import STATISTICS, RoundedAsR

# Scores this close may change places through R's rounding, whose errors grow with the row count.
NEAR = 1 + 1e-4
ROUND_CELLS = 10**8  # a round draws about this many random numbers


@dataclass(frozen=True)
class _RowGrid(Grid):
    """Counts samples that are given as rows, in a time that does not grow with the data's rows."""

    cell_of_row: Array = None  # one past the last cell, for a missing value

    def count(self, masks: Array) -> Array:
        samples, width = masks.shape[0], self.cells + 1
        cells = self.cell_of_row[masks] + width * np.arange(samples)[:, None]
        counts = np.bincount(cells.ravel(), minlength=samples * width).reshape(samples, width)
        return np.cumsum(counts[:, :-1], axis=1)


def _taking_rows(scorer: ColumnScorer, n_rows: int) -> ColumnScorer:
    grid = scorer.grid
    cell_of_row = np.full(n_rows, grid.cells, dtype=np.int32)
    cell_of_row[grid.order] = np.repeat(np.arange(grid.cells), steps(grid.totals))
    return replace(
        scorer, grid=_RowGrid(grid.order, grid.totals, grid.values, grid.unit, cell_of_row)
    )


class RSearch:
    def __init__(self, draws: RDraws, scorers: Sequence[ColumnScorer], workers: Workers) -> None:
        self.draws, self.workers = draws, workers
        self.scorers = [_taking_rows(scorer, draws.n_rows) for scorer in scorers]
        self.least = math.inf  # of the scores so far

    def best_rows(self, seeds: range) -> Ints:
        """Those of the first seed, if no trial has a finite score."""
        each = 32 * self.draws.size + 72 * max(scorer.grid.cells for scorer in self.scorers)
        per_round = max(4 * self.workers.threads, ROUND_CELLS // (self.draws.n_rows + 10**4))
        finalists: list[tuple[int, float]] = []
        with counter(len(seeds), None, "trials") as advance:
            for start in range(0, len(seeds), per_round):
                some = seeds[start : start + per_round]
                for found in self.workers.in_batches(partial(self._score, some), len(some), each):
                    finalists += found
                self.least = min((score for _, score in finalists), default=math.inf)
                finalists = [(seed, x) for seed, x in finalists if x <= self.least * NEAR]
                advance(len(some))
        return self.draws.rows(Twister(), self._winner(finalists) if finalists else seeds[0])

    def _score(self, seeds: range, part: slice) -> list[tuple[int, float]]:
        """The seeds that may win, with their scores. A trial is left at its first losing column."""
        twister, alive = Twister(), np.array(seeds[part])
        rows = np.stack([self.draws.rows(twister, seed) for seed in seeds[part]])
        scores: Floats = np.zeros(alive.size)
        for scorer in self.scorers:
            scores = np.maximum(scores, scorer(rows))
            hopeful = np.isfinite(scores) & (scores <= self.least * NEAR)
            if not hopeful.any():
                return []
            alive, rows, scores = alive[hopeful], rows[hopeful], scores[hopeful]
        # If threads race here, the limit is only looser than it could be.
        self.least = min(self.least, scores.min())
        return list(zip(alive.tolist(), scores.tolist(), strict=True))

    def _winner(self, finalists: list[tuple[int, float]]) -> int:
        statistic = self.scorers[0].statistic.name
        if len(finalists) == 1 or statistic not in STATISTICS:
            return next(seed for seed, score in finalists if score <= self.least * (1 + 2**-24))
        twister, distance = Twister(), RoundedAsR(statistic)

        def score_in_r(seed: int) -> float:
            rows = self.draws.rows(twister, seed)[None]
            return max(distance(s.grid, s.grid.count(rows)[0]) for s in self.scorers)

        return min((seed for seed, _ in finalists), key=score_in_r)
