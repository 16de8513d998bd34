"""A column of the data and of a sample, as two curves on an axis that suits the column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from .._core.arrays import Floats
from .scales import Labels, Scale

POINTS = 160
DENSITY_FROM = 100  # rows; a smaller sample's density is mostly noise
WEIGHTED_ROWS = 10**5  # a weighted sample is drawn as so many rows, repeated by weight
PIXELS, MOST_DOTS = 56, 1500  # of a plot of two columns
TAIL = 0.001  # the share at each end that may lie off the axis
FEW_VALUES = 12  # a column with no more distinct values gets a bar for each
SPIKE = 0.15  # one value with this share would flatten the rest of a density
CROWDED = 0.12  # with this share in a 64th of a linear axis, another scale is tried
LARGEST = 1e150  # values beyond it are counted, not drawn, so that nothing overflows


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    cofactor: float | None  # of an arcsinh scale; None for a linear one

    def spaced(self, count: int) -> Floats:
        """Values at equal steps along the axis."""
        if self.cofactor is None:
            return np.linspace(self.low, self.high, count)
        ends = np.arcsinh(np.array([self.low, self.high]) / self.cofactor)
        values: Floats = self.cofactor * np.sinh(np.linspace(ends[0], ends[1], count))
        values[[0, -1]] = self.low, self.high
        return values

    def place(self, value: float | Floats) -> Any:
        """From 0 at the axis's low end to 1 at its high end."""
        low, at, high = (
            np.arcsinh(x / self.cofactor) if self.cofactor else x
            for x in (self.low, value, self.high)
        )
        return (at - low) / (high - low)

    def counts(self, ordered: Floats, bins: int) -> Floats:
        below = ordered.searchsorted(self.spaced(bins + 1))
        below[-1] = ordered.searchsorted(self.high, "right")
        return np.diff(below).clip(min=0).astype(np.float64)


@dataclass(frozen=True)
class Curves:
    kind: Literal["density", "cumulative", "bars"]
    axis: Axis
    x: Floats
    data: Floats
    sample: Floats
    apart: dict[str, tuple[float, float]]  # the data's and the sample's share of what is not drawn
    scale: Scale = None


def curves(
    data: Floats, sample: Floats, scale: Scale = None, weights: Floats | None = None
) -> Curves:
    """Shares are of the values that are present, but the missing share is of all rows."""
    from scipy.ndimage import gaussian_filter1d

    size, apart = sample.size, {}
    if weights is not None:
        order = np.argsort(sample)
        ends = np.cumsum(weights[order]) * (WEIGHTED_ROWS / weights.sum())
        sample = np.repeat(sample[order], np.diff(ends.round().astype(np.int64), prepend=0))
    if isinstance(scale, Labels) and not scale.ordered:
        return _label_bars(data, sample, scale)
    if missing := float(np.isnan(data).mean()):
        apart["missing"] = missing, float(np.isnan(sample).mean())
    both = [np.sort(values[~np.isnan(values)]) for values in (data, sample)]
    sizes = [max(values.size, 1) for values in both]

    def shares(counts: list[int]) -> tuple[float, float]:
        return counts[0] / sizes[0], counts[1] / sizes[1]

    finite = [v[v.searchsorted(-LARGEST) : v.searchsorted(LARGEST, "right")] for v in both]
    if any(beyond := [a.size - b.size for a, b in zip(both, finite, strict=True)]):
        is_infinite = sum(beyond) == sum(np.isinf(values).sum() for values in both)
        apart["infinite" if is_infinite else f"beyond ±{LARGEST:g}"] = shares(beyond)
    if np.count_nonzero(np.diff(finite[0])) < FEW_VALUES:
        x = np.union1d(*map(np.unique, finite))
        if x.size <= FEW_VALUES:
            heights = [_tally(values, x) / n for values, n in zip(finite, sizes, strict=True)]
            return _bars(x, heights[0], heights[1], apart, scale)

    if size < DENSITY_FROM:
        axis = _axis_for(finite[0], finite[1], scale)
        steps = np.union1d(axis.spaced(POINTS), finite[1].clip(axis.low, axis.high))
        up_to = [v.searchsorted(steps, "right") / n for v, n in zip(both, sizes, strict=True)]
        return Curves("cumulative", axis, steps, up_to[0], up_to[1], apart, scale)

    if (spike := _spike(finite[0])) is not None:
        at = scale.text(spike) if scale else f"{spike + 0:.4g}"
        apart[f"at {at}"] = shares([int(np.sum(v == spike)) for v in finite])
        finite = [values[values != spike] for values in finite]
    axis = _with_margins(_axis_for(finite[0], finite[1], scale), finite[0])
    counts = [axis.counts(values, POINTS) for values in finite]
    # Both get the smoothing that the sample needs, so that only their differences show. This is
    # Silverman's rule, in bins, with a cap that keeps the modes of a mixture apart.
    quartiles = np.cumsum(counts[0]).searchsorted(np.array([0.25, 0.75]) * counts[0].sum())
    spread = min(float(np.ptp(quartiles)) / 1.34, POINTS / 8)
    width = max(1.5, 0.9 * spread * max(size * finite[1].size / sample.size, 1) ** -0.2)
    heights = [gaussian_filter1d(each, width) / n for each, n in zip(counts, sizes, strict=True)]
    x = axis.spaced(2 * POINTS + 1)[1::2]
    return Curves("density", axis, x, heights[0], heights[1], apart, scale)


def _bars(
    x: Floats, data: Floats, sample: Floats, apart: dict[str, tuple[float, float]], scale: Scale
) -> Curves:
    return Curves("bars", Axis(-0.6, x.size - 0.4, None), x, data, sample, apart, scale)


def _label_bars(data: Floats, sample: Floats, scale: Labels) -> Curves:
    """The commonest labels, and the one that is furthest off."""
    count = len(scale.labels) + 1
    ours, theirs = (np.bincount(v.astype(np.int64), None, count) / v.size for v in (data, sample))
    rank = -np.maximum(ours, theirs / 1e9)
    rank[np.argmax(abs(ours - theirs))] = -2
    order = np.argsort(rank, kind="stable")[: np.count_nonzero(ours + theirs)]
    drawn, rest = order[:FEW_VALUES], order[FEW_VALUES:]
    drawn = drawn[np.argsort(-ours[drawn], kind="stable")]
    apart = {f"{rest.size:,} more": (ours[rest].sum(), theirs[rest].sum())} if rest.size else {}
    return _bars(drawn.astype(np.float64), ours[drawn], theirs[drawn], apart, scale)


class Cloud(NamedTuple):
    """Two columns against each other, in a square whose sides run from 0 to 1."""

    axes: list[Axis]
    scales: list[Scale]
    density: Floats  # of the data; its first index is the second column's
    dots: Floats  # shape (2, rows): of the sample, or of MOST_DOTS of its rows
    weights: Floats | None


def scatter(columns: Sequence[tuple[Curves, Floats, Floats]], weights: Floats | None) -> Cloud:
    """From each column's curves, data and sample. What lies off an axis is put at its end."""
    axes = [drawn.axis for drawn, _, _ in columns]
    data = np.array([c.axis.place(x.clip(c.axis.low, c.axis.high)) for c, x, _ in columns])
    dots = np.array([c.axis.place(x.clip(c.axis.low, c.axis.high)) for c, _, x in columns])
    x, y = (data[:, ~np.isnan(data).any(axis=0)] * PIXELS).astype(np.int64).clip(0, PIXELS - 1)
    density = np.bincount(y * PIXELS + x, minlength=PIXELS**2).reshape(PIXELS, PIXELS)
    some = np.random.default_rng(0).permutation(dots.shape[1])[:MOST_DOTS]
    return Cloud(
        axes,
        [drawn.scale for drawn, _, _ in columns],
        density.astype(np.float64),
        dots[:, some],
        None if weights is None else weights[some],
    )


def _tally(ordered: Floats, values: Floats) -> Floats:
    return (ordered.searchsorted(values, "right") - ordered.searchsorted(values)).astype(np.float64)


def _at(ordered: Floats, share: float) -> float:
    return float(ordered[round(share * (ordered.size - 1))])


def _spike(ordered: Floats) -> float | None:
    """A value that towers over all others, as zero does in mass cytometry and in gene counts."""
    candidates = np.unique(ordered[:: ordered.size // 100 + 1])
    counts = np.append(_tally(ordered, candidates), 0)
    second, first = np.sort(np.append(counts, 0))[-2:]
    if SPIKE * ordered.size <= first < ordered.size and first > 2 * second:
        return float(candidates[np.argmax(counts)])
    return None


def _axis_for(data: Floats, sample: Floats, scale: Scale) -> Axis:
    """Linear, unless that crowds the data into one spot and an arcsinh scale does not."""
    ends = [_at(data, share) for share in (TAIL, 1 - TAIL) if data.size]
    ends += [_at(sample, share) for share in (0.02, 0.98) if sample.size > 50]
    if len(set(ends)) < 2 or sample.size <= 50:
        ends += [*sample[:1], *sample[-1:]]
    low, high = min(ends), max(ends)
    if high - low <= (least := max(1e-12 * max(-low, high), 1 / LARGEST)):
        return Axis(low - 1000 * least, high + 1000 * least, None)
    linear = Axis(low, high, None)
    peak = linear.counts(data, 64).max()
    negative, positive = -data[: data.searchsorted(0)][::-1], data[data.searchsorted(0, "right") :]
    fewer, more = sorted([negative, positive], key=len)
    if peak < CROWDED * data.size or not more.size or scale:
        return linear
    # As in the logicle scale, the noise around zero stays linear: else it would split in two.
    cofactor = _at(more, 0.05)
    if fewer.size > TAIL * data.size:
        cofactor = max(min(cofactor, 5 * _at(fewer, 0.9)), _at(fewer, 0.9))
    bent = Axis(low, high, max(cofactor, 1e-12 * max(-low, high)))
    return bent if 1.5 * bent.counts(data, 64).max() < peak else linear


def _with_margins(axis: Axis, data: Floats) -> Axis:
    """Room for a density to fall off, except at zero and at a tied extreme, where it just ends."""
    ends = np.array([axis.low, axis.high])
    ends = np.arcsinh(ends / axis.cofactor) if axis.cofactor else ends
    ends += np.array([-0.06, 0.06]) * np.ptp(ends)
    low, high = (axis.cofactor * np.sinh(ends) if axis.cofactor else ends).tolist()
    if data.size > 1:
        low = min(axis.low, data[0]) if data[0] == data[1] >= low else low
        high = max(axis.high, data[-1]) if data[-1] == data[-2] <= high else high
    low, high = max(low, 0) if axis.low >= 0 else low, min(high, 0) if axis.high <= 0 else high
    return Axis(float(low), float(high), axis.cofactor)
