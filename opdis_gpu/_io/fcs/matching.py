"""An FCS file and a table that some program exported from it, on one scale."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._table import Table, View
from .events import Events, Scale

PROBES = 50
SCALES: tuple[Scale, ...] = "linear", "stored", "analysed"


class Replaced(View):
    """A table with other values in some columns."""

    def __init__(self, base: Table, columns: Mapping[int, NDArray[Any]]) -> None:
        super().__init__(base)
        self._columns, self.streamed = columns, False

    def numbers(self, j: int) -> Any:
        return self._columns[j] if j in self._columns else super().numbers(j)

    def column(self, j: int) -> Any:
        return self._columns[j] if j in self._columns else super().column(j)

    subset, batches, partitions = Table.subset, Table.batches, Table.partitions


def with_sample(events: Events, sample: Table, pairs: Mapping[int, int]) -> tuple[Table, Table]:
    """`pairs` maps channels to the sample's columns, which are put on the scale of `events`."""
    channels, analysis = events.file.channels, events.analysis
    values = {j: np.asarray(sample.numbers(k)) for j, k in pairs.items()}
    found: dict[int, Scale] = {}
    for scale in SCALES:
        left = {j: column for j, column in values.items() if j not in found}
        ours = events.on(scale)
        for j in _contained(ours, {j: c for j, c in left.items() if channels[j].is_scalable}):
            # Text has only the digits that a float32 needs.
            found[j], values[j] = scale, values[j].astype(ours.subset(slice(0, 0)).numbers(j).dtype)

    def linear(j: int) -> NDArray[Any]:
        return channels[j].scale(values[j]) if found.get(j) == "stored" else values[j]

    if "analysed" in found.values():
        return events.on("analysed"), Replaced(sample, {pairs[j]: values[j] for j in values})
    needed = analysis.spillover.channels if analysis.spillover else []
    if events.scale != "analysed" or not set(needed) <= set(values):
        return events.on("linear"), Replaced(sample, {pairs[j]: linear(j) for j in values})
    columns: dict[int, NDArray[Any]] = {}
    for j in values:
        if j not in columns:
            columns |= analysis.columns(j, linear)
    return events, Replaced(sample, {pairs[j]: columns[j] for j in values})


def with_whole(events: Events, whole: Table, pairs: Mapping[int, int]) -> tuple[Table, Table]:
    """The same where the events are the sample: each channel gets the scale that `whole` has."""
    columns: dict[int, NDArray[Any]] = {}
    for scale in SCALES:
        ours = events.on(scale)
        left = {j: ours.numbers(j) for j in pairs if j not in columns}
        matched = _contained(whole, {pairs[j]: column for j, column in left.items()})
        columns |= {j: column for j, column in left.items() if pairs[j] in matched}
    return Replaced(events.on("linear"), columns), whole


def _contained(table: Table, columns: Mapping[int, NDArray[Any]]) -> set[int]:
    """The columns of `table` that hold some values spread over each of these, as float32."""
    missing = {j: _rounded(values[:: values.size // PROBES + 1]) for j, values in columns.items()}
    missing = {j: probes[~np.isnan(probes)] for j, probes in missing.items()}
    for batch in table.batches(list(columns)) if columns else ():
        for j, probes in missing.items():
            if probes.size:
                known = np.sort(_rounded(batch.numbers(j)))
                missing[j] = probes[known.take(known.searchsorted(probes), mode="clip") != probes]
    return {j for j, probes in missing.items() if not probes.size}


def _rounded(values: NDArray[Any]) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        return values.astype(np.float32)
