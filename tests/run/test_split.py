"""`split`, and `groups` for it and for `downsample`."""

from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import ks_2samp
from sklearn.model_selection import StratifiedGroupKFold

import opdis_gpu as og
from opdis_gpu._core import machine
from opdis_gpu._refine import swaps
from tests.optional import pl


def patients(n, seed=0):
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(n), rng.integers(1, 20, n))
    values = rng.normal(size=(n, 3))[who] + rng.normal(size=(who.size, 3))
    frame = pd.DataFrame(values, columns=[*"abc"])
    frame.loc[rng.random(who.size) < 0.1, "c"] = np.nan
    site, kind = rng.choice([*"NSEW"], n), rng.choice([*"xyz"], n, p=[0.6, 0.3, 0.1])
    return frame.assign(site=site[who], kind=kind[who], patient=who)


@pytest.fixture(scope="module")
def frame():
    return patients(200)


def worst_gap(frame, labels):
    return max(
        ks_2samp(frame[name], part[name], method="asymp").statistic
        for _, part in frame.groupby(labels)
        for name in "ab"
    )


@pytest.mark.parametrize(
    ("parts", "sizes"),
    [
        (3, {0: 67, 1: 67, 2: 66}),
        ({"train": 0.8, "test": 0.2}, {"train": 160, "test": 40}),
        ({"a": "70%", "b": "17.5%", "c": "12.5%"}, {"a": 140, "b": 35, "c": 25}),
        ({"a": 75, 7: 25}, {"a": 150, 7: 50}),
        ([1 / 3, 2 / 3], {0: 67, 1: 133}),
        ([199, 1], {0: 199, 1: 1}),
    ],
)
@pytest.mark.parametrize("refine", [None, "joint"])
def test_every_row_is_in_one_part(parts, sizes, refine):
    data = pl.DataFrame(np.random.default_rng(0).normal(size=(200, 2)))
    result = og.split(data, parts, refine=refine, rng=1)
    assert dict(zip(result.names, result.sizes, strict=True)) == sizes
    for name, part in result.parts.items():
        assert_array_equal(result.indices[name], np.flatnonzero(result.labels == name))
        assert part.equals(data[result.indices[name]])


@pytest.mark.parametrize("classes", [["kind"], ["kind", "site"], ["patient", "site", "kind"]])
@pytest.mark.parametrize("parts", [7, [0.8, 0.13, 0.07]])
def test_every_part_has_each_labels_share(frame, classes, parts):
    result = og.split(frame, parts, classes=classes, refine=None, rng=2)
    for name in classes:
        got = pd.crosstab(frame[name], result.labels).to_numpy()
        assert np.abs(got - np.outer(got.sum(axis=1), got.sum(axis=0)) / len(frame)).max() < 1
    assert [sum(c.sampled for c in own) for own in result.classes.values()] == [*result.sizes]


def test_twenty_to_fifty_labels_a_row_are_each_within_a_row():
    labels = pd.DataFrame(np.random.default_rng(0).random((600, 30)) < np.geomspace(0.01, 0.4, 30))
    folds = og.split(range(600), 5, classes=labels, rng=1).labels
    assert (abs(labels.groupby(folds).sum() - labels.sum() / 5) < 1).all(axis=None)


@pytest.mark.parametrize("refine", ["marginal", "joint"])
def test_matched_parts_are_closer(frame, refine):
    options = {"classes": "kind", "exclude": "patient", "rng": 1}
    plain, matched = (og.split(frame, 4, refine=mode, **options) for mode in (None, refine))
    assert matched.columns == ("a", "b", "c", "site")
    assert worst_gap(frame, matched.labels) < worst_gap(frame, plain.labels) / 3
    again = og.split(frame, 4, refine=refine, n_jobs=1, **options)
    assert_array_equal(matched.labels, again.labels)


def test_a_class_of_one_row_goes_anywhere():
    classes = [0] + [1] * 39
    parts = [og.split(range(40), 4, classes=classes, refine=None, rng=s) for s in range(40)]
    assert {result.labels[0] for result in parts} == {0, 1, 2, 3}


def test_ctrl_c_leaves_a_plain_split(frame, monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr(swaps, "anneal", interrupt)
    result = og.split(frame, 2, rng=1)
    assert (result.interrupted, result.refine) == (True, None)
    assert_array_equal(result.labels, og.split(frame, 2, refine=None, rng=1).labels)


@pytest.mark.parametrize("parts", [5, {"train": 0.8, "val": 0.1, "test": 0.1}, [0.87, 0.13]])
@pytest.mark.parametrize("refine", [None, "joint"])
def test_groups_stay_whole_and_sizes_stay_close(frame, parts, refine):
    result = og.split(frame, parts, classes="kind", groups="patient", refine=refine, rng=2)
    assert "patient" not in result.columns
    assert (frame.assign(part=result.labels).groupby("patient")["part"].nunique() == 1).all()
    for share, counts in zip(result.shares, result.classes.values(), strict=True):
        assert max(abs(count.sampled - share * count.rows) for count in counts) < 2


def test_grouped_folds_are_closer_than_scikit_learns(frame):
    theirs = np.zeros(len(frame))
    for k, (_, test) in enumerate(StratifiedGroupKFold().split(frame, frame.kind, frame.patient)):
        theirs[test] = k
    ours = og.split(frame, 5, classes="kind", groups="patient", rng=1).labels
    assert worst_gap(frame, ours) < worst_gap(frame, theirs) / 2
    assert np.ptp(pd.crosstab(frame.site, ours, normalize="columns"), axis=1).max() < 0.05


@pytest.mark.parametrize("seed", range(10))
def test_a_few_groups_are_divided_as_evenly_as_they_can_be(seed):
    sizes = np.random.default_rng(seed).integers(1, 60, 8)
    groups = np.repeat(np.arange(8), sizes)
    result = og.split(groups, 2, groups=groups, refine=None, rng=seed)
    assert np.ptp(result.sizes) == min(abs(sizes @ signs) for signs in product([-1, 1], repeat=8))


def test_no_part_is_left_without_a_group():
    groups = np.repeat([0, 1, 2], [100, 90, 80])
    assert sorted(og.split(groups, [0.98, 0.01, 0.01], groups=groups).sizes) == [80, 90, 100]


def test_many_groups_go_block_by_block():
    rng = np.random.default_rng(0)
    data, groups = rng.normal(size=(9000, 2)), rng.integers(3000, size=9000)
    result = og.downsample(data, 75, groups=groups, rng=1)
    assert result.indices.size == 75
    assert not set(groups[result.mask]) & set(groups[~result.mask])


def test_unusual_groups_have_their_chance():
    groups = np.arange(180) // 3
    data = np.random.default_rng(0).normal(size=180) + 20 * (groups < 2)
    runs = [og.split(data, [0.75, 0.25], groups=groups, rng=s).labels for s in range(80)]
    assert np.mean(runs, axis=0)[:6].mean() == pytest.approx(0.25, rel=0.3)


@pytest.mark.parametrize("way", ["sample", "split"])
def test_a_few_groups_are_drawn_fairly_and_the_size_gives_way(way):
    frame = patients(100)
    options = {"classes": "kind", "groups": "patient", "columns": ["a", "b"], "refine": "marginal"}
    times, sizes = np.zeros(100), frame.groupby("patient").size()
    for seed in range(150):
        if way == "split":
            rows = og.split(frame, [0.05, 0.95], rng=seed, **options).indices[0]
        else:
            result = og.downsample(frame, 50, rng=seed, **options)
            rows = result.indices
            assert (f"whole groups came to {rows.size}" in str(result.notes)) == (rows.size != 50)
        times[frame.patient[rows].unique()] += 1 / 150 / 0.05
    unusual = (frame.groupby("patient")[["a", "b"]].mean() ** 2).sum(axis=1)
    for key in sizes, -sizes, -unusual:
        assert 0.8 < times[key.nsmallest(20).index].mean() < 1.25
    assert times.max() < 2.5


def test_twenty_groups_are_split_in_many_ways():
    data, groups = np.random.default_rng(0).normal(size=(60, 2)), np.arange(60) // 3
    runs = [og.split(data, 2, groups=groups, rng=seed).labels for seed in range(200)]
    assert max(Counter((labels == labels[0]).tobytes() for labels in runs).values()) <= 5


def test_a_sample_of_whole_groups(frame):
    result = og.downsample(frame, 0.2, classes="kind", groups="patient", rng=1)
    assert not set(result.reduced.patient) & set(result.removed.patient)
    assert max(abs(count.sampled - 0.2 * count.rows) for count in result.classes) < 2.5
    assert ks_2samp(frame.a, result.reduced.a, method="asymp").statistic < 0.04
    assert_allclose(result.distances[:2], og.distances(frame[[*"ab"]], result.mask)[0])
    assert result.weights.sum() == pytest.approx(len(frame))


def test_a_kept_row_brings_its_group(frame):
    result = og.downsample(frame, 0.15, groups="patient", keep=[0], rng=1)
    assert result.mask[frame.patient == 0].all()
    assert (result.weights[result.reduced.patient == 0] == 1).all()
    assert result.indices.size == pytest.approx(0.15 * len(frame), abs=1)


def test_groups_aim_at_a_count_for_each_class(frame):
    result = og.downsample(frame, classes="kind", per_class=80, groups="patient", rng=1)
    assert [count.sampled for count in result.classes] == pytest.approx([80] * 3, abs=2)


def test_rows_with_no_group_are_named():
    result = og.split(range(6), 2, groups=[None, None, "a", "a", "b", "c"])
    assert result.labels[0] == result.labels[1]
    assert "no group (2)" in result.notes[0]


@pytest.mark.parametrize(
    "call",
    [
        lambda data: og.split(data, 2),
        lambda data: og.downsample(data, 10, groups=0),
        lambda data: og.downsample(data, 10, favor_rare=True),
    ],
)
def test_a_table_that_does_not_fit_is_refused(call, monkeypatch):
    monkeypatch.setattr(machine, "free_bytes", lambda: 10**9)
    with pytest.raises(MemoryError, match=r"needs about [\d.]+ GB.*100,000,000 rows"):
        call(np.broadcast_to(np.arange(3.0), (10**8, 3)))


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (1, "from 2"),
        (0.2, "whole number"),
        (11, "10 rows cannot fill 11 parts"),
        ("5", "must be a count"),
        ({"all": 1}, "from 2"),
        ({"a": 0.8, "b": 0.1}, "add up to 0.9"),
        ({"a": "80%", "b": "10%"}, "add up to 90%"),
        ({"a": 1, "b": 0}, "'b' must be a number above 0"),
        ({"a": "most", "b": np.nan}, "'a' must be a number"),
        ([0.98, 0.01, 0.01], "comes to none"),
    ],
)
def test_bad_parts(parts, message):
    with pytest.raises((ValueError, TypeError), match=message):
        og.split(range(10), parts)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"favor_rare": True}, "single rows"),
        ({"min_per_class": 3}, "cannot promise"),
        ({"within_classes": True}, "cannot be combined"),
        ({"groups": [1] * 10}, "has only 1"),
        ({"groups": [1, 2]}, "groups has 2 labels"),
    ],
)
def test_bad_groups(options, message):
    with pytest.raises(ValueError, match=message):
        og.downsample(range(10), 4, **{"groups": [1, 2] * 5} | options)


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_the_parts_of_a_long_matrix_are_its_rows(n_jobs):
    data = np.random.default_rng(0).normal(size=(13_000, 20))[:, ::2]
    result = og.split(data, [0.7, 0.3], refine=None, n_jobs=n_jobs, rng=1)
    for name, rows in result.indices.items():
        assert_array_equal(result.parts[name], data[rows])
