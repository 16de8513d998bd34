"""From the caller's size, classes and forced rows to what each search draws from."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Ints
from .._core.draws import MAX_ROWS, Strata
from .._core.quotas import allocate
from .._table.classes import Classes
from . import arguments as check
from .options import Options, PerClass


class ClassCount(NamedTuple):
    """A class's rows in the data and in the sample. The label is None for unlabelled rows."""

    label: Hashable
    rows: int
    sampled: int


@dataclass(frozen=True)
class Part:
    """Rows that are searched against their own distribution: the whole table, or one class."""

    rows: Ints | slice
    strata: Strata
    seed: int
    classes: tuple[ClassCount, ...]
    kept: int


@dataclass(frozen=True)
class Plan:
    parts: tuple[Part, ...]
    classes: tuple[ClassCount, ...]
    within_classes: bool
    seed: int


def make_plan(
    classes: Classes, options: Options, seed: int, fixed: Mapping[Hashable, int] | None = None
) -> Plan:
    """`fixed` has each label's quota, where the caller has worked them out."""
    size, per_class, keep = options.size, options.per_class, options.keep
    within_classes, min_per_class = options.within_classes, options.min_per_class
    of_row = classes.of_row
    counts = np.bincount(of_row)
    kept = check.row_mask("keep", [] if keep is None else keep, of_row.size)
    forced = np.bincount(of_row[kept], minlength=counts.size)
    if fixed is not None:
        quotas = np.array([fixed[label] for label in classes.labels])
    elif (size is None) == (per_class is None):
        raise ValueError("Pass either size, for proportional classes, or per_class.")
    elif per_class is None:
        quotas = proportional(counts, forced, size, min_per_class)
    elif min_per_class is not None:
        raise ValueError("per_class= fixes every class's rows, so min_per_class= has no effect.")
    else:
        quotas = _as_asked(classes.labels, counts, forced, per_class)
    tally = tuple(map(ClassCount, classes.labels, counts.tolist(), quotas.tolist()))
    if not within_classes and per_class is None:
        whole = Part(slice(None), _strata(of_row, quotas, kept), seed, tally, int(forced.sum()))
        return Plan((whole,), tally, False, seed)
    if classes.labels == [None]:
        raise ValueError("There are no classes to search one by one. Pass classes, or only a size.")
    members = np.split(np.argsort(of_row, kind="stable"), np.cumsum(counts)[:-1])
    parts = []
    for c in np.flatnonzero(quotas).tolist():
        strata = _strata(np.zeros_like(members[c]), quotas[[c]], kept[members[c]])
        parts.append(Part(members[c], strata, _child(seed, c), (tally[c],), int(forced[c])))
    return Plan(tuple(parts), tally, True, seed)


def _child(seed: int, c: int) -> int:
    """A class's own seed. Under a shared one, classes of one size would draw the same positions."""
    return int(np.random.SeedSequence(seed, spawn_key=(c,)).generate_state(1, np.uint64)[0]) >> 11


def proportional(counts: Ints, forced: Ints, size: Any, min_per_class: int | None) -> Ints:
    size = check.sample_size(size, int(counts.sum()))
    if forced.sum() > size:
        raise ValueError(f"keep holds {forced.sum():,} rows, but size is {size:,}. Raise the size.")
    if min_per_class is not None:
        min_per_class = check.whole_number("min_per_class", min_per_class, 0, MAX_ROWS)
    return allocate(counts, size, min_per_class, forced)


def _as_asked(labels: list[Hashable], counts: Ints, forced: Ints, per_class: PerClass) -> Ints:
    if per_class is not None and hasattr(per_class, "items"):  # a mapping, or a pandas Series
        quotas = np.array(_by_label(labels, dict(per_class.items())))
    else:
        quotas = np.minimum(counts, check.whole_number("per_class", per_class, 1, MAX_ROWS))
    for c in np.flatnonzero((quotas > counts) | (quotas < forced)):
        conflict = f"it has {counts[c]:,}" if quotas[c] > counts[c] else f"keep has {forced[c]:,}"
        raise ValueError(f"per_class asks {quotas[c]:,} rows of {labels[c]!r}, but {conflict}.")
    if not quotas.any():
        raise ValueError("per_class asks for no rows. Give at least one class a count above 0.")
    return quotas


def _by_label(labels: list[Hashable], asked: Mapping[Any, int]) -> list[int]:
    """A label may be given as its text, which is all that a command line has."""
    keys = [label if label in asked else str(label) for label in labels]
    known = set(keys)
    if unknown := [key for key in asked if key not in known]:
        raise ValueError(f"There is no class {unknown[0]!r}. The classes are {labels!r:.300}.")
    if missing := [label for label, key in zip(labels, keys, strict=True) if key not in asked]:
        raise ValueError(f"per_class has no count for {missing!r:.300}. Use 0 to drop a class.")
    return [check.whole_number(f"per_class[{key!r}]", asked[key], 0, MAX_ROWS) for key in keys]


def _strata(of_row: Ints, quotas: Ints, kept: NDArray[np.bool_]) -> Strata:
    """A class's kept rows become a stratum that is taken whole, out of the class's quota."""
    if not kept.any():
        return Strata(of_row, np.bincount(of_row), quotas)
    of_row = of_row + quotas.size * kept
    counts = np.bincount(of_row, minlength=2 * quotas.size)
    forced, exists = counts[quotas.size :], counts > 0
    quotas = np.concatenate([quotas - forced, forced])
    return Strata((np.cumsum(exists) - 1)[of_row], counts[exists], quotas[exists])
