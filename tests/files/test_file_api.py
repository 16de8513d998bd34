"""Several files, labels, choices of columns and outputs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import opdis_gpu as og
from opdis_gpu._files import search
from opdis_gpu._io import csv
from tests.io.files import QUICK, chosen, expected, said, sample, saved

pytestmark = pytest.mark.usefixtures("here")
NAMES = ["a.csv", "b.csv", "c.csv"]


@pytest.fixture
def tubes(here):
    """A folder of files with 150, 100 and 50 rows."""
    Path("in").mkdir()
    rng, frames = np.random.default_rng(0), {}
    for name, count in zip(NAMES, (150, 100, 50), strict=True):
        frame = pd.DataFrame(rng.normal(count, size=(count, 2)).round(6), columns=["x", "y"])
        frames[name] = frame = frame.assign(type=["T", "T", "T", "T", "B"] * (count // 5))
        frame.to_csv(f"in/{name}", index=False)
    saved("in/._a.csv", b"\0\5")
    return frames


def tree():
    return sorted(path.as_posix() for path in Path().rglob("*"))


def sizes(result):
    return [len(rows) for rows in result.indices.values()]


def test_each_file_is_searched_against_its_own_distribution(tubes):
    result = sample("in", "new/out", 30, classes="type", removed="rest", indices="i.csv")
    assert sizes(result) == [15, 10, 5]
    assert "a.csv 150 50% 15 50%" in said(result)
    positions = pd.read_csv("i.csv")
    for (name, frame), size in zip(tubes.items(), (15, 10, 5), strict=True):
        rows = expected(frame, size, classes="type")
        assert positions.loc[positions["file"] == name, "index"].tolist() == rows
        assert pd.read_csv(f"new/out/{name}").equals(frame.iloc[rows].reset_index(drop=True))
        assert pd.read_csv(f"rest/{name}").equals(frame.drop(rows).reset_index(drop=True))


def test_one_seed_repeats_all_files(tubes):
    first = sample("in", "out", 0.1, rng=None)
    again = sample("in", "out", 0.1, rng=first.seed)
    np.testing.assert_equal(first.indices, again.indices)


@pytest.mark.parametrize("output", ["out", "all.csv"])
@pytest.mark.parametrize(
    ("options", "rows", "b_cells"),
    [
        ({"per_file": 60}, [60, 60, 50], 34),
        ({"per_class": 20}, [40, 40, 30], 50),
        ({"per_class": {"T": 5, "B": 0}}, [5, 5, 5], 0),
    ],
)
def test_counts_for_each_file(tubes, output, options, rows, b_cells):
    result = sample("in", output, None, classes="type", **options)
    assert sizes(result) == rows
    assert sum((pd.read_csv(path)["type"] == "B").sum() for path in result.outputs) == b_cells


def test_pooled_files_are_classes_and_columns_go_by_name(tubes):
    whole = pd.concat(tubes, names=["file", None]).reset_index(level=0).reset_index(drop=True)
    rows = expected(whole, 30, classes=["file", "type"])
    wanted = whole.iloc[rows, 1:].reset_index(drop=True)
    result = sample("in", "all.csv", 30, classes="type")
    assert pd.read_csv("all.csv").equals(wanted)
    assert "a.csv/T 120 40% 12 40%" in said(result)
    tubes["b.csv"].iloc[:, ::-1].to_csv("in/b.csv", sep=";", decimal=",", index=False)
    tubes["c.csv"].to_parquet("c.parquet")
    sample(["in/a.csv", "in/b.csv", "c.parquet"], "all.csv", 30, classes="type")
    assert pd.read_csv("all.csv").equals(wanted)


def test_a_mismatch_in_a_pool_is_named(tubes):
    tubes["b.csv"].rename(columns={"y": "z"}).to_csv("in/b.csv", index=False)
    with pytest.raises(ValueError, match=r"a\.csv has 'y', and only .*b\.csv has 'z'"):
        sample("in", "all.csv")
    tubes["b.csv"].assign(y="high").to_csv("in/b.csv", index=False)
    with pytest.raises(ValueError, match=r"'y' holds numbers in .*a\.csv but not in .*b\.csv"):
        sample("in", "all.csv")


@pytest.mark.parametrize("output", ["out", "all.csv"])
def test_kept_rows_come_from_an_earlier_sample(tubes, output):
    small = sample("in", output, 12, indices="i.parquet")
    large = sample("in", output, 30, keep="i.parquet", rng=2)
    assert sizes(large) == [15, 10, 5]
    assert all(np.isin(rows, large.indices[path]).all() for path, rows in small.indices.items())


@pytest.mark.parametrize("name", ["i.txt", "i.npy", "i.xlsx"])
def test_indices_of_one_file(tubes, name):
    rows = chosen(sample("in/a.csv", "a.csv", indices=name))
    load = {"i.txt": np.loadtxt, "i.npy": np.load}.get(name, lambda n: pd.read_excel(n)["index"])
    assert load(name).tolist() == rows
    assert chosen(sample("in/a.csv", "a.csv", keep=name, rng=5)) == rows


@pytest.mark.parametrize(
    "write",
    [
        lambda f: f["type"].to_csv("labels.csv", index=False),
        lambda f: f["type"].to_csv("labels.csv", index=False, header=False),
        lambda f: f["type"].to_csv("labels.csv"),
        lambda f: f[["id", "type"]].to_csv("labels.csv", index=False),
        lambda f: (f["type"] == "Bé").astype(int).to_csv("labels.csv", index=False, header=False),
    ],
)
def test_labels_kept_apart(frame, write):
    frame.drop(columns="type").to_csv("a.csv", index=False)
    write(frame)
    result = sample("a.csv", "b.csv", labels="labels.csv", indices="i.csv")
    assert chosen(result) == expected(frame, classes="type")
    labels = pd.read_csv("i.csv").iloc[:, 1]
    assert labels.factorize()[0].tolist() == frame["type"][chosen(result)].factorize()[0].tolist()


def test_labels_that_do_not_line_up(frame):
    frame.drop(columns="type").to_csv("a.csv", index=False)
    frame["type"][1:].to_csv("labels.csv", index=False)
    with pytest.raises(ValueError, match=r"59 labels, but a\.csv has 60 rows"):
        sample("a.csv", "b.csv", labels="labels.csv")
    frame[["id", "type"]][::-1].to_csv("labels.csv", index=False)
    with pytest.raises(ValueError, match="another order"):
        sample("a.csv", "b.csv", labels="labels.csv")


def test_the_papers_labels_in_their_own_file(real_data):
    data, labels = real_data / "flowgrid_data.csv", real_data / "flowgrid_label.csv"
    result = sample(data, "a.csv", 200, labels=labels, n_trials=3)
    frame = pd.read_csv(data, engine="pyarrow")
    assert chosen(result) == expected(frame, 200, classes=pd.read_csv(labels)["label"], n_trials=3)


def test_a_clock_is_carried_and_a_survival_time_compared(frame):
    frame.assign(Time=np.arange(60) / 10).to_csv("a.csv", index=False)
    assert sample("a.csv", "b.csv").facts()["skipped"]["Time"] == "time"
    assert pd.read_csv("b.csv")["Time"].is_monotonic_increasing
    assert sample("a.csv", "b.csv", columns="time,CD4").facts()["columns"] == ["Time", "CD4"]
    frame.assign(Time=frame["count"]).to_csv("a.csv", index=False)
    assert sample("a.csv", "b.csv", exclude="c*").facts()["columns"] == ["µg", "Time"]


def test_the_summarys_gaps_are_kolmogorov_smirnov_distances(frame):
    frame.loc[::4, "CD4"], frame["count"] = np.nan, frame["count"] // 1000
    frame.to_csv("a.csv", index=False)
    values = frame[["CD4", "µg", "count"]]

    def gap(table, rows):
        return max(
            ks_2samp(c.dropna(), c.iloc[rows].dropna(), method="asymp")[0] for _, c in table.items()
        )

    result = sample("a.csv", "b.csv", 20)
    facts = result.facts()
    assert facts["gap"] == pytest.approx(gap(values, chosen(result)))
    masks = og.draw_masks(60, 20, n_trials=facts["random"]["samples"], rng=1)
    assert facts["random"]["gap"] == pytest.approx(
        np.median(og.distances(values, masks, statistic="ks").max(1))
    )

    facts = sample("a.csv", "b.csv", 20, classes="type", within_classes=True).facts()
    by_class = og.downsample(frame, 20, classes="type", within_classes=True, **QUICK).by_class
    gaps = [gap(values[frame["type"] == label], own.indices) for label, own in by_class.items()]
    assert [count["gap"] for count in facts["classes"]] == pytest.approx(gaps)
    assert facts["gap"] == pytest.approx(max(gaps))
    json.dumps(facts, allow_nan=False)


def test_files_share_the_time_and_have_a_checkpoint_each(tubes, monkeypatch):
    limits = []

    def spy(*arguments, time_limit, **options):
        limits.append(time_limit)
        return og.downsample(*arguments, time_limit=time_limit, **options)

    monkeypatch.setattr(search, "downsample", spy)
    first = sample("in", "out", 30, time_limit="1h", checkpoint="run.json", rng=None)
    assert limits == pytest.approx([1200, 1800, 3600], rel=0.05)
    assert sorted(path.name for path in Path().glob("run*")) == [f"run.{n}.json" for n in NAMES]
    longer = sample("in", "out", 30, checkpoint="run.json", rng=None, n_trials=99)
    np.testing.assert_equal(
        longer.indices, sample("in", "out", 30, rng=first.seed, n_trials=99).indices
    )


def test_ctrl_c_between_files_keeps_those_that_are_done(tubes, monkeypatch):
    copy = csv.Csv.copy

    def interrupted(source, rows, path):
        notes = copy(source, rows, path)
        if source.path.name == "b.csv":
            raise KeyboardInterrupt
        return notes

    monkeypatch.setattr(csv.Csv, "copy", interrupted)
    result = sample("in", "out", 30)
    assert result.interrupted
    assert list(Path("out").iterdir()) == list(result.outputs) == [Path("out/a.csv")]
    assert "Not searched, and not written" in said(result)


def test_a_failure_in_the_last_file_leaves_nothing(tubes):
    tubes["c.csv"].assign(x=1, y=2).to_csv("in/c.csv", index=False)
    before = tree()
    with pytest.raises(ValueError, match=r"c\.csv: No column can tell"):
        sample("in", "new/out", 30, removed="rest", indices="i.csv")
    assert tree() == before


@pytest.mark.parametrize(
    ("inputs", "output", "options", "message"),
    [
        ("in", "in", {}, "is an input"),
        ("in", "out", {"removed": "out/"}, "a file each"),
        ("in", "out", {"removed": "rest.csv"}, "must be a folder"),
        ("in", "out", {"size": 2}, "too small for 3 files"),
        ("in", "out", {"size": 301}, "only 300 rows"),
        ("in", "out", {"per_file": 5}, "one of --size"),
        ("in", "out", {"indices": "i.txt"}, "Write --indices as"),
        ("in", "out", {"keep": [1]}, "file and index columns"),
        ("in", "out", {"labels": "in/a.csv"}, "once for each of the 3 inputs"),
        ("in", "out", {"sheet": "One"}, "--sheet is for workbooks"),
        ("in", "out", {"size": None, "classes": "type", "per_class": {"t": 1}}, "no class 't'"),
        ("in", "a.csv", {"size": None, "classes": "type", "per_class": {"T": 1}}, "no count for"),
        ("in", "out.xls", {}, "Save a workbook as .xlsx"),
        ("in/a.csv", "out", {}, "no known extension"),
        ("in/a.csv", "a.csv", {"checkpoint": "a.csv"}, "is an input"),
        ("in/a.csv", "a.csv", {"report": "a.pdf"}, r"in \.html"),
        ("in/a.csv", "a.csv", {"columns": "type"}, "not numeric"),
        (["in", "in/a.csv"], "out", {}, "given twice"),
        (["in/b.csv", "B.csv"], "out", {}, "would have one name"),
        (".", "out", {}, "several kinds of file"),
    ],
)
def test_mistakes_lose_nothing(tubes, inputs, output, options, message):
    saved("d.npy", "")
    saved("B.csv", "x\n1\n")
    before = tree()
    with pytest.raises(ValueError, match=message):
        sample(inputs, output, **options)
    assert tree() == before
