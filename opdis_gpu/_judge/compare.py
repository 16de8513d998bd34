"""Judging any subset, from any tool, against the data and against random samples."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Ints, to_host
from .._core.quotas import allocate
from .._run import arguments as check
from .._run.options import Options
from .._run.population import class_picks
from .._run.result import ClassCount
from .._run.whole import load
from .._table import Kind, Table, View, as_table, choose, kinds
from .._table.classes import Classes, classes_in
from . import joint, matching, plain
from .comparison import Comparison
from .marginal import Counted, Measure, by_value, distances

RANDOM_SAMPLES = 21
# Energy and correlations need columns side by side. These limits keep that within 1 GB.
JOINT_COLUMNS = 1000
JOINT_CELLS = 2**28
JOINT_LABELS = 12  # of a category


def compare(
    data: Any,
    indices: Any,
    *,
    classes: Any = None,
    columns: Iterable[Hashable] | str | int | None = None,
    exclude: Iterable[Hashable] | str | int | None = None,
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
    whole = _Data.of(as_table(data, use_rep, layer), classes, columns, exclude)
    rows = check.row_positions("indices", indices, whole.table.n_rows)
    if not rows.size:
        raise ValueError("The subset has no rows. Pass at least one.")
    quotas = np.bincount(whole.classes.of_row[rows], minlength=len(whole.classes.labels))
    subset = _Given(rows, quotas, classes is not None, lambda j, column, labels: column[rows])
    return _measure(whole, range(len(whole.table.names)), subset, check.seed_from(rng))


def compare_tables(
    data: Any,
    subset: Any,
    *,
    classes: Any = None,
    columns: Iterable[Hashable] | str | int | None = None,
    exclude: Iterable[Hashable] | str | int | None = None,
    use_rep: str | None = None,
    layer: str | None = None,
    rng: check.Rng = 0,
) -> Comparison:
    """The same as `compare`, for a subset that is given by its values, as another tool wrote it.

    Parameters
    ----------
    data, columns, exclude, use_rep, layer, rng
        As for `compare`.
    subset : array, frame or AnnData
        Its columns are matched to the data's by name, and an array's by position. Categories are
        matched by their labels.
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
            "Give the full data first, then a subset with at least one row."
        )
    whole = _Data.of(table, classes, columns, exclude)
    theirs, shared = matching.partners(whole.view, other, required=columns is not None)
    whole.skipped.update(
        {name: "not in the subset" for j, name in enumerate(whole.view.names) if j not in shared}
    )
    names = whole.classes.columns
    labelled = bool(names) and set(names) <= set(other.annotations.names)
    if labelled:
        quotas = matching.class_counts(whole.classes.labels, classes_in(other, names))
    else:
        quotas = allocate(np.bincount(whole.classes.of_row), other.n_rows, 0)

    def values(j: int, column: Floats, labels: Sequence[Hashable] | None) -> Floats:
        return matching.values(theirs, shared[j], whole.view, j, column, labels)

    rows = np.arange(table.n_rows, table.n_rows + other.n_rows)
    return _measure(whole, [*shared], _Given(rows, quotas, labelled, values), check.seed_from(rng))


class _Data(NamedTuple):
    view: View  # the compared columns
    table: Table  # the same; a copy, if they are streamed
    classes: Classes
    skipped: dict[Hashable, str]

    @classmethod
    def of(cls, table: Table, classes: Any, columns: Any, exclude: Any) -> "_Data":
        choice = choose(table, columns, exclude, [p.name for p in class_picks(table, classes)])
        view = choice.required()
        if table.streamed:
            held, found, _ = load(view, Options(classes=classes), "A comparison")
            return cls(view, held, found, choice.skipped)
        check.row_count(table.n_rows)
        return cls(view, view, classes_in(table, classes), choice.skipped)

    def column(self, j: int) -> tuple[Floats, list[Hashable] | None]:
        """With what the numbers stand for, if they are categories."""
        if self.table.kind(j) is not Kind.CATEGORY:
            return to_host(self.table.column(j)).astype(np.float64, copy=False), None
        codes, labels = kinds.categories(self.table.labels(j))
        return codes.astype(np.float64), labels


class _Given(NamedTuple):
    rows: Ints  # past the data's last row if it is known by its values alone
    quotas: Ints
    has_classes: bool
    values: Callable[[int, Floats, Sequence[Hashable] | None], Floats]  # from the data's column


class _Points:
    """Columns side by side, as many as the limits allow, for the joint measures."""

    def __init__(
        self, columns: Sequence[int], n: int, rows: Ints, rng: np.random.Generator
    ) -> None:
        self.n, self.height = n, max(n, int(rows[-1]) + 1)
        self.room = min(JOINT_COLUMNS, max(2, JOINT_CELLS // self.height))
        self.eligible = set(rng.permutation(columns)[: self.room].tolist())
        self.is_partial = self.room < len(columns)
        self.names: list[Hashable] = []  # of the lines that are not a category's
        self.count = 0
        self._lines = np.empty((len(self.eligible), self.height), dtype=np.float32)
        self._indicators: list[NDArray[Any]] = []

    def add(self, j: int, name: Hashable, column: Floats, own: Floats, labelled: bool) -> None:
        if self.count == len(self.eligible) or (self.count and j not in self.eligible):
            return
        self.count += 1
        values = np.append(column, own) if self.height > self.n else column
        if labelled:
            most = min(JOINT_LABELS, self.room // len(self.eligible))
            self._indicators.append(joint.indicators(values, self.n, most))
        else:  # a foreign value may be any size
            self._lines[len(self.names)] = joint.z_scores(values, self.n).clip(-1e15, 1e15)
            self.names.append(name)

    def correlation(self, samples: Ints) -> tuple[Measure | None, tuple[Hashable, Hashable] | None]:
        if len(self.names) < 2:
            return None, None
        points = self._lines[: len(self.names)].T
        firsts, seconds = pairs = np.triu_indices(len(self.names), 1)
        truth = joint.correlations(points[: self.n])[pairs]
        errors = [abs(joint.correlations(points[rows])[pairs] - truth) for rows in samples]
        worst = np.argmax(errors[0])
        largest = Measure.of(np.array([each.max() for each in errors]).round(9))
        return largest, (self.names[firsts[worst]], self.names[seconds[worst]])

    def energies(self, samples: Ints, rng: np.random.Generator) -> joint.Energies:
        """It puts missing values at their column's mean, for good."""
        lines = self._lines[: len(self.names)]
        for line in lines:
            line[np.isnan(line)] = 0
        lines = np.vstack([lines, *self._indicators]) if self._indicators else lines
        return joint.energies(lines.T, self.n, samples, rng)


def _measure(data: _Data, columns: Sequence[int], subset: _Given, seed: int) -> Comparison:
    table, skipped, (of_row, class_labels, *_) = data.table, data.skipped, data.classes
    rng, n, size = np.random.default_rng(seed), table.n_rows, subset.rows.size
    count = min(max(3, 2 * 10**6 // (size * len(columns))), RANDOM_SAMPLES) | 1
    # Not the seed's first trials, one of which may be the subset itself.
    randoms = plain.by_class(of_row, subset.quotas, count, int(rng.integers(2**53)))
    points = _Points(columns, n, subset.rows, rng)
    compared: list[int] = []
    labels_of: dict[int, Sequence[Hashable]] = {}

    def counted() -> Iterable[Counted]:
        table.expect(columns)
        for j in columns:
            column, labels = data.column(j)
            low, high = np.fmin.reduce(column), np.fmax.reduce(column)
            if not low < high:
                skipped[table.names[j]] = "constant" if low == high else "empty"
                continue
            own = subset.values(j, column, labels)
            if labels is not None:
                labels_of[len(compared)] = labels
            compared.append(j)
            points.add(j, table.names[j], column, own, labels is not None)
            yield by_value(column, np.vstack([own, column[randoms]]), labels is not None)
        if not compared:
            raise ValueError("Every compared column is constant or empty. Pass one that varies.")

    def values(i: int) -> tuple[Floats, Floats]:
        column, labels = data.column(compared[i])
        return column, subset.values(compared[i], column, labels)

    ad, ks = distances(counted())
    samples = np.vstack([subset.rows, randoms])
    correlation, pair = points.correlation(samples)
    energies, errors = points.energies(samples, rng)
    counts = map(ClassCount, class_labels, np.bincount(of_row).tolist(), subset.quotas.tolist())
    return Comparison(
        rows=n,
        size=size,
        columns=tuple(table.names[j] for j in compared),
        skipped=skipped,
        ad=tuple(Measure.each(ad)),
        ks=tuple(Measure.each(ks)),
        worst_ad=Measure.of(ad.max(axis=0)),
        worst_ks=Measure.of(ks.max(axis=0)),
        energy=Measure.of(energies.round(9)),
        energy_error=None if errors is None else float(errors[0]),
        correlation=correlation,
        correlation_pair=pair,
        joint_columns=points.count if points.is_partial else len(compared),
        classes=tuple(counts) if subset.has_classes else (),
        random_samples=count,
        _data=data.view,
        _positions=compared,
        _labels=labels_of,
        _values=values,
    )
