import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opdis_gpu as og
from opdis_gpu._core import machine
from opdis_gpu._refine import halving
from tests import awkward, slow, textbook

MODES = ["marginal", "joint"]


@pytest.fixture(autouse=True)
def _fewer_sweeps(monkeypatch):
    """Tests of exact rows, and of close margins, undo this."""
    monkeypatch.setattr(halving, "MOST_SWEEPS", 100)


@pytest.fixture
def cells():
    """Skewed, tied and correlated columns, in three classes."""
    rng = np.random.default_rng(0)
    classes = rng.choice(3, 2000, p=[0.6, 0.35, 0.05])
    data = rng.normal(size=(2000, 4)) @ rng.normal(size=(4, 4)) + classes[:, None]
    data[:, 1], data[:, 2] = np.exp(data[:, 1] / 2), data[:, 2].round(1)
    return data, classes


def sample(cells, size=100, **options):
    return og.downsample(cells[0], size, **{"classes": cells[1], "rng": 1} | options)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("statistic", slow.ALL)
def test_quotas_hold_on_awkward_data(statistic, seed):
    mode = MODES[(seed + slow.ALL.index(statistic)) % 2]
    data, size, options = awkward.case(seed, statistic)
    start, refined = (
        og.downsample(data, size, **how, **options) for how in ({"n_trials": 50}, {"refine": mode})
    )
    assert refined.refine == mode or np.array_equal(start.mask, refined.mask)
    assert_array_equal(*(np.sort(options["classes"][r.indices]) for r in (start, refined)))


@pytest.mark.parametrize("statistic", slow.ALL)
def test_the_statistic_scores_the_sample_and_does_not_choose_it(cells, statistic):
    options = {"statistic": statistic, "standardize": False}
    best, matched = (
        sample(cells, n_trials=100, **options),
        sample(cells, refine="marginal", **options),
    )
    if statistic in ("ad", "cvm", "ks", "kuiper", "euc"):
        assert matched.score < 0.7 * best.score
    assert_array_equal(matched.indices, sample(cells, refine="marginal").indices)
    true = [slow.distance(column, matched.mask, statistic) for column in cells[0].T]
    assert_allclose(matched.distances, true, rtol=1e-7, atol=1e-12)


def test_each_mode_wins_on_its_own_measure(cells):
    data = cells[0]
    rows = [sample(cells, 300, refine=mode).indices for mode in (None, *MODES)]
    plain, marginal, joint = (textbook.worst_a_squared(data, r) for r in rows)
    assert marginal < joint < plain / 4
    plain, marginal, joint = (textbook.energy(data, data[r]) for r in rows)
    assert joint < min(marginal, plain / 2)


@pytest.mark.parametrize("mode", MODES)
def test_rare_rows_are_chosen_as_often_as_they_are_due(mode):
    """Each cluster, tail and outlier is due 0.2 rows or less, which rounds to none."""
    rng = np.random.default_rng(0)
    data = rng.normal(size=(400, 8))
    data[:, 0] = np.exp(2 * data[:, 0])
    data[:24, 5:] += np.repeat(rng.normal(0, 10, (12, 3)), 2, axis=0)
    data[24:48, 5:] += rng.normal(0, 20, (24, 3))
    order = np.argsort(data[:, :5], axis=0)
    times = np.mean([og.downsample(data, 40, refine=mode, rng=seed).mask for seed in range(200)], 0)
    for rows in (np.arange(24), np.arange(24, 48), order[[0, 1, -2, -1]]):
        assert times[rows].mean() / 0.1 == pytest.approx(1, abs=0.15)
    assert times @ data[:, 0] / 40 == pytest.approx(data[:, 0].mean(), rel=0.1)


def test_a_value_that_is_due_a_fifth_of_a_row_is_in_a_fifth_of_the_samples():
    data = np.arange(50) == 7
    runs = [og.downsample(data, 10, refine="marginal", rng=s) for s in range(100)]
    assert 10 <= sum(run.mask[7] for run in runs) <= 32  # 20 are due


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("quotas", [{"min_per_class": 30}, {"keep": range(0, 60, 2)}])
def test_no_class_is_bent_to_make_up_for_uneven_quotas(cells, mode, quotas):
    data, classes = (each[:800] for each in cells)
    drawn = np.ones(800, dtype=bool)
    drawn[quotas.get("keep", [])] = False
    mask = sample((data, classes), 130, refine=mode, **quotas).mask
    for own in (drawn & (classes == c) for c in range(3)):
        found = [textbook.a_squared(column, column[mask[own]]) for column in data[own].T]
        assert np.mean(found) < 1 - mask[own].mean()  # the mean of a random draw


@pytest.mark.parametrize("mode", MODES)
def test_every_label_is_within_a_row_of_its_share_whatever_it_is_called(mode):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=4000), "y": rng.normal(size=4000)})
    for k in (2, 4, 8):
        frame[f"of {k}"] = rng.choice(list("ABCDEFGH")[:k], 4000, p=rng.dirichlet([2] * k))
    frame["stage"] = pd.Categorical(frame["x"].round().clip(-1, 1), [1, -1, 0], ordered=True)
    rows = og.downsample(frame, 250, refine=mode, rng=1).indices
    has_label = pd.get_dummies(frame.iloc[:, 2:]).to_numpy()
    assert abs(has_label[rows].sum(axis=0) - 250 * has_label.mean(axis=0)).max() <= 1
    frame["of 8"] = frame["of 8"].map(dict(zip("ABCDEFGH", "qazwsxed", strict=True)))
    assert_array_equal(og.downsample(frame, 250, refine=mode, rng=1).indices, rows)


def test_classes_searched_one_by_one_are_refined_alike_on_any_thread_count(cells):
    options = {"per_class": 40, "refine": "joint"}
    one, two, more = (sample(cells, None, n_jobs=n, **options) for n in (1, 2, 5))
    assert one.indices.tolist() == two.indices.tolist() == more.indices.tolist()
    assert one.score < sample(cells, None, per_class=40, refine=None).score


@pytest.mark.parametrize("mode", MODES)
def test_a_sample_of_several_blocks_improves_too(mode):
    data = np.random.default_rng(0).normal(size=(12_000, 2))
    start, refined = (og.downsample(data, 6000, rng=1, refine=r) for r in (None, mode))
    assert refined.indices.size == 6000
    assert refined.score < start.score / 10


@pytest.mark.parametrize("mode", MODES)
def test_missing_values_keep_their_share_and_their_column_improves(cells, mode, monkeypatch):
    monkeypatch.undo()
    column = cells[0][:, 0]
    column[np.random.default_rng(1).random(2000) < 0.4] = np.nan
    start, refined = (sample(cells, refine=r) for r in (None, mode))
    assert refined.score < start.score / 3
    assert abs(np.isnan(column[refined.indices]).mean() - np.isnan(column).mean()) < 0.03


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("within_classes", [False, True])
def test_kept_rows_stay(cells, mode, within_classes):
    outliers = np.argsort(cells[0][:, 1])[-3:]
    options = {"keep": outliers, "within_classes": within_classes}
    start, refined = (sample(cells, refine=r, **options) for r in (None, mode))
    assert refined.mask[outliers].all()
    assert_array_equal(*(np.bincount(cells[1][r.indices]) for r in (start, refined)))
    assert refined.refine == mode


PINNED = {"marginal": 12938681, "joint": 12880394}
PROGRAM = """
import numpy as np, opdis_gpu as og
data = (np.arange(6000.0)[:, None] ** 2 * [3, 5, 7] % [1009, 211, 4999]) ** [1, 1, 2]
def checksum(mode, **options):
    return int(og.downsample(
        data, 80, classes=np.arange(6000) % 7 // 3, refine=mode, rng=1, **options
    ).indices @ np.arange(80))
"""


@pytest.mark.parametrize("case", PINNED)
def test_a_seed_gives_the_same_rows_on_any_thread_count_and_in_every_release(case, monkeypatch):
    monkeypatch.undo()
    monkeypatch.setattr(machine, "THREADS_FROM_ROWS", 0)
    exec(PROGRAM, names := {})
    assert {names["checksum"](case, n_jobs=n) for n in (1, 3)} == {PINNED[case]}


def test_and_on_a_cpu_without_wide_vectors(tmp_path):
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", PROGRAM + "print(checksum('joint'))"]
    assert int(subprocess.check_output(command, env=os.environ | plain)) == PINNED["joint"]


def test_nothing_has_size_rows_by_rows():
    data = np.random.default_rng(0).normal(size=(40_000, 3))
    og.downsample(data[:100], 10)  # the compiler allocates too
    tracemalloc.start()
    og.downsample(data, 20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(data) ** 2 / 50


def test_progress_is_shown(cells, capsys):
    sample(cells, progress=True)
    assert "%" in capsys.readouterr().err


@pytest.mark.parametrize("mode", MODES)
def test_rare_flags_do_not_clump(mode):
    rng, flags = np.random.default_rng(0), np.zeros((4000, 50))
    for column in flags.T:
        column[rng.choice(4000, 8, replace=False)] = 1
    events = [flags[og.downsample(flags, 100, refine=mode, rng=s).indices].sum() for s in range(8)]
    assert abs(np.array(events) - 10).max() < 3.1  # a random sample's standard deviation
    folds = og.split(flags, 5, refine=mode, rng=1).labels
    assert abs(np.bincount(folds, flags.sum(axis=1)) - 80).max() < 8


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("fill", [np.nan, 0, np.inf])
def test_a_column_is_skipped_where_it_is_empty(cells, mode, fill):
    data = cells[0]
    data[:, 3], data[data[:, 0] < np.quantile(data[:, 0], 0.9), 2] = fill, np.nan
    for rows in og.split(data, 4, refine=mode, rng=1).indices.values():
        assert textbook.worst_a_squared(data[:, :2], rows) < 0.1
    assert og.downsample(
        data, 200, favor_rare=True, refine=mode, rng=1
    ).weights.sum() == pytest.approx(2000)


def test_flow(real_data, monkeypatch):
    monkeypatch.undo()
    flow = pd.read_csv(real_data / "flow.csv")
    rows = og.downsample(flow, 1117, classes="Cls", refine="marginal", rng=1).indices
    assert textbook.worst_a_squared(flow.drop(columns="Cls").to_numpy(), rows) < 0.02
    result = og.downsample(flow, 1117, classes="Cls", rng=1)
    assert textbook.worst_a_squared(flow.drop(columns="Cls").to_numpy(), result.indices) < 0.035
