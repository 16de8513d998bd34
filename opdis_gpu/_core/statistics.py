"""The ten distances between a column and its samples, and the cells that each cuts a column into.

A cut takes `ordered`, a matrix with one sorted column in each row, or lane, and `present`, the
number of values that each lane has before its NaNs.

A formula takes a `Pair` and returns float64 of shape (samples, columns). docs/reference/search.md
writes them out, and each has a lower bound in `_screen/cpu_bounds.py` and in `_screen/screen.cu`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from array_api_compat import device, is_cupy_array

from .arrays import (
    Array,
    Floats,
    Ints,
    along,
    by_lane,
    fetched,
    flat,
    fused,
    namespace,
    near,
    steps,
)

DENSITY_BINS = 200


class InfiniteRangeError(ValueError):
    """A column has an infinite range, which the statistic cannot measure."""

    def __init__(self, lane: int) -> None:
        self.lane = lane

    def explained(self, column: object, statistic: "Statistic") -> ValueError:
        """Make the error that the user sees."""
        return ValueError(
            f"Column {column!r} spans an infinite range, which {statistic.name!r} cannot measure. "
            "Use ad, cvm, ks or kuiper, replace the infinite values, or leave the column out."
        )


class Cuts(NamedTuple):
    """The cells of some columns. One with fewer than the others repeats its last entry."""

    totals: Array  # int32 (lanes, cells): how many values lie in each cell or below it
    cells: Ints  # on the host
    values: Array = None  # each cell's value in multiples of `unit`, if the cut is `by_value`
    unit: Floats | float = 1.0


Cut: TypeAlias = Callable[[Array, Ints], Cuts]


def by_rank(ordered: Array, present: Ints) -> Cuts:
    """Make one cell for each distinct value."""
    xp, where, (lanes, length) = namespace(ordered), device(ordered), ordered.shape
    line, is_last = flat(ordered), xp.empty(lanes * length, dtype=xp.bool, device=where)
    is_last[:-1] = line[1:] != line[:-1]
    is_last = xp.reshape(is_last, ordered.shape)
    is_last[:, -1] = True
    if present.min() < length:
        is_last &= xp.arange(length, device=where) < near(present.clip(1)[:, None], ordered)
    (lasts,) = xp.nonzero(flat(is_last))
    starts = np.arange(lanes + 1) * length
    firsts = fetched(xp.searchsorted(lasts, near(starts, ordered)))
    cells = np.diff(firsts)
    if cells.min() < cells.max():
        ends = near(firsts[:-1, None], ordered), near(firsts[1:, None] - 1, ordered)
        lasts = xp.take(lasts, flat(_padded(xp.arange(int(cells.max()), device=where), *ends)))
    shifts = near(((present > 0) - starts[:-1])[:, None], ordered)
    return Cuts(xp.astype(xp.reshape(lasts, (lanes, -1)) + shifts, xp.int32), cells)


@fused
def _padded(xp: Any, numbers: Array, first: Array, last: Array) -> Array:
    return xp.minimum(numbers + first, last)


def by_value(ordered: Array, present: Ints) -> Cuts:
    """Make one cell for each distinct value, and keep the values."""
    xp, (totals, cells, *_) = namespace(ordered), by_rank(ordered, present)
    lasts = xp.astype(totals, xp.int64) - near(present.clip(max=1)[:, None], ordered)
    values, low, high = _measured(along(ordered, lasts), cells)
    # Dividing by a power of two is exact, and keeps later sums far from overflow.
    unit = np.ldexp(0.5, np.frexp(high - low)[1])
    return Cuts(totals, cells, values / near(unit[:, None], values), unit)


def by_density_bin(ordered: Array, present: Ints) -> Cuts:
    """Cut each column's range into DENSITY_BINS equal bins."""
    return _equal_bins(*_measured(ordered, present), present, np.full(present.size, DENSITY_BINS))


def by_freedman_diaconis_bin(ordered: Array, present: Ints) -> Cuts:
    """Cut each column's range into equal bins, as many as Freedman and Diaconis advise."""
    values, low, high = _measured(ordered, present)
    roots = np.array([max(n, 1) ** (1 / 3) for n in present.tolist()])  # as on every machine
    width = 2 * (_quantile(values, present, 0.75) - _quantile(values, present, 0.25)) / roots
    with np.errstate(over="ignore"):
        bins = np.divide(high - low, width, out=np.full_like(width, np.inf), where=width > 0)
    bins = np.ceil(bins.clip(2, DENSITY_BINS)).astype(np.int64)
    return _equal_bins(values, low, high, present, bins)


def values_at(lanes: Array, places: Ints) -> Array:
    """Copy one value of each lane to the host."""
    places = places.clip(0) + np.arange(places.size) * lanes.shape[1]
    return fetched(namespace(lanes).take(flat(lanes), near(places, lanes)))


def _measured(ordered: Array, present: Ints) -> tuple[Array, Floats, Floats]:
    """Return the lanes as float64, with their first and last values.

    A lane that does not vary becomes 0.
    """
    xp = namespace(ordered)
    first, last = values_at(ordered, 0 * present), values_at(ordered, present - 1)
    if xp.isdtype(ordered.dtype, "integral"):
        # Beyond this, float64 would merge neighbours.
        origin = first * ((first > 2**53) | (last < -(2**53)))
        if origin.any():
            ordered = ordered - near(origin[:, None], ordered)
            first, last = first - origin, last - origin
    values, varies = xp.astype(ordered, xp.float64, copy=False), first < last
    if not varies.all():
        values = xp.where(near(varies[:, None], values), values, 0.0)
    with np.errstate(over="ignore", invalid="ignore"):
        low, high = (np.where(varies, end.astype(np.float64), 0.0) for end in (first, last))
        if not (finite := np.isfinite(high - low)).all():
            raise InfiniteRangeError(int(finite.argmin()))
    return values, low, high


def _quantile(values: Array, present: Ints, share: float) -> Floats:
    position = share * (present - 1)
    below = position.astype(np.int64)
    low, high = values_at(values, below), values_at(values, np.minimum(below + 1, present - 1))
    return np.asarray(low + position % 1 * (high - low))


def _equal_bins(values: Array, low: Floats, high: Floats, present: Ints, bins: Ints) -> Cuts:
    """Make the bins of `numpy.histogram`. Edges come from the host, so all devices agree."""
    xp, numbers = namespace(values), np.arange(1, bins.max() + 1)
    edges = np.minimum(numbers, bins[:, None]) * ((high - low) / bins)[:, None] + low[:, None]
    # Above `low` even where the range is a few ulps wide, so that no total is 0.
    edges = np.maximum(edges, np.nextafter(low, math.inf)[:, None])
    edges[numbers >= bins[:, None]] = math.inf
    there = near(edges, values)
    totals = [xp.searchsorted(values[i, :n], there[i, :]) for i, n in enumerate(present.tolist())]
    return Cuts(xp.astype(xp.stack(totals), xp.int32), bins)


SMOOTHING = 10.0
TINY = 1e-12  # added to every smoothed bin; also the least density distance that is not 0


class Pair(NamedTuple):
    """The data beside samples of them, as float64 with the axes (samples, columns, cells).

    CuPy's running totals stay int32, which halves their traffic: it converts them as it reads.
    """

    data: Array  # running totals
    sample: Array  # running totals
    n: Array  # the last of `data`, but at least 1
    m: Array  # the last of `sample`, but at least 1
    values: Array
    cells: Array
    counts: Array = None  # for `ad`: the pooled rows in each cell, if not its totals' steps


def _sum(terms: Array) -> Array:
    return by_lane(namespace(terms).sum, terms)


def _excess(_: Any, data: Array, sample: Array, n: Array, m: Array) -> Array:
    """The data's ECDF less the sample's, times n × m: a whole number, so equal shares give 0."""
    excess = data * m
    excess -= sample * n
    return excess


_fused_excess = fused(_excess)


def _delta(pair: Pair) -> Array:
    return _fused_excess(*pair[:4])


def _nm(pair: Pair) -> Array:
    return (pair.n * pair.m)[..., 0]


def _variance(xp: Any, pooled: Array, total: Array) -> Array:
    """V, times total³ / 2."""
    variance = total - pooled
    variance *= pooled
    # Only zeros change, where Δ is 0 too; or nearly, if a GPU rounds one of its products alone.
    if xp is not np:
        return xp.maximum(variance, 1.0)
    variance += TINY**2  # which is four times as fast
    return variance


@fused
def _ad_terms(xp: Any, pooled: Array, counts: Array, *pair: Array) -> Array:
    terms = _excess(xp, *pair)
    terms *= terms
    terms *= counts
    terms /= _variance(xp, pooled, pair[2] + pair[3])
    return terms


@fused
def _ad_total(_: Any, terms: Array, n: Array, m: Array) -> Array:
    return terms * ((n + m) ** 3 / 2 / (n * m) ** 2)


def _ad(pair: Pair) -> Array:
    pooled = pair.data + pair.sample
    terms = _ad_terms(pooled, steps(pooled) if pair.counts is None else pair.counts, *pair[:4])
    return _ad_total(_sum(terms), pair.n[..., 0], pair.m[..., 0])


def _cvm(pair: Pair) -> Array:
    terms = _delta(pair)
    terms *= terms
    terms *= steps(pair.data + pair.sample)
    return _sum(terms) / _nm(pair) ** 2


def _ks(pair: Pair) -> Array:
    return by_lane(namespace(pair.data).max, abs(_delta(pair))) / _nm(pair)


def _kuiper(pair: Pair) -> Array:
    xp, delta = namespace(pair.data), _delta(pair)
    return (by_lane(xp.max, delta) - by_lane(xp.min, delta)) / _nm(pair)


def _areas(pair: Pair) -> Array:
    areas = abs(_delta(pair))
    areas[..., :-1] *= pair.values[..., 1:] - pair.values[..., :-1]
    return areas


def _wass(pair: Pair) -> Array:
    return _sum(_areas(pair)) / _nm(pair)


def _dts(pair: Pair) -> Array:
    xp, terms, total = namespace(pair.data), _areas(pair), pair.n + pair.m
    terms /= xp.sqrt(_variance(xp, pair.data + pair.sample, total))
    return _sum(terms) * (xp.sqrt(total[..., 0] ** 3 / 2) / _nm(pair))


def smoothing_system() -> Floats:
    """Build Eilers and Goeman's smoothing matrix, of whole numbers, the same on every machine."""
    identity = np.eye(DENSITY_BINS)
    d1, d2 = np.diff(identity, 1, axis=0), np.diff(identity, 2, axis=0)
    return np.asarray(identity + 2 * SMOOTHING * d1.T @ d1 + SMOOTHING**2 * d2.T @ d2)


@cache
def smoothing_factor() -> Floats:
    """Return the smoothing matrix's lower Cholesky factor, as three diagonals."""
    from scipy.linalg import cholesky_banded

    system = smoothing_system()
    bands = [np.pad(system.diagonal(-k), (0, k)) for k in range(3)]
    return np.asarray(cholesky_banded(bands, lower=True))


@cache
def _smoother() -> Floats:
    from scipy.linalg import cho_solve_banded

    return np.asarray(cho_solve_banded((smoothing_factor(), True), np.eye(DENSITY_BINS)))


def _smooth(shares: Array) -> Array:
    xp, smoother = namespace(shares), near(_smoother(), shares)
    if is_cupy_array(shares):  # its matrix product needs cuBLAS, a download of over 500 MB
        return _sum(shares[..., None, :] * smoother)
    return xp.reshape(xp.reshape(shares, (-1, DENSITY_BINS)) @ smoother, shares.shape)


def _share_gaps(pair: Pair) -> Array:
    return steps(_delta(pair)) / (pair.n * pair.m)


def _density_gap(pair: Pair) -> Array:
    """Compute p − q. Subtracting before smoothing loses no digits when the two are close."""
    return _smooth(_share_gaps(pair))


def _density(pair: Pair) -> Array:
    return _smooth(steps(pair.sample) / pair.m) + TINY


def _denoised(distances: Array) -> Array:
    return namespace(distances).where(distances < TINY, 0.0, distances)


def _euc(pair: Pair) -> Array:
    return _denoised(namespace(pair.data).sqrt(_sum(_density_gap(pair) ** 2)))


def _kld(pair: Pair) -> Array:
    gap = _density_gap(pair)
    return _denoised(_sum(gap * namespace(gap).log1p(gap / _density(pair))))


def _amrdd(pair: Pair) -> Array:
    gap = _density_gap(pair)
    return _denoised(_sum(abs(gap) / (_density(pair) + gap / 2)) / DENSITY_BINS)


def entropy(shares: Array) -> Array:
    xp = namespace(shares)
    return -_sum(shares * xp.log(xp.where(shares > 0, shares, 1.0)))


def _nent(pair: Pair) -> Array:
    gap = entropy(steps(pair.data) / pair.n) - entropy(steps(pair.sample) / pair.m)
    return _denoised(abs(gap) / namespace(gap).log(pair.cells))


@dataclass(frozen=True)
class Statistic:
    """Everything about one of the ten distances."""

    name: str
    title: str
    formula: Callable[[Pair], Array]
    cut: Cut
    # With a share f of its values present, a column's distances are f to this power times as large.
    growth: float
    # Of n and m: its distance for a standard normal column, in a sample whose A² is about 1.
    typical: Callable[[int, int], float]
    squared: bool = False  # whether it grows as the square of an error, and not in proportion
    integral: bool = False  # whether it sums Δ over all values
    weighs_tails: bool = False  # whether it divides by V

    def __reduce__(self) -> tuple[object, ...]:
        return _named, (self.name,)

    @property
    def smooths(self) -> bool:
        return self.cut is by_density_bin

    @property
    def label_power(self) -> float:
        return 1.0 if self.squared else 0.5

    def of_labels(self, pair: Pair) -> Array:
        """Compute the distance in a column of labels, whose cells have no order."""
        squares = _sum(_share_gaps(pair) ** 2)
        return squares if self.squared else namespace(squares).sqrt(squares)


def _falling(factor: float, power: float = 0.5) -> Callable[[int, int], float]:
    return lambda _, m: factor / float(m**power)


def _named(name: str) -> Statistic:
    return STATISTICS[name]


STATISTICS = {
    statistic.name: statistic
    for statistic in (
        Statistic(
            "ad",
            "Anderson-Darling",
            _ad,
            by_rank,
            growth=1,
            typical=lambda n, m: (n + m) ** 2 / (2 * m),
            squared=True,
            integral=True,
            weighs_tails=True,
        ),
        Statistic(
            "cvm",
            "Cramér-von Mises",
            _cvm,
            by_rank,
            growth=0,
            typical=lambda n, m: (n + m) / (6 * m),
            squared=True,
            integral=True,
        ),
        Statistic("ks", "Kolmogorov-Smirnov", _ks, by_rank, growth=-0.5, typical=_falling(0.93)),
        Statistic("kuiper", "Kuiper", _kuiper, by_rank, growth=-0.5, typical=_falling(1.37)),
        Statistic(
            "wass",
            "Wasserstein",
            _wass,
            by_value,
            growth=-0.5,
            typical=_falling(1.37),
            integral=True,
        ),
        Statistic(
            "dts",
            "variance-weighted Wasserstein",
            _dts,
            by_value,
            growth=0,
            typical=lambda n, m: 4 * float(((n + m) / m) ** 0.5),
            integral=True,
            weighs_tails=True,
        ),
        Statistic(
            "euc", "Euclidean density", _euc, by_density_bin, growth=-0.5, typical=_falling(0.21)
        ),
        Statistic(
            "kld",
            "symmetric Kullback-Leibler",
            _kld,
            by_density_bin,
            growth=-1,
            typical=_falling(10, 1),
            squared=True,
        ),
        Statistic(
            "amrdd",
            "mean relative density",
            _amrdd,
            by_density_bin,
            growth=-0.5,
            typical=_falling(3, 0.3),
        ),
        Statistic(
            "nent",
            "normalised entropy",
            _nent,
            by_freedman_diaconis_bin,
            growth=-0.5,
            typical=_falling(1.3, 0.7),
        ),
    )
}
