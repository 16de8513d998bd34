"""Which entries of uns may go with a subset of the rows."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .. import slabs
from .contents import Contents
from .elements import Categorical, Dense, Element, Frame, Masked, Opaque, held
from .stores import is_group

# scanpy's root of a pseudotime is a row's position or its values; other tools follow it.
POSITIONS = re.compile(
    r"[ix]root|(.*_)?(root|start|end|terminal)_?cells?|(.*_)?(idx|indices|waypoints)", re.IGNORECASE
)


def colours(files: Sequence[Contents], labels: Mapping[str, list[Any]]) -> dict[str, Any]:
    """They go by the categories' order. `labels` has those that were written, by column."""
    entries = {}
    for name, wanted in labels.items():
        known: dict[str, Any] = {}
        for file in reversed(files):
            palette, column = file.uns.get(f"{name}_colors"), file.obs.columns.get(name)
            if isinstance(palette, Dense) and column:
                categories = getattr(column.sample(), "categories", [])
                known |= zip(map(str, categories), palette.whole().tolist(), strict=False)
        if known and all(str(label) in known for label in wanted):
            entries[f"{name}_colors"] = held(np.array([known[str(label)] for label in wanted]))
    return entries


def harmless(file: Contents, dropped: Collection[str], categorical: Collection[str]) -> Any:
    """uns without what tells of single rows or of `dropped` categories, and without colours."""
    palettes = {f"{name}_colors" for name in categorical}
    entries = {
        key: entry
        for key, entry in file.uns.items()
        if not (key in palettes and isinstance(entry, Dense))
    }
    entries = _without_rows(entries, file.n_rows)
    # Clusters and rows are both called 0, 1 and 2, which gives nothing away.
    listed = {key: {*_listed(entry)} for key, entry in entries.items()}
    names = _rows_among(
        file, {word for each in listed.values() for word in each if not word.isdigit()}
    )
    names |= {label for label in dropped if not label.isdigit()}
    return {
        key: entry
        for key, entry in entries.items()
        if names.isdisjoint(listed[key]) and names.isdisjoint(_keys(entry))
    }


def _without_rows(entries: Mapping[str, Any], n_rows: int) -> dict[str, Any]:
    kept = {}
    for key, entry in entries.items():
        shape = (len(entry),) if isinstance(entry, dict) else entry.shape
        if n_rows not in shape and not POSITIONS.fullmatch(key):
            kept[key] = _without_rows(entry, n_rows) if isinstance(entry, dict) else entry
    return kept


def _listed(entry: Any) -> Iterator[str]:
    """The texts in an entry's arrays and frames."""
    if isinstance(entry, dict | Frame):
        inner = (
            entry.values() if isinstance(entry, dict) else [entry.index, *entry.columns.values()]
        )
        for each in inner:
            yield from _listed(each)
    elif isinstance(entry, Categorical | Masked | Dense) and entry.sample().dtype.kind == "O":
        values = entry.whole()
        yield from map(str, np.asarray(getattr(values, "categories", values)).flat)


def _keys(entry: Any) -> Iterator[str]:
    if isinstance(entry, dict):
        for key, inner in entry.items():
            yield from (key, *_keys(inner))
    elif isinstance(entry, Frame):
        yield from entry.columns
    elif isinstance(entry, Opaque) and hasattr(entry.item, "dtype"):
        yield from entry.item.dtype.names or ()


def _rows_among(file: Contents, words: set[str]) -> set[str]:
    rows, found = range(file.n_rows if words else 0), set()
    step = slabs.SLAB_BYTES // file.obs.index.row_bytes + 1
    for start in rows[::step]:
        found |= words.intersection(file.obs.index.take(rows[start : start + step]).tolist())
    return found


def shared(entries: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The entries that are the same in all of these."""
    if len(entries) == 1:
        return dict(entries[0])
    kept = {}
    for key in entries[0]:
        each = [own[key] for own in entries if key in own]
        if len(each) < len(entries):
            continue
        if all(isinstance(entry, dict) for entry in each):
            kept[key] = shared(each)
        elif all(isinstance(e, Element) for e in each) and len({*map(_content, each)}) == 1:
            kept[key] = each[0]
    return kept


def _content(entry: Element) -> Any:
    if isinstance(entry, Frame):
        return (*entry.columns, *map(_content, [entry.index, *entry.columns.values()]))
    if isinstance(entry, Opaque):
        return object() if is_group(entry.item) else repr(np.asarray(entry.value).tolist())
    values = entry.whole()
    if hasattr(values, "indptr"):
        return values.shape, *(x.tobytes() for x in (values.indptr, values.indices, values.data))
    return values.shape, repr(values.tolist()) if values.dtype.kind == "O" else np.asarray(
        values
    ).tobytes()


def paths(entries: Mapping[str, Any], prefix: str) -> Iterator[str]:
    for key, entry in entries.items():
        yield f"{prefix}{key}"
        if isinstance(entry, dict):
            yield from paths(entry, f"{prefix}{key}/")
