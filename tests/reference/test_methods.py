"""References for models that no grid can take."""

from functools import partial

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytest import approx
from scipy import special, stats

import exactbayes
from calibration import references
from exactbayes.density.target import Target
from exactbayes.reference.methods import compute_model_posterior
from group_models import build_discrete_effects, build_logistic_groups, build_two_effects

PROBABILITIES = np.linspace(0.02, 0.98, 25)


def compute_posterior(build):
    with pm.Model() as model:
        build()
    return compute_model_posterior(Target(model))


def compute_cdf_difference(first, second):
    values = {name: marginal.quantile(PROBABILITIES) for name, marginal in second.marginals.items()}
    return max(
        np.abs(first.marginal(n).cdf(x) - second.marginal(n).cdf(x)).max()
        for n, x in values.items()
    )


@pytest.mark.parametrize(
    ("build", "method"),
    [
        (lambda rng: references.build_regression(rng, 12), "importance"),
        (lambda rng: references.build_dirichlet(rng, 6), "importance"),
        (lambda rng: references.build_ridge(rng, 16), "importance"),
        (lambda rng: references.build_local_level(rng, 8), "latent"),
        (lambda rng: references.build_hierarchy(rng, 8), "nested"),
        (lambda rng: references.build_hierarchy(rng, 150, centred=False), "nested"),
    ],
)
def test_the_stated_error_covers_the_true_one(build, method):
    result, error = references.run_check(build, seed=0)
    assert (result.verdict, result.to_dict()["exact_method"]) == ("agree", method)
    assert 0 < error < result.exact.cdf_error < 0.03
    assert "exact" not in repr(result)
    assert len(repr(result).splitlines()) < 60


@pytest.mark.parametrize("case", references.FAULTS)
def test_check_never_agrees_with_faulty_draws(case):
    # The sampler's own divergences and low ESS can stop the tests before they show its bias.
    expected = ["disagree", "inconclusive"] if "pm.sample" in case else ["disagree"]
    assert references.FAULTS[case](seed=0)[0].verdict in expected


def test_evidence_error_covers_the_closed_form():
    rng = np.random.default_rng(0)
    y = rng.normal(size=10)
    exact = compute_posterior(
        lambda: pm.Normal("y", pm.Normal("x", pm.Normal("mu"), shape=10), observed=y)
    )
    assert exact.log_evidence == approx(
        stats.multivariate_normal(cov=2 * np.eye(10) + 1).logpdf(y), abs=exact.evidence_error
    )


@pytest.mark.parametrize(
    "build", [build_logistic_groups, build_two_effects, build_discrete_effects]
)
def test_nested_quadrature_matches_importance_sampling(build):
    with pm.Model() as model:
        build()
    nested = exactbayes.compute_reference(model)
    plain = exactbayes.compute_reference(model, method="importance")
    assert (nested.method, plain.doubts) == ("nested", ())
    assert compute_cdf_difference(nested, plain) < nested.cdf_error + plain.cdf_error


def build_negative_binomial():
    x = np.linspace(-2, 2, 60)
    pm.NegativeBinomial(
        "y",
        mu=pt.exp(pm.Normal("a") + pm.Normal("b") * x),
        alpha=pm.Exponential("k", 0.5),
        observed=np.arange(60) % 7 * (x > -1),
    )


def test_grid_matches_importance_sampling():
    with pm.Model() as model:
        build_negative_binomial()
    grid = exactbayes.compute_reference(model)
    weighted = exactbayes.compute_reference(model, method="importance")
    assert grid.method == "grid"
    assert compute_cdf_difference(grid, weighted) < grid.cdf_error + weighted.cdf_error


def test_rounding_artefacts_are_not_taken_for_mass():
    problem = exactbayes.rats(exact_only=True).problem
    reference = compute_model_posterior(Target(problem.model(pointwise=True)))
    assert (
        compute_cdf_difference(reference, problem.exact)
        < reference.cdf_error + problem.exact.cdf_error
    )


@pytest.mark.parametrize("seed", range(4))
def test_mass_beyond_a_jump_is_found(seed):
    t = np.arange(20.0)
    y = (t >= 9) + np.random.default_rng(seed).normal(0, 0.7, 20)
    exact = compute_posterior(
        lambda: pm.Normal("y", pt.switch(t < pm.Uniform("c", 0, 19), 0.0, 1.0), 0.7, observed=y)
    )
    cells = special.softmax([stats.norm.logpdf(y, t > k, 0.7).sum() for k in range(19)])
    assert exact.marginal("c").cdf(t[1:]) == approx(cells.cumsum(), abs=exact.cdf_error + 1e-9)


def test_grid_refuses_a_density_with_thousands_of_modes():
    rng = np.random.default_rng(0)
    t = np.sort(rng.uniform(0, 1000, 30))
    y = np.sin(17.3 * t) + rng.normal(0, 0.5, 30)
    exact = compute_posterior(
        lambda: pm.Normal("y", pt.sin(pm.Uniform("w", 0, 50) * t), 0.5, observed=y)
    )
    assert "modes" in exact.doubts[0]


def test_a_latent_walk_is_followed_into_its_funnel():
    y = np.random.default_rng(0).normal(size=35)

    def build():
        walk = pm.GaussianRandomWalk(
            "walk", sigma=pm.HalfNormal("step"), init_dist=pm.Normal.dist(), shape=len(y)
        )
        pm.Normal("y", walk, observed=y)

    steps, shared = np.arange(0.0005, 2, 0.001), np.minimum.outer(*[np.arange(len(y))] * 2)
    covariances = (np.eye(len(y)) + 1 + step**2 * shared for step in steps)
    logs = [stats.multivariate_normal(cov=c).logpdf(y) for c in covariances] - steps**2 / 2
    exact = compute_posterior(build)
    assert exact.method == "latent"
    assert exact.cdf_error < 0.01
    assert exact.marginal("step").cdf(steps + 0.0005) == approx(
        special.softmax(logs).cumsum(), abs=exact.cdf_error
    )


def test_reference_is_right_under_a_prior_too_vague_to_draw_from():
    y = np.array([1.2, -0.4, 2.1, 0.3, -1.7])
    exact = compute_posterior(
        lambda: pm.Normal("y", 0, pm.InverseGamma("v", 0.001, 0.001) ** 0.5, observed=y)
    )
    known = stats.invgamma(0.001 + len(y) / 2, scale=0.001 + y @ y / 2)
    assert exact.marginal("v").cdf(known.ppf(PROBABILITIES)) == approx(PROBABILITIES, abs=1e-4)


def test_a_cut_tail_shows_against_the_coarse_reference_of_many_groups():
    build = partial(references.build_hierarchy, groups=300)
    result, _ = references.run_check(build, seed=0, distort=references.truncate_tau)
    assert result.verdict == "disagree"
    assert "tau reach the lowest 5% too rarely" in result.comparison.reasons[0]


def test_reference_is_right_for_a_model_with_scan():
    rng = np.random.default_rng(0)
    y = rng.normal(size=15)

    def build():
        steps = pm.Normal("steps", shape=4)
        walk = pytensor.scan(
            lambda step, last: last + step, [steps], [pt.zeros(())], return_updates=False
        )
        pm.Normal("y", pm.Deterministic("end", walk[-1]), observed=y)

    exact, variance = compute_posterior(build), 1 / (15 + 1 / 4)
    assert exact.marginal("end").cdf(
        stats.norm.ppf(PROBABILITIES, y.sum() * variance, variance**0.5)
    ) == approx(PROBABILITIES, abs=exact.cdf_error)


@pytest.mark.filterwarnings("ignore:Data in")
@pytest.mark.parametrize(
    "build",
    [
        lambda: pm.Multinomial("y", 20, pm.Dirichlet("p", np.ones(3)), observed=[3, 7, 10]),
        lambda: pm.Normal("y", pm.ZeroSumNormal("a", shape=5), observed=np.arange(5)),
        lambda: pm.Normal("y", pm.Normal("mu"), 1, observed=[1 / 3, np.nan, 2 / 7, np.nan, np.nan]),
        lambda: pm.Normal(
            "x", shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1]
        ),
    ],
    ids=["simplex", "zero sum", "imputed", "ordered"],
)
def test_other_transforms_agree(build):
    with pm.Model() as model:
        build()
    assert exactbayes.check(model, seed=1).verdict == "agree"


def test_a_deterministic_is_judged():
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        pm.Deterministic("sigma", pt.exp(pm.Normal("log_sigma")))
    x = rng.normal(size=(4, 1000))
    verdicts = [
        exactbayes.check(model, {"log_sigma": x, "sigma": k * np.exp(x)}).verdict for k in (1, 3)
    ]
    assert verdicts == ["agree", "disagree"]


@pytest.mark.parametrize(
    ("derive", "value", "probability"),
    [(lambda x, k: pt.maximum(x, 0), 0.0, 0.5), (lambda x, k: k / 2, 0.0, 0.7)],
)
def test_reference_keeps_the_point_mass_of_a_deterministic(derive, value, probability):
    with pm.Model() as model:
        pm.Deterministic("d", derive(pm.Normal("x"), pm.Bernoulli("k", 0.3)))
    result = exactbayes.check(model, seed=1)
    assert result.verdict == "agree"
    assert result.exact.marginal("d").cdf(value + 1e-9) == approx(
        probability, abs=result.exact.cdf_error
    )


def test_failure_of_a_large_discrete_model_names_its_size():
    exact = compute_posterior(
        lambda: pm.Normal("y", pm.Poisson("x", 3, shape=200).sum(), observed=600)
    )
    assert "200 parameters" in exact.doubts[0]
    assert "prior" not in " ".join(exact.doubts)


def test_a_bambi_trace_is_not_blamed_for_its_intercept():
    x = np.linspace(9, 11, 30)[:, None]
    with pm.Model() as model:
        pm.Normal(
            "y", pm.Flat("Intercept") + (x - x.mean()) @ pm.Flat("x", shape=1), observed=x[:, 0]
        )
    trace = exactbayes.check(model, seed=1).trace
    trace["posterior"]["Intercept"] -= 10 * trace["posterior"]["x"][..., 0].values
    trace["posterior"].attrs["modeling_interface"] = "bambi"
    result = exactbayes.check(model, trace)
    assert (result.verdict, result.comparison.unchecked) == ("agree", ("Intercept",))
    assert "Bambi" in repr(result)


@pytest.mark.parametrize("upper_bound", [1e9, 1e13])
def test_groups_are_found_where_a_vast_prior_hides_the_data(upper_bound):
    y = np.random.default_rng(0).normal(np.arange(6)[:, None] - 3, 1, (6, 4))

    def build(most):
        theta = pm.Normal("theta", 0, 3, shape=(6, 1))
        pm.Normal("y", theta, pm.Uniform("sigma", 0, most), observed=y)

    vast, modest = (compute_posterior(partial(build, x)) for x in (upper_bound, 100))
    assert vast.method == "nested"
    assert compute_cdf_difference(vast, modest) < vast.cdf_error + modest.cdf_error
