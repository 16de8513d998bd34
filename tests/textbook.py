"""The measures of docs/compare.md by brute force. They share no code with the package."""

import numpy as np
from scipy.spatial.distance import cdist


def a_squared(column, sample):
    column, sample = (x[~np.isnan(x)] for x in (column, sample))
    total = 0.0
    for value in np.unique(column)[:-1]:
        f = np.mean(column <= value)
        total += np.mean(column == value) * (np.mean(sample <= value) - f) ** 2 / (f * (1 - f))
    return sample.size * total


def worst_a_squared(data, rows):
    return max(a_squared(column, column[rows]) for column in data.T)


def energy(data, sample):
    x, y = ((points - data.mean(axis=0)) / data.std(axis=0) for points in (data, sample))
    return 2 * cdist(x, y).mean() - cdist(x, x).mean() - cdist(y, y).mean()
