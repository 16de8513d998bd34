"""Which of two trials is better: by worst column, then next-worst and so on, then lower number.

Distances are compared at float32's precision, so that the order of a sum never decides, and in
float64's range, so that a column's unit never does.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Ints

_HALF_STEP = 1 << 28  # float64 has 29 more bits than float32


def keys(distances: Floats) -> Floats:
    """Rounded distances, worst first along the last axis. Lower bounds give lower keys."""
    bits = np.ascontiguousarray(distances).view(np.int64)
    rounded = ((bits + _HALF_STEP) & -(2 * _HALF_STEP)).view(np.float64)
    return np.sort(rounded, axis=-1)[..., ::-1]


def best_first(trials: Ints, distances: Floats) -> Ints:
    """The order of the trials, given their distances of shape (trials, columns)."""
    return np.lexsort((trials, *keys(distances).T[::-1]))


@dataclass(frozen=True)
class Best:
    """The best trial so far."""

    trial: int
    distances: Floats

    @classmethod
    def none(cls, n_columns: int) -> "Best":
        """Loses to any trial whose distances are all finite, and to no other."""
        return cls(-1, np.full(n_columns, 2.0**1023))

    @cached_property
    def key(self) -> Floats:
        return keys(self.distances)

    @property
    def score(self) -> float:
        return float(self.distances.max(initial=0.0))

    def or_better(self, other: "Best") -> "Best":
        if other.trial in (-1, self.trial):
            return self
        beaten = (other.key.tolist(), other.trial) < (self.key.tolist(), self.trial)
        return other if beaten or self.trial < 0 else self

    def limits(self) -> Floats:
        """Shape (2, columns): the least distances that tie with, and lose to, each of `key`."""
        bits = self.key.view(np.int64)
        return np.stack([np.maximum(bits - _HALF_STEP, 0), bits + _HALF_STEP]).view(np.float64)

    def beaten_by(self, trials: Ints, distances: Floats) -> NDArray[np.bool_]:
        """Which trials are better. Given lower bounds: which may be."""
        theirs = keys(distances)
        decisive = np.argmax(theirs != self.key, axis=1)
        theirs, ours = theirs[np.arange(trials.size), decisive], self.key[decisive]
        return np.where(theirs == ours, trials < self.trial, theirs < ours)

    def updated(self, trials: Ints, distances: Floats) -> "Best":
        better = self.beaten_by(trials, distances)
        if not better.any():
            return self
        trials, distances = trials[better], distances[better]
        first = best_first(trials, distances)[0]
        return Best(int(trials[first]), distances[first])
