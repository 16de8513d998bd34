import array_api_strict as strict
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opdis_gpu as og
from opdis_gpu._run import presample
from tests import awkward, slow

pytestmark = pytest.mark.usefixtures("cupy", "always_screen")


@pytest.fixture
def data():
    return np.random.default_rng(0).normal(size=(600, 3)).astype(np.float32)


def sample(data, **options):
    return og.downsample(data, 30, **{"n_trials": 60, "rng": 1} | options)


@pytest.mark.parametrize("statistic", slow.ALL)
@pytest.mark.parametrize("seed", range(12))
def test_the_same_rows_as_the_cpu(seed, statistic, has_gpu):
    data, size, options = awkward.case(seed, statistic)
    options["n_trials"] = 2000 if has_gpu else 70
    expected = og.downsample(data, size, device="cpu", exhaustive=True, **options)
    for exhaustive in (False, True):
        got = og.downsample(data, size, device="cuda", exhaustive=exhaustive, **options)
        assert (got.device, got.trial, got.skipped) == ("cuda:0", expected.trial, expected.skipped)
        assert_array_equal(got.reduced, expected.reduced)
        assert_allclose(got.distances, expected.distances, rtol=1e-9)
    assert_allclose(got.scores, expected.scores, rtol=1e-9)


@pytest.mark.parametrize("statistic", slow.ALL)
def test_the_same_rows_on_flow_cytometry(real_data, statistic, has_gpu):
    frame = pd.read_csv(real_data / "flow.csv")
    options = {"classes": "Cls", "statistic": statistic, "n_trials": 10**5 if has_gpu else 20}
    on_cpu, on_gpu = (
        og.downsample(frame, 0.01, rng=1, device=d, **options) for d in ("cpu", "cuda")
    )
    assert on_gpu.reduced.equals(on_cpu.reduced)


@pytest.mark.parametrize("seed", range(6))
def test_trial_numbers_past_32_bits(seed):
    data, size, options = awkward.case(seed, "ad")
    options |= {"first_trial": 2**32 - 40, "n_trials": 80}
    expected = og.downsample(data, size, device="cpu", exhaustive=True, **options)
    for exhaustive in (False, True):
        got = og.downsample(data, size, device="cuda", exhaustive=exhaustive, **options)
        assert got.trial == expected.trial
    assert_allclose(got.scores, expected.scores, rtol=1e-9)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i8", "u2", bool])
@pytest.mark.parametrize("device", ["auto", "cuda", "cpu"])
def test_a_cupy_array_comes_back_as_one(cupy, data, dtype, device):
    data, classes = (
        (5 * abs(data)).round(1).astype(int if dtype is bool else dtype).astype(dtype),
        np.arange(600) % 3,
    )
    expected = sample(data, classes=classes, statistic="dts", device="cpu")
    got = sample(cupy.asarray(data), classes=cupy.asarray(classes), statistic="dts", device=device)
    assert got.device == ("cpu" if device == "cpu" else "cuda:0")
    assert_array_equal(got.reduced.get(), expected.reduced)
    assert_array_equal(got.removed.get(), expected.removed)


@pytest.mark.parametrize("statistic", slow.ALL)
def test_distances_stay_on_the_gpu(cupy, data, statistic):
    data[:, 0] *= np.float32(1e-40)  # subnormal
    masks = og.draw_masks(600, 30, n_trials=9, rng=1)
    expected = og.distances(data, masks, statistic=statistic)
    for given in (masks, cupy.asarray(masks)):
        got = og.distances(cupy.asarray(data), given, statistic=statistic)
        assert_allclose(got.get(), expected, rtol=1e-9)


def test_a_torch_tensor_comes_back_on_its_device(data):
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(data, device="cuda" if torch.cuda.is_available() else "cpu")
    got = sample(tensor.requires_grad_(), device="cuda")
    assert got.reduced.device == tensor.device
    assert_array_equal(got.reduced.detach().cpu(), sample(data, device="cpu").reduced)
    assert_allclose(og.distances(tensor, got.mask).cpu()[0], got.distances, rtol=1e-9)


def test_a_jax_array_comes_back_on_its_device(data):
    array = pytest.importorskip("jax.numpy").asarray(data)
    got = sample(array, device="cuda")
    assert got.reduced.device == array.device
    assert_array_equal(got.reduced, sample(data, device="cpu").reduced)
    assert_allclose(og.distances(array, got.mask)[0], got.distances, rtol=1e-6)


def test_another_librarys_array_is_used_in_place(simulation, data, monkeypatch):
    array = strict.asarray(data, device=strict.Device("device1"))  # which refuses to go to the host
    monkeypatch.setattr(type(array), "__dlpack_device__", lambda _: (2, 1))
    got = sample(array)
    assert (got.device, got.reduced.device) == ("cuda:1", array.device)
    assert_array_equal(got.indices, sample(data, device="cpu").indices)


@pytest.mark.parametrize(
    ("device", "ran"), [("auto", "cuda:1"), ("cuda", "cuda:1"), ("cuda:0",) * 2]
)
def test_data_on_a_second_gpu_come_back_there(simulation, cupy, data, device, ran):
    with cupy.cuda.Device(1):
        array = cupy.asarray(data.astype("f2"))
    got = sample(array, device=device)
    assert (got.device, got.reduced.device.id, simulation.current) == (ran, 1, [0])
    assert_array_equal(got.indices, sample(array.get(), device="cpu").indices)
    assert og.distances(array, got.mask).device.id == 1


@pytest.mark.parametrize(("exhaustive", "bytes_a_trial"), [(False, 2), (True, 9)])
def test_only_scores_and_survivors_cross_to_the_host(simulation, data, exhaustive, bytes_a_trial):
    def traffic(n_trials):
        simulation.bytes_to_host = 0
        sample(data, n_trials=n_trials, exhaustive=exhaustive, device="cuda")
        return simulation.bytes_to_host

    assert traffic(2100) - traffic(100) < 2000 * bytes_a_trial


@pytest.mark.parametrize("exhaustive", [False, True])
def test_running_out_of_memory_changes_nothing(simulation, data, exhaustive):
    options = {"n_trials": 3000, "exhaustive": exhaustive}
    simulation.largest_array = 31_000  # the tables fit; a round's masks or bounds do not
    got = sample(data, device="cuda", **options)
    assert_array_equal(got.indices, sample(data, device="cpu", **options).indices)


def test_a_gpu_too_small_for_one_mask_is_an_error(simulation, data):
    simulation.largest_array = 10_000
    with pytest.raises(MemoryError):
        sample(data, statistic="euc", exhaustive=True, device="cuda")


@pytest.mark.parametrize("options", [{}, {"exhaustive": True}, {"within_classes": True}])
def test_two_gpus_choose_the_rows_of_one(cupy, data, options):
    if cupy.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("needs two GPUs")
    options |= {"n_trials": 1500, "classes": np.arange(600) % 2}
    got, expected = (sample(data, device=d, **options) for d in (["cuda:0", "cuda:1"], "cpu"))
    assert got.device == "cuda:0, cuda:1"
    assert_array_equal(got.indices, expected.indices)
    if "exhaustive" in options:
        assert_allclose(got.scores, expected.scores, rtol=1e-9)


@pytest.mark.parametrize("devices", [[], ["cuda:0", "cuda:0"], ["cpu", "cuda:0"]])
def test_several_devices_are_different_gpus(data, devices):
    with pytest.raises(ValueError, match="different GPUs"):
        sample(data, device=devices)


@pytest.mark.parametrize(
    "options", [{}, {"per_class": 9, "keep": [1, 2]}, {"pca_importance": True}]
)
def test_options_give_the_rows_of_the_cpu(cupy, data, options, tmp_path):
    options |= {"classes": np.arange(600) % 2, "rng": 1, "size": None if "keep" in options else 30}
    expected = og.downsample(data, n_trials=60, device="cpu", **options)
    options["checkpoint"] = tmp_path / "run.json"
    og.downsample(data, n_trials=30, device="cpu", **options)
    got = og.downsample(cupy.asarray(data), n_trials=60, **options)
    assert got.device == "cuda:0"
    assert_array_equal(got.indices, expected.indices)


@pytest.mark.parametrize("size", [10, 100], ids=["presampled", "whole"])
def test_a_large_table_stays_on_its_gpu(cupy, data, monkeypatch, size):
    monkeypatch.setattr(presample, "LEAST_ROWS", 100)
    monkeypatch.setattr(presample, "TIMES_THE_SIZE", 10)
    got, expected = (
        og.downsample(each, size, rng=1, n_trials=20) for each in (cupy.asarray(data), data)
    )
    assert_array_equal(got.reduced.get(), expected.reduced)
    assert got.device == "cuda:0"
