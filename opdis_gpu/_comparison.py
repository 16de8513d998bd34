"""What `compare` found: the same facts for people and for scripts."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ._core.arrays import Floats
from ._result import ClassCount

LISTED = 20  # classes or columns that the text names one by one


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

    def __str__(self) -> str:
        share = f"{100 * self.size / self.rows:.3g}%"
        parts = [
            [
                f"A subset of {self.size:,} of {self.rows:,} rows ({share}), beside the median of "
                f"{self.random_samples} random samples of that size.",
                "Smaller is closer to the data.",
            ],
            self._overall(),
            self._by_column(),
            self._by_class(),
            self._notes(),
        ]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    __repr__ = __str__

    def _overall(self) -> list[str]:
        estimated = "" if self.energy_error is None else ", estimated"
        measures = [
            ("Shape of the worst column (A²)", self.worst_ad, 1),
            ("Largest gap at any threshold (KS, % points)", self.worst_ks, 100),
            (f"All columns together (energy × 1000{estimated})", self.energy, 1000),
            ("Largest error in a correlation", self.correlation, 1),
        ]
        rows = [(title, *_figures(m, times), _verdict(m)) for title, m, times in measures if m]
        verdicts = ["", *(row[3] for row in rows)]
        lines = _aligned([("", "Subset", "Random"), *(row[:3] for row in rows)])
        return [f"{line}  {words}".rstrip() for line, words in zip(lines, verdicts, strict=True)]

    def _by_column(self) -> list[str]:
        order = sorted(range(len(self.columns)), key=lambda i: -self.ad[i].subset)
        rows = [
            (_shown(self.columns[i]), *_figures(self.ad[i], 1), *_figures(self.ks[i], 100))
            for i in order[:LISTED]
        ]
        header = ("Column, worst first", "A²", "Random", "KS, % points", "Random")
        return _aligned([header, *rows]) + _more(len(order), "columns")

    def _by_class(self) -> list[str]:
        if not self.classes:
            return []
        rows = [
            (
                "(no label)" if label is None else _shown(label),
                f"{rows:,}",
                f"{100 * rows / self.rows:.3g}%",
                f"{sampled:,}",
                f"{100 * sampled / self.size:.3g}%",
            )
            for label, rows, sampled in self.classes[:LISTED]
        ]
        header = ("Class", "Rows", "Share", "Subset", "Share")
        return _aligned([header, *rows]) + _more(len(self.classes), "classes")

    def _notes(self) -> list[str]:
        notes = []
        if self.correlation and self.correlation.subset and self.correlation_pair:
            first, second = map(_shown, self.correlation_pair)
            notes.append(f"The correlation that is furthest off is that of {first} with {second}.")
        if self.classes:
            notes.append("The random samples take as many rows from each class as the subset has.")
        if self.energy_error is not None:
            notes.append(
                "The energy distance is estimated from random projections, with a standard error "
                f"of {1000 * self.energy_error:.2g} in the subset's figure."
            )
        if self.joint_columns < len(self.columns):
            notes.append(
                f"Energy and correlations cover {self.joint_columns:,} of the "
                f"{len(self.columns):,} columns, chosen at random."
            )
        if self.skipped:
            named = [f"{_shown(name)} ({why})" for name, why in [*self.skipped.items()][:LISTED]]
            notes.append("Not compared: " + ", ".join(named + _more(len(self.skipped), "columns")))
        return notes


def _plain(measure: Measure) -> dict[str, Any]:
    return {key: x if math.isfinite(x) else None for key, x in measure._asdict().items()}


def _figures(measure: Measure, times: int) -> list[str]:
    return [f"{float(f'{times * x:.3g}'):g}" if math.isfinite(x) else "no values" for x in measure]


def _verdict(measure: Measure) -> str:
    """Random samples differ by a factor of 1.5 among themselves, so less than that says little."""
    low, high = sorted(measure)
    if high <= 1.5 * low or high < 1e-9:
        return "like a random sample"
    side = "closer" if measure.subset < measure.random else "further"
    return f"{float(f'{high / low:.2g}'):g} times {side}" if high < 1e5 * low else f"far {side}"


def _aligned(table: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join([label.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])])
        for label, *numbers in table
    ]


def _more(count: int, things: str) -> list[str]:
    return [f"and {count - LISTED:,} more {things}"] * (count > LISTED)


def _shown(name: Hashable) -> str:
    """Control characters in a file must not reach the terminal."""
    return (str(name) or "(no name)") if str(name).isprintable() else ascii(name)
