"""Tables 1 to 3 and Figures 1 to 3 of Lötsch, Malkusch and Ultsch (2021), for docs/benchmarks.md.

OPDIS_TEST_DATA=folder python benchmarks/paper.py [FOLDER FOR THE FIGURES]
"""

import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
from common import load, machine, row, table
from matplotlib.figure import Figure
from scipy import stats
from sklearn.datasets import load_iris
from threadpoolctl import threadpool_limits

import opdis_gpu as og
from opdis_gpu.evaluate import reconstruction_error

REPLICATES = range(20)  # each is a seed
# For each data set, the percentages drawn and the trial counts.
SMALL, LARGE = (
    ([1, 5, 10, 25, 50], [1, 10, 100, 1000, 10_000]),
    ([0.001, 0.01, 0.1], [1, 10, 100, 1000]),
)
DESIGN = {"Iris": SMALL, "gmm": LARGE, "FlowGrid": LARGE, "flow": LARGE}

# The paper's results. Mean and standard deviation at 1% and at 10%, for the best of 10,000.
TABLE_1 = {
    "ad": [(0.09271, 0.00524), (0.08942, 0.00223)],
    "cvm": [(0.09608, 0.00384), (0.08903, 0.00274)],
    "ks": [(0.09408, 0.00300), (0.09042, 0.00196)],
    "amrdd": [(0.04215, 0.00717), (0.09590, 0.00989)],
    "kuiper": [(0.11496, 0.01739), (0.09037, 0.00334)],
    "dts": [(0.10991, 0.00956), (0.09245, 0.00322)],
    "wass": [(0.11394, 0.01579), (0.09060, 0.00318)],
    "kld": [(0.10814, 0.00735), (0.10232, 0.00991)],
    "euc": [(0.12021, 0.01755), (0.09332, 0.00640)],
}
# F and p for the fraction, the number of trials, and their interaction. It prints no p below 2e-16.
TABLE_2 = {
    "Iris": [(61.809, 0), (33.867, 0), (7.423, 1.31e-15)],
    "gmm": [(1653.368, 0), (10.247, 2.35e-6), (2.732, 0.0139)],
    "FlowGrid": [(358.707, 0), (3.257, 0.0224), (2.338, 0.0328)],
    "flow": [(649.689, 0), (9.953, 3.43e-6), (4.309, 0.000387)],
}
# Mean and standard deviation for one trial and for the best of 1,000.
TABLE_3 = {
    "pca": {
        ("Iris", 1): [(0.14180, 0.04654), (0.10003, 0.00685)],
        ("Iris", 10): [(0.09951, 0.00901), (0.09049, 0.00217)],
        ("gmm", 0.001): [(154.8562, 21.04911), (132.7860, 14.16717)],
        ("gmm", 0.01): [(111.9968, 23.77421), (96.0451, 12.64811)],
        ("FlowGrid", 0.001): [(2510.473, 1215.4342), (1960.399, 767.2990)],
        ("FlowGrid", 0.01): [(116.858, 522.6049), (208.169, 650.8854)],
        ("flow", 0.001): [(1.08773, 0.34595), (0.81541, 0.10037)],
        ("flow", 0.01): [(0.35906, 0.13173), (0.26569, 0.02517)],
    },
    "autoencoder": {
        ("Iris", 1): [(0.16102, 0.07157), (0.10049, 0.00762)],
        ("Iris", 10): [(0.07306, 0.01271), (0.06273, 0.00528)],
        ("gmm", 0.001): [(291.8664, 98.05335), (238.0392, 36.28223)],
        ("gmm", 0.01): [(279.0497, 107.61263), (228.9243, 43.90218)],
        ("FlowGrid", 0.001): [(46284.66, 10471.239), (36119.58, 11173.769)],
        ("FlowGrid", 0.01): [(40136.55, 10603.902), (28433.88, 6664.088)],
        ("flow", 0.001): [(1.22914, 0.65268), (0.83760, 0.17717)],
        ("flow", 0.01): [(0.26754, 0.07288), (0.21012, 0.03627)],
    },
}


@cache
def data_set(name):
    if name == "Iris":
        return load_iris(return_X_y=True)
    return load({"gmm": "gmm.parquet", "FlowGrid": "flowgrid_data.csv", "flow": "flow.csv"}[name])


def size_of(classes, fraction):
    counts = np.unique(classes, return_counts=True)[1]
    return int(np.maximum(1, np.rint(counts * fraction)).sum())


def draw(data, classes, fraction, n_trials, seed, statistic="ad"):
    options = {"min_per_class": 1, "standardize": False, "device": "cpu", "progress": False}
    size = size_of(classes, fraction)
    result = og.downsample(
        data, size, classes=classes, statistic=statistic, n_trials=n_trials, rng=seed, **options
    )
    if result.interrupted:
        raise KeyboardInterrupt
    return result.indices


@cache
def samples(name, percent, n_trials, statistic):
    return [draw(*data_set(name), percent / 100, n_trials, s, statistic) for s in REPLICATES]


@cache
def errors(name, percent, n_trials, statistic="ad", method="pca"):
    data, drawn = data_set(name)[0], samples(name, percent, n_trials, statistic)
    return np.array([reconstruction_error(data, drawn[s], method, rng=s) for s in REPLICATES])


def beside(ours, paper):
    """Two cells. Ours is bold if its mean is not within one of the paper's standard deviations."""

    def shown(mean, deviation):
        digits = max(0, 2 - int(np.floor(np.log10(paper[0]))))
        return f"{mean:,.{digits}f} ± {deviation:,.{digits}f}"

    bold = "**" * bool(abs(ours.mean() - paper[0]) > paper[1])
    return shown(*paper), bold + shown(ours.mean(), ours.std(ddof=1)) + bold


def table_1():
    table("Statistic", "3 rows, paper", "3 rows, ours", "15 rows, paper", "15 rows, ours")
    for statistic, (few, more) in TABLE_1.items():
        small, large = (errors("Iris", percent, 10_000, statistic) for percent in (1, 10))
        row(f"`{statistic}`", *beside(small, few), *beside(large, more))


def anova(cells):
    """F and p of two factors and their interaction, from shape (levels, levels, replicates)."""
    cells = cells - cells.mean()
    means, first, second = (cells.mean(axis, keepdims=True) for axis in (2, (1, 2), (0, 2)))
    a, b, replicates = cells.shape
    residual_df = a * b * (replicates - 1)
    residual = np.sum((cells - means) ** 2) / residual_df
    for effect, df in (first, a - 1), (second, b - 1), (means - first - second, (a - 1) * (b - 1)):
        ratio = np.mean(effect**2) * cells.size / df / residual
        yield ratio, stats.f.sf(ratio, df, residual_df)


def table_2():
    def shown(ratio, p):
        return f"{ratio:,.1f} ({'< 2e-16' if p < 2e-16 else f'{p:.1g}'})"

    factors = "Fraction", "Trials", "Interaction"
    table("Data", *(f"{factor}, {whose}" for factor in factors for whose in ("paper", "ours")))
    for name, (percents, counts) in DESIGN.items():
        ours = anova(np.array([[errors(name, p, n) for n in counts] for p in percents]))
        row(name, *(shown(*x) for pair in zip(TABLE_2[name], ours, strict=True) for x in pair))


def table_3():
    for method, results in TABLE_3.items():
        table(f"`{method}`", "1 trial, paper", "1 trial, ours", "1,000, paper", "1,000, ours")
        for (name, percent), (one, best) in results.items():
            first, chosen = (errors(name, percent, n, "ad", method) for n in (1, 1000))
            size = size_of(data_set(name)[1], percent / 100)
            row(f"{name}, {size} rows", *beside(first, one), *beside(chosen, best))


def larger_samples():
    table("PCA error at 1% of the rows", "1 trial", "Best of 1,000")
    for name in "gmm", "FlowGrid", "flow":
        size = size_of(data_set(name)[1], 0.01)
        row(f"{name}, {size:,} rows", *(f"{errors(name, 1, n).mean():.3f}" for n in (1, 1000)))


def figure_2(path):
    figure = Figure(figsize=(10, 5.5), layout="constrained")
    for axes, (name, (percents, counts)) in zip(
        figure.subplots(2, 2).flat, DESIGN.items(), strict=True
    ):
        for k, n_trials in enumerate(counts):
            axes.boxplot(
                [errors(name, percent, n_trials) for percent in percents],
                positions=np.arange(len(percents)) + 0.16 * (k - (len(counts) - 1) / 2),
                widths=0.13,
                patch_artist=True,
                boxprops={"facecolor": f"C{k}"},
                medianprops={"color": "black"},
                flierprops={"markersize": 2},
                label=f"{n_trials:,}",
            )
        axes.set_xticks(range(len(percents)), [f"{percent}%" for percent in percents])
        axes.set(title=name, ylabel="Mean squared error")
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), title="Trials", loc="outside right center"
    )
    figure.savefig(path, dpi=80)


def mixtures():
    """The paper's set 1, as it is in Figure 1 and as it is altered in Figure 3."""
    classes = np.repeat([0, 1, 2], [1800, 300, 900])
    x = np.random.default_rng(0).normal(
        np.array([0, 4, 6])[classes], np.array([2, 0.001, 0.2])[classes]
    )
    far = np.append(x, np.arange(15, 35))
    return {"Three classes": (x, classes)}, {
        "Classes hidden": (x, np.zeros(3000)),
        "20 outliers": (far, np.zeros(3020)),
        "Outliers as a class": (far, far >= 15),
    }


def density_figure(scenarios, path):
    """Ten samples of about 50 rows from each scenario. Prints a row of a table for each."""

    def density(values, at):
        return stats.norm.pdf(at[:, None], values, 0.4).mean(axis=1)

    figure = Figure(figsize=(10, 3 if len(scenarios) == 1 else 5), layout="constrained")
    grid = (
        figure.subplots(2, len(scenarios), sharey=True)
        if len(scenarios) > 1
        else figure.subplots(1, 2, sharey=True)[:, None]
    )
    for panels, (title, (x, classes)) in zip(grid.T, scenarios.items(), strict=True):
        at, gaps, outliers = np.linspace(x.min() - 1, x.max() + 1, 400), [], []
        for axes, n_trials in zip(panels, (1, 10**6), strict=True):
            drawn = [x[draw(x, classes, 50 / x.size, n_trials, seed)] for seed in range(10)]
            axes.plot(at, np.transpose([density(s, at) for s in drawn]), color="C1", linewidth=0.7)
            axes.plot(at, density(x, at), color="black")
            axes.set_title(
                f"{title}: {'first draw' if n_trials == 1 else 'best of a million'}", size=10
            )
            gaps.append(f"{np.mean([stats.ks_2samp(x, s).statistic for s in drawn]):.3f}")
            outliers.append(str(sum(s.max() >= 15 for s in drawn)) if x.max() >= 15 else "")
        row(title, *gaps, *outliers)
    figure.supylabel("Density", size=10)
    figure.savefig(path, dpi=80)


if __name__ == "__main__":
    folder, began = Path(sys.argv[1] if sys.argv[1:] else "."), time.perf_counter()
    folder.mkdir(parents=True, exist_ok=True)
    print(machine())
    threadpool_limits(1)  # the matrices are tiny
    for part in table_1, table_2, table_3, larger_samples:
        part()
    figure_2(folder / "paper-2.png")
    table(
        "Scenario",
        "KS, first draw",
        "KS, best",
        "With an outlier, first draw",
        "With an outlier, best",
    )
    for number, scenarios in zip((1, 3), mixtures(), strict=True):
        density_figure(scenarios, folder / f"paper-{number}.png")
    print(f"\n{time.perf_counter() - began:.0f} seconds")
