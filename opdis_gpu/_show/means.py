"""Each part's mean of each column, and how far the parts differ: the first table of a study."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._core.arrays import Floats, Ints
from .._run.selection import Selection
from .._table.alignment import as_floats
from .scales import Scale, scale_of
from .wording import figure, percent


class Means(NamedTuple):
    """The means of one column, or the shares of one of its labels. Missing values do not count."""

    name: Hashable
    scale: Scale
    label: str  # " = female", or empty for a column that has no labels
    whole: float
    deviation: float  # the standard deviation of all rows
    parts: Floats  # NaN for a part that has no value
    # In standard deviations: each part's distance from the whole, and the largest between two.
    differences: Floats
    largest: float

    def text(self, value: float) -> str:
        """Spell a mean, to about a hundredth of the standard deviation."""
        if self.label:
            return percent(value)
        if np.isnan(value) or not 1e-4 < self.deviation < 1e12:
            return figure(value)
        if self.scale.kind != "number":
            return self.scale.text(value, self.deviation / 20)
        return f"{value:z,.{max(0, 2 - int(np.log10(self.deviation) // 1))}f}"


def means_of(split: Selection, columns: Sequence[int]) -> Iterator[Means]:
    """Find the means of a split's parts in some of the compared columns."""
    table, count = split.compared, len(split.subsets)
    part = np.empty(table.n_rows, np.intp)
    for k, subset in enumerate(split.subsets):
        part[subset.rows] = k
    table.expect(columns)
    for j in columns:
        values, labels = as_floats(table, j)
        scale, own = scale_of(split.source, j, labels), part
        if not (present := np.isfinite(values)).all():
            values, own = values[present], part[present]
        if values.size:
            for label, whole, deviation, parts in _figures(values, own, count, scale):
                apart = (parts - whole) / (deviation or 1)
                largest = float(np.fmax.reduce(apart) - np.fmin.reduce(apart))
                yield Means(table.names[j], scale, label, whole, deviation, parts, apart, largest)


def _figures(
    values: Floats, part: Ints, count: int, scale: Scale
) -> Iterator[tuple[str, float, float, Floats]]:
    """Yield the label, mean, deviation and parts' means of a column, or of each of its labels."""
    sizes = np.bincount(part, minlength=count)
    sizes = np.where(sizes, sizes, np.nan)
    if not scale.labels:
        unit = abs(values).max() or 1  # in which nothing overflows
        values = values / unit
        means = np.bincount(part, values, count) / sizes
        yield "", unit * values.mean(), unit * values.std(), unit * means
        return
    cells = np.bincount(values.astype(np.intp) * count + part, minlength=len(scale.labels) * count)
    for code, rows in enumerate(cells.reshape(-1, count)):
        if share := rows.sum() / values.size:
            yield f" = {scale.text(code)}", share, (share * (1 - share)) ** 0.5, rows / sizes
