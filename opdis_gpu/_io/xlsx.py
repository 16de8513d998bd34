"""Excel workbooks. A sample is a new workbook, so that nothing in it holds the other rows."""

import datetime as dt
import math
import re
import warnings
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from copy import copy
from functools import partial
from html import unescape
from io import BytesIO
from itertools import chain, islice, starmap
from pathlib import Path
from typing import IO, Any, TypeAlias, cast
from zipfile import ZipFile, ZipInfo

import numpy as np
import pyarrow as pa

from .._core.arrays import Ints
from .._core.messages import needs, option, quoted
from .._table import Kind, folded, kinds
from .cells import as_column, decimal_mark, is_number
from .export import Export
from .layout import Layout
from .lines import strings
from .reader import MAX_WORKBOOK_BYTES, Notes, ReadOptions, Rows, check_bytes
from .records import RecordReader

with needs("excel"):
    import openpyxl
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ERROR_CODES
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.utils import get_column_letter, range_boundaries

SheetRow: TypeAlias = Sequence[Any]  # a sheet's cells, or values that have no format

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_575, 16_384, 32_767  # Excel's, below a header
MAX_CELLS = 25_000_000  # so that its XML stays below the 2 GB that can be read
MAX_EXACT = 10**15  # Excel keeps 15 digits
STYLE = ("font", "fill", "border", "alignment", "number_format")
_STYLED = re.compile(r'c r="([A-Z]+\d+)"(?: t="\w+")? s="(\d+)"')
_HIDDEN = re.compile(r'row r="(\d+)"[^>]* hidden="(?:1|true)"')
_UNCOMPUTED = re.compile(
    r'c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f(?:[^>]*/>|[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


class Xlsx(RecordReader):
    """One sheet of a workbook. Rows and columns count from 0, and a formula is its result."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path)
        try:
            with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
                xml = self._load(file, options.sheet)
        except (ValueError, OSError, MemoryError):
            raise
        except Exception as error:  # whatever the zip and XML libraries raise
            raise ValueError(
                f"It is not a whole .xlsx workbook ({error!s:.100}). If it has a password, or is "
                "an older .xls file, save it again as a plain workbook."
            ) from None
        # Empty columns are passed over, so that a stray cell far to the right costs nothing.
        filled, used = list(self.values), sorted(set().union(*self.values.values()))
        check_bytes(8 * len(filled) * len(used), MAX_WORKBOOK_BYTES)
        # Numbers that were typed as text may have decimal commas.
        some = (value for i in filled[:200] for value in self.values[i].values())
        mark = options.decimal or decimal_mark(v.strip() for v in some if isinstance(v, str))
        self._spell = partial(_text, mark=mark or ".")

        def add(rows: Ints) -> pa.Table:
            cells = self.parse(records := pa.array(rows), [*map(str, used)])
            return self.add_rows(records, cells, lambda i: _place(rows[i]), mark)

        def texts(at: int) -> list[str]:
            return [_text(self.values[at].get(k)).strip() for k in used]

        self.layout = layout = Layout(options)
        layout.read(np.array(filled, int), texts, _place, True, add, self.profiles.values())
        names, notes = layout.finish(self.profiles.values())
        self.name_columns({str(used[j]): name for j, name in names.items()}, notes)
        self._check_rows(xml, {row for records in self._records for row in records.tolist()})

    def _load(self, file: IO[bytes], wanted: str | None) -> str:
        """Read the cells of one sheet, and return its XML."""
        archive = ZipFile(file)
        size = sum(part.file_size for part in archive.infolist())
        check_bytes(size, MAX_WORKBOOK_BYTES, self.path.stat().st_size)
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        parts = _sheet_parts(archive)
        self.sheet = sheet = _choose(book, wanted, parts)
        self.values: dict[int, dict[int, Any]] = {}  # of the rows and cells that hold anything
        for i, row in enumerate(sheet.values):
            if values := {k: v for k, v in enumerate(row) if v is not None and _is_visible(v)}:
                self.values[i] = values
        # Read-only, openpyxl gives only cells. Otherwise it loads every sheet, and makes an object
        # for each cell of a merged range.
        xml = archive.read(parts[sheet.title]).decode()
        self.widths, self.panes = _elements(xml, "col"), _elements(xml, "pane")
        self.styles = dict(_STYLED.findall(xml))
        rows = list(self.values)
        for merged in _elements(xml, "mergeCell"):
            left, top, _, bottom = range_boundaries(merged["ref"])
            for i in rows[bisect_left(rows, top) : bisect_left(rows, bottom)]:
                self.values[i][left - 1] = self.values.get(top - 1, {}).get(left - 1)
        return xml

    def _check_rows(self, xml: str, rows: set[int]) -> None:
        """Refuse formulas with no saved result, and note what else the user may not expect."""
        first, last = min(rows, default=0), max(rows, default=math.inf)
        self.left_out: Notes = []
        if others := [name for name in self.sheet.parent.sheetnames if name != self.sheet.title]:
            self.notes.append(f"The sheet {self.sheet.title!r} was read.")
            self.left_out.append(f"The other sheets ({quoted(others)}) are left out.")
        if re.search(r"</(\w+:)?f>", xml):
            self.left_out.append("Formulas are replaced by the results they had with all the rows.")
            for column, row in _UNCOMPUTED.findall(xml):
                if first <= int(row) - 1 <= last:
                    raise ValueError(
                        f"The formula in cell {column}{row} has no saved result. Open the workbook "
                        "in a spreadsheet program and save it again."
                    )
        if any(int(row) - 1 in rows for row in _HIDDEN.findall(xml)):
            self.notes.append("Rows that are hidden or filtered out were read like the others.")

    def parse(self, records: pa.Array, keys: Sequence[str], as_text: bool = False) -> pa.Table:
        rows = [self.values.get(i, {}) for i in records.tolist()]
        columns = ([row.get(k) for row in rows] for k in map(int, keys))
        if as_text:
            columns = ([*map(self._spell, values)] for values in columns)
        return pa.table([as_column(values, self._spell) for values in columns], keys)

    def to_arrow(self, rows: Rows, for_text: bool) -> Iterator[pa.Table]:
        (records,) = self.chosen(rows)
        yield self.converted(self.parse(records, self.keys, for_text), for_text)

    def cells(self, i: int, added: Sequence[Any]) -> SheetRow:
        """Return a row's cells with their formats, and more values after the last column."""
        row, values = [], self.values.get(i, {})
        last = int(self.keys[-1])  # a title may stand further right
        for k in range(1 + (last if added else max([last, *values]))):
            style = int(self.styles.get(f"{get_column_letter(k + 1)}{i + 1}", 0))
            row.append(ReadOnlyCell(self.sheet, i + 1, k + 1, values.get(k), style_id=style))
        return [*row, *added]

    def lost_in_export(self) -> Notes:
        extras = ", titles or units" if self.layout.has_extras else ""
        return [f"Only the values are carried over, without formats{extras}.", *self.left_out]

    @classmethod
    def copy(cls, parts: Sequence[Rows], path: Path) -> Notes | None:
        files = [cast(Xlsx, part.reader) for part in parts]
        first, added = files[0], list(parts[0].added)
        if not first.keys or any((f.names, f.keys) != (first.names, first.keys) for f in files):
            return None
        _check_size(
            first.layout.start - 1 + sum(part.count for part in parts), len(first.keys + added)
        )

        def rows() -> Iterator[SheetRow]:
            for i in range(first.layout.start):
                yield first.cells(i, added if [i] == first.layout.header[:1] else [])
            for file, part in zip(files, parts, strict=True):
                (columns,) = file.with_added(part)
                for i, *more in zip(*map(_for_excel, columns), strict=True):
                    yield file.cells(i, more)

        book = openpyxl.Workbook(write_only=True)
        book.loaded_theme = first.sheet.parent.loaded_theme
        sheet = book.create_sheet(first.sheet.title)
        for given in first.widths:
            size = sheet.column_dimensions[get_column_letter(int(given["min"]))]
            size.min, size.max, size.width = given["min"], given["max"], given.get("width", 13)
        for pane in first.panes:
            if pane.get("state") == "frozen":
                column, row = (int(float(pane.get(key, 0))) + 1 for key in ("xSplit", "ySplit"))
                sheet.freeze_panes = f"{get_column_letter(column)}{row}"
        _save(sheet, rows(), path)
        return [
            "It has the cells' values and formats, and no charts, comments, links or filters.",
            *(note for file in files for note in file.left_out),
        ]


def _elements(xml: str, tag: str) -> list[dict[str, str]]:
    """Return the attributes of each element with this tag. A parser would take far longer."""
    found = re.findall(rf"{tag}(?:(?<=<{tag})|(?<=<\w:{tag}))\s[^>]*", xml)
    pairs = (re.findall(r"""(\w+)=(["'])(.*?)\2""", each) for each in found)
    return [{name: unescape(value) for name, _, value in each} for each in pairs]


def _sheet_parts(archive: ZipFile) -> dict[str, ZipInfo]:
    """Return the archive's part for each sheet, by its title."""
    links = _elements(archive.read("xl/_rels/workbook.xml.rels").decode(), "Relationship")
    targets = {link["Id"]: "xl/" + link["Target"].removeprefix("/xl/") for link in links}
    sheets = _elements(archive.read("xl/workbook.xml").decode(), "sheet")
    return {s["name"]: archive.getinfo(targets[s["id"]]) for s in sheets if s.get("id")}


def _choose(book: Any, wanted: str | None, parts: dict[str, ZipInfo]) -> Any:
    """Return the sheet that was named, or else the only one that holds a table."""
    sheets = book.worksheets
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs state them wrongly
    if wanted is None:
        shown = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    else:
        shown = [sheet for sheet in sheets if folded(sheet.title) == folded(str(wanted))]
    if not shown:
        raise ValueError(
            f"It has no sheet {wanted or 'of cells'!r}. Its sheets are {quoted([*parts], 30)}."
        )
    tables = [*filter(_holds_a_table, shown)] if len(shown) > 1 else shown
    if len(tables) > 1:
        raise ValueError(
            f"Several of its sheets hold a table: {quoted([s.title for s in tables], 30)}. "
            f"Choose one with {option('sheet')}."
        )
    return max(tables or shown, key=lambda sheet: parts[sheet.title].file_size)


def _holds_a_table(sheet: Any) -> bool:
    """Whether four rows hold a number, as those of a sheet of notes seldom do."""
    with closing(sheet.values) as rows:
        numeric = (row for row in rows if any(is_number(_text(v).strip()) for v in row))
        return len([*islice(numeric, 4)]) == 4


def _is_visible(value: Any) -> bool:
    return not isinstance(value, str) or bool(value.strip())


def _place(row: int) -> str:
    return f"row {row + 1:,}"


def _text(value: Any, mark: str = ".") -> str:
    if isinstance(value, float):
        return str(value).replace(".", mark)
    if isinstance(value, dt.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bool):
        return str(value).upper()
    return "" if value is None else str(value)


def write(export: Export, path: Path) -> Notes:
    tables = export.batches()
    first = next(tables)
    _check_size(export.count, first.num_columns)
    pieces = (batch for table in chain([first], tables) for batch in table.to_batches(10_000))
    rows = (row for each in pieces for row in zip(*map(_for_excel, each.columns), strict=True))
    sheet = openpyxl.Workbook(write_only=True).create_sheet("Sheet1")
    _save(sheet, chain([first.column_names], rows), path)
    return []


def _check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise ValueError(
            f"A sheet holds {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells, "
            f"and this table has {rows:,} rows of {columns:,}. Write .csv or .parquet."
        )


def _for_excel(column: pa.Array) -> list[Any]:
    """Return a column as Python values of the types that a sheet has."""
    is_native = kinds.kind_of(column) is Kind.NUMBER or re.fullmatch(
        r"date.*|timestamp\[\w+]", str(column.type)
    )
    values = (column if is_native else strings(column)).to_pylist()
    return [str(v) if type(v) is int and abs(v) >= MAX_EXACT else v for v in values]


def _save(sheet: Any, rows: Iterable[SheetRow], path: Path) -> None:
    """Write the rows into a new workbook's sheet, and save it."""
    # Setting a cell's format is slow, so each column keeps one cell for each format.
    made: dict[Any, Any] = {}

    def cell(k: int, given: Any) -> Any:
        is_copy = isinstance(given, ReadOnlyCell)
        value, is_styled = given.value if is_copy else given, is_copy and given.has_style
        key = k, type(value), is_styled and (given.parent, given.style_array)
        if key not in made:
            made[key] = WriteOnlyCell(sheet)
            for name in STYLE if is_styled else ():
                setattr(made[key], name, copy(getattr(given, name)))
        _put(made[key], value, is_error=is_copy and value in ERROR_CODES)
        return made[key]

    with closing(sheet):
        for row in rows:
            sheet.append([*starmap(cell, enumerate(row))])
    sheet.parent.save(packed := BytesIO())  # openpyxl cannot clean up after a full disk
    path.write_bytes(packed.getvalue())


def _put(cell: Any, value: Any, is_error: bool) -> None:
    """Set a cell's value. What a sheet cannot hold becomes text, and text is never a formula."""
    if type(value) in (int, float) and not math.isinf(value):
        cell.value = None if math.isnan(value) else repr(value)  # openpyxl would round it
        cell.data_type = "n"
    elif isinstance(value, str | float) or getattr(value, "year", 1900) < 1900:
        if len(text := str(value)) > MAX_CHARACTERS:
            raise ValueError(f"The text {text!r:.40} is too long for a sheet. Write .csv.")
        # XML cannot hold most control characters, and this is how Excel spells them.
        control = r"[\0-\b\v\f\x0e-\x1f\ufffe\uffff]"
        cell.value = re.sub(control, lambda found: f"_x{ord(found[0]):04X}_", text)
        cell.data_type = "e" if is_error else "s"
    else:
        cell.value = value
