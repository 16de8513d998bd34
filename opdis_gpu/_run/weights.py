"""The rows' own weights, which `sample_weight` gives."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Ints
from .._core.draws import RandomBits
from .._core.messages import option
from .._table import Kind, Pick, Table, View
from .._table.choice import is_name
from .._table.classes import class_picks
from .._table.concat import joined_numbers
from . import presample
from .arguments import table_given_as
from .options import Options
from .population import Population


def weight_picks(table: Table, sample_weight: Any) -> list[Pick]:
    """Find the column that `sample_weight` names, if it names one."""
    return class_picks(table, sample_weight) if is_name(sample_weight) else []


def row_weights(table: Table, sample_weight: Any) -> Floats:
    """Read and check each row's weight, from a column of the table or from a sequence."""
    name, picks = option("sample_weight"), weight_picks(table, sample_weight)
    column = View(table, picks) if picks else table_given_as("sample_weight", sample_weight)
    if len(column.names) != 1 or column.kind(0) is not Kind.NUMBER or column.n_rows != table.n_rows:
        raise ValueError(f"{name} must be one column of numbers, with one for each row.")
    weights = joined_numbers(column.batches([0]), 0).astype(np.float64)
    if wrong := np.count_nonzero(~(np.isfinite(weights) & (weights >= 0))):
        raise ValueError(
            f"{name} is negative, missing or infinite in {wrong:,} of the rows. "
            "Give a row the weight 0 to leave it out."
        )
    if weights.max() > 1e250:  # their sums would overflow
        raise ValueError(f"{name} reaches {weights.max():.3g}. Divide it by a constant.")
    return np.asarray(weights)


def presample_by_weight(
    population: Population,
    weights: Floats,
    class_of_row: Ints,
    kept: NDArray[np.bool_],
    quotas: Ints,
    options: Options,
) -> tuple[presample.Presample | None, Floats]:
    """Do as `presample.take` does, but by the weights, and give the rows' new ones."""
    from .._refine.matching import thinned

    rows = max(presample.LEAST_ROWS, presample.TIMES_THE_SIZE * quotas.sum())
    if options.presample and weights.size >= 2 * rows:
        bits, totals = RandomBits(options.seed, "presample"), np.bincount(class_of_row, weights)
        counts = quotas.clip(1) * (rows // quotas.sum())
        weights = totals[class_of_row] * thinned(weights, class_of_row, counts, kept, bits)
        # These rows are taken as kept ones are, and no other is left to be drawn.
        population.kept, population.forced = np.flatnonzero((weights > 0) | kept), population.counts
    if (some := presample.take(population, quotas, options)) is None:
        return None, weights
    return some._replace(kept=kept[some.positions]), weights[some.positions]
