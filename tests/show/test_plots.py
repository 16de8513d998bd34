import io
import sys
from dataclasses import replace

import matplotlib as mpl
import nbformat
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from nbclient import NotebookClient
from scipy import stats

import opdis_gpu as og
from opdis_gpu._show import plots

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.lognormal(size=(600, 3)), columns=["a", "<b>", r"$\nonsense{$"])
LABELS = np.repeat(["$x^$", "y", "rare"], [400, 195, 5])


@pytest.fixture(autouse=True)
def _no_windows():
    mpl.use("agg")
    yield
    pyplot.close("all")


def parts(figure):
    """The axes of the columns, of the history and of the random samples."""
    figure.savefig(io.BytesIO(), format="raw", dpi=30)
    *columns, history, randoms = figure.axes
    return columns, history, randoms


def words(figure):
    return "\n".join(text.get_text() for text in figure.findobj(mpl.text.Text))


def test_the_figure_shows_the_search_that_was_run():
    before = dict(mpl.rcParams)
    result = og.downsample(FRAME, 120, n_trials=40, rng=1, exhaustive=True)
    columns, history, randoms = parts(result.plot())
    assert dict(mpl.rcParams) == before

    names = [result.columns[i] for i in np.argsort(-result.distances)]
    assert [ax.get_title("left") for ax in columns] == names
    for ax, name in zip(columns, names, strict=True):
        gap = 100 * stats.ks_2samp(FRAME[name], result.reduced[name], method="asymp").statistic
        assert ax.texts[0].get_text().startswith(f"gap {gap:.2g},")
    trials, scores = history.lines[0].get_data()
    assert (trials[0], trials[-1]) == (1, 40)
    best = np.minimum.accumulate(result.scores)
    np.testing.assert_allclose(scores, best[trials.astype(int) - 1], rtol=1e-6)
    np.testing.assert_allclose(randoms.lines[0].get_xdata()[:40], result.scores, rtol=1e-6)
    assert list(randoms.lines[1].get_xdata()) == [result.score]


def test_refinement_is_set_apart_from_the_trials():
    result = og.downsample(FRAME, 30, n_trials=20, rng=1)
    before, result = result.score, replace(result, refine="marginal", score=result.score / 9)
    figure = replace(result, interrupted=True).plot()
    assert list(parts(figure)[1].lines[2].get_ydata()) == pytest.approx([before, before / 9])
    assert "20 trials, then refined (◆), interrupted" in words(figure)
    assert "cumulative" in words(figure)


def test_each_class_is_drawn_against_its_own_rows():
    result = og.downsample(FRAME, classes=LABELS, per_class=20, n_trials=5, rng=1)
    figure = result.plot()
    columns, _, randoms = parts(figure)
    assert len(columns) == 6  # the rare class is taken whole
    assert [label.get_text() for label in randoms.get_yticklabels()] == ["$x^$", "y"]
    assert "y: 20 of 195 rows" in words(figure)


def test_what_is_left_out_is_said(monkeypatch):
    monkeypatch.setattr(plots, "MOST_PANELS", 2)
    monkeypatch.setattr(plots, "MOST_CLASSES", 1)
    assert "the worst 2 of 3 columns" in words(og.downsample(FRAME, 9, n_trials=1).plot())
    within = og.downsample(FRAME, classes=LABELS, per_class=2, n_trials=1)
    assert "Not shown: 2 classes" in words(within.plot())


def test_all_rows():
    assert "nothing was searched" in words(og.downsample(FRAME, 600).plot())


def test_awkward_columns():
    x = RNG.normal(size=600)
    frame = pd.DataFrame(
        {
            "missing": np.where(x > 0, np.nan, x),
            "infinite": np.where(x > 1, np.inf, x),
            "signs": np.where(x > 0, np.inf, -np.inf),
            "binary": x > 0,
            "huge": x * 1e307,
            "tiny": x * 1e-310,
            "clock": 1.7e9 + x,
        }
    )
    figure = og.downsample(frame, 150, n_trials=3, rng=1).plot()
    ticks = {
        ax.get_title("left"): [label.get_text() for label in ax.get_xticklabels()]
        for ax in parts(figure)[0]
    }
    assert ticks["binary"] == ["0", "1"]
    assert len(set(ticks["clock"])) == len(ticks["clock"]) > 1
    assert f"missing: {100 * np.mean(x > 0):.3g}%" in words(figure)


def test_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "opdis_gpu._show.plots")
    with pytest.raises(ImportError, match=r"\[plot\]"):
        og.downsample(FRAME, 9, n_trials=1).plot()


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")
def test_a_notebook_shows_each_figure_once(monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    sources = [
        "import opdis_gpu as og\nresult = og.downsample(range(99), 9, n_trials=2)\nresult",
        "result.plot()",
        "figure = result.plot()",
        "figure",
    ]
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, sources)])
    NotebookClient(notebook, timeout=120).execute()
    shown = [[out["data"] for out in cell.outputs if "data" in out] for cell in notebook.cells]
    assert "9 of 99 rows" in shown[0][0]["text/html"]
    assert [["image/png" in data for data in cell] for cell in shown[1:]] == [[True]] * 3
