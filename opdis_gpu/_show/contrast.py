"""A comparison in words, for the command and for the report."""

from .._judge.comparison import Comparison
from .._judge.marginal import Measure
from .wording import (
    CLASS_HEADER,
    LISTED,
    aligned,
    column_name,
    figure,
    listed,
    points,
    share_of,
    share_rows,
    shown,
    verdict,
)

COLUMN_HEADER = "Column, worst first", "A²", "Random A²", "Gap", "Random gap"
LABELS = "For labels, A² comes from their shares, and the gap is the largest error in a share."
ALIKE = 1.5  # random samples differ by this factor among themselves, so less says little
UNEVEN = 0.2  # a tenth of the subset would have to change class


def text(comparison: Comparison) -> str:
    classes, rows = comparison.classes, overall(comparison)
    header, *lines = aligned(("", "Subset", "Random"), [row[:3] for row in rows])
    parts = [
        [
            f"A subset of {share_of(comparison.size, comparison.rows)}, beside the "
            f"median of {comparison.random_samples} random samples of that size.",
            "Smaller is closer to the data.",
        ],
        [header, *(f"{line}  {row[3]}" for line, row in zip(lines, rows, strict=True))],
        aligned(COLUMN_HEADER, by_column(comparison)[:LISTED], len(comparison.columns)),
        aligned(CLASS_HEADER, share_rows(classes, LISTED), len(classes)) if classes else [],
        notes(comparison),
    ]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def measures(comparison: Comparison) -> list[tuple[str, Measure, int]]:
    """Each with its title, and the factor that it is shown times."""
    estimated = "" if comparison.energy_error is None else ", estimated"
    every = [
        ("Shape of the worst column (A²)", comparison.worst_ad, 1),
        ("Largest gap (KS, percentage points)", comparison.worst_ks, 100),
        (f"All columns together (energy × 1000{estimated})", comparison.energy, 1000),
        ("Largest error in a correlation", comparison.correlation, 1),
    ]
    return [(title, measure, times) for title, measure, times in every if measure]


def overall(comparison: Comparison) -> list[list[str]]:
    return [
        [title, *(figure(times * x) for x in measure), verdict(measure, ALIKE)]
        for title, measure, times in measures(comparison)
    ]


def by_column(comparison: Comparison) -> list[list[str]]:
    entries = zip(comparison.columns, comparison.ad, comparison.ks, strict=True)
    return [
        [column_name(name, comparison.markers), *map(figure, ad), *map(points, ks)]
        for name, ad, ks in sorted(entries, key=lambda entry: -entry[1].subset)
    ]


def notes(comparison: Comparison) -> list[str]:
    said = []
    if comparison.correlation and comparison.correlation.subset and comparison.correlation_pair:
        first, second = (
            column_name(name, comparison.markers) for name in comparison.correlation_pair
        )
        said.append(f"The correlation that is furthest off is that of {first} with {second}.")
    if comparison.classes:
        said.append("The random samples take as many rows from each class as the subset has.")
    shares = ((n / comparison.rows, m / comparison.size) for _, n, m in comparison.classes)
    if sum(abs(data - subset) for data, subset in shares) > UNEVEN:
        said.append(
            "The subset's class shares are far from the data's, and that outweighs all else here. "
            "To judge it within the classes, compare one class at a time."
        )
    if comparison.energy_error is not None:
        said.append(
            "The energy distance is estimated from random projections, with a standard error "
            f"of {figure(1000 * comparison.energy_error, 2)} in the subset's figure."
        )
    if comparison.joint_columns < len(comparison.columns):
        said.append(
            f"Energy and correlations cover {comparison.joint_columns:,} of the "
            f"{len(comparison.columns):,} columns, chosen at random."
        )
    if comparison._labels:
        said.append(LABELS)
    if skipped := comparison.skipped.items():
        names = [f"{column_name(name, comparison.markers)} ({shown(why)})" for name, why in skipped]
        said.append(f"Not compared: {listed(names)}")
    return said
