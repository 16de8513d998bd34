"""What a compared column's numbers stand for, if they are labels, dates or durations."""

import math
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from .._judge.matching import ordered_labels
from .._table import Kind, Table, kinds
from .wording import class_name

DAY = 86_400
_DATE_UNITS: dict[Any, int] = {"Y": 365 * DAY, "M": 30 * DAY, "D": DAY, "m": 60, "s": 1}
_DURATION_UNITS = {"d": DAY, "h": 3600, "min": 60, "s": 1}
_SPAN = re.compile(r"-?\d+(:| day)")  # a file gives its times as text


@dataclass(frozen=True)
class Labels:
    labels: Sequence[Hashable]
    ordered: bool

    def text(self, value: float) -> str:
        if value >= len(self.labels):
            return "(not in the data)"
        label = self.labels[int(value)]
        return "(missing)" if label is None else class_name(label)

    def ticks(self, low: float, high: float) -> list[tuple[float, str]]:
        places = range(max(0, math.ceil(low)), min(len(self.labels), math.floor(high) + 1))
        return [(at, self.text(at)) for at in places]


@dataclass(frozen=True)
class Time:
    """Seconds: since 1970 in UTC, or of a duration or a time of day."""

    kind: Literal["date", "duration"]

    def text(self, value: float) -> str:
        if self.kind == "date":
            return _date(np.datetime64(round(value), "s"), "s" if value % DAY else "D")
        unit = next((u for u, seconds in _DURATION_UNITS.items() if abs(value) >= seconds), "s")
        return f"{value / _DURATION_UNITS[unit]:.4g} {unit}"

    def ticks(self, low: float, high: float) -> list[tuple[float, str]]:
        units = _DATE_UNITS if self.kind == "date" else _DURATION_UNITS
        unit = next((u for u, seconds in units.items() if high - low >= 2 * seconds), "s")
        if self.kind == "duration":
            steps = _round_numbers(low / units[unit], high / units[unit], (1, 2, 5))
            return [(at * units[unit], f"{at:g} {unit}") for at in steps]
        ends = np.array([low, high]).astype("M8[s]").astype(f"M8[{unit}]").astype(np.int64)
        dates = np.array(
            _round_numbers(ends[0], ends[1] + 1, (1, 2, 6) if unit == "m" else (1, 2, 5))
        )
        dates = np.unique(dates.astype(np.int64)).astype(f"M8[{unit}]")
        return [(float(at.astype("M8[s]").astype(np.int64)), _date(at, unit)) for at in dates]


Scale: TypeAlias = Labels | Time | None


def _date(moment: Any, unit: Any) -> str:
    return str(np.datetime_as_string(moment, unit)).replace("T", " ")


def _round_numbers(low: float, high: float, digits: Sequence[int]) -> list[float]:
    power = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(power * digit for digit in (*digits, 10) if 6.001 * power * digit >= high - low)
    return [step * k for k in range(math.ceil(low / step), math.floor(high / step) + 1)]


def ordered_scale(table: Table, j: int) -> Scale:
    """Of a column of kind ORDERED, by its first rows that have a value. None for other kinds."""
    if table.kind(j) is not Kind.ORDERED:
        return None
    if (levels := ordered_labels(table, j)) is not None:
        return Labels(levels, ordered=True)
    for batch in table.batches([j]):
        for value in kinds.as_series(batch.labels(j)).dropna().iloc[:1]:
            is_span = isinstance(value, np.timedelta64) or _SPAN.match(str(value))
            return Time("duration" if is_span else "date")
    return None
