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
from numpy import float32, int32, intp, uint16, uint32, uintp

from .._core.arrays import Array, Ints
from .._core.jit import exact_helper, exact_kernel, stack_floats
from .space import LABEL_GAP, LABEL_Z, Space

TILE = 32  # loops over a block run to a multiple of this, which keeps them in vector registers
MIRRORED_COLUMNS = 16  # from so many, half of the table is quicker to copy than to work out
# Rows of different strata count as this much closer. That adds a share of each stratum's own
# energy distance to the objective, so that none is bent to make up for another.
OWN_SHARE = 0.1
# Annealing starts by forgiving this share of a swap's δ, and at a temperature of this share of δ
# between nearest neighbours. Both fall to 0.
FORGIVEN, TEMPERATURE = 0.08, 0.08
_RULED_OUT = 2**29  # added to a row's field, so that it is no row's partner
# Gumbel's distribution, × 256: the cheapest partner under this noise is a draw from Boltzmann's.
# A sweep reads from a random place in the first half, so a block has at most 2¹⁴ rows.
_UNIFORM = ((np.random.PCG64(0).random_raw(2**15) >> np.uint64(32)) + 0.5) / 2**32
NOISE = np.round(-256 * np.log(-np.log(_UNIFORM))).astype(np.int16)

_tile_sums = stack_floats(2 * TILE)


class Scratch(NamedTuple):
    """The arrays that the loops work in, since they allocate nothing."""

    excess: Array  # float32 (columns, cells): twice what is chosen less what is due, so far
    moments: Array  # float32 (columns,): the same for the sum of z-scores
    potential: Array  # float32 (cells,)
    tiles: Array  # float32 (slots / TILE, columns, 2 TILE): the rows' places, then their z-scores
    carried: Array  # float32 (slots,): the field of earlier blocks
    strata: Array  # int32 (slots,)
    field: Array  # int32 (slots,)
    luck: Array  # int32 (slots,): the noise that is in the field for one sweep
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
        _zeros(np.float32, slots // TILE, n_columns, 2 * TILE),
        _zeros(np.float32, slots),
        _zeros(np.int32, slots),
        _zeros(np.int32, slots),
        _zeros(np.int32, slots),
        _zeros(np.uint16, largest, slots),
    )
    if excess is not None:
        scratch.excess[:] = 2 * excess
        scratch.moments[:] = np.cumsum(2 * excess * space.z_scores, axis=1)[:, -1]
    _anneal_blocks(space, scratch, rows, first, fixed, due, starts, sweeps, NOISE, seed)


def _zeros(dtype: type, *shape: int) -> Array:
    """Zeros. Many begin on a cache line, so that no load straddles two."""
    if shape[-1] < 4 * TILE and len(shape) < 3:
        return np.zeros(shape, dtype)
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + 64, dtype=np.uint8)
    return room[-room.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


@exact_helper
def _load_block(space: Space, scratch: Scratch, rows: Array) -> None:
    """Gather the rows' coordinates, and the field that earlier blocks exert on them."""
    potential, carried = scratch.potential, scratch.carried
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
            tile, at = scratch.tiles[uintp(i) // uintp(TILE), j], uintp(i) % uintp(TILE)
            tile[at], tile[at + uintp(TILE)] = places[cell], z_scores[cell]
            carried[i] += potential[cell]


@exact_helper
def _deltas(space: Space, tiles: Array, i: int | intp, t: int, out: Array) -> None:
    """Write δ from row i to each row of tile t. `out` has room for twice as many numbers."""
    own, at = tiles[uintp(i) // uintp(TILE)], uintp(i) % uintp(TILE)
    for k in range(2 * TILE):
        out[k] = 0
    for j in range(space.n_ordered):
        tile, place, z = tiles[t, j], own[j, at], own[j, at + uintp(TILE)]
        for k in range(TILE):
            z_gap = tile[TILE + k] - z
            out[k] += abs(tile[k] - place)
            out[TILE + k] += z_gap * z_gap
    for j in range(uintp(space.n_ordered), uintp(len(own))):  # all labels are equally far apart
        tile, label = tiles[t, j], own[j, at]
        for k in range(TILE):
            out[k] += float32(LABEL_GAP if tile[k] != label else 0)
            out[TILE + k] += float32(LABEL_Z**2 if tile[k] != label else 0)
    joint, means = float32(space.joint_weight), float32(space.mean_weight)
    for k in range(TILE):
        out[k] += joint * np.sqrt(out[TILE + k]) + means * out[TILE + k]


@exact_helper
def _fill_table(space: Space, scratch: Scratch, n: int, slots: int) -> float:
    """Fill the table of δ, and return what δ was multiplied by."""
    table, strata, deltas, largest = scratch.table, scratch.strata, _tile_sums(), float32(1e-9)
    for t in range(slots // TILE):  # √δ is a metric, so no δ is over 4 times the largest from row 0
        _deltas(space, scratch.tiles, intp(0), t, deltas)
        for k in range(TILE):
            largest = max(largest, deltas[k] if t * TILE + k < n else float32(0))
    scale = float32(16_000 / largest)
    apart, mirrors = float32(scale * (1 - OWN_SHARE)), space.n_cells.size >= MIRRORED_COLUMNS
    for i in range(n):
        own, last = strata[i], i // TILE
        for t in range(last + 1 if mirrors else slots // TILE):
            _deltas(space, scratch.tiles, i, t, deltas)
            row, theirs = table[i, t * TILE :], strata[t * TILE :]
            for k in range(TILE):
                delta = deltas[k] * (scale if theirs[k] == own else apart)
                row[k] = int32(delta if delta < float32(65535) else float32(65535))
            if mirrors and t < last:
                for k in range(TILE):
                    table[t * TILE + k, i] = row[k]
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
    luck = scratch.luck
    for a in range(n):
        field[a], luck[a] = (field[a] >> 1) + _RULED_OUT * (first[a] or fixed[a]), 0
    nearest = 0
    for probe in range(8):
        to_a, least = table[probe * n // 8], 2**16
        for k in range(n):
            least = min(least, to_a[k] if to_a[k] else 2**16)
        nearest += least % 2**16
    for sweep in range(sweeps):
        heat = max(0.0, 1 - 1.15 * (sweep + 1) / sweeps)
        stiffness = uint16(65535 * (1 - FORGIVEN * heat))
        temperature = int32(TEMPERATURE * nearest / 8 * (0.2 + 0.8 * heat) if heat else 0)
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        fresh = noise[state >> 17 :]
        for k in range(n):
            field[k] += luck[k]
            luck[k] = int32(fresh[k] * temperature) >> 8
            field[k] -= luck[k]
        low = high = 0
        for a in range(n):
            if a == high:
                low = a
                while high < n and strata[high] == strata[a]:
                    high += 1
            if fixed[a] or not first[a]:
                continue
            fields, lengths = field[low:high], table[a, low:high]
            best = stay = int32(field[a] - _RULED_OUT)
            for k in range(high - low):
                best = min(best, _cost(fields[k], lengths[k], stiffness))
            if best < stay:
                at = int32(0)  # most rows stay, so the partner is only looked for now
                for k in range(high - low):
                    at = max(at, int32(k if _cost(fields[k], lengths[k], stiffness) == best else 0))
                b = low + at
                to_a, to_b = table[a], table[b]
                for k in range(slots):
                    field[k] += int32(to_a[k]) - int32(to_b[k])
                first[a], first[b] = False, True
                field[a] -= _RULED_OUT
                field[b] += _RULED_OUT


@exact_helper
def _cost(field: Array, delta: Array, stiffness: Array) -> Array:
    """The field at a partner, plus a share of its δ. Numba widens to 64 bits unless cast back."""
    return int32(field + int32(uint16(uint32(uint32(delta) * uint32(stiffness)) >> uint32(16))))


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
    carried = scratch.carried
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
            moment = scratch.moments[j]
            for i in range(own.size):
                surplus = float32(2 * (marks[i] - dues[i]))
                cell = space.cells[j, uintp(own[i])]
                scratch.excess[j, cell] += surplus
                moment += surplus * space.z_scores[j, cell]
            scratch.moments[j] = moment
