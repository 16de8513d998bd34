"""Consecutive records of a file, as a table in memory."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ..._core.arrays import Ints
from ..cells.table import CellTable
from .records import NOTHING, Passage, Records

if TYPE_CHECKING:
    from . import Lines


class LineBlock(CellTable):
    def __init__(self, file: "Lines", text: Passage, model: CellTable | None = None) -> None:
        super().__init__(file.path, file.names, text.n_rows)
        self.file, self.content, self.model = file, text, model

    @cached_property
    def records(self) -> Records:
        return self.file.cut(self.content.data, self.content.line)

    @cached_property
    def rows(self) -> Ints:
        return np.arange(self.n_rows) if self.content.simple else self.file.rows_in(self.records)

    def place(self, row: int) -> str:
        return f"line {self.records.line(self.rows[row]):,}"

    def copied(self, rows: Ints) -> pa.LargeStringArray:
        """The records of these rows."""
        records = Records(self.content.data) if self.content.simple else self.records
        return records.take(self.rows[rows])

    def named(self, row: int) -> str:
        """To begin a message. While the file is being opened, the caller names it."""
        place = self.place(row)
        return place.capitalize() if self.model is None else f"{self.path}, {place}"

    def emptied(self, file: "Lines") -> "LineBlock":
        """A model with these forms, and no rows to carry to another process."""
        empty = file.block(NOTHING)
        empty.forms = {j: self.form(j) for j in range(len(self.names))}
        return empty

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in super().__getstate__().items() if k not in ("records", "rows")}
