"""A real Dask cluster of two processes, on loopback."""

import contextlib
import os
import signal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import opdis_gpu as og
from opdis_gpu._run.cluster import Cluster

distributed = pytest.importorskip("distributed")

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(5000, 2))).assign(kind=[*"ab"] * 2500)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def sample(**options):
    return og.downsample(FRAME, 100, **{"classes": "kind", "rng": 1, "n_trials": 10**5} | options)


@pytest.mark.parametrize(
    "options",
    [{}, {"within_classes": True, "refine": "marginal"}, {"exhaustive": True, "n_trials": 900}],
)
def test_the_rows_are_those_of_a_local_run(client, options):
    got, expected = sample(client=client, **options), sample(**options)
    assert got.device.startswith("dask: ")
    assert got.reduced.equals(expected.reduced)
    assert got.score == pytest.approx(expected.score)
    assert got.scores == pytest.approx(expected.scores)


@pytest.mark.parametrize("victims", [1, 2])
def test_killing_workers_mid_run_changes_nothing(client, monkeypatch, victims):
    client.wait_for_workers(2)
    pids, real, tasks = list(client.run(os.getpid).values()), Cluster.submit, []

    def submit(*arguments):
        tasks.append(real(*arguments))
        for pid in pids[:victims] if len(tasks) == 7 else ():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        return tasks[-1]

    monkeypatch.setattr(Cluster, "submit", submit)
    got = sample(client=client, n_trials=10**6)
    assert len(tasks) > 7
    assert_array_equal(got.indices, sample(n_trials=10**6).indices)


def test_a_time_limit_and_a_checkpoint(client, tmp_path):
    first = sample(client=client, n_trials=None, time_limit=0.3, checkpoint=tmp_path / "run.json")
    n_trials = first.n_trials + 1000
    got = sample(n_trials=n_trials, checkpoint=tmp_path / "run.json")
    assert_array_equal(got.indices, sample(n_trials=n_trials).indices)


def test_a_workers_error_reaches_the_caller(client):
    with pytest.raises(ValueError, match="infinite range"):
        og.downsample([*range(50), np.inf], 5, statistic="wass", client=client)


def test_an_address_is_no_client():
    with pytest.raises(TypeError, match=r"dask\.distributed\.Client"):
        sample(client="an address")
