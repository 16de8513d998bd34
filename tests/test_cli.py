import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from pandas.testing import assert_frame_equal
from scipy.stats import ks_2samp

import opdis_gpu as og
from opdis_gpu._cli import main
from opdis_gpu._io import csv


def opdis(command):
    return CliRunner().invoke(main, command.split(), catch_exceptions=False)


def summary(command):
    result = opdis(f"{command} --json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def lines(name):
    return Path(name).read_text(encoding="utf-8").splitlines()


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["CD4", "CD8"])
    frame["type"] = ["T"] * 150 + ["B"] * 50
    frame.to_csv("in.csv", index=False)
    return frame


def test_the_command_chooses_the_librarys_rows(frame):
    facts = summary(
        "sample in.csv --class-column type --size 10% --seed 1 -o a.csv --removed b.csv"
    )
    result = og.downsample(frame, 20, classes="type", rng=1)
    header, *records = lines("in.csv")
    assert lines("a.csv") == [header, *np.array(records)[result.mask]]
    assert lines("b.csv") == [header, *np.array(records)[~result.mask]]
    assert facts["classes"][1] == {"label": "B", "rows": 50, "sampled": 5}
    assert (facts["score"], facts["trial"], facts["device"]) == (result.score, result.trial, "cpu")
    worst = result.columns[result.distances.argmax()]
    assert facts["worst_column"] == worst
    assert facts["worst_column_gap"] == pytest.approx(
        ks_2samp(frame[worst], result.reduced[worst])[0]
    )
    plain = og.draw_masks(
        200, 20, classes=frame["type"], n_trials=facts["random"]["samples"], rng=1
    )
    assert facts["random"]["score"] == pytest.approx(np.median(og.distances(frame, plain).max(1)))


def test_the_summary_shows_a_seed_that_repeats_the_run():
    text = opdis("sample in.csv --class-column type --size 20 -o a.csv").stdout
    for expected in (r"T +150 +75% +15 +75%", "Worst column +CD", "times as far", "trials on cpu"):
        assert re.search(expected, text)
    seed = re.search(r"--seed (\d+)", text)[1]
    opdis(f"sample in.csv --class-column type --size 20 -o b.csv --seed {seed}")
    assert lines("a.csv") == lines("b.csv")


@pytest.mark.parametrize(
    ("size", "rows"), [("1", 1), ("1e2", 100), ("0.1", 20), ("1.25%", 2), ("100%", 200)]
)
def test_sizes(size, rows):
    assert opdis(f"sample in.csv --size {size} --trials 1e1 -o a.csv").exit_code == 0
    assert len(lines("a.csv")) == rows + 1


def test_a_million_trials_on_flow_cytometry(real_data):
    facts = summary(
        f"sample {real_data}/flow.csv --class-column Cls --size 1% --trials 1e6 --seed 1 -o a.csv"
    )
    assert (len(lines("a.csv")), facts["trial"]) == (1118, 663_271)
    assert facts["random"]["score"] > 3 * facts["score"]


def test_cells_keep_their_text():
    records = [f'{i:05},180.{i}0,{"None" if i % 2 else ""},"µ, ""{i}"""' for i in range(20)]
    Path("in.csv").write_text(
        "\ufeff" + "\r\n".join(["id,x,type,note", *records]), "utf-8", newline=""
    )
    facts = summary("sample in.csv --class-column type --size 6 -o a.csv --removed b.parquet")
    assert [count["label"] for count in facts["classes"]] == [None, "None"]
    assert len(set(lines("a.csv")) & set(records)) == 6
    rest = pd.read_parquet("b.parquet")
    assert (set(rest["id"].str.len()), rest["x"].dtype) == ({5}, float)


def test_parquet_keeps_its_schema_and_gives_the_same_rows(frame):
    frame = frame.astype({"type": "category"}).set_axis(pd.Index(np.arange(200) ** 2, name="id"))
    frame.to_parquet("in.parquet")
    options = "--class-column type --size 20 --seed 1"
    assert summary(f"sample in.parquet {options} -o a.parquet")["columns"] == ["CD4", "CD8"]
    assert pq.read_schema("a.parquet").equals(pq.read_schema("in.parquet"), check_metadata=True)
    expected = og.downsample(frame, 20, classes="type", rng=1).reduced
    assert_frame_equal(pd.read_parquet("a.parquet"), expected)
    summary(f"sample in.parquet {options} -o a.csv")
    assert pd.read_csv("a.csv")["id"].tolist() == expected.index.tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--size 1.0", "ambiguous"),
        ("--size 0", "write a row count"),
        ("--size 120%", "write a row count"),
        ("--size 1e999999999", "write a row count"),
        ("--size 201", "only 200 rows"),
        ("--trials 1.5", "whole number"),
        ("--statistic median", "'ad', 'cvm'"),
        ("--class-column Type", "Did you mean 'type'"),
        ("--class-column CD4", "--min-per-class 0"),
        ("-o in.csv --force", "is the input"),
        ("--removed ./in.csv --force", "is the input"),
        ("--removed out.csv", "a file each"),
        ("-o out.xlsx", "Use .csv or .parquet"),
        ("-o nowhere/out.csv", "not a writable folder"),
    ],
)
def test_bad_options_get_a_message_and_lose_nothing(arguments, message):
    before = lines("in.csv")
    result = opdis(f"sample in.csv --size 10 -o out.csv {arguments}")
    assert result.exit_code != 0
    assert message in result.output
    assert (lines("in.csv"), list(Path().iterdir())) == (before, [Path("in.csv")])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "Empty CSV"),
        ("a.csv", b"x,y\n", "no rows"),
        ("a.csv", b"x,y\na,b\nc,d\n", "no numeric column"),
        ("a.csv", b"x,y\n1,2\n3,<0.5\n5,6\n", "'y' holds numbers, but row 3 .* '<0.5'"),
        ("a.csv", b'x,y\n1,"2,5"\n3,"4,5"\n', "'y' holds numbers, but row 2 .* '2,5'"),
        ("a.csv", b"x,y\n1,2\n3\n", "Expected 2 columns"),
        ("a.csv", b"x;y\n1;2\n3;4\n", "not separated by commas"),
        ("a.csv", b"1.5,2\n3,4\n5,6\n", "first line holds numbers"),
        ("a.csv", "µ,y\n1,2\n3,4\n".encode("cp1252"), "UTF-8"),
        ("a.parquet", b"x,y\n1,2\n3,4\n", "Cannot read a.parquet"),
    ],
)
def test_bad_files_get_a_message(name, content, message):
    Path(name).write_bytes(content)
    result = opdis(f"sample {name} --size 1 -o out.csv")
    assert result.exit_code == 1
    assert re.search(message, result.output)


def test_a_link_to_the_input_is_the_input():
    Path("link.csv").symlink_to("in.csv")
    assert "is the input" in opdis("sample in.csv --size 10 -o link.csv --force").output


def test_an_existing_output_needs_force_and_stays_private():
    Path("out.csv").write_text("precious")
    Path("out.csv").chmod(0o600)
    assert "--force" in opdis("sample in.csv --size 10 -o out.csv").output
    assert lines("out.csv") == ["precious"]
    summary("sample in.csv --size 10 -o out.csv --force")
    assert (len(lines("out.csv")), Path("out.csv").stat().st_mode & 0o777) == (11, 0o600)


def test_a_failed_write_leaves_nothing(monkeypatch):
    def disk_full(source, rows, path):
        path.write_text("half")
        raise OSError("No space left on device")

    monkeypatch.setattr(csv, "write", disk_full)
    result = opdis("sample in.csv --size 10 -o out.parquet --removed rest.csv")
    assert "No space left" in result.output
    assert list(Path().iterdir()) == [Path("in.csv")]
