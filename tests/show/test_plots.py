import io
import sys
from dataclasses import replace
from functools import partial

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import stats

import opdis_gpu as og
from opdis_gpu._show import picture, plots
from tests import textbook

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.lognormal(size=(600, 3)), columns=["a", "<b>", r"$\nonsense{$"])
LABELS = np.repeat(["$x^$", "y", "rare"], [400, 195, 5])
GROUPS = np.arange(600) // 3


@pytest.fixture(autouse=True)
def _no_windows():
    mpl.use("agg")
    yield
    pyplot.close("all")


def axes(figure, kind):
    return [ax for ax in figure.axes if ax.get_label() == kind]


def parts(figure):
    """The axes of the columns, of the history and of the random samples."""
    figure.savefig(io.BytesIO(), format="raw", dpi=30)
    return axes(figure, "column"), *axes(figure, "history"), *axes(figure, "random")


def ticks(figure):
    return {
        ax.get_title("left"): [
            label.get_text() for label in ax.get_xticklabels() or ax.get_yticklabels()
        ]
        for ax in parts(figure)[0]
    }


def words(figure):
    return " ".join(" ".join(text.get_text() for text in figure.findobj(mpl.text.Text)).split())


def test_the_figure_shows_the_search_that_was_run():
    before = dict(mpl.rcParams)
    result = og.downsample(FRAME, 120, n_trials=40, rng=1, exhaustive=True)
    columns, history, randoms = parts(result.plot())
    assert dict(mpl.rcParams) == before

    gaps = {
        name: 100 * stats.ks_2samp(FRAME[name], result.reduced[name], method="asymp").statistic
        for name in FRAME
    }
    names = [ax.get_title("left") for ax in columns]
    assert [gaps[name] for name in names] == pytest.approx(sorted(gaps.values(), reverse=True))
    for ax, name in zip(columns, names, strict=True):
        assert ax.texts[0].get_text().startswith(f"gap {gaps[name]:.2g},")
    trials, scores = history.lines[0].get_data()
    assert (trials[0], trials[-1]) == (1, 40)
    masks = og.draw_masks(600, 120, n_trials=40, rng=1)
    for trial, score in zip(trials[:-1].astype(int), scores, strict=False):
        assert score == pytest.approx(textbook.worst_a_squared(FRAME.values, masks[trial - 1]))
    assert scores[-1] == pytest.approx(textbook.worst_a_squared(FRAME.values, result.mask))
    assert randoms.lines[1].get_xdata()[0] == pytest.approx(gaps[names[0]])


def test_another_statistics_history_is_its_own():
    result = og.downsample(FRAME, 120, n_trials=40, rng=1, exhaustive=True, statistic="wass")
    trials, scores = axes(result.plot(), "history")[0].lines[0].get_data()
    best = np.minimum.accumulate(result.scores)
    np.testing.assert_allclose(scores, best[trials.astype(int) - 1], rtol=1e-6)


@pytest.mark.parametrize(
    "options",
    [{}, {"refine": "marginal", "n_trials": 20}, {"favor_rare": True}, {"groups": GROUPS}],
)
def test_no_search_is_drawn_where_none_ran(options):
    figure = og.downsample(FRAME, 30, rng=1, **options).plot()
    columns, randoms = parts(figure)
    assert "rial" not in words(figure)
    assert "cumulative" in words(figure)
    assert columns[0].get_position().y0 > randoms.get_position().y1  # the data come first


def test_an_interrupted_search_is_named():
    result = og.downsample(FRAME, 30, n_trials=20, rng=1)
    figure = plots.plot(replace(result._record, interrupted=True), result._selection)
    assert "over 20 trials, interrupted" in words(figure)


def test_each_class_is_drawn_against_its_own_rows():
    result = og.downsample(FRAME, classes=LABELS, per_class=20, n_trials=5, rng=1)
    figure = result.plot()
    columns, _, randoms = parts(figure)
    assert len(columns) == 6  # the rare class is taken whole
    assert {label.get_text() for label in randoms.get_yticklabels()} == {"$x^$", "y"}
    (shares,) = axes(figure, "shares")
    assert [bar.get_width() for bar in shares.patches] == [400 / 600, 195 / 600, 5 / 600]
    assert "0.833% → 11.1%" in words(figure)
    assert "Class y: 20 of 195 rows" in words(figure)


def test_what_is_left_out_is_said(monkeypatch):
    monkeypatch.setattr(picture, "MOST_PANELS", 2)
    monkeypatch.setattr(picture, "MOST_SUBSETS", 1)
    assert "the worst 2 of 3 columns" in words(og.downsample(FRAME, 9, n_trials=1).plot())
    within = og.downsample(FRAME, classes=LABELS, per_class=2, n_trials=1)
    assert "Not shown: 2 classes" in words(within.plot())


def test_all_rows():
    assert "Every row was taken" in words(og.downsample(FRAME, 600).plot())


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
    found = ticks(figure)
    assert found["binary"] == ["0", "1"]
    assert len(set(found["clock"])) == len(found["clock"]) > 1
    assert f"missing: {100 * np.mean(x > 0):.3g}%" in words(figure)


@pytest.mark.parametrize(
    "choose",
    [
        partial(og.downsample, size=150, n_trials=3),
        partial(og.downsample, size=150),
        partial(og.split, parts=2),
    ],
    ids=["search", "halving", "split"],
)
def test_labels_dates_and_durations_are_shown_as_such(choose):
    days = pd.to_timedelta(RNG.integers(1400, size=600), "D")
    frame = pd.DataFrame(
        {
            "sex": RNG.choice(["f", "$m$", None], 600, p=[0.6, 0.3, 0.1]),
            "stage": pd.Categorical(RNG.choice(["low", "high"], 600), ["low", "high"], True),
            "visit": pd.Timestamp("2019-12-01") + days,
            "stay": days / 100,
        }
    )
    found = ticks(choose(frame, rng=1).plot())
    assert found["sex"] == ["f", "$m$", "(missing)"]
    assert found["stage"] == ["low", "high"]
    assert found["visit"] == ["2020", "2021", "2022", "2023"]
    assert "10 d" in found["stay"]


def test_the_pair_that_differs_most_comes_first():
    frame = pd.DataFrame(RNG.normal(size=(2000, 5)), columns=[*"abcde"])
    rows = np.flatnonzero(frame.b * frame.e > 0)  # each column alone is right
    first = picture.picture_of_comparison(og.compare(frame, rows)).pairs[0]
    assert (first.columns, first.gap) == ((1, 4), pytest.approx(0.16, abs=0.03))
    assert first.density.sum() == 2000
    assert np.corrcoef(first.dots[:2])[0, 1] > 0.5


@pytest.mark.parametrize("width", [2, 12])
def test_no_mark_or_bar_lies_on_a_label(width):
    names = [f"Diagnosis number {i} of $many$" for i in range(20)]
    frame = pd.DataFrame(RNG.choice(names, (600, width))).add_prefix("c")
    figure = og.split(frame, ["a long name for an arm", "b"], classes=LABELS, rng=1).plot()
    figure.draw_without_rendering()
    for ax in figure.axes:
        labels = [label.get_window_extent() for label in ax.get_yticklabels()]
        marks = [mark.get_window_extent() for mark in (*ax.patches, *ax.lines)]
        assert labels
        assert min(box.x0 for box in labels) > max(0, ax.get_window_extent().x0 - 200)
        assert max(box.x1 for box in labels) < min(box.x0 for box in marks)


@pytest.mark.parametrize("aim", ["reference", "sample_weight"])
def test_the_grey_is_what_the_sample_stands_for(aim):
    frame = pd.DataFrame({"x": RNG.normal(size=600), "n": np.arange(600) % 2, "kind": LABELS})
    weights = np.where(frame.n, 3, 1) * np.where(LABELS == "y", 2, 1)
    target = frame.loc[frame.index.repeat(weights)]
    options = {aim: target if aim == "reference" else weights}
    figure = og.downsample(frame, 60, classes="kind", rng=1, **options).plot()
    (bars,) = [ax for ax in axes(figure, "column") if ax.get_title("left") == "n"]
    for ax, name in (bars, "n"), (*axes(figure, "shares"), "kind"):
        widths = sorted((bar.get_width() for bar in ax.patches), reverse=True)
        assert widths == pytest.approx(target[name].value_counts(normalize=True).tolist(), abs=1e-3)
    assert "all rows" not in words(figure)


def test_an_embeddings_columns_have_its_name():
    anndata = pytest.importorskip("anndata")
    cells = anndata.AnnData(np.zeros((99, 1)), obsm={"X_pca": RNG.normal(size=(99, 2))})
    result = og.downsample(cells, 20, use_rep="X_pca", rng=1)
    assert {*ticks(result.plot())} == {"X_pca_1", "X_pca_2"}
    assert "X_pca_1, X_pca_2" in str(result)


def test_a_long_title_stays_whole():
    name = "Comp-APC-Cy7-A [Live/Dead fixable near-IR]"
    frame = pd.DataFrame(RNG.normal(size=(60, 13))).rename(columns={0: name})
    assert name in " ".join(words(og.downsample(frame, 9, n_trials=1).plot()).split())


def test_a_split_and_a_weighted_sample():
    said = words(og.split(FRAME, {"train": 0.75, "test": 0.25}, classes=LABELS, rng=1).plot())
    assert "Part test: 150 of 600 rows" in said
    assert "The sample is weighted" in words(og.downsample(FRAME, 120, favor_rare=True).plot())


def test_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "opdis_gpu._show.plots", raising=False)
    with pytest.raises(ImportError, match=r"\[plot\]"):
        og.downsample(FRAME, 9, n_trials=1).plot()


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")
def test_a_notebook_shows_each_figure_once(monkeypatch):
    nbclient = pytest.importorskip("nbclient", exc_type=ImportError)
    nbformat = pytest.importorskip("nbformat")
    monkeypatch.delenv("MPLBACKEND", raising=False)
    sources = [
        "import opdis_gpu as og\nresult = og.downsample(range(99), 9, n_trials=2)\nresult",
        "result.plot()",
        "figure = result.plot()",
        "figure",
    ]
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, sources)])
    nbclient.NotebookClient(notebook, timeout=120).execute()
    shown = [[out["data"] for out in cell.outputs if "data" in out] for cell in notebook.cells]
    assert "9 of 99 rows" in shown[0][0]["text/html"]
    assert [["image/png" in data for data in cell] for cell in shown[1:]] == [[True]] * 3
