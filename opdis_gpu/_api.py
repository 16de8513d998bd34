"""The public functions."""

import time
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from array_api_compat import array_namespace, is_array_api_obj, is_jax_array
from array_api_compat import device as device_of
from numpy.typing import NDArray

from . import _arguments as check
from . import _engine
from ._classes import stratify
from ._containers import as_table, is_name, numeric_columns, position_of
from ._core.arrays import Array, to_host, without_subnormals
from ._core.draws import MAX_ROWS, Draws
from ._core.scorer import column_scorer
from ._core.search import BYTES_PER_SLOT
from ._core.workers import Workers
from ._devices import choose, workers_beside
from ._result import ClassCount, Result


def downsample(
    data: Any,
    size: float,
    *,
    classes: Any = None,
    columns: Iterable[Hashable] | str | int | None = None,
    statistic: str = "ad",
    n_trials: int | float = 1000,
    rng: check.Rng = None,
    device: str = "auto",
    n_jobs: int | None = None,
    exhaustive: bool = False,
    min_per_class: int | None = None,
    standardize: bool = True,
    progress: bool | None = None,
) -> Result:
    """Draw many class-proportional samples, and keep the one whose worst column is closest.

    Parameters
    ----------
    data : array or pandas frame
        Rows by columns, or one column. NaN, NA and masked values are missing.
    size : int or float
        A row count, or a fraction between 0 and 1 (rounded half to even, at least one row).
    classes : sequence or column name, optional
        One label for each row, taken by position. Missing labels form a class of their own.
    columns : sequence of column names, optional
        What to compare. The default is every numeric column but the class column.
    statistic : str
        ad, cvm, ks, kuiper, wass or dts, which compare ECDFs; or euc, kld, amrdd or nent, which
        compare densities.
    n_trials : int
        How many samples to draw.
    rng : int or numpy.random.Generator, optional
        The seed, or a generator to draw one from. One seed gives the same rows on every device
        and thread count.
    device : str
        "auto", "cpu", "cuda" or a card such as "cuda:1". Only "auto" may settle for the CPU.
    n_jobs : int, optional
        CPU threads. The default is the cores that this process may use.
    exhaustive : bool
        Score every trial in full and keep `Result.scores`. Far slower, with the same rows.
    min_per_class : int, optional
        The fewest rows a class gives. By default one, unless that would distort the proportions,
        which is then an error.
    standardize : bool
        Keep a column from deciding the score through its unit or its share of missing values.
    progress : bool, optional
        Show a bar. By default it appears after two seconds, on a terminal or in a notebook.

    Returns
    -------
    Result

    References
    ----------
    Lötsch, Malkusch and Ultsch (2021). Optimal distribution-preserving downsampling of large
    biomedical data sets (opdisDownsampling). PLoS ONE 16(8): e0255838.

    Examples
    --------
    >>> import numpy as np
    >>> import opdis_gpu as og
    >>> data = np.random.default_rng(0).normal(size=(1000, 3))
    >>> result = og.downsample(data, 0.05, classes=["a"] * 800 + ["b"] * 200, rng=1)
    >>> result.reduced.shape
    (50, 3)
    >>> [(c.label, c.sampled) for c in result.classes]
    [('a', 40), ('b', 10)]
    """
    began = time.perf_counter()
    table = as_table(data)
    class_column = position_of(table, classes) if is_name(classes) else None
    if class_column is not None:
        classes = table.labels(class_column)
    strata, labels = stratify(table.n_rows, size, classes, min_per_class)
    numeric, text = numeric_columns(table, columns, but=class_column)
    job = _engine.Job(
        table=table,
        columns=numeric,
        strata=strata,
        statistic=check.statistic_named(statistic),
        standardize=standardize,
        n_trials=check.whole_number("n_trials", n_trials, 1, check.MAX_TRIALS),
        seed=check.seed_from(rng),
        exhaustive=exhaustive,
    )
    chosen = choose(device, check.thread_count(n_jobs), job.demand())
    outcome = _engine.run(job, chosen, progress)
    indices = np.flatnonzero(outcome.mask)
    return Result(
        indices=indices,
        mask=outcome.mask,
        reduced=table.take(indices),
        removed=table.take(np.flatnonzero(~outcome.mask)),
        score=float(outcome.best.distances.max(initial=0.0)),
        distances=outcome.best.distances.copy(),
        columns=outcome.compared,
        skipped=text | outcome.skipped,
        classes=tuple(map(ClassCount, labels, strata.counts.tolist(), strata.quotas.tolist())),
        statistic=statistic,
        trial=outcome.best.trial,
        seed=job.seed,
        n_trials=job.n_trials,
        scores=outcome.scores,
        device=chosen.name,
        seconds=time.perf_counter() - began,
    )


def draw_masks(
    n_rows: int,
    size: float,
    *,
    classes: Any = None,
    n_trials: int | float = 1000,
    rng: check.Rng = None,
    min_per_class: int | None = None,
    first_trial: int = 0,
) -> NDArray[np.bool_]:
    """The very samples that `downsample` considers, given the same options.

    Parameters
    ----------
    n_rows : int
        The data's row count.
    size, classes, n_trials, rng, min_per_class
        As for `downsample`; `classes` holds the labels themselves.
    first_trial : int
        The number of the first trial to return.

    Returns
    -------
    ndarray of bool, shape (n_trials, n_rows)

    Examples
    --------
    >>> import opdis_gpu as og
    >>> result = og.downsample(range(100), 10, rng=1)
    >>> masks = og.draw_masks(100, 10, rng=1, first_trial=result.trial, n_trials=1)
    >>> bool((masks[0] == result.mask).all())
    True
    """
    n_rows = check.whole_number("n_rows", n_rows, 1, MAX_ROWS)
    strata, _ = stratify(n_rows, size, classes, min_per_class)
    count = check.whole_number("n_trials", n_trials, 1, check.MAX_TRIALS)
    first = check.whole_number("first_trial", first_trial, 0, check.MAX_TRIALS - count)
    draws = Draws(strata, check.seed_from(rng))
    masks = np.empty((count, n_rows), dtype=bool)

    def fill(part: slice) -> None:
        masks[part] = draws.masks(np.arange(first + part.start, first + part.stop))

    with Workers(check.thread_count(None)) as workers:
        workers.in_batches(fill, count, n_rows + BYTES_PER_SLOT * strata.size)
    return masks


def distances(data: Any, masks: Array, *, statistic: str = "ad") -> Array:
    """How far each sample is from the data, in each numeric column.

    Parameters
    ----------
    data : array or pandas frame
        Rows by columns, or one column. The array may be of any array API library.
    masks : array of bool, shape (trials, rows)
        The rows of each sample. A 1-D mask counts as one trial.
    statistic : str
        As for `downsample`.

    Returns
    -------
    array of float64, shape (trials, columns)
        Not standardized, and in the data's array library, on its device. Infinite where a sample
        holds no value of a column.

    Examples
    --------
    >>> import opdis_gpu as og
    >>> masks = [[True, False, True, False], [True, True, False, False]]
    >>> og.distances([1, 2, 3, 4], masks, statistic="ks")
    array([[0.25],
           [0.5 ]])
    """
    if is_jax_array(data):  # JAX has no 64-bit types unless the caller switched them on
        scored = distances(to_host(data), to_host(masks), statistic=statistic)
        return array_namespace(data).asarray(scored, device=device_of(data))
    table, measure = as_table(data), check.statistic_named(statistic)
    n_rows = check.row_count(table.n_rows)
    numeric, _ = numeric_columns(table)
    like = table.numbers(numeric[0])
    xp, where = array_namespace(like), device_of(like)
    if not is_array_api_obj(masks) or array_namespace(masks) is not xp:
        masks = to_host(masks)
    masks = masks[None, :] if masks.ndim == 1 else masks
    if masks.ndim != 2 or masks.shape[1] != n_rows or not masks.shape[0]:
        raise ValueError(
            f"masks has shape {tuple(masks.shape)}. Pass shape (trials, {n_rows}): "
            "one boolean for each row of the data, in at least one trial."
        )
    if not array_namespace(masks).isdtype(masks.dtype, "bool"):
        raise TypeError(f"masks must hold booleans, True for a sampled row, not {masks.dtype}.")

    with workers_beside(like, check.thread_count(None)) as workers:
        scorers = workers.map(
            lambda j: column_scorer(
                table.names[j], without_subnormals(table.numbers(j)), measure, False
            ),
            numeric,
        )

        def score(part: slice) -> Array:
            batch = xp.asarray(masks[part, :], device=where)
            return xp.stack([scorer(batch) for scorer in scorers], axis=1)

        each = n_rows + max(scorer.bytes_per_mask for scorer in scorers)
        return xp.concat(workers.in_batches(score, masks.shape[0], each))
