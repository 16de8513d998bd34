"""How often `Result.estimate` covers the table's mean, how wide it is, and how long it takes.

Prints tables of docs/benchmarks.md, in about six minutes of one core.

OPDIS_TEST_DATA=folder python benchmarks/estimate.py [coverage] [times]

None of these tables or outcomes was used to tune the interval. Each outcome is made up 20 times for
a table, and estimated from each of 50 samples. The usual interval is 1.96 standard errors each way,
for a plain draw without replacement that has the same weights and groups.
"""

import sys
import time

import numpy as np
import pandas as pd
from common import load, machine, row, seconds, table
from rare import data_set
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from splits import patients
from threadpoolctl import threadpool_limits

import opdis_gpu as og

SEEDS, OUTCOMES = range(50), 20
KINDS = (
    "Linear",
    "Curved",
    "A column",
    "A gate",
    "Noise",
    "Gamma",
    "Lognormal",
    "2%",
    "0.3%",
    "Gaps",
)


def scaled(values):
    return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12)


def outcomes(x, rng):
    """One of each kind. The columns explain 80% of the variance of the first two."""
    z = scaled(x[:, x.std(axis=0) > 0])
    (a, b), noise = z[:, rng.choice(z.shape[1], 2, replace=False)].T, rng.normal(size=(5, len(z)))
    line = scaled(z @ rng.normal(size=z.shape[1]))
    risk = line + 2 * noise[3]
    return [
        2 * line + noise[0],
        2 * scaled(np.tanh(2 * a) + np.minimum(b, 2) ** 2 / 2) + noise[1],
        a,
        (a >= np.quantile(a, 0.6)) & (b <= np.median(b)),
        rng.uniform(size=len(z)),
        rng.gamma(0.4, size=len(z)),
        np.exp(0.6 * np.tanh(line) + noise[2]),
        risk > np.quantile(risk, 0.98),
        rng.random(len(z)) < 0.003,
        np.where(rng.random(len(z)) < 0.3 + 0.3 * (a > 0), line + noise[4], np.nan),
    ]


def survey():
    """Labels, counts and a heavy tail, with a fifth of two columns missing."""
    rng = np.random.default_rng(0)
    region, job = rng.choice(5, 8000), np.minimum(rng.geometric(0.3, 8000), 12)
    frame = pd.DataFrame({"region": region, "job": job}).astype(str)
    frame["income"] = np.exp(job / 6 + 0.4 * rng.standard_t(5, 8000))
    frame["age"], frame["visits"] = rng.uniform(18, 90, 8000), rng.poisson(1 + region)
    frame[["income", "age"]] = frame[["income", "age"]].mask(rng.random((8000, 2)) < 0.2)
    return frame


def settings():
    """Yield a title, a table and options."""
    tube, cytof = (data_set(f"`{name}.fcs`") for name in ("thirteen_colours", "cytof_raw"))
    gmm, gmm_classes = load("gmm.parquet")
    grid, grid_classes = data_set("flowgrid")
    diabetes, (visits, _, who) = load_diabetes().data, patients(300, 0, rows_each=10)
    yield "flowgrid", grid, {"size": 20}
    yield "flowgrid", grid, {"size": 500}
    yield "flowgrid", grid, {"size": 4000}
    yield "gmm, `refine='marginal'`", gmm, {"size": 150, "refine": "marginal"}
    yield "gmm, classes", gmm, {"size": 150, "classes": gmm_classes}
    yield "`thirteen_colours.fcs`", tube[0], {"size": 300}
    yield "`cytof_raw.fcs`", cytof[0], {"size": 300}
    yield "digits", load_digits().data, {"size": 100}
    yield "breast cancer", load_breast_cancer().data, {"size": 50}
    yield "diabetes", diabetes, {"size": 0.6}
    yield "diabetes", diabetes, {"size": 0.9}
    yield "Labels and missing values", survey(), {"size": 250}
    yield "flowgrid, `per_class=60`", grid, {"classes": grid_classes, "per_class": 60}
    yield "flowgrid, `favor_rare`", grid, {"size": 400, "favor_rare": True}
    yield "flowgrid, a plain draw", grid, {"size": 100, "n_trials": 1}
    yield "60 of 300 groups", visits, {"size": 0.2, "groups": who}
    yield "12 of 300 groups", visits, {"size": 0.04, "groups": who}


def usual_width(values, weights, groups):
    shares = weights[:, None] * ~np.isnan(values)
    shares /= shares.sum(axis=0)
    terms = np.nan_to_num(shares * (values - np.nansum(shares * values, axis=0)))
    totals = pd.DataFrame(terms * np.sqrt(1 - 1 / weights)[:, None]).groupby(groups).sum()
    return 2 * 1.96 * np.sqrt((totals**2).sum() * len(totals) / (len(totals) - 1))


def coverage():
    table("Data", "Rows", *KINDS, "Width, linear", "Width, curved", "Width, noise")
    for title, data, options in settings():
        numbers, rng = pd.get_dummies(pd.DataFrame(data)).astype(float), np.random.default_rng(1)
        x = numbers.fillna(numbers.mean()).to_numpy()
        values = np.vstack([outcomes(x, rng) for _ in range(OUTCOMES)]).T
        truth, groups = np.nanmean(values, axis=0), options.get("groups", np.arange(len(x)))
        found = []
        for seed in SEEDS:
            result = og.downsample(data, rng=seed, n_jobs=1, **options)
            rows = result.indices
            low, high = result.estimate(values[rows]).interval
            usual = usual_width(values[rows], result.weights, groups[rows])
            found.append([(low <= truth) & (truth <= high), high - low, usual])
        by_kind = np.reshape(found, (len(SEEDS), 3, OUTCOMES, -1))
        covered, ours, usual = np.nanmean(by_kind, axis=(0, 2))
        size = f"{rows.size:,} of {len(x):,} × {data.shape[1]}"
        widths = (f"{each:.2f}" for each in ours[[0, 1, 4]] / usual[[0, 1, 4]])
        row(title, size, *(f"{each:.1%}" for each in covered), *widths)


def times():
    table("Rows", "Sampling, CPU seconds", "First estimate", "Each further outcome")
    og.downsample(np.random.default_rng(0).normal(size=(500, 3)), 50).estimate(0)  # compile
    for size, shape in (100, (2000, 5)), (2000, (100_000, 20)), (100_000, (1_000_000, 30)):
        data, began = np.random.default_rng(0).normal(size=shape), time.process_time()
        result = og.downsample(data, size, rng=1, n_jobs=1)
        laps = [time.process_time() - began]
        laps += [seconds(lambda: result.estimate(0), time.process_time) for _ in range(2)]  # noqa: B023
        row(f"{size:,} of {shape[0]:,} × {shape[1]}", *(f"{lap:.3f}" for lap in laps))


PARTS = {"coverage": coverage, "times": times}

if __name__ == "__main__":
    print(machine())
    with threadpool_limits(1):
        for part in sys.argv[1:] or PARTS:
            PARTS[part]()
