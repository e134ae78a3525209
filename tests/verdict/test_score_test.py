"""Stein's identity, with no reference."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

import exactbayes

SHAPE = 4, 1_000


def check_without_reference(model, **draws):
    return exactbayes.check(model, draws, timeout=1e-6).comparison


@pytest.mark.parametrize(
    ("distort", "verdict"),
    [
        (lambda x: x, "inconclusive"),
        (lambda x: 0.93 * x, "disagree"),
        (lambda x: x + 0.2 * (np.arange(20) == 3), "disagree"),
    ],
)
def test_score_test_can_refute_but_not_confirm(distort, verdict):
    with pm.Model() as model:
        pm.StudentT("x", 8, shape=20)
        pm.Gamma("rate", 3, 2, shape=150)
    rng = np.random.default_rng(0)
    x, rate = rng.standard_t(8, (*SHAPE, 20)), rng.gamma(3, 0.5, (*SHAPE, 150))
    comparison = check_without_reference(model, x=distort(x), rate=rate)
    assert comparison.verdict == verdict
    assert {"score_location", "score_scale"} <= set(comparison.tests["test"])


def build_boundary():
    pm.Potential("bound", pt.switch(pm.Normal("x") > 0, 0, -np.inf))
    return stats.halfnorm().ppf


def build_jump():
    pm.Potential("step", pt.switch(pm.Normal("x") > 0, np.log(3), 0))
    return lambda p: stats.norm.ppf(np.interp(p, [0, 0.25, 1], [0, 0.5, 1]))


def build_untransformed():
    pm.Exponential("x", 1, default_transform=None)
    return stats.expon().ppf


@pytest.mark.parametrize("build", [build_boundary, build_jump, build_untransformed])
def test_score_test_is_skipped_where_the_identity_fails(build):
    with pm.Model() as model:
        compute_quantiles = build()
    x = compute_quantiles(np.random.default_rng(0).random(SHAPE))
    comparison = check_without_reference(model, x=x)
    assert comparison.verdict == "inconclusive"
    assert "The score test was skipped" in " ".join(comparison.notes)


def test_tests_table_has_a_row_behind_each_reason():
    with pm.Model() as model:
        pm.Normal("x")
    draws = {"x": np.random.default_rng(0).normal(0.3, 1, SHAPE)}
    comparison = exactbayes.check(model, draws).comparison
    strongest = comparison.tests.set_index("test").loc["location"]
    assert (strongest["parameters"], strongest["result"]) == (("x",), "failed")
    assert strongest["statistic"] > 10
    assert "x are too high" in comparison.reasons[0]
