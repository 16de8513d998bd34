"""Containers that give their rows as Arrow batches: any Arrow stream, and Hugging Face datasets."""

import mmap
import tempfile
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .._core.arrays import Ints
from .frames import FrameTable
from .kinds import Kind, kind_of
from .table import HEAD_ROWS
from .views import View


def stream_table(data: Any) -> FrameTable:
    """Read an Arrow stream once, as it may not be repeatable or keep its order."""
    with pa.RecordBatchReader.from_stream(data) as stream:
        return FrameTable(_spooled(stream.schema, stream))


def _spooled(schema: pa.Schema, batches: Iterable[Any]) -> pa.Table:
    """Gather batches in a temporary file that is mapped into memory, so they need not fit there."""
    with tempfile.TemporaryFile(prefix="opdis-") as file:
        with pa.ipc.new_stream(file, schema) as writer:
            for batch in batches:
                writer.write(batch)
        file.flush()
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return pa.ipc.open_stream(pa.py_buffer(mapped)).read_all()


class HuggingFaceTable(View):
    """A `datasets.Dataset`, whatever format it is set to. A ClassLabel column has its names."""

    def __init__(self, data: Any) -> None:
        self.data, head = data, data.with_format("arrow")[:2]
        # Images and sound are never read.
        wanted = [name for name in head.column_names if kind_of(head[name]) is not Kind.OTHER]
        rows = data.select_columns(wanted).with_format("arrow")
        if wanted and head[0].num_chunks > 1:  # shuffled or filtered, so each row is a chunk
            batches = (batch.combine_chunks() for batch in rows.iter(HEAD_ROWS))
            table = _spooled(rows[:2].schema, batches)
        else:
            table = rows[:] if wanted else None
        columns = dict.fromkeys(head.column_names, pa.nulls(len(data)))
        for name in wanted:
            columns[name] = cells = table[name]
            if labels := getattr(data.features[name], "names", None):  # -1 stands for none
                codes = pc.if_else(pc.less(cells, 0), None, cells).combine_chunks()
                columns[name] = pa.DictionaryArray.from_arrays(codes, labels)
        super().__init__(FrameTable(pa.table(columns)))

    def take(self, rows: Ints) -> Any:
        return self.data.select(rows)
