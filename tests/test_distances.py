"""`distances` with a list of statistics."""

import array_api_strict as strict
import numpy as np
import pytest
from numpy.testing import assert_allclose

import opdis_gpu as og
from opdis_gpu._core.grid import LookupGrid
from tests import awkward, slow


def columns_and_masks(n=150):
    rng = np.random.default_rng(0)
    data = np.column_stack([awkward.COLUMNS[k](rng, n) for k in awkward.kinds_for("euc")])
    return data, np.array([rng.permutation(n) < m for m in (0, 1, 15, n // 2, n)])


@pytest.mark.parametrize("names", [slow.ALL, ["nent", "dts"], ["kld", "nent", "euc"], ["ks"], []])
def test_each_statistic_matches_the_slow_version(names):
    data, masks = columns_and_masks()
    found = og.distances(data, masks, statistic=names)
    assert list(found) == list(names)
    for name, got in found.items():
        expected = [[slow.distance(column, mask, name) for column in data.T] for mask in masks]
        assert_allclose(got, expected, rtol=1e-9)


@pytest.mark.parametrize("dtype", [bool, "u1", "f4"])
def test_long_sparse_columns_give_what_each_statistic_gives_alone(dtype):
    rng = np.random.default_rng(1)
    data = (rng.integers(1, 200, (20_000, 2)) * (rng.random((20_000, 2)) < 0.01)).astype(dtype)
    masks = rng.random((3, 20_000)) < 0.2
    for name, got in og.distances(data, masks, statistic=slow.ALL).items():
        assert_allclose(got, og.distances(data, masks, statistic=name), rtol=1e-12)


def test_the_results_stay_on_the_datas_device():
    (data, masks), device = columns_and_masks(), strict.Device("device1")
    found = og.distances(strict.asarray(data, device=device), masks, statistic=slow.ALL)
    for name, expected in og.distances(data, masks, statistic=slow.ALL).items():
        assert found[name].device == device
        assert_allclose(found[name].to_device(strict.Device("CPU_DEVICE")), expected, rtol=1e-12)


def test_a_mask_is_counted_once(monkeypatch):
    counted, count = [], LookupGrid.count
    monkeypatch.setattr(LookupGrid, "count", lambda *both: counted.append(1) or count(*both))
    og.distances(np.arange(100), np.arange(100) < 9, statistic=slow.ALL)
    assert counted == [1]


@pytest.mark.parametrize(
    ("statistic", "message"),
    [
        (["ks", "euc"], "Column 1 spans an infinite range, which 'euc' cannot"),
        (["ks", "energy"], "Unknown statistic 'energy'"),
        (None, "Unknown statistic None"),
    ],
)
def test_a_statistic_that_cannot_be_measured_is_named(statistic, message):
    with pytest.raises(ValueError, match=message):
        og.distances([[1, 2], [3, np.inf]], [True, False], statistic=statistic)
