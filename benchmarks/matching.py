"""`reference`, `sample_weight` and `keep` beside the usual methods, in about two minutes.

OPDIS_TEST_DATA=folder python benchmarks/matching.py [controls] [weights] [kept] [speed]
"""

import sys
import time

import numpy as np
from common import load, machine, row, table
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression

import opdis_gpu as og

SEEDS = range(1, 11)


def worst_gaps(sample, target, weights=None, own=None):
    """The worst column's gap in means, in the target's SDs, and its Kolmogorov-Smirnov D."""
    weights = np.ones(len(target)) if weights is None else weights
    own = np.ones(len(sample)) if own is None else own
    mean = np.average(target, 0, weights)
    deviation = np.average((target - mean) ** 2, 0, weights) ** 0.5
    signed, ks = np.append(own / own.sum(), -weights / weights.sum()), 0
    for column in np.vstack([sample, target]).T:
        ks = max(
            ks, abs(np.bincount(np.unique(column, return_inverse=True)[1], signed).cumsum()).max()
        )
    return max(abs(np.average(sample, 0, own) - mean) / deviation), ks


def report(name, found):
    row(name, *(f"{x:.3f}" for x in np.mean(found, axis=0)))


def nearest_propensity(data, cases, seed):
    """Each case in turn takes the nearest unused row, by the logit of a logistic regression."""
    both = np.vstack([data, cases])
    model = LogisticRegression(C=1e6, max_iter=1000).fit(both, np.arange(len(both)) >= len(data))
    ours, rows = model.decision_function(data), []
    for score in np.sort(model.decision_function(cases))[::-1]:
        rows.append(abs(ours - score).argmin())
        ours[rows[-1]] = np.inf
    return rows


def mahalanobis_pairs(data, cases, seed):
    return linear_sum_assignment(cdist(cases, data, "mahalanobis"))[1]


def controls():
    """300 of 4,000 rows, to match 300 others from one class."""
    methods = {
        "Random": lambda data, cases, seed: np.random.default_rng(seed).permutation(4000)[:300],
        "Nearest propensity score": nearest_propensity,
        "Optimal Mahalanobis pairs": mahalanobis_pairs,
        "`reference`": lambda data, cases, seed: (
            og.downsample(data, reference=cases, rng=seed).indices
        ),
    }
    for name in "flow.csv", "gmm.parquet":
        values, classes = load(name)
        found = {method: [] for method in methods}
        for seed in SEEDS:
            ours, others = np.split(np.random.default_rng(seed).permutation(len(values)), [4000])
            data, cases = values[ours], values[others[classes[others] == classes[0]][:300]]
            for method, choose in methods.items():
                found[method].append(worst_gaps(data[choose(data, cases, seed)], cases))
        table(f"Controls from `{name}`", "Worst gap in means, SDs", "Worst KS")
        for each in found.items():
            report(*each)


def weights():
    """1,000 rows of flow, with log-normal weights that rise with its second column."""
    data, _ = load("flow.csv")
    found = {"Drawn in proportion to weight": [], "`sample_weight`": []}
    for seed in SEEDS:
        rng, z = np.random.default_rng(seed), (data[:, 1] - data[:, 1].mean()) / data[:, 1].std()
        own = np.exp(z + rng.normal(size=len(data)))
        drawn = rng.choice(len(data), 1000, p=own / own.sum())
        matched = og.downsample(data, 1000, sample_weight=own, rng=seed).indices
        for gaps, rows in zip(found.values(), [drawn, matched], strict=True):
            gaps.append(worst_gaps(data[rows], data, own))
    table("Weighted flow", "Worst gap in means, SDs", "Worst KS")
    for each in found.items():
        report(*each)


def kept():
    """1,000 rows of flow, some of them kept from the top fifth of its first column."""
    data, _ = load("flow.csv")
    data[:, 0] += np.random.default_rng(0).uniform(0, 0.01, len(data))  # breaks ties at the cut
    tail = np.argsort(data[:, 0])[-len(data) // 5 :]
    table(
        "Kept rows", "Share in the tail", "Weighted", "Worst weighted KS", "Largest / least weight"
    )
    for count in 0, 200, 500:
        found = []
        for seed in SEEDS:
            rows = np.random.default_rng(seed).choice(tail, count, replace=False)
            result = og.downsample(data, 1000, keep=rows, rng=seed)
            inside, own = np.isin(result.indices, tail), result.weights
            ks = worst_gaps(result.reduced, data, own=own)[1]
            found.append([inside.mean(), np.average(inside, 0, own), ks, own.max() / own.min()])
        report(str(count), found)


def speed():
    """Normal rows in 20 columns. The reference's means are 0.3 higher, and its SDs 0.9."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((2_000_000, 20), dtype=np.float32)
    og.downsample(values[:1000], 10, keep=[0])  # loads the compiled code
    table("Rows", "Option", "CPU seconds", "Times the default's", "Worst KS")
    for size, n_rows in (300, 4000), (2000, 1_000_000), (50_000, 2_000_000):
        data, plain = values[:n_rows], None
        for options in (
            {},
            {"reference": rng.normal(0.3, 0.9, (size, 20))},
            {"sample_weight": np.exp(data[:, 0] / 2 + rng.normal(size=n_rows) / 2)},
            {"keep": np.flatnonzero(data[:, 0] > 0.84)[: size // 5]},
        ):
            began = time.process_time()
            result = og.downsample(data, size, rng=1, n_jobs=1, statistic="ks", **options)
            taken = time.process_time() - began
            plain = plain or taken
            figures = f"{taken:.2f}", f"{taken / plain:.1f}", f"{result.score:.4f}"
            row(f"{size:,} of {n_rows:,}", "".join(options) or "none", *figures)


if __name__ == "__main__":
    print(machine())
    for part in controls, weights, kept, speed:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
