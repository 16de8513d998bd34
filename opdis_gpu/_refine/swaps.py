"""The loops of refinement. `swapper.py` explains the objective and owns these arrays.

Rows that are being compared lie in tiles of shape (tiles, coordinates, LANES). The first
`n_ranks` coordinates add up as absolute differences, and the rest as a Euclidean length.
"""

from typing import NamedTuple

import numpy as np

from .._core.arrays import Array
from .._core.jit import exact_helper, exact_kernel
from . import densities as binned
from .lanes import LANES, absolute, add, any_below, load, multiply, root, spread, store, subtract

RUN = 128  # lengths that are added in float32 before their sum moves to float64


class Pool(NamedTuple):
    """The rows that may take part."""

    stratum: Array  # int64 (rows,)
    cells: Array  # uint16 (rows, columns)
    points: Array  # float32 (rows, columns, or 0 when only the marginals count)
    pull: Array  # float64 (rows,): the sum of lengths to the data, shrunk to the sample's size


class Columns(NamedTuple):
    """All but `sizes` and `weights` have shape (columns, cells)."""

    sizes: Array  # int64: how many cells each has
    weights: Array  # float64
    places: Array  # float64: each cell's coordinate, ascending
    excess: Array  # float64: the sample's count in each cell, less its target


class Desk(NamedTuple):
    """Room for one part's sampled rows and, from the next tile on, a block of candidates."""

    tiles: Array  # float32
    rows: Array  # int64 (slots,): positions in the pool
    field: Array  # float32 (slots,)
    offers: Array  # float32 (slots,)
    sums: Array  # float64 (slots,)
    potentials: Array  # float64 (columns, cells)
    pair: Array  # float32 (2, coordinates)
    scores: Array  # float32 (LANES,)


@exact_helper
def _squares(tiles: Array, tile: int, point: Array, first: int) -> Array:
    total, at = spread(0.0), tile * tiles.shape[1]
    for j in range(first, tiles.shape[1]):
        gap = subtract(load(tiles, (at + j) * LANES), spread(point[np.uintp(j - first)]))
        total = add(total, multiply(gap, gap))
    return total


@exact_helper
def _lengths(tiles: Array, tile: int, point: Array, n_ranks: int) -> Array:
    total, at = spread(0.0), tile * tiles.shape[1]
    for j in range(n_ranks):
        total = add(total, absolute(subtract(load(tiles, (at + j) * LANES), spread(point[j]))))
    if n_ranks < tiles.shape[1]:
        total = add(total, root(_squares(tiles, tile, point[n_ranks:], n_ranks)))
    return total


@exact_kernel
def add_lengths(
    tiles: Array, first: int, points: Array, rows: Array, sums: Array, spare: Array
) -> None:
    """To each slot's sum, add its Euclidean lengths to some rows of `points`."""
    for start in range(0, rows.size, RUN):
        for tile in range(tiles.shape[0]):
            total = spread(0.0)
            for row in rows[start : start + RUN]:
                total = add(total, root(_squares(tiles, tile, points[np.uintp(row)], first)))
            store(spare, 0, total)
            for k in range(LANES):
                sums[np.uintp(tile * LANES + k)] += spare[k]


@exact_kernel
def survey(columns: Columns, potentials: Array, squares: Array) -> None:
    """Each column's Σ w D², and each cell's potential: −Σ excess × weighted distance."""
    for j in range(columns.sizes.size):
        places, excess, potential = columns.places[j], columns.excess[j], potentials[j]
        running = level = square = 0.0
        potential[0] = 0.0
        for k in range(columns.sizes[j] - 1):
            running += excess[k]
            slope = (places[np.uintp(k + 1)] - places[k]) * running
            level += slope
            square += slope * running
            potential[np.uintp(k + 1)] = level
        for k in range(columns.sizes[j]):
            potential[k] = (level - 2 * potential[k]) * columns.weights[j]
        squares[j] = square


@exact_kernel
def seat(pool: Pool, columns: Columns, desk: Desk, rows: Array, start: int, sampled: Array) -> None:
    """Put rows on the desk from slot `start`, a tile's first, and work out their field."""
    n_ranks, n_points = pool.cells.shape[1], pool.points.shape[1]
    tiles = desk.tiles[start // LANES :][: -(-rows.size // LANES)]
    sums, field = desk.sums[start:], desk.field[start:]
    for i in range(rows.size):
        row, tile = np.uintp(rows[i]), tiles[i // LANES]
        k = np.uintp(i % LANES)
        total = pool.pull[row]
        for j in range(n_ranks):
            cell = pool.cells[row, j]
            tile[j, k] = columns.places[j, cell] * columns.weights[j]
            total += desk.potentials[j, cell]
        for j in range(n_points):
            tile[np.uintp(n_ranks + j), k] = pool.points[row, j]
        desk.rows[start + i], sums[i] = rows[i], -total
    if n_points:
        add_lengths(tiles, n_ranks, pool.points, sampled, sums, desk.scores)
    for i in range(rows.size):
        field[i] = -sums[i]


@exact_helper
def _first_from(strata: Array, rows: Array, stratum: int) -> int:
    low, high = 0, rows.size
    while low < high:
        middle = (low + high) // 2
        if strata[rows[middle]] < stratum:
            low = middle + 1
        else:
            high = middle
    return low


@exact_kernel
def meet(
    pool: Pool,
    columns: Columns,
    desk: Desk,
    visits: Array,
    start: int,
    stop: int,
    stiffness: float,
    densities: binned.Densities | None,
) -> None:
    """Swap each visited slot's row for its best candidate among slots `start` to `stop`.

    The candidates are sorted by stratum. A stiffness below 1 understates the cost of a move, and
    so lets the sample climb out of a local minimum.
    """
    tiles, rows, field, scores = desk.tiles, desk.rows, desk.field, desk.scores
    leaving, entering = desk.pair[0], desk.pair[1]
    n_ranks = pool.cells.shape[1]
    stratum, low, high = -1, 0, 0
    for a in visits:
        if pool.stratum[rows[a]] != stratum:
            stratum = pool.stratum[rows[a]]
            low = start + _first_from(pool.stratum, rows[start:stop], stratum)
            high = start + _first_from(pool.stratum, rows[start:stop], stratum + 1)
        if low == high:
            continue
        for j in range(leaving.size):
            leaving[j] = tiles[a // LANES, j, a % LANES]
        offers = field
        if densities is not None:
            offers = desk.offers
            binned.add_costs(densities, rows[a], rows[low:high], field[low:high], offers[low:high])
        best, b = field[a], -1
        for tile in range(low // LANES, -(-high // LANES)):
            cost = multiply(_lengths(tiles, tile, leaving, n_ranks), spread(stiffness))
            score = add(cost, load(offers, tile * LANES))
            if any_below(score, spread(best)):
                store(scores, 0, score)
                for slot in range(max(low, tile * LANES), min(high, (tile + 1) * LANES)):
                    if scores[slot % LANES] < best:
                        best, b = scores[slot % LANES], slot
        if b < 0:
            continue
        for j in range(n_ranks):
            columns.excess[j, pool.cells[rows[a], j]] -= 1
            columns.excess[j, pool.cells[rows[b], j]] += 1
        if densities is not None:
            binned.move(densities, rows[a], rows[b])
        for j in range(leaving.size):
            entering[j] = tiles[a // LANES, j, a % LANES] = tiles[b // LANES, j, b % LANES]
            tiles[b // LANES, j, b % LANES] = leaving[j]
        rows[a], rows[b] = rows[b], rows[a]
        field[a], field[b] = field[b], field[a]
        for tile in range(-(-stop // LANES)):
            change = subtract(
                _lengths(tiles, tile, leaving, n_ranks), _lengths(tiles, tile, entering, n_ranks)
            )
            store(field, tile * LANES, add(load(field, tile * LANES), change))
