"""JSON Lines: an object on each line. Chosen records are copied as they were written."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import chain
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from .._core.arrays import Ints
from .cells import Place, as_column, has_huge
from .export import Export, dumped, without_nan
from .lines import LineReader, as_bytes, block_options, ended, join_cells, open_to_write, strings
from .nested import Keys, columns_for, keys_in, with_nested
from .reader import Notes, ReadOptions, Rows, check_shape

BATCH_CELLS = 2**17
ADVICE = 'Write one whole record on each line, as in {"x": 1}.'


class Jsonl(LineReader):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._texts: dict[str, pa.DataType] = {}  # keys with a string somewhere, which stay text
        self._stored: dict[str, None] = {}  # the records' own keys, in order
        self._inner: dict[Keys, None] = {}
        super().__init__(path, options)
        self.name_columns({key: key for key in (*self._stored, *self.nested)}, [])

    def survey(
        self, records: pa.Array, place: Place, final: bool, take: Callable[[Ints], pa.Array]
    ) -> None:
        rows = self.non_empty(records)
        own = take(rows)
        for at in rows[np.logical_not(pc.match_substring_regex(own, r"^\s*\{"))]:
            raise ValueError(f"{place(at).capitalize()} is not an object. {ADVICE}")
        texts = {key: kind for key, kind in self._texts.items() if key in self._stored}
        cells = _read(own, texts, "infer")
        if cells is not None and "timestamp" in str(cells.schema.types):
            cells = _read(own, _undated(pa.struct(cells.schema)), "infer")
        if cells is None:
            objects = [*map(partial(_loaded, place), rows, own.to_pylist())]
            stored = dict.fromkeys(chain.from_iterable(objects))
            inner = self._learn(stored, chain.from_iterable(map(keys_in, objects)))
            cells = self._as_table(objects, stored | dict.fromkeys(inner))
        else:
            inner = self._learn(cells.column_names, keys_in(pa.struct(cells.schema)))
            cells = with_nested(cells, self.nested, inner)
        self._texts |= {f.name: f.type for f in cells.schema if f.type == pa.string()}
        self.add_rows(own, cells, lambda i: place(rows[i]), ".")

    def _learn(self, stored: Iterable[str], inner: Iterable[Keys]) -> list[str]:
        """Take note of some records' keys, and return the names of their nested columns."""
        self._stored |= dict.fromkeys(stored)
        self._inner |= (found := dict.fromkeys(inner))
        self.nested = columns_for(self._inner, self._stored)
        return [name for name, keys in self.nested.items() if keys in found]

    def parse(self, records: pa.Array, keys: Sequence[str]) -> pa.Table:
        types = {key: self._texts.get(key, self.profiles[key].arrow_type) for key in keys}
        with suppress(pa.ArrowTypeError):  # a key is an object in only some records
            schemas = (
                pa.schema(reduce(_inside, self.nested.get(key, (key,))[::-1], kind))
                for key, kind in types.items()
            )
            schema = pa.unify_schemas([pa.schema([]), *schemas]) if self.nested else types
            if (cells := _read(records, schema, "ignore")) is not None:
                return with_nested(cells, self.nested, keys).select(keys)
        return self._as_table([*map(json.loads, records.to_pylist())], types)

    def _as_table(self, objects: list[Any], types: dict[str, Any]) -> pa.Table:
        """Make columns of what Python has parsed. A type of None is left to the values."""
        check_shape(0, len(types))
        columns = {}
        for name, kind in types.items():
            values = objects
            for key in self.nested.get(name, [name]):
                values = [each.get(key) if isinstance(each, dict) else None for each in values]
            columns[name] = as_column(values, _as_cell, kind)
        return pa.table(columns)

    def to_arrow(self, rows: Rows, for_text: bool) -> Iterator[pa.Table]:
        return (self.parse(records, [*self._stored]) for records in self.chosen(rows))

    @classmethod
    def copy(cls, parts: Sequence[Rows], path: Path) -> Notes:
        with open_to_write(path) as out:
            for part in parts:
                for records, *added in cast(Jsonl, part.reader).with_added(part):
                    if added:
                        opened = pc.replace_substring_regex(records, r"\}\s*$", ",")
                        opened = pc.replace_substring_regex(opened, r"^(\s*\{\s*),$", r"\1")
                        ends = pc.if_else(pc.ends_with(records, "\r\n"), "}\r\n", "}\n")
                        records = join_cells(opened, _members(part.added, added), ends)
                    out.write(ended(records, "\n"))
        return []


def _read(records: pa.Array, types: Any, other_keys: str) -> pa.Table | None:
    """Parse quickly, unless a line is not one object, a key's types differ, or digits are lost."""
    text = as_bytes(records)
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        table = pyarrow.json.read_json(
            pa.BufferReader(text),
            pyarrow.json.ReadOptions(**block_options(records)),
            pyarrow.json.ParseOptions(pa.schema(types), unexpected_field_behavior=other_keys),
        )
        # Arrow rounds an integer that is past int64, or stands among fractions.
        is_huge = any(has_huge(column, pa.types.is_floating) for column in table.columns)
        if len(table) == len(records) and not (is_huge and re.search(rb"[^.\d]\d{16}", text)):
            return table
    return None


def _inside(kind: pa.DataType, key: str) -> pa.DataType:
    return pa.struct({key: kind})


def _undated(kind: pa.DataType) -> pa.DataType:
    """Put text for timestamps. Arrow takes some text for them, and forgets how it was written."""
    if pa.types.is_list(kind):
        return pa.list_(_undated(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _undated(field.type)) for field in kind])
    return pa.string() if pa.types.is_timestamp(kind) else kind


def _loaded(place: Place, at: int, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        why = getattr(error, "msg", "Past a limit")
        raise ValueError(f"{place(at).capitalize()} is not JSON ({why}). {ADVICE}") from None


def _as_cell(value: Any) -> str:
    """Spell a value. Half of a surrogate pair, as in a text that was cut short, becomes "?"."""
    return (value if isinstance(value, str) else dumped(value)).encode(errors="replace").decode()


def write(export: Export, path: Path) -> Notes:
    with open_to_write(path) as file:
        for table in export.batches():
            for batch in table.to_batches(BATCH_CELLS // table.num_columns + 1):
                file.write(
                    as_bytes(join_cells("{", _members(table.column_names, batch.columns), "}\n"))
                )
    return []


def _members(names: Iterable[str], columns: list[pa.Array]) -> pa.Array:
    """Return what stands between each record's braces."""
    pairs = zip(names, map(_spelled, columns), strict=True)
    return join_cells(
        *(join_cells(f"{dumped(name)}:", cells) for name, cells in pairs), between=","
    )


def _spelled(column: pa.Array) -> pa.Array:
    kind, types = column.type, pa.types
    if types.is_nested(kind):
        return pa.array([dumped(without_nan(cell)) for cell in column.to_pylist()], pa.string())
    text = strings(column)
    if types.is_floating(kind):
        # JSON has no NaN. It has no infinity either, but Python and Arrow read Infinity.
        text = pc.replace_substring(
            pc.if_else(pc.equal(text, "nan"), None, text), "inf", "Infinity"
        )
        text = pc.if_else(
            pc.ascii_is_decimal(pc.ascii_ltrim(text, "-")), join_cells(text, ".0"), text
        )
    elif not (types.is_integer(kind) or types.is_boolean(kind) or types.is_decimal(kind)):
        labels = text.dictionary_encode()
        text = pa.array(map(dumped, labels.dictionary.to_pylist()), pa.string()).take(
            labels.indices
        )
    return text.fill_null("null")
