"""`favor_rare` beside geosketch. Prints the tables of docs/benchmarks.md, in about two minutes.

OPDIS_TEST_DATA=folder python benchmarks/rare.py [PART ...]

geosketch is no dependency: install it yourself, or its rows are left out.
"""

import sys
import time
from functools import cache
from importlib.util import find_spec

import flowio
import numpy as np
from common import data_folder, load, machine, row, table
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

import opdis_gpu as og

SIZE, SEEDS = 1000, range(1, 6)


def made_up(seed=0, n_rows=50_000, debris=0.0):
    """25 types whose shares fall by 0.72 each. Debris is uniform over twice their range."""
    rng = np.random.default_rng(seed)
    shares = 0.72 ** np.arange(25)
    types = rng.choice(25, n_rows, p=shares / shares.sum())
    data = rng.normal(0, 2, (25, 30))[types] + rng.normal(size=(n_rows, 30))
    dirty = rng.random(n_rows) < debris
    data[dirty] = rng.uniform(2 * data.min(), 2 * data.max(), (dirty.sum(), 30))
    return data, np.where(dirty, -1, types)


def events(name, cofactor):
    """The marker channels on an arcsinh scale, model-labelled by a mixture of 30 Gaussians."""
    file = flowio.FlowData(data_folder() / "files" / name)
    names, values = file.pnn_labels, file.as_array(preprocess=False)
    if spill := file.text.get("spill"):
        count, *cells = spill.split(",")
        used = [names.index(channel) for channel in cells[: int(count)]]
        matrix = np.array(cells[int(count) :], float).reshape(len(used), -1)
        values = values[:, used] @ np.linalg.inv(matrix)
    else:
        values = values[:, [channel.endswith("Di") for channel in names]]
    data = np.arcsinh(values[:, np.ptp(values, axis=0) > 0] / cofactor)
    mixture = GaussianMixture(30, reg_covar=1e-3, random_state=0)
    return data, mixture.fit(data[:: 1 + len(data) // 25_000]).predict(data)


def flowgrid():
    data, labels = load("flowgrid_data.csv")
    return data.astype(float), np.unique(labels, return_inverse=True)[1]


# How to make each, and how many of its populations count as the rarest.
DATA = {
    "Made-up types": (made_up, 8),
    "`thirteen_colours.fcs`": (lambda: events("thirteen_colours.fcs", 150), 5),
    "`cytof_raw.fcs`": (lambda: events("cytof_raw.fcs", 5), 5),
    "flowgrid": (flowgrid, 2),
    "Made-up types, 1% debris": (lambda: made_up(debris=0.01), 8),
}


@cache
def data_set(name):
    return DATA[name][0]()


def random(data, seed):
    return np.random.default_rng(seed).choice(len(data), SIZE, replace=False), None


def geosketch(data, seed):
    from geosketch import gs

    return np.array(gs(data, SIZE, seed=seed, replace=False)), None


def ours(data, seed, refine="auto"):
    result = og.downsample(data, SIZE, favor_rare=True, refine=refine, rng=seed, n_jobs=1)
    return result.indices, result.weights


METHODS = {
    "Random": random,
    "geosketch": geosketch,
    "`favor_rare`": ours,
    "`favor_rare`, `refine=None`": lambda data, seed: ours(data, seed, None),
}
if not find_spec("geosketch"):
    del METHODS["geosketch"]


def measures(name, method, seed):
    data, labels = data_set(name)
    began = time.process_time()
    rows, weights = method(data, seed)
    seconds = time.process_time() - began
    counts = np.bincount(labels + 1)  # debris comes first
    got = np.bincount(labels[rows] + 1, minlength=counts.size)
    shares = np.bincount(labels[rows] + 1, weights, counts.size)
    error = np.abs(shares / shares.sum() - counts / counts.sum()).sum() / 2
    rarest = np.argsort(counts[1:])[: DATA[name][1]]
    return (got[1:] >= 5).sum(), got[1:][rarest].sum(), got[0], 100 * error, seconds


def compare(*names):
    table(
        "Data",
        "Method",
        "Populations with 5 rows",
        "Rows of the rarest",
        "Debris",
        "Error in shares",
        "Seconds",
    )
    for name in names:
        for label, method in METHODS.items():
            found = np.mean([measures(name, method, seed) for seed in SEEDS], axis=0)
            row(
                name,
                label,
                *map(str.format, ["{:.1f}", "{:.0f}", "{:.0f}", "{:.1f}%", "{:.3f}"], found),
            )


def large():
    table("Rows × 30", "Size", "Seconds", "Types with 5 rows")
    for n_rows, size in (10**5, 1000), (10**6, 1000), (10**6, 10_000):
        data, types = made_up(n_rows=n_rows)
        began = time.process_time()
        rows = og.downsample(data, size, favor_rare=True, rng=1, n_jobs=1).indices
        found = (np.bincount(types[rows]) >= 5).sum()
        row(f"{n_rows:,}", f"{size:,}", f"{time.process_time() - began:.1f}", str(found))


PARTS = {
    "made-up": lambda: compare("Made-up types"),
    "flow": lambda: compare("`thirteen_colours.fcs`"),
    "cytof": lambda: compare("`cytof_raw.fcs`"),
    "flowgrid": lambda: compare("flowgrid"),
    "debris": lambda: compare("Made-up types, 1% debris"),
    "large": large,
}

if __name__ == "__main__":
    print(machine())
    with threadpool_limits(1):
        ours(made_up(n_rows=5000)[0], 0)  # compile
        for part in sys.argv[1:] or PARTS:
            PARTS[part]()
