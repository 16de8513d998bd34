"""Parquet files, folders of them, and Delta Lake tables.

A copy keeps the schema, its metadata and the compression. Files are read with `ParquetFile`, as
the scanner of `pyarrow.dataset` holds whole row groups and refuses repeated column names.
"""

import glob
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .._core.messages import needs, quoted
from .._table import Kind, kinds, unique
from .._table.table import BATCH_ROWS
from .export import Export
from .nested import columns_for, keys_in, with_nested
from .reader import Notes, Reader, ReadOptions, Rows, check_shape, is_large

SUFFIXES = ".parquet", ".pq"
BATCH_BYTES = 2**25
SPAN_ROWS = 2**22
GROUP_BYTES = 2**26
# The codecs that PyArrow can write, by the names that it reads.
CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"} | {
    x: x for x in ("GZIP", "BROTLI", "LZ4", "ZSTD")
}
DELTA_LOG = "_delta_log"
# What marks the folder of a table whose log says which of its files and rows still count.
LAKES = {DELTA_LOG: "Delta Lake", "metadata/snap-*.avro": "Iceberg", ".hoodie": "Hudi"}
_PART = re.compile(r"(part|data|chunk)[-._]\d+([-._].*)?|0{4}\d+([-_].*)?|[0-9a-f-]{32,}([-_]\d+)?")
_SHARD = re.compile(r"(?<=.)-\d{5}-of-\d{5}(-[0-9a-f]+)?(?=\.)")  # as Hugging Face names them
_KEY = re.compile(r"([^=]+)=(.*)")
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"
_UNTYPED = "Interval", "Geometry", "Geography"  # Parquet's types that PyArrow reads as bytes

# pandas registers its Arrow types on first use. Until then, a period is read as a bare count.
pa.array(pd.PeriodIndex([], freq="D").array)


class _Span(NamedTuple):
    """Consecutive row groups of one file."""

    file: Path
    groups: range
    start: int
    n_rows: int


class Parquet(Reader):
    """One file, or several that are the parts of one table."""

    compression = "SNAPPY"
    _spans: Sequence[_Span] = ()

    def __init__(self, path: Path, options: ReadOptions, parts: Sequence[Path] = ()) -> None:
        files = parts or [path]
        refuse_lakes({file.resolve().parent for file in files})
        every = {file: _metadata(file) for file in files if file.stat().st_size or not parts}
        about = {file: each for file, each in every.items() if each.num_rows} or every
        if not about:
            raise ValueError("Every part of it is empty.")
        self._unit = "ns" if all(map(_fits_nanoseconds, about, about.values())) else "us"
        schema, *others = (self._open(file, metadata=about[file]).schema_arrow for file in about)
        if any(other != schema for other in others):
            plain = [_no_rows(each).schema for each in (schema, *others)]
            schema = pa.unify_schemas(plain, promote_options="permissive")
        for field in _key_fields(about if parts else []):
            if field.name not in schema.names:
                schema = schema.append(field)
        n_rows = sum(each.num_rows for each in about.values())
        schema, self._index = (schema, None) if others else _with_index(schema, n_rows)
        groups = [each.row_group(i) for each in about.values() for i in range(each.num_row_groups)]
        self._set_up(path, options, schema, n_rows, sum(g.total_byte_size for g in groups))
        self._spans = [*_spans(about)]
        if n_rows and self.names:
            self.compression = CODECS.get(groups[0].column(0).compression, "SNAPPY")
        if len(parts) > 1:
            self.notes.append(f"Its {len(parts):,} parts were read as one table.")
        if empty := [os.path.relpath(file, path) for file in parts if file not in about]:
            self.notes.append(f"These parts have no rows: {quoted(empty)}.")
        stored = next(iter(about.values())).schema
        if blobs := [c.path for c in stored if str(c.logical_type).startswith(_UNTYPED)]:
            self.notes.append(
                f"PyArrow has no type for the intervals or shapes in {quoted(blobs)}, so outputs "
                "hold their bytes."
            )

    def _set_up(
        self, path: Path, options: ReadOptions, schema: pa.Schema, n_rows: int, size: int
    ) -> None:
        """Describe the table, whose files hold `size` bytes."""
        check_shape(n_rows, len(schema))
        empty = _no_rows(schema).rename_columns(names := unique(schema.names))
        self.nested = columns_for([*keys_in(pa.struct(empty.schema))], {*names})
        self._empty = with_nested(empty, self.nested, self.nested)
        super().__init__(path, self._empty.column_names, n_rows)
        # A run of equal values takes no room in the file, but does in memory.
        size = max(size, 4 * n_rows * len(schema), 1)
        self.schema = schema
        self.streamed = n_rows > 0 and (options.stream or is_large(n_rows, size))
        self._kinds = [*map(kinds.kind_of, self._empty.columns)]
        self._batch_rows = min(BATCH_ROWS, max(256, BATCH_BYTES * n_rows // size))
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        self.row_names = [name for name in self.names if name in index or name in self.row_names]

    def _open(self, file: Path, **settings: Any) -> pq.ParquetFile:
        return pq.ParquetFile(file, coerce_int96_timestamp_unit=self._unit, **settings)

    def _read(self, columns: Sequence[int]) -> Iterator[pa.Table]:
        """Yield these columns in batches, with the table's types."""
        types = {self.names[j]: self.schema.field(j).type for j in columns}
        names = self.names[: len(self.schema)]
        wanted = [*types] if names == self.schema.names else None  # or names repeat
        for path, groups, start, _ in self._spans:
            keys = dict(_keys(path))
            with self._open(path, buffer_size=2**20, pre_buffer=False) as file:
                for batch in file.iter_batches(self._batch_rows, groups, wanted):
                    read = dict(zip(unique(batch.column_names), batch.columns, strict=True))
                    n = len(batch)
                    if index := self._index:
                        read[names[-1]] = pa.array(index[start] + index.step * np.arange(n))
                    for name in types.keys() - read:
                        read[name] = pa.repeat(keys.get(name), n)
                    yield pa.table({name: read[name].cast(types[name]) for name in types})
                    start += n

    def kind(self, j: int) -> Kind:
        return self._kinds[j]

    def batches(self, columns: Sequence[int]) -> Iterator[pa.Table]:
        names = [self.names[j] for j in columns]
        stored = dict.fromkeys(self.position[self.nested.get(name, [name])[0]] for name in names)
        tables = (with_nested(t, self.nested, names).select(names) for t in self._read([*stored]))
        try:
            if self.streamed:
                yield from tables
            else:
                yield pa.concat_tables([*tables] or [self._empty])
        except (pa.ArrowInvalid, OSError) as error:
            raise ValueError(f"Cannot read {self.path}. {error}") from None

    def partitions(self) -> Sequence[Self]:
        parts = []
        for span in self._spans:
            parts.append(part := copy(self))
            part._spans, part.n_rows = [span], span.n_rows
        return parts or [self]

    def lost_in_export(self) -> Notes:
        keys = set(self.schema.metadata or ()) - {b"pandas"}
        return ["Its metadata is not carried over."] if keys else []

    @classmethod
    def copy(cls, parts: Sequence[Rows], path: Path) -> Notes | None:
        first, *others = readers = [p.reader for p in parts if isinstance(p.reader, Parquet)]
        added = [next(part.extended([pa.table({})])).schema for part in parts]
        if len({*added}) > 1 or any(other.schema != first.schema for other in others):
            return None
        is_pooled = bool(others or first._spans[1:])
        schema = pa.schema(
            [*first.schema, *added[0]], _for_subset(first.schema.metadata, is_pooled)
        )
        tables = (
            pa.table(table.columns, schema=schema)
            for reader, part in zip(readers, parts, strict=True)
            for table in part.extended(reader.to_arrow(part, False))
        )
        _save(tables, path, first.compression)
        if any(other.lost_in_export() for other in others):
            return [f"The metadata is that of {first.path.name}."]
        return []


class Delta(Parquet):
    """The live rows of a Delta Lake table, in its latest version at the time of opening."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._folder, self._version = path.absolute(), None
        table = self._table()
        self._version, schema = table.version(), pa.schema(table.schema().to_arrow())
        n_rows = sum(batch.num_rows for batch in table.scan(schema.names[:1]))
        size = pc.sum(pa.table(table.get_add_actions())["size_bytes"], min_count=0).as_py()
        self._set_up(path, options, schema, n_rows, size)
        self.notes.append(f"It was read as version {self._version} of a Delta Lake table.")

    def _table(self) -> Any:
        """Open the table, at the version that was first read."""
        with needs("delta"):
            import deltalake
        try:
            return deltalake.DeltaTable(self._folder, self._version)
        except deltalake.exceptions.DeltaError as error:
            raise ValueError(f"deltalake cannot read it: {error!s:.300}") from None

    def _read(self, columns: Sequence[int]) -> Iterator[pa.Table]:
        fields = pa.schema([self.schema.field(j) for j in columns])
        # With one partition, every scan gives the rows in the same order.
        settings = {"target_partitions": 1, "batch_size": self._batch_rows}
        session = {f"datafusion.execution.{key}": value for key, value in settings.items()}
        for batch in self._table().scan(fields.names, session_config=session):
            yield pa.table(batch).cast(fields)


def read(path: Path, options: ReadOptions, parts: Sequence[Path] = ()) -> Parquet:
    """Open a file, or a table that `claim` found."""
    return Delta(path, options) if path / DELTA_LOG in parts else Parquet(path, options, parts)


def write(export: Export, path: Path) -> Notes:
    """Write any table as one Parquet file."""
    _save(export.batches(), path)
    return []


def claim(paths: Sequence[Path]) -> list[tuple[Path, list[Path]]]:
    """Find the tables whose parts are these files, or lie in this folder.

    Return each table's name as a path, with its parts; or nothing if each file is a table.
    """
    first, files = paths[0], [*paths]
    if is_folder := len(paths) == 1 and first.is_dir():
        if (first / DELTA_LOG).is_dir():
            return [(first, [first / DELTA_LOG])]
        refuse_lakes({first.resolve()})
        files = _below(first)
    elif len(paths) == 1 and not _keys(first):
        return []
    if not all(file.suffix.lower() in SUFFIXES and file.is_file() for file in files):
        return []
    splits: dict[Path, list[Path]] = {}
    for file in files:
        splits.setdefault(file.with_name(_SHARD.sub("", file.name)), []).append(file)
    is_sharded = splits.keys() != {*files}
    roots = {Path(os.path.abspath(file)).parents[len(_keys(file))] for file in files}  # noqa: PTH100
    is_one = len(roots) == 1 and (
        len({file.parent for file in files}) > 1
        or all(_PART.fullmatch(file.stem) for file in files)
        or (is_folder and first.suffix.lower() in SUFFIXES)
    )
    if is_one and not (is_sharded and len({split.name for split in splits}) > 1):
        return [(first if is_folder else roots.pop(), files)]
    return [
        (name, parts if parts != [name] else []) for name, parts in splits.items() if is_sharded
    ]


def _holds(folder: Path, pattern: str) -> bool:
    return any(glob.iglob(pattern, root_dir=folder))  # noqa: PTH207


def refuse_lakes(folders: set[Any], holds: Callable[[Any, str], bool] = _holds) -> None:
    """Refuse folders in a lake's table, as its files may hold deleted and outdated rows.

    `holds` tells whether anything matches a pattern in a folder.
    """
    for folder in folders.union(*(folder.parents for folder in folders)):
        for mark, name in LAKES.items():
            if holds(folder, mark):
                advice = "Give that folder" if mark == DELTA_LOG else "Export it to Parquet first"
                raise ValueError(
                    f"{folder} is a table of {name}, whose files may hold rows that were deleted "
                    f"or replaced, so they are not read as plain Parquet. {advice}."
                )


def _below(folder: Path) -> list[Path]:
    """List a table's files in their numbers' order. Writers begin other files with _ or a dot."""
    files = []
    for path in sorted(
        folder.iterdir(), key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(40), p.name)
    ):
        if path.is_dir():
            files += _below(path) if _KEY.fullmatch(path.name) else []
        elif path.suffix.lower() in SUFFIXES and not path.name.startswith(("_", ".")):
            files.append(path)
    return files


def _keys(file: Path) -> list[tuple[str, str | None]]:
    """Read the folders such as year=2024 that hold a file, outermost first."""
    folders = Path(os.path.abspath(file)).parents  # noqa: PTH100  (a link keeps its own place)
    found = takewhile(bool, (_KEY.fullmatch(folder.name) for folder in folders))
    pairs = [map(unquote, key.groups()) for key in found if key]
    return [(name, None if text == _NO_KEY else text) for name, text in reversed(pairs)]


def _key_fields(files: Iterable[Path]) -> Iterator[pa.Field]:
    """Yield a column for each key. It holds numbers or dates only if all are spelled as such."""
    each = [dict(_keys(file)) for file in files]
    for name in dict.fromkeys(chain(*each)):
        text, fitting = pa.array([keys.get(name) for keys in each], "string"), "string"
        for kind in ("float64", "date32", "int64"):  # the last that fits is taken
            with suppress(pa.ArrowInvalid):
                if text.cast(kind).cast(text.type) == text:
                    fitting = kind
        yield pa.field(name, fitting)


def _no_rows(schema: pa.Schema) -> pa.Table:
    """Make an empty table, in which Arrow's view types have become ordinary ones."""
    columns = [kinds.plain_layout(pa.nulls(0, kind)) for kind in schema.types]
    return pa.table(columns, schema.names, metadata=schema.metadata)


def _metadata(file: Path) -> Any:
    """Read a file's footer, or name the file that is damaged."""
    try:
        return pq.read_metadata(file)
    except pa.ArrowException as error:
        raise ValueError(f"{file} is damaged, or no Parquet file: {error}") from None


def _spans(about: dict[Path, Any]) -> Iterator[_Span]:
    """Cut files into runs of about SPAN_ROWS rows, which different workers can read."""
    start = 0
    for file, each in about.items():
        first = n_rows = 0
        for group in range(each.num_row_groups):
            n_rows += each.row_group(group).num_rows
            if n_rows and (n_rows >= SPAN_ROWS or group + 1 == each.num_row_groups):
                yield _Span(file.absolute(), range(first, group + 1), start, n_rows)
                start, first, n_rows = start + n_rows, group + 1, 0


def _fits_nanoseconds(file: Path, about: Any) -> bool:
    """Tell whether a file's INT96 timestamps, which are Spark's, all lie from 1678 to 2261."""
    paths = [column.path for column in about.schema if column.physical_type == "INT96"]
    if not paths or any("." in path for path in paths):  # in a list or a struct, they may not
        return not paths
    batches = pq.ParquetFile(file, coerce_int96_timestamp_unit="ms").iter_batches(columns=paths)
    ends = (pc.max(pc.abs(column.cast("int64"))).as_py() for b in batches for column in b.columns)
    return all(milliseconds < 2**63 // 10**6 for milliseconds in filter(None, ends))


def _with_index(schema: pa.Schema, n_rows: int) -> tuple[pa.Schema, range | None]:
    """Make a column of keys that pandas stored as a range in the metadata, which fits no subset."""
    about = schema.pandas_metadata or {}
    index = next(iter(about.get("index_columns", [])), None)
    if not isinstance(index, dict):
        return schema, None
    name, keys = index["name"], range(index["start"], index["stop"], index["step"])
    if len(keys) != n_rows or (name is None and keys == range(n_rows)):
        return schema, None
    field = name if isinstance(name, str) and name not in schema.names else "__index_level_0__"
    about["index_columns"] = [field]
    types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
    about["columns"].append({"name": name, "field_name": field, **types})
    metadata = schema.metadata | {b"pandas": json.dumps(about)}
    return pa.schema([*schema, (field, pa.int64())], metadata), keys


def _for_subset(metadata: Any, is_pooled: bool) -> Any:
    """Remove from GeoParquet's metadata what need not be true of the written rows."""
    if b"geo" not in (metadata or ()):
        return metadata
    geo = json.loads(metadata[b"geo"])
    for column in geo.get("columns", {}).values():
        column.pop("bbox", None)
        if is_pooled:
            column["geometry_types"] = []  # which means any
    return metadata | {b"geo": json.dumps(geo)}


def _save(tables: Iterable[pa.Table], path: Path, compression: str = "SNAPPY") -> None:
    """Write tables, gathered into row groups: a sample has only a few rows of each batch."""
    tables = map(_pruned, tables)
    waiting, size = [next(tables)], 0
    with (
        path.open("wb") as file,
        pq.ParquetWriter(file, waiting[0].schema, compression=compression) as writer,
    ):
        for table in filter(len, tables):
            if size >= GROUP_BYTES:
                writer.write_table(_pruned(pa.concat_tables(waiting)))
                waiting, size = [], 0
            waiting.append(table)
            size += table.nbytes
        writer.write_table(_pruned(pa.concat_tables(waiting)))


def _pruned(table: pa.Table) -> pa.Table:
    """Drop unused values from dictionaries, which are written whole and may name other rows."""
    for j, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type) and not field.type.ordered:
            column = table.column(j).combine_chunks()
            used = pc.unique(column.indices).drop_null().sort()
            codes = pc.index_in(column.indices, used).cast(field.type.index_type)
            pruned = pa.DictionaryArray.from_arrays(codes, column.dictionary.take(used))
            table = table.set_column(j, field, pruned)
    return table
