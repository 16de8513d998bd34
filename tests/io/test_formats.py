"""Parquet, npy and FCS files, and each format written as another."""

import decimal
import json
import subprocess
import sys
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from opdis_gpu._io import reader
from opdis_gpu._io.export import Export
from opdis_gpu._io.reader import Reader, Rows

from .files import chosen, compared, expected, numbers, said, sample, saved

pytestmark = pytest.mark.usefixtures("here")

INSTRUMENTS = [
    "attune_G11.fcs",
    "calibur_fcs2_int_log_gain.fcs",
    "coulter_two_datasets.lmd",
    "cyflow_cube8.fcs",
    "cytek_xp5.fcs",
    "cytof_raw.fcs",
    "fortessa.fcs",
    "macsquant_fcs31.fcs",
]


def test_parquet_keeps_schema_metadata_and_compression(frame):
    frame = frame.astype({"type": "category", "count": "Int32"})
    frame = frame.set_axis(pd.Index(np.arange(60) ** 2, name="key"))
    frame.loc[4, "count"] = None
    table = pa.table(frame).append_column("tags", pa.array([[i] for i in range(60)]))
    table = table.replace_schema_metadata(table.schema.metadata | {b"study": b"7"})
    pq.write_table(table, "in.parquet", compression="zstd", row_group_size=7)
    result = sample("in.parquet", "a.pq", classes="type", removed="b.csv")
    rows = expected(frame, classes="type")
    assert result.facts()["skipped"]["key"] == "row names"
    assert pq.read_table("a.pq").equals(pq.read_table("in.parquet").take(rows), check_metadata=True)
    assert pq.read_metadata("a.pq").row_group(0).column(0).compression == "ZSTD"
    assert pd.read_csv("b.csv")["key"].tolist() == frame.index.delete(rows).tolist()
    assert "b.csv: Its metadata is not carried over" in said(result)


@pytest.mark.parametrize("name", ["b.csv", "b.xlsx"])
def test_lists_and_structs_become_json_in_text(name):
    nested = {
        "tags": [["é", 'it\'s "so"'], [], None],
        "about": [{"ok": True, "n": None}, {"ok": False, "n": 1}, None],
    }
    gappy = [[0.5, np.nan], [1.5], [None]]
    pq.write_table(pa.table({"x": [0.5, 1.5, 4], "gappy": gappy, **nested}), "a.parquet")
    sample("a.parquet", name, 3)
    read = pd.read_csv if name == "b.csv" else pd.read_excel
    written = read(name).fillna("null")
    for column, cells in (nested | {"gappy": [[0.5, None], [1.5], [None]]}).items():
        assert [*map(json.loads, written[column])] == cells


def test_a_pool_that_would_round_an_integer_names_the_column():
    files = saved("a.csv", "n\n123456789012345678\n5\n"), saved("b.csv", "n\n0.5\n7\n")
    with pytest.raises(ValueError, match="different types in column 'n'"):
        sample(files, "c.parquet", 4)
    assert not Path("c.parquet").exists()


def test_decimals_are_numbers():
    pq.write_table(pa.table({"x": [decimal.Decimal("1.50"), None]}), "a.parquet")
    np.testing.assert_equal(numbers("a.parquet"), {"x": [1.5, np.nan]})


@pytest.mark.parametrize("shape", [(60,), (60, 3), (60, 2, 2)])
@pytest.mark.parametrize(("dtype", "order"), [("<f8", "C"), (">i2", "F"), ("f2", "C")])
def test_npy(shape, dtype, order):
    array = np.random.default_rng(0).normal(0, 50, shape).astype(dtype, order)
    np.save("in.npy", array)
    rows = chosen(sample("in.npy", "a.NPY"))
    assert rows == expected(array.reshape(60, -1))
    np.testing.assert_array_equal(np.load("a.NPY"), array[rows], strict=True)


def test_npy_records(frame):
    array = frame.to_records(index=False, column_dtypes={"id": "U4", "type": "U6"})
    array.dtype.names = "id", "CD4", "ug", "count", "type"
    np.save("in.npy", array)
    rows = chosen(sample("in.npy", "a.npy", classes="type"))
    assert rows == expected(frame, classes="type")
    assert np.load("a.npy").tolist() == array[rows].tolist()


def test_bad_binary_files(frame, monkeypatch):
    np.save("pickled.npy", frame.to_numpy())
    np.save("cut.npy", np.arange(99.0))
    saved("cut.npy", Path("cut.npy").read_bytes()[:-9])
    for name in (
        "pickled.npy",
        "cut.npy",
        *(saved(f"a.{x}", "x\n1\n") for x in ("npy", "pq", "fcs")),
    ):
        with pytest.raises(ValueError, match=f"Cannot read {name}"):
            sample(name, "b.csv")
    frame.to_parquet("a.pq")
    monkeypatch.setattr(reader, "MAX_ROWS", 59)
    with pytest.raises(ValueError, match="60 rows, and the limit is 59"):
        sample("a.pq", "b.csv")


FORMATS = ["csv", "tsv.gz", "parquet", "xlsx", "fcs", "npy", "h5ad"]


@pytest.mark.parametrize("first", FORMATS)
def test_numbers_survive_any_two_formats(frame, first):
    values = frame[["CD4", "µg", "count"]].assign(CD4=lambda f: f["CD4"] / 3)
    values.to_csv("in.csv", index=False)
    sample("in.csv", f"full.{first}", 60)
    rows = expected(values)
    for second in FORMATS:
        assert chosen(sample(f"full.{first}", f"a.{second}")) == rows
        columns = [column for name, column in numbers(f"a.{second}").items() if name]
        assert columns == values.iloc[rows].to_numpy().T.tolist(), second
    assert compared(f"full.{first}", "a.npy").ks == compared("in.csv", "a.csv").ks


def test_an_export_types_what_is_safe_and_says_what_it_lacks():
    path = saved(
        "a.csv", "code;x;n;ok;note\n001;1,50;1;TRUE;a,b\n002;NA;;FALSE;NA\n003;2,5;3;TRUE;\n"
    )
    sample(path, "a.parquet", 3)
    assert pq.read_table("a.parquet").to_pydict() == {
        "code": ["001", "002", "003"],
        "x": [1.5, None, 2.5],
        "n": [1, None, 3],
        "ok": [True, False, True],
        "note": ["a,b", None, None],
    }
    sample(path, "a.tsv", 3)
    assert Path("a.tsv").read_text().splitlines()[1:3] == [
        "001\t1.50\t1\tTRUE\ta,b",
        "002\tNA\t\tFALSE\tNA",
    ]
    assert "lacks 'code', 'note'" in said(sample(path, "a.fcs", 3))


def test_fcs_files_that_cannot_be_pooled_are_refused_before_the_search(real_data, monkeypatch):
    raw = (real_data / "files" / "calibur_fcs2_int_log_gain.fcs").read_bytes()
    files = [saved("a.fcs", raw), saved("b.fcs", raw)]
    result = sample(files, "both.fcs", 40, n_trials=3)
    stored = pd.DataFrame(numbers("a.fcs"))
    rows = np.concatenate(list(result.indices.values()))
    pooled = pd.DataFrame(numbers("both.fcs"))
    assert pooled.pop("File").tolist() == [1] * 20 + [2] * 20
    assert pooled.equals(stored.iloc[rows].reset_index(drop=True))
    saved("b.fcs", raw.replace(b"$P3E\\4,0", b"$P3E\\3,0"))
    monkeypatch.setattr("opdis_gpu._run.driver.sample_table", None)
    with pytest.raises(ValueError, match="amplifier"):
        sample(files, "both.fcs", 40)


def test_parquet_categories_do_not_name_the_rows_that_are_gone(frame):
    frame["grade"] = pd.Categorical(["low"] * 60, ["low", "high"], ordered=True)
    frame.loc[0, "id"] = None
    frame.astype({"id": "category"}).to_parquet("in.parquet", row_group_size=7)
    rows = chosen(sample("in.parquet", "a.parquet", keep=[0]))
    out = pd.read_parquet("a.parquet")
    assert out["id"].cat.categories.tolist() == out["id"][1:].tolist()
    assert out["id"][1:].tolist() == frame["id"][rows[1:]].tolist()
    assert out["grade"].dtype == frame["grade"].dtype
    sample("in.parquet", "a.parquet", 60, removed="b.parquet")
    assert pd.read_parquet("b.parquet").empty


@pytest.mark.parametrize("name", ["patient", None])
def test_keys_that_pandas_stored_as_a_range_are_kept(frame, name):
    frame = frame.set_axis(pd.RangeIndex(1001, 1061, name=name))
    frame.to_parquet("in.parquet")
    rows = chosen(sample("in.parquet", "a.parquet"))
    assert rows == expected(frame)
    pd.testing.assert_frame_equal(pd.read_parquet("a.parquet"), frame.iloc[rows])


LONG = [1_700_000_000_000_000_001, 1_700_000_000_000_000_003, 5]


@pytest.mark.parametrize("name", ["b.npy", "b.fcs", "b.h5ad"])
@pytest.mark.parametrize(
    "columns", [{"t": LONG}, {"t": LONG, "x": [0.5, 1, 2]}, {"t": [*LONG[:2], None]}]
)
def test_long_integers_are_exact_or_refused(name, columns):
    pq.write_table(pa.table(columns), "a.parquet")
    try:
        sample("a.parquet", name, 3)
    except ValueError as error:
        assert "'t'" in str(error)  # noqa: PT017
        assert not Path(name).exists()
        return
    if name == "b.h5ad":
        data = anndata.read_h5ad(name)
        written = data.obs["t"] if "t" in data.obs else data[:, "t"].X.ravel()
    else:
        written = np.load(name)[:, 0] if name == "b.npy" else numbers(name)["t"]
    assert [int(x) for x in written[:2]] == LONG[:2]


def test_periods_are_written_as_pandas_spells_them():
    months = pd.PeriodIndex(["2020-08", None, "1999-01"], freq="M")
    pd.DataFrame({"x": [0.5, 1.5, 4], "month": months}).to_parquet("a.parquet")
    # In a new process, where pandas has not yet told Arrow of its types.
    command = "-m", "opdis_gpu", "sample", "a.parquet", "--size", "3", "-o", "b.csv"
    subprocess.run([sys.executable, *command], check=True, capture_output=True)
    assert Path("b.csv").read_text().split() == ["x,month", "0.5,2020-08", "1.5,", "4,1999-01"]


@pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 21, reason="PyArrow cannot write it")
@pytest.mark.parametrize("name", ["c.csv", "c.parquet", "c.jsonl"])
def test_string_views_beside_large_strings(name):
    for path, kind in ("a.parquet", pa.string_view()), ("b.parquet", pa.large_string()):
        pq.write_table(pa.table({"x": [0.5, 1.5, 4], "k": pa.array([*"pqp"], kind)}), path)
    read = {"c.csv": pd.read_csv, "c.parquet": pd.read_parquet}.get(name)
    for inputs in ["a.parquet"], ["a.parquet", "b.parquet"]:
        sample(inputs, name, 3 * len(inputs), classes="k")
        written = read(name) if read else pd.read_json(name, lines=True)
        assert written["k"].tolist() == [*"pqp"] * len(inputs)


def test_a_list_that_some_batches_lack_gives_the_same_columns_in_each():
    cells = pa.array([None, [1, 2]], pa.list_(pa.int8()))
    files = [Reader.of(pa.table({"x": [0.5], "v": cells[i : i + 1]})) for i in range(2)]
    export = Export([Rows(file, np.arange(1)) for file in files])
    rows = [*export.matrices()]
    np.testing.assert_array_equal(np.concatenate(rows), [[0.5, np.nan, np.nan], [0.5, 1, 2]])
