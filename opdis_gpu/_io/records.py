"""What text, JSON Lines and sheets share: records that are parsed into cells, and copied whole."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pyarrow as pa

from .._core.arrays import Ints
from .._table import Kind, Table
from .._table.streamed import Batch
from .cells import ColumnProfile, Place
from .reader import Notes, Reader, Rows, check_shape


class RecordReader(Reader):
    """A reader that goes through all rows on opening, to learn what its columns hold.

    A record stands for a row: a line of text, or a sheet's row number. Columns go by keys. Unless
    the file is streamed, it keeps the records and their cells.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path, [], 0)
        self.profiles: dict[str, ColumnProfile] = {}
        self._records: list[pa.Array] = []
        self._cells: list[pa.Table] = []

    @abstractmethod
    def parse(self, records: pa.Array, keys: Sequence[str]) -> pa.Table:
        """Return the cells of some columns."""

    def add_rows(
        self, records: pa.Array, cells: pa.Table, place: Place, mark: str | None, usual: str = "."
    ) -> pa.Table:
        """Add the next rows, and return their cells.

        `mark` is the decimal mark if it is known, and `usual` the one to expect otherwise.
        """
        self.n_rows += len(records)
        check_shape(self.n_rows, len({*self.profiles, *cells.column_names}))
        self._records.append(records)
        self._cells.append(cells)
        for key in cells.column_names:
            profile = self.profiles.setdefault(key, ColumnProfile(mark or usual, bool(mark)))
            profile.add(cells[key], place)
            if self.streamed:
                profile.release()
        if self.streamed:
            self._records, self._cells = [], []
        return cells

    def name_columns(self, names: Mapping[str, str], notes: Notes) -> None:
        """Finish opening the file, with the names of its columns by their keys."""
        Reader.__init__(self, self.path, names.values(), self.n_rows)
        self.keys, self.notes = list(names), notes
        self.columns = [self.profiles[key] for key in names]
        for j, profile in enumerate(self.columns):
            if profile.doubt:
                self.roles[j] = profile.doubt
            if note := profile.note(self.names[j]):
                self.column_notes[j] = note

    def kind(self, j: int) -> Kind:
        return self.columns[j].type.kind

    def batches(self, columns: Sequence[int]) -> Iterator[Table]:
        try:
            cells = pa.concat_tables(self._cells, promote_options="default")
        except pa.ArrowException:  # a column's type differs between the parts
            cells = self.parse(pa.concat_arrays(self._records), self.keys)
        yield self.batch_of(cells)

    def batch_of(self, cells: pa.Table) -> Table:
        def subset(rows: Ints | slice) -> Table:
            return self.batch_of(cells[rows] if isinstance(rows, slice) else cells.take(rows))

        return Batch(
            self,
            len(cells),
            lambda j: self.columns[j].labels(cells[self.keys[j]]),
            lambda j: self.columns[j].values(cells[self.keys[j]]),
            subset if self.streamed else None,
            lambda j: self.columns[j].understood(cells[self.keys[j]]),
        )

    def chosen(self, rows: Rows) -> Iterator[pa.Array]:
        """Yield the records of some rows, in at least one array. No cell is parsed."""
        yield pa.concat_arrays(self._records or [pa.array([], pa.string())]).take(rows.array())

    def with_added(self, rows: Rows) -> Iterator[list[pa.Array]]:
        """Yield the records of some rows, each time followed by their added columns."""
        for table in rows.extended(pa.table([records], [""]) for records in self.chosen(rows)):
            yield [column.combine_chunks() for column in table.columns]

    def to_arrow(self, rows: Rows, for_text: bool) -> Iterator[pa.Table]:
        return (self.converted(self.parse(each, self.keys), for_text) for each in self.chosen(rows))

    def converted(self, cells: pa.Table, for_text: bool) -> pa.Table:
        convert = ColumnProfile.written if for_text else ColumnProfile.typed
        return pa.table([*map(convert, self.columns, cells.columns)], self.names)
