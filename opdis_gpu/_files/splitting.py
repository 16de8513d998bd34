"""`opdis split`: all rows of the pooled inputs, in one output for each part."""

import re
from collections.abc import Hashable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from .._core.arrays import Ints
from .._core.messages import listed, option
from .._io import formats
from .._io.outputs import PIPE, OutputPath
from .._io.reader import ReadOptions
from .._run import driver
from .._run.options import Options
from .._run.parts import shares_of
from .._run.result import Split
from .._show.records import RunRecord
from .inputs import Input, no_rows, share_rows, using
from .paths import is_folder, tables_in
from .session import Session
from .urls import refuse_urls

# What some file system refuses in a name, or takes for a folder.
UNFIT = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|^$')


def split_files(
    session: Session, inputs: Any, options: Options, parts: Any, output: Any, part_column: Any
) -> tuple[dict[Hashable, dict[Path | str, Ints]], RunRecord]:
    """Do what `split_file` describes. Returns each part's rows of each input, and a record."""
    refuse_urls(output)
    found = session.find(inputs)
    files = [*session.open(found, options.classes, options.groups)]
    names = [*shares_of(parts, sum(file.rows for file in files))]
    if part_column is None:
        written = _reserve_parts(session, found, names, output)
    else:
        written = dict.fromkeys(names, _reserve_table(session, files, part_column, output))

    with using(files):
        table, classes = session.pool_for(files, written[names[0]])
        session.dry_run(written[names[0]], files)
        options = replace(options, classes=classes or None, groups=files[0].groups or None)
        result, selection = driver.split_table(table, parts, options)
        session.interrupted, indices = result.interrupted, {}
        for name, rows in result.indices.items():
            share_rows(files, rows)
            indices[name] = {file.path: file.indices for file in found}
            if part_column is None:
                session.write(written[name], files)
        if part_column is not None:
            _write_table(session, written[names[0]], files, part_column, result)
        record = session.measure(result, selection, table)
    for file in files:
        file.size = file.rows
    return indices, session.finish(found, record, parts=written)


def _reserve_table(session: Session, files: list[Input], column: Any, output: Any) -> Path:
    """Check that one table can be written, with this column added."""
    if not isinstance(column, str) or not column.strip():
        raise ValueError(f"{option('part_column')} takes a name for the column, not {column!r}.")
    if output is None or is_folder(output, False):
        raise ValueError(
            f"{option('part_column')} writes one table. Give {option('output')} a file."
        )
    target = session.one_table(output, files[0])
    if formats.BY_EXTENSION[target.extension].nameless:
        raise ValueError(f"{output} can hold no {option('part_column')}. Choose another format.")
    for file in files:
        if column in (*file.reader.names, *file.reader.table.annotations.names, *file.tags):
            raise ValueError(
                f"{file.path} has a column {column!r}. Choose another {option('part_column')}."
            )
    session.reserve([target])
    return target.path


def _write_table(
    session: Session, path: Path, files: list[Input], column: str, split: Split
) -> None:
    """Draft one table of all rows, with each one's part: its number, or else its name."""
    parts = np.empty(sum(split.sizes), np.int32)
    for k, rows in enumerate(split.indices.values()):
        parts[rows] = k
    each = np.split(parts, np.cumsum([file.rows for file in files[:-1]], dtype=int))
    if split.names != (*range(len(split.names)),):
        each = [pa.DictionaryArray.from_arrays(own, [*map(str, split.names)]) for own in each]
    share_rows(files, no_rows())
    session.write(path, files, rest=True, columns=[{column: own} for own in each])


def _reserve_parts(
    session: Session, found: list[Input], names: list[Hashable], output: Any
) -> dict[Hashable, Path]:
    """Name each part's file, and check that it can be written."""
    for name in names:
        if UNFIT.search(str(name)):
            raise ValueError(f"{name!r} cannot be part of a file's name. Call the part otherwise.")
    extension, format = found[0].extension, session.reading.format
    if output is None:
        output = found[0].name if len(found) == 1 else "pooled"
        output += "" if formats.extension(Path(output)) else extension
    if (path := Path(output)) == PIPE:
        raise ValueError(f"A pipe takes one table. Give {option('output')} a folder.")
    if in_folder := is_folder(output, True):  # parts/train.csv, or parts/fold0.csv
        ending = extension = formats.named(format) if format else extension
        folder, start = path, ""
    else:  # cells.train.csv, or cells.0.csv
        extension = formats.extension_for(path, format)
        cut = len(path.name) - len(formats.extension(path) or path.suffix)
        folder, start, ending = path.parent, path.name[:cut] + ".", path.name[cut:]
    stems = {name: f"fold{name}" if in_folder and isinstance(name, int) else name for name in names}
    written = {name: folder / f"{start}{stem}{ending}" for name, stem in stems.items()}
    targets = [OutputPath(each, extension) for each in written.values()]
    session.reserve(targets, [folder] if in_folder else [])
    _refuse_other_splits(session, folder, start, [file for file in found if file.rows])
    return written


def _refuse_other_splits(session: Session, folder: Path, start: str, files: list[Input]) -> None:
    """Refuse to write beside what may be another split's parts, whose rows would overlap ours.

    Those are tables named as our parts are, with a number, or with the same columns and not all
    rows. One alone of the latter is taken for a sample, unless the outputs that we replace lack
    some rows. We cannot know that we wrote them, so `force` does not delete them.
    """
    outputs: list[Any] = [*session.outputs.extensions]
    whole = 0, sum(file.rows for file in files), sum(file.reader.n_rows for file in files)
    ours = {*map(Path.resolve, outputs + session.protected)}
    numbered, alike = [], []
    for path in tables_in(folder, ours):
        stem = path.name[: -len(formats.extension_for(path))]
        if re.fullmatch(rf"{re.escape(start)}(fold)?\d+" if start else r"fold\d+", stem):
            numbered.append(path.name)
        elif stem.startswith(start):
            names, rows = _shape(path)
            # An export may rename columns, as the part that is to be replaced then shows.
            is_alike = names >= {*files[0].reader.names} or names == _shape(outputs[0])[0]
            if is_alike and rows not in whole:
                alike.append(path.name)
    if len(alike) == 1 and sum(_shape(path)[1] for path in outputs) in whole:
        alike = []
    if others := numbered + alike:
        raise FileExistsError(
            f"{folder} holds {listed(others, 5)}, which may be left from another split and overlap "
            f"the new parts. Delete or move them, or choose another {option('output')}."
        )


def _shape(path: Path) -> tuple[set[Hashable], int]:
    """Return a table's names and its number of rows, or none if it cannot be read."""
    unreadable = suppress(ValueError, OSError, ImportError)
    with unreadable, closing(formats.open_file(path, ReadOptions())) as reader:
        return {*reader.names, *reader.table.annotations.names}, reader.n_rows
    return set(), 0
