"""`opdis split`, and the flags that choose rows with no search."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import opdis_gpu as og
from opdis_gpu._cli import main


def opdis(command):
    return CliRunner().invoke(main, command.split(), catch_exceptions=False)


@pytest.fixture(autouse=True)
def visits(frame):
    visits = frame.assign(patient=[f"p{i % 20}" for i in range(60)])
    visits.to_csv("in.csv", index=False)
    return visits


def tree():
    return sorted(path.as_posix() for path in Path().rglob("*.*"))


def test_the_command_writes_the_librarys_parts(visits):
    flags = "--class-column type --seed 1 --json --report r.html"
    facts = json.loads(opdis(f"split in.csv --parts train=80%,test=20% {flags} -o parts").stdout)
    split = og.split(visits, {"train": 0.8, "test": 0.2}, classes="type", rng=1)
    header, *records = Path("in.csv").read_text(encoding="utf-8").splitlines()
    for name, rows in split.indices.items():
        lines = Path(f"parts/{name}.csv").read_text(encoding="utf-8").splitlines()
        assert lines == [header, *(records[row] for row in rows)]
    assert facts["seed"] == 1
    assert "train" in Path("r.html").read_text(encoding="utf-8")
    again = og.split_file("in.csv", "a.pq", {"train": 48, "test": 12}, classes="type", rng=1)
    assert again.indices["test"][Path("in.csv")].tolist() == split.indices["test"].tolist()


@pytest.mark.parametrize(
    ("flags", "files"),
    [
        ("--parts 2", ["in.0.csv", "in.1.csv"]),
        ("--parts 0.5,0.5 -o out/ --format parquet", ["out/fold0.parquet", "out/fold1.parquet"]),
        ("--parts a=30,b=30 -o x.tsv.gz", ["x.a.tsv.gz", "x.b.tsv.gz"]),
    ],
)
def test_the_parts_names(flags, files):
    text = opdis(f"split in.csv --refine none {flags}").stdout
    assert tree() == sorted(["in.csv", *files])
    assert all(Path(file).name in text for file in files)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--parts 1", "--parts must be"),
        ("--parts a=50%,b=40%", "add up to 90%"),
        ("--parts a=50%,a=50%", "a name of its own"),
        ("--parts ../a=50%,b=50%", "cannot be part of a file's name"),
        ("--parts in=50%,b=50% -o . --force", "is an input"),
        ("--parts 2 -o -", "A pipe takes one table"),
        ("--parts 2 --group-column patients", "Did you mean 'patient'"),
    ],
)
def test_mistakes_leave_nothing(flags, message):
    result = opdis(f"split in.csv {flags}")
    assert result.exit_code
    assert message in result.output
    assert tree() == ["in.csv"]


def test_patients_stay_whole_across_files(visits):
    Path("days").mkdir()
    for day in range(3):
        visits[20 * day : 20 * day + 20].to_csv(f"days/{day}.csv", index=False)
    opdis("split days --parts 4 --group-column patient -o parts")
    for path in Path("parts").iterdir():
        assert pd.read_csv(path).groupby("patient")["file"].nunique().tolist() == [3] * 5
    opdis("split days --parts 3 --group-column file -o whole")
    assert [pd.read_csv(path)["file"].nunique() for path in Path("whole").iterdir()] == [1, 1, 1]
    opdis("sample days --size 15 --group-column patient -o small")
    first, *others = (pd.read_csv(path)["patient"].tolist() for path in Path("small").iterdir())
    assert (len(first), others) == (5, [first, first])


def test_favouring_the_rare_writes_weights(visits):
    result = og.downsample(visits, 20, favor_rare=True, rng=1)
    opdis("sample in.csv --size 20 --favor-rare --seed 1 -o a.csv --removed b.csv")
    assert pd.read_csv("a.csv")["id"].tolist() == result.reduced["id"].tolist()
    np.testing.assert_allclose(pd.read_csv("a.csv")["weight"], result.weights)
    assert pd.read_csv("b.csv").columns.tolist() == visits.columns.tolist()
    for name in ("one.csv", "two.csv"):  # a patient's weight is not ours
        visits.assign(weight=70).to_csv(name, index=False)
    opdis("sample one.csv two.csv --per-file 15 --favor-rare -o c.parquet")
    pooled = pd.read_parquet("c.parquet")
    np.testing.assert_allclose(pooled.groupby("file")["weight (2)"].sum(), [60, 60])


def test_weights_are_never_lost(visits):
    command = "sample in.csv --size 20 --favor-rare --seed 1 -o a.npy"
    assert "--indices rows.csv" in opdis(command).output
    opdis(f"{command} --indices rows.csv")
    result = og.downsample(visits, 20, favor_rare=True, rng=1)
    np.testing.assert_allclose(pd.read_csv("rows.csv").T, [result.indices, result.weights])
