import pickle
from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn
from imblearn.ensemble import BalancedBaggingClassifier
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from imblearn.utils import estimator_checks as sampler_checks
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
from opdis_gpu._run.driver import sample_table
from opdis_gpu.sklearn import OpdisKFold, OpdisSampler, OpdisShuffleSplit, train_test_split
from tests.optional import needs_polars, pl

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
@pytest.mark.parametrize("method", [{}, {"statistic": "ks", "n_trials": 1000}])
def test_both_sides_match_better_than_random_ones(sizes, method):
    chosen = next(OpdisShuffleSplit(1, random_state=0, **method, **sizes).split(X, Y))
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
    assert (len(task.table.names) == 4) == classes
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


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "cv", [OpdisKFold(3, random_state=0), OpdisShuffleSplit(2, test_size=0.2, random_state=0)]
)
def test_groups_stay_on_one_side(cv, routing):
    groups = ROWS // 5
    given = {"params": {"groups": groups}} if routing else {"groups": groups}
    with sklearn.config_context(enable_metadata_routing=routing):
        found = cross_validate(GaussianNB(), X, Y, cv=cv, return_indices=True, **given)["indices"]
    for train, test in zip(found["train"], found["test"], strict=True):
        assert not set(groups[train]) & set(groups[test])
        assert train.size + test.size == 150
        assert np.ptp(np.bincount(Y[test])) <= 5


def test_train_test_split_takes_groups():
    groups = [f"p{row // 3}" for row in ROWS]
    *_, train, test = train_test_split(X, groups, groups=groups, train_size=60, test_size=30)
    assert (len(train), len(test), set(train) & set(test)) == (60, 30, set())


@pytest.mark.parametrize("refine", [None, "marginal", "joint"])
def test_folds_hold_every_row_once(refine):
    folds = list(OpdisKFold(refine=refine, random_state=0).split(X, Y))
    assert_array_equal(np.sort(np.concatenate([test for _, test in folds])), ROWS)
    for train, test in folds:
        assert_array_equal(np.setdiff1d(ROWS, test), train)
        assert np.bincount(Y[test]).tolist() == [10, 10, 10]


def test_refined_splits_are_closer():
    x = np.random.default_rng(0).normal(size=(600, 4))

    def worst(cv):
        return max(worst_ks(x, test) for _, test in cv.split(x))

    assert worst(OpdisKFold(random_state=0)) < worst(model_selection.KFold()) / 2
    plain, refined = (
        OpdisShuffleSplit(2, random_state=0, **how)
        for how in ({"n_trials": 30}, {"refine": "marginal"})
    )
    assert worst(refined) < worst(plain) / 2


@pytest.mark.parametrize("stratify", [None, Y])
@pytest.mark.parametrize(
    "data",
    [
        [f"text number {row}" for row in ROWS],
        pd.Series([f"text number {row}" for row in ROWS]),
        np.arange(600).reshape(150, 2, 2),
        [list(range(row % 4)) for row in ROWS],
        [{"a": row} for row in ROWS],
    ],
)
def test_what_has_no_columns_gets_a_plain_split(data, stratify):
    _, test, _, rows = train_test_split(data, ROWS, stratify=stratify, test_size=30, **QUICK)
    assert [str(item) for item in test] == [str(data[row]) for row in rows]
    assert stratify is None or np.bincount(Y[rows]).tolist() == [10, 10, 10]


def test_text_columns_are_compared():
    frame = pd.DataFrame({"site": np.repeat([*"abcde"], 30)})
    _, test = train_test_split(frame, test_size=10, random_state=0)
    assert test["site"].value_counts().tolist() == [2] * 5


@pytest.mark.parametrize("strategy", ["auto", "majority", "not majority", {0: 20}])
def test_sampler_takes_imbalanced_learns_strategies(strategy):
    x, y = pd.DataFrame(X[10:120], columns=[*"abcd"]), Y[10:120]
    ours = OpdisSampler(sampling_strategy=strategy, **QUICK)
    theirs = RandomUnderSampler(sampling_strategy=strategy)
    assert_array_equal(*(np.bincount(each.fit_resample(x, y)[1]) for each in (ours, theirs)))
    assert ours.n_features_in_ == theirs.n_features_in_
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


def test_sampler_in_an_ensemble():
    model = BalancedBaggingClassifier(n_estimators=2, sampler=OpdisSampler(), random_state=0)
    assert model.fit(X[:120], Y[:120]).score(X[120:], Y[120:]) > 0.5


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
    assert sampler.sampling_strategy_ == dict(enumerate(counts))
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


@estimator_checks.parametrize_with_checks(
    [OpdisSampler()],
    expected_failed_checks=lambda _: {"check_fit1d": "X may be a list of texts, or one column"},
)
def test_sampler_passes_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "name",
    [
        *("fit", "sparse", "pandas", "pandas_sparse", "string", "nan", "list"),
        *("multiclass_ova", "preserve_dtype", "2d_target"),
    ],
)
def test_sampler_passes_imbalanced_learns_checks(name):
    """Its docstring names three that cannot apply. Two more test only that library's subclasses."""
    getattr(sampler_checks, f"check_samplers_{name}")("OpdisSampler", OpdisSampler(random_state=0))


@pytest.mark.parametrize("name", ["get_feature_names_out", "get_feature_names_out_pandas"])
def test_sampler_names_its_features_as_imbalanced_learns_do(name):
    getattr(sampler_checks, f"check_sampler_{name}")("OpdisSampler", OpdisSampler())


def test_sampler_needs_no_target():
    sampler = OpdisSampler(20, **QUICK).fit(X)
    assert_array_equal(clone(sampler).fit_resample(X)[0], X[sampler.sample_indices_])


def test_an_interrupted_search_stops_the_caller(monkeypatch):
    def interrupted(*arguments):
        result, selection = sample_table(*arguments)
        return replace(result, interrupted=True), selection

    monkeypatch.setattr(_learning, "sample_table", interrupted)
    with pytest.raises(KeyboardInterrupt):
        cross_val_score(GaussianNB(), X, Y, cv=OpdisShuffleSplit(**QUICK))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (train_test_split, "at least one array"),
        (lambda: train_test_split(X, shuffle=False), "only one split"),
        (lambda: train_test_split(X, Y[:9]), "inconsistent numbers"),
        (lambda: train_test_split(X, test_size=1.5), "test_size"),
        (lambda: OpdisKFold(1), "n_splits"),
        (lambda: next(OpdisKFold().split(X, Y, Y)), "cannot fill 5 parts"),
        (lambda: OpdisSampler(9, sampling_strategy="all").fit(X, Y), "only one of"),
        (lambda: train_test_split(X, columns=[4]), "no column 4"),
        (lambda: OpdisSampler().fit(X, X[:, 0]), "continuous.*Pass a size"),
        (lambda: OpdisSampler(9, stratify="yes").fit(X, Y), "stratify must be"),
        (lambda: OpdisSampler(9, stratify=Y).fit(X, Y), "stratify must be"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("n_labels", [20, 50])
def test_each_of_many_labels_a_row_keeps_its_share(n_labels):
    rng = np.random.default_rng(n_labels)
    x = rng.normal(size=(1000, 3))
    y = (rng.random((1000, n_labels)) < rng.uniform(0.01, 0.3, n_labels)).astype(int)
    tests = [test for _, test in OpdisKFold(random_state=0).split(x, y)]
    tests.append(train_test_split(np.arange(1000), stratify=y, test_size=0.2, random_state=0)[1])
    for test in tests:
        assert abs(y[test].sum(axis=0) - y.sum(axis=0) / 5).max() < 2


@pytest.mark.parametrize(
    "lazy", [dd.from_pandas(pd.DataFrame(X), 2), pytest.param(pl.LazyFrame(X), marks=needs_polars)]
)
def test_a_lazy_frame_is_refused_with_what_to_pass(lazy):
    with pytest.raises(TypeError, match="Compute or collect it first"):
        train_test_split(lazy)


def test_stratify_true_is_refused_with_what_to_pass():
    with pytest.raises(TypeError, match="stratify=y"):
        train_test_split(X, Y, stratify=True)


def test_options_that_cannot_apply_are_named():
    with pytest.warns(UserWarning, match="n_trials had no effect"):
        train_test_split(X, refine="joint", n_trials=5)
    with pytest.warns(UserWarning, match="statistic"):
        OpdisSampler(statistic="ks").fit(X, Y)
