import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from opdis_gpu._files.comparing import compare_files
from opdis_gpu._io.inputs import Selection
from opdis_gpu._io.source import Reading

from .files import chosen, expected, said, sample, saved

pytestmark = pytest.mark.usefixtures("here")


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def read(path):
    with warnings.catch_warnings(action="ignore"):
        return anndata.read_h5ad(path)


def written(name, form=np.asarray, seed=0, types=("B", "T", "rare"), genes="abcd"):
    rng = np.random.default_rng(seed)
    x = rng.poisson(2, (60, 4)).astype(np.float32)
    kinds = pd.Categorical(["B", "T", "T"] * 20, types)
    obs = pd.DataFrame({"type": kinds, "note": ["p", "q"] * 30}, [f"c{i}" for i in range(60)])
    data = anndata.AnnData(form(x), obs, pd.DataFrame(index=list(genes)), layers={"twice": 2 * x})
    data.obsm["X_pca"], data.obsp["near"] = rng.normal(size=(60, 3)), sparse.eye(60, format="csr")
    data.uns["type_colors"], data.raw = np.array(["red", "green", "blue"]), data.copy()
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad(name, compression="gzip", convert_strings_to_categoricals=False)
    return data


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize("use_rep", [None, "X_pca"])
def test_every_slot_is_kept(form, use_rep):
    data = written("in.h5ad", form)
    result = sample("in.h5ad", "a.h5ad", classes="type", use_rep=use_rep, removed="b.h5ad")
    rows, values = chosen(result), data.obsm[use_rep] if use_rep else dense(data.X)
    assert rows == expected(values, classes=data.obs["type"])
    assert "graphs in obsp ('near') have lost" in said(result)
    for name, kept in (("a.h5ad", rows), ("b.h5ad", np.delete(np.arange(60), rows))):
        out = read(name)
        assert type(out.X) is type(data.X)
        pd.testing.assert_frame_equal(out.obs, read("in.h5ad").obs.iloc[kept])
        assert out.uns["type_colors"].tolist() == ["red", "green", "blue"]
        for part in (
            lambda d: d.X,
            lambda d: d.raw.X,
            lambda d: d.layers["twice"],
            lambda d: d.obsm["X_pca"],
        ):
            np.testing.assert_array_equal(dense(part(out)), dense(part(data))[kept])


def test_scanpys_example(real_data):
    path = real_data / "files" / "pbmc68k_reduced.h5ad"
    result = sample(path, "a.h5ad", 30, classes="bulk_labels", use_rep="X_pca", n_trials=3)
    full, out, rows = read(path), read("a.h5ad"), chosen(result)
    pd.testing.assert_frame_equal(out.obs, full.obs.iloc[rows], check_categorical=False)
    np.testing.assert_array_equal(out.X, full.X[rows])
    assert (full.raw.X[rows] != out.raw.X).nnz == 0
    assert (set(out.uns), set(out.obsp)) == (set(full.uns), set(full.obsp))
    assert list(out.uns["louvain_colors"]) == list(full.uns["louvain_colors"])


def test_pooling_matches_genes_by_name_and_drops_colours_that_would_be_wrong():
    one = written("one.h5ad", sparse.csr_matrix)
    two = written("two.h5ad", sparse.csr_matrix, 1, ("T", "B", "rare"), "dcba")
    result = sample(["one.h5ad", "two.h5ad"], "a.h5ad", 24, classes="type")
    first, second = result.indices.values()
    x = np.vstack([dense(one.X), dense(two.X)[:, ::-1]])
    rows = [*first, *(second + 60)]
    labels = [f"{i // 60}{kind}" for i, kind in enumerate([*one.obs["type"]] * 2)]
    assert rows == expected(x, 24, classes=labels)
    np.testing.assert_array_equal(dense(read("a.h5ad").X), x[rows])
    assert "type_colors" not in read("a.h5ad").uns
    assert "uns/type_colors" in said(result)
    written("two.h5ad", genes="abce")
    with pytest.raises(ValueError, match=r"only two\.h5ad has 'e'"):
        sample(["one.h5ad", "two.h5ad"], "a.h5ad")


def test_to_a_table_and_back(here):
    data = written("in.h5ad", sparse.csr_matrix)
    rows = chosen(sample("in.h5ad", "a.csv", 30, columns="a,b"))
    assert rows == expected(dense(data.X)[:, :2], 30)
    table = pd.read_csv("a.csv", index_col=0)
    assert table.columns.tolist() == ["type", "note", *"abcd"]
    sample("a.csv", "b.h5ad", 30)
    back = read("b.h5ad")
    assert back.obs.to_dict() == data.obs.iloc[rows].to_dict()
    np.testing.assert_array_equal(back.X, dense(data.X)[rows])
    selection = Selection(Reading(), "type", None, None)
    results = [
        compare_files(here / "in.h5ad", here / name, None, selection, None, False)[0]
        for name in ("a.csv", "b.h5ad")
    ]
    assert results[0].facts() == results[1].facts()
    assert sum(count.sampled for count in results[0].classes) == 30


def test_mistakes():
    written("in.h5ad")
    with pytest.raises(ValueError, match="Did you mean 'X_pca'"):
        sample("in.h5ad", "a.h5ad", use_rep="pca")
    with pytest.raises(ValueError, match="Did you mean 'type'"):
        sample("in.h5ad", "a.h5ad", classes="typ")
    with pytest.raises(ValueError, match="does not open as an HDF5 file"):
        sample(saved("bad.h5ad", "x\n1\n"), "a.h5ad")


@pytest.mark.parametrize("output", ["a.h5ad", "a.parquet"])
def test_categories_do_not_name_the_rows_that_are_gone(output):
    data = written("in.h5ad")
    data.obs["donor"] = pd.Categorical([f"P{i:03}" for i in range(60)])
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad("in.h5ad")
    rows = chosen(sample("in.h5ad", output))
    obs = read(output).obs if output == "a.h5ad" else pd.read_parquet(output)
    assert obs["donor"].cat.categories.tolist() == [f"P{i:03}" for i in rows]


def test_npy_gets_the_matrix_alone():
    data = written("in.h5ad")
    data.obs["depth"] = np.arange(60.0)
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad("in.h5ad")
    rows = chosen(sample("in.h5ad", "a.npy"))
    np.testing.assert_array_equal(np.load("a.npy"), data.X[rows])
