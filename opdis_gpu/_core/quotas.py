"""How many rows each class gives to the sample."""

import heapq
from collections.abc import Sequence

import numpy as np

from .arrays import Floats, Ints
from .draws import RandomBits
from .messages import option
from .rounding import ONE, controlled, fixed_point, mended, sums

FITTING_ROUNDS, MOST_TRADES = 100, 2000
TOLERANCE = 1e-7  # of a row


def allocate(counts: Ints, size: int, min_per_class: int | None, kept: Ints | int = 0) -> Ints:
    """Share `size` rows among classes in proportion, but for the minimum and their `kept` rows."""
    quotas = largest_remainder(counts, size)
    floors = _floors(counts, size, 1 if min_per_class is None else min_per_class, kept)
    moved = int(np.maximum(floors - np.maximum(quotas, kept), 0).sum())
    if min_per_class is None and moved > max(2, size / 20):
        raise ValueError(
            f"{moved:,} of the {counts.size:,} classes are too rare to earn a row in a sample of "
            f"{size:,}, and giving each one would distort the class proportions. Pass "
            f"{option('min_per_class', 0)} to keep the proportions and lose those classes, or "
            f"{option('min_per_class', 1)} to keep every class."
        )
    return _take_back(np.maximum(quotas, floors), floors, counts, size)


def _floors(counts: Ints, size: int, minimum: int, kept: Ints | int) -> Ints:
    minimum = min(minimum, int(counts.max()))
    floors: Ints = np.maximum(np.minimum(counts, minimum), kept)
    if floors.sum() > size:
        rows = "1 row" if minimum == 1 else f"{minimum:,} rows"
        if np.any(kept):
            rows += " beside the kept rows"
        raise ValueError(
            f"A sample of {size:,} cannot give each of {counts.size:,} classes {rows}. "
            f"Raise the size to {floors.sum():,}, "
            f"or pass {option('min_per_class', 0)} to let rare classes drop out."
        )
    return floors


def allocate_crossed(
    counts: Ints,
    levels: Sequence[Ints],
    size: int | Ints,
    min_per_class: int | None,
    kept: Ints,
    seed: int,
    files: Ints | None = None,
) -> Ints:
    """Share rows among crossed classes, so that each label's and each file's total is right too.

    `levels` has each cell's label in each class column, and `files` its file, as numbers. `size`
    is one total, or each file's. The default minimum holds for labels, and a given one for cells.
    """
    sizes = np.atleast_1d(size)
    blocks = files if files is not None and np.ndim(size) else np.zeros_like(counts)
    exact = counts * sizes[blocks] / sums(blocks, counts)[blocks]
    floors = kept.copy()
    if min_per_class:
        for block in np.unique(blocks).tolist():
            own = blocks == block
            floors[own] = _floors(counts[own], int(sizes[block]), min_per_class, kept[own])
    # The first two are rounded exactly, and the last is fitted last.
    factors = sorted(
        ((np.unique(of, return_inverse=True)[1], min_per_class is None) for of in levels),
        key=lambda factor: -int(factor[0].max()),
    )
    if files is not None:
        factors.insert(0, (np.unique(files, return_inverse=True)[1], False))

    targets, margins = [], []
    for of_cell, protected in factors:
        due, least = np.bincount(of_cell, exact).astype(np.float64), sums(of_cell, floors)
        if protected:
            _check_rare(due, least, int(sizes.sum()))
            least = np.maximum(least, 1)
        target = _raised(due, least)
        low = np.maximum(least, np.floor(np.minimum(due, target) + TOLERANCE).astype(np.int64))
        high = np.ceil(np.maximum(due, target) - TOLERANCE).astype(np.int64)
        targets.append((of_cell, target))
        margins.append((of_cell, low, high))

    fitted = _fitted(exact, floors, counts, [*targets, (blocks, sizes.astype(np.float64))])
    units, bits = fixed_point(fitted, blocks, sizes), RandomBits(seed, "quotas")
    rows, columns = [*(of_cell for of_cell, _ in factors), blocks][:2]
    quotas = mended(units, controlled(units, rows, columns, bits), blocks, margins, bits)
    if not all(sums(of_cell, quotas).all() for of_cell, protected in factors if protected):
        raise _too_rare(int(sizes.sum()))
    return quotas


def allocate_parts(
    counts: Ints, levels: Sequence[Ints], sizes: Ints, seed: int, shares: Floats
) -> Ints:
    """Divide each class's rows among parts of these sizes. The result is (classes, parts).

    `shares` are what was asked for, and `sizes` those rounded to rows. A label's rows in a part are
    within one of what is due by either, where a local search can get them there.
    """
    of_class, of_part = np.divmod(np.arange(counts.size * sizes.size), sizes.size)
    exact = np.outer(counts, sizes) / counts.sum()
    units, bits = fixed_point(exact.ravel(), of_class, counts), RandomBits(seed, "parts")
    quotas = controlled(units, of_class, of_part, bits).reshape(exact.shape)
    # The fixed point's error can, very rarely, put a part one row out.
    while (excess := quotas.sum(axis=0) - sizes).any():
        a, b = excess.argmax(), excess.argmin()
        c = (
            np.where(quotas[:, a], quotas[:, a] - exact[:, a], -2) + exact[:, b] - quotas[:, b]
        ).argmax()
        quotas[c, [a, b]] += -1, 1
    if levels:
        _even_out(quotas, np.outer(counts, shares), exact, levels, bits)
    return quotas


def _even_out(
    quotas: Ints, exact: Floats, by_size: Floats, levels: Sequence[Ints], bits: RandomBits
) -> None:
    """Trade rows between two parts at a time, until each label's counts are right."""
    starts = np.cumsum([int(of.max()) + 1 for of in levels])[:-1]

    def by_label(part: Floats | Ints) -> Floats:
        return np.concatenate([np.bincount(of, part) for of in levels])

    due, other, totals = (np.array([*map(by_label, each.T)]) for each in (exact, by_size, quotas))
    low = np.floor(np.maximum(due, other) + TOLERANCE)
    high = np.ceil(np.minimum(due, other) - TOLERANCE)
    one_block = np.zeros(len(quotas), np.int64)
    for _ in range(min(MOST_TRADES, 30 * len(due))):
        outside = totals - np.clip(totals, low, high)
        if not outside.any():
            return
        a, label = divmod(bits.one_of(np.flatnonzero(outside)), due.shape[1])
        b = bits.one_of(np.flatnonzero((totals - due)[:, label] * outside[a, label] < 0))
        both = totals[a] + totals[b]
        ends = np.maximum(low[a], both - high[b]), np.minimum(high[a], both - low[b])
        lows, highs = (np.split(end, starts) for end in np.sort(ends, axis=0).astype(np.int64))
        errors = quotas[:, [a, b]] - exact[:, [a, b]]
        free = errors[:, 0] * errors[:, 1] < 0  # rounded up in one, and down in the other
        units = quotas[:, a] * ONE - free * np.sign(errors[:, 0]).astype(np.int64)
        margins = list(zip(levels, lows, highs, strict=True))
        change = mended(units, quotas[:, a], one_block, margins, bits, patience=20) - quotas[:, a]
        quotas[:, a] += change
        quotas[:, b] -= change
        totals[a], totals[b] = by_label(quotas[:, a]), by_label(quotas[:, b])


def _check_rare(due: Floats, kept: Ints, size: int) -> None:
    moved = np.maximum(1 - due[kept == 0], 0).sum()
    if np.maximum(kept, 1).sum() > size or moved > max(2, size / 20):
        raise _too_rare(size)


def _too_rare(size: int) -> ValueError:
    return ValueError(
        f"Too many labels are too rare to earn a row in a sample of {size:,}, and giving each one "
        f"would distort the class proportions. Raise the size, or pass "
        f"{option('min_per_class', 0)} to keep the proportions and lose some of those labels."
    )


def _raised(due: Floats, least: Ints) -> Floats:
    """What the minimum costs comes first out of fractions, which leaves totals within one row."""
    target: Floats = np.maximum(due, least)
    everything = np.zeros_like(least)
    total = np.cumsum(due)[-1:]
    for low in np.floor(target), least:
        target = _shifted(target, low, target, everything, total)
    return target


def _shifted(
    values: Floats, low: Floats | Ints, high: Floats | Ints, of_cell: Ints, totals: Floats
) -> Floats:
    """As near each level's total as the bounds allow. Cells move in proportion to their room."""
    short = totals - np.bincount(of_cell, values, totals.size)
    room = np.where(short[of_cell] > 0, high - values, values - low)
    available = np.maximum(np.bincount(of_cell, room, totals.size), np.abs(short))
    share = np.divide(short, available, out=np.zeros_like(short), where=available > 0)
    return np.asarray(np.clip(values + room * share[of_cell], low, high))


def _fitted(exact: Floats, low: Ints, high: Ints, margins: list[tuple[Ints, Floats]]) -> Floats:
    """Iterative proportional fitting within bounds. The last margin is always met."""
    values: Floats = np.maximum(exact, low)
    for _ in range(FITTING_ROUNDS):
        before = values
        for of_cell, totals in margins:
            values = _shifted(values, low, high, of_cell, totals)
        if np.abs(values - before).max() < 1e-10:
            break
    return values


def filled(shares: Floats, limits: Ints, total: int) -> Floats:
    """Divide `total` in proportion to `shares`, but with none above its limit."""
    full = limits == 0
    while not full.all():
        due = shares * ((total - limits[full].sum()) / np.cumsum(shares[~full])[-1])
        if not (over := ~full & (due > limits)).any():
            return np.where(full, limits, due)
        full |= over
    return limits.astype(np.float64)


def largest_remainder(counts: Ints, size: int) -> Ints:
    quotas: Ints
    quotas, remainders = np.divmod(counts * size, counts.sum())
    # The sort is stable, so the earlier of two equal classes comes first.
    quotas[np.lexsort((-counts, -remainders))[: size - quotas.sum()]] += 1
    return quotas


def _take_back(quotas: Ints, floors: Ints, counts: Ints, size: int) -> Ints:
    """Remove the excess from the classes furthest above their share: smaller, then later, first."""
    total = int(counts.sum())

    def entry(c: int) -> tuple[int, int, int]:
        return int(counts[c]) * size - int(quotas[c]) * total, int(counts[c]), -c

    donors = sorted(entry(c) for c in np.flatnonzero(quotas > floors).tolist())
    for _ in range(quotas.sum() - size):
        c = -heapq.heappop(donors)[2]
        quotas[c] -= 1
        if quotas[c] > floors[c]:
            heapq.heappush(donors, entry(c))
    return quotas
