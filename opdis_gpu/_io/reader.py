"""What a file format implements, the options on reading, and the limits on what is read.

`import opdis_gpu` loads this module, so PyArrow is imported only where it is used.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, fields
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Ints
from .._core.messages import Advance, option, unwatched
from .._table import Table, unique
from .._table.eager import eager_table
from .._table.filtered import count_passing
from .._table.kinds import ROW_NAMES, as_arrow
from .._table.streamed import Batch, Source
from .._table.table import rows_within, slices

if TYPE_CHECKING:
    import pyarrow as pa

Numbers: TypeAlias = NDArray[Any]
Notes: TypeAlias = list[str]  # sentences for the summary

ON_SCALE = "The compared values are"  # begins the note on a file's scale
SLAB_BYTES = 2**24
STREAMED_FROM_ROWS = 2**21
STREAMED_FROM_BYTES = 2**28
# The largest files that are read. Each limit is checked before the memory for it is taken.
MAX_ROWS = 10**11
MAX_COLUMNS = 200_000
MAX_FEATURES = 5_000_000  # of an h5ad file, whose matrix is usually sparse
MAX_WORKBOOK_BYTES = 2 * 10**9
# Tables compress 200-fold at the very most, so more than this is refused without inflating it all.
MAX_INFLATION = 500
INFLATION_FROM_BYTES = 10**8


@dataclass(frozen=True)
class ReadOptions:
    """The user's choices on how to read a file. Each format takes those that apply to it."""

    format: str | None = None  # an extension, for a path whose own does not tell
    sheet: str | None = None
    header: bool | None = None
    header_rows: int | None = None  # so many of the first rows are not data
    skip_footer: int | None = None  # nor are so many of the last
    decimal: str | None = None
    use_rep: str | None = None
    layer: str | None = None
    raw: bool = False  # compare FCS values as they are stored
    cofactor: float | None = None  # of the arcsinh scale; None is the instrument's usual one
    transform: bool = False  # export FCS values as they are compared
    compensate: bool | None = None  # None leaves it to the events to show
    # The rest are set by the package, not chosen by the user.
    weights: str = ""  # the column that holds weights, which no scale may change
    stream: bool = False  # take it for large, as one of many that are large together
    strict: bool = False  # every line below the header is a record, as in a list of positions
    progress: bool | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"{option('decimal')} must be '.' or ',', not {self.decimal!r}.")
        for name in ("header_rows", "skip_footer"):
            if not isinstance(count := getattr(self, name) or 0, Integral) or int(count) < 0:
                raise ValueError(f"{option(name)} must be a whole number from 0, not {count!r}.")
        cofactor: Any = self.cofactor
        if not (cofactor is None or (isinstance(cofactor, Real) and 0 < float(cofactor) < np.inf)):
            raise ValueError(f"{option('cofactor')} must be a number above 0, not {cofactor!r}.")

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> Self:
        """Remove the user's choices on reading from among other options, and return them."""
        names = {each.name for each in fields(cls)} - {"weights", "stream", "strict", "progress"}
        own = {name: options.pop(name) for name in names & options.keys()}
        return cls(**own, progress=options.get("progress"))


class Reader(Source):
    """An open file. A format defines `batches`, `kind` and `copy`.

    Its names are text, and differ. The rest of the package reads it through `table`.
    """

    from_file = True
    names: list[str]
    is_rescaled = False  # whether it is compared on a scale that other formats do not have
    extension = ""  # its format's, which the path's own may not tell
    # The last columns may be keys inside others, as `nested.py` finds them. Those are not written.
    nested: Mapping[str, tuple[str, ...]] = {}
    # A format whose `batches` begin at row `start` of the file sets `partition_rows`.
    start = 0
    partition_rows = 0

    def __init__(self, path: Path, names: Iterable[str], n_rows: int) -> None:
        self.path, self.names, self.n_rows = path, unique(names), n_rows
        self.position = {name: j for j, name in enumerate(self.names)}
        self.row_names = list(filter(ROW_NAMES.fullmatch, self.names))  # columns that name rows
        self.roles: dict[int, str | None] = {}
        self.column_notes: dict[int, str] = {}
        self.headings: dict[str, str] = {}  # what an export calls a column, if not by its name
        self.notes: Notes = []  # how the file was understood

    @staticmethod
    def of(table: pa.Table, path: Path = Path()) -> Reader:
        """Present an Arrow table as a file, so that it can be written or compared."""
        reader = Reader(path, table.column_names, table.num_rows)
        reader.loaded = eager_table(table)
        return reader

    def role(self, j: int) -> str | None:
        if any(keys[0] == self.names[j] for keys in self.nested.values()):
            return "its keys are columns"
        return "row names" if self.names[j] in self.row_names else super().role(j)

    def partitions(self) -> Sequence[Self]:
        parts = []
        for rows in slices(self.n_rows, self.partition_rows) if self.partition_rows else ():
            parts.append(part := copy(self))
            part.start, part.n_rows = rows.start, rows.stop - rows.start
        return parts or [self]

    def typed(self, names: Sequence[str]) -> Iterator[tuple[int, Callable[[str, bool], Any]]]:
        """Yield each batch's size, and a function that gives one of these columns by its name.

        It is as it is compared, but with a type such as date; or, if asked, as it was written.
        """

        def cells(batch: Any, name: str, as_written: bool) -> Any:
            if isinstance(batch, Batch):
                return (batch.cells if as_written else batch.typed)(self.position[name])
            return batch.labels(names.index(name) if self.streamed else self.position[name])

        if not names:
            batches = self.table.batches([])
        elif self.streamed:
            batches = map(eager_table, self.batches([self.position[name] for name in names]))
        else:
            batches = iter([self.loaded])
        return ((batch.n_rows, partial(cells, batch)) for batch in batches)

    def to_arrow(self, rows: Rows, for_text: bool) -> Iterator[pa.Table]:
        """Yield some rows for another format, in at least one table.

        With `for_text`, what was text stays as it was written. Otherwise it gets a type.
        """
        import pyarrow as pa

        every, start = range(len(self.names) - len(self.nested)), 0
        for batch in map(eager_table, self.batches(every)) if self.streamed else [self.loaded]:
            own = batch.subset(rows.within(start, start + batch.n_rows))
            yield pa.table([as_arrow(own.labels(j)) for j in every], names=self.names[: len(every)])
            start += batch.n_rows

    def take(self, rows: Ints) -> pa.Table:
        import pyarrow as pa

        return pa.concat_tables(self.to_arrow(Rows(self, rows), False))

    @classmethod
    def copy(cls, parts: Sequence[Rows], path: Path) -> Notes | None:
        """Write rows of files of this format in the same, changing as little else as can be.

        Return None, having written nothing, to leave the job to an export.
        """
        return None

    def lost_in_export(self) -> Notes:
        """Say what the file holds beyond `to_arrow`."""
        return []

    def as_exported(self) -> Self:
        """Return the file with the values that another format would get."""
        return self

    @classmethod
    def check_pool(cls, readers: Sequence[Self]) -> None:
        """Refuse files whose columns of one name mean different things."""

    def beside(self, other: Reader, partner: Mapping[str, str]) -> tuple[Table, Table] | None:
        """Return this file and another on one scale, or None if they are on one already.

        `partner` maps this file's names to the other's.
        """
        return None

    def close(self) -> None:
        """Let go of the file."""


@dataclass(frozen=True)
class Rows:
    """Some rows of a file, on their way into an output."""

    reader: Reader
    positions: Ints  # ascending
    rest: bool = False  # all rows but those
    # New columns. Each has one value for all rows, or an array with one for each of these: NumPy's
    # for numbers, and an Arrow dictionary array for labels.
    added: Mapping[str, Any] = field(default_factory=dict)
    advance: Advance = unwatched  # is told how many rows a writer has gone through
    passing: Any = None  # a mask, as in `filtered.py`, to which the `rest` is limited

    @property
    def count(self) -> int:
        """How many they are."""
        if not self.rest:
            return self.positions.size
        total = self.reader.n_rows if self.passing is None else count_passing(self.passing)
        return total - self.positions.size

    def within(self, start: int, stop: int) -> Ints:
        """Return those from row `start` to `stop`, counted from `start`."""
        self.advance(stop - start)
        own = rows_within(self.positions, start, stop - start)
        if not self.rest:
            return own
        mask = np.ones(stop - start, bool) if self.passing is None else self.passing[start:stop]
        mask = np.array(mask)
        mask[own] = False
        return np.flatnonzero(mask)

    def array(self) -> Ints:
        """Return all their positions."""
        return self.within(0, self.reader.n_rows)

    def slabs(self, row_bytes: int) -> Iterator[Ints]:
        """Yield the positions in at least one portion, each of whose rows fit in SLAB_BYTES."""
        total = self.reader.n_rows if self.rest else self.positions.size
        for part in slices(total, SLAB_BYTES // max(8, row_bytes)) or [slice(0, 0)]:
            yield (
                self.within(part.start, part.stop) + part.start
                if self.rest
                else self.positions[part]
            )

    def extended(self, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """Append the added columns to consecutive pieces of these rows."""
        import pyarrow as pa

        done = 0
        for table in tables:
            for name, value in self.added.items():
                if isinstance(value, np.ndarray | pa.Array):
                    column = pa.array(value[done : done + len(table)])
                else:
                    column = pa.repeat(
                        pa.scalar(value, "string" if value is None else None), len(table)
                    )
                table = table.append_column(name, column)
            done += len(table)
            yield table


def is_large(rows: int, size: int) -> bool:
    """Tell whether a file of so many rows, and bytes once unpacked, is read in batches."""
    return rows >= STREAMED_FROM_ROWS or size >= STREAMED_FROM_BYTES


def check_shape(rows: int, columns: int, max_columns: int = MAX_COLUMNS) -> None:
    """Refuse a table with too many rows or columns."""
    for count, limit, what in ((rows, MAX_ROWS, "rows"), (columns, max_columns, "columns")):
        if count > limit:
            raise ValueError(f"It has {count:,} {what}, and the limit is {limit:,}. Split it.")


def check_bytes(size: int, limit: int, compressed: int | None = None) -> None:
    """Refuse data that are too large, or that unpack to far more than their `compressed` size."""
    if size > limit:
        raise ValueError(
            f"It holds more than {limit / 1e9:g} GB of data, the limit for this format. Split it."
        )
    if compressed is not None and size > max(INFLATION_FROM_BYTES, MAX_INFLATION * compressed):
        raise ValueError(
            f"It inflates to more than {MAX_INFLATION} times its size, which is the limit."
        )
