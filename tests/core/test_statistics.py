import json
from pathlib import Path

import array_api_strict as strict
import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

import opdis_gpu as og
from tests import awkward, slow

FROM_R = json.loads((Path(__file__).parents[1] / "r_package.json").read_text())["distances"]


def columns_and_masks(statistic, n=150):
    rng = np.random.default_rng(0)
    data = np.column_stack([awkward.COLUMNS[k](rng, n) for k in awkward.kinds_for(statistic)])
    return data, np.array([rng.permutation(n) < m for m in (0, 1, 2, 15, n // 2, n - 1, n)])


@pytest.mark.parametrize("statistic", slow.ECDF)
@pytest.mark.parametrize("case", FROM_R, ids=lambda case: case["name"])
def test_matches_r(case, statistic):
    column = np.array(case["column"], dtype=float)
    masks = [np.isin(range(column.size), sample["rows"]) for sample in case["samples"]]
    expected = [sample[statistic] for sample in case["samples"]]
    got = og.distances(column, masks, statistic=statistic)[:, 0]
    assert_allclose(got, expected, rtol=1e-9, atol=1e-15)


@pytest.mark.parametrize("kind", ["normal", "rounded", "binary", "zero-inflated", "heavy tails"])
@pytest.mark.parametrize("size", [1, 30, 299])
def test_matches_scipy(kind, size):
    rng = np.random.default_rng(size)
    column, mask = awkward.COLUMNS[kind](rng, 300), rng.permutation(300) < size
    ks = scipy.stats.ks_2samp(column, column[mask], method="asymp").statistic
    assert og.distances(column, mask, statistic="ks").item() == pytest.approx(ks, rel=1e-9)
    wass = scipy.stats.wasserstein_distance(column, column[mask])
    assert og.distances(column, mask, statistic="wass").item() == pytest.approx(wass, rel=1e-9)


@pytest.mark.parametrize("statistic", slow.ALL)
def test_matches_the_slow_version(statistic):
    data, masks = columns_and_masks(statistic)
    expected = [[slow.distance(column, mask, statistic) for column in data.T] for mask in masks]
    got = og.distances(data, masks, statistic=statistic)
    assert_allclose(got, expected, rtol=1e-9)
    assert np.isinf(got[0]).all()
    assert not got[-1].any()


@pytest.mark.parametrize("statistic", slow.ALL)
def test_stays_on_a_non_default_device(statistic):
    data, masks = columns_and_masks(statistic)
    device = strict.Device("device1")
    there = strict.asarray(data, device=device)
    for given in (masks, strict.asarray(masks, device=device)):
        got = og.distances(there, given, statistic=statistic)
        assert (got.device, got.dtype) == (device, strict.float64)
        on_host = np.asarray(got.to_device(strict.Device("CPU_DEVICE")))
        assert_allclose(on_host, og.distances(data, masks, statistic=statistic), rtol=1e-12)


@pytest.mark.parametrize("statistic", slow.ALL)
@pytest.mark.parametrize("dtype", [bool, "u1", "i1", ">i4", "u8", "f2", "f4", ">f8"])
def test_the_dtype_changes_nothing(statistic, dtype):
    column = np.random.default_rng(0).integers(-128, 128, 90).clip(0 if dtype == "u8" else None)
    column, mask = column.astype(dtype), np.arange(90) % 4 == 0
    expected = og.distances(column.astype(float), mask, statistic=statistic)
    assert_array_equal(og.distances(column, mask, statistic=statistic), expected)


@pytest.mark.parametrize("statistic", slow.ALL)
def test_integers_too_large_for_floats_stay_distinct(statistic):
    column, mask = np.arange(50) ** 2, np.arange(50) % 7 == 1
    expected = og.distances(column, mask, statistic=statistic)
    assert_array_equal(og.distances(column + 2**62, mask, statistic=statistic), expected)


@pytest.mark.parametrize("statistic", slow.ALL)
def test_two_values_one_ulp_apart_are_two_values(statistic):
    got = og.distances(
        [0.3, 0.1 + 0.2] * 2, [[True, False] * 2, [True] * 2 + [False] * 2], statistic=statistic
    )
    assert got[0, 0] > 0
    assert got[1, 0] == 0


@pytest.mark.parametrize("statistic", slow.ALL)
def test_standardizing_evens_out_gaps_and_units(statistic):
    rng = np.random.default_rng(1)
    full = rng.triangular(-1, 0, 1, 40_000)
    gappy = 1000 * np.where(rng.random(full.size) < 0.9, np.nan, full)
    problem = awkward.problem(np.column_stack([full, gappy]), 4000, statistic=statistic)
    typical = np.median(awkward.scores(problem, range(150)), axis=0)
    # Within a quarter of a power of the share present, no other half power would do better.
    assert abs(np.log10(typical[1] / typical[0])) < 0.25
