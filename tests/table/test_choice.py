"""What a column is for: judged on its name and on all its cells, in any order and any container."""

import tracemalloc
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import opdis_gpu as og
from opdis_gpu._io import formats, reader
from opdis_gpu._table import as_table, choose
from tests.optional import pl

N, EMPTY = 30_000, 20_000


def late(cells):
    return [None] * EMPTY + list(cells)


@pytest.fixture(scope="module")
def records():
    rng = np.random.default_rng(0)
    lists = rng.normal(size=(N - EMPTY, 2)).tolist()
    return pa.table(
        {
            "x": rng.normal(size=N),
            "site": [f"site {i // 10}" for i in range(N)],
            "remark": late(f"seen by {i}" for i in range(N - EMPTY)),
            "arm": late(rng.choice([*"ab"], N - EMPTY)),
            "vector": late(lists),
            "ragged": [[1.0]] * (N - 1) + [[1.0, 2.0]],
            "sampleid": np.arange(N) // 1000,
        }
    )


def as_file(records, monkeypatch, rows):
    monkeypatch.setattr(reader, "STREAMED_FROM_ROWS", rows)
    pq.write_table(records, "a.parquet", row_group_size=7000)
    return formats.open_file(Path("a.parquet"), reader.ReadOptions()).table


CONTAINERS = {
    "arrow": lambda records, _: records,
    "pandas": lambda records, _: records.to_pandas(),
    "lazy polars": lambda records, _: pl.from_arrow(records).lazy(),
    "dataset": lambda records, _: ds.dataset(records.to_batches(7000)),
    "file": lambda *both: as_file(*both, 10**9),
    "streamed file": lambda *both: as_file(*both, 0),
}


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize("container", CONTAINERS)
def test_the_order_of_the_rows_has_no_say(records, container, monkeypatch):
    for order in np.arange(N), np.random.default_rng(1).permutation(N):
        some = records.take(order)
        view, skipped = choose(as_table(CONTAINERS[container](some, monkeypatch)))
        assert view.names == ["x", "arm", "vector[0]", "vector[1]"]
        assert skipped == {
            "site": "over 1,000 labels",
            "remark": "free text",
            "ragged": "neither numbers, dates nor labels",
            "sampleid": "identifier",
        }
        second = [np.nan if cell is None else cell[1] for cell in some["vector"].to_pylist()]
        assert_array_equal(view.column(3), second)
        assert_array_equal(np.concatenate([b.column(3) for b in view.batches([3])]), second)


def test_columns_that_begin_empty_give_one_sample_from_any_container(records):
    options = {"size": 50, "rng": 1, "n_trials": 5}
    expected = og.downsample(records, **options).indices
    with dask.config.set({"scheduler": "sync", "dataframe.convert-string": False}):
        for data in ds.dataset(records.to_batches(7000)), dd.from_pandas(records.to_pandas(), 4):
            assert_array_equal(og.downsample(data, **options).indices, expected)


def test_judging_late_text_takes_the_memory_of_a_batch():
    def peak(batches):
        empty = pa.record_batch({"note": pa.nulls(EMPTY, pa.string())})
        cells = pa.array(np.arange(batches * 5000)).cast(pa.string())
        table = as_table(ds.dataset([empty, *pa.table({"note": cells}).to_batches(5000)]))
        tracemalloc.start()
        assert choose(table).skipped == {"note": "free text"}
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(20) < 1.5 * peak(4)


def test_identifiers_are_told_from_measurements():
    rng, n = np.random.default_rng(0), 600
    identifiers = {
        "USUBJID": [f"01-701-{1000 + i // 6}" for i in range(n)],
        "SUBJID": 1001 + np.arange(n) // 6,
        "userid": rng.choice(10**9, n, replace=False),
        "SEQN": 93703 + np.sort(rng.choice(900, n, replace=False)),
        "Event #": np.sort(rng.choice(10**6, n, replace=False)),
        "Orig_Row_Number": rng.choice(10**5, n, replace=False),
    }
    measurements = {
        "lactic_acid": rng.integers(5, 40, n),
        "lipid": rng.integers(100, 140, n),
        "Triglycerid": rng.lognormal(5, 0.5, n).round(),
        "steroid": rng.integers(0, 50, n),
        "invalid": rng.integers(0, 2, n),
        "Lymph #": rng.gamma(4, 0.5, n),
        "salary": rng.choice(10**6, n, replace=False),
        "every minute": 1_700_000_000 + 60 * np.arange(n),
        "every other": np.arange(n) % 2 == 1,
    }
    frame = pd.DataFrame(identifiers | measurements)
    for rows in frame, frame.sample(frac=1, random_state=0):
        view, skipped = choose(as_table(rows))
        assert (view.names, [*skipped]) == ([*measurements], [*identifiers])
    assert choose(as_table(frame), ["SEQN", "userid"]).table.names == ["SEQN", "userid"]


@pytest.mark.parametrize("count", [10, 60, 300])
def test_a_counter_is_one_in_any_order(count):
    rng = np.random.default_rng(0)
    for order in np.arange(count), rng.permutation(count):
        table = as_table(pa.table({"n": order + 1, "x": rng.normal(size=count)}))
        assert choose(table).skipped == {"n": "row counter"}
