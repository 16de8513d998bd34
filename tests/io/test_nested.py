"""Keys inside JSON objects and Parquet structs are columns, and are written back as they were."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from opdis_gpu._io import lines, nested, reader
from tests.io.files import chosen, expected, sample, saved


@pytest.fixture(params=["whole", "streamed"], autouse=True)
def size(request, here, monkeypatch):
    monkeypatch.setattr(lines, "CHUNK_BYTES", 2**11)
    if request.param == "streamed":
        monkeypatch.setattr(reader, "STREAMED_FROM_ROWS", 1)


def documents():
    rng = np.random.default_rng(0)
    found = [
        {"n": int(n), "meta": {"lang": ["en", "de", "fr"][n % 3], "quality": {"score": x}}}
        for n, x in zip(rng.integers(0, 50, 150), rng.normal(size=150).round(3), strict=True)
    ]
    found[40]["meta"], found[90]["meta"]["quality"] = None, None
    found[-1]["meta"]["late"] = 1.5
    return found


def flat(found):
    frame = pd.json_normalize(found)
    return frame[["n", "meta.lang", "meta.quality.score", "meta.late"]]


def jsonl(name, found):
    return saved(name, "".join(json.dumps(each) + "\n" for each in found))


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_nested_keys_are_columns(name):
    frame, table = flat(found := documents()), pa.Table.from_struct_array(pa.array(found))
    jsonl(name, found) if name == "a.jsonl" else pq.write_table(table, name)
    rows = chosen(sample(name, "out.parquet", classes="meta.lang"))
    assert rows == expected(frame, classes="meta.lang")
    assert pq.read_table("out.parquet").to_pylist() == table.take(rows).to_pylist()
    assert chosen(sample(name, "out.csv", exclude="meta")) == expected(frame[["n"]])
    assert chosen(sample(name, "out.csv", columns="meta")) == expected(frame.drop(columns="n"))
    where = "meta.lang.str.startswith('d') and `meta.quality.score` > 0"
    passing = frame.query("`meta.lang` == 'de' and `meta.quality.score` > 0").index.tolist()
    assert chosen(sample(name, "out.jsonl", len(passing), where=where)) == passing


def test_a_key_whose_type_varies_leaves_the_others_as_they_are():
    found = documents()
    found[5]["meta"]["quality"]["score"], found[100]["meta"] = "unknown", "lost"
    path, frame = jsonl("a.jsonl", found), flat(found)
    frame["meta.quality.score"] = pd.to_numeric(frame["meta.quality.score"], errors="coerce")
    rows = chosen(sample(path, "out.jsonl", classes="meta.lang"))
    assert rows == expected(frame, classes="meta.lang")
    assert Path("out.jsonl").read_bytes() == jsonl("b", [found[i] for i in rows]).read_bytes()


def test_files_are_pooled_by_the_keys_that_all_have():
    found = documents()
    inputs = [jsonl("b.jsonl", found[75:]), jsonl("a.jsonl", found[:75])]
    compared = {*sample(inputs, "out.jsonl").facts()["columns"]}
    assert compared == {"n", "meta.lang", "meta.quality.score"}


def test_mappings_images_and_stored_names_are_left_alone(monkeypatch):
    monkeypatch.setattr(nested, "MAX_KEYS", 100)
    found = [{"a.b": i % 7, "a": {"b": "x"}, "words": {f"w{i}": 1}} for i in range(150)]
    images = [{"bytes": b"?", "path": "ab"[i % 2]} for i in range(150)]
    pq.write_table(pa.table({"a.b": np.arange(150) % 7, "image": images}), "a.parquet")
    for name in jsonl("a.jsonl", found), "a.parquet":
        assert [*sample(name, "out.csv").facts()["columns"]] == ["a.b"]
