"""Means of the whole table, estimated from values that were measured on a sample."""

from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Floats, to_host
from .._table import Kind, Table, View, as_table, kinds
from .._table.classes import class_picks
from .design import Design


class Estimate(NamedTuple):
    """An estimate of the whole table's mean. For several outcomes, each number is a pandas Series.

    Attributes
    ----------
    mean : float
        The values' mean, weighted by `Result.weights`.
    standard_error : float
        How far `mean` is likely to be from the table's mean. NaN if only one row or group has
        a value.
    interval : tuple of float
        The ends of a confidence interval. It reaches further on the side of a long tail or a rare
        event, of which a sample may have seen too little.
    """

    mean: Any
    standard_error: Any
    interval: tuple[Any, Any]


def estimate_of(result: Any, values: Any, level: float) -> Estimate:
    """Do what `Result.estimate` describes."""
    import pandas as pd

    if not 0 < level < 1:
        raise ValueError(f"confidence_level must be between 0 and 1, such as 0.95, not {level}.")
    if reason := _unknown_chances(result):
        raise ValueError(f"No estimate can be given, since {reason}")
    table, several = _as_table(values, result)
    found = [_interval(result._design, _numbers(table, j), level) for j in range(len(table.names))]
    mean, error, low, high = (
        pd.Series(each, table.names) if several else float(each[0]) for each in np.transpose(found)
    )
    return Estimate(mean, error, (low, high))


def _unknown_chances(result: Any) -> str | None:
    """Say why the weights do not undo each row's chance of being chosen, if they do not."""
    weights, options = result.weights, result.options
    if result.method == "search" and result.n_trials > 1:
        return (
            "the search favours typical rows, by chances that are not known. Leave out the "
            "options on trials, or pass n_trials=1 for a plain draw."
        )
    if result.method == "matching" or np.sum(weights == 1) < options["kept"]:
        return "the rows' chances are not known under this reference, sample_weight or keep."
    if (lost := sum(count.rows for count in result.classes if not count.sampled)) > weights.max():
        return (
            f"the sample has no row of some classes, which hold {lost:,} rows of the data. "
            "Give every class a row, use fewer classes, or estimate in result.by_class."
        )
    if (options["per_class"] is not None or options["kept"]) and result._design.mixed:
        return (
            "under per_class or keep, groups that hold several classes have other chances than "
            "the weights say."
        )
    return None


def _frame_of(sample: Any) -> Any:
    return sample.obs if kinds.is_a(sample, "anndata", "AnnData") else sample


def index_of(sample: Any) -> Any:
    """Return the pandas index of a sample's rows, or None if they have none."""
    frame = _frame_of(sample)
    return frame.index if kinds.is_a(frame, "pandas", "Series", "DataFrame") else None


def _as_table(values: Any, result: Any) -> tuple[Table, bool]:
    """Return the values in the sample's order, and whether they came as several columns."""
    import pandas as pd

    sample, size = _frame_of(result.reduced), result.indices.size
    before, index = vars(result).get("_index"), index_of(sample)
    if before is not None and not index.equals(before) and index.isin(before).all():
        raise ValueError(
            "The rows of result.reduced were sorted or dropped in place, so values no longer line "
            "up with them. Sample again with the same seed, and change only a copy."
        )
    if picks := class_picks(as_table(sample), values):
        return View(as_table(sample), picks), isinstance(values, list | tuple)
    frames = pd.Series, pd.DataFrame
    index = pd.Index(result.indices) if index is None else index
    if isinstance(values, frames) and len(values) == size and not values.index.equals(index):
        if index.is_unique and index.isin(values.index).all():
            values = values.loc[index]
        elif not values.index.equals(pd.RangeIndex(size)):
            raise ValueError(
                "The index of values is not the sample's. If they are in the sample's order all "
                "the same, pass values.reset_index(drop=True)."
            )
    is_listed = isinstance(values, list | tuple | pd.Index | pd.api.extensions.ExtensionArray)
    table = as_table(pd.DataFrame(values) if is_listed else values)
    if (count := table.n_rows * bool(table.names)) != size:
        raise ValueError(
            f"There are {count:,} values, but the sample has {size:,} rows. Pass one for "
            "each of result.indices, with NaN where there is none."
        )
    return table, len(table.names) > 1 or getattr(values, "ndim", 1) > 1


def _numbers(table: Table, j: int) -> Floats:
    if table.kind(j) is not Kind.NUMBER:
        raise TypeError(
            "values must be numbers or booleans. For each label's share, pass "
            "pandas.get_dummies(labels)."
        )
    if np.isinf(numbers := to_host(table.numbers(j)).astype(np.float64)).any():
        raise ValueError("Infinite values have no mean. Replace them, or make them NaN.")
    return numbers


def _interval(design: Design, values: Floats, level: float) -> tuple[float, ...]:
    """Return the mean of the values that are present, its standard error, and an interval."""
    from scipy.special import stdtrit

    weights, values = design.weights * ~np.isnan(values), np.nan_to_num(values)
    if not weights.any():
        return np.nan, np.nan, np.nan, np.nan
    mean, shares = np.average(values, weights=weights), weights / weights.sum()
    unseen = np.bincount(design.unit, shares * (1 - 1 / design.weights))  # what each stands in for
    if np.count_nonzero(unseen) < 2:
        error = np.nan if unseen.any() else 0
        return mean, error, mean - error, mean + error
    terms = shares * (values - mean)
    variance, usual, freedom = design.variances(terms)
    t = stdtrit(max(1, min(freedom, unseen.sum() ** 2 / (unseen @ unseen) - 1)), (1 + level) / 2)
    # As in Wilson's interval for a proportion, the variance is taken to grow toward a long tail, at
    # this slope. A sample shows less skew than its table, so that of other values is doubled.
    slope: Any = 1 - 2 * mean
    is_binary = np.isin(values, (0, 1)).all()
    if not is_binary or (design.grouped and usual):
        terms, shares = np.bincount(design.unit, terms), np.bincount(design.unit, shares)
        gaps = terms / np.where(shares, shares, 1)
        slope = 2 * (terms @ gaps**2) / (terms @ gaps or 1)
    slope *= unseen.max() * (np.sqrt(variance / usual) if variance < usual else 1)
    shifts = np.maximum([-slope, slope], 0) * t**2 / 2
    # The table's proportion moves in steps of one row, which matters if few rows are left out.
    reach = shifts + np.sqrt(t**2 * variance + shifts**2) + is_binary / weights.sum()
    ends = mean + reach * [-1, 1]
    return mean, np.sqrt(variance), *(ends.clip(0, 1) if is_binary else ends)
