"""Text, categories, dates and lists, and which columns are compared."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import opdis_gpu as og
from opdis_gpu._table import Concat, InMemoryTable, Kind, View, as_table, choose
from tests.optional import needs_polars, pl

N = 400


@pytest.fixture
def patients():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "row": np.arange(N),
            "PatientID": rng.permutation(N) + 1000,
            "age": rng.normal(60, 9, N),
            "site": rng.choice(["Kiel", "Bonn", "Ulm", None], N, p=[0.5, 0.3, 0.15, 0.05]),
            "stage": pd.Categorical(rng.choice(["I", "II", "IV"], N), ["I", "II", "IV"], True),
            "visit": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(999, size=N), "D"),
            "stay": pd.to_timedelta(rng.integers(99, size=N), "h"),
            "remark": [f"seen by {i}" for i in range(N)],
            "embedding": list(rng.normal(size=(N, 2))),
            "tags": [[1] * (i % 3) for i in range(N)],
        }
    )


def sample(data, **options):
    return og.downsample(data, 40, rng=1, n_trials=50, **options)


def test_what_is_compared_by_default(patients):
    result = sample(patients)
    assert result.columns == (
        "age",
        "site",
        "stage",
        "visit",
        "stay",
        "embedding[0]",
        "embedding[1]",
    )
    assert result.skipped == {
        "row": "row counter",
        "PatientID": "identifier",
        "remark": "free text",
        "tags": "neither numbers, dates nor labels",
    }
    assert sample(patients, columns=["row", "PatientID"]).columns == ("row", "PatientID")
    assert sample(patients, exclude=["s*", "embedding"]).columns == ("age", "visit")


@pytest.mark.filterwarnings("ignore:Series.values returning")  # in older PyArrow's from_pandas
def test_every_container_gives_the_same_rows(patients):
    arrow = pa.Table.from_pandas(patients)
    stages = pl.col("stage").cast(pl.String).cast(pl.Enum(["I", "II", "IV"]))
    for data in (
        arrow,
        arrow.to_pandas(types_mapper=pd.ArrowDtype),
        pl.from_arrow(arrow).with_columns(stages),
        patients.astype({"site": "category", "visit": object}),
    ):
        assert_array_equal(sample(data).indices, sample(patients).indices)


def test_what_labels_are_called_has_no_say(patients):
    renamed = patients.assign(site=patients["site"].map({"Kiel": "z", "Bonn": "m", "Ulm": "a"}))
    assert_array_equal(sample(renamed).indices, sample(patients).indices)


def test_a_list_column_is_its_components(patients):
    matrix = np.stack(patients["embedding"])
    assert_array_equal(sample(patients[["embedding"]]).indices, sample(matrix).indices)
    gappy = as_table(pa.array([[1, 2], None, [3, None]], pa.list_(pa.int8())))
    assert_array_equal(gappy.numbers(0), [[1, 2], [np.nan, np.nan], [3, np.nan]])


DAYS = [dt.date(9999, 12, 31), None, dt.date(1, 1, 1), dt.date(2020, 2, 29)]


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(DAYS),
        pa.array(DAYS),
        pytest.param(pl.Series(DAYS), marks=needs_polars),
        np.array(DAYS, "M8[D]"),
        pd.Series(pd.to_datetime(["2030", None, "1999", "2020"], utc=True)),
        pd.Series(pd.PeriodIndex(["2030", None, "1999", "2020"], freq="M")),
        pd.Series([dt.time(23), None, dt.time(1), dt.time(1, 0, 1)]),
        pd.Series([dt.timedelta(9), None, dt.timedelta(-1), dt.timedelta(0)]),
        pd.Series(pd.Categorical(["a", None, "z", "m"], ["z", "m", "a"], ordered=True)),
    ],
)
def test_ordered_columns_keep_their_order(column):
    table = as_table(column)
    assert table.kind(0) is Kind.ORDERED
    assert np.argsort(table.column(0)).tolist() == [2, 3, 0, 1]
    assert np.isnan(table.column(0)[1])


@pytest.mark.parametrize(
    ("name", "role"),
    [
        *((n, "identifier") for n in ("id", "cell_id", "SampleID", "userId", "id.case", "index")),
        *((n, "row names") for n in ("Unnamed: 0", "row.names")),
        *((n, None) for n in ("lipid", "ID2", "CD4", "mass index", "Time", "IDO1", "valid")),
    ],
)
def test_names_that_mark_an_identifier(name, role):
    assert as_table(pd.DataFrame({name: [2.5, 1.0]})).role(0) == role


def test_a_counter_is_compared_if_nothing_else_can_be():
    assert sample(pd.DataFrame({"x": range(N)})).columns == ("x",)


def test_texts_with_a_class_get_a_plain_draw_that_says_so(patients):
    result = sample(patients[["remark", "stage"]], classes="stage")
    assert (result.columns, result.indices.size) == ((), 40)
    assert "No column could be compared" in result.notes[0]


def test_labels_that_differ_in_case_or_spaces_are_noted():
    result = sample(np.arange(N), classes=["Treated", "treated", "Treated ", "control"] * 100)
    assert len(result.classes) == 4
    assert "'Treated', 'treated', 'Treated ' differ only in case or spaces" in result.notes[0]


@pytest.mark.parametrize("seed", range(5))
def test_views_and_concatenations_read_like_the_frame(patients, seed):
    rng = np.random.default_rng(seed)
    cuts = [0, *sorted(rng.choice(np.arange(1, N), 3, replace=False)), N]
    parts = [patients.iloc[a:b].drop(columns="tags") for a, b in zip(cuts, cuts[1:], strict=False)]  # noqa: RUF007
    whole = choose(as_table(patients)).table
    pooled = choose(Concat([*map(as_table, parts)]), exclude="row").table
    rows = np.sort(rng.choice(300, 50, replace=False))
    expected = choose(as_table(patients.iloc[20 + rows]), list(patients)[2:7] + ["embedding"]).table  # noqa: RUF005
    for table in whole, pooled, InMemoryTable(pooled):
        for some in table.subset(slice(20, 320)).subset(rows), View(table, rows=20 + rows):
            assert some.names == expected.names
            for j in range(len(some.names)):
                assert_array_equal(some.column(j), expected.column(j))


def test_removed_rows_are_not_copied_until_they_are_used(tmp_path):
    import tracemalloc

    data = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float64, (5000, 400))
    data[:, 0] = np.arange(5000)
    tracemalloc.start()
    result = og.downsample(data, 100, columns=0, n_trials=5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes / 3
    assert result.removed.shape == (4900, 400)
