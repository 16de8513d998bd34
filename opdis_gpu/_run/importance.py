"""Which columns `pca_importance=True` leaves out."""

import numpy as np

from .._core.arrays import Ints, to_host
from .._core.columns import NO_DRAW_MATTERS, ColumnCheck
from .._core.draws import Strata
from .._table import Kind
from .job import Job


def unimportant_columns(job: Job, class_of_row: Ints) -> list[int]:
    """A column that only repeats the classes takes no part in the PCA, nor does one of labels."""
    from .._core.importance import important_columns

    counts = np.bincount(class_of_row)
    reason_to_skip = ColumnCheck(Strata(class_of_row, counts, counts), len(job.columns), np)
    ordered = [j for j in job.columns if job.table.kind(j) is not Kind.CATEGORY]
    columns = {j: to_host(job.table.column(j)) for j in ordered}
    columns = {
        j: x for j, x in columns.items() if reason_to_skip(x[None]).get(0) not in NO_DRAW_MATTERS
    }
    if not columns:
        return []
    important = important_columns([*columns.values()])
    return [j for j, matters in zip(columns, important, strict=True) if not matters]
