"""Lazy containers give the rows of the same table in memory."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from numpy.testing import assert_array_equal

import opdis_gpu as og
from opdis_gpu._run import presample
from opdis_gpu._table import lazy, streamed, table
from tests.optional import pl

rng, N = np.random.default_rng(0), 3000
FRAME = pd.DataFrame(
    {
        "id": np.arange(N),
        "x": np.where(rng.random(N) < 0.1, np.nan, rng.normal(size=N)),
        "count": rng.poisson(3, N),
        "site": rng.choice([*"pqr"], N),
        "day": pd.to_datetime(rng.integers(0, 999, N), unit="D"),
        "kind": np.where(np.arange(N) > 2500, "late", rng.choice([*"ab"], N)),
    }
)


@pytest.fixture(autouse=True)
def miniature(monkeypatch):
    monkeypatch.setattr(presample, "LEAST_ROWS", 300)
    monkeypatch.setattr(presample, "TIMES_THE_SIZE", 10)
    monkeypatch.setattr(lazy, "BATCH_ROWS", 400)
    monkeypatch.setattr(streamed, "BATCH_ROWS", 400)
    monkeypatch.setattr(table, "BATCH_ROWS", 400)
    with dask.config.set(scheduler="sync"):
        yield


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    for i, rows in enumerate([slice(0), slice(1000), slice(1000, 1010), slice(1010, None)]):
        FRAME[rows].astype({"site": "string", "kind": "string"}).to_parquet(
            folder / f"{i}.parquet", index=False
        )
    return folder


# How each is opened, what `reduced` and `removed` are, and the ids in `removed`.
POLARS = pl.DataFrame, pl.LazyFrame, lambda rest: rest.collect()["id"]
ARROW = pa.Table, ds.Scanner, lambda rest: rest.to_table()["id"]
DASK = pd.DataFrame, dd.DataFrame, lambda rest: rest.compute()["id"]
CONTAINERS = {
    "polars": (pl.scan_parquet, *POLARS),
    "dataset": (ds.dataset, *ARROW),
    "filtered dataset": (lambda path: ds.dataset(path).filter(ds.field("id") >= 0), *ARROW),
    "dask from files": (dd.read_parquet, *DASK),
    "dask from pandas": (lambda _: dd.from_pandas(FRAME, npartitions=3), *DASK),
}


def sample(data, **options):
    return og.downsample(data, **{"size": 30, "rng": 1, "n_trials": 20} | options)


@pytest.mark.parametrize("options", [{}, {"classes": "kind", "keep": [5, 2999]}])
@pytest.mark.parametrize("container", CONTAINERS)
def test_the_rows_are_those_of_the_frame(folder, container, options):
    opened, eager, deferred, ids_in = CONTAINERS[container]
    got, expected = sample(opened(folder), **options), sample(FRAME, **options)
    assert got.indices.tolist() != sample(FRAME, presample=False, **options).indices.tolist()
    assert (got.columns, got.classes) == (expected.columns, expected.classes)
    assert isinstance(got.reduced, eager)
    assert isinstance(got.removed, deferred)
    assert_array_equal(got.reduced["id"], expected.indices)
    assert_array_equal(ids_in(got.removed), expected.removed["id"])


@pytest.mark.parametrize(
    "options",
    [
        {"classes": "kind", "per_class": 9, "size": None},
        {"groups": "count", "size": 4, "n_trials": None},
        {"favor_rare": True, "n_trials": None},
        {"presample": False, "columns": ["x", "day"]},
    ],
)
def test_other_options_too(folder, options):
    got, expected = (sample(data, **options) for data in (pl.scan_parquet(folder), FRAME))
    assert_array_equal(got.reduced["id"], expected.indices)


@pytest.mark.parametrize("shape", ["matrix", "column", "unknown length"])
def test_a_dask_array(shape):
    values = np.random.default_rng(1).normal(size=N if shape == "column" else (N, 3))
    array = da.from_array(values, chunks=(700, 2)[: values.ndim])
    if shape == "unknown length":
        array, values = array[array[:, 0] > -1], values[values[:, 0] > -1]
    classes = np.arange(len(values)) % 2
    got, expected = sample(array, classes=classes), sample(values, classes=classes)
    assert_array_equal(got.reduced, expected.reduced, strict=True)
    assert isinstance(got.removed, da.Array)
    assert_array_equal(got.removed.compute(), expected.removed)


def test_a_dask_series_keeps_its_index():
    series = FRAME["x"].set_axis(FRAME.index * 2)
    assert sample(dd.from_pandas(series, npartitions=4)).reduced.equals(sample(series).reduced)


def test_a_query_with_no_fixed_order_is_refused():
    shuffled = dd.from_pandas(FRAME, npartitions=2).map_partitions(lambda part: part.sample(frac=1))
    with pytest.raises(ValueError, match="another order"):
        sample(shuffled)


@pytest.mark.parametrize("container", ["polars", "dataset", "dask from files"])
def test_no_rows_is_an_error(folder, container):
    with pytest.raises(ValueError, match="no rows"):
        sample(CONTAINERS[container][0](folder / "0.parquet"))
