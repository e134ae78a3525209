"""The verdict on made-up chains, whose right and wrong properties are known."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from scipy import signal, stats

import exactbayes
from exactbayes.exact.distributions import Normal
from exactbayes.exact.marginals import Frozen
from exactbayes.exact.posterior import ExactPosterior, build_independent_posterior
from exactbayes.verdict.density import compare_densities

NORMAL = ExactPosterior(marginals={"x": Normal(0.0, 1.0)})


def draw_chains(seed, shape=(4, 4000), correlation=0.6):
    noise = np.random.default_rng(seed).normal(size=(*shape[:-1], shape[-1] + 500))
    return signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise)[..., 500:]


@pytest.mark.parametrize(
    "distribution", [stats.norm(), stats.cauchy(), stats.poisson(1.5), stats.beta(0.3, 0.3)]
)
@pytest.mark.parametrize("correlation", [-0.4, 0.9])
def test_right_draws_rarely_raise_an_alarm(distribution, correlation):
    exact = ExactPosterior(marginals={"x": Frozen(distribution)})
    draws = (
        distribution.ppf(stats.norm.cdf(draw_chains(seed, correlation=correlation)))
        for seed in range(30)
    )
    verdicts = [exactbayes.judge({"x": x}, exact).verdict for x in draws]
    assert "disagree" not in verdicts
    assert verdicts.count("agree") >= 28


def test_the_bound_covers_a_known_error():
    error = 2 * stats.norm.cdf(0.01) - 1
    bounds = [
        exactbayes.judge({"x": draw_chains(seed) + 0.02}, NORMAL).cdf_error_bound
        for seed in range(100)
    ]
    assert np.mean(np.array(bounds) >= error) >= 0.99


@pytest.mark.parametrize(
    ("draws", "reason"),
    [
        (np.zeros((4, 1000)), "never moves"),
        (np.vstack([draw_chains(0)[:3], np.zeros(4000)]), "never moves"),
        (np.where(np.arange(4000) == 7, np.nan, draw_chains(0)), "NaN"),
        (draw_chains(0, (1, 50)), "too few"),
        (draw_chains(0, (4, 500), 0.99), "ESS is under 100"),
        (draw_chains(0, (1, 600), 0.3), "bounded only by"),
    ],
)
def test_weak_evidence_is_inconclusive(draws, reason):
    comparison = exactbayes.judge({"x": draws}, NORMAL, resolution=0.05)
    assert comparison.verdict == "inconclusive"
    assert reason in comparison.reasons[0]


def test_one_impossible_draw_is_a_fault():
    draws = stats.expon.ppf(stats.norm.cdf(draw_chains(0)))
    draws[0, 0] = -1
    exact = ExactPosterior(marginals={"x": Frozen(stats.expon())})
    assert "cannot take" in exactbayes.judge({"x": draws}, exact).reasons[0]


def test_divergences_are_reported_and_many_rule_out_agreement():
    def judge_trace(count):
        dims, flags = ("chain", "draw"), np.arange(16_000).reshape(4, -1) < count
        groups = {
            "posterior": {"x": (dims, draw_chains(0))},
            "sample_stats": {"diverging": (dims, flags)},
        }
        return exactbayes.judge(
            xr.DataTree.from_dict({k: xr.Dataset(v) for k, v in groups.items()}), NORMAL
        )

    assert (judge_trace(3).verdict, judge_trace(3).notes) == (
        "agree",
        ("3 of 16,000 draws diverged.",),
    )
    assert judge_trace(800).verdict == "inconclusive"


@pytest.mark.parametrize("fault", ["slow", "apart", "spread"])
def test_one_badly_mixed_parameter_among_many_is_named(fault):
    x = np.random.default_rng(0).normal(size=(4, 1000, 20))
    x[..., 7] = {
        "slow": signal.lfilter([0.14], [1, -0.99], x[..., 7]),
        "apart": x[..., 7] + [[0.5], [0.5], [-0.5], [-0.5]],
        "spread": x[..., 7] * [[0.5], [0.5], [1.5], [1.5]],
    }[fault]
    exact = build_independent_posterior({f"x[{k}]": Frozen(stats.norm()) for k in range(20)})
    reasons = exactbayes.judge({"x": x}, exact).reasons
    assert any("x[7]" in reason and ("ESS" in reason or "R-hat" in reason) for reason in reasons)


def test_judge_finds_one_fault_among_a_thousand_parameters():
    exact = ExactPosterior(marginals={f"x[{k}]": Normal(0.0, 1.0) for k in range(1000)})
    draws = np.moveaxis(draw_chains(0, (1000, 4, 1000), 0.0), 0, -1)
    assert exactbayes.judge({"x": draws}, exact).verdict == "agree"
    draws[..., 617] += 0.2
    assert "x[617] are too high" in exactbayes.judge({"x": draws}, exact).reasons[0]


def test_a_finer_resolution_draws_more_and_a_fixed_budget_does_not():
    fine = exactbayes.accidents(resolution=0.01, seed=1)
    assert fine.verdict == "agree"
    assert fine.comparison.cdf_error_bound <= 0.01
    fixed = exactbayes.accidents(draws=500, chains=2, seed=1)
    assert (fixed.verdict, fixed.runs, fixed.draws["rate"].shape) == ("inconclusive", 1, (2, 500))


@pytest.mark.parametrize("stray", [",,per year", "id,no.,1/yr", "```"])
def test_a_stray_row_in_a_trace_is_named(refusal, stray):
    rows = "".join(f"{chain},{draw},2.5\n" for chain in range(2) for draw in range(5))
    Path("draws.csv").write_text(f"chain,draw,rate\n{stray}\n{rows}")
    assert ("row 2, column 'rate'" if "," in stray else "row 2 has 1") in refusal(
        "accidents", "--trace", "draws.csv"
    )


def test_judge_finds_a_small_fault_that_many_parameters_share():
    exact = ExactPosterior(marginals={f"x[{k}]": Normal(0.0, 1.0) for k in range(200)})
    draws = np.moveaxis(draw_chains(0, (200, 4, 1000), 0.0), 0, -1) + 0.01
    assert "share a wrong shift" in exactbayes.judge({"x": draws}, exact).reasons[0]


@pytest.mark.parametrize(("error", "passed"), [(1e-12, True), (1e-9, False)])
def test_model_check_allows_for_rounding_far_below_the_mode(error, passed):
    exact = ExactPosterior(marginals=NORMAL.marginals, log_density=lambda at: -1e7 * at["x"] ** 2)
    check = compare_densities(lambda at: (1 + error) * exact.log_density(at), exact)
    assert check.passed == passed
