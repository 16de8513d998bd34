"""Which rows refinement considers, dealt into hands that are improved one at a time.

Each hand is a small copy of the whole problem, with a like share of every stratum. Rows are only
ever compared within a hand, which keeps the work linear in the sample's size.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Ints
from .._core.draws import GOLDEN, Strata, mix


@dataclass(frozen=True)
class Hand:
    """`sampled` and `spare` are positions in the pool, by stratum. Swaps exchange their entries."""

    sampled: Ints
    spare: Ints
    stands_for: Ints  # rows of the data, at random


def deal(
    strata: Strata, mask: NDArray[np.bool_], seed: int, hands: int, pool_size: int, most: int
) -> tuple[Ints, list[Hand]]:
    """The pool's rows, about `pool_size` of them, and hands that stand for `most` rows at most."""
    key = np.random.SeedSequence(seed).generate_state(3, np.uint64)[2]
    # The hash is one-to-one, so no sorting algorithm has a tie to break.
    shuffled = np.argsort(mix(np.arange(strata.n_rows, dtype=np.uint64) * GOLDEN + key))
    groups = (2 * strata.of_row + ~mask).astype(np.min_scalar_type(2 * strata.counts.size))
    order = shuffled[np.argsort(groups[shuffled], kind="stable")]  # in each, sampled rows first
    counts, quotas = strata.counts, strata.quotas
    number = np.arange(strata.n_rows) - np.repeat(np.cumsum(counts) - counts, counts)
    quota = np.repeat(quotas, counts)
    # A row joins the hand of one of its stratum's sampled rows, whose place it can then take.
    partner = np.where(quota > 0, number % np.maximum(quota, 1), number)
    hand_of = np.empty(strata.n_rows, dtype=np.min_scalar_type(hands))
    hand_of[order] = (np.repeat(np.cumsum(quotas) - quotas, counts) + partner) % hands
    movable = max(1, int(quotas[quotas < counts].sum()))
    rows = order[number < quota * max(2, -(-pool_size // movable))]
    rows = rows[np.argsort(hand_of[rows], kind="stable")]

    def by_hand(values: Ints, rows: Ints) -> list[Ints]:
        return np.split(values, np.cumsum(np.bincount(hand_of[rows], minlength=hands))[:-1])

    data = shuffled[np.argsort(hand_of[shuffled], kind="stable")]
    pairs = zip(by_hand(np.arange(rows.size), rows), by_hand(data, data), strict=True)
    return rows, [
        Hand(pooled[mask[rows[pooled]]], pooled[~mask[rows[pooled]]], own[:most])
        for pooled, own in pairs
    ]
