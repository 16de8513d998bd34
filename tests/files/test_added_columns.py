"""One table with each row's part, and weights wherever they may be unequal."""

from pathlib import Path

import anndata
import flowio
import numpy as np
import pandas as pd
import pytest

import opdis_gpu as og
from opdis_gpu._io import reader
from tests.files.test_records import FORMATS, NUMBERS, as_anndata, records
from tests.io.files import said, sample

pytestmark = pytest.mark.usefixtures("here")


def added(path, name):
    """An output's added column, by readers that share no code with ours."""
    if path.suffix == ".fcs":
        data = flowio.FlowData(str(path))
        prefix = f"p{data.channel_count}label"
        assert data.pnn_labels[-1].lower() == name
        numbers = data.as_array(preprocess=False)[:, -1]
        return [data.text.get(f"{prefix}{x:g}", x) for x in numbers]
    if path.suffix == ".h5ad":
        return anndata.read_h5ad(path).obs[name].tolist()
    return FORMATS[path.suffix if path.suffix != ".gz" else ".tsv.gz"][1](path)[name].tolist()


@pytest.mark.parametrize("extension", sorted(FORMATS.keys() - {".npy", ".zarr"}))
def test_one_table_has_each_row_s_part(extension, monkeypatch):
    frame = records(np.random.default_rng(1))
    FORMATS[extension][0](frame, own := Path("in" + extension))
    FORMATS[".npy"][0](frame, other := Path("in.npy"))
    for path, parts in (own, ["A", "B b", "Ç"]), (other, ["A", "B"]), (own, 3):
        output = Path("out" + extension)
        result = og.split_file(path, output, parts, part_column="arm", force=True, refine=None)
        expected = {row: name for name, own in result.indices.items() for row in own[path]}
        assert added(output, "arm") == [expected[row] for row in range(len(frame))]
        assert {*result.outputs.values()} == {output}
        monkeypatch.setattr(reader, "STREAMED_FROM_ROWS", 1)
    if extension != ".fcs":
        np.testing.assert_array_equal(FORMATS[extension][1](output)[NUMBERS], frame[NUMBERS])


def test_pooled_rows_that_pass_keep_their_order(frame):
    frame[:25].to_csv("a.csv", index=False)
    frame[25:].to_csv("b.csv", index=False)
    options = {"where": "CD4 > 0", "rng": 1}
    og.split_file(["a.csv", "b.csv"], "one.csv", ["x", "y"], part_column="arm", **options)
    og.split_file(["a.csv", "b.csv"], "parts/", ["x", "y"], **options)
    table = pd.read_csv("one.csv")
    assert table["id"].tolist() == frame.query("CD4 > 0")["id"].tolist()
    for arm, rows in table.groupby("arm"):
        assert rows["id"].tolist() == pd.read_csv(f"parts/{arm}.csv")["id"].tolist()


@pytest.mark.parametrize(
    ("output", "column", "message"),
    [
        ("out.csv", "type", "has a column 'type'"),
        ("out.npy", "arm", "can hold no part_column"),
        ("out/", "arm", "writes one table"),
        (None, "arm", "writes one table"),
        ("out.csv", "", "takes a name"),
        ("in.csv", "arm", "is an input"),
    ],
)
def test_a_table_that_cannot_be_written_is_refused(frame, output, column, message):
    frame.to_csv("in.csv", index=False)
    with pytest.raises(ValueError, match=message):
        og.split_file("in.csv", output, 2, part_column=column, force=True)


def test_weights_are_at_hand_but_not_among_the_features_unasked(frame):
    frame["type"] = ["rare"] * 10 + ["common"] * 50
    frame.to_csv("in.csv", index=False)
    options, weights = {"classes": "type", "per_class": 5}, [2] * 5 + [10] * 5
    result = sample("in.csv", "out.csv", None, indices="rows.csv", **options)
    assert [*pd.read_csv("out.csv")] == [*frame]
    assert "write_weights=True adds" in said(result)
    assert result.weights[Path("in.csv")].tolist() == added(Path("rows.csv"), "weight") == weights
    for name, asked in {"out.csv": True, "out.fcs": True, "out.h5ad": False}.items():
        sample("in.csv", name, None, write_weights=asked, **options)
        assert added(Path(name), "weight") == weights
    with pytest.raises(ValueError, match="write_weights gives each row a weight"):
        sample("in.csv", "out.npy", write_weights=True)


def test_equal_counts_of_unequal_files_are_weighted(frame):
    frame[:20].to_csv("a.csv", index=False)
    frame[20:].to_csv("b.csv", index=False)
    for output in "out/", "out.csv":
        sample(["a.csv", "b.csv"], output, None, per_file=4, indices="rows.csv")
        assert added(Path("rows.csv"), "weight") == [5] * 4 + [10] * 4


def test_an_anndata_in_memory_gets_unequal_weights_in_obs():
    data = as_anndata(records(np.random.default_rng(1)))
    assert "weight" not in og.downsample(data, 5).reduced.obs
    obs = og.downsample(data, classes="label", per_class=1).reduced.obs
    assert obs["weight"].tolist() == data.obs["label"].value_counts()[obs["label"]].tolist()
    assert "weight" not in data.obs
    data.obs["weight"] = 70
    obs = og.downsample(data, classes="label", per_class=1).reduced.obs
    assert ({*obs["weight"]}, obs["weight (2)"].sum()) == ({70}, data.n_obs)
