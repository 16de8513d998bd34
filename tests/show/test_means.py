"""Parts by name, their means, and the randomization test that a study needs."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import opdis_gpu as og
from opdis_gpu._show.facts import facts
from opdis_gpu._show.records import RunRecord, record_of
from opdis_gpu._show.report import report

RNG = np.random.default_rng(0)
MICE = pd.DataFrame(
    {
        "mass": RNG.normal(25, 3, 60),
        "crp": np.where(RNG.random(60) < 0.2, np.nan, RNG.lognormal(size=60)),
        "sex": RNG.choice(["f", "m"], 60),
        "stage": pd.Categorical(RNG.choice(["I", "II", None], 60), ["I", "II", "III"], True),
        "born": pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(400, size=60), "D"),
    }
)


def in_json(split):
    return json.loads(json.dumps(facts(RunRecord(split._record)), allow_nan=False))


def cells(split):
    return {row[0]: row[1:] for row in (re.split(r"\s\s+", x) for x in str(split).splitlines())}


@pytest.mark.parametrize(
    "names", [["A", "E", "nan"], ("10 mg", "Arm 2", "x:y"), np.array([*"abc"])]
)
def test_names_alone_are_equal_parts(names):
    split = og.split(MICE, names, rng=1)
    assert (split.names, split.sizes) == (tuple(names), (20, 20, 20))
    assert split.labels.tolist() == np.array(names)[og.split(MICE, 3, rng=1).labels].tolist()


@pytest.mark.parametrize(
    "shares", [["3/4", "1/4"], ["75%", " 25 %"], ["45", "15"], ["75e-2", 0.25]]
)
def test_shares_as_text_are_no_names(shares):
    assert og.split(MICE, shares, refine=None).sizes == (45, 15)


@pytest.mark.parametrize(
    "parts", [["A", "A"], ["A", 0.5], ["A", ""], ["8O%", "2O%"], ["train:0.8", "test:0.2"], ["A"]]
)
def test_a_mistyped_list_is_never_taken_for_equal_parts(parts):
    with pytest.raises(ValueError, match="share"):
        og.split(MICE, parts)


@pytest.mark.parametrize("refine", ["auto", None])
def test_the_means_are_those_of_pandas(refine):
    split = og.split(MICE, {"A": 30, "B": 20, "C": 10}, refine=refine, rng=1)
    values = MICE[["mass", "crp"]].assign(born=(MICE.born - pd.Timestamp(0)).dt.total_seconds())
    for name, label in [("sex", "f"), ("sex", "m"), ("stage", "I"), ("stage", "II")]:
        values[f"{name} = {label}"] = (MICE[name] == label).astype(float).where(MICE[name].notna())
    means = values.groupby(split.labels).mean()
    differences = (means - values.mean()) / values.std(ddof=0)
    largest, found = differences.max() - differences.min(), in_json(split)
    assert found["means"] == pytest.approx(dict(values.mean()))
    assert found["standardized_differences"] == pytest.approx(dict(largest))
    for part in found["parts"]:
        assert part["means"] == pytest.approx(dict(means.loc[part["name"]]))
        assert part["standardized_differences"] == pytest.approx(
            dict(differences.loc[part["name"]])
        )

    table = cells(split)
    assert table["Mean"] == ["All", "A", "B", "C", "Std. difference"]
    assert table["mass"][1:] == [*map("{:.2f}".format, means.mass), f"{largest.mass:.3f}"]
    assert table["sex = f"][3] == f"{100 * means['sex = f']['C']:g}%"
    assert table["born"][0] == str(MICE.born.mean().date())
    assert f"more than {largest.max():.2g} standard deviations apart" in str(split)
    page = report(RunRecord(record_of(split, split._selection)))
    assert f"{means.mass['B']:.2f} ({differences.mass['B']:+z.2f})" in page


def test_awkward_columns_have_means_or_none():
    x = RNG.normal(size=60)
    frame = pd.DataFrame({"huge": 1e307 * x, "tiny": 1e-310 * x, "two": [1, 2] + [np.nan] * 58})
    frame = frame.assign(inf=np.where(x > 1, np.inf, x), signs=np.where(x > 0, np.inf, -np.inf))
    split = og.split(frame, 3, refine=None, rng=1)
    found = in_json(split)
    assert found["means"]["huge"] == pytest.approx(1e307 * x.mean())
    assert found["means"]["inf"] == pytest.approx(x[x <= 1].mean())
    differences = found["standardized_differences"]
    assert differences["huge"] == pytest.approx(differences["tiny"])
    assert None in [part["means"]["two"] for part in found["parts"]]
    assert "no values" in cells(split)["two"]


def test_a_wide_table_lists_the_columns_that_differ_most():
    data = RNG.normal(size=(40, 30))
    split = og.split(data, 2, refine=None, rng=1)
    first, second = split.parts.values()
    order = np.argsort(-abs(first.mean(axis=0) - second.mean(axis=0)) / data.std(axis=0))
    assert [name for name in cells(split) if name.startswith("Column")] == [
        f"Column {j}" for j in order[:20]
    ]
    assert "and 10 more" in cells(split)
