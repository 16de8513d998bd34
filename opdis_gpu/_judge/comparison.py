"""What `compare` found: the same facts for people and for scripts."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from .._core.arrays import Ints
from .._run.result import ClassCount
from .._table import Table
from .._table.alignment import ReadColumn
from .accuracy import Accuracy, Measure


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
        The largest error in a Pearson correlation, among the columns of numbers in which the
        subset has values; None with fewer than two. `correlation_pair` names the two columns.
    joint_columns : int
        How many columns `energy` and `correlation` cover: all, unless the table is very wide.
    classes : tuple of ClassCount
        The rows of each class in the data and in the subset; empty if either has no labels.
    random_samples : int
        How many random samples the medians are taken over.
    independent : bool
        Whether `compare_tables` found that the subset's rows are not rows of the data. The random
        figures are then those of two independent samples of one population.
    notes : tuple of str
        What else the summary says about the compared columns.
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
    independent: bool
    notes: tuple[str, ...]
    # For the report: the figures in full, and the compared columns with the subset's rows in them.
    _accuracy: Accuracy
    _table: Table
    _read: ReadColumn
    _rows: Ints

    def facts(self) -> dict[str, Any]:
        """Return everything, ready for JSON: names are text, and an infinite distance is None."""
        from .._show.facts import comparison_facts

        return comparison_facts(self)

    def __repr__(self) -> str:
        from .._show.contrast import comparison_text

        return comparison_text(self)
