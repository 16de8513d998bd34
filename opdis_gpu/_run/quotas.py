"""How many rows each class of a table, or of each of several files, gives to a sample."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import compress, repeat
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Floats, Ints
from .._core.draws import MAX_ROWS
from .._core.messages import label_as_typed, option, quoted
from .._core.quotas import allocate, allocate_crossed, filled, largest_remainder
from .._core.rounding import sums
from .._table import Table
from .._table.classes import Classes, Factor
from . import arguments as check
from .options import Options
from .population import count_classes


class Stratum(NamedTuple):
    """One class of one file, with its number of rows and how many of them `keep` forces in."""

    file: str
    label: tuple[Hashable, ...]  # an entry for each class column
    rows: int
    kept: int


def count_strata(
    file: str, table: Table, classes: list[str], kept: Ints, options: Options
) -> list[Stratum]:
    """Count a file's rows, and those at the positions `kept`, in each of its classes."""
    if not classes:
        return [Stratum(file, (), table.n_rows, kept.size)]
    found = count_classes(
        table, replace(options, classes=classes, keep=kept if kept.size else None)
    )
    labels: Any = found.classes.labels if len(classes) > 1 else zip(found.classes.labels)
    return [*map(Stratum, repeat(file), labels, found.counts.tolist(), found.forced.tolist())]


def class_quotas(
    labels: list[Hashable],
    factors: Sequence[Factor],
    counts: Ints,
    forced: Ints,
    options: Options,
    seed: int,
) -> Ints:
    """Each class's rows in the sample, from its rows in the data and those that `keep` forces in.

    Crossed classes whose `factors` are left out are each rounded alone.
    """
    if (options.size is None) == (options.per_class is None):
        raise ValueError(
            f"Pass either {option('size')}, for proportional classes, or {option('per_class')}."
        )
    if options.per_class is not None:
        return _as_asked([[label] for label in labels], counts, forced, options)
    return _proportional([factor.of_class for factor in factors], counts, forced, options, seed)


def quotas_toward(
    classes: Classes, shares: Floats, room: Ints, forced: Ints, n_rows: int, options: Options
) -> tuple[Ints, list[str]]:
    """Do as `class_quotas` does, but by a reference's or the weights' `shares`, and give notes.

    A class that is due more than its `room` gives that, and the others make up the size.
    """
    room, labels = room * (shares > 0), [*map(label_as_typed, classes.labels)]
    lacking = "no weight" if options.reference is None else "no row in the reference"
    for c in np.flatnonzero(forced > room):
        raise ValueError(
            f"{option('keep')} holds rows of class {labels[c]!r}, which has {lacking}. "
            "Leave those out."
        )
    if options.per_class is not None or options.size is options.reference is None:
        return class_quotas(classes.labels, [], room, forced, options, options.seed), []
    size = int(shares.sum()) if options.size is None else check.sample_size(options.size, n_rows)
    if size > room.sum():
        others = f": the others, or their classes, have {lacking}" * bool(room.sum() < n_rows)
        raise ValueError(
            f"The sample is to have {size:,} rows, but only {room.sum():,} can be chosen{others}. "
            f"Pass a smaller {option('size')}."
        )
    own, quotas = room > 0, np.zeros_like(room)
    counts = np.ceil(filled(shares, room, size) * (2**31 // size)).astype(np.int64) + forced
    levels = [factor.of_class[own] for factor in classes.factors]
    asked = _proportional(
        levels, counts[own], forced[own], replace(options, size=size), options.seed
    )
    quotas[own] = np.minimum(asked, room[own])  # which a minimum may have exceeded
    if left := size - quotas.sum():
        quotas += largest_remainder(room - quotas, left)
    short = quoted([*compress(labels, shares / shares.sum() * size >= room + 1)])
    note = f"Classes with too few rows for their share gave all, and the others more: {short}."
    return quotas, [note] * bool(short)


def file_quotas(
    strata: Sequence[Stratum], options: Options, per_file: int | None, across_files: bool = False
) -> dict[Stratum, int]:
    """Work out how many rows each class of each file gives, at most `per_file` a file.

    `per_class` holds in every file, unless a class's files are to share it: `across_files`.
    """
    names, labels, *totals = zip(*strata, strict=True)
    counts, forced = np.array(totals)
    if options.per_class is None:
        files, *levels = map(_numbered, [names, *zip(*labels, strict=True)])
        quotas = _proportional(levels, counts, forced, options, options.seed, files, per_file)
    elif not labels[0]:
        raise ValueError(
            f"{option('per_class')} needs classes. Name them with {option('classes')} or "
            f"{option('labels')}."
        )
    elif across_files:
        classes, quotas = _numbered(labels), np.zeros_like(counts)
        distinct = [[label] for label in dict.fromkeys(labels)]
        asked = _as_asked(distinct, sums(classes, counts), sums(classes, forced), options)
        for c, size in enumerate(asked.tolist()):
            own = classes == c
            quotas[own] = allocate(counts[own], size, 0, forced[own])
    else:  # a count for T holds for a.csv/T and b.csv/T, unless they have their own
        both = [[(each.file, *each.label), each.label] for each in strata]
        quotas = _as_asked(both, counts, forced, options)
    return dict(zip(strata, quotas.tolist(), strict=True))


def by_class(files: Sequence[Mapping[Stratum, int]]) -> dict[Hashable, int] | None:
    """Key some files' quotas by the classes of their pool, where several files are classes too."""
    quotas = {}
    for own in files:
        for (file, label, *_), quota in own.items():
            label = (file, *label) if len(files) > 1 else label or (None,)
            quotas[label if len(label) > 1 else label[0]] = quota
    return quotas or None


def check_size(options: Options, per_file: Any) -> Any:
    """Check that the rows of files are asked for in just one way, and return `per_file`."""
    ways = sum(choice is not None for choice in (options.size, per_file, options.per_class))
    if ways > 1 or (not ways and options.reference is None):
        raise ValueError(
            f"Say how many rows with one of {option('size')}, {option('per_file')} and "
            f"{option('per_class')}."
        )
    if per_file in (None, "min"):
        return per_file
    return check.whole_number("per_file", per_file, 1, MAX_ROWS)


def _numbered(labels: Sequence[Hashable]) -> Ints:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels])


def _proportional(
    levels: Sequence[Ints],
    counts: Ints,
    forced: Ints,
    options: Options,
    seed: int,
    files: Ints | None = None,
    per_file: int | None = None,
) -> Ints:
    """Share the size in proportion. `levels` has each class's label in each class column."""
    minimum = options.min_per_class
    if minimum is not None:
        minimum = check.whole_number("min_per_class", minimum, 0, MAX_ROWS)
    if files is not None and per_file is not None:
        sizes = np.minimum(sums(files, counts), per_file)
        if (most := sums(files, forced).max()) > per_file:
            raise ValueError(
                f"{option('keep')} holds {most:,} rows of a file that is to give {per_file:,}. "
                f"Raise {option('per_file')}."
            )
        return allocate_crossed(counts, levels, sizes, minimum, forced, seed, files)
    size = check.sample_size(options.size, int(counts.sum()))
    if forced.sum() > size:
        raise ValueError(
            f"{option('keep')} holds {forced.sum():,} rows, but the size is {size:,}. "
            f"Raise {option('size')}."
        )
    # Files alone are shared out as one column of classes is, provided that each is due a row.
    if len(levels) < 2 if files is None else not levels and counts.min() * size >= counts.sum():
        return allocate(counts, size, minimum, forced)
    return allocate_crossed(counts, levels, size, minimum, forced, seed, files)


def _as_asked(names: Sequence[Sequence[Any]], counts: Ints, forced: Ints, options: Options) -> Ints:
    """Follow `per_class`. `names` has the labels that it may give each class, most exact first."""
    name = option("per_class")
    asked: Any = options.per_class
    if options.min_per_class is not None:
        raise ValueError(
            f"{name} fixes every class's rows, so {option('min_per_class')} has no effect."
        )
    if hasattr(asked, "items"):  # a mapping, or a pandas Series
        quotas: Ints = np.array(_look_up(names, dict(asked.items())))
    else:
        quotas = np.minimum(counts, check.whole_number("per_class", asked, 1, MAX_ROWS))
    for c in np.flatnonzero((quotas > counts) | (quotas < forced)).tolist():
        conflict = f"{option('keep')} has {forced[c]:,}"
        if quotas[c] > counts[c]:
            conflict = f"it has {counts[c]:,}"
        raise ValueError(
            f"{name} asks {quotas[c]:,} rows of {label_as_typed(names[c][0])!r}, but {conflict}."
        )
    if not quotas.any():
        raise ValueError(f"{name} asks for no rows. Give at least one class a count above 0.")
    return quotas


def _look_up(names: Sequence[Sequence[Any]], asked: dict[Any, int]) -> list[int]:
    """Each class's count. A label may be given as text, which is all that a command line has."""
    from .._table import label_text  # which spells 1.0 as a file's labels do

    keys = {
        label_as_typed((*map(label_text, label_as_typed(key).split("/")),)): key for key in asked
    }
    keys |= {key: key for key in asked}
    found = [
        [keys[each] for label in labels for each in (label, label_as_typed(label)) if each in keys]
        for labels in names
    ]
    used, shown = (
        {key for own in found for key in own},
        [label_as_typed(labels[-1]) for labels in names],
    )
    if unknown := [key for key in asked if key not in used]:
        known = quoted([*dict.fromkeys(shown)], 20)
        raise ValueError(f"There is no class {unknown[0]!r}. The classes are {known}.")
    name = option("per_class")
    if missing := [text for text, own in zip(shown, found, strict=True) if not own]:
        raise ValueError(f"{name} has no count for {missing[0]!r}. Use 0 to drop a class.")
    return [check.whole_number(f"{name}[{key!r}]", asked[key], 0, MAX_ROWS) for key, *_ in found]
