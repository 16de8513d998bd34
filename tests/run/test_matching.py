"""Samples that stand for a reference or for weighted rows, and those that make up for kept rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy import stats

import opdis_gpu as og
from opdis_gpu._core.draws import RandomBits
from opdis_gpu._refine import matching
from opdis_gpu._run import presample
from tests.optional import pl

approx = pytest.approx
NUMBERS = ["x", "y", "gappy"]


def people(n_rows, shift=0.0, seed=0):
    rng = np.random.default_rng(seed)
    x, days = rng.normal(shift, 1, (2, n_rows))
    return pd.DataFrame(
        {
            "x": x,
            "y": np.exp(x / 2 + rng.normal(size=n_rows)),
            "gappy": np.where(rng.random(n_rows) < 0.1, np.nan, rng.random(n_rows)),
            "day": pd.Timestamp("2020") + pd.to_timedelta((100 * days).round(), "D"),
            "site": rng.choice([*"abc"], n_rows, p=[0.6 - shift / 2, 0.3, 0.1 + shift / 2]),
            "sex": rng.choice([*"FM"], n_rows, p=[0.5 + shift / 2, 0.5 - shift / 2]),
        }
    )


DATA, CASES = people(3000), people(200, 0.5, 1)
WEIGHTS = np.exp(DATA.x.to_numpy() / 2)
TAIL = np.flatnonzero(DATA.x > DATA.x.quantile(0.8))


@pytest.fixture(autouse=True)
def _small_pools(monkeypatch):
    monkeypatch.setattr(matching, "LEAST_POOL", 1000)


def ks(sample, reference):
    return stats.ks_2samp(sample, reference, nan_policy="omit", method="asymp").statistic


def weighted_gap(sample, values, weights, own=None):
    """By brute force, at every value."""
    sample, values = np.asarray(sample), np.asarray(values)
    at = np.append(values[:, None], sample[:, None], axis=0)
    truth = np.average(values <= at, axis=1, weights=weights)
    return abs(np.average(sample <= at, axis=1, weights=own) - truth).max()


def shares(labels, weights=None):
    totals = pd.Series(1.0 if weights is None else weights, labels.index).groupby(labels).sum()
    return (totals / totals.sum()).to_dict()


def gaps(result):
    accuracy = result._record.accuracy
    return dict(zip(accuracy.names, accuracy.distances[1, :, :, 0].max(axis=0), strict=True))


def test_a_sample_resembles_the_reference_and_is_measured_against_it():
    result = og.downsample(DATA, reference=CASES[CASES.columns[::-1]], statistic="ks", rng=1)
    assert (result.method, result.indices.size) == ("matching", 200)
    assert (result.options["reference"], result.options["sample_weight"]) == (200, False)
    assert result.weights == approx(1)
    assert not any("reach" in note for note in result.notes)
    for name in [*NUMBERS, "day"]:
        gap = ks(*(pd.to_numeric(table[name]) for table in (result.reduced, CASES)))
        assert gap == approx(gaps(result)[name])
        assert gap < 0.04
    assert result.distances[0] == approx(ks(result.reduced.x, CASES.x))
    assert shares(result.reduced.site) == approx(shares(CASES.site), abs=0.011)
    assert result._record.accuracy.worst()[1].random > 0.2
    assert result._record.accuracy.worth(0) is None
    assert len(result.removed) == 2800
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_the_columns_are_matched_together():
    rng = np.random.default_rng(0)
    data, reference = rng.normal(size=(8000, 2)), rng.normal(size=(200, 2))
    reference[:, 1] = 0.8 * reference[:, 0] + 0.6 * reference[:, 1]
    result = og.downsample(data, reference=reference, rng=1)
    assert np.corrcoef(result.reduced.T) == approx(np.corrcoef(reference.T), abs=0.04)


def test_a_few_fitting_rows_are_found_among_very_many():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(60_000, 5))
    data[:200], reference = rng.normal(0.5, 0.05, (200, 5)), rng.normal(0.5, 0.05, (60, 5))
    assert np.mean(og.downsample(data, reference=reference, rng=1).indices < 200) > 0.95


@pytest.mark.parametrize("statistic", ["ad", "cvm", "dts", "ks", "kuiper", "wass", "euc", "kld"])
def test_a_score_is_that_against_the_reference_or_the_rows_repeated(statistic):
    values, options = DATA.x.to_numpy()[:300], {"statistic": statistic, "standardize": False}
    if statistic in ("ad", "cvm", "dts"):  # which grow with the number of rows
        counts, options["reference"] = np.ones(300, int), values
    else:
        counts = options["sample_weight"] = np.tile([1, 2, 5], 100)
    result = og.downsample(values, 30, rng=1, **options)
    repeated, mask = values.repeat(counts), np.zeros(counts.sum(), bool)
    mask[(counts.cumsum() - 1)[result.indices]] = True
    assert result.score == approx(og.distances(repeated, mask[None], statistic=statistic).item())


@pytest.mark.parametrize("classes", ["sex", ["sex", "site"]])
@pytest.mark.parametrize("within", [False, True])
def test_classes_follow_the_references_shares(classes, within):
    result = og.downsample(DATA, 100, reference=CASES, classes=classes, within_classes=within)
    for name in np.atleast_1d(classes):
        assert shares(result.reduced[name]) == approx(shares(CASES[name]), abs=0.0101)
    assert result.weights.sum() == approx(200)
    assert sum(count.rows for count in result.classes) == 3000
    if within and classes == "sex":
        own = result.by_class["M"]
        assert len(own.reduced) + len(own.removed) == sum(DATA.sex == "M")
        assert gaps(own)["x"] == approx(ks(own.reduced.x, CASES.x[CASES.sex == "M"]))


def test_classes_that_one_side_lacks():
    reference = CASES.replace({"site": {"c": "elsewhere"}})
    result = og.downsample(DATA, reference=reference, classes="site", rng=1)
    counts = CASES.site.value_counts()
    assert result.reduced.site.value_counts().to_dict() == counts[["a", "b"]].to_dict()
    assert f"'elsewhere', of which they have no row. Those {counts.c} of" in result.notes[0]
    result = og.downsample(DATA, per_class=20, reference=reference, classes="site", rng=1)
    assert result.reduced.site.value_counts().to_dict() == {"a": 20, "b": 20}


def test_a_class_with_too_few_rows_gives_all():
    result = og.downsample(DATA, 1200, reference=CASES[["site"]], classes="site", rng=1)
    counts, theirs = result.reduced.site.value_counts(), CASES.site.value_counts()
    assert (counts.sum(), counts.c) == (1200, sum(DATA.site == "c"))
    assert counts.a / counts.b == approx(theirs.a / theirs.b, rel=0.01)
    assert any("gave all" in note and "'c'" in note for note in result.notes)


def test_a_name_may_differ_in_case():
    got, expected = (
        og.downsample(DATA, 100, reference=CASES.rename(columns={"x": x}), rng=1) for x in "Xx"
    )
    assert (got.columns, got.indices.tolist()) == (expected.columns, expected.indices.tolist())


def test_weights_that_would_overflow_are_refused():
    with pytest.raises(ValueError, match="Divide it"):
        og.downsample(DATA, 100, sample_weight=np.full(len(DATA), 1e305))


def test_columns_that_the_reference_lacks_or_holds_constant():
    reference = CASES[["sex", "x", "y"]].assign(sex="M", y=np.nan, other=1)
    result = og.downsample(DATA, 100, reference=reference, rng=1)
    assert result.columns == ("x", "sex")
    assert result.skipped["site"] == "not in the reference"
    assert "empty" in result.skipped["y"]
    assert set(result.reduced.sex) == {"M"}
    assert gaps(result)["sex"] == approx(0, abs=1e-9)


def test_values_that_only_the_reference_misses_do_not_bend_the_sample():
    reference = CASES[["x", "y"]].assign(x=CASES.x.where(CASES.index % 5 > 1))
    assert ks(og.downsample(DATA, reference=reference, rng=1).reduced.x, reference.x) < 0.04


def test_a_reference_out_of_reach_gets_the_nearest_rows_and_a_note():
    reference = CASES[["x", "gappy"]].assign(x=CASES.x + 20 * (CASES.index > 9))
    result = og.downsample(DATA, 50, reference=reference, rng=1)
    assert result.reduced.x.quantile(0.1) > DATA.x.quantile(0.9)
    assert "cannot reach the reference: in 'x', a share is off by " in result.notes[0]
    result = og.downsample(DATA, reference=CASES.replace({"site": {"c": "elsewhere"}}), rng=1)
    assert "cannot reach the reference: in 'site'" in result.notes[0]


@pytest.mark.parametrize(
    ("ours", "theirs"), [(0, 1), (False, True), ("control", "case"), (DATA.index % 9, 2020)]
)
def test_a_column_wholly_apart_leaves_the_others_matched(ours, theirs):
    result = og.downsample(DATA.assign(case=ours), reference=CASES.assign(case=theirs), rng=1)
    assert "in 'case', a share is off by 100 percentage points" in result.notes[0]
    assert max(gap for name, gap in gaps(result).items() if name != "case") < 0.04


def test_an_option_that_is_no_table_is_named():
    for name, value in ("reference", {"x": [1]}), ("reference", "a.csv"), ("sample_weight", 2.0):
        with pytest.raises(TypeError, match=f"^{name} must be"):
            og.downsample(DATA, 10, **{name: value})


def test_a_tiny_reference_and_a_sparse_one():
    result = og.downsample(np.arange(1000.0), 9, reference=[100, 500, 900], rng=1)
    assert result.reduced == approx(np.repeat([100, 500, 900], 3), abs=8)
    data = scipy.sparse.random(2000, 4, 0.1, random_state=0)
    reference = scipy.sparse.random(50, 4, 0.2, random_state=1)
    result = og.downsample(data.tocsr(), reference=reference, rng=1)
    assert result.reduced.nnz == approx(reference.nnz, abs=4)


def test_a_weighted_table_is_matched_unweighted():
    frame = DATA.assign(w=WEIGHTS)
    result = og.downsample(frame, 200, sample_weight="w", classes="site", rng=1)
    assert "w" not in result.columns
    assert shares(result.reduced.site) == approx(shares(DATA.site, WEIGHTS), abs=0.005)
    assert result.weights.sum() == approx(WEIGHTS.sum())
    for name in "x", "y":
        gap = weighted_gap(result.reduced[name], DATA[name], WEIGHTS)
        assert gap == approx(gaps(result)[name], abs=1e-6)
        assert gap < 0.025
    same = og.downsample(DATA, 200, sample_weight=list(WEIGHTS), classes="site", rng=1)
    assert same.indices.tolist() == result.indices.tolist()


@pytest.mark.parametrize("columns", [["gappy"], [False] * 6])
def test_weights_hold_for_what_is_not_compared(columns):
    result = og.downsample(DATA, 300, sample_weight=WEIGHTS, columns=columns, rng=1)
    assert weighted_gap(result.reduced.x, DATA.x, WEIGHTS) < 0.03


def test_weights_too_skewed_for_the_size_get_a_note():
    result = og.downsample(DATA, 100, sample_weight=WEIGHTS**20, rng=1)
    assert WEIGHTS.argmax() in result.indices
    assert "weigh too much" in result.notes[0]


def test_kept_rows_are_made_up_for():
    result = og.downsample(DATA, 500, keep=TAIL[:100], rng=1)
    assert np.isin(TAIL[:100], result.indices).all()
    assert np.isin(result.indices, TAIL).mean() == approx(0.2, abs=0.005)
    assert (result.method, result.notes) == ("matching", ())
    assert result.weights == approx(6)


def test_blocks_stay_small_when_candidates_lie_far_off(monkeypatch):
    sizes, anneal = [], matching.swaps.anneal_toward

    def counted(space, rows, first, fixed, due, starts, *rest):
        sizes.extend(np.diff(starts))
        anneal(space, rows, first, fixed, due, starts, *rest)

    monkeypatch.setattr(matching.swaps, "anneal_toward", counted)
    result = og.downsample(np.arange(12_000.0), 2000, reference=[11_990, 30_000], rng=1)
    assert result.indices.min() > 9800
    assert max(sizes) <= matching.LARGEST_BLOCK


def test_a_sample_grows_in_steps():
    rows = []
    for size in 50, 100, 300:
        result = og.downsample(DATA, size, keep=rows, classes="sex", rng=size)
        assert result.method == ("matching" if len(rows) else "halving")
        assert np.isin(rows, result.indices).all()
        rows = result.indices
        assert result.weights == approx(3000 / size, rel=0.03)
    assert ks(result.reduced.x, DATA.x) < 0.02


@pytest.mark.parametrize("kept", [TAIL[:150], DATA.x.nlargest(4).index])
def test_weights_correct_for_kept_rows_that_are_too_many(kept):
    result = og.downsample(DATA, 300, keep=kept, rng=1)
    assert "too many to make up for" in result.notes[0]
    assert result.weights.sum() == approx(3000)
    assert weighted_gap(result.reduced.x, DATA.x, None, result.weights) < 0.03
    assert np.average(result.reduced.x, weights=result.weights) == approx(DATA.x.mean(), abs=0.02)


AIMS = {"reference": CASES, "sample_weight": WEIGHTS, "keep": TAIL[:8]}


@pytest.mark.parametrize("aim", AIMS)
def test_presampled_and_streamed_tables(aim, monkeypatch):
    monkeypatch.setattr(presample, "LEAST_ROWS", 1000)
    monkeypatch.setattr(presample, "TIMES_THE_SIZE", 10)
    options = {aim: AIMS[aim], "classes": "sex", "columns": ["x", "y"], "rng": 1}
    result = og.downsample(DATA, 60, **options)
    assert result._record.presample < 1500
    values, weights = (CASES if aim == "reference" else DATA).x, options.get("sample_weight")
    assert weighted_gap(result.reduced.x, values, weights) < 0.06
    assert result.weights.sum() == approx(values.size if weights is None else weights.sum())
    lazy = og.downsample(pl.from_pandas(DATA).lazy(), 60, **options)
    assert lazy.indices.tolist() == result.indices.tolist()


@pytest.mark.parametrize("aim", AIMS)
def test_many_blocks_give_the_same_rows_on_any_threads(aim, monkeypatch):
    monkeypatch.setattr(matching, "LARGEST_BLOCK", 400)
    monkeypatch.setattr(matching, "RUN_ROWS", 75)
    one, three = (og.downsample(DATA, 300, **{aim: AIMS[aim]}, rng=1, n_jobs=n) for n in (1, 3))
    assert one.indices.tolist() == three.indices.tolist()
    assert max(gaps(one).values()) < 0.06


@pytest.mark.parametrize("seed", range(25))
def test_any_small_table_gives_its_size_with_kept_rows_and_none_of_no_weight(seed):
    rng = np.random.default_rng(seed)
    n_rows = int(rng.integers(2, 80))
    frame = people(n_rows, seed=seed)
    weights = rng.lognormal(0, 3, n_rows) * (np.arange(n_rows) % 3 < 2)
    size = int(rng.integers(1, np.count_nonzero(weights) + 1))
    kept = np.flatnonzero(weights)[: rng.integers(size + 1)]
    aim = [{"sample_weight": weights}, {"reference": frame[weights > 0][::-1]}, {}][seed % 3]
    classes = [None, "sex", ["sex", "site"]][seed // 3 % 3]
    options = {"classes": classes, "within_classes": bool(classes and seed % 2), **aim}
    result = og.downsample(frame, size, keep=kept, min_per_class=0, rng=seed, **options)
    assert np.unique(result.indices).size == size
    assert np.isin(kept, result.indices).all()
    assert seed % 3 or weights[result.indices].all()
    assert (result.weights > 0).all()
    assert str(result)


def test_thinning_keeps_the_shares_of_light_and_heavy_rows():
    kinds, strata, kept = np.arange(400) % 4, np.arange(400) // 200, np.arange(400) == 1
    mass, bits = np.array([0, 1, 3, 16.0])[kinds], RandomBits(0, "test")
    moved = np.array(
        [matching.thinned(mass, strata, np.array([70, 30]), kept, bits) for _ in range(500)]
    )
    assert (np.count_nonzero(moved, axis=1) == 101).all()
    assert np.bincount(kinds, moved.mean(axis=0)) / 2 == approx([0, 0.05, 0.15, 0.8], rel=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_weight": WEIGHTS - 0.5}, "negative, missing or infinite"),
        ({"sample_weight": "gappy"}, "negative, missing or infinite"),
        ({"sample_weight": "site"}, "one column of numbers"),
        ({"sample_weight": WEIGHTS[1:]}, "one for each row"),
        ({"sample_weight": np.arange(3000) < 9}, "only 9 can be chosen"),
        ({"sample_weight": WEIGHTS, "reference": CASES}, "each say what"),
        ({"sample_weight": WEIGHTS, "n_trials": 5}, "n_trials rules out"),
        ({"reference": CASES, "refine": None}, "refine=None rules out"),
        ({"reference": CASES, "groups": "site"}, "groups rules out"),
        ({"reference": CASES, "favor_rare": True}, "favor_rare=True rules out"),
        ({"reference": CASES[:0]}, "no rows"),
        ({"reference": CASES.add_prefix("a")}, "reference has no column 'x'"),
        ({"reference": CASES[["x"]], "columns": ["x", "y"]}, "reference has no column 'y'"),
        ({"reference": CASES.assign(x="low")}, "In the reference: Column 'x' is not numeric"),
        ({"reference": CASES, "classes": DATA.sex}, "columns that both tables have"),
        ({"reference": CASES.assign(sex="f"), "classes": "sex"}, "none of the reference's classes"),
        (
            {"reference": CASES.assign(sex="F"), "classes": "sex", "keep": range(9)},
            "class 'M', which has no row in the reference",
        ),
    ],
)
def test_what_cannot_work_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        og.downsample(DATA, 10, **options)
