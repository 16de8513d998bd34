"""The reader of FCS files, which gives each channel on one of three scales."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias, get_args

import numpy as np
import pyarrow as pa

from ..._table import Kind, Table
from ..._table.streamed import Batch
from ..._table.table import BATCH_ROWS, slices
from ..export import Export
from ..reader import (
    ON_SCALE,
    SLAB_BYTES,
    Notes,
    Numbers,
    Reader,
    ReadOptions,
    Rows,
    check_shape,
    is_large,
)
from . import pooling
from .added import MARKER
from .analysis import COMPENSATED, REWRITTEN, TRANSFORMED, Analysis
from .file import FcsFile
from .spillover import Columns
from .text import Keywords, positive, whole_number
from .writing import copy_events, write_table

# With amplifier and gain undone; as the file holds them; linear, compensated and through arcsinh.
Scale: TypeAlias = Literal["linear", "stored", "analysed"]
PARTITION_BATCHES = 16
PROBES = 50  # so many values of a column are looked for in another


class Fcs(Reader):
    """An open FCS file. It reads the first data set."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.file = file = FcsFile(path)
        check_shape(file.n_rows, len(file.names))
        super().__init__(path, file.names, file.n_rows)
        self.streamed = options.stream or is_large(file.n_rows, file.n_rows * file.record_bytes)
        self.analysis = analysis = Analysis(file, options)
        if options.transform and analysis.doubt:
            raise ValueError(analysis.doubt)
        self.transform, self.is_rescaled = options.transform, not options.raw
        self.scale: Scale = "stored" if options.raw else "analysed"
        self._batch_rows = min(BATCH_ROWS, 2 * SLAB_BYTES // file.record_bytes)
        self.partition_rows = PARTITION_BATCHES * self._batch_rows
        self.roles = analysis.roles
        self.row_names, self.aliases = [], file.aliases
        self.headings = {name: name + MARKER + marker for name, marker in file.markers.items()}
        raw = [f"{ON_SCALE} raw: not compensated or transformed here."]
        self.notes += raw if options.raw else analysis.notes
        if whole_number(file.keywords.get("$NEXTDATA", "")):
            self.notes.append("The file holds more than one data set. Only the first is read.")

    def on(self, scale: Scale) -> Self:
        """Return the same file on another scale."""
        other = copy(self)
        other.scale = scale
        return other

    def kind(self, j: int) -> Kind:
        return Kind.NUMBER

    def role(self, j: int) -> str | None:
        return self.roles[j] if self.scale == "analysed" or self.roles[j] == "time" else None

    def batches(self, columns: Sequence[int]) -> Iterator[Table]:
        whole = slice(0, self.n_rows)
        for rows in slices(self.n_rows, self._batch_rows) if self.streamed else [whole]:
            yield self._batch(self.file.stored(self.start + np.r_[rows]))

    def _batch(self, stored: list[Numbers]) -> Table:
        """Make a batch of these stored values, on this reader's scale."""
        linear = cache(lambda j: self.file.channels[j].scale(stored[j]))
        scales: dict[Scale, Columns] = {
            "stored": stored.__getitem__,
            "linear": linear,
            "analysed": cache(partial(self.analysis.analysed, linear)),
        }
        return Batch(
            self,
            len(stored[0]),
            lambda j: self._labels(j, stored[j]),
            scales[self.scale],
            lambda rows: self._batch([column[rows] for column in stored]),
            lambda j: self._labels(j, stored[j]) if self._is_coded(j) else scales[self.scale](j),
        )

    def _is_coded(self, j: int) -> bool:
        """Tell whether keywords name the numbers in a channel, as in an added one such as File."""
        return any(key.startswith(f"P{j + 1}LABEL") for key in self.file.keywords)

    def _labels(self, j: int, stored: Numbers) -> pa.Array:
        """Return a channel as labels."""
        prefix, cells = f"P{j + 1}LABEL", pa.array(stored)
        if not self._is_coded(j):
            return cells
        coded = cells.cast(pa.string()).dictionary_encode()
        names = [
            None if number == "0" else self.file.keywords.get(prefix + number, number)
            for number in coded.dictionary.to_pylist()
        ]
        return pa.array(names, pa.string()).take(coded.indices)

    def as_exported(self) -> Self:
        for channel in self.file.channels:
            if not channel.amplifier:
                raise ValueError(
                    f"Channel {channel.name!r} cannot be scaled, as its $PnE or $PnR keyword is "
                    "unreadable. Write an FCS file, which keeps the stored values."
                )
        return self.on("linear")

    def to_arrow(self, rows: Rows, for_text: bool) -> Iterator[pa.Table]:
        scaled = self.on("analysed") if self.transform else self.as_exported()
        for positions in rows.slabs(8 * len(self.names)):
            batch = scaled._batch(self.file.stored(positions))
            yield pa.table({name: batch.numbers(j) for name, j in self.position.items()})

    @property
    def time_step(self) -> float | None:
        """The seconds in one tick of the time channel, if $TIMESTEP is usable."""
        return positive(self.file.keywords.get("$TIMESTEP", ""))

    def lost_in_export(self) -> Notes:
        how = self.analysis.description if self.transform else "scaled, with no compensation added"
        notes = [f"The written values are {how}. Most keywords are not carried over."]
        if any(channel.is_clock for channel in self.file.channels):
            ticks = f"Time is in ticks for {self.path.name}, which has no usable $TIMESTEP."
            notes.append("Time is in seconds, by $TIMESTEP." if self.time_step else ticks)
        return notes

    @classmethod
    def check_pool(cls, readers: Sequence[Self]) -> None:
        pooling.check_markers([reader.file for reader in readers])

    @classmethod
    def copy(cls, parts: Sequence[Rows], path: Path) -> Notes | None:
        readers: list[Any] = [part.reader for part in parts]
        if readers[0].transform:
            return None
        cls.check_pool(readers)
        states = {reader.analysis.state: reader.path.name for reader in readers}
        if states.keys() >= {"raw", "compensated"}:
            raise ValueError(
                f"{states['compensated']} looks compensated already and {states['raw']} does not, "
                f"so they cannot share one FCS file. {pooling.ADVICE}"
            )
        files = [reader.file for reader in readers]
        mark: Keywords = {COMPENSATED: "TRUE"} if "compensated" in states else {}
        return pooling.check_keywords(*files) + copy_events(files, parts, path, mark)

    def beside(self, other: Reader, partner: Mapping[str, str]) -> tuple[Table, Table] | None:
        """Put this file and a table that some program exported from it, or into it, on one scale.

        The values show the table's scale: those of the smaller one must be among the larger's.
        """
        if isinstance(other, Fcs) and self._is_like(other, partner):
            return None
        # Compensation also needs the channels that are not compared.
        headed = {name.partition(MARKER)[0]: name for name in other.names}
        known: Any = {**other.aliases, **headed, **partner}
        pairs = {j: other.position[known[n]] for n, j in self.position.items() if n in known}
        pairs = {j: k for j, k in pairs.items() if other.kind(k) is Kind.NUMBER}
        other, linear = other.as_exported(), self.on("linear")
        readers = map(self.on, get_args(Scale))  # of several that fit a channel, the first wins
        if other.n_rows > self.n_rows:  # our channels take the table's scale
            columns: dict[int, Numbers] = {}
            for reader in readers:
                own = {k: reader.table.numbers(j) for j, k in pairs.items()}
                held = _held(other.table, own)
                columns = {j: own[k] for j, k in pairs.items() if k in held} | columns
            return _replaced(linear, columns), other.table

        ours, left = linear, {j: other.table.numbers(k) for j, k in pairs.items()}
        values = dict(left)
        for reader in readers:
            for j, dtype in _held(reader.table, left).items():
                values[j] = left.pop(j).astype(dtype)  # text has only the digits that float32 needs
                if reader.scale == "stored":
                    values[j] = self.file.channels[j].scale(values[j])
                elif reader.scale == "analysed":
                    ours = reader
        column: Columns = values.__getitem__
        spillover = self.analysis.spillover
        is_complete = not spillover or values.keys() >= {*spillover.channels}
        if ours is linear and self.scale == "analysed" and is_complete:
            ours, column = self, partial(self.analysis.analysed, column)
        return ours.table, _replaced(other, {k: column(j) for j, k in pairs.items()})

    def _is_like(self, other: "Fcs", partner: Mapping[str, str]) -> bool:
        """Tell whether each file's own keywords put it on the other's scale."""
        if self.scale == "analysed":
            ours, theirs = self.analysis, other.analysis
            # A small subset may not show its own state.
            are_known = "" not in (ours.state, theirs.state)
            return are_known or bool(ours.spillover) == bool(theirs.spillover)
        return all(
            pooling.traits(self.file.by_name[a]) == pooling.traits(other.file.by_name[b])
            for a, b in partner.items()
        )


def _replaced(reader: Reader, columns: Mapping[int, Numbers]) -> Table:
    """Return a file's table with other values in some columns."""
    table, changed = reader.table, copy(reader)
    changed.streamed = False
    changed.loaded = Batch(
        reader,
        reader.n_rows,
        table.labels,
        lambda j: columns[j] if j in columns else table.numbers(j),
    )
    return changed.table


@np.errstate(over="ignore")
def _held(table: Table, columns: Mapping[int, Numbers]) -> dict[int, Any]:
    """Find the table's columns that hold some values spread over these, and return their types."""
    missing = {j: each[:: len(each) // PROBES + 1].astype("f4") for j, each in columns.items()}
    for batch in table.batches(list(columns)):
        for j, probes in missing.items():
            missing[j] = np.setdiff1d(probes, batch.numbers(j).astype("f4"))
    return {j: batch.numbers(j).dtype for j, probes in missing.items() if np.isnan(probes).all()}


def write(export: Export, path: Path) -> Notes:
    """Write rows of another format, or transformed events, as a new FCS 3.1 file."""
    reader = export.parts[0].reader
    keywords: Keywords = {"$TIMESTEP": 1}  # time is in seconds
    if isinstance(reader, Fcs):
        if not reader.time_step:
            keywords.clear()
        if reader.transform:
            keywords[REWRITTEN] = TRANSFORMED  # so that it is not done again
    return write_table(export, path, keywords)
