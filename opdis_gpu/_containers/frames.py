"""Data frames."""

from typing import Any

import numpy as np

from .._core.arrays import Array, Ints
from .arrays import ArrayTable
from .table import Table


class PandasTable(Table):
    def __init__(self, data: Any) -> None:
        self.data = data
        self.frame = data.to_frame() if data.ndim == 1 else data
        self.n_rows = len(data)
        self.names = self.frame.columns.tolist()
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
