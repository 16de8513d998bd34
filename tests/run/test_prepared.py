import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opdis_gpu as og
from opdis_gpu._core import grid
from opdis_gpu._run import job, searcher
from opdis_gpu._screen import tables
from tests import awkward, slow

RNG = np.random.default_rng(0)
DATA = np.column_stack([awkward.COLUMNS[k](RNG, 240) for k in ("rounded", "missing", "rare")])
CLASSES = np.arange(240) % 4


@pytest.fixture
def sorted_columns(monkeypatch):
    counts, sort = [], grid.sort_with_order
    monkeypatch.setattr(grid, "sort_with_order", lambda x: counts.append(len(x)) or sort(x))
    return counts


def test_a_column_is_sorted_once_for_search_refinement_and_summary(sorted_columns):
    result = og.downsample(DATA, 24, classes=CLASSES, refine="marginal", rng=1)
    assert "random" in str(result)
    assert sum(sorted_columns) == 3


@pytest.mark.parametrize("statistic", ["ad", "wass", "kld"])
def test_each_class_has_its_own_cells_and_distances(statistic):
    options = {"statistic": statistic, "standardize": False, "rng": 1}
    result = og.downsample(DATA, classes=CLASSES, per_class=9, **options)
    rows = np.array([np.arange(20), np.arange(1, 60, 3)])
    masks = [np.isin(range(60), each) for each in rows]
    for label, part in result.by_class.items():
        own, alone = DATA[label == CLASSES], part._job.cells_by_part([0, 1, 2])
        expected = [[slow.distance(own[:, j], m, statistic) for j in part.columns] for m in masks]
        assert_allclose(part._job.distances(rows), expected, rtol=1e-9)
        for j, column in enumerate(own.T):
            values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
            in_stack = result._job.cells_by_part([2, 0, 1]).get((label, j))
            assert (in_stack is not None) == (j in part.columns) == ((0, j) in alone)
            for cells in filter(None, [part._job.cells(j), in_stack, alone.get((0, j))]):
                assert_array_equal(cells.totals, counts.cumsum())
                assert_array_equal(cells.of_row, values.searchsorted(column))


def test_large_grids_are_let_go_and_none_is_pickled(monkeypatch):
    result = og.downsample(DATA, 24, rng=1)
    copy = pickle.loads(pickle.dumps(result._job))
    monkeypatch.setattr(job, "KEPT_CELLS", 100)
    released = og.downsample(DATA, 24, rng=1)._job
    assert [each.is_prepared for each in (result._job, copy, released)] == [True, False, False]
    for each in (copy, released):
        assert_allclose(each.distances(result.indices[None])[0], result.distances)


def test_numba_is_loaded_only_once_small_jobs_have_added_up():
    code = """
import sys, numpy as np, opdis_gpu as og
data = np.random.default_rng(0).normal(size=(2000, 10))
for _ in range(20):
    og.downsample(data, 200, device="cpu")
    print(int("numba" in sys.modules), end="")
"""
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert loaded.startswith("00")
    assert loaded.endswith("11")


@pytest.mark.parametrize(("jobs", "screens"), [(1, 0), (10_000, 1)])
def test_the_first_of_many_expected_jobs_is_screened(jobs, screens, monkeypatch):
    built, build = [], tables.build_tables
    monkeypatch.setattr(tables, "build_tables", lambda *given: built.append(1) or build(*given))
    monkeypatch.setattr(searcher.Searcher, "unscreened_seconds", 0.0)
    with searcher.expecting(jobs):
        og.downsample(DATA, 24, device="cpu")
    assert len(built) == screens
