"""h5ad files and Zarr stores, checked against anndata's own reading and indexing."""

import pickle
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr
from scipy import sparse

from opdis_gpu._io import export, formats, reader
from opdis_gpu._io.anndata import AnnDataFile, copying, stores, write
from opdis_gpu._io.export import Export
from opdis_gpu._io.reader import Reader, ReadOptions, Rows
from opdis_gpu._table import matrices

from .fcs_files import VALUES, build
from .files import chosen, said, sample

pytestmark = pytest.mark.usefixtures("here")
N = 60
ROWS = np.array([1, 4, 5, 31, 59])
REST = np.delete(np.arange(N), ROWS)
FORMS = [np.asarray, sparse.csr_matrix, sparse.csc_matrix]


@pytest.fixture(autouse=True)
def _closed(monkeypatch):
    sources, init = [], AnnDataFile.__init__
    monkeypatch.setattr(AnnDataFile, "__init__", lambda s, *a: init(s, *a) or sources.append(s))
    yield
    for source in sources:
        source.close()


@pytest.fixture
def tiny_slabs(monkeypatch):
    monkeypatch.setattr(reader, "SLAB_BYTES", 2000)
    monkeypatch.setattr(matrices, "SLAB_BYTES", 500)
    monkeypatch.setattr(matrices, "FEW_ROWS", 4)
    monkeypatch.setattr(copying, "BLOCK_BYTES", 400)
    monkeypatch.setattr(export, "KEPT_BYTES", 300)


def compared(table):
    return np.column_stack([table.numbers(j) for j in range(len(table.names))])


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def read(path):
    with warnings.catch_warnings(action="ignore"):
        return (anndata.read_zarr if str(path).endswith(".zarr") else anndata.read_h5ad)(path)


def source_of(path, **reading):
    return formats.open_file(Path(path), ReadOptions(**reading))


def example(form=np.asarray, seed=0, types=("B", "rare", "T"), genes="abcd", prefix="c"):
    rng = np.random.default_rng(seed)
    x = rng.poisson(1, (N, 4)).astype(np.float32)
    obs = pd.DataFrame(
        {
            "type": pd.Categorical(["B", "T", "T"] * 20, types),
            "note": np.array(["p", "µ"] * 30, object),
            "depth": rng.normal(size=N),
            "age": pd.array([None, 7] * 30, "Int16"),
        },
        pd.Index([f"{prefix}{i}" for i in range(N)], dtype=object),
    )
    var = pd.DataFrame({"upper": [g.upper() for g in genes]}, list(genes))
    var["strand"] = pd.Categorical(["-"] * 4, ["+", "-"])
    data = anndata.AnnData(form(x), obs, var, layers={"twice": form(2 * x)})
    data.obsm["X_pca"] = rng.normal(size=(N, 3))
    data.obsp["near"] = form(rng.poisson(0.3, (N, N)))
    data.uns["type_colors"] = np.array([f"{label} hue" for label in types])
    data.uns["run"] = {"by": "me", "k": 15, "seed": seed}
    data.raw = data.copy()
    return data


def saved(data, name, **options):
    with anndata.settings.override(allow_write_nullable_strings=True):
        if name.endswith(".zarr"):
            with warnings.catch_warnings(action="ignore"):
                data.write_zarr(name, convert_strings_to_categoricals=False)
        else:
            data.write_h5ad(name, convert_strings_to_categoricals=False, **options)
    return source_of(name)


def rewritten(parts, name="out.h5ad"):
    notes = AnnDataFile.copy(parts, Path(name))
    return read(name), " ".join(notes)


def assert_rows(out, data, rows):
    pd.testing.assert_frame_equal(out.obs, data.obs.iloc[rows], check_categorical=False)
    pd.testing.assert_frame_equal(out.var, data.var)
    for part in (
        lambda d: d.X,
        lambda d: d.raw.X,
        lambda d: d.layers["twice"],
        lambda d: d.obsm["X_pca"],
    ):
        assert (type(part(out)), part(out).dtype) == (type(part(data)), part(data).dtype)
        np.testing.assert_array_equal(dense(part(out)), dense(part(data))[rows])
    graph = dense(data.obsp["near"])[np.ix_(rows, rows)]
    np.testing.assert_array_equal(dense(out.obsp["near"]), graph)
    assert out.uns["run"] == data.uns["run"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("compression", [None, "gzip"])
def test_every_slot_is_kept(tiny_slabs, form, compression):
    source = saved(example(form), "in.h5ad", compression=compression)
    for part, rows in ((Rows(source, ROWS), ROWS), (Rows(source, ROWS, rest=True), REST)):
        out, said = rewritten([part])
        assert_rows(out, read("in.h5ad"), rows)
        assert "graphs in obsp ('near') have lost" in said
    with h5py.File("out.h5ad") as file:
        assert file["X" if form is np.asarray else "X/data"].compression == compression
    assert rewritten([Rows(source, np.arange(N), rest=True)])[0].shape == (0, 4)


@pytest.mark.parametrize(("version", "form"), [(2, sparse.csr_matrix), (3, np.asarray)])
def test_zarr_stores_to_and_from_h5ad(monkeypatch, version, form):
    monkeypatch.setattr(copying, "BLOCK_BYTES", 600)
    # Before anndata 0.14, a setting had to agree with the group's version.
    setting = {"zarr_write_format": version} if "zarr_write_format" in dir(anndata.settings) else {}
    with (
        warnings.catch_warnings(action="ignore"),
        anndata.settings.override(allow_write_nullable_strings=True, **setting),
    ):
        anndata.io.write_elem(zarr.open_group("in.zarr", zarr_format=version), "/", example(form))
    store, data = source_of("in.zarr"), read("in.zarr")
    np.testing.assert_array_equal(compared(store.table), dense(data.X))
    assert_rows(rewritten([Rows(store, ROWS, rest=True)], "out.zarr")[0], data, REST)
    assert Path("out.zarr", "zarr.json" if version == 3 else ".zgroup").exists()
    assert_rows(rewritten([Rows(store, ROWS)])[0], data, ROWS)
    back, _ = rewritten([Rows(source_of("out.h5ad"), np.arange(2))], "out.zarr")
    assert_rows(back, data, ROWS[:2])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("limit", ["STREAMED_FROM_ROWS", "STREAMED_FROM_BYTES", None])
def test_what_is_compared_however_it_is_read(monkeypatch, tiny_slabs, form, limit):
    if limit:
        monkeypatch.setattr(reader, limit, 10)
    monkeypatch.setattr(AnnDataFile, "partition_rows", 25)
    data = example(form)
    saved(data, "in.h5ad")
    for reading, matrix in (
        ({}, data.X),
        ({"layer": "twice"}, data.layers["twice"]),
        ({"use_rep": "X_pca"}, data.obsm["X_pca"]),
    ):
        source = source_of("in.h5ad", **reading).table
        assert source.streamed == (limit == "STREAMED_FROM_ROWS")
        parts = pickle.loads(pickle.dumps(source.partitions())) if source.streamed else [source]
        batches = [batch for part in parts for batch in part.batches(range(len(source.names)))]
        np.testing.assert_array_equal(np.vstack([*map(compared, batches)]), dense(matrix))
        assert [t.as_py() for b in batches for t in b.annotations.labels(1)] == [*data.obs["type"]]
        np.testing.assert_array_equal(compared(source), dense(matrix))
        np.testing.assert_array_equal(compared(source.subset(ROWS)), dense(matrix)[ROWS])


def test_scanpys_example_in_the_old_layout(real_data):
    path = real_data / "files" / "pbmc68k_reduced.h5ad"
    full, rows = read(path), np.arange(0, 700, 3)
    out, _ = rewritten([Rows(source_of(path), rows)])
    pd.testing.assert_frame_equal(out.obs, full.obs.iloc[rows])
    np.testing.assert_array_equal(out.X, full.X[rows])
    assert (full.raw.X[rows] != out.raw.X).nnz == 0
    assert (set(out.uns), set(out.obsp)) == (set(full.uns), set(full.obsp))
    assert list(out.uns["louvain_colors"]) == list(full.uns["louvain_colors"])[:11]


def test_nothing_tells_of_the_rows_that_are_gone():
    data = example()
    donors = [f"Donor{i:02}" for i in range(N)]
    data.obs["donor"] = pd.Categorical(donors)
    data.obs["ranked"] = pd.Categorical(donors, ordered=True)
    data.obs["stage"] = pd.Categorical(["I"] * N, ["0", "I", "II"], ordered=True)
    data.obsm["clinic"] = data.obs[["donor"]]
    data.uns |= {
        "donor_colors": np.array([f"#{i:06}" for i in range(N)]),
        "qc": {"table": data.obs[["note"]], "scores": np.arange(N), "cut": 0.5},
        "by_cell": dict.fromkeys(data.obs_names, 1),
        "doublets": np.array(["c7", "c8"]),
        "dendrogram": {"order": np.array(donors[:9])},
        "markers": np.zeros(3, [("Donor07", "f4"), ("Donor01", "f4")]),
        "iroot": 40,
        "xroot": data.X[40],
    }
    out, said = rewritten([Rows(saved(data, "in.h5ad"), ROWS)])
    kept = [donors[i] for i in ROWS]
    for column in (out.obs["donor"], out.obs["ranked"], out.obsm["clinic"]["donor"]):
        assert column.tolist() == column.cat.categories.tolist() == kept
    assert out.obs["stage"].cat.categories.tolist() == ["0", "I", "II"]
    assert out.uns.pop("donor_colors").tolist() == [f"#{i:06}" for i in ROWS]
    assert out.uns.pop("type_colors").tolist() == ["T hue"]
    assert out.uns == {"qc": {"cut": 0.5}, "run": data.uns["run"]}
    assert all(f"'uns/{key}'" in said for key in ("iroot", "qc/table", "doublets", "by_cell"))
    written = Path("out.h5ad").read_bytes()
    assert [name for name in donors if name.encode() in written] == kept
    table = source_of("in.h5ad").take(ROWS).to_pandas()
    assert table["donor"].cat.categories.tolist() == table["ranked"].cat.categories.tolist() == kept


@pytest.mark.parametrize(
    ("dtype", "encoding"), [(object, "string-array"), ("string", "nullable-string-array")]
)
def test_text_keeps_its_encoding(dtype, encoding):
    data = example()
    data.obs["note"] = data.obs["note"].astype(dtype)
    rewritten([Rows(saved(data, "in.h5ad"), ROWS)])
    with h5py.File("in.h5ad") as before, h5py.File("out.h5ad") as after:
        assert after["obs/note"].attrs["encoding-type"] == encoding
        for key in ("obs/_index", "var/_index", "var/upper", "raw/var/_index"):
            assert dict(after[key].attrs) == dict(before[key].attrs)


@pytest.mark.parametrize("is_old", [False, True])
def test_seuratdisks_index_of_raw(is_old):
    saved(example(), "in.h5ad").close()
    with h5py.File("in.h5ad", "r+") as file:
        file["raw/var"].attrs["column-order"] = ["_index", "upper"]
        if is_old:
            del file.attrs["encoding-type"]
    out, _ = rewritten([Rows(source_of("in.h5ad"), ROWS)])
    assert (list(out.raw.var_names), list(out.raw.var)) == (list("abcd"), ["upper"])
    out.write_h5ad("again.h5ad")


@pytest.mark.parametrize("form", FORMS)
def test_pooling(tiny_slabs, form):
    one, two = example(sparse.csr_matrix), example(form, 1, ("T", "B", "rare"), "dcba")
    two.obs["note"], two.obs["age"] = two.obs["note"].astype("category"), 3
    two.obsm["X_umap"] = np.zeros((N, 2))
    sources = saved(one, "one.h5ad"), saved(two, "two.h5ad")
    out, said = rewritten(
        [
            Rows(source, rows, added={"file": source.path.name, "a/b": dose, "weight": rows / 2})
            for source, rows, dose in zip(sources, (ROWS, REST), ("high", None), strict=True)
        ]
    )
    with warnings.catch_warnings(action="ignore"):
        both = anndata.concat([one[ROWS], two[REST]], pairwise=True, merge="same")
    assert sparse.issparse(out.X)
    for part in (lambda d: d.X, lambda d: d.raw.X, lambda d: d.obsp["near"]):
        np.testing.assert_array_equal(dense(part(out)), dense(part(both)))
    assert all(out.obs[name].tolist() == both.obs[name].tolist() for name in both.obs)
    assert out.var.to_dict() == both.var.to_dict()
    assert [*out.obs_names] == [f"c{i}-1" for i in ROWS] + [f"c{i}-2" for i in REST]
    assert out.obs["file"].tolist() == ["one.h5ad"] * 5 + ["two.h5ad"] * 55
    assert out.obs["a_b"].isna().tolist() == [False] * 5 + [True] * 55
    assert out.obs["weight"].tolist() == [*ROWS / 2, *REST / 2]
    assert [*out.uns["type_colors"]] == [f"{c} hue" for c in out.obs["type"].cat.categories]
    assert out.uns["run"] == {"by": "me", "k": 15}
    assert "differ in them: 'obsm/X_umap', 'uns/run/seed'." in said


def test_pooled_names_that_differ_stay_and_genes_that_differ_are_refused():
    first = Rows(saved(example(), "one.h5ad"), ROWS[:1])
    out, _ = rewritten([first, Rows(saved(example(prefix="d"), "two.h5ad"), ROWS[:1])])
    assert [*out.obs_names] == ["c1", "d1"]
    with pytest.raises(ValueError, match=r"differ in their variables \('d', 'e'\)"):
        rewritten([first, Rows(saved(example(genes="abce"), "three.h5ad"), ROWS)])


def test_to_a_table_in_pieces_and_back(tiny_slabs):
    data = example(sparse.csr_matrix)
    formats.write([Rows(saved(data, "in.h5ad"), ROWS, rest=True)], Path("a.parquet"))
    assert pd.read_parquet("a.parquet").columns.tolist() == ["", *data.obs, *"abcd"]
    table = formats.open_file(Path("a.parquet"), ReadOptions())
    write(Export([Rows(table, np.arange(55))] * 2, ["depth", "age"]), Path("b.h5ad"))
    back = read("b.h5ad")[55:]
    assert [*back.obs_names] == [f"c{i}-2" for i in REST]
    assert all(back.obs[n].tolist() == data.obs[n].iloc[REST].tolist() for n in ["type", "depth"])
    np.testing.assert_array_equal(back.X, dense(data.X)[REST])


def test_an_export_whose_later_rows_change_a_type():
    tables = [
        pa.table({"n": [n], "v": [[1.0, 2]], "w": [w], "../x": [text]})
        for n, w, text in ((1, [1], "b"), (None, [1, 2], "a"), (3, [1], None))
    ]
    write(Export([Rows(Reader.of(table), np.arange(1)) for table in tables]), Path("a.zarr"))
    out = read("a.zarr")
    np.testing.assert_array_equal(out.X, [[1], [np.nan], [3]])
    assert (out.obsm["v"].tolist(), list(out.obs)) == ([[1, 2]] * 3, ["w", "_x"])
    assert out.obs["_x"].cat.codes.tolist() == [1, 0, -1]


@pytest.mark.parametrize(
    ("kind", "cells", "dtype"),
    [("int16", [[1, 2], None], "f8"), ("float32", [None, [1, 2]], "f4"), ("int8", [[1, 2]], "i1")],
)
def test_an_embeddings_type_is_not_that_of_its_first_batch(kind, cells, dtype):
    lists = pa.array(cells, pa.list_(pa.type_for_alias(kind)))
    files = [Reader.of(pa.table({"v": lists[i : i + 1]})) for i in range(len(cells))]
    parts = [Rows(files[0], np.arange(0)), *(Rows(file, np.arange(1)) for file in files)]
    for name in ("a.h5ad", "a.npy"):
        formats.write(parts, Path(name))
    expected = np.array([cell or [np.nan] * 2 for cell in cells], dtype)
    for written in (read("a.h5ad").obsm["v"], np.load("a.npy")):
        np.testing.assert_array_equal(written, expected, strict=True)


def test_lists_that_are_all_empty_are_no_embedding():
    lists = pa.array([[], []], pa.list_(pa.float32()))
    formats.write_table(pa.table({"x": [0.5, 1.5], "v": lists}), Path("a.h5ad"))
    out = read("a.h5ad")
    assert (out.obs["v"].tolist(), [*out.obsm]) == (["[]", "[]"], [])


def test_pooled_categories_may_outgrow_each_files_codes():
    for name in "ab":
        obs = pd.DataFrame({"donor": pd.Categorical([f"{name}{i}" for i in range(100)])})
        data = anndata.AnnData(np.arange(100.0)[:, None] % 7, obs.rename(str))
        data.write_h5ad(f"{name}.h5ad")
    sample(["a.h5ad", "b.h5ad"], "out.parquet", 180)
    assert pd.read_parquet("out.parquet")["donor"].nunique() == 180


def test_fcs_events_get_markers_and_their_matrix():
    def exported(*spills, **reading):
        words = [{"SPILL": spill, "$P2S": "live/dead", "$CYT": "Aria"} for spill in spills]
        files = [
            source_of(build(Path(f"{k}.fcs"), words=w), **reading) for k, w in enumerate(words)
        ]
        formats.write([Rows(f, ROWS[:3], added={"file": f.path.name}) for f in files], out)
        return read(out)

    out, spill = Path("a.h5ad"), "2,CD8,CD4,1,0.2,0.1,1"
    data = exported(spill, spill)
    assert [*data.var_names] == ["FSC-A", "live_dead", "CD8"]
    assert data.var.to_dict("list") == {
        "n": [1, 2, 3],
        "channel": ["FSC-A", "CD4", "CD8"],
        "marker": ["", "live/dead", ""],
    }
    np.testing.assert_array_equal(data.X[3:], VALUES[ROWS[:3]])
    assert (data.uns["meta"]["cyt"], data.obs["file"].iloc[3]) == ("Aria", "1.fcs")
    assert data.uns["meta"]["spill"].to_dict("index") == {
        "live_dead": {"live_dead": 1, "CD8": 0.1},
        "CD8": {"live_dead": 0.2, "CD8": 1},
    }
    data = exported(spill, "2,CD8,CD4,1,0.3,0.1,1")
    assert "spill" not in data.uns["meta"]
    assert data.uns["spill"]["1.fcs"].loc["CD8", "live_dead"] == 0.3
    data = exported(spill, transform=True, compensate=True)
    assert data.uns == {"meta": {"cyt": "Aria"}}
    np.testing.assert_array_equal(data.X, compared(source_of("0.fcs").table)[ROWS[:3]])
    assert source_of(out).aliases == {"CD4": "live_dead"}


@pytest.mark.parametrize("name", ["a.h5ad", "a.zarr", "a.npy"])
@pytest.mark.parametrize("beside", [{"x": [0.5, 1.5, 2.5]}, {}])
@pytest.mark.parametrize("last", [7, None])
def test_long_integers_are_exact_or_refused(name, beside, last):
    times = [1_700_000_000_000_000_001, 1_700_000_000_000_000_003, last]
    pq.write_table(pa.table({"ns": times, **beside}), "in.parquet")
    if beside or last is None:
        with pytest.raises(ValueError, match=r"'ns' has whole numbers such as 17\d+1,"):
            sample("in.parquet", name, 3)
        assert not Path(name).exists()
    else:
        sample("in.parquet", name, 3)
        assert (np.load(name) if name == "a.npy" else read(name).X).ravel().tolist() == times


def test_long_integers_with_gaps_are_exact_in_obs():
    keys = [1_700_000_000_000_000_001, None, 1_700_000_000_000_000_003]
    table = pa.table({"key": keys, "x": [0.5, 1.5, 2.5]})
    write(Export([Rows(Reader.of(table), np.arange(3))], ["key"]), Path("a.h5ad"))
    assert read("a.h5ad").obs["key"].tolist() == [keys[0], pd.NA, keys[2]]


@pytest.mark.filterwarnings("ignore:.*infer_string")
def test_text_keeps_its_type_under_the_string_type_of_pandas_3():
    with pd.option_context("future.infer_string", True):
        data = example()
        data.obs["note"] = data.obs["note"].astype("str")
        out, _ = rewritten([Rows(saved(data, "in.h5ad"), ROWS)])
        before = read("in.h5ad")
    pd.testing.assert_series_equal(out.obs["note"], before.obs["note"].iloc[ROWS])
    pd.testing.assert_frame_equal(out.var, before.var)


def test_zstd_is_read_with_hdf5plugin_and_named_without_it(monkeypatch):
    plugin = pytest.importorskip("hdf5plugin")
    saved(example(sparse.csr_matrix), "in.h5ad", compression=plugin.FILTERS["zstd"]).close()
    command = ["sample", "in.h5ad", "-o", "out.h5ad", "--size", "60", "--trials", "1"]
    subprocess.run([sys.executable, "-m", "opdis_gpu", *command], check=True, capture_output=True)
    assert_rows(read("out.h5ad"), read("in.h5ad"), np.arange(N))
    monkeypatch.setitem(sys.modules, "hdf5plugin", None)
    with pytest.raises(ValueError, match="pip install hdf5plugin"):
        source_of("in.h5ad")


def test_a_layout_is_read_once_anndata_knows_it(monkeypatch):
    """In anndata 0.14, a mapping may number its entries and list their keys apart."""
    from anndata._io.specs import _REGISTRY, IOSpec

    data = example(sparse.csr_matrix)
    saved(data, "in.h5ad").close()
    before = read("in.h5ad")
    with h5py.File("in.h5ad", "r+") as file:
        for group in map(file.get, ["layers", "obsm", "obsp", "uns", "raw/varm"]):
            for k, key in enumerate(keys := [*group]):
                group.move(key, f"item_{k}")
            anndata.io.write_elem(group, "keys", np.array(keys, object))
            group.attrs["encoding-version"] = "9.2.0"
    with pytest.raises(ValueError, match=r"newer layout.*update your installation of anndata"):
        source_of("in.h5ad")

    def read_mapping(group, *, _reader):
        keys = enumerate(_reader.read_elem(group["keys"]))
        return {key: _reader.read_elem(group[f"item_{k}"]) for k, key in keys}

    monkeypatch.setattr(_REGISTRY, "read", dict(_REGISTRY.read))
    _REGISTRY.register_read(h5py.Group, IOSpec("dict", "9.2.0"))(read_mapping)
    source = source_of("in.h5ad", use_rep="X_pca")
    assert isinstance(source.slots["obsm"]["X_pca"], h5py.Dataset)
    assert_rows(rewritten([Rows(source, ROWS)])[0], before, ROWS)


@pytest.mark.parametrize("first", ["in.csv", "in.h5ad"])
def test_columns_that_cannot_name_a_folder(monkeypatch, first):
    cells = {"Responder?": "yes", "Type": "T", "type": "t", "aux": "a", "n.": "b"}
    pd.DataFrame({"x": np.arange(N) % 7} | cells).to_csv("in.csv", index=False)
    sample("in.csv", "in.h5ad", N)
    assert [*read("in.h5ad").obs] == [*cells]
    if sys.platform != "win32":
        assert "as the format requires: 'type'." in said(sample(first, "a.zarr"))
        monkeypatch.setattr(stores, "NOT_IN_ZARR", stores.NOT_IN_WINDOWS + stores.NOT_IN_ZARR)
    assert "requires: 'Responder?', 'type', 'aux', 'n.'." in said(sample(first, "b.zarr"))
    renamed = dict(
        zip(["Responder_", "Type", "type (2)", "_aux", "n_"], cells.values(), strict=True)
    )
    assert read("b.zarr").obs.iloc[0].to_dict() == renamed


def test_unusual_entries_are_kept():
    data = example(sparse.csc_matrix)
    data.obsm["tiles"] = np.arange(N * 4).reshape(N, 2, 2)
    data.obsm["words"] = np.array([[f"w{i}", "v"] for i in range(N)], object)
    data.obsm["scores"] = data.obs[["depth", "age"]]
    data.varm["loadings"], data.varp["links"] = np.eye(4), sparse.csr_matrix(np.eye(4))
    data.obs.index.name = "barcode"
    data.obs["barcode"] = data.obs.index
    data.uns["nothing"] = None
    saved(data, "a.h5ad").close()
    shutil.copy("a.h5ad", "b.h5ad")
    for inputs in (["a.h5ad"], ["a.h5ad", "b.h5ad"]):
        result = sample(inputs, "out.zarr", use_rep="scores")
        rows, out = np.concatenate([*result.indices.values()]), read("out.zarr")
        for key in ("tiles", "words"):
            np.testing.assert_array_equal(out.obsm[key], data.obsm[key][rows])
        assert out.obsm["scores"]["depth"].tolist() == data.obs["depth"].iloc[rows].tolist()
        assert out.obs["barcode"].tolist() == out.obs_names.tolist()
        np.testing.assert_array_equal(out.varm["loadings"], dense(out.varp["links"]))
        assert "nothing" in out.uns
        assert "Left out" not in said(result)
    rows = chosen(sample("a.h5ad", "out.parquet", use_rep="scores"))
    assert pd.read_parquet("out.parquet")["depth (2)"].tolist() == [*data.obs["depth"].iloc[rows]]


@pytest.mark.filterwarnings("ignore:.* names are not unique")
@pytest.mark.parametrize("n_files", [1, 2])
def test_repeated_names_and_no_x(n_files):
    obs = pd.DataFrame({"type": pd.Categorical(["B", "T"] * 30), "note": "n"}, ["c"] * N)
    data = anndata.AnnData(obs=obs, var=pd.DataFrame({"k": [1, 2]}, ["g", "g"]))
    data.obsm["X_pca"] = np.random.default_rng(0).normal(size=(N, 2))
    data.uns["type_colors"] = {"B": "red", "T": "blue"}
    inputs = ["a.h5ad", "b.h5ad"][:n_files]
    for name in inputs:
        data.write_h5ad(name, convert_strings_to_categoricals=False)
    sample(inputs, "out.h5ad", use_rep="X_pca", classes="type", removed="rest.parquet")
    out, rest = read("out.h5ad"), pd.read_parquet("rest.parquet")
    assert (out.X, out.uns, len(out) + len(rest)) == (None, data.uns, N * n_files)
    pd.testing.assert_frame_equal(out.var, data.var)
    assert {*rest["type"], *rest["note"]} == {"B", "T", "n"}


def test_mistakes():
    saved(example(sparse.csr_matrix), "in.h5ad").close()
    for reading, message in (
        ({"use_rep": "pca"}, "Did you mean 'X_pca'"),
        ({"layer": "twic"}, "Did you mean 'twice'"),
        ({"layer": "twice", "use_rep": "X_pca"}, "not both"),
    ):
        with pytest.raises(ValueError, match=message):
            source_of("in.h5ad", **reading)
    with h5py.File("in.h5ad", "r+") as file:
        file["X/indices"][0] = 10**6
    with pytest.raises(ValueError, match=r"ind.* must be < 4"):
        (source := source_of("in.h5ad")).table.numbers(0)
    source.close()
    with h5py.File("in.h5ad", "r+") as file:
        file["layers/twice"].attrs["shape"] = [59, 4]
    Path("text.h5ad").write_text("x\n1\n")
    Path("empty.zarr").mkdir()
    for name, message in (
        ("in.h5ad", r"damaged.*layers.*\(59, 4\)"),
        ("text.h5ad", "does not open as an HDF5 file"),
        ("empty.zarr", "no Zarr store"),
    ):
        with pytest.raises(ValueError, match=message):
            source_of(name)
