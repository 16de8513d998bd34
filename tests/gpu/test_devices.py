import sys
from contextlib import nullcontext
from functools import reduce
from unittest import mock

import numpy as np
import pytest
from click.testing import CliRunner

import opdis_gpu as og
from opdis_gpu._cli import main
from opdis_gpu._core.draws import Draws
from opdis_gpu._run import devices as _devices
from opdis_gpu._run import gpu as _gpu
from tests.gpu import simulated

LONG = _devices.Demand(core_seconds=1000, device_bytes=10**6, card=None)


def failing(path):
    *owners, name = path.split(".")
    owner = reduce(getattr, owners, sys.modules["cupy"])
    return mock.patch.object(owner, name, side_effect=RuntimeError("it failed"))


# How each fault is staged, what must be said of it, and whether a card is there all the same.
FAULTS = {
    "driver": (
        lambda: mock.patch.object(_gpu.ctypes, "CDLL", side_effect=OSError),
        "driver is missing",
        False,
    ),
    "card": (lambda: simulated.driver(status=100), "finds no card", False),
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
    "memory": (lambda: mock.patch.object(simulated.state, "free", 100), "needs about", True),
}


@pytest.mark.usefixtures("simulation")
@pytest.mark.parametrize("fault", FAULTS)
def test_cuda_never_falls_back_and_auto_says_why_once(fault, recwarn):
    stage, message, card_present = FAULTS[fault]
    _devices._warn_once.cache_clear()
    with stage():
        with pytest.raises(RuntimeError, match=message):
            og.downsample(range(100), 10, device="cuda")
        assert [_devices.choose("auto", 2, LONG).name for _ in range(2)] == ["cpu"] * 2
    assert len(recwarn) == card_present


@pytest.mark.usefixtures("cupy")
def test_auto_takes_the_card_for_long_jobs_alone():
    assert og.downsample(range(10_000), 100).device == "cpu"
    with (
        mock.patch("opdis_gpu._run.placement.OneDevice", side_effect=KeyboardInterrupt) as run,
        pytest.raises(KeyboardInterrupt),
    ):
        og.downsample(range(10_000), 100, n_trials=1e11)
    assert run.call_args.args[1].name == "cuda:0"


@pytest.mark.usefixtures("cupy")
def test_a_card_that_is_not_there():
    with pytest.raises(RuntimeError, match=r"no card cuda:99\. This machine has cuda:0"):
        og.downsample(range(100), 10, device="cuda:99")


def test_an_unknown_device():
    with pytest.raises(ValueError, match="Choose auto, cpu, cuda"):
        og.downsample(range(100), 10, device="gpu")


def test_the_command_explains_a_missing_driver():
    with FAULTS["driver"][0]():
        result = CliRunner().invoke(main, "devices")
    assert result.exit_code == 0
    assert "driver is missing" in result.output
    assert "auto uses the CPU" in result.output


def test_the_command_checks_a_card(cupy, has_card):
    with nullcontext() if has_card else simulated.driver(cards=1):
        result = CliRunner().invoke(main, "devices")
    assert result.exit_code == 0
    assert "same rows as the CPU" in result.output
    assert "auto uses cuda:0" in result.output


@pytest.mark.usefixtures("cupy")
def test_the_command_catches_a_card_that_disagrees(monkeypatch):
    start = Draws.__init__
    monkeypatch.setattr(
        Draws,
        "__init__",
        lambda self, strata, seed, xp=np: start(self, strata, seed + (xp is not np), xp),
    )
    result = CliRunner().invoke(main, "devices")
    assert result.exit_code == 1
    assert "other rows than the CPU" in result.output
