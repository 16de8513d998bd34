"""A learning task as the driver sees it: the target is either classes or more to compare."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from ._core.arrays import Ints, to_host
from ._run.driver import sample_table, split_table
from ._run.options import Options
from ._run.parts import Parts
from ._table import Kind, Pick, Table, View, as_table, choose, picks_of
from ._table.classes import classes_from
from ._table.eager import blank
from ._table.kinds import as_series


class Task:
    """Features and a target. `stratify`, True, False or "auto", says if `y` holds classes."""

    def __init__(self, X: Any, y: Any, stratify: bool | str, columns: Any) -> None:
        if not isinstance(stratify, bool | np.bool_) and str(stratify) != "auto":
            raise ValueError(f'stratify must be True, False or "auto", not {stratify!r:.60}.')
        features = _features(X)
        self.n_rows = features.n_rows
        self.table = choose(features, columns).table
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
            stratify = all(_holds_classes(target, j) for j in each)
        if stratify:
            self.labels = labels
            return
        more = [Pick(f"y[{target.names[j]!r}]", j, annotation=True) for j in each]
        self.table = View(View(self.table, annotations=target), picks_of(self.table) + more)

    def counts(self, rows: Ints | slice = slice(None)) -> dict[Hashable, int]:
        """Count each class among these rows."""
        of_row, labels, *_ = classes_from(self.labels, self.n_rows)
        return dict(zip(labels, np.bincount(of_row[rows], None, len(labels)).tolist(), strict=True))

    def choose(self, size: float | None, among: Ints | None = None, **options: Any) -> Ints:
        """Find the positions of the rows that best stand for `among`, by default for all."""
        labels = self.labels if among is None or self.labels is None else self.labels.iloc[among]
        table = View(self.table, rows=among)
        result, _ = sample_table(table, self._options(size=size, classes=labels, **options))
        if result.interrupted:  # or Ctrl-C would only move a cross-validation on to its next split
            raise KeyboardInterrupt
        return result.indices if among is None else among[result.indices]

    def divide(self, parts: Parts, groups: Any, **options: Any) -> list[Ints]:
        """Split the rows, and return each part's positions."""
        if isinstance(groups, str):
            raise TypeError(f"groups must hold one label for each row, not {groups!r:.60}.")
        result, _ = split_table(
            self.table, parts, self._options(classes=self.labels, groups=groups, **options)
        )
        if result.interrupted:
            raise KeyboardInterrupt
        return list(result.indices.values())

    def _options(self, **options: Any) -> Options:
        names = self.table.names  # already chosen; but a repeated name cannot be asked for
        every = [True] * len(names) if len(set(names)) == len(names) else None
        return Options(columns=every, progress=False, **options)


def _features(X: Any) -> Table:
    """Make a table of `X`. Texts, images and the like have rows, but no column to compare."""
    if isinstance(X, list | tuple):
        try:
            X = np.asarray(X, dtype=object if X and isinstance(X[0], str) else None)
        except ValueError:  # items of different lengths
            return blank(len(X))
    return blank(len(X)) if getattr(X, "ndim", 2) > 2 else as_table(X)


def _holds_classes(target: Table, j: int) -> bool:
    """Tell classes from counts and prices, whose whole numbers are many and sometimes unique."""
    if target.kind(j) is not Kind.NUMBER:
        return True
    values = to_host(target.numbers(j))
    if (abs(np.modf(values)[0]) > 0).any():
        return False
    counts = np.unique(values, return_counts=True)[1]
    return bool(counts.size <= max(2, math.isqrt(values.size)) or counts.min() > 1)
