"""Halving beside its rivals. Prints the tables of docs/benchmarks.md.

OPDIS_TEST_DATA=folder python benchmarks/quality.py [PART ...]

The measures are worked out here, with none of the package's code.
"""

import math
import sys
from collections import Counter
from functools import cache, partial
from importlib.util import find_spec

import flowio
import numpy as np
import pandas as pd
import rivals
from common import data_folder, load, machine, row, side_by_side, table
from scale import blobs
from scipy.spatial.distance import cdist
from scipy.special import poch
from scipy.stats import zscore
from sklearn.datasets import load_diabetes
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

import opdis_gpu as og

SEEDS = range(1, 6)
MODES = {"Best of 1,000 trials": None, '`"marginal"`': "marginal", '`"joint"`': "joint"}
RANDOM = "Stratified random sample"


@cache
def planted():
    """A lognormal(0, 2) column and five normal ones, with rare rows in the last four."""
    rng = np.random.default_rng(0)
    data = rng.normal(size=(5000, 6))
    data[:, 0] = np.exp(2 * data[:, 0])
    groups, start = {}, 0
    for name, count, size, distance in (
        ("Far clusters of 0.2%", 8, 10, 12),
        ("Clusters of 0.5%", 3, 25, 6),
        ("Lone outliers", 50, 1, 20),
    ):
        groups[name] = rows = np.arange(start, start := start + count * size)
        directions = rng.normal(size=(count, 4))
        directions *= distance / np.linalg.norm(directions, axis=1, keepdims=True)
        data[rows, 2:] += np.repeat(directions, size, axis=0)
    order = np.argsort(data[:, :2], axis=0)
    groups["The outer 0.2% of a column"] = np.concatenate([order[:10], order[-10:]]).ravel()
    return data, groups


@cache
def data_set(name):
    """The values, their z-scores, and the classes."""
    if name == "cytof_raw.fcs":
        file = flowio.FlowData(data_folder() / "files" / name)
        data = file.as_array(preprocess=False)[:, np.array(file.pnn_labels) != "Time"]
        data, classes = data[:, np.ptp(data, axis=0) > 0], np.zeros(len(data))
    elif name == "planted":
        data, classes = planted()[0], np.zeros(5000)
    elif name == "gmm, 6,000 rows":
        data, classes = load("gmm.parquet")
        rows = np.random.default_rng(0).choice(len(data), 6000, replace=False)
        data, classes = data[rows], classes[rows]
    else:
        data, classes = blobs(*name) if isinstance(name, tuple) else load(name)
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
    return total / directions * math.sqrt(math.pi) * poch(d / 2, 0.5)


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


def methods(with_rivals=True):
    """By title: a function of a data set's name, a size and a seed, or None if not installed."""
    others = rivals.installed() if with_rivals else {RANDOM: rivals.stratified}
    found = {title: method and partial(class_by_class, method) for title, method in others.items()}
    return found | {title: partial(ours, mode) for title, mode in MODES.items()}


def compare(header, cells_of, with_rivals=True):
    table(*header)
    for title, choose in methods(with_rivals).items():
        row(title, *(cells_of(choose) if choose else ["not installed"] * (len(header) - 1)))


def closeness(jobs):
    def medians(choose):
        for name, size in jobs:
            samples, data = [choose(name, size, seed) for seed in SEEDS], data_set(name)[0]
            assert all(np.unique(rows).size == size for rows in samples)
            found = [(worst_a_squared(data, rows), 1000 * energy(name, rows)) for rows in samples]
            yield "{:.3f} / {:#.3g}".format(*np.median(found, axis=0))

    titles = [f"{name.partition('.')[0]}, {size:,} rows" for name, size in jobs]
    compare(["A² / energy × 1000", *titles], medians)


def paper_data():
    closeness([("flow.csv", 1117), ("flow.csv", 112), ("gmm.parquet", 300)])


def other_data():
    closeness([("cytof_raw.fcs", 300), ("flowgrid_data.csv", 234)])


def over_due(samples, values):
    """The samples' mean of `values` over the data's, with its standard error."""
    ratios = values[samples].mean(axis=1) / values.mean()
    return f"{ratios.mean():.2f} ± {ratios.std(ddof=1) / math.sqrt(ratios.size):.2f}"


def members(*groups):
    return np.bincount(np.concatenate(groups), minlength=5000)


def rivals_fairness():
    far, _, lone, tails = planted()[1].values()

    def ratios(choose):
        samples = np.array([choose("planted", 100, seed) for seed in range(100)])
        return [over_due(samples, members(*groups)) for groups in ([far], [lone], [tails])]

    compare(["Chosen / due", "Far clusters", "Outliers", "Tails"], ratios)


def fairness():
    """And how often the usual interval, 1.96 standard errors each way, covers the data's value."""
    (data, groups), seeds = planted(), range(500)
    samples = {
        title: np.array([choose("planted", 100, seed) for seed in seeds])
        for title, choose in methods(with_rivals=False).items()
    }
    table("Chosen / due", *samples)
    measured = {name: members(rows) for name, rows in groups.items()}
    for name, values in (measured | {"Mean of the lognormal column": data[:, 0]}).items():
        row(name, *(over_due(rows, values) for rows in samples.values()))
    unrelated = np.random.default_rng(1).normal(size=5000)
    table("Coverage (true error / usual standard error)", *samples)
    for name, values in {
        "Mean of a normal column": data[:, 1],
        "Mean of the lognormal column": data[:, 0],
        "Share above a threshold, 16%": data[:, 1] > 1,
        "Share in a gate on two columns, 25%": (data[:, 0] > 1) & (data[:, 1] > 0),
        "Mean of an unrelated column, not compared": unrelated,
    }.items():
        cells = []
        for rows in samples.values():
            errors = values[rows].mean(axis=1) - values.mean()
            covered = abs(errors) <= 1.96 * values[rows].std(axis=1, ddof=1) / 10
            spread = math.sqrt(np.mean(errors**2)) / (values.std() / 10)
            cells.append(f"{covered.mean():.0%} ({spread:.2f})")
        row(name, *cells)


def labels():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(20_000, 5)), columns=list("abcde"))
    text = {"sex": 2, "stage": 4, "site": 8}
    for name, k in text.items():
        frame[name] = rng.choice(list("ABCDEFGH")[:k], len(frame), p=rng.dirichlet([2] * k))
    has_label = pd.get_dummies(frame[list(text)]).to_numpy()
    table("The worst label's error in rows, 300 of 20,000", "Median of 40 seeds", "Largest")
    for title, mode in MODES.items():
        samples = [og.downsample(frame, 300, refine=mode, rng=seed).indices for seed in range(40)]
        errors = abs(has_label[samples].sum(axis=1) - 300 * has_label.mean(axis=0)).max(axis=1)
        row(title, f"{np.median(errors):.2f}", f"{errors.max():.2f}")


def folds():
    data, z, classes = data_set(name := "gmm, 6,000 rows")

    def stratified(seed):
        splits = StratifiedKFold(5, shuffle=True, random_state=seed).split(data, classes)
        return [rows for _, rows in splits]

    def labelled(labels):
        return [np.flatnonzero(labels == label) for label in np.unique(labels)]

    def split(mode, seed):
        return labelled(og.split(data, 5, classes=classes, refine=mode, rng=seed, n_jobs=1).labels)

    ways = {"`StratifiedKFold`": stratified}
    if find_spec("twinning"):
        ways["twinning's `multiplet`"] = lambda _: labelled(rivals.multiplet(z, 5))
    ways |= {title: partial(split, mode) for title, mode in MODES.items() if mode}
    took = side_by_side({title: partial(way, 0) for title, way in ways.items()}, 5)
    table("The worst of five folds", "A²", "Energy × 1000", "Seconds")
    for title, way in ways.items():
        found = [[(worst_a_squared(data, r), energy(name, r)) for r in way(s)] for s in SEEDS]
        a, e = np.median(np.max(found, axis=1), axis=0)
        row(title, f"{a:.3f}", f"{1000 * e:.3f}", f"{took[title]:.2f}")


def small_tables(seed):
    """By title: the numbers, further arguments of `split`, and how many parts."""
    rng = np.random.default_rng(seed)
    diabetes = rng.permutation(load_diabetes(scaled=False).data)
    sex, litter = rng.integers(2, size=60), rng.integers(8, size=60)
    mice = (
        rng.normal(size=(60, 3)) + sex[:, None] * [1, 0, 0.5] + rng.normal(0, 0.5, (8, 3))[litter]
    )
    return {
        "60 × 4, three parts": (diabetes[:60, [0, 2, 3, 4]], None, 3),
        "200 × 10, two": (diabetes[:200], None, 2),
        "440 × 10, five": (diabetes[:440], None, 5),
        "Lognormal(0, 2), 120 × 4, three": (rng.lognormal(0, 2, (120, 4)), None, 3),
        "60 mice, four": (mice, (sex, litter), 4),
    }


def means():
    """Mice are split by sex, and have a litter. anticlust gets both as columns of 0 and 1."""

    def split(mode, data, labels, n_parts, seed):
        frame, classes = pd.DataFrame(data), None
        if labels:
            classes, frame["litter"] = labels[0], pd.Categorical(labels[1])
        return og.split(frame, n_parts, classes=classes, refine=mode, rng=seed, n_jobs=1).labels

    def k_plus(data, labels, n_parts, seed):
        if labels:
            data = np.column_stack([data, labels[0], pd.get_dummies(labels[1])])
        return rivals.k_plus(data, n_parts, seed)

    def measures(way, seed):
        for data, labels, n_parts in small_tables(seed).values():
            part, z = way(data, labels, n_parts, seed), zscore(data)
            each = [np.flatnonzero(part == k) for k in np.unique(part)]
            gaps = [abs(z[rows].mean(axis=0)).max() for rows in each]
            yield max(worst_a_squared(data, rows) for rows in each), max(gaps)

    ways = {"Random": partial(split, None)}
    if rivals.in_r("anticlust"):
        ways["anticlust, k-plus"] = k_plus
    ways |= {title: partial(split, mode) for title, mode in MODES.items() if mode}
    table("A² / gap in means", *small_tables(0))
    for title, way in ways.items():
        found = np.mean([[*measures(way, seed)] for seed in SEEDS], axis=0)
        row(title, *(f"{a:.2f} / {gap:.4f}" for a, gap in found))


def randomization(n_seeds=2000):
    """Two arms. The outcome is half the columns' sum, noise of SD 0.5, and the arm's effect.

    Each seed's split gets an outcome of its own, which is tested against all seeds' splits.
    The last column is the power for an outcome that the columns do not predict.
    """
    table("Rows × columns", "Split", "Commonest", "A²", "False positives", "Power", "Unrelated")
    for n, d, effect in (20, 3, 1.0), (24, 3, 1.0), (60, 2, 0.5):
        rng = np.random.default_rng(0)
        data = rng.normal(size=(n, d))
        outcomes = (data.sum(axis=1) + rng.normal(size=(n_seeds, n))) / 2
        unrelated = rng.normal(size=(n_seeds, n))
        for title, mode in ("Random", None), ('`"joint"`', "joint"):
            splits = (og.split(data, 2, refine=mode, rng=s, n_jobs=1) for s in range(n_seeds))
            arms = np.array([split.labels for split in splits])
            commonest = max(Counter(map(bytes, arms == arms[:, :1])).values()) / n_seeds
            a = np.mean([worst_a_squared(data, np.flatnonzero(arm)) for arm in arms])
            rejected = []
            for base, shift in (outcomes, 0), (outcomes, effect), (unrelated, effect):
                gaps = abs((2 * arms - 1) @ (base + shift * arms).T)
                rejected.append(np.mean((gaps >= gaps.diagonal() - 1e-9).mean(axis=0) <= 0.05))
            row(
                f"{n} × {d}", title, f"{commonest:.2%}", f"{a:.2f}", *(f"{r:.2f}" for r in rejected)
            )


def rivals_times():
    def times(choose):
        jobs = {
            job: partial(choose, *job, 1) for job in (("flow.csv", 1117), ("cytof_raw.fcs", 300))
        }
        return [f"{took:.2f}" for took in side_by_side(jobs, 3).values()]

    compare(["Seconds", "flow, 1,117 rows", "cytof_raw, 300 rows"], times)


def times():
    table("Seconds on one thread / two", *MODES)
    for title, name, size, repeats in (
        ("flow, 1,117 rows", "flow.csv", 1117, 5),
        ("Half of 100,000 × 10", (10**5, 10), 50_000, 3),
        ("10,000 of 1,000,000 × 30", (10**6, 30), 10_000, 1),
    ):
        data_set(name)
        works = {(m, n): partial(ours, m, name, size, 1, n) for m in MODES.values() for n in (1, 2)}
        took = side_by_side(works, repeats)
        row(title, *(f"{took[m, 1]:.2f} / {took[m, 2]:.2f}" for m in MODES.values()))


def large_table():
    data, z, _ = data_set(name := (10**6, 30))
    samples = [ours(mode, name, 10_000, 1, 2) for mode in MODES.values()]
    table("10,000 of 1,000,000 × 30", "A²", "Energy × 1000")
    for title, rows, e in zip(MODES, samples, sliced_energies(z, samples), strict=True):
        row(title, f"{worst_a_squared(data, rows):.3f}", f"{1000 * e:.3f}")


CLOSENESS = paper_data, other_data, labels, folds, means, large_table
FAIRNESS = fairness, rivals_fairness, randomization
PARTS = {f.__name__: f for f in (*CLOSENESS, *FAIRNESS, times, rivals_times)}

if __name__ == "__main__":
    print(machine())
    threadpool_limits(1)
    for options in {"n_trials": 10**5}, {}:  # compile
        og.downsample(np.arange(10**4), 10, device="cpu", **options)
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
