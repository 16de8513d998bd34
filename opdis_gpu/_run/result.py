"""What `downsample` and `split` return."""

from collections.abc import Hashable
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Ints
from .._table.kinds import is_a
from .design import Design
from .estimates import Estimate, estimate_of, index_of
from .origin import Origin
from .selection import History, Selection

if TYPE_CHECKING:
    from .._show.records import Record


class ClassCount(NamedTuple):
    """A class's rows in the data and in the sample. The label is None for unlabelled rows."""

    label: Hashable
    rows: int
    sampled: int


Totals: TypeAlias = dict[Hashable, tuple[ClassCount, ...]]  # by the name of the class column


@dataclass(frozen=True, eq=False, repr=False)
class _Printable:
    """Gives a result its summary and plot, which are made from the data when first asked for."""

    _origin: Origin | None = field(default=None, kw_only=True)

    def _data(self) -> Origin:
        if self._origin is None:
            raise ValueError(
                "A pickled result no longer has the data. Plot it and use `removed` "
                "before that, or take the rows from the data by `indices`."
            )
        self._origin.require_unchanged()
        return self._origin

    @property
    def _selection(self) -> Selection:
        return self._data().selection

    @cached_property
    def _record(self: Any) -> "Record":
        from .._show.records import record_of

        return record_of(self, self._selection)

    def __str__(self) -> str:
        from .._show.summary import text

        return text(self._record)

    def plot(self: Any) -> Any:
        """Draw the chosen rows beside the data, as a matplotlib figure."""
        from .._show.plots import plot

        return plot(self._record, self._selection)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copy the result's own contents, and go on referring to the same data."""
        twin = copy(self)
        vars(twin).update(deepcopy(vars(self), memo | {id(self._origin): self._origin}))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        with suppress(ValueError):  # if the data have changed, the chosen rows are still true
            _ = self._record
        dropped = "_origin", "removed", "mask"
        return {name: value for name, value in vars(self).items() if name not in dropped}


@dataclass(frozen=True, eq=False, repr=False)
class Result(_Printable):
    """The chosen sample, how close it is to the data, and how to repeat it.

    Print it for a summary. A pickled result holds the sample and its figures, but no other row.

    Attributes
    ----------
    indices : ndarray of int64
        Positions of the chosen rows, ascending.
    mask : ndarray of bool
        The same, as one entry for each row of the data.
    weights : ndarray of float64
        How many rows of the data each chosen row stands for, in the order of `indices`. Given a
        `reference`, it is how many of that one's rows; given `sample_weight`, how much weight.
    reduced, removed
        The chosen rows and the rest, in the container and on the device that the data came in.
        `removed` is read from the data when it is first used. If the data have been changed in
        place by then, so that the true rest is lost, that is an error.
    score : float
        The worst column's distance from the rows it was chosen from: a large table's presample,
        or all. For `ad` it grows with their number; the report and JSON have the textbook's A²,
        measured against all rows. Given a `reference` or `sample_weight`, every distance is from
        the reference or the weighted rows.
    distances : ndarray of float64
        The distance of each of `columns`, standardized unless `standardize` was False.
    columns : tuple
        The names of the compared columns; positions, for an array.
    skipped : dict
        For each column that was not compared, the reason.
    classes : tuple of ClassCount
        In order of first appearance.
    totals : dict
        For each class column's name, a ClassCount for each of its labels.
    by_class : dict or None
        If each class was sampled by itself, a Result for each label that has sampled rows. Its
        `indices` count that class's rows alone, and it reads `reduced` and `removed` from the data
        when first asked. The whole then has each column's worst distance over the classes, and no
        `trial`, `history` or `scores`.
    method : str
        What chose the rows: "halving", "search", "groups", "rare", "matching" for a reference,
        weights or kept rows that are made up for, or "random" where no column could be compared.
    statistic : str
        The measure behind `score` and `distances`.
    refine : str or None
        "joint" or "marginal", if the rows were matched by halving or by swapping groups.
    seed : int
        ``rng=result.seed`` repeats the run.
    trial : int or None
        The number of the search's winner. None under the other methods, which draw no trials.
    first_trial, n_trials : int
        The trials that the search really did. With the seed, they repeat it.
    interrupted : bool
        Whether Ctrl-C ended the search early.
    history : tuple of (int, float)
        Numbers of trials, each with the best score among that many. Which numbers are listed
        varies from run to run; the last is always the winner's.
    scores : ndarray of float64 or None
        Every trial's score, if ``exhaustive=True``.
    device : str
        What ran the method: "cpu" or, say, "cuda:0", "cuda:0, cuda:1" or "dask: cpu".
    options : dict
        `standardize`, `pca_importance`, `min_per_class`, `per_class`, `refine` and `favor_rare` as
        they were passed, `time_limit` in seconds, `kept`, the rows that `keep` forced in,
        `reference`, its rows or None, and `sample_weight`, whether there were any.
    notes : tuple of str
        What else the summary says about the data or the sample.
    seconds : float
        How long the call took.
    """

    indices: Ints
    weights: Floats
    score: float
    distances: Floats
    columns: tuple[Hashable, ...]
    skipped: dict[Hashable, str]
    classes: tuple[ClassCount, ...]
    totals: Totals
    by_class: "dict[Hashable, Result] | None"
    method: str
    statistic: str
    refine: str | None
    seed: int
    trial: int | None
    first_trial: int
    n_trials: int
    interrupted: bool
    history: History
    scores: Floats | None
    device: str
    options: dict[str, Any]
    notes: tuple[str, ...]
    seconds: float

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        mask = np.zeros(sum(count.rows for count in self.classes), dtype=bool)
        mask[self.indices] = True
        return mask

    @cached_property
    def reduced(self) -> Any:
        return self._data().table.take(self.indices)

    @cached_property
    def removed(self) -> Any:
        return self._data().table.drop(self.indices)

    def estimate(self, values: Any, confidence_level: float = 0.95) -> Estimate:
        """Estimate a mean over the whole table, from values measured on the chosen rows alone.

        The more the compared columns explain the values, the smaller the error. It is found by
        halving the sample itself many times, which the first call does and later calls reuse. It is
        the error of sampling from this table, and leaves out how the table itself came about.

        The chance of each row must be known. So the search is refused, as are `reference`,
        `sample_weight`, a `keep` that was made up for, and a sample that leaves classes out.

        Parameters
        ----------
        values : sequence, array, data frame, column name or list of column names
            One value for each chosen row, in the order of `indices`; a column for each outcome, if
            there are several. A pandas object with the sample's index is aligned by that. Names
            refer to `reduced`, or its `obs`, whose rows must still be in their order. Booleans give
            a proportion, and ``pandas.get_dummies(labels)`` that of each label. Missing values are
            passed over, which gives the mean of those rows of the table that would have a value.
        confidence_level : float
            How often `Estimate.interval` should hold the table's mean.

        Returns
        -------
        Estimate

        Examples
        --------
        >>> import opdis_gpu as og
        >>> data = np.random.default_rng(0).normal(size=(10_000, 3))
        >>> result = og.downsample(data, 300, rng=1)
        >>> low, high = result.estimate(result.reduced.sum(axis=1) > 1).interval
        >>> bool(low < np.mean(data.sum(axis=1) > 1) < high)
        True
        """
        return estimate_of(self, values, confidence_level)

    @cached_property
    def _design(self) -> Design:
        return Design(self._selection, self.weights, self.refine)

    def __repr__(self) -> str:
        return f"Result({self.indices.size:,} rows, seed={self.seed})"

    def _repr_html_(self) -> str:
        from .._show.records import is_cheap, record_of
        from .._show.report import notebook_html

        if "_record" in vars(self) or is_cheap(selection := self._selection):
            return notebook_html(self._record)
        return notebook_html(record_of(self, selection, measured=False))

    def __getstate__(self) -> dict[str, Any]:
        with suppress(ValueError):
            _ = self.reduced, self._design  # which are read from the data when first used
        state = super().__getstate__()
        if is_a(state.get("reduced"), "datasets", "Dataset"):  # it holds all rows
            state["reduced"] = self.reduced.flatten_indices(keep_in_memory=True)
        return state


@dataclass(frozen=True, eq=False, repr=False)
class Split(_Printable):
    """Each row's part. Printing it says how close each part is to the whole.

    Attributes
    ----------
    names : tuple
        The parts' names: those given, or 0, 1, 2 and so on. They are the keys of the dicts below.
    labels : ndarray
        Each row's part, by name.
    parts : dict
        Each part's rows, in the container and on the device that the data came in.
    indices : dict
        Each part's row positions, ascending.
    shares : tuple of float
        What was asked for each part.
    sizes : tuple of int
        The rows that each part got.
    classes : dict
        For each part, a ClassCount for each class.
    totals : dict
        For each part, and each class column's name, a ClassCount for each label.
    columns : tuple
        The names of the compared columns; positions, for an array.
    skipped : dict
        For each column that was not compared, the reason.
    method : str
        What divided the rows: "halving", "groups", or "random" for a plain stratified split.
    refine : str or None
        How the parts were matched. None if they were not.
    seed : int
        It repeats the split.
    interrupted : bool
        Whether Ctrl-C ended the matching, which leaves a plain stratified split.
    notes : tuple of str
        What else the summary says about the data or the parts.
    seconds : float
        How long the call took.
    """

    names: tuple[Hashable, ...]
    indices: dict[Hashable, Ints]
    shares: tuple[float, ...]
    classes: dict[Hashable, tuple[ClassCount, ...]]
    totals: dict[Hashable, Totals]
    columns: tuple[Hashable, ...]
    skipped: dict[Hashable, str]
    method: str
    refine: str | None
    seed: int
    interrupted: bool
    notes: tuple[str, ...]
    seconds: float

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(rows.size for rows in self.indices.values())

    @cached_property
    def labels(self) -> NDArray[Any]:
        alike = {type(name) for name in self.names} in ({int}, {str})
        names = np.array(self.names) if alike else np.fromiter(self.names, dtype=object)
        labels = np.empty(sum(self.sizes), names.dtype)
        labels[np.concatenate([*self.indices.values()])] = names.repeat(self.sizes)
        return labels

    @cached_property
    def parts(self) -> dict[Hashable, Any]:
        table = self._data().table
        return {name: table.take(rows) for name, rows in self.indices.items()}

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name!r}: {rows.size:,}" for name, rows in self.indices.items())
        return f"Split({sizes} rows, seed={self.seed})"


def attach(result: Result | Split, origin: Origin, **taken: Any) -> None:
    """Give a result the caller's data, and any rows already `taken`, as `reduced` or `parts`."""
    vars(result).update(_origin=origin, _index=index_of(taken.get("reduced")), **taken)
    if isinstance(result, Result) and result.by_class:
        numbers = {count.label: c for c, count in enumerate(result.classes)}
        for subset, own in zip(origin.selection.subsets, result.by_class.values(), strict=True):
            vars(own)["_origin"] = origin.of_class(subset, numbers[subset.label])
