"""Turning the caller's options into plain numbers, or into an error that says what to change."""

import math
import numbers
import re
from collections.abc import Sequence
from datetime import timedelta
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from array_api_compat import is_array_api_obj
from numpy.typing import NDArray

from .._core import machine
from .._core.arrays import Ints, to_host
from .._core.draws import MAX_ROWS
from .._core.messages import option
from .._core.statistics import STATISTICS, Statistic
from .._table import Table, as_table
from .._table.table import NO_ROWS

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
DEFAULT_TRIALS = 1000


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    """Check that an option is an integer in a range. It may be written like 1e6."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{option(name)} must be a whole number, not {value!r}.")
    number: Any = value
    if not (least <= number <= most and number % 1 == 0):
        raise ValueError(
            f"{option(name)} must be a whole number from {least} to {most:,}, not {value}."
        )
    return int(number)


def row_count(n_rows: int) -> int:
    """Check that a table has rows, and not too many."""
    if n_rows == 0:
        raise ValueError(NO_ROWS)
    if n_rows > MAX_ROWS:
        raise ValueError(
            f"This would hold {n_rows:,} rows in memory, and the limit is {MAX_ROWS:,}. "
            "Take a plain sample first."
        )
    return n_rows


def sample_size(size: Any, n_rows: int) -> int:
    """Turn a count or a fraction into a number of rows."""
    name = option("size")
    how = "a row count such as 100, or a fraction between 0 and 1 such as 0.01"
    if isinstance(size, bool) or not isinstance(size, numbers.Real):
        raise TypeError(f"{name} must be {how}, not {size!r}.")
    if isinstance(size, numbers.Integral) and not size < 1:
        if int(size) > n_rows:
            raise ValueError(f"{name} is {int(size):,}, but the data have only {n_rows:,} rows.")
        return int(size)
    if size == 1 and not isinstance(size, Fraction):
        raise ValueError(
            f"{option('size', 1.0)} is ambiguous. Pass {option('size', 1)} for one row, or "
            f"{option('size', n_rows)} for all of them."
        )
    if not 0 < float(size) <= 1:
        counted = float(size) > 1 and float(size).is_integer()
        hint = f" For that many rows, pass {option('size', round(float(size)))}." if counted else ""
        raise ValueError(f"{name} must be {how}, not {size}.{hint}")
    # The fraction as it was written: 0.07 of 150 is 10.5, although not in floating point.
    return max(1, round(Fraction(str(size)) * n_rows))


def row_positions(name: str, rows: Any, n_rows: int) -> Ints:
    """Check row positions, or find them from one boolean for each row."""
    name = option(name)
    how = f"row positions counted from 0 to {n_rows - 1:,}, or one boolean for each row"
    rows = sorted(rows) if isinstance(rows, set | frozenset) else rows
    rows = to_host(rows) if is_array_api_obj(rows) else np.asarray(rows)
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "biu"):
        raise TypeError(f"{name} must be a sequence of {how}.")
    if rows.dtype == bool:
        if rows.size != n_rows:
            raise ValueError(f"{name} has {rows.size:,} booleans for {n_rows:,} rows. Pass {how}.")
        return np.flatnonzero(rows)
    if (outside := rows[(rows < 0) | (rows >= n_rows)]).size:
        from_r = "; subtract 1 from positions that come from R" if outside[0] == n_rows else ""
        raise ValueError(f"{name} holds {outside[0]}. Pass {how}{from_r}.")
    if rows.size == n_rows > 2 and rows.max() <= 1:
        raise ValueError(f"{name} looks like a mask of 0 and 1. Pass it as booleans.")
    return np.asarray(rows, dtype=np.int64)


def table_given_as(name: str, value: Any, *slots: str | None) -> Table:
    """Wrap an option's value as `as_table` wraps the data, and name the option if that fails."""
    try:
        return as_table(value, *slots)
    except TypeError as error:
        raise TypeError(str(error).replace("data", option(name), 1)) from None


def row_mask(name: str, rows: Any, n_rows: int) -> NDArray[np.bool_]:
    """Do as `row_positions` does, and return one boolean for each row."""
    mask = np.zeros(n_rows, dtype=bool)
    mask[row_positions(name, rows, n_rows)] = True
    return mask


def trial_range(first_trial: Any, n_trials: Any, unlimited: bool = False) -> range:
    """Return the numbers of the trials. With no count, they are 1,000 or `unlimited`."""
    first = (
        0 if first_trial is None else whole_number("first_trial", first_trial, 0, MAX_TRIALS - 1)
    )
    if n_trials is None:
        n_trials = MAX_TRIALS - first if unlimited else DEFAULT_TRIALS
    return range(first, first + whole_number("n_trials", n_trials, 1, MAX_TRIALS - first))


def seconds(time_limit: Any) -> float:
    """Convert a time limit to seconds, from a number, a timedelta, or text such as 1h30m."""
    if time_limit is None:
        return math.inf
    limit = time_limit.total_seconds() if isinstance(time_limit, timedelta) else time_limit
    if isinstance(limit, str):
        text, term = limit.lower().replace(" ", ""), r"(\d+(?:\.\d+)?|\.\d+)(sec|min|[smhd])"
        if re.fullmatch(r"[\d.]+", text):
            text += "s"
        if len(text) < 50 and re.fullmatch(f"({term})+", text):
            units = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
            limit = sum(float(count) * units[unit[0]] for count, unit in re.findall(term, text))
    is_number = isinstance(limit, numbers.Real) and type(time_limit) is not bool
    if is_number and 0 < float(limit) < math.inf:
        return float(limit)
    raise ValueError(
        f"{option('time_limit')} must be seconds, or text such as 90s, 5m or 1h30m, not {limit!r}."
    )


def statistic_named(name: str) -> Statistic:
    if not isinstance(name, str) or name not in STATISTICS:
        raise ValueError(f"Unknown statistic {name!r}. Choose one of: {', '.join(STATISTICS)}.")
    return STATISTICS[name]


def seed_from(rng: Rng) -> int:
    """Return an integer as the seed, or draw one that is small enough for JSON readers."""
    if isinstance(rng, int | np.integer) and rng >= 0:
        return int(rng)
    try:
        return int(np.random.default_rng(rng).integers(2**53))
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"{option('rng')} must be a whole number from 0 up, a NumPy Generator or None, "
            f"not {rng!r}."
        ) from None


def thread_count(n_jobs: int | None) -> int:
    if n_jobs is not None and n_jobs != -1:
        return whole_number("n_jobs", n_jobs, 1, MAX_THREADS)
    return machine.cpu_count()
