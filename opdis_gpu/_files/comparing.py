"""`compare_tables` for two files of any formats."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._core.errors import quoted
from .._io import formats
from .._io.columns import Finder
from .._io.fcs import Fcs
from .._io.inputs import Input, Selection, as_paths
from .._io.labels import Labels
from .._io.outputs import Outputs, pages
from .._io.source import Notes, Source
from .._judge.compare import compare_tables
from .._judge.comparison import Comparison


def compare_files(
    full_path: Path,
    subset_path: Path,
    labels: Path | None,
    selection: Selection,
    report: Path | None,
    force: bool,
) -> tuple[Comparison, dict[str, str], Notes]:
    """Also returns the columns' markers, and what the user should know about the files."""
    selection.check([full_path, subset_path])
    inputs = [full_path, subset_path, *as_paths(labels)]
    outputs = Outputs([], pages(report), [], inputs, force)
    with (
        closing(Input(full_path, labels, selection)) as full,
        closing(formats.read(subset_path, selection.reading)) as subset,
        outputs.writing(),
    ):
        partner, notes = _partners(full, subset)
        absent = [name for name in full.compared if name not in partner]
        if not partner or (absent and selection.columns):
            raise ValueError(
                f"{subset_path} has no numeric column {quoted(absent)}. Columns are matched by "
                f"name, and its own are {quoted(subset.names)}."
            )
        data, part = _values(full.source, subset, partner)
        classes = _classes(full, subset, data, part)
        comparison = compare_tables(data, part, classes=classes, columns=list(partner))
        skipped: dict[Any, str] = full.skipped | dict.fromkeys(absent, "not in the subset")
        comparison = replace(comparison, skipped=skipped | comparison.skipped)
        markers = full.source.markers
        if report:
            from .._show.report import comparison_report

            page = comparison_report(comparison, full_path.name, subset_path.name, markers)
            outputs.draft(report).write_text(page, encoding="utf-8", errors="replace")
    notes += [f"{each.path}: {note}" for each in (full.source, subset) for note in each.notes]
    return comparison, markers, notes


def _partners(full: Input, subset: Source) -> tuple[dict[str, str], Notes]:
    """For each compared column, its name in the subset."""
    # FlowJo exports a channel as "FITC-A :: CD4".
    halves = {part: name for name in subset.names for part in name.split(" :: ")}
    finder = Finder(subset.names, halves | subset.aliases)
    marker = full.source.markers
    found = {}
    for name in full.compared:
        spellings = [name, *name.split(" :: "), marker.get(name, name)]
        theirs = next((x for x in map(finder.one, spellings) if x is not None), None)
        if theirs is not None and subset.holds_numbers(theirs):
            found[name] = theirs
    if found or not (_is_nameless(full.source) or _is_nameless(subset)):
        return found, []
    ours, others = _numeric(full.source), _numeric(subset)
    if len(ours) != len(others):
        return {}, []
    pairs = dict(zip(ours, others, strict=True))
    note = "One file has no column names, so numeric columns were matched by position."
    return {name: pairs[name] for name in full.compared if name in pairs}, [note]


def _is_nameless(source: Source) -> bool:
    return source.names == [f"V{j + 1}" for j in range(len(source.names))]


def _numeric(source: Source) -> list[str]:
    return [n for n in source.names if n not in source.row_names and source.holds_numbers(n)]


def _values(full: Source, subset: Source, partner: dict[str, str]) -> tuple[Any, Any]:
    """Both tables under the full file's names, on one scale."""
    if not (isinstance(full, Fcs) or isinstance(subset, Fcs)):
        data, part = full.values(list(partner)), subset.values(list(partner.values()))
        if any(name != theirs for name, theirs in partner.items()):
            part = pd.DataFrame({name: subset.parsed(theirs) for name, theirs in partner.items()})
        return data, part
    ours, others = {}, {}
    for name, theirs in partner.items():
        stored = full.parsed(name), subset.parsed(theirs)
        scaled = full.scaled(name), subset.scaled(theirs)
        # Other tools export either, so take the scale on which the subset's values are the data's.
        both = isinstance(full, Fcs) and isinstance(subset, Fcs)
        matching = (
            pair for pair in ((stored, scaled) if both else (scaled, stored)) if _is_in(*pair)
        )
        ours[name], others[name] = next(matching, scaled)
    return pd.DataFrame(ours, copy=False), pd.DataFrame(others, copy=False)


def _is_in(data: Any, part: Any) -> bool:
    return bool(np.isin(part[:: part.size // 50 + 1], data).all())


def _classes(full: Input, subset: Source, data: Any, part: Any) -> list[str] | None:
    """Put the labels in each table that has them, and return their columns' names."""
    ours = full.labels.frame
    if not ours.shape[1]:
        return None
    finder = Finder(subset.label_names, subset.aliases)
    theirs = [name for name in map(finder.one, ours.columns) if name is not None]
    frames = [(data, ours)]
    if len(theirs) == ours.shape[1]:
        frames.append((part, Labels(subset, theirs, None).frame))
    names = [f"{name} (class)" for name in ours.columns]
    for table, frame in frames:
        for name, (_, column) in zip(names, frame.items(), strict=True):
            (table if isinstance(table, pd.DataFrame) else table.obs)[name] = column.array
    return names
