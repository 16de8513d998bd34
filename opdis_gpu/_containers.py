"""The caller's data, seen as named columns whose rows can be taken. Nothing here changes them."""

import difflib
import sys
from collections.abc import Hashable, Sequence
from typing import Any, Protocol

import numpy as np
from array_api_compat import array_namespace, device, is_array_api_obj, is_torch_array

from ._core.arrays import Array, Ints, beside, card_of


class Table(Protocol):
    names: Sequence[Hashable]
    n_rows: int
    card: int | None  # the GPU that holds the data

    def is_numeric(self, j: int) -> bool: ...

    def numbers(self, j: int) -> Array:
        """A numeric column as a 1-D array, on the device where it is. NaN means missing."""

    def labels(self, j: int) -> Any:
        """Any column, as it is."""

    def take(self, rows: Ints) -> Any:
        """Some rows, in the caller's container."""


def as_table(data: Any) -> Table:
    pandas = sys.modules.get("pandas")  # if it is not imported, this is not its frame
    if pandas and isinstance(data, pandas.DataFrame | pandas.Series):
        return PandasTable(data)
    if isinstance(data, list | tuple | range):
        data = np.asarray(data)
    if is_array_api_obj(data):
        return ArrayTable(data)
    raise TypeError(f"data must be an array or a pandas frame, not {type(data).__name__}.")


class ArrayTable:
    def __init__(self, data: Array) -> None:
        if data.ndim not in (1, 2):
            raise ValueError(
                f"data has {data.ndim} dimensions. Pass one column, or rows by columns."
            )
        self.data = data
        self.xp = array_namespace(data)
        self.n_rows = int(data.shape[0])
        self.card = card_of(data)
        self.names: Sequence[Hashable] = range(data.shape[1] if data.ndim == 2 else 1)

    def is_numeric(self, j: int) -> bool:
        return bool(self.xp.isdtype(self.data.dtype, ("bool", "integral", "real floating")))

    def numbers(self, j: int) -> Array:
        xp, column = self.xp, self.labels(j)
        if isinstance(column, np.ma.MaskedArray):
            return np.ma.filled(column.astype(np.float64), np.nan)
        if isinstance(column, np.ndarray):  # made contiguous, in this machine's byte order
            column = np.ascontiguousarray(column, column.dtype.newbyteorder("=")).ravel()
        if xp.isdtype(column.dtype, "real floating") and xp.finfo(column.dtype).bits < 32:
            with beside(column):
                return xp.astype(column, xp.float32)
        return column

    def labels(self, j: int) -> Array:
        column = self.data[:, j] if self.data.ndim == 2 else self.data
        return column.detach() if is_torch_array(column) else column

    def take(self, rows: Ints) -> Array:
        with beside(self.data):
            return self.xp.take(self.data, self.xp.asarray(rows, device=device(self.data)), axis=0)


class PandasTable:
    def __init__(self, data: Any) -> None:
        self.data = data
        self.frame = data.to_frame() if data.ndim == 1 else data
        self.n_rows = len(data)
        self.card: int | None = None
        self.names: Sequence[Hashable] = self.frame.columns.tolist()
        self._dtypes = self.frame.dtypes.tolist()

    def is_numeric(self, j: int) -> bool:
        return self._dtypes[j].kind in "biuf"

    def numbers(self, j: int) -> Array:
        column = self.labels(j)
        if column.hasnans:
            return column.to_numpy(np.float64, na_value=np.nan)
        return ArrayTable(column.to_numpy()).numbers(0)

    def labels(self, j: int) -> Any:
        return self.frame.iloc[:, j]

    def take(self, rows: Ints) -> Any:
        return self.data.take(rows)


def is_name(value: Any) -> bool:
    """Whether this is one column's name, rather than a sequence."""
    return isinstance(value, str | int | np.integer)


def position_of(table: Table, name: Hashable) -> int:
    found = [j for j, other in enumerate(table.names) if other == name]
    if len(found) == 1:
        return found[0]
    if found:
        raise ValueError(f"{len(found)} columns are named {name!r}. Give each its own name.")
    if isinstance(table.names, range):
        raise ValueError(
            f"There is no column {name!r}. An array's columns go by position, "
            f"here from 0 to {len(table.names) - 1}."
        )
    folded = {str(other).casefold(): other for other in table.names}
    close = difflib.get_close_matches(str(name).casefold(), folded, n=1)
    guess = f" Did you mean {folded[close[0]]!r}?" if close else ""
    listed = ", ".join(map(repr, table.names[:12])) + ", ..." * (len(table.names) > 12)
    raise ValueError(f"There is no column {name!r}.{guess} The columns are {listed}.")


def numeric_columns(
    table: Table, wanted: Any = None, but: int | None = None
) -> tuple[list[int], dict[Hashable, str]]:
    """The positions of the columns to compare, and the names of those passed over as text."""
    if wanted is None:
        positions = [j for j in range(len(table.names)) if j != but]
    else:
        names = [wanted] if is_name(wanted) else wanted
        positions = list(dict.fromkeys(position_of(table, name) for name in names))
    text = {table.names[j]: "not numeric" for j in positions if not table.is_numeric(j)}
    if text and wanted is not None:
        raise ValueError(
            f"Column {next(iter(text))!r} is not numeric. Convert it to numbers, or leave it out."
        )
    numeric = [j for j in positions if table.is_numeric(j)]
    if not numeric:
        raise ValueError(
            "There is no numeric column to compare. Pass at least one besides the class column, "
            "and convert numbers that are stored as text."
        )
    return numeric, text
