"""Small inputs are sampled at once, each on a thread."""

import _thread
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import opdis_gpu as og
from opdis_gpu._run import driver


@pytest.fixture
def wells(here):
    Path("in").mkdir()
    for i in range(8):
        values = np.random.default_rng(i).normal(size=(100 + i, 2))
        pd.DataFrame(values, columns=["x", "y"]).to_csv(f"in/{i}.csv", index=False)


def test_threads_change_no_output(wells, monkeypatch):
    sample_table, both, sizes = driver.sample_table, threading.Barrier(2, timeout=60), (100, 101)

    def together(table, *rest):
        if table.n_rows in sizes:
            both.wait()
        return sample_table(table, *rest)

    og.downsample_file("in", "one/", per_file=10, rng=1, n_jobs=1)
    monkeypatch.setattr(driver, "sample_table", together)
    result = og.downsample_file("in", "three/", per_file=10, rng=1, n_jobs=3)
    assert result.outputs == tuple(Path(f"three/{i}.csv") for i in range(8))
    for path in result.outputs:
        assert path.read_bytes() == Path("one", path.name).read_bytes()


def test_ctrl_c_keeps_the_files_that_were_begun(wells, monkeypatch):
    sample_table = driver.sample_table

    def interrupting(table, *rest):
        if table.n_rows == 102:
            time.sleep(0.5)  # until the pool has started its threads, which Ctrl-C would cut short
            _thread.interrupt_main()
        if table.n_rows > 101:
            time.sleep(0.5)
        return sample_table(table, *rest)

    monkeypatch.setattr(driver, "sample_table", interrupting)
    result = og.downsample_file("in", "out/", per_file=10, n_jobs=2)
    assert result.interrupted
    assert 3 <= len(result.outputs) < 8
    assert sorted(Path("out").iterdir()) == [*result.outputs]
    assert [len(pd.read_csv(path)) for path in result.outputs] == [10] * len(result.indices)
