"""References for large models, against oracles that use no PyMC."""

from functools import partial

import numpy as np
import pymc as pm
import pytest
from pytest import approx

import exactbayes
from benchmarks import gallery
from calibration import assumptions, latent, references
from exactbayes.reference import methods

PASSED = {"disagree": False, "agree": True, "error covered": True}


@pytest.fixture(scope="module")
def oracle():
    return latent.build_crossed_factors(np.random.default_rng(0))


@pytest.mark.parametrize(
    ("build", "method"),
    [
        (partial(latent.build_local_level, size=300), "auto"),
        (partial(latent.build_hidden_markov, size=100, is_volatility=False), "auto"),
        (partial(latent.build_hidden_markov, size=100, is_volatility=True), "auto"),
        (partial(latent.build_spatial_field, side=12), "auto"),
        (partial(latent.build_hidden_markov, size=40, is_volatility=False), "annealed"),
    ],
    ids=["local level", "Poisson walk", "volatility", "CAR", "annealed"],
)
def test_stated_errors_cover_the_oracles(build, method):
    flags = latent.run_check(build, seed=0, method=method)
    assert flags.pop("evidence covered", True)
    assert flags == PASSED


def test_check_reuses_a_given_reference(oracle, monkeypatch):
    reference = exactbayes.compute_reference(oracle.model)
    assert (reference.method, reference.pareto_k < 0.7) == ("latent", True)
    assert reference.log_evidence == approx(oracle.log_evidence, abs=reference.evidence_error)
    monkeypatch.setattr(methods, "_try_methods", None)
    verdicts = [
        exactbayes.check(oracle.model, oracle.draws | change, reference).verdict
        for change in ({}, latent.shift_scale(oracle), latent.narrow_field(oracle))
    ]
    assert verdicts == ["agree", "disagree", "disagree"]


def test_reference_does_not_inherit_a_fault_of_the_trace(oracle):
    wrong = {name: 0.5 * x for name, x in oracle.draws.items()}
    reference = exactbayes.compute_reference(oracle.model, wrong, max_error=0.008)
    values, probabilities = oracle.cdfs["sd_x"]
    assert reference.cdf_error <= 0.008
    assert reference.marginal("sd_x").cdf(values) == approx(probabilities, abs=reference.cdf_error)


def test_timeout_ends_the_reference_and_leaves_the_score_test(oracle):
    with pytest.raises(exactbayes.NoReferenceError, match=r"timeout=0\.001"):
        exactbayes.compute_reference(oracle.model, timeout=0.001)
    result = exactbayes.check(oracle.model, oracle.draws, timeout=0.001)
    assert result.verdict == "inconclusive"
    assert "the score test" in result.comparison.reasons[-1]


@pytest.mark.parametrize("method", ["latent", "annealed"])
def test_unimodal_methods_refuse_a_field_with_many_modes(method):
    model, draws, _ = assumptions.build_bimodal_groups(np.random.default_rng(0), 40)
    with pytest.raises(exactbayes.NoReferenceError):
        exactbayes.compute_reference(model, {"x": np.abs(draws["x"])}, method, timeout=15)


@pytest.mark.parametrize(
    ("keyword", "value"), [("method", "inla"), ("max_error", 0), ("timeout", -1), ("seed", 0.5)]
)
def test_compute_reference_validates_its_arguments(keyword, value):
    with pm.Model() as model:
        pm.Normal("x")
    with pytest.raises(exactbayes.InputError, match=f"^{keyword} must be"):
        exactbayes.compute_reference(model, **{keyword: value})


def test_inapplicable_method_is_named(oracle):
    with pytest.raises(exactbayes.NoReferenceError, match="method='grid' does not apply"):
        exactbayes.compute_reference(oracle.model, method="grid")


def test_annealing_refuses_a_centred_funnel():
    with pm.Model() as model:
        theta = pm.Normal("theta", 0, pm.math.exp(pm.Normal("log_tau")), shape=8)
        pm.Normal("y", theta, 1, observed=np.linspace(-1.5, 1.5, 8))
    with pytest.raises(exactbayes.NoReferenceError, match="theta and log_tau form a funnel"):
        exactbayes.compute_reference(model, method="annealed")


@pytest.mark.parametrize(
    ("seed", "method"), [(3_100_004, "auto"), (3_100_008, "auto"), (3_100_004, "annealed")]
)
def test_a_funnel_in_the_likelihood_is_covered_or_refused(seed, method):
    """The noise of these short series may be 0, which pins the non-centred steps."""
    model, draws, cdfs = references.draw_local_level(np.random.default_rng(seed))
    if method == "annealed":
        with pytest.raises(exactbayes.NoReferenceError, match=r"funnel|error"):
            exactbayes.compute_reference(model, draws, method)
    else:
        reference, (values, probabilities) = (
            exactbayes.compute_reference(model, draws),
            cdfs["noise"],
        )
        assert reference.marginal("noise").cdf(values) == approx(
            probabilities, abs=reference.cdf_error
        )


def test_a_second_mode_that_the_prior_rules_out_does_not_fail_the_audit():
    """Swapping absorption and elimination in every subject leaves the likelihood as it is."""
    with pm.Model() as model:
        gallery.build_pharmacokinetics(np.random.default_rng(0))
    assert exactbayes.compute_reference(model, method="latent").cdf_error <= 0.03
