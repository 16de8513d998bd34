"""Comma-separated UTF-8 text with a header line. Every cell is written back as it was read."""

import csv
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from .._core.arrays import Ints
from .source import Source

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]
MISSING_LABELS = ["", "NA"]
NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"
# Numbers in a form that cannot be read without a guess: <0.5, 1,5 or 1 234, 12%, $3.
NUMBER_LIKE = r"^[<>≤≥=~$€£+−-]*\s*\d[\d.,' \x{a0}\x{202f}]*([eE][+-]?\d+)?\s*[%€]?$"
CODE = r"^0\d"  # 00042 would lose its zeros as a number


def read(path: Path, class_column: str | None) -> Source:
    cells = _read_cells(path)
    values, typed = [], []
    for name, column in zip(cells.column_names, cells.columns, strict=True):
        text = _blanked(column, MISSING_LABELS if name == class_column else MISSING)
        numbers = _numbers(text)
        if numbers is None and name != class_column:
            _refuse_stray_text(name, text)
        is_code = numbers is not None and _count(text, CODE) > 0
        typed.append(column if numbers is None or is_code else numbers)
        # A column without a name holds row names, as R and pandas write them.
        values.append(text if numbers is None or name in (class_column, "") else numbers)
    frame = pa.table(values, names=cells.column_names).to_pandas(types_mapper=pd.ArrowDtype)
    return Source(frame, pa.table(typed, names=cells.column_names), cells)


def write(source: Source, rows: Ints, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(source.cells.column_names)
        for batch in source.cells.take(rows).to_batches(max_chunksize=10_000):
            writer.writerows(zip(*(column.to_pylist() for column in batch.columns), strict=True))


def _read_cells(path: Path) -> pa.Table:
    expected = "Save it as comma-separated UTF-8 text whose first line names the columns."
    options = {
        "read_options": arrow_csv.ReadOptions(block_size=2**24),
        "parse_options": arrow_csv.ParseOptions(newlines_in_values=True),
    }
    try:
        with arrow_csv.open_csv(path, **options) as reader:
            names = reader.schema.names
        as_text = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        cells = arrow_csv.read_csv(path, **options, convert_options=as_text)
    except (pa.ArrowInvalid, UnicodeDecodeError) as error:
        raise ValueError(f"{error!s:.200}. {expected}") from None
    if len(names) == 1 and any(separator in names[0] for separator in ";\t|"):
        raise ValueError(f"Its columns are not separated by commas. {expected}")
    numbered = names in ([*map(str, range(k, k + len(names)))] for k in (0, 1))
    if not numbered and _numbers(pa.array([name.strip() for name in names])) is not None:
        raise ValueError(f"Its first line holds numbers, not column names. {expected}")
    return cells


def _blanked(column: pa.ChunkedArray, missing: list[str]) -> pa.ChunkedArray:
    trimmed = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.is_in(trimmed, pa.array(missing)), None, trimmed)


def _numbers(text: pa.ChunkedArray) -> pa.ChunkedArray | None:
    for number_type in (pa.int64(), pa.float64()):
        try:
            return text.cast(number_type)
        except pa.ArrowInvalid:
            continue
    return None


def _count(text: pa.ChunkedArray, pattern: str) -> int:
    return int(pc.sum(pc.match_substring_regex(text, pattern), min_count=0).as_py())


def _refuse_stray_text(name: str, text: pa.ChunkedArray) -> None:
    """A column of mostly numbers must not drop out of the comparison for its other cells."""
    if 2 * _count(text, f"{NUMBER}|{NUMBER_LIKE}") >= len(text) - text.null_count:
        row = pc.index(pc.match_substring_regex(text, NUMBER), False).as_py()
        raise ValueError(
            f"Column {name!r} holds numbers, but row {row + 2:,} (the header is row 1) has "
            f"{text[row].as_py()!r:.60}. Write a plain number such as 1234.5 there, or leave the "
            "cell empty."
        )
