"""Columns sorted once and cut into cells, on which any number of samples can be counted.

A grid holds a block of columns, for each of a stack of targets that have equally many rows, so that
one call counts them all. After each column's cells comes one for its missing values. Numbered on
from one column to the next, these are the grid's slots.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from array_api_compat import device

from .arrays import (
    Array,
    Floats,
    Ints,
    along,
    by_lane,
    fetched,
    flat,
    namespace,
    near,
    running_tally,
    runs,
    scattered,
    sort_with_order,
    steps,
    tally,
)
from .draws import Samples
from .statistics import Cut, Cuts, by_freedman_diaconis_bin, by_rank, values_at

# Columns share a grid if their numbers of cells have the same bit length, or are all below this.
FEW_CELLS = 16
SPARSE_FROM = 2**14  # rows; longer columns are prepared one by one, and their zeros left out
BLOCK_WORK = 2**13  # on a CPU, a grid's cells and drawn rows for one sample stay near this


class RowOrder(NamedTuple):
    """A permutation of the rows, and its inverse."""

    rows: Array  # the row at each place
    places: Array  # the place of each row


class Scatter(NamedTuple):
    """A matrix whose rows each hold one value nearly throughout."""

    length: int
    common: Array  # (rows, 1)
    places: Array  # of the other values, in the flattened matrix
    values: Array

    def dense(self) -> Array:
        matrix = namespace(self.values).empty((len(self.common), self.length), self.values.dtype)
        matrix[...] = self.common
        matrix.ravel()[self.places] = self.values
        return matrix


@dataclass(frozen=True)
class Grid(ABC):
    """Columns cut into cells. The first four fields are as in `Cuts`, by target and column."""

    totals: Array
    cells: Ints
    values: Array
    unit: Floats
    present: Ints  # how many rows have a value
    n_rows: int
    reads_masks: ClassVar[bool] = False

    @property
    def width(self) -> int:
        return int(self.totals.shape[2])

    @abstractmethod
    def count(self, samples: Samples) -> Array:
        """Find each sample's running totals, with shape (samples, columns, cells)."""

    @abstractmethod
    def work(self, size: int) -> int:
        """Return how many values it takes to count a sample of that size."""


@dataclass(frozen=True)
class LookupGrid(Grid):
    """Looks up the cells of a sample's own rows."""

    slot_of_row: Array  # (targets × rows, columns): the cell, plus `width + 1` for each column

    def count(self, samples: Samples) -> Array:
        xp, (rows, owners) = namespace(self.totals), samples.listed
        n_columns, width = self.totals.shape[1:]
        slots = xp.take(self.slot_of_row, flat(rows), axis=0)
        slots = xp.reshape(slots, (rows.shape[0], rows.shape[1] * n_columns))
        slots = slots + owners * (n_columns * (width + 1))
        totals = running_tally(slots, samples.count * n_columns, width)
        return xp.reshape(totals, (samples.count, n_columns, width))

    def spread(self, by_slot: Array, order: RowOrder | None) -> Array:
        """Look each value up in its target's row of `by_slot`. Shape (targets, columns, rows)."""
        slots = self.slot_of_row.reshape(len(by_slot), self.n_rows, -1)
        slots = slots if order is None else slots.take(order.rows, axis=1)
        return along(by_slot, slots.reshape(len(by_slot), -1)).reshape(slots.shape).swapaxes(1, 2)

    def work(self, size: int) -> int:
        return size * int(self.totals.shape[1])


@dataclass(frozen=True)
class ScanGrid(Grid):
    """Reads a mask at the rows outside each column's fullest cell. It is of one target."""

    rows: Array  # column after column, by ascending value
    bounds: Array  # (columns, width + 2): where in `rows` each cell begins, and the last one ends
    fullest: Array  # (columns, 1)
    reads_masks = True

    def count(self, samples: Samples) -> Array:
        xp = namespace(self.totals)
        # The standard has no arithmetic on booleans.
        chosen = xp.astype(xp.take(samples.masks, self.rows, axis=1), xp.int32)
        running = xp.cumulative_sum(chosen, axis=1, dtype=xp.int32, include_initial=True)
        running = xp.take(running, flat(self.bounds), axis=1)
        running = xp.reshape(running, (samples.count, *self.bounds.shape))
        before, after = running[..., :1], running[..., -1:]
        unread = samples.sizes[:, None, None] - (after - before)
        passed = xp.arange(self.width, device=device(self.totals)) >= self.fullest
        return running[..., 1:-1] + xp.where(passed, unread - before, -before)

    def spread(self, by_slot: Array, order: RowOrder | None) -> Array:
        return self.scatter(by_slot, order).dense()[None]

    def scatter(self, by_slot: Array, order: RowOrder | None) -> Scatter:
        n_columns, stride = len(self.bounds), self.width + 1
        slots = runs(self.bounds[:, 1:].reshape(1, -1), self.rows.size)[0]
        places = self.rows if order is None else order.places.take(self.rows)
        if n_columns > 1:
            places = places + slots // stride * self.n_rows
        common = along(by_slot.reshape(n_columns, stride), self.fullest)
        return Scatter(self.n_rows, common, places, by_slot.take(slots))

    def work(self, size: int) -> int:
        return int(self.rows.shape[0])


@dataclass(frozen=True)
class ValueGrid(Grid):
    """Finds a sample's cells by its values. It is quick to build, and suits a few samples."""

    lanes: Array  # (columns, rows), on the host
    tops: Array  # (columns, width): the greatest value up to each cell's end

    @classmethod
    def of(cls, lanes: Array, cut: Cut) -> "ValueGrid":
        """Sort and cut some columns of one type. Each has at least one value."""
        lanes = lanes.view(np.int8) if lanes.dtype == bool else lanes
        ordered = np.sort(lanes, axis=1)
        present = _present(ordered)
        totals, cells, values, unit = cut(ordered, present)
        values = None if values is None else values[None]
        units = np.broadcast_to(unit, present.shape)[None]
        tops = along(ordered, totals - 1)
        return cls(
            totals[None], cells[None], values, units, present[None], lanes.shape[1], lanes, tops
        )

    def count(self, samples: Samples) -> Array:
        rows, owners = samples.listed
        counts = np.empty((samples.count, len(self.lanes), self.width + 1), dtype=np.int64)
        for i, (lane, tops) in enumerate(zip(self.lanes, self.tops, strict=True)):
            slots = tops.searchsorted(np.sort(lane[rows])) + owners * (self.width + 1)
            counts[:, i] = tally(slots, counts[:, i].size).reshape(samples.count, -1)
        return counts[..., :-1].cumsum(axis=2)

    def work(self, size: int) -> int:
        return size * len(self.lanes)


def make_grids(
    block: Array, cut: Cut, size: int, for_gpu: bool = False
) -> Iterator[tuple[Ints, Grid]]:
    """Yield grids for a `block` of shape (targets, columns, rows), each with its columns.

    Each counts in the way that is cheaper for samples of about `size` rows. A GPU is best
    served by few grids, and a CPU by those that fit its cache.
    """
    xp, (n_targets, n_columns, n_rows) = namespace(block), block.shape
    lanes = xp.reshape(block, (n_targets * n_columns, n_rows))
    if lanes.dtype == xp.bool:
        lanes = xp.astype(lanes, xp.int8)
    # Quartiles are the one thing that the number of zeros would change.
    if _long_and_sparse(lanes) and cut is not by_freedman_diaconis_bin:
        yield np.zeros(1, dtype=np.int64), _sparse_grid(lanes[0], cut)
        return
    order, present, cuts = _sorted_and_cut(lanes, cut)
    cells, sizes = (x.reshape(n_targets, n_columns) for x in (cuts.cells, present))
    unit = np.broadcast_to(cuts.unit, present.shape).reshape(cells.shape)
    widths, work = cells.max(axis=0), np.full(n_columns, size)
    # Additions to a few cells wait for one another. In a long sparse column, a scan saves memory.
    worth = np.where(widths < FEW_CELLS, 2 * size, size)
    if n_rows >= SPARSE_FROM:
        worth = worth.clip(n_rows // 8)
    scans = np.zeros(n_columns, dtype=bool)
    if n_targets == 1 and (widths < worth).any():
        fullest = np.maximum(fetched(by_lane(xp.max, steps(cuts.totals))), n_rows - present)
        scans = n_rows - fullest < worth
        work = np.where(scans, n_rows - fullest, size)

    def of(array: Array, columns: Ints, length: int) -> Array:
        array = xp.reshape(array, (n_targets, n_columns, -1))[..., :length]
        return array if columns.size == n_columns else xp.take(array, near(columns, array), axis=1)

    for columns in _alike(widths, scans, work, isinstance(block, np.ndarray) and not for_gpu):
        width = int(widths[columns].max())
        totals, rows = of(cuts.totals, columns, width), of(order, columns, n_rows)
        values = None if cuts.values is None else of(cuts.values, columns, width)
        shared = totals, cells[:, columns], values, unit[:, columns], sizes[:, columns], n_rows
        if scans[columns[0]]:
            yield columns, ScanGrid(*shared, *_outside(rows[0, ...], totals[0, ...]))
        else:
            untied = cut is by_rank and cells[:, columns].min() == n_rows
            yield columns, LookupGrid(*shared, _slot_of_row(rows, totals, untied))


def _sorted_and_cut(lanes: Array, cut: Cut) -> tuple[Array, Ints, Cuts]:
    order, ordered = sort_with_order(lanes)
    present = _present(ordered)
    return order, present, cut(ordered, present)


def _present(ordered: Array) -> Ints:
    """Count the values that each sorted column has before its NaNs."""
    xp, present = namespace(ordered), np.full(ordered.shape[0], ordered.shape[1])
    if np.isnan(values_at(ordered, present - 1)).any():
        present -= fetched(xp.count_nonzero(xp.isnan(ordered), axis=1))
    return present


def _long_and_sparse(lanes: Array) -> bool:
    if not (isinstance(lanes, np.ndarray) and len(lanes) == 1 and lanes.size >= SPARSE_FROM):
        return False
    some = lanes[0, :: lanes.size // 256]
    return bool(8 * np.count_nonzero(some) < some.size)


def _sparse_grid(column: Array, cut: Cut) -> ScanGrid:
    """Make a mostly zero column's grid, by sorting its other values and a single 0."""
    rows = np.flatnonzero(column != 0)
    values = np.append(column[rows], column.dtype.type(0))
    order, present, cuts = _sorted_and_cut(values[None], cut)
    zeros = cuts.totals[0].searchsorted(np.count_nonzero(values < 0), "right")
    stored, bounds, fullest = _outside(order, cuts.totals, np.array([[zeros]]))
    cuts.totals[:, zeros:] += column.size - values.size
    shared = (
        cuts.totals[None],
        cuts.cells[None],
        None if cuts.values is None else cuts.values[None],
        np.full((1, 1), cuts.unit),
        present[None] + column.size - values.size,
    )
    return ScanGrid(*shared, column.size, rows[stored].astype(np.int32), bounds, fullest)


def _alike(widths: Ints, scans: Array, work: Ints, for_cache: bool) -> Iterator[Ints]:
    groups = 2 * np.frexp(widths.clip(FEW_CELLS - 1))[1] + scans
    for group in sorted(set(groups.tolist())):
        columns = np.flatnonzero(groups == group)
        each = (widths + work // 2)[columns].max()
        most = max(1, BLOCK_WORK // each) if for_cache else columns.size
        yield from (columns[start : start + most] for start in range(0, columns.size, most))


def _slot_of_row(order: Array, totals: Array, untied: bool) -> Array:
    xp, where = namespace(order), device(order)
    (n_targets, n_columns, n_rows), stride = order.shape, totals.shape[2] + 1
    small = xp is np and n_columns * stride < 2**15  # a GPU would compile more kernels for it
    dtype = xp.int16 if small else xp.int32
    if untied:
        cells = xp.broadcast_to(xp.arange(n_rows, dtype=dtype, device=where), order.shape)
    else:
        cells = runs(xp.reshape(totals, (-1, stride - 1)), n_rows)
        cells = xp.reshape(xp.astype(cells, dtype, copy=False), order.shape)
    if n_targets * n_columns > 1:
        columns, targets = np.arange(n_columns)[:, None], np.arange(n_targets)[:, None, None]
        cells = xp.asarray(columns * stride, dtype=dtype, device=where) + cells
        order = order * n_columns + near(targets * (n_rows * n_columns) + columns, order)
    return xp.reshape(scattered(flat(cells), flat(order)), (-1, n_columns))


def _outside(order: Array, totals: Array, fullest: Array = None) -> tuple[Array, Array, Array]:
    """List the rows outside each column's fullest cell, as the fields of a `ScanGrid`."""
    xp, where, (n_columns, n_rows) = namespace(order), device(order), order.shape
    edge = xp.zeros((n_columns, 1), dtype=totals.dtype, device=where)
    bounds = xp.concat([edge, totals, edge + n_rows], axis=1)
    if fullest is None:
        fullest = xp.argmax(bounds[:, 1:] - bounds[:, :-1], axis=1, keepdims=True)
    starts, stops = (fetched(along(bounds, fullest + k)) for k in range(2))
    pieces = [
        order[i, piece]
        for i in range(n_columns)
        for piece in (slice(int(starts[i, 0])), slice(int(stops[i, 0]), n_rows))
        if piece.start != n_rows
    ]
    left_out = stops - starts
    before = np.cumsum(n_rows - left_out, axis=0) - (n_rows - left_out)
    passed = xp.arange(bounds.shape[1], device=where) > fullest
    bounds += xp.where(
        passed, *(near(x.astype(np.int32), bounds) for x in (before - left_out, before))
    )
    return xp.astype(xp.concat(pieces), xp.int32), bounds, fullest
