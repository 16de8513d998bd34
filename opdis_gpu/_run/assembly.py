"""From the winners of a job's parts to one Result."""

import time
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._plan import Part, Plan
from .._result import Result
from .engine import Outcome, Winner
from .job import Job


def assemble(
    job: Job,
    plan: Plan,
    outcome: Outcome,
    skipped: dict[Hashable, str],
    began: float,
    **options: Any,
) -> Result:
    """`skipped` has the columns that were left out before the search."""
    names = job.table.names
    result = partial(
        Result,
        statistic=job.statistic.name,
        refine=outcome.refined,
        first_trial=job.trials.start,
        n_trials=outcome.n_trials,
        interrupted=outcome.interrupted,
        device=outcome.device,
        seconds=time.perf_counter() - began,
    )

    def of_part(part: Part, winner: Winner) -> Result:
        columns, alone = winner.compared.columns, replace(part, rows=slice(None))
        return result(
            indices=np.flatnonzero(winner.mask),
            mask=winner.mask,
            score=winner.best.score,
            distances=winner.best.distances.copy(),
            columns=tuple(names[j] for j in columns),
            skipped=skipped | winner.compared.skipped,
            classes=part.classes,
            by_class=None,
            trial=winner.best.trial,
            seed=part.seed,
            options=options | {"kept": part.kept},
            history=winner.history,
            scores=winner.scores,
            _job=replace(job, table=job.table_of(part), columns=columns, parts=[alone]),
        )

    parts = list(map(of_part, job.parts, outcome.winners))
    if not plan.within_classes:
        return parts[0]
    mask, worst = np.zeros(job.table.n_rows, dtype=bool), np.full(len(names), np.nan)
    for part, winner in zip(job.parts, outcome.winners, strict=True):
        mask[part.rows] = winner.mask
        np.fmax.at(worst, winner.compared.columns, winner.best.distances)
    columns = [j for j in job.columns if not np.isnan(worst[j])]
    nowhere = [names[j] for j in job.columns if np.isnan(worst[j])]
    return result(
        indices=np.flatnonzero(mask),
        mask=mask,
        score=max(part.score for part in parts),
        distances=worst[columns],
        columns=tuple(names[j] for j in columns),
        skipped=skipped | {name: _everywhere(name, parts) for name in nowhere},
        classes=plan.classes,
        by_class={part.classes[0].label: part for part in parts},
        trial=None,
        seed=plan.seed,
        options=options | {"kept": sum(part.kept for part in job.parts)},
        history=(),
        scores=None,
        _job=replace(job, columns=columns),
    )


def _everywhere(name: Hashable, parts: list[Result]) -> str:
    reasons = sorted({part.skipped[name].partition(":")[0] for part in parts})
    return f"{' or '.join(reasons)} within every class"
