import numpy as np
import pytest

from opdis_gpu._judge import distances as module
from opdis_gpu._judge.distances import NO_ROW, SampleRows, binned, distances
from tests import textbook


def measured(column, samples, labelled=False):
    return distances(binned(column, samples), samples, labelled)


def by_hand(column, sample, labelled, weights=None):
    if np.unique(column[~np.isnan(column)]).size < 2:
        return np.nan, np.nan
    if labelled:
        return textbook.by_label(column, sample, weights)
    if np.isnan(sample).all():
        return np.inf, np.inf
    return textbook.a_squared(column, sample, weights), textbook.gap(column, sample, weights)


@pytest.mark.parametrize("layout", ["plain", "weighted", "foreign", "classes", "parts", "padded"])
def test_any_column_and_samples_against_the_textbook(layout):
    rng = np.random.default_rng(0)
    for _ in range(60):
        n, labelled = rng.integers(6, 60), rng.random() < 0.3
        column = rng.normal(size=n).round(rng.integers(3)) + 0.0
        column[rng.random(n) < (0 if labelled else rng.choice([0, 0.3, 0.9]))] = np.nan
        widths = rng.integers(1, 12, 3 if layout in ("classes", "parts", "padded") else 1)
        of_row = rng.permutation(np.arange(n) % 4) if layout == "classes" else None
        among = [np.arange(n) if of_row is None else np.flatnonzero(of_row == s) for s in range(3)]
        rows = [rng.choice(own, (3, width)) for own, width in zip(among, widths, strict=False)]
        weights = rng.lognormal(size=widths[0]) if layout == "weighted" else None
        if layout == "padded":
            rows[1][1, 1:] = rows[2][0, 2:] = NO_ROW
        if layout == "foreign":
            column = np.append(column, rng.choice(np.append(column, [-7, 0.55, 11]), widths[0]))
            rows[0][0] = n + np.arange(widths[0])
        samples = SampleRows(np.hstack(rows), widths, weights, of_row, foreign=layout == "foreign")
        expected = [
            [
                by_hand(column[own], column[line[line >= 0]], labelled, None if k else weights)
                for k, line in enumerate(lines)
            ]
            for own, lines in zip(among, rows, strict=False)
        ]
        found = np.moveaxis(measured(column, samples, labelled), 0, 2)
        np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize("decimals", [1, 9])
def test_a_long_column_shares_cells_and_keeps_the_gap_exact(decimals, monkeypatch):
    rng = np.random.default_rng(0)
    column = np.sort(np.append(rng.lognormal(size=200_000).round(decimals), [np.nan] * 999))
    evenly = np.arange(300) * 669 + rng.integers(669, size=300)  # about as close as can be
    samples = SampleRows(np.array([evenly, rng.choice(column.size, 300)]), np.array([300]))
    assert binned(column, samples).counts.size < column.size / 8
    found = measured(column, samples)
    monkeypatch.setattr(module, "LONG", 10**9)
    exact = measured(column, samples)
    assert found[1, 0, 0] == exact[1, 0, 0]
    np.testing.assert_allclose(found[:, 0, 1], exact[:, 0, 1], rtol=0.01)
    assert abs(found[0, 0, 0] - exact[0, 0, 0]) < 0.0001


@pytest.mark.parametrize("labelled", [False, True])
def test_a_random_sample_has_a_mean_of_one(labelled):
    rng = np.random.default_rng(0)
    column = rng.geometric(0.3, 5000) if labelled else rng.normal(size=5000)
    samples = SampleRows(rng.integers(5000, size=(3000, 40)), np.array([40]))
    assert measured(column, samples, labelled)[0].mean() == pytest.approx(1, abs=0.06)
