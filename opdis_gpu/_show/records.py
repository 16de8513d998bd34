"""What a run did, as plain data. The summary, the JSON, the plots and the report all read this.

A record holds no table, so it can be pickled, and a run over many files can let each one go.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from .._core.arrays import Ints
from .._judge.accuracy import Accuracy, accuracy_of
from .._run.result import ClassCount, Result, Split
from .._run.selection import Selection
from .means import Means, means_of
from .picture import Picture, picture_of
from .wording import Markers, markers_of

Note: TypeAlias = tuple[Path | str, str]  # with the file that it is about
Totals: TypeAlias = Mapping[Hashable, Sequence[ClassCount]]  # by class column

CHEAP_CELLS = 2**24
ALL_ROWS = "all rows"


class Part(NamedTuple):
    """A sample, or one part of a split."""

    name: Hashable
    size: int
    totals: Totals
    groups: int | None = None  # how many it has, if they were kept whole
    asked: float = 0  # a part's share of the rows


@dataclass(frozen=True, eq=False)
class Record:
    """One sample, split or compared subset."""

    noun: str  # "sample", "split" or "subset"
    rows: int
    parts: Sequence[Part]  # one, except in a split
    markers: Markers
    accuracy: Accuracy | None  # None if it was not measured, or there was nothing to measure
    picture: Picture | None = None
    means: Sequence[Means] = ()  # of a split's parts
    unit: str | None = None  # "class" or "part", if each of those was measured by itself
    groups: int | None = None  # how many the data have
    # For each class column, its labels' shares of the reference or of the weight, if there is one.
    target_shares: Mapping[Hashable, Sequence[float]] = field(default_factory=dict)
    presample: int | None = None  # its rows, if the method saw no others
    # The others are copied from a result or a split, which may not have them all.
    method: str = ""
    refine: str | None = None
    columns: Sequence[Hashable] = ()
    skipped: Mapping[Hashable, str] = field(default_factory=dict)
    classes: Sequence[ClassCount] = ()
    statistic: str = "ad"
    score: float = 0
    distances: Any = ()
    trial: int | None = None
    first_trial: int = 0
    n_trials: int = 0
    seed: int = 0
    interrupted: bool = False
    device: str = "cpu"
    seconds: float = 0
    options: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @property
    def totals(self) -> Totals:
        return self.parts[0].totals

    @property
    def kept(self) -> int:
        """The rows that `keep` forced in."""
        return int(self.options.get("kept", 0))

    @property
    def target(self) -> str:
        """What the sample is meant to stand for."""
        if self.options.get("reference"):
            return "the reference's rows"
        return "the weighted rows" if self.options.get("sample_weight") else ALL_ROWS

    def due(self, name: Hashable) -> Sequence[float]:
        """The shares of a class column's labels in what the sample stands for."""
        return self.target_shares.get(name) or [x.rows / self.rows for x in self.totals[name]]

    @property
    def left_a_choice(self) -> bool:
        """Whether more than one sample or split was possible."""
        return self.noun == "split" or self.kept < self.size < self.rows

    @property
    def is_proportional(self) -> bool:
        """Whether every label is within a row of its share, whichever option set the counts."""
        return self.share_gap * self.size <= 1 + 1e-9

    @property
    def share_gap(self) -> float:
        """The largest error in a label's share of the sample, or of a part."""
        gaps = (
            abs(due - count.sampled / part.size)
            for part in self.parts
            for name, counts in part.totals.items()
            for due, count in zip(self.due(name), counts, strict=True)
        )
        return max(gaps, default=0)


def record_of(
    result: Result | Split, selection: Selection, measured: bool = True, picture: bool = False
) -> Record:
    """Describe a sample or a split. If it is `measured`, the data must still be readable.

    A report needs the `picture`, which holds some of the sample's values.
    """
    table, groups = selection.compared, selection.group_of_row

    def count_groups(rows: Ints | slice) -> int | None:
        return None if groups is None else int(np.count_nonzero(np.bincount(groups[rows])))

    own = {name: value for name, value in vars(result).items() if name in Record.__annotations__}
    own |= {"markers": markers_of(table), "groups": count_groups(slice(None))}
    scorer = None
    if isinstance(result, Result):
        own |= {
            "noun": "sample",
            "unit": "class" if result.by_class else None,
            "rows": sum(count.rows for count in result.classes),
            "parts": [Part(None, result.indices.size, result.totals, count_groups(result.indices))],
            "presample": selection.n_candidates if selection.population else None,
            "target_shares": _target_shares(result, selection),
        }
        # For `ad` the report gives the textbook's A², and only a file's JSON gives the score.
        if result.method not in ("groups", "rare", "random") and (
            result.statistic != "ad" or table.from_file
        ):
            scorer = result.statistic, result.options["standardize"]
    else:
        own |= {"noun": "split", "unit": "part", "rows": table.n_rows, "classes": ()}
        own["parts"] = [
            Part(part.label, part.rows.size, result.totals[part.label], count_groups(part.rows), x)
            for part, x in zip(selection.subsets, result.shares, strict=True)
        ]
    accuracy = accuracy_of(selection, scorer) if measured else None
    if measured and isinstance(result, Split):
        own["columns"] = accuracy.names if accuracy else []
        own["means"] = [*means_of(selection, accuracy.columns)] if accuracy else []
        alike = sorted({*result.columns} - {*own["columns"]}, key=str)
        own["skipped"] = result.skipped | dict.fromkeys(alike, "constant or empty")
    record = Record(accuracy=accuracy, **own)
    return pictured(record, selection) if picture else record


def _target_shares(result: Result, selection: Selection) -> dict[Hashable, list[float]]:
    if selection.mass is None:
        return {}
    masses = np.bincount(selection.class_of_row, selection.mass / selection.mass.sum())
    found = {}
    for k, (name, counts) in enumerate(result.totals.items()):
        shares = {count.label: 0.0 for count in counts}
        for (label, _, _), mass in zip(result.classes, masses.tolist(), strict=False):
            shares[cast(Any, label)[k] if len(result.totals) > 1 else label] += mass
        found[name] = [*shares.values()]
    return found


def pictured(record: Record, selection: Selection) -> Record:
    """Add what a figure needs of the data."""
    if record.accuracy is None:
        return record
    scorer = record.statistic, record.options.get("standardize", True)
    return replace(record, picture=picture_of(selection, record.accuracy, scorer))


def is_cheap(selection: Selection) -> bool:
    """Whether measuring takes so little time that a notebook can do it unasked."""
    table = selection.compared
    return not selection.population and table.n_rows * len(table.names) <= CHEAP_CELLS


@dataclass(eq=False)
class FileRecord:
    """One input file."""

    path: Path | str  # a URL is text, without its credentials
    name: str = ""
    rows: int = 0  # that passed the filter, if there is one
    size: int | None = None  # the rows that it gave; None if Ctrl-C came before its turn
    output: Path | None = None
    removed: Path | None = None
    notes: list[str] = field(default_factory=list)
    totals: Totals = field(default_factory=dict)  # if no record covers it
    record: Record | None = None  # if it was sampled by itself
    failed: int = 0  # the rows that did not pass the filter


@dataclass(frozen=True, eq=False)
class RunRecord:
    """What a command read and wrote."""

    record: Record | None  # None if each file was sampled by itself
    files: Sequence[FileRecord] = ()
    output: Path | None = None
    removed: Path | None = None
    indices: Path | None = None
    report: Path | None = None
    checkpoint: Path | None = None
    where: str | None = None  # the filter
    reference: Path | str | None = None
    seconds: float = 0  # if the files were sampled one by one, and so perhaps at once
    parts: Mapping[Hashable, Path] = field(default_factory=dict)  # a split's outputs
    output_notes: Sequence[Note] = ()
    interrupted: bool = False

    @cached_property
    def records(self) -> list[Record]:
        return [self.record] if self.record else [f.record for f in self.files if f.record]

    @property
    def reached(self) -> list[FileRecord]:
        return [file for file in self.files if file.size is not None]

    @property
    def not_reached(self) -> list[Path | str]:
        return [file.path for file in self.files if file.size is None]

    @property
    def main(self) -> Record:
        """The record whose method did most. Others may be whole, plain draws, or keep no rows."""
        return max(
            self.records, key=lambda r: (r.left_a_choice, r.method != "random", r.n_trials, r.kept)
        )

    @property
    def rows(self) -> int:
        return self.record.rows if self.record else sum(file.rows for file in self.reached)

    @property
    def size(self) -> int:
        return sum(record.size for record in self.records)

    @property
    def totals(self) -> Totals:
        """Each label's rows over all files, except for a class column that names the files."""
        sums: dict[Hashable, dict[Hashable, ClassCount]] = {}
        files = {(file.name, file.rows, file.size) for file in self.files}
        for totals in (*(r.totals for r in self.records), *(file.totals for file in self.files)):
            for name, counts in totals.items():
                if not files.issuperset(counts):
                    own = sums.setdefault(name, {})
                    for label, rows, sampled in counts:
                        _, n, m = own.get(label, (label, 0, 0))
                        own[label] = ClassCount(label, n + rows, m + sampled)
        return {name: [*own.values()] for name, own in sums.items()}
