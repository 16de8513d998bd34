"""A new workbook of one sheet. openpyxl writes all of it but the rows, which it writes slowly."""

import datetime as dt
import io
import math
import re
import zipfile
from collections.abc import Iterable
from copy import copy
from pathlib import Path
from typing import Any, TypeAlias
from xml.sax.saxutils import escape

import openpyxl
from openpyxl.cell import Cell
from openpyxl.cell.cell import TIME_FORMATS
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils import get_column_letter
from openpyxl.utils.datetime import to_excel
from openpyxl.worksheet.worksheet import Worksheet

from .sheet import Fault, Sheet

# A row's values, and the new workbook's styles for those that have one, by column from 1.
SheetRow: TypeAlias = tuple[dict[int, Any], dict[int, int]]

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_575, 16_384, 32_767  # Excel's, below a header
MAX_CELLS = 25_000_000  # so that its XML stays below the 2 GB of a plain zip file
STYLE = ("font", "fill", "border", "alignment", "number_format")
_control = re.compile(r"[\0-\b\v-\x1f\ufffe\uffff]")


def check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        raise ValueError(
            f"A sheet holds {MAX_ROWS:,} rows of {MAX_COLUMNS:,} columns, and this table has "
            f"{rows:,} of {columns:,}. Write .csv or .parquet."
        )
    if rows * columns > MAX_CELLS:
        raise ValueError(
            f"The limit for a workbook is {MAX_CELLS:,} cells. Write .csv or .parquet."
        )


class Book:
    def __init__(self, like: Sheet | None = None) -> None:
        self.book = openpyxl.Workbook()
        self.sheet = self.book.active
        self.sheet.title = "Sheet1" if like is None else like.title
        self._times = {kind: self._style(number_format=f) for kind, f in TIME_FORMATS.items()}
        if like is None:
            return
        self.book.loaded_theme = like.book.loaded_theme
        for letter, given in like.widths.items():
            size = self.sheet.column_dimensions[letter]
            size.min, size.max = int(given["min"]), int(given["max"])
            size.width = float(given.get("width", size.width))
        rows, columns = like.frozen
        self.sheet.freeze_panes = f"{get_column_letter(columns + 1)}{rows + 1}"

    def _style(self, **parts: Any) -> int:
        cell = Cell(self.sheet)
        for name, part in parts.items():
            setattr(cell, name, part)
        return int(cell.style_id)

    def styles_of(self, sheet: Sheet) -> dict[int, int]:
        """For each style that a cell of `sheet` has, the same in this workbook."""
        theirs, found = Worksheet(sheet.book), {}
        for style in {style for row in sheet.styles.values() for style in row.values()}:
            cell = ReadOnlyCell(theirs, 1, 1, None, style_id=style)
            found[style] = self._style(**{name: copy(getattr(cell, name)) for name in STYLE})
        return found

    def save(self, rows: Iterable[SheetRow], path: Path) -> None:
        self.book.save(frame := io.BytesIO())
        with (
            path.open("wb") as file,
            zipfile.ZipFile(frame) as parts,
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive,
        ):
            for name in parts.namelist():
                if not name.startswith("xl/worksheets/sheet"):
                    archive.writestr(name, parts.read(name))
                    continue
                xml = re.sub(r"<dimension [^>]*>", "", parts.read(name).decode())
                before, after = re.split(r"<sheetData ?/>|<sheetData></sheetData>", xml)
                with io.TextIOWrapper(archive.open(name, "w"), "utf-8", newline="") as out:
                    out.write(f"{before}<sheetData>")
                    for number, row in enumerate(rows, 1):
                        out.write(self._row(number, *row))
                    out.write(f"</sheetData>{after}")

    def _row(self, number: int, values: dict[int, Any], styles: dict[int, int]) -> str:
        cells = []
        for k in sorted(values.keys() | styles.keys()):
            value, style = values.get(k), styles.get(k, 0)
            if isinstance(value, dt.date | dt.time | dt.timedelta):
                style = style or self._times[type(value)]
            cells.append(f'<c r="{get_column_letter(k)}{number}" s="{style}"{_content(value)}</c>')
        return f'<row r="{number}">{"".join(cells)}</row>'


def _content(value: Any) -> str:
    """What a sheet cannot hold as it is becomes text, and text is never a formula."""
    if isinstance(value, float):
        if math.isfinite(value):
            return f"><v>{value!r}</v>"
        value = None if math.isnan(value) else value
    elif isinstance(value, bool):
        return f' t="b"><v>{value:d}</v>'
    elif isinstance(value, int):
        return f"><v>{value}</v>"
    elif isinstance(value, dt.time | dt.timedelta) or getattr(value, "year", 0) >= 1900:
        return f"><v>{to_excel(value)!r}</v>"
    elif isinstance(value, Fault):
        return f' t="e"><v>{escape(value)}</v>'
    if value is None:
        return ">"
    if len(text := str(value)) > MAX_CHARACTERS:
        raise ValueError(f"The text {text!r:.40} is too long for a sheet. Write .csv.")
    text = _control.sub(_spelled, escape(text))
    return f' t="inlineStr"><is><t xml:space="preserve">{text}</t></is>'


def _spelled(control: re.Match[str]) -> str:
    """XML cannot hold most control characters; this is how Excel spells them."""
    return "&#13;" if control[0] == "\r" else f"_x{ord(control[0]):04X}_"
