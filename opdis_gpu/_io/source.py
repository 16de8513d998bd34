"""A table as it was read from a file."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from .._core.arrays import Ints
from .._show import wording

Numbers: TypeAlias = NDArray[Any]
Notes: TypeAlias = list[str]  # sentences for the summary

# What R, readr and pandas call row names once they have been through a file.
ROW_NAMES = re.compile(r"|Unnamed: 0|\.\.\.1|row[._ ]?names?|__index_level_0__", re.IGNORECASE)


@dataclass(frozen=True)
class Reading:
    """The user's choices on how to read a file. Each format takes those that apply to it."""

    sheet: str | None = None
    use_rep: str | None = None
    header: bool | None = None
    decimal: str | None = None


class Source(ABC):
    """Columns by name, and the means to write some rows. Rows are given in ascending order."""

    def __init__(self, path: Path, names: Iterable[str], n_rows: int) -> None:
        self.path = path
        self.names = unique(names)
        self.n_rows = n_rows
        self.position = {name: j for j, name in enumerate(self.names)}
        self.aliases: dict[str, str] = {}  # other names that a column goes by
        self.row_names = [name for name in self.names if ROW_NAMES.fullmatch(name)]
        self.notes: Notes = []  # how the file was understood

    @property
    def label_names(self) -> list[str]:
        """The columns that can hold classes."""
        return self.names

    @property
    def markers(self) -> dict[str, str]:
        return {name: alias for alias, name in self.aliases.items()}

    @abstractmethod
    def numbers(self, name: str) -> Numbers | None:
        """A column as it is stored, with NaN for missing. None if it does not hold numbers."""

    def scaled(self, name: str) -> Numbers | None:
        """The same, as another format would hold it."""
        return self.numbers(name)

    @abstractmethod
    def labels(self, name: str) -> pa.ChunkedArray:
        """A column as text, with null for missing."""

    def is_numeric(self, name: str) -> bool:
        return self.numbers(name) is not None

    def is_clock(self, name: str) -> bool:
        """A "Time" that runs with the rows is an instrument's; any other is a measurement."""
        values = self.numbers(name) if name.casefold() in ("time", "hdr-t") else None
        if values is None:
            return False
        return bool(np.sum(values[1:] >= values[:-1]) >= 0.9 * (values.size - 1))

    def values(self, names: Sequence[str], scaled: bool = False) -> Any:
        """A container that `downsample` takes, with at least these numeric columns."""
        column = self.scaled if scaled else self.numbers
        return pd.DataFrame({name: column(name) for name in names}, copy=False)

    @classmethod
    def stack(cls, sources: Sequence[Self], names: Sequence[str], scaled: bool) -> Any:
        """The `values` of several files, one below the other."""
        frames = [Source.values(source, names, scaled) for source in sources]
        return pd.concat(frames, ignore_index=True)

    @abstractmethod
    def table(self, rows: Ints) -> pa.Table:
        """Some rows with their types, for another format."""

    def cells(self, rows: Ints) -> pa.Table:
        """The same for a text format, where what was text stays as it was written."""
        return self.table(rows)

    def lost_in_export(self) -> Notes:
        """What the file holds beyond `table`."""
        return []

    def identifiers(self) -> list[str]:
        """Those of `label_names` that name the rows."""
        return self.row_names

    def annotations(self) -> list[str]:
        """The columns of `table` that describe rows, even if they hold numbers."""
        return self.row_names

    def close(self) -> None:  # noqa: B027  (most formats hold no file open)
        """Let go of the file."""

    @abstractmethod
    def copy(self, rows: Ints, path: Path) -> Notes:
        """Write some rows in the file's own format, changing as little else as can be."""

    @classmethod
    def pool(cls, parts: Sequence[tuple[Self, Ints]], path: Path) -> Notes | None:
        """As `copy`, for several files. None leaves the job to an export."""
        return None


@dataclass(frozen=True)
class Export:
    """Rows on their way into another format."""

    table: pa.Table
    row_names: Collection[str] = ()
    annotations: Collection[str] = ()  # columns that describe rows, even if they hold numbers
    classes: Collection[str] = ()

    def numeric(self, but: Collection[str] = ()) -> tuple[dict[str, Numbers], Notes]:
        """The columns that a format of numbers alone can hold."""
        names = self.table.column_names
        left_out = {*self.row_names, *but}
        columns = {n: as_numbers(self.table[n]) for n in names if n not in left_out}
        kept = {name: values for name, values in columns.items() if values is not None}
        if not kept:
            raise ValueError("This format holds only numbers, and no column does. Choose another.")
        text = [name for name in names if name not in kept]
        return kept, [
            f"It holds only measurements and other numbers, so it lacks {listed(text)}."
        ] * bool(text)


def as_numbers(column: pa.ChunkedArray) -> Numbers | None:
    if pa.types.is_dictionary(column.type):
        return None  # categories, even if they are called 1 and 2
    kind = pa.types
    exact = kind.is_integer(column.type) or kind.is_boolean(column.type)
    if kind.is_decimal(column.type) or (exact and column.null_count):
        column = column.cast(pa.float64(), safe=False)
    elif not (exact or kind.is_floating(column.type)):
        return None
    values: Numbers = column.to_numpy()
    return values


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return column.cast(pa.large_string())
    except pa.ArrowException:  # lists, structs and bytes
        cells = [None if cell is None else str(cell) for cell in column.to_pylist()]
        return pa.chunked_array([cells], pa.large_string())


def as_labels(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A typed column as labels. NaN is no label."""
    if pa.types.is_floating(column.type):
        column = pa.chunked_array([pa.array(column.to_numpy(), from_pandas=True)])
    return as_text(column)


def pick(table: pa.Table, rows: Ints) -> pa.Table:
    """Unlike `take`, a filter does not first join each column's chunks."""
    mask = np.zeros(table.num_rows, dtype=bool)
    mask[rows] = True
    return table.filter(pa.array(mask))


def unique(names: Iterable[str]) -> list[str]:
    """A repeated name becomes "CD4 (2)"."""
    names = list(names)
    taken, seen, result = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        if seen[name] > 1:
            while f"{name} ({seen[name]})" in taken:
                seen[name] += 1
            name = f"{name} ({seen[name]})"
            taken.add(name)
        result.append(name)
    return result


def listed(names: Sequence[object], most: int = 8) -> str:
    return wording.listed([f"{name!r:.60}" for name in names], most)
