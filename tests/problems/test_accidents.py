import numpy as np
import pytest
from conjugate.distributions import Gamma as OracleGamma
from conjugate.models import poisson_gamma
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import integrate, stats

import exactbayes

counts = st.lists(st.integers(0, 500), min_size=1, max_size=20)
positive = st.floats(0.01, 100)


def exact(*data, **options):
    return exactbayes.accidents(*data, exact_only=True, **options)


def list_failed_checks(result):
    return [check.name for check in result.fit_checks if not check.passed]


def test_stages_match_the_conjugate_updates():
    stages = [(g.shape, g.rate, g.mean, g.sd**2) for g in exact().problem.stages.values()]
    published = [(1.6, 1, 1.6, 1.6), (5.6, 2, 2.8, 1.4), (17.6, 7, 2.514286, 0.359184)]
    assert np.array(stages) == approx(np.array(published), abs=1e-6)


def test_interval_evidence_and_forecast_match_closed_forms():
    result = exact()
    assert result.exact.credible_interval("rate") == approx((1.480172, 3.817886), abs=1e-6)
    assert result.exact.log_evidence == approx(-12.221135, abs=1e-6)
    forecast = result.problem.forecast
    figures = forecast.mean, forecast.probability(0), forecast.at_least(5)
    assert figures == approx((2.514286, 0.095355, 0.123626), abs=1e-6)
    assert forecast.interval() == (0, 6)


def test_mcmc_agrees():
    result = exactbayes.accidents(seed=1)
    assert (result.verdict, result.sampler) == ("agree", "nutpie")
    assert result.comparison.model.passed
    assert result.comparison.cdf_error_bound <= 0.03
    assert result.trace["sample_stats"]["n_steps"].min() >= 1


@given(counts, positive, positive)
def test_updating_in_steps_equals_the_oracle(counts, shape, rate):
    oracle = poisson_gamma(x_total=sum(counts), n=len(counts), prior=OracleGamma(shape, rate))
    for count in counts:
        posterior = exact([count], prior_shape=shape, prior_rate=rate).problem.posterior
        shape, rate = posterior.shape, posterior.rate
    assert (shape, rate) == approx((oracle.alpha, oracle.beta))


@given(counts, st.floats(1e-6, 1e6))
def test_the_default_prior_is_near_jeffreys_in_any_unit(counts, unit):
    jeffreys = stats.gamma(sum(counts) + 0.5, scale=1 / (len(counts) * unit))
    mean = exact(counts, unit).problem.posterior.mean
    assert abs(mean - jeffreys.mean()) < 0.05 * jeffreys.std()
    assert mean * unit == approx(exact(counts).problem.posterior.mean)


@given(counts, positive)
def test_the_forecast_is_negative_binomial(counts, horizon):
    forecast = exact(counts, prior_shape=2, prior_rate=3, horizon=horizon).problem.forecast
    oracle = stats.nbinom(2 + sum(counts), 1 / (1 + horizon / (3 + len(counts))))
    assert forecast.interval(0.9) == oracle.interval(0.9)
    assert forecast.at_least(7) == approx(oracle.sf(6), abs=1e-12)


def test_evidence_accounts_for_exposures():
    def joint(rate):
        return (
            stats.gamma.pdf(rate, 2, scale=1 / 3)
            * stats.poisson.pmf([1, 4], [rate / 2, 3 * rate]).prod()
        )

    result = exact([1, 4], [0.5, 3], prior_shape=2, prior_rate=3)
    assert result.exact.log_evidence == approx(np.log(integrate.quad(joint, 0, 30)[0]))


def test_large_counts_are_not_pulled_down_by_the_examples_prior():
    assert exact([310, 295, 322]).problem.posterior.mean == approx(309, abs=0.2)
    conflicting = exact([310, 295, 322], prior_shape=1.6, prior_rate=1)
    assert conflicting.problem.posterior.mean == approx(232.15)
    assert "Prior and data conflict" in repr(conflicting)


def test_overdispersion_is_reported_only_where_it_is():
    rng = np.random.default_rng(0)
    assert list_failed_checks(exact(rng.poisson(5, 200))) == []
    assert list_failed_checks(exact(rng.negative_binomial(2, 0.3, 200))) == ["overdispersion"]


@pytest.mark.parametrize(
    ("counts", "prior", "mean"),
    [
        ([3_000_000_000, 3_000_100_000], {}, 3_000_050_000),
        ([0, 0, 0], {"prior_shape": 0.001, "prior_rate": 0.001}, 0.00033322),
    ],
)
def test_extreme_posteriors_are_sampled_rightly(counts, prior, mean):
    result = exactbayes.accidents(counts, seed=1, **prior)
    assert result.problem.posterior.mean == approx(mean, rel=1e-5)
    assert result.verdict == "agree"


def test_draws_that_miss_the_mass_near_zero_are_not_accepted():
    reachable = stats.gamma(0.001, scale=1 / 3.001).ppf(
        np.random.default_rng(0).uniform(0.5, 1, (4, 2000))
    )
    result = exactbayes.accidents(
        [0, 0, 0], prior_shape=0.001, prior_rate=0.001, trace={"rate": reachable}
    )
    assert result.verdict == "disagree"
    assert "prior shape of 0.5 or more" in result.comparison.reasons[-1]


def test_a_million_counts_make_a_model_of_one_total():
    assert exact(np.ones(1_000_000)).problem.target.cells == 1
