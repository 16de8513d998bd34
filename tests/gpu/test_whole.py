"""A short set of whole searches, quick enough for real CuPy on a driver that emulates a GPU."""

import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import opdis_gpu as og
from opdis_gpu._cli import main
from opdis_gpu._screen import tables
from opdis_gpu._screen.cuda import CudaScreen
from tests import awkward, slow

pytestmark = pytest.mark.usefixtures("cupy")

rng, N = np.random.default_rng(0), 700
DATA = np.column_stack([awkward.COLUMNS[k](rng, N) for k in ("missing", "binary", "zero-inflated")])
OPTIONS = {"size": 40, "classes": np.arange(N) % 5 // 2, "n_trials": 60, "rng": 1}


def assert_as_on_the_cpu(data, on_host=None, device="cuda", **options):
    options = OPTIONS | options
    got = og.downsample(data, device=device, **options)
    expected = og.downsample(data if on_host is None else on_host, device="cpu", **options)
    assert_array_equal(got.indices, expected.indices)
    assert_allclose(got.distances, expected.distances, rtol=1e-9)
    if got.scores is not None:
        assert_allclose(got.scores, expected.scores, rtol=1e-9)
    assert got.device.startswith("cuda")
    return got


@pytest.fixture
def two_gpus(cupy):
    if cupy.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("needs two GPUs")
    return ["cuda:0", "cuda:1"]


@pytest.fixture
def emulator():
    """It lists the kernels that were needed, and counts launches."""
    return sys.modules.get("mockcuda") or pytest.skip("needs real CuPy on an emulated driver")


def test_a_first_search_of_host_data_needs_few_kernels(emulator):
    """First in this file, since CuPy asks for a kernel only once."""
    wide = np.random.default_rng(1).normal(size=(N, 100))
    for columns in (2, 100):
        emulator.K.clear()
        assert_as_on_the_cpu(wide[:, :columns], n_trials=32)
        assert sum(emulator.K.values()) <= 4
    assert 0 < len(set(emulator.COMPILED)) <= 6


@pytest.mark.parametrize("exhaustive", [False, True])
@pytest.mark.parametrize("statistic", slow.ALL)
def test_every_statistic_on_host_and_gpu_data(cupy, statistic, exhaustive):
    frame = pd.DataFrame(DATA).assign(site=[*"aabacad"] * (N // 7))
    assert_as_on_the_cpu(frame, statistic=statistic, exhaustive=exhaustive)
    assert_as_on_the_cpu(cupy.asarray(DATA), DATA, statistic=statistic, exhaustive=exhaustive)


@pytest.mark.parametrize("exhaustive", [False, True])
def test_each_class_by_itself(cupy, exhaustive):
    options = {"size": None, "per_class": 9, "exhaustive": exhaustive}
    assert_as_on_the_cpu(DATA, **options)
    assert_as_on_the_cpu(cupy.asarray(DATA), DATA, **options)


def test_a_large_sample_of_many_columns_reads_them_together(cupy, monkeypatch):
    groups, launch = [], CudaScreen.launch
    monkeypatch.setattr(
        CudaScreen, "launch", lambda s, *a, **k: groups.append(s.group) or launch(s, *a, **k)
    )
    wide = np.random.default_rng(2).standard_normal((6000, 14), dtype=np.float32)
    wide[:, 3] *= np.float32(1e-40)  # subnormal
    assert_as_on_the_cpu(cupy.asarray(wide), wide, size=4096, classes=None, n_trials=20)
    assert 4 in groups


@pytest.mark.parametrize("statistic", ["ad", "dts", "ks"])
def test_long_columns_are_binned_on_the_gpu(cupy, monkeypatch, statistic):
    monkeypatch.setattr(tables, "HOST_CELLS", 0)
    data = np.column_stack([DATA, np.random.default_rng(3).normal(size=(N, 2))])
    assert_as_on_the_cpu(cupy.asarray(data), data, statistic=statistic)


def test_distances_by_every_statistic_at_once(cupy):
    masks = og.draw_masks(N, 40, n_trials=3, rng=1)
    got = og.distances(cupy.asarray(DATA), masks, statistic=slow.ALL)
    for name in slow.ALL:
        assert_allclose(got[name].get(), og.distances(DATA, masks, statistic=name), rtol=1e-9)


@pytest.mark.parametrize("exhaustive", [False, True])
def test_long_doubles_keep_their_digits(exhaustive):
    close = 1 + DATA.astype(np.longdouble) * (100 * np.finfo(np.longdouble).eps)
    assert_as_on_the_cpu(close, exhaustive=exhaustive)


def test_a_row_major_array_on_one_gpu_is_searched_on_another_or_both(cupy, two_gpus):
    array = cupy.asarray(DATA, order="C")
    assert assert_as_on_the_cpu(array, DATA, "cuda:1").reduced.device.id == 0
    for data in (array, DATA):
        got = assert_as_on_the_cpu(data, DATA, two_gpus, n_trials=1000)
        assert got.device == "cuda:0, cuda:1"


def test_no_memory_stays_in_cupys_pool(cupy, has_gpu):
    if not has_gpu:
        pytest.skip("needs CuPy's own pool")
    pool, array = cupy.get_default_memory_pool(), cupy.asarray(np.tile(DATA, (30, 1)))
    pool.free_all_blocks()
    before, masks = pool.total_bytes(), og.draw_masks(len(array), 40, n_trials=9, rng=1)
    for work in (
        lambda: og.downsample(array.get(), 40, n_trials=60, device="cuda"),
        lambda: og.downsample(array, 40, n_trials=60),
        lambda: og.downsample(array, 40, n_trials=9, exhaustive=True),
        lambda: og.distances(array, masks),
    ):
        result = work()  # noqa: F841, which must not hold any either
        assert pool.total_bytes() - before < 10_000


def test_the_command_on_flow_cytometry(real_data, here):
    arguments = f"sample {real_data / 'flow.csv'} --class-column Cls --size 1% --seed 1"
    for device in ("cuda", "cpu"):
        flags = f"--trials 3000 --device {device} -o {device}.csv"
        result = CliRunner().invoke(main, f"{arguments} {flags}")
        assert result.exit_code == 0, result.output
    assert (here / "cuda.csv").read_bytes() == (here / "cpu.csv").read_bytes()
