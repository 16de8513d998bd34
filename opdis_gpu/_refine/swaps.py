"""The compiled loops that swap rows into a sample and out of it, until it matches a distribution.

That is given as each row's due: how often it would be chosen, if rows could be cut. In halving,
every row is due ½. The loops lower the energy distance between what is chosen and what is due under

    δ(x, y) = Σ |place(x) − place(y)| + w |z(x) − z(y)| + λ |z(x) − z(y)|²,

whose terms match each column's shape, the joint distribution, and the means. Call g(x) the field:
the sum of (due − chosen) δ(x, y) over the rows y. Swapping a chosen row a for row b then changes
the objective by g(b) − g(a) + δ(a, b).

Rows are split a block at a time, by simulated annealing on the block's table of δ in whole numbers.
Each block also makes up for what the blocks before it left over in the shapes and means.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32, int32, uintp

from .._core.arrays import Array, Ints
from .._core.jit import exact_helper, exact_kernel
from .space import LABEL_GAP, LABEL_Z, Space

SLOT_BITS = 13  # a block has no more rows than these can number
TILE = 32  # loops over a block run to a multiple of this, which keeps them in vector registers
# Rows of different strata count as this much closer. That adds a share of each stratum's own
# energy distance to the objective, so that none is bent to make up for another.
OWN_SHARE = 0.1
# Annealing starts by forgiving this share of a swap's δ, and at a temperature of this share of δ
# between nearest neighbours. Both fall to 0.
FORGIVEN, TEMPERATURE = 0.08, 0.08
_RULED_OUT = 2**29  # added to a row's field, so that it is no row's partner
# Gumbel's distribution, × 256: the cheapest partner under this noise is a draw from Boltzmann's.
_UNIFORM = ((np.random.PCG64(0).random_raw(2**15) >> np.uint64(32)) + 0.5) / 2**32
NOISE = np.round(-256 * np.log(-np.log(_UNIFORM))).astype(np.int16)


class Scratch(NamedTuple):
    """The arrays that the loops work in, since they allocate nothing."""

    excess: Array  # float32 (columns, cells): twice what is chosen less what is due, so far
    moments: Array  # float32 (columns,): the same for the sum of z-scores
    potential: Array  # float32 (cells,)
    places: Array  # float32 (columns, slots): of the block's rows
    z_scores: Array
    sums: Array  # float32 (3, slots): the field of earlier blocks, and two sums over the columns
    strata: Array  # int32 (slots,)
    field: Array  # int32 (slots,)
    table: Array  # uint16 (slots, slots): δ


def anneal(
    space: Space, rows: Ints, first: Array, fixed: Array, block: int, sweeps: int, seed: int
) -> None:
    """Swap rows so that two halves match better. `first` marks the first half, and is updated.

    `rows` ascend. Swaps stay inside a stratum, and leave the `fixed` rows alone. Every block must
    start with as many rows in either half.
    """
    n_blocks = -(-rows.size // block)
    starts = 2 * (np.arange(n_blocks + 1) * (rows.size // 2) // n_blocks)
    due = np.full(rows.size, 0.5, np.float32)
    anneal_toward(space, rows, first, fixed, due, starts, sweeps, seed)


def anneal_toward(
    space: Space,
    rows: Ints,
    first: Array,
    fixed: Array,
    due: Array,
    starts: Ints,
    sweeps: int,
    seed: int,
    excess: Array = None,
) -> None:
    """Swap rows so that those which `first` marks match what is `due`, as float32, of each.

    Block k runs from `starts[k]` to `starts[k + 1]`. Its rows ascend, and its dues add up to its
    marks. A row may be in several blocks, if it is fixed in all but one. `excess`, of shape
    (columns, cells), is what is chosen less what is due elsewhere, to be made up for here.
    """
    n_columns, largest = len(space.places), np.diff(starts).max()
    slots = (-(-largest // TILE) | 1) * TILE  # odd, or rows would compete for lines of cache
    scratch = Scratch(
        _zeros(np.float32, *space.places.shape),
        _zeros(np.float32, n_columns),
        _zeros(np.float32, space.places.shape[1]),
        _zeros(np.float32, n_columns, slots),
        _zeros(np.float32, n_columns, slots),
        _zeros(np.float32, 3, slots),
        _zeros(np.int32, slots),
        _zeros(np.int32, slots),
        _zeros(np.uint16, largest, slots),
    )
    if excess is not None:
        scratch.excess[:] = 2 * excess
        scratch.moments[:] = np.cumsum(2 * excess * space.z_scores, axis=1)[:, -1]
    _anneal_blocks(space, scratch, rows, first, fixed, due, starts, sweeps, NOISE, seed)


def _zeros(dtype: type, *shape: int) -> Array:
    """Zeros that begin on a cache line, so that no load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + 64, dtype=np.uint8)
    return room[-room.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


@exact_helper
def _load_block(space: Space, scratch: Scratch, rows: Array) -> None:
    """Gather the rows' coordinates, and the field that earlier blocks exert on them."""
    potential, carried = scratch.potential, scratch.sums[0]
    for i in range(rows.size):
        carried[i], scratch.strata[i] = 0, space.strata[uintp(rows[i])]
    for j in range(space.n_cells.size):
        places, z_scores, excess = space.places[j], space.z_scores[j], scratch.excess[j]
        running = level = float32(0)
        slope = float32(space.mean_weight * scratch.moments[j])
        for k in range(space.n_cells[j]):
            if j < space.n_ordered:
                level -= (places[k] - places[uintp(max(0, k - 1))]) * running
                running += excess[k]
                potential[k] = level + slope * z_scores[k]
            else:
                potential[k] = (LABEL_GAP + space.mean_weight * LABEL_Z**2) / 2 * excess[k]
        for i in range(rows.size):
            cell = space.cells[j, uintp(rows[i])]
            scratch.places[j, i], scratch.z_scores[j, i] = places[cell], z_scores[cell]
            carried[i] += potential[cell]


@exact_helper
def _fill_table(space: Space, scratch: Scratch, n: int, slots: int) -> float:
    """Fill the table of δ, and return what δ was multiplied by."""
    lengths, squares, strata = scratch.sums[1], scratch.sums[2], scratch.strata
    joint, means, scale = float32(space.joint_weight), float32(space.mean_weight), float32(0)
    for i in range(n):
        for j in range(space.n_cells.size):
            places, z_scores = scratch.places[j], scratch.z_scores[j]
            place, z = places[i], z_scores[i]
            # Any two labels are equally far apart.
            widest = float32(math.inf if j < space.n_ordered else LABEL_GAP)
            farthest = float32(math.inf if j < space.n_ordered else LABEL_Z)
            for k in range(slots):
                gap, z_gap = abs(places[k] - place), abs(z_scores[k] - z)
                z_gap = z_gap if z_gap < farthest else farthest
                lengths[k] += gap if gap < widest else widest
                squares[k] += z_gap * z_gap
        if i == 0:  # √δ is a metric, so no δ is over 4 times the largest from this row
            largest = 1e-9
            for k in range(n):
                largest = max(
                    largest, lengths[k] + joint * np.sqrt(squares[k]) + means * squares[k]
                )
            scale = float32(16_000 / largest)
        row, own, apart = scratch.table[i], strata[i], float32(scale * (1 - OWN_SHARE))
        for k in range(slots):
            delta = lengths[k] + joint * np.sqrt(squares[k]) + means * squares[k]
            delta *= scale if strata[k] == own else apart
            row[k] = int32(delta if delta < float32(65535) else float32(65535))
            lengths[k] = squares[k] = 0
    return float(scale)


@exact_helper
def _anneal(
    scratch: Scratch,
    first: Array,
    fixed: Array,
    due: Array,
    slots: int,
    sweeps: int,
    noise: Array,
    state: int,
) -> None:
    """Anneal one block, whose `field` holds twice that of earlier blocks."""
    table, field, strata, n = scratch.table, scratch.field, scratch.strata, first.size
    for a in range(n):
        to_a, pull = table[a], float32(2 * (due[a] - first[a]))
        for k in range(slots):
            field[k] += int32(pull * float32(to_a[k]))
    for a in range(n):
        field[a] = (field[a] >> 1) + _RULED_OUT * (first[a] or fixed[a])
    nearest = 0
    for probe in range(8):
        to_a, least = table[probe * n // 8], 2**16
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
            if fixed[a] or not first[a]:
                continue
            state = (state * 1103515245 + 12345) & 0x7FFFFFFF
            luck, to_a = noise[state >> 17 :], table[a]
            stay = int32(field[a] - _RULED_OUT - (luck[2**SLOT_BITS] * temperature >> 8))
            fields, lengths, best = field[low:high], to_a[low:high], int32(0)
            # Numba widens every step to 64 bits unless it is cast back.
            for k in range(high - low):
                cost = int32(int32(lengths[k] * stiffness) - int32(luck[k] * temperature)) >> 8
                change = int32(int32(fields[k] - stay) + int32(cost))
                change = max(min(change, int32(0)), int32(-(2 ** (31 - SLOT_BITS))))
                best = min(best, int32(int32(change << SLOT_BITS) | int32(k)))
            if best < 0:
                b = low + (best & (2**SLOT_BITS - 1))
                to_b = table[b]
                for k in range(slots):
                    field[k] += int32(to_a[k]) - int32(to_b[k])
                first[a], first[b] = False, True
                field[a] -= _RULED_OUT
                field[b] += _RULED_OUT


@exact_kernel
def _anneal_blocks(
    space: Space,
    scratch: Scratch,
    rows: Array,
    first: Array,
    fixed: Array,
    due: Array,
    starts: Array,
    sweeps: int,
    noise: Array,
    seed: int,
) -> None:
    carried = scratch.sums[0]
    for block in range(starts.size - 1):
        start, stop = starts[block], starts[block + 1]
        own, marks, dues = rows[start:stop], first[start:stop], due[start:stop]
        slots = -(-own.size // TILE) * TILE
        _load_block(space, scratch, own)
        scale = _fill_table(space, scratch, own.size, slots)
        for i in range(own.size):
            scratch.field[i] = int32(max(-1e8, min(1e8, 2 * scale * (carried[i] - carried[0]))))
        _anneal(scratch, marks, fixed[start:stop], dues, slots, sweeps, noise, seed + block)
        for j in range(space.n_cells.size):
            for i in range(own.size):
                surplus = float32(2 * (marks[i] - dues[i]))
                scratch.excess[j, space.cells[j, uintp(own[i])]] += surplus
                scratch.moments[j] += surplus * scratch.z_scores[j, i]
