"""Calls with fixed seeds, one for each route to a sample, and digests of the rows that they give.

`python -m tests.seeds > tests/seeds.json` records them. A changed digest is a changed promise, and
needs an entry in CHANGELOG.md.
"""

import hashlib
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse

import opdis_gpu as og
from opdis_gpu import sklearn

STATISTICS = "ad", "cvm", "ks", "kuiper", "wass", "dts", "euc", "kld", "amrdd", "nent"
SEARCH = {"n_trials": 1000}


def table(n_rows=1200, seed=0):
    """Mixed columns, from raw bits, which no version of NumPy changes."""
    u = np.random.PCG64(seed).random_raw((8, n_rows)) % 10_000
    return pd.DataFrame(
        {
            "x": (u[0] + u[1]) / 100,
            "skewed": (u[1] * u[2]) / 1000,
            "count": (u[3] % 7).astype(np.int64),
            "gappy": np.where(u[4] < 2000, np.nan, u[4] / 10),
            "site": np.array([*"abc"])[u[5] % 3],
            "type": np.array(["T", "T", "T", "B", "NK"])[u[6] % 5],
            "patient": [f"p{k}" for k in u[7] % 40],
        }
    )


def sample(size=100, **options):
    return og.downsample(table(), size, exclude="patient", rng=1, **options).indices


def split(parts=3, **options):
    return og.split(table(), parts, exclude="patient", rng=1, **options).labels


def large(**options):
    values = np.random.PCG64(0).random_raw(2**21 + 5) % 100_000
    return og.downsample(values, 200, classes=values % 3, rng=1, **options).indices


def sparse(**options):
    values = np.random.PCG64(0).random_raw((600, 20)) % 100
    matrix = scipy.sparse.csr_array(np.where(values < 15, values, 0).astype(float))
    return og.downsample(matrix, 50, rng=1, **options).indices


def files(count, output, size=None, extension=".csv", **options):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{k}{extension}") for k in range(count)]
        for k, path in enumerate(paths):
            frame = table(300 + 70 * k, k).drop(columns="patient")
            (frame.to_csv if extension == ".csv" else frame.to_parquet)(path, index=False)
        result = og.downsample_file(paths, f"{folder}/{output}", size, rng=1, **options)
        return np.concatenate([*result.indices.values()])


def learning(name, **options):
    frame = table(300)
    X, y = frame[["x", "skewed", "count"]], frame["type"]
    if name == "sampler":
        return sklearn.OpdisSampler(random_state=1, **options).fit(X, y).sample_indices_
    if name == "folds":
        folds = sklearn.OpdisKFold(3, random_state=1, **options).split(X, y)
        return np.concatenate([test for _, test in folds])
    return sklearn.train_test_split(X, stratify=y, random_state=1, **options)[1].index


def by_both_methods(name, call):
    return {f"search, {name}": lambda: call(**SEARCH), f"halving, {name}": call}


def with_options(call, *arguments, **fixed):
    return lambda **options: call(*arguments, **fixed, **options)


ROUTES = {
    "no classes": sample,
    "classes": with_options(sample, classes="type"),
    "crossed": with_options(sample, classes=["type", "site"]),
    "within classes": with_options(sample, classes="type", within_classes=True),
    "per class": with_options(sample, None, classes="type", per_class=25),
    "keep": with_options(sample, classes="type", keep=[3, 50, 700]),
    "floor": with_options(sample, classes="type", min_per_class=25),
    "pca": with_options(sample, pca_importance=True),
    "nothing to compare": with_options(sample, classes="type", columns=[False] * 7),
    "sparse": sparse,
    "presample": large,
    "presample, within classes": with_options(large, within_classes=True),
    "a file": with_options(files, 1, "out.csv", 40, classes="type"),
    "Parquet": with_options(files, 1, "out.csv", 40, ".parquet", classes="type"),
    "pooled": with_options(files, 3, "out.csv", 100, classes="type"),
    "pooled, per file": with_options(files, 3, "out.csv", per_file=30),
    "a plate": with_options(files, 3, "out/", 100, classes="type"),
    "a plate, per class": with_options(files, 3, "out/", classes="type", per_class=10),
    "train_test_split": with_options(learning, "split"),
    "OpdisSampler": with_options(learning, "sampler"),
}
CALLS = {
    **{k: v for route in ROUTES.items() for k, v in by_both_methods(*route).items()},
    **{f"search, {s}": with_options(sample, statistic=s, **SEARCH) for s in STATISTICS},
    "search, refine=None": with_options(sample, refine=None),
    "search, a range": with_options(sample, first_trial=500, n_trials=77),
    "search, exhaustive": with_options(sample, exhaustive=True),
    "search, not standardized": with_options(sample, standardize=False, **SEARCH),
    "halving, marginal": with_options(sample, refine="marginal"),
    "matching, reference": lambda: sample(reference=table(150, 1)),
    "matching, weights": with_options(sample, sample_weight="skewed"),
    "groups": with_options(sample, 300, groups="patient"),
    "groups, plain": with_options(sample, 300, groups="patient", refine=None),
    "rare": with_options(sample, favor_rare=True),
    "rare, plain": with_options(sample, favor_rare=True, refine=None),
    "split": with_options(split, classes="type"),
    "split, plain": with_options(split, classes="type", refine=None),
    "split, plain and crossed": with_options(split, 7, classes=["type", "site"], refine=None),
    "split, groups": with_options(split, groups="patient"),
    "OpdisKFold": with_options(learning, "folds"),
}


def digest(name):
    return hashlib.sha256(np.asarray(CALLS[name](), "<i8").tobytes()).hexdigest()[:16]


if __name__ == "__main__":
    print(json.dumps({name: digest(name) for name in CALLS}, indent=1))
