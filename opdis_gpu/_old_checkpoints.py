"""Resuming a checkpoint under the defaults that it was written with.

Those of version 1 were: only numeric columns, no presample, crossed classes rounded one by one,
and, in files, raw FCS values and labels that differ only in spacing taken as one. A version 2 file
may be from a release that took fewer columns for identifiers. Neither read nested keys as columns.
"""

import os
import unicodedata
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np

from ._core.arrays import to_host
from ._core.quotas import allocate
from ._core.rounding import sums
from ._run import arguments as check
from ._run import checkpoint, driver
from ._run.options import Options
from ._run.population import count_classes
from ._run.quotas import Stratum, class_quotas, file_quotas
from ._run.result import Result
from ._run.selection import Selection
from ._table import Kind, Table, with_labels
from ._table.classes import class_columns
from ._table.kinds import numbered, role_in_name

Sampler: TypeAlias = Callable[
    [Table, Options, Mapping[Hashable, int] | None], tuple[Result, Selection]
]
MOST_DOUBTFUL = 5  # columns, of which every combination is tried


def sampler_for(paths: Sequence[str | os.PathLike[str]]) -> Sampler:
    """Return what stands in for `driver.sample_table`, given a run's checkpoints."""
    if any(map(checkpoint.is_version_1, paths)):
        return sample_as_version_1
    return _sample_as_version_2


def _sample_as_version_2(
    table: Table, options: Options, quotas: Mapping[Hashable, int] | None
) -> tuple[Result, Selection]:
    """If today's columns do not fit the checkpoint, try those that were once compared."""
    try:
        return driver.sample_table(table, options, quotas)
    except checkpoint.OtherDataError:
        compared, skipped = driver.compared_columns(table, options)
        today = {table.names[pick.j] for pick in compared.picks or () if not pick.annotation}
        today = {name for name in today if not _is_nested(table, name)}
        doubtful = [name for name, why in skipped.items() if why in ("identifier", "row numbers")]
        doubtful = [name for name in doubtful if not role_in_name(str(name))][:MOST_DOUBTFUL]
        for added in (c for n in range(len(doubtful) + 1) for c in combinations(doubtful, n)):
            mask = [name in today or name in added for name in table.names]
            with suppress(checkpoint.OtherDataError):
                return driver.sample_table(table, replace(options, columns=mask), quotas)
        raise


def sample_as_version_1(
    table: Table, options: Options, quotas: Mapping[Hashable, int] | None
) -> tuple[Result, Selection]:
    """Call `driver.sample_table` with version 1's defaults spelled out."""
    classes = [] if options.classes is None else class_columns(table, options.classes) or []
    if options.columns is None:
        own = classes if table.annotations is table else []
        mask = [j not in own and _was_compared(table, j) for j in range(len(table.names))]
        options = replace(options, columns=mask)
    if table.from_file:
        import pyarrow as pa

        tidy = {}
        for j in classes:
            codes, labels = numbered(table.annotations.labels(j))
            tidy[table.annotations.names[j]] = pa.array(map(_tidied, labels)).take(codes)
        table, options = with_labels(table, tidy), _with_tidy_classes(options)
    if quotas is None:
        found = count_classes(table, options)
        labels = found.classes.labels
        each = class_quotas(labels, [], found.counts, found.forced, options, 0)
        quotas = dict(zip(labels, each.tolist(), strict=True))
    else:
        quotas = _tidied(quotas)
    return driver.sample_table(table, replace(options, presample=False), quotas)


def file_quotas_as_version_1(
    strata: Sequence[Stratum], options: Options, per_file: int | None, _: bool, pooled: bool
) -> dict[Stratum, int]:
    """Round strata one by one: all in one go for a pool, or else file after file."""
    merged: dict[tuple[str, Any], Any] = {}
    for file, label, *counts in strata:
        key = file, _tidied(label)
        merged[key] = np.add(merged.get(key, 0), counts)
    strata = [Stratum(*key, *counts) for key, counts in merged.items()]
    if options.per_class is not None:
        return file_quotas(strata, _with_tidy_classes(options), None)
    files, minimum = numbered([each.file for each in strata])[0], options.min_per_class
    rows, kept = np.array([*merged.values()]).T
    if per_file is not None:
        sizes = np.minimum(sums(files, rows), per_file)
    else:
        sizes = np.array([check.sample_size(options.size, int(rows.sum()))])
        if pooled:
            files[:] = 0
        else:
            sizes = allocate(sums(files, rows), sizes[0], 1, sums(files, kept))
    each = [allocate(rows[files == f], n, minimum, kept[files == f]) for f, n in enumerate(sizes)]
    return dict(zip(strata, np.concatenate(each).tolist(), strict=True))


def _was_compared(table: Table, j: int) -> bool:
    """Every numeric column was, but for a file's row names and a Time that runs with its rows."""
    if table.kind(j) is not Kind.NUMBER or _is_nested(table, table.names[j]):
        return False
    if not table.from_file:
        return True
    if str(table.names[j]).casefold() in ("time", "hdr-t"):
        clocks = (to_host(part.numbers(j)) for part in getattr(table, "tables", [table]))
        if any(np.sum(x[1:] >= x[:-1]) >= 0.9 * (x.size - 1) for x in clocks):
            return False
    return table.role(j) not in ("row names", "time")


def _is_nested(table: Table, name: Hashable) -> bool:
    """Whether a column is a key inside another, as meta.lang is in meta."""
    outer = (j for j, other in enumerate(table.names) if str(name).startswith(f"{other}."))
    return table.from_file and "." in str(name) and any(table.kind(j) is Kind.OTHER for j in outer)


def _with_tidy_classes(options: Options) -> Options:
    return replace(options, per_class=_tidied(options.per_class))


def _tidied(label: Any) -> Any:
    """Normalize the spacing of a label, of a tuple of labels, or of a mapping's keys."""
    if hasattr(label, "items"):
        return {_tidied(key): value for key, value in label.items()}
    if isinstance(label, tuple):
        return tuple(map(_tidied, label))
    return (
        " ".join(unicodedata.normalize("NFC", label).split()) if isinstance(label, str) else label
    )
