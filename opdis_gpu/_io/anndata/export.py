"""A table from another format as a new AnnData."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..._core.errors import quoted
from ..._table import Kind, kinds
from ..fcs import Fcs
from ..fcs.metadata import metadata
from ..slabs import Replay
from ..source import Export, Notes, as_numbers, as_text
from .copying import write_whole
from .elements import held
from .frames import frame_group, keys_for, suffixed, suffixes
from .sinks import ArraySink, CategorySink, Sink
from .stores import Style, created


def write(export: Export, path: Path) -> Notes:
    """Measurements become X, row names obs_names, embeddings obsm, and other columns obs."""
    batches = Replay(export)
    schema, dtypes, widths = _survey(batches)
    index = next(iter(export.row_names), None)
    described = {export.headings.get(name, name) for name in [*export.annotations, *export.classes]}
    x = [name for name in dtypes if name not in described]
    obs = [name for name in schema.names if name not in {*x, *widths, index}]
    keys = dict(zip([*obs, *widths], [*keys_for(obs), *keys_for(widths)], strict=True))
    var, uns, notes = _about_columns(export, x)
    endings, renamed = ([], []) if index is None else suffixes(export.parts)

    with created(path, Style()) as root:
        frame = frame_group(root, "obs", "_index", [keys[name] for name in obs])
        obsm = root.group("obsm", "dict")
        names = ArraySink(frame, "_index", np.object_)
        sinks: dict[str, Sink] = {
            name: ArraySink(frame, keys[name], dtypes[name])
            if name in dtypes
            else CategorySink(frame, keys[name], [np.empty(0, object)])
            for name in obs
        }
        sinks |= {
            n: ArraySink(obsm, keys[n], dtype, [width]) for n, (width, dtype) in widths.items()
        }
        matrix = (
            ArraySink(root, "X", np.result_type(*(dtypes[n] for n in x)), [len(x)]) if x else None
        )
        ends, done = np.cumsum([part.count for part in export.parts]), 0
        for batch in batches:
            if not batch.num_rows:
                continue
            if index is None:
                names.add(_texts(pa.chunked_array([np.arange(done, done + batch.num_rows)])))
            else:  # no batch spans two files
                ending = endings[int(np.searchsorted(ends, done, "right"))]
                names.add(suffixed(_texts(as_text(batch[index]).fill_null("")), ending))
            for name, sink in sinks.items():
                read = as_numbers if name in dtypes else kinds.matrix if name in widths else _labels
                sink.add(read(batch[name]))
            if matrix is not None:
                for block in _stacked([as_numbers(batch[name]) for name in x]):
                    matrix.add(block)
            done += batch.num_rows
        for each in filter(None, [names, matrix, *sinks.values()]):
            each.close()
        write_whole(root, "var", held(var))
        write_whole(root, "uns", held(uns))
        for slot in ("layers", "obsp", "varm", "varp"):
            root.group(slot, "dict")
    if changed := [key for name, key in keys.items() if key != name]:
        notes.append(f"Renamed in obs, as the format requires: {quoted(changed)}.")
    return notes + renamed


def _survey(batches: Replay) -> tuple[pa.Schema, dict[str, Any], dict[str, tuple[int, Any]]]:
    """The types of the numeric columns, and the widths and types of the embeddings.

    Any batch may have the missing value that makes integers floats, or a list of another length.
    """
    dtypes: dict[str, Any] = {}
    shapes: dict[str, set[tuple[int, Any] | None]] = {}
    for batch in batches:
        for name, column in zip(batch.column_names, batch.columns, strict=True):
            if (values := as_numbers(column)) is not None:
                dtypes[name] = np.result_type(values.dtype, dtypes.get(name, values.dtype))
            elif column.null_count < len(column):
                block = kinds.matrix(column) if kinds.kind_of(column) is Kind.VECTOR else None
                shape = None if block is None else (block.shape[1], block.dtype)
                shapes.setdefault(name, set()).add(shape)
    widths = {}
    for name, found in shapes.items():
        known = [shape for shape in found if shape]
        if None not in found and len({width for width, _ in known}) == 1:
            widths[name] = known[0][0], np.result_type(*(dtype for _, dtype in known))
    return batch.schema, dtypes, widths


def _about_columns(export: Export, x: list[str]) -> tuple[Any, dict[str, Any], Notes]:
    """var and uns."""
    sources = [part.source for part in export.parts if isinstance(part.source, Fcs)]
    if len(sources) < len(export.parts):
        return pd.DataFrame(index=pd.Index(x, dtype=object)), {}, []
    channels = {heading: name for name, heading in export.headings.items()}
    return metadata(sources, [channels.get(name, name) for name in x])


def _texts(column: pa.ChunkedArray) -> Any:
    return as_text(column).to_numpy()


def _labels(column: pa.ChunkedArray) -> Any:
    return as_text(column).dictionary_encode().to_pandas().array


def _stacked(columns: list[Any]) -> Iterator[Any]:
    """In blocks that stay in the processor's cache."""
    step = max(1024, 2**16 // len(columns))
    for start in range(0, len(columns[0]), step):
        yield np.column_stack([column[start : start + step] for column in columns])
