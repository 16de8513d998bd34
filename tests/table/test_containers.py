import pickle
import subprocess
import sys
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import anndata
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import opdis_gpu as og
from opdis_gpu._table import Kind, as_table, choose, matrices
from opdis_gpu._table.classes import classes_in
from opdis_gpu._table.kinds import as_series
from tests.optional import needs_polars, pl

N = 60
RNG = np.random.default_rng(0)
# Whole numbers below 256, which every float type holds exactly. Wide enough to be read in blocks.
X = (RNG.integers(1, 200, (N, 70)) * (RNG.random((N, 70)) < 0.5)).astype(np.float32)
GENES = [f"g{j}" for j in range(X.shape[1])]
KINDS = RNG.choice(["T", "B", "NK"], N)


def sample(data, **options):
    return og.downsample(data, 12, n_trials=20, rng=1, **options)


def torch_tensor(x, **options):
    return pytest.importorskip("torch").tensor(x, **options)


def jax_array(x, dtype=None):
    return pytest.importorskip("jax.numpy").asarray(x, dtype)


def matrix(x):
    return x.view(np.matrix)


def dense(rows):
    if sparse.issparse(rows):
        return rows.toarray()
    if isinstance(rows, pa.Table | pa.RecordBatch):
        return rows.to_pandas().to_numpy()
    if isinstance(rows, np.ndarray) and rows.dtype.names:
        return np.array(rows.tolist())
    return np.array(rows.tolist() if hasattr(rows, "tolist") else rows.to_numpy())


CONTAINERS = {
    "rows": np.array,
    "columns": np.asfortranarray,
    "big-endian": lambda x: x.astype(">f4"),
    "half": lambda x: x.astype(np.float16),
    "objects": lambda x: x.astype(object),
    "matrix": matrix,
    "masked": np.ma.array,
    "records": lambda x: np.rec.fromarrays(x.T, names=GENES),
    "pandas": lambda x: pd.DataFrame(x, columns=GENES),
    "pandas sparse": lambda x: pd.DataFrame(x).astype(pd.SparseDtype("float32", 0)),
    "polars": lambda x: pl.DataFrame(x, schema=GENES),
    "arrow": lambda x: pa.table(list(x.T), names=GENES),
    "arrow batch": lambda x: pa.record_batch(list(x.T), names=GENES),
    "csr": sparse.csr_matrix,
    "csr array": sparse.csr_array,
    "csc": sparse.csc_array,
    "coo": sparse.coo_matrix,
    "lil": sparse.lil_array,
    "dok": sparse.dok_array,
    "bsr": sparse.bsr_array,
    "torch": lambda x: torch_tensor(x, requires_grad=True),
    "torch bfloat16": lambda x: torch_tensor(x).bfloat16(),
    "jax": jax_array,
    "jax bfloat16": lambda x: jax_array(x, "bfloat16"),
}


@pytest.fixture(params=CONTAINERS)
def contained(request):
    return CONTAINERS[request.param](X)


@pytest.fixture
def small_blocks(monkeypatch):
    for name in "CACHE_BYTES", "SLAB_BYTES", "BLOCK_BYTES":
        monkeypatch.setattr(matrices, name, 2000)


def test_every_container_gives_the_same_rows_and_comes_back(contained, small_blocks):
    result, expected = sample(contained, classes=KINDS), sample(X.astype(float), classes=KINDS)
    assert_array_equal(result.indices, expected.indices)
    assert_array_equal(result.distances, expected.distances)
    for part, rows in (result.reduced, result.mask), (result.removed, ~result.mask):
        assert type(part) is type(contained)
        assert getattr(part, "dtype", None) == getattr(contained, "dtype", None)
        assert_array_equal(dense(part), X[rows])


def test_tables_survive_pickling(contained):
    table = as_table(contained)
    table.numbers(0)
    copy = pickle.loads(pickle.dumps(table))
    assert copy.numbers(5).tolist() == X[:, 5].tolist()
    assert as_series(copy.labels(3)).tolist() == X[:, 3].tolist()
    assert_array_equal(dense(copy.take(np.array([2, 7]))), X[[2, 7]])


@pytest.mark.parametrize("make", [pd.Series, pl.Series, pa.array, lambda x: pa.chunked_array([x])])
def test_a_single_column_comes_back(make):
    column = make(X[:, 0].copy())
    result = sample(column)
    assert type(result.reduced) is type(result.removed) is type(column)
    assert_array_equal(result.reduced.to_numpy(), sample(X[:, 0]).reduced)


VALUES = [None if i % 7 == 0 else int(v) for i, v in enumerate(X[:, 0])]
FLAGS = [None if v is None else v > 50 for v in VALUES]
DECIMALS = [None if v is None else Decimal(v) / 4 for v in VALUES]
HUGE = [None if v is None else v << 55 for v in VALUES]


@pytest.mark.parametrize(
    ("make", "values"),
    [
        (list, VALUES),
        (lambda v: np.ma.masked_equal([-1 if x is None else x for x in v], -1), VALUES),
        (lambda v: pd.Series(v, dtype="Int16"), VALUES),
        (lambda v: pd.Series(v, dtype="Float32"), VALUES),
        (lambda v: pd.Series(v, dtype="int64[pyarrow]"), HUGE),
        (lambda v: pd.Series(v, dtype="Int16").astype(object), VALUES),
        (lambda v: pd.Series(v, dtype="boolean"), FLAGS),
        (lambda v: pd.Series(v, dtype="bool[pyarrow]"), FLAGS),
        (pd.Series, FLAGS),
        (pd.Series, DECIMALS),
        (lambda v: pd.Series(v, dtype=pd.ArrowDtype(pa.decimal128(9, 2))), DECIMALS),
        (lambda v: pl.Series(v, dtype=pl.Int128), HUGE),
        (lambda v: pa.array(v).cast(pa.float32()).cast(pa.float16()), VALUES),
        *((make, v) for make in (pl.Series, pa.array) for v in (VALUES, FLAGS, DECIMALS, HUGE)),
    ],
)
def test_nulls_are_missing(make, values):
    table = as_table(make(values))
    assert table.kind(0) is Kind.NUMBER
    assert_array_equal(table.numbers(0), [np.nan if v is None else float(v) for v in values])


def test_masks_are_kept():
    data = np.ma.masked_equal(X, 0)
    result = sample(data)
    assert_array_equal(result.indices, sample(np.where(X == 0, np.nan, X)).indices)
    assert_array_equal(result.reduced.mask, data.mask[result.indices])


@pytest.fixture
def mixed():
    return pd.DataFrame(
        {
            "a": X[:, 0],
            "b": pd.array(VALUES, "Int16"),
            "kind": pd.Categorical(KINDS, ["NK", "unused", "T", "B"], ordered=True),
            "coded": pd.Categorical(X[:, 1]),
            "id": [f"{i:05}" for i in range(N)],
            "day": pd.date_range("2020", periods=N, tz="UTC"),
        },
        index=pd.Index([f"r{i // 2}" for i in range(N)], name="repeated"),
    )


def test_pandas_keeps_its_index_and_types(mixed):
    result = sample(mixed, classes="kind")
    assert result.columns == ("a", "b", "coded", "day")
    assert result.skipped == {"id": "identifier"}
    pd.testing.assert_frame_equal(result.reduced, mixed[result.mask])
    pd.testing.assert_frame_equal(result.removed, mixed[~result.mask])


@pytest.mark.filterwarnings("ignore:Series.values returning")  # in older PyArrow's from_pandas
def test_polars_and_arrow_keep_their_schemas(mixed):
    expected = sample(mixed, classes="kind", exclude="coded")
    arrow = pa.Table.from_pandas(mixed.drop(columns="coded"), preserve_index=False)
    arrow = pa.concat_tables([arrow[:25], arrow[25:]]).replace_schema_metadata({"lab": "7"})
    result = sample(arrow, classes="kind")
    assert result.classes == expected.classes
    assert result.reduced.equals(arrow.take(expected.indices), check_metadata=True)
    frame = pl.from_arrow(arrow).with_columns(pl.col("kind").cast(pl.Enum(["B", "NK", "T", "x"])))
    result = sample(frame, classes="kind")
    assert result.classes == expected.classes
    pl.testing.assert_frame_equal(result.reduced, frame[expected.indices])
    pl.testing.assert_frame_equal(result.removed, frame.filter(~expected.mask))


LABELS = [None if i % 9 == 0 else str(kind) for i, kind in enumerate(KINDS)]
CODES = [{"T": 2**60, "B": 2**60 + 1, "NK": 3}.get(label) for label in LABELS]


@pytest.mark.parametrize(
    ("make", "labels"),
    [
        (pd.Categorical, LABELS),
        (lambda v: pd.Series(v, dtype="category", index=range(N, 0, -1)), LABELS),
        (lambda v: pd.array(v, "Int64"), CODES),
        (lambda v: pl.Series(v, dtype=pl.Categorical), LABELS),
        (lambda v: pa.array(v).dictionary_encode(), LABELS),
        (lambda v: pa.chunked_array([v[:9], v[9:]]), LABELS),
        *((make, v) for make in (pl.Series, pa.array) for v in (LABELS, CODES)),
        (torch_tensor, [i % 3 for i in range(N)]),
        (jax_array, [i % 3 for i in range(N)]),
    ],
)
def test_classes_in_any_container(make, labels):
    result = sample(X[:, :3], classes=make(labels))
    found = [(c.label, c.rows) for c in result.classes]
    assert found == [(label, labels.count(label)) for label in dict.fromkeys(labels)]
    names = [str(label) for label in labels]
    assert_array_equal(result.indices, sample(X[:, :3], classes=names).indices)


def test_a_named_class_column_keeps_large_integers_beside_nulls():
    result = sample(pl.DataFrame({"x": X[:, 0], "code": CODES}), classes="code")
    assert [c.label for c in result.classes] == list(dict.fromkeys(CODES))


def test_columns_may_be_a_mask():
    wanted = np.arange(70) % 9 == 4
    assert sample(X, columns=wanted).columns == tuple(np.flatnonzero(wanted))
    with pytest.raises(ValueError, match="2 booleans, but the data have 70 columns"):
        sample(X, columns=[True, False])


def test_sparse_entries_that_repeat_are_summed_in_a_copy():
    data = sparse.csr_array(([1.0, 2.0, 4.0, 8.0], [1, 0, 1, 0], [0, 3, 4]), shape=(2, 2))
    table = as_table(data)
    assert [table.numbers(j).tolist() for j in (0, 1)] == [[2, 8], [5, 0]]
    assert data.indices.tolist() == [1, 0, 1, 0]


def test_a_sparse_matrix_is_never_made_dense():
    data = sparse.random_array((20_000, 500), density=0.001, format="csr", random_state=0)
    tracemalloc.start()
    table = as_table(data)
    total = sum(table.numbers(j).sum() for j in range(len(table.names)))
    table.take(np.arange(100)), table.drop(np.arange(100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == pytest.approx(data.sum())
    assert peak < 20_000 * 500 * 8 / 20


def cells(make=np.array):
    obs = pd.DataFrame(
        {"kind": pd.Categorical(KINDS, ["B", "absent", "NK", "T"]), "g0": KINDS},
        index=[f"c{i}" for i in range(N)],
    )
    return anndata.AnnData(
        make(X),
        obs=obs,
        var=pd.DataFrame({"variable": np.arange(70) % 2 == 0}, index=GENES),
        obsm={"X_pca": X[:, :3] - 5, "scores": pd.DataFrame({"s": X[:, 9]}, index=obs.index)},
        varm={"PCs": X.T[:, :3].copy()},
        obsp={"distances": sparse.csr_matrix(X[:, :N])},
        layers={"counts": make(2 * X)},
        uns={"kind_colors": np.array(["red", "green", "blue", "grey"], dtype=object)},
        raw={"X": make(X[:, :9] * 3), "var": pd.DataFrame(index=GENES[:9])},
    )


def assert_same_anndata(ours, theirs):
    pd.testing.assert_frame_equal(ours.obs, theirs.obs)
    pd.testing.assert_frame_equal(ours.var, theirs.var)
    pd.testing.assert_frame_equal(ours.raw.var, theirs.raw.var)
    np.testing.assert_equal(dict(ours.uns), dict(theirs.uns))
    pairs = [(ours.X, theirs.X), (ours.raw.X, theirs.raw.X)]
    for slot in "obsm", "varm", "obsp", "varp", "layers":
        a, b = getattr(ours, slot), getattr(theirs, slot)
        assert set(a) == set(b)
        pairs += [(a[key], b[key]) for key in a]
    for a, b in pairs:
        assert sparse.issparse(a) == sparse.issparse(b)
        assert_array_equal(dense(a), dense(b))


def rows_of(data, mask):
    with anndata.settings.override(remove_unused_categories=False):
        return data[mask].copy()


@pytest.fixture(params=[np.array, sparse.csr_matrix, sparse.csc_matrix], ids=lambda f: f.__name__)
def adata(request):
    return cells(request.param)


@pytest.fixture
def backed(adata, tmp_path):
    adata.write_h5ad(tmp_path / "cells.h5ad", compression="gzip")
    data = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    yield data
    data.file.close()


def test_anndata_keeps_every_slot(adata):
    before = adata.copy()
    result = sample(adata, classes="kind")
    assert_array_equal(result.indices, sample(X, classes=KINDS).indices)
    assert result.columns == tuple(GENES)
    assert not result.reduced.is_view
    assert result.reduced.obs["kind"].cat.categories.tolist() == ["B", "absent", "NK", "T"]
    assert result.reduced.uns["kind_colors"].tolist() == ["red", "green", "blue", "grey"]
    assert_same_anndata(result.reduced, rows_of(adata, result.mask))
    assert_same_anndata(result.removed, rows_of(adata, ~result.mask))
    assert_same_anndata(adata, before)
    assert anndata.settings.remove_unused_categories


def test_backed_anndata(adata, backed, small_blocks):
    handle = backed.X
    result = sample(backed, classes="kind")
    assert_array_equal(result.indices, sample(X, classes=KINDS).indices)
    assert not result.reduced.isbacked
    assert type(result.reduced.X) is type(adata.X)
    assert_same_anndata(result.reduced, rows_of(adata, result.mask))
    assert_array_equal(dense(handle[:2]), X[:2])  # the caller's file is still open
    assert result.removed.isbacked
    assert_same_anndata(result.removed.to_memory(), rows_of(adata, ~result.mask))


def test_views(adata, backed):
    mask = KINDS != "B"
    expected = sample(X[mask]).reduced
    for view in adata[mask], backed[mask]:
        reduced = sample(view).reduced
        assert_array_equal(dense(reduced.X), expected)
        assert_array_equal(dense(reduced.raw.X), expected[:, :9] * 3)
        assert view.is_view


def test_what_was_added_to_a_backed_anndata_in_memory_is_used(backed):
    backed.obs["added"] = np.arange(N)
    table = as_table(backed)
    assert classes_in(table, "added").labels == list(range(N))
    assert_array_equal(table.numbers(8), X[:, 8])
    assert_array_equal(dense(table.take(np.array([2, 7])).X), X[[2, 7]])


def test_repeated_obs_names_go_by_position(adata, backed):
    for data in adata, backed:
        with warnings.catch_warnings(action="ignore"):
            data.obs_names = ["same"] * N
        result = sample(data)
        assert_array_equal(dense(result.reduced.X), sample(X).reduced)
        assert result.removed.n_obs == N - 12


def test_use_rep_and_obs_columns():
    data = cells()
    table = as_table(data, "X_pca")
    assert list(table.annotations.names) == ["kind", "g0"]
    assert_array_equal([table.numbers(j) for j in range(len(table.names))], X.T[:3] - 5)
    assert as_table(data, "scores").names == ["s"]
    # A class column in obs does not hide the gene of the same name.
    assert len(choose(as_table(data, "X"), classes=["g0"]).table.names) == 70
    with pytest.raises(ValueError, match=r"no obsm key 'x_PCA'\. Did you mean 'X_pca'"):
        as_table(data, "x_PCA")
    with pytest.raises(ValueError, match=r"no obs column 'Knd'\. Did you mean 'kind'"):
        classes_in(table, "Knd")


def test_anndata_without_x(tmp_path):
    data = anndata.AnnData(obs=cells().obs, obsm={"X_pca": X})
    data.write_h5ad(tmp_path / "bare.h5ad")
    backed = anndata.read_h5ad(tmp_path / "bare.h5ad", backed="r")
    for each in data, backed:
        with pytest.raises(ValueError, match=r"has no X.*use_rep.*X_pca"):
            as_table(each)
        table = as_table(each, "X_pca")
        reduced, removed = table.take(np.arange(5)), table.drop(np.arange(5))
        assert_array_equal(reduced.obsm["X_pca"], X[:5])
        assert removed.n_obs == N - 5
    backed.file.close()


@pytest.mark.filterwarnings("ignore:Moving element", "ignore::anndata.OldFormatWarning")
def test_a_real_h5ad_file(real_data):
    path = real_data / "files" / "pbmc68k_reduced.h5ad"
    data, backed = anndata.read_h5ad(path), anndata.read_h5ad(path, backed="r")
    result = sample(backed, classes="phase", columns=data.var_names[::20])
    assert_same_anndata(result.reduced, rows_of(data, result.mask))
    backed.file.close()


def count_reads(monkeypatch, table):
    reads, inner = [], table.source.loaded if hasattr(table, "source") else table
    read = inner._read
    monkeypatch.setattr(inner, "_read", lambda columns: reads.append(columns) or read(columns))
    return reads, inner


def test_a_file_is_read_a_few_times_in_any_order_of_columns(backed, small_blocks, monkeypatch):
    table = as_table(backed)
    reads, inner = count_reads(monkeypatch, table)
    wanted = np.random.default_rng(1).permutation(70)[:32]
    columns = [pick.j for pick in choose(table, [GENES[j] for j in wanted]).table.picks]
    assert_array_equal([table.numbers(j) for j in columns], X.T[wanted])
    assert len(reads) == 4
    assert not inner._held


@pytest.mark.parametrize(("make", "passes"), [(np.array, 9), (sparse.csr_array, 1)])
def test_columns_are_read_in_blocks(make, passes, small_blocks, monkeypatch):
    table = as_table(make(X))
    reads, _ = count_reads(monkeypatch, table)
    assert_array_equal([table.numbers(j) for j in range(70)], X.T)
    assert len(reads) == passes


def test_threads_may_read_columns_in_any_order(backed, small_blocks, tmp_path):
    np.save(tmp_path / "x.npy", X)
    order = np.random.default_rng(2).integers(70, size=100).tolist()
    for data in backed, X, np.load(tmp_path / "x.npy", mmap_mode="r"), sparse.csr_array(X):
        with ThreadPoolExecutor(4) as pool:
            assert_array_equal(list(pool.map(as_table(data).numbers, order)), X.T[order])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "cells.fcs", "downsample_file"),
        (lambda: {"a": [1, 2]}, "not dict"),
        (lambda: X[None], "3 dimensions"),
        (lambda: sparse.coo_array(X[0]), "rows by columns"),
        (lambda: torch_tensor(X).to_sparse(), "sparse tensor"),
    ],
)
def test_what_cannot_be_sampled_says_why(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sample(make())


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (sparse.csr_array(X[:, :1] * 1j), "neither numbers, dates nor labels"),
        pytest.param(
            pl.DataFrame({"a": [f"note {i}" for i in range(N)]}), "free text", marks=needs_polars
        ),
    ],
)
def test_what_cannot_be_compared_says_why(data, reason):
    assert [*sample(data).skipped.values()] == [reason]
    with pytest.raises(ValueError, match=f"no column to compare.*{reason}"):
        choose(as_table(data)).required()


def test_use_rep_needs_anndata():
    with pytest.raises(ValueError, match=r"use_rep.*ndarray"):
        as_table(X, "X_pca")


def test_an_array_imports_no_other_container():
    code = (
        "import sys; from opdis_gpu._table import as_table; as_table([1.0]).numbers(0); "
        "print({'anndata', 'narwhals', 'pandas', 'pyarrow', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.filterwarnings("ignore:The inplace keyword")
@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_a_frame_may_be_sorted_in_place_once_it_is_a_table(make):
    frame = make({"x": X[:, 0].copy(), "n": np.arange(N)})
    table = as_table(frame)
    if make is pd.DataFrame:
        frame.sort_values("x", inplace=True)
    else:
        frame.replace_column(1, frame["n"].reverse())
    assert list(frame["n"]) != list(range(N))
    assert list(table.drop(np.arange(5))["n"]) == list(range(5, N))


def test_an_anndata_whose_cells_changed_gives_no_rows():
    data = cells()
    table = as_table(data)
    data.obs_names = data.obs_names[::-1]
    with pytest.raises(ValueError, match="changed after they were sampled"):
        table.drop(np.arange(5))
