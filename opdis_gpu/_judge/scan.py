"""A presampled result's distances from every row of its table, in one scan.

Each column is cut at the sample's values, and at quantiles of the presample. A batch is sorted and
counted into those cells, and gives up the values of the samples' rows. The sample's gap is then
exact. A² and the random samples' gaps take the rows between two cuts to be evenly spread, and the
cuts lie far closer together than any sample's error.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Ints, to_host
from .._core.jit import exact_kernel
from .._run.result import Result
from .._table import Kind, Table, kinds
from .marginal import Counted, distances

QUANTILES = 2048
PIECES = 8
STRIDE = 16


class _Found(NamedTuple):
    """What some batches hold. The lists have an entry for each column."""

    counts: list[Any]  # rows up to each cell's end, piece after piece; or by piece and label
    values: list[list[NDArray[Any]]]  # of the wanted rows, batch after batch


def _add(found: _Found, more: _Found) -> _Found:
    for i, (counts, values) in enumerate(zip(*more, strict=True)):
        found.counts[i] = found.counts[i] + counts
        found.values[i] += values
    return found


@dataclass(frozen=True)
class _Counter:
    columns: Sequence[int]
    knots: list[list[NDArray[Any]] | None]  # for each column and piece; None for categories
    of_class: Ints | None  # each class's piece, or one past the last; None if all rows are one
    n_pieces: int
    wanted: Ints  # positions in the table, ascending

    def __call__(self, batch: Table, of_row: Ints, start: int) -> _Found:
        rows = self.wanted[slice(*self.wanted.searchsorted([start, start + batch.n_rows]))] - start
        order, ends = None, [batch.n_rows]
        piece = np.zeros(1, dtype=np.int64) if self.of_class is None else self.of_class[of_row]
        if self.of_class is not None:
            order = piece.astype(np.min_scalar_type(self.n_pieces)).argsort(kind="stable")
            ends = np.bincount(piece, minlength=self.n_pieces).cumsum().tolist()
        found = _Found([], [])
        batch.expect(self.columns)
        for j, knots in zip(self.columns, self.knots, strict=True):
            if knots is None:
                codes, labels = kinds.numbered(batch.labels(j))
                keys, counts = np.unique(piece * len(labels) + codes, return_counts=True)
                pairs = ((key // len(labels), labels[key % len(labels)]) for key in keys.tolist())
                found.counts.append(Counter(dict(zip(pairs, counts.tolist(), strict=True))))
                found.values.append([np.fromiter(labels, object)[codes[rows]]])
            else:
                column = to_host(batch.column(j))
                found.values.append([column[rows]])
                column = column if order is None else column.take(order)
                spans = zip([0, *ends], ends, knots, strict=False)
                found.counts.append(np.concatenate([_totals(column[a:b], k) for a, b, k in spans]))
        return found


def _totals(values: NDArray[Any], knots: NDArray[Any]) -> Ints:
    """How many values lie below each knot and up to it, and last, how many are present."""
    kind = np.float32 if values.dtype == knots.dtype == np.float32 else np.float64
    ordered = np.empty(values.size + STRIDE, kind)
    ordered[: values.size], ordered[values.size :] = values, np.nan
    ordered[: values.size].sort()
    totals = np.empty(2 * knots.size + 1, dtype=np.int64)
    _merge(ordered, knots.astype(kind, copy=False), totals)
    totals[-1] = ordered.searchsorted(ordered[-1])
    return totals


@exact_kernel
def _merge(ordered: NDArray[Any], knots: NDArray[Any], totals: Ints) -> None:
    """Faster than `searchsorted`. `ordered` ends in STRIDE NaNs, which stop every loop."""
    at = np.uint64(0)
    for k in range(knots.size):
        passed = STRIDE
        while passed == STRIDE:
            passed = 0
            for i in range(STRIDE):  # a count, since a branch would be mispredicted
                passed += ordered[at + np.uint64(i)] < knots[k]
            at += np.uint64(passed)
        totals[2 * k] = at
        while ordered[at] == knots[k]:
            at += np.uint64(1)
        totals[2 * k + 1] = at


def _knots(column: NDArray[Any], chosen: Ints) -> NDArray[Any]:
    """A presample is in the table's order, so evenly spaced rows are spread over its values."""
    values = np.append(column[chosen], column[:: max(1, column.size // QUANTILES)])
    values = np.unique(values if values.dtype == np.float32 else values.astype(np.float64))
    return np.asarray(values[~np.isnan(values)])


def in_one_batch(column: NDArray[Any], rows: Ints) -> Counted:
    """A long column in memory, for about the cost of sorting it. The sample's `rows` come first."""
    knots = _knots(column, rows[0])
    return next(_numbers([knots], _totals(column, knots), [column[rows]]))


def against_all_rows(result: Result, parts: Sequence[Result], samples: Sequence[Ints]) -> Floats:
    """A² and the gaps, as `Baseline` has them. `samples` are rows of each part's presample."""
    assert result._presample is not None
    job, some = result._job, result._presample
    whole = some.population
    of_class, members = None, [np.arange(job.table.n_rows)]
    if result.by_class is None and len(result.classes) == whole.counts.size:
        # A presample has the sample's class shares, which plain random samples must not.
        rng, (count, size) = np.random.default_rng(result.seed), samples[0].shape
        drawn = [rng.choice(whole.n_rows, size, replace=False) for _ in range(count - 1)]
        positions = [np.array([result.indices, *drawn])]
    else:
        numbers = {part.classes[0].label: p for p, part in enumerate(parts)}
        of_class = np.array([numbers.get(label, len(parts)) for label in whole.classes.labels])
        piece = of_class[some.of_row]
        members = np.split(piece.argsort(kind="stable"), np.bincount(piece).cumsum())[: len(parts)]
        positions = [some.positions[own[rows]] for own, rows in zip(members, samples, strict=True)]

    def knots_of(j: int) -> list[NDArray[Any]] | None:
        if some.table.kind(j) is Kind.CATEGORY:
            return None
        column = to_host(some.table.column(j))
        pieces = [column] if of_class is None else (column[own] for own in members)
        return [_knots(own, rows[0]) for own, rows in zip(pieces, samples, strict=True)]

    wanted = np.sort(np.concatenate([rows.ravel() for rows in positions]))
    counter = _Counter(job.columns, list(map(knots_of, job.columns)), of_class, len(parts), wanted)
    counts, values = whole.total(counter, _add, "measured", classes=of_class is not None)
    places = [wanted.searchsorted(rows) for rows in positions]
    found = []
    for knots, totals, own in zip(counter.knots, counts, values, strict=True):
        sampled = [*map(np.concatenate(own).take, places)]
        each = _labels(totals, sampled) if knots is None else _numbers(knots, totals, sampled)
        found.append(distances(each))
    measured: Floats = np.array(found).transpose(1, 2, 0, 3)
    for p, part in enumerate(parts):
        measured[:, p, ~np.isin(job.columns, part._job.columns)] = np.nan
    return measured


def _numbers(
    knots: list[NDArray[Any]], totals: Ints, sampled: list[NDArray[Any]]
) -> Iterator[Counted]:
    ends = np.cumsum([2 * own.size + 1 for own in knots])
    for own, counted, values in zip(knots, np.split(totals, ends[:-1]), sampled, strict=True):
        counted[-1] = max(counted[-1], 1)  # a class may have no value, and then does not count
        # What lies between two knots is spread over PIECES cells, and the knot's own follows.
        lows, highs = np.append(0, counted[1::2])[:, None], counted[::2, None]
        spread = lows + (highs - lows) * np.arange(1, PIECES + 1) // PIECES
        values = np.sort(values)
        before = own.searchsorted(values)
        within = np.where(np.append(own, np.nan)[before] == values, PIECES, PIECES // 2)
        cells = np.where(np.isnan(values), spread.size + own.size, before * (PIECES + 1) + within)
        yield Counted(np.hstack([spread, np.append(counted[1::2], 0)[:, None]]).ravel()[:-1], cells)


def _labels(counts: Counter[tuple[int, Hashable]], sampled: list[Any]) -> Iterator[Counted]:
    by_piece: dict[int, dict[Hashable, int]] = {}
    for (p, label), count in counts.items():
        by_piece.setdefault(p, {})[label] = count
    for p, labels in enumerate(sampled):
        number = {label: c for c, label in enumerate(by_piece[p])}
        cells = np.vectorize(number.__getitem__, otypes=[np.int32])(labels)
        yield Counted(np.cumsum([*by_piece[p].values()]), cells, labelled=True)
