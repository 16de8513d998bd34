"""A comparison in words, for the command and for the report."""

import textwrap
from collections.abc import Iterator

from .._judge.accuracy import Measure, random_rows
from .._judge.comparison import Comparison
from .records import Part, Record, RunRecord, Totals
from .summary import columns
from .tables import column_table, tables
from .wording import (
    LISTED,
    Listing,
    approximately,
    column_name,
    figure,
    markers_of,
    share_of,
    shown,
)

GAP = (
    "A gap is the largest error in the share of rows that lie below some value, or that have some "
    "label, in percentage points."
)
ALIKE = 2 / 3, 2  # random samples often lie between these multiples of their median
UNEVEN = 0.2  # a tenth of the subset would have to change class


def record_of_comparison(comparison: Comparison) -> Record:
    """Describe a comparison as a sample is described, so that it shares its tables and figure."""
    totals: Totals = {None: comparison.classes} if comparison.classes else {}
    return Record(
        "subset",
        comparison.rows,
        [Part(None, comparison.size, totals)],
        markers_of(comparison._table),
        comparison._accuracy,
        skipped=comparison.skipped,
    )


def comparison_text(comparison: Comparison) -> str:
    """The summary of a comparison."""
    record = record_of_comparison(comparison)
    rest = map(": ".join, [*columns([record])][1:])
    parts = [
        opening(comparison),
        measures(comparison, with_ad=False),
        column_table(record, LISTED),
        *tables(RunRecord(record), LISTED),
        "\n".join(textwrap.fill(said, 100) for said in [GAP, *remarks(comparison, record), *rest]),
    ]
    return "\n\n".join(map(str, filter(None, parts)))


def opening(comparison: Comparison) -> str:
    """Say what was compared, and what with."""
    size, rows, count = comparison.size, comparison.rows, comparison.random_samples
    if comparison.independent:
        return (
            f"A table of {size:,} rows that is no subset of the data's {rows:,}, beside the median "
            f"of {count} figures\nfor two independent samples. Smaller is closer to the data."
        )
    return (
        f"A subset of {share_of(size, rows)}, beside the median of {count} random samples of "
        "that size.\nSmaller is closer to the data."
    )


def _is_uneven(comparison: Comparison) -> bool:
    """Whether the subset's class shares are far from the data's."""
    errors = (abs(n / comparison.rows - m / comparison.size) for _, n, m in comparison.classes)
    return sum(errors) > UNEVEN


def measures(comparison: Comparison, with_ad: bool = True) -> Listing:
    """List the measures, each with a verdict."""

    def verdict(measure: Measure, power: int) -> str:
        own, random = measure
        if ALIKE[0] * random <= own <= ALIKE[1] * random + 1e-9:
            return "like a random sample"
        # More random rows would not make up for class shares that are wrong.
        scales = not (comparison.independent or _is_uneven(comparison))
        if worth := scales and random_rows(measure, power, comparison.size, comparison.rows):
            return f"as close as {approximately(worth)} random rows"
        return f"{'closer' if own < random else 'further'} than a random sample"

    every = [  # with the factor that each is shown times, and the power that makes it a square
        ("Largest gap in a column", comparison.worst_ks, 100, 2),
        ("Shape of the worst column (A²)", comparison.worst_ad if with_ad else None, 1, 1),
        ("All columns together (energy × 1000)", comparison.energy, 1000, 1),
        ("Largest error in a correlation", comparison.correlation, 1, 2),
    ]
    rows = [
        [title, *(figure(times * x) for x in measure), verdict(measure, power)]
        for title, measure, times, power in every
        if measure
    ]
    return Listing(["", "Subset", "Random", "The subset is"], rows)


def remarks(comparison: Comparison, record: Record) -> Iterator[str]:
    """Say what else a reader of the figures should know."""
    if comparison.correlation_pair:
        first, second = (column_name(name, record.markers) for name in comparison.correlation_pair)
        yield f"The correlation that is furthest off is that of {first} with {second}."
    if comparison.classes:
        yield "The random samples take as many rows from each class as the subset has."
    if _is_uneven(comparison):
        yield (
            "The subset's class shares are far from the data's, and that outweighs all else here. "
            "To judge it within the classes, compare one class at a time."
        )
    if comparison.energy_error is not None:
        yield (
            "The energy distance is estimated from random projections, with a standard error "
            f"of {figure(1000 * comparison.energy_error, 2)} in the subset's figure."
        )
    if comparison.joint_columns < len(comparison.columns):
        yield (
            f"Energy and correlations cover {comparison.joint_columns:,} of the "
            f"{len(comparison.columns):,} columns, chosen at random."
        )
    yield from map(shown, comparison.notes)
