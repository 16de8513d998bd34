"""What `downsample` returns."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._core.arrays import Floats, Ints
from ._plan import ClassCount as ClassCount
from ._run.job import Job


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
        For each column that was not compared, the reason.
    classes : tuple of ClassCount
        In order of first appearance.
    by_class : dict or None
        If each class was searched by itself, a Result for each label that has sampled rows. Its
        `indices` count that class's rows alone, and it reads `reduced` and `removed` from the data
        when first asked. The whole then has each column's worst distance over the classes, and no
        `trial`, `history` or `scores`.
    statistic : str
    refine : str or None
        How the winning trial was then improved. None if it was not, or if no swap helped.
    trial : int or None
        The winner's number.
    seed, first_trial, n_trials : int
        These three repeat the run. `n_trials` counts the trials really done.
    interrupted : bool
        Whether Ctrl-C ended the run early.
    history : tuple of (int, float)
        Numbers of trials, each with the best score among that many. Which numbers are listed
        varies from run to run; the last is always the winner's.
    scores : ndarray of float64 or None
        Every trial's score, if ``exhaustive=True``.
    device : str
        What ran the search: "cpu" or, say, "cuda:0", "cuda:0, cuda:1" or "dask: cpu".
    options : dict
        `standardize`, `pca_importance`, `min_per_class` and `per_class` as they were passed, and
        `kept`, the number of rows that `keep` forced in.
    seconds : float
        How long the call took.
    """

    indices: Ints = field(repr=False)
    mask: NDArray[np.bool_] = field(repr=False)
    score: float
    distances: Floats = field(repr=False)
    columns: tuple[Hashable, ...] = field(repr=False)
    skipped: dict[Hashable, str]
    classes: tuple[ClassCount, ...] = field(repr=False)
    by_class: "dict[Hashable, Result] | None" = field(repr=False)
    statistic: str
    refine: str | None
    trial: int | None
    seed: int
    first_trial: int = field(repr=False)
    n_trials: int
    interrupted: bool
    history: tuple[tuple[int, float], ...] = field(repr=False)
    scores: Floats | None = field(repr=False)
    device: str
    options: dict[str, Any] = field(repr=False)
    seconds: float = field(repr=False)
    _job: Job = field(repr=False)  # whose columns are the compared ones

    @cached_property
    def _split(self) -> tuple[Any, Any]:
        return self._job.table.split(self.mask)

    @property
    def reduced(self) -> Any:
        return self._split[0]

    @property
    def removed(self) -> Any:
        return self._split[1]

    def plot(self) -> Any:
        """A matplotlib figure of the sample beside the data, and of the search."""
        from ._show.plots import plot

        return plot(self)

    def _repr_html_(self) -> str:
        from ._show.report import result_html

        return result_html(self)
