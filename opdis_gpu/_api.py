"""`downsample` and `split`, for a table that Python holds."""

import os
from collections.abc import Hashable, Iterable, Sequence
from datetime import timedelta
from functools import partial
from typing import Any

from ._old_checkpoints import sampler_for
from ._run import arguments as check
from ._run import driver
from ._run.options import Options, PerClass
from ._run.origin import Origin, read_lazy_rows, watch
from ._run.parts import Parts
from ._run.result import Result, Split, attach
from ._table import as_table, unique
from ._table.kinds import is_a


def downsample(
    data: Any,
    size: float | None = None,
    *,
    classes: Any = None,
    columns: Iterable[Hashable] | str | int | None = None,
    exclude: Iterable[Hashable] | str | int | None = None,
    use_rep: str | None = None,
    layer: str | None = None,
    per_class: PerClass = None,
    within_classes: bool = False,
    min_per_class: int | None = None,
    keep: Any = None,
    reference: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    favor_rare: bool = False,
    statistic: str = "ad",
    standardize: bool = True,
    pca_importance: bool = False,
    refine: str | None = "auto",
    presample: bool = True,
    n_trials: int | float | None = None,
    first_trial: int | None = None,
    time_limit: float | str | timedelta | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    rng: check.Rng = None,
    exhaustive: bool = False,
    device: str | Sequence[str] = "auto",
    client: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Result:
    """Choose the rows that best stand for a table, with its classes in proportion.

    By default the rows are halved again and again, into halves that match, and every row of a class
    has the same chance. Name `n_trials`, `time_limit`, `first_trial`, `checkpoint` or `exhaustive`
    for the paper's search instead: the best of many random samples, on a GPU if there is one.
    Ctrl-C ends a search and returns the best sample so far, with `Result.interrupted` set.

    With `reference`, `sample_weight` or `keep`, rows are swapped in and out until the sample
    matches. Their chances are then neither equal nor known. The first two exclude each other, the
    search, `groups` and `favor_rare`.

    `per_class`, `min_per_class`, `keep` and `favor_rare` may make `Result.weights` unequal. With
    those, the sample of an AnnData also has them in ``obs["weight"]``.

    Parameters
    ----------
    data : array, data frame, sparse matrix or AnnData
        Rows by columns, or one column. NaN, NA and masked values are missing. A Polars LazyFrame,
        a PyArrow dataset, and Dask's frames and arrays are read batch by batch. Any other Arrow
        stream, such as a DuckDB relation, is read once into a temporary file, and its rows come
        back as a PyArrow table. Those of a Hugging Face dataset come back as one.
    size : int or float
        A row count, or a fraction between 0 and 1 (rounded half to even, at least one row).
    classes : sequence, column name or list of column names, optional
        One label for each row, taken by position. Missing labels form a class of their own.
        Several columns, or a frame of labels, are crossed. For AnnData, names refer to `obs`.
    columns, exclude : column name or list of them, optional
        What to compare, and what not to. A name may be a pattern such as "FSC*". The default is
        every column of numbers, dates or labels, but for classes, identifiers and free text.
    use_rep, layer : str, optional
        For AnnData, the key in `obsm` or in `layers` to compare instead of `X`.
    per_class : int or mapping, optional
        Instead of `size`: the most rows of each class, or each label's count. Implies
        `within_classes`.
    within_classes : bool
        Match each class to its own distribution. See `Result.by_class`.
    min_per_class : int, optional
        The fewest rows a class gives. By default one, unless that would distort the proportions,
        which is then an error.
    keep : sequence of int or of bool, optional
        Rows that the sample must hold, as positions or a mask. They count toward the size, and the
        other rows are chosen to make up for them, so that a sample can grow in steps. If they are
        too many for that, a note says so. The search and `favor_rare` do not make up for them.
    reference : array, data frame, sparse matrix or AnnData, optional
        Choose rows that resemble this other table, such as controls for cases. Columns are matched
        by name, and an array's by position; those that it lacks are not compared. `classes` must
        name columns of both tables, and follow the reference's shares. `size` defaults to the
        reference's rows. A note says where the data have too few rows like the reference's.
    sample_weight : sequence or column name, optional
        How much each row counts, such as its survey weight. The sample then stands, unweighted,
        for the weighted table, and classes follow their weighted shares. No row is drawn twice,
        and none of weight 0 is drawn. Negative or missing weights are an error.
    groups : sequence, column name or list of column names, optional
        Rows with the same label, such as a patient's, are chosen together or not at all. The size
        and the class shares then come as close as whole groups allow.
    favor_rare : bool
        Give sparse regions of the compared columns more than their share. `Result.weights` undoes
        that; `Result.score` and `Result.distances` do not use them.
    statistic : str
        What the search minimises, and what `Result.score` measures: ad, cvm, ks, kuiper, wass or
        dts, which compare ECDFs; or euc, kld, amrdd or nent, which compare densities.
    standardize : bool
        Keep a column from deciding the score through its unit or its share of missing values.
    pca_importance : bool
        Compare only the columns that matter to a principal component with an eigenvalue above 1.
    refine : {"auto", "joint", "marginal", None}
        "joint" matches the columns alone and together, and "marginal" each column alone. None is
        the search; with `groups` or `favor_rare`, a plain draw. "auto" is "joint", unless an option
        on trials asks for the search.
    presample : bool
        Above about two million rows, choose from a uniform presample of a million or more, which is
        as good and far quicker. False uses all rows.
    n_trials : int, optional
        How many samples the search draws: by default 1000, or as many as `time_limit` allows.
    first_trial : int, optional
        The first trial's number, by default 0, so that separate jobs can cover separate ranges.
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
        Where the search runs: "auto", "cpu", "cuda", one GPU such as "cuda:1", or a list of GPUs.
        Only "auto" may settle for the CPU. The other methods always run on the CPU.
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
    read = partial(as_table, use_rep=use_rep, layer=layer)
    if reference is not None:
        slots = (use_rep, layer) if hasattr(reference, "obsm") else ()
        reference = check.table_given_as("reference", reference, *slots)
    options = Options.among(locals())
    table = read(data)
    if checkpoint is not None and options.method == "search":
        result, selection = sampler_for([checkpoint])(table, options, None)
    else:
        result, selection = driver.sample_table(table, options)
    rows = result.indices
    reduced = (
        read_lazy_rows(table, rows, selection, options) if table.streamed else table.take(rows)
    )
    if options.weighted and is_a(reduced, "anndata", "AnnData"):
        reduced.obs[unique([*reduced.obs, "weight"])[-1]] = result.weights
    attach(
        result, Origin(table, selection, watch(table, rows, result.columns, read)), reduced=reduced
    )
    return result


def split(
    data: Any,
    parts: Parts,
    *,
    classes: Any = None,
    groups: Any = None,
    refine: str | None = "auto",
    columns: Iterable[Hashable] | str | int | None = None,
    exclude: Iterable[Hashable] | str | int | None = None,
    use_rep: str | None = None,
    layer: str | None = None,
    rng: check.Rng = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Split:
    """Divide all rows into parts that each stand for the whole.

    The parts may be folds; training, validation and test sets; or an experiment's batches or arms.

    Parameters
    ----------
    data, classes, columns, exclude, use_rep, layer, rng, n_jobs, progress
        As for `downsample`. Every part has the classes' shares.
    parts : int, mapping or sequence
        How many equal parts; their names, such as ["A", "B"]; or each part's share, by name or in
        order. Shares are fractions, percentages or row counts, and must add up to the whole.
    groups : sequence, column name or list of column names, optional
        Rows with the same label, such as a patient's, stay in one part. Sizes and class shares then
        come as close as whole groups allow.
    refine : {"auto", "joint", "marginal", None}
        Match the columns alone and together ("auto" and "joint"), each column alone, or only the
        sizes and classes.

    Returns
    -------
    Split

    Examples
    --------
    >>> import numpy as np
    >>> import opdis_gpu as og
    >>> data = np.random.default_rng(0).normal(size=(1000, 3))
    >>> result = og.split(data, {"train": 0.8, "test": 0.2}, rng=1)
    >>> result.parts["test"].shape
    (200, 3)
    >>> int((result.labels == "train").sum())
    800
    """
    options = Options.among(locals())
    read = partial(as_table, use_rep=use_rep, layer=layer)
    table = read(data)
    result, selection = driver.split_table(table, parts, options)
    origin = Origin(
        table, selection, watch(table, result.indices[result.names[0]], result.columns, read)
    )
    attach(result, origin)
    if not table.streamed:
        _ = result.parts  # now, in case the caller goes on to change the data
    return result
