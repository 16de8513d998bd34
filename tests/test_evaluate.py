from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA

import opdis_gpu as og
from opdis_gpu import evaluate
from opdis_gpu.evaluate import possible_samples, reconstruction_error

X, Y = load_iris(return_X_y=True)


@pytest.mark.parametrize(("unit", "count"), [(0.01, 1), (1, 1), (3, 2), (5, 3), (100, 4)])
def test_pca_agrees_with_scikit_learn(unit, count, monkeypatch):
    monkeypatch.setattr(evaluate, "BLOCK_ROWS", 50)
    data, mask = X * unit, np.arange(150) % 7 == 0
    assert count == max(1, (PCA().fit(data[mask]).explained_variance_ > 1).sum())
    pca, rest = PCA(count).fit(data[mask]), data[~mask]
    expected = np.mean((pca.inverse_transform(pca.transform(rest)) - rest) ** 2)
    for indices in mask, np.flatnonzero(mask):
        assert reconstruction_error(data, indices) == pytest.approx(expected)


def test_one_row_predicts_itself():
    assert reconstruction_error(X, [0]) == pytest.approx(np.mean((X[1:] - X[0]) ** 2))


@pytest.mark.parametrize(
    ("size", "n_trials", "mean", "deviation"),
    [
        (3, 1, 0.14180, 0.04654),
        (3, 1000, 0.10003, 0.00685),
        (15, 1, 0.09951, 0.00901),
        (15, 1000, 0.09049, 0.00217),
    ],
)
def test_iris_is_within_the_papers_deviations(size, n_trials, mean, deviation):
    results = [og.downsample(X, size, classes=Y, n_trials=n_trials, rng=s) for s in range(20)]
    errors = [reconstruction_error(X, result.indices) for result in results]
    assert np.mean(errors) == pytest.approx(mean, abs=deviation)


def test_the_autoencoder_learns_whatever_the_units():
    rows = np.arange(0, 150, 5)
    error = reconstruction_error(X, rows, "autoencoder")
    assert 0 < error < reconstruction_error(X, rows) / 2
    assert reconstruction_error(X * 1024, rows, "autoencoder") == pytest.approx(error * 1024**2)
    assert reconstruction_error(X, rows, "autoencoder", rng=1) != error
    assert reconstruction_error(X[:, 0], rows, "autoencoder") < X[:, 0].var() / 10


def test_columns_of_a_frame():
    frame = pd.DataFrame(X, columns=[*"abcd"]).assign(code=Y, text="x")
    assert reconstruction_error(frame, [1, 60, 120], columns=[*"abcd"]) == reconstruction_error(
        X, [1, 60, 120]
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, [0, 1], "umap"), "Unknown method"),
        ((X, []), "at least one row"),
        ((X, range(150)), "leave at least one"),
        ((X, [150]), "indices"),
        ((np.where(X == 0.1, np.nan, X), [0, 1]), "Column 3 has missing"),
    ],
)
def test_errors(arguments, message):
    with pytest.raises(ValueError, match=message):
        reconstruction_error(*arguments)


def test_the_papers_counts():
    assert possible_samples(150, 0.5, classes=Y) == 126_410_606_437_752**3
    assert possible_samples(150, 0.5, classes=Y) == pytest.approx(2.019996165e42, rel=2e-9)
    assert f"{possible_samples(150, 0.9, classes=Y):.7e}" == "9.5114186e+18"
    assert possible_samples(150, 150, classes=Y) == 1
    assert possible_samples(9, 4) == len([*combinations(range(9), 4)])


@pytest.mark.parametrize("min_per_class", [None, 0])
def test_the_count_is_that_of_the_samples_drawn(min_per_class):
    options = {"classes": [*"aaaaaabbb", None], "min_per_class": min_per_class}
    masks = og.draw_masks(10, 3, n_trials=2000, rng=0, **options)
    assert possible_samples(10, 3, **options) == len(np.unique(masks, axis=0))
