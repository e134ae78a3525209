"""Each kind of advice is followed, and the changed model must then agree."""

import re

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import exactbayes

EFFECTS, ERRORS = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]


def sample_and_check(model, **keywords):
    keywords = {"chains": 4, "random_seed": 0, "compute_convergence_checks": False} | keywords
    return exactbayes.check(model, pm.sample(model=model, quiet=True, **keywords))


def get_advice(result):
    assert result.verdict != "agree"
    return " ".join(result.comparison.advice)


def build_hierarchy(y, errors, is_centred):
    with pm.Model() as model:
        tau = pm.HalfCauchy("tau", 5)
        if is_centred:
            theta = pm.Normal("theta", 0, tau, shape=len(y))
        else:
            theta = pm.Deterministic("theta", tau * pm.Normal("z", shape=len(y)))
        pm.Normal("y", theta, errors, observed=y)
    return model


def test_weak_data_get_the_non_centred_form():
    result = sample_and_check(build_hierarchy(EFFECTS, ERRORS, is_centred=True))
    assert "Write theta in its non-centred form" in get_advice(result)
    assert sample_and_check(build_hierarchy(EFFECTS, ERRORS, is_centred=False)).verdict == "agree"


def test_strong_data_get_the_centred_form():
    y = np.random.default_rng(0).normal(0, 5, 30)
    result = sample_and_check(build_hierarchy(y, 0.002, is_centred=False))
    assert "centred form: give the effects a prior with sigma=tau" in get_advice(result)
    assert sample_and_check(build_hierarchy(y, 0.002, is_centred=True)).verdict == "agree"


def test_a_missed_mode_is_named_with_its_mass():
    with pm.Model() as model:
        pm.NormalMixture("x", [0.7, 0.3], [-9, 11], 1)
    draws = {"x": np.random.default_rng(0).normal(-9, 1, (4, 1_000))}
    advice = get_advice(exactbayes.check(model, draws))
    assert re.search(r"mode near 11(\.0+)? with 30% of the mass.*pm.sample_smc", advice)
    trace = pm.sample_smc(model=model, chains=4, cores=1, random_seed=0, progressbar=False)
    assert exactbayes.check(model, trace).verdict == "agree"


@pytest.mark.filterwarnings("ignore")
def test_label_switching_gets_an_ordered_transform():
    y = np.random.default_rng(0).normal(np.repeat([-3, 3], 30))

    def build(**keywords):
        with pm.Model() as model:
            pm.NormalMixture(
                "y", [0.5, 0.5], pm.Normal("mu", 0, 5, shape=2, **keywords), 1, observed=y
            )
        return model

    assert "(label switching). Order mu" in get_advice(sample_and_check(build()))
    ordered = build(transform=pm.distributions.transforms.ordered, initval=[-1, 1])
    assert sample_and_check(ordered).verdict == "agree"


def test_a_sign_symmetry_gets_a_positive_prior():
    def build(prior):
        with pm.Model() as model:
            pm.Normal("y", prior("a", sigma=3) ** 2, 0.3, observed=[9.1, 8.7])
        return model

    assert "Restrict a to positive values" in get_advice(sample_and_check(build(pm.Normal)))
    assert sample_and_check(build(pm.HalfNormal)).verdict == "agree"


def test_short_chains_get_a_number_of_draws():
    with pm.Model() as model:
        pm.MvNormal("x", [0, 0], [[1, 0.95], [0.95, 1]])
        step = pm.Slice()
    advice = get_advice(sample_and_check(model, draws=100, step=step, cores=1))
    draws = int(re.search(r"about ([\d,]+) draws for each chain", advice)[1].replace(",", ""))
    assert sample_and_check(model, draws=draws, step=step, cores=1).verdict == "agree"


def test_advice_and_figure_locate_the_error():
    with pm.Model() as model:
        pm.Normal("x", shape=6)
    x = np.random.default_rng(0).normal(size=(4, 1_000, 6))
    x[..., 5] = stats.truncnorm(-1, np.inf).rvs((4, 1_000), random_state=0)
    result = exactbayes.check(model, {"x": x})
    assert re.search(
        r"0\.\d% of x\[5\] at or below -(1\.0|0\.9)\d*, where .* has 1[56]", get_advice(result)
    )
    assert "x[5]" in result.plot("ecdf").axes[0].get_xlabel()
    assert "disagree" in result._repr_html_()
