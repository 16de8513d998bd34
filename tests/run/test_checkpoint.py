"""Checkpoints that a release wrote, and the faults of the machine around one."""

import errno
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import opdis_gpu as og

STORED = Path(__file__).with_name("version_1")
ROWS = np.arange(1200)
FRAME = pd.DataFrame(
    {
        "row": ROWS,
        "x": ROWS**2 % 1009 / 7,
        "cell_id": ROWS**3 % 997,
        "site": [f"site {i * i % 5}" for i in ROWS],
        "visit": pd.Timestamp("2020") + pd.to_timedelta(ROWS**2 % 211, "D"),
        "batch": ROWS // 100,
        "kind": np.where(ROWS % 50, "T", "rare"),
    }
)
# Version 0.1.0 stored 100 trials of each call, and gave rows.json for 1,000.
CALLS = {
    "crossed": (
        FRAME[["x", "batch", "kind"]],
        50,
        {"classes": ["batch", "kind"], "min_per_class": 0},
    ),
    "text": (FRAME, 30, {"classes": "kind"}),
    "large": (np.arange(2**21 + 5) ** 2 % 1009, 5, {}),
}
# The same for 0.2.0, which compared `userid` and `SEQN`, and skipped `USUBJID` as free text.
NAMED = FRAME.assign(userid=ROWS * 7 % 1201, SEQN=ROWS + 93_703, USUBJID=[f"S{i}" for i in ROWS])
VERSION_2_CALLS = {
    "mixed": (FRAME, {"classes": ["batch", "kind"]}),
    "identifiers": (NAMED, {"classes": "kind", "within_classes": True}),
}


@pytest.mark.parametrize("name", CALLS)
def test_version_1_ends_on_the_rows_of_its_day(tmp_path, name):
    data, size, options = CALLS[name]
    path = shutil.copy(STORED / f"{name}.json", tmp_path)
    expected = json.loads((STORED / "rows.json").read_text())[name]
    assert og.downsample(data, size, rng=1, n_trials=1000, **options).indices.tolist() != expected
    for n_trials in 300, 1000:  # it is still of version 1 once it has been written again
        result = og.downsample(data, size, n_trials=n_trials, checkpoint=path, **options)
    assert result.indices.tolist() == expected


@pytest.mark.parametrize("name", VERSION_2_CALLS)
@pytest.mark.parametrize("from_file", [False, True])
def test_version_2_ends_on_the_rows_of_its_day(here, name, from_file):
    data, options = VERSION_2_CALLS[name]
    stored = STORED.with_name("version_2")
    options = options | {"n_trials": 1000, "checkpoint": shutil.copy(stored / f"{name}.json", here)}
    if from_file:
        data.to_parquet("data.parquet")
        (rows,) = og.downsample_file("data.parquet", "out.csv", 30, **options).indices.values()
    else:
        rows = og.downsample(data, 30, **options).indices
    assert rows.tolist() == json.loads((stored / "rows.json").read_text())[name]


@pytest.mark.parametrize("version", [1, 2])
def test_nested_keys_are_left_out_as_they_were(here, version):
    stored = STORED.with_name(f"version_{version}")
    meta = [{"lang": "ab"[i % 2], "score": i * i % 13} for i in ROWS.tolist()]
    FRAME[["x", "batch"]].assign(meta=meta).to_parquet("data.parquet")
    options = {"n_trials": 1000, "checkpoint": shutil.copy(stored / "nested.json", here)}
    (rows,) = og.downsample_file("data.parquet", "out.csv", 30, **options).indices.values()
    assert rows.tolist() == json.loads((stored / "rows.json").read_text())["nested"]


def test_a_second_run_is_refused(tmp_path, monkeypatch):
    path, refusals, real = tmp_path / "run.json", [], os.fsync

    def meanwhile(descriptor):
        with pytest.raises(ValueError, match="in use by another run") as refusal:
            og.downsample(FRAME, 30, checkpoint=path)
        refusals.append(refusal)
        real(descriptor)

    monkeypatch.setattr(os, "fsync", meanwhile)
    og.downsample(FRAME, 30, n_trials=50, checkpoint=path)
    assert refusals
    assert list(tmp_path.iterdir()) == [path]


def test_a_full_disk_costs_the_checkpoint_and_not_the_sample(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.warns(RuntimeWarning, match=r"run\.json: No space left") as caught:
        result = og.downsample(FRAME, 30, rng=1, checkpoint=tmp_path / "run.json")
    assert result.trial == og.downsample(FRAME, 30, rng=1, n_trials=1000).trial
    assert (len(caught), list(tmp_path.iterdir())) == (1, [])
