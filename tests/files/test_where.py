"""`where` lets the rows take part that pandas' `query` gives, whatever the format and its size."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import opdis_gpu as og
from opdis_gpu._files.where import passing
from opdis_gpu._io import formats, lines, parquet, reader
from opdis_gpu._run import presample
from opdis_gpu._table.filtered import passing_rows
from tests.io.fcs_files import build, keywords
from tests.io.files import chosen, compared, said, sample, saved

pytestmark = pytest.mark.usefixtures("here")


def people(count=600, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=count).round(3),
            "body mass": rng.integers(50, 100, count),
            "site": rng.choice(["north", "south", "a & b", "x@y"], count).astype(object),
            "code": rng.choice(["1", "2", "n"], count, p=[0.2, 0.2, 0.6]).astype(object),
            "live": rng.random(count) < 0.7,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 9, count), "D"),
            "key": 2**53 + rng.permutation(count),
        }
    )
    frame.loc[count - 20 :: 3, ["x", "site"]] = np.nan  # in the last batch alone
    return frame


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path, row_group_size=100),
    "jsonl": lambda frame, path: frame.to_json(
        path, orient="records", lines=True, date_format="iso"
    ),
}


@pytest.fixture(params=["whole", "streamed"])
def size(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(reader, "STREAMED_FROM_ROWS", 1)
        monkeypatch.setattr(lines, "CHUNK_BYTES", 2**13)
        monkeypatch.setattr(parquet, "SPAN_ROWS", 200)


def passed(path, where, **options):
    """The positions of the rows that pass."""
    result = og.split_file(path, "parts/", 2, where=where, refine=None, force=True, **options)
    return sorted(row for part in result.indices.values() for row in part[Path(path)].tolist())


# Beside each is its spelling for pandas, if that differs.
EXPRESSIONS = {
    "x > 0 & `body mass` < 80 | site == 'a & b'": "",
    "not (x > 0) and site != 'x@y' and live": "",
    "-1 < x <= 0.5 and site not in ['north']": "",
    "x.isna() or abs(x) > sqrt(`body mass`) / 9 or ~live": "",
    "~site.str.contains('th$') and `body mass` % 2 == 0": (
        "~site.str.contains('th$', na=False) and `body mass` % 2 == 0"
    ),
    "day.between('2024-01-03', '2024-01-05') or day.dt.day_of_week == 6": "",
    "day == '2024-01-03' or code in (1, 2)": "day.dt.day == 3 or code in ('1', '2')",
    f"key == '{2**53 + 1}' or key > {2**53 + 590}": f"key == {2**53 + 1} or key > {2**53 + 590}",
    "x.round(0) in [-1, 2] or site.isin(['south'])": "",
}


@pytest.mark.parametrize("extension", WRITERS)
def test_the_rows_that_pass_are_those_of_pandas(extension, size):
    frame = people()
    WRITERS[extension](frame, path := f"people.{extension}")
    file = formats.open_file(Path(path), reader.ReadOptions())
    for ours, theirs in EXPRESSIONS.items():
        expected = frame.query(theirs or ours, engine="python").index.tolist()
        assert np.flatnonzero(passing(ours, file, {})[0]).tolist() == expected, ours


@pytest.mark.parametrize(("extension", "method"), [("csv", {}), ("parquet", {"n_trials": 20})])
def test_a_sample_is_that_of_a_file_with_no_other_rows(extension, size, method, monkeypatch):
    monkeypatch.setattr(presample, "LEAST_ROWS", 100)
    frame, where = people(), "x > -1 and live"
    gated = frame.query(where)
    WRITERS[extension](frame, whole := f"whole.{extension}")
    WRITERS[extension](gated.reset_index(drop=True), part := f"part.{extension}")
    options = {"classes": "site", "rng": 1, "n_jobs": 1, **method}
    ours = og.downsample_file(whole, "a.csv", 0.05, where=where, removed="a-rest.csv", **options)
    theirs = og.downsample_file(part, "b.csv", 0.05, removed="b-rest.csv", **options)
    assert chosen(ours) == gated.index[chosen(theirs)].tolist()
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()
    assert Path("a-rest.csv").read_bytes() == Path("b-rest.csv").read_bytes()
    differing = {key for key, value in ours.facts().items() if value != theirs.facts().get(key)}
    assert differing <= {"input", "files", "output", "removed", "where", "failed", "seconds"}
    assert [file["failed"] for file in ours.facts()["files"]] == [len(frame) - len(gated)]
    against = compared(whole, "a.csv", where=where).facts(), compared(part, "a.csv").facts()
    assert against[0] == against[1]


def test_a_plate_is_gated_on_the_compared_scale_before_equal_counts_are_taken(size):
    rng, gates = np.random.default_rng(0), {}
    Path("plate").mkdir()
    for name, level in {"a": 900, "b": 300, "dead": -5000}.items():
        values = rng.normal([500, level, 0], 300, (200, 3)).astype("<f4")
        path = build(Path("plate", f"{name}.fcs"), values, keywords(count=200) | {"$P2S": "Live"})
        gate = (values[:, 0] > 300) & (np.arcsinh(values[:, 1] / 150) > 1.5)
        gates[path] = np.flatnonzero(gate)
    where, (a, b, dead) = "`FSC-A` > 300 and Live > 1.5", gates
    for output, removed in ("out/", "rest/"), ("out.fcs", "rest.csv"):
        result = sample("plate", output, None, per_file="min", where=where, removed=removed)
        assert result.indices[b].tolist() == gates[b].tolist()
        assert result.indices[a].size == gates[b].size
        assert np.isin(result.indices[a], gates[a]).all()
        assert result.indices[dead].size == 0
        assert "No row passes where" in said(result)
    assert sorted(path.name for path in Path("out").iterdir()) == ["a.fcs", "b.fcs"]
    assert len(pd.read_csv("rest.csv")) == gates[a].size - gates[b].size
    assert len(passed("out.fcs", "File == 'b.fcs'")) == gates[b].size
    with pytest.raises(FileExistsError, match=r"b\.fcs would be left from another run"):
        sample("plate", "out/", where="Live > 3")
    with pytest.raises(ValueError, match=r"None of the 600 rows passes .* arcsinh scale"):
        sample("plate", "none.fcs", where="Live > 1000")


def test_an_anndata_is_filtered_by_obs_and_by_its_variables(size):
    frame = people(80).set_index(pd.Index([f"c{i}" for i in range(80)], object))
    obs = frame[["code", "live"]].astype({"code": "category"})
    var = pd.DataFrame(index=pd.Index(["CD4", "CD8"], object))
    anndata.AnnData(frame[["body mass", "x"]].to_numpy(), obs, var).write_h5ad("cells.h5ad")
    expected = frame.query("code != '1' and live and `body mass` > 60").index
    where = "code != 1 and live and CD4 > 60"
    sample("cells.h5ad", "a.h5ad", 5, classes="code", where=where, removed="b.h5ad")
    names = [name for each in "ab" for name in anndata.read_h5ad(f"{each}.h5ad").obs_names]
    assert sorted(names) == sorted(expected)
    assert passed("cells.h5ad", "index in ['c1', 'c7']") == [1, 7]


def test_labels_and_a_sample_sheet_can_be_filtered_by(size):
    frame = people(100)
    for name in "abc":
        frame[["body mass"]].to_csv(f"{name}.csv", index=False)
    frame[["site", "live", "x"]].to_csv("labels.csv", index=False)
    saved("sheet.csv", "file,dose\na.csv,1\nb.csv,5\nc.csv,\n")
    inputs, where = ["a.csv", "b.csv", "c.csv"], "live and x > 0"
    options = {"labels": ["labels.csv"] * 3, "samples": "sheet.csv", "indices": "rows.csv"}
    sample(inputs, "out.csv", where=f"dose > 2 and {where}", classes="site", **options)
    rows = pd.read_csv("rows.csv")
    assert {*rows["file"]} == {"b.csv"}
    assert rows["site"].tolist() == frame.query(where).loc[rows["index"], "site"].tolist()
    assert passed("a.csv", where, labels="labels.csv") == frame.query(where).index.tolist()


def test_keep_counts_all_rows_and_must_pass(size):
    frame = people()
    frame.to_parquet("a.parquet", row_group_size=100)
    kept = frame.query("live").index[[3, -1]].tolist()
    assert {*kept} <= {*chosen(sample("a.parquet", "out.csv", 3, where="live", keep=kept))}
    with pytest.raises(ValueError, match=f"holds row {kept[0]} .* does not pass"):
        sample("a.parquet", "out.csv", where="not live", keep=kept)


def test_a_checkpoint_is_for_one_filter():
    people().to_csv("a.csv")
    first = sample("a.csv", "out.csv", where="x > 0", checkpoint="run.json")
    assert chosen(sample("a.csv", "out.csv", where="0 < x", checkpoint="run.json")) == chosen(first)
    with pytest.raises(ValueError, match="another table"):
        sample("a.csv", "out.csv", where="x > 0.5", checkpoint="run.json")


def test_types_do_not_depend_on_a_batch_s_missing_values(size):
    small, flags = [100] * 299 + [None], [True, False] * 149 + [True, None]
    table = pa.table({"n": pa.array(small, pa.int8()), "flag": flags, "x": np.arange(300) / 7})
    pq.write_table(table, "a.parquet", row_group_size=100)
    assert passed("a.parquet", "n * 2 == 200") == [*range(299)]
    assert passed("a.parquet", "not flag") == [*range(1, 299, 2)]


def test_cells_mean_what_they_are_compared_as():
    rows = "1,5;13.02.2024;0:30;12%\n<LOD;14.02.2024;1:30;50%\n2,5;15.02.2024;2:30;70%\n"
    saved("a.csv", "level;day;wait;share\n" + 2 * rows)
    assert passed("a.csv", "level > 1.2") == [0, 2, 3, 5]
    assert passed("a.csv", "day > '2024-02-13' and wait < '2h' and share == 50") == [1, 4]
    assert passed("a.csv", "level != '<LOD' and level.notna()") == [0, 2, 3, 5]


@pytest.mark.parametrize("extension", WRITERS)
def test_a_word_among_numbers_is_found_as_it_was_written(extension, size):
    frame = people().assign(blank=None, chr=np.tile([*"12345678", "X", "Y"], 60).astype(object))
    WRITERS[extension](frame, path := f"a.{extension}")
    file = formats.open_file(Path(path), reader.ReadOptions())
    for ours, theirs in (
        ("chr != 'X' and live != 'TRUE'", "chr != 'X' and not live"),
        ("chr in [1, 'Y']", "chr in ['1', 'Y']"),
        ("chr.str.isalpha() and ~blank.str.contains('a')", "chr in ['X', 'Y']"),
    ):
        assert np.flatnonzero(passing(ours, file, {})[0]).tolist() == [*frame.query(theirs).index]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("x = 1", "Cannot read where"),
        ("", "in which is no column"),
        ("body mass > 1", "backticks"),
        ("sight == 'north'", "no column 'sight'. Did you mean 'site'"),
        ("site == north", "quotes around text"),
        ("'x' == 'x'", "no column: .* backticks"),
        ("x > @limit", "cannot use @"),
        ("x > x.mean()", r"each row by itself, so it cannot use \.mean"),
        ("~site.duplicated()", "each row by itself"),
        ("x > x[0]", "each row by itself"),
        ("site in code", "each row by itself"),
        ("site == [code]", "each row by itself"),
        ("site.isin(code)", "each row by itself"),
        ("site == list(code)", "each row by itself"),
        ("site.str.cat() == code", "each row by itself"),
        ("x.to_csv('written.csv')", "each row by itself"),
        ("`body mass`", "true or false for each row"),
        ("site != None", r"x\.isna\(\)"),
        ("site > 3", "in which 'site' is str"),
        ("day > 2024", "in quotes"),
        ("day.between('05.01.2024', '2025')", "year first"),
        ("x > 'high'", "in which 'x' is float64"),
        ("x > 99", "None of the 50 rows passes"),
    ],
)
def test_a_bad_expression_is_named_and_nothing_is_written(where, message):
    people(50).to_csv("a.csv")
    with pytest.raises(ValueError, match=message):
        sample("a.csv", "out.csv", where=where)
    assert [*Path().iterdir()] == [Path("a.csv")]


def test_positions_among_passing_rows_become_positions_among_all():
    rng = np.random.default_rng(0)
    for _ in range(50):
        flags = rng.random(60) < rng.random()
        mask = pa.chunked_array(np.split(flags, np.sort(rng.integers(0, 61, 4))), pa.bool_())
        ranks = np.flatnonzero(rng.random(flags.sum()) < 0.5)
        rows = passing_rows(mask, ranks)
        assert rows.tolist() == np.flatnonzero(flags)[ranks].tolist()
