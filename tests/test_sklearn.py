import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from imblearn.pipeline import make_pipeline
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.stats import ks_2samp
from sklearn import model_selection
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_iris
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from opdis_gpu import _learning
from opdis_gpu.sklearn import OpdisSampler, OpdisShuffleSplit, train_test_split

X, Y = load_iris(return_X_y=True)
ROWS = np.arange(150)
QUICK = {"n_trials": 30, "random_state": 0}


def worst_ks(data, rows):
    return ks_2samp(data, data[rows], method="asymp").statistic.max()


@pytest.mark.parametrize(
    "sizes",
    [
        {},
        {"test_size": 0.33},
        {"test_size": 0.9},
        {"train_size": 0.41},
        {"train_size": 20, "test_size": 50},
        {"train_size": 0.5, "test_size": 9},
    ],
)
def test_sizes_are_scikit_learns_and_rows_stay_together(sizes):
    ours = train_test_split(X, Y, ROWS, stratify=Y, **sizes, **QUICK)
    theirs = model_selection.train_test_split(X, Y, ROWS, stratify=Y, **sizes)
    assert [part.shape for part in ours] == [part.shape for part in theirs]
    assert not set(ours[4]) & set(ours[5])
    for x, y, rows in ours[::2], ours[1::2]:
        assert_array_equal(x, X[rows])
        assert_array_equal(y, Y[rows])
        assert np.ptp(np.bincount(y)) <= 1
        assert (np.diff(rows) < 0).any()


@pytest.mark.parametrize("sizes", [{"test_size": 30}, {"train_size": 30, "test_size": 60}])
def test_both_sides_match_better_than_random_ones(sizes):
    chosen = next(OpdisShuffleSplit(1, statistic="ks", random_state=0, **sizes).split(X, Y))
    plain = list(model_selection.StratifiedShuffleSplit(21, random_state=0, **sizes).split(X, Y))
    for side in 0, 1:
        usual = np.quantile([worst_ks(X, split[side]) for split in plain], 0.25)
        assert worst_ks(X, chosen[side]) < usual


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, sparse.csr_matrix, np.ndarray.tolist])
def test_containers_come_back(make):
    data, names = make(X), pd.Series(np.array([*"abc"])[Y], index=ROWS[::-1], dtype="category")
    train, test, _, rows = train_test_split(data, ROWS, stratify=names, **QUICK)
    assert type(train) is type(test) is type(data)
    assert_array_equal(rows, train_test_split(X, ROWS, stratify=Y, **QUICK)[3])


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (Y, True),
        (Y * 1.0, True),
        (Y[:, None], True),
        (Y > 0, True),
        (np.where(ROWS == 0, np.nan, Y), True),
        (np.where(ROWS == 0, 7, Y), True),
        (ROWS // 3, True),
        (ROWS.astype(str).tolist(), True),
        (pd.Categorical(ROWS), True),
        (np.c_[Y == 0, ROWS % 2], True),
        (X[:, 0], False),
        (-X[:, :2], False),
        (load_diabetes().target[:150], False),
        (load_diabetes().target[:150].astype(int), False),
    ],
)
def test_continuous_targets_are_compared_and_classes_are_not(y, classes):
    task = _learning.Task(X, y, "auto", None)
    assert (task.labels is not None) == classes
    assert (len(task.columns) == 4) == classes
    assert _learning.Task(X, y, True, None).labels is not None
    assert _learning.Task(X, y, False, None).labels is None


def test_a_continuous_target_is_matched():
    x, y = np.random.default_rng(0).normal(size=(2, 300, 1))
    cv = OpdisShuffleSplit(8, test_size=30, n_trials=200, random_state=0)
    with_y, without = ([worst_ks(y, test) for _, test in cv.split(x, t)] for t in (y, None))
    assert np.mean(with_y) < 0.8 * np.mean(without)


def test_a_class_of_one_row_is_trained_on():
    y = np.where(ROWS == 0, 7, Y)
    assert all(0 in train for train, _ in OpdisShuffleSplit(3, **QUICK).split(X, y))


def test_random_state():
    def tests(cv):
        return [tuple(sorted(test)) for _, test in cv.split(X, Y)]

    cv = OpdisShuffleSplit(3, **QUICK)
    assert tests(cv) == tests(cv) == tests(pickle.loads(pickle.dumps(cv)))
    assert len(set(tests(cv))) == cv.get_n_splits() == 3
    assert tests(cv) == tests(OpdisShuffleSplit(3, n_jobs=-1, **QUICK))
    moving = OpdisShuffleSplit(3, n_trials=30, random_state=np.random.RandomState(0))
    assert tests(moving) == tests(cv) != tests(moving)
    assert "n_trials=30" in repr(cv)


@pytest.mark.parametrize("routing", [False, True])
def test_in_model_selection(routing):
    cv = OpdisShuffleSplit(3, test_size=0.3, **QUICK)
    with sklearn.config_context(enable_metadata_routing=routing):
        ridge = (
            Ridge().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
            if routing
            else Ridge()
        )
        x, y = load_diabetes(return_X_y=True)
        search = clone(GridSearchCV(ridge, {"alpha": [0.1, 100]}, cv=cv))
        assert search.fit(x, y, sample_weight=np.ones(len(y))).best_params_ == {"alpha": 0.1}
        scores = cross_val_score(GaussianNB(), X, Y, cv=cv)
    by_hand = [GaussianNB().fit(X[a], Y[a]).score(X[b], Y[b]) for a, b in cv.split(X, Y)]
    assert scores.tolist() == by_hand


def test_groups_are_not_ignored_in_silence():
    cv = OpdisShuffleSplit(1, **QUICK)
    with pytest.warns(UserWarning, match="groups parameter is ignored"):
        next(cv.split(X, Y, groups=ROWS // 5))
    with (
        sklearn.config_context(enable_metadata_routing=True),
        pytest.raises((TypeError, ValueError), match="groups"),
    ):
        cross_validate(GaussianNB(), X, Y, cv=cv, params={"groups": ROWS // 5})


@pytest.mark.parametrize(
    ("options", "counts"),
    [
        ({}, [10, 10, 10]),
        ({"size": 0.2}, [10, 10, 2]),
        ({"size": 22, "within_classes": True}, [10, 10, 2]),
        ({"per_class": 20}, [20, 20, 10]),
        ({"per_class": {0: 5, 1: 6, 2: 7}}, [5, 6, 7]),
    ],
)
def test_sampler_sizes(options, counts):
    x, y = pd.DataFrame(X[:110], index=ROWS[:110] + 1000), pd.Series(Y[:110], name="species")
    sampler = OpdisSampler(**options, **QUICK)
    small_x, small_y = sampler.fit_resample(x, y)
    assert np.bincount(small_y).tolist() == counts
    pd.testing.assert_frame_equal(small_x, x.iloc[sampler.sample_indices_])
    pd.testing.assert_series_equal(small_y, y.iloc[sampler.sample_indices_])


@pytest.mark.parametrize("routing", [False, True])
def test_sampler_in_a_pipeline(routing):
    frame = pd.DataFrame(X, columns=[*"abcd"])
    pipeline = make_pipeline(OpdisSampler(**QUICK), StandardScaler(), GaussianNB())
    search = GridSearchCV(pipeline, {"opdissampler__size": [30, 60]}, cv=2, error_score="raise")
    with sklearn.config_context(enable_metadata_routing=routing):
        best = search.fit(frame, Y).best_estimator_
        assert best.predict(frame).shape == (150,)
    assert best[-1].class_count_.sum() == search.best_params_["opdissampler__size"]
    assert best[:-1].get_feature_names_out().tolist() == [*"abcd"]


def test_sampler_follows_the_estimator_conventions():
    for check in "parameters_default_constructible", "no_attributes_set_in_init", "set_params":
        getattr(estimator_checks, f"check_{check}")("OpdisSampler", OpdisSampler())
    sampler = OpdisSampler(20, **QUICK).fit(X)
    assert_array_equal(clone(sampler).fit_resample(X)[0], X[sampler.sample_indices_])


def test_an_interrupted_search_stops_the_caller(monkeypatch):
    run = _learning.downsample
    monkeypatch.setattr(
        _learning, "downsample", lambda *a, **k: replace(run(*a, **k), interrupted=True)
    )
    with pytest.raises(KeyboardInterrupt):
        cross_val_score(GaussianNB(), X, Y, cv=OpdisShuffleSplit(**QUICK))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (train_test_split, "at least one array"),
        (lambda: train_test_split(X, shuffle=False), "only one split"),
        (lambda: train_test_split(X, Y[:9]), "inconsistent numbers"),
        (lambda: train_test_split(X, test_size=1.5), "test_size"),
        (lambda: train_test_split(["some", "text"] * 9), "no numeric column"),
        (lambda: train_test_split(X, columns=[4]), "no column 4"),
        (lambda: OpdisSampler().fit(X, X[:, 0]), "continuous.*Pass a size"),
        (lambda: OpdisSampler(9, stratify="yes").fit(X, Y), "stratify must be"),
        (lambda: OpdisSampler(9, stratify=Y).fit(X, Y), "stratify must be"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()
