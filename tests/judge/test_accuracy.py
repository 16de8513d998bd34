import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013

import opdis_gpu as og
from opdis_gpu._judge.accuracy import division
from opdis_gpu._run import presample
from opdis_gpu._show import summary
from opdis_gpu._show.records import record_of
from opdis_gpu._table import as_table
from opdis_gpu._table.frames import FrameTable
from tests import textbook

RNG = np.random.default_rng(0)
KIND = RNG.choice(3, 600, p=[0.8, 0.17, 0.03])
FRAME = pd.DataFrame(
    {
        "x": RNG.normal(size=600) + 3 * KIND,
        "tied": np.where(RNG.random(600) < 0.2, np.nan, RNG.poisson(3, 600)),
        "site": RNG.choice(["a", "b", "c", None], 600, p=[0.5, 0.3, 0.1, 0.1]),
    }
)


def by_hand(frame, rows, weights=None):
    """A² and the gap of each column."""
    numbers = [
        (frame[name].to_numpy(), frame[name].to_numpy()[rows], weights) for name in ("x", "tied")
    ]
    found = [(textbook.a_squared(*each), textbook.gap(*each)) for each in numbers]
    return np.array([*found, textbook.by_label(frame.site, frame.site.iloc[rows], weights)])


def accuracy(result):
    return result._record.accuracy


def ours(result, subset=0, sample=0):
    return accuracy(result).distances[:, subset, :, sample].T


@pytest.mark.parametrize("options", [{}, {"n_trials": 5}, {"n_trials": 5, "statistic": "kld"}])
def test_the_samples_own_measures(options):
    result = og.downsample(FRAME, 50, rng=1, **options)
    assert ours(result) == approx(by_hand(FRAME, result.indices))


@pytest.mark.parametrize(
    "options", [{}, {"classes": KIND}, {"classes": KIND, "min_per_class": 15}, {"keep": range(30)}]
)
def test_random_is_a_plain_draw_whatever_binds_the_sample(options):
    result = og.downsample(FRAME, 50, n_trials=5, rng=1, **options)
    for s, mask in enumerate(og.draw_masks(600, 50, n_trials=2, rng=1), 1):
        assert ours(result, sample=s) == approx(by_hand(FRAME, np.flatnonzero(mask)))


@pytest.mark.parametrize("statistic", ["ad", "ks"])
def test_the_random_score_is_in_the_searchs_unit(statistic):
    table = as_table(FRAME[["x", "tied"]])
    table.from_file = True
    result = og.downsample(table, 50, statistic=statistic, n_trials=51, rng=1, exhaustive=True)
    assert accuracy(result).random_score == approx(np.median(result.scores), rel=0.1)


def test_each_class_is_measured_against_its_own_rows():
    result = og.downsample(FRAME, classes=KIND, per_class=30, n_trials=5, rng=1)
    assert sorted(accuracy(result).subsets) == [0, 1]  # the third is taken whole
    for p, label in enumerate(accuracy(result).subsets):
        own, frame = result.by_class[label], FRAME[label == KIND]
        assert ours(result, p) == approx(by_hand(frame, own.indices))
        assert ours(own) == approx(ours(result, p))
        due = 1 - 30 / len(frame)  # the mean of A² for a draw with no replacement
        assert accuracy(result).distances[0, p, :, 1:].mean() == approx(due, rel=0.25)


def test_a_sample_that_favours_rare_rows_is_weighted():
    result = og.downsample(FRAME, 80, favor_rare=True, rng=1)
    assert np.ptp(result.weights) > 1
    assert ours(result) == approx(by_hand(FRAME, result.indices, result.weights))


def test_a_sample_of_groups_stands_beside_random_groups():
    groups = np.argsort(np.argsort(FRAME.x)).to_numpy() ** 2 // 9000  # which differ greatly
    result = og.downsample(FRAME, 150, groups=groups, rng=1)
    assert ours(result) == approx(by_hand(FRAME, result.indices))
    by_rows = og.downsample(FRAME, 150, n_trials=1, rng=1)
    assert accuracy(result).worst()[0].random > 4 * accuracy(by_rows).worst()[0].random


def test_groups_tell_apart_integers_that_no_float_can():
    counts, groups = np.arange(600) * 7 % 99, np.arange(600) ** 2 // 5000
    result = og.downsample(2**62 + counts, 200, groups=groups, rng=1)
    assert ours(result)[0, 1] == approx(textbook.gap(1.0 * counts, 1.0 * counts[result.indices]))


def test_random_divisions_keep_groups_whole_and_come_near_the_sizes():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        groups = np.unique(rng.geometric(rng.choice([0.02, 0.5]), 300), return_inverse=True)[1]
        sizes = rng.multinomial(297, [0.7, 0.2, 0.1]) + 1
        parts = division(groups, sizes, rng)
        assert sorted(np.concatenate(parts)) == [*range(300)]
        assert sum(np.unique(groups[rows]).size for rows in parts) == groups.max() + 1
        assert all(rows.size for rows in parts)
        assert abs(np.array([*map(len, parts)]) - sizes).max() <= np.bincount(groups).max() + 9


@pytest.mark.parametrize("groups", [None, np.arange(600) ** 2 // 5000])
def test_each_part_of_a_split_is_measured_against_all_rows(groups):
    split = og.split(FRAME.assign(same=1), [0.7, 0.3], groups=groups, refine=None, rng=1)
    for p, rows in split.indices.items():
        assert ours(split, p) == approx(by_hand(FRAME, rows))


@pytest.fixture
def _small_presamples(monkeypatch):
    monkeypatch.setattr(presample, "LEAST_ROWS", 100)
    monkeypatch.setattr(presample, "TIMES_THE_SIZE", 3)
    monkeypatch.setattr("opdis_gpu._table.table.BATCH_ROWS", 170)


@pytest.mark.usefixtures("_small_presamples")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_presampled_result_is_measured_against_every_row(n_jobs):
    options = {"classes": KIND, "min_per_class": 15, "n_jobs": n_jobs}
    result = og.downsample(FRAME, 50, n_trials=5, rng=1, **options)
    assert result._record.presample < 200
    found, expected = ours(result), by_hand(FRAME, result.indices)
    assert found[:, 1] == approx(expected[:, 1])
    assert found[:, 0] == approx(expected[:, 0], rel=0.005)
    # The presample shares the floors, and random samples of it would be ten times as far.
    assert accuracy(result).distances[0, 0, 0, 1:].mean() == approx(1, rel=0.35)
    x = record_of(result, result._selection, picture=True).picture.panels[0][0]
    assert x.data[x.x <= 3][-1] == approx(np.mean(FRAME.x <= 3), abs=0.06)
    assert "the gaps are from all rows" in " ".join(str(result).split())
    assert "measured" not in summary.text(record_of(result, result._selection, measured=False))


@pytest.mark.usefixtures("_small_presamples")
def test_presampled_classes_are_measured_against_all_their_rows():
    result = og.downsample(FRAME, classes=KIND, per_class=20, n_trials=5, rng=1)
    assert result._record.presample < 200
    for p, label in enumerate(accuracy(result).subsets):
        own = result.by_class[label]
        assert ours(result, p)[:, 1] == approx(by_hand(FRAME[label == KIND], own.indices)[:, 1])
        assert ours(own) == approx(ours(result, p))


def test_many_classes_cost_no_more_reads_than_one():
    read = []

    class Watched(FrameTable):
        def numbers(self, j):
            read.append(j)
            return super().numbers(j)

    table = Watched(FRAME[["x", "tied"]])
    result = og.downsample(table, classes=np.arange(600) % 5, per_class=20, n_trials=5, rng=1)
    read.clear()
    assert "Accuracy" in str(result)
    assert read == [0, 1]


@pytest.mark.parametrize(
    ("size", "options"), [(60, {}), (60, {"n_trials": 1000}), (800, {}), (60, {"favor_rare": True})]
)
def test_so_many_random_rows_are_as_close_as_the_summary_says(size, options):
    """At 800 of 2,000 rows, a figure that took no account of the table's size would exceed it."""
    data = np.random.default_rng(1).lognormal(size=(2000, 3))
    rng, ratios = np.random.default_rng(2), []
    ranks, truth = data.argsort(axis=0).argsort(axis=0), np.arange(1, 2000) / 2000

    def errors(rows, weights=None):
        """The worst column's A² over the size, and its squared gap."""
        counts = np.array([np.bincount(own, weights, 2000) for own in ranks[rows].T])
        squares = (counts.cumsum(axis=1)[:, :-1] / counts[0].sum() - truth) ** 2
        return np.array([(squares / (truth * (1 - truth))).sum(axis=1).max(), squares.max()])

    for seed in range(5):
        result = og.downsample(data, size, rng=seed, **options)
        worth = accuracy(result).worth(0)
        said = re.search(r"about (\S+) random rows", " ".join(str(result).split()))[1]
        assert int(said.replace(",", "")) == approx(worth, rel=0.05)
        plain = [errors(rng.choice(2000, round(worth), replace=False)) for _ in range(101)]
        ratios.append(min(np.median(plain, axis=0) / errors(result.indices, result.weights)))
    assert np.mean(ratios) == approx(1, abs=0.2)
