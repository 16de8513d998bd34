"""What `compare` found: the same facts for people and for scripts."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._core.arrays import Floats
from .._run.result import ClassCount
from .._table import Table
from .marginal import Measure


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
        `.subset` and `.random`. Infinite for a sample with no value in the column. For
        categories they come from the labels' shares, and `ks` is the largest error in one.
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
    _data: Table = field(kw_only=True)
    _positions: Sequence[int] = field(kw_only=True)  # of `columns` in it
    _labels: Mapping[int, Sequence[Hashable]] = field(kw_only=True)
    _values: Callable[[int], tuple[Floats, Floats]] = field(kw_only=True)

    def values(self, i: int) -> tuple[Floats, Floats]:
        """The data's and the subset's values in `columns[i]`. NaN means missing."""
        return self._values(i)

    def labels(self, i: int) -> Sequence[Hashable] | None:
        """For categories, what the `values` 0, 1, 2 stand for. One more is a foreign label."""
        return self._labels.get(i)

    @property
    def markers(self) -> dict[Hashable, str]:
        """Each FCS channel's marker."""
        return {name: alias for alias, name in self._data.aliases.items()}

    def facts(self) -> dict[str, Any]:
        """Everything, ready for JSON: names are text, and an infinite distance is None."""
        correlation = None
        if self.correlation and self.correlation_pair:
            correlation = self.correlation.facts() | {"columns": [*map(str, self.correlation_pair)]}
        return {
            "rows": self.rows,
            "size": self.size,
            "classes": [
                count._asdict() | {"label": None if count.label is None else str(count.label)}
                for count in self.classes
            ],
            "columns": [
                {"name": str(name), "ad": ad.facts(), "ks": ks.facts()}
                for name, ad, ks in zip(self.columns, self.ad, self.ks, strict=True)
            ],
            "skipped": {str(name): why for name, why in self.skipped.items()},
            "worst_ad": self.worst_ad.facts(),
            "worst_ks": self.worst_ks.facts(),
            "energy": self.energy.facts()
            | {"estimated": self.energy_error is not None, "standard_error": self.energy_error},
            "correlation": correlation,
            "joint_columns": self.joint_columns,
            "random_samples": self.random_samples,
        }

    def __repr__(self) -> str:
        from .._show.contrast import text

        return text(self)
