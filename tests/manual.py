"""Run the examples of README.md and docs/. As a script, rewrite their output and pictures.

    python -m tests.manual [PAGE ...]

A page runs from top to bottom, in a folder with the data of examples/make_data.py: its `python`
blocks, and the `opdis` commands of its `sh` blocks. A block below `<!-- not run -->` is left out.
A `text` block shows what the last `python` block printed, or the first command of the last `sh`
block. A picture that a page shows is the file of that name which its examples saved.
"""

import io
import re
import runpy
import shlex
import shutil
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path

import matplotlib.pyplot as plt
import sklearn  # noqa: F401 (loads OpenMP, so that its threads can be limited)
from click.testing import CliRunner
from PIL import Image
from threadpoolctl import threadpool_limits

import opdis_gpu as og
from opdis_gpu._cli import main

ROOT = Path(__file__).parents[1]
FOLDERS = "tutorials", "how-to", "reference"
PAGES = [ROOT / "README.md", ROOT / "docs" / "choosing.md"]
PAGES += sorted(page for folder in FOLDERS for page in (ROOT / "docs" / folder).glob("*.md"))
BLOCK = re.compile(r"(?<!<!-- not run -->\n)^```(python|sh|text)\n(.*?)^```$", re.M | re.S)
COMMAND = re.compile(r"(?:^|&& )opdis (.*)", re.M)


def make_data(folder):
    runpy.run_path(str(ROOT / "examples" / "make_data.py"))["main"](folder)
    (folder / "examples").mkdir()
    shutil.copy(ROOT / "examples" / "cells.csv", folder / "examples")


def run_command(line):
    result = CliRunner().invoke(main, shlex.split(line, comments=True), catch_exceptions=False)
    assert result.exit_code == 0, f"opdis {line}\n{result.output}"
    return result.stdout.replace("\\", "/")


def run(page):
    """Run a page in the current folder. Return its text with fresh output, and its variables."""
    plt.switch_backend("agg")
    variables, printed = {}, ""

    def run_block(block):
        nonlocal printed
        language, code = block.groups()
        if language == "text":
            return f"```text\n{printed}```"
        if language == "python":
            lines_above = "\n" * block.string.count("\n", 0, block.start(2))
            with redirect_stdout(io.StringIO()) as output:
                exec(compile(lines_above + code, page, "exec"), variables)
            printed = re.sub(r" +\n", "\n", output.getvalue())
        elif outputs := [run_command(line) for line in COMMAND.findall(code.replace("\\\n", ""))]:
            printed = outputs[0]
        return block[0]

    try:
        with threadpool_limits(1):  # OpenMP's threads spin while other tests hold the cores
            return BLOCK.sub(run_block, page.read_text(encoding="utf-8")), variables
    finally:
        plt.close("all")


def pictures(page):
    """List the pictures that a page makes. The README borrows its own from another page."""
    links = re.findall(r"!\[[^]]*\]\((\.\./.*?)\)", page.read_text(encoding="utf-8"))
    return [page.parent / link for link in links]


def refresh(page):
    page.write_text(run(page)[0], encoding="utf-8", newline="\n")
    for path in pictures(page):
        with Image.open(path.name) as picture:  # a palette keeps the file small
            picture.convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(
                path, optimize=True
            )


if __name__ == "__main__":
    og.downsample(range(10**4), 100)  # compile first, so that no summary's time includes that
    with tempfile.TemporaryDirectory() as scratch:
        make_data(Path(scratch, "data"))
        for number, page in enumerate([Path(name).resolve() for name in sys.argv[1:]] or PAGES):
            with chdir(shutil.copytree(Path(scratch, "data"), Path(scratch, str(number)))):
                refresh(page)
