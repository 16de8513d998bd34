import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opdis_gpu as og
from opdis_gpu._core.bins import binned, spread_rows
from opdis_gpu._core.statistics import STATISTICS
from opdis_gpu._run import scoring
from opdis_gpu._table import as_table


@pytest.mark.parametrize("n_tops", [1, 2, 3, 6, 7, 8, 500])
def test_bins_are_searchsorteds(n_tops):
    rng = np.random.default_rng(n_tops)
    tops = np.sort(rng.normal(size=n_tops).round(2))
    values = np.concatenate([rng.normal(size=1000).round(2), tops, [np.inf, -np.inf, np.nan]])
    bins, counts = binned(values, tops)
    expected = tops.searchsorted(values[:-1])
    assert_array_equal(bins[:-1], expected)
    assert bins[-1] > n_tops
    assert_array_equal(counts, np.bincount(expected, minlength=n_tops + 1))


@pytest.mark.parametrize("period", [2, 3, 10, 100])
def test_spread_rows_follow_no_period(period):
    counts = np.bincount(spread_rows(100_000, 1000) % period, minlength=period)
    assert abs(counts - 1000 / period).max() < 4 * np.sqrt(1000 / period)
    assert_array_equal(spread_rows(7, 1000), np.arange(7))


N = scoring.LONG + 1
LONG_COLUMNS = {  # each with how exact its score must be
    "continuous": (lambda rng: rng.lognormal(0, 2, N), 1e-4),
    "float32": (lambda rng: rng.normal(size=N).astype(np.float32), 1e-4),
    "few values": (lambda rng: rng.poisson(2, N), 1e-9),
    "18 bits": (lambda rng: rng.lognormal(8, 1, N).round(), 2e-2),
    "flags": (lambda rng: rng.random(N) < 0.01, 1e-9),
    "missing": (lambda rng: np.where(rng.random(N) < 0.6, np.nan, rng.normal(size=N)), 1e-4),
    "infinite": (lambda rng: np.r_[[-np.inf, np.inf] * 9000, rng.normal(size=N - 18_000)], 1e-4),
    "large integers": (lambda rng: 17 * 10**17 + rng.permutation(N), 1e-4),
}


@pytest.mark.parametrize("name", LONG_COLUMNS)
@pytest.mark.parametrize("size", [30, 3000])
def test_a_long_columns_score_is_that_of_its_masks(name, size):
    make, tolerance = LONG_COLUMNS[name]
    column = make(np.random.default_rng(0))
    result = og.downsample(column, size, refine="marginal", standardize=False, rng=1)
    assert_allclose(result.distances, og.distances(column, result.mask)[0], rtol=tolerance)
    standardized = og.downsample(column, size, refine="marginal", rng=1)
    assert_allclose(standardized.score, result.score / (column == column).mean())


def test_several_samples_are_scored_at_once_and_one_may_have_no_value():
    column = np.r_[[np.nan] * 50, np.random.default_rng(0).normal(size=N)]
    rows = np.arange(50) * np.array([[1], [7], [2000]])
    found = scoring.distances(as_table(column), [0], rows, STATISTICS["ad"], False, 1)
    masks = np.array([np.isin(np.arange(column.size), each) for each in rows[1:]])
    assert found[0] == np.inf
    assert_allclose(found[1:], og.distances(column, masks), rtol=1e-4)
