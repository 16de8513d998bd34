"""Excel workbooks: reading a sheet as a table, and writing a table as a new workbook."""

import datetime as dt
import math
import re
from collections import defaultdict
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from .._core.arrays import Ints
from .._core.errors import needs, quoted
from . import limits
from .grid import Grid
from .layout import Page, lay_out
from .numerals import decimal_mark, is_number
from .source import Export, Notes, Numbers, Reading, as_text

with needs("excel"):
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    from .workbook import Workbook, set_exactly

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_575, 16_384, 32_767  # Excel's, below a header
MAX_EXACT = 10**15  # Excel keeps 15 digits


class Xlsx(Grid):
    def __init__(self, path: Path, reading: Reading) -> None:
        self._workbook: Workbook | None = Workbook(path)
        book = self._workbook.book
        sheet = _choose(book.worksheets, reading.sheet)
        self.title = sheet.title
        self.others = [name for name in book.sheetnames if name != self.title]
        self.rows = rows = _values(sheet)
        # Empty columns are passed over, so that a stray cell far to the right costs nothing.
        self.columns = sorted({column for row in rows.values() for column in row})
        limits.check_bytes(8 * len(rows) * len(self.columns), limits.MAX_WORKBOOK_BYTES)

        def cells(row: int) -> list[str]:
            return [_text(rows[row].get(column)) for column in self.columns]

        page = Page(
            np.array(sorted(rows), dtype=np.int64),
            lambda row: [cell.strip() for cell in cells(row)],
            lambda row: f"row {row + 1:,}",
        )
        layout = lay_out(page, reading.header)
        text = zip(*map(cells, layout.body.tolist()), strict=True)
        columns = [pa.chunked_array([column], pa.string()) for column in text]
        words = (v for row in layout.body[:1000].tolist() for v in rows[row].values())
        layout = replace(layout, mark=decimal_mark(v.strip() for v in words if isinstance(v, str)))
        super().__init__(path, page, layout, columns, reading.decimal)
        body = set(self.body.tolist())
        for cell in self._workbook.uncomputed:
            if cell.parent is sheet and cell.row - 1 in body:
                raise ValueError(
                    f"The formula in cell {cell.coordinate} has no saved result. Open the workbook "
                    "in a spreadsheet program and save it again."
                )
        if self.others:
            self.notes.append(f"The sheet {self.title!r} was read.")
        if any(size.hidden and row - 1 in body for row, size in sheet.row_dimensions.items()):
            self.notes.append("Rows that are hidden or filtered out were read like the others.")

    def _stored(self, name: str) -> list[Any]:
        column = self.columns[self.used[self.position[name]]]
        return [self.rows[row].get(column) for row in self.body.tolist()]

    def _parse(self, name: str) -> Numbers | None:
        stored = self._stored(name)
        if {type(value) for value in stored} <= {int, float, type(None)}:
            return np.array(stored, dtype=np.float64)
        return super()._parse(name)

    def _spelled(self, name: str) -> pa.ChunkedArray:
        """Beside numbers typed as text, 1.234 is spelled 1234e-3, which suits either mark."""
        cells = [_markless(v) if isinstance(v, float) else _text(v) for v in self._stored(name)]
        return pa.chunked_array([cells], pa.string())

    def typed(self, name: str) -> pa.ChunkedArray:
        stored = self._stored(name)
        kinds = {type(value) for value in stored} - {type(None)}
        if kinds in ({dt.datetime}, {dt.time}, {dt.timedelta}, {float}, {int, float}):
            floats = pa.float64() if float in kinds else None
            return pa.chunked_array([pa.array(stored, floats)])
        return super().typed(name)

    def lost_in_export(self) -> Notes:
        others = f"the other sheets ({quoted(self.others)}), " if self.others else ""
        lost = f"Only the values are carried over, without {others}formulas or formats."
        return [lost, *super().lost_in_export()]

    def copy(self, rows: Ints, path: Path) -> Notes:
        workbook, self._workbook = self._workbook or Workbook(self.path), None
        gone = np.arange(self.body[0], self.page.filled[-1] + 1)
        gone = np.setdiff1d(gone, np.concatenate([self.body[rows], self.around_body()[1]]))
        notes = workbook.save_without(self.title, gone + 1, path)
        if self.others:
            notes.append(f"The other sheets ({quoted(self.others)}) are kept whole.")
        return notes


def _choose(sheets: list[Any], wanted: str | None) -> Any:
    titles = [sheet.title for sheet in sheets]
    if wanted is not None:
        for sheet in sheets:
            if sheet.title.strip().casefold() == str(wanted).strip().casefold():
                return sheet
        raise ValueError(f"It has no sheet {wanted!r}. Its sheets are {quoted(titles, 30)}.")
    if not sheets:
        raise ValueError("It has no sheet of cells.")
    shown = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    tables = [sheet for sheet in shown if _holds_a_table(sheet)]
    if len(tables) > 1:
        names = quoted([sheet.title for sheet in tables], 30)
        raise ValueError(f"Several of its sheets hold a table: {names}. Choose one with --sheet.")
    return tables[0] if tables else max(shown, key=lambda sheet: len(sheet._cells))


def _holds_a_table(sheet: Any) -> bool:
    """A sheet of notes has few rows with a number in them."""
    rows = set()
    for (row, _), cell in sheet._cells.items():
        if is_number(_text(cell.value).strip()):
            rows.add(row)
            if len(rows) > 3:
                return True
    return False


def _values(sheet: Any) -> dict[int, dict[int, Any]]:
    """By row, from 0, and column. A cell that is merged downwards stands in each of its rows."""
    rows: dict[int, dict[int, Any]] = defaultdict(dict)
    for (row, column), cell in sheet._cells.items():  # iter_rows would make every empty cell
        value = cell.value
        if value is not None and not (isinstance(value, str) and not value.strip()):
            rows[row - 1][column] = value
    rows = dict(rows)
    for block in sheet.merged_cells.ranges:
        value = rows.get(block.min_row - 1, {}).get(block.min_col)
        for row in range(block.min_row, block.max_row) if value is not None else ():
            if row in rows:
                rows[row][block.min_col] = value
    return rows


def _text(value: Any) -> str:
    if isinstance(value, dt.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bool):
        return str(value).upper()
    return "" if value is None else str(value)


def _markless(value: float) -> str:
    sign, digits, exponent = Decimal(repr(value)).as_tuple()
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"


def write(export: Export, path: Path) -> Notes:
    table = export.table
    if table.num_rows > MAX_ROWS or table.num_columns > MAX_COLUMNS:
        raise ValueError(
            f"A sheet holds {MAX_ROWS:,} rows of {MAX_COLUMNS:,} columns, and this table has "
            f"{table.num_rows:,} of {table.num_columns:,}. Write .csv or .parquet."
        )
    columns = [_for_excel(name, table[name]) for name in table.column_names]
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")

    def cell(value: Any) -> Any:
        if not isinstance(value, str | float):
            return value
        made = WriteOnlyCell(sheet)
        set_exactly(made, value)
        return made

    for row in zip(*columns, strict=True):
        sheet.append([cell(value) for value in row])
    book.save(path)
    return []


def _for_excel(name: str, column: pa.ChunkedArray) -> list[Any]:
    """The name, then the cells. What a sheet cannot hold as it is becomes text."""
    kind = column.type
    if pa.types.is_timestamp(kind) and kind.tz is None:
        column = column.cast(pa.timestamp("us"), safe=False)
    elif pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        column = column.cast(pa.float64())
    elif not (pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_date(kind)):
        column = as_text(column)
    cells = [name, *column.to_pylist()]
    for i, value in enumerate(cells):
        if isinstance(value, str):
            if len(value) > MAX_CHARACTERS:
                raise ValueError(f"Column {name!r} has text too long for a sheet. Write .csv.")
            cells[i] = re.sub(r"[\0-\b\v\f\x0e-\x1f\ufffe\uffff]", _escaped, value)
        elif isinstance(value, float) and not math.isfinite(value):
            cells[i] = None if math.isnan(value) else str(value)
        elif (isinstance(value, int) and abs(value) >= MAX_EXACT) or (
            isinstance(value, dt.date) and value.year < 1900
        ):
            cells[i] = str(value)
    return cells


def _escaped(control: re.Match[str]) -> str:
    """XML cannot hold control characters; this is how Excel spells them."""
    return f"_x{ord(control[0]):04X}_"
