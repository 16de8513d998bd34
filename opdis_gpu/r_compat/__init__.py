"""The R package's function, with its arguments and, for a given seed, its rows."""

import math
import warnings
from typing import Any

import numpy as np

from .._core.arrays import Ints, to_host
from .._core.draws import MAX_ROWS
from .._core.importance import important_columns
from .._core.machine import Workers
from .._core.plain import plain_scorer
from .._core.scorer import block_width
from .._run import arguments as check
from .._table import Kind, Table, as_table
from .._table.classes import classes_from
from .._table.kinds import as_series
from ._draws import RDraws
from ._search import RSearch

__all__ = ["opdisDownsampling"]

MAX_SEED = 2**31 - 1  # R's largest integer


def opdisDownsampling(
    Data: Any,
    Cls: Any = None,
    Size: float | None = None,
    Seed: int | str | None = "simple",
    nTrials: int | float = 1000,
    TestStat: str = "ad",
    MaxCores: int | None = None,
    PCAimportance: bool = False,
    JobSize: int | None = 0,
    verbose: bool = False,
) -> dict[str, Any]:
    """Repeat an analysis made with the R package opdisDownsampling 1.6.

    Under ad, cvm, kuiper, wass and dts, without `PCAimportance`, a `Seed` gives the same rows as in
    R. For new work, `opdis_gpu.downsample` is far faster.

    Parameters
    ----------
    Data : array or data frame
        Rows by numeric columns, or one column.
    Cls : sequence, optional
        One label for each row.
    Size : int or float
        A row count, or a fraction between 0 and 1.
    Seed : int, optional
        Trial t, from 0, is drawn with ``Seed + t``. By default one is chosen at random.
    nTrials : int
        How many samples to draw.
    TestStat : str
        One of the statistics of `opdis_gpu.downsample`.
    MaxCores : int, optional
        CPU threads. The default is the cores that this process may use.
    PCAimportance : bool
        Compare only the columns that shape a leading principal component.
    JobSize, verbose
        Without effect: in R they tune and report the use of memory.

    Returns
    -------
    dict
        ``ReducedData`` and ``RemovedData`` are pandas frames, with a last column ``Cls`` if that
        was given; ``attrs["Seed"]`` of each repeats the run. ``ReducedInstances`` and
        ``RemovedInstances`` list their index labels, which for an array are positions from 0.

    Examples
    --------
    >>> from opdis_gpu.r_compat import opdisDownsampling
    >>> result = opdisDownsampling(range(100), Size=5, Seed=42, nTrials=100)
    >>> result["ReducedInstances"]
    [10, 20, 54, 75, 88]
    """
    table = as_table(Data)
    n_rows = check.row_count(table.n_rows)
    size, seeds = _row_count(Size, n_rows), _seeds(Seed, nTrials)
    statistic = check.statistic_named(TestStat)
    threads = check.thread_count(None)
    if MaxCores is not None:
        threads = min(threads, check.whole_number("MaxCores", MaxCores, 1, MAX_SEED))
    classes = classes_from(Cls, n_rows, "Cls")
    columns = _numbers(table)
    if size >= n_rows:
        warnings.warn(f"Size is {size:,}, so all {n_rows:,} rows are kept.", stacklevel=2)
        rows = np.arange(n_rows)
    else:
        compared = important_columns(columns) if PCAimportance else np.ones(len(columns), bool)
        draws, used = RDraws(classes, size), np.flatnonzero(compared).tolist()
        names, width = [table.names[j] for j in used], block_width(1, n_rows)
        with Workers(threads) as workers:
            scorer = plain_scorer(
                lambda i: columns[used[i]], names, width, [statistic], draws.size, workers
            )
            search = RSearch(draws, scorer, workers)
            rows = search.best_rows(seeds)
        if search.least == math.inf:
            warnings.warn(
                "No trial drew a value in every column. As in R, this is the first trial, a plain "
                "random sample. Leave out the columns that are empty, or nearly so.",
                stacklevel=2,
            )
    frame = _as_frame(Data, table, Cls)
    frame.attrs["Seed"] = seeds[0]
    return _result(frame, rows)


def _row_count(size: Any, n_rows: int) -> int:
    if isinstance(size, float | np.floating) and 0 < size < 1:
        if not (count := round(float(size) * n_rows)):
            raise ValueError(f"Size={size} of {n_rows:,} rows rounds to none. Pass a larger one.")
        return count
    return check.whole_number("Size, unless it is a fraction below 1,", size, 1, MAX_ROWS)


def _seeds(seed: Any, n_trials: Any) -> range:
    count = check.whole_number("nTrials", n_trials, 1, MAX_SEED)
    last = MAX_SEED - count + 1
    if seed in (None, "simple", "auto"):
        seed = np.random.default_rng().integers(1, last, endpoint=True)
    first = check.whole_number("Seed", seed, -MAX_SEED, last)
    return range(first, first + count)


def _numbers(table: Table) -> list[Any]:
    """Read every column but a last one named Cls, which R does not compare."""
    names = list(table.names)
    if "Cls" in names[:-1]:
        raise ValueError(
            f"Data has a column Cls that is not its last. R then leaves {names[-1]!r} out of the "
            "comparison. To repeat that, rename Cls and drop the last column; else move Cls last."
        )
    if not (names := [name for name in names if name != "Cls"]):
        raise ValueError("Data has no column to compare. Pass at least one.")
    for j, name in enumerate(names):
        if table.kind(j) is not Kind.NUMBER:
            raise ValueError(
                f"Column {name!r} of Data is not numeric. Leave it out, or pass it as Cls."
            )
    return [to_host(table.numbers(j)) for j in range(len(names))]


def _as_frame(data: Any, table: Table, labels: Any) -> Any:
    import pandas as pd

    names = table.names
    if isinstance(data, pd.DataFrame):
        frame = data.copy(deep=False)
    else:
        frame = pd.DataFrame({j: as_series(table.labels(j)) for j in range(len(names))}, copy=False)
        if list(names) == list(range(len(names))):  # the names that R makes up
            names = (
                ["Data"]
                if getattr(data, "ndim", 1) == 1
                else [f"X{j + 1}" for j in range(len(names))]
            )
        frame.columns = names
    if labels is not None:
        if not isinstance(labels, list | tuple | pd.api.extensions.ExtensionArray | pd.Index):
            labels = as_series(as_table(labels).labels(0))
        frame["Cls"] = pd.Series(labels).set_axis(frame.index)
    return frame


def _result(frame: Any, rows: Ints) -> dict[str, Any]:
    mask = np.zeros(len(frame), dtype=bool)
    mask[rows] = True
    reduced, removed = frame[mask], frame[~mask]
    return {
        "ReducedData": reduced,
        "RemovedData": removed,
        "ReducedInstances": reduced.index.tolist(),
        "RemovedInstances": removed.index.tolist(),
    }
