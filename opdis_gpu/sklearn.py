"""Splits and samples that match the whole data, in the forms that scikit-learn expects."""

import warnings
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np

from ._core.arrays import Ints
from ._core.messages import needs
from ._learning import Task
from ._run.arguments import whole_number
from ._run.options import Options
from ._run.parts import MAX_PARTS

with needs("sklearn"):
    from joblib import effective_n_jobs  # type: ignore[import-untyped]
    from sklearn.base import BaseEstimator, OneToOneFeatureMixin
    from sklearn.model_selection import BaseCrossValidator, BaseShuffleSplit, ShuffleSplit
    from sklearn.utils import InputTags, _safe_indexing, check_array, check_random_state, indexable
    from sklearn.utils.validation import validate_data

__all__ = ["OpdisKFold", "OpdisSampler", "OpdisShuffleSplit", "train_test_split"]


class OpdisKFold(BaseCrossValidator):  # type: ignore[misc]
    """Like `StratifiedKFold` and `StratifiedGroupKFold`, but every fold matches the whole.

    The folds resemble each other more than new data would, so their spread is no measure of how a
    model will vary, and scores can be a little optimistic.

    Parameters
    ----------
    n_splits : int
    refine : {"auto", "joint", "marginal", None}
        As for `opdis_gpu.split`.
    random_state, stratify, columns, n_jobs
        As for `OpdisShuffleSplit`. The rows are always shuffled.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from opdis_gpu.sklearn import OpdisKFold
    >>> X, y = load_iris(return_X_y=True)
    >>> [test.size for train, test in OpdisKFold(3, random_state=0).split(X, y)]
    [50, 50, 50]
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(
        self,
        n_splits: int = 5,
        *,
        refine: str | None = "auto",
        random_state: Any = None,
        stratify: bool | str = "auto",
        columns: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_splits = whole_number("n_splits", n_splits, 2, MAX_PARTS)
        self.refine = refine
        self.random_state = random_state
        self.stratify = stratify
        self.columns = columns
        self.n_jobs = n_jobs

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Yield the positions of the training rows and of the test rows. A group is in only one."""
        X, y, groups = _indexable(X, y, groups)
        task = Task(X, y, self.stratify, self.columns)
        options = _shared_options(self, check_random_state(self.random_state))
        for test in task.divide(self.n_splits, groups, **options):
            yield np.delete(np.arange(task.n_rows), test), test

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits


class OpdisShuffleSplit(BaseShuffleSplit):  # type: ignore[misc]
    """Like `StratifiedShuffleSplit`, but both sides match the whole. Use it as ``cv=``.

    The test rows are chosen to resemble the others, so scores can be a little optimistic, and their
    spread is no measure of how a model will vary on new data.

    Each split comes from `opdis_gpu.split`. With `n_trials` or ``refine=None``, and no groups, it
    is the best of many random splits instead. The sizes always count rows, not groups.

    Parameters
    ----------
    n_splits, test_size, train_size, random_state
        As for `sklearn.model_selection.ShuffleSplit`.
    stratify : "auto" or bool
        Whether `y` holds classes, whose proportions are kept. If not, it is compared like a column
        of `X`. "auto" takes text and categories for classes, and whole numbers too unless they
        have over √rows distinct values of which one occurs only once.
    columns, statistic, n_trials, refine, device
        As for `opdis_gpu.downsample`.
    n_jobs : int, optional
        CPU threads. As in scikit-learn, None means 1 and -1 means all.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import cross_val_score
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from opdis_gpu.sklearn import OpdisShuffleSplit
    >>> cv = OpdisShuffleSplit(5, test_size=0.2, random_state=0)
    >>> cross_val_score(GaussianNB(), *load_iris(return_X_y=True), cv=cv).shape
    (5,)
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(
        self,
        n_splits: int = 10,
        *,
        test_size: float | None = None,
        train_size: float | None = None,
        random_state: Any = None,
        stratify: bool | str = "auto",
        columns: Any = None,
        statistic: str = "ad",
        n_trials: int | None = None,
        refine: str | None = "auto",
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_splits, test_size=test_size, train_size=train_size, random_state=random_state
        )
        self.stratify = stratify
        self.columns = columns
        self.statistic = statistic
        self.n_trials = n_trials
        self.refine = refine
        self.device = device
        self.n_jobs = n_jobs

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Yield the positions of the training rows and of the test rows, each shuffled."""
        X, y, groups = _indexable(X, y, groups)
        # A plain split has the sizes, and scikit-learn's own errors.
        plain = ShuffleSplit(
            1, test_size=self.test_size, train_size=self.train_size, random_state=0
        )
        n_train, n_test = map(len, next(plain.split(X)))
        task = Task(X, y, self.stratify, self.columns)
        random = check_random_state(self.random_state)
        searches = _method(self, groups) == "search"
        for _ in range(self.n_splits):
            if searches:
                train, test = self._searched(task, n_train, n_test, random)
            else:
                sizes = [n for n in (n_train, n_test, task.n_rows - n_train - n_test) if n]
                train, test, *_ = task.divide(sizes, groups, **_shared_options(self, random))
            yield random.permutation(train), random.permutation(test)

    def _searched(
        self, task: Task, n_train: int, n_test: int, random: np.random.RandomState
    ) -> tuple[Ints, Ints]:
        def choose(size: int, among: Ints | None = None) -> Ints:
            # A minimum of one row could put all of a rare class out of the training set.
            return task.choose(size, among, min_per_class=0, **_search_options(self, random))

        # The smaller side is the quicker to search for, and the rest matches when it does.
        small = choose(min(n_train, n_test))
        large = np.delete(np.arange(task.n_rows), small)
        if large.size > max(n_train, n_test):
            large = choose(max(n_train, n_test), large)
        return (small, large) if n_train < n_test else (large, small)


def train_test_split(
    *arrays: Any,
    test_size: float | None = None,
    train_size: float | None = None,
    random_state: Any = None,
    shuffle: bool = True,
    stratify: Any = None,
    groups: Any = None,
    columns: Any = None,
    statistic: str = "ad",
    n_trials: int | None = None,
    refine: str | None = "auto",
    device: str = "auto",
    n_jobs: int | None = None,
) -> list[Any]:
    """Like scikit-learn's, but both sides match the whole in the columns of the first array.

    Parameters
    ----------
    *arrays, test_size, train_size, random_state
        As for `sklearn.model_selection.train_test_split`.
    shuffle : bool
        Must be True.
    stratify : array, optional
        Classes, whose proportions are kept; or a continuous target, whose distribution is.
        `OpdisShuffleSplit` says how they are told apart.
    groups : array, optional
        Rows with the same label, such as a patient's, stay on one side.
    columns, statistic, n_trials, refine, device, n_jobs
        As for `OpdisShuffleSplit`.

    Returns
    -------
    list
        The training part and the test part of each array.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from opdis_gpu.sklearn import train_test_split
    >>> X, y = load_iris(return_X_y=True)
    >>> X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, test_size=30)
    >>> np.bincount(y_test).tolist()
    [10, 10, 10]
    """
    if not arrays:
        raise ValueError("Pass at least one array to split.")
    if not shuffle:
        raise ValueError(
            "With shuffle=False there is only one split, and nothing to choose. "
            "To split rows in their order, use sklearn.model_selection.train_test_split."
        )
    if isinstance(stratify, bool | np.bool_):
        raise TypeError(f"stratify takes the labels themselves, as in stratify=y, not {stratify}.")
    splitter = OpdisShuffleSplit(
        1,
        test_size=0.25 if test_size is None and train_size is None else test_size,
        train_size=train_size,
        random_state=random_state,
        columns=columns,
        statistic=statistic,
        n_trials=n_trials,
        refine=refine,
        device=device,
        n_jobs=n_jobs,
    )
    arrays = _indexable(*arrays)
    sides = next(splitter.split(arrays[0], stratify, groups))
    return [_safe_indexing(array, rows) for array in arrays for rows in sides]


class OpdisSampler(OneToOneFeatureMixin, BaseEstimator):  # type: ignore[misc]
    """An under-sampler for imbalanced-learn's pipelines, which apply it only while fitting.

    With neither `size` nor `per_class`, it cuts every class to the size of the smallest.

    Parameters
    ----------
    size, per_class, within_classes, min_per_class, columns, statistic, n_trials, refine, device
        As for `opdis_gpu.downsample`. `y` gives the classes.
    sampling_strategy : str, float, dict or callable
        In place of `size` and `per_class`, as for imbalanced-learn's `RandomUnderSampler`.
    stratify, random_state, n_jobs
        As for `OpdisShuffleSplit`.

    Attributes
    ----------
    sample_indices_ : ndarray of int64
        The positions of the chosen rows, ascending.
    sampling_strategy_ : dict
        The chosen rows of each class. Empty if `y` holds no classes.
    n_features_in_, feature_names_in_
        As everywhere in scikit-learn.

    Notes
    -----
    It passes scikit-learn's estimator checks but `check_fit1d`, since it takes a list of texts or
    one column as `X`. Of imbalanced-learn's sampler checks, two cannot apply since it takes a `y`
    with several columns (`check_target_type`) or one class (`check_samplers_one_label`), and one
    needs that library's own tags (`check_samplers_sample_indices`).

    Examples
    --------
    >>> from opdis_gpu.sklearn import OpdisSampler
    >>> X, y = np.arange(100.0).reshape(-1, 1), np.repeat([0, 1], [90, 10])
    >>> X_small, y_small = OpdisSampler(random_state=0).fit_resample(X, y)
    >>> np.bincount(y_small).tolist()
    [10, 10]
    """

    _sampling_type = "under-sampling"  # imbalanced-learn's ensembles ask

    def __init__(
        self,
        size: float | None = None,
        *,
        per_class: Any = None,
        sampling_strategy: Any = "auto",
        within_classes: bool = False,
        min_per_class: int | None = None,
        stratify: bool | str = "auto",
        columns: Any = None,
        statistic: str = "ad",
        n_trials: int | None = None,
        refine: str | None = "auto",
        random_state: Any = None,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.size = size
        self.per_class = per_class
        self.sampling_strategy = sampling_strategy
        self.within_classes = within_classes
        self.min_per_class = min_per_class
        self.stratify = stratify
        self.columns = columns
        self.statistic = statistic
        self.n_trials = n_trials
        self.refine = refine
        self.random_state = random_state
        self.device = device
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the rows, and keep their positions."""
        X, y = _indexable(X, y)
        if type(X) is np.ndarray:  # refuse complex numbers, and no columns
            check_array(X, dtype=None, ensure_all_finite=False, ensure_2d=False, allow_nd=True)
        validate_data(self, X, skip_check_array=True)
        task, per_class = Task(X, y, self.stratify, self.columns), self.per_class
        if self.size is None and task.labels is None:
            raise ValueError(
                "y is continuous or absent, so there are no classes to balance. "
                "Pass a size, or stratify=True if y does hold classes."
            )
        if self.size is None and per_class is None:
            per_class = self._by_strategy(task, y)
        elif self.sampling_strategy != "auto":
            raise ValueError("Pass only one of size, per_class and sampling_strategy.")
        _method(self)
        self.sample_indices_ = rows = task.choose(
            self.size,
            per_class=per_class,
            within_classes=self.within_classes,
            min_per_class=self.min_per_class,
            **_search_options(self, check_random_state(self.random_state)),
        )
        self.sampling_strategy_ = {} if task.labels is None else task.counts(rows)
        return self

    def fit_resample(self, X: Any, y: Any = None) -> tuple[Any, Any]:
        """Choose the rows, and return them from `X` and from `y`."""
        X, y = _indexable(X, y)
        rows = self.fit(X, y).sample_indices_
        return _safe_indexing(X, rows), None if y is None else _safe_indexing(y, rows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = InputTags(sparse=True, categorical=True, string=True, allow_nan=True)
        return tags

    def _by_strategy(self, task: Task, y: Any) -> Any:
        counts = task.counts()
        if self.sampling_strategy == "auto":
            return min(counts.values())
        from imblearn.utils import check_sampling_strategy  # type: ignore[import-untyped]

        cut = check_sampling_strategy(self.sampling_strategy, np.ravel(y), self._sampling_type)
        return counts | dict(cut)


def _indexable(*arrays: Any) -> Any:
    """Check that arrays have equally many rows, which can be taken by position."""
    for kind in map(type, arrays):
        if hasattr(kind, "collect") or (hasattr(kind, "compute") and hasattr(kind, "iloc")):
            raise TypeError(
                "scikit-learn cannot take rows of a lazy frame. Compute or collect it first, "
                "or pass it to opdis_gpu.split."
            )
    return indexable(*arrays)


def _method(owner: Any, groups: Any = None) -> str:
    """Name the method that will run, and warn of options that it has no use for."""
    options = Options(groups=groups, **_search_options(owner, np.random.RandomState(0)))
    for note in options.unused(uses_device=groups is None):
        warnings.warn(note, stacklevel=3)
    return options.method


def _shared_options(owner: Any, random: np.random.RandomState) -> dict[str, Any]:
    seed = int(random.randint(2**53, dtype=np.int64))
    return {"refine": owner.refine, "rng": seed, "n_jobs": effective_n_jobs(owner.n_jobs)}


def _search_options(owner: Any, random: np.random.RandomState) -> dict[str, Any]:
    options = {name: getattr(owner, name) for name in ("statistic", "n_trials", "device")}
    return options | _shared_options(owner, random)
