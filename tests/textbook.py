"""The measures of docs/how-to/compare.md by brute force. They share no code with the package."""

import numpy as np
from scipy.spatial.distance import cdist


def _present(column, sample, weights):
    weights = np.ones(sample.size) if weights is None else weights
    return column[~np.isnan(column)], sample[~np.isnan(sample)], weights[~np.isnan(sample)]


def a_squared(column, sample, weights=None):
    column, sample, weights = _present(column, sample, weights)
    total = 0.0
    for value in np.unique(column)[:-1]:
        f, own = np.mean(column <= value), np.average(sample <= value, weights=weights)
        total += np.mean(column == value) * (own - f) ** 2 / (f * (1 - f))
    return sample.size * total


def gap(column, sample, weights=None):
    column, sample, weights = _present(column, sample, weights)
    return max(
        abs(np.mean(column <= value) - np.average(sample <= value, weights=weights))
        for value in np.union1d(column, sample)
    )


def by_label(column, sample, weights=None):
    """What stands for A², and the gap."""
    column, sample = (np.array([*map(str, labels)]) for labels in (column, sample))
    labels = np.union1d(column, sample)
    p = np.array([np.mean(column == label) for label in labels])
    q = np.array([np.average(sample == label, weights=weights) for label in labels])
    return sample.size * np.sum((q - p) ** 2) / (1 - np.sum(p**2)), abs(q - p).max()


def worst_a_squared(data, rows):
    return max(a_squared(column, column[rows]) for column in data.T)


def energy(data, sample):
    x, y = ((points - data.mean(axis=0)) / data.std(axis=0) for points in (data, sample))
    return 2 * cdist(x, y).mean() - cdist(x, x).mean() - cdist(y, y).mean()
