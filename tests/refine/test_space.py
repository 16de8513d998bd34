import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from opdis_gpu._core.machine import Workers
from opdis_gpu._refine.space import space_of
from opdis_gpu._table import as_table
from tests import awkward, textbook


def encoded(column, width=1):
    """The column in the space's order, and each row's cell, place and z-score."""
    table, rows = as_table(np.column_stack([column] * width)), np.arange(column.size)
    rows, space = space_of(table, rows, np.zeros_like(rows), 1, 1, Workers(1))
    cells = space.cells[0]
    assert cells.max() < space.n_cells[0]
    return column[rows], cells, space.places[0, cells], space.z_scores[0, cells]


@pytest.mark.parametrize("name", awkward.COLUMNS)
@pytest.mark.parametrize(("n", "width"), [(40, 1), (9000, 64)])
def test_cells_keep_the_order_of_the_values_and_missing_ones_apart(name, n, width):
    values, cells, places, z_scores = encoded(
        awkward.COLUMNS[name](np.random.default_rng(0), n), width
    )
    present = values == values
    order = np.argsort(values[present])
    for each in cells.astype(int), places, z_scores:
        assert np.isfinite(each).all()
        assert (np.diff(each[present][order]) >= 0).all()
    assert np.unique(cells[~present]).size <= 1
    assert not np.isin(cells[~present], cells[present]).any()
    if n == 40:
        assert np.unique(cells).size == np.unique(values).size


def test_many_large_ties_are_each_a_cell():
    ties = np.repeat(np.arange(110.0), 17)
    values, cells, *_ = encoded(np.append(ties, np.arange(110) + 0.5), 64)
    assert np.unique(cells).size == np.unique(values).size


@pytest.mark.parametrize("rare", [-1, 1, np.nan])
def test_a_value_too_rare_to_be_probed_is_still_set_apart(rare):
    for usual, other in (0, rare), (rare, 0):
        column = np.full(200_000, float(usual))
        column[77] = other
        values, cells, places, _ = encoded(column)
        is_other = np.isnan(values) if np.isnan(other) else values == other
        assert_array_equal(cells == cells[is_other], is_other)
        assert np.ptp(places) > 0


def test_places_give_a_squared_and_z_scores_are_scipys():
    rng = np.random.default_rng(0)
    values, _, places, z_scores = encoded(rng.gamma(3, size=60_000))
    assert stats.pearsonr(z_scores, values).statistic > 0.999
    assert_allclose([z_scores.mean(), z_scores.std()], [0, 1], atol=1e-4)
    rows, order = rng.choice(values.size, 500, replace=False), np.argsort(values)
    surplus = np.cumsum(np.isin(order, rows) - 500 / values.size)[:-1]
    expected = textbook.worst_a_squared(values[:, None], rows)
    assert surplus**2 @ np.diff(places[order]) / 500 == pytest.approx(expected, rel=0.02)
