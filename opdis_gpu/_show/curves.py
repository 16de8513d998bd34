"""A column of the data and of a sample, as two curves on an axis that suits the column."""

from typing import Any, Literal, NamedTuple

import numpy as np

from .._core.arrays import Floats, Ints
from .scales import Scale

POINTS = 160
DENSITY_FROM = 100  # rows; a smaller sample's density is mostly noise
WEIGHTED_ROWS = 10**5  # weighted rows are drawn as at least so many, repeated by weight
TAIL = 0.001  # the share at each end that may lie off the axis
FEW_VALUES = 12  # a column with no more distinct values gets a bar for each
MOST_LABELS = 8  # of a category, that get a bar
SPIKE = 0.15  # one value with this share would flatten the rest of a density
CROWDED = 0.12  # with this share in a 64th of a linear axis, another scale is tried
LARGEST = 1e150  # values beyond it are counted, not drawn, so that nothing overflows


class Axis(NamedTuple):
    """A range of values, on a linear scale or on an arcsinh scale."""

    low: float
    high: float
    cofactor: float | None = None  # of the arcsinh scale

    def _bent(self, values: Any) -> Any:
        return np.arcsinh(values / self.cofactor) if self.cofactor else values

    def place(self, values: Any) -> Any:
        """Where values lie, from 0 at the axis's low end to 1 at its high end."""
        low = self._bent(self.low)
        return (self._bent(values) - low) / (self._bent(self.high) - low)

    def spaced(self, count: int) -> Floats:
        """Values at equal steps along the axis."""
        steps = np.linspace(self._bent(self.low), self._bent(self.high), count)
        return self.cofactor * np.sinh(steps) if self.cofactor else steps

    def counts(self, ordered: Floats, bins: int) -> Floats:
        """The histogram of sorted values, in equal bins along the axis."""
        edges = self.spaced(bins + 1)
        edges[[0, -1]] = self.low, np.nextafter(self.high, np.inf)
        return np.diff(ordered.searchsorted(edges)).clip(min=0).astype(np.float64)


class Curves(NamedTuple):
    """The heights of the data and of the sample at each `x`."""

    kind: Literal["density", "cumulative", "bars"]
    axis: Axis
    x: Floats
    data: Floats
    sample: Floats
    hidden: dict[str, list[float]]  # the data's and the sample's share of what is not drawn
    scale: Scale


def repeats(weights: Floats) -> Ints:
    """Repeat each position in proportion to its weight. Weights of 0 and 1 give each 1 once."""
    total = int(np.count_nonzero(weights))
    if weights.sum() < total * weights.max():
        total = max(total, WEIGHTED_ROWS)
    ends = (np.cumsum(weights) * (total / weights.sum())).round().astype(np.int64)
    return np.repeat(np.arange(ends.size), np.diff(ends, prepend=0))


def curves(data: Floats, sample: Floats, scale: Scale, weights: Floats | None = None) -> Curves:
    """Choose how to draw a column. Shares are of present values, and the missing one of all."""
    from scipy.ndimage import gaussian_filter1d

    size, hidden = sample.size, {}
    if weights is not None:
        order = np.argsort(sample)
        sample = sample[order][repeats(weights[order])]
    if np.isnan(data).any():
        hidden["missing"] = [np.isnan(values).mean() for values in (data, sample)]
    both = [np.sort(values[~np.isnan(values)]) for values in (data, sample)]
    sizes, drawn = np.maximum([values.size for values in both], 1), both

    def hide(name: str, kept: list[Floats]) -> list[Floats]:
        if any(counts := [a.size - b.size for a, b in zip(drawn, kept, strict=True)]):
            hidden[name] = (counts / sizes).tolist()
        return kept

    def result(kind: Any, axis: Axis, x: Floats, counts: list[Any]) -> Curves:
        return Curves(kind, axis, x, counts[0] / sizes[0], counts[1] / sizes[1], hidden, scale)

    drawn = hide("huge or infinite", [values[abs(values) <= LARGEST] for values in drawn])
    common = np.unique(drawn[0][:: drawn[0].size // 100 + 1])  # which has every value of 1% or more
    if scale.kind == "label" or common.size <= FEW_VALUES:
        x = np.union1d(*drawn)
        if scale.kind == "label" and (rest := x.size - MOST_LABELS) > 0:
            # Labels are numbered by falling count. Draw the commonest, and the one furthest off.
            errors = abs(_tally(drawn[0], x) / sizes[0] - _tally(drawn[1], x) / sizes[1])
            x = np.append(x[: MOST_LABELS - 1], x[max(MOST_LABELS - 1, errors.argmax())])
            hide(f"{rest:,} more", [values[np.isin(values, x)] for values in drawn])
        if x.size <= FEW_VALUES:
            return result("bars", Axis(0, 1), x, [_tally(v, x) for v in drawn])

    if size < DENSITY_FROM:
        axis = _axis_for(drawn[0], drawn[1], scale)
        steps = np.append(drawn[1], np.nextafter(drawn[1], -np.inf))  # their tops and their feet
        x = np.union1d(axis.spaced(POINTS), steps.clip(axis.low, axis.high))
        return result("cumulative", axis, x, [values.searchsorted(x, "right") for values in both])

    # One value may tower over all others, as zero does in mass cytometry.
    ties = np.append(_tally(drawn[0], common), [0, 0])
    if max(SPIKE * drawn[0].size, 2 * np.sort(ties)[-2]) < ties.max() < drawn[0].size:
        spike = common[ties.argmax()]
        drawn = hide(f"at {scale.text(spike)}", [values[values != spike] for values in drawn])
    axis = _axis_for(drawn[0], drawn[1], scale)
    counts = [axis.counts(values, POINTS) for values in drawn]
    # Both get the smoothing that the sample needs, so that only their differences show. This is
    # Silverman's rule, in bins, with a cap that keeps the modes of a mixture apart.
    quartiles = np.cumsum(counts[0]).searchsorted(np.array([0.25, 0.75]) * counts[0].sum())
    spread = min(float(np.ptp(quartiles)) / 1.34, POINTS / 8)
    width = max(1.5, 0.9 * spread * max(size * drawn[1].size / sample.size, 1) ** -0.2)
    x = axis.spaced(2 * POINTS + 1)[1::2]
    return result("density", axis, x, [gaussian_filter1d(each, width) for each in counts])


def _tally(ordered: Floats, values: Floats) -> Ints:
    """Count each of the values among sorted ones."""
    return ordered.searchsorted(values, "right") - ordered.searchsorted(values)


def _at(ordered: Floats, share: float) -> float:
    return float(ordered[round(share * (ordered.size - 1))])


def _axis_for(data: Floats, sample: Floats, scale: Scale) -> Axis:
    """Choose an axis: linear, unless that crowds the data into one spot and arcsinh does not."""
    ends = [_at(data, share) for share in (TAIL, 1 - TAIL) if data.size]
    tail = 0.02 if sample.size > 50 and len({*ends}) > 1 else 0
    ends += [_at(sample, share) for share in (tail, 1 - tail) if sample.size]
    low, high = min(ends), max(ends)
    if high - low <= (least := max(1e-12 * max(-low, high), 1 / LARGEST)):
        return Axis(low - 1000 * least, high + 1000 * least)
    linear = Axis(low, high)
    peak = linear.counts(data, 64).max()
    fewer, more = sorted([-data[data < 0][::-1], data[data > 0]], key=len)
    if peak < CROWDED * data.size or not more.size or scale.kind != "number":
        return linear
    # As in the logicle scale, the noise around zero stays linear: else it would split in two.
    noise = _at(fewer, 0.9) if fewer.size > TAIL * data.size else 0
    bent = Axis(low, high, max(min(_at(more, 0.05), 5 * noise or np.inf), noise, least))
    return bent if 1.5 * bent.counts(data, 64).max() < peak else linear
