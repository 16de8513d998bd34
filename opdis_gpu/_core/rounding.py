"""Unbiased controlled rounding: every cell of a table goes up or down, and its totals hold.

Values are fixed-point integers, and coins are a generator's raw bits, so that a seed gives one
result on every machine.
"""

from collections.abc import Sequence

import numpy as np

from .arrays import Floats, Ints
from .draws import RandomBits

BITS = 30
ONE = 1 << BITS
MOST_MOVES = 10_000  # of the local search
NEVER = 2**50


def sums(of_cell: Ints, values: Ints, length: int = 0) -> Ints:
    """`np.bincount` with weights, in integers."""
    totals = np.zeros(max(length, int(of_cell.max(initial=-1)) + 1), dtype=np.int64)
    np.add.at(totals, of_cell, values)
    return totals


def fixed_point(values: Floats, blocks: Ints, totals: Ints) -> Ints:
    """In units of 1 / ONE. Each block's values add up to its total, but for floating-point error.

    That error goes to cells with a fraction, and never carries one past a whole number.
    """
    units = np.rint(values * ONE).astype(np.int64)
    short = (totals * ONE - sums(blocks, units, totals.size))[blocks]
    room = np.where(short > 0, -units % ONE, units % ONE)
    order = np.argsort(blocks, kind="stable")
    per_block = sums(blocks, room)
    before = np.empty_like(room)
    before[order] = np.cumsum(room[order]) - room[order]
    before -= (np.cumsum(per_block) - per_block)[blocks]
    units += np.sign(short) * np.clip(np.abs(short) - before, 0, room)
    return np.asarray(units)


def controlled(units: Ints, rows: Ints, columns: Ints, bits: RandomBits) -> Ints:
    """Round cells whose sum is whole, so that each row's and column's total is rounded too.

    One more cell in each row and column makes its total whole. The cells whose lowest bit is set
    are then even in number in every row and column, so they pair up into cycles, and adding and
    subtracting that bit in turn around a cycle changes no total. A coin says which comes first, so
    no cell's expectation changes either. Repeat for each bit of the fraction.
    """
    fractions = units % ONE
    across, down = -sums(rows, fractions) % ONE, -sums(columns, fractions) % ONE
    rows = np.concatenate([rows, np.arange(across.size), np.full(down.size, across.size)])
    columns = np.concatenate([columns, np.full(across.size, down.size), np.arange(down.size)])
    values = np.concatenate([fractions, across, down])
    by_row, by_column = np.argsort(rows, kind="stable"), np.argsort(columns, kind="stable")
    number = np.empty_like(values)
    for bit in range(BITS):
        odd = (values >> bit & 1).astype(bool)
        if not (cells := by_row[odd[by_row]]).size:
            continue
        number[cells] = np.arange(cells.size)  # so that cell i shares a row with cell i ^ 1
        pairs = number[by_column[odd[by_column]]]
        below = np.empty_like(pairs)
        below[pairs] = pairs[np.arange(pairs.size) ^ 1]
        lowest = _lowest_in_cycle(below ^ 1)
        up = (lowest ^ bits.below(2, cells.size // 2)[lowest >> 1]) & 1
        values[cells] += (2 * up - 1) << bit
    return (units >> BITS) + (values[: units.size] >> BITS)


def _lowest_in_cycle(step: Ints) -> Ints:
    lowest = np.arange(step.size)
    while ((further := lowest[step]) < lowest).any():
        lowest, step = np.minimum(lowest, further), step[step]
    return lowest


def mended(
    units: Ints,
    rounded: Ints,
    blocks: Ints,
    margins: Sequence[tuple[Ints, Ints, Ints]],
    bits: RandomBits,
    patience: int = 300,
) -> Ints:
    """Round some cells the other way, in pairs within a block, to bring more totals in bounds.

    A margin has each cell's level, and each level's lowest and highest total. No exact method
    exists for over two margins, so this is a local search, which ends after `patience` tries with
    no gain. A total that is left at 0 against its bounds weighs most.
    """
    free = np.flatnonzero(units % ONE)
    starts = np.cumsum([0, *(low.size for _, low, _ in margins)])
    levels = np.array(
        [of[free] + start for (of, _, _), start in zip(margins, starts, strict=False)]
    )
    low, high = (np.concatenate([margin[side] for margin in margins]) for side in (1, 2))
    totals = np.concatenate([sums(of, rounded) for of, _, _ in margins])
    up, blocks = rounded[free] > units[free] >> BITS, blocks[free]

    def cost(totals: Ints) -> Ints:
        outside = totals - np.clip(totals, low, high)
        return np.asarray(outside**2 + 1000 * ((totals == 0) & (low > 0)))

    by_level = np.argsort(levels, axis=None, kind="stable") % max(1, free.size)
    members = np.split(by_level, np.cumsum(np.bincount(levels.ravel(), minlength=low.size))[:-1])
    idle = 0
    for _ in range(MOST_MOVES):
        now = cost(totals)
        if idle == patience or not (wrong := np.flatnonzero(now)).size:
            break
        idle += 1
        level = bits.one_of(wrong)
        over = bool(totals[level] > high[level])
        if not (inside := members[level][up[members[level]] == over]).size:
            continue
        a, sign = bits.one_of(inside), -1 if over else 1
        own, other = cost(totals + sign) - now, cost(totals - sign) - now
        other[levels[:, a]] = -own[levels[:, a]]  # a level that both cells share does not change
        other[level] = NEVER
        near = [members[shared] for shared in levels[:, a] if shared != level]
        tried = np.concatenate([*near, bits.below(free.size, min(free.size, 256))])
        if tried.size > free.size:  # with many margins, most cells are listed many times
            changes = other[levels].sum(axis=0)[tried]
        else:
            changes = other[levels[:, tried]].sum(axis=0)
        changes += own[levels[:, a]].sum()
        changes[(up[tried] == over) | (blocks[tried] != blocks[a])] = NEVER
        if (change := changes.min()) > 0:
            continue
        b = bits.one_of(tried[changes == change])
        up[a], up[b] = up[b], up[a]
        totals[levels[:, a]] += sign
        totals[levels[:, b]] -= sign
        if change < 0:
            idle = 0
    result: Ints = units >> BITS
    result[free] += up
    return result
