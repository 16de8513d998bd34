"""Splits, groups, and models trained on samples.

Prints the tables of docs/benchmarks.md, in about five minutes.

OPDIS_TEST_DATA=folder python benchmarks/splits.py [PART ...]
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
from common import load, machine, row, table
from sklearn.datasets import load_digits, make_classification, make_friedman1
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    KFold,
    ShuffleSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    StratifiedShuffleSplit,
    train_test_split,
)
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import opdis_gpu as og
from opdis_gpu.sklearn import OpdisKFold, OpdisShuffleSplit

ROWS, UNSEEN, DATA_SETS, SPLITS = 300, 3000, 60, 5


def mean_and_error(values, digits=3):
    error = np.std(values, ddof=1) / len(values) ** 0.5
    return f"{np.mean(values):+.{digits}f} ± {error:.{digits}f}"


def patients(n, seed, rows_each=25, mixed=False):
    """Patients differ in size, and in six columns as much as their rows do.

    A patient has one of three classes or, if `mixed`, rows of each in shares of their own.
    """
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(n), 1 + rng.poisson(rows_each * rng.lognormal(-0.125, 0.5, n)))
    if mixed:
        bounds = rng.dirichlet([6, 3, 1], n).cumsum(axis=1)[who, :-1]
        y = (rng.random((who.size, 1)) > bounds).sum(axis=1)
    else:
        y = rng.choice(3, n, p=[0.6, 0.3, 0.1])[who]
    return rng.normal(size=(n, 6))[who] + rng.normal(size=(who.size, 6)) + y[:, None] / 2, y, who


def worst_a_squared(x, tests):
    """Over columns, which have no ties, and over folds."""
    f, worst = np.arange(1, len(x)) / len(x), 0
    for order in np.argsort(x, axis=0).T:
        for test in tests:
            own = np.cumsum(np.isin(order, test))[:-1] / test.size
            worst = max(worst, test.size * np.mean((own - f) ** 2 / (f * (1 - f))))
    return worst


def groups():
    def measures(splitter, data, seed):
        x, y, who = patients(seed=seed, **data)
        began = time.process_time()
        tests = [test for _, test in splitter(random_state=seed).split(x, y, who)]
        seconds = time.process_time() - began
        off = np.array([np.bincount(y[test], minlength=3) for test in tests]) - np.bincount(y) / 5
        return worst_a_squared(x, tests), abs(off.sum(axis=1)).max(), abs(off).max(), seconds

    theirs = partial(StratifiedGroupKFold, shuffle=True)
    table("Patients", "Folds", "Worst A²", "Size off by", "Class off by", "Seconds")
    for name, data in {
        "400, one class each": {"n": 400},
        "400, of mixed classes": {"n": 400, "mixed": True},
        "30 of 300 rows, mixed": {"n": 30, "rows_each": 300, "mixed": True},
        "20,000 of 4 rows": {"n": 20_000, "rows_each": 3},
    }.items():
        for label, splitter in ("`StratifiedGroupKFold`", theirs), ("`split`", OpdisKFold):
            seeds = range(5 if data["n"] < 1000 else 1)
            found = np.mean([measures(splitter, data, seed) for seed in seeds], axis=0)
            row(name, label, *map(str.format, ["{:.2f}", "{:.1f}", "{:.1f}", "{:.2f}"], found))


def fairness(runs=200):
    table(
        "Patients", "Share", "The most unusual tenth", "The largest", "The smallest", "Size off by"
    )
    for n, share in (400, 0.13), (100, 0.23), (100, 0.05):
        x, y, who = patients(n, 0)
        sizes = np.bincount(who)
        far = np.linalg.norm([np.bincount(who, column) / sizes for column in x.T], axis=0)
        options = {"classes": y, "groups": who, "n_jobs": 1}
        drawn = [og.downsample(x, share, rng=seed, **options).indices for seed in range(runs)]
        chosen = np.array([np.bincount(who[rows], minlength=n) > 0 for rows in drawn])
        kinds = [np.argsort(key)[: n // 10] for key in (-far, -sizes, sizes)]
        ratios = [chosen[:, kind].mean(axis=1) / share for kind in kinds]
        off = np.mean([abs(rows.size / (share * len(x)) - 1) for rows in drawn])
        row(str(n), f"{share:.0%}", *(mean_and_error(each, 2)[1:] for each in ratios), f"{off:.1%}")


def scores(model, splitter, x, y, who, unseen):
    """For each split of one data set, the score on its test rows and on rows from outside it."""
    for train, test in splitter.split(x, y, who):
        model.fit(x[train], y[train])
        yield model.score(x[test], y[test]), model.score(*unseen)


def optimism_rows(models, splitters, draw):
    for name, model in models.items():
        for kind, splitter in splitters.items():
            found = np.array(
                [[*scores(model, splitter(random_state=s), *draw(s))] for s in range(DATA_SETS)]
            )
            estimate, error = found[..., 0], found[..., 0] - found[..., 1]
            spread = np.sqrt(estimate.var(axis=1, ddof=1).mean())
            errors = (f"{np.sqrt(np.mean(each**2)):.3f}" for each in (error, error.mean(axis=1)))
            row(name, kind, mean_and_error(error.mean(axis=1)), f"{spread:.3f}", *errors)


def optimism_table():
    table("Model", "Splits", "Bias", "Spread", "Error of one", "Error of the mean")


def optimism(models, population, shuffled, folded):
    def draw(seed):
        rows = np.random.default_rng(seed).choice(len(population[1]), ROWS + UNSEEN, replace=False)
        own, unseen = ([a[part] for a in population] for part in (rows[:ROWS], rows[ROWS:]))
        return *own, None, unseen

    splitters = {
        "random": partial(shuffled, SPLITS, test_size=0.2),
        "best of 1,000": partial(OpdisShuffleSplit, SPLITS, test_size=0.2, n_trials=1000),
        '`"joint"`': partial(OpdisShuffleSplit, SPLITS, test_size=0.2, refine="joint"),
        "random folds": partial(folded, SPLITS, shuffle=True),
        "`OpdisKFold`": partial(OpdisKFold, SPLITS),
    }
    optimism_table()
    optimism_rows(models, splitters, draw)


def classifiers():
    return {"Logistic regression": LogisticRegression(), "5 neighbours": KNeighborsClassifier()}


def optimism_of_classes():
    data = make_classification(10**5, 5, n_informative=3, n_redundant=0, flip_y=0.1, random_state=0)
    optimism(classifiers(), data, StratifiedShuffleSplit, StratifiedKFold)


def optimism_of_numbers():
    models = {"Ridge regression": Ridge(), "5 neighbours": KNeighborsRegressor()}
    optimism(models, make_friedman1(10**5, 5, noise=1, random_state=0), ShuffleSplit, KFold)


def optimism_of_groups():
    def draw(seed):
        return *patients(60, seed, rows_each=9), patients(1000, 1000 + seed, rows_each=2)[:2]

    splitters = {
        "`StratifiedKFold`, which leaks": partial(StratifiedKFold, shuffle=True),
        "`StratifiedGroupKFold`": partial(StratifiedGroupKFold, shuffle=True),
        "`OpdisKFold`": OpdisKFold,
    }
    optimism_table()
    with warnings.catch_warnings(action="ignore"):  # that groups are ignored
        optimism_rows(classifiers(), splitters, draw)


def use(name, x, y, sizes, repeats, held_out):
    """Each repeat holds out other random rows, and every method samples from the rest."""
    methods = [{"n_trials": 1}, {"n_trials": 1000}, {"refine": "marginal"}, {"refine": "joint"}]
    models = {
        "Logistic regression": make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)),
        "3 neighbours": KNeighborsClassifier(3),
    }
    table("Data", "Rows", "Model", "Random", "Best of 1,000", '`"marginal"`', '`"joint"`')
    for size in sizes:
        found = np.empty((len(models), len(methods), repeats))
        for seed in range(repeats):
            pool, test, pool_y, test_y = train_test_split(
                x,
                y,
                test_size=held_out,
                train_size=min(20_000, len(y) - held_out),
                random_state=seed,
            )
            for k, options in enumerate(methods):
                rows = og.downsample(
                    pool, size, classes=pool_y, rng=seed, n_jobs=1, **options
                ).indices
                for m, model in enumerate(models.values()):
                    found[m, k, seed] = 100 * model.fit(pool[rows], pool_y[rows]).score(
                        test, test_y
                    )
        for label, (plain, *others) in zip(models, found, strict=True):
            gains = (mean_and_error(other - plain, 2) for other in others)
            row(name, f"{size:,}", label, mean_and_error(plain, 2)[1:], *gains)


PARTS = {
    "groups": groups,
    "fairness": fairness,
    "optimism-classes": optimism_of_classes,
    "optimism-numbers": optimism_of_numbers,
    "optimism-groups": optimism_of_groups,
    "use-digits": lambda: use("digits", *load_digits(return_X_y=True), (50, 200), 30, 600),
    "use-flow": lambda: use("flow", *load("flow.csv"), (40, 400), 30, 5000),
}

if __name__ == "__main__":
    print(machine())
    with threadpool_limits(1):
        x, y, who = patients(20, 0)
        og.split(x, 2, groups=who)  # compile
        for part in sys.argv[1:] or PARTS:
            PARTS[part]()
