"""What the command says about one search, ready for JSON."""

import math
from collections.abc import Hashable
from typing import Any, TypeAlias

from .._judge.baseline import examine, worst_first
from .._run.result import Result

Facts: TypeAlias = dict[str, Any]

NO_QUALITY = {"worst_column": None, "gap": None, "random": None}


def facts_of(result: Result) -> Facts:
    classes = [count._asdict() | {"label": _label(count.label)} for count in result.classes]
    worst_class = None
    if result.by_class is None:
        quality = _against_random(result)
    else:
        parts = {label: _against_random(own) for label, own in result.by_class.items()}
        scores = {label: own.score for label, own in result.by_class.items()}
        for entry, count in zip(classes, result.classes, strict=True):
            entry |= {"score": scores.get(count.label), **parts.get(count.label, NO_QUALITY)}
        worst = max(scores, key=scores.__getitem__)
        worst_class, quality = _label(worst), parts[worst]
        if quality["random"]:  # the widest gaps need not be in the class with the worst score
            measured = [part for part in parts.values() if part["random"]]
            gaps = [part["random"]["gap"] for part in measured]
            random = quality["random"] | {"gap": None if None in gaps else max(gaps)}
            quality = quality | {"gap": max(part["gap"] for part in measured), "random": random}
    return {
        "rows": result.mask.size,
        "size": result.indices.size,
        "classes": classes,
        "within_classes": result.by_class is not None,
        "columns": list(result.columns),
        "distances": result.distances.tolist(),
        "skipped": result.skipped,
        "statistic": result.statistic,
        "score": result.score,
        "worst_class": worst_class,
        **quality,
        "refine": result.refine,
        "n_trials": result.n_trials,
        "first_trial": result.first_trial,
        "trial": result.trial,
        "seed": result.seed,
        "interrupted": result.interrupted,
        "device": result.device,
        "seconds": result.seconds,
    }


def _label(label: Hashable) -> str | None:
    from .._io.labels import label_text

    return None if label is None else label_text(label)


def _against_random(result: Result) -> Facts:
    if result.mask.all() or not result.columns:
        return NO_QUALITY
    found = examine(result)
    medians = {"score": found.score.random, "gap": found.largest_gap.random}
    return {
        "worst_column": result.columns[worst_first(result)[0]],
        "gap": found.largest_gap.subset,
        "random": {"samples": len(found.random_scores)}
        | {key: x if math.isfinite(x) else None for key, x in medians.items()},
    }
