"""Parsing a block of delimited records, as far as its columns are asked for."""

import csv
import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from ..._core.arrays import Ints
from ..buffers import contents
from ..cells.numerals import count
from ..cells.table import CellTable
from ..lines.block import LineBlock
from ..lines.records import Passage
from .records import NONE, QUOTE, Delimited

if TYPE_CHECKING:
    from . import Csv


class CsvBlock(LineBlock):
    file: "Csv"
    records: Delimited

    def __init__(self, file: "Csv", text: Passage, model: CellTable | None = None) -> None:
        super().__init__(file, text, model)
        self.marks, self.used = file.marks, file.used
        self.parsed_columns: dict[int, pa.ChunkedArray] = {}  # by their positions in a record
        self.short: list[int] = []  # the records that lack some of the named cells

    def written(self, j: int) -> pa.ChunkedArray:
        self.expect([j])
        return self.parsed_columns[self.used[j]]

    def expect(self, columns: Sequence[int]) -> None:
        self._parse({self.used[j] for j in columns})

    def _picked(self, column: Callable[[int], pa.ChunkedArray], rows: Ints) -> pa.Table:
        """The model of a large file may have missed the few cells of a column with no name."""
        self._parse({*range(len(self.file.header))})
        for k, cells in self.parsed_columns.items():
            if not self.file.header[k] and k not in self.used and count(cells, r"\S"):
                raise ValueError(f"{self.path} has cells in column {k + 1:,}. Give it a name.")
        return super()._picked(column, rows)

    def _parse(self, positions: set[int]) -> None:
        wanted = sorted(k for k in positions if k not in self.parsed_columns)
        if not wanted:
            return
        if not self.n_rows:
            self.parsed_columns |= dict.fromkeys(wanted, pa.chunked_array([], pa.string()))
            return
        table = self._even(wanted)
        if table is None:
            text = self._evened()
            table = _read(text, NONE, len(self.file.header), wanted, len(text) + 1, False)
        for k, column in zip(wanted, table.columns, strict=True):
            if column.type == pa.null():
                column = column.cast(pa.string()).fill_null("")
            self.parsed_columns[k] = pc.ascii_ltrim(column, " ") if self.file.spaced else column

    def _even(self, wanted: list[int]) -> pa.Table | None:
        """The quick way, unless rows differ in width or there are spaces before quotes."""
        file, (text, _, _, simple) = self.file, self.content
        if file.spaced and QUOTE in text:
            return None
        if not simple and self.rows.size < len(self.records.array):
            text = contents(self.records.take(self.rows))
        size = min(max(2**20, 4000 * len(text) // self.n_rows), 2**30)
        with suppress(pa.ArrowInvalid):
            table = _read(text, file.separator, file.width, wanted, size, simple)
            if table.num_rows == self.n_rows:
                return table
        return None

    def _evened(self) -> bytes:
        """The records again, each with a cell for every column."""
        width, text, self.short = len(self.file.header), io.StringIO(), []
        named = min(
            self.file.width,
            max((k + 1 for k, n in enumerate(self.file.header) if n), default=width),
        )
        if self.rows.size != self.n_rows:
            raise ValueError(f"{self.path} changed while it was being read.")
        writer = csv.writer(text, delimiter=NONE)
        for row, record in enumerate(self.rows.tolist()):
            cells = self.records.cells(record)
            if len(cells) > width and any(cell.strip() for cell in cells[width:]):
                raise ValueError(
                    f"{self.named(row)} has {len(cells):,} cells, but the "
                    f"table has {width:,} columns. Put quotes around a cell that holds "
                    f"{self.file.separator!r}."
                )
            if len(cells) < named:
                self.short.append(record)
            writer.writerow(cells[:width] + [""] * (width - len(cells)))
        return text.getvalue().encode()


def _read(
    text: bytes, separator: str, width: int, wanted: list[int], size: int, simple: bool
) -> pa.Table:
    """As text: casting afterwards is as quick as typed reading, and keeps what was written."""
    names = [str(k) for k in wanted]
    return arrow_csv.read_csv(
        pa.BufferReader(text),
        arrow_csv.ReadOptions(
            column_names=[str(k) for k in range(width)],
            block_size=min(size, 2**31 - 1),
            use_threads=len(text) > size,
        ),
        arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=not simple),
        arrow_csv.ConvertOptions(
            check_utf8=False,
            column_types={name: pa.string() for name in names if int(name) < width},
            include_columns=names,
            include_missing_columns=True,
        ),
    )
