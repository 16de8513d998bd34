"""Writing obs and other frames, with columns that are new and names that differ."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..._table.kinds import as_series
from ..source import Notes, Rows, Source, unique
from .stores import Group

MAX_CHECKED_NAMES = 2**24
RENAMED = "So that row names differ between files, each ends in its file's number, from -1."


def frame_group(group: Group, key: str, index: str, columns: Iterable[str]) -> Group:
    return group.group(key, "dataframe", **{"_index": index, "column-order": list(columns)})


def keys_for(names: Iterable[str], taken: Sequence[str] = ("_index",)) -> list[str]:
    """A slash would open a group, and in a Zarr store a key is a file's name."""
    keys = (name.replace("/", "_").replace("\\", "_").lstrip(".") or "unnamed" for name in names)
    taken = [*dict.fromkeys([*taken, "zarr.json"])]
    return unique([*taken, *keys])[len(taken) :]


def suffixes(parts: Sequence[Rows]) -> tuple[list[str], Notes]:
    """What to append to each file's row names. All rows decide, so that every output agrees."""
    sources = [part.source for part in parts]
    if len(sources) == 1 or not _share_names(sources):
        return [""] * len(sources), []
    return [f"-{k + 1}" for k in range(len(sources))], [RENAMED]


def _share_names(sources: Sequence[Source]) -> bool:
    if sum(source.n_rows for source in sources) > MAX_CHECKED_NAMES:
        return True
    hashes = np.sort(np.concatenate([np.unique(_hashed_names(source)) for source in sources]))
    return bool((hashes[1:] == hashes[:-1]).any())


def _hashed_names(source: Source) -> Any:
    notes, hashes = source.annotations, [np.empty(0, np.uint64)]
    for name in source.identifiers()[:1]:
        j = list(notes.names).index(name)
        for batch in notes.batches([j]):
            names = as_series(batch.labels(j)).to_numpy(object)
            hashes.append(pd.util.hash_array(names, categorize=False))
    return np.concatenate(hashes)


def suffixed(names: Any, suffix: str) -> Any:
    if not suffix:
        return names
    if isinstance(names, pd.Categorical) or names.dtype.kind != "O":
        names = np.asarray(names, str).astype(object)
    return names + suffix
