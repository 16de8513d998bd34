import dataclasses
import inspect
import json
import re
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.stats import ks_2samp

import opdis_gpu as og
from opdis_gpu._cli import main
from opdis_gpu._io.reader import ReadOptions
from opdis_gpu._run import search
from opdis_gpu._run.options import Options
from tests.optional import needs_cluster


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
    assert facts["worst_column"] == result.columns[result.distances.argmax()]
    gaps = [ks_2samp(frame[name], result.reduced[name])[0] for name in result.columns]
    assert facts["gap"] == pytest.approx(max(gaps))


def test_the_summary_shows_a_seed_that_repeats_the_run():
    text = opdis("sample in.csv --class-column type --size 20 -o a.csv").stdout
    for expected in (r"T +150 +75% +15 +75%", "Largest gap .* in CD", "random", "halving"):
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


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("--per-class 30", {"per_class": 30}),
        ("--per-class T=7 --per-class B=9", {"per_class": {"T": 7, "B": 9}}),
        ("--size 20 --within-classes", {"size": 20, "within_classes": True}),
        ("--size 20 --keep 3,10-12", {"size": 20, "keep": [3, 10, 11, 12]}),
        ("--size 20 --first-trial 1e3", {"size": 20, "first_trial": 1000}),
        ("--size 20 --min-per-class 8", {"size": 20, "min_per_class": 8}),
        (
            "--size 20 --exclude cd4 --statistic ks",
            {"size": 20, "columns": "CD8", "statistic": "ks"},
        ),
        ("--size 20 --no-standardize", {"size": 20, "standardize": False}),
        ("--size 20 --no-presample", {"size": 20, "presample": False}),
        ("--size 20 --pca-importance", {"size": 20, "pca_importance": True}),
        ("--size 20 --refine marginal", {"size": 20, "refine": "marginal"}),
    ],
)
def test_flags_are_the_librarys_keywords(frame, flags, keywords):
    common = "--class-column type --trials 20 --seed 1 --device cpu --jobs 1 --indices i.txt"
    text = opdis(f"sample in.csv -o a.csv {common} {flags}").stdout
    result = og.downsample(frame, classes="type", n_trials=20, rng=1, **keywords)
    assert np.loadtxt("i.txt").tolist() == result.indices.tolist()
    written = og.downsample_file("in.csv", "b.csv", classes="type", n_trials=20, rng=1, **keywords)
    assert written.indices[Path("in.csv")].tolist() == result.indices.tolist()
    assert ("for each class" in text) == (result.by_class is not None)


def test_python_the_file_api_and_the_command_have_the_same_options():
    options, reading = set(Options.names()), {each.name for each in dataclasses.fields(ReadOptions)}
    reading -= {"progress", "stream", "strict", "weights"}  # which no user gives it
    in_python = inspect.signature(og.downsample).parameters
    assert in_python.keys() - {"data"} - reading == options
    assert all(in_python[name].default == getattr(Options, name) for name in options)
    for_files = inspect.signature(og.downsample_file).parameters.keys() - {"options"}
    flags = {parameter.name for parameter in main.commands["sample"].params}
    no_use_at_a_prompt = {"exhaustive"}
    assert flags - {"as_json"} == (options | reading | for_files) - no_use_at_a_prompt


def test_crossed_classes(frame):
    frame.assign(day=[1, None] * 100).to_csv("in.csv", index=False)
    counts = " ".join(f"--per-class {x}" for x in ("T/1.0=1", "T/NA=2", "B/1.0=3", "B/NA=4"))
    facts = summary(f"sample in.csv --class-column type --class-column day {counts} -o a.csv")
    assert [count["sampled"] for count in facts["classes"]] == [1, 2, 3, 4]


def repeat(text, command):
    """Run `command` with the flags that the summary gives for it."""
    flags = re.search(r"--seed \d+ --trials \d+", " ".join(text.split()))[0]
    assert opdis(f"{command} {flags} -o again.csv").exit_code == 0
    return lines("again.csv")


def test_a_timed_run_says_how_to_repeat_it():
    text = opdis("sample in.csv --size 20 --time-limit 0.05s -o a.csv").stdout
    assert repeat(text, "sample in.csv --size 20") == lines("a.csv")


def test_ctrl_c_writes_the_best_so_far(monkeypatch):
    @contextmanager
    def interrupting(*_, **__):
        def advance(count):
            raise KeyboardInterrupt

        yield advance

    with monkeypatch.context() as patch:
        patch.setattr(search, "counter", interrupting)
        result = opdis("sample in.csv --size 20 --trials 1e9 -o a.csv")
        Path("second.csv").write_bytes(Path("in.csv").read_bytes())
        several = opdis("sample in.csv second.csv --size 20 --trials 1e9 -o out")
    assert (result.exit_code, several.exit_code) == (130, 130)
    assert re.search(r"Interrupted +After [\d,]+ trials", result.stdout)
    assert repeat(result.stdout, "sample in.csv --size 20") == lines("a.csv")
    assert list(Path("out").iterdir()) == [Path("out/in.csv")]


@needs_cluster
def test_a_scheduler_gives_the_same_rows():
    distributed = pytest.importorskip("distributed")
    options = {
        "n_workers": 1,
        "threads_per_worker": 1,
        "processes": False,
        "dashboard_address": None,
    }
    with distributed.LocalCluster(protocol="tcp", host="127.0.0.1", **options) as cluster:
        flag = f"--scheduler {cluster.scheduler_address}"
        facts = summary(f"sample in.csv --size 20 --seed 1 --trials 1000 {flag} -o a.csv")
    assert facts["device"].startswith("dask")
    assert (
        facts["trial"]
        == summary("sample in.csv --size 20 --seed 1 --trials 1000 -o b.csv")["trial"]
    )


def test_compare(frame):
    frame.iloc[::7].iloc[:, ::-1].to_parquet("part.parquet", index=False)
    facts = summary("compare in.csv part.parquet --class-column type")
    own = og.compare(frame, range(0, 200, 7), classes="type").facts()
    assert facts["classes"] == own["classes"]
    assert facts["worst_ks"] == pytest.approx(own["worst_ks"])
    assert "CD4 (excluded)" in opdis("compare in.csv part.parquet --exclude CD4").stdout
    assert "full data first" in opdis("compare part.parquet in.csv").output
    frame.add_prefix("x").to_csv("other.csv", index=False)
    assert "has none of the columns 'CD4', 'CD8'" in opdis("compare in.csv other.csv").output


@pytest.mark.parametrize("command", ["sample in.csv --size 20 -o a.csv", "compare in.csv in.csv"])
def test_reports_are_outputs_like_the_others(command, monkeypatch):
    Path("r.html").write_text("precious")
    assert "--force" in opdis(f"{command} --report r.html").output
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "matplotlib", None)
        assert "[plot]" in opdis(f"{command} --report r.html --force").output
    assert (lines("r.html"), Path("a.csv").exists()) == (["precious"], False)
    assert "Wrote a report" in opdis(f"{command} --report r.html --force").output
    assert "CD8" in Path("r.html").read_text(encoding="utf-8")


def test_control_characters_do_not_reach_the_terminal(frame):
    frame.replace("T", "\x1b]0;T\x07").to_csv("in.csv", index=False)
    assert r"\x1b]0;T\x07" in opdis("sample in.csv --class-column type --size 9 -o a.csv").stdout


def test_messages_name_flags_but_leave_the_users_words(frame):
    Path("n_trials").mkdir()
    assert "The folder n_trials holds no" in opdis("sample n_trials --size 5 -o a.csv").output
    assert "--trials must be" in opdis("sample in.csv --size 5 --trials 0 -o a.csv").output
    with pytest.raises(ValueError, match="n_trials must be"):
        og.downsample_file("in.csv", "a.csv", 5, n_trials=0)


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
        ("--class-column tpye", "Did you mean 'type'"),
        ("--class-column CD4", "--min-per-class 0"),
        ("-o in.csv --force", "is an input"),
        ("--removed ./in.csv --force", "is an input"),
        ("--removed out.csv", "a file each"),
        ("-o out.json", "no known extension"),
        ("--trials 0", "--trials must be"),
        ("--trials 5.000", "ambiguous"),
        ("--per-file 5", "one of --size"),
        ("--per-class 5 --per-class T=1", "LABEL=COUNT"),
        ("--keep 5-2", "write row positions"),
        ("--keep 200", "--keep holds 200"),
        ("--keep none.txt", "nor a file"),
        ("--time-limit soon", "--time-limit must be"),
        ("--within-classes", "needs --class-column"),
        ("--device cpu,tpu", "tpu"),
        ("--decimal dot", "point or comma"),
        ("-o nowhere/out.csv", "not a writable folder"),
    ],
)
def test_bad_options_get_a_message_and_lose_nothing(arguments, message):
    before = lines("in.csv")
    result = opdis(f"sample in.csv --size 10 -o out.csv {arguments}")
    assert result.exit_code != 0
    assert message in result.output
    assert (lines("in.csv"), list(Path().iterdir())) == (before, [Path("in.csv")])


def test_a_link_to_the_input_is_the_input():
    with suppress(OSError):
        Path("link.csv").symlink_to("in.csv")
    if not Path("link.csv").exists():
        pytest.skip("Wine makes no symbolic links, and Windows only with a privilege")
    assert "is an input" in opdis("sample in.csv --size 10 -o link.csv --force").output


def test_an_existing_output_needs_force_and_stays_private():
    Path("out.csv").write_text("precious")
    Path("out.csv").chmod(0o600)
    private = Path("out.csv").stat().st_mode  # Windows has no such modes
    assert "--force" in opdis("sample in.csv --size 10 -o out.csv").output
    assert lines("out.csv") == ["precious"]
    summary("sample in.csv --size 10 -o out.csv --force")
    assert (len(lines("out.csv")), Path("out.csv").stat().st_mode) == (11, private)


def test_rows_above_and_below_the_table_can_be_named():
    header, *records = lines("in.csv")
    Path("survey.csv").write_text("\n".join([header, "1,2,T", *records, "3,4,B", "5,6,B"]))
    flags = "--size 20 --trials 20 --seed 1"
    summary(f"sample survey.csv --header-rows 2 --skip-footer 2 {flags} --indices a.txt")
    summary(f"sample in.csv {flags} --indices b.txt")
    assert lines("a.txt") == lines("b.txt")
