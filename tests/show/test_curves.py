import numpy as np
import pytest
from scipy import stats

from opdis_gpu._show import curves as module
from opdis_gpu._show.curves import POINTS
from opdis_gpu._show.panels import ticks
from opdis_gpu._show.scales import Scale


def curves(data, sample, scale=("number",), weights=None):
    return module.curves(data, sample, Scale(*scale), weights)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_density_is_the_distribution_that_made_the_values(rng):
    data = rng.normal(50, 5, 200_000)
    drawn = curves(data, rng.normal(52, 5, 50_000))
    assert (drawn.kind, drawn.axis.cofactor, drawn.hidden) == ("density", None, {})
    step = (drawn.axis.high - drawn.axis.low) / POINTS
    np.testing.assert_allclose(drawn.data / step, stats.norm(50, 5).pdf(drawn.x), atol=0.003)
    np.testing.assert_allclose(drawn.sample / step, stats.norm(52, 5).pdf(drawn.x), atol=0.003)


def test_cumulative_curves_are_the_ecdfs(rng):
    data = np.append(rng.lognormal(size=500).round(1), [-np.inf] * 20)
    drawn = curves(data, data[::20])
    for values, heights in [(data, drawn.data), (data[::20], drawn.sample)]:
        np.testing.assert_allclose(heights, (values[:, None] <= drawn.x).mean(axis=0))


def test_a_marker_shows_both_its_populations_and_no_third(rng):
    data = np.append(rng.normal(0, 30, 7000), rng.lognormal(9, 0.6, 3000))
    drawn = curves(data, data[::10])
    y = drawn.data
    peaks = np.flatnonzero((y[1:-1] > y[:-2]) & (y[1:-1] > y[2:]) & (y[1:-1] > y.max() / 10)) + 1
    assert drawn.x[peaks] == pytest.approx([0, np.exp(9)], rel=0.2, abs=25)
    assert y.max() < 0.04  # on a linear axis, 70% of the values share one bin


def test_what_a_density_cannot_show_is_counted(rng):
    data = np.concatenate([np.zeros(400), rng.random(390), [np.inf] * 10, [np.nan] * 200])
    drawn = curves(data, data[300:900])
    assert drawn.hidden == {
        "missing": [0.2, 100 / 600],
        "huge or infinite": [10 / 800, 10 / 500],
        "at 0": [0.5, 0.2],
    }
    assert drawn.data.sum() == pytest.approx(390 / 800, abs=0.005)


def test_few_values_get_bars():
    drawn = curves(np.array([1.0, 1, 1, 5]), np.array([1.0, 7]))
    assert (drawn.kind, drawn.x.tolist()) == ("bars", [1, 5, 7])
    assert (drawn.data.tolist(), drawn.sample.tolist()) == ([0.75, 0.25, 0], [0.5, 0, 0.5])


def test_a_subset_that_lies_elsewhere_is_on_the_axis(rng):
    drawn = curves(rng.random(1000), 100 + rng.random(200))
    assert min(drawn.data.sum(), drawn.sample.sum()) > 0.95


def test_any_column_gives_curves_that_can_be_drawn(rng):
    specials = [0, np.nan, np.inf, -np.inf, 1.7e308, -1.7e308, 5e-324, 1]

    def column(size):
        values = rng.standard_cauchy(size).round(rng.integers(4)) * 10.0 ** rng.integers(-320, 290)
        values = abs(values) * rng.choice([-1, 1]) if rng.random() < 0.5 else values
        values += rng.choice([0, 0, 1e15])
        return np.where(
            rng.random(size) < rng.choice([0, 0.5, 0.999]), rng.choice(specials), values
        )

    for _ in range(1000):
        data = column(rng.choice([2, 30, 2000]))
        size = rng.choice([1, 20, 200])
        sample = rng.choice(data, size) if rng.random() < 0.7 else column(size)
        drawn = curves(data, sample)
        assert -np.inf < drawn.axis.low < drawn.axis.high < np.inf
        assert np.isfinite(drawn.x).all()
        assert drawn.kind == "bars" or ticks(drawn)
        assert all(((y >= 0) & (y <= 1)).all() for y in (drawn.data, drawn.sample))


def test_weights_give_back_the_datas_curve(rng):
    data = np.append(rng.normal(0, 1, 19_000), rng.normal(6, 1, 1000))
    sample, weights = np.append(data[:4000], data[-1000:]), np.repeat([4.75, 1], [4000, 1000])
    plain, weighted = curves(data, sample), curves(data, sample, weights=weights)
    assert plain.sample[plain.x > 3.5].sum() == pytest.approx(0.2, abs=0.01)
    assert weighted.sample[weighted.x > 3.5].sum() == pytest.approx(0.05, abs=0.003)


def test_the_label_that_is_furthest_off_has_a_bar_however_rare():
    data = np.repeat(np.arange(30.0), np.arange(30, 0, -1))
    drawn = curves(data, np.append(data, [29] * 50), ("label", range(30)))
    assert drawn.x.tolist() == [*range(7), 29]
    assert drawn.hidden["22 more"][0] == pytest.approx(1 - drawn.data.sum())


@pytest.mark.parametrize("span", [0.5, 30, 4000, 3e5, 1e7, 1e9, 2e11])
def test_a_dates_ticks_stand_where_they_say(span):
    dates = np.linspace(1.6e9, 1.6e9 + span, 50)
    found = ticks(curves(dates, dates, ["date"]))
    assert found
    for at, text in found.items():
        assert np.datetime64(text, "s").astype(int) == at
