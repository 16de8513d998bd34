"""Pipes, signals and full disks."""

import io
import json
import os
import signal
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from opdis_gpu._cli import main
from opdis_gpu._io import formats
from opdis_gpu._run import driver
from tests.io.files import expected, sample

QUICK = "--size 12 --trials 20 --seed 1 --jobs 1"


def opdis(command, piped=None):
    return CliRunner().invoke(main, command.split(), piped, catch_exceptions=False)


@pytest.fixture(autouse=True)
def table(frame, here, monkeypatch):
    frame.to_csv("in.csv", index=False)
    monkeypatch.setattr("tempfile.tempdir", str(here))


def left():
    return sorted(path.name for path in Path().iterdir())


def test_a_pipe_in_and_out_with_the_summary_on_standard_error(frame):
    text = frame.to_csv(sep=";", index=False, lineterminator="\n")
    result = opdis(f"sample - -o - {QUICK} --json", text.encode())
    header, *records = text.splitlines()
    wanted = [header, *(records[row] for row in expected(frame))]
    assert result.stdout_bytes.decode().splitlines() == wanted
    assert json.loads(result.stderr)["size"] == 12
    assert left() == ["in.csv"]


def test_format_names_what_a_pipe_holds(frame):
    wanted = frame.iloc[expected(frame)].reset_index(drop=True)
    written = opdis(f"sample in.csv -o - --format parquet {QUICK}").stdout_bytes
    pd.testing.assert_frame_equal(pd.read_parquet(io.BytesIO(written)), wanted)
    assert opdis(f"sample - --format parquet -o a.csv {QUICK}", frame.to_parquet()).exit_code == 0
    pd.testing.assert_frame_equal(pd.read_csv("a.csv"), wanted)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_a_named_pipe(frame):
    os.mkfifo("fifo")
    threading.Thread(target=lambda: Path("fifo").write_bytes(Path("in.csv").read_bytes())).start()
    assert opdis(f"sample fifo --indices - {QUICK}").stdout.split() == [*map(str, expected(frame))]


def test_indices_need_no_other_output(frame):
    assert "positions to i.txt" in opdis(f"sample in.csv --indices i.txt {QUICK}").stdout
    assert np.loadtxt("i.txt").tolist() == expected(frame)
    assert left() == ["i.txt", "in.csv"]
    assert opdis(f"sample in.csv {QUICK}").exit_code == 2


def test_an_error_puts_nothing_in_the_pipe():
    result = opdis("sample - -o - --size 99", b"x\n1\n2\n")
    assert (result.exit_code, result.stdout, left()) == (1, "", ["in.csv"])


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_to_end_is_ctrl_c(name, monkeypatch):
    if not hasattr(signal, name):
        pytest.skip(f"no {name}")
    number, write = getattr(signal, name), formats.write
    before = signal.signal(number, signal.SIG_DFL)

    def send(*_):
        assert signal.getsignal(number) is not signal.SIG_DFL  # or the tests would end here
        signal.raise_signal(number)

    @contextmanager
    def signalling(*_):
        yield send

    try:
        monkeypatch.setattr(formats, "write", lambda *given: [write(*given), send()][0])
        while_writing = opdis(f"sample in.csv -o new/ {QUICK}")
        assert (while_writing.exit_code, left()) == (130, ["in.csv"])
        monkeypatch.setattr(driver, "counter", signalling)  # the one in writing is now its second
        while_searching = opdis("sample in.csv -o a.csv --size 12 --trials 1e9")
        assert (while_searching.exit_code, left()) == (130, ["a.csv", "in.csv"])
        assert len(pd.read_csv("a.csv")) == 12
        assert signal.getsignal(number) is signal.SIG_DFL
    finally:
        signal.signal(number, before)


@pytest.mark.parametrize("extension", ["csv", "npy", "xlsx", "parquet", "fcs"])
def test_a_disk_that_takes_no_more_is_named_with_the_path(extension):
    resource = pytest.importorskip("resource")
    np.save("in.npy", np.random.default_rng(0).random((1000, 4)))
    sample("in.npy", f"out.{extension}")
    before, limits = (
        Path(f"out.{extension}").read_bytes(),
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, limits[1]))
    try:
        result = opdis(f"sample in.npy -o out.{extension} --size 100% --force")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.stderr == f"Error: Cannot write out.{extension}: File too large.\n"
    assert Path(f"out.{extension}").read_bytes() == before
    assert left() == ["in.csv", "in.npy", f"out.{extension}"]


def test_a_draft_is_a_file_beside_its_target_and_a_private_one_is_private(monkeypatch):
    Path("out").mkdir()
    Path("out/private.csv").touch(0o600)
    write, drafts = formats.write, []

    def watched(parts, path, *rest):
        notes = write(parts, path, *rest)
        drafts.append((path.parent, path.stat().st_mode))
        return notes

    monkeypatch.setattr(formats, "write", watched)
    sample("in.csv", "out/a.csv", removed="out/private.csv")
    usual, private = (Path(name).stat().st_mode for name in ("in.csv", "out/private.csv"))
    assert drafts == [(Path("out").resolve(), usual), (Path("out").resolve(), private)]
