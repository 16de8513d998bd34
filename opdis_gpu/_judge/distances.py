"""The distances of samples from the data in one column: the textbook's A², and the gap.

A column is cut into cells, one for each distinct value, and only the cells' counts matter. A sample
then costs about as much as sorting it. The classes or parts of a selection are laid end to end and
measured together, so that small ones cost no calls of their own.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Ints, ranks_in_runs

Values: TypeAlias = NDArray[Any]

NO_ROW = -1  # pads samples of whole groups to one length
LONG = 2**17  # rows; a longer column's neighbouring values share cells
PIECES, QUANTILES = 8, 2048  # cells for each knot; knots beside the sample's values


@dataclass(frozen=True)
class SampleRows:
    """The rows of a selection, and of random samples like it."""

    rows: Ints  # a line for the selection, then one for each random sample
    widths: Ints  # each line holds so many rows of each subset, subset after subset
    weights: Floats | None = None  # of the first line
    # The subset that stands for each row, or one past the last. None if each stands for all rows.
    subset_of_row: Ints | None = None
    exact: bool = False  # values never share a cell
    foreign: bool = False  # the first line's rows follow the data's, and are no part of the data

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.widths) - self.widths

    @cached_property
    def padding(self) -> NDArray[np.bool_] | None:
        return self.rows == NO_ROW if self.rows.min() == NO_ROW else None

    def each(self, of_subset: Values) -> Values:
        """Repeat each subset's value, or the one value of all, for all its rows."""
        return of_subset if of_subset.shape[-1] == 1 else of_subset.repeat(self.widths, axis=-1)

    def split(self, lines: Values) -> list[Values]:
        """Cut the lines into a view for each subset."""
        return np.split(lines, self.starts[1:], axis=-1)

    def total(self, values: Values) -> Values:
        """Sum each line within each subset."""
        return np.add.reduceat(values, self.starts, axis=1)


class Binned(NamedTuple):
    """A column cut into cells: one run of them for all rows, or one run for each subset."""

    counts: Ints  # the data's values in each cell
    lasts: Ints  # each run's last cell, which is empty, and takes the samples' missing values
    cells: Values  # the cell of each of `Samples.rows`, in any order within a line's subset


def binned(column: Values, samples: SampleRows) -> Binned:
    """Cut a column in memory into cells. NaN means missing."""
    runs, rows = samples.subset_of_row, samples.rows
    cells: Values
    if runs is not None:  # values become ranks, and each subset gets a range of ranks to itself
        counts, ranks = _ranked(column)
        missing = np.arange(1, samples.widths.size + 1) * (counts.size + 1) - 1
        column = np.append(runs * (counts.size + 1) + ranks, missing)
    if runs is None and (samples.widths.size > 1 or rows.size > column.size):
        counts, ranks = _ranked(column)
        counts, cells = np.append(counts, 0), ranks.astype(np.int32)[rows]
    elif runs is None and not samples.exact and column.size >= max(LONG, 4 * PIECES * len(rows[0])):
        from .._core.bins import as_floats, counts_at  # which loads Numba

        knots = knots_of(column := as_floats(column), rows[0])
        counts, cells = spread(knots, counts_at(column, knots), _sampled(column, samples))
    else:
        values, counts = _counted(column)
        counts, cells = np.append(counts, 0), values.searchsorted(_sampled(column, samples))
    cells, lasts = cells.astype(np.int32, copy=False), np.array([counts.size - 1])
    if runs is not None:
        lasts = values.searchsorted(missing)
        counts = counts[: lasts[-1] + 1]
        counts[lasts] = 0
    if samples.foreign:
        counts[:-1] -= np.bincount(cells[0], minlength=counts.size)[:-1]
    if samples.padding is not None:
        cells[samples.padding] = lasts[0]
    return Binned(counts, lasts, cells)


def _sampled(column: Values, samples: SampleRows) -> Values:
    """The samples' values. They ascend where that is allowed, to be found quicker."""
    sampled = column[samples.rows]
    if samples.weights is None and samples.padding is None:
        sampled.sort()
    return sampled


def _ranked(column: Values) -> tuple[Ints, Ints]:
    """Count each distinct value, and give each row its value's rank. Missing values rank last."""
    if np.unique(column[:: column.size // 256 + 1]).size < 128:  # argsort is slow on many ties
        values, counts = _counted(column)
        return counts, values.searchsorted(column)
    values, ranks, counts = np.unique(column, return_inverse=True, return_counts=True)
    return counts[~np.isnan(values)], ranks


def _counted(column: Values) -> tuple[Values, Ints]:
    """The distinct values, and their counts."""
    ordered = np.sort(column)
    ordered = ordered[: ordered.size - np.count_nonzero(np.isnan(ordered))]
    totals = np.flatnonzero(np.append(ordered[1:] != ordered[:-1], ordered.size > 0)) + 1
    return ordered[totals - 1], np.diff(totals, prepend=0)


def knots_of(column: Values, chosen: Ints) -> Values:
    """Choose where to count a long column: at a sample's values, and at evenly spaced rows'."""
    values = np.unique(np.append(column[chosen], column[:: max(1, column.size // QUANTILES)]))
    return np.asarray(values[~np.isnan(values)])


def spread(knots: Values, counted: Ints, sampled: Values) -> tuple[Ints, Ints]:
    """Make cells of the counts below and at each knot, and find the `sampled` values' cells.

    A knot has PIECES cells for what lies below, then its own. The sample's gap is then exact. A²
    and the random samples' gaps take the rows between two knots to be evenly spread, and the knots
    lie far closer together than any sample's error. The last cell is for missing values.
    """
    between, at = np.append(counted, 0).reshape(-1, 2, 1).swapaxes(0, 1)
    counts = np.hstack([np.diff(between * np.arange(PIECES + 1) // PIECES), at])
    before = knots.searchsorted(sampled)
    is_between = (np.append(knots, np.nan)[before] != sampled) & ~np.isnan(sampled)
    return counts.ravel(), before * (PIECES + 1) + np.where(is_between, PIECES // 2, PIECES)


def distances(column: Binned, samples: SampleRows, labelled: bool) -> Floats:
    """A² and the gap, with shape (2, subsets, samples).

    The gap is Kolmogorov-Smirnov's D. For a `labelled` column it is the largest error in a label's
    share, and m Σ (q − p)² / (1 − Σ p²) stands for A². Both are infinite for a sample that has no
    value, and NaN where the data do not vary.
    """
    counts, lasts, cells = column
    firsts = np.append(0, lasts[:-1] + 1)
    n = np.add.reduceat(counts, firsts)
    weights: Floats = np.ones((1, cells.shape[1]))
    if samples.weights is not None:
        weights = np.ones(cells.shape)
        weights[0] = samples.weights[cells[0].argsort()]
    for own in samples.split(cells):
        own.sort()
    sizes = samples.widths
    if (cells[:, samples.starts + sizes - 1] == lasts).any():
        present = cells != samples.each(lasts)
        weights, sizes = weights * present, samples.total(present.astype(np.int32))
    # One line of shares serves all samples, unless they differ in their weights or missing values.
    shares = weights / samples.each(np.maximum(samples.total(weights), 1e-300))
    formula = _by_label if labelled else _in_order
    squares, gaps = formula(column, firsts, np.maximum(n, 1), shares, samples)
    # What is left of a sum that cancels is noise.
    ad, gaps = np.array([sizes * squares, gaps]).clip(min=0).round(9)
    found = np.where(sizes > 0, [np.where(gaps > 0, ad, 0), gaps], np.inf)
    return np.where(np.maximum.reduceat(counts, firsts) < n, found, np.nan).swapaxes(1, 2)


def _in_order(
    column: Binned, firsts: Ints, n: Ints, shares: Floats, samples: SampleRows
) -> tuple[Floats, Floats]:
    """A² / m and the gap. A² / m is Σ w (P − F)² over the cells, for the ECDFs P and F.

    Expanded, a row adds its share to P, and its step to P², in its own cell and all later ones.
    So running sums of w and of w F are all that is needed of the data.
    """
    counts, lasts, cells = column
    totals, whole = np.cumsum(counts, dtype=np.float64), n[0]
    highest = counts[totals.searchsorted(totals[lasts])] / n
    if lasts.size > 1:
        totals -= np.repeat(np.append(0, totals[lasts[:-1]]), lasts + 1 - firsts)
        whole = np.repeat(n, lasts + 1 - firsts)
    # As complex numbers, w + i w F, the two sums take one pass and one look-up.
    sums, rest = np.zeros(counts.size + 1, dtype=np.complex128), whole - totals
    np.divide(counts, rest, out=sums.imag[1:], where=rest > 0)
    np.multiply(sums.imag[1:], whole / np.maximum(totals, 1), out=sums.real[1:])
    np.cumsum(sums, out=sums)
    constant = sums.real[lasts] - sums.imag[lasts] - sums.imag[firsts] - (1 - highest)

    reached = np.cumsum(shares, axis=1)
    reached -= samples.each((reached - shares)[:, samples.starts])
    steps, before = shares * (2 * reached - shares), sums.take(cells)
    squares = constant + samples.total(2 * shares * before.imag - steps * before.real)
    rows = samples.each(n)
    above = rows * reached - totals.take(cells)
    below = rows * shares - above - counts.take(cells)
    largest = np.maximum.reduceat(np.maximum(above, below, out=above), samples.starts, axis=1)
    return squares, largest / n


def _by_label(
    column: Binned, firsts: Ints, n: Ints, shares: Floats, samples: SampleRows
) -> tuple[Floats, Floats]:
    """The same two for categories. Each subset gets its own copy of its run of cells."""
    counts, lasts, cells = column
    lengths, firsts, n, _ = np.broadcast_arrays(lasts + 1 - firsts, firsts, n, samples.widths)
    starts = np.cumsum(lengths) - lengths
    truth = counts[ranks_in_runs(lengths) + np.repeat(firsts, lengths)] / np.repeat(n, lengths)
    lines = zip(*np.broadcast_arrays(cells + samples.each(starts - firsts), shares), strict=True)
    errors = abs(np.array([np.bincount(c, w, truth.size) for c, w in lines]) - truth)
    spread = 1 - np.add.reduceat(truth**2, starts)
    spread[spread < 1e-9] = 1  # a reference may have one label
    squares = np.add.reduceat(errors**2, starts, axis=1) / spread
    return squares, np.maximum.reduceat(errors, starts, axis=1)
