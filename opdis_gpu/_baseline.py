"""What a result is shown beside: its data, and plain random samples. Not for `by_class` wholes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ._arguments import thread_count
from ._core.arrays import Floats, to_host
from ._core.draws import Draws
from ._core.scorer import column_scorer
from ._core.workers import Workers
from ._result import Result

SAMPLES = 51
CELLS = 5 * 10**7  # fewer samples for a larger table, to take under a second


@dataclass(frozen=True)
class Baseline:
    masks: NDArray[np.bool_]
    scores: Floats


def values(result: Result, i: int) -> Floats:
    """All rows of `result.columns[i]`."""
    job = result._job
    return to_host(job.table.numbers(job.columns[i])).astype(np.float64, copy=False)


def baseline(result: Result) -> Baseline:
    """The run's first trials, scored as its winner was."""
    job = result._job
    (part,) = job.parts
    count = min(max(CELLS // (job.table.n_rows * max(1, len(job.columns))), 3), SAMPLES) | 1
    masks = Draws(part.strata, part.seed).masks(job.trials.start + np.arange(count))

    def score(j: int) -> Floats:
        column = to_host(job.table.numbers(j))
        scorer = column_scorer(job.table.names[j], column, job.statistic, job.standardize)
        batches = Workers(1).in_batches(lambda at: scorer(masks[at]), count, scorer.bytes_per_mask)
        return np.concatenate(batches)

    with Workers(thread_count(None)) as workers:
        return Baseline(masks, np.max([np.zeros(count), *workers.map(score, job.columns)], axis=0))
