"""How closely samples follow the data in several columns together.

These take `points`, z-scored rows whose first `n` are the data, and the samples as positions in
`points`, a line each. A subset that is known by its values alone has its rows after the data's.
"""

import math
from collections.abc import Sequence

import numpy as np

from .._core.arrays import Floats, Ints
from .._table import Table
from .._table.alignment import ReadColumn
from .._table.table import slices
from .distances import Values

EXACT_UP_TO = 12_000  # rows; all their distances take under a second
SORTED_UP_TO = 2**18  # rows, in each direction of an estimate
BLOCK_CELLS = 2**21
# Columns side by side stay within 1 GB.
MOST_COLUMNS, MOST_CELLS = 1000, 2**28
MOST_LABELS = 12  # of a category
TILE = 64  # rows, whose distances from all others are found at once


def as_matrix(
    table: Table,
    read: ReadColumn,
    columns: Sequence[int],
    n: int,
    rows: Ints,
    rng: np.random.Generator,
) -> tuple[Values, list[int], int]:
    """Gather as many columns as the limits allow, as the transpose of `points`.

    Also returns the numeric ones, which come first and have a line each, and the count of all.
    """
    height = max(n, int(rows[-1]) + 1)
    room = min(MOST_COLUMNS, max(2, MOST_CELLS // height))
    columns = sorted(rng.permutation(columns)[:room].tolist())
    lines, indicators = np.empty((len(columns), height), dtype=np.float32), []
    numeric: list[int] = []
    table.expect(columns)
    for j in columns:
        values, labels = read(j)
        if labels is None:  # a foreign value may be any size
            lines[len(numeric)] = _z_scores(values, n).clip(-1e15, 1e15)
            numeric.append(j)
        else:
            indicators.append(_indicators(values, n, min(MOST_LABELS, room // len(columns))))
    if indicators:
        lines = np.vstack([lines[: len(numeric)], *indicators])
    return lines, numeric, len(columns)


def _z_scores(column: Floats, n: int) -> Floats:
    """Scale by the first `n` values' mean and deviation. Infinity counts as their extreme."""
    finite = column[:n][np.isfinite(column[:n])]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
    column = np.nan_to_num(column, nan=np.nan, neginf=low, posinf=high) / (max(-low, high) or 1)
    present = column[:n][~np.isnan(column[:n])]
    return np.asarray((column - present.mean()) / (present.std() or 1))


def _indicators(codes: Floats, n: int, most: int) -> Values:
    """A line for each of the commonest labels. Together they weigh as one z-scored column."""
    shares = np.bincount(codes[:n].astype(np.int64))[:most] / n
    lines = codes == np.arange(shares.size)[:, None]
    return np.asarray(lines / np.float32(math.sqrt(shares @ (1 - shares))))


def correlation_errors(points: Values, n: int, samples: Ints) -> tuple[Floats, Ints]:
    """Each sample's largest error in a correlation, and the two columns of the first sample's."""
    pairs = np.triu_indices(points.shape[1], 1)
    truth = _correlations(points[:n])[pairs]
    errors = np.array([abs(_correlations(points[rows])[pairs] - truth) for rows in samples])
    return errors.max(axis=1), np.array(pairs)[:, errors[0].argmax()]


def _correlations(points: Values) -> Floats:
    """Pearson's correlations, over the rows that have both values; 0 with a constant column.

    `DataFrame.corr` gives the same, but without BLAS, which wide tables need.
    """
    d = points.shape[1]
    count, sums, squares, products = np.zeros((4, d, d))
    for rows in slices(len(points), BLOCK_CELLS // d):
        block = points[rows].astype(np.float64)
        present = ~np.isnan(block)
        has = np.ones((len(block), 1)) if present.all() else present.astype(np.float64)
        block[~present] = 0
        count += has.T @ has
        sums += block.T @ has
        squares += (block**2).T @ has
        products += block.T @ block
    spread = count * squares - sums**2
    spread[spread <= 1e-12 * count * squares] = math.inf
    return np.asarray((count * products - sums * sums.T) / np.sqrt(spread * spread.T))


def energies(
    points: Values, n: int, samples: Ints, rng: np.random.Generator
) -> tuple[Floats, float | None]:
    """Each sample's energy distance and, if those are estimates, the first one's standard error.

    It is 2 E|x − y| − E|x − x'| − E|y − y'|, for x from the data and y from the sample.
    """
    d = points.shape[1]
    if d == 1:
        return _on_a_line(points[:, 0], n, samples), None
    if len(points) <= EXACT_UP_TO:
        return _from_all_pairs(points, n, samples), None
    # A length is a fixed multiple of the mean length of its shadows on random directions. Unlike
    # a sample of pairs, this errs in proportion to the result, however small that is.
    multiple = math.sqrt(math.pi) * math.exp(math.lgamma((d + 1) / 2) - math.lgamma(d / 2))
    width = min(d, 32)
    work = len(points) + 4 * samples.size
    means = []
    for _ in range(max(4, min(192, 10**8 // work) // width)):
        # Directions at right angles cover the sphere more evenly than independent ones.
        directions = np.linalg.qr(rng.normal(size=(d, width)))[0].T.astype(points.dtype)
        lines = directions @ points.T
        found = [_on_a_line(line, n, samples, binned=n > SORTED_UP_TO) for line in lines]
        means.append(multiple * np.mean(found, axis=0))
    return np.mean(means, axis=0), np.std(means, axis=0, ddof=1)[0].item() / math.sqrt(len(means))


def _from_all_pairs(points: Values, n: int, samples: Ints) -> Floats:
    """The exact energy distances."""
    total = len(points)
    points = points.astype(np.float64)
    signed = np.stack([np.bincount(s, minlength=total) / s.size for s in samples], axis=1)
    signed[:n] -= 1 / n
    norms, sums = np.sum(points**2, axis=1), np.zeros(len(samples))
    for rows in slices(total, TILE):  # each pair once
        later = slice(rows.start, None)
        lengths = -2 * points[rows] @ points[later].T
        lengths += norms[later] + norms[rows, None]
        np.sqrt(np.abs(lengths, out=lengths), out=lengths)
        lengths[:, :TILE] /= 2
        sums -= 2 * np.sum(signed[rows] * (lengths @ signed[later]), axis=0)
    return np.maximum(sums, 0.0)


def _on_a_line(line: Values, n: int, samples: Ints, binned: bool = False) -> Floats:
    """The energy distances in one column. They are exact unless the data are `binned`.

    Then values that agree in their first twelve binary digits count as their mean, which spares
    sorting them, and errs far less than the choice of directions does.
    """
    if binned:
        bins = (line[:n].astype(np.float32).view(np.uint32) >> 12).astype(np.intp)
        counts, sums = np.bincount(bins), np.bincount(bins, line[:n])
        filled = np.flatnonzero(counts > 0)
        means = sums[filled] / counts[filled]
        data, counts = np.sort(means), counts[filled[means.argsort()]]
    else:
        data, counts = np.sort(line[:n]).astype(np.float64), np.ones(n, np.intp)
    totals, running = (np.append(0, np.cumsum(each)) for each in (counts, counts * data))
    within_data = 2 * (counts * data) @ (2 * totals[1:] - counts - n) / n**2
    m, values = samples.shape[1], np.sort(line.take(samples)).astype(np.float64)
    within, at = 2 * (values @ np.arange(1.0 - m, m, 2)) / m**2, data.searchsorted(values)
    across = np.mean(values * (2 * totals[at] - n) - 2 * running[at], axis=1) + running[-1]
    return np.asarray(np.maximum(2 * across / n - within_data - within, 0.0))
