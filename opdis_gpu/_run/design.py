"""How a sample was drawn, and from that, how far a mean of its rows may be from the table's.

Halving leaves an error in whatever it could not match. To learn how much that is for some values,
the sample itself is halved in the same way, many times, and the halves' means are compared. This is
balanced repeated replication. Fewer rows are harder to match, so it errs on the wide side.
"""

from functools import cached_property
from typing import Any

import numpy as np

from .._core.arrays import Floats, Ints, rows_by_class
from .._core.draws import RandomBits
from .._core.machine import Workers
from .._core.messages import unwatched
from .._table import InMemoryTable, View, picks_of
from .._table.classes import classes_from
from .selection import Selection

HALVINGS, FEWEST_HALVINGS = 40, 4  # of all blocks together, and of each target
LARGEST_BLOCK, SMALLEST_BLOCK = 2048, 16  # in units; any fewer count as a plain draw
FEW_LEFT_OUT = 0.02  # so do rows that leave out less than this share, whose blocks would be many
UNMATCHED = 0.01  # the share of a plain draw's variance that a presample may add


class Design:
    """What is known of the sampled rows, and of no others. The arrays have an entry for each.

    A unit is a group, or else a row. A stratum has one class and one weight. The rows of a target
    were matched together.
    """

    def __init__(self, selection: Selection, weights: Floats, mode: str | None) -> None:
        subsets, compared, groups = selection.subsets, selection.compared, selection.group_of_row
        rows = np.sort(np.hstack([np.arange(compared.n_rows)[s.among][s.rows] for s in subsets]))
        columns = sorted({j for subset in subsets for j in subset.columns if mode})
        picks, classes = picks_of(compared), selection.class_of_row[rows]
        self.table = InMemoryTable(View(compared.subset(rows), [picks[j] for j in columns]))
        self.weights, self.mode, self.grouped = weights, mode, groups is not None
        self.seed, self.threads = selection.seed, selection.threads
        self.unit = _numbered(rows if groups is None else groups[rows])
        self.stratum = _numbered(classes * rows.size + _numbered(weights))
        self.target = classes * (len(subsets) > 1)
        if subsets[0].weights is not None:  # rare regions are matched in bands of like weight
            self.target = np.frexp(weights)[1]
        # The share of a row's stratum that its unit holds, or 0 if that is all.
        cell = _numbered(self.unit * rows.size + self.stratum)
        self.leverage = np.bincount(cell)[cell] / np.bincount(self.stratum)[self.stratum] % 1
        self.mixed = cell.max() > self.unit.max()  # whether a group has rows of several classes

    def variances(self, terms: Floats) -> tuple[Any, Any, Any]:
        """Estimate the variance of the sum of `terms`, which are weighted and add up to 0.

        Also returns the variance that a plain draw would have had, and the degrees of freedom that
        the number of halvings allows.
        """
        # A stratum with one unit shows no spread of its own, so it is held against the whole.
        means = np.bincount(self.stratum, terms) / np.bincount(self.stratum)
        terms = (terms - (self.leverage > 0) * means[self.stratum]) * np.sqrt(1 - 1 / self.weights)
        unmatched, variance, noise = np.ones(terms.size), 0.0, 0.0
        for rows, share, signs in self._halvings:
            unmatched[rows] = share
            own = (1 - share) * np.mean((signs @ terms[rows]) ** 2)
            variance, noise = variance + own, noise + own**2 / len(signs)
        plain, usual = (
            np.sum(np.bincount(self.unit, terms * np.sqrt(share / (1 - self.leverage))) ** 2)
            for share in (unmatched, 1)
        )
        # Halves can agree exactly, while the sample is still half a row from what it was due.
        variance += plain + np.max(terms**2 * (1 - unmatched)) / 4
        return variance, usual, variance**2 / noise if noise else np.inf

    @cached_property
    def _halvings(self) -> list[tuple[Ints, float, Any]]:
        """Halve blocks of rows many times.

        Each block has its rows, the share of a plain draw's variance that came before any halving,
        and for each halving a line with every row's half, as 1 or −1.
        """
        if not self.mode:
            return []
        from .._refine.halving import pool_sizes

        bits, found = RandomBits(self.seed, "replicates"), []
        spread = self.weights * (self.weights - 1)
        for rows in rows_by_class(self.target, np.bincount(self.target)):
            rows = rows[spread[rows] > 0]
            units, strata = _numbered(self.unit[rows]), _numbered(self.stratum[rows])
            n_units, total = units.max(initial=-1) + 1, self.weights[rows].sum()
            left_out = total / max(1, rows.size) - 1  # for each sampled row
            # A sample of most rows is matched only as well as the few that it leaves out.
            size = round(min(n_units, n_units * left_out, LARGEST_BLOCK))
            if size < SMALLEST_BLOCK or left_out < FEW_LEFT_OUT:
                continue
            quotas, sizes = np.bincount(strata), np.bincount(strata, self.weights[rows])
            pool = pool_sizes(sizes, quotas, len(self.table.names)).sum()
            share = min(1, UNMATCHED + (total / pool - 1) / left_out)
            if not self.grouped:  # rows go to blocks in runs, so that small strata stay together
                units = _numbered(strata * rows.size + bits.order(rows.size)) // min(16, size // 8)
            block = units % (n_blocks := -(-n_units // size))
            fewest = max(2, FEWEST_HALVINGS // n_blocks)
            for own in (rows[at] for at in rows_by_class(block, np.bincount(block))):
                count = max(fewest, round(HALVINGS * spread[own].sum() / spread.sum()))
                found.append((own, share, 2 * np.array(self._halves(own, count, bits), "i1") - 1))
        return found

    def _halves(self, rows: Ints, count: int, bits: RandomBits) -> list[Ints]:
        """Give each row's half, for `count` halvings of single rows or of whole groups."""
        from .._refine.groups.sets import divide_groups
        from .._refine.groups.vectors import GroupCounts
        from .._refine.halving import parts_of

        table, strata = InMemoryTable(self.table.subset(rows)), _numbered(self.stratum[rows])
        if self.grouped:
            units = _numbered(self.unit[rows])
            groups = GroupCounts(table, classes_from(strata, rows.size), units, self.mode, bits)
            cuts = np.full((groups.sizes.size, 1), 0.5)
            due = np.tile(groups.tally_of(cuts[units, 0]), (2, 1))
            return [divide_groups(groups, cuts, due, bits, unwatched)[units] for _ in range(count)]
        counts = np.add.outer(np.bincount(strata), [0, 1]) // 2
        with Workers(self.threads) as workers:
            return workers.map(
                lambda seed: parts_of(table, strata, counts, mode=self.mode, seed=seed, threads=1),
                bits.below(2**53, count).tolist(),
            )


def _numbered(keys: Any) -> Ints:
    return np.unique(keys, return_inverse=True)[1]
