"""Splits and samples that match the whole data, in the forms that scikit-learn expects."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from ._core.arrays import Ints
from ._core.errors import needs
from ._learning import Task
from ._table.classes import classes_from

with needs("sklearn"):
    from joblib import effective_n_jobs  # type: ignore[import-untyped]
    from sklearn.base import BaseEstimator
    from sklearn.model_selection import ShuffleSplit
    from sklearn.utils import _safe_indexing, check_random_state, indexable

__all__ = ["OpdisSampler", "OpdisShuffleSplit", "train_test_split"]


class OpdisShuffleSplit(ShuffleSplit):  # type: ignore[misc]
    """Like `StratifiedShuffleSplit`, but each split is the best of many draws. Use it as ``cv=``.

    The test rows are chosen to resemble the others, so scores can be a little optimistic, and their
    spread is no measure of how a model will vary on new data.

    Parameters
    ----------
    n_splits, test_size, train_size, random_state
        As for `sklearn.model_selection.ShuffleSplit`.
    stratify : "auto" or bool
        Whether `y` holds classes, whose proportions are kept. If not, it is compared like a column
        of `X`. "auto" takes text and categories for classes, and whole numbers too unless they
        have over √rows distinct values of which one occurs only once.
    columns, statistic, n_trials, device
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
        n_trials: int = 1000,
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
        self.device = device
        self.n_jobs = n_jobs

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Yield the positions of the training rows and of the test rows, each shuffled."""
        X, y, groups = indexable(X, y, groups)
        # A plain split has the sizes, and scikit-learn's own errors and warning about groups.
        plain = ShuffleSplit(
            1, test_size=self.test_size, train_size=self.train_size, random_state=0
        )
        n_train, n_test = map(len, next(plain.split(X, groups=groups)))
        task, random = (
            Task(X, y, self.stratify, self.columns),
            check_random_state(self.random_state),
        )

        def choose(size: int, among: Ints | None = None) -> Ints:
            # A minimum of one row could put all of a rare class out of the training set.
            return task.choose(size, among, min_per_class=0, **_search_options(self, random))

        for _ in range(self.n_splits):
            # The smaller side is the quicker to search for, and the rest matches when it does.
            small = choose(min(n_train, n_test))
            large = np.delete(np.arange(task.n_rows), small)
            if large.size > max(n_train, n_test):
                large = choose(max(n_train, n_test), large)
            train, test = (small, large) if n_train < n_test else (large, small)
            yield random.permutation(train), random.permutation(test)


def train_test_split(
    *arrays: Any,
    test_size: float | None = None,
    train_size: float | None = None,
    random_state: Any = None,
    shuffle: bool = True,
    stratify: Any = None,
    columns: Any = None,
    statistic: str = "ad",
    n_trials: int = 1000,
    device: str = "auto",
    n_jobs: int | None = None,
) -> list[Any]:
    """Like scikit-learn's, but the best of many splits by the columns of the first array.

    Parameters
    ----------
    *arrays, test_size, train_size, random_state
        As for `sklearn.model_selection.train_test_split`.
    shuffle : bool
        Must be True.
    stratify : array, optional
        Classes, whose proportions are kept; or a continuous target, whose distribution is.
        `OpdisShuffleSplit` says how they are told apart.
    columns, statistic, n_trials, device, n_jobs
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
    splitter = OpdisShuffleSplit(
        1,
        test_size=0.25 if test_size is None and train_size is None else test_size,
        train_size=train_size,
        random_state=random_state,
        columns=columns,
        statistic=statistic,
        n_trials=n_trials,
        device=device,
        n_jobs=n_jobs,
    )
    arrays = indexable(*arrays)
    sides = next(splitter.split(arrays[0], stratify))
    return [_safe_indexing(array, rows) for array in arrays for rows in sides]


class OpdisSampler(BaseEstimator):  # type: ignore[misc]
    """An under-sampler for imbalanced-learn's pipelines, which apply it only while fitting.

    With neither `size` nor `per_class`, it cuts every class to the size of the smallest.

    Parameters
    ----------
    size, per_class, within_classes, min_per_class, columns, statistic, n_trials, refine, device
        As for `opdis_gpu.downsample`. `y` gives the classes.
    stratify, random_state, n_jobs
        As for `OpdisShuffleSplit`.

    Attributes
    ----------
    sample_indices_ : ndarray of int64
        The positions of the chosen rows, ascending.

    Examples
    --------
    >>> from opdis_gpu.sklearn import OpdisSampler
    >>> X, y = np.arange(100.0).reshape(-1, 1), np.repeat([0, 1], [90, 10])
    >>> X_small, y_small = OpdisSampler(random_state=0).fit_resample(X, y)
    >>> np.bincount(y_small).tolist()
    [10, 10]
    """

    def __init__(
        self,
        size: float | None = None,
        *,
        per_class: Any = None,
        within_classes: bool = False,
        min_per_class: int | None = None,
        stratify: bool | str = "auto",
        columns: Any = None,
        statistic: str = "ad",
        n_trials: int = 1000,
        refine: str | None = None,
        random_state: Any = None,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.size = size
        self.per_class = per_class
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
        X, y = indexable(X, y)
        task, per_class = Task(X, y, self.stratify, self.columns), self.per_class
        if self.size is None and task.labels is None:
            raise ValueError(
                "y is continuous or absent, so there are no classes to balance. "
                "Pass a size, or stratify=True if y does hold classes."
            )
        if self.size is None and per_class is None:
            per_class = int(np.bincount(classes_from(task.labels, task.n_rows).of_row).min())
        self.sample_indices_ = task.choose(
            self.size,
            per_class=per_class,
            within_classes=self.within_classes,
            min_per_class=self.min_per_class,
            refine=self.refine,
            **_search_options(self, check_random_state(self.random_state)),
        )
        return self

    def fit_resample(self, X: Any, y: Any = None) -> tuple[Any, Any]:
        """The chosen rows of `X` and of `y`."""
        X, y = indexable(X, y)
        rows = self.fit(X, y).sample_indices_
        return _safe_indexing(X, rows), None if y is None else _safe_indexing(y, rows)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """A pipeline asks this of each step. A sampler changes no column."""
        return None if input_features is None else np.asarray(input_features, dtype=object)


def _search_options(owner: Any, random: np.random.RandomState) -> dict[str, Any]:
    options = {name: getattr(owner, name) for name in ("statistic", "n_trials", "device")}
    seed = int(random.randint(2**53, dtype=np.int64))
    return options | {"rng": seed, "n_jobs": effective_n_jobs(owner.n_jobs)}
