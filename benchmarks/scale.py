"""Large, wide and finely divided tables, and Dask, for docs/benchmarks.md. Takes five minutes.

OPDIS_TEST_DATA=folder python benchmarks/scale.py [PART ...]
"""

import sys
import tracemalloc
from functools import partial

import numba
import numpy as np
import scipy.sparse
from common import load, machine, on_one_thread, row, side_by_side, table
from engine import MILLION, ours

import opdis_gpu as og


def blobs(n_rows, n_columns=30, n_classes=8):
    """Normal classes with different means, as float64 in row-major order."""
    rng = np.random.default_rng(0)
    data, classes = rng.normal(size=(n_rows, n_columns)), rng.integers(0, n_classes, n_rows)
    for column, means in zip(data.T, rng.normal(size=(n_columns, n_classes)), strict=True):
        column += means[classes]
    return data, classes


def peak_bytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@numba.njit
def _random_reads(words, count):
    state, total = np.uint64(0), np.uint64(0)
    for _ in range(count):
        state += np.uint64(0x9E3779B97F4A7C15)
        mixed = (state ^ (state >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
        total += words[((mixed >> np.uint64(32)) * np.uint64(words.size)) >> np.uint64(32)]
    return total


def bare_reads():
    data, classes = load("flow.csv")
    words = np.ones(len(data), dtype=np.uint32)
    _random_reads(words, 1)
    works = {
        "ours": ours(data, classes, 1117),
        "bare": lambda: _random_reads(words, 1117 * MILLION),
    }
    times = on_one_thread(works, 5)
    table("flow.csv, a million trials", "A bare loop of as many random reads", "Ratio")
    row(*(f"{time:.2f} s" for time in times.values()), f"{times['ours'] / times['bare']:.1f}")


def large_tables():
    job = (*blobs(MILLION), 10_000)
    works = {
        "unique": lambda: [np.unique(column, return_inverse=True)[1][0] for column in job[0].T],
        "call": ours(*job, 1000, n_jobs=2),
        "short": ours(*job, 1000),
        "long": ours(*job, 101_000),
    }
    times = side_by_side(works, 3)
    table("30 columns, 8 classes, 10,000 rows drawn", "Measured", "Ratio")
    ratio = f"{times['call'] / times['unique']:.2f} times `np.unique` of the columns on one thread"
    row("1,000,000 rows, 1,000 trials, two threads", f"{times['call']:.2f} s", ratio)
    each = (times["long"] - times["short"]) / (100_000 * 10_000)
    row("Each of 100,000 further trials, one thread", f"{1e9 * each:.1f} ns a drawn row", "")


def awkward_shapes():
    jobs = {
        "20,000 × 2,000, 200 rows": (*blobs(20_000, 2000), 200, 50),
        "100,000 × 6, 5,000 classes, 10,000 rows": (*blobs(100_000, 6, 5000), 10_000, 300),
        "100,000 × 6, 50%": (*blobs(100_000, 6), 0.5, 300),
        "100,000 × 6, 90%": (*blobs(100_000, 6), 0.9, 300),
    }
    table("One thread", "Trials", "Seconds", "Times as fast as `exhaustive=True`", "Its memory")
    for name, job in jobs.items():
        works = {exhaustive: ours(*job, exhaustive=exhaustive) for exhaustive in (False, True)}
        times, peaks = on_one_thread(works, 1), [peak_bytes(work) for work in works.values()]
        memory = f"{peaks[0] / 1e6:,.0f} MB against {peaks[1] / 1e6:,.0f}"
        row(name, str(job[-1]), f"{times[False]:.2f}", f"{times[True] / times[False]:.1f}", memory)


def many_classes():
    data, classes = blobs(100_000, 10, 2000)
    works = {
        "per_class": ours(data, classes, None, None, per_class=10),
        "proportional": ours(data, classes, 20_000, None),
    }
    times = on_one_thread(works, 5)
    limited = side_by_side({1: ours(data, classes, None, None, per_class=10, time_limit=1)}, 3)[1]
    table("100,000 × 10, 2,000 classes", "Seconds", "Slowdown")
    for name, way in {"`size=20_000`": "proportional", "`per_class=10`": "per_class"}.items():
        row(name, f"{times[way]:.2f}", f"{times[way] / times['proportional']:.1f}")
    row("`per_class=10, time_limit=1`", f"{limited:.2f}", "")


def counts(n_rows, n_columns, density):
    """Sparse logarithms of scaled counts, as single cells give."""
    rng = np.random.default_rng(0)
    step, stored = round(1 / density), round(n_rows * density)
    rows = np.arange(stored, dtype="i4") * step + rng.integers(0, step, (n_columns, stored), "i4")
    values = np.log1p(rng.geometric(0.4, rows.shape) * rng.uniform(0.5, 2, n_rows)[rows])
    parts = values.astype("f4").ravel(), rows.ravel(), np.arange(n_columns + 1) * stored
    return scipy.sparse.csc_matrix(parts, (n_rows, n_columns)).tocsr()


def wide_tables():
    def sort_columns(data):
        sparse = scipy.sparse.issparse(data)
        data = data.tocsc() if sparse else data
        for start in range(0, data.shape[1], 20):
            block = data[:, start : start + 20]
            for column in block.T.toarray() if sparse else block.T:
                np.unique(column, return_inverse=True)

    jobs = {
        "5,000 of 200,000 × 2,000, 5% stored": (
            partial(counts, 200_000, 2000, 0.05),
            {"size": 5000},
        ),
        "50 a class of 5,000 × 2,000, 10% stored": (
            partial(counts, 5000, 2000, 0.1),
            {"per_class": 50},
        ),
        "50 a class of 5,000 × 2,000, dense": (lambda: blobs(5000, 2000)[0], {"per_class": 50}),
    }
    table("20 classes, 1,000 trials", "Seconds", "`np.unique` of the columns", "MB allocated")
    for name, (make, options) in jobs.items():
        data = make()
        classes = np.random.default_rng(1).integers(0, 20, data.shape[0])
        work = ours(data, classes, **{"size": None, "n_trials": None} | options)
        times = on_one_thread({"ours": work, "unique": partial(sort_columns, data)}, 1)
        row(name, *(f"{time:.1f}" for time in times.values()), f"{peak_bytes(work) / 1e6:,.0f}")


def dask():
    from distributed import Client, LocalCluster

    data, classes = load("flow.csv")

    def rate(limit, **options):
        options |= {"classes": classes, "rng": 1, "device": "cpu", "progress": False}
        result = og.downsample(data, 1117, time_limit=limit, **options)
        return result.n_trials / result.seconds

    local = rate(15, n_jobs=2)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):
        spread = rate(15, client=client)
    table("flow.csv for 15 s, two threads", "Two new Dask workers", "Ratio")
    row(f"{local:,.0f} trials a second", f"{spread:,.0f}", f"{spread / local:.0%}")


ALL = bare_reads, large_tables, awkward_shapes, many_classes, wide_tables, dask
PARTS = {part.__name__: part for part in ALL}

if __name__ == "__main__":
    print(machine())
    ours(np.arange(10**4), np.arange(10**4) % 2, 10, 10**5)()  # compile, and import pandas
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
