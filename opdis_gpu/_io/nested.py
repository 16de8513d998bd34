"""The keys inside JSON objects and Parquet structs, as columns with names such as meta.lang."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

Keys: TypeAlias = tuple[str, ...]  # from a stored column's name inwards

MAX_KEYS = 1000  # an object with more is a mapping, such as a text's word counts


def keys_in(value: Any, above: Keys = ()) -> Iterator[Keys]:
    """Yield the way to each nested value of an object, or of a struct type.

    A struct with bytes in it, such as an image, is one value.
    """
    if isinstance(value, pa.StructType) and not (above and "binary" in str(value)):
        value = {field.name: field.type for field in value}
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from keys_in(inner, (*above, key))
    elif len(above) > 1:
        yield above


def columns_for(found: Collection[Keys], stored: Collection[str]) -> dict[str, Keys]:
    """Name the nested keys that become columns. A stored column keeps its own name."""
    counts = Counter(keys[0] for keys in found)
    named = {".".join(keys): keys for keys in found if counts[keys[0]] <= MAX_KEYS}
    return {name: keys for name, keys in named.items() if name not in stored}


def with_nested(table: pa.Table, nested: Mapping[str, Keys], names: Iterable[str]) -> pa.Table:
    """Append those of these columns that are nested."""
    for name in names:
        if keys := nested.get(name):
            table = table.append_column(name, pc.struct_field(table[keys[0]], keys[1:]))
    return table
