"""What a column holds, and the numbers that stand for it when it holds none."""

import re
from collections.abc import Hashable
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats


class Kind(Enum):
    NUMBER = auto()
    ORDERED = auto()  # dates, times, durations and ordered categories
    CATEGORY = auto()  # text, and categories with no order
    VECTOR = auto()  # lists of numbers, all of one length
    OTHER = auto()


class Categories(NamedTuple):
    """Labels are numbered by falling count, then by first appearance, and so not by their names."""

    codes: NDArray[np.int32]
    labels: list[Hashable]  # None, for missing, is a label like the others


# What R, readr and pandas call row names once they have been through a file.
ROW_NAMES = re.compile(r"|Unnamed: 0|\.\.\.1|row[._ ]?names?|__index_level_0__", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_IDENTIFIERS = frozenset(["id", "uuid", "guid", "barcode", "identifier"])

_INFERRED = {
    **dict.fromkeys(
        ["boolean", "integer", "floating", "mixed-integer-float", "decimal"], Kind.NUMBER
    ),
    **dict.fromkeys(["date", "datetime", "datetime64", "timedelta", "timedelta64"], Kind.ORDERED),
    **dict.fromkeys(["time", "period"], Kind.ORDERED),
    **dict.fromkeys(["string", "bytes", "empty"], Kind.CATEGORY),
}


def role_in_name(name: str) -> str | None:
    if ROW_NAMES.fullmatch(name):
        return "row names"
    words = [word.lower() for word in _WORD.findall(name)]
    # ID2 is a gene, and id_patient an identifier.
    leads = len(words) > 1 and words[0] == "id" and words[1].isalpha()
    if leads or words == ["index"] or not _IDENTIFIERS.isdisjoint(words[-1:]):
        return "identifier"
    return None


def counts_rows(head: NDArray[Any]) -> bool:
    """Whether a column begins 0, 1, 2 or 1, 2, 3, for long enough to be no accident."""
    return head.size >= 10 and head[0] in (0, 1) and bool((np.diff(head) == 1).all())


def is_arrow(labels: Any) -> bool:
    return type(labels).__module__.startswith("pyarrow")


def as_series(labels: Any) -> Any:
    """Integers beside nulls stay exact."""
    import pandas as pd

    if isinstance(labels, np.ndarray):
        labels = labels.astype(labels.dtype.newbyteorder("="), copy=False)
    if not is_arrow(labels):
        return labels if isinstance(labels, pd.Series) else pd.Series(labels)
    import pyarrow as pa

    kind = labels.type
    if pa.types.is_string_view(kind):
        return as_series(labels.cast(pa.large_string()))
    if pa.types.is_dictionary(kind):  # Polars' codes are unsigned, and pandas' are not
        labels = labels.cast(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))
    return labels.to_pandas(integer_object_nulls=True, strings_to_categorical=True)


def kind_of(labels: Any) -> Kind:
    if is_arrow(labels):
        return _arrow_kind(labels)
    if labels.ndim != 1:
        return Kind.VECTOR if labels.ndim == 2 and labels.dtype.kind in "biuf" else Kind.OTHER
    dtype = labels.dtype
    if dtype.kind in "biuf":
        return Kind.NUMBER
    if dtype.kind in "mMSUT":
        return Kind.ORDERED if dtype.kind in "mM" else Kind.CATEGORY
    if hasattr(dtype, "categories"):
        return Kind.ORDERED if dtype.ordered else Kind.CATEGORY
    if hasattr(dtype, "pyarrow_dtype"):
        return _arrow_kind(labels.array.__arrow_array__())
    if dtype.kind != "O":
        return Kind.OTHER
    from pandas.api.types import infer_dtype, is_scalar

    if (kind := _INFERRED.get(infer_dtype(labels, skipna=True))) is not None:
        return kind
    if all(map(is_scalar, labels)):  # such as the codes 1, 2 and "X"
        return Kind.CATEGORY
    import pyarrow as pa

    try:
        return _arrow_kind(_as_arrow(labels))
    except pa.ArrowException:
        return Kind.OTHER


def _arrow_kind(column: Any) -> Kind:
    from pyarrow import compute, types

    kind = column.type
    if types.is_dictionary(kind):
        return Kind.ORDERED if kind.ordered else Kind.CATEGORY
    if types.is_temporal(kind) and not types.is_interval(kind):
        return Kind.ORDERED
    if _is_number(kind):
        return Kind.NUMBER
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        return Kind.CATEGORY
    is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    if is_list and _is_number(kind.value_type):
        lengths = compute.min_max(compute.list_value_length(column)).as_py()
        if lengths["min"] and lengths["min"] == lengths["max"]:
            return Kind.VECTOR
    return Kind.OTHER


def _is_number(kind: Any) -> bool:
    from pyarrow import types

    checks = types.is_integer, types.is_floating, types.is_boolean, types.is_decimal
    return any(check(kind) for check in checks)


def _as_arrow(labels: Any) -> Any:
    import pyarrow as pa

    return labels if is_arrow(labels) else pa.array(labels, from_pandas=True)


def numbered(labels: Any) -> tuple[NDArray[np.intp], list[Hashable]]:
    """Each row's label as a number, in order of first appearance, and the labels."""
    if is_arrow(labels) and _is_plain(labels.type):
        return _arrow_numbered(labels)
    import pandas as pd

    codes, found = pd.factorize(as_series(labels), use_na_sentinel=False)
    return codes, [None if pd.isna(label) is True else label for label in found.tolist()]


def _is_plain(kind: Any) -> bool:
    from pyarrow import types

    kind = kind.value_type if types.is_dictionary(kind) else kind
    return bool(types.is_string(kind) or types.is_large_string(kind) or types.is_integer(kind))


def _arrow_numbered(column: Any) -> tuple[NDArray[np.intp], list[Hashable]]:
    """Without pandas, whose import takes as long as sampling a file."""
    import pyarrow as pa

    if isinstance(column, pa.ChunkedArray):
        column = column.cast(pa.large_string()) if column.type == pa.string() else column
        column = column.combine_chunks()
    if not pa.types.is_dictionary(column.type):
        encoded = column.dictionary_encode("encode")
        return np.from_dlpack(encoded.indices).astype(np.intp), encoded.dictionary.to_pylist()
    encoded = column.indices.dictionary_encode("encode")
    numbers: dict[Hashable, int] = {}  # a dictionary may repeat a label, or hold a null
    found = column.dictionary.take(encoded.dictionary).to_pylist()
    merged = np.array([numbers.setdefault(label, len(numbers)) for label in found], dtype=np.intp)
    return merged[np.from_dlpack(encoded.indices).astype(np.intp)], [*numbers]


def as_categorical(codes: NDArray[Any], labels: list[Hashable]) -> Any:
    """The way back from `numbered`, as a pandas Series."""
    import pandas as pd

    present = np.array([label is not None for label in labels], dtype=bool)
    known = pd.Index([label for label in labels if label is not None], dtype=object)
    return pd.Series(
        pd.Categorical.from_codes(np.where(present, present.cumsum() - 1, -1)[codes], known)
    )


def categories(labels: Any) -> Categories:
    codes, found = numbered(labels)
    order = np.argsort(-np.bincount(codes), kind="stable")
    return Categories(np.argsort(order).astype(np.int32)[codes], [found[c] for c in order])


def levels(labels: Any) -> tuple[Hashable, ...]:
    """Of an ordered column: its categories, or none if it holds times."""
    dtype = as_series(labels).dtype
    return tuple(dtype.categories.tolist()) if getattr(dtype, "ordered", False) else ()


def places(labels: Any) -> Floats:
    """Of an ordered column: seconds, or a category's position. NaN means missing."""
    import pandas as pd

    series = as_series(labels)
    if hasattr(series.dtype, "pyarrow_dtype"):
        series = as_series(_as_arrow(series))
    if isinstance(series.dtype, pd.CategoricalDtype):
        return np.where(series.isna(), np.nan, series.cat.codes)
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if series.dtype.kind == "O":
        inferred = pd.api.types.infer_dtype(series, skipna=True)
        if inferred == "time":
            series = pd.to_timedelta(series.map(str, na_action="ignore"))
        elif inferred == "period":
            return places(series.infer_objects())
        else:  # Arrow holds the year 9999, and mixed time zones
            return places(_as_arrow(series).to_pandas(date_as_object=False))
    times = series.to_numpy(series.dtype.base)
    return np.asarray((times - np.zeros((), times.dtype)) / np.timedelta64(1, "s"))


def matrix(labels: Any) -> NDArray[Any]:
    """Of a column of kind VECTOR. A missing list is a row of NaN."""
    if isinstance(labels, np.ndarray) and labels.ndim == 2:
        return labels
    from pyarrow import compute

    column = _as_arrow(labels)
    if column.null_count == len(column) or _arrow_kind(column) is not Kind.VECTOR:
        raise ValueError("A column of lists has no one length throughout. Leave it out.")
    flat = compute.list_flatten(column).to_numpy(zero_copy_only=False)
    values = flat.astype(np.float64) if flat.dtype == object else flat
    values = values.reshape(len(column) - column.null_count, -1)
    if not column.null_count:
        return np.asarray(values)
    padded = np.full((len(column), values.shape[1]), np.nan)
    padded[column.is_valid().to_numpy(zero_copy_only=False)] = values
    return padded
