"""A selection's distances from the data, beside those of plain random samples.

The random samples share nothing with the selection but its size: no quotas, floors or kept rows.
They are drawn from the rows that it stands for, and they take whole groups if it had to. If rows
have weights, they are drawn by those; and beside a reference, they are the data's.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from typing import NamedTuple, TypeAlias

import numpy as np

from .._core.arrays import Floats, Ints, to_host
from .._core.draws import Draws, Strata
from .._core.machine import Workers
from .._core.statistics import STATISTICS
from .._run import scoring
from .._run.selection import Selection, Subset
from .._table import Kind, Table
from .distances import NO_ROW, Binned, SampleRows, binned, distances

FEWEST, MOST = 5, 51  # random samples
# Between those, they hold this share of the table's cells, or this many if that is more.
SHARE, CELLS = 1 / 10, 40_000
SCORED_COLUMNS = 3
ALL = slice(None)
Which: TypeAlias = int | slice  # one subset or column, or ALL
Scorer: TypeAlias = tuple[str, bool]  # a statistic's name, and whether it is standardized


class Measure(NamedTuple):
    """A distance from the data: the subset's, and the median over plain random samples."""

    subset: float
    random: float

    @classmethod
    def of(cls, line: Floats) -> "Measure":
        """From the subset's distance, followed by those of an odd number of random samples."""
        own, *others = line.tolist()
        return cls(own, sorted(others)[len(others) // 2])


def random_rows(measure: Measure, power: int, size: int, rows: int) -> float | None:
    """How many random rows would be as close as a subset of `size` of the `rows`, if that is known.

    The squared error of k rows, drawn without replacement, is proportional to 1/k − 1/rows.
    `power` is 1 for a measure that is such a square already, like A², and 2 for a gap.
    """
    if size >= rows or not measure.random or math.inf in measure:
        return None
    return 1 / (1 / rows + (measure.subset / measure.random) ** power * (1 / size - 1 / rows))


@dataclass(frozen=True, eq=False)
class Accuracy:
    """The A² and the gap of each subset and column that could be measured.

    The methods count subsets and columns by their places in these lists.
    """

    subsets: list[Hashable]  # their labels
    sizes: list[tuple[int, int]]  # each one's rows, and the rows that it stands for
    columns: list[int]  # positions in the compared table
    names: list[Hashable]
    labelled: list[bool]  # whether each column holds categories
    # Shape (2, subsets, columns, samples): A² and the gap, of the subset and then of each random
    # sample. NaN where a subset does not compare a column.
    distances: Floats
    random_score: float | None = None  # by the result's statistic
    foreign: bool = False  # measured against a reference, which random rows never approach

    @cached_property
    def places(self) -> dict[Hashable, int]:
        """Each subset's place, by its label."""
        return {label: s for s, label in enumerate(self.subsets)}

    def lines(self, subset: Which = ALL, column: Which = ALL) -> Floats:
        """Shape (2, samples): each sample's largest A² and gap among those subsets and columns."""
        some = self.distances[:, subset, column]
        return np.asarray(np.fmax.reduce(some.reshape(2, -1, some.shape[-1]), axis=1))

    def worst(self, subset: Which = ALL, column: Which = ALL) -> list[Measure]:
        """The largest A², and the largest gap."""
        return [*map(Measure.of, self.lines(subset, column))]

    def worst_subsets(self, column: Which = ALL) -> list[int]:
        """The subsets by falling gap, in one column or in their worst."""
        return _by_falling(self.distances[1, :, column, 0].T)

    def worst_columns(self, subset: Which = ALL) -> list[int]:
        """The columns by falling gap, in one subset or in their worst."""
        return _by_falling(self.distances[1, subset, :, 0])

    def worth(self, subset: int) -> float | None:
        """How many random rows would be as close: by the worst A² or gap, whichever gives fewer."""
        ad, gap = self.worst(subset)
        by_ad, by_gap = (random_rows(*each, *self.sizes[subset]) for each in [(ad, 1), (gap, 2)])
        return None if self.foreign else by_ad and by_gap and min(by_ad, by_gap)


def _by_falling(lines: Floats) -> list[int]:
    """Order positions by their largest value in any line, and leave out those that have none."""
    largest = np.fmax.reduce(np.atleast_2d(lines))
    return [*map(int, np.argsort(-largest, kind="stable")[: np.sum(largest >= 0)])]


def measure(
    table: Table,
    columns: Sequence[int],
    sizes: dict[Hashable, tuple[int, int]],
    samples: SampleRows,
    threads: int = 1,
    cut: Callable[[int], Binned] | None = None,
) -> Accuracy | None:
    """Measure the samples in some columns. Returns None if none of those varies.

    `sizes` are as in `Accuracy`, by label. `cut` gives a column's cells, if they are not those of
    the table's own values.
    """

    def of_column(j: int) -> Floats:
        cells = cut(j) if cut else binned(to_host(table.column(j)), samples)
        return distances(cells, samples, table.kind(j) is Kind.CATEGORY)

    table.expect(columns)
    with Workers(threads) as workers:
        found = np.stack(workers.for_columns_of(table.n_rows).map(of_column, columns), axis=2)
    known = ~np.isnan(found[0, :, :, 0])
    some, varying = np.max(known, axis=1), np.max(known, axis=0)
    if not (columns := [*compress(columns, varying)]):
        return None
    return Accuracy(
        subsets=[*compress(sizes, some)],
        sizes=[*compress(sizes.values(), some)],
        columns=columns,
        names=[table.names[j] for j in columns],
        labelled=[table.kind(j) is Kind.CATEGORY for j in columns],
        distances=found[:, some][:, :, varying],
    )


def accuracy_of(selection: Selection, scorer: Scorer | None = None) -> Accuracy | None:
    """Measure a selection. Returns None if it took every row, or if no column varies.

    Given a `scorer`, the random samples also get a score by its statistic.
    """
    subsets = [s for s in selection.subsets if s.columns]
    if selection.mass is None:
        subsets = [s for s in subsets if s.rows.size < _rows(selection, s)]
    if not subsets:
        return None
    columns = sorted({j for subset in subsets for j in subset.columns})
    samples = _beside_random(selection, subsets)
    cut: Callable[[int], Binned] | None = None
    if selection.mass is not None:
        cut = partial(_by_mass, selection, subsets, samples)
    elif selection.population:
        from .scan import scanned  # which loads Numba

        cut = scanned(selection, subsets, columns, samples)
    sizes = {subset.label: (subset.rows.size, _rows(selection, subset)) for subset in subsets}
    accuracy = measure(selection.compared, columns, sizes, samples, selection.threads, cut)
    if accuracy and selection.n_reference:
        accuracy = replace(accuracy, foreign=True)
    if accuracy is None or scorer is None:
        return accuracy

    # Scores depend on a class's size, so take the class whose score is the result's.
    pairs = zip(subsets, samples.split(samples.rows[1:]), strict=True)
    subset, randoms = max(pairs, key=lambda pair: np.asarray(pair[0].distances).max())
    if scorer[0] == "ad" and not (selection.population or subsets[1:]):
        # It ranks samples and columns nearly as the textbook's A² does, and that is known.
        ad = accuracy.distances[0, 0, :, 1:]
        middle = _by_falling(ad)[len(randoms) // 2]
        worst = [accuracy.columns[i] for i in _by_falling(ad[:, middle])[:SCORED_COLUMNS]]
        subset, randoms = replace(subset, columns=worst), randoms[[middle]]
    randoms = randoms[: max(3, 20 * CELLS // (sizes[subset.label][1] * len(subset.columns))) | 1]
    if not isinstance(subset.among, slice):
        randoms = subset.among.searchsorted(randoms)
    scores = _scores(selection, subset, randoms, scorer)
    return replace(accuracy, random_score=float(np.median(scores)))


def _rows(selection: Selection, subset: Subset) -> int:
    """How many rows of the whole table a subset stands for."""
    whole, among = selection.population, subset.among
    if isinstance(among, slice):
        return whole.n_rows if whole else selection.n_candidates
    if whole:
        return int(whole.counts[selection.class_of_row[among[0]]])
    return int(among.searchsorted(selection.n_candidates))


def _by_mass(selection: Selection, subsets: list[Subset], samples: SampleRows, j: int) -> Binned:
    """Cut a column into cells that count its rows by their mass, in whole numbers."""
    column, cells = to_host(selection.compared.column(j)), []
    counts: list[Ints] = []
    assert selection.mass is not None
    for subset, rows in zip(subsets, samples.split(samples.rows), strict=True):
        values, mass = column[subset.among], selection.mass[subset.among]
        counted = (mass > 0) & ~np.isnan(values)
        distinct, cell = np.unique(np.append(values[counted], column[rows]), return_inverse=True)
        n, present = np.count_nonzero(counted), np.count_nonzero(~np.isnan(distinct))
        own = np.bincount(cell[:n], mass[counted] / mass.sum() * 2**36, present + 1).round()
        cells.append(cell[n:].reshape(rows.shape) + sum(map(len, counts)) + 1)
        # A trace in a cell of its own, so that a constant reference is measured too.
        counts.append(np.append(n > 0 and present > 1, own).astype(np.int64))
    return Binned(np.hstack(counts), np.cumsum([*map(len, counts)]) - 1, np.hstack(cells))


def _scores(selection: Selection, subset: Subset, rows: Ints, scorer: Scorer) -> Floats:
    """Score some samples of the rows that a subset stands for."""
    table, (name, standardize) = scoring.rows_of(selection.compared, subset.among), scorer
    how = STATISTICS[name], standardize, selection.threads
    mass = None if selection.mass is None else selection.mass[subset.among]
    return np.asarray(scoring.distances(table, subset.columns, rows, *how, mass=mass).max(axis=1))


def _beside_random(selection: Selection, subsets: list[Subset]) -> SampleRows:
    """Draw the random samples. Their odd number follows from the shape, so a summary repeats."""
    table, groups, first = selection.compared, selection.group_of_row, subsets[0]
    everything, sizes = np.arange(table.n_rows), np.array([each.rows.size for each in subsets])
    cells = max(SHARE * table.n_rows * min(1, 2 * table.filled), CELLS / len(first.columns))
    count = min(max(int(cells / sizes.sum()), FEWEST), MOST) | 1
    lines = [[everything[subset.among][subset.rows] for subset in subsets]]
    by_class, rng = not isinstance(first.among, slice), np.random.default_rng(selection.seed)
    if selection.mass is not None:
        chances = 1 - selection.mass if selection.n_reference else selection.mass
        drawn = []
        for subset in subsets:
            own, shape = chances[subset.among], (count, subset.rows.size)
            drawn.append(rng.choice(everything[subset.among], shape, p=own / own.sum()))
        return SampleRows(np.vstack([np.hstack(lines[0]), np.hstack(drawn)]), sizes)
    if by_class or (groups is None and not subsets[1:]):
        of_row = np.full(table.n_rows, len(subsets))
        for s, subset in enumerate(subsets):
            of_row[subset.among] = s
        randoms = stratified(of_row, np.append(sizes, 0), count, selection.seed)
        rows = np.vstack([np.hstack(lines[0]), randoms])
        return SampleRows(rows, sizes, first.weights, of_row if by_class else None)
    lines += [division(everything if groups is None else groups, sizes, rng) for _ in range(count)]
    widths = np.max([[*map(len, line)] for line in lines], axis=0)
    samples = SampleRows(np.full((count + 1, widths.sum()), NO_ROW), widths)
    for padded, line in zip(samples.rows, lines, strict=True):
        for own, rows in zip(samples.split(padded), line, strict=True):
            own[: rows.size] = rows
    return samples


def stratified(of_row: Ints, quotas: Ints, count: int, seed: int) -> Ints:
    """Draw `count` random samples with each class's quota: a line each, class after class."""
    counts = np.bincount(of_row)
    draws = Draws(Strata(of_row, counts, quotas[: counts.size]), seed)
    return np.asarray(draws.samples(np.arange(count)).rows)


def division(groups: Ints, sizes: Ints, rng: np.random.Generator) -> list[Ints]:
    """Deal whole groups at random into disjoint samples, as near the `sizes` as they allow."""
    counts, places = np.bincount(groups), np.arange(1, sizes.size + 1)
    order = rng.permutation(counts.size)
    middles = np.cumsum(counts[order]) - counts[order] / 2
    # Each sample gets a group, however large the groups are.
    spare = middles.searchsorted(sizes.cumsum()) - places
    ends = np.maximum.accumulate(spare.clip(0, counts.size - sizes.size)) + places
    of_group = np.empty_like(order)
    of_group[order] = ends.searchsorted(np.arange(counts.size), "right")
    of_row = of_group[groups]
    return [np.flatnonzero(of_row == part) for part in range(sizes.size)]


def progress(selection: Selection, subset: Subset, scorer: Scorer) -> Floats:
    """Two lines: numbers of trials, and the best score among so many; for `ad`, the textbook's A².

    A search does not record its early improvements, so its first trials are scored again.
    """
    assert subset.trials
    recorded = [*dict(subset.log.history)]
    numbers = np.union1d(np.arange(1, min(MOST, recorded[-1] + 1)), recorded)
    rows = subset.trials(subset.log.first_trial - 1 + numbers)
    if scorer[0] == "ad":
        table = scoring.rows_of(selection.compared, subset.among)
        samples = SampleRows(rows, np.array(subset.rows.shape))
        accuracy = measure(table, subset.columns, {None: (0, 0)}, samples, selection.threads)
        assert accuracy
        scores = accuracy.lines()[0]
    else:
        scores = _scores(selection, subset, rows, scorer)
    is_record = np.append(scores[:-1] == np.minimum.accumulate(scores[:-1]), True)  # or the winner
    return np.array([numbers, scores])[:, is_record]
