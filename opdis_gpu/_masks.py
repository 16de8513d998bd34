"""The search's two halves by themselves: drawing masks, and scoring them."""

from typing import Any

import numpy as np
from array_api_compat import array_namespace, is_array_api_obj, is_jax_array
from array_api_compat import device as device_of
from numpy.typing import NDArray

from ._core import memory
from ._core.arrays import Array, beside, to_host, without_subnormals
from ._core.draws import MAX_ROWS, Draws
from ._core.scorer import column_scorer
from ._core.search import BYTES_PER_SLOT
from ._core.workers import Workers
from ._run import arguments as check
from ._run.devices import workers_beside
from ._run.options import Options, PerClass
from ._run.plan import Part, make_plan
from ._table import as_table, choose
from ._table.classes import classes_from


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
    options = Options.among(locals())
    n_rows = check.whole_number("n_rows", n_rows, 1, MAX_ROWS)
    plan = make_plan(classes_from(classes, n_rows), options, options.seed)
    trials = check.trial_range(first_trial, n_trials)
    memory.require(len(trials) * n_rows, "Draw fewer at a time, and move first_trial on.")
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
    table = choose(as_table(data), numeric_only=True).required()
    measure = check.statistic_named(statistic)
    n_rows = check.row_count(table.n_rows)
    numeric = range(len(table.names))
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
