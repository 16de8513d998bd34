import math
import sys
from contextlib import contextmanager, nullcontext
from functools import reduce
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from click.testing import CliRunner

import opdis_gpu as og
from opdis_gpu._cli import main
from opdis_gpu._run.search import devices as _devices
from opdis_gpu._run.search import gpu as _gpu
from opdis_gpu._run.search.costs import Demand
from opdis_gpu._screen.cuda import CudaScreen
from tests.gpu import simulated

LONG = Demand(10**9, math.inf, 0, 1e-6, 1, host_bytes=10**6, gpu_bytes=10**6, gpu=None)


def failing(path):
    *owners, name = path.split(".")
    owner = reduce(getattr, owners, sys.modules["cupy"])
    return mock.patch.object(owner, name, side_effect=RuntimeError("it failed"))


@contextmanager
def v100_under_cuda_13():
    with (
        mock.patch.object(simulated.Device, "compute_capability", "70"),
        mock.patch.object(sys.modules["cupy"].cuda.nvrtc, "getVersion", return_value=(13, 0)),
    ):
        yield


# How each fault is staged, what must be said of it, and whether a GPU is there all the same.
FAULTS = {
    "driver": (
        lambda: mock.patch.object(_gpu.ctypes, "CDLL", side_effect=OSError),
        "driver is missing",
        False,
    ),
    "GPU": (lambda: simulated.driver(status=100), "finds no GPU", False),
    "broken driver": (lambda: simulated.driver(status=803), "CUDA error 803", True),
    "old driver": (lambda: simulated.driver(version=11080), "too old for CUDA 12", True),
    "cupy": (
        lambda: mock.patch.dict(sys.modules, cupy=None),
        r"CuPy is missing.*\.\[cuda12\]",
        True,
    ),
    "old cupy": (lambda: mock.patch("cupy.__version__", "13.6.0"), "13.6.0 is too old", True),
    "wrong cupy": (lambda: failing("cuda.runtime.getDeviceCount"), "suit the driver", True),
    "nvrtc": (lambda: failing("cuda.nvrtc.getVersion"), r"NVRTC.* is missing.*\[cuda12\]", True),
    "headers": (lambda: failing("arange"), r"cannot run code on cuda:0 \(it failed\)", True),
    "cuda 13 for a V100": (v100_under_cuda_13, r"CUDA 13 cannot.*\[cuda12\]", True),
    "memory": (lambda: mock.patch.object(simulated.state, "free", 100), "needs about", True),
}


@pytest.mark.usefixtures("simulation")
@pytest.mark.parametrize("fault", FAULTS)
def test_cuda_never_falls_back_and_auto_says_why_once(fault, recwarn):
    stage, message, gpu_present = FAULTS[fault]
    _devices._warn_once.cache_clear()
    with stage():
        with pytest.raises(RuntimeError, match=message):
            og.downsample(range(100), 10, n_trials=9, device="cuda")
        assert [_devices.choose_device("auto", 1, LONG).name for _ in range(2)] == ["cpu"] * 2
    assert len(recwarn) == gpu_present


@pytest.mark.usefixtures("simulation")
@pytest.mark.parametrize(
    ("present", "advice"),
    [
        (["numpy"], r'Run pip install "\.\[cuda12\]"'),
        (["cupy-cuda13x", "cupy-xarray"], "Run pip uninstall cupy-cuda13x, and then pip install"),
    ],
)
def test_the_advice_never_leaves_two_cupys(present, advice, monkeypatch):
    packages = [SimpleNamespace(name=name) for name in present]
    monkeypatch.setattr(_gpu.metadata, "distributions", lambda: packages)
    with FAULTS["nvrtc"][0](), pytest.raises(RuntimeError, match=advice):
        og.downsample(range(100), 10, n_trials=9, device="cuda")


@pytest.mark.usefixtures("simulation")
@pytest.mark.parametrize(
    ("shape", "options", "expected"),
    [
        ((10_000, 1), {}, "cpu"),
        ((10_000, 1), {"n_trials": 1e11}, "cuda:0"),
        ((10_000, 1), {"time_limit": 60}, "cuda:0"),
        ((10_000, 1), {"time_limit": 0.5}, "cpu"),
        ((10_000, 1), {"n_trials": 1e11, "n_jobs": 64}, "cpu"),  # more than the GPU's processors
        # The CPU's time goes into preparing the columns, which a GPU does not shorten.
        ((20_000, 2000), {}, "cpu"),
        ((40_000, 2), {"classes": np.arange(40_000) % 4000, "per_class": 2, "size": None}, "cpu"),
        # Seconds for the CPU, but less than compiling takes.
        ((10_000, 5), {"exhaustive": True, "n_trials": 7e4}, "cpu"),
        ((10_000, 5), {"exhaustive": True, "n_trials": 1e6}, "cuda:0"),
    ],
)
def test_auto_takes_the_gpu_only_where_it_is_quicker(shape, options, expected):
    with (
        mock.patch(
            "opdis_gpu._run.search.placement.Executor", side_effect=KeyboardInterrupt
        ) as run,
        pytest.raises(KeyboardInterrupt),
    ):
        og.downsample(
            np.broadcast_to(0.5, shape), **{"size": 100, "refine": None, "n_jobs": 1} | options
        )
    assert [device.name for device in run.call_args.args[1]] == [expected]


@pytest.mark.usefixtures("simulation")
def test_processes_on_one_machine_take_its_gpus_in_turn():
    for request in ("auto", "cuda"):
        names = [_devices.choose_device(request, 1, LONG, rank).name for rank in range(3)]
        assert names == ["cuda:0", "cuda:1", "cuda:0"]
    assert _devices.choose_device("cuda:0", 1, LONG, 1).name == "cuda:0"


@pytest.mark.usefixtures("cupy")
def test_a_gpu_that_is_not_there():
    with pytest.raises(RuntimeError, match=r"no GPU cuda:99\. This machine has cuda:0"):
        og.downsample(range(100), 10, n_trials=9, device="cuda:99")


def test_an_unknown_device():
    with pytest.raises(ValueError, match="Choose auto, cpu, cuda"):
        og.downsample(range(100), 10, device="gpu")


def test_the_command_explains_a_missing_driver():
    with FAULTS["driver"][0]():
        result = CliRunner().invoke(main, "devices")
    assert result.exit_code == 0
    assert "driver is missing" in result.output
    assert "auto uses the CPU" in result.output


def test_the_command_checks_a_gpu(cupy, has_gpu):
    with nullcontext() if has_gpu else simulated.driver(gpus=1):
        result = CliRunner().invoke(main, "devices")
    assert result.exit_code == 0
    assert "same rows as the CPU" in result.output
    assert "auto uses cuda:0" in result.output


@pytest.mark.usefixtures("cupy")
def test_the_command_catches_a_gpu_that_disagrees(monkeypatch):
    start = CudaScreen.__init__
    monkeypatch.setattr(
        CudaScreen,
        "__init__",
        lambda self, tables, *rest: start(self, tables._replace(key=~tables.key), *rest),
    )
    result = CliRunner().invoke(main, "devices")
    assert result.exit_code == 1
    assert "Please report this" in result.output
