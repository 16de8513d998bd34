"""Judging any subset, from any tool, against the data and against random samples."""

from collections import Counter
from collections.abc import Hashable, Iterable
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np

from .._core.arrays import Floats, Ints, class_order
from .._core.draws import mix
from .._core.quotas import allocate
from .._run import arguments as check
from .._run.options import Options
from .._run.plan import load
from .._run.result import ClassCount
from .._table import Table, alignment, as_table, choose, reordered
from .._table.classes import class_picks, classes_from
from . import joint
from .accuracy import Measure, measure, stratified
from .comparison import Comparison
from .distances import SampleRows, binned

Names: TypeAlias = Iterable[Hashable] | str | int | None  # of columns

RANDOM_SAMPLES = 21
CACHED_CELLS = 2**24


def compare(
    data: Any,
    indices: Any,
    *,
    classes: Any = None,
    columns: Names = None,
    exclude: Names = None,
    use_rep: str | None = None,
    layer: str | None = None,
    rng: check.Rng = 0,
) -> Comparison:
    """Measure how well some rows stand for the data, beside what plain random samples achieve.

    Parameters
    ----------
    data, columns, exclude, use_rep, layer
        As for `downsample`.
    indices : sequence of int or of bool
        The subset's row positions, counted from 0, or one boolean for each row. A position that
        is repeated counts each time.
    classes : optional
        As for `downsample`. The random samples then take as many rows of each class as the subset.
    rng : int or numpy.random.Generator
        Seeds the random samples and, on large data, the estimate of the energy distance.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import opdis_gpu as og
    >>> og.compare(range(100), range(50)).worst_ks.subset
    0.5
    """
    if getattr(indices, "ndim", 1) == 2:
        raise TypeError("indices is a table. For a subset of values, use compare_tables.")
    return _compare(as_table(data, use_rep, layer), indices, classes, columns, exclude, rng)


def compare_tables(
    data: Any,
    subset: Any,
    *,
    classes: Any = None,
    columns: Names = None,
    exclude: Names = None,
    use_rep: str | None = None,
    layer: str | None = None,
    rng: check.Rng = 0,
) -> Comparison:
    """Measure how well a table of values stands for the data, as `compare` does for positions.

    Parameters
    ----------
    data, columns, exclude, use_rep, layer, rng
        As for `compare`.
    subset : array, frame or AnnData
        Its columns are matched to the data's by name, and an array's by position. Categories are
        matched by their labels. If its rows are not rows of the data, as with two cohorts, it is
        set beside independent samples.
    classes : optional
        As for `downsample`. If the subset has the named columns too, the random samples take as
        many rows of each class as it does. Otherwise they follow the data's proportions.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import opdis_gpu as og
    >>> og.compare_tables([1, 2, 3, 4], [1, 3]).worst_ks.subset
    0.25
    """
    table, other = as_table(data, use_rep, layer), as_table(subset, use_rep, layer)
    if not 0 < other.n_rows <= table.n_rows:
        raise ValueError(
            f"The subset has {other.n_rows:,} rows and the data have {table.n_rows:,}. "
            "Give the full data first, or the larger table, and then one with at least one row."
        )
    return _compare(table, other, classes, columns, exclude, rng)


def _compare(
    data: Table, subset: Any, labels: Any, wanted: Any, exclude: Any, seed: check.Rng
) -> Comparison:
    """Measure a subset, given as a table or as positions."""
    choice = choose(data, wanted, exclude, [pick.name for pick in class_picks(data, labels)])
    table, skipped, n = choice.required(), choice.skipped, data.n_rows
    options = Options(classes=labels)
    held, classes, _ = load(table, options, copy=data.streamed)
    counts, columns = np.bincount(classes.of_row), [*range(len(table.names))]
    read: alignment.ReadColumn = partial(alignment.as_floats, held)
    if foreign := isinstance(subset, Table):  # its rows follow the data's, in what `read` gives
        least = 1 if wanted is None else len(columns)
        columns, read = alignment.find_columns(table, held, subset, least)
        rows, quotas = n + np.arange(subset.n_rows), allocate(counts, subset.n_rows, 0)
        if classes.columns and set(classes.columns) <= set(subset.annotations.names):
            theirs = reordered(subset.annotations, classes.columns)
            quotas = alignment.class_counts(classes.labels, classes_from(theirs, rows.size))
        else:
            labels = None
    else:
        rows = check.row_positions("indices", subset, n)
        if not rows.size:
            raise ValueError("The subset has no rows. Pass at least one.")
        quotas = np.bincount(classes.of_row[rows], minlength=counts.size)

    # A column is needed up to three times, and one of many files or of text is slow to read.
    get = cache(read) if (n + rows.size) * len(columns) <= CACHED_CELLS else read
    rng = np.random.default_rng(check.seed_from(seed))
    count = min(max(3, 2 * 10**6 // (rows.size * len(columns))), RANDOM_SAMPLES) | 1
    independent = foreign and _is_independent((get(j)[0] for j in columns), n, rows.size)
    if independent or (quotas > counts).any():
        randoms = [_redrawn(classes.of_row, quotas, independent, rng) for _ in range(count)]
    else:  # not from the seed's first trials, one of which may be the subset itself
        randoms = [*stratified(classes.of_row, quotas, count, int(rng.integers(2**53)))]
    samples = SampleRows(
        np.array([rows, *randoms]), np.array(rows.shape), exact=True, foreign=foreign
    )
    accuracy = measure(
        held,
        columns,
        {None: (rows.size, n)},
        samples,
        options.threads,
        lambda j: binned(get(j)[0], samples),
    )
    if accuracy is None:
        raise ValueError("Every compared column is constant or empty. Pass one that varies.")
    for j in np.delete(range(len(table.names)), accuracy.columns).tolist():
        why = "empty" if np.isnan(alignment.as_floats(held, j)[0]).all() else "constant"
        skipped[table.names[j]] = why if j in columns else "not in the subset"

    lines, numeric, covered = joint.as_matrix(held, get, accuracy.columns, n, rows, rng)
    correlation, pair = None, None
    filled = np.flatnonzero(~np.isnan(lines[: len(numeric), rows]).all(axis=1))  # in the subset
    if filled.size > 1:
        own = lines[: len(numeric)] if filled.size == len(numeric) else lines[filled]
        errors, worst = joint.correlation_errors(own.T, n, samples.rows)
        correlation = Measure.of(errors.round(9))
        first, second = (table.names[numeric[k]] for k in filled[worst])
        pair = first, second
    for line in lines:
        line[np.isnan(line)] = 0  # the column's mean
    energies, error = joint.energies(lines.T, n, samples.rows, rng)
    ad, ks = (tuple(map(Measure.of, each)) for (each,) in accuracy.distances)
    tally = map(
        ClassCount, () if labels is None else classes.labels, counts.tolist(), quotas.tolist()
    )
    return Comparison(
        n,
        rows.size,
        tuple(accuracy.names),
        skipped,
        ad,
        ks,
        worst_ad=accuracy.worst()[0],
        worst_ks=accuracy.worst()[1],
        energy=Measure.of(energies.round(9)),
        energy_error=error,
        correlation=correlation,
        correlation_pair=pair,
        joint_columns=covered,
        classes=tuple(tally),
        random_samples=count,
        independent=independent,
        notes=tuple(choice.notes),
        _accuracy=accuracy,
        _table=table,
        _read=read,
        _rows=rows,
    )


def _is_independent(columns: Iterable[Floats], n: int, size: int) -> bool:
    """Whether the `size` rows that follow the data's `n` cannot be a subset of those.

    Each is paired with an equal row of the data. A few may fail, since rounding can change a value.
    """
    keys = np.zeros(n + size, dtype=np.uint64)
    for column in columns:
        if not np.isnan(column[n:]).all():
            keys = mix(keys + np.where(np.isnan(column), np.nan, column + 0).view(np.uint64))
    own, data = keys[n:], keys[:n][np.isin(keys[:n], keys[n:])]
    return (Counter(own.tolist()) - Counter(data.tolist())).total() > 0.01 * min(size, n - size)


def _redrawn(of_row: Ints, quotas: Ints, independent: bool, rng: np.random.Generator) -> Ints:
    """Draw each class's quota with replacement.

    To be `independent`, rows get random chances first, as in the Bayesian bootstrap. That adds
    the data's own error to the sample's, so that the two differ as two samples of a population do.
    """
    counts = np.bincount(of_row)
    chances = rng.exponential(size=of_row.size) if independent else np.ones(of_row.size)
    ends = np.cumsum(chances)
    edges = np.append(0, ends[np.cumsum(counts) - 1])
    drawn = rng.uniform(np.repeat(edges[:-1], quotas), np.repeat(edges[1:], quotas))
    return class_order(of_row, counts.size)[ends.searchsorted(drawn)]
