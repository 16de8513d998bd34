"""What a result holds once the caller has changed the data, or pickled it."""

import copy
import pickle

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import opdis_gpu as og


@pytest.fixture
def data():
    return np.random.default_rng(0).normal(size=(2000, 3))


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_a_frame_that_is_sorted_in_place_still_gives_the_true_rest(data):
    frame = pd.DataFrame(data, columns=[*"abc"])
    result, expected = (og.downsample(each, 200, rng=1) for each in (frame, frame.copy()))
    frame.sort_values("a", inplace=True, ignore_index=True)
    pd.testing.assert_frame_equal(result.removed, expected.removed)
    assert [x for x in str(result).splitlines() if "points" in x] == [
        x for x in str(expected).splitlines() if "points" in x
    ]


@pytest.mark.parametrize("use", [lambda r: r.removed, str, lambda r: r.plot()])
@pytest.mark.parametrize("kind", [float, str])
def test_an_array_that_is_shuffled_in_place_is_an_error(data, use, kind):
    data = data.astype(kind)
    result = og.downsample(data, 200, rng=1)
    chosen = data[result.indices]
    np.random.default_rng(1).shuffle(data)
    with pytest.raises(ValueError, match="changed in place"):
        use(result)
    assert_array_equal(pickle.loads(pickle.dumps(result)).reduced, chosen)


def test_changing_the_sample_itself_does_no_harm(data):
    result = og.downsample(data, 200, rng=1)
    result.reduced[:] = 0
    assert_array_equal(result.removed, data[~result.mask])


def test_cells_that_are_filtered_in_place_never_leak_into_the_rest(data):
    cells = anndata.AnnData(data)
    result = og.downsample(cells, 200, rng=1)
    cells._inplace_subset_obs(np.arange(2000) % 2 == 0)  # as scanpy's filters do
    with pytest.raises(ValueError, match="were changed"):
        _ = result.removed


def test_a_split_keeps_its_parts_and_refuses_a_false_summary(data):
    split, before = og.split(data, 2, rng=1), data.copy()
    data.sort(axis=0)
    assert_array_equal(split.parts[0], before[split.labels == 0])
    with pytest.raises(ValueError, match="changed in place"):
        str(split)


@pytest.mark.parametrize("options", [{}, {"n_trials": 50}, {"within_classes": True}], ids=str)
def test_a_pickle_holds_the_sample_and_its_figures_alone(options):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100_000, 10)))
    result = og.downsample(frame, 100, classes=np.arange(100_000) % 2, rng=1, **options)
    _ = result.removed, result.mask
    stored = pickle.dumps(result)
    assert len(stored) < 100_000  # a byte for each row of the data
    twin = pickle.loads(stored)
    assert str(twin) == str(result)
    assert twin.reduced.equals(result.reduced)
    assert_array_equal(twin.mask, result.mask)
    for label, own in (twin.by_class or {}).items():
        assert own.reduced.equals(result.by_class[label].reduced)
    with pytest.raises(ValueError, match="no longer has the data"):
        _ = twin.removed


def test_a_pickled_split_has_its_parts(data):
    split = og.split(data, {"train": 0.8, "test": 0.2}, rng=1)
    twin = pickle.loads(pickle.dumps(split))
    assert str(twin) == str(split)
    assert_array_equal(twin.parts["test"], data[twin.labels == "test"])


@pytest.mark.parametrize("copier", [copy.copy, copy.deepcopy])
def test_a_copy_still_has_the_data(data, copier):
    result = og.downsample(data, classes=np.arange(2000) % 2, per_class=50, rng=1)
    twin = copier(result)
    assert_array_equal(twin.removed, data[~result.mask])
    assert_array_equal(twin.by_class[0].removed, result.by_class[0].removed)
    assert (twin.indices is result.indices) == (copier is copy.copy)


def test_a_shuffle_is_noticed_among_many_constant_columns():
    data = np.random.default_rng(0).normal(size=(1000, 40))
    data[:, ::2] = 1
    result = og.downsample(data, 200, rng=1)
    np.random.default_rng(1).shuffle(data)
    with pytest.raises(ValueError, match="changed in place"):
        _ = result.removed
