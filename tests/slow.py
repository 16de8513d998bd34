"""docs/reference/search.md, one number at a time. It shares no code with the package."""

import math

import numpy as np
import scipy.stats

ECDF = ["ad", "cvm", "ks", "kuiper", "wass", "dts"]
DENSITY = ["euc", "kld", "amrdd", "nent"]
ALL = ECDF + DENSITY


def distance(column, mask, statistic):
    data, sample = (x[~np.isnan(x)] for x in (column, column[mask]))
    if not sample.size:
        return math.inf
    if data.min() == data.max():
        return 0.0
    if statistic in ECDF:
        return ecdf_distance(data, sample, statistic)
    value = nent(data, sample) if statistic == "nent" else density_distance(data, sample, statistic)
    return value if value >= 1e-12 else 0.0


def ecdf_distance(data, sample, statistic):
    n, m, values = data.size, sample.size, np.unique(data)
    total = above = below = 0.0
    for value, following in zip(values[:-1].tolist(), values[1:].tolist(), strict=True):
        i, k = int((data <= value).sum()), int((sample <= value).sum())
        tied = int((data == value).sum() + (sample == value).sum())
        delta, g = (i * m - k * n) / (n * m), (i + k) / (n + m)
        v = 2 * g * (1 - g) / (n + m)
        above, below = max(above, delta), max(below, -delta)
        if statistic in ("ad", "cvm"):
            total += tied * delta**2 / (v if statistic == "ad" else 1)
        else:
            total += (following - value) * abs(delta) / (math.sqrt(v) if statistic == "dts" else 1)
    return {"ks": max(above, below), "kuiper": above + below}.get(statistic, total)


def shares(x, data, bins):
    return np.histogram(x, bins, (data.min(), data.max()))[0] / x.size


def density_distance(data, sample, statistic):
    first = np.eye(200)[1:] - np.eye(200)[:-1]
    second = first[1:] - first[:-1]
    system = np.eye(200) + 20 * first.T @ first + 100 * second.T @ second
    p, q = (np.linalg.solve(system, shares(x, data, 200)) + 1e-12 for x in (data, sample))
    if statistic == "euc":
        return math.dist(p, q)
    if statistic == "kld":
        return np.sum((p - q) * np.log(p / q))
    return np.mean(np.abs(p - q) / ((p + q) / 2))


def nent(data, sample):
    width = 2 * scipy.stats.iqr(data) / data.size ** (1 / 3)
    bins = min(max(math.ceil(np.ptp(data) / width), 2), 200) if width else 200
    whole, part = (scipy.stats.entropy(shares(x, data, bins), base=bins) for x in (data, sample))
    return abs(whole - part)


def winner(distances):
    """The best row of a (trials, columns) table."""
    return min(range(len(distances)), key=lambda t: sorted(np.float32(distances[t]), reverse=True))
