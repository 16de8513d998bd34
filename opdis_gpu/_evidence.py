"""What the plots and the report show of a search: its columns, beside plain random samples."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from ._baseline import baseline, values
from ._comparison import Measure
from ._core.arrays import Floats
from ._result import Result
from ._summary import _gaps_in as gaps_in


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


def examine(result: Result, most_columns: int | None = None) -> Evidence:
    plain = baseline(result)
    rows = np.array([np.flatnonzero(mask) for mask in (result.mask, *plain.masks)])
    chosen = worst_first(result)[:most_columns]
    # Wide tables are read in blocks, which is fast only in the columns' own order.
    gaps = {i: gaps_in(values(result, i), rows) for i in sorted(chosen)}
    largest = _beside_random(np.max([*gaps.values()], axis=0))
    return Evidence(result, plain.scores, {i: _beside_random(gaps[i]) for i in chosen}, largest)


def _beside_random(gaps: Floats) -> Measure:
    return Measure(float(gaps[0]), float(np.median(gaps[1:])))
