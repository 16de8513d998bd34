"""`Result.estimate`, against the textbook's formulas and against repeated sampling."""

import pickle

import anndata
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import opdis_gpu as og
from tests.optional import pl

ROWS = 1500


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(ROWS, 3)), columns=[*"abc"])
    frame["kind"] = rng.choice(["x", "y", "z"], ROWS, p=[0.7, 0.2, 0.1])
    return frame.set_axis([f"cell{i}" for i in range(ROWS)])


@pytest.fixture(scope="module")
def outcome(frame):
    """The columns explain 80% of its variance."""
    return (frame.a - frame.b) * 2**0.5 + np.random.default_rng(1).normal(size=ROWS)


@pytest.fixture(scope="module")
def result(frame):
    return og.downsample(frame, 100, rng=1)


def numbers(estimate):
    return np.array([estimate.mean, estimate.standard_error, *estimate.interval])


def test_a_plain_stratified_draw_has_the_textbooks_error(frame, outcome):
    asked = {"x": 20, "y": 30, "z": 100}
    result = og.downsample(frame, classes="kind", per_class=asked, n_trials=1, rng=1)
    values = outcome.iloc[result.indices]
    strata, rows = values.groupby(frame.kind), frame.kind.value_counts()
    variances = strata.var() / strata.size() * (1 - strata.size() / rows)
    found = result.estimate(values)
    assert found.mean == pytest.approx(strata.mean() @ rows / ROWS)
    assert found.standard_error == pytest.approx(np.sqrt(variances @ rows**2) / ROWS)


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_symmetric_values_of_a_plain_draw_have_students_interval(frame, level):
    values = np.arange(12.0) - 20
    error = stats.sem(values) * np.sqrt(1 - 12 / ROWS)
    found = og.downsample(frame, 12, n_trials=1, rng=1).estimate(values, level)
    assert_allclose(found.interval, stats.t.interval(level, 11, values.mean(), error))


def test_a_plain_draw_of_groups_has_the_error_of_their_means(frame, outcome):
    groups = np.arange(ROWS) // 30
    result = og.downsample(frame, 300, groups=groups, refine=None, rng=1)
    values = outcome.iloc[result.indices]
    means = values.groupby(groups[result.indices]).mean()
    assert result.estimate(values).standard_error == pytest.approx(stats.sem(means) * 0.8**0.5)


@pytest.mark.parametrize(
    "options",
    [
        {"size": 60},
        {"size": 1300},
        {"classes": "kind", "per_class": {"x": 30, "y": 20, "z": 40}},
        {"size": 80, "favor_rare": True},
        {"size": 100, "groups": np.arange(ROWS) // 5},
    ],
    ids=["few", "most", "per_class", "rare", "groups"],
)
def test_the_error_is_that_of_repeated_sampling(frame, outcome, options, monkeypatch):
    monkeypatch.setattr("opdis_gpu._run.design.HALVINGS", 6)
    noise = np.random.default_rng(2).normal(size=(ROWS, 24))
    outcomes = np.column_stack([noise, noise + frame[["a"]].to_numpy() * 2])
    found = []
    for seed in range(8):
        result = og.downsample(frame, rng=seed, n_jobs=1, **options)
        found.append(numbers(result.estimate(outcomes[result.indices])))
    mean, error, low, high = np.stack(found, axis=1)
    truth = outcomes.mean(axis=0)
    assert np.mean((low <= truth) & (truth <= high)) > 0.9
    assert 0.85 < np.sqrt(np.mean(error**2) / np.mean((mean - truth) ** 2)) < 1.5


def test_what_the_columns_explain_narrows_the_interval(frame, outcome):
    result = og.downsample(frame, 200, rng=1)
    values = outcome.iloc[result.indices]
    low, high = result.estimate(values).interval
    assert low < outcome.mean() < high
    assert 0.3 < (high - low) / (2 * 1.96 * stats.sem(values)) < 0.6


def test_a_large_sample_is_halved_in_blocks(frame, outcome, monkeypatch):
    monkeypatch.setattr("opdis_gpu._run.design.LARGEST_BLOCK", 64)
    result = og.downsample(frame, 300, classes=np.arange(ROWS) % 100, rng=1)
    noise = np.random.default_rng(0).normal(size=(300, 50))
    errors = result.estimate(noise).standard_error
    assert errors.mean() == pytest.approx(np.sqrt(0.8 / 300), rel=0.15)


def test_a_compared_column_still_has_an_error(frame, result):
    low, high = result.estimate("a").interval
    assert low < frame.a.mean() < high
    assert high - low < 0.3 * 2 * 1.96 * stats.sem(result.reduced.a)


def test_an_event_that_was_never_seen_may_still_occur(result):
    never, always = (result.estimate(np.full(100, each)).interval for each in (False, True))
    exact = stats.binomtest(0, 100).proportion_ci().high
    assert never == (0, pytest.approx(exact, rel=0.1))
    assert always == (pytest.approx(1 - never[1]), 1)


def test_the_interval_follows_a_long_tail_and_a_change_of_units(result):
    values = np.exp(np.random.default_rng(0).normal(size=100))
    mean, error, low, high = numbers(result.estimate(values))
    assert high - mean > 1.2 * (mean - low)
    flipped = [7 - 3 * mean, 3 * error, 7 - 3 * high, 7 - 3 * low]
    assert_allclose(numbers(result.estimate(7 - 3 * values)), flipped)


def test_all_rows_leave_no_error_and_one_value_no_estimate_of_it(frame, result):
    whole = og.downsample(frame[:40], 40).estimate("a")
    assert_allclose(numbers(whole), np.array([1, 0, 1, 1]) * frame.a[:40].mean())
    assert_allclose(numbers(result.estimate([2.0] + [None] * 99)), [2, np.nan, np.nan, np.nan])
    assert np.isnan(numbers(result.estimate(np.full(100, np.nan)))).all()


def test_missing_values_give_the_mean_of_the_others(frame, outcome, result):
    inside = outcome.where(frame.c > 0)
    found = result.estimate(inside.iloc[result.indices].astype("Float64"))
    assert found.mean == pytest.approx(inside.iloc[result.indices].mean())
    assert found.interval[0] < inside.mean() < found.interval[1]


@pytest.mark.parametrize(
    "given",
    [
        lambda values: "a",
        lambda values: values.tolist(),
        lambda values: values.sort_values(),
        lambda values: values.reset_index(drop=True),
        pd.Index,
        lambda values: pd.array(values, "Float64"),
        pl.from_pandas,
        pa.array,
    ],
)
def test_every_way_to_pass_values_gives_the_same(result, given):
    found = result.estimate(given(result.reduced.a))
    assert found == result.estimate(result.reduced.a.to_numpy())
    assert type(found.mean) is float


def test_several_outcomes_give_series(result):
    sample = result.reduced
    both = result.estimate(["b", "a"])
    assert both.mean.index.tolist() == ["b", "a"]
    assert_allclose(numbers(both)[:, 0], numbers(result.estimate(sample.b)))
    shares = result.estimate(pd.get_dummies(sample.kind)).mean
    assert shares.to_dict() == pytest.approx(sample.kind.value_counts(normalize=True).to_dict())
    assert result.estimate(sample[["a"]]).mean.index.tolist() == ["a"]


def test_names_refer_to_an_anndatas_obs(frame, outcome):
    cells = anndata.AnnData(frame[[*"abc"]].to_numpy(), obs=outcome.to_frame("score"))
    result = og.downsample(cells, 50, rng=1)
    assert result.estimate("score") == result.estimate(outcome.iloc[result.indices][::-1])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.zeros(ROWS), "1,500 values, but the sample has 100 rows"),
        (pd.Series(0.0, range(1, 101)), "index of values is not the sample's"),
        (np.zeros((100, 0)), "0 values"),
        (np.full(100, np.inf), "Infinite values"),
        ("kind", "numbers or booleans"),
        ("d", "no column 'd'"),
    ],
    ids=["length", "index", "empty", "infinite", "labels", "name"],
)
def test_bad_values_are_refused(result, values, message):
    with pytest.raises((ValueError, TypeError), match=message):
        result.estimate(values)


def test_a_percentage_is_no_confidence_level(result):
    with pytest.raises(ValueError, match="between 0 and 1"):
        result.estimate("a", 95)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 50, "n_trials": 10}, "the search favours typical rows"),
        ({"size": 50, "keep": [0]}, "chances are not known"),
        ({"size": 50, "sample_weight": np.arange(ROWS)}, "chances are not known"),
        ({"size": 3, "keep": [0, 1, 2], "n_trials": 1}, "chances are not known"),
        ({"classes": "kind", "per_class": {"x": 9, "y": 9, "z": 0}}, "no row of some classes"),
        ({"classes": "kind", "per_class": 40, "groups": np.arange(ROWS) // 5}, "several classes"),
    ],
)
def test_unknown_chances_are_refused(frame, options, message):
    with pytest.raises(ValueError, match=message):
        og.downsample(frame, rng=1, **options).estimate("a")


def test_a_pickled_result_and_its_classes_give_the_same_estimates(frame):
    result = og.downsample(frame, classes="kind", per_class=30, rng=1)
    twin = pickle.loads(pickle.dumps(result))
    assert twin.estimate("a") == result.estimate("a")
    own = twin.by_class["z"].estimate("a")
    assert own == result.by_class["z"].estimate("a")
    assert own.interval[0] < frame.a[frame.kind == "z"].mean() < own.interval[1]


@pytest.mark.parametrize("lazy", [False, True])
def test_a_presampled_table_is_estimated_as_a_whole(frame, outcome, monkeypatch, lazy):
    monkeypatch.setattr("opdis_gpu._run.presample.LEAST_ROWS", 64)
    monkeypatch.setattr("opdis_gpu._run.presample.TIMES_THE_SIZE", 10)
    data = pl.from_pandas(frame).lazy() if lazy else frame
    result = og.downsample(data, 50, classes="kind", rng=1)
    low, high = result.estimate(outcome.to_numpy()[result.indices]).interval
    assert low < outcome.mean() < high


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_a_sample_that_was_sorted_in_place_is_refused():
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=2000)})
    result = og.downsample(frame, 100, rng=1)
    expected = result.estimate("x")
    result.reduced.reset_index(drop=True, inplace=True)
    assert result.estimate("x") == expected
    result = og.downsample(frame, 100, rng=1)
    result.reduced.sort_values("x", inplace=True)
    with pytest.raises(ValueError, match="sorted or dropped in place"):
        result.estimate("x")
