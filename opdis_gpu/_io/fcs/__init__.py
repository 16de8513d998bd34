"""FCS 2.0 to 3.2, and LMD files, as tables. The modules beside this one know their bytes."""

from collections.abc import Sequence
from copy import copy
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from ..._core.arrays import Ints
from ..._table import Kind
from .. import limits
from ..source import Export, Notes, Numbers, Reading, Source, as_labels
from .export import write_table
from .file import FcsFile
from .pool import write_pooled


class Fcs(Source):
    def __init__(self, path: Path, reading: Reading) -> None:
        self.file = file = FcsFile(path)
        limits.check_shape(file.n_rows, len(file.names))
        super().__init__(path, file.names, file.n_rows)
        self.row_names = []
        self._values = file.stored
        markers = [(m, name) for m, name in zip(file.labels, self.names, strict=True) if m]
        self.aliases = {m: name for m, name in markers if file.labels.count(m) == 1 and m != name}

    def kind(self, j: int) -> Kind:
        return Kind.NUMBER

    def role(self, j: int) -> str | None:
        return "time" if self.file.channels[j].is_time else None

    def numbers(self, j: int) -> Any:
        return self._values(j)

    def as_exported(self) -> Self:
        twin = copy(self)
        twin._values = self.file.scaled
        return twin

    def parsed(self, name: str) -> Numbers:
        return self.file.stored(self.position[name])

    def scaled(self, name: str) -> Numbers:
        return self.file.scaled(self.position[name])

    def text(self, name: str) -> pa.ChunkedArray:
        return as_labels(pa.chunked_array([self.parsed(name)]))

    def holds_numbers(self, name: str) -> bool:
        return True

    def is_clock(self, name: str) -> bool:
        return name in self.file.time_channels

    def table(self, rows: Ints) -> pa.Table:
        return pa.table({name: self.scaled(name)[rows] for name in self.names})

    def lost_in_export(self) -> Notes:
        scaled = (
            "Values are written scaled and uncompensated, with time in seconds. Keywords, such as "
            "the spillover matrix and the markers' names, are not carried over."
        )
        return [scaled, *(note for note in self.file.notes if "data set" in note)]

    def copy(self, rows: Ints, path: Path) -> Notes:
        self.file.write_events(rows, path)
        return list(self.file.notes)

    @classmethod
    def pool(cls, parts: Sequence[tuple[Self, Ints]], path: Path) -> Notes:
        notes = write_pooled([(source.file, rows) for source, rows in parts], path)
        return notes + [note for source, _ in parts for note in source.file.notes]


def write(export: Export, path: Path) -> Notes:
    columns, notes = export.numeric()
    write_table(list(columns), list(columns.values()), path)
    return notes
