"""Which method runs, and what is said of options that it has no use for."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opdis_gpu as og
from opdis_gpu._refine import halving
from tests import slow

DATA = np.random.default_rng(0).normal(size=(400, 3))
GROUPS = np.arange(400) // 10


def sample(data=DATA, **options):
    return og.downsample(data, 40, rng=1, **options)


def test_the_default_is_joint_halving_and_draws_no_trials():
    result = sample()
    assert (result.method, result.refine, result.notes) == ("halving", "joint", ())
    assert (result.trial, result.n_trials, result.history, result.scores) == (None, 0, (), None)
    assert_array_equal(result.indices, sample(refine="joint").indices)
    assert_allclose(result.distances, og.distances(DATA, result.mask)[0])
    assert result.score < sample(n_trials=1000).score / 2


@pytest.mark.parametrize(
    "options",
    [
        {"n_trials": 1000},
        {"first_trial": 0},
        {"exhaustive": True},
        {"checkpoint": "run.json"},
        {"time_limit": 60, "n_trials": 1000},
        {"refine": None},
    ],
    ids=str,
)
@pytest.mark.usefixtures("here")
def test_an_option_on_trials_asks_for_the_search(options):
    result, masks = sample(**options), og.draw_masks(400, 40, rng=1)
    assert (result.method, result.refine, result.notes) == ("search", None, ())
    assert_array_equal(result.mask, masks[og.distances(DATA, masks).max(axis=1).argmin()])


def test_a_time_limit_alone_asks_for_the_search():
    assert sample(time_limit=0.01).method == "search"


@pytest.mark.parametrize(
    ("method", "name"),
    [({"refine": "joint"}, "halving"), ({"groups": GROUPS}, "groups"), ({"favor_rare": 1}, "rare")],
)
@pytest.mark.parametrize(
    "idle",
    [
        {"n_trials": 10**15},
        {"time_limit": "1h"},
        {"checkpoint": "run.json"},
        {"exhaustive": True},
        {"statistic": "ks"},
    ],
    ids=str,
)
def test_options_of_the_search_get_a_note_under_other_methods(here, method, name, idle):
    result = sample(**method, **idle)
    assert (result.method, result.refine, result.n_trials) == (name, "joint", 0)
    assert any(next(iter(idle)) in note and "no trials" in note for note in result.notes)
    assert_array_equal(result.indices, sample(**method).indices)
    assert not list(here.iterdir())


@pytest.mark.parametrize("method", [{"groups": GROUPS}, {"favor_rare": 1}, {"keep": [1]}])
def test_a_device_gets_a_note_under_methods_that_run_on_the_cpu(method):
    result = sample(**method, device="cuda")
    assert any("device had no effect" in note for note in result.notes)
    assert_array_equal(result.indices, sample(**method).indices)


@pytest.mark.parametrize("statistic", slow.ALL)
def test_no_statistic_brings_back_the_searchs_winner(statistic):
    result = sample(refine="marginal", statistic=statistic, standardize=False)
    assert_array_equal(result.indices, sample(refine="marginal").indices)
    assert_allclose(result.distances, og.distances(DATA, result.mask, statistic=statistic)[0])


@pytest.mark.parametrize("options", [{}, {"n_trials": 50}, {"favor_rare": True}], ids=str)
@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (pd.DataFrame({"text": [f"answer {i}" for i in range(400)]}), "'text': free text"),
        (np.ones((400, 2), dtype=complex), "0: neither numbers"),
        (np.ones((400, 2)), "0: constant"),
    ],
)
def test_a_table_with_nothing_to_compare_gets_a_plain_draw(data, reason, options):
    result = sample(data, **options)
    assert (result.method, result.columns, result.indices.size) == ("random", (), 40)
    assert any(reason in note and "plain" in note for note in result.notes)
    assert result.weights.sum() == pytest.approx(400)


def test_ctrl_c_during_halving_gives_no_sample(monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(halving, "parts_of", interrupt)
    with pytest.raises(KeyboardInterrupt):
        sample()


@pytest.mark.parametrize(
    "options", [{"favor_rare": True}, {"groups": GROUPS}], ids=["rare", "groups"]
)
def test_a_column_with_few_values_is_reported_as_compared_where_it_was(options):
    result = sample(np.where(np.arange(400) % 10, np.nan, DATA[:, 0]), **options)
    assert (result.columns, result.refine) == ((0,), "joint")
    assert not any("plain" in note for note in result.notes)


def test_a_column_is_scored_though_a_constant_one_has_its_name():
    frame = pd.DataFrame(np.column_stack([DATA[:, 0], np.ones(400)]), columns=["a", "a"])
    assert sample(frame, favor_rare=True).columns == ("a",)
