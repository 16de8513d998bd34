"""One sheet's cells, read without loading the rest of its workbook."""

import warnings
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.utils import column_index_from_string
from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser

from ..._core.errors import option, quoted
from .. import limits
from ..cells.numerals import is_number


class Fault(str):
    """A cell such as #N/A, which is not text."""


class Sheet:
    """`values` and `styles` go by row, from 0, and by column, from 1. A formula is its result."""

    def __init__(self, path: Path, wanted: str | None) -> None:
        try:
            with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
                reader = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
                with closing(reader.archive):
                    size = sum(part.file_size for part in reader.archive.infolist())
                    limits.check_bytes(size, limits.MAX_WORKBOOK_BYTES, path.stat().st_size)
                    self._read(reader, wanted)
        except (ValueError, OSError, MemoryError):
            raise
        except Exception as error:  # whatever the zip and XML libraries raise
            raise ValueError(
                f"It is not a whole .xlsx workbook ({error!s:.100}). If it has a password, or is "
                "an older .xls file, save it again as a plain workbook."
            ) from None

    def _read(self, reader: Any, wanted: str | None) -> None:
        reader.read_manifest()
        reader.read_strings()
        reader.read_workbook()
        reader.read_theme()
        apply_stylesheet(reader.archive, reader.wb)
        self.book = reader.wb  # with the styles, and no cells
        self.book._archive = None
        found = list(reader.parser.find_sheets())
        parts = {sheet.name: part.target for sheet, part in found if "worksheet" in part.Type}
        shown = [s.name for s, _ in found if s.name in parts and s.state in ("visible", None)]
        self.title = _choose(reader, parts, shown, wanted)
        self.others = [sheet.name for sheet, _ in found if sheet.name != self.title]

        parser = _Parser(reader, parts[self.title])
        self.values = {row: values for row, values in parser.rows() if values}
        self.styles, self.uncomputed = parser.styles, parser.uncomputed
        self.has_formulas, self.widths = parser.has_formulas, parser.column_dimensions
        sizes = parser.row_dimensions.items()
        self.hidden = [int(row) - 1 for row, size in sizes if size.get("hidden") in ("1", "true")]
        views = getattr(parser, "views", None)
        pane = views.sheetView[0].pane if views and views.sheetView else None
        is_frozen = pane is not None and pane.state == "frozen"
        self.frozen = (
            (int(pane.ySplit or 0), int(pane.xSplit or 0)) if pane and is_frozen else (0, 0)
        )
        rows = sorted(self.values)
        for block in parser.merged_cells.mergeCell if parser.merged_cells else []:
            self._fill_down(block, rows)

    def _fill_down(self, block: Any, rows: list[int]) -> None:
        """A cell that is merged downwards stands in each of its rows that holds anything."""
        top, column = block.min_row - 1, block.min_col
        if (value := self.values.get(top, {}).get(column)) is not None:
            for row in rows[bisect_right(rows, top) : bisect_right(rows, block.max_row - 1)]:
                self.values[row][column] = value
                self.styles[row][column] = self.styles[top].get(column, 0)


class _Parser(WorkSheetParser):  # type: ignore[misc]
    """openpyxl's own loading makes an object for every cell of a merged range."""

    def __init__(self, reader: Any, part: str) -> None:
        book = reader.wb
        formats = book._date_formats, book._timedelta_formats
        super().__init__(
            reader.archive.open(part), reader.shared_strings, True, book.epoch, *formats
        )
        self.styles: dict[int, dict[int, int]] = {}
        self.uncomputed: dict[int, str] = {}  # by row, a formula with no saved result
        self.has_formulas = False

    def rows(self) -> Iterator[tuple[int, dict[int, Any]]]:
        with self.source:
            for number, cells in self.parse():
                filled = [cell for cell in cells if cell[1] is not None]
                self.styles[number - 1] = {k: style for k, _, style in cells if style}
                yield number - 1, {k: value for k, value, _ in filled}

    def parse_cell(self, element: Any) -> tuple[int, Any, int]:
        kind, style, place = element.get("t", "n"), int(element.get("s") or 0), element.get("r")
        if kind == "n" and place and len(element) == 1 and style not in self.date_formats:
            (child,) = element
            if child.tag == VALUE_TAG and (text := child.text):  # the quick way
                self.col_counter = column_index_from_string(place.rstrip("0123456789"))
                return (
                    self.col_counter,
                    int(text) if text.lstrip("-").isdigit() else float(text),
                    style,
                )
        value = super().parse_cell(element)["value"]
        if element.find(FORMULA_TAG) is not None:
            self.has_formulas = True
            if value is None and kind == "n":
                self.uncomputed.setdefault(self.row_counter - 1, place)
        if isinstance(value, str):
            value = Fault(value) if kind == "e" else value if value.strip() else None
        return self.col_counter, value, style


def _choose(reader: Any, parts: dict[str, str], shown: list[str], wanted: str | None) -> str:
    if wanted is not None:
        for title in parts:
            if title.strip().casefold() == str(wanted).strip().casefold():
                return title
        raise ValueError(f"It has no sheet {wanted!r}. Its sheets are {quoted([*parts], 30)}.")
    if not parts:
        raise ValueError("It has no sheet of cells.")
    if len(shown := shown or [*parts]) == 1:
        return shown[0]
    tables = [title for title in shown if _holds_a_table(_Parser(reader, parts[title]))]
    if len(tables) > 1:
        raise ValueError(
            f"Several of its sheets hold a table: {quoted(tables, 30)}. "
            f"Choose one with {option('sheet')}."
        )
    return max(tables or shown, key=lambda title: reader.archive.getinfo(parts[title]).file_size)


def _holds_a_table(parser: _Parser) -> bool:
    """A sheet of notes has few rows with a number in them."""
    with closing(parser.rows()) as rows:  # type: ignore[type-var]
        numeric = (1 for _, row in rows if any(is_number(str(v).strip()) for v in row.values()))
        return len(list(islice(numeric, 4))) == 4
