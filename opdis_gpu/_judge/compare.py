"""Judging any subset, from any tool, against the data and against random samples."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.arrays import Floats, Ints, to_host
from .._core.quotas import allocate
from .._run import arguments as check
from .._run.result import ClassCount
from .._table import Kind, Table, as_table, choose
from .._table.classes import classes_in
from .._table.names import Finder
from . import fidelity
from .comparison import Comparison, Measure

RANDOM_SAMPLES = 21
# Energy and correlations need columns side by side. These limits keep that within 1 GB.
JOINT_COLUMNS = 1000
JOINT_CELLS = 2**28


def compare(
    data: Any,
    indices: Any,
    *,
    classes: Any = None,
    columns: Iterable[Hashable] | str | int | None = None,
    use_rep: str | None = None,
    rng: check.Rng = 0,
) -> Comparison:
    """Measure how well some rows stand for the data, beside what plain random samples achieve.

    Parameters
    ----------
    data, columns, use_rep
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
    table = as_table(data, use_rep)
    if getattr(indices, "ndim", 1) == 2:
        raise TypeError("indices is a table. For a subset of values, use compare_tables.")
    rows = check.row_positions("indices", indices, check.row_count(table.n_rows))
    if not rows.size:
        raise ValueError("The subset has no rows. Pass at least one.")
    of_row, labels, names, _ = classes_in(table, classes)
    choice = choose(table, columns, classes=names)
    table, text = choice.required(), choice.skipped
    numeric = range(len(table.names))
    quotas = np.bincount(of_row[rows], minlength=len(labels))
    subset = _Subset(rows, quotas, lambda j, column: column[rows])
    return _measure(table, numeric, text, of_row, None if classes is None else labels, subset, rng)


def compare_tables(
    data: Any,
    subset: Any,
    *,
    classes: Any = None,
    columns: Iterable[Hashable] | str | int | None = None,
    use_rep: str | None = None,
    rng: check.Rng = 0,
) -> Comparison:
    """The same as `compare`, for a subset that is given by its values, as another tool wrote it.

    Parameters
    ----------
    data, columns, use_rep, rng
        As for `compare`.
    subset : array, frame or AnnData
        Its columns are matched to the data's by name, and an array's by position.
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
    table, other = as_table(data, use_rep), as_table(subset, use_rep)
    if not 0 < other.n_rows <= check.row_count(table.n_rows):
        raise ValueError(
            f"The subset has {other.n_rows:,} rows and the data have {table.n_rows:,}. "
            "Give the full data first, then a subset with at least one row."
        )
    of_row, labels, names, _ = classes_in(table, classes)
    numeric, skipped = _numeric(table, columns, names)
    partner = _matched(table, numeric, other, required=columns is not None)
    skipped |= {table.names[j]: "not in the subset" for j in numeric if j not in partner}
    labelled = bool(names) and set(names) <= set(other.annotations.names)
    if labelled:
        quotas = _counts_by_label(labels, *classes_in(other, classes)[:2])
    else:
        quotas = allocate(np.bincount(of_row), other.n_rows, 0)
    rows = np.arange(table.n_rows, table.n_rows + other.n_rows)
    given = _Subset(rows, quotas, lambda j, _: _floats(other, partner[j]))
    return _measure(table, list(partner), skipped, of_row, labels if labelled else None, given, rng)


@dataclass(frozen=True)
class _Subset:
    rows: Ints  # past the data's last row if it is known by its values alone
    quotas: Ints
    values: Callable[[int, Floats], Floats]  # from a column's position and the data's values


def _numeric(table: Table, columns: Any, classes: Any) -> tuple[list[int], dict[Hashable, str]]:
    choice = choose(table, columns, classes=classes, numeric_only=True)
    return [pick.j for pick in choice.required().picks or ()], choice.skipped


def _matched(table: Table, numeric: Sequence[int], other: Table, required: bool) -> dict[int, int]:
    """For the data's columns, their positions in the subset."""
    if isinstance(table.names, range) or isinstance(other.names, range):
        if len(table.names) != len(other.names):
            raise ValueError(
                f"The data have {len(table.names):,} columns and the subset has "
                f"{len(other.names):,}. An array's columns go by position, so pass the same ones."
            )
        partner = {j: j for j in numeric}
    else:
        theirs = set(other.names)
        absent = [table.names[j] for j in numeric if table.names[j] not in theirs]
        if absent and (required or len(absent) == len(numeric)):
            raise ValueError(
                f"The subset has no column {absent[0]!r}. Columns are matched by name, so give "
                "the subset's the names that they have in the data."
            )
        shared = [j for j in numeric if table.names[j] in theirs]
        partner = {j: Finder.of(other).some(table.names[j])[0] for j in shared}
    for k in partner.values():
        if other.kind(k) is not Kind.NUMBER:
            raise ValueError(f"In the subset: Column {other.names[k]!r} is not numeric.")
    return partner


def _counts_by_label(labels: list[Hashable], of_row: Ints, theirs: list[Hashable]) -> Ints:
    # A label may be a number in one file and text in the other.
    number = {str(label): c for c, label in enumerate(labels)} | {
        label: c for c, label in enumerate(labels)
    }
    found = [number.get(label, number.get(str(label))) for label in theirs]
    if None in found:
        raise ValueError(
            f"The subset has a class {theirs[found.index(None)]!r} that the data lack. Check that "
            "it comes from these data, or compare without classes."
        )
    return np.bincount(np.array(found)[of_row], minlength=len(labels))


def _floats(table: Table, j: int) -> Floats:
    return to_host(table.column(j)).astype(np.float64)


def _random_samples(of_row: Ints, quotas: Ints, count: int, rng: np.random.Generator) -> list[Ints]:
    members, counts = np.argsort(of_row, kind="stable"), np.bincount(of_row)
    starts = np.cumsum(counts) - counts
    classes = [each for each in zip(starts, counts, quotas, strict=True) if each[2]]
    return [
        members[np.concatenate([at + rng.choice(n, m, replace=m > n) for at, n, m in classes])]
        for _ in range(count)
    ]


def _measure(
    table: Table,
    numeric: Sequence[int],
    skipped: dict[Hashable, str],
    of_row: Ints,
    labels: list[Hashable] | None,
    subset: _Subset,
    seed: check.Rng,
) -> Comparison:
    rng = np.random.default_rng(check.seed_from(seed))
    n, size = table.n_rows, subset.rows.size
    count = min(max(3, 2 * 10**6 // (size * len(numeric))), RANDOM_SAMPLES) | 1
    randoms = _random_samples(of_row, subset.quotas, count, rng)
    by_value = bool(subset.rows[0] >= n)
    height = n + size * by_value
    width = min(len(numeric), JOINT_COLUMNS, max(2, JOINT_CELLS // height))
    eligible = set(rng.choice(numeric, width, replace=False).tolist())
    scores = np.empty((width, height), dtype=np.float32)
    compared: list[int] = []
    joint: list[Hashable] = []
    marginal = []
    for j in numeric:
        column = _floats(table, j)
        distribution = fidelity.Marginal(column) if not np.isnan(column).all() else None
        if distribution is None or distribution.values.size == 1:
            skipped[table.names[j]] = "constant" if distribution else "empty"
            continue
        own = distribution.unrounded(subset.values(j, column))
        compared.append(j)
        marginal.append([*map(distribution.distances, [own, *(column[rows] for rows in randoms)])])
        if j in eligible or not joint:
            z = fidelity.z_scores(np.append(column, own) if by_value else column, n)
            if len(joint) < width:
                scores[len(joint)] = z.clip(-1e15, 1e15)  # a foreign value may be any size
                joint.append(table.names[j])
    if not compared:
        raise ValueError("Every numeric column is constant or empty. Pass one that varies.")
    ad, ks = np.array(marginal).transpose(2, 0, 1)  # each (columns, samples), the subset first
    points, samples = scores[: len(joint)].T, [subset.rows, *randoms]
    correlation, pair = _correlation_error(points, n, samples, joint)
    for line in points.T:
        line[np.isnan(line)] = 0
    energies, errors = fidelity.energies(points, n, samples, rng)
    counts = map(ClassCount, labels or (), np.bincount(of_row).tolist(), subset.quotas.tolist())

    def values(i: int) -> tuple[Floats, Floats]:
        column = _floats(table, compared[i])
        return column, subset.values(compared[i], column)

    return Comparison(
        rows=n,
        size=size,
        columns=tuple(table.names[j] for j in compared),
        skipped=skipped,
        ad=tuple(map(_beside_random, ad)),
        ks=tuple(map(_beside_random, ks)),
        worst_ad=_beside_random(ad.max(axis=0)),
        worst_ks=_beside_random(ks.max(axis=0)),
        energy=_beside_random(energies),
        energy_error=None if errors is None else float(errors[0]),
        correlation=correlation,
        correlation_pair=pair,
        joint_columns=len(joint) if width < len(numeric) else len(compared),
        classes=tuple(counts),
        random_samples=count,
        _values=values,
    )


def _correlation_error(
    points: Any, n: int, samples: Sequence[Ints], names: Sequence[Hashable]
) -> tuple[Measure | None, tuple[Hashable, Hashable] | None]:
    if len(names) < 2:
        return None, None
    firsts, seconds = pairs = np.triu_indices(len(names), 1)
    truth = fidelity.correlations(points[:n])[pairs]
    errors = [abs(fidelity.correlations(points[rows])[pairs] - truth) for rows in samples]
    worst = np.argmax(errors[0])
    pair = names[firsts[worst]], names[seconds[worst]]
    return _beside_random(np.array([each.max() for each in errors])), pair


def _beside_random(distances: Floats) -> Measure:
    distances = distances.round(9)  # what is left of a sum that cancels is noise
    return Measure(float(distances[0]), float(np.median(distances[1:])))
