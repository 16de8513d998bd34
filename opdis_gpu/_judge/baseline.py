"""A sample's distances from the data, beside those of plain random samples.

The random samples share nothing with the search but their size: no quotas, floors or kept rows.
They are drawn from the rows that the sample is meant to stand for, which is a class's if each class
was searched by itself, and they take whole groups if the sample had to.
"""

from collections.abc import Hashable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .._core.arrays import Floats, Ints
from .._run.result import Result
from .._table import Kind
from . import plain
from .marginal import Measure
from .measuring import Counting, from_grids, from_values, grids, measured, ragged

if TYPE_CHECKING:
    from .._run.split import Split

FEWEST, MOST = 5, 51  # random samples
# Between those, they hold this share of the table's cells, or this many if that is more.
SHARE, CELLS = 1 / 10, 40_000
SCORED_COLUMNS = 3


@dataclass(frozen=True, eq=False)
class Baseline:
    """A piece is what was measured by itself: the sample, a class's share of it, or a split's part.

    `ad` and `gaps` have shape (pieces, columns, samples), with ours first and the random ones after
    it. They are NaN where a piece does not compare a column. Rows that were all taken are no piece.
    """

    pieces: tuple[Hashable, ...]
    columns: tuple[Hashable, ...]
    labelled: tuple[bool, ...]  # for each column, whether it holds categories
    ad: Floats
    gaps: Floats
    grouped: bool = False
    weighted: bool = False
    score: float | None = None  # the random samples' by the search's statistic, in its worst piece

    @property
    def samples(self) -> int:
        return int(self.ad.shape[2]) - 1

    @property
    def worst_ad(self) -> Measure:
        return Measure.of(np.nanmax(self.ad, axis=(0, 1)))

    @property
    def worst_gap(self) -> Measure:
        return Measure.of(np.nanmax(self.gaps, axis=(0, 1)))

    def by_piece(self) -> dict[Hashable, tuple[Measure, Measure]]:
        """Each piece's worst A² and largest gap."""
        ad, gaps = (Measure.each(np.nanmax(each, axis=1)) for each in (self.ad, self.gaps))
        return dict(zip(self.pieces, zip(ad, gaps, strict=True), strict=True))

    def by_column(self) -> list[tuple[int, int, Measure, Measure]]:
        """Each column, worst first: its number, its worst piece's, and the A² and gap there."""
        ours = np.nan_to_num(self.ad[:, :, 0], nan=-1, posinf=np.inf)
        order = np.argsort(-ours.max(axis=0), kind="stable")[: (ours.max(axis=0) >= 0).sum()]
        pieces = ours.argmax(axis=0)[order]
        ad, gaps = (Measure.each(each[pieces, order]) for each in (self.ad, self.gaps))
        return list(zip(order.tolist(), pieces.tolist(), ad, gaps, strict=True))

    def worst_pieces(self) -> list[int]:
        order: list[int] = np.argsort(-np.nanmax(self.ad[:, :, 0], axis=1), kind="stable").tolist()
        return order

    def worst_columns(self, piece: int) -> list[int]:
        ours = self.ad[piece, :, 0]
        order: list[int] = np.argsort(-ours, kind="stable")[: (~np.isnan(ours)).sum()].tolist()
        return order


def pieces_of(result: Result) -> dict[Hashable, Result]:
    """The searches that left rows out and compared a column, by label; None is the whole."""
    parts = {None: result} if result.by_class is None else result.by_class
    return {
        label: part
        for label, part in parts.items()
        if part.columns and any(count.sampled < count.rows for count in part.classes)
    }


def sample_count(rows: int, size: int, columns: int) -> int:
    """It is odd, and follows from the shape alone, so that a summary repeats."""
    return min(max(int(max(SHARE * rows, CELLS / columns) / size), FEWEST), MOST) | 1


def of_result(result: Result) -> Baseline | None:
    """None if there is nothing to measure."""
    if not (pieces := pieces_of(result)):
        return None
    # Only a file's JSON shows `ad` in the search's own unit.
    scored = bool(result.n_trials) and (result.statistic != "ad" or result._table.from_file)
    by_grid = result.by_class is not None and result._presample is None
    with grids(result) if scored or by_grid else nullcontext():
        return _of_pieces(result, pieces, scored)


def _of_pieces(result: Result, pieces: dict[Hashable, Result], scored: bool) -> Baseline | None:
    job, parts = result._job, list(pieces.values())
    labelled = tuple(job.table.kind(j) is Kind.CATEGORY for j in job.columns)
    rows, size = job.table.n_rows, result.indices.size
    count = sample_count(int(rows * min(1, 2 * job.table.filled)), size, len(job.columns))
    grouped, weighted = result._groups is not None, bool(result.options["favor_rare"])
    samples = _beside_random(parts, count, result.seed)
    if result._presample is None:
        counted = _counting(result, pieces, samples)
        ad, gaps = measured(job.table, job.columns, counted, samples, result._threads)
    else:
        from .scan import against_all_rows  # which loads Numba

        ad, gaps = against_all_rows(result, parts, samples)
    if np.isnan(ad).all():
        return None
    score = None
    if scored:
        p = max(range(len(parts)), key=lambda p: parts[p].score)
        own = ad[p][np.isin(job.columns, parts[p]._job.columns)]
        score = _random_score(parts[p], samples[p][1:], own[:, 1:])
    return Baseline(tuple(pieces), result.columns, labelled, ad, gaps, grouped, weighted, score)


def _counting(result: Result, pieces: dict[Hashable, Result], samples: list[Ints]) -> Counting:
    job = result._job
    if result._groups is not None:
        return ragged(job.table, samples)
    numbers = [p for p, label in enumerate(result.by_class or [None]) if label in pieces]
    if job.is_prepared and result.n_trials:
        return from_grids(job, numbers, samples)
    weights = []
    if result.options["favor_rare"]:
        pairs = zip(pieces.values(), samples, strict=True)
        weights = [np.vstack([part.weights, np.ones(rows[1:].shape)]) for part, rows in pairs]
    return from_values(job.table, [job.parts[p].rows for p in numbers], samples, weights)


def of_split(split: "Split") -> Baseline | None:
    """Each part is measured against all rows, beside the same part of random splits."""
    table, names = split._compared, set(split.columns)
    columns = [j for j, name in enumerate(table.names) if name in names]
    if not columns:
        return None
    ours, n_rows = list(split.indices.values()), split._of_row.size
    sizes = np.array([rows.size for rows in ours])
    groups = np.arange(n_rows) if split._groups is None else split._groups
    theirs = plain.divisions(groups, sizes, sample_count(n_rows, n_rows, len(columns)), split.seed)
    samples = [plain.padded([own, *others]) for own, others in zip(ours, theirs, strict=True)]
    ad, gaps = measured(table, columns, ragged(table, samples), samples, split._threads)
    if np.isnan(ad).all():
        return None
    labelled = tuple(table.kind(j) is Kind.CATEGORY for j in columns)
    named = tuple(table.names[j] for j in columns)
    return Baseline(tuple(split.names), named, labelled, ad, gaps, split._groups is not None)


def _beside_random(parts: Sequence[Result], count: int, seed: int) -> list[Ints]:
    """For each part, its own rows and then those of the random samples, in its job's table."""
    sizes = np.array([part.indices.size for part in parts])
    if (groups := parts[0]._groups) is not None:
        return [plain.padded([parts[0]._in_job, *plain.divisions(groups, sizes, count, seed)[0]])]
    counts = np.array([part._job.table.n_rows for part in parts])
    drawn = plain.by_class(np.repeat(np.arange(counts.size), counts), sizes, count, seed)
    drawn -= np.repeat(np.cumsum(counts) - counts, sizes)
    rows = np.vstack([np.concatenate([part._in_job for part in parts]), drawn])
    return [*map(np.ascontiguousarray, np.split(rows, np.cumsum(sizes)[:-1], axis=1))]


def is_at_hand(result: Result) -> bool:
    """Whether the baseline is known, or follows from the search's grids."""
    ready = result._presample is None and result._job.is_prepared
    return ready or "_baseline" in vars(result)


def _random_score(part: Result, rows: Ints, ad: Floats) -> float:
    """The median by the search's statistic, which costs a pass over a grid for each sample."""
    job = part._job
    if part.statistic == "ad" and part._presample is None:
        # It ranks samples and columns nearly as the textbook's A² does, and that is known.
        middle = np.argsort(ad.max(axis=0))[len(rows) // 2]
        worst = np.sort(np.argsort(-ad[:, middle])[:SCORED_COLUMNS])
        job, rows = job.narrowed([job.columns[i] for i in worst]), rows[[middle]]
    else:
        rows = rows[: max(3, 20 * CELLS // (job.table.n_rows * len(job.columns))) | 1]
    return float(np.sort(job.distances(rows).max(axis=1))[len(rows) // 2])


def progress(part: Result, first: int) -> list[tuple[int, float]]:
    """Numbers of trials, each with the best score among so many; for `ad`, the textbook's A².

    A search does not record its early improvements, so its `first` trials are scored again.
    """
    job = part._job
    numbers = sorted({*range(1, min(first, part.n_trials) + 1), *dict(part.history)})
    (own,) = job.parts
    rows = plain.trials(own.strata, own.seed, part.first_trial - 1 + np.array(numbers))
    if part.statistic == "ad":
        ad, _ = measured(
            job.table, job.columns, from_grids(job, [0], [rows]), [rows], part._threads
        )
        scores = np.nanmax(ad[0], axis=0)
    else:
        scores = job.distances(rows).max(axis=1)
    records: list[tuple[int, float]] = []
    for number, score in zip(numbers, scores.tolist(), strict=True):
        if score < (records[-1][1] if records else np.inf) or number == part.history[-1][0]:
            records.append((number, score))
        if number == part.history[-1][0]:
            break
    return records
