"""What the command says about a sample: the same facts for people and for scripts."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ._api import distances, downsample, draw_masks
from ._core.statistics import STATISTICS
from ._result import Result

LISTED = 20  # classes or columns that the text names one by one


def facts(frame: Any, result: Result, **options: Any) -> dict[str, Any]:
    """`options` are the `classes`, `min_per_class` and `n_jobs` that gave `result`."""
    return {
        "rows": result.mask.size,
        "size": result.indices.size,
        "classes": [
            count._asdict() | {"label": None if count.label is None else str(count.label)}
            for count in result.classes
        ],
        "columns": list(result.columns),
        "distances": result.distances.tolist(),
        "skipped": result.skipped,
        "statistic": result.statistic,
        "score": result.score,
        **_against_random(frame, result, **options),
        "n_trials": result.n_trials,
        "trial": result.trial,
        "seed": result.seed,
        "device": result.device,
        "seconds": result.seconds,
    }


def _against_random(
    frame: Any, result: Result, classes: str | None, min_per_class: int | None, n_jobs: int | None
) -> dict[str, Any]:
    """The sample beside the median of the seed's first trials, which are plain random samples."""
    if result.mask.all():
        return {"worst_column": None, "worst_column_gap": None, "random": None}
    worst = int(np.argmax(result.distances))
    n_rows, size = result.mask.size, result.indices.size
    count = min(max(5 * 10**7 // (n_rows * len(result.columns)), 3), 51) | 1
    draws: dict[str, Any] = {
        "classes": None if classes is None else frame[classes],
        "n_trials": count,
        "rng": result.seed,
        "min_per_class": min_per_class,
    }
    compared = frame.loc[:, frame.columns.isin(result.columns)]
    scores = downsample(
        compared,
        size,
        statistic=result.statistic,
        device=result.device,
        n_jobs=n_jobs,
        exhaustive=True,
        **draws,
    ).scores
    masks = np.vstack([result.mask, draw_masks(n_rows, size, **draws)])
    gaps = distances(compared.iloc[:, worst], masks, statistic="ks")[:, 0]
    return {
        "worst_column": result.columns[worst],
        "worst_column_gap": float(gaps[0]),
        "random": {"samples": count, "score": _median(scores), "gap": _median(gaps[1:])},
    }


def _median(values: Any) -> float | None:
    median = float(np.median(values))
    return median if math.isfinite(median) else None


def text(facts: dict[str, Any]) -> str:
    rows, size = facts["rows"], facts["size"]
    lines = [f"Wrote {size:,} of {rows:,} rows ({_percent(size / rows)}) to {facts['output']}"]
    if facts["removed"]:
        lines.append(f"Wrote the other {rows - size:,} to {facts['removed']}")
    if any(count["label"] is not None for count in facts["classes"]):
        lines += ["", *_class_table(facts["classes"], rows, size)]
    pairs = [("Compared", _listed(facts["columns"]) or "nothing")]
    if facts["skipped"]:
        skipped = [f"{name or '(no name)'} ({why})" for name, why in facts["skipped"].items()]
        pairs.append(("Not compared", _listed(skipped)))
    if facts["random"]:
        pairs += _quality(facts)
    pairs += [
        (
            "Search",
            f"{facts['n_trials']:,} trials on {facts['device']} in {facts['seconds']:.2g} s",
        ),
        ("Seed", f"{facts['seed']} (--seed {facts['seed']} gives these rows again)"),
    ]
    return "\n".join([*lines, "", *(f"{name:<14}{value}" for name, value in pairs)])


def _quality(facts: dict[str, Any]) -> list[tuple[str, str]]:
    random, score = facts["random"], facts["score"]
    gap = f"{100 * facts['worst_column_gap']:.2g}"
    worst = _shown(facts["worst_column"])
    worst += f": the share below any threshold is right to {gap} percentage points"
    if random["score"] is None or random["gap"] is None:
        versus = "a plain random sample usually has no value in some column"
    else:
        worst += f" (random: {100 * random['gap']:.2g})"
        versus = f"a plain random sample scores {random['score']:.4g}"
        if 0 < 1.05 * score < random["score"]:
            versus += f", {random['score'] / score:.1f} times as far from the data"
    title = STATISTICS[facts["statistic"]].title
    return [("Worst column", worst), ("Score", f"{score:.4g} ({title}); {versus}")]


def _class_table(classes: list[dict[str, Any]], rows: int, size: int) -> list[str]:
    table = [("Class", "Rows", "Share", "Sampled", "Share")]
    table += [
        (
            "(no label)" if count["label"] is None else _shown(count["label"]),
            f"{count['rows']:,}",
            _percent(count["rows"] / rows),
            f"{count['sampled']:,}",
            _percent(count["sampled"] / size),
        )
        for count in classes[:LISTED]
    ]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [
        "  ".join([label.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])])
        for label, *numbers in table
    ]
    return lines + [f"and {len(classes) - LISTED:,} more classes"] * (len(classes) > LISTED)


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _shown(name: Hashable) -> str:
    """Control characters in a file must not reach the terminal."""
    return str(name) if str(name).isprintable() else ascii(name)


def _listed(names: Sequence[Hashable]) -> str:
    more = f" and {len(names) - LISTED:,} more" if len(names) > LISTED else ""
    return ", ".join(map(_shown, names[:LISTED])) + more
