"""What a compared column's numbers stand for: themselves, labels, dates or durations."""

import re
from collections.abc import Hashable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from .._table import Kind, Table, kinds
from .._table.alignment import ordered_labels
from .wording import class_name

DAY = 86_400
# Seconds in each unit. Those of dates are NumPy's.
UNITS: dict[str, dict[Any, int]] = {
    "date": {"Y": 365 * DAY, "M": 30 * DAY, "D": DAY, "m": 60, "s": 1},
    "duration": {"d": DAY, "h": 3600, "min": 60, "s": 1},
}
_SPAN = re.compile(r"-?\d+(:| day)")  # a file gives its times as text


class Scale(NamedTuple):
    """How a column's values are shown.

    Dates are seconds since 1970 in UTC, and levels are labels that have an order.
    """

    kind: Literal["number", "label", "level", "date", "duration"] = "number"
    labels: Sequence[Hashable] = ()

    def unit(self, span: float) -> Any:
        """The largest unit of time that fits twice into so many seconds."""
        return next((u for u, seconds in UNITS[self.kind].items() if span >= 2 * seconds), "s")

    def text(self, value: float, span: float = 0) -> str:
        """Spell a value, as a tick on an axis that covers `span`, or else by itself."""
        if self.labels:
            label = self.labels[int(value)] if value < len(self.labels) else "(not in the data)"
            return "(missing)" if label is None else class_name(label)
        if self.kind == "date":
            unit: Any = self.unit(span) if span else "s" if value % DAY else "D"
            return np.datetime_as_string(np.datetime64(round(value), "s"), unit).replace("T", " ")
        if self.kind == "duration":
            unit = self.unit(span or 2 * abs(value))
            return f"{value / UNITS[self.kind][unit]:.4g} {unit}"
        if 1000 <= abs(value) < 1e6 and value % 1000 == 0:
            return f"{value / 1000:g}k"
        return f"{value + 0:.{13 if span and abs(value) > 1e4 * span else 6}g}".replace("e+0", "e")


def scale_of(table: Table, j: int, labels: Sequence[Hashable] | None = None) -> Scale:
    """Find a column's scale, given its `labels` if it holds categories."""
    if labels is not None:
        return Scale("label", labels)
    if table.kind(j) is not Kind.ORDERED:
        return Scale()
    if levels := ordered_labels(table, j):
        return Scale("level", levels)
    values = (x for batch in table.batches([j]) for x in kinds.as_series(batch.labels(j)).dropna())
    return Scale("duration" if _SPAN.match(str(next(values))) else "date")
