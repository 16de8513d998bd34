"""The default method with its columns on a GPU, quick enough for an emulated driver."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opdis_gpu as og
from opdis_gpu._run import presample, scoring
from tests import awkward

pytestmark = pytest.mark.usefixtures("cupy")

rng, N = np.random.default_rng(0), 3000
DATA = np.column_stack([awkward.COLUMNS[k](rng, N) for k in ("missing", "binary", "zero-inflated")])
DATA = np.column_stack([DATA, rng.normal(size=N), np.ones(N)])
CLASSES = np.arange(N) % 5 // 2


@pytest.fixture(autouse=True)
def short_columns_count_as_long(monkeypatch):
    monkeypatch.setattr(scoring, "LONG", 1000)


def assert_as_on_the_cpu(data, on_host, device, **options):
    options = {"size": 60, "classes": CLASSES, "rng": 1} | options
    got = og.downsample(data, **options)
    expected = og.downsample(on_host, **options | {"device": "cpu"})
    assert_array_equal(got.indices, expected.indices)
    assert_allclose(got.distances, expected.distances, rtol=1e-9)
    assert (got.skipped, got.device) == (expected.skipped, device)
    return got


@pytest.mark.parametrize("dtype", ["float64", "float32", "int64", "uint8", "bool"])
def test_an_array_on_a_gpu_gives_the_cpus_rows(cupy, dtype):
    data = DATA if "float" in dtype else abs(np.nan_to_num(DATA)).clip(max=20) * 10 // 1
    data = data.astype(dtype)
    if dtype == "float32":
        data[:, 3] *= np.float32(1e-40)  # subnormal
    got = assert_as_on_the_cpu(cupy.asarray(data), data, "cuda:0")
    assert_array_equal(got.reduced.get(), data[got.indices])
    assert "60" in str(got)


def test_host_data_go_to_the_gpu_when_asked():
    frame = pd.DataFrame(DATA).assign(site=[*"aabac"] * (N // 5))
    options = {"size": 60, "classes": CLASSES, "rng": 1}
    got, expected = (og.downsample(frame, device=name, **options) for name in ("cuda", "auto"))
    assert_array_equal(got.indices, expected.indices)
    assert (got.device, got.notes, expected.device) == ("cuda:0", (), "cpu")


@pytest.mark.parametrize(
    "options",
    [
        {"within_classes": True},
        {"favor_rare": True},
        {"groups": np.arange(N) % 500},
        {"keep": [1, 2]},
        {"sample_weight": np.arange(N) % 3},
    ],
    ids=lambda options: next(iter(options)),
)
def test_the_other_methods_take_such_an_array_to_the_host(cupy, options):
    assert_as_on_the_cpu(cupy.asarray(DATA), DATA, "cpu", **options)


def test_a_presample_stays_on_the_gpu(cupy, monkeypatch):
    monkeypatch.setattr(presample, "LEAST_ROWS", 1200)
    assert_as_on_the_cpu(cupy.asarray(DATA), DATA, "cuda:0", size=10)


def test_a_split_and_another_statistic(cupy):
    got, expected = (og.split(data, 3, rng=1) for data in (cupy.asarray(DATA), DATA))
    assert_array_equal(got.labels, expected.labels)
    assert_as_on_the_cpu(cupy.asarray(DATA), DATA, "cuda:0", statistic="ks")


def test_little_but_the_pools_cells_comes_to_the_host(cupy, simulation):
    data = cupy.asarray(rng.normal(size=(600_000, 8)))
    simulation.bytes_to_host = 0
    og.downsample(data, 1000, rng=1)
    cells = 2 * 128_000 * 8
    assert cells < simulation.bytes_to_host < data.nbytes / 8
