"""The compiled loops that count groups' rows and move groups between parts."""

from typing import Any

from numpy.typing import NDArray

from ..._core.arrays import Floats, Ints
from ..._core.jit import exact_helper, exact_kernel


@exact_kernel
def count(
    rows: Ints, starts: Ints, groups: Ints, codes: NDArray[Any], offsets: Ints, out: Floats
) -> None:
    """Add to `out[i]` a histogram of each column of `codes`, over the rows of `groups[i]`."""
    for i in range(groups.size):
        for at in range(starts[groups[i]], starts[groups[i] + 1]):
            for j in range(codes.shape[1]):
                out[i, offsets[j] + codes[rows[at], j]] += 1


@exact_kernel
def sweep(gram: Floats, pull: Floats, part: Ints, charged: float, own: Floats) -> int:
    """Give each group its best move or swap, if that lowers the sum of the parts' squared errors.

    `gram` has the products of the groups' vectors, and `pull[k, g]` that of part k's error and
    group g. A swap is `charged` only a share of its own square, which lets it climb a little.
    `own` is scratch. Returns how many groups moved.
    """
    n, moved = part.size, 0
    for g in range(n):
        own[g] = charged * gram[g, g] - pull[part[g], g]
    for g in range(n):
        a = part[g]
        best, to, other = -1e-9 * gram[g, g], -1, -1
        for b in range(pull.shape[0]):
            change = pull[b, g] - pull[a, g] + gram[g, g]
            if b != a and change < best:
                best, to = change, b
        for h in range(n):
            change = own[g] + own[h] + pull[a, h] + pull[part[h], g] - 2 * charged * gram[g, h]
            if change < best and part[h] != a:
                best, to, other = change, part[h], h
        if to < 0:
            continue
        moved += 1
        part[g] = to
        if other >= 0:
            part[other] = a
        for h in range(n):
            step = gram[g, h] - gram[other, h] if other >= 0 else gram[g, h]
            pull[a, h] -= step
            pull[to, h] += step
            own[h] = charged * gram[h, h] - pull[part[h], h]
    return moved


@exact_kernel
def add_rows(rows: Floats, part: Ints, out: Floats) -> None:
    for g in range(part.size):
        for h in range(rows.shape[1]):
            out[part[g], h] += rows[g, h]


@exact_helper
def _change(gram: Floats, pull: Floats, weights: Floats, g: int, h: int, a: int, b: int) -> float:
    square = gram[g, g] + gram[h, h] - 2 * gram[g, h]
    first, second = square + 2 * (pull[a, h] - pull[a, g]), square + 2 * (pull[b, g] - pull[b, h])
    return float(weights[a] * first + weights[b] * second)


@exact_kernel
def best_swap(
    grams: Floats,
    pulls: Floats,
    weights: Floats,
    part: Ints,
    allowed: NDArray[Any],
    members: Ints,
    tally_weight: float,
) -> tuple[int, int]:
    """Of the swaps that bring the tallies closer, the best for them and the columns; or -1.

    `grams` and `pulls` are as for `sweep`, first of the tallies and then of the columns.
    The last groups are empty ones, one for each part. A swap that fills an empty part comes first,
    and none may empty one.
    """
    real = part.size - members.size
    best, found, filling = 1e300, (-1, -1), False
    for g in range(real):
        a = part[g]
        for h in range(g + 1, part.size):
            b = part[h]
            if a == b or not (allowed[g, b] and allowed[h, a]) or (h >= real and members[a] == 1):
                continue
            change = _change(grams[0], pulls[0], weights, g, h, a, b)
            fills = members[b] == 0
            if fills or (change < -1e-3 * (weights[a] + weights[b]) and not filling):
                cost = tally_weight * change + _change(grams[1], pulls[1], weights, g, h, a, b)
                if cost < best or (fills and not filling):
                    best, found, filling = cost, (g, h), fills
    return found
