"""One search over one file, or over several that are pooled."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._api import downsample
from .._core.arrays import Ints
from .._core.errors import quoted
from .._core.quotas import allocate
from .._io.inputs import Input
from .._io.labels import label_text, tidied
from .._io.source import Source
from .._run.options import PerClass
from .._run.result import Result
from .._table.classes import classes_from


def search_one(
    file: Input, size: Any, per_class: PerClass, keep: Any, options: Mapping[str, Any]
) -> Result:
    classes = file.labels.frame if file.labels.frame.shape[1] else None
    if isinstance(per_class, Mapping):
        per_class = _counts(per_class, labels_in(file), pooled=False)
    values = file.source.values(file.compared)
    result = downsample(
        values,
        size,
        classes=classes,
        columns=file.compared,
        per_class=per_class,
        keep=keep,
        **options,
    )
    return _with_skipped(result, file.skipped)


def search_pooled(
    files: Mapping[str, Input],
    size: Any,
    per_file: int | None,
    per_class: PerClass,
    keep: Sequence[Any],
    scaled: bool,
    options: Mapping[str, Any],
) -> tuple[Result, list[Ints]]:
    """Each file, crossed with its classes, is a class. Also returns each file's chosen rows.

    The files have passed `check_alike`.
    """
    sources = [file.source for file in files.values()]
    compared, skipped = _shared_columns(list(files.values()))
    counts = [source.n_rows for source in sources]
    frames = [
        file.labels.frame.set_axis(range(1, file.labels.frame.shape[1] + 1), axis=1)
        for file in files.values()
    ]
    if len({frame.shape[1] for frame in frames}) > 1:
        raise ValueError("The files have different numbers of class columns. Give each the same.")
    classes = pd.DataFrame(
        {0: pd.Categorical.from_codes(np.repeat(range(len(files)), counts), list(files))}
        | {j: pd.api.types.union_categoricals([f[j] for f in frames]) for j in frames[0].columns}
    )
    if per_file is not None:
        options = dict(options)
        per_class = _file_quotas(files, per_file, options.pop("min_per_class"), keep)
    elif isinstance(per_class, Mapping):
        labels = classes_from(classes, len(classes)).labels
        check_known(per_class, [*labels, *(x[1:] for x in labels if isinstance(x, tuple))])
        per_class = _counts(per_class, labels, pooled=True)
    kind = type(sources[0]) if len({type(source) for source in sources}) == 1 else Source
    result = downsample(
        kind.stack(sources, compared, scaled),
        size,
        classes=classes,
        per_class=per_class,
        keep=None if keep[0] is None else np.concatenate(keep),
        **options,
    )
    rows = [np.flatnonzero(mask) for mask in np.split(result.mask, np.cumsum(counts)[:-1])]
    return _with_skipped(result, skipped), rows


def _with_skipped(result: Result, skipped: Mapping[Any, str]) -> Result:
    return replace(result, skipped={**skipped, **result.skipped})


def _shared_columns(files: Sequence[Input]) -> tuple[list[str], dict[str, str]]:
    first = files[0]
    skipped: dict[str, str] = {}
    for file in files:
        skipped |= file.skipped
    for file in files:
        for name in file.compared:
            if skipped.get(name) == "not numeric":
                other = next(each for each in files if name in each.skipped)
                raise ValueError(
                    f"Column {name!r} holds numbers in {file.source.path} but not in "
                    f"{other.source.path}. Correct it, or leave it out with --exclude."
                )
    return [name for name in first.compared if name not in skipped], skipped


def _file_quotas(
    files: Mapping[str, Input], per_file: int, min_per_class: int | None, keep: Sequence[Any]
) -> dict[Hashable, int]:
    """Each file's rows, shared among its classes in proportion."""
    quotas: dict[Hashable, int] = {}
    for (name, file), kept in zip(files.items(), keep, strict=True):
        frame = file.labels.frame
        of_row, labels, *_ = classes_from(frame if frame.shape[1] else None, len(frame))
        forced = np.bincount(of_row[:0] if kept is None else of_row[kept], minlength=len(labels))
        if forced.sum() > per_file:
            raise ValueError(f"--keep holds {forced.sum():,} rows of {name}. Raise --per-file.")
        shares = allocate(np.bincount(of_row), min(per_file, len(frame)), min_per_class, forced)
        for label, share in zip(labels, shares.tolist(), strict=True):
            parts = label if isinstance(label, tuple) else (label,)
            quotas[(name, *parts) if frame.shape[1] else name] = share
    return quotas


def labels_in(file: Input) -> list[Hashable]:
    frame = file.labels.frame
    return classes_from(frame, len(frame)).labels if frame.shape[1] else []


def check_known(per_class: Mapping[Any, int], labels: Collection[Hashable]) -> None:
    known = list(dict.fromkeys(map(label_text, labels)))
    if not known:
        raise ValueError("--per-class needs classes. Name them with --class-column or --labels.")
    for text in {*_by_text(per_class)} - {*known}:
        raise ValueError(f"There is no class {text!r}. The classes are {quoted(known, 20)}.")


def _by_text(per_class: Mapping[Any, int]) -> dict[str, int]:
    return {tidied(label_text(label)): count for label, count in per_class.items()}


def _counts(
    per_class: Mapping[Any, int], labels: Sequence[Hashable], pooled: bool
) -> dict[Hashable, int]:
    """In a pool, a count for T holds for a.csv/T and b.csv/T, unless they have their own."""
    asked, counts = _by_text(per_class), {}
    for label in labels:
        spellings = [label, label[1:]] if pooled and isinstance(label, tuple) else [label]
        texts = [text for text in map(label_text, spellings) if text in asked]
        if not texts:
            raise ValueError(
                f"--per-class has no count for {label_text(label)!r}. Use 0 to drop a class."
            )
        counts[label] = asked[texts[0]]
    return counts
