"""Whole jobs through the command: a filter, a reference, weights, kept rows and an allocation."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.stats import ks_2samp

from opdis_gpu._cli import main


def opdis(command):
    return CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)


def said(command):
    result = opdis(f"{command} --seed 1 --force")
    assert result.exit_code == 0, result.output
    return " ".join(result.stdout.split())


def page():
    return Path("r.html").read_text(encoding="utf-8")


def people(count, age, women, seed):
    rng = np.random.default_rng(seed)
    sex = np.where(np.arange(count) < women * count, "f", "m")
    return pd.DataFrame({"age": rng.normal(age, 10, count), "bmi": rng.random(count), "sex": sex})


@pytest.fixture(autouse=True)
def data(here):
    data = people(1000, 50, 0.5, 0)
    data.to_csv("in.csv", index=False)
    people(100, 58, 0.8, 1).to_csv("cases.csv", index=False)
    return data


def test_a_filter_is_counted_by_file_and_described(data):
    cases = pd.read_csv("cases.csv")
    passed = [int(((x.age > 55) & (x.sex == "f")).sum()) for x in (data, cases)]
    flags = """in.csv cases.csv --where 'age > 55' --where "sex == 'f'" """
    for command in "sample -n 30 -o a.csv", "sample --per-file 9 -o s/", "split --parts 2 -o p/":
        text = said(f"{command} {flags}")
        assert f"cases.csv {100 - passed[1]} {passed[1]} ({passed[1]}%)" in text
        assert f"in.csv {1000 - passed[0]} {passed[0]} ({passed[0] / 10:g}%)" in text
        assert f"Filter {sum(passed)} of 1,100 rows" in text
    assert len(pd.read_csv("a.csv").query("age > 55 and sex == 'f'")) == 30
    facts = json.loads(said(f"sample -n 30 -o a.csv {flags} --json --report r.html"))
    assert [file["failed"] for file in facts["files"]] == [1000 - passed[0], 100 - passed[1]]
    assert facts["where"] == "(age > 55) and (sex == 'f')"
    assert "passed the filter (age &gt; 55) and" in page()


def test_a_reference_is_what_the_sample_is_shown_beside():
    text = said("sample in.csv --reference cases.csv --class-column sex -o a.csv --report r.html")
    sample, cases = pd.read_csv("a.csv"), pd.read_csv("cases.csv")
    gap = max(ks_2samp(sample[name], cases[name]).statistic for name in ("age", "bmi"))
    assert f"Largest gap {100 * gap:.2g} percentage" in text
    assert "In the reference f 500 50% 80 80% 80%" in text
    assert "Reference 100 rows, from cases.csv" in text
    assert "Chances Not equal, and not known" in text
    assert not re.search("same chance|Note|random rows", text)
    methods = page()[page().index("<blockquote>") :]
    assert "The reference was a table of 100 rows" in methods
    assert "keeping the proportions of the 2 classes among the reference" in methods
    assert "halving" not in methods


@pytest.mark.parametrize("quiet", ["", "-q"])
def test_a_reference_that_is_out_of_reach_is_named(quiet):
    people(100, 90, 0.5, 1).to_csv("old.csv", index=False)
    result = opdis(f"sample in.csv --reference old.csv -o a.csv --report r.html {quiet}")
    assert "cannot reach the reference: in 'age'" in " ".join(result.output.split())
    assert "cannot reach the reference" in page()[page().index("<blockquote>") :]


def test_weights_are_not_compared_and_give_the_classes_shares(data):
    data.assign(w=np.where(data.sex == "f", 3, 1)).to_csv("in.csv", index=False)
    command = "sample in.csv -n 100 --weight-column w --class-column sex -o a.csv"
    text = said(command)
    assert "Weighted share f 500 50% 75 75% 75%" in text
    assert "Compared age, bmi " in text
    assert "picked to resemble the weighted rows" in text
    assert json.loads(said(f"{command} --json"))["target_shares"]["sex"] == pytest.approx(
        [0.75, 0.25]
    )


def test_kept_rows_are_made_up_for(data):
    old = np.flatnonzero(data.age > data.age.quantile(0.8))
    text = said(f"sample in.csv -n 200 --keep {','.join(map(str, old[:40]))} -o a.csv")
    assert (pd.read_csv("a.csv").age > data.age.quantile(0.8)).sum() <= 44
    assert "Not equal, and not known: the rows were picked to make up for the 40 rows" in text


def test_unequal_weights_are_written_when_asked_for():
    said("sample cases.csv --class-column sex --per-class 10 --write-weights -o a.csv")
    assert pd.read_csv("a.csv").groupby("sex")["weight"].sum().tolist() == [80, 20]


def test_an_allocation_is_one_table_with_the_means_that_the_summary_gives():
    text = said("split cases.csv --parts 'A, B,high dose' --part-column arm -o arms.csv")
    arms = pd.read_csv("arms.csv")
    pd.testing.assert_frame_equal(arms.drop(columns="arm"), pd.read_csv("cases.csv"))
    means = arms.groupby("arm")["bmi"].mean()
    assert means.index.tolist() == ["A", "B", "high dose"]
    assert " ".join(["bmi", *(f"{x:.3f}" for x in (arms.bmi.mean(), *means))]) in text
    assert "Wrote one table, with each row's part, to arms.csv" in text


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("sample -n 9 --where 'age = 5'", "Cannot read --where"),
        ("sample -n 9 --where 'aeg > 5'", "Did you mean 'age'"),
        ("sample -n 9 --where 'age > 500'", "None of the 1,000 rows passes --where"),
        ("sample -n 9 --where age", "--where"),  # the shell took the rest, > 5, for itself
        ("sample -n 9 --reference case.csv", "case.csv"),
        ("sample -n 9 --reference cases.csv --favor-rare", "--reference"),
        ("sample -n 9 --reference cases.csv --trials 9", "--reference"),
        ("sample -n 9 --reference cases.csv --weight-column bmi", "--weight-column"),
        ("sample -n 9 --weight-column bim", "Did you mean 'bmi'"),
        ("sample -n 9 --weight-column sex", "--weight-column"),
        ("sample -n 9 --weights bmi", "--weight-column"),
        ("sample -n 9 --labels none.csv", "'none.csv' does not exist"),
        ("split --parts A, B", "no spaces, or in quotes"),
        ("split --parts 'A B'", "names (A,B,C)"),
        ("split --parts A,B,A", "a different name for each part"),
        ("split --parts A,B --part-column sex", "'sex'"),
    ],
)
def test_a_slip_gets_a_message_and_writes_nothing(command, message):
    result = opdis(f"{command} in.csv -o out.csv")
    assert result.exit_code
    assert message in result.stderr
    assert sorted(path.name for path in Path().iterdir()) == ["cases.csv", "in.csv"]
