"""Answers on counts that are not Poisson with one rate, and on published meta-analyses."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import exactbayes
from calibration import counts

MONTHS = pd.period_range("2020-01", periods=48, freq="M").astype(str)


def test_the_answer_leads_with_what_allows_for_overdispersion():
    rng = np.random.default_rng(0)
    rows = rng.negative_binomial(5, 0.2, 36)
    record = exactbayes.accidents(rows, exact_only=True).to_dict()
    headline, poisson = record["headline"]["rate"], record["parameters"]["rate"]["exact"]
    assert headline["upper"] - headline["lower"] == approx(
        2 * 2.03 * rows.std(ddof=1) / 6, rel=0.05
    )
    assert record["answer"].index(f"{headline['lower']:.1f}") < record["answer"].index(
        f"{poisson['lower']:.1f}"
    )


@pytest.mark.parametrize(("rows", "ratio", "least"), [(6, 3, 0.87), (36, 4, 0.91)])
def test_the_headline_covers_the_rate(rows, ratio, least):
    assert np.mean([counts.is_covered("rate", rows, ratio, seed) for seed in range(400)]) >= least


def test_the_forecast_is_for_a_typical_row():
    record = exactbayes.accidents([3, 5], [4000, 6000], exact_only=True).to_dict()
    assert record["headline"]["forecast"]["mean"] == approx(4.25, abs=0.01)


def test_rows_that_vary_within_a_site_widen_its_interval():
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(20), 6)
    steady = np.repeat(rng.integers(20, 80, 20), 6)
    tables = [
        exactbayes.sites(x, site=site, exact_only=True).table
        for x in (steady, steady + np.tile([-18, 18], 60))
    ]
    assert (tables[1]["sd"] > 2 * tables[0]["sd"]).all()


@pytest.mark.parametrize(
    ("rows", "finding"),
    [
        (None, "step"),
        (np.linspace(100, 50, 25).round(), "trend"),
        ([50] * 40, "none"),
        ([3, 5], "unclear"),
    ],
)
def test_changepoint_tells_steps_from_trends_and_noise(rows, finding):
    assert exactbayes.changepoint(rows, exact_only=True).to_dict()["finding"] == finding


def test_a_season_and_a_trend_leave_the_date_uncertain():
    rng = np.random.default_rng(0)
    t = np.arange(120)
    rows = rng.poisson(900 * np.exp(-0.003 * t + 0.15 * np.sin(t * np.pi / 6)))
    record = exactbayes.changepoint(rows, exact_only=True).to_dict()
    assert (record["finding"] != "step", record["most_likely"]["probability"] < 0.3) == (True, True)


def test_a_comparison_takes_out_a_fall_that_both_series_share():
    table = {"month": MONTHS, "front": [400] * 24 + [160] * 24, "rear": [300] * 24 + [240] * 24}
    result = exactbayes.beforeafter(table, count="front", comparison="rear", at="Jan 2022", seed=1)
    assert (result.exact.marginal("ratio").mean, result.verdict) == (
        approx(0.5, abs=0.001),
        "agree",
    )


def test_beforeafter_allows_for_a_fall_that_was_under_way():
    answer = exactbayes.beforeafter(
        np.linspace(200, 100, 20).round(), at=13, exact_only=True
    ).story.answer
    assert answer.startswith(
        "The data do not settle whether the rate changed, relative to the trend"
    )


def test_a_prior_from_similar_sites_allows_for_a_bad_year():
    ratios = [
        exactbayes.beforeafter([12, 5], at=2, site_prior=p, exact_only=True).exact.marginal("ratio")
        for p in (None, (40, 8))
    ]
    assert ratios[0].cdf(1) > 0.95 > 0.65 > ratios[1].cdf(1)


def test_a_trend_forecasts_the_periods_ahead():
    record = exactbayes.trend(
        np.round(1000 * 1.1 ** np.arange(8)), horizon=3, exact_only=True
    ).to_dict()
    assert record["forecast"]["mean"] == approx(1000 * (1.1**8 + 1.1**9 + 1.1**10), rel=0.002)


def test_schools_reads_every_published_form_of_errors():
    a, b, c, d = np.array([[10, 40, 7], [190, 460, 93], [22, 61, 9], [178, 439, 91]])
    y, v = np.log(a / (a + b) / (c / (c + d))), 1 / a - 1 / (a + b) + 1 / c - 1 / (c + d)
    ends = y + np.outer([-1, 1], 1.959964 * np.sqrt(v))
    forms = [
        {"effect": y, "se": np.sqrt(v)},
        {"yi": y, "vi": v},
        {"estimate": y, "lower": ends[0], "upper": ends[1]},
        {"rr": np.exp(y), "lower": np.exp(ends[0]), "upper": np.exp(ends[1])},
        {"tpos": a, "tneg": b, "cpos": c, "cneg": d},
        {"ai": a, "n1i": a + b, "ci": c, "n2i": c + d},
    ]
    means = [exactbayes.schools(form, exact_only=True).exact.marginal("mu").mean for form in forms]
    assert means == approx([means[0]] * 6)
    with pytest.raises(exactbayes.InputError, match="variance="):
        exactbayes.schools(forms[1], "vi")


def test_large_errors_are_not_hidden_by_the_prior():
    lower, upper = exactbayes.schools(
        [12, -9, 14, 6], [60, 45, 80, 55], exact_only=True
    ).exact.credible_interval("mu")
    assert (lower < -50, upper > 55) == (True, True)


def test_prediction_for_a_new_study_matches_simulation():
    rng = np.random.default_rng(0)
    result = exactbayes.schools(seed=1)
    simulated = rng.normal(result.draws["mu"], result.draws["tau"])
    prediction = result.to_dict()["prediction"]
    assert np.mean((prediction["lower"] < simulated) & (simulated < prediction["upper"])) == approx(
        0.95, abs=0.007
    )
