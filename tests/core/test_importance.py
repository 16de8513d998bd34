import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.linalg import hadamard
from sklearn.datasets import load_iris

from opdis_gpu._core import importance
from opdis_gpu._core.importance import important_columns


def by_svd(table):
    table = np.where(np.isfinite(table), table, np.nan)
    table = np.nan_to_num(table - np.nanmean(table, axis=0))
    _, singular, components = np.linalg.svd(table / table.std(axis=0, ddof=1), full_matrices=False)
    leading = components[singular**2 / (len(table) - 1) > 1]
    return (leading**2 >= 1 / table.shape[1]).any(axis=0)


def one_factor(rng, n_rows, n_columns):
    loadings = rng.normal(size=n_columns) * 10 ** rng.uniform(0, 2, n_columns)
    return rng.normal(size=(n_rows, 1)) * loadings + rng.normal(size=(n_rows, n_columns))


def test_iris_leaves_out_sepal_width():
    # One eigenvalue, 2.92, is above 1. Its contributions are 27, 7, 34 and 32%.
    assert important_columns(load_iris().data.T).tolist() == [True, False, True, True]


@pytest.mark.parametrize("shape", [(200, 5), (200, 12), (4, 30)])
def test_agrees_with_an_svd_whatever_the_units_and_gaps(shape, monkeypatch):
    monkeypatch.setattr(importance, "BLOCK_CELLS", 1)
    monkeypatch.setattr(importance, "BLOCK_ROWS", 37)
    rng, left_out = np.random.default_rng(0), 0
    for _ in range(20):
        table = one_factor(rng, *shape)
        holes = rng.random(shape) < 0.05
        holes[:2] = False
        table[holes] = rng.choice([np.nan, np.inf, -np.inf], holes.sum())
        expected = by_svd(table)
        scaled = (table + 1000) * 10.0 ** rng.integers(-300, 300, shape[1])
        before = scaled.copy()
        assert_array_equal(important_columns(scaled.T), expected)
        assert_array_equal(scaled, before)
        left_out += (~expected).sum()
    assert left_out


def test_two_columns_tie_and_both_stay():
    rng = np.random.default_rng(0)
    assert all(important_columns(one_factor(rng, 50, 2).T).all() for _ in range(50))


@pytest.mark.parametrize(
    "columns", [hadamard(8)[1:], [np.arange(5)], [np.ones(5), np.full(5, np.nan)], []]
)
def test_without_a_leading_component_every_column_stays(columns):
    assert important_columns(columns).tolist() == [True] * len(columns)


def test_constant_columns_change_nothing():
    columns = [*load_iris().data.T, *[np.full(150, 0.1)] * 20, np.ones(150, dtype=bool)]
    assert np.flatnonzero(important_columns(columns)).tolist() == [0, 2, 3]


def test_the_table_is_not_copied(monkeypatch):
    monkeypatch.setattr(importance, "BLOCK_CELLS", 2**14)
    columns = one_factor(np.random.default_rng(0), 50_000, 20).T
    tracemalloc.start()
    important_columns(columns)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < columns.nbytes / 4
