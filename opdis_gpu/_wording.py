"""Names and numbers as the plots and the report print them."""

import math
from collections.abc import Hashable, Mapping
from typing import TypeAlias

from ._comparison import Measure
from ._summary import shown

Markers: TypeAlias = Mapping[str, str]  # an FCS channel's marker, by the channel's name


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


def verdict(score: Measure) -> str:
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
