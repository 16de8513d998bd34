import base64
import re
import sys
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import opdis_gpu as og
from opdis_gpu._show import methods as paragraphs
from opdis_gpu._show.records import FileRecord, RunRecord, record_of
from opdis_gpu._show.report import comparison_report, report
from opdis_gpu._show.tables import MEASURES
from opdis_gpu._table import as_table
from tests import textbook

NAMES = ["<script>a</script>", '$x$ & "细胞"', "bell\a"]
FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=NAMES)
FRAME["<u>"] = "text"
LABELS = np.repeat(["<b>", "$y$"], [300, 100])


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.text, self.tags, self.links, self.rows = "", set(), [], []
        self._in_cell = False
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]
        self.rows += [[]] * (tag == "tr")
        if tag in ("td", "th"):
            self._in_cell = True
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.text += data
        if self._in_cell:
            self.rows[-1][-1] += data

    def row(self, first):
        return next(row[1:] for row in self.rows if row[0] == first)

    def words_in_pictures(self):
        assert all(link.startswith("data:image/svg+xml;base64,") for link in self.links)
        roots = [ElementTree.fromstring(base64.b64decode(x.split(",")[1])) for x in self.links]
        return [{node.text for node in root.findall(".//{*}text")} for root in roots]


def sample(size=40, data=FRAME, **options):
    return og.downsample(data, size, **{"n_trials": 30, "rng": 7} | options)


def pictured(result):
    return record_of(result, result._selection, picture=True)


def run_of(results, **changes):
    """Each result under a file's name. The last one's record gets the `changes`."""
    records = [*map(pictured, results.values())]
    records[-1] = replace(records[-1], **changes)
    files = [
        FileRecord(name, name, own.rows, own.size, record=own if records[1:] else None)
        for name, own in zip(results, records, strict=True)
    ]
    return RunRecord(None if records[1:] else records[0], files)


def methods(*results, **changes):
    return paragraphs.methods(
        run_of({f"{i}.csv": result for i, result in enumerate(results)}, **changes)
    )


def assert_names_stay_text(page):
    assert not page.tags & {"script", "b", "i", "u", "link"}
    assert all(name in page.text for name in [*NAMES[:2], r"bell\x07", "<b>", "$y$", "<u>"])


def test_a_sample_report():
    table = as_table(FRAME)
    table.aliases = {"CD4": NAMES[0]}
    result = sample(data=table, classes=LABELS)
    page = Page(report(run_of({"<i>.csv": result})))
    assert_names_stay_text(page)
    (words,) = page.words_in_pictures()
    assert {f"{NAMES[0]} [CD4]", NAMES[1], "Best score so far", "<b>"} <= words
    assert page.row("<b>") == ["300", "75%", "30", "75%"]
    assert (page.row("Seed"), page.row("Version")) == (["7"], [f"opdis-gpu {og.__version__}"])
    assert methods(result) in page.text
    assert "doi:10.1371/journal.pone.0255838" in page.text

    def gap(mask):
        return 100 * max(stats.ks_2samp(FRAME[c], FRAME[c][mask]).statistic for c in NAMES)

    masks = og.draw_masks(400, 40, n_trials=51, rng=7)
    said = re.search(r"Largest gap: (\S+) percentage .* sample has (\S+)\. So", page.text)
    expected = [gap(result.mask), np.median([gap(mask) for mask in masks])]
    assert [*map(float, said.groups())] == pytest.approx(expected, rel=0.05)
    column = FRAME[NAMES[1]].to_numpy()
    assert page.row(NAMES[1])[2] == f"{textbook.a_squared(column, column[result.mask]):.3g}"


def test_a_splits_report():
    patients = np.arange(400) // 4
    split = og.split(FRAME, {"<i>": 0.75, "test": 0.25}, classes=LABELS, groups=patients, rng=1)
    page = Page(report(RunRecord(pictured(split))))
    assert_names_stay_text(page)
    assert page.row("test")[:4] == ["100", "25%", "25%", "25"]
    assert page.row("$y$")[:2] == ["100", "25%"]
    assert "Each of the 100 groups lies whole in one part" in page.text
    assert len(page.words_in_pictures()) == 1


def test_several_files_of_every_kind():
    narrow = FRAME[NAMES[:1]]
    results = {
        "whole": sample(None, narrow[:9], classes=LABELS[:9], per_class=20),
        "classes": sample(None, narrow[:310], classes=LABELS[:310], per_class=20),
    }
    page = Page(report(run_of(results, interrupted=True)))
    assert len(page.words_in_pictures()) == 1
    assert page.row("whole")[:3] == ["9", "2.82%", "9"]
    assert ["$y$", "10", "3.23%", "10", "33.3%"] in page.rows
    listed = page.rows[page.rows.index(["Class, worst first", *MEASURES]) :]
    assert [row[0] for row in listed[1:3]] == ["<b>", "Column, worst first"]  # $y$ is whole
    assert page.row(NAMES[0])[-1] == "<b>"
    assert "Interrupted: After 30 trials" in page.text
    assert "9 to 30 rows from each file" in page.text
    assert (
        "For each class of each file that left a choice, the search drew a random sample in each"
        in page.text
    )


def test_each_of_many_files_gets_one_row_of_panels():
    results = {f"{i}.csv": sample(data=FRAME[NAMES[:2]], rng=i) for i in range(11)}
    pictures = Page(report(run_of(results))).words_in_pictures()
    assert len(pictures) == 11
    assert all(NAMES[0] in words and "Best score so far" not in words for words in pictures)


def test_a_comparison_report():
    subset = FRAME.nlargest(120, NAMES[1]).assign(**{NAMES[2]: np.nan})
    labelled = [frame.assign(kind=LABELS[frame.index]) for frame in (FRAME, subset)]
    page = Page(comparison_report(og.compare_tables(*labelled, classes="kind"), "all", "<i>"))
    assert_names_stay_text(page)
    assert NAMES[1] in page.words_in_pictures()[0]
    assert page.row(NAMES[1])[0] == "70"
    assert page.row(r"bell\x07")[0] == "no values"
    assert "same size and class counts" in page.text


def test_the_notebook_display_is_short_and_needs_no_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    source = sample(classes=LABELS)._repr_html_()
    assert_names_stay_text(Page(source))
    assert "$y$" not in source  # which a notebook would typeset
    table = np.random.default_rng(0).random((40, 200))
    wide = sample(20, table, n_trials=1)
    page = Page(wide._repr_html_())
    assert "and 190 more" in page.text
    worst = og.compare(table, wide.indices).worst_ks.subset
    assert page.rows[-10][1] == f"{100 * worst:.2g}"
    assert "400 of 400 rows" in sample(400)._repr_html_()


@pytest.mark.parametrize(
    ("options", "true", "false"),
    [
        ({}, ["40 of 400 rows (10%)", "seed 7", "each of 30 trials", "3 columns"], ["class"]),
        ({"classes": LABELS}, ["proportions of the 2 classes", "from the full data"], ["differ"]),
        ({"classes": LABELS, "min_per_class": 15}, ["differ from their proportions"], ["keeping"]),
        ({"classes": LABELS, "within_classes": True}, ["For each class that", "keeping"], ["full"]),
        ({"classes": LABELS, "size": None, "per_class": 20}, ["differ", "that class"], ["keeping"]),
        ({"statistic": "wass", "standardize": False}, ["largest Wasserstein"], ["standardized"]),
        ({"pca_importance": True}, ["principal component"], []),
        ({"keep": [1, 2, 3]}, ["3 rows specified beforehand"], []),
        ({"keep": range(40)}, ["only one possible sample"], ["drew"]),
        ({"first_trial": 5000}, ["from number 5,000"], []),
        ({"n_trials": 1}, ["drew one random sample"], ["smallest", "Anderson"]),
        ({"size": 400}, ["All 400 rows were kept"], ["drew"]),
    ],
)
def test_the_methods_are_true_of_the_settings(options, true, false):
    text = methods(sample(**options))
    assert [phrase for phrase in true if phrase not in text] == []
    assert [phrase for phrase in [*false, "halving", "interrupted"] if phrase in text] == []


def test_rows_kept_in_one_file_are_described_for_that_file():
    text = methods(sample(n_trials=None), sample(n_trials=None, keep=[1, 2]))
    assert "neither equal nor known. In 1 of the files, the rows were chosen by repeated" in text


def test_the_methods_own_up_to_an_interruption():
    text = methods(sample(), sample(), interrupted=True, n_trials=9)
    assert all(x in text for x in ["9 to 30 trials", "interrupted"])
    halved = sample(n_trials=None)
    text = methods(halved, halved, interrupted=True, method="random", refine=None)
    assert all(x in text for x in ["halving", "interrupted", "In 1 of the files, the rows were"])


@pytest.mark.parametrize(
    ("options", "phrase", "cited"),
    [
        ({"n_trials": 30}, "under-represents rare values", ["Lötsch"]),
        ({}, "so every row had the same chance", ["Dwivedi", "Székely"]),
        ({"refine": "joint", "n_trials": 30}, "repeated halving", ["Dwivedi", "Székely"]),
        ({"refine": "marginal"}, "each column's distribution, over 3", ["Dwivedi"]),
        ({"keep": [1, 2]}, "picked to make up for the 2 rows specified beforehand", ["Székely"]),
        ({"groups": np.arange(400) // 4}, "as 10 whole groups", ["Papenberg"]),
        ({"favor_rare": True}, "has a weight", ["Dwivedi", "Gonzalez", "Székely"]),
        ({"favor_rare": True, "refine": None}, "rows were drawn at random", ["Gonzalez"]),
    ],
)
def test_a_report_describes_and_cites_the_method_that_ran(options, phrase, cited):
    source = report(run_of({"a.csv": sample(**{"n_trials": None} | options)}))
    page = Page(source)
    text = page.text[page.text.index("Methods") :]
    assert phrase in text
    assert re.findall(r"(Dwivedi|Gonzalez|Lötsch|Papenberg|Székely) [A-Z]+[, ]", text) == cited
    searched = cited == ["Lötsch"]
    assert ("was scored" in text) == ("trial" in text) == searched
    assert ("Best score so far" in page.words_in_pictures()[0]) == searched
    assert source.index("<img") < source.index("Accuracy")
