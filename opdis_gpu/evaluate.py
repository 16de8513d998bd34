"""The paper's measures: how well a sample predicts the other rows, and how many samples exist."""

import math
import warnings
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from ._core.arrays import Floats, to_host
from ._core.draws import MAX_ROWS
from ._core.messages import needs
from ._run import arguments as check
from ._run.options import Options
from ._run.quotas import class_quotas
from ._table import as_table, choose
from ._table.classes import classes_from

__all__ = ["possible_samples", "reconstruction_error"]

HIDDEN_UNITS = 30
TRAINING_STEPS = 200
BLOCK_ROWS = 2**14


def reconstruction_error(
    data: Any,
    indices: Any,
    method: str = "pca",
    *,
    columns: Iterable[Hashable] | str | int | None = None,
    use_rep: str | None = None,
    rng: check.Rng = 0,
) -> float:
    """Fit a projection to the sample, and measure its mean squared error on the removed rows.

    It is a weak measure for larger samples: the PCA's depends mostly on how many components pass
    the threshold, and is 0 once all do. `opdis_gpu.compare` judges a sample of any size.

    Parameters
    ----------
    data : array, data frame, sparse matrix or AnnData
        All rows, with no missing value in `columns`.
    indices : array of int or bool
        The sample's row positions, or its mask.
    method : str
        "pca" keeps the components of the centred, unscaled sample whose eigenvalue is above 1, and
        at least one. "autoencoder" has one hidden layer of 30 logistic units.
    columns, use_rep
        As for `opdis_gpu.downsample`. The default is every numeric column, so name the others if
        one holds class numbers.
    rng : int or numpy.random.Generator
        Seeds the autoencoder's first weights.

    Returns
    -------
    float
        The mean over all cells of the removed rows, in the data's units squared.

    Examples
    --------
    >>> from opdis_gpu.evaluate import reconstruction_error
    >>> reconstruction_error([[0, 0], [4, 0], [1, 3]], [0, 1])
    4.5
    """
    if method not in ("pca", "autoencoder"):
        raise ValueError(f"Unknown method {method!r}. Choose pca or autoencoder.")
    table = as_table(data, use_rep)
    mask = check.row_mask("indices", indices, check.row_count(table.n_rows))
    if mask.all() or not mask.any():
        raise ValueError("indices must hold at least one row, and leave at least one to predict.")
    table = choose(table, columns, numeric_only=True).required()
    numeric = range(len(table.names))
    values = np.empty((table.n_rows, len(numeric)), order="F")
    for column, j in zip(values.T, numeric, strict=True):
        column[:] = to_host(table.numbers(j))
        if not np.isfinite(column).all():
            raise ValueError(
                f"Column {table.names[j]!r} has missing or infinite values, which a projection "
                "cannot take. Fill them in, or leave the column out of columns."
            )
    values -= values[mask].mean(axis=0)
    project = _pca(values[mask]) if method == "pca" else _autoencoder(values[mask], rng)
    removed, squares = np.flatnonzero(~mask), 0.0
    for start in range(0, removed.size, BLOCK_ROWS):
        rows = values[removed[start : start + BLOCK_ROWS]]
        squares += float(np.sum((project(rows) - rows) ** 2))
    return squares / (removed.size * len(numeric))


def _pca(centred: Floats) -> Callable[[Floats], Floats]:
    _, singular, components = np.linalg.svd(centred, full_matrices=False)
    count = max(1, np.count_nonzero(singular**2 > len(centred) - 1))
    # Equal rows have no component, and the one that the SVD makes up would be arbitrary.
    kept = components[: count if np.ptp(centred, axis=0).any() else 0]
    return lambda rows: rows @ kept.T @ kept


def _autoencoder(centred: Floats, rng: check.Rng) -> Callable[[Floats], Floats]:
    with needs("sklearn"):
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPRegressor

    # In the data's own units, logistic units would be saturated from the start.
    scale = np.where(np.ptp(centred, axis=0) > 0, centred.std(axis=0), 1)
    scaled = centred / scale
    network = MLPRegressor(
        hidden_layer_sizes=(HIDDEN_UNITS,),
        activation="logistic",
        solver="lbfgs",
        max_iter=TRAINING_STEPS,
        random_state=check.seed_from(rng) % 2**32,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(scaled, scaled if scaled.shape[1] > 1 else scaled[:, 0])
    return lambda rows: network.predict(rows / scale).reshape(rows.shape) * scale


def possible_samples(
    n_rows: int,
    size: float,
    *,
    classes: Any = None,
    min_per_class: int | None = None,
    rng: check.Rng = 0,
) -> int:
    """Count the class-proportional samples that `opdis_gpu.downsample` could draw.

    Parameters
    ----------
    n_rows : int
        The data's row count.
    size, classes, min_per_class
        As for `opdis_gpu.downsample`; `classes` holds the labels themselves.
    rng : int or numpy.random.Generator
        The search's seed, on which the quotas of crossed classes depend.

    Returns
    -------
    int
        The product over the classes of C(rows, quota). It soon outgrows a float; `math.log10` takes
        any size. From millions of rows on, the exact count takes seconds or more.

    Examples
    --------
    >>> from opdis_gpu.evaluate import possible_samples
    >>> iris = ["setosa", "versicolor", "virginica"] * 50
    >>> f"{possible_samples(150, 0.5, classes=iris):.6e}"
    '2.019996e+42'
    """
    n_rows = check.whole_number("n_rows", n_rows, 1, MAX_ROWS)
    found = classes_from(classes, n_rows)
    options = Options(size, min_per_class=min_per_class, rng=rng)
    counts = np.bincount(found.of_row)
    quotas = class_quotas(
        found.labels, found.factors, counts, np.zeros_like(counts), options, options.seed
    )
    return math.prod(map(math.comb, counts.tolist(), quotas.tolist()))
