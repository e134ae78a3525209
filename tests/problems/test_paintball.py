import numpy as np
import pymc as pm
import pytest
from empiricaldist import Pmf
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import exactbayes
from exactbayes.families.cauchy.funnel import FunnelNuts
from exactbayes.problems.paintball.model import strafing_speed
from exactbayes.sampling.nuts import Nuts

MARKS = np.arange(31)
MEASURED = [15.5, 16.2, 18, 21.75]
VARIANTS = {"integer": {"integer": True}, "marks": {}, "segment": {"data": MEASURED}}


def exact(*data, **options):
    return exactbayes.paintball(*data, exact_only=True, **options).exact


def means(posterior):
    return [marginal.mean for marginal in posterior.marginals.values()]


@given(st.floats(0, 30), st.floats(0, 30), st.floats(1, 50))
def test_the_speed_is_beta_over_cos_squared(x, alpha, beta):
    step = 1e-6  # the speed is dx / dtheta
    turned = np.arctan((x + step - alpha) / beta) - np.arctan((x - step - alpha) / beta)
    speed = strafing_speed(*np.array([x, alpha, beta])).eval(mode="FAST_COMPILE")
    assert speed == approx(2 * step / turned, rel=1e-5)


@pytest.mark.parametrize(
    ("variant", "published"),
    [
        ("integer", (17.035211, 18.785714, -13.171926, 6.568679, 15.125658)),
        ("marks", (17.011376, 18.722357, -13.158465, 6.399293, 14.880468)),
        ("segment", (17.261843, 19.438745, -13.092511)),
    ],
)
def test_each_variant_has_its_figures_and_agrees(variant, published):
    result = exactbayes.paintball(seed=1, **VARIANTS[variant])
    sds = [marginal.sd for marginal in result.exact.marginals.values()]
    figures = [*means(result.exact), result.exact.log_evidence, *sds]
    assert figures[: len(published)] == approx(published, abs=1e-6)
    assert result.exact.moment_error <= 1e-5
    assert (result.verdict, result.to_dict()["variant"]) == ("agree", variant)


def test_paintball_matches_the_published_estimates():
    grid = exact(integer=True)
    assert grid.credible_interval("alpha", 0.5) == (14, 21)
    assert grid.credible_interval("beta", 0.5) == (5, 31)
    assert grid.mode == {"alpha": 17, "beta": 2}
    assert [grid.highest_density_region(p).sum() for p in (0.25, 0.5, 0.75)] == [29, 232, 716]
    spreads = [grid.conditional("alpha", beta=beta).sd for beta in (10, 20, 40)]
    assert spreads == approx([5.312607, 7.887292, 8.805900], abs=1e-6)
    deeper = [means(exact(integer=True, depth=depth))[1] for depth in (50, 100, 200)]
    assert deeper == approx([18.8, 39.9, 86.2], abs=0.05)


def test_hit_probability_is_the_same_in_both_derivations():
    problem = exactbayes.paintball([10], exact_only=True).problem
    model = problem.model(pointwise=True)
    betas = np.array([10.0, 20, 40])
    published = [0.051894, 0.039023, 0.034231]
    assert problem.room.hit_chance(10, 10, betas) == approx(published, abs=1e-6)
    logp = pm.logp(model["hits"], [10])
    probabilities = [
        np.exp(logp.eval({"alpha": 10.0, "beta": b}, mode="FAST_COMPILE")[0]) for b in betas
    ]
    assert probabilities == approx(published, abs=1e-6)


@given(st.lists(st.integers(0, 12), min_size=1, max_size=8), st.integers(2, 15))
def test_the_integer_grid_equals_brute_force(hits, depth):
    alpha, beta, x = np.ogrid[:13, 1 : depth + 1, :13]
    dwell = np.cos(np.arctan2(x - alpha, beta)) ** 2 / beta
    joint = (dwell / dwell.sum(axis=2, keepdims=True))[..., hits].prod(axis=2)
    oracle = Pmf(joint.sum(axis=0) / joint.sum(), np.arange(1, depth + 1))
    marginal = exact(hits, wall=12, depth=depth, integer=True).marginal("beta")
    assert marginal.mean == approx(oracle.mean())
    assert marginal.credible_interval(0.9) == tuple(oracle.credible_interval(0.9))


@given(st.lists(st.floats(0, 30), min_size=1, max_size=6))
def test_the_segment_equals_gauss_legendre(hits):
    nodes, weights = np.polynomial.legendre.leggauss(300)
    alpha, beta = 15 + 15 * nodes[:, None], 25.5 + 24.5 * nodes
    cauchy = stats.cauchy(alpha, beta)
    mass = np.prod([cauchy.pdf(x) for x in hits], axis=0) / (cauchy.cdf(30) - cauchy.cdf(0)) ** len(
        hits
    )
    mass *= np.outer(weights, weights)
    for marginal, x in zip(
        exact(hits, measured=True).marginals.values(), (alpha, beta), strict=True
    ):
        assert marginal.mean == approx((mass * x).sum() / mass.sum(), abs=1e-5 * marginal.sd)


@pytest.mark.parametrize("hits", [[15], MEASURED[:1]])
def test_simulated_shots_follow_the_likelihood(hits):
    model = pm.do(
        exactbayes.paintball(hits, exact_only=True).problem.model(pointwise=True),
        {"alpha": 8.0, "beta": 5.0},
    )
    shots = pm.draw(model["hits"], 2000, random_seed=1, mode="FAST_COMPILE").ravel()
    cauchy = stats.cauchy(8, 5)
    if hits == [15]:
        expected = 2000 * cauchy.pdf(MARKS) / cauchy.pdf(MARKS).sum()
        assert stats.chisquare(np.bincount(shots, minlength=31), expected).pvalue > 0.001
    else:
        assert (
            stats.kstest(
                cauchy.cdf(shots), stats.uniform(cauchy.cdf(0), cauchy.cdf(30) - cauchy.cdf(0)).cdf
            ).pvalue
            > 0.001
        )


@pytest.mark.parametrize("hits", [[15], [7] * 50, [0] * 100_000])
def test_paintball_agrees_on_extreme_hits(hits):
    result = exactbayes.paintball(hits, seed=1)
    assert result.verdict == "agree"
    assert np.isfinite([*means(result.exact), result.exact.log_evidence]).all()


def test_many_measured_hits_find_the_shooter_with_a_small_model():
    angles = np.random.default_rng(0).uniform(np.arctan2(-12, 6), np.arctan2(18, 6), 100_000)
    result = exactbayes.paintball(12 + 6 * np.tan(angles), seed=1)
    assert result.verdict == "agree"
    assert means(result.exact) == approx([12, 6], abs=0.15)
    assert result.problem.target.cells < 1_000


def test_the_discrete_sampler_crosses_between_cells_that_touch_at_a_corner():
    from calibration.correct import simulate_paintball

    result = simulate_paintball(102)
    assert (result.sampler, result.verdict) == ("gibbs", "agree")


def test_the_answer_is_said_to_depend_on_the_room():
    text = repr(exactbayes.paintball(integer=True, exact_only=True))
    assert "39.9 with a room 100 ft deep" in text
    assert "The answer depends on the prior" in text


@given(st.floats(-5, 35), st.floats(-3, 3), st.floats(-3, 3))
def test_the_funnel_coordinates_keep_the_models_density(centre, z, other):
    target = exactbayes.paintball(exact_only=True).problem.target
    density, unconstrained = FunnelNuts(centre=centre).bind_density(target)
    point, step = np.array([[z, other]]), np.array([1e-3, 0])
    stretch = (unconstrained(point + step) - unconstrained(point))[0, 0] / 1e-3
    expected = target.batch_logp(unconstrained(point)) + np.log(stretch)
    assert density.logp(point) == approx(expected, abs=1e-6)


def test_the_funnel_coordinates_raise_the_ess_of_beta():
    result = exactbayes.paintball(draws=5_000, seed=1)
    plain = exactbayes.judge(Nuts()(result.problem.target, 5_000, 4, seed=1), result.exact)
    assert result.comparison.estimates["beta"].ess_bulk > 1.5 * plain.estimates["beta"].ess_bulk


def test_a_run_that_diverges_is_followed_by_one_with_smaller_steps(monkeypatch):
    accepts, sample = [], FunnelNuts.__call__

    def diverging_at_first(self, *arguments):
        trace = sample(self, *arguments)
        trace["sample_stats"]["diverging"][:] = not accepts
        accepts.append(self.target_accept)
        return trace

    monkeypatch.setattr(FunnelNuts, "__call__", diverging_at_first)
    assert exactbayes.paintball(seed=1).verdict == "agree"
    assert accepts[0] < accepts[1]
