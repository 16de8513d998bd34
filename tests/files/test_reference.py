"""A reference that is a file, and a column of weights."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import opdis_gpu as og
from opdis_gpu._io import reader
from tests.io.fcs_files import build, keywords
from tests.io.files import chosen

pytestmark = pytest.mark.usefixtures("here")


def people(count, age, seed):
    rng = np.random.default_rng(seed)
    columns = {
        "age": rng.normal(age, 10, count).round(2),
        "sex": rng.choice(["f", "m"], count),
        "w": rng.exponential(size=count).round(3),
    }
    return pd.DataFrame(columns)


def sample(inputs, output, size=None, **options):
    return og.downsample_file(inputs, output, size, rng=1, n_jobs=1, force=True, **options)


@pytest.fixture
def tables():
    Path("study").mkdir()
    young, old, cases = people(300, 35, 0), people(300, 55, 1), people(40, 58, 2)
    young.to_csv("study/a.csv", index=False)
    old.to_csv("study/b.csv", index=False)
    cases[["sex", "age"]].to_csv("study/cases.csv", index=False)
    return pd.concat([young, old], ignore_index=True), cases[["sex", "age"]]


def pooled_rows(result):
    return [300 * k + row for k, rows in enumerate(result.indices.values()) for row in rows]


@pytest.mark.parametrize("streamed", [False, True])
def test_files_give_the_rows_that_tables_in_memory_give(tables, streamed, monkeypatch):
    if streamed:
        monkeypatch.setattr(reader, "STREAMED_FROM_ROWS", 1)
    everyone, cases = tables
    rows = og.downsample(everyone, reference=cases, classes="sex", rng=1).indices.tolist()
    for output in "out.csv", "out/":  # the reference lies in the folder, and is no input
        result = sample("study", output, reference="study/cases.csv", classes="sex")
        assert pooled_rows(result) == rows
    rows = og.downsample(everyone, 30, sample_weight="w", rng=1).indices.tolist()
    assert pooled_rows(sample("study/?.csv", "out.csv", 30, sample_weight="w")) == rows
    gated = everyone[:300].query("w > 1")
    rows = gated.index[og.downsample(gated, 20, reference=cases, rng=1).indices].tolist()
    result = sample("study/a.csv", "out.csv", 20, reference="study/cases.csv", where="w > 1")
    assert chosen(result) == rows


def test_under_per_file_each_input_is_matched_by_itself(tables):
    everyone, cases = tables
    options = {"reference": "study/cases.csv", "per_file": 10}
    result = og.downsample_file("study", "out/", rng=1, n_jobs=2, **options)
    for rows, own in zip(result.indices.values(), (everyone[:300], everyone[300:]), strict=True):
        assert rows.tolist() == og.downsample(own, 10, reference=cases, rng=1).indices.tolist()
    with pytest.raises(ValueError, match="write into a folder"):
        sample("study", "out.csv", **options)


def test_the_reference_is_never_replaced(tables):
    with pytest.raises(ValueError, match="is an input"):
        sample("study/a.csv", "study/cases.csv", reference="study/cases.csv")


def fcs(name, values, markers, **words):
    labels = {f"$P{n}S": marker for n, marker in enumerate(markers, 1)}
    words = keywords(["FL1", "FL2"], len(values)) | labels | words
    return build(Path(name), np.array(values, "<f4", order="C"), words)


def test_an_fcs_reference_has_its_own_gain_and_panel():
    rng = np.random.default_rng(0)
    events = rng.normal(1000, 300, (2000, 2))
    wanted = rng.normal([1300, 800], 150, (100, 2))
    fcs("a.fcs", events, ["CD4", "CD8"])
    fcs("b.fcs", wanted[:, ::-1] * [4, 1], ["CD8", "CD4"], **{"$P1G": 4})
    pd.DataFrame(wanted, columns=["CD4", "FL2 :: CD8"]).to_csv("b.csv", index=False)
    for reference, raw in ("b.fcs", False), ("b.fcs", True), ("b.csv", True):
        result = sample("a.fcs", "out.fcs", reference=reference, raw=raw)
        np.testing.assert_allclose(events[chosen(result)].mean(0), wanted.mean(0), atol=15)
        assert result.facts()["reference"] == reference
    with pytest.raises(ValueError, match="only one is an FCS file"):
        sample("a.fcs", "out.fcs", reference="b.csv")


def test_a_channel_of_weights_is_not_transformed():
    values = np.column_stack([np.arange(1000), np.repeat([1000, 9000], 500)])
    rows = chosen(sample(fcs("a.fcs", values, ["CD4", "Wt"]), "out.fcs", 50, sample_weight="Wt"))
    assert np.mean(np.array(rows) >= 500) == pytest.approx(0.9, abs=0.03)
