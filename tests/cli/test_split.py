"""`opdis split`, and the flags that choose rows with no search."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import opdis_gpu as og
from opdis_gpu._cli import main
from opdis_gpu._io import reader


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


@pytest.mark.parametrize(
    ("first", "second", "left"),
    [
        ("--parts 5 -o p/", "--parts 3 -o p/", "fold3.csv, fold4.csv"),
        ("--parts 3 -o p/", "--parts 3 -o p/ --format parquet", "fold0.csv, fold1.csv, fold2.csv"),
        ("--parts 3 -o a.csv", "--parts 2 -o a.csv", "a.2.csv"),
        ("--parts 3", "--parts 2", "in.2.csv"),
        ("--parts train=40,val=10,test=10 -o p/", "--parts train=50,test=10 -o p/", "val.csv"),
        ("--parts x=40,y=10,z=10 -o a.npy", "--parts x=50,y=10 -o a.npy", "a.z.npy"),
        ("--parts x=30,y=30 -o a.h5ad", "--parts 2 -o a.csv", "a.x.h5ad, a.y.h5ad"),
    ],
)
def test_no_folder_mixes_two_splits(first, second, left):
    assert opdis(f"split in.csv --refine none {first}").exit_code == 0
    before = {name: Path(name).read_bytes() for name in tree()}
    result = opdis(f"split in.csv --refine none {second} --force")
    assert result.exit_code == 1
    assert f"holds {left}, which may be left from another split" in result.output
    assert {name: Path(name).read_bytes() for name in tree()} == before


@pytest.mark.parametrize("output", [".", "in.csv"])
def test_a_split_is_repeated_beside_other_files(output):
    others = {"doses.csv": "patient,dose\np1,3\n", "notes.txt": "To do\n", "in.bad.parquet": "?"}
    for name, text in others.items():
        Path(name).write_text(text)
    for _ in range(2):
        assert opdis(f"split in.csv --parts 3 --refine none -o {output} --force").exit_code == 0
    assert len(tree()) == 7
    assert {name: Path(name).read_text() for name in others} == others


@pytest.mark.parametrize("parts", ["3", "train=50,test=10"])
def test_a_split_is_made_and_repeated_beside_its_input_and_its_sample(parts):
    assert opdis("sample in.csv --size 10 --trials 1 -o sample.csv").exit_code == 0
    pd.read_csv("in.csv").to_parquet("copy.parquet")
    for _ in range(2):
        result = opdis(f"split in.csv --parts {parts} --refine none -o . --force")
        assert result.exit_code == 0, result.output
    assert len(pd.read_csv("sample.csv")) == 10


DAYS = pd.date_range("2024-01-01", periods=20)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (np.arange(100, 120), np.arange(100.0, 120)),
        (DAYS.as_unit("ns"), DAYS.as_unit("us")),
        (
            DAYS.as_unit("ns") + np.timedelta64(90, "m"),
            DAYS.as_unit("us") + np.timedelta64(90, "m"),
        ),
    ],
    ids=["numbers", "dates", "times"],
)
@pytest.mark.parametrize("extensions", ["csv csv", "parquet parquet", "csv parquet"])
def test_equal_values_are_one_label_in_every_file(visits, ours, theirs, extensions):
    files = [f"{stem}.{each}" for stem, each in zip("ab", extensions.split(), strict=True)]
    for name, labels in zip(files, (ours, theirs), strict=True):
        frame = visits.assign(patient=labels.repeat(3), person=np.arange(60) // 3)
        getattr(frame, f"to_{name[2:]}")(name, index=False)
    og.split_file(files, "p.csv", {"train": 0.8, "test": 0.2}, groups="patient", rng=1)
    train, test = (set(pd.read_csv(f"p.{name}.csv")["person"]) for name in ("train", "test"))
    assert (len(train), len(test), train & test) == (16, 4, set())
    result = og.downsample_file(files, "s.csv", 40, classes="patient", n_trials=2)
    assert [each["rows"] for each in result.facts()["totals"]["patient"]] == [6] * 20


def test_padded_codes_stay_apart_from_numbers(visits):
    visits.assign(site=["007", "7"] * 30).to_csv("a.csv", index=False)
    visits.assign(site=7).to_parquet("b.parquet")
    result = og.downsample_file(["a.csv", "b.parquet"], "s.csv", 12, classes="site", n_trials=2)
    totals = result.facts()["totals"]["site"]
    assert {each["label"]: each["rows"] for each in totals} == {"007": 30, "7": 90}


def test_a_compressed_copy_of_the_input_is_no_part(visits):
    visits.to_csv("in.csv.gz", index=False)
    assert opdis("split in.csv --parts 2 --refine none").exit_code == 0


def test_files_that_are_large_together_are_split_into_the_same_parts(visits, monkeypatch):
    visits.to_csv("more.csv", index=False)
    arguments = {"parts": 3, "classes": "type", "rng": 1}
    held = og.split_file(["in.csv", "more.csv"], "held", **arguments)
    monkeypatch.setattr(reader, "STREAMED_FROM_BYTES", Path("in.csv").stat().st_size + 1)
    streamed = og.split_file(["in.csv", "more.csv"], "streamed", **arguments)
    for name, path in held.outputs.items():
        assert streamed.outputs[name].read_bytes() == path.read_bytes()


@pytest.mark.parametrize("spelling", ["{:.1e}", "{:.18e}", "{:9}", "{:.2f}", "+{}"])
def test_a_patients_number_is_one_label_however_it_is_written(here, spelling):
    patients, x = np.arange(1, 21).repeat(3) * 10**5, np.random.default_rng(0).random(60)
    pd.DataFrame({"x": x, "pt": [*map(spelling.format, patients)]}).to_csv("a.csv", index=False)
    pd.DataFrame({"x": x, "pt": patients}).to_parquet("b.parquet")
    split = og.split_file(["a.csv", "b.parquet"], "part.csv", 2, groups="pt", rng=1)
    first, second = ({*pd.read_csv(path)["pt"].astype(float)} for path in split.outputs.values())
    assert len(first) + len(second) == 20


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_codes_that_look_like_equal_numbers_stay_apart(here, name):
    frame = pd.DataFrame({"x": np.arange(60) / 7, "icd": ["250.1", "250.10", "V10.1"] * 20})
    (frame.to_csv if name == "a.csv" else frame.to_parquet)(name, index=False)
    og.downsample_file(name, "b.parquet", classes="icd", per_class=5)
    assert pd.read_parquet("b.parquet")["icd"].value_counts().tolist() == [5, 5, 5]


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("Alien: Romulus,,\nBarbie,,\n", "skip_footer=0 if it is data"),
        ("Mission: Impossible,,\n", "skip_footer=0 if it is data"),
        ("title,a,b\nFilm 61,1,2\n", "header stands again at line 62"),
    ],
)
def test_rows_that_may_not_be_data_are_never_dropped_or_divided_unasked(here, ending, message):
    rows = "".join(f"Film {i},{i / 7:.2f},{i % 9}\n" for i in range(60))
    (here / "a.csv").write_text(f"title,a,b\n{rows}{ending}")
    with pytest.raises(ValueError, match=message):
        og.split_file("a.csv", "parts/", 2)
