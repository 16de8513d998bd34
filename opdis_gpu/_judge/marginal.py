"""How far samples are from the data in single columns: the textbook's A², and the gap.

A column is known by its cells alone, and a sample costs about as much as sorting it. Many columns
and classes are laid end to end and measured at once, so that small ones cost no calls of their own.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Ints

BATCH = 2**16  # cells and sampled rows; so many stay in cache


class Measure(NamedTuple):
    """A distance from the data: the subset's, and the median over plain random samples."""

    subset: float
    random: float

    @classmethod
    def of(cls, distances: Floats) -> "Measure":
        """From the subset's distance, followed by those of an odd number of random samples."""
        return cls.each(distances[None])[0]

    @classmethod
    def each(cls, lines: Floats) -> list["Measure"]:
        # `np.median` would import numpy.ma, which takes longer than a small summary.
        middles = np.sort(lines[:, 1:])[:, lines.shape[1] // 2 - 1]
        return list(map(cls, lines[:, 0].tolist(), middles.tolist()))

    def facts(self) -> dict[str, float | None]:
        """For JSON, which has no infinity."""
        return {key: x if np.isfinite(x) else None for key, x in self._asdict().items()}


class Counted(NamedTuple):
    """One column of the data, or of one class, and where in it the rows of some samples lie."""

    totals: Ints  # for each cell, how many of the data's values lie in it or before it
    cells: Ints  # (samples, rows). One past the last cell is a missing value, or no row at all
    labelled: bool = False  # the cells are categories, in no order
    weights: Floats | None = None  # like `cells`


def by_value(
    column: NDArray[Any], samples: NDArray[Any], labelled: bool, weights: Floats | None = None
) -> Counted:
    """For a column with no grid. `samples` hold values, which the column need not have."""
    ordered = np.sort(column)
    ordered = ordered[: ordered.searchsorted(ordered[-1]) if np.isnan(ordered[-1]) else None]
    totals = np.flatnonzero(np.append(ordered[1:] != ordered[:-1], True)) + 1
    values = ordered if totals.size == ordered.size else ordered[totals - 1]
    if weights is None:
        samples = np.sort(samples)  # which halves the cost of finding them
    cells = values.searchsorted(samples)
    foreign = np.unique(samples[(values.take(cells, mode="clip") != samples) & ~np.isnan(samples)])
    if foreign.size:  # each gets an empty cell
        at = values.searchsorted(foreign)
        totals = np.insert(totals, at, np.append(0, totals)[at])
        cells += foreign.searchsorted(samples)
    return Counted(totals, cells, labelled, weights)


class Distances(NamedTuple):
    """Each has shape (columns, samples), and is infinite for a sample with no value."""

    ad: Floats  # for categories, m Σ (q − p)² / (1 − Σ p²), which has a mean of 1 too
    gaps: Floats  # Kolmogorov-Smirnov's D; for categories, the largest error in a label's share


def distances(columns: Iterable[Counted]) -> Distances:
    """All columns, one at least, have the same number of samples, and weights or none."""
    places: list[int] = []
    found: list[Floats] = []
    waiting: tuple[dict[int, Counted], dict[int, Counted]] = {}, {}
    size = 0
    grid: _JoinedCells | None = None

    def measure() -> None:
        nonlocal grid
        for batch, formula in zip(waiting, (_in_order, _by_label), strict=True):
            if columns := list(batch.values()):
                if grid is None or not grid.serves(columns):
                    grid = _JoinedCells(columns)
                rows = _JoinedRows(columns, grid)
                found.append(np.where(rows.sizes > 0, formula(grid, rows), np.inf))
                places.extend(batch)
                batch.clear()

    for place, column in enumerate(columns):
        waiting[column.labelled][place] = column
        size += column.totals.size + column.cells.size
        if size >= BATCH:
            measure()
            size = 0
    measure()
    # What is left of a sum that cancels is noise.
    ad, gaps = np.concatenate(found, axis=2)[:, :, np.argsort(places)].clip(min=0).round(9)
    return Distances(np.where(gaps > 0, ad, 0).T, gaps.T)


class _JoinedCells:
    """Columns end to end. Each gains a last, empty cell, which takes its missing values."""

    def __init__(self, columns: Sequence[Counted]) -> None:
        self.untied = _untied(columns)
        self.widths = np.array([column.totals.size + 1 for column in columns])
        self.lasts = np.cumsum(self.widths) - 1
        self.firsts = self.lasts + 1 - self.widths
        pieces = [piece for column in columns for piece in (column.totals, column.totals[-1:])]
        self.totals = np.concatenate(pieces, dtype=np.float64)
        self.n = self.totals[self.lasts]
        self.counts = np.empty_like(self.totals)
        np.subtract(self.totals[1:], self.totals[:-1], out=self.counts[1:])
        self.counts[self.firsts] = self.totals[self.firsts]

    def serves(self, columns: Sequence[Counted]) -> bool:
        """Long columns of distinct values all have the same cells, which are most of the work."""
        return self.untied is not None and self.untied == _untied(columns)

    def each(self, of_column: Floats) -> Floats:
        return of_column if self.widths.size == 1 else np.repeat(of_column, self.widths)

    @cached_property
    def sums(self) -> tuple[NDArray[np.complex128], Floats]:
        """Before each cell Σ w + i Σ w F, which take one pass; and each column's part of A²/m."""
        sums = np.zeros(self.totals.size + 1, dtype=np.complex128)
        rest = self.each(self.n) - self.totals
        ends = np.flatnonzero(rest == 0)
        rest[ends] = np.inf
        np.divide(self.counts, rest, out=sums.imag[1:])
        np.divide(self.each(self.n), np.maximum(self.totals, 1, out=rest), out=rest)
        np.multiply(sums.imag[1:], rest, out=sums.real[1:])
        np.cumsum(sums, out=sums)
        first, last = sums[self.firsts], sums[self.lasts]
        highest = np.bincount(self.lasts.searchsorted(ends), self.counts[ends]) / self.n
        squares = last.imag - first.imag - (1 - highest)  # Σ w F²
        return sums, last.real - 2 * last.imag + squares


def _untied(columns: Sequence[Counted]) -> int | None:
    """The length of a lone column that has a cell for each of its rows."""
    totals = columns[0].totals
    alone = len(columns) == 1 and totals[-1] == totals.size
    return totals.size if alone and totals[0] == 1 and (totals[1:] > totals[:-1]).all() else None


class _JoinedRows:
    """The samples' rows in those columns, in the order of their cells."""

    def __init__(self, columns: Sequence[Counted], grid: _JoinedCells) -> None:
        self.lengths = np.array([column.cells.shape[1] for column in columns])
        self.starts = np.cumsum(self.lengths) - self.lengths
        cells = np.concatenate([c.cells for c in columns], axis=1, dtype=np.int32)
        cells += np.repeat(grid.firsts.astype(np.int32), self.lengths)
        if not (given := [c.weights for c in columns if c.weights is not None]):
            cells.sort(axis=1)
            weights = np.ones((1, cells.shape[1]))
        else:
            order = cells.argsort(axis=1)
            cells = np.take_along_axis(cells, order, axis=1)
            weights = np.take_along_axis(np.hstack(given), order, axis=1)
        self.cells = cells.astype(np.intp)
        self.sizes = self.lengths[None]
        if (cells[:, self.starts + self.lengths - 1] == grid.lasts).any():
            present = cells != self.each(grid.lasts)
            weights, self.sizes = weights * present, self.total(present.astype(np.int64))
        # One line serves all samples, unless they differ in their weights or missing values.
        self.shares = weights / self.each(np.maximum(self.total(weights), 1e-300))

    def each(self, of_column: Floats | Ints) -> Floats:
        return np.repeat(of_column, self.lengths, axis=-1)

    def total(self, values: Floats | Ints) -> Floats:
        return np.add.reduceat(values, self.starts, axis=1)


def _in_order(grid: _JoinedCells, rows: _JoinedRows) -> tuple[Floats, Floats]:
    """A² is m Σ w (P − F)² over the cells, where P is the sample's ECDF and F the data's."""
    cells, shares, n = rows.cells, rows.shares, rows.each(grid.n)
    reached = np.cumsum(shares, axis=1)
    reached -= rows.each((reached - shares)[:, rows.starts])
    above = n * reached - grid.totals.take(cells)
    below = n * shares - above - grid.counts.take(cells)
    largest = np.maximum.reduceat(np.maximum(above, below, out=above), rows.starts, axis=1)

    # Expanded, a row adds its share to P, and `steps` to P², in its own cell and all later ones.
    sums, constant = grid.sums
    steps, before = shares * (2 * reached - shares), sums.take(cells)
    terms = rows.total(2 * shares * before.imag - steps * before.real)
    return rows.sizes * (constant + terms), largest / grid.n


def _by_label(grid: _JoinedCells, rows: _JoinedRows) -> tuple[Floats, Floats]:
    truth, shares = grid.counts / grid.each(grid.n), np.broadcast_to(rows.shares, rows.cells.shape)
    sampled = [np.bincount(c, s, truth.size) for c, s in zip(rows.cells, shares, strict=True)]
    errors = abs(np.array(sampled) - truth)
    spread = 1 - np.add.reduceat(truth**2, grid.firsts)
    squares = np.add.reduceat(errors**2, grid.firsts, axis=1) / np.maximum(spread, 1e-12)
    return rows.sizes * squares, np.maximum.reduceat(errors, grid.firsts, axis=1)
