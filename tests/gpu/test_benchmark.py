"""The GPU benchmark runs so rarely that it would rot unseen."""

import importlib
import random
from pathlib import Path
from unittest import mock

import pytest

from opdis_gpu._run.search import costs
from opdis_gpu._run.search.gpu import Gpu


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("gpu")


def test_its_own_kernel_compiles(script, real_cupy):
    nvrtc = real_cupy.cuda.nvrtc
    program = nvrtc.createProgram(script.RANDOM_READS, "reads.cu", [], [])
    nvrtc.compileProgram(program, ["-arch=sm_75"])
    assert b"random_reads" in nvrtc.getCUBIN(program)


@pytest.mark.usefixtures("simulation", "real_data")
def test_a_miniature_prints_every_row(script, monkeypatch, capsys):
    monkeypatch.setattr(script, "reads_a_second", lambda *_: 1.0)
    monkeypatch.setattr(script, "cold", lambda *_: ("1 2", 30))  # a new process would find no GPU
    monkeypatch.setattr(script.costs, "ROWS", 4001)
    monkeypatch.setattr(script.costs, "cpu_seconds", lambda *_, **__: random.random())
    script.benchmark(Gpu(0), shrink=5000)
    rows = [line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines()]
    verdicts = [cells[3] for cells in rows if cells[1:] and "kernels" in cells[1]]
    assert verdicts == ["NO", "yes", "NO", "NO"]
    assert sum(cells[-1] in ("yes", "NO") for cells in rows) == 14
    measured = {name for name in vars(costs) if name.isupper()} - {"BINS", "SCATTER_FROM_CELLS"}
    assert measured <= {cells[0] for cells in rows}


@pytest.mark.usefixtures("simulation")
def test_the_timings_follow_a_failed_test(script, monkeypatch):
    monkeypatch.setattr(script, "passes", lambda *_: False)
    monkeypatch.setattr(script, "benchmark", timings := mock.Mock())
    with pytest.raises(SystemExit, match="Failed above: The GPU tests"):
        script.main()
    timings.assert_called_once()
