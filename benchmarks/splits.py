"""What a selected test set does to an error estimate. Prints the table of docs/sklearn.md.

python benchmarks/splits.py
"""

import numpy as np
from common import machine, row, table
from sklearn.datasets import make_classification, make_friedman1
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from opdis_gpu.sklearn import OpdisShuffleSplit

ROWS, UNSEEN, DATA_SETS, SPLITS = 300, 3000, 60, 5
CLASSES = make_classification(10**5, 5, n_informative=3, n_redundant=0, flip_y=0.1, random_state=0)
NUMBERS = make_friedman1(10**5, 5, noise=1, random_state=0)
TASKS = {
    "Logistic regression, accuracy": (LogisticRegression(), CLASSES, StratifiedShuffleSplit),
    "5 neighbours, accuracy": (KNeighborsClassifier(), CLASSES, StratifiedShuffleSplit),
    "Ridge regression, R²": (Ridge(), NUMBERS, ShuffleSplit),
    "5 neighbours, R²": (KNeighborsRegressor(), NUMBERS, ShuffleSplit),
}


def scores(model, population, splitter, seed):
    """For each split of one data set, the score on its test rows and on rows from outside it."""
    rows = np.random.default_rng(seed).choice(len(population[1]), ROWS + UNSEEN, replace=False)
    (x, y), unseen = ([a[part] for a in population] for part in (rows[:ROWS], rows[ROWS:]))
    for train, test in splitter(SPLITS, test_size=0.2, random_state=seed).split(x, y):
        model.fit(x[train], y[train])
        yield model.score(x[test], y[test]), model.score(*unseen)


if __name__ == "__main__":
    print(machine())
    table("Model", "Splits", "Bias", "Spread between splits", "Error of one split")
    for name, (model, population, plain) in TASKS.items():
        for kind, splitter in ("random", plain), ("selected", OpdisShuffleSplit):
            found = np.array([[*scores(model, population, splitter, s)] for s in range(DATA_SETS)])
            estimate, error = found[..., 0], found[..., 0] - found[..., 1]
            bias = f"{error.mean():+.3f} ± {error.mean(axis=1).std(ddof=1) / DATA_SETS**0.5:.3f}"
            spread = np.sqrt(estimate.var(axis=1, ddof=1).mean())
            row(name, kind, bias, f"{spread:.3f}", f"{np.sqrt(np.mean(error**2)):.3f}")
