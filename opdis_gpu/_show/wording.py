"""Names, numbers and tables as the summaries, the plots and the report print them."""

import math
from collections.abc import Hashable, Iterable, Mapping
from operator import add
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from .._core.messages import listed as listed
from .._table import Table

Markers: TypeAlias = Mapping[Hashable, str]  # by column: an FCS marker, or a name such as X_pca_1

LISTED = 20  # classes or columns that a summary names one by one


def shown(text: str) -> str:
    """Escape control characters, which must not reach the terminal from a file."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def markers_of(table: Table) -> Markers:
    return {name: alias for alias, name in table.aliases.items()}


def column_name(name: Hashable, markers: Markers | None = None) -> str:
    marker = (markers or {}).get(name)
    if isinstance(name, int):
        return shown(marker or f"Column {name}")
    return shown(f"{name} [{marker}]" if marker else str(name)) or "(no name)"


def class_name(label: Hashable) -> str:
    if isinstance(label, tuple):
        return "/".join(map(class_name, label))
    return "(no label)" if label is None else shown(str(label))


def counted(count: int, noun: str) -> str:
    plural = "es" if noun.endswith("s") else "s"
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}{plural}"


def share_of(size: int, rows: int) -> str:
    return f"{size:,} of {counted(rows, 'row')} ({percent(size / rows)})"


def between(counts: Iterable[int], noun: str) -> str:
    counts = list(counts)
    least, most = min(counts), max(counts)
    return counted(most, noun) if least == most else f"{least:,} to {counted(most, noun)}"


def figure(value: float, digits: int = 3) -> str:
    """Round to significant digits. A distance is infinite if a sample has no value in a column."""
    if not math.isfinite(value):
        return "no values"
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.0f}" if 1000 <= rounded < 1e12 else f"{rounded:g}"


def percent(share: float) -> str:
    return figure(100 * share) + "%"


def points(gap: float) -> str:
    return figure(100 * gap, 2)


def approximately(count: float) -> str:
    return f"about {figure(math.ceil(count), 2)}"


def by_note(about: Iterable[tuple[Any, str]]) -> list[str]:
    """Give each note once, after the names of the files that it is about."""
    names: dict[str, dict[str, None]] = {}
    for path, note in about:
        names.setdefault(note, {})[Path(path).name] = None
    return [f"{listed([*own], 3)}: {note}" for note, own in names.items()]


class Listing(NamedTuple):
    """A table for people to read."""

    header: list[str]
    rows: list[list[str]]
    total: int = 0  # its rows before they were cut short

    def __str__(self) -> str:
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        lines = [
            "  ".join([label.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])])
            for label, *numbers in (self.header, *self.rows)
        ]
        return "\n".join([*lines, *self.more()])

    def widened(self, header: list[str], cells: Iterable[list[str]]) -> "Listing":
        """The same with more columns. `cells` may go on past the last row."""
        return Listing(self.header + header, [*map(add, self.rows, cells)], self.total)

    def more(self) -> list[str]:
        """A line on the rows that were cut, if there are any."""
        return [f"and {self.total - len(self.rows):,} more"] * (self.total > len(self.rows))
