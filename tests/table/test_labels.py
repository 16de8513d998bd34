"""Labels are compared by value, across types, batches and pooled tables."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_array_equal

import opdis_gpu as og
from opdis_gpu._io.reader import Reader
from opdis_gpu._table import Concat, Kind, as_table, reordered, with_labels
from opdis_gpu._table.classes import classes_in
from opdis_gpu._table.kinds import label_text, text_labels
from tests.optional import pl

NOON = dt.datetime(2020, 8, 1, 12, 0, 0, 500_000)
DAY = dt.datetime(2020, 8, 1)
EQUAL = {
    "100": [100, 100.0, "100", "100.00", Decimal("100.0"), pa.array([100], pa.float32())],
    "12345678901234": [12345678901234, 12345678901234.0],
    "0.1": [0.1, "0.10", pa.array([0.1], pa.float32()), pa.array(["0.1"], pa.string_view())],
    "0": [0, 0.0, -0.0],
    "2020-08-01": [DAY.date(), "2020-08-01T00:00:00", pa.array([DAY], pa.timestamp("ns"))],
    "2020-08-01 12:00:00.5": [
        *(pa.array([NOON], pa.timestamp(unit)) for unit in ("ns", "us", "ms")),
        pa.array([NOON], pa.timestamp("us", "Asia/Tokyo")),
        "2020-08-01T12:00:00.500Z",
    ],
    "2020-08": [pd.Period("2020-08")],
    "007": ["007"],
    "007.0": ["007.0"],
    "v1.10": ["v1.10"],
    None: [None, np.nan, pa.array([np.nan]), pa.nulls(1, pa.timestamp("s"))],
}


@pytest.mark.parametrize("text", EQUAL)
def test_equal_values_have_one_spelling(text):
    for value in EQUAL[text]:
        spelled = (
            text_labels(value)[0].as_py() if isinstance(value, pa.Array) else label_text(value)
        )
        assert spelled == text, value


def file(**columns):
    return Reader.of(pa.table(columns)).table


def test_pooled_files_share_their_labels():
    parts = [file(p=[100, 7]), file(p=[7.0, np.nan]), file(p=["007", "100.0", None])]
    found = classes_in(Concat(parts), "p")
    assert found.labels == ["100", "7", None, "007"]
    assert found.of_row.tolist() == [0, 1, 1, 2, 3, 0, 2]


def test_pooled_frames_share_their_labels():
    days = pd.to_datetime(["2020", "2021"])
    parts = [
        pd.DataFrame({"p": [100, 7], "day": days.as_unit("ns")}),
        pl.DataFrame({"p": [7.0, 100.0], "day": days.as_unit("us")[::-1].to_numpy()}),
    ]
    found = classes_in(Concat([*map(as_table, parts)]), ["p", "day"])
    assert found.of_row.tolist() == [0, 1, 1, 0]


def test_a_pool_has_one_kind_for_each_column_in_every_batch():
    def stages(*levels):
        return pa.array(pd.Categorical(["I", "II"], levels, ordered=True))

    nothing = pa.nulls(2, pa.string())
    pool = Concat(
        [
            file(x=[1.5, 2], code=[1, 2], v=[[1, 2], [3, 4]], stage=stages("I", "II")),
            file(x=nothing, code=["X", "2"], v=nothing, stage=stages("II", "I")),
        ]
    )
    for table in pool, *pool.batches(range(4)):
        kinds = [table.kind(j) for j in range(4)]
        assert kinds == [Kind.NUMBER, Kind.CATEGORY, Kind.VECTOR, Kind.CATEGORY]
    assert_array_equal(pool.column(0), [1.5, 2, np.nan, np.nan])
    assert_array_equal(pool.column(1), [1, 0, 2, 0])
    assert_array_equal(pool.column(2), [[1, 2], [3, 4], [np.nan] * 2, [np.nan] * 2])
    assert_array_equal(pool.column(3), [0, 1, 0, 1])


def test_added_labels_follow_the_rows(monkeypatch):
    monkeypatch.setattr("opdis_gpu._table.table.BATCH_ROWS", 2)
    table = file(x=[0.5, 1, 2], kind=[*"abc"])
    table = with_labels(table, {"kind": pa.chunked_array([[7.0, 8, 9]]), "file": "f", "none": None})
    table = reordered(table, ["file", "kind", "none", "x"])
    expected = [("f", "7", None, "0.5"), ("f", "8", None, "1"), ("f", "9", None, "2")]
    assert classes_in(table, table.names).labels == expected
    pieces = [classes_in(batch, table.names).labels for batch in table.batches(range(4))]
    assert pieces == [expected[:2], expected[2:]]
    assert classes_in(table.subset(np.array([0, 2])), table.names).labels == expected[::2]


@pytest.mark.parametrize("make", [pa.table, lambda columns: pa.table(columns).to_batches()[0]])
def test_string_views_are_read_and_come_back(make):
    rng = np.random.default_rng(0)
    kinds = rng.choice([*"abc"], 60).tolist()
    plain = {
        "x": rng.normal(size=60),
        "kind": kinds,
        "site": kinds[::-1],
        "tags": [[k] for k in kinds],
    }
    views = {"kind": pa.string_view(), "site": pa.string_view(), "tags": pa.list_(pa.string_view())}
    data = make({name: pa.array(cells, views.get(name)) for name, cells in plain.items()})
    got, expected = (og.downsample(d, 12, classes="kind", rng=1) for d in (data, pa.table(plain)))
    assert got.reduced.schema == got.removed.schema == data.schema
    assert got.reduced.to_pydict() == expected.reduced.to_pydict()
    assert got.removed.to_pydict() == expected.removed.to_pydict()


def test_run_end_encoded_columns_are_read_and_come_back():
    rng = np.random.default_rng(0)
    runs = {
        "x": np.repeat(rng.normal(size=30), 2),
        "n": [None, None, *np.repeat(rng.integers(9, size=29), 2).tolist()],
        "kind": np.repeat([*"abc"], 20),
        "site": np.repeat([*"pqpq"], 15),
        "day": pa.array([DAY] * 25 + [NOON] * 35),
    }
    plain = pa.table(runs)
    data = pa.table([*map(pc.run_end_encode, plain.columns)], plain.column_names)
    for classes in "kind", data["kind"]:
        expected = og.downsample(plain, 12, classes=classes, n_trials=9, rng=1)
        got = og.downsample(data, 12, classes=classes, n_trials=9, rng=1)
        assert got.columns == expected.columns
        assert got.reduced.schema == got.removed.schema == data.schema
        assert got.reduced.to_pydict() == expected.reduced.to_pydict()
        assert got.removed.to_pydict() == expected.removed.to_pydict()
        assert "Accuracy" in str(got)


def test_a_dictionary_may_repeat_a_label_or_hold_a_null():
    column = pa.DictionaryArray.from_arrays([0, 1, 2, None], ["a", None, "a"])
    assert classes_in(as_table(pa.table({"k": column})), "k").of_row.tolist() == [0, 1, 0, 1]


def test_chunks_may_have_more_labels_together_than_their_codes_hold():
    names = [f"site {i}" for i in range(200)]
    column = pa.chunked_array([pa.array(pd.Categorical(own)) for own in (names[:100], names[100:])])
    assert column.type.index_type == pa.int8()
    assert text_labels(column).to_pylist() == names
