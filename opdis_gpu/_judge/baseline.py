"""What is shown of a search: its columns, beside plain random samples."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Ints, to_host
from .._core.draws import Draws
from .._core.scorer import column_scorer
from .._core.workers import Workers
from .._run.arguments import thread_count
from .._run.result import Result
from .comparison import Measure

SAMPLES = 51
CELLS = 5 * 10**7  # fewer samples for a larger table, to take under a second


@dataclass(frozen=True)
class Evidence:
    result: Result  # of one search: it has no `by_class`
    random_scores: Floats
    gaps: dict[int, Measure]  # Kolmogorov-Smirnov's D, by position in `result.columns`; worst first
    largest_gap: Measure  # over those columns

    @property
    def label(self) -> Hashable:
        """The class, if this is one class's search."""
        return self.result.classes[0].label

    @property
    def score(self) -> Measure:
        return Measure(self.result.score, float(np.median(self.random_scores)))

    @property
    def records(self) -> list[tuple[int, float]]:
        """The history, which skips early records, filled in from the random samples: they are
        the run's first trials."""
        first = enumerate(self.random_scores[: self.result.n_trials].tolist(), 1)
        found: list[tuple[int, float]] = []
        for done, score in sorted((dict(first) | dict(self.result.history)).items()):
            if score < (found[-1][1] if found else np.inf):
                found.append((done, score))
        return found


def worst_first(result: Result) -> list[int]:
    order: list[int] = np.argsort(-result.distances, kind="stable").tolist()
    return order


def searches(result: Result) -> list[Result]:
    """The searches that had a choice to make, worst first."""
    parts = [result] if result.by_class is None else result.by_class.values()
    real = (part for part in parts if part.columns and not part._job.parts[0].strata.forced)
    return sorted(real, key=lambda part: -part.score)


def values(result: Result, i: int) -> Floats:
    """All rows of `result.columns[i]`."""
    job = result._job
    return to_host(job.table.column(job.columns[i])).astype(np.float64, copy=False)


def examine(result: Result, most_columns: int | None = None) -> Evidence:
    masks, scores = _first_trials(result)
    rows = np.array([np.flatnonzero(mask) for mask in (result.mask, *masks)])
    chosen = worst_first(result)[:most_columns]
    # Wide tables are read in blocks, which is fast only in the columns' own order.
    gaps = {i: _gaps_in(values(result, i), rows) for i in sorted(chosen)}
    largest = _beside_random(np.max([*gaps.values()], axis=0))
    return Evidence(result, scores, {i: _beside_random(gaps[i]) for i in chosen}, largest)


def _first_trials(result: Result) -> tuple[NDArray[np.bool_], Floats]:
    """Their masks, and their scores by the winner's measure. They are plain random samples."""
    job = result._job
    (part,) = job.parts
    count = min(max(CELLS // (job.table.n_rows * max(1, len(job.columns))), 3), SAMPLES) | 1
    masks = Draws(part.strata, part.seed).masks(job.trials.start + np.arange(count))

    def score(j: int) -> Floats:
        column = to_host(job.table.column(j))
        scorer = column_scorer(job.table.names[j], column, job.statistic, job.standardize)
        batches = Workers(1).in_batches(lambda at: scorer(masks[at]), count, scorer.bytes_per_mask)
        return np.concatenate(batches)

    with Workers(thread_count(None)) as workers:
        return masks, np.max(workers.for_columns_of(masks.size).map(score, job.columns), axis=0)


def _gaps_in(column: Floats, rows: Ints) -> Floats:
    """Kolmogorov-Smirnov's D for each row of `rows`, which it reaches at a sampled value."""
    data, samples = np.sort(column[~np.isnan(column)]), np.sort(column[rows], axis=1)
    present = ~np.isnan(samples)
    step = 1 / np.maximum(present.sum(axis=1, keepdims=True), 1)
    share = step * np.arange(1, rows.shape[1] + 1)
    below, up_to = (data.searchsorted(samples, side) / data.size for side in ("left", "right"))
    gaps = np.maximum(share - up_to, below - share + step).max(axis=1, where=present, initial=0)
    return np.where(present.any(axis=1), gaps, np.inf)


def _beside_random(gaps: Floats) -> Measure:
    return Measure(float(gaps[0]), float(np.median(gaps[1:])))
