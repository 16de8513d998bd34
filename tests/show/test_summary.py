import json
import pickle
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import opdis_gpu as og
from opdis_gpu._core.messages import spelled_as
from opdis_gpu._show import summary
from opdis_gpu._show.facts import facts
from opdis_gpu._show.records import FileRecord, RunRecord

RNG = np.random.default_rng(0)
KIND = RNG.choice(["T", "B", "rare"], 900, p=[0.7, 0.27, 0.03])
FRAME = pd.DataFrame(
    {"x": RNG.normal(size=900) + 9 * (KIND == "rare"), "y": RNG.random(900), "kind": KIND}
).assign(batch=RNG.choice(["a", "b"], 900), sample_id=range(900))


def sample(size=90, data=FRAME, **options):
    return og.downsample(data, size, **{"classes": "kind", "rng": 1} | options)


def said(subject):
    return " ".join(str(subject).split())


def rows(text):
    return [re.split(r"\s\s+", line) for line in str(text).splitlines()]


def test_the_summary_gives_the_figures_of_compare():
    result = sample(n_trials=1000)
    found, text = og.compare(FRAME, result.indices, classes="kind"), said(result)
    gap = float(f"{100 * found.worst_ks.subset:.2g}")
    worst = found.columns[np.argmax([each.subset for each in found.ks])]
    assert f"Largest gap {gap:g} percentage points, in {worst};" in text
    assert f"(or have some label), {50 - gap:g}% to {50 + gap:g}% of the chosen rows do" in text
    assert "A²" not in text + str(found)
    assert "Not compared sample_id (identifier)" in text
    assert "no closer" not in text
    assert "Score" not in text
    for result in sample(statistic="ks"), sample(statistic="ks", n_trials=9):
        assert f"Score {result.score:.4g} (Kolm" in said(result)


def test_repr_measures_nothing():
    result = sample()
    assert "90 rows" in repr(result)
    assert "_record" not in vars(result)


def test_crossed_classes_are_totalled_by_label():
    result = sample(classes=["kind", "batch"])
    table = {row[0]: row[1:] for row in rows(result)}
    for name in "kind", "batch":
        assert table[name] == ["Rows", "Share", "Sampled", "Share"]
        for label, count in result.reduced[name].value_counts().items():
            assert table[label][::2] == [str(sum(FRAME[name] == label)), str(count)]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"min_per_class": 25}, "set away from their shares"),
        ({"keep": np.flatnonzero(FRAME.y < 0.04), "classes": None}, "rows of keep"),
    ],
)
def test_a_sample_that_is_no_closer_says_so(options, reason):
    text = said(sample(n_trials=1000, **options))
    assert "This sample is no closer to the data than a plain random sample" in text
    assert reason in text


def test_a_run_with_nothing_to_compare_says_so():
    result = sample(data=FRAME[["kind", "sample_id"]])
    assert "Compared nothing" in said(result)
    assert "plain stratified random draw" in said(result)
    assert facts(RunRecord(result._record))["gap"] is None


def test_the_search_owns_up_to_rare_values_in_one_line_in_the_callers_spelling():
    with spelled_as({"refine": "--refine", "rng": "--seed"}):
        lines = str(sample(n_trials=50)).splitlines()
    (line,) = [line for line in lines if "--refine joint" in line]
    assert "under-picks rare values" in line
    assert "refine='joint' is fair" in said(sample(n_trials=50))
    assert "under-picks" not in said(sample(n_trials=1))  # which is a plain draw


@pytest.mark.parametrize(
    ("options", "method", "phrase"),
    [
        (
            {},
            "halving",
            "Repeated halving, to match the columns' distributions, alone and together",
        ),
        (
            {"refine": "marginal"},
            "halving",
            "Repeated halving, to match each column's distribution",
        ),
        ({"groups": np.arange(900) // 9}, "groups", "Whole groups, to match"),
        ({"favor_rare": True}, "rare", "A draw from each region"),
        ({"n_trials": 20}, "search", "The best of 20 trials, each a random sample, on cpu"),
    ],
)
def test_the_summary_and_the_json_name_the_method_that_ran(options, method, phrase):
    result = sample(**options)
    found, text = facts(RunRecord(result._record)), said(result)
    assert found["method"] == method
    assert f"Method {phrase}" in text
    assert ("trial" in text) == ("under-picks" in text) == (method == "search")
    assert ("had the same chance" in text) == (method == "halving")
    assert "times closer" not in text
    assert 1 < found["random"]["rows"] <= 900


def test_kept_rows_make_chances_unequal():
    assert "Chances Every row of a class had the same chance" in said(sample())
    assert "Not equal, and not known: the rows were picked to make up for the 2 rows" in said(
        sample(keep=[3, 4])
    )


def test_a_record_holds_no_row_and_can_be_pickled():
    data = np.random.default_rng(0).normal(size=(50_000, 4))
    result = og.downsample(data, 50, n_trials=2, rng=1)
    stored = pickle.dumps(result._record)
    assert len(stored) < 10_000
    assert summary.text(pickle.loads(stored)) == str(result)


def test_files_into_a_folder():
    results = sample(30, FRAME[:300]), sample(60, FRAME[300:])
    records = results[0]._record, replace(results[1]._record, notes=("Only here.",))
    files = [
        FileRecord(name, name, record.rows, record.size, notes=["Read as UTF-16."], record=record)
        for name, record in zip("ab", records, strict=True)
    ]
    run = RunRecord(None, [*files, FileRecord("c", "c", 100, 0)], "out")
    text = summary.text(run)
    table = {row[0]: row[1:] for row in rows(text)}
    assert text.startswith("Wrote 90 of 1,000 rows (9%) of 3 files, each sampled by itself, to out")
    assert table["c"] == ["100", "10%", "0", "0%", *"--"]
    assert table["T"][0] == str(sum(KIND == "T"))
    assert "a, b: Read as UTF-16." in text
    assert "b: Only here." in text
    found = json.loads(json.dumps(facts(run), allow_nan=False))
    assert [file.get("score") for file in found["files"]] == [*(r.score for r in results), None]
    assert found["files"][1]["notes"] == ["Read as UTF-16.", "Only here."]


def test_pooled_files_are_listed_once():
    result = sample(classes=["batch", "kind"])
    files = [FileRecord(name, name, n, m, "out.csv") for name, n, m in result.totals["batch"]]
    run = RunRecord(result._record, files, "out.csv")
    firsts = [row[0] for row in rows(summary.text(run))]
    assert [firsts.count(name) for name in ("File", "a", "Class", "T")] == [1] * 4
    assert facts(run)["score"] == result.score


def test_groups_and_weights():
    grouped = said(sample(groups=np.arange(900) // 9))
    assert "Groups 10 of 100, each with all its rows; class shares are right to" in grouped
    assert "a random whole-group sample" in grouped
    assert "trials" not in grouped
    assert "of the chosen rows do, once weighted" in said(sample(favor_rare=True))


def test_a_split():
    groups = np.arange(900) ** 2 // 9000
    split = og.split(FRAME, {"train": 0.8, "test": 0.2}, classes="kind", groups=groups, rng=1)
    table, test = {row[0]: row[1:] for row in rows(split)}, split.parts["test"]
    found = og.compare(FRAME, split.indices["test"], classes="kind")
    assert table["test"][::2][:2] == [str(len(test)), "20%"]
    assert table["test"][3] == str(np.unique(groups[split.indices["test"]]).size)
    assert table["test"][4] == f"{100 * found.worst_ks.subset:.2g}"
    assert table["B"][-1] == f"{100 * np.mean(test.kind == 'B'):.3g}%"
    off = 100 * abs(len(test) / 900 - 0.2)
    assert f"the parts' shares are right to {off:.2g} percentage points" in said(split)
    parts = json.loads(json.dumps(facts(RunRecord(split._record)), allow_nan=False))["parts"]
    assert parts[1]["gap"] == pytest.approx(found.worst_ks.subset)


def test_a_matched_split_says_how_to_judge_models_and_arms():
    text = said(og.split(FRAME, 2, rng=1))
    assert "by a randomization test, and take a model's final error from a random test set" in text
    assert "Caution" not in said(og.split(FRAME, 2, refine=None, rng=1))


@pytest.mark.parametrize("options", [{}, {"refine": None}, {"groups": np.arange(900) // 9}])
def test_a_split_skips_a_column_that_is_empty(options):
    text = said(og.split(FRAME[["x"]].assign(blank=np.nan, same=1), 3, rng=1, **options))
    assert re.search(r"Compared x Not compared (?=.*blank \(\w* ?\w* ?empty)(?=.*same \()", text)
    assert "points, in x of part" in text
