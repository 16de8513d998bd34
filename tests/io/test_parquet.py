import datetime as dt
import json
import pickle
import struct
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import opdis_gpu as og
from opdis_gpu._io import formats, npy, parquet, reader
from opdis_gpu._io.reader import ReadOptions
from opdis_gpu._run import presample

N = 900


@pytest.fixture
def cells(here):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "x": rng.normal(size=N).astype(np.float32),
            "count": pd.array([None if i == 800 else i % 37 for i in range(N)], "Int64"),
            "site": pd.Categorical(rng.choice(["Kiel", "Bonn", "Ulm"], N)),
            "donor": pd.Categorical([f"D{i}" for i in range(N)]),
            "visit": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(999, size=N), "D"),
            "embedding": list(rng.normal(size=(N, 2))),
            "kind": rng.choice(["T", "B"], N),
            "year": 2023 + np.arange(N) // 300,
        }
    )


@pytest.fixture(params=["in memory", "streamed"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(presample, "LEAST_ROWS", 300)
    monkeypatch.setattr(presample, "TIMES_THE_SIZE", 10)
    if request.param == "streamed":
        monkeypatch.setattr(reader, "STREAMED_FROM_ROWS", 0)
        monkeypatch.setattr(parquet, "BATCH_ROWS", 70)
        monkeypatch.setattr(parquet, "SPAN_ROWS", 200)
        monkeypatch.setattr(parquet, "GROUP_BYTES", 5000)
        monkeypatch.setattr(npy, "BATCH_BYTES", 300)


def sample(inputs, output="out.parquet", size=30, **options):
    result = og.downsample_file(inputs, output, size, rng=1, n_trials=10, force=True, **options)
    return result, *result.indices.values()


def read(path):
    return pd.read_parquet(path).astype(object).map(str)


@pytest.mark.usefixtures("either_way")
def test_a_file_gives_the_frames_rows_and_loses_none(cells):
    cells.index = pd.RangeIndex(5, 5 + 2 * N, 2, name="key")
    cells.to_parquet("in.parquet", row_group_size=130)
    _, rows = sample("in.parquet", classes="kind", removed="rest.parquet")
    expected = og.downsample(cells, 30, classes="kind", rng=1, n_trials=10)
    assert_array_equal(rows, expected.indices)
    pd.testing.assert_frame_equal(read("out.parquet"), read("in.parquet").iloc[rows])
    pd.testing.assert_frame_equal(read("rest.parquet"), read("in.parquet")[~expected.mask])
    assert len(pd.read_parquet("out.parquet")["donor"].cat.categories) == 30


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("as_pattern", [False, True])
def test_a_partitioned_folder_is_one_table(cells, as_pattern):
    cells.to_parquet("lake", partition_cols=["year"], basename_template="part-{i}.parquet")
    Path("lake/_SUCCESS").touch()
    Path("lake/year=2026").mkdir()
    cells[:0].drop(columns="year").to_parquet("lake/year=2026/part-7.parquet")
    inputs = sorted(Path("lake").glob("*/*.parquet")) if as_pattern else "lake"
    result, rows = sample(inputs, classes="kind")
    assert_array_equal(rows, og.downsample(cells, 30, classes="kind", rng=1, n_trials=10).indices)
    assert pd.read_parquet("out.parquet")["year"].tolist() == cells["year"].iloc[rows].tolist()
    assert "part-7.parquet" in str(result)


@pytest.mark.parametrize(
    ("names", "is_one"),
    [
        (["part.10.parquet", "part.2.parquet"], True),
        (["part-00000-8c1f-c000.snappy.parquet"], True),
        (["site=a/x.parquet", "site=b/x.parquet"], True),
        (["site=a/x-00000-of-00001.parquet", "site=b/x-00000-of-00001.parquet"], True),
        (["donor1.parquet", "donor2.parquet"], False),
        (["10234.parquet", "10567.parquet"], False),
    ],
)
def test_which_folders_are_one_table(here, names, is_one):
    for name in names:
        Path("lake", name).parent.mkdir(parents=True, exist_ok=True)
        Path("lake", name).touch()
    assert [path for path, _ in parquet.claim([Path("lake")])] == [Path("lake")] * is_one


def test_a_folder_of_text_files_needs_no_parquet_code(here, monkeypatch):
    Path("plate").mkdir()
    Path("plate/a.csv").write_text("x\n1\n5\n")
    monkeypatch.setitem(sys.modules, parquet.__name__, None)
    assert formats.claim([Path("plate")]) == []


def test_parts_go_by_number_and_keys_keep_their_spelling(here):
    for i, site in enumerate(["007", "a%2Fb", "__HIVE_DEFAULT_PARTITION__"]):
        Path(f"lake/n={9 + i}/site={site}").mkdir(parents=True)
        pq.write_table(pa.table({"x": [i]}), f"lake/n={9 + i}/site={site}/part-0.parquet")
    sample("lake", size=3)
    expected = {"x": [0, 1, 2], "n": [9, 10, 11], "site": ["007", "a/b", None]}
    assert pq.read_table("out.parquet").to_pydict() == expected


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("name", ["in.parquet", "in.npy"])
def test_partitions_can_be_read_elsewhere(cells, name):
    np.save("in.npy", cells["x"])
    cells.to_parquet("in.parquet", row_group_size=130)
    source = formats.open_file(Path(name), ReadOptions())
    parts = pickle.loads(pickle.dumps(source.table.partitions()))
    values = [batch.numbers(0) for part in parts for batch in part.batches([0])]
    assert_array_equal(np.concatenate(values), cells["x"])


@pytest.mark.parametrize("last", [dt.datetime(9999, 12, 31), pd.Timestamp(10**18 + 1)])
def test_int96_timestamps_keep_their_values(here, last):
    unit = "ns" if isinstance(last, pd.Timestamp) else "us"
    table = pa.table({"until": pa.array([dt.datetime(2020, 1, 1), last], pa.timestamp(unit))})
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    sample("in.parquet", size=2)
    assert pq.read_table("out.parquet").equals(table)


def test_a_codec_that_cannot_be_written(here, real_data):
    _, rows = sample(real_data / "files/hadoop_lz4.parquet", size=2)
    assert pq.read_table("out.parquet") == pq.read_table(
        real_data / "files/hadoop_lz4.parquet"
    ).take(rows)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("order", "CF")
def test_npy_gives_the_arrays_rows_and_loses_none(here, order):
    data = np.asarray(np.random.default_rng(0).normal(size=(N, 3)), order=order)
    np.save("in.npy", data)
    _, rows = sample("in.npy", "out.npy", removed="rest.parquet")
    assert_array_equal(rows, og.downsample(data, 30, rng=1, n_trials=10).indices)
    assert_array_equal(np.load("out.npy"), data[rows])
    assert_array_equal(pd.read_parquet("rest.parquet"), np.delete(data, rows, axis=0))


def test_an_empty_part_is_named_with_its_folder(here):
    for year, n_rows in ((2023, 9), (2024, 0)):
        Path(f"t/year={year}").mkdir(parents=True)
        pq.write_table(pa.table({"x": np.arange(n_rows) % 4}), f"t/year={year}/part-0.parquet")
    assert "no rows: 'year=2024" in str(og.downsample_file("t", "b.csv", 3))


@pytest.mark.usefixtures("either_way")
def test_numbers_alone_of_every_type_and_under_repeated_names(here):
    values = np.random.default_rng(0).integers(100, size=N)
    columns = [values.astype(kind) for kind in ("f2", "f4", "u1", "i8", "?")]
    for names in "abcde", "aacde":
        pq.write_table(table := pa.table(columns, names=[*names]), "in.parquet")
        _, rows = sample("in.parquet")
        assert pq.ParquetFile("out.parquet").read().equals(table.take(rows))


def patients(folder, **settings):
    """A Delta table of 100 patients, of whom the first 20 were deleted."""
    deltalake = pytest.importorskip("deltalake", exc_type=ImportError)
    rng = np.random.default_rng(0)
    table = pa.table({"patient": range(100), "x y": rng.normal(size=100), "site": ["a", "b"] * 50})
    for half in (table[:50], table[50:]):
        deltalake.write_deltalake(folder, half, mode="append", **settings)
    deltalake.DeltaTable(folder).delete("patient < 20")
    return table[20:]


def by_patient(*paths):
    return pa.concat_tables(map(pq.read_table, paths)).sort_by("patient").to_pydict()


@pytest.mark.usefixtures("here", "either_way")
@pytest.mark.parametrize(
    "settings",
    [{}, {"partition_by": "site"}, {"configuration": {"delta.columnMapping.mode": "name"}}],
)
def test_a_delta_table_gives_its_live_rows(settings):
    live = patients("lake", **settings)
    result, _ = sample("lake", size=10, classes="site", removed="rest.parquet")
    assert by_patient("out.parquet", "rest.parquet") == live.to_pydict()
    assert sorted(by_patient("out.parquet")["site"]) == ["a"] * 5 + ["b"] * 5
    assert "version 2 of a Delta Lake table" in str(result)
    (part,) = parquet.Delta(Path("lake"), ReadOptions(stream=True)).table.partitions()
    assert sorted(pickle.loads(pickle.dumps(part)).numbers(0)) == [*range(20, 100)]


@pytest.mark.usefixtures("here", "either_way")
def test_rows_in_a_deletion_vector_are_gone():
    deltalake = pytest.importorskip("deltalake", exc_type=ImportError)
    table, gone = pa.table({"patient": range(30), "x": np.arange(30) % 7}), [3, 4, 11, 29]
    deltalake.write_deltalake("lake", table, configuration={"delta.enableDeletionVectors": "true"})
    # As Delta's protocol has it: a Roaring bitmap of one container, inline in Z85.
    bitmap = struct.pack("<IQIIIHHI4H", 1681511377, 1, 0, 12346, 1, 0, 3, 16, *gone)
    digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
    words = struct.unpack(">10I", bitmap)
    text = "".join(digits[word // 85**k % 85] for word in words for k in range(4, -1, -1))
    vector = {"storageType": "i", "pathOrInlineDv": text, "sizeInBytes": 40, "cardinality": 4}
    log = Path("lake/_delta_log")
    actions = map(json.loads, (log / f"{0:020}.json").read_text().splitlines())
    (add,) = (action["add"] for action in actions if "add" in action)
    change = [
        {"remove": {"path": add["path"], "dataChange": True}},
        {"add": add | {"deletionVector": vector}},
    ]
    (log / f"{1:020}.json").write_text("\n".join(map(json.dumps, change)))
    sample("lake", size=5, removed="rest.parquet")
    assert by_patient("out.parquet", "rest.parquet")["patient"] == sorted({*range(30)} - {*gone})


@pytest.mark.parametrize("given", ["lake/site=a", "lake/*/*.parquet", "lake/site=*", "one file"])
def test_a_delta_tables_files_are_not_read_as_plain_parquet(here, given):
    patients("lake", partition_by="site")
    with pytest.raises(ValueError, match=r"lake is a table of Delta Lake.*deleted.*Give that fold"):
        sample(next(Path("lake").glob("*/*.parquet")) if given == "one file" else given, size=5)


@pytest.mark.parametrize("given", ["lake", "lake/data", "lake/data/*.parquet"])
@pytest.mark.parametrize(
    ("mark", "name"),
    [("metadata/snap-1-0-a.avro", "Iceberg"), (".hoodie/hoodie.properties", "Hudi")],
)
def test_other_lakes_are_refused(here, given, mark, name):
    for path in (Path("lake", mark), Path("lake/data/00000-0-a.parquet")):
        path.parent.mkdir(parents=True)
        pq.write_table(pa.table({"x": range(50)}), path)
    with pytest.raises(
        ValueError, match=f"table of {name}, whose files may hold rows that were del"
    ):
        sample(given)


def test_a_delta_table_needs_its_extra_and_a_sound_log(here, monkeypatch):
    Path("lake/_delta_log").mkdir(parents=True)
    pq.write_table(pa.table({"x": range(50)}), "lake/part-0.parquet")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "deltalake", None)
        with pytest.raises(ImportError, match=r"deltalake.*\[delta\]"):
            sample("lake")
    pytest.importorskip("deltalake", exc_type=ImportError)
    with pytest.raises(ValueError, match=r"Cannot read lake\. deltalake"):
        sample("lake")


@pytest.mark.parametrize("given", ["data", "data/*.parquet"])
def test_shards_are_one_table_for_each_split(cells, given):
    Path("data").mkdir()
    for k in range(3):
        cells[200 * k : 200 * k + 200].to_parquet(
            f"data/train-{k:05}-of-00003.parquet", index=False
        )
    _, rows = sample(given)
    assert_array_equal(rows, og.downsample(cells[:600], 30, rng=1, n_trials=10).indices)
    assert pq.read_schema("out.parquet").names == [*cells]
    cells[600:].to_parquet("data/test-00000-of-00001-9f3a.parquet", index=False)
    og.downsample_file(given, "small/", 0.1, rng=1, n_trials=10)
    sizes = {path.name: len(pq.read_table(path)) for path in Path("small").iterdir()}
    assert sizes == {"train.parquet": 60, "test.parquet": 30}


def test_geoparquet_claims_no_extent_and_no_shapes_that_may_be_false(here):
    Path("map").mkdir()
    for k, shape in enumerate(["Point", "Polygon"]):
        column = {"encoding": "WKB", "geometry_types": [shape], "bbox": [k, k, k + 1, k + 1]}
        geo = json.dumps({"primary_column": "g", "columns": {"g": column}})
        table = pa.table({"x": np.arange(40) % 7, "g": [b""] * 40}, metadata={"geo": geo})
        pq.write_table(table, f"map/part-{k}.parquet")
    for given, shapes in (("map", []), ("map/part-0.parquet", ["Point"])):
        sample(given)
        assert json.loads(pq.read_schema("out.parquet").metadata[b"geo"]) == {
            "primary_column": "g",
            "columns": {"g": {"encoding": "WKB", "geometry_types": shapes}},
        }


@pytest.mark.usefixtures("here", "either_way")
def test_a_damaged_page_names_its_file():
    pq.write_table(pa.table({"x": np.arange(N) % 7}), "in.parquet")
    Path("in.parquet").write_bytes(b"PAR1" + bytes(50) + Path("in.parquet").read_bytes()[54:])
    with pytest.raises(ValueError, match=r"^Cannot read in\.parquet\. (?!Cannot)"):
        sample("in.parquet")


def test_an_interval_is_named(here):
    spans = pa.array([struct.pack("<3I", 0, k, 0) for k in range(40)], pa.binary(12))
    pq.write_table(pa.table({"x": np.arange(40) % 7, "stay": spans}), "in.parquet")
    # PyArrow writes no INTERVAL, so the footer gets field 6, the converted type, with value 21.
    raw = Path("in.parquet").read_bytes()
    (length,) = struct.unpack("<I", raw[-8:-4])
    raw = raw[:-8].replace(b"\x18\x04stay\x00", b"\x18\x04stay\x25\x2a\x00", 1)
    Path("in.parquet").write_bytes(raw + struct.pack("<I", length + 2) + b"PAR1")
    assert pq.read_metadata("in.parquet").schema.column(1).converted_type == "INTERVAL"
    result, rows = sample("in.parquet")
    assert "intervals or shapes in 'stay'" in " ".join(str(result).split())
    assert pq.read_table("out.parquet")["stay"].combine_chunks() == spans.take(rows)


@pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 21, reason="PyArrow cannot write it")
@pytest.mark.usefixtures("either_way")
def test_string_views(cells):
    plain = pa.table(cells[["x", "kind"]]).append_column("tags", pa.array([["a"]] * N))
    views = [("x", "float32"), ("kind", pa.string_view()), ("tags", pa.list_(pa.string_view()))]
    pq.write_table(plain.cast(pa.schema(views)), "in.parquet")
    _, rows = sample("in.parquet", classes="kind", removed="rest.csv")
    assert_array_equal(rows, og.downsample(plain, 30, classes="kind", rng=1, n_trials=10).indices)
    assert pq.read_schema("out.parquet") == pq.read_schema("in.parquet")
    assert pq.read_table("out.parquet").to_pylist() == plain.take(rows).to_pylist()
    Path("t").mkdir()
    Path("in.parquet").rename("t/part-0.parquet")
    large = [views[0], ("kind", "large_string"), ("tags", pa.list_(pa.string()))]
    pq.write_table(plain.cast(pa.schema(large)), "t/part-1.parquet")
    _, rows = sample("t", classes="kind")
    assert pq.read_table("out.parquet").to_pylist() == plain.take(rows % N).to_pylist()


@pytest.mark.usefixtures("here", "either_way")
def test_text_and_lists_that_are_empty_at_first(monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_ROWS", 5000)
    rng, nothing = np.random.default_rng(0), [None] * 20_000
    late = {"remark": [f"seen {i}" for i in range(1000)], "v": rng.normal(size=(1000, 2)).tolist()}
    table = pa.table({"x": rng.normal(size=21_000)} | {k: nothing + v for k, v in late.items()})
    for each in (table, table[::-1]):
        pq.write_table(each, "in.parquet")
        result, rows = sample("in.parquet", size=300)
        assert pq.read_table("out.parquet").to_pylist() == each.take(rows).to_pylist()
        assert [*result.facts()["skipped"]] == ["remark"]


def test_periods_are_spelled_in_a_process_that_has_not_met_one(here):
    months = pd.period_range("2020-08", periods=2, freq="M")
    pd.DataFrame({"month": months, "x": [1, 5]}).to_parquet("in.parquet")
    command = ["sample", "in.parquet", "-o", "out.csv", "--size", "2", "--trials", "1"]
    subprocess.run([sys.executable, "-m", "opdis_gpu", *command], check=True, capture_output=True)
    assert Path("out.csv").read_text().split() == ["month,x", "2020-08,1", "2020-09,5"]


def test_npy_records_with_names_in_any_script(here):
    data = np.rec.fromarrays([np.arange(50) % 7, np.arange(50) % 3], names=["α", "年"])
    with pytest.warns(UserWarning, match="format 3.0"):
        np.save("in.npy", data)
    with warnings.catch_warnings(action="ignore"):
        _, rows = sample("in.npy", "out.npy")
    assert_array_equal(np.load("out.npy"), data[rows])


def test_npy_cells_that_arrow_has_no_type_for_become_text(here):
    fields = [("x", ">f2"), ("month", "M8[M]"), ("z", "c8"), ("pair", "i2", 2)]
    np.save("in.npy", np.array([(0.5, "2020-08", 1j, (1, 2)), (4, "NaT", 2j, (3, 4))], fields))
    sample("in.npy", size=2, columns=["x"])
    assert pq.read_table("out.parquet").to_pydict() == {
        "x": [0.5, 4],
        "month": ["2020-08-01", None],
        "z": ["1j", "2j"],
        "pair": ["[1, 2]", "[3, 4]"],
    }
