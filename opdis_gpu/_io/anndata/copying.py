"""Chosen rows of one or more AnnData files, with every slot, in a new one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..._core.arrays import Ints
from ..._core.errors import quoted
from ..slabs import slabs
from ..source import Notes, Rows
from . import uns
from .contents import Contents
from .elements import Csc, Csr, Dense, Element, Frame, Opaque
from .frames import frame_group, keys_for, suffixed, suffixes
from .sinks import CategorySink, SparseSink, sink_for
from .stores import Group, Style, created

Order: TypeAlias = Ints | None  # a file's columns in the first file's order; None if they are so


def write_rows(files: Sequence[Contents], parts: Sequence[Rows], path: Path, style: Style) -> Notes:
    orders = _orders([file.var for file in files])
    if orders is None:
        names = [set(file.var.index.whole()) for file in files]
        odd = next((k for k, own in enumerate(names) if own != names[0]), -1)
        raise ValueError(
            f"{files[0].path.name} and {files[odd].path.name} differ in their variables "
            f"({quoted(sorted(names[0] ^ names[odd])) or 'repeated names'}). "
            "Write them into a folder."
        )
    copy = _Copy(files, parts)
    with created(path, style) as root:
        copy.write(root, orders)
    return copy.notes


def _orders(frames: Sequence[Frame]) -> list[Order] | None:
    """None if the variables differ."""
    if len(frames) == 1:
        return [None]
    first, *others = (pd.Index(frame.index.whole(), dtype=object) for frame in frames)
    orders: list[Order] = [None]
    for names in others:
        if names.equals(first):
            orders.append(None)
        elif names.is_unique and first.is_unique and set(names) == set(first):
            orders.append(names.get_indexer(first))
        else:
            return None
    return orders


def write_whole(group: Group, key: str, entry: Any) -> None:
    if isinstance(entry, dict):
        inner = group.group(key, "dict")
        for name, each in entry.items():
            write_whole(inner, name, each)
    elif isinstance(entry, Frame):
        inner = frame_group(group, key, entry.key, entry.columns)
        for name, column in (entry.columns | {entry.key: entry.index}).items():
            write_whole(inner, name, column)
    elif isinstance(entry, Opaque):
        group.put(key, entry.item)
    elif isinstance(entry, Csr | Csc):
        layout, rows = ("csr", entry) if isinstance(entry, Csr) else ("csc", entry.columns)
        values = rows.whole()
        SparseSink(group, key, layout, entry.shape, values.dtype, entry.stored).fill([values])
    else:
        values = entry.whole()
        sink_for(group, key, [values], whole=True).fill([values])


class _Copy:
    def __init__(self, files: Sequence[Contents], parts: Sequence[Rows]) -> None:
        self._files, self._parts = files, parts
        self._count = sum(part.count for part in parts)
        self._suffixes, self.notes = suffixes(parts)
        self._labels: dict[str, list[Any]] = {}  # of obs, by column
        self._dropped: set[str] = set()
        self._differing: list[str] = []

    def write(self, root: Group, orders: Sequence[Order]) -> None:
        slots = [file.slots for file in self._files]
        self._frame(root, "obs", [file.obs for file in self._files], "obs")
        self._variables(root, slots, orders, "")
        for slot in ("layers", "obsm", "obsp"):
            group = root.group(slot, "dict")
            for key, each in self._common([own[slot] for own in slots], slot):
                self._rows(group, key, each, slot, orders if slot == "layers" else None)
        if raws := [own["raw"] for own in slots if "raw" in own]:
            raw_orders = _orders([raw["var"] for raw in raws]) if len(raws) == len(slots) else None
            if raw_orders is None:
                self._differing.append("raw")
            else:
                self._variables(root.group("raw", "raw"), raws, raw_orders, "raw/")
        kept = self._uns(root)
        self._explain(kept)

    def _common(self, each: Sequence[Mapping[str, Any]], slot: str) -> Iterator[tuple[str, Any]]:
        for key in dict.fromkeys(key for own in each for key in own):
            if all(key in own for own in each):
                yield key, [own[key] for own in each]
            else:
                self._differing.append(f"{slot}/{key}")

    def _same(self, each: Sequence[Mapping[str, Any]], prefix: str) -> dict[str, Any]:
        kept = uns.shared(each)
        self._differing += _missing(each, kept, prefix)
        return kept

    def _variables(
        self, group: Group, slots: Sequence[Mapping[str, Any]], orders: Sequence[Order], prefix: str
    ) -> None:
        """X with what describes its columns, at the root or in raw."""
        matrices = [own["X"] for own in slots if "X" in own]
        if len(matrices) == len(slots):
            self._rows(group, "X", matrices, prefix, orders)
        elif matrices:
            self._differing.append(f"{prefix}X")
        columns = [
            {
                n: c if order is None else Dense(c.whole()[order])
                for n, c in own["var"].columns.items()
            }
            for own, order in zip(slots, orders, strict=True)
        ]
        first = slots[0]["var"]
        write_whole(
            group, "var", Frame(first.key, first.index, self._same(columns, f"{prefix}var/"))
        )
        for slot in ["varm"] if prefix else ["varm", "varp"]:
            entries: list[Mapping[str, Any]] = [
                own.get(slot, {}) if order is None else {}
                for own, order in zip(slots, orders, strict=True)
            ]
            write_whole(group, slot, self._same(entries, f"{prefix}{slot}/"))

    def _blocks(self, each: Sequence[Element]) -> Iterator[tuple[int, Any]]:
        for p, (element, part) in enumerate(zip(each, self._parts, strict=True)):
            for positions in slabs(part, element.row_bytes):
                if positions.size:
                    yield p, element.take(positions)

    def _rows(
        self,
        group: Group,
        key: str,
        each: Sequence[Any],
        slot: str,
        orders: Sequence[Order] | None = None,
    ) -> None:
        """An element with a row for each of obs."""
        first, is_graph = each[0], slot == "obsp"
        if all(isinstance(element, Frame) for element in each):
            self._frame(group, key, each, f"{slot}/{key}")
        elif len(each) == 1 and isinstance(first, Opaque):
            group.put(key, first.take(self._parts[0].array()))
        elif any(isinstance(element, Frame | Opaque) for element in each) or (
            len({element.shape[1:] for element in each}) > 1 and not is_graph
        ):
            self._differing.append(f"{slot}/{key}")
        else:
            self._matrix(group, key, each, is_graph, orders or [None] * len(each))

    def _matrix(
        self, group: Group, key: str, each: Sequence[Any], is_graph: bool, orders: Sequence[Order]
    ) -> None:
        samples = [element.sample() for element in each]
        if is_graph:
            orders = [part.array() for part in self._parts]
            samples = [sample[:, order] for sample, order in zip(samples, orders, strict=True)]
        blocks = (
            (p, block if orders[p] is None else block[:, orders[p]])
            for p, block in self._blocks(each)
        )
        if not any(isinstance(e, Csr | Csc) for e in each) and not (is_graph and len(each) > 1):
            sink_for(group, key, samples).fill(block for _, block in blocks)
            return
        shape = self._count, self._count if is_graph else each[0].shape[1]
        dtype = np.result_type(*(sample.dtype for sample in samples))
        most = sum(getattr(element, "stored", math.prod(element.shape)) for element in each)
        if len(each) == 1 and isinstance(each[0], Csc) and not is_graph:
            columns = each[0].slabs(self._parts[0].array())
            SparseSink(group, key, "csc", shape, dtype, most).fill(columns)
            return
        starts = np.cumsum([0, *(part.count for part in self._parts)])
        SparseSink(group, key, "csr", shape, dtype, most).fill(
            _shifted(block, int(starts[p]), self._count) if is_graph else block
            for p, block in blocks
        )

    def _frame(self, group: Group, key: str, each: Sequence[Frame], where: str) -> None:
        columns = dict(self._common([frame.columns for frame in each], where))
        index = each[0].key
        names = list(self._parts[0].added) if where == "obs" else []
        added = dict(zip(keys_for(names, ["_index", index, *columns]), names, strict=True))
        group = frame_group(group, key, index, [*columns, *added])

        indexes = [frame.index for frame in each]
        samples = [suffixed(own.sample(), self._suffixes[0]) for own in indexes]
        blocks = (suffixed(block, self._suffixes[p]) for p, block in self._blocks(indexes))
        sink_for(group, index, samples).fill(blocks)
        for name, elements in columns.items():
            if name == index:  # both are one array
                continue
            sink = sink_for(group, name, [element.sample() for element in elements])
            sink.fill(block for _, block in self._blocks(elements))
            if isinstance(sink, CategorySink):
                self._dropped.update(map(str, sink.dropped))
                if where == "obs":
                    self._labels[name] = sink.labels
        for name, column in added.items():
            self._added(group, name, [part.added[column] for part in self._parts])

    def _added(self, group: Group, key: str, cells: Sequence[Any]) -> None:
        if all(isinstance(cell, np.ndarray) for cell in cells):
            sink_for(group, key, cells).fill(cells)
            return
        values = pd.Series(cells).to_numpy()
        if values.dtype.kind == "O":
            values = pd.Categorical(values, pd.Series(values).dropna().unique())
        sink_for(group, key, [values]).fill(
            values[np.full(positions.size, p)]
            for p, part in enumerate(self._parts)
            for positions in slabs(part, 8)
        )

    def _uns(self, root: Group) -> dict[str, Any]:
        files = self._files
        harmless = [uns.harmless(file, self._dropped, self._labels) for file in files]
        colours = uns.colours(files, self._labels)
        kept = self._same(harmless, "uns/") | colours
        write_whole(root, "uns", kept)
        private = [
            path
            for file, own in zip(files, harmless, strict=True)
            for path in _missing([file.uns], own | colours, "uns/")
        ]
        if private:
            self.notes.append(
                "Left out, since they tell of single rows or do not fit the categories that are "
                f"left: {quoted(sorted(set(private)))}."
            )
        return kept

    def _explain(self, kept: Mapping[str, Any]) -> None:
        first = self._files[0]
        if self._differing:
            lost = quoted(sorted(set(self._differing)))
            self.notes.append(f"Left out, since the files differ in them: {lost}.")
        if len(self._files) > 1 and first.slots["obsm"]:
            self.notes.append(
                "Embeddings in obsm that were computed file by file are not comparable."
            )
        if graphs := [key for key in first.slots["obsp"] if f"obsp/{key}" not in self._differing]:
            self.notes.append(
                f"The graphs in obsp ({quoted(graphs)}) have lost every neighbour that was not "
                "chosen. Compute neighbours again before clustering or UMAP."
            )
        if first.var.columns or any(not key.endswith("_colors") for key in kept):
            self.notes.append(
                "Statistics in var and uns are kept, and still describe all the rows."
            )


def _missing(each: Sequence[Mapping[str, Any]], kept: Mapping[str, Any], prefix: str) -> list[str]:
    """The outermost entries that were not kept. Those inside may be named after rows."""
    gone = {path for own in each for path in uns.paths(own, prefix)} - {*uns.paths(kept, prefix)}
    return [path for path in gone if path.rpartition("/")[0] not in gone]


def _shifted(block: Any, start: int, width: int) -> Any:
    """A file's graph, moved to its place on the diagonal."""
    from scipy.sparse import csr_matrix

    block = csr_matrix(block)
    return csr_matrix((block.data, block.indices + start, block.indptr), (block.shape[0], width))
