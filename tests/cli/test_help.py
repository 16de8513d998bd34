"""--help, -n and --quiet."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from opdis_gpu._cli import main
from opdis_gpu._core import messages
from opdis_gpu._run import driver


def opdis(command):
    return CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)


@pytest.fixture(autouse=True)
def table(frame, here):
    frame.to_csv("in.csv", index=False)


@pytest.mark.parametrize(
    ("name", "first"), [("sample", "-n"), ("split", "--parts"), ("compare", "--class-column")]
)
def test_help_has_examples_and_then_every_flag_once_in_short_sections(name, first):
    opening, *sections = re.split(r"\n\n(?=\S.*:\n)", opdis(f"{name} -h").stdout)
    assert f"Examples:\n    opdis {name} " in opening
    listed = [re.findall(r"^  (?:-\w, )?(--[\w-]+)", section, re.M) for section in sections]
    flags = [each.opts[-1] for each in main.commands[name].params if each.opts[0][0] == "-"]
    assert [flag for section in listed for flag in section] == flags
    assert len({*flags}) == len(flags)
    assert max(map(len, listed)) <= 10
    assert sections[0].startswith(f"Common options:\n  {first}")


@pytest.mark.parametrize("name", ["", "sample", "split", "compare"])
def test_the_examples_use_flags_and_values_that_exist(name):
    examples = re.findall(r"^    opdis (\w+ .*)", opdis(f"{name} --help").stdout, re.M)
    assert len(examples) > 1
    for example in examples:
        result = opdis(example)
        assert result.exit_code == 1, result.output  # a wrong flag gives 2
        assert re.search("There is no (file|folder)", result.stderr)


def test_n_is_the_size():
    for flag, name in ("-n 20%", "a.csv"), ("-n12", "b.csv"), ("--size 12", "c.csv"):
        assert "Wrote 12 of 60" in opdis(f"sample in.csv {flag} --seed 1 -o {name}").stdout
    assert len({Path(f"{name}.csv").read_bytes() for name in "abc"}) == 1


@pytest.mark.parametrize(
    "command",
    ["sample in.csv -n 9 -o a.csv", "split in.csv --parts 2 -o p/", "compare in.csv in.csv"],
)
def test_quiet_prints_nothing_but_the_json_that_is_asked_for(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", None)  # as if someone watched
    monkeypatch.setattr(messages, "DELAY_SECONDS", 0)
    assert opdis(command).stderr or "compare" in command
    result = opdis(f"{command} --force --quiet")
    assert (result.exit_code, result.output) == (0, "")
    result = opdis(f"{command} --force -q --json")
    assert (json.loads(result.stdout)["rows"], result.stderr) == (60, "")


def test_quiet_still_tells_of_errors_and_interruptions(monkeypatch):
    assert "only 60 rows" in opdis("sample in.csv -n 99 -q -o a.csv").stderr

    def interrupted(*arguments, real=driver._part_of_row):
        if arguments[-2]:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(driver, "_part_of_row", interrupted)
    result = opdis("split in.csv --parts 2 -q -o p/")
    assert (result.exit_code, result.stdout) == (130, "")
    assert "Before the parts were matched" in result.stderr
