"""`opdis sample`: one pooled sample of the inputs, or one for each."""

import os
import time
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from itertools import cycle, groupby, product
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from .. import _old_checkpoints
from .._core.machine import Workers
from .._core.messages import counter, option
from .._io import formats
from .._io.outputs import OutputPath
from .._run import checkpoint, driver
from .._run.options import Options
from .._run.quotas import Stratum, by_class, check_size, count_strata, file_quotas
from .._run.result import ClassCount
from .._run.search import searcher
from .._show.records import Record, RunRecord, Totals
from .._table import choose
from .inputs import Input, no_rows, pool, share_rows, using
from .partners import reference_table
from .paths import as_paths, is_folder
from .positions import check_weights_fit, positions_target, write_positions
from .session import Session
from .side_files import read_kept
from .urls import refuse_urls

# Inputs that are sampled one by one stay open from the first look to their turn, up to this size.
# Those that are sampled at once take no more.
OPEN_BYTES = 2**29
CELL_BYTES = 24
HANDLE_BYTES = 2**22  # charged for a file that may hold a handle, of which there are few


def sample_files(
    session: Session,
    inputs: Any,
    options: Options,
    per_file: Any,
    output: Any,
    removed: Any,
    indices: Any,
    write_weights: bool,
) -> tuple[list[Input], RunRecord]:
    """Do what `downsample_file` describes. Returns the inputs that were sampled, and a record."""
    per_file = check_size(options, per_file)
    tables = [name for name in (output, removed) if name is not None]
    if not tables and indices is None:
        raise ValueError(f"Say where to write with {option('output')} or {option('indices')}.")
    refuse_urls(output, removed, indices, options.checkpoint)
    session.side_files += as_paths(options.checkpoint)
    if isinstance(options.keep, str | os.PathLike):
        options = replace(options, keep=session.local(options.keep))
        session.side_files.append(options.keep)
    if not isinstance(options.sample_weight, str | None):
        raise TypeError(f"For a file, {option('sample_weight')} takes the name of a column.")
    session.reading = replace(session.reading, weights=options.sample_weight or "")
    if options.reference is not None:
        session.reference = session.find(options.reference)
        session.side_files += session.protected
    files = session.find(inputs)
    to_folder = bool(tables) and is_folder(tables[0], files[0].several)
    if len(tables) > 1 and is_folder(removed, files[0].several or to_folder) != to_folder:
        raise ValueError(
            f"{option('removed')} must be a folder if the output is one, and otherwise a file."
        )
    many = to_folder and len(files) > 1
    each_its_own = per_file or options.per_class is not None
    if options.aim and each_its_own and len(files) > 1 and not many:
        raise ValueError(
            f"With {options.aim}, pooled inputs are one table, with no count for each. "
            f"Give {option('size')} instead, or write into a folder."
        )
    # A group may have rows in several files, and so may the rows that best match an aim.
    one_by_one = many and options.groups is None and (each_its_own or not options.aim)

    samples, rests = (_targets(session, name, files, to_folder) for name in (output, removed))
    positions = [positions_target(path, len(files) > 1) for path in as_paths(indices)]
    if write_weights or options.favor_rare:
        check_weights_fit(samples, positions, "write_weights" if write_weights else "favor_rare")
        session.write_weights = True
    session.weighted = session.write_weights or options.weighted or bool(per_file and files[1:])
    for file, sample in zip(files, cycle(samples)):
        file.output = sample.path
    for file, rest in zip(files, cycle(rests)):
        file.removed = rest.path
    for path, file in product(as_paths(options.checkpoint), files):
        # Each search has its own: run.json becomes run.a.fcs.json.
        file.checkpoint = path.with_stem(f"{path.stem}.{file.name}") if one_by_one else path
        session.protected.append(file.checkpoint)
    session.reserve([*samples, *rests, *positions], as_paths(tables) if to_folder else [])
    session.tagged = not to_folder

    record = _sample(session, files, options, per_file, one_by_one)
    for target in positions:
        with session.outputs.draft(target.path) as draft:
            write_positions(files, draft, session.weighted)
    return [file for file in files if file.size is not None], session.finish(
        files,
        record,
        output=output and Path(output) if many else files[0].output,
        removed=removed and Path(removed) if many else files[0].removed,
        indices=indices and Path(indices),
        checkpoint=options.checkpoint,
        seconds=time.perf_counter() - options.started if one_by_one else 0,
        reference=", ".join(str(file.path) for file in session.reference) or None,
    )


def _sample(
    session: Session, files: list[Input], options: Options, per_file: Any, one_by_one: bool
) -> Record | None:
    """Share out the rows, then sample and write the inputs. Returns the record of a pool."""
    # Quotas are drawn from the seed, so one that a checkpoint holds is needed first.
    paths = [file.checkpoint for file in files if options.method == "search"]
    saved = [path for path in paths if path and path.exists()]
    seed = checkpoint.seed_of(saved[0]) if saved and options.rng is None else options.seed
    options = replace(options, rng=seed)
    sample_table = _old_checkpoints.sampler_for(saved) if saved else driver.sample_table
    share: Callable[..., dict[Stratum, int]] = file_quotas
    if sample_table is _old_checkpoints.sample_as_version_1:
        share = partial(_old_checkpoints.file_quotas_as_version_1, pooled=not one_by_one)
        for file in files:
            file.reading = replace(file.reading, raw=True)

    files, strata = _survey(session, files, options, one_by_one)
    first = files[0]
    if per_file == "min":
        per_file = min(file.rows for file in files)
    for file in files:
        if per_file and file.rows < per_file:
            file.notes.append(f"Short of the {per_file:,} rows asked for, so taken whole.")
    if len(files) == 1 or options.aim:  # the driver finds the quotas
        for file in files:
            file.asked = per_file and min(per_file, file.rows)
    elif not first.stays_whole:
        by_name = {file.name: file for file in files}
        by_sheet = not first.tags.keys().isdisjoint(first.classes)
        for stratum, quota in share(strata, options, per_file, by_sheet).items():
            by_name[stratum.file].quotas[stratum] = quota
        if per_file and not (one_by_one or first.groups or options.favor_rare):
            options = replace(options, within_classes=True)  # files no longer have their shares
    elif per_file:
        raise ValueError(
            f"{option('groups')} keeps files whole, which {option('per_file')} would cut."
        )
    if not one_by_one:
        return _sample_pool(session, files, options, sample_table)
    _sample_each(session, files, options, sample_table)
    return None


def _sample_each(
    session: Session, files: list[Input], options: Options, sample_table: Callable[..., Any]
) -> None:
    """Sample and write each input by itself. They share the time, and Ctrl-C keeps those done.

    Small ones get a thread each, except in the search, which keeps every thread or a GPU busy.
    """
    deadline, progress, done = time.perf_counter() + options.seconds, options.progress, set()
    room = OPEN_BYTES // max(file.open_bytes for file in files)
    at_once = 1 if options.method == "search" else max(1, min(room, len(files), options.threads))
    if at_once > 1:  # the one bar that counts files must do
        options = replace(options, n_jobs=options.threads // at_once, progress=False)
        session.reading = replace(session.reading, progress=False)

    def sample(turn: int) -> None:
        file, own = files[turn], options
        if options.time_limit is not None:
            left = max(deadline - time.perf_counter(), 0.001)
            own = replace(options, time_limit=left / (len(files) - turn))
        if not session.interrupted:
            file.record = _sample_pool(session, [file], own, sample_table)
            done.add(file)
            file.close()
            advance(1)

    try:
        with (
            counter(len(files), progress, "files") as advance,
            searcher.expecting(len(files)),
            Workers(at_once) as workers,
        ):
            workers.map(sample, range(len(files)))
    except KeyboardInterrupt:
        if not any(file.record for file in done):
            raise
        session.interrupted = True
        for file in {*files} - done:
            file.size = None
            session.discard(file.output, file.removed)


def _survey(
    session: Session, files: list[Input], options: Options, one_by_one: bool
) -> tuple[list[Input], list[Stratum]]:
    """Open every input, so that a fault in the last is found before the first is sampled.

    Returns those that have rows and, if there are several inputs, their classes' counts.
    """
    keep = {} if options.keep is None else read_kept(options.keep, [file.name for file in files])
    filled, strata, room = [], [], OPEN_BYTES
    for file in session.open(files, options.classes, options.groups, not one_by_one):
        filled.append(file)
        with using([file]):
            if keep:
                file.keep(keep[file.name])
            if len(files) > 1 and not options.aim:
                strata += count_strata(file.name, *pool([file]), file.kept, options)
            if one_by_one and not (options.columns is options.exclude is None):
                choose(file.reader.table, options.columns, options.exclude)
        file.open_bytes = CELL_BYTES * file.reader.n_rows * len(file.reader.names)
        if one_by_one and not file.reader.streamed:
            room -= file.open_bytes + (0 if file.is_loaded else HANDLE_BYTES)
            if room < 0:
                file.close()
    for file in files:
        if file.failed and not file.rows:
            file.keep(keep.get(file.name, []))  # which refuses any
            if not session.tagged and file.output and file.output.exists():
                raise FileExistsError(
                    f"No row of {file.path} passes {option('where')}, so {file.output} would be "
                    "left from another run. Delete it."
                )
    return filled, strata


def _sample_pool(
    session: Session, files: list[Input], options: Options, sample_table: Callable[..., Any]
) -> Record | None:
    """Sample inputs as one table and write their rows. A file that is due none gets no record."""
    first, result, record = files[0], None, None
    quotas = by_class([file.quotas for file in files])
    with using(files):
        table, classes = session.pool_for(files, first.output, not options.aim)
        for path in filter(None, (first.output, first.removed)):
            session.dry_run(path, files if session.tagged else [first], session.write_weights)
        if quotas is None or any(quotas.values()):
            starts = np.cumsum([0, *(file.rows for file in files)])
            kept = np.concatenate([file.kept + starts[i] for i, file in enumerate(files)])
            options = replace(
                options,
                size=first.asked or options.size,
                reference=reference_table(session.reference, first) if session.reference else None,
                classes=classes or None,
                groups=first.groups or None,
                keep=kept if kept.size else None,
                checkpoint=first.checkpoint,
            )
            result, selection = sample_table(table, options, quotas)
            rows, weights = result.indices, result.weights
            session.interrupted |= result.interrupted
        else:
            first.totals, rows, weights = _unsampled_totals(first), no_rows(), np.zeros(0)
        share_rows(files, rows, weights)
        for name, write in (
            ("output", _write_sample),
            ("removed", partial(Session.write, rest=True)),
        ):
            for path, own in groupby(files, attrgetter(name)):
                if path:
                    write(session, path, [*own])
        if result:
            record = session.measure(result, selection, table)
    for file in files:
        file.size = file.indices.size
    return record


def _write_sample(session: Session, path: Path, files: list[Input]) -> None:
    """Draft a sample, with its weights where they are asked for or cannot pass for a measurement.

    Unasked, they would give each row's class away to a model that is trained on all columns.
    """
    known = formats.BY_EXTENSION[session.outputs.extensions[path]]
    has_column = session.write_weights or (session.weighted and known.annotated)
    columns = [{file.weight_column: file.weights} for file in files if has_column]
    session.write(path, files, columns=columns)
    weights, notes = np.concatenate([file.weights for file in files]), session.notes[path]
    if has_column and not known.nameless:
        notes.append(f"The column {files[0].weight_column!r} has the rows' weights.")
    elif (
        not has_column
        and session.weighted
        and weights.size
        and weights.std() > weights.mean() / 100
    ):
        notes.append(
            f"Its rows stand for unequal numbers of rows. {option('write_weights', True)} adds "
            "those weights as a column."
        )


def _unsampled_totals(file: Input) -> Totals:
    """Count the rows of each label of a file that gives none."""
    totals: dict[Hashable, list[ClassCount]] = {}
    for j, name in enumerate(file.classes):
        rows = Counter[Hashable]()
        for stratum in file.quotas:
            rows[stratum.label[j]] += stratum.rows
        totals[name] = [ClassCount(label, count, 0) for label, count in rows.items()]
    return totals


def _targets(
    session: Session, output: Any, files: list[Input], to_folder: bool
) -> list[OutputPath]:
    """Name an output's one file or, in a folder, a file for each input."""
    if output is None:
        return []
    path, format = Path(output), session.reading.format
    if not to_folder:
        return [session.one_table(output, files[0])]
    targets, owners = [], dict[str, Input]()
    for file in files:
        name = file.file_name
        if file.shards and not formats.extension(Path(name)):
            name += file.extension
        if format and (own := formats.extension(Path(name))):
            name = name[: -len(own)] + formats.named(format)
        if (other := owners.setdefault(name.casefold(), file)) is not file:
            raise ValueError(
                f"{other.path} and {file.path} would have one name in {path}. Rename one."
            )
        targets.append(OutputPath(path / name, formats.extension(Path(name)) or file.extension))
    return targets
