import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_iris

import opdis_gpu as og
from opdis_gpu._core.draws import Samples
from opdis_gpu._core.grid import make_grids
from opdis_gpu._core.statistics import STATISTICS
from opdis_gpu.r_compat import _draws, _search, opdisDownsampling
from opdis_gpu.r_compat._rounding import RoundedAsR
from tests.optional import needs_polars, pl

PACKAGE, EDGES = (
    json.loads(Path(__file__).with_name(name).read_text())
    for name in ("r_package.json", "r_edge_cases.json")
)
RUNS = [run | case for run in PACKAGE["runs"] for case in run["cases"]] + EDGES["runs"]
X, Y = load_iris(return_X_y=True)


def rows(*arguments, **options):
    return opdisDownsampling(*arguments, **options)["ReducedInstances"]


def repeat(run, **options):
    arguments = {name: run[name] for name in ("Cls", "Size", "Seed", "nTrials", "TestStat")}
    return rows(np.array(run["Data"], dtype=float), **arguments, **options)


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run['name']}, {run['TestStat']}")
def test_the_same_rows_as_r(run, monkeypatch):
    assert repeat(run, MaxCores=1) == run["rows"]
    # One trial a batch, a few a round, and a ceiling that often holds too few numbers.
    monkeypatch.setattr("opdis_gpu._core.machine.CPU_BATCH_BYTES", 1)
    monkeypatch.setattr(_search, "ROUND_CELLS", 1)
    monkeypatch.setattr(_draws, "MARGIN", 0)
    assert repeat(run, MaxCores=2) == run["rows"]


def test_flow(real_data):
    flow = pd.read_csv(real_data / "flow.csv")
    assert rows(flow, flow["Cls"], 25, 42, 100) == [
        2185, 5455, 11177, 27797, 27979, 29374, 37933, 41849, 43796, 45452, 52298, 54016, 57021,
        58320, 65448, 68277, 69080, 70145, 73920, 88836, 89867, 90902, 95878, 97614, 100602,
    ]  # fmt: skip


@pytest.mark.parametrize("case", EDGES["distances"], ids=lambda case: case["TestStat"])
def test_distances_equal_rs_to_the_last_bit(case):
    column, name = np.array(case["column"], dtype=float), case["TestStat"]
    ((_, grid),) = make_grids(column[None, None], STATISTICS[name].cut, 0)
    masks = np.array([np.isin(range(column.size), sample) for sample in case["samples"]])
    sampled = grid.count(Samples(masks))[:, 0]
    assert [RoundedAsR(name)(grid, 0, counts) for counts in sampled] == case["distances"]


def test_of_two_equal_random_numbers_the_earlier_row_is_kept():
    # Under this seed, rows 109,556 and 154,101 tie for the last place. The sum is R's.
    chosen = rows(range(200_000), Size=2848, Seed=5, nTrials=1)
    assert 109_556 in chosen
    assert sum(chosen) == 281_063_238


def test_picks_from_a_list_of_over_ten_million():
    twister = _draws.Twister()
    twister.seed(3)  # set.seed(3); sample.int(1e7 + 5, 6) - 1
    assert twister.positions(10**7 + 5, 6) == [315065, 9130982, 2333369, 1278281, 3134567, 8893476]


@pytest.mark.parametrize("statistic", STATISTICS)
def test_the_best_trial_wins(statistic):
    data = np.random.default_rng(0).normal(size=(80, 3)) * [1, 10, 100]
    data[::9, 1] = np.nan
    trials = [rows(data, Size=9, Seed=seed, nTrials=1) for seed in range(7, 19)]
    masks = np.array([np.isin(range(80), trial) for trial in trials])
    best = og.distances(data, masks, statistic=statistic).max(axis=1).argmin()
    assert rows(data, Size=9, Seed=7, nTrials=12, TestStat=statistic) == trials[best]


def test_pca_importance_leaves_out_sepal_width():
    chosen = rows(X, Y, 9, 1, 30, PCAimportance=True)
    assert chosen == rows(X[:, [0, 2, 3]], Y, 9, 1, 30) != rows(X, Y, 9, 1, 30)


def test_a_frame_keeps_its_index_and_gains_the_classes():
    frame = pd.DataFrame(X, columns=[*"abcd"], index=[f"r{i // 2}" for i in range(150)])
    labels = pd.Series(Y, index=range(150, 0, -1), dtype="category")
    result, mask = (
        opdisDownsampling(frame, labels, 9, 1, 5),
        np.isin(range(150), rows(X, Y, 9, 1, 5)),
    )
    assert [*result] == ["ReducedData", "RemovedData", "ReducedInstances", "RemovedInstances"]
    whole = frame.assign(Cls=labels.array)
    for side, part in ("Reduced", whole[mask]), ("Removed", whole[~mask]):
        pd.testing.assert_frame_equal(result[f"{side}Data"], part)
        assert result[f"{side}Instances"] == part.index.tolist()
    assert "Cls" not in frame
    assert not frame.attrs


@pytest.mark.parametrize(
    ("data", "labels", "names"),
    [
        (X, Y, ["X1", "X2", "X3", "X4", "Cls"]),
        (X[:, 0], None, ["Data"]),
        (pd.Series(X[:, 0], name="a"), Y.tolist(), ["a", "Cls"]),
        pytest.param(
            pl.DataFrame(X[:, :2], schema=["a", "b"]),
            pl.Series(Y),
            ["a", "b", "Cls"],
            marks=needs_polars,
        ),
    ],
)
def test_other_containers_become_frames_as_in_r(data, labels, names):
    result = opdisDownsampling(data, labels, 9, 1, 5)
    assert result["ReducedData"].columns.tolist() == names
    assert_array_equal(result["ReducedData"][names[0]], X[result["ReducedInstances"], 0])


def test_a_last_column_cls_is_not_compared():
    frame = pd.DataFrame(X).assign(Cls=np.arange(150) * 1e6)
    assert rows(frame, Y, 9, 1, 20, "wass") == rows(X, Y, 9, 1, 20, "wass")
    assert frame["Cls"].iloc[1] == 1e6


def test_a_run_without_a_seed_can_be_repeated():
    first, second = (opdisDownsampling(X, Y, 30, nTrials=3) for _ in range(2))
    assert first["ReducedInstances"] != second["ReducedInstances"]
    assert rows(X, Y, 30, first["ReducedData"].attrs["Seed"], 3) == first["ReducedInstances"]


def test_warnings():
    with pytest.warns(UserWarning, match="all 150 rows are kept"):
        assert rows(X, Y, 200) == list(range(150))
    with pytest.warns(UserWarning, match="first trial"):
        assert rows(np.c_[X, np.full(150, np.nan)], Y, 9, 1, 20) == rows(X, Y, 9, 1, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Size": None}, "Size"),
        ({"Size": 0}, "Size"),
        ({"Size": 4.5}, "whole number"),
        ({"Size": 0.001}, "rounds to none"),
        ({"Seed": 2**31 - 2}, "Seed"),
        ({"Seed": "42"}, "Seed"),
        ({"nTrials": 0}, "nTrials"),
        ({"MaxCores": 0}, "MaxCores"),
        ({"TestStat": "AD"}, "Unknown statistic"),
        ({"Cls": Y[:9]}, "Cls has 9 labels"),
        ({"Data": pd.DataFrame(X).assign(name="x")}, "'name' of Data is not numeric"),
        ({"Data": pd.DataFrame({"Cls": Y, "a": X[:, 0]})}, "R then leaves 'a' out"),
        ({"Data": pd.DataFrame({"Cls": Y})}, "no column to compare"),
        ({"Data": np.where(Y, X[:, 0], np.inf), "TestStat": "wass"}, "infinite range"),
    ],
)
def test_errors(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        opdisDownsampling(**{"Data": X, "Cls": Y, "Size": 9, "nTrials": 5} | change)
