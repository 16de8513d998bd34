"""How closely samples follow the data, in the textbook's measures, for samples given by value.

The joint measures take `points`, z-scored rows whose first `n` are the data, and each sample as
positions in `points`. A subset that is known by its values alone has its rows after the data's.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Ints
from .._refine.axes import ordered_sum

EXACT_UP_TO = 12_000  # rows; all their distances take about a second
BLOCK_CELLS = 2**21


class Marginal:
    """One column's distribution. Missing values are left out, of the data and of samples."""

    def __init__(self, column: Floats) -> None:
        self.values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        self.below = np.append(0, np.cumsum(counts)) / counts.sum()
        share = self.below[1:-1]
        weight = np.diff(self.below)[:-1] / (share * (1 - share))
        self._weight_from, self._share_from = (
            np.append(np.cumsum(terms[::-1])[::-1], [0, 0]) for terms in (weight, weight * share)
        )
        self._constant = float(np.sum(weight * share**2))

    def unrounded(self, sample: Floats) -> Floats:
        """Undo rounding to six digits or more, which would move a whole tie past its threshold."""
        above = np.searchsorted(self.values, sample).clip(max=self.values.size - 1)
        low, high = self.values[(above - 1).clip(min=0)], self.values[above]
        with np.errstate(invalid="ignore", over="ignore"):
            nearest = np.where(sample - low < high - sample, low, high)
            return np.where(abs(nearest - sample) < 1e-5 * abs(nearest), nearest, sample)

    def distances(self, sample: Floats) -> tuple[float, float]:
        """A² and Kolmogorov-Smirnov's D. Both are infinite for a sample with no value."""
        sample = np.sort(sample[~np.isnan(sample)])
        m = sample.size
        if m == 0:
            return math.inf, math.inf
        first, past = (np.searchsorted(self.values, sample, side) for side in ("left", "right"))
        rank = np.arange(m)
        ks = max(np.max((rank + 1) / m - self.below[past]), np.max(self.below[first] - rank / m))
        # m Σ w (K/m − F)², expanded, where the value of rank i adds 2i + 1 to K² from there on.
        terms = (2 * rank + 1) / m * self._weight_from[first] - 2 * self._share_from[first]
        return max(0.0, float(np.sum(terms + self._constant))), float(ks)


def z_scores(column: Floats, n: int) -> Floats:
    """By the first `n` values' mean and deviation. An infinity counts as their finite extreme."""
    finite = column[:n][np.isfinite(column[:n])]
    if finite.size == 0 or (low := finite.min()) == (high := finite.max()):
        return np.where(np.isnan(column), np.nan, 0.0)
    column = np.nan_to_num(column, nan=np.nan, neginf=low, posinf=high) / max(-low, high)
    present = column[:n][~np.isnan(column[:n])]
    mean = ordered_sum(present) / present.size
    deviation = math.sqrt(ordered_sum((present - mean) ** 2) / present.size)
    return np.asarray((column - mean) / deviation)


def correlations(points: NDArray[Any]) -> Floats:
    """Pearson's, over the rows that have both values; 0 where either of the two is constant."""
    d = points.shape[1]
    count, sums, squares, products = np.zeros((4, d, d))
    step = max(1, BLOCK_CELLS // d)
    for start in range(0, len(points), step):
        block = points[start : start + step].astype(np.float64)
        present = ~np.isnan(block)
        has = np.ones((len(block), 1)) if present.all() else present.astype(np.float64)
        block[~present] = 0
        count += has.T @ has
        sums += block.T @ has
        squares += (block**2).T @ has
        products += block.T @ block
    spread = count * squares - sums**2
    spread[spread <= 1e-12 * count * squares] = math.inf
    return np.asarray((count * products - sums * sums.T) / np.sqrt(spread * spread.T))


class Energies(NamedTuple):
    values: Floats
    standard_errors: Floats | None  # None if the values are exact


def energies(
    points: NDArray[Any], n: int, samples: Sequence[Ints], rng: np.random.Generator
) -> Energies:
    """2 E|x − y| − E|x − x'| − E|y − y'|, for x from the data and y from each sample."""
    d = points.shape[1]
    if d == 1:
        return Energies(_on_a_line(points[:, 0], n, samples), None)
    if len(points) <= EXACT_UP_TO:
        return Energies(_from_all_pairs(points, n, samples), None)
    # A length is a fixed multiple of the mean length of its shadows on random directions. Unlike
    # a sample of pairs, this errs in proportion to the result, however small that is.
    multiple = math.sqrt(math.pi) * math.exp(math.lgamma((d + 1) / 2) - math.lgamma(d / 2))
    width = min(d, 32)
    work = len(points) + 4 * sum(sample.size for sample in samples)
    means = []
    for _ in range(max(4, min(192, 10**8 // work) // width)):
        # Directions at right angles cover the sphere more evenly than independent ones.
        directions = np.linalg.qr(rng.normal(size=(d, width)))[0].T.astype(points.dtype)
        lines = directions @ points.T
        means.append(multiple * np.mean([_on_a_line(line, n, samples) for line in lines], axis=0))
    return Energies(np.mean(means, axis=0), np.std(means, axis=0, ddof=1) / math.sqrt(len(means)))


def _from_all_pairs(points: NDArray[Any], n: int, samples: Sequence[Ints]) -> Floats:
    total = len(points)
    points = points.astype(np.float64)
    signed = np.stack([np.bincount(s, minlength=total) / s.size for s in samples], axis=1)
    signed[:n] -= 1 / n
    norms = np.sum(points**2, axis=1)
    sums = np.zeros(len(samples))
    for start in range(0, total, 128):
        part = slice(start, start + 128)
        lengths = -2 * points[part] @ points.T
        lengths += norms
        lengths += norms[part, None]
        np.sqrt(lengths.clip(min=0, out=lengths), out=lengths)
        sums -= np.sum(signed[part] * (lengths @ signed), axis=0)
    return np.maximum(sums, 0.0)


def _on_a_line(line: NDArray[Any], n: int, samples: Sequence[Ints]) -> Floats:
    data = np.sort(line[:n]).astype(np.float64)
    running = np.append(0, np.cumsum(data))
    within_data = _mean_gap(data)
    found = []
    for sample in samples:
        values = np.sort(line[sample]).astype(np.float64)
        below = np.searchsorted(data, values)
        across = np.mean(values * (2 * below - n) + running[-1] - 2 * running[below]) / n
        found.append(2 * across - within_data - _mean_gap(values))
    return np.maximum(found, 0.0)


def _mean_gap(ordered: Floats) -> float:
    n = ordered.size
    return 2 * float(np.sum(ordered * np.arange(1.0 - n, n, 2))) / n**2
