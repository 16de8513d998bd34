"""The search's two halves by themselves: drawing masks, and scoring them."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

import numpy as np
from array_api_compat import device as device_of
from array_api_compat import is_array_api_obj, is_jax_array
from numpy.typing import NDArray

from ._core import machine
from ._core.arrays import Array, beside, namespace, near, to_host, without_subnormals
from ._core.draws import MAX_ROWS, Samples
from ._core.machine import Workers
from ._core.plain import plain_scorer
from ._core.scorer import block_width
from ._core.search import BYTES_PER_SLOT
from ._core.statistics import Statistic, by_rank, by_value
from ._run import arguments as check
from ._run.options import Options, PerClass
from ._run.plan import make_plan
from ._run.search.devices import workers_beside
from ._run.search.prepared import Stack, stacks_of
from ._table import Table, as_table, choose
from ._table.classes import classes_from
from ._table.eager import blank
from ._table.table import slices


def draw_masks(
    n_rows: int,
    size: float | None = None,
    *,
    classes: Any = None,
    per_class: PerClass = None,
    within_classes: bool = False,
    min_per_class: int | None = None,
    keep: Any = None,
    presample: bool = True,
    n_trials: int | float = 1000,
    first_trial: int = 0,
    rng: check.Rng = None,
) -> NDArray[np.bool_]:
    """Draw the very samples that the search considers, given the same options.

    Parameters
    ----------
    n_rows : int
        The data's row count.
    size, classes, per_class, within_classes, min_per_class, keep, presample
        As for `downsample`; `classes` holds the labels themselves.
    n_trials, first_trial, rng
        As for `downsample`.

    Returns
    -------
    ndarray of bool, shape (n_trials, n_rows)

    Examples
    --------
    >>> import opdis_gpu as og
    >>> result = og.downsample(range(100), 10, n_trials=1000, rng=1)
    >>> masks = og.draw_masks(100, 10, rng=1, first_trial=result.trial, n_trials=1)
    >>> bool((masks[0] == result.mask).all())
    True
    """
    options = Options.among(locals())
    n_rows = check.whole_number("n_rows", n_rows, 1, MAX_ROWS)
    classes_from(classes, n_rows)  # refuses a name, for which there is no column
    plan, trials = make_plan(blank(n_rows), options), options.trials
    machine.require_memory(len(trials) * n_rows, "Draw fewer at a time, and move first_trial on.")
    masks = np.zeros((len(trials), n_rows), dtype=bool)

    def fill(stack: Stack, workers: Workers) -> None:
        def draw(batch: slice) -> None:
            offsets, targets = np.divmod(np.arange(batch.start, batch.stop), len(stack.targets))
            rows = stack.draws.samples(offsets + trials.start, targets).rows
            if stack.rows is not None:
                rows = stack.rows[targets[:, None], rows]
            if plan.presample is not None:
                rows = plan.presample.positions[rows]
            masks.ravel()[rows + offsets[:, None] * n_rows] = True

        each = BYTES_PER_SLOT * stack.draws.strata.size
        workers.in_batches(draw, len(trials) * len(stack.targets), each)

    with Workers(options.threads) as workers:
        for stack in stacks_of(plan.targets):
            fill(stack, workers)
    return masks


def distances(
    data: Any, masks: Array, *, statistic: str | Iterable[str] = "ad", n_jobs: int | None = None
) -> Array:
    """Measure how far each sample is from the data, in each numeric column.

    Parameters
    ----------
    data : array, data frame, sparse matrix or AnnData
        Rows by columns, or one column. The array may be of any array API library.
    masks : array of bool, shape (trials, rows)
        The rows of each sample. A 1-D mask counts as one trial.
    statistic : str or list of str
        As for `downsample`. A list is quicker than a call for each name: the columns are prepared
        and the masks counted once for all. Only "nent" beside "euc", "kld" or "amrdd", with none
        of the other six, takes a second count.
    n_jobs
        As for `downsample`.

    Returns
    -------
    array of float64, shape (trials, columns), or a dict of them
        Not standardized, and in the data's array library, on its device. Infinite where a sample
        holds no value of a column. A list of statistics gives a dict by name.

    Examples
    --------
    >>> import opdis_gpu as og
    >>> masks = [[True, False, True, False], [True, True, False, False]]
    >>> og.distances([1, 2, 3, 4], masks, statistic="ks")
    array([[0.25],
           [0.5 ]])
    >>> og.distances([1, 2, 3, 4], masks[1], statistic=["ks", "wass"])
    {'ks': array([[0.5]]), 'wass': array([[1.]])}
    """
    if isinstance(statistic, str) or not isinstance(statistic, Iterable):
        return distances(data, masks, statistic=[statistic], n_jobs=n_jobs)[statistic]
    if is_jax_array(data):  # JAX has no 64-bit types unless the caller switched them on
        scored = distances(to_host(data), to_host(masks), statistic=statistic, n_jobs=n_jobs)
        return {name: near(values, data) for name, values in scored.items()}
    table = choose(as_table(data), numeric_only=True).required()
    measures = [*dict.fromkeys(map(check.statistic_named, statistic))]
    n_rows = check.row_count(table.n_rows)
    like = table.numbers(0)
    if not is_array_api_obj(masks) or namespace(masks) is not namespace(like):
        masks = to_host(masks)
    masks = masks[None, :] if masks.ndim == 1 else masks
    if masks.ndim != 2 or masks.shape[1] != n_rows or not masks.shape[0]:
        raise ValueError(
            f"masks has shape {tuple(masks.shape)}. Pass shape (trials, {n_rows}): "
            "one boolean for each row of the data, in at least one trial."
        )
    if not namespace(masks).isdtype(masks.dtype, "bool"):
        raise TypeError(f"masks must hold booleans, True for a sampled row, not {masks.dtype}.")

    with beside(like), workers_beside(like, check.thread_count(n_jobs)) as workers:
        return _scored(table, like, masks, measures, workers)


def _scored(
    table: Table, like: Array, masks: Array, measures: list[Statistic], workers: Workers
) -> dict[str, Array]:
    xp, n_rows, shape = namespace(like), table.n_rows, (masks.shape[0], len(table.names))
    # First, or they would be cut from one of CuPy's large cached blocks, and keep that alive.
    found = {m.name: xp.empty(shape, dtype=xp.float64, device=device_of(like)) for m in measures}
    some = masks[:: 1 + masks.shape[0] // 32, :]
    size = int(namespace(some).count_nonzero(some)) // some.shape[0]
    width = block_width(1, n_rows, for_gpu=not isinstance(like, np.ndarray))

    def read(j: int) -> Array:
        return without_subnormals(table.numbers(j))

    def fill(group: list[Statistic]) -> None:
        def score(batch: slice) -> None:
            scored = scorer(Samples(near(masks[batch, :], like)))
            for measure, columns in zip(group, slices(scorer.n_columns, shape[1]), strict=True):
                found[measure.name][batch, :] = scored[:, columns]

        scorer = plain_scorer(read, table.names, width, group, size, workers)
        workers.in_batches(score, shape[0], n_rows // 8 + 24 * size + scorer.bytes_per_sample(size))

    # A cell for each distinct value serves any statistic. Equal bins serve only their own.
    measures = sorted(measures, key=lambda m: (m.cut not in (by_rank, by_value), m.smooths))
    serves_all = measures and measures[0].cut in (by_rank, by_value)
    for _, group in groupby(measures, key=lambda m: serves_all or m.cut):
        fill([*group])
    return found
