"""Turning the caller's options into plain numbers, or into an error that says what to change."""

import numbers
import os
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from ._core.draws import MAX_ROWS
from ._core.statistics import STATISTICS, Statistic

Rng: TypeAlias = (
    int
    | np.integer[Any]
    | Sequence[int]
    | np.random.SeedSequence
    | np.random.BitGenerator
    | np.random.Generator
    | None
)

MAX_TRIALS = 2**62
MAX_THREADS = 1024


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    """An integer, also when it is written like 1e6."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if not (least <= float(value) <= most and value % 1 == 0):
        raise ValueError(f"{name} must be a whole number from {least} to {most:,}, not {value}.")
    return int(value)  # type: ignore[call-overload,no-any-return]


def row_count(n_rows: int) -> int:
    if n_rows == 0:
        raise ValueError("The data have no rows. Pass a table with at least one.")
    return whole_number("The number of rows", n_rows, 1, MAX_ROWS)


def sample_size(size: Any, n_rows: int) -> int:
    how = "a row count such as 100, or a fraction between 0 and 1 such as 0.01"
    if isinstance(size, bool) or not isinstance(size, numbers.Real):
        raise TypeError(f"size must be {how}, not {size!r}.")
    if isinstance(size, numbers.Integral) and not size < 1:
        if int(size) > n_rows:
            raise ValueError(f"size is {int(size):,}, but the data have only {n_rows:,} rows.")
        return int(size)
    if size == 1 and not isinstance(size, Fraction):
        raise ValueError(
            f"size=1.0 is ambiguous. Pass size=1 for one row, or size={n_rows} for all of them."
        )
    if not 0 < float(size) <= 1:
        counted = float(size) > 1 and float(size).is_integer()
        hint = f" For that many rows, pass size={float(size):.0f}." if counted else ""
        raise ValueError(f"size must be {how}, not {size}.{hint}")
    # The fraction as it was written: 0.07 of 150 is 10.5, although not in floating point.
    return max(1, round(Fraction(str(size)) * n_rows))


def statistic_named(name: str) -> Statistic:
    if not isinstance(name, str) or name not in STATISTICS:
        raise ValueError(f"Unknown statistic {name!r}. Choose one of: {', '.join(STATISTICS)}.")
    return STATISTICS[name]


def seed_from(rng: Rng) -> int:
    """An integer is the seed. Anything else draws one, small enough for JSON readers to keep."""
    if isinstance(rng, int | np.integer) and rng >= 0:
        return int(rng)
    try:
        return int(np.random.default_rng(rng).integers(2**53))
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"rng must be a whole number from 0 up, a NumPy Generator or None, not {rng!r}."
        ) from None


def thread_count(n_jobs: int | None) -> int:
    if n_jobs is not None and n_jobs != -1:
        return whole_number("n_jobs", n_jobs, 1, MAX_THREADS)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
