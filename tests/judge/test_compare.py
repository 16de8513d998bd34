import json
import re

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from pytest import approx  # noqa: PT013

import opdis_gpu as og
from opdis_gpu._core import machine
from opdis_gpu._judge import joint
from opdis_gpu._table import as_table
from tests import awkward, textbook

ROWS = np.random.default_rng(1).choice(600, 50, replace=False)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    return rng.normal(size=(600, 4)) @ rng.normal(size=(4, 4)) * [1, 10, 100, 1000]


@pytest.mark.parametrize("kind", [kind for kind in awkward.COLUMNS if kind != "constant"])
def test_each_column_against_the_textbook(kind):
    column = awkward.COLUMNS[kind](np.random.default_rng(0), 600)
    found = og.compare(column, ROWS)
    assert found.ad[0].subset == approx(textbook.a_squared(column, column[ROWS]))
    present = (x[~np.isnan(x)] for x in (column, column[ROWS]))
    assert found.ks[0].subset == approx(scipy.stats.ks_2samp(*present, method="asymp").statistic)
    assert np.isfinite(found.energy.subset)


def test_a_squared_is_scipys_where_the_data_are_nearly_continuous():
    column = scipy.stats.norm.ppf((np.arange(200_000) + 0.5) / 200_000)
    rows = np.random.default_rng(0).choice(column.size, 40)
    known = {"known_params": {"loc": 0, "scale": 1}, "n_mc_samples": 1}
    theirs = scipy.stats.goodness_of_fit(scipy.stats.norm, column[rows], **known).statistic
    assert og.compare(column, rows).worst_ad.subset == approx(theirs, rel=0.01)


@pytest.mark.parametrize("width", [1, 4])
def test_energy_against_brute_force(data, width):
    found = og.compare(data[:, :width], ROWS)
    assert found.energy.subset == approx(textbook.energy(data[:, :width], data[ROWS, :width]), 1e-4)
    assert found.energy_error is None


def test_estimated_energy_is_within_its_standard_error(data, monkeypatch):
    monkeypatch.setattr(joint, "EXACT_UP_TO", 0)
    found, exact = og.compare(data, ROWS), textbook.energy(data, data[ROWS])
    assert abs(found.energy.subset - exact) < 4 * found.energy_error < exact / 4
    assert "estimated" in str(found)


def test_correlations_are_pandas_pairwise_ones(data):
    data[::7, 1] = data[::5, 2] = np.nan
    frame = pd.DataFrame(data, columns=[*"abcd"])
    errors = (frame.corr() - frame.iloc[ROWS].corr()).abs().stack()
    found = og.compare(frame, ROWS)
    assert found.correlation.subset == approx(errors.max(), rel=1e-4)
    assert {*found.correlation_pair} == {*errors.idxmax()}


def test_random_is_what_random_samples_give(data):
    rng = np.random.default_rng(2)
    plain = [textbook.energy(data, data[rng.choice(600, 50, replace=False)]) for _ in range(200)]
    medians = [og.compare(data, ROWS, rng=seed).energy.random for seed in range(10)]
    assert np.mean(medians) == approx(np.median(plain), rel=0.15)


def test_random_samples_take_the_subsets_class_counts():
    classes = np.arange(600) // 300
    column = 100.0 * classes + np.arange(600) % 300 / 300
    blind, aware = (og.compare(column, range(0, 300, 6), classes=c) for c in (None, classes))
    assert blind.worst_ks.random < 0.2
    assert aware.worst_ks.random >= 0.5
    assert "one class at a time" in str(aware)
    assert aware.classes == ((0, 300, 50), (1, 300, 0))


def test_a_mask_and_a_table_of_values_give_the_same(data):
    frame = pd.DataFrame(data, columns=[*"abcd"]).assign(kind=np.arange(600) % 3, note="x")
    by_rows = og.compare(frame, ROWS, classes="kind")
    by_mask = og.compare(frame, np.isin(range(600), ROWS), classes="kind")
    # As another tool writes it: in another order, and rounded.
    subset = frame.iloc[ROWS, ::-1].map(lambda x: float(f"{x:.7g}") if isinstance(x, float) else x)
    for other in by_mask, og.compare_tables(frame, subset, classes="kind"):
        assert (other.classes, other.skipped) == (by_rows.classes, {"note": "constant"})
        for name in "worst_ad", "worst_ks", "energy", "correlation":
            assert getattr(other, name) == approx(getattr(by_rows, name), rel=1e-4)


def test_all_rows_are_at_distance_zero(data):
    found = og.compare(data, range(600))
    measures = found.worst_ad, found.worst_ks, found.energy, found.correlation
    assert [measure.subset for measure in measures] == approx([0] * 4, abs=1e-9)


def test_a_wide_table_says_that_not_all_columns_count_together(data, monkeypatch):
    monkeypatch.setattr(joint, "MOST_COLUMNS", 2)
    found = og.compare(data, ROWS)
    assert (len(found.ad), found.joint_columns) == (4, 2)
    assert "cover 2 of the 4 columns" in str(found)


def test_a_column_that_the_subset_misses_is_worst_and_json_can_hold_it(data):
    data[ROWS, 2], data[:, 3] = np.nan, 5
    found = og.compare(pd.DataFrame(data, columns=["a", "b", "c\x1b[2J", "d"]), ROWS)
    facts = json.loads(json.dumps(found.facts(), allow_nan=False))
    assert (facts["worst_ad"]["subset"], facts["skipped"]) == (None, {"d": "constant"})
    assert "no values" in str(found)
    assert "\x1b" not in str(found)


@pytest.mark.parametrize(
    ("indices", "message"),
    [
        ([], "no rows"),
        ([1, 600], "subtract 1"),
        ([-1], "counted from 0"),
        ([True, False], "for 600 rows"),
        (np.arange(600) % 2, "as booleans"),
        (np.zeros((5, 4)), "compare_tables"),
    ],
)
def test_bad_indices(data, indices, message):
    with pytest.raises((ValueError, TypeError), match=message):
        og.compare(data, indices)


def test_bad_subsets(data):
    frame = pd.DataFrame(data, columns=[*"abcd"]).assign(kind="x")
    for full, subset, message in [
        (frame[:5], frame, "full data first"),
        (frame, frame[:5].add_prefix("_"), "no column 'a'"),
        (frame, frame[:5].assign(kind="y"), "class 'y' that the data lack"),
        (frame, frame[:5].assign(a="text"), "'a' is not numeric"),
    ]:
        with pytest.raises(ValueError, match=message):
            og.compare_tables(full, subset, classes="kind")


@pytest.fixture
def mixed(data):
    rng = np.random.default_rng(3)
    return pd.DataFrame(
        {
            "x": data[:, 0],
            "site": rng.choice(["1", "2", "X", None], 600, p=[0.5, 0.3, 0.1, 0.1]),
            "stage": pd.Categorical.from_codes(
                rng.integers(3, size=600), ["low", "mid", "high"], True
            ),
            "visit": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(9999, size=600), "h"),
            "embedding": list(data[:, 1:3]),
            "patient_id": range(600),
        }
    )


def test_every_kind_of_column_against_the_textbook(mixed):
    found = og.compare(mixed, ROWS)
    assert found.columns == ("x", "site", "stage", "visit", "embedding[0]", "embedding[1]")
    assert found.skipped == {"patient_id": "identifier"}
    labels = textbook.by_label(mixed.site, mixed.site[ROWS])
    assert (found.ad[1].subset, found.ks[1].subset) == approx(labels)
    for i, column in [(2, mixed.stage.cat.codes), (3, mixed.visit.rank())]:
        column = column.to_numpy(float)
        assert found.ad[i].subset == approx(textbook.a_squared(column, column[ROWS]))
    assert "site" not in found.correlation_pair
    assert "site" not in og.compare(mixed, ROWS, exclude="s*").columns


def test_labels_are_matched_by_name_however_the_subset_holds_them(mixed):
    rows = np.flatnonzero(mixed.site.isin(["1", "2"]) & (mixed.stage != "low"))[:40]
    subset = mixed.iloc[rows].astype({"site": float, "stage": str})
    subset[["embedding[0]", "embedding[1]"]] = np.stack(subset.pop("embedding"))
    by_rows, by_values = og.compare(mixed, rows), og.compare_tables(mixed, subset)
    assert (by_values.ad, by_values.ks) == (by_rows.ad, by_rows.ks)
    assert by_values.energy == approx(by_rows.energy, rel=1e-4)


def test_what_the_data_lack(mixed):
    subset = mixed.iloc[ROWS].assign(site="Y", x=lambda frame: frame.x + 0.37)
    found = og.compare_tables(mixed, subset)
    assert found.ks[1].subset == 1
    assert found.ks[0].subset == approx(textbook.gap(mixed.x.to_numpy(), subset.x.to_numpy()))
    assert found.ad[0].subset == approx(textbook.a_squared(mixed.x.to_numpy(), subset.x.to_numpy()))
    with pytest.raises(ValueError, match="level 'top'"):
        og.compare_tables(mixed, subset.assign(stage="top"))
    with pytest.raises(ValueError, match="'visit' is not made of dates"):
        og.compare_tables(mixed, subset.assign(visit=1))


def test_energy_sees_labels_that_go_with_the_wrong_numbers():
    frame = pd.DataFrame({"x": np.arange(400) % 2 * 1.0, "label": [*"aabb"] * 100})
    found = og.compare(frame, np.flatnonzero((frame.x == 0) == (frame.label == "a")))
    assert found.worst_ks.subset == 0
    assert found.energy.subset > 10 * found.energy.random


def test_a_layer(data):
    anndata = pytest.importorskip("anndata")
    cells = anndata.AnnData(np.zeros_like(data), layers={"counts": data})
    assert og.compare(cells, ROWS, layer="counts").ad == og.compare(data, ROWS).ad


def test_a_streamed_table_is_loaded_or_refused_with_its_size(mixed, monkeypatch):
    monkeypatch.setattr("opdis_gpu._table.table.BATCH_ROWS", 170)
    lazy = as_table(mixed)
    lazy.streamed = True
    assert og.compare(lazy, ROWS).facts() == og.compare(mixed, ROWS).facts()
    monkeypatch.setattr(machine, "ALWAYS_FITS", 0)
    monkeypatch.setattr(machine, "free_bytes", lambda: 1000)
    with pytest.raises(MemoryError, match=r"needs about .* GB.*holds all 600"):
        og.compare(lazy, ROWS)


@pytest.mark.parametrize("empty", [np.nan, None, pd.NaT, pd.array([None] * 50, "string")])
@pytest.mark.parametrize("name", ["x", "visit", "stage"])
def test_a_column_that_is_empty_in_the_subset_is_compared_whatever_its_type(mixed, name, empty):
    found = og.compare_tables(mixed, mixed.iloc[ROWS].assign(**{name: empty}))
    assert [measure.subset == np.inf for measure in found.ks] == [x == name for x in found.columns]
    assert not found.independent


@pytest.mark.parametrize(("draw", "size"), [("normal", 300), ("poisson", 150)])
def test_two_independent_tables_stand_beside_two_independent_samples(draw, size):
    rng = np.random.default_rng(0)
    tables = [[getattr(rng, draw)(3, size=(n, 3)) for n in (300, size)] for _ in range(100)]
    found = [og.compare_tables(*pair, rng=seed) for seed, pair in enumerate(tables)]
    assert all(each.independent and each.facts()["independent"] for each in found)
    for name in "worst_ad", "worst_ks", "energy", "correlation":
        real, random = np.median([getattr(each, name) for each in found], axis=0)
        assert random == approx(real, rel=0.2)
    assert "A subset of" not in str(found[0])
    assert "two independent samples" in str(found[0])


def test_a_subset_by_value_is_not_taken_for_an_independent_table(mixed):
    for subset in mixed.iloc[ROWS], mixed[::-1], mixed[:590]:
        assert not og.compare_tables(mixed, subset).independent


def test_more_rows_than_the_data_have(data):
    found = og.compare(data, np.tile(ROWS, 20))
    assert found.worst_ks.subset == og.compare(data, ROWS).worst_ks.subset > found.worst_ks.random
    assert "further than a random sample" in str(found)


def test_a_verdict_counts_random_rows_and_gives_no_ratio(data):
    text = str(og.compare(data, og.downsample(data, 60, rng=1).indices))
    counts = [int(x) for x in re.findall(r"as close as about (\d+) random rows", text)]
    assert len(counts) == 3
    assert all(60 < count <= 600 for count in counts)
    assert "times" not in text


def test_a_subset_with_as_many_rows_as_class_columns(mixed):
    for names in ["site"], ["site", "stage"]:
        found = og.compare_tables(mixed, mixed[: len(names)], classes=names)
        assert found.classes == og.compare(mixed, range(len(names)), classes=names).classes


def test_a_column_that_is_empty_in_the_subset_has_no_correlation():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"])
    frame.insert(0, "twin", frame.a.where(frame.index >= 50))
    subset = frame[:50]
    for found in og.compare(frame, range(50)), og.compare_tables(frame, subset):
        assert found.correlation_pair == ("a", "b")
        error = abs(subset.a.corr(subset.b) - frame.a.corr(frame.b))
        assert found.correlation.subset == pytest.approx(error, abs=1e-6)
    assert og.compare(frame, range(50), exclude="b").correlation is None


@pytest.mark.parametrize("draw", ["normal", "standard_cauchy", "poisson", "lognormal"])
def test_binned_values_give_nearly_the_exact_energy(draw):
    line = getattr(np.random.default_rng(0), draw)(size=50_000).astype(np.float32)
    (binned,) = joint._on_a_line(line, line.size, np.arange(2000)[None], binned=True)
    assert binned == approx(scipy.stats.energy_distance(line, line[:2000]) ** 2, rel=1e-3)
