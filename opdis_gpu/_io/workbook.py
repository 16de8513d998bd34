"""Deleting rows from a workbook. openpyxl's own way leaves every range and link where it was."""

import re
import warnings
import zipfile
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
from openpyxl.descriptors.serialisable import Serialisable
from openpyxl.formatting.formatting import ConditionalFormattingList
from openpyxl.worksheet.cell_range import CellRange, MultiCellRange

from .._core.arrays import Ints
from . import limits
from .source import Notes

# Parts of the archive that openpyxl drops or only partly understands.
FRAGILE = {
    r"xl/drawings/drawing": "Charts, pictures and shapes may be simplified or missing.",
    r"xl/pivotCache/": "Pivot tables become plain cells, which still describe all the rows.",
    r"xl/(slicer|timeline|threadedComments|connections|model|richData|ctrlProps|embeddings)": (
        "Slicers, threaded comments, queries, controls and embedded objects are left out."
    ),
}


class Workbook:
    """With each formula replaced by its saved result, since deleting rows would change it."""

    def __init__(self, path: Path) -> None:
        self.notes: Notes = []
        self.uncomputed: list[Any] = []  # cells whose formula has no saved result
        try:
            with path.open("rb") as file, warnings.catch_warnings(record=True) as dropped:
                warnings.simplefilter("always", UserWarning)
                self._inspect(file, path.stat().st_size)
                self.book = openpyxl.load_workbook(file, rich_text=True)
                self._freeze_formulas(file)
        except (ValueError, OSError, MemoryError):
            raise
        except Exception as error:  # whatever the zip and XML libraries raise
            raise ValueError(
                f"It is not a whole .xlsx workbook ({error!s:.100}). If it has a password, or is "
                "an older .xls file, save it again as a plain workbook."
            ) from None
        if any("extension" in str(warning.message) for warning in dropped):
            self.notes.append("Sparklines and some newer validations and formats are left out.")

    def _inspect(self, file: Any, size: int) -> None:
        with zipfile.ZipFile(file) as archive:
            parts = archive.infolist()
        limits.check_bytes(sum(part.file_size for part in parts), limits.MAX_WORKBOOK_BYTES, size)
        for pattern, note in FRAGILE.items():
            if any(re.match(pattern, part.filename) for part in parts):
                self.notes.append(note)

    def _freeze_formulas(self, file: Any) -> None:
        formulas = [cell for cell in self._cells() if cell.data_type == "f"]
        if not formulas:
            return
        results = openpyxl.load_workbook(file, data_only=True)
        for cell in formulas:
            result = results[cell.parent.title].cell(cell.row, cell.column)
            if result.value is None and result.data_type == "n":
                self.uncomputed.append(cell)
            else:
                cell._value = result.value
                cell.data_type = "n" if result.value is None else result.data_type
        if len(formulas) > len(self.uncomputed):
            self.notes.append("Formulas are replaced by the results they had with all the rows.")
        if self.uncomputed:
            self.notes.append(
                "Formulas with no saved result are kept, and may point at other rows."
            )

    def _cells(self) -> list[Any]:
        return [cell for sheet in self.book.worksheets for cell in sheet._cells.values()]

    def save_without(self, title: str, gone: Ints, path: Path) -> Notes:
        """`gone` holds row numbers, from 1, in ascending order. This uses the workbook up."""
        sheet = self.book[title]
        shift = _Shift(gone)
        self._unmerge(sheet, shift)
        _move_rows(sheet, shift)
        _move_ranges(sheet, shift)
        self._clear_filters(sheet)
        for each in self.book._sheets:
            each._pivots = []  # each has a copy of its source's rows
            _clear_caches([chart._charts for chart in each._charts])
        for cell in self._cells():
            if isinstance(cell.value, float):
                set_exactly(cell, cell.value)
        if self.book.defined_names or sheet.defined_names or sheet.print_area:
            self.notes.append("Named ranges and print areas still span their old rows.")
        self.book.save(path)
        return self.notes

    def _clear_filters(self, sheet: Any) -> None:
        """A filter lists the values that it lets through, also those of deleted rows."""
        filters = [sheet.auto_filter, *(table.autoFilter for table in sheet.tables.values())]
        active = [each for each in filters if each is not None and each.filterColumn]
        for each in active:
            each.filterColumn = []
        if active:
            for size in sheet.row_dimensions.values():
                size.hidden = False
            self.notes.append("Filters are cleared, so that every row shows.")

    def _unmerge(self, sheet: Any, shift: "_Shift") -> None:
        """A merged cell that loses rows may lose the one that holds its value."""
        split = False
        for block in list(sheet.merged_cells.ranges):
            left = shift.of_range(block.coord)
            if left and CellRange(left).size != block.size:
                top = sheet.cell(block.min_row, block.min_col)
                sheet.unmerge_cells(block.coord)
                for row in range(block.min_row + 1, block.max_row + 1):
                    cell = sheet.cell(row, block.min_col)
                    cell._value, cell.data_type = top.value, top.data_type
                    cell._style = copy(top._style)
                split = True
        self.notes += ["Cells merged across rows are split, and each holds the value."] * split


def set_exactly(cell: Any, value: str | float) -> None:
    """openpyxl would take "=1" for a formula, and write only 16 of a float's 17 digits."""
    cell._value, cell.data_type = (value, "s") if isinstance(value, str) else (repr(value), "n")


def _clear_caches(part: Any) -> None:
    """A chart has a copy of the cells that it shows. Without one, it is drawn from the sheet."""
    if isinstance(part, list | tuple):
        for each in part:
            _clear_caches(each)
    elif isinstance(part, Serialisable):
        for name, value in vars(part).items():
            if name.endswith("Cache"):
                setattr(part, name, None)
            elif not name.startswith("_"):  # a chart lists itself in _charts
                _clear_caches(value)


class _Shift:
    def __init__(self, gone: Ints) -> None:
        self.gone, self._is_gone = gone, set(gone.tolist())

    def of_row(self, row: int) -> int | None:
        return None if row in self._is_gone else row - int(self.gone.searchsorted(row))

    def of_range(self, reference: str, least_rows: int = 0) -> str | None:
        if not re.search(r"[A-Z]\$?\d", reference):  # whole columns
            return reference
        block = CellRange(reference)
        first = block.min_row - int(np.searchsorted(self.gone, block.min_row))
        last = block.max_row - int(np.searchsorted(self.gone, block.max_row, "right"))
        last = max(last, first + least_rows - 1)
        return (
            CellRange(None, block.min_col, first, block.max_col, last).coord
            if first <= last
            else None
        )

    def of_ranges(self, ranges: Any) -> str:
        return " ".join(filter(None, (self.of_range(block.coord) for block in ranges)))


def _move_rows(sheet: Any, shift: _Shift) -> None:
    cells, sheet._cells = sheet._cells, {}
    for (row, column), cell in cells.items():
        if moved := shift.of_row(row):
            cell.row = moved
            sheet._cells[moved, column] = cell
            if cell.hyperlink:
                cell.hyperlink.ref = cell.coordinate
    sizes = dict(sheet.row_dimensions)
    sheet.row_dimensions.clear()
    for row, size in sizes.items():
        if moved := shift.of_row(row):
            size.index = moved
            sheet.row_dimensions[moved] = size


def _move_ranges(sheet: Any, shift: _Shift) -> None:
    sheet.merged_cells = MultiCellRange(shift.of_ranges(sheet.merged_cells.ranges))
    tables = list(sheet.tables.values())
    for table in tables:
        if table.totalsRowCount and shift.of_row(CellRange(table.ref).max_row) is None:
            table.totalsRowCount = None
    filters = [sheet.auto_filter, *(table.autoFilter for table in tables)]
    for owner in filter(None, [*tables, *filters]):
        owner.sortState = None  # the order stays; this only remembers the dialogue's range
        if owner.ref:
            owner.ref = shift.of_range(owner.ref, least_rows=2)
    formats, sheet.conditional_formatting = (
        sheet.conditional_formatting,
        ConditionalFormattingList(),
    )
    for entry in formats:
        if ranges := shift.of_ranges(entry.sqref):
            for rule in entry.rules:
                sheet.conditional_formatting.add(ranges, rule)
    for validation in sheet.data_validations.dataValidation:
        validation.sqref = MultiCellRange(shift.of_ranges(validation.sqref))
