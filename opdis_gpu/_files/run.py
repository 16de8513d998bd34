"""From input files to written samples: one loop over groups of inputs, each with one search."""

import time
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Ints
from .._run import checkpoint, driver, searcher
from .._run.options import Options
from .._run.result import ClassCount, Result
from .._show import record
from . import positions, version_1
from .inputs import NO_ROWS, Input, Request, as_pool, unchanged
from .pooling import Group
from .shares import Label
from .survey import Entry, about, share, surveyed
from .writing import Picked, Writer

NOTHING_VARIES = "No column tells one sample of it from another, so it got a plain random draw."


class Done(NamedTuple):
    """One group of inputs. It has no search if it was due no row."""

    search: record.Search | None
    inputs: list[record.Input]
    chosen: list[positions.Chosen]


@dataclass
class Run:
    requests: Sequence[Request]
    samples: Mapping[Path, Path]  # each input's output, if any. A pool shares one
    rests: Mapping[Path, Path]
    apart: bool  # whether each of several inputs is searched by itself
    options: Options
    per_file: Any
    writer: Writer
    pictures: bool

    done: list[Done] = field(default_factory=list)
    empty: list[record.Input] = field(default_factory=list)
    interrupted: bool = False
    _version: int = checkpoint.VERSION

    @property
    def searches(self) -> list[record.Search]:
        return [each.search for each in self.done if each.search]

    @property
    def unsampled(self) -> list[record.Input]:
        return [
            *(file for each in self.done if not each.search for file in each.inputs),
            *self.empty,
        ]

    @property
    def chosen(self) -> list[positions.Chosen]:
        return [file for each in self.done for file in each.chosen]

    def go(self) -> None:
        self._resume()
        requests = self.requests if self.apart else as_pool(self.requests)
        with surveyed(requests, self.options, self.per_file is not None, self.apart) as entries:
            filled = {entry.request.place.path for entry in entries}
            self.empty = [
                record.Input(
                    place.path, place.name, 0, 0, None, notes=(NO_ROWS,), position=place.position
                )
                for place in (request.place for request in requests)
                if place.path not in filled
            ]
            if self.per_file == "min":
                self.per_file = min(entry.rows for entry in entries)
            self.options = share(entries, self.options, self.per_file, self.apart, self._version)
            groups = [[entry] for entry in entries] if self.apart else [entries]
            with searcher.expecting(len(groups)):
                self._each(groups)

    def _each(self, groups: Sequence[Sequence[Entry]]) -> None:
        deadline = time.perf_counter() + self.options.seconds
        try:
            for turn, group in enumerate(groups):
                left = max(deadline - time.perf_counter(), 0.001)
                self.done.append(self._sample(group, left / (len(groups) - turn)))
                if self.interrupted:
                    return
        except KeyboardInterrupt:
            if not self.searches:
                raise
            self.interrupted = True
            for entry in chain.from_iterable(groups[len(self.done) :]):
                for paths in (self.samples, self.rests):
                    self.writer.outputs.discard(paths.get(entry.request.place.path))

    def _checkpoint(self, request: Request) -> Path | None:
        if (path := self.options.checkpoint) is None:
            return None
        return checkpoint_of(Path(path), request.place.name) if self.apart else Path(path)

    def _resume(self) -> None:
        """Quotas are drawn from the seed, so one that a checkpoint holds is needed first."""
        paths = dict.fromkeys(map(self._checkpoint, self.requests))
        saved = [path for path in paths if path is not None and path.exists()]
        unseeded = saved and self.options.rng is None
        seed = checkpoint.seed_of(saved[0]) if unseeded else self.options.seed
        self.options = replace(self.options, rng=seed)
        if any(map(checkpoint.is_version_1, saved)):
            self._version = 1
            self.requests = [*map(version_1.request_then, self.requests)]
            self.options = version_1.options_then(self.options)

    def _sample(self, entries: Sequence[Entry], seconds: float) -> Done:
        first = entries[0]
        with ExitStack() as stack:
            files = [stack.enter_context(entry.open()) for entry in entries]
            stack.enter_context(unchanged(files))
            if len(entries) == 1:
                stack.enter_context(about(first.request))
            result, rows = None, [first.kept]
            if len(entries) > 1 or first.quotas is None or any(first.quotas.values()):
                group = self._rehearsed(files)
                result = self._search(group, entries, seconds)
                rows, self.interrupted = group.divide(result.indices), result.interrupted
            counts = [entry.rows for entry in entries if entry.census]
            if result and not counts:
                counts = [sum(count.rows for count in result.classes)]
            picks = self._picks(files, rows, result)
            writer = replace(self.writer, total=sum(counts))
            notes = writer.write_each(picks, self.samples)
            notes += writer.write_each(picks, self.rests, rest=True)
            inputs = [*map(self._described, files, counts, rows)]
            if result:
                if self.apart and not result.columns and result.indices.size < counts[0]:
                    inputs = [replace(inputs[0], notes=(*inputs[0].notes, NOTHING_VARIES))]
                search = self._measured(result, inputs, notes)
            else:
                search, inputs = None, [replace(inputs[0], totals=_totals(first, files[0]))]
        return Done(search, inputs, [*map(positions.Chosen.of, picks)])

    def _rehearsed(self, files: Sequence[Input]) -> Group:
        sample, rest = (paths.get(files[0].path) for paths in (self.samples, self.rests))
        group = Group.towards(files, self.writer.outputs.extensions.get(sample))
        if sample:
            self.writer.rehearse(files, sample, self.options.favor_rare)
        if rest:
            self.writer.rehearse(files, rest)
        return group

    def _search(self, group: Group, entries: Sequence[Entry], seconds: float) -> Result:
        options, pooled = self.options, len(entries) > 1
        starts = np.cumsum([0, *(entry.rows for entry in entries[:-1])])
        kept = np.concatenate([e.kept + start for e, start in zip(entries, starts, strict=True)])
        changes: dict[str, Any] = {
            "classes": group.classes or None,
            "groups": group.groups or None,
            "keep": kept if kept.size else None,
            "checkpoint": self._checkpoint(entries[0].request),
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
        options = replace(options, **changes)
        return driver.sample(group.table, options, quotas, self._version, self._may_be_plain())

    def _may_be_plain(self) -> bool:
        """Whether the next file may have nothing to compare: not if no other has anything."""
        is_last = len(self.done) + len(self.empty) + 1 == len(self.requests)
        return self.apart and (not is_last or any(search.columns for search in self.searches))

    def _picks(
        self, files: Sequence[Input], rows: Sequence[Ints], result: Result | None
    ) -> list[Picked]:
        if self.options.favor_rare:
            ends = np.cumsum([own.size for own in rows])
            weights = np.split(result.weights if result else np.zeros(0), ends[:-1])
            return [*map(Picked, files, rows, weights)]
        if result and result._presample and len(files) == 1:
            return [Picked(files[0], rows[0], known=result._presample.numbers(result))]
        return [*map(Picked, files, rows)]

    def _measured(
        self, result: Result, inputs: Sequence[record.Input], notes: Sequence[record.Note]
    ) -> record.Search:
        """The sample is written, so Ctrl-C costs only the figures on its accuracy."""
        try:
            if not (self.interrupted and result._table.streamed):  # that takes another scan
                return record.Search.of(result, inputs, notes, self.pictures)
        except KeyboardInterrupt:
            self.interrupted = True
        return record.Search.of(result, inputs, notes, measured=False)

    def _described(self, file: Input, count: int, rows: Ints) -> record.Input:
        short = self.per_file is not None and count < self.per_file
        outputs = self.samples.get(file.path), self.rests.get(file.path)
        notes, asked = tuple(file.source.notes), self.per_file if short else None
        return record.Input(
            file.path,
            file.name,
            count,
            rows.size,
            *outputs,
            notes,
            asked,
            position=file.place.position,
        )


def _totals(entry: Entry, file: Input) -> record.Totals:
    """Of a file that gives no row."""
    rows: list[Counter[Hashable]] = [Counter() for _ in file.classes]
    for labels, count in entry.census.counts.items() if entry.census else ():
        for own, label in zip(rows, labels, strict=True):
            own[label] += count
    return {
        name: tuple(ClassCount(label, count, 0) for label, count in own.items())
        for name, own in zip(file.classes, rows, strict=True)
    }


def _in_table(label: Label) -> Hashable:
    return label if len(label) > 1 else label[0] if label else None


def checkpoint_of(path: Path, name: str) -> Path:
    """run.json becomes run.a.fcs.json for the input a.fcs."""
    return path.with_name(f"{path.stem}.{name}{path.suffix}")
