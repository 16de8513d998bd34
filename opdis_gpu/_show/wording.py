"""Names, numbers and tables as the summaries, the plots and the report print them."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import TypeAlias

from .._core.errors import listed as listed

Markers: TypeAlias = Mapping[str, str]  # an FCS channel's marker, by the channel's name
Count: TypeAlias = tuple[Hashable, int, int]  # a class's label, its rows, and its sampled rows

CLASS_HEADER: tuple[str, ...] = ("Class", "Rows", "Share", "Sampled", "Share")
LISTED = 20  # classes or columns that a summary names one by one


def shown(text: str) -> str:
    """Control characters in a file must not reach the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def column_name(name: Hashable, markers: Markers | None = None) -> str:
    if isinstance(name, int):
        return f"Column {name}"
    marker = (markers or {}).get(str(name))
    return shown(f"{name} [{marker}]" if marker else str(name)) or "(no name)"


def class_name(label: Hashable) -> str:
    if isinstance(label, tuple):
        return "/".join(map(class_name, label))
    return "(no label)" if label is None else shown(str(label))


def counted(count: int, noun: str) -> str:
    plural = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{plural * (count != 1)}"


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


def verdict(score: tuple[float, float]) -> str:
    """Words for a score beside the median score of plain random samples."""
    ours, random = score
    if math.isinf(random):
        return "most random samples have no value in some column"
    if max(score) <= 1.05 * min(score):
        return "about the median random sample's score"
    if min(score) == 0:
        return "an exact match" if random else "most random samples match exactly"
    side = "smaller" if ours < random else "larger"
    return f"a score {figure(max(score) / min(score), 2)} times {side} than the median random one"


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
    return [
        "  ".join([label.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])])
        for label, *numbers in (header, *rows)
    ] + [f"and {total - len(rows):,} more"] * (total > len(rows))
