"""What `downsample` returns."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._core.arrays import Floats, Ints


class ClassCount(NamedTuple):
    """A class's rows in the data and in the sample. The label is None for unlabelled rows."""

    label: Hashable
    rows: int
    sampled: int


@dataclass(frozen=True, eq=False)
class Result:
    """The chosen sample, how close it is to the data, and how to repeat the search.

    Attributes
    ----------
    indices : ndarray of int64
        Positions of the chosen rows, ascending.
    mask : ndarray of bool
        The same, as one entry for each row of the data.
    reduced, removed
        The chosen rows and the rest, in the container and on the device that the data came in.
    score : float
        The worst column's distance.
    distances : ndarray of float64
        The distance of each of `columns`, standardized if the search was.
    columns : tuple
        The names of the compared columns; positions, for an array.
    skipped : dict
        For each column that could not be compared, the reason.
    classes : tuple of ClassCount
        In order of first appearance.
    statistic : str
    trial : int
        The winner's number, from 0.
    seed, n_trials : int
        ``rng=result.seed`` repeats the run.
    scores : ndarray of float64 or None
        Every trial's score, if ``exhaustive=True``.
    device : str
        What ran the search: "cpu" or, say, "cuda:0".
    seconds : float
        How long the call took.
    """

    indices: Ints = field(repr=False)
    mask: NDArray[np.bool_] = field(repr=False)
    reduced: Any = field(repr=False)
    removed: Any = field(repr=False)
    score: float
    distances: Floats = field(repr=False)
    columns: tuple[Hashable, ...] = field(repr=False)
    skipped: dict[Hashable, str]
    classes: tuple[ClassCount, ...] = field(repr=False)
    statistic: str
    trial: int
    seed: int
    n_trials: int
    scores: Floats | None = field(repr=False)
    device: str
    seconds: float = field(repr=False)
