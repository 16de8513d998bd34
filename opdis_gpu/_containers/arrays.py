"""Arrays of any library that follows the array API."""

from typing import Any

import numpy as np
from array_api_compat import array_namespace, device, is_torch_array

from .._core.arrays import Array, Ints, beside, card_of, to_host
from .table import Table


class ArrayTable(Table):
    def __init__(self, data: Array) -> None:
        if data.ndim not in (1, 2):
            raise ValueError(
                f"data has {data.ndim} dimensions. Pass one column, or rows by columns."
            )
        self.data = data
        self.n_rows = int(data.shape[0])
        self.card = card_of(data)
        self.names = range(data.shape[1] if data.ndim == 2 else 1)

    def is_numeric(self, j: int) -> bool:
        return bool(self.xp.isdtype(self.data.dtype, ("bool", "integral", "real floating")))

    def numbers(self, j: int) -> Array:
        xp, column = self.xp, self._column(j)
        if isinstance(column, np.ma.MaskedArray):
            return np.ma.filled(column.astype(np.float64), np.nan)
        if isinstance(column, np.ndarray):  # made contiguous, in this machine's byte order
            column = np.ascontiguousarray(column, column.dtype.newbyteorder("=")).ravel()
        if xp.isdtype(column.dtype, "real floating") and xp.finfo(column.dtype).bits < 32:
            with beside(column):
                return xp.astype(column, xp.float32)
        return column

    def labels(self, j: int) -> Any:
        column = self._column(j)
        return column if isinstance(column, np.ndarray) else to_host(column)

    @property
    def xp(self) -> Any:
        return array_namespace(self.data)

    def _column(self, j: int) -> Array:
        column = self.data[:, j] if self.data.ndim == 2 else self.data
        return column.detach() if is_torch_array(column) else column

    def take(self, rows: Ints) -> Array:
        with beside(self.data):
            return self.xp.take(self.data, self.xp.asarray(rows, device=device(self.data)), axis=0)
