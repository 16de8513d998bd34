"""What `compare` found: the same facts for people and for scripts."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._core.arrays import Floats
from .._run.result import ClassCount


class Measure(NamedTuple):
    """A distance from the data: the subset's, and the median over plain random samples."""

    subset: float
    random: float


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """How far a subset is from the data. Print it for a summary. Smaller is closer throughout.

    Attributes
    ----------
    rows, size : int
        The row counts of the data and of the subset.
    columns : tuple
        The names of the compared columns. `skipped` gives the reason for each of the others.
    ad, ks : tuple of Measure
        For each column, the one-sample Anderson-Darling A² and Kolmogorov-Smirnov's D, each as
        `.subset` and `.random`. Infinite for a sample with no value in the column.
    worst_ad, worst_ks : Measure
        The largest over the columns.
    energy : Measure
        The energy distance on z-scored columns.
    energy_error : float or None
        The standard error of `energy.subset` if it is an estimate, and None if it is exact.
    correlation : Measure or None
        The largest error in a Pearson correlation; None with one column. `correlation_pair` names
        the two columns where the subset has it.
    joint_columns : int
        How many columns `energy` and `correlation` cover: all, unless the table is very wide.
    classes : tuple of ClassCount
        The rows of each class in the data and in the subset; empty if either has no labels.
    random_samples : int
        How many random samples the medians are taken over.
    """

    rows: int
    size: int
    columns: tuple[Hashable, ...]
    skipped: dict[Hashable, str]
    ad: tuple[Measure, ...]
    ks: tuple[Measure, ...]
    worst_ad: Measure
    worst_ks: Measure
    energy: Measure
    energy_error: float | None
    correlation: Measure | None
    correlation_pair: tuple[Hashable, Hashable] | None
    joint_columns: int
    classes: tuple[ClassCount, ...]
    random_samples: int
    _values: Callable[[int], tuple[Floats, Floats]] = field(kw_only=True)

    def values(self, i: int) -> tuple[Floats, Floats]:
        """The data's and the subset's values in `columns[i]`. NaN means missing."""
        return self._values(i)

    def facts(self) -> dict[str, Any]:
        """Everything, ready for JSON: names are text, and an infinite distance is None."""
        correlation = None
        if self.correlation and self.correlation_pair:
            correlation = _plain(self.correlation) | {"columns": [*map(str, self.correlation_pair)]}
        return {
            "rows": self.rows,
            "size": self.size,
            "classes": [
                count._asdict() | {"label": None if count.label is None else str(count.label)}
                for count in self.classes
            ],
            "columns": [
                {"name": str(name), "ad": _plain(ad), "ks": _plain(ks)}
                for name, ad, ks in zip(self.columns, self.ad, self.ks, strict=True)
            ],
            "skipped": {str(name): why for name, why in self.skipped.items()},
            "worst_ad": _plain(self.worst_ad),
            "worst_ks": _plain(self.worst_ks),
            "energy": _plain(self.energy)
            | {"estimated": self.energy_error is not None, "standard_error": self.energy_error},
            "correlation": correlation,
            "joint_columns": self.joint_columns,
            "random_samples": self.random_samples,
        }

    def __repr__(self) -> str:
        from .._show.contrast import text

        return text(self)


def _plain(measure: Measure) -> dict[str, Any]:
    return {key: x if math.isfinite(x) else None for key, x in measure._asdict().items()}
