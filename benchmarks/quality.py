"""Refinement beside its rivals. Prints the tables of docs/refinement.md, in about seven minutes.

OPDIS_TEST_DATA=folder python benchmarks/quality.py [PART ...]

The measures are worked out here, with none of the package's code.
"""

import math
import sys
import time
from functools import cache, partial

import flowio
import numpy as np
import rivals
from common import data_folder, load, machine, row, table
from scale import blobs
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

import opdis_gpu as og

SEEDS = range(1, 6)
MODES = {"Best of 1,000 trials": None, '`"marginal"`': "marginal", '`"joint"`': "joint"}


@cache
def data_set(name):
    """The values, their z-scores, and the classes."""
    if name == "cytof_raw.fcs":
        file = flowio.FlowData(data_folder() / "files" / name)
        data = file.as_array(preprocess=False)[:, np.array(file.pnn_labels) != "Time"]
        data, classes = data[:, np.ptp(data, axis=0) > 0], np.zeros(len(data))
    else:
        data, classes = blobs(10**6) if name == "blobs" else load(name)
    return data, (data - data.mean(axis=0)) / data.std(axis=0), classes


def worst_a_squared(data, rows):
    def a_squared(column):
        values, counts = np.unique(column, return_counts=True)
        f = np.cumsum(counts)[:-1] / column.size
        sample = np.searchsorted(np.sort(column[rows]), values[:-1], "right") / rows.size
        return rows.size * np.sum(counts[:-1] / column.size * (sample - f) ** 2 / (f * (1 - f)))

    return max(map(a_squared, data.T))


def mean_lengths(x, y):
    return np.concatenate([cdist(x[i : i + 32], y).mean(axis=1) for i in range(0, len(x), 32)])


@cache
def lengths_within(name, label=None):
    _, z, classes = data_set(name)
    z = z if label is None else z[classes == label]
    return mean_lengths(z, z)


def energy(name, rows):
    z, within = data_set(name)[1], lengths_within(name)
    return 2 * within[rows].mean() - within.mean() - mean_lengths(z[rows], z[rows]).mean()


def sliced_energies(z, samples, directions=300):
    """An unbiased estimate: on a line, the energy distance is 2 ∫ (F − G)²."""
    rng, (n, d) = np.random.default_rng(0), z.shape
    signed = np.array([np.bincount(rows, minlength=n) / rows.size - 1 / n for rows in samples])
    total = 0
    for _ in range(directions):
        direction = rng.normal(size=d)
        line = z @ (direction / np.linalg.norm(direction))
        order = np.argsort(line)
        total += 2 * np.cumsum(signed[:, order], axis=1)[:, :-1] ** 2 @ np.diff(line[order])
    return total / directions * math.sqrt(math.pi) * math.gamma((d + 1) / 2) / math.gamma(d / 2)


def ours(mode, name, size, seed, n_jobs=1):
    data, _, classes = data_set(name)
    options = {"device": "cpu", "n_jobs": n_jobs, "progress": False}
    return og.downsample(data, size, classes=classes, refine=mode, rng=seed, **options).indices


def class_by_class(method, name, size, seed):
    (_, z, classes), rng = data_set(name), np.random.default_rng(seed)
    (proportional,), chosen = og.draw_masks(len(z), size, classes=classes, n_trials=1), []
    for label, quota in zip(*np.unique(classes[proportional], return_counts=True), strict=True):
        rows = np.flatnonzero(classes == label)
        known = [lengths_within(name, label)] if method is rivals.compress_and_swap else []
        chosen.append(rows[method(z[rows], int(quota), rng, *known)])
    return np.concatenate(chosen)


def timed(choose, *arguments):
    began = time.perf_counter()
    return choose(*arguments), time.perf_counter() - began


def contest(jobs):
    """Medians over the seeds, so the first seed's one-off costs count in no time."""
    methods = {k: m and partial(class_by_class, m) for k, m in rivals.installed().items()}
    methods |= {title: partial(ours, mode) for title, mode in MODES.items()}
    titles = [f"{name.partition('.')[0]}, {size:,} rows" for name, size in jobs]
    table("A² / energy × 1000", *titles, f"Seconds ({titles[0]})")
    for title, choose in methods.items():
        if choose is None:
            row(title, "not installed", *[""] * len(jobs))
            continue
        medians = []
        for name, size in jobs:
            runs = [timed(choose, name, size, seed) for seed in SEEDS]
            assert all(np.unique(rows).size == size for rows, _ in runs)
            data = data_set(name)[0]
            found = [(worst_a_squared(data, r), 1000 * energy(name, r), t) for r, t in runs]
            medians.append(np.median(found, axis=0))
        row(title, *(f"{a:.3f} / {e:#.3g}" for a, e, _ in medians), f"{medians[0][2]:.2f}")


def paper_data():
    contest([("flow.csv", 1117), ("flow.csv", 112), ("gmm.parquet", 300)])


def other_data():
    contest([("cytof_raw.fcs", 300), ("flowgrid_data.csv", 234)])


def large_table():
    data, z, _ = data_set("blobs")
    runs = [timed(ours, mode, "blobs", 10_000, 1, 2) for mode in MODES.values()]
    energies = sliced_energies(z, [rows for rows, _ in runs])
    table("1,000,000 × 30, 10,000 rows", "A²", "Energy × 1000", "Seconds", "Times the default's")
    for title, (rows, took), e in zip(MODES, runs, energies, strict=True):
        figures = f"{worst_a_squared(data, rows):.3f}", f"{1000 * e:.3f}"
        row(title, *figures, f"{took:.1f}", f"{took / runs[0][1]:.1f}")


PARTS = {f.__name__: f for f in (paper_data, other_data, large_table)}

if __name__ == "__main__":
    print(machine())
    threadpool_limits(1)
    og.downsample(np.arange(10**4), 10, n_trials=10**5, refine="joint", device="cpu")  # compile
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
