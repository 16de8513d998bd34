"""What a column holds, what it is for, and its cells as numbers or as labels.

A column here is an Arrow array, a pandas Series, or an array of any library.
"""

import re
import sys
from collections.abc import Callable, Hashable
from decimal import Decimal
from enum import Enum, auto
from typing import Any

import numpy as np
from array_api_compat import is_array_api_obj
from numpy.typing import NDArray

from .._core.arrays import Array, Floats, Ints, beside, namespace, to_host


class Kind(Enum):
    """What a column holds, which decides how it is compared."""

    NUMBER = auto()
    ORDERED = auto()  # dates, times, durations and ordered categories
    CATEGORY = auto()  # text, and categories with no order
    VECTOR = auto()  # lists of numbers, which are compared if all have one length
    OTHER = auto()


# What R, readr and pandas call row names once they have been through a file.
ROW_NAMES = re.compile(r"|Unnamed: 0|\.\.\.1|row[._ ]?names?|__index_level_0__", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
# ID2 is a gene, and id_patient an identifier.
_IDENTIFIER = re.compile(r"(.* )?(id|uuid|guid|barcode|identifier)|id [a-z].*|index")
# A measurement has about one tie for every two pairs of numbers that differ by 1.
KEY_NEIGHBOURS = 100

# What a change of type does to a label. In text, 007 and 250.10 are codes, and match none of these.
_RESPELLINGS = {
    r"^(-?(?:0|[1-9]\d*))\.0$": r"\1",
    r"^-0$": "0",
    r"^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:\.0+|(\.\d*[1-9])0*)?(?:Z|\+00:00)?$": r"\1 \2\3",
    r"^(\d{4}-\d\d-\d\d) 00:00:00$": r"\1",
}

# By the first word of pandas' `infer_dtype`, or of the name of an Arrow type.
_SORTABLE = frozenset(map(np.dtype, "?bBhHiIlLqQfd"))
_KINDS = {
    Kind.NUMBER: re.compile(r"bool|u?int(\d|eger$)|(half)?float|double|decimal|mixed-integer-f"),
    Kind.ORDERED: re.compile(r"date|time|duration|period|extension<pandas\.period"),
    Kind.CATEGORY: re.compile(r"(large_)?string|bytes|empty"),
}


def role_in_name(name: str) -> str | None:
    """Tell whether a column's name marks row names or an identifier."""
    if ROW_NAMES.fullmatch(name):
        return "row names"
    return "identifier" if _IDENTIFIER.fullmatch(" ".join(_WORD.findall(name)).lower()) else None


def role_in_numbers(head: Floats) -> str | None:
    """Tell whether a column's first numbers, in any order, count the rows or number them."""
    if head.size < 10 or not (np.isfinite(head) & (head == np.floor(head))).all():
        return None
    steps = np.diff(np.sort(head))
    if head.min() in (0, 1) and (steps == 1).all():
        return "row counter"
    return "row numbers" if steps.all() and (steps == 1).sum() >= KEY_NEIGHBOURS else None


def is_a(data: Any, module: str, *types: str) -> bool:
    """Check an object's type without importing its library, which the caller would have done."""
    return isinstance(data, tuple(getattr(sys.modules.get(module), name, ()) for name in types))


def is_arrow(column: Any) -> bool:
    """Tell whether a column is an Arrow array, without importing PyArrow."""
    return type(column).__module__.startswith("pyarrow")


def as_arrow(column: Any) -> Any:
    """Convert a column to an Arrow array, in which NaN is null."""
    import pyarrow as pa

    return column if is_arrow(column) else pa.array(as_series(column), from_pandas=True)


def plain_layout(column: Any) -> Any:
    """Undo the layouts that few of Arrow's functions take: string views and run-end encoding."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_run_end_encoded(column.type):
        column = pc.run_end_decode(column)

    def plain(kind: Any) -> Any:
        if not re.search("(string|binary)_view", str(kind)):
            return kind
        if pa.types.is_struct(kind):
            return pa.struct([field.with_type(plain(field.type)) for field in kind])
        if pa.types.is_dictionary(kind):
            return pa.dictionary(kind.index_type, plain(kind.value_type), kind.ordered)
        if hasattr(kind, "value_field"):
            return pa.large_list(plain(kind.value_type))
        return pa.large_string() if kind == pa.string_view() else pa.large_binary()

    return column.cast(plain(column.type))


def as_series(column: Any) -> Any:
    """Convert a column to a pandas Series. Integers beside nulls stay exact."""
    import pandas as pd

    if isinstance(column, np.ndarray):
        column = column.astype(column.dtype.newbyteorder("="), copy=False)
    if not is_arrow(column):
        return column if isinstance(column, pd.Series) else pd.Series(column)
    import pyarrow as pa

    column = plain_layout(column)
    if pa.types.is_dictionary(kind := column.type):
        try:  # Polars' codes are unsigned, and pandas' are not
            return column.cast(pa.dictionary(pa.int32(), kind.value_type, kind.ordered)).to_pandas()
        except (ValueError, NotImplementedError):  # the dictionary repeats a label, or holds a null
            column = column.cast(kind.value_type)
    return column.to_pandas(integer_object_nulls=True, strings_to_categorical=True)


def kind_of(column: Any) -> Kind:
    """Tell a column's kind from its type or, for Python objects, from its cells."""
    if is_arrow(column):
        return _arrow_kind(column.type)
    dtype = column.dtype
    if dtype.kind in "biuf":
        return {1: Kind.NUMBER, 2: Kind.VECTOR}.get(column.ndim, Kind.OTHER)
    if hasattr(dtype, "pyarrow_dtype"):
        return _arrow_kind(dtype.pyarrow_dtype)
    if column.ndim > 1 or dtype.kind in "cV":
        return Kind.OTHER
    if dtype.kind in "mM" or getattr(dtype, "ordered", False):
        return Kind.ORDERED
    from pandas.api.types import infer_dtype, is_scalar

    if (kind := _named_kind(infer_dtype(column))) is not Kind.OTHER:
        return kind
    if hasattr(dtype, "categories") or all(map(is_scalar, column)):  # such as 1, 2 and "X"
        return Kind.CATEGORY
    import pyarrow as pa

    try:
        return kind_of(as_arrow(column))
    except pa.ArrowException:
        return Kind.OTHER


def _named_kind(name: str) -> Kind:
    return next((kind for kind, pattern in _KINDS.items() if pattern.match(name)), Kind.OTHER)


def _arrow_kind(kind: Any) -> Kind:
    if hasattr(kind, "run_end_type"):
        return _arrow_kind(kind.value_type)
    if hasattr(kind, "ordered"):  # a dictionary
        return Kind.ORDERED if kind.ordered else Kind.CATEGORY
    if hasattr(kind, "value_field"):  # a list
        return Kind.VECTOR if _arrow_kind(kind.value_type) is Kind.NUMBER else Kind.OTHER
    return _named_kind(str(kind))


def narrowed(column: Any, rows: Ints | slice | None) -> Any:
    """Return some rows of a column, or all for None. Rows that are no slice come to the host."""
    if rows is None:
        return column
    if isinstance(rows, slice):
        return getattr(column, "iloc", column)[rows]
    if is_array_api_obj(column):
        return column[rows] if isinstance(column, np.ndarray) else to_host(column)[rows]
    return (plain_layout(column) if is_arrow(column) else column).take(rows)


def numbered(column: Any) -> tuple[Ints, list[Hashable]]:
    """Number the labels in order of first appearance. Return each row's number, and the labels.

    Equal values are one label, as 100 and 100.0 are. What is missing is the label None.
    """
    import pandas as pd

    codes, found = pd.factorize(as_series(column), use_na_sentinel=False)
    return codes, [None if pd.isna(label) is True else label for label in found.tolist()]


def as_categorical(column: Any) -> Any:
    """Copy a column as a pandas categorical, whose categories are Python objects."""
    import pandas as pd

    codes, labels = numbered(column)
    places, known = pd.Series(labels, dtype=object).factorize()
    return pd.Series(pd.Categorical.from_codes(places[codes], known))


def categories(column: Any) -> tuple[NDArray[np.int32], list[Hashable]]:
    """Number the labels from the commonest to the rarest, and otherwise as `numbered` does."""
    codes, found = numbered(column)
    order = np.argsort(-np.bincount(codes), kind="stable")
    return np.argsort(order).astype(np.int32)[codes], [found[c] for c in order]


def levels(column: Any) -> tuple[Hashable, ...]:
    """Return an ORDERED column's categories, or none if it holds times."""
    dtype = as_series(column).dtype
    return tuple(dtype.categories) if getattr(dtype, "ordered", False) else ()


def text_labels(column: Any) -> Any:
    """Spell any column as dictionary-encoded text. Ordered categories keep their order.

    Equal values get one spelling, whatever type a file gave them.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    column = plain_layout(as_arrow(column))
    if pa.types.is_dictionary(kind := column.type):  # whose chunks' labels may outgrow its codes
        column = column.cast(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))
    elif kind == pa.string():  # whose chunks cannot be joined past 2 GB
        column = column.cast(pa.large_string())
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    try:
        coded = column.dictionary_encode()
    except NotImplementedError:  # lists, periods and the like
        coded = _spelled(column).dictionary_encode()
    text = _spelled(coded.dictionary)
    for pattern, spelling in _RESPELLINGS.items():
        text = pc.replace_substring_regex(text, pattern, spelling)
    merged = text.dictionary_encode()
    codes = merged.indices.take(coded.indices)
    return pa.chunked_array(
        [pa.DictionaryArray.from_arrays(codes, merged.dictionary, ordered=coded.type.ordered)]
    )


def label_text(value: Any) -> str | None:
    """Spell one value as `text_labels` would, taking text that is a number for that number."""
    text = text_labels([value])[0].as_py()
    return text and plain_numeral(text)


def _spelled(values: Any) -> Any:
    """Convert an Arrow array to text, in which equal numbers may still differ."""
    import pyarrow as pa

    if pa.types.is_timestamp(values.type):  # in UTC
        values = values.cast(pa.timestamp(values.type.unit))
    is_exact = pa.types.is_integer(values.type) or pa.types.is_boolean(values.type)
    if kind_of(values) is Kind.CATEGORY or is_exact:
        return values.cast(pa.large_string())
    cells = as_series(values)  # Arrow would spell 1e10 so, and a duration as a bare count
    text = cells.astype(str).where(cells.notna())
    if kind_of(values) is Kind.NUMBER:
        text = text.map(plain_numeral, "ignore").tolist()
    return pa.array(text, pa.large_string(), from_pandas=True)


def plain_numeral(text: str) -> str:
    """Spell a number with no exponent and no needless zeros. Other text stays as it is."""
    if not re.fullmatch(r"[-+]?(0|[1-9]\d*)(\.\d*)?([eE][-+]?\d{1,3})?", text.strip()):
        return text
    plain = f"{Decimal(text):f}"
    return plain.rstrip("0").rstrip(".") if "." in plain else plain


def as_numbers(column: Any) -> Array:
    """Convert a NUMBER column to a type that every device can sort. NaN means missing."""
    if type(column) is np.ndarray and column.dtype in _SORTABLE:
        return np.ascontiguousarray(column)
    if is_arrow(column) and str((column := plain_layout(column)).type).startswith("decimal"):
        column = column.cast("float64", safe=False)
    if isinstance(column, np.ndarray) or not is_array_api_obj(column):
        missing, column = np.ma.isMA(column) and column.mask, np.asarray(column)
        if column.dtype == object:
            from pandas import isna

            column = np.where(isna(column), np.nan, column).astype(np.float64)
        if np.any(missing):
            column = np.where(missing, np.nan, column)
        column = np.ascontiguousarray(column, column.dtype.newbyteorder("="))
    xp = namespace(column)
    if xp.isdtype(column.dtype, "real floating") and xp.finfo(column.dtype).bits < 32:
        with beside(column):
            return xp.astype(column, xp.float32)
    return column


def places(column: Any) -> Floats:
    """Convert an ORDERED column to seconds, or to its categories' positions. NaN means missing."""
    import pandas as pd

    series = as_series(column)
    if hasattr(series.dtype, "pyarrow_dtype"):
        series = as_series(as_arrow(series))
    inferred = pd.api.types.infer_dtype(series)
    if inferred == "categorical":
        return np.where(series.isna(), np.nan, series.cat.codes)
    if inferred == "period":
        series = series.infer_objects().dt.to_timestamp()
    elif inferred in ("time", "empty"):
        series = pd.to_timedelta(series.map(str, na_action="ignore"))
    elif series.dtype == object:  # Arrow holds the year 9999, and mixed time zones
        series = as_arrow(series).to_pandas(date_as_object=False)
    times = series.to_numpy(series.dtype.base)
    return np.asarray((times - np.zeros((), times.dtype)) / np.timedelta64(1, "s"))


def lengths(column: Any) -> Any:
    """Return the length of each list in a VECTOR column, or null where there is none."""
    if getattr(column, "ndim", 1) == 2:
        return np.full(*column.shape)
    from pyarrow import compute

    column = as_arrow(column)
    return column if column.type == "null" else compute.list_value_length(column)


def matrix(column: Any) -> NDArray[Any]:
    """Convert a VECTOR column to a matrix. A missing list is a row of NaN."""
    if getattr(column, "ndim", 1) == 2:
        return np.asarray(column)
    from pyarrow import compute

    column = as_arrow(column)
    if column.null_count == len(column):
        return np.empty((len(column), 0))
    if len(lengths(column).drop_null().unique()) > 1:
        raise ValueError("A column of lists has no one length throughout. Leave it out.")
    values = as_numbers(compute.list_flatten(column)).reshape(len(column) - column.null_count, -1)
    if not column.null_count:
        return np.asarray(values)
    padded = np.full((len(column), values.shape[1]), np.nan)
    padded[np.asarray(column.is_valid())] = values
    return padded


CONVERTERS: dict[Kind, Callable[[Any], Array]] = {
    Kind.NUMBER: as_numbers,
    Kind.ORDERED: places,
    Kind.VECTOR: matrix,
}
