"""What an analysis gains from our sample, against a random one of the same size.

Prints a table of docs/benchmarks.md, in about three minutes of one core.

OPDIS_TEST_DATA=folder python benchmarks/downstream.py [PART ...]

Each cell is the mean and standard deviation over 30 seeds. The ratio of the means has a bootstrap's
95% interval. Neither sampler sees the populations or the labels.
"""

import sys
from functools import partial

import numpy as np
import shap
from common import load, machine, row, table
from rare import data_set
from scipy.stats import bootstrap
from sklearn.cluster import KMeans
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

import opdis_gpu as og

SEEDS = range(30)
TUBE, CYTOF, TYPES = "`thirteen_colours.fcs`", "`cytof_raw.fcs`", "Made-up types"
LABELLED = {
    "diabetes": partial(load_diabetes, return_X_y=True),
    "breast cancer": partial(load_breast_cancer, return_X_y=True),
    "digits": partial(load_digits, return_X_y=True),
    "flow": lambda: [each[::20] for each in load("flow.csv")],
}
SAMPLES = {}  # several measures share them


def compare(task, name, data, size, measure, form="{:.2f}", **options):
    """Print a line for `measure`, a function of a sample's rows."""
    random = [np.random.default_rng(seed).choice(len(data), size, replace=False) for seed in SEEDS]
    if (key := (name, len(data), size, *options)) not in SAMPLES:
        results = (og.downsample(data, size, rng=seed, n_jobs=1, **options) for seed in SEEDS)
        SAMPLES[key] = [result.indices for result in results]
    found = [np.array([measure(rows) for rows in samples]) for samples in (random, SAMPLES[key])]

    def ratio(random, ours, axis=-1):
        return ours.mean(axis) / random.mean(axis)

    low, high = bootstrap(found, ratio, method="percentile", rng=0).confidence_interval
    cells = (f"{form.format(each.mean())} ± {form.format(each.std(ddof=1))}" for each in found)
    rows = f"{size:,} of {len(data):,}"
    row(task, name, rows, *cells, f"{ratio(*found):.2f} ({low:.2f} to {high:.2f})")


def frequencies(name):
    """The error is half the sum of the errors in all populations' shares."""
    data, labels = data_set(name)
    shares = np.bincount(labels) / labels.size

    def error(rows):
        return abs(np.bincount(labels[rows], minlength=shares.size) / rows.size - shares).sum() / 2

    compare("Error in population frequencies", name, data, 1000, error, "{:.2%}")


def shap_values(name):
    """The error is Σ|difference| / Σ|value| over 40 rows, against all rows as the background."""
    x, y = LABELLED[name]()
    model = GradientBoostingRegressor(random_state=0).fit(x, y)
    explained = np.random.default_rng(0).permutation(x)[:40]

    def values(background):
        masker = shap.maskers.Independent(background, max_samples=len(background))
        explainer = shap.TreeExplainer(model, masker, feature_perturbation="interventional")
        return explainer.shap_values(explained, check_additivity=False)

    def error(rows):
        return abs(values(x[rows]) - truth).sum() / abs(truth).sum()

    truth = values(x)
    compare("Error in SHAP values", name, x, 100, error, "{:.2%}")


def rare_types(name):
    """Of the populations under 1% of the rows, those with at least five in the sample."""
    data, labels = data_set(name)
    rare = np.bincount(labels) < 0.01 * labels.size

    def found(rows):
        return np.sum(np.bincount(labels[rows], minlength=rare.size)[rare] >= 5)

    task = f"Rare types found, of {rare.sum()}"
    compare(task, name, data, 1000, found, "{:.1f}")
    compare(f"{task}, with `favor_rare`", name, data, 1000, found, "{:.1f}", favor_rare=True)


def clustering(name):
    """Ten k-means clusters of the sample and of all rows, by their adjusted Rand index."""
    data, _ = data_set(name)

    def clusters(some):
        return KMeans(10, n_init=5, random_state=0).fit(some).predict(data)

    def agreement(rows):
        return adjusted_rand_score(truth, clusters(data[rows]))

    truth = clusters(data)
    compare("Agreement of k-means clusters", name, data, 1000, agreement)


def learning_curve(name):
    """A random forest's errors on a third of the rows, which are held out beforehand."""
    x, x_test, y, y_test = train_test_split(*LABELLED[name](), test_size=1 / 3, random_state=0)

    def error(rows):
        model = RandomForestClassifier(50, random_state=0).fit(x[rows], y[rows])
        return 1 - model.score(x_test, y_test)

    for size in 50, 200, 800:
        compare("Errors of a random forest", name, x, size, error, "{:.1%}")


PARTS = {
    "frequencies": (frequencies, TUBE, CYTOF, "flowgrid"),
    "shap": (shap_values, "diabetes", "breast cancer", "flow"),
    "rare": (rare_types, TYPES, TUBE),
    "clustering": (clustering, TUBE, CYTOF),
    "learning": (learning_curve, "digits", "flow"),
}

if __name__ == "__main__":
    print(machine())
    table("Measure", "Data", "Rows", "Random", "Ours", "Ours / random")
    with threadpool_limits(1):
        for part in sys.argv[1:] or PARTS:
            work, *names = PARTS[part]
            for name in names:
                work(name)
