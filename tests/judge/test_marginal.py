import numpy as np
import pytest

from opdis_gpu._judge import marginal
from tests import textbook


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("batch", [1, 500, 10**6])
def test_any_columns_end_to_end_against_the_textbook(weighted, batch, monkeypatch):
    monkeypatch.setattr(marginal, "BATCH", batch)
    rng, columns, expected = np.random.default_rng(batch), [], []
    for _ in range(25):
        column = np.append(rng.normal(size=rng.integers(40)).round(rng.integers(3)) + 0.0, [0, 9])
        if not (labelled := rng.random() < 0.3):
            column = np.append(column, [np.nan] * rng.choice([0, 10]))
        samples = rng.choice(np.append(column, [-7, 0.55, 11]), (3, rng.integers(1, 30)))
        weights = rng.lognormal(size=samples.shape) if weighted else None
        columns.append(marginal.by_value(column, samples, labelled, weights))
        for s, sample in enumerate(samples):
            own = column, sample, weights[s] if weighted else None
            if labelled:
                expected.append(textbook.by_label(*own))
            elif np.isnan(sample).all():
                expected.append((np.inf, np.inf))
            else:
                expected.append((textbook.a_squared(*own), textbook.gap(*own)))
    found = np.stack(marginal.distances(columns), axis=2).reshape(-1, 2)
    np.testing.assert_allclose(found, expected, atol=1e-8)


def test_only_columns_with_the_same_cells_share_them(monkeypatch):
    monkeypatch.setattr(marginal, "BATCH", 1)
    # The third has as many cells as rows too, for the sake of a value that it lacks.
    data = [np.array(x, float) for x in ([1, 2, 3, 4], [4, 3, 1, 0], [1, 2, 2, 4], range(5))]
    pairs = [(column, np.array([1.0, 3])) for column in data]
    found = marginal.distances(marginal.by_value(x, y[None], False) for x, y in pairs)
    assert found.ad.ravel() == pytest.approx([textbook.a_squared(*pair) for pair in pairs])


@pytest.mark.parametrize("labelled", [False, True])
def test_a_random_sample_has_a_mean_of_one(labelled):
    rng = np.random.default_rng(0)
    column = rng.geometric(0.3, 5000) if labelled else rng.normal(size=5000)
    found = marginal.distances(
        [marginal.by_value(column, rng.choice(column, (3000, 40)), labelled)]
    )
    assert found.ad.mean() == pytest.approx(1, abs=0.06)
