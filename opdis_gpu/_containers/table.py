"""What the rest of the package asks of a container."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Array, Ints


class Table(ABC):
    """Can be pickled, and read from several threads."""

    data: Any
    names: Sequence[Hashable]
    n_rows: int
    card: int | None = None  # the GPU that holds the data
    filled: float = 1.0  # the share of cells that are stored

    @abstractmethod
    def is_numeric(self, j: int) -> bool: ...

    @abstractmethod
    def numbers(self, j: int) -> Array:
        """A numeric column as a 1-D array, on the device where it is. NaN means missing."""

    @abstractmethod
    def labels(self, j: int) -> Any:
        """Any column, as something that `pandas.Series` accepts."""

    @abstractmethod
    def take(self, rows: Ints) -> Any:
        """Some rows, in the caller's container."""

    def expect(self, columns: Sequence[int]) -> None:  # noqa: B027
        """A hint that `numbers` will be asked for these columns, in about this order."""

    def split(self, mask: NDArray[np.bool_]) -> tuple[Any, Any]:
        """The marked rows, and the rest."""
        return self.take(np.flatnonzero(mask)), self.take(np.flatnonzero(~mask))

    @property
    def annotations(self) -> "Table":
        """Where class columns are looked up."""
        return self
