"""From the caller's labels and size to the rows that each class gives."""

from collections.abc import Hashable, Mapping, Set
from typing import Any

import numpy as np
from array_api_compat import is_array_api_obj

from ._arguments import row_count, sample_size, whole_number
from ._core.arrays import Ints, to_host
from ._core.draws import MAX_ROWS, Strata
from ._core.quotas import allocate


def stratify(
    n_rows: int, size: float, classes: Any, min_per_class: int | None
) -> tuple[Strata, list[Hashable]]:
    """The strata, and the label of each."""
    n_rows = row_count(n_rows)
    size = sample_size(size, n_rows)
    if min_per_class is not None:
        min_per_class = whole_number("min_per_class", min_per_class, 0, MAX_ROWS)
    of_row, labels = _number_classes(classes, n_rows)
    counts = np.bincount(of_row)
    return Strata(of_row, counts, allocate(counts, size, min_per_class)), labels


def _number_classes(classes: Any, n_rows: int) -> tuple[Ints, list[Hashable]]:
    if classes is None:
        return np.zeros(n_rows, dtype=np.int64), [None]
    import pandas as pd

    if isinstance(classes, str | Mapping | Set) or not hasattr(classes, "__len__"):
        raise TypeError(f"classes must hold one label for each row, not {classes!r:.60}.")
    if is_array_api_obj(classes) and not isinstance(classes, np.ndarray):
        classes = to_host(classes)
    if getattr(classes, "ndim", 1) != 1:
        raise ValueError(f"classes has shape {classes.shape}. Pass one label for each row, in 1-D.")
    if len(classes) != n_rows:
        raise ValueError(
            f"classes has {len(classes):,} labels, but the data have {n_rows:,} rows. "
            "Pass one label for each row."
        )
    if isinstance(classes, np.ndarray):
        classes = classes.astype(classes.dtype.newbyteorder("="), copy=False)
    of_row, labels = pd.factorize(pd.Series(classes), use_na_sentinel=False)
    return of_row, [None if pd.isna(label) is True else label for label in labels.tolist()]
