"""A run or a comparison, ready for JSON. The manual lists the keys."""

import os
from collections.abc import Iterable, Mapping
from math import isfinite
from typing import Any, TypeAlias

import numpy as np

from .._core.messages import label_as_typed
from .._judge.accuracy import ALL, Accuracy, Measure, Which
from .._judge.comparison import Comparison
from .._run.result import ClassCount
from .records import FileRecord, Record, RunRecord
from .summary import own_notes

Facts: TypeAlias = dict[str, Any]


def _plain(value: Any) -> Any:
    """Convert to the types of JSON. Names become text, and a number that is not finite None."""
    if isinstance(value, ClassCount):
        return value._asdict() | {
            "label": None if value.label is None else label_as_typed(value.label)
        }
    if isinstance(value, Measure):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {"class" if key is None else str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [*map(_plain, value)]
    if isinstance(value, float):
        return float(value) if isfinite(value) else None
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _fields(source: object, *names: str) -> Facts:
    return {name: _plain(getattr(source, name)) for name in names}


def facts(run: RunRecord) -> Facts:
    """Everything in the summary. A sample's keys are at the top or, in a folder, under its file."""
    main = run.main
    found = _of_record(main, run) if run.record else {"notes": []}
    found |= _fields(run, "report", "where", "output_notes", "interrupted")
    if main.noun == "sample":
        found |= _fields(
            run,
            "output",
            "reference",
            "removed",
            "indices",
            "checkpoint",
            "not_reached",
            "rows",
            "size",
            "totals",
        )
        found["seed"] = main.seed
    return found | {"files": [_of_file(file, run) for file in run.reached]}


def _of_file(file: FileRecord, run: RunRecord) -> Facts:
    found = _fields(file, "name", "output", "removed", "rows", "failed", "size", "totals")
    found |= _fields(run.main, "markers") | {"input": _plain(file.path), "notes": []}
    if file.record:
        written = [note for note in run.output_notes if note[0] in (file.output, file.removed)]
        found |= _of_record(file.record, run) | {"output_notes": _plain(written)}
    return found | {"notes": [*file.notes, *found["notes"]]}


def _closeness(accuracy: Accuracy | None, subset: Which | None) -> Facts:
    """The worst A² and gap of one subset or of all, and those of the random samples."""
    if accuracy is None or subset is None:
        return {"ad": None, "gap": None, "random": None}
    ad, gap = accuracy.worst(subset)
    random: Facts = {"ad": ad.random, "gap": gap.random}
    if isinstance(subset, slice):
        random |= {"samples": accuracy.distances.shape[-1] - 1, "score": accuracy.random_score}
        subset = accuracy.worst_subsets()[0]
    worth = accuracy.worth(subset)
    random["rows"] = worth and round(worth)
    return {"ad": _plain(ad.subset), "gap": _plain(gap.subset), "random": _plain(random)}


def _of_record(record: Record, run: RunRecord) -> Facts:
    accuracy, names = record.accuracy, [*map(str, record.columns)]
    places = accuracy.places if accuracy else {}
    found = _fields(
        record, "method", "refine", "rows", "seed", "seconds", "interrupted", "skipped", "markers"
    )
    found |= _closeness(accuracy, ALL) | {"columns": names, "notes": own_notes(record)}
    if record.noun == "split":
        titles, means = [f"{own.name}{own.label}" for own in record.means], record.means

        def balance(values: Iterable[float], differences: Iterable[float]) -> Any:
            lines = {"means": values, "standardized_differences": differences}
            return _plain({key: dict(zip(titles, x, strict=True)) for key, x in lines.items()})

        found |= balance((x.whole for x in means), (x.largest for x in means))
        found["parts"] = [
            {"name": str(part.name), "output": _plain(run.parts.get(part.name)), "rows": part.size}
            | _fields(part, "asked", "groups", "totals")
            | _closeness(accuracy, places.get(part.name))
            | balance((x.parts[k] for x in means), (x.differences[k] for x in means))
            for k, part in enumerate(record.parts)
        ]
        return found

    found |= _fields(
        record,
        "size",
        "classes",
        "totals",
        "statistic",
        "score",
        "distances",
        "n_trials",
        "first_trial",
        "trial",
        "presample",
        "target_shares",
        "device",
    )
    found |= {
        "groups": record.groups and {"all": record.groups, "sampled": record.parts[0].groups},
        "within_classes": bool(record.unit),
        "worst_column": names[record.distances.argmax()] if names else None,
    }
    if accuracy and record.unit:
        for entry, count in zip(found["classes"], record.classes, strict=True):
            entry |= _closeness(accuracy, places.get(count.label))
    return found


def comparison_facts(comparison: Comparison) -> Facts:
    """Everything in a comparison's summary."""
    found = _fields(
        comparison,
        "rows",
        "size",
        "classes",
        "skipped",
        "worst_ad",
        "worst_ks",
        "energy",
        "correlation",
        "joint_columns",
        "random_samples",
        "independent",
        "notes",
    )
    error = comparison.energy_error
    found["energy"] |= {"estimated": error is not None, "standard_error": error}
    if pair := comparison.correlation_pair:
        found["correlation"]["columns"] = [*map(str, pair)]
    found["columns"] = [
        _plain({"name": str(name), "ad": ad, "ks": ks})
        for name, ad, ks in zip(comparison.columns, comparison.ad, comparison.ks, strict=True)
    ]
    return found
