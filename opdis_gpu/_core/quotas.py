"""How many rows each class gives to the sample."""

import heapq

import numpy as np

from .arrays import Ints


def allocate(counts: Ints, size: int, min_per_class: int | None, kept: Ints | int = 0) -> Ints:
    """Share `size` rows among classes in proportion, but for the minimum and their `kept` rows."""
    quotas = _largest_remainder(counts, size)
    minimum = 1 if min_per_class is None else min(min_per_class, int(counts.max()))
    floors = np.maximum(np.minimum(counts, minimum), kept)
    if floors.sum() > size:
        raise ValueError(
            f"A sample of {size:,} cannot give each of {counts.size:,} classes "
            f"{minimum:,} row{'s' * (minimum > 1)}{' beside the kept rows' * bool(np.any(kept))}. "
            f"Raise the size to {floors.sum():,}, "
            "or pass min_per_class=0 to let rare classes drop out."
        )
    moved = int(np.maximum(floors - np.maximum(quotas, kept), 0).sum())
    if min_per_class is None and moved > max(2, size / 20):
        raise ValueError(
            f"{moved:,} of the {counts.size:,} classes are too rare to earn a row in a sample of "
            f"{size:,}, and giving each one would distort the class proportions. Pass "
            "min_per_class=0 to keep the proportions and lose those classes, or "
            "min_per_class=1 to keep every class."
        )
    return _take_back(np.maximum(quotas, floors), floors, counts, size)


def _largest_remainder(counts: Ints, size: int) -> Ints:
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
