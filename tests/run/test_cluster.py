"""A real Dask cluster of two processes, on loopback."""

import contextlib
import os
import pickle
import signal
import threading
from concurrent.futures import Future
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow.dataset as ds
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import opdis_gpu as og
from opdis_gpu._io import reader
from opdis_gpu._run import presample
from opdis_gpu._run.dask_workers import WorkerPool
from opdis_gpu._run.search.cluster import Cluster
from tests.optional import needs_cluster, pl

pytestmark = needs_cluster
distributed = pytest.importorskip("distributed")
da, dd = (pytest.importorskip(f"dask.{name}") for name in ("array", "dataframe"))
KILL = getattr(signal, "SIGKILL", signal.SIGTERM)

LOOPBACK = {
    "host": "127.0.0.1",
    "protocol": "tcp://",
    "dashboard_address": "127.0.0.1:0",
    "silence_logs": 50,
    "threads_per_worker": 1,
}
FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(5000, 2))).assign(kind=[*"ab"] * 2500)


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(n_workers=2, **LOOPBACK) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def idle():
    """A cluster in this process, with no worker yet."""
    with (
        distributed.LocalCluster(n_workers=0, processes=False, **LOOPBACK) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


def sample(**options):
    return og.downsample(FRAME, 100, **{"classes": "kind", "rng": 1, "n_trials": 10**5} | options)


@pytest.mark.parametrize(
    "options",
    [{}, {"within_classes": True}, {"exhaustive": True, "n_trials": 900}],
)
def test_the_rows_are_those_of_a_local_run(client, options):
    got, expected = sample(client=client, **options), sample(**options)
    assert got.device.startswith("dask: ")
    assert got.reduced.equals(expected.reduced)
    assert got.score == pytest.approx(expected.score)
    assert got.scores == pytest.approx(expected.scores)


def test_only_the_compared_numbers_are_sent(client, monkeypatch):
    rng, sent, scatter = np.random.default_rng(0), [], client.scatter
    monkeypatch.setattr(
        client, "scatter", lambda x, **how: sent.append(pickle.dumps(x)) or scatter(x, **how)
    )
    frame = FRAME.assign(
        site=rng.choice(["Oslo", "Lyon", None], len(FRAME)),
        day=pd.to_datetime(rng.integers(0, 99, len(FRAME)), unit="D"),
        private="Smith",
    )
    sparse = scipy.sparse.random_array((5000, 40), density=0.02, format="csr", random_state=0)
    for data, options in ((frame, {"exclude": "private"}), (sparse, {})):
        got, expected = (
            og.downsample(data, 500, rng=1, n_trials=15, client=c, **options)
            for c in (client, None)
        )
        assert got.trial == expected.trial
        assert got.distances == pytest.approx(expected.distances)
    assert not any(word in sent[0] for word in (b"Smith", b"private", b"Oslo"))
    assert len(sent[-1]) < 5000 * 40  # sparse columns stay sparse


@pytest.mark.filterwarnings("ignore:The Dask cluster has no worker")
@pytest.mark.parametrize("victims", [1, 2])
def test_killing_workers_mid_run_changes_nothing(client, monkeypatch, victims):
    client.wait_for_workers(2, timeout=120)
    pids, real, tasks = list(client.run(os.getpid).values()), Cluster.submit, []

    def submit(*arguments):
        tasks.append(real(*arguments))
        for pid in pids[:victims] if len(tasks) == 7 else ():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, KILL)
        return tasks[-1]

    monkeypatch.setattr(Cluster, "submit", submit)
    got = sample(client=client, n_trials=10**6)
    assert len(tasks) > 7
    assert_array_equal(got.indices, sample(n_trials=10**6).indices)


def test_a_task_that_was_on_its_way_when_the_job_was_lost_is_repeated(client, monkeypatch):
    real, calls = WorkerPool.submit, iter(range(10**6))

    def submit(pool, work, *sent):
        if next(calls) != 2:
            return real(pool, work, *sent)
        sent[0].cancel()
        return Future()  # which nothing will end

    monkeypatch.setattr(WorkerPool, "submit", submit)
    got = sample(client=client, time_limit=30)
    assert (got.n_trials, got.trial) == (10**5, sample().trial)


@pytest.fixture
def small_presample(monkeypatch):
    monkeypatch.setattr(presample, "LEAST_ROWS", 1000)
    monkeypatch.setattr(presample, "TIMES_THE_SIZE", 10)


@pytest.mark.usefixtures("small_presample")
def test_a_table_larger_than_the_cluster_is_scanned_though_a_worker_dies(tmp_path, monkeypatch):
    rng, parts, rows, columns, memory = np.random.default_rng(0), 40, 200_000, 16, 480e6
    assert parts * rows * columns * 8 > 2 * memory
    part = pd.DataFrame(rng.integers(0, 99, (rows, columns)) / 7).add_prefix("x")
    part.assign(kind=rng.choice([*"abc"], rows)).to_parquet(tmp_path / "0.parquet", index=False)
    for i in range(1, parts):
        (tmp_path / f"{i}.parquet").hardlink_to(tmp_path / "0.parquet")
    options = {"size": 100, "classes": "kind", "rng": 1, "n_trials": 15}
    real, tasks = WorkerPool.submit, []

    def submit(*arguments):
        tasks.append(real(*arguments))
        if len(tasks) == parts * 3 // 2:  # halfway through the second scan
            os.kill(victim, KILL)
        return tasks[-1]

    monkeypatch.setattr(WorkerPool, "submit", submit)
    with (
        distributed.LocalCluster(n_workers=2, memory_limit=memory, **LOOPBACK) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        victim = min(client.run(os.getpid).values())
        got = og.downsample(ds.dataset(tmp_path), client=client, **options)
    assert len(tasks) > 2 * parts
    expected = og.downsample(ds.dataset(tmp_path), **options)
    assert_array_equal(got.indices, expected.indices)
    assert got.reduced.equals(expected.reduced)
    assert got.classes == expected.classes


@pytest.mark.usefixtures("small_presample")
def test_dask_partitions_are_scanned_where_they_are_held(client, monkeypatch):
    client.wait_for_workers(2, timeout=120)
    frame = client.persist(dd.from_pandas(FRAME, npartitions=4))
    array = client.persist(da.from_array(FRAME[[0, 1]].to_numpy(), chunks=1500))
    options = {"size": 100, "rng": 1, "n_trials": 15}
    expected = og.downsample(FRAME, classes="kind", keep=[7], **options)
    # No partition may be read into this process.
    monkeypatch.setattr("opdis_gpu._table.dask_tables.DaskSource.batches", None)
    got = og.downsample(frame, classes="kind", keep=[7], client=client, **options)
    assert_array_equal(got.reduced, expected.reduced)
    got = og.downsample(array, client=client, **options)
    assert_array_equal(got.reduced, og.downsample(FRAME[[0, 1]], **options).reduced)


@pytest.mark.usefixtures("small_presample")
def test_a_lazy_frame_and_a_streamed_file(client, here, monkeypatch):
    monkeypatch.setattr(reader, "is_large", lambda *_: True)
    FRAME.rename(columns=str).to_parquet("data.parquet")
    options = {"size": 100, "classes": "kind", "rng": 1, "n_trials": 15}
    expected = og.downsample(pl.read_parquet("data.parquet"), **options).reduced
    got = og.downsample(pl.scan_parquet(here / "data.parquet"), client=client, **options)
    assert got.reduced.equals(expected)
    og.downsample_file("data.parquet", "sample.parquet", client=client, **options)
    assert pl.read_parquet("sample.parquet").equals(expected)


def test_a_time_limit_and_a_checkpoint(client, tmp_path):
    first = sample(client=client, n_trials=None, time_limit=0.3, checkpoint=tmp_path / "run.json")
    n_trials = first.n_trials + 1000
    got = sample(n_trials=n_trials, checkpoint=tmp_path / "run.json")
    assert_array_equal(got.indices, sample(n_trials=n_trials).indices)


def test_with_no_worker_the_time_limit_gives_a_sample(idle):
    sample()  # which compiles
    with pytest.warns(RuntimeWarning, match="no worker. Waiting"):
        got = sample(client=idle, n_trials=None, time_limit=0.7)
    assert_array_equal(got.indices, sample(n_trials=got.n_trials).indices)


def test_a_search_goes_on_when_the_first_worker_comes(idle):
    threading.Timer(0.5, idle.cluster.scale, [1]).start()
    with pytest.warns(RuntimeWarning, match="no worker. Waiting"):
        got = sample(client=idle)
    assert got.n_trials == 10**5
    assert_array_equal(got.indices, sample().indices)


def test_ctrl_c_after_every_worker_is_lost_keeps_the_best(idle, monkeypatch):
    idle.cluster.scale(1)
    idle.wait_for_workers(1, timeout=120)
    real, tasks = Cluster.submit, []

    def submit(*arguments):
        tasks.append(real(*arguments))
        if len(tasks) == 4:
            idle.cluster.scale(0)
        return tasks[-1]

    monkeypatch.setattr(Cluster, "submit", submit)
    monkeypatch.setattr(WorkerPool, "await_one", mock.Mock(side_effect=KeyboardInterrupt))
    got = sample(client=idle, n_trials=10**12)
    assert got.interrupted
    assert_array_equal(got.indices, sample(n_trials=got.n_trials).indices)


def test_workers_that_see_the_same_gpus_get_different_ranks(client, monkeypatch):
    real, ranks = Cluster.submit, set()

    def submit(self, *arguments):
        ranks.add(tuple(sorted(rank for _, rank in self._places.values())))
        return real(self, *arguments)

    monkeypatch.setattr(Cluster, "submit", submit)
    client.wait_for_workers(2, timeout=120)
    sample(client=client, n_trials=1000)
    assert ranks == {(0, 1)}
    # As dask-cuda starts them: each has its own GPU first.
    for address, gpus in zip(client.nthreads(), ("0,1", "1,0"), strict=True):
        client.run(lambda x: os.environ.update(CUDA_VISIBLE_DEVICES=x), gpus, workers=[address])
    sample(client=client, n_trials=1000)
    assert ranks == {(0, 1), (0, 0)}


def test_a_workers_error_reaches_the_caller(client):
    with pytest.raises(RuntimeError, match=r"NVIDIA driver|no GPU cuda:99"):
        sample(device="cuda:99", client=client)


def test_an_address_is_no_client():
    with pytest.raises(TypeError, match=r"dask\.distributed\.Client"):
        sample(client="an address")
