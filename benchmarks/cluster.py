"""A Parquet folder on one Dask worker and on two, and through each lazy container.

python benchmarks/cluster.py FOLDER [workers] [workers-3e7] [containers]

The files are written into FOLDER once, and take 6 GB. Each worker has a core of its own. Linux.
"""

import os
import sys
from functools import partial
from pathlib import Path

from common import machine, row, side_by_side, table
from distributed import Client, LocalCluster
from large import PART, READ_PARQUET, SIZE, lake, process

import opdis_gpu as og

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
CONTAINERS = {
    "`pl.scan_parquet`": "import polars as pl; data = pl.scan_parquet(path)",
    "`pyarrow.dataset.dataset`": "import pyarrow.dataset as ds; data = ds.dataset(path)",
    "`dask.dataframe.read_parquet`": "import dask.dataframe as dd; data = dd.read_parquet(path)",
}


def pin(cores, dask_worker):
    for thread in Path("/proc/self/task").iterdir():
        os.sched_setaffinity(int(thread.name), {cores[dask_worker.name]})


def workers(folder, parts=10, laps=2):
    def sample(path, client):
        output = path.with_name("sample.parquet")
        options = {"size": SIZE, "classes": "kind", "rng": 1, "force": True}
        og.downsample_file(path, output, client=client, **options)

    with (
        LocalCluster(n_workers=1, **LOOPBACK) as one,
        LocalCluster(n_workers=2, **LOOPBACK) as two,
        Client(one, set_as_default=False) as of_one,
        Client(two, set_as_default=False) as of_two,
    ):
        for client in (of_one, of_two):
            client.run(pin, sorted(os.sched_getaffinity(0)))
            sample(lake(folder, 3), client)  # imports, and loads the screen
        timed = partial(sample, lake(folder, parts))
        times = side_by_side({1: partial(timed, of_one), 2: partial(timed, of_two)}, laps)
    table("Rows", "One worker, s", "Two workers, s", "Speed-up")
    row(f"{parts * PART:,}", *(f"{x:.1f}" for x in times.values()), f"{times[1] / times[2]:.2f}")


def containers(folder):
    path = lake(folder, 10)
    process("-c", READ_PARQUET, path)  # into the page cache
    plain = process("-c", READ_PARQUET, path)[0]
    table("A new process on one core", "Seconds", "Against PyArrow reading it", "Peak GB")
    for name, opening in CONTAINERS.items():
        search = f"og.downsample(data, {SIZE}, classes='kind', rng=1, n_jobs=1)"
        code = f"import sys, opdis_gpu as og; path = sys.argv[1]; {opening}; {search}"
        seconds, peak, _ = process("-c", code, path)
        row(name, f"{seconds:.1f}", f"{seconds / plain:.1f}", f"{peak:.2f}")


SECTIONS = {
    "workers": workers,
    "workers-3e7": partial(workers, parts=30, laps=1),
    "containers": containers,
}

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print(machine())
    for section in sys.argv[2:] or SECTIONS:
        SECTIONS[section](Path(sys.argv[1]))
