import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from opdis_gpu._cli import main

ROOT = Path(__file__).parents[1]


def test_the_notebook_runs(tmp_path):
    pytest.importorskip("nbclient")
    notebook, done = ROOT / "examples" / "colab.ipynb", tmp_path / "done.ipynb"
    command = ["-c", "from nbclient.cli import main; main()", notebook, "--output", done]
    subprocess.run([sys.executable, *command], check=True)
    cells = json.loads(done.read_text(encoding="utf-8"))["cells"]
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 1
    assert any("trials a second" in "".join(output.get("text", "")) for output in outputs)


def test_the_readmes_example_prints_what_it_shows(tmp_path, monkeypatch):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    command = shlex.split(readme.partition("&& opdis ")[2].partition("\n")[0])
    monkeypatch.chdir(tmp_path)
    arguments = [str(ROOT / word) if word.startswith("examples") else word for word in command]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0
    for line in result.output.splitlines():
        assert line in readme or line.startswith("Search")
