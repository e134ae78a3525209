"""A reference tests what its method assumes."""

from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pytest import approx
from scipy import special, stats

from calibration import assumptions
from calibration.references import run_check
from exactbayes.density.target import Target
from exactbayes.reference.methods import compute_model_posterior


@pytest.mark.parametrize("case", assumptions.ASSUMPTIONS)
def test_exact_draws_agree_and_the_stated_error_covers_the_true_one(case):
    result, error = assumptions.ASSUMPTIONS[case](seed=0)
    assert result.verdict == "agree"
    assert error <= max(result.exact.cdf_error, 1e-9)


@pytest.mark.parametrize("case", assumptions.MISSED_MODES)
def test_draws_that_miss_a_mode_disagree(case):
    result, error = assumptions.MISSED_MODES[case](seed=0)
    assert result.verdict == "disagree"
    assert error <= result.exact.cdf_error


def test_a_narrow_mode_at_the_models_constants_is_found_in_ten_dimensions():
    build = partial(assumptions.build_narrow_component, size=10, is_hidden=False)
    result, error = run_check(build, seed=0, distort=assumptions.keep_wide_component)
    assert (result.verdict, error <= result.exact.cdf_error) == ("disagree", True)


def test_bimodal_groups_give_the_marginal_of_their_global_mean():
    y = np.random.default_rng(0).uniform(2, 9, 150)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x", pm.Normal("mu", 0.3), 3, shape=150) ** 2, 0.3, observed=y)
    x, mu = np.linspace(-4, 4, 2001), np.arange(-3, 3, 0.005)
    integrals = stats.norm.pdf(x, mu[:, None], 3) @ stats.norm.pdf(y, x[:, None] ** 2, 0.3)
    cdf = special.softmax(np.log(integrals).sum(axis=1) + stats.norm.logpdf(mu, 0.3)).cumsum()
    reference = compute_model_posterior(Target(model))
    assert reference.method == "nested"
    assert reference.marginal("mu").cdf(mu + 0.0025) == approx(cdf, abs=reference.cdf_error)


def test_mass_that_a_potential_adds_in_a_far_tail_is_found():
    with pm.Model() as model:
        mean = pm.Deterministic("score", pm.Normal("x", shape=6).sum() / 6**0.5)
        pm.Potential("bonus", pt.switch(mean > 4, 10.0, 0))
    below, above = stats.norm.cdf(4), stats.norm.sf(4) * np.exp(10)
    reference = compute_model_posterior(Target(model))
    assert reference.marginal("score").cdf(3.99) == approx(
        below / (below + above), abs=reference.cdf_error
    )
