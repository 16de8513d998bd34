import json
from pathlib import Path

import pytest

import opdis_gpu as og

from .version_1_calls import CALLS, write_inputs

STORED = json.loads(Path(__file__).with_name("version_1.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", CALLS)
def test_a_version_1_checkpoint_ends_on_the_rows_of_its_day(here, name):
    write_inputs()
    for file, content in STORED[name]["checkpoints"].items():
        Path(file).write_text(json.dumps(content))
    inputs, output, options = CALLS[name]
    for n_trials in (20, 40):  # it may be taken up more than once
        result = og.downsample_file(
            inputs, output, **options, n_trials=n_trials, checkpoint="run.json", force=True
        )
    assert [rows.tolist() for rows in result.indices.values()] == STORED[name]["rows"]
