"""Inputs as URLs: file://, fsspec's memory://, and a server on the loopback address."""

import base64
import json
import tempfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import opdis_gpu as og
from opdis_gpu._cli import main
from opdis_gpu._files.urls import without_credentials
from tests.io.files import chosen, said, sample, saved

fsspec = pytest.importorskip("fsspec")


@pytest.fixture(autouse=True)
def leaves_no_copy(here, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(folder := tmp_path_factory.mktemp("temporary")))
    yield
    assert not [*folder.glob("opdis-*")]


@pytest.fixture
def memory():
    yield (files := fsspec.filesystem("memory"))
    files.store.clear()


@pytest.fixture
def server(here):
    """The address of the folder `served`, which takes ann's password or a token."""
    pytest.importorskip("aiohttp")
    password = "Basic " + base64.b64encode(b"ann:hunter2").decode()

    class Handler(SimpleHTTPRequestHandler):
        def send_head(self):
            if self.headers["Authorization"] == password or self.path.endswith("?token=hunter2"):
                return super().send_head()
            return self.send_error(401)

        def log_message(self, *_):
            pass

    Path("served").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=here / "served")) as own:
        threading.Thread(target=own.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{own.server_port}"
        own.shutdown()


def test_a_file_url_is_the_file(frame):
    frame.to_csv(path := Path("my cells.csv").resolve())
    assert chosen(sample(path.as_uri(), "a.csv")) == chosen(sample(path, "b.csv"))
    with pytest.raises(ValueError, match="is an input"):
        sample(path.as_uri(), path)


@pytest.mark.parametrize("inputs", ["memory://plate", "memory://plate/", "memory://pl*/*.csv"])
def test_folders_patterns_and_side_files(frame, memory, inputs):
    Path("plate").mkdir()
    frame[:25].to_csv("plate/a.csv", index=False)
    frame[25:].to_csv("plate/b.csv", index=False)
    saved("plate/sheet.csv", "file,arm\na,x\nb,y\n")
    saved("keep.csv", "file,index\nb.csv,7\n")
    memory.pipe({path.as_posix(): path.read_bytes() for path in Path().rglob("*.csv")})
    sample("plate", "local.csv", samples="plate/sheet.csv", keep="keep.csv")
    side = {"samples": "memory://plate/sheet.csv", "keep": "memory://keep.csv"}
    result = sample(inputs, "remote.csv", **side)
    assert Path("remote.csv").read_bytes() == Path("local.csv").read_bytes()
    assert [*result.indices] == ["memory://plate/a.csv", "memory://plate/b.csv"]


@pytest.mark.parametrize("inside", ["*/*.parquet", "year=2020", "year=2020/part-0.parquet"])
def test_files_inside_a_delta_table_are_refused(frame, memory, inside):
    memory.pipe("/lake/year=2020/part-0.parquet", frame.to_parquet(index=False))
    memory.pipe("/lake/_delta_log/00000000000000000000.json", b"{}")
    with pytest.raises(OSError, match="lake is a table of Delta Lake"):
        sample(f"memory://lake/{inside}", "out.csv")


def test_shards_and_archives(frame, memory):
    for k in range(2):
        memory.pipe(f"/lake/year={2020 + k}/part-0.parquet", frame[k::2].to_parquet(index=False))
    og.split_file("memory://lake", "parts/", 2, where="year == 2021", refine=None)
    assert sorted(pd.read_parquet("parts")["id"]) == frame["id"][1::2].tolist()
    with memory.open("/all.zip", "wb") as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("cells.csv", frame.to_csv(index=False))
    rows = chosen(sample("zip://cells.csv::memory://all.zip", "out.csv"))
    assert pd.read_csv("out.csv")["id"].tolist() == frame["id"][rows].tolist()


@pytest.mark.parametrize("form", ["http://ann:hunter2@{}/{}", "http://{}/{}?token=hunter2"])
def test_credentials_reach_the_server_and_nothing_else(frame, server, form):
    names = "day1/a.csv", "day2/a.csv"  # so their rows are told apart by their URLs
    for name in names:
        Path("served", name).parent.mkdir()
        frame.to_csv(Path("served", name), index=False)
    first, second = urls = [form.format(server, name) for name in names]
    shown = [f"http://{server}/{name}" for name in names]
    result = sample(urls, "out.csv", indices="rows.csv", report="out.html", checkpoint="run.json")
    assert [*result.indices] == shown == pd.read_csv("out.csv")["file"].unique().tolist()
    compared = CliRunner().invoke(main, ["compare", first, second, "--json"]).output
    assert json.loads(compared)["full"] == shown[0]
    written = [path.read_text(encoding="utf-8") for path in Path().glob("*.*")]
    for text in said(result), json.dumps(result.facts()), compared, *written:
        assert "hunter2" not in text
        assert tempfile.tempdir not in text


def test_errors_name_the_url_without_its_credentials(server, memory):
    saved("served/bad.parquet", "not Parquet")
    for url, message in {
        f"http://ann:hunter2@{server}/absent.csv": f"read http://{server}/absent.csv.*404",
        f"http://{server}/bad.parquet?token=hunter22": "401",
        f"http://ann:hunter2@{server}/bad.parquet": f"http://{server}/bad.parquet is damaged",
        "memory://absent/*.csv": r"There is no file memory://absent/\*\.csv",
        "unheard://ann:hunter2@place/a.csv": "not known",
    }.items():
        with pytest.raises((OSError, ValueError), match=message) as caught:
            sample(url, "out.csv")
        assert "hunter2" not in str(caught.value)
    with pytest.raises(ValueError, match="Cannot write to the URL memory://out/"):
        sample("served/bad.parquet", "memory://out/")


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://KEY:se/cr@et@bucket/a.csv", "s3://bucket/a.csv"),
        ("https://token@host:8080/a@b.csv?sig=x@y#z", "https://host:8080/a@b.csv"),
        ("hf://datasets/org/name@main/a.csv", "hf://datasets/org/name@main/a.csv"),
        ("zip://a.csv::ftp://ann:pw@host/all.zip", "zip://a.csv::ftp://host/all.zip"),
        ("what?.csv", "what?.csv"),
    ],
)
def test_what_is_shown_of_a_url(url, shown):
    assert without_credentials(url) == shown
