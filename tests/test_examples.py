import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import opdis_gpu as og

from . import manual
from .manual import ROOT
from .optional import NO_POLARS

TUTORIALS = ROOT / "docs" / "tutorials"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    manual.make_data(folder)
    return folder


@pytest.fixture
def follow(data, here):
    """Run a page, check its output and pictures, and return its variables."""
    shutil.copytree(data, here, copy_function=shutil.copy, dirs_exist_ok=True)  # Wine lacks copy2

    def follow(page):
        if NO_POLARS and "import polars" in page.read_text(encoding="utf-8"):
            pytest.skip(NO_POLARS)
        fresh, variables = manual.run(page)
        # Figures can move with other libraries' versions. The README's depend on none.
        varies = r"in [\d.]+ s" if page.name == "README.md" else r"\s*-?\d[\d.,]*\s*"
        shown, printed = (
            re.sub(varies, "#", " ".join(text.split()))
            for text in (page.read_text(encoding="utf-8"), fresh)
        )
        assert shown == printed, "Run python -m tests.manual"
        assert all(Path(picture.name).exists() for picture in manual.pictures(page))
        return variables

    return follow


def test_the_notebook_runs(tmp_path):
    pytest.importorskip("nbclient", exc_type=ImportError)
    notebook, done = ROOT / "examples" / "colab.ipynb", tmp_path / "done.ipynb"
    command = ["-c", "from nbclient.cli import main; main()", notebook, "--output", done]
    subprocess.run([sys.executable, *command], check=True)
    cells = json.loads(done.read_text(encoding="utf-8"))["cells"]
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 1
    assert any("trials a second" in "".join(output.get("text", "")) for output in outputs)


@pytest.mark.parametrize(
    "page", [page for page in manual.PAGES if page.parent != TUTORIALS], ids=lambda page: page.stem
)
def test_a_page_runs_and_shows_what_it_prints(follow, page):
    follow(page)


def test_the_plate_gives_equal_counts_of_live_cells_with_each_wells_share_of_b_cells(follow):
    found = follow(TUTORIALS / "plate.md")
    sample, shares = found["sample"], found["shares"]
    assert sample.obs["condition"].value_counts().to_dict() == {"control": 1500, "treated": 1500}
    assert found["everything"].to_df()["Dead"].max() < 2
    np.testing.assert_allclose(shares["sample"], shares["all cells"], atol=1)
    np.testing.assert_allclose(shares["sample"], [11] * 3 + [4] * 3, atol=1.5)


def test_the_sketch_finds_every_type_and_its_weights_restore_the_shares(follow):
    found = follow(TUTORIALS / "single-cell.md")
    assert found["counts"]["sketch"].min() >= 5 > found["counts"]["random"].min()
    assert found["names"].nunique() == 8
    assert found["accuracy"] > 0.99
    shares = found["shares"]
    np.testing.assert_allclose(shares["weighted"], shares["true"], atol=0.01)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # shap's, from matplotlib
def test_the_split_keeps_patients_apart_and_the_background_beats_random_ones(follow):
    pytest.importorskip("shap")
    found = follow(TUTORIALS / "splits.md")
    train, validation = found["train"], found["validation"]
    assert not set(train["patient"]) & set(validation["patient"])
    assert len(validation) / len(train) == pytest.approx(1 / 4, abs=0.01)
    assert np.median(found["matched"]) < np.median(found["random"]) / 2


def test_the_randomization_test_finds_the_effect_that_the_t_test_misses(follow):
    found = follow(TUTORIALS / "allocation.md")
    np.testing.assert_array_equal(
        pd.read_csv("allocation.csv")["arm"] == "treated", found["treated"]
    )
    assert found["p"] < 0.05 < found["p_usual"]
    assert np.std(found["by_chance"]) < np.std(found["plain"]) / 2


def test_the_shipped_cells_are_those_that_the_script_makes(data):
    pd.testing.assert_frame_equal(
        *(pd.read_csv(f / "cells.csv") for f in (data, ROOT / "examples"))
    )


def test_every_page_that_the_readme_or_the_code_names_exists():
    folders = "opdis_gpu", "benchmarks", "examples", "tests"
    files = [*ROOT.glob("*.md"), *(path for f in folders for path in (ROOT / f).rglob("*.py"))]
    named = {
        page
        for path in files
        for page in re.findall(r"docs/[\w/-]+\.(?:md|png)", path.read_text(encoding="utf-8"))
    }
    assert named
    assert not [page for page in named if not (ROOT / page).exists()]


def test_the_api_reference_has_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"auto(?:class|function):: (\w+)", page)) == sorted(og.__all__)
