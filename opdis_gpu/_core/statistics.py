"""The ten distances between a column and its samples. docs/method.md gives them as formulas.

Each takes a grid and `sampled`, of shape (samples, cells): the running totals of samples that have
at least one value. It returns one float64 for each sample.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from array_api_compat import array_namespace, device, is_cupy_array

from .arrays import Array, Floats
from .grid import (
    DENSITY_BINS,
    Grid,
    GridMaker,
    by_density_bin,
    by_freedman_diaconis_bin,
    by_rank,
    by_value,
)

SMOOTHING = 10.0
TINY = 1e-12  # added to every smoothed bin; also the least density distance that is not 0


def _floats(x: Array) -> Array:
    xp = array_namespace(x)
    return xp.astype(x, xp.float64)


def steps(totals: Array) -> Array:
    """Counts from running totals, along the last axis."""
    xp = array_namespace(totals)
    return xp.concat([totals[..., :1], totals[..., 1:] - totals[..., :-1]], axis=-1)


def _excess(data: Array, sample: Array, n: int, m: Array) -> Array:
    """data/n − sample/m. The numerator is an integer, so equal shares give exactly 0."""
    xp = array_namespace(data)
    m = xp.astype(m, xp.int64)
    numerator = xp.astype(data, xp.int64) * m
    numerator -= xp.astype(sample, xp.int64) * n
    excess = _floats(numerator)
    excess /= _floats(m * n)
    return excess


def _delta(grid: Grid, sampled: Array) -> Array:
    """The data's ECDF less the sample's, at every value but the last."""
    return _excess(grid.totals[:-1], sampled[:, :-1], grid.n, sampled[:, -1:])


def _pooled(grid: Grid, sampled: Array) -> Array:
    return _floats(grid.totals + sampled)


def _variance(pooled: Array) -> Array:
    below, total = pooled[:, :-1], pooled[:, -1:]
    variance = total - below
    variance *= below
    variance *= 2 / total**3
    return variance


def _ad(grid: Grid, sampled: Array) -> Array:
    terms = _delta(grid, sampled)
    terms *= terms
    terms *= _floats(steps((grid.totals + sampled)[:, :-1]))
    terms /= _variance(_pooled(grid, sampled))
    return array_namespace(terms).sum(terms, axis=1)


def _cvm(grid: Grid, sampled: Array) -> Array:
    terms = _delta(grid, sampled) ** 2 * steps(_pooled(grid, sampled)[:, :-1])
    return array_namespace(terms).sum(terms, axis=1)


def _ks(grid: Grid, sampled: Array) -> Array:
    xp = array_namespace(sampled)
    return xp.max(xp.abs(_delta(grid, sampled)), axis=1)


def _kuiper(grid: Grid, sampled: Array) -> Array:
    xp = array_namespace(sampled)
    delta = _delta(grid, sampled)
    above, below = xp.max(delta, axis=1), xp.min(delta, axis=1)
    return xp.where(above > 0, above, 0.0) - xp.where(below < 0, below, 0.0)


def _areas(grid: Grid, sampled: Array) -> Array:
    return abs(_delta(grid, sampled)) * (grid.values[1:] - grid.values[:-1])


def _wass(grid: Grid, sampled: Array) -> Array:
    return array_namespace(sampled).sum(_areas(grid, sampled), axis=1)


def _dts(grid: Grid, sampled: Array) -> Array:
    xp = array_namespace(sampled)
    return xp.sum(_areas(grid, sampled) / xp.sqrt(_variance(_pooled(grid, sampled))), axis=1)


def smoothing_system() -> Floats:
    """Eilers and Goeman's matrix. It holds whole numbers, so every machine gets the same."""
    identity = np.eye(DENSITY_BINS)
    d1, d2 = np.diff(identity, 1, axis=0), np.diff(identity, 2, axis=0)
    return np.asarray(identity + 2 * SMOOTHING * d1.T @ d1 + SMOOTHING**2 * d2.T @ d2)


@cache
def smoothing_factor() -> Floats:
    """Its lower Cholesky factor, as three diagonals."""
    from scipy.linalg import cholesky_banded

    system = smoothing_system()
    bands = [np.pad(system.diagonal(-k), (0, k)) for k in range(3)]
    return np.asarray(cholesky_banded(bands, lower=True))


@cache
def _smoother() -> Floats:
    from scipy.linalg import cho_solve_banded

    return np.asarray(cho_solve_banded((smoothing_factor(), True), np.eye(DENSITY_BINS)))


def _smooth(shares: Array) -> Array:
    xp = array_namespace(shares)
    smoother = xp.asarray(_smoother(), device=device(shares))
    if is_cupy_array(shares):  # its matrix product needs cuBLAS, a download of over 500 MB
        return xp.sum(shares[:, None, :] * smoother, axis=2)
    return shares @ smoother


def _density_gap(grid: Grid, sampled: Array) -> Array:
    """p − q. Smoothing is linear, and subtracting first loses no digits when the two are close."""
    return _smooth(_excess(steps(grid.totals), steps(sampled), grid.n, sampled[:, -1:]))


def _shares(totals: Array) -> Array:
    return _floats(steps(totals)) / _floats(totals[..., -1:])


def _density(sampled: Array) -> Array:
    return _smooth(_shares(sampled)) + TINY


def _denoised(distances: Array) -> Array:
    return array_namespace(distances).where(distances < TINY, 0.0, distances)


def _euc(grid: Grid, sampled: Array) -> Array:
    xp = array_namespace(sampled)
    return _denoised(xp.sqrt(xp.sum(_density_gap(grid, sampled) ** 2, axis=1)))


def _kld(grid: Grid, sampled: Array) -> Array:
    xp = array_namespace(sampled)
    gap = _density_gap(grid, sampled)
    return _denoised(xp.sum(gap * xp.log1p(gap / _density(sampled)), axis=1))


def _amrdd(grid: Grid, sampled: Array) -> Array:
    xp = array_namespace(sampled)
    gap = _density_gap(grid, sampled)
    return _denoised(xp.mean(xp.abs(gap) / (_density(sampled) + gap / 2), axis=1))


def entropy(totals: Array) -> Array:
    xp = array_namespace(totals)
    shares = _shares(totals)
    return -xp.sum(shares * xp.log(xp.where(shares > 0, shares, 1.0)), axis=-1)


def _nent(grid: Grid, sampled: Array) -> Array:
    return _denoised(abs(entropy(grid.totals) - entropy(sampled)) / math.log(grid.cells))


@dataclass(frozen=True)
class Statistic:
    name: str
    title: str
    formula: Callable[[Grid, Array], Array]
    maker: GridMaker
    # With a share f of its values present, a column's distances are f to this power times as large.
    growth: float

    @property
    def cut(self) -> GridMaker:
        return self.maker

    @property
    def squared(self) -> bool:
        """Whether it grows as the square of an error, and not in proportion."""
        return self.name in ("ad", "cvm", "kld")


STATISTICS = {
    statistic.name: statistic
    for statistic in (
        Statistic("ad", "Anderson-Darling", _ad, by_rank, 1),
        Statistic("cvm", "Cramér-von Mises", _cvm, by_rank, 0),
        Statistic("ks", "Kolmogorov-Smirnov", _ks, by_rank, -0.5),
        Statistic("kuiper", "Kuiper", _kuiper, by_rank, -0.5),
        Statistic("wass", "Wasserstein", _wass, by_value, -0.5),
        Statistic("dts", "variance-weighted Wasserstein", _dts, by_value, 0),
        Statistic("euc", "Euclidean density", _euc, by_density_bin, -0.5),
        Statistic("kld", "symmetric Kullback-Leibler", _kld, by_density_bin, -1),
        Statistic("amrdd", "mean relative density", _amrdd, by_density_bin, -0.5),
        Statistic("nent", "normalised entropy", _nent, by_freedman_diaconis_bin, -0.5),
    )
}
