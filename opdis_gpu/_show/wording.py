"""Names, numbers and tables as the summaries, the plots and the report print them."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeAlias

from .._core.errors import listed as listed
from .._judge.marginal import Measure
from .._table import Table

Markers: TypeAlias = Mapping[Hashable, str]  # an FCS channel's marker, by the channel's name
Count: TypeAlias = tuple[Hashable, int, int]  # a class's label, its rows, and its sampled rows

CLASS_HEADER: tuple[str, ...] = ("Class", "Rows", "Share", "Sampled", "Share")
LISTED = 20  # classes or columns that a summary names one by one
AIMS = {"marginal": "each column", "joint": "the columns alone and together"}


def shown(text: str) -> str:
    """Control characters in a file must not reach the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def markers_of(table: Table) -> Markers:
    return {name: alias for alias, name in table.aliases.items()}


def column_name(name: Hashable, markers: Markers | None = None) -> str:
    if isinstance(name, int):
        return f"Column {name}"
    marker = (markers or {}).get(name)
    return shown(f"{name} [{marker}]" if marker else str(name)) or "(no name)"


def class_name(label: Hashable) -> str:
    if isinstance(label, tuple):
        return "/".join(map(class_name, label))
    return "(no label)" if label is None else shown(str(label))


def label_text(label: Hashable) -> str:
    """As `per_class` takes a label from a command line: T cell/day 1, or NA for none."""
    if isinstance(label, tuple):
        return "/".join(map(label_text, label))
    return "NA" if label is None else str(label)


def counted(count: int, noun: str) -> str:
    plural = "es" if noun.endswith("s") else "s"
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}{plural}"


def share_of(size: int, rows: int) -> str:
    return f"{size:,} of {counted(rows, 'row')} ({percent(size / rows)})"


def between(counts: Iterable[int], noun: str) -> str:
    counts = list(counts)
    least, most = min(counts), max(counts)
    return counted(most, noun) if least == most else f"{least:,} to {counted(most, noun)}"


def distinct(values: Iterable[object]) -> str:
    return ", ".join(dict.fromkeys(map(str, values)))


def figure(value: float, digits: int = 3) -> str:
    """A distance is infinite when a sample has no value in a column."""
    if not math.isfinite(value):
        return "no values"
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.0f}" if 1000 <= rounded < 1e12 else f"{rounded:g}"


def percent(share: float) -> str:
    return figure(100 * share) + "%"


def points(gap: float) -> str:
    return figure(100 * gap, 2)


def duration(seconds: float) -> str:
    return f"{seconds:,.{0 if seconds >= 10 else 2}f} s"


def is_closer(measure: Measure) -> bool:
    """By more than the rounding of what is shown."""
    return 1.05 * measure.subset < measure.random


def verdict(measure: Measure, alike: float = 1.05) -> str:
    """Words for a distance beside a random sample's. Within a factor of `alike`, it is the same."""
    low, high = sorted(measure)
    if high <= alike * low or high < 1e-9:
        return "like a random sample"
    side = "closer" if measure.subset < measure.random else "further"
    return f"{figure(high / low, 2)} times {side}" if high < 1e5 * low else f"far {side}"


def share_rows(counts: Sequence[Count], most: int) -> list[list[str]]:
    """The first `most` rows of a table under CLASS_HEADER."""
    rows, size = sum(count[1] for count in counts), sum(count[2] for count in counts)
    return [
        [class_name(label), f"{n:,}", percent(n / rows), f"{m:,}", percent(m / size)]
        for label, n, m in counts[:most]
    ]


def aligned(header: Sequence[str], rows: Sequence[Sequence[str]], total: int = 0) -> list[str]:
    """Lines of text. `total` counts the rows before they were cut short."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [
        "  ".join([label.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])])
        for label, *numbers in (header, *rows)
    ]
    return [*lines, f"and {total - len(rows):,} more"] if total > len(rows) else lines
