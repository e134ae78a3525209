"""What holds for every problem, and the published figures of the later ones."""

import doctest
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import exactbayes
from exactbayes import InputError
from exactbayes.common.catalogue import PROBLEMS
from exactbayes.reference.methods import compute_model_posterior

# Means and sds, and then the log evidence.
FIGURES = {
    "overdispersed": ({"rate": (3.113304, 0.222234), "excess": (0.588848, 0.237091)}, -214.9504),
    "trend": ({"log_rate": (3.159261, 0.065315), "slope": (-0.038416, 0.022537)}, -33.34166),
    "beforeafter": (
        {
            "rate_before": (6.586670, 0.535130),
            "rate_after": (5.195426, 0.475267),
            "ratio": (0.794020, 0.097613),
        },
        None,
    ),
    "proportions": (
        {
            "p[placebo]": (0.01721638, 0.00123815),
            "p[aspirin]": (0.00951173, 0.00092378),
            "ratio": (0.555354,),
        },
        None,
    ),
    "measurements": ({"mu": (26.21212, 1.343489), "sigma": (10.87133, 0.970399)}, None),
    "regression": (
        {
            "beta[intercept]": (-31.33456, 15.85626),
            "beta[year]": (0.02050314, 0.00799779),
            "sigma": (1.122118, 0.104408),
        },
        None,
    ),
    "bioassay": ({"alpha": (1.314707, 1.102076), "beta": (11.63556, 5.773096)}, None),
    "rats": (
        {
            "mean": (0.1442973, 0.0134258),
            "spread": (0.2558423, 0.0434733),
            "p[71]": (0.2108568, 0.0752600),
        },
        -162.2374,
    ),
    "mixture": (
        {
            "weight": (0.361614, 0.030034),
            "mu[0]": (54.62581, 0.656349),
            "mu[1]": (80.07493, 0.483167),
            "sigma": (5.932893, 0.278908),
        },
        None,
    ),
    "poll": (
        {
            "share[Bush]": (0.502069, 0.013126),
            "share[Dukakis]": (0.402759, 0.012875),
            "share[other]": (0.095172, 0.007704),
            "lead": (0.099310, 0.024835),
        },
        None,
    ),
    "recapture": ({"size": (138.7497, 68.20603), "p": (0.183657, 0.075548)}, None),
    "lifetimes": ({"shape": (1.019206, 0.245309), "b10": (3185.96,)}, -138.6754),
    "selection": (
        {f"include[x{k}]": (p,) for k, p in enumerate([0.899812, 0.636125, 0.339798, 0.563684], 1)},
        None,
    ),
    "level": (
        {
            "sigma_obs": (121.8733, 12.8153),
            "sigma_level": (44.80236, 16.48181),
            "level[1970]": (791.9143, 71.43234),
        },
        -644.7268,
    ),
}
COUNTS = np.array([12, 7, 15, 9, 4, 3, 6, 2])
VALUES = np.array([3.1, 2.2, 4.8, 3.9, 9.5, 8.7, 10.4, 9.1, 2.9, 3.3, 9.9, 4.1])
X = np.arange(12.0) ** 1.5


def solve_example(name, *data, **options):
    return getattr(exactbayes, name)(*data, exact_only=True, **options)


@pytest.mark.parametrize("name", FIGURES)
def test_examples_match_published_estimates(name):
    (figures, log_evidence), exact = FIGURES[name], solve_example(name).exact
    for parameter, moments in figures.items():
        marginal = exact.marginal(parameter)
        assert (marginal.mean, marginal.sd)[: len(moments)] == approx(moments, rel=4e-6, abs=6e-7)
    assert log_evidence is None or exact.log_evidence == approx(log_evidence, abs=1e-4)


def test_examples_match_published_intervals_and_probabilities():
    assert solve_example("beforeafter").exact.credible_interval("ratio") == approx(
        (0.619210, 1.001318), abs=1e-6
    )
    assert solve_example("beforeafter").to_dict()["p_fall"] == approx(0.974361, abs=1e-6)
    assert solve_example("proportions").to_dict()["p_second_higher"] == approx(2.4918e-7, rel=1e-4)
    assert solve_example("measurements").exact.credible_interval("mu") == approx(
        (23.57059, 28.85365)
    )
    robust = solve_example("measurements", nu=4).exact.marginals.values()
    assert [x for m in robust for x in (m.mean, m.sd)] == approx(
        [27.48785, 0.664641, 4.609338, 0.556254], abs=1e-5
    )
    ld50 = solve_example("bioassay").exact.marginal("ld50")
    assert [*ld50.quantile([0.025, 0.5, 0.975]), ld50.mean] == approx(
        [-0.28, -0.11, 0.10, np.nan], abs=0.005, nan_ok=True
    )
    assert solve_example("poll").to_dict()["p_second_leads"] == approx(3.434e-5, rel=1e-3)
    assert solve_example("recapture").exact.credible_interval("size") == (63, 330)
    points, weights = solve_example("lifetimes").exact.lattice.select_nodes()
    logs = np.log(points[:, 1])
    assert (weights @ logs, np.sqrt(np.cov(logs, aweights=weights, ddof=0))) == approx(
        (10.34838, 0.508857), abs=1e-5
    )
    assert list(solve_example("selection").table.iloc[0]) == ["x1 + x2", approx(0.325250, abs=1e-6)]


@pytest.mark.parametrize("name", PROBLEMS)
def test_docstring_examples_run(name):
    outcome = doctest.testmod(import_module(f"exactbayes.problems.{name}.problem"))
    assert (outcome.failed, outcome.attempted) == (0, 1)


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_form_that_we_sample_has_the_textbooks_density(name):
    problem = solve_example(name).problem
    points = {n: x[:20] for n, x in problem.exact.points.items()} or {"rate": np.linspace(1, 5, 20)}
    assert (
        np.ptp(problem.target.log_density(points) - problem.pointwise_target.log_density(points))
        < 1e-6
    )


@pytest.mark.parametrize("name", sorted(set(PROBLEMS) - {"level", "rats"}))
def test_check_on_the_textbook_model_is_a_third_opinion(name):
    problem = solve_example(name).problem
    reference = compute_model_posterior(problem.pointwise_target)
    assert not reference.doubts
    for parameter, marginal in problem.exact.marginals.items():
        values = marginal.quantile(np.linspace(0.02, 0.98, 25))
        assert reference.marginal(parameter).cdf(values) == approx(
            marginal.cdf(values), abs=reference.cdf_error + problem.exact.cdf_error + 1e-6
        )


# Each gives a problem's data in a unit, and a parameter with the power of the unit that it carries.
IN_UNITS = {
    "accidents": (lambda u: ((COUNTS, u), {}), "rate", -1),
    "overdispersed": (lambda u: ((COUNTS, u), {}), "rate", -1),
    "changepoint": (lambda u: ((COUNTS, u), {}), "rate_after", -1),
    "beforeafter": (lambda u: ((COUNTS, u), {"at": 5}), "rate_after", -1),
    "trend": (lambda u: ((COUNTS, u), {}), "slope", 0),
    "sites": (lambda u: ((COUNTS, u), {}), "prior_rate", 1),
    "schools": (lambda u: ((u * VALUES, u * 2), {}), "tau", 1),
    "lighthouse": (lambda u: ((u * VALUES / 10,), {}), "beta", 1),
    "measurements": (lambda u: ((u * VALUES,), {"nu": 4}), "mu", 1),
    "mixture": (lambda u: ((u * VALUES,), {}), "sigma", 1),
    "level": (lambda u: ((u * VALUES,), {}), "level[3]", 1),
    "lifetimes": (lambda u: ((u * VALUES,), {"failed": VALUES < 9}), "b10", 1),
    "regression": (lambda u: (({"y": VALUES, "x": u * X},), {}), "beta[x]", -1),
    "selection": (lambda u: (({"y": VALUES, "x": u * X, "z": np.sin(X)},), {}), "include[x]", 0),
    "bioassay": (
        lambda u: ((), {"dose": u * X[:8], "successes": COUNTS, "trials": [20] * 8}),
        "beta",
        -1,
    ),
}


@pytest.mark.parametrize("name", IN_UNITS)
@settings(max_examples=2)
@given(st.sampled_from([1e-6, 3e-3, 7.0, 4e5]))
def test_no_default_depends_on_the_unit(name, unit):
    arguments, parameter, power = IN_UNITS[name]
    usual, scaled = (
        solve_example(name, *arguments(u)[0], **arguments(u)[1]).exact for u in (1.0, unit)
    )
    tolerance = 1e-4 + usual.moment_error + scaled.moment_error
    assert scaled.marginal(parameter).mean / unit**power == approx(
        usual.marginal(parameter).mean, abs=tolerance * usual.marginal(parameter).sd
    )


def test_an_ill_conditioned_regression_matches_least_squares():
    x = np.column_stack([np.ones(12), 1950 + X, 1950 + X + 1e-2 * np.sin(X), X**2])
    result = exactbayes.regression(
        pd.DataFrame(x[:, 1:], columns=list("abc")).assign(y=VALUES + 5 * X), seed=1
    )
    marginals = list(result.exact.marginals.values())[:4]
    for marginal, expected in zip(marginals, np.linalg.lstsq(x, VALUES + 5 * X)[0], strict=True):
        assert marginal.mean == approx(expected, abs=0.05 * marginal.sd)
    assert result.verdict == "agree"


def test_a_mixture_with_no_order_does_not_agree():
    result = exactbayes.mixture(unordered=True, seed=1)
    assert result.exact.marginal("mu[0]").cdf(67) == approx(0.5, abs=result.exact.cdf_error)
    assert (result.verdict, "mirrored" in result.comparison.reasons[-1]) == ("disagree", True)


def test_single_trials_and_respondents_are_aggregated():
    rows = {"group": list("AABBB"), "converted": ["yes", "no", "yes", "yes", "yes"]}
    assert solve_example("proportions", rows).exact.marginal("p[B]").mean == approx(4 / 5)
    assert solve_example("poll", {"party": list("xyxx")}).exact.marginal("share[x]").mean == approx(
        4 / 6
    )


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        (
            "bioassay",
            {"dose": [1, 2, 3, 4], "successes": [0, 0, 5, 5], "trials": [5] * 4},
            "Only the prior limits",
        ),
        ("lifetimes", {"time": [5, 8, 9], "failed": [0, 0, 0]}, "rests on the prior"),
        ("recapture", {"first": 20, "second": 20, "both": 0}, "depends on the prior"),
        ("sites", {"data": [0, 0, 0]}, "cannot rank"),
        ("measurements", {}, "Outliers"),
        ("mixture", {"data": np.random.default_rng(0).normal(size=40)}, "not clearly hold two"),
    ],
)
def test_what_undercuts_an_answer_is_part_of_it(name, options, words):
    assert words in solve_example(name, **options).to_dict()["answer"]


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        (
            "regression",
            {"data": {"y": VALUES, "a": X, "b": 2 * X + 1}},
            "'b' is an exact combination",
        ),
        ("regression", {"data": {"y": VALUES, "a": X * 0}}, "same value"),
        ("regression", {"data": {"y": [1, 2], "a": [3, 5]}}, "more than 2 rows"),
        ("measurements", {"data": [4, 4, 4]}, "same value"),
        ("proportions", {"successes": [5], "trials": [3]}, "more than the trials"),
        ("rats", {"successes": [5], "trials": [9]}, "2 to 500 groups"),
        ("rats", {"successes": [0, 0], "trials": [9, 9]}, "same outcome"),
        ("lifetimes", {"data": {"time": [1, 2, 3], "censored": [0, 1, 0]}}, "which units failed"),
        ("recapture", {"first": 3, "second": 9, "both": 4}, "both"),
        ("beforeafter", {"data": COUNTS}, "at="),
        ("beforeafter", {"data": COUNTS, "at": 1}, "after the first period"),
        ("level", {"data": {"year": [1, 2, 2, 3, 4], "value": VALUES[:5]}}, "more than one row"),
    ],
)
def test_awkward_data_are_refused(name, options, cause):
    with pytest.raises(InputError, match=cause):
        solve_example(name, **options)


def test_rats_samples_groups_whose_probability_rounds_to_one():
    result = exactbayes.rats(successes=[10, 10, 3], trials=[10, 10, 10], seed=1)
    assert (result.draws["p[1]"] == 1).any()
    assert result.verdict == "agree"
