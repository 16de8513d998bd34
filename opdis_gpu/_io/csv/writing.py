"""Cells as delimited text: whole records, or more cells at the end of those that were read."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from ..._core.arrays import Ints
from ..buffers import contents, integers, joined, positions, scalar, strings
from ..source import Notes, Rows, as_text

BATCH_CELLS = 2**20
# What a spreadsheet would run. Labels such as "==", "-/-", "-80C", "@name" and "-log10(p)" are not.
_CELL = r"\b[a-z]{1,3}\$?\d+\b"
_CALL = rf'\b[a-z][\w.]*\s*\(([^a-z)]*\)|[^)]*(["(:]|{_CELL}))'  # on more than plain words
_PROGRAM = r"\|.*!['\w]"  # cmd|' /C calc'!A0
_ARITHMETIC = rf"[\s(]*([\d.]+|{_CELL})\s*[-+*/^&][\s(]*([\d.]+|{_CELL})([-+*/^&)\s]|$)"
FORMULA = rf"(?is)^\s*(=\s*[^\s=<>]|[-+@](.*({_CALL}|{_PROGRAM})|{_ARITHMETIC}))"


@dataclass
class Joiner:
    separator: str
    mark: str = "."
    spaced: bool = False
    width: int = 0  # of the records that are extended
    notes: Notes = field(default_factory=list)

    def lines(self, columns: Sequence[pa.Array], guarded: Sequence[bool]) -> bytes:
        lines = self._cells(columns, guarded)
        if len(columns) == 1:
            lines = pc.if_else(pc.equal(lines, ""), scalar('""'), lines)
        return contents(joined([lines, scalar("\n")]))

    def extended(self, each: Iterable[pa.Array], rows: Rows) -> Iterator[pa.Array]:
        """Consecutive records of `rows`, with its added cells."""
        if all(isinstance(value, str) for value in rows.added.values()):  # without pandas
            cells = [strings([value]) for value in rows.added.values()]
            yield from (self._extended(records, cells, self.width) for records in each)
            return
        for table in rows.extended(pa.table([records], names=[""]) for records in each):
            records, *added = (column.combine_chunks() for column in table.columns)
            yield self._extended(records, added, self.width)

    def extended_one(self, record: str, cells: Sequence[str], width: int) -> str:
        added = [strings([cell]) for cell in cells]
        return str(self._extended(strings([record]), added, width)[0])

    def _extended(self, records: pa.Array, added: Sequence[pa.Array], width: int) -> pa.Array:
        bare = pc.utf8_rtrim(records, "\r\n")
        ends = pc.if_else(pc.ends_with(records, "\r"), scalar("\r"), scalar("\n"))
        ends = pc.if_else(pc.ends_with(records, "\r\n"), scalar("\r\n"), ends)
        ends = pc.if_else(pc.equal(bare, records), scalar(""), ends)
        lacking = width - self._count(bare)
        if (lacking < 0).any():  # empty cells beyond the last column
            trimmed = pc.replace_substring_regex(bare, rf'([{self.separator}] *("")? *)+$', "")
            bare = pc.if_else(pa.array(lacking < 0), trimmed, bare)
            lacking = width - self._count(bare)
        gap = pc.binary_repeat(scalar(self.separator), positions(lacking + 1))
        cells = self._cells(added, [True] * len(added))
        cells = cells[0] if len(cells) == 1 else cells
        return joined([bare, gap, scalar(" " if self.spaced else ""), cells, ends])

    def _count(self, records: pa.Array) -> Ints:
        if b'"' in contents(records):
            quoted = rf'(^|[{self.separator}]) *"([^"]|"")*"'
            records = pc.replace_substring_regex(records, quoted, r"\1")
        return integers(pc.count_substring(records, self.separator)) + 1

    def _cells(self, columns: Sequence[pa.Array], guarded: Sequence[bool]) -> pa.Array:
        between = f"{self.separator} " if self.spaced else self.separator
        return joined(list(map(self._spelled, columns, guarded)), between)

    def _spelled(self, column: pa.Array, guarded: bool) -> pa.Array:
        text = as_text(pa.chunked_array([column])).combine_chunks().fill_null(scalar(""))
        if pa.types.is_floating(column.type) and self.mark == ",":
            text = pc.replace_substring(text, ".", ",")
        elif pa.types.is_primitive(column.type):
            return text
        data = contents(text)
        if guarded and any(sign in data for sign in b"=+-@"):
            formulas = pc.match_substring_regex(text, FORMULA)
            if formulas.true_count:
                text = pc.if_else(formulas, joined([scalar("'"), text]), text)
                self.notes[:] = [
                    "Text that a spreadsheet would run as a formula now begins with '. "
                    "In .xlsx and .parquet it stays as it is."
                ]
        special = f'"\r\n{self.separator}'
        if not any(sign in data for sign in special.encode()):
            return text
        quoted = joined([scalar('"'), pc.replace_substring(text, '"', '""'), scalar('"')])
        return pc.if_else(pc.match_substring_regex(text, f"[{special}]"), quoted, text)
