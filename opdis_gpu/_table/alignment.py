"""Finding the data's columns, labels and values in another table: a subset, or a reference."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any, TypeAlias

import numpy as np

from .._core.arrays import Floats, Ints, to_host
from .._core.messages import option
from . import kinds
from .choice import Finder
from .classes import Classes
from .kinds import Kind
from .table import Table
from .views import View, picks_of

Labels: TypeAlias = Sequence[Hashable]
# A column as floats and, if those are codes of categories, the labels that they stand for.
Column: TypeAlias = tuple[Floats, Labels | None]
ReadColumn: TypeAlias = Callable[[int], Column]

_HOLDS = {Kind.NUMBER: "numeric", Kind.ORDERED: "made of dates or durations"}


def find_columns(
    data: View, held: Table, other: Table, least: int, noun: str = "subset"
) -> tuple[list[int], ReadColumn]:
    """Find the data's columns in the `other` table. `held` has the data's values in memory.

    It must have at `least` so many. `noun` names it in errors.
    Returns their positions, and a function that reads one with the other's rows after the data's.
    """
    table = data.base
    by_position = isinstance(table.names, range) or isinstance(other.names, range)
    if by_position and len(table.names) != len(other.names):
        raise ValueError(
            f"The data have {len(table.names):,} columns and the {noun} has "
            f"{len(other.names):,}. An array's columns go by position, so pass the same ones."
        )
    theirs = {pick.name: pick for pick in picks_of(other.annotations, True) + picks_of(other)}
    finder, found = Finder([*theirs], {}), {}
    for j, pick in enumerate(data.picks or ()):
        name = (table.annotations if pick.annotation else table).names[pick.j]
        alike = finder.one(pick.name) if isinstance(pick.name, str) else None
        if by_position and not pick.annotation:
            found[j] = pick
        elif pick.name in theirs:  # perhaps a list's component, written as a column of its own
            found[j] = theirs[pick.name]
        elif alike is not None and finder.names[alike] not in table.names:  # as Age is to age
            found[j] = theirs[finder.names[alike]]
        elif name in theirs:
            found[j] = theirs[name]._replace(component=pick.component)
            if View(other, [theirs[name]]).kind(0) is not Kind.VECTOR:
                raise ValueError(
                    f"In the {noun}: Column {name!r} is not made of lists of one length, "
                    f"as in the data. Leave it out with {option('exclude')}."
                )
    absent = [name for j, name in enumerate(data.names) if j not in found]
    if len(found) < least:
        raise ValueError(
            f"The {noun} has no column {absent[0]!r}. Columns are matched by name, so give "
            f"the {noun}'s the names that they have in the data."
        )
    view, places = View(other, [*found.values()]), {j: k for k, j in enumerate(found)}
    view.expect(range(len(found)))

    def read(j: int) -> Column:
        column, labels = as_floats(held, j)
        return np.append(column, _values(view, places[j], data, j, column, labels, noun)), labels

    return [*found], read


def as_floats(table: Table, j: int) -> Column:
    """Read a column as floats. For categories those are codes, of the labels that it also gives."""
    if table.kind(j) is not Kind.CATEGORY:
        return to_host(table.column(j)).astype(np.float64, copy=False), None
    codes, labels = kinds.categories(table.labels(j))
    return codes.astype(np.float64), labels


def _values(
    subset: Table, k: int, data: Table, j: int, column: Floats, labels: Labels | None, noun: str
) -> Floats:
    """The subset's column on the scale of the data's `column`, which has `labels` if a category."""
    kind, name = data.kind(j), data.names[j]
    levels = ordered_labels(data, j) if kind is Kind.ORDERED else None
    if known := labels or levels:
        codes, theirs = kinds.numbered(subset.labels(k))
        places = label_places(known, theirs)
        for label in compress(theirs, np.isnan(places)):
            if levels and label is not None:
                raise ValueError(
                    f"In the {noun}: Column {name!r} has a level {label!r} that the data lack."
                )
        return (places if levels else np.nan_to_num(places, nan=len(known)))[codes]
    if subset.kind(k) is not kind:
        cells = kinds.as_series(subset.labels(k))
        if cells.isna().all():  # an empty column may have been read as any kind
            return np.full(subset.n_rows, np.nan)
        if kind is Kind.ORDERED and subset.kind(k) is Kind.CATEGORY:
            with suppress(ValueError):
                return _times(cells.astype("string"))
        raise ValueError(f"In the {noun}: Column {name!r} is not {_HOLDS[kind]}, as in the data.")
    own = to_host(subset.column(k)).astype(np.float64)
    return _unrounded(own, column) if kind is Kind.NUMBER else own


def _times(cells: Any) -> Floats:
    """Parse ISO dates or durations, which a format such as h5ad holds as text, into seconds."""
    import pandas as pd

    try:
        return kinds.places(pd.to_datetime(cells, format="ISO8601", utc=True))
    except ValueError:
        return kinds.places(pd.to_timedelta(cells))


def ordered_labels(table: Table, j: int) -> list[Hashable] | None:
    """The levels of a column of kind ORDERED, unless it holds times."""
    return [*kinds.levels(next(table.batches([j])).labels(j))] or None


def class_counts(labels: Labels, theirs: Classes) -> Ints:
    """Count the subset's rows in each of the data's classes."""
    found = label_places(labels, theirs.labels)
    for c in np.flatnonzero(np.isnan(found)):
        raise ValueError(
            f"The subset has a class {theirs.labels[c]!r} that the data lack. Check that it comes "
            "from these data, or compare without classes."
        )
    return np.bincount(found.astype(np.int64)[theirs.of_row], minlength=len(labels))


def label_places(labels: Labels, theirs: Labels) -> Floats:
    """Where each of `theirs` is among `labels`, or NaN. One may be a number, and the other text."""
    exact = {label: c for c, label in enumerate(labels)}
    spelled = {_spelled(label): c for label, c in exact.items()}
    return np.array([exact.get(x, spelled.get(_spelled(x), np.nan)) for x in theirs], dtype=float)


def _spelled(label: Hashable) -> Hashable:
    if isinstance(label, tuple):
        return tuple(map(_spelled, label))
    if isinstance(label, float) and label.is_integer():
        return str(int(label))
    return None if label is None else str(label)


def _unrounded(sample: Floats, column: Floats) -> Floats:
    """Undo rounding to six digits or more, which would move a whole tie past its threshold."""
    known = np.unique(np.append(column[np.isfinite(column)], 0))
    nearest = known[(known[:-1] / 2 + known[1:] / 2).searchsorted(sample)]
    return np.where(abs(nearest / 2 - sample / 2) < 5e-6 * abs(nearest), nearest, sample)
