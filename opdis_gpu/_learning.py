"""A learning task as `downsample` sees it: the target is either classes or more to compare."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._api import downsample
from ._core.arrays import Array, Ints, to_host
from ._table import Kind, Table, as_table, choose
from ._table.classes import classes_from
from ._table.kinds import as_series


class Task:
    """`stratify` is True, False or "auto": whether `y` holds classes."""

    def __init__(self, X: Any, y: Any, stratify: bool | str, columns: Any) -> None:
        if not isinstance(stratify, bool | np.bool_) and str(stratify) != "auto":
            raise ValueError(f'stratify must be True, False or "auto", not {stratify!r:.60}.')
        features = as_table(X)
        self.n_rows = features.n_rows
        compared: Table = choose(features, columns, numeric_only=True).required()
        self.columns = [(compared, j) for j in range(len(compared.names))]
        self.labels: Any = None
        if y is None:
            return
        import pandas as pd

        target = as_table(
            pd.Series(y) if isinstance(y, pd.api.extensions.ExtensionArray | pd.Index) else y
        )
        each = range(len(target.names))
        labels = pd.DataFrame({j: as_series(target.labels(j)).array for j in each})
        if stratify == "auto":
            stratify = _holds_classes(target, labels)
        if stratify:
            self.labels = labels
        else:
            self.columns += [(target, j) for j in each if target.kind(j) is Kind.NUMBER]

    def choose(self, size: float | None, among: Ints | None = None, **options: Any) -> Ints:
        """The positions of the rows that best stand for `among`, by default for all."""
        labels = self.labels if among is None or self.labels is None else self.labels.iloc[among]
        table = _Columns(self.columns, among)
        result = downsample(table, size, classes=labels, progress=False, **options)
        if result.interrupted:  # or Ctrl-C would only move a cross-validation on to its next split
            raise KeyboardInterrupt
        return result.indices if among is None else among[result.indices]


def _holds_classes(target: Table, labels: Any) -> bool:
    """Counts and prices are whole numbers too. They show by being many, and some of them unique."""
    each = range(len(target.names))
    if not all(target.kind(j) is Kind.NUMBER for j in each):
        return True
    if any((np.modf(to_host(target.numbers(j)))[0] ** 2 > 0).any() for j in each):
        return False
    counts = np.bincount(classes_from(labels, target.n_rows).of_row)
    return bool(counts.size <= max(2, math.isqrt(target.n_rows)) or counts.min() > 1)


class _Columns(Table):
    """Columns of several tables side by side, with no copy made. `rows` may narrow them."""

    def __init__(self, columns: Sequence[tuple[Table, int]], rows: Ints | None) -> None:
        self.data = None
        self._columns, self._rows = columns, rows
        features = columns[0][0]
        self.names = [t.names[j] if t is features else f"y[{t.names[j]!r}]" for t, j in columns]
        self.n_rows = features.n_rows if rows is None else rows.size
        self.card, self.filled = features.card, features.filled

    def kind(self, j: int) -> Kind:
        return Kind.NUMBER

    def role(self, j: int) -> None:
        return None

    def numbers(self, j: int) -> Array:
        table, k = self._columns[j]
        return table.numbers(k) if self._rows is None else to_host(table.numbers(k))[self._rows]

    def labels(self, j: int) -> Any:
        return to_host(self.numbers(j))

    def take(self, rows: Ints) -> Ints:
        return rows
