"""From input files to written samples: one loop over groups of inputs, each with one search."""

import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from .._core.arrays import Ints
from .._core.errors import option
from .._run import arguments as check
from .._run import checkpoint, driver
from .._run.options import Options
from .._run.result import Result
from .._show import record
from .._table import choose
from . import positions, version_1
from .inputs import NO_ROWS, Group, Input, Request, naming, opened, unchanged
from .shares import Cells, Census, Label
from .writing import Writer

# Files that go into a folder are counted first. Up to this size they then stay open.
OPEN_BYTES = 2**29
HANDLE_BYTES = 2**22  # charged for a file that may hold a handle, of which there are few


@dataclass
class Entry:
    """An input that has rows."""

    request: Request
    output: Path | None
    removed: Path | None
    kept: Ints
    stamps: Mapping[Path, object]
    file: Input | None  # while it is open
    census: Census | None = None
    by_sheet: bool = False  # whether a sample sheet has one of its class columns
    quotas: Mapping[Label, int] | None = None  # None leaves them to the driver

    @property
    def rows(self) -> int:
        assert self.census
        return sum(self.census.counts.values())


@dataclass
class Run:
    requests: Sequence[Request]
    samples: Sequence[Path | None]  # each input's output, which a pool shares
    rests: Sequence[Path | None]
    apart: bool  # whether each of several inputs is searched by itself
    options: Options
    per_file: int | str | None
    writer: Writer
    pictures: bool

    searches: list[record.Search] = field(default_factory=list)
    unsampled: list[record.Input] = field(default_factory=list)
    indices: dict[Path, Ints] = field(default_factory=dict)
    chosen: list[positions.Chosen] = field(default_factory=list)
    written: list[Path] = field(default_factory=list)
    interrupted: bool = False
    _version: int = checkpoint.VERSION

    def go(self) -> None:
        self._resume()
        with ExitStack() as stack:
            entries = [*self._survey(stack)]
            if not entries:
                raise ValueError("No input has a row of data.")
            self._share(entries)
            groups = [[entry] for entry in entries] if self.apart else [entries]
            deadline = time.perf_counter() + self.options.seconds
            for done, group in enumerate(groups):
                left = max(deadline - time.perf_counter(), 0.001) / (len(groups) - done)
                try:
                    self._sample(group, left)
                except KeyboardInterrupt:
                    if not self.searches:
                        raise
                    self.interrupted = True
                    if group[0].request.place.path not in self.indices:
                        for path in filter(None, (group[0].output, group[0].removed)):
                            self.writer.outputs.discard(path)
                if self.interrupted:
                    return

    def checkpoint_of(self, request: Request) -> Path | None:
        path = self.options.checkpoint
        if path is None or not self.apart:
            return None if path is None else Path(path)
        return checkpoint_of(Path(path), request.place.name)

    def _resume(self) -> None:
        """Quotas are drawn from the seed, so one that a checkpoint holds is needed first."""
        paths = dict.fromkeys(map(self.checkpoint_of, self.requests))
        saved = [path for path in paths if path is not None and path.exists()]
        seed: int | None = self.options.seed
        if saved and self.options.rng is None:
            seed = checkpoint.seed_of(saved[0])
        self.options = replace(self.options, rng=seed)
        if any(map(checkpoint.is_version_1, saved)):
            self._version = 1
            self.requests = [*map(version_1.request_then, self.requests)]
            self.options = version_1.options_then(self.options)

    def _survey(self, stack: ExitStack) -> Iterator[Entry]:
        """A fault in the last file is found before the first is searched."""
        options, room = self.options, OPEN_BYTES
        keep = positions.kept_rows(options.keep, [each.place.name for each in self.requests])
        # The driver counts one file's classes itself.
        counted = len(self.requests) > 1 or self.per_file or isinstance(options.per_class, Mapping)
        for request, kept, *paths in zip(
            self.requests, keep, self.samples, self.rests, strict=True
        ):
            place = request.place
            if (file := opened(request)) is None:
                self.unsampled.append(
                    record.Input(place.path, place.name, 0, 0, None, None, (NO_ROWS,))
                )
                self.indices[place.path] = np.zeros(0, np.int64)
                continue
            with ExitStack() as own, unchanged([file]), self._naming(place.path):
                own.callback(file.close)
                if kept is not None:
                    kept = np.unique(check.row_positions("keep", kept, file.source.n_rows))
                kept = np.zeros(0, np.int64) if kept is None else kept
                entry = Entry(request, paths[0], paths[1], kept, file.stamps, file)
                if counted:
                    entry.census = file.census(kept, options)
                    entry.by_sheet = not request.cells.keys().isdisjoint(file.classes)
                if self.apart:
                    named = [*file.classes, *file.groups]
                    compared = choose(file.table, options.columns, options.exclude, named).table
                    if file.held_whole:  # a cell that is no number
                        for j in range(len(compared.names)):
                            compared.column(j)
                    if not file.source.streamed:
                        cost = 24 * file.source.n_rows * len(file.source.names)
                        cost += 0 if file.held_whole else HANDLE_BYTES
                        if cost > room:
                            entry.file = None
                        else:
                            room -= cost
                if entry.file:
                    own.pop_all()
                    stack.callback(_close, entry)
            del file
            yield entry

    def _naming(self, path: Path) -> Any:
        return naming(path) if len(self.requests) > 1 else nullcontext()

    def _share(self, entries: Sequence[Entry]) -> None:
        options = self.options
        if self.per_file == "min":
            self.per_file = min(entry.rows for entry in entries)
        per_file = None if self.per_file is None else int(self.per_file)
        if len(entries) == 1 and not isinstance(options.per_class, Mapping):
            if per_file is not None:
                self.options = replace(options, size=min(per_file, entries[0].rows))
            return
        if entries[0].file and entries[0].file.whole_files:  # files are then no classes
            if per_file is not None:
                raise ValueError(
                    f"{option('groups')} keeps files whole, which {option('per_file')} would cut."
                )
            return
        cells = Cells([entry.census for entry in entries if entry.census])
        if options.per_class is not None:
            share = cells.over_all_files if entries[0].by_sheet else cells.in_every_file
            quotas = share(options)
        elif self._version == 1:
            quotas = version_1.quotas_then(cells, options, per_file, not self.apart)
        else:
            quotas = cells.proportional(options, per_file)
        by_file = cells.by_file(quotas)
        for entry in entries:
            entry.quotas = by_file[entry.request.place.name]

    def _sample(self, entries: Sequence[Entry], seconds: float) -> None:
        first = entries[0]
        with ExitStack() as stack:
            files = [stack.enter_context(_open(entry)) for entry in entries]
            stack.enter_context(unchanged(files))
            if len(entries) == 1:
                stack.enter_context(self._naming(files[0].path))
            result, rows = None, [first.kept]
            if len(entries) > 1 or first.quotas is None or any(first.quotas.values()):
                group = Group.towards(files, self.writer.outputs.extensions.get(first.output))
                tried = files if self.writer.tagged else files[:1]
                if first.output:
                    self.writer.rehearse(tried, first.output, self.options.favor_rare)
                if first.removed:
                    self.writer.rehearse(tried, first.removed)
                result = self._search(group, entries, seconds)
                rows = group.divide(result.indices)
            counts = [entry.rows for entry in entries if entry.census]
            if result and not counts:
                counts = [sum(count.rows for count in result.classes)]
            weights = None
            if self.options.favor_rare:
                ends = np.cumsum([own.size for own in rows])
                weights = np.split(result.weights if result else np.zeros(0), ends[:-1])
            writer = replace(self.writer, total=sum(counts))
            notes = writer.write_each(files, rows, [e.output for e in entries], weights=weights)
            notes += writer.write_each(files, rows, [e.removed for e in entries], rest=True)
            inputs = [*map(self._described, entries, files, counts, rows)]
            search = result and record.Search.of(result, inputs, notes, self.pictures)
        self.chosen += [
            positions.Chosen(file.name, own, {name: x.take(own) for name, x in file.apart.items()})
            for file, own in zip(files, rows, strict=True)
        ]
        self.indices |= {file.path: own for file, own in zip(files, rows, strict=True)}
        self.written += dict.fromkeys(entry.output for entry in entries if entry.output)
        if search:
            self.searches.append(search)
        else:
            self.unsampled += inputs
        self.interrupted = bool(result and result.interrupted)
        for entry in entries:
            _close(entry)

    def _search(self, group: Group, entries: Sequence[Entry], seconds: float) -> Result:
        options, pooled = self.options, len(entries) > 1
        starts = np.cumsum([0, *(entry.rows for entry in entries[:-1])])
        kept = np.concatenate([e.kept + start for e, start in zip(entries, starts, strict=True)])
        changes: dict[str, Any] = {
            "classes": group.classes or None,
            "groups": group.groups or None,
            "keep": kept if kept.size else None,
            "checkpoint": self.checkpoint_of(entries[0].request),
        }
        if self.apart and options.time_limit is not None:
            changes["time_limit"] = seconds
        if pooled and self.per_file is not None and not (group.groups or options.favor_rare):
            changes["within_classes"] = True  # the files no longer have their shares
        quotas: dict[Hashable, int] | None = None
        if entries[0].quotas is not None:
            quotas = {
                _in_table((entry.request.place.name, *label) if pooled else label): quota
                for entry in entries
                for label, quota in (entry.quotas or {}).items()
            }
        return driver.sample(group.table, replace(options, **changes), quotas, self._version)

    def _described(self, entry: Entry, file: Input, count: int, rows: Ints) -> record.Input:
        short = isinstance(self.per_file, int) and count < self.per_file
        return record.Input(
            file.path,
            file.name,
            count,
            rows.size,
            entry.output,
            entry.removed,
            tuple(file.source.notes),
            asked=int(self.per_file or 0) if short else None,
        )


def _in_table(label: Label) -> Hashable:
    return label if len(label) > 1 else label[0] if label else None


@contextmanager
def _open(entry: Entry) -> Iterator[Input]:
    if entry.file:
        yield entry.file
        return
    with closing(Input(entry.request)) as file:
        file.check_unchanged(entry.stamps)
        yield file


def _close(entry: Entry) -> None:
    if entry.file:
        entry.file.close()
        entry.file = None


def checkpoint_of(path: Path, name: str) -> Path:
    """run.json becomes run.a.fcs.json for the input a.fcs."""
    return path.with_name(f"{path.stem}.{name}{path.suffix}")
