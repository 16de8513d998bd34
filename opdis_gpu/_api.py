"""The public functions."""

import os
import time
from collections.abc import Hashable, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
from array_api_compat import array_namespace, is_array_api_obj, is_jax_array
from array_api_compat import device as device_of
from numpy.typing import NDArray

from . import _arguments as check
from . import _memory
from ._classes import classes_from, classes_in
from ._containers import as_table, numeric_columns
from ._core.arrays import Array, beside, to_host, without_subnormals
from ._core.draws import MAX_ROWS, Draws
from ._core.scorer import column_scorer
from ._core.search import BYTES_PER_SLOT
from ._core.workers import Workers
from ._devices import workers_beside
from ._plan import Part, PerClass, make_plan
from ._result import Result
from ._run import engine
from ._run.assembly import assemble
from ._run.checkpoint import Checkpoint
from ._run.importance import unimportant_columns
from ._run.job import Job
from ._run.placement import open_pool


def downsample(
    data: Any,
    size: float | None = None,
    *,
    classes: Any = None,
    columns: Iterable[Hashable] | str | int | None = None,
    use_rep: str | None = None,
    per_class: PerClass = None,
    within_classes: bool = False,
    min_per_class: int | None = None,
    keep: Any = None,
    statistic: str = "ad",
    standardize: bool = True,
    pca_importance: bool = False,
    refine: str | None = None,
    n_trials: int | float | None = None,
    first_trial: int = 0,
    time_limit: float | str | timedelta | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    rng: check.Rng = None,
    exhaustive: bool = False,
    device: str | Sequence[str] = "auto",
    client: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Result:
    """Draw many class-proportional samples, and keep the one whose worst column is closest.

    Ctrl-C ends the search and returns the best sample so far, with `Result.interrupted` set.

    Parameters
    ----------
    data : array, data frame, sparse matrix or AnnData
        Rows by columns, or one column. NaN, NA and masked values are missing.
    size : int or float
        A row count, or a fraction between 0 and 1 (rounded half to even, at least one row).
    classes : sequence, column name or list of column names, optional
        One label for each row, taken by position. Missing labels form a class of their own.
        Several columns, or a frame of labels, are crossed. For AnnData, names refer to `obs`.
    columns : sequence of column names, optional
        What to compare. The default is every numeric column but the class columns.
    use_rep : str, optional
        For AnnData, the key in `obsm` to compare instead of `X`.
    per_class : int or mapping, optional
        Instead of `size`: the most rows of each class, or each label's count. Implies
        `within_classes`.
    within_classes : bool
        Search each class against its own distribution. See `Result.by_class`.
    min_per_class : int, optional
        The fewest rows a class gives. By default one, unless that would distort the proportions,
        which is then an error.
    keep : sequence of int or of bool, optional
        Rows that every sample holds, as positions or a mask. They count toward the size.
    statistic : str
        ad, cvm, ks, kuiper, wass or dts, which compare ECDFs; or euc, kld, amrdd or nent, which
        compare densities.
    standardize : bool
        Keep a column from deciding the score through its unit or its share of missing values.
    pca_importance : bool
        Compare only the columns that matter to a principal component with an eigenvalue above 1.
    refine : {"marginal", "joint"}, optional
        Improve the winner by swapping rows, for each column alone or for their joint distribution
        too. The result is much closer to the data, and no longer a random draw.
    n_trials : int, optional
        How many samples to draw: by default 1000, or as many as `time_limit` allows.
    first_trial : int
        The first trial's number, so that separate jobs can cover separate ranges.
    time_limit : float, timedelta or str, optional
        End the search this long after the call began: seconds, or text such as "5m".
    checkpoint : path, optional
        A small file that records progress. The same call takes up where it ended.
    rng : int or numpy.random.Generator, optional
        The seed, or a generator to draw one from. One seed gives the same rows on every device
        and thread count.
    exhaustive : bool
        Score every trial in full and keep `Result.scores`. Far slower, with the same rows.
    device : str or list of str
        "auto", "cpu", "cuda", a card such as "cuda:1", or a list of cards. Only "auto" may settle
        for the CPU.
    client : dask.distributed.Client, optional
        Search on this cluster's workers. `device` and `n_jobs` then apply to each of them.
    n_jobs : int, optional
        CPU threads. The default is the cores that this process may use.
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
    if refine not in (None, "marginal", "joint"):
        raise ValueError(f"Unknown refine={refine!r}. Choose marginal or joint.")
    if exhaustive and checkpoint is not None:
        raise ValueError("A checkpoint cannot hold every trial's score. Leave out exhaustive=True.")
    limit, threads = check.seconds(time_limit), check.thread_count(n_jobs)
    seed = check.seed_from(rng)
    saved = None if checkpoint is None else Checkpoint(checkpoint, seed, rng is not None)
    table = as_table(data, use_rep)
    check.row_count(table.n_rows)
    labelled = classes_in(table, classes)
    plan = make_plan(
        labelled,
        saved.seed if saved else seed,
        size,
        per_class=per_class,
        within_classes=within_classes,
        min_per_class=min_per_class,
        keep=keep,
    )
    numeric, skipped = numeric_columns(table, columns, but=labelled.columns)
    timed = time_limit is not None and not all(part.strata.forced for part in plan.parts)
    job = Job(
        table=table,
        columns=numeric,
        parts=plan.parts,
        statistic=check.statistic_named(statistic),
        standardize=standardize,
        trials=check.trial_range(first_trial, n_trials, unlimited=timed),
        exhaustive=exhaustive,
    )
    if pca_importance:
        minor = unimportant_columns(job, labelled.of_row)
        skipped |= {table.names[j]: "of little importance in the PCA" for j in minor}
        job = replace(job, columns=[j for j in numeric if j not in minor])
    with closing(open_pool(job, device, client, n_jobs, limit)) as pool:
        outcome = engine.search(job, pool, saved, began + limit, progress)
        if refine and not outcome.interrupted:
            outcome = engine.refined(job, pool, outcome, refine, threads, progress)
    result = assemble(
        job,
        plan,
        outcome,
        skipped,
        began,
        standardize=standardize,
        pca_importance=pca_importance,
        min_per_class=min_per_class,
        per_class=per_class,
    )
    _ = result.reduced  # now, in case the caller goes on to change the data
    return result


def draw_masks(
    n_rows: int,
    size: float | None = None,
    *,
    classes: Any = None,
    per_class: PerClass = None,
    within_classes: bool = False,
    min_per_class: int | None = None,
    keep: Any = None,
    n_trials: int | float = 1000,
    first_trial: int = 0,
    rng: check.Rng = None,
) -> NDArray[np.bool_]:
    """The very samples that `downsample` considers, given the same options.

    Parameters
    ----------
    n_rows : int
        The data's row count.
    size, classes, per_class, within_classes, min_per_class, keep, n_trials, first_trial, rng
        As for `downsample`; `classes` holds the labels themselves.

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
    plan = make_plan(
        classes_from(classes, n_rows),
        check.seed_from(rng),
        size,
        per_class=per_class,
        within_classes=within_classes,
        min_per_class=min_per_class,
        keep=keep,
    )
    trials = check.trial_range(first_trial, n_trials)
    _memory.require(len(trials) * n_rows, "Draw fewer at a time, and move first_trial on.")
    masks = np.zeros((len(trials), n_rows), dtype=bool)

    def fill(part: Part, workers: Workers) -> None:
        draws, strata = Draws(part.strata, part.seed), part.strata

        def draw(at: slice) -> None:
            masks[at, part.rows] = draws.masks(np.arange(trials[at].start, trials[at].stop))

        workers.in_batches(draw, len(trials), strata.n_rows + BYTES_PER_SLOT * strata.size)

    with Workers(check.thread_count(None)) as workers:
        for part in plan.parts:
            fill(part, workers)
    return masks


def distances(data: Any, masks: Array, *, statistic: str = "ad") -> Array:
    """How far each sample is from the data, in each numeric column.

    Parameters
    ----------
    data : array, data frame, sparse matrix or AnnData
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

    with beside(like), workers_beside(like, check.thread_count(None)) as workers:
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
