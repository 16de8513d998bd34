import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import chi2, chi2_contingency, chisquare

import opdis_gpu as og
from opdis_gpu._core.draws import MAX_ROWS, MAX_SIDE, Draws, mix, network
from tests.awkward import stratify

UNLIKELY = 1e-4


def positions(n, size, n_trials, classes=None):
    return Draws(stratify(n, size, classes, 0), 5).positions(np.arange(n_trials))


@pytest.mark.parametrize(
    ("n", "size"),
    [(2, 1), (3, 1), (3, 2), (4, 2), (5, 2), (7, 3), (9, 4), (10, 5), (13, 6), (26, 3)],
)
def test_every_subset_of_a_small_class_is_equally_likely(n, size):
    subsets = og.draw_masks(n, size, n_trials=150_000, rng=n) @ 2 ** np.arange(n)
    counts = np.unique(subsets, return_counts=True)[1]
    assert counts.size == math.comb(n, size)
    assert chisquare(counts).pvalue > UNLIKELY


@pytest.mark.parametrize(("n", "size"), [(503, 40), (8281, 200), (55_843, 558)])
def test_every_row_of_a_large_class_is_equally_likely(n, size):
    counts = np.bincount(positions(n, size, 5000).ravel(), minlength=n)
    # Without replacement, the counts vary less than Poisson counts do.
    statistic = chisquare(counts).statistic * (n - 1) / (n - size)
    assert UNLIKELY < chi2.sf(statistic, n - 1) < 1 - UNLIKELY


def test_every_pair_of_rows_is_equally_likely():
    first, second = np.sort(positions(443, 2, 1_000_000)).T
    counts = np.bincount(first * 443 + second, minlength=443**2).reshape(443, 443)
    assert chisquare(counts[np.triu_indices(443, 1)]).pvalue > UNLIKELY


@pytest.mark.parametrize("n", [8281, 55_843])
def test_pairs_in_a_large_class_ignore_the_rectangle(n):
    """A weak network would favour pairs in one line of its rectangle, so count every offset."""
    drawn = positions(n, network(n)[0] + 10, 60)
    i, j = np.triu_indices(drawn.shape[1], 1)
    offsets = np.abs(drawn[:, i] - drawn[:, j]).ravel()
    counts = np.bincount(np.minimum(offsets, n - offsets))[1:]
    assert chisquare(counts).pvalue > UNLIKELY


def test_classes_and_trials_are_independent():
    first, second = positions(24, 2, 100_000, classes=[0] * 12 + [1] * 12).T
    for a, b in [(first, second - 12), (first[:-1], first[1:])]:
        assert chi2_contingency(np.bincount(a * 12 + b).reshape(12, 12)).pvalue > UNLIKELY


def test_neighbouring_seeds_and_distant_trials_share_nothing():
    runs = [(1, 0), (2, 0), (1, 2**32), (2**64 + 1, 0)]
    masks = [og.draw_masks(200, 50, n_trials=2000, rng=s, first_trial=t) for s, t in runs]
    assert len(np.unique(np.packbits(np.concatenate(masks), axis=1), axis=0)) == 8000


def test_a_trial_depends_on_its_number_alone():
    options = {"classes": np.arange(300) % 7 // 3, "rng": 3}
    masks = og.draw_masks(300, 30, n_trials=50, **options)
    assert_array_equal(og.draw_masks(300, 30, n_trials=5, first_trial=45, **options), masks[45:])
    for label, quota in enumerate([13, 13, 4]):
        assert set(masks[:, options["classes"] == label].sum(axis=1)) == {quota}


def test_renaming_classes_changes_nothing():
    codes = np.random.default_rng(0).integers(0, 4, 100)
    renamed = np.array(["z", "a", None, "m"])[codes]
    assert_array_equal(*(og.draw_masks(100, 20, classes=c, rng=1) for c in (codes, renamed)))


@pytest.mark.parametrize("count", [1, 2, 3, 5, 97, 8281, 10**7 + 19, MAX_ROWS - 63, MAX_ROWS])
def test_the_rectangle_covers_the_class(count):
    width, height, _ = network(count)
    assert count <= width * height <= count + max(width, 3)
    assert 2 <= height <= width <= MAX_SIDE


def test_the_hash_is_splitmix64():
    first_output_for_seed_0 = 0xE220A8397B1DCDAF
    assert mix(np.array([0x9E3779B97F4A7C15], dtype=np.uint64))[0] == first_output_for_seed_0


@pytest.mark.parametrize(
    ("n", "size", "n_classes", "seed", "trial", "rows"),
    [
        (10, 5, 1, 0, 0, [1, 2, 3, 4, 9]),
        (150, 6, 3, 1, 999, [92, 103, 105, 107, 114, 118]),
        (1009, 5, 2, 42, 7, [86, 630, 882, 913, 927]),
        (111686, 4, 2, 1, 2**32 + 5, [15091, 52780, 54310, 88249]),
        (3000017, 3, 1, 2**70, 2**61, [709727, 753858, 2529639]),
    ],
)
def test_a_seed_keeps_giving_the_same_rows(n, size, n_classes, seed, trial, rows):
    classes = np.arange(n) % n_classes
    masks = og.draw_masks(
        n, size, classes=classes, n_trials=1, rng=seed, first_trial=trial, presample=False
    )
    assert np.flatnonzero(masks).tolist() == rows
