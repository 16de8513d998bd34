"""Some events of a file as a table, on one of three scales."""

import threading
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, final

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..._core.arrays import Ints
from ..._table import Kind
from ..._table.table import BATCH_ROWS
from ..slabs import SLAB_BYTES
from ..source import as_labels
from ..windows import Window, narrowed
from .analysis import Analysis
from .file import FcsFile
from .text import decode

Scale: TypeAlias = Literal["stored", "linear", "analysed"]


@final
@dataclass(eq=False)
class Events(Window):
    """If `streamed`, nothing is kept."""

    file: FcsFile
    analysis: Analysis
    scale: Scale
    rows: Ints | range
    streamed: bool = False
    held: list[NDArray[Any]] | None = None

    def __post_init__(self) -> None:
        self.names, self.n_rows = self.file.names, len(self.rows)
        self._analysed: dict[int, NDArray[Any]] = {}
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        # A small file goes along, so that a worker need not see its folder.
        held = None if self.streamed else self._stored()
        return Events, (self.file, self.analysis, self.scale, self.rows, self.streamed, held)

    def _stored(self) -> list[NDArray[Any]]:
        with self._lock:
            if self.held is None:
                self.held = self.file.stored(self.rows)
            return self.held

    def stored(self, j: int) -> NDArray[Any]:
        if self.streamed:
            return np.concatenate([batch.stored(j) for batch in self.batches([j])])
        return self._stored()[j]

    def _linear(self, j: int) -> NDArray[Any]:
        channel = self.file.channels[j]
        return channel.scale(self.stored(j)) if channel.is_scalable else self.stored(j)

    def kind(self, j: int) -> Kind:
        return Kind.NUMBER

    def role(self, j: int) -> str | None:
        role = self.analysis.roles[j]
        return role if self.scale == "analysed" or role == "time" else None

    def numbers(self, j: int) -> NDArray[Any]:
        if self.streamed:
            return np.concatenate([batch.numbers(j) for batch in self.batches([j])])
        if self.scale == "stored":
            return self.stored(j)
        if self.scale == "linear":
            return self.file.channels[j].scale(self.stored(j))
        with self._lock:
            if j not in self._analysed:
                self._analysed |= self.analysis.columns(j, self._linear)
            return self._analysed[j]

    def labels(self, j: int) -> pa.ChunkedArray:
        """An added channel, such as File, has keywords that say what its numbers stand for."""
        cells = as_labels(pa.chunked_array([self.stored(j)]))
        prefix, keywords = f"P{j + 1}LABEL", self.file.keywords
        texts = {k.removeprefix(prefix): v for k, v in keywords.items() if k.startswith(prefix)}
        if not any(map(str.isdigit, texts)):
            return cells
        names = {"0": None} | {number: decode(text) for number, text in texts.items()}
        coded = cells.combine_chunks().dictionary_encode()
        found = [names.get(number, number) for number in coded.dictionary.to_pylist()]
        return pa.chunked_array([pa.array(found, pa.large_string()).take(coded.indices)])

    def take(self, rows: Ints) -> pa.Table:
        events = self.subset(rows)
        return pa.table({name: events.numbers(j) for j, name in enumerate(self.file.names)})

    def on(self, scale: Scale) -> "Events":
        return Events(self.file, self.analysis, scale, self.rows, self.streamed, self.held)

    def subset(self, rows: Ints | slice) -> "Events":
        held = self.held and [column[rows] for column in self.held]
        events = Events(self.file, self.analysis, self.scale, narrowed(self.rows, rows), held=held)
        if isinstance(rows, slice):
            with self._lock:
                events._analysed = {j: column[rows] for j, column in self._analysed.items()}
        return events

    def _batch_rows(self) -> int:
        return min(BATCH_ROWS, 2 * SLAB_BYTES // self.file.record_bytes)
