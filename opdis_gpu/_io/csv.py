"""Delimited text, plain or gzipped. Chosen records are copied as they were written."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Self

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._core.arrays import Ints
from . import limits, numerals
from .grid import Grid
from .layout import Page, describe, lay_out
from .records import Records, contents
from .source import Export, Notes, Reading, as_text, pick

BATCH_CELLS = 2**20
# The first that fits is right: nearly any bytes are Windows-1252, and a table is too unlike prose
# for the library's own ranking.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


class Csv(Grid):
    def __init__(self, path: Path, reading: Reading) -> None:
        text, self.encoding = _as_utf8(_read_bytes(path))
        self.bom = codecs.BOM_UTF8 if text.startswith(codecs.BOM_UTF8) else b""
        self.records = records = Records(text, len(self.bom))
        page = Page(
            records.filled(),
            lambda row: [cell.strip() for cell in records.cells(row)],
            lambda row: f"line {records.line(row):,}",
        )
        layout = lay_out(page, reading.header)
        columns, lengths = records.columns(layout.body, layout.width, len(layout.names))
        super().__init__(path, page, layout, columns, reading.decimal, records.separator == ";")
        short = [row for row, cells in lengths.items() if cells <= self.used[-1]]
        if short:
            self.notes.append(
                f"Too short, so read as ending in empty cells: {describe(page, short)}."
            )

    def cells(self, rows: Ints) -> pa.Table:
        """Decimal commas do not belong beside other separators, so they become points."""
        columns = self.strings.columns
        if self.mark == "," or (self.semicolons and not self.mark):
            for j, column in enumerate(columns):
                with suppress(numerals.NotANumber):
                    text = numerals.respelled(column, self.mark, self.semicolons)
                    if text is not None and not numerals.count(column, "[%$€£]"):
                        columns[j] = pc.coalesce(text, column)
        return pick(pa.table(columns, names=self.names), rows)

    def copy(self, rows: Ints, path: Path) -> Notes:
        self._write([(self, rows)], path)
        return []

    @classmethod
    def pool(cls, parts: Sequence[tuple[Self, Ints]], path: Path) -> Notes | None:
        first = parts[0][0]
        if any(source._dialect() != first._dialect() for source, _ in parts):
            return None
        first._write(parts, path)
        others = any(source.lost_in_export() for source, _ in parts[1:])
        return [f"Titles, units and footnotes are those of {first.path.name}."] * others

    def _dialect(self) -> tuple[object, ...]:
        return self.encoding, self.records.separator, self.mark, self.layout.names, self.used

    def _write(self, parts: Sequence[tuple[Self, Ints]], path: Path) -> None:
        above, below = (np.array(rows, dtype=np.int64) for rows in self.around_body())
        pieces = [
            (self, above),
            *((source, source.body[rows]) for source, rows in parts),
            (self, below),
        ]
        found = re.search(rb"\r\n?|\n", self.records.text)
        with _open_to_write(path) as file:
            file.write(self._encoded(self.bom))
            for source, records in pieces:
                text = source.records.joined(records)
                file.write(self._encoded(text))
                if len(text) and text[len(text) - 1] not in b"\r\n":
                    file.write(self._encoded(found[0] if found else b"\n"))

    def _encoded(self, utf8: Any) -> Any:
        return utf8 if self.encoding == "utf_8" else str(utf8, "utf_8").encode(self.encoding)


def _read_bytes(path: Path) -> bytes:
    if path.suffix.lower() != ".gz":
        limits.check_bytes(path.stat().st_size, limits.MAX_TEXT_BYTES)
        return path.read_bytes()
    blocks, size = [], 0
    try:
        with path.open("rb") as packed, gzip.open(packed) as file:
            while block := file.read(2**24):
                blocks.append(block)
                size += len(block)
                limits.check_bytes(size, limits.MAX_TEXT_BYTES, packed.tell())
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"It is not a whole gzip file: {error}.") from None
    return b"".join(blocks)


def _as_utf8(raw: bytes) -> tuple[bytes, str]:
    """The text with its byte-order mark, if it has one, and the codec that gives `raw` back."""
    fitting = charset_normalizer.from_bytes(
        raw, cp_isolation=ENCODINGS, threshold=10, preemptive_behaviour=False
    )
    found = min(fitting, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if found is None or (found.encoding != "utf_16" and raw.count(0, 0, 1000) > 10):
        raise ValueError("It is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
    if found.encoding == "utf_8":
        return raw, "utf_8"
    orders = {codecs.BOM_UTF16_LE: "utf_16_le", codecs.BOM_UTF16_BE: "utf_16_be"}
    encoding = orders.get(raw[:2], found.encoding)
    return raw.decode(encoding).encode(), encoding


@contextmanager
def _open_to_write(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    with path.open("wb") as file:
        if path.suffix.lower() == ".gz":  # with no date, so that equal rows give equal files
            with gzip.GzipFile(fileobj=file, mode="wb", compresslevel=6, mtime=0) as packed:
                yield packed
        else:
            yield file


def write(export: Export, path: Path) -> Notes:
    """UTF-8 with a header, and quotes only where they are needed."""
    table = export.table
    separator = "," if path.name.lower().removesuffix(".gz").endswith(".csv") else "\t"
    header = pa.table([[name] for name in table.column_names], names=table.column_names)
    formulas = False
    with _open_to_write(path) as file:
        for batch in [
            *header.to_batches(),
            *table.to_batches(BATCH_CELLS // table.num_columns + 1),
        ]:
            columns = []
            for column in batch.columns:
                text = as_text(pa.chunked_array([column])).combine_chunks().fill_null("")
                if not pa.types.is_primitive(column.type):
                    formulas = formulas or bool(pc.any(pc.starts_with(text, "=")).as_py())
                    text = _quoted(text, f'["\r\n{separator}]')
                columns.append(text)
            lines = _join(columns, separator)
            lines = pc.if_else(pc.equal(lines, ""), _text('""'), lines)
            file.write(contents(_join([lines, _text("\n")], "")))
    warning = "Some text begins with =, which a spreadsheet runs as a formula. In .xlsx it is safe."
    return [warning] * formulas


def _quoted(text: pa.Array, needs_quotes: str) -> pa.Array:
    quoted = _join([_text('"'), pc.replace_substring(text, '"', '""'), _text('"')], "")
    return pc.if_else(pc.match_substring_regex(text, needs_quotes), quoted, text)


def _join(columns: list[pa.Array], separator: str) -> pa.Array:
    return pc.binary_join_element_wise(*columns, _text(separator))


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())
