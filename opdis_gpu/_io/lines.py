"""Files of one record a line, plain or gzipped, read in blocks. A small one is held as one."""

import codecs
import gzip
import sys
import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._core.arrays import Array, Ints
from .._core.progress import counter
from .._table import Kind, Table
from .._table.table import HEAD_ROWS
from .._table.views import Concat
from . import limits
from .cells.buffers import contents, flags, positions, slices
from .cells.grid import Grid
from .reading import Reading
from .source import Rows, Source, as_text

BLOCK_BYTES = 2**23
MODEL_BYTES, MODEL_ROWS = 2**22, 200  # it is halved while it has more of both
PARTITION_BLOCKS = 8
MAX_RECORD_BYTES = 2**26
# The first that fits is right: nearly any bytes are Windows-1252, and a table is too unlike prose
# for the library's own ranking.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
LF, CR = b"\n\r"


class Records:
    """UTF-8 text as an array of records, each with its line end, over the same memory."""

    empty = r"^\s*\x1a?$"

    def __init__(self, text: bytes, first_line: int = 1, final: bool = True) -> None:
        """Unless the text is `final`, its last line may go on, and is left out."""
        self.text, self.first_line = text, first_line
        starts = _line_starts(text)
        self.line_starts = self.starts = starts if final else starts[:-1]

    @cached_property
    def array(self) -> pa.LargeStringArray:
        return slices(self.text, self.starts)

    @cached_property
    def filled(self) -> Ints:
        """The records that hold anything."""
        return np.flatnonzero(~flags(pc.match_substring_regex(self.array, self.empty)))

    def line(self, record: int) -> int:
        return self.first_line + int(np.searchsorted(self.line_starts, self.starts[record]))

    def take(self, records: Ints) -> pa.LargeStringArray:
        return self.array.take(positions(records))


def _line_starts(text: bytes) -> Ints:
    """Where each line begins, and then where the text ends. Lines end in LF, CRLF or CR."""
    data = np.frombuffer(text, dtype=np.uint8)
    start = len(codecs.BOM_UTF8) if text.startswith(codecs.BOM_UTF8) else 0
    found, returns = [np.array([start])], CR in text
    for at in range(start, data.size - 1, 2**18):  # in pieces that the cache holds
        piece = data[at : at + 2**18 + 1]
        ends = piece[:-1] == LF
        if returns:
            ends |= (piece[:-1] == CR) & (piece[1:] != LF)
        found.append(np.flatnonzero(ends) + (at + 1))
    return np.concatenate([*found, [data.size]], dtype=np.int64)


class Text(NamedTuple):
    """Whole records, in UTF-8. All are rows, but for empty ones."""

    data: bytes
    line: int
    n_rows: int
    simple: bool  # each line is a row


NOTHING = Text(b"", 1, 0, True)


class Span(NamedTuple):
    """Where a block lies in the file, once that is decompressed."""

    offset: int
    size: int
    text: Text  # without its data


class Block(Grid):
    def __init__(self, file: "Lines", text: Text, model: Grid | None = None) -> None:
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

    def emptied(self, file: "Lines") -> "Block":
        """A model with these forms, and no rows to carry to another process."""
        empty = file.block(NOTHING)
        empty.forms = {j: self.form(j) for j in range(len(self.names))}
        return empty

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in super().__getstate__().items() if k not in ("records", "rows")}


class Lines(Source):
    """Opening it finds the blocks, and parses only `model`: all rows, or some from all over."""

    model: Block

    def __init__(self, path: Path, reading: Reading) -> None:
        super().__init__(path, [], 0)
        self.reading, self._file = reading, path.absolute()
        self.gzipped = (reading.format or path.name).lower().endswith(".gz")
        self.encoding: str | None = None  # None while all is ASCII
        self.spans: list[Span] = []
        self.model = self.block(self._index())

    def cut(self, text: bytes, line: int, final: bool = True) -> Records:
        return Records(text, line, final)

    def rows_in(self, records: Records) -> Ints:
        return records.filled

    def body(self, records: Records, final: bool) -> Ints:
        """The same in a piece of the whole file, which may have more above and below its rows."""
        return self.rows_in(records)

    @abstractmethod
    def block(self, text: Text, model: Grid | None = None) -> Block: ...

    def check_model(self, parse: Callable[[Block], object]) -> None:
        try:
            parse(self.model)
        except ValueError:  # the model of a large file does not know its rows' lines
            for block in self.blocks():
                parse(block)
            raise

    def name_columns(self, names: Iterable[str]) -> None:
        notes = self.notes
        Source.__init__(self, self.path, names, self.n_rows)
        self.notes = notes

    def _index(self) -> Text:
        """Finds the spans, and returns the model's text."""
        offset, spread, step = 0, pa.nulls(0, pa.large_string()), 1
        for records, final in self._cuts():
            rows = self.body(records, final)
            text = self.text_of(records, rows)
            if rows.size:
                before = len(self._encoded(records.text[: records.starts[rows[0]]]))
                size = len(self._encoded(text.data))
                self.spans.append(Span(offset + before, size, text._replace(data=b"")))
            skipped, self.n_rows = -self.n_rows % step, self.n_rows + rows.size
            whole = final and not offset
            offset += len(self._encoded(memoryview(records.text)[: records.starts[-1]]))
            large = self.reading.stream or limits.is_large(self.n_rows, offset)
            self.streamed = large and self.n_rows > 0
            if whole and not self.streamed:
                return text
            spread = pa.concat_arrays([spread, records.take(rows[skipped::step])])
            while spread.nbytes > min(offset // 64, MODEL_BYTES) and len(spread) > MODEL_ROWS:
                spread, step = spread.take(positions(np.arange(0, len(spread), 2))), 2 * step
        if self.streamed or not self.spans:
            return Text(contents(spread), 1, len(spread), False)
        first, last = self.spans[0], self.spans[-1]
        lines = last.text.line + last.text.n_rows - first.text.line
        text = Text(b"", first.text.line, self.n_rows, last.text.simple and lines == self.n_rows)
        return next(self._texts([Span(first.offset, last.offset + last.size - first.offset, text)]))

    def text_of(self, records: Records, rows: Ints) -> Text:
        """From the first of these records to the last."""
        if not rows.size:
            return NOTHING
        line, end = records.line(rows[0]), rows[-1] + 1
        data = records.text[records.starts[rows[0]] : records.starts[end]]
        return Text(data, line, rows.size, records.line(end) - line == rows.size)

    def _cuts(self) -> Iterator[tuple[Records, bool]]:
        """The whole file, and whether each piece is the final one."""
        rest, line, decoder = b"", 1, None
        for chunk, final in self._chunks():
            if decoder is None and not chunk.isascii():
                self.encoding = _encoding_of(chunk, final)
                decoder = codecs.getincrementaldecoder(self.encoding)()
            try:
                text = rest + (chunk if decoder is None else decoder.decode(chunk, final).encode())
            except UnicodeDecodeError as error:
                line += (rest + chunk[: error.start]).count(b"\n")
                raise ValueError(
                    f"Line {line:,} has another encoding than those above. Save it as UTF-8."
                ) from None
            if line == 1 and text.count(0, 0, 1000) > 10:
                raise _not_text()
            records = self.cut(text, line, final)
            # The first piece must show the header and some rows.
            if final or records.starts.size > (20 if line == 1 else 1):
                yield records, final
                rest, line = text[records.starts[-1] :], records.line(-1)
            else:
                rest = text
            if len(text) - records.starts[-1] > MAX_RECORD_BYTES:
                raise ValueError(
                    f"The record at line {records.line(-1):,} is longer than the limit of "
                    f"{MAX_RECORD_BYTES >> 20} MB. Check its quotes."
                )

    def _chunks(self) -> Iterator[tuple[bytes, bool]]:
        """The last is the largest, so that it holds whatever stands below the table."""
        size = self._file.stat().st_size
        watched = self.reading.progress if size > 2 * BLOCK_BYTES else False
        with (
            self._file.open("rb") as packed,
            self._unpacked(packed) as file,
            counter(size, watched, "bytes opened") as advance,
        ):
            chunk, done = file.read(BLOCK_BYTES), 0
            while len(following := file.read(BLOCK_BYTES)) == BLOCK_BYTES:
                limits.check_bytes(file.tell(), sys.maxsize, packed.tell())
                yield chunk, False
                advance(packed.tell() - done)
                chunk, done = following, packed.tell()
            limits.check_bytes(file.tell(), sys.maxsize, packed.tell())
            yield chunk + following, True

    @contextmanager
    def _unpacked(self, file: IO[bytes]) -> Iterator[IO[bytes] | gzip.GzipFile]:
        try:
            yield gzip.GzipFile(fileobj=file) if self.gzipped else file
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"It is not a whole gzip file: {error}.") from None

    def _texts(self, spans: Iterable[Span]) -> Iterator[Text]:
        with self._file.open("rb") as packed, self._unpacked(packed) as file:
            for span in spans:
                file.seek(span.offset)
                if len(data := file.read(span.size)) < span.size:
                    raise ValueError(f"{self.path} changed while it was being read.")
                if self.encoding not in (None, "utf_8"):
                    data = data.decode(str(self.encoding)).encode()
                yield span.text._replace(data=data)

    def _encoded(self, utf8: bytes | memoryview) -> bytes | memoryview:
        return encoded(utf8, self.encoding)

    def blocks(self, model: Grid | None = None, spans: list[Span] | None = None) -> Iterator[Block]:
        texts = self._texts(self.spans if spans is None else spans)
        return (self.block(text, model) for text in texts)

    def batches(self, columns: Sequence[int]) -> Iterator[Table]:
        if not self.streamed:
            yield from super().batches(columns)
            return
        for block in self.blocks(self.model):
            block.expect(columns)
            yield block

    def partitions(self) -> Sequence[Table]:
        if not self.streamed or self.gzipped or len(self.spans) <= PARTITION_BLOCKS:
            return [self]
        bare = copy(self)
        bare.spans, bare.model = [], self.model.emptied(bare)
        return [
            bare._of(self.spans[i : i + PARTITION_BLOCKS])
            for i in range(0, len(self.spans), PARTITION_BLOCKS)
        ]

    def _of(self, spans: list[Span]) -> Self:
        part = copy(self)
        part.spans, part.n_rows = spans, sum(span.text.n_rows for span in spans)
        return part

    @cached_property
    def head(self) -> Table:
        if not self.streamed:
            return self.model.head
        pieces, wanted = [], HEAD_ROWS
        for block in self.blocks(self.model):
            block.expect(range(len(self.names)))
            pieces.append(block.subset(slice(0, min(wanted, block.n_rows))))
            if not (wanted := wanted - pieces[-1].n_rows):
                break
        return Concat(pieces)

    def kind(self, j: int) -> Kind:
        return self.model.kind(j)

    def role(self, j: int) -> str | None:
        if self.streamed:
            return self._roles[j]
        return self.model.role(j)

    @cached_property
    def _roles(self) -> list[str | None]:
        """All at once, so that each of many pooled files need not keep its first block."""
        roles: list[str | None] = [self.model.form(j).role for j in range(len(self.names))]
        for j, role in enumerate(roles):
            with suppress(ValueError):  # a stray cell matters only if its column is compared
                roles[j] = super().role(j) or role
        vars(self).pop("head", None)
        return roles

    def _grids(self) -> Iterable[Grid]:
        return self.blocks(self.model) if self.streamed else [self.model]

    def numbers(self, j: int) -> Array:
        return _joined([grid.numbers(j) for grid in self._grids()])

    def components(self, j: int) -> Array:
        return _joined([grid.components(j) for grid in self._grids()])

    def column(self, j: int) -> Array:
        return super().column(j) if self.kind(j) is Kind.CATEGORY else self.numbers(j)

    def labels(self, j: int) -> Any:
        each = [grid.labels(j) for grid in self._grids()]
        return pa.chunked_array([c for column in each for c in column.chunks], each[0].type)

    def chosen(self, rows: Rows) -> Iterator[pa.LargeStringArray]:
        """Their records, a block at a time. No cell is parsed."""
        if not self.streamed:
            yield self.model.copied(rows.array())
            return
        ends = np.cumsum([0, *(span.text.n_rows for span in self.spans)])
        wanted = np.flatnonzero(np.diff(np.searchsorted(rows.positions, ends)) + rows.rest)
        for i, block in zip(
            wanted, self.blocks(spans=[self.spans[i] for i in wanted]), strict=True
        ):
            yield block.copied(rows.within(ends[i], ends[i + 1]))

    def _gathered(self, rows: Rows) -> Iterator[Block]:
        """Their records as new blocks, at least one."""
        data, count = bytearray(), 0
        for records in self.chosen(rows):
            if len(data) >= BLOCK_BYTES // 2:
                yield self.block(Text(bytes(data), 1, count, False), self.model)
                data, count = bytearray(), 0
            data += contents(records)
            count += len(records)
        yield self.block(Text(bytes(data), 1, count, False), self.model)

    def table(self, rows: Ints) -> pa.Table:
        return pa.concat_tables(self.pieces(Rows(self, rows), as_text=False))

    def pieces(self, rows: Rows, as_text: bool) -> Iterator[pa.Table]:
        if not self.streamed:
            yield (self.model.cells if as_text else self.model.table)(rows.array())
            return

        def tables(blocks: Iterable[Block]) -> Iterator[pa.Table]:
            return ((b.cells if as_text else b.table)(np.arange(b.n_rows)) for b in blocks)

        # A late cell can need a wider type, and the first piece must have it.
        few = rows.count * self.spans[0].size < BLOCK_BYTES * self.spans[0].text.n_rows
        kept = list(self._gathered(rows)) if few else None
        types = _widest(tables([self.model]), {})
        types = _widest(tables(kept or self._gathered(rows)), types)
        for block in kept or self._gathered(rows):
            (table,) = tables([block])
            columns = [_widened(block, table, name, kind) for name, kind in types.items()]
            yield pa.table(columns, names=list(types))


def encoded(utf8: bytes | memoryview, encoding: str | None) -> bytes | memoryview:
    return utf8 if encoding is None or encoding == "utf_8" else str(utf8, "utf_8").encode(encoding)


def ended(records: pa.LargeStringArray, line_end: bytes) -> bytes:
    """End to end. A file's last record may have had no line end."""
    text = contents(records)
    return text if not text or text.endswith((b"\n", b"\r")) else text + line_end


def _joined(arrays: list[Any]) -> Any:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _widest(tables: Iterable[pa.Table], types: dict[str, pa.DataType]) -> dict[str, pa.DataType]:
    for table in tables:
        for name, column in zip(table.column_names, table.columns, strict=True):
            if name not in types:
                types[name] = column.type
            elif column.type != types[name] and column.null_count < len(column):
                both = [pa.schema([(name, kind)]) for kind in (types[name], column.type)]
                try:
                    types[name] = pa.unify_schemas(both, promote_options="permissive")[0].type
                except pa.ArrowException:
                    types[name] = pa.string()
    return types


def _widened(block: Block, table: pa.Table, name: str, kind: pa.DataType) -> Any:
    if name not in table.column_names or table[name].null_count == table.num_rows:
        return pa.nulls(table.num_rows, kind)
    if kind != pa.string() or table[name].type == kind:
        return table[name].cast(kind, safe=False)
    j = block.position.get(name)
    return as_text(table[name] if j is None else block.labels(j)).cast(kind)


def _encoding_of(chunk: bytes, final: bool) -> str:
    """The codec that gives the same bytes back, with their byte-order mark if they have one."""
    import charset_normalizer

    end = len(chunk) if final else max(chunk.rfind(b"\n"), chunk.rfind(b"\r"), 0)
    fitting = charset_normalizer.from_bytes(
        chunk[: end + end % 2], 1, 64, 10, ENCODINGS, preemptive_behaviour=False
    )
    found = min((match.encoding for match in fitting), key=ENCODINGS.index, default=None)
    if found is None:
        raise _not_text()
    orders = {codecs.BOM_UTF16_LE: "utf_16_le", codecs.BOM_UTF16_BE: "utf_16_be"}
    return orders.get(chunk[:2], found)


def _not_text() -> ValueError:
    return ValueError("It is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")


@contextmanager
def open_to_write(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    with path.open("wb") as file:
        if path.suffix.lower() == ".gz":  # with no name or date, so equal rows give equal files
            with gzip.GzipFile("", "wb", 4, file, mtime=0) as packed:
                yield packed
        else:
            yield file
