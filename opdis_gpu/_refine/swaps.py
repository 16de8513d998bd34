"""The loops that split rows into two halves which match each other.

Σ w D² over a column is the energy distance between the halves once each value is moved to its
place. So both modes lower one energy distance, under

    δ(x, y) = Σ |place(x) − place(y)| + |x − y|,

whose last term, on scaled z-scores, is left out when only the marginals count. Call g(x) the
field: half the sum of δ from x to the second half, less that to the first. Swapping row a of the
first half for row b then changes the objective by g(b) − g(a) + δ(a, b).

Rows are split a block at a time, by simulated annealing on the block's table of δ in whole numbers.
Each block also makes up for what the blocks before it left over in the marginals.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32, int32, uintp
from numpy.typing import NDArray

from .._core.arrays import Array, Ints
from .._core.jit import exact_helper, exact_kernel
from .lanes import (
    TILE,
    absolute,
    add,
    load,
    minimum,
    multiply,
    root,
    spread,
    store_whole,
    subtract,
)
from .space import Space

SLOT_BITS = 13  # a block has no more rows than these can number
PADDING = 32  # after each row of a table, or the rows would compete for the same lines of cache
# Rows of different strata count as this much closer. That adds a share of each stratum's own
# energy distance to the objective, so that none is bent to make up for another.
OWN_SHARE = 0.1
# Annealing starts by forgiving this share of a swap's δ, and at a temperature of this share of δ
# between nearest neighbours. Both fall to 0.
FORGIVEN, TEMPERATURE = 0.08, 0.08
_FIRST_HALF = 2**29  # added to a row's field, it rules the row out as a partner
# Gumbel's distribution, × 256: the cheapest partner under this noise is a draw from Boltzmann's.
_UNIFORM = ((np.random.PCG64(0).random_raw(2**15) >> np.uint64(32)) + 0.5) / 2**32
NOISE = np.round(-256 * np.log(-np.log(_UNIFORM))).astype(np.int16)


class Scratch(NamedTuple):
    excess: Array  # int32 (columns, cells): the first half's count less the second's, so far
    potential: Array  # float32 (cells,)
    points: Array  # float32 (places, z-scores and the stratum; slots)
    carried: Array  # float32 (slots,): the field of earlier blocks
    table: Array  # uint16: δ, row after row
    field: Array  # int32 (slots,)


def halve(space: Space, rows: Ints, block: int, sweeps: int, seed: int) -> NDArray[np.bool_]:
    """Which rows are in the first half. `rows` go by stratum, with an even count of each."""
    n_blocks = -(-rows.size // block)
    largest = rows.size // n_blocks + 2
    slots = -(-largest // TILE) * TILE
    scratch = Scratch(
        np.zeros(space.places.shape, dtype=np.int32),
        np.zeros(space.places.shape[1], dtype=np.float32),
        _aligned(np.float32, len(space.places) + len(space.z_scores) + 1, slots + PADDING // 2),
        _aligned(np.float32, slots),
        _aligned(np.uint16, largest * (slots + PADDING)),
        _aligned(np.int32, slots),
    )
    first = np.empty(rows.size, dtype=bool)
    _halve(space, scratch, rows, first, n_blocks, sweeps, NOISE, seed)
    return first


def _aligned(dtype: type, *shape: int) -> Array:
    """Zeros that begin on a cache line, so that no load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + 64, dtype=np.uint8)
    return room[-room.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


@exact_helper
def _load_block(space: Space, scratch: Scratch, rows: Array, is_first: bool) -> float:
    """Fill `points` and `carried`, and return a bound on δ."""
    points, potential, carried = scratch.points, scratch.potential, scratch.carried
    n_columns = space.n_cells.size
    for i in range(rows.size):
        carried[i] = 0
        # Strata are numbered anew, since float32 cannot tell millions of them apart.
        is_new = i > 0 and space.strata[rows[i]] != space.strata[rows[i - 1]]
        points[-1, i] = points[-1, max(0, i - 1)] + is_new if i else 0
    bound, square = 0.0, space.label_square * (n_columns - space.n_ordered)
    for j in range(n_columns):
        cells, places, excess = space.cells[j], space.places[j], scratch.excess[j]
        running, level = 0, float32(0)
        for k in range(0 if is_first else space.n_cells[j]):
            if j < space.n_ordered:
                level -= (places[k] - places[uintp(max(0, k - 1))]) * float32(running)
                running += excess[k]
            else:
                level = float32(space.label_gap / 2 * excess[k])
            potential[k] = level
        low, high = 2**16, 0
        for i in range(rows.size):
            cell = cells[uintp(rows[i])]
            low, high = min(low, cell), max(high, cell)
            points[j, i] = places[cell]
            carried[i] += potential[cell]
            if j < len(space.z_scores):
                points[uintp(n_columns + j), i] = space.z_scores[j, cell]
        bound += places[high] - places[low] if j < space.n_ordered else space.label_gap
        if j < len(space.z_scores):
            # The cell of missing values may lie a little outside its neighbours.
            z = space.z_scores[j, high], space.z_scores[j, low]
            span = float(max(z[0], 0) - min(z[1], 0))
            square += span * span
    return bound + math.sqrt(square)


@exact_helper
def _fill_table(space: Space, scratch: Scratch, n: int, scale: float) -> None:
    points, n_columns = scratch.points, space.n_cells.size
    width, last = points.shape[1], len(points) - 1
    slots = -(-n // TILE) * TILE
    one = spread(1.0)
    for i in range(n):
        for start in range(0, slots, TILE):
            total = labels = spread(0.0)
            for j in range(n_columns):
                gap = absolute(subtract(load(points, j * width + start), spread(points[j, i])))
                if j < space.n_ordered:
                    total = add(total, gap)
                else:
                    labels = add(labels, minimum(gap, one))
            total = add(total, multiply(labels, spread(space.label_gap)))
            if space.label_square:
                squares = multiply(labels, spread(space.label_square))
                for j in range(n_columns, last):
                    gap = subtract(load(points, j * width + start), spread(points[uintp(j), i]))
                    squares = add(squares, multiply(gap, gap))
                total = add(total, root(squares))
            gap = absolute(subtract(load(points, last * width + start), spread(points[last, i])))
            factor = subtract(spread(scale), multiply(minimum(gap, one), spread(scale * OWN_SHARE)))
            whole = minimum(multiply(total, factor), spread(65535.0))
            store_whole(scratch.table, i * (slots + PADDING) + start, whole)


@exact_helper
def _anneal(scratch: Scratch, first: Array, sweeps: int, noise: Array, state: int) -> None:
    """Start from the even slots as the first half. `field` holds twice that of earlier blocks."""
    table, field, strata, n = scratch.table, scratch.field, scratch.points[-1], first.size
    slots = -(-n // TILE) * TILE
    stride = slots + PADDING
    for a in range(0, n, 2):
        to_a, to_b = table[a * stride :], table[(a + 1) * stride :]
        for k in range(slots):
            field[k] += int32(to_b[k]) - int32(to_a[k])
    for a in range(n):
        first[a] = a % 2 == 0
        field[a] = (field[a] >> 1) + _FIRST_HALF * first[a]
    nearest = 0
    for probe in range(8):
        to_a, least = table[probe * n // 8 * stride :], 2**16
        for k in range(n):
            least = min(least, to_a[k] if to_a[k] else 2**16)
        nearest += least % 2**16
    for sweep in range(sweeps):
        heat = max(0.0, 1 - 1.15 * (sweep + 1) / sweeps)
        stiffness = int32(256 * (1 - FORGIVEN * heat))
        temperature = int32(TEMPERATURE * nearest / 8 * (0.2 + 0.8 * heat) if heat else 0)
        low = high = 0
        for a in range(n):
            if a == high:
                low = a
                while high < n and strata[high] == strata[a]:
                    high += 1
            if not first[a]:
                continue
            state = (state * 1103515245 + 12345) & 0x7FFFFFFF
            luck, to_a = noise[state >> 17 :], table[a * stride :]
            stay = int32(field[a] - _FIRST_HALF - (luck[2**SLOT_BITS] * temperature >> 8))
            fields, lengths, best = field[low:high], to_a[low:high], int32(0)
            # Numba widens every step to 64 bits unless it is cast back.
            for k in range(high - low):
                cost = int32(int32(lengths[k] * stiffness) - int32(luck[k] * temperature)) >> 8
                change = int32(int32(fields[k] - stay) + int32(cost))
                change = max(min(change, int32(0)), int32(-(2 ** (31 - SLOT_BITS))))
                best = min(best, int32(int32(change << SLOT_BITS) | int32(k)))
            if best < 0:
                b = low + (best & (2**SLOT_BITS - 1))
                to_b = table[b * stride :]
                for k in range(slots):
                    field[k] += int32(to_a[k]) - int32(to_b[k])
                first[a], first[b] = False, True
                field[a] -= _FIRST_HALF
                field[b] += _FIRST_HALF


@exact_kernel
def _halve(
    space: Space,
    scratch: Scratch,
    rows: Array,
    first: Array,
    n_blocks: int,
    sweeps: int,
    noise: Array,
    seed: int,
) -> None:
    pairs = rows.size // 2
    for block in range(n_blocks):
        start, stop = 2 * (block * pairs // n_blocks), 2 * ((block + 1) * pairs // n_blocks)
        own, marks = rows[start:stop], first[start:stop]
        scale = 65535 / max(_load_block(space, scratch, own, block == 0), 1e-9)
        _fill_table(space, scratch, own.size, scale)
        for i in range(own.size):
            carried = 2 * scale * (scratch.carried[i] - scratch.carried[0])
            scratch.field[i] = int32(max(-1e8, min(1e8, carried)))
        _anneal(scratch, marks, sweeps, noise, seed + block)
        for j in range(space.n_cells.size):
            cells, excess = space.cells[j], scratch.excess[j]
            for i in range(own.size):
                excess[cells[uintp(own[i])]] += 2 * marks[i] - 1
