"""The exact posteriors that `check` builds from users' models."""

import numpy as np
import pymc as pm
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from closed_forms import MODELS
from exactbayes.density.target import Target
from exactbayes.integration.grid.quadrature import integrate_density
from exactbayes.numerics.condense import condense_values
from exactbayes.numerics.support import Support
from exactbayes.reference.methods import compute_model_posterior

LEVELS = np.linspace(0.01, 0.99, 25)


def compute_posterior(build, *arguments):
    with pm.Model() as model:
        known = build(*arguments)
    return compute_model_posterior(Target(model)), known


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("build", MODELS)
def test_grid_matches_closed_forms(build, seed):
    exact, known = compute_posterior(build, np.random.default_rng(seed))
    assert not exact.doubts
    for name, truth in known.items():
        found, values = exact.marginal(name), truth.ppf(LEVELS)
        assert (found.mean, found.sd) == approx((truth.mean(), truth.std()), abs=1e-4 * truth.std())
        assert found.cdf(values) == approx(truth.cdf(values), abs=exact.cdf_error + 1e-7)


@pytest.mark.parametrize(
    ("centres", "sds"), [([-10, 10], [0.1, 0.1]), ([0, 5], [1, 0.001]), ([3, 4000], [0.5, 2])]
)
def test_every_mode_is_found_without_a_prior_to_draw_from(centres, sds):
    def build():
        mixture = pm.NormalMixture.dist([0.8, 0.2], centres, sds)
        pm.Potential("mixture", pm.logp(mixture, pm.Flat("x")))

    x = compute_posterior(build)[0].marginal("x")
    assert x.mean == approx(np.dot([0.8, 0.2], centres), abs=1e-4 * x.sd)


def test_moments_that_do_not_exist_are_not_made_up():
    cauchy = compute_posterior(lambda: pm.Cauchy("x", 2, 3))[0].marginal("x")
    assert np.isnan([cauchy.mean, cauchy.sd]).all()
    assert cauchy.credible_interval(0.5) == approx((-1, 5), abs=1e-3)
    student = compute_posterior(lambda: pm.StudentT("x", nu=2, mu=1))[0].marginal("x")
    assert (student.mean, student.sd) == approx((1, np.nan), nan_ok=True)


@pytest.mark.parametrize(
    "build",
    [
        lambda: pm.Flat("a"),
        lambda: pm.Normal("y", pm.Flat("a") + pm.Flat("b"), observed=[1, 2]),
        lambda: pm.Bernoulli("y", logit_p=pm.Flat("a"), observed=[1, 1, 1]),
        lambda: pm.Potential("p", -pm.math.log(pm.HalfFlat("a"))),
    ],
    ids=["flat", "ridge", "separation", "1 over x"],
)
def test_reference_fails_where_no_error_can_be_bounded(build):
    assert compute_posterior(build)[0].doubts


@pytest.mark.parametrize("slope", [1, 2, 3])
def test_reference_is_right_across_a_slanted_boundary(slope):
    def build():
        pm.Potential("edge", pm.math.where(slope * pm.Normal("a") < pm.Normal("b"), 0, -np.inf))

    exact = compute_posterior(build)[0]
    truth = np.sqrt(2 / np.pi) / np.hypot(slope, 1)
    assert exact.marginal("b").mean == approx(truth, abs=max(1e-4, exact.moment_error))


@given(st.floats(0.1, 1e6), st.floats(1e-6, 1e6))
@example(52_337.0, 120_816.0)  # the mode lies far up a linear slope
def test_grid_integrates_any_gamma(shape, scale):
    truth = stats.gamma(shape, scale=scale)
    grid = integrate_density(lambda x: truth.logpdf(x[:, 0]), {"x": Support(0)})
    assert grid.log_evidence == approx(0, abs=1e-6)
    assert grid.marginal("x").mean == approx(truth.mean(), abs=1e-5 * truth.std())


@given(st.integers(0, 1000))
def test_condensing_keeps_smooth_sums(seed):
    values = np.random.default_rng(seed).uniform(0, 10, 5000)
    nodes, weights = condense_values(values, np.arange(0, 10, 0.5))
    assert len(nodes) <= 320
    assert weights @ np.log1p((nodes - 4) ** 2) == approx(
        np.log1p((values - 4) ** 2).sum(), rel=1e-12
    )
