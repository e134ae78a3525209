import numpy as np
import pymc as pm
import pytest
from scipy import stats

import exactbayes
from exactbayes.testing import assert_agrees

MODEL_FILE = """
import pymc as pm
print("building")
with pm.Model() as model:
    pm.Binomial("k", 20, pm.Beta("p", 2, 3), observed=7)
"""


@pytest.fixture
def coin():
    with pm.Model() as model:
        pm.Binomial("k", 20, pm.Beta("p", 2, 3), observed=7)
    return model


def test_without_a_reference_the_model_is_said_to_be_unchecked(coin):
    result = assert_agrees(coin, seed=1)
    assert result.comparison.model is None
    assert "cannot see a mistake in the model" in repr(result)


@pytest.mark.parametrize(
    "reference", [{"p": stats.beta(9, 16)}, lambda p: 8 * np.log(p) + 15 * np.log1p(-p)]
)
def test_check_passes_a_model_that_matches_its_reference(coin, reference):
    assert assert_agrees(coin, reference=reference, seed=1).comparison.model.passed


@pytest.mark.parametrize(
    "reference",
    [
        {"p": stats.beta(9, 16.01)},
        lambda p: stats.beta.logpdf(p, 9, 16.01),
        lambda p: stats.beta.logpdf(p, 9, 16) if p < 0.55 else -np.inf,
    ],
)
def test_check_fails_a_model_that_differs_from_its_reference(coin, reference):
    with pytest.raises(AssertionError, match="The model is wrong"):
        assert_agrees(coin, reference=reference, seed=1)


def test_check_broadcasts_a_reference_over_a_vector():
    with pm.Model() as model:
        pm.Normal("x", [1, 2], 1)
    trace = {"x": np.random.default_rng(0).normal([1, 2], size=(4, 1000, 2))}
    assert exactbayes.check(model, trace, {"x": stats.norm([1, 2])}).verdict == "agree"
    assert exactbayes.check(model, trace, {"x": stats.norm([1, 2.01])}).verdict == "disagree"


def test_chains_that_all_stay_in_one_of_two_modes_disagree():
    with pm.Model() as model:
        pm.NormalMixture("x", [0.5, 0.5], [-10, 10], 0.5)
    one_mode = np.random.default_rng(0).normal(10, 0.5, (4, 1000))
    assert exactbayes.check(model, {"x": one_mode}).verdict == "disagree"
    assert exactbayes.check(model, seed=1).verdict == "disagree"


def test_chains_that_stay_at_one_value_of_an_indicator_disagree():
    with pm.Model() as model:
        pm.Normal("x", 20 * pm.Bernoulli("z", 0.5), 1)
    trace = {"z": np.zeros((4, 1000)), "x": np.random.default_rng(0).normal(size=(4, 1000))}
    assert exactbayes.check(model, trace).verdict == "disagree"


def test_check_judges_discrete_and_continuous_parameters_together(tmp_path):
    with pm.Model() as model:
        pm.Binomial("k", pm.DiscreteUniform("n", 8, 60), pm.Beta("p", 2, 2), observed=[5, 8, 7])
    assert assert_agrees(model, seed=1).save(tmp_path).exists()


def test_only_small_deterministics_are_kept():
    with pm.Model() as model:
        slope = pm.Normal("slope")
        pm.Deterministic("twice", 2 * slope)
        pm.Normal("y", pm.Deterministic("line", slope * np.arange(500)), observed=np.arange(500))
    posterior = assert_agrees(model, seed=1).trace["posterior"]
    assert list(posterior) == ["slope", "twice"]
    assert (posterior["twice"] == 2 * posterior["slope"]).all()


def test_the_log_likelihood_of_censored_data_follows_the_draws(tmp_path):
    with pm.Model() as model:
        pm.Censored("y", pm.Normal.dist(pm.Normal("mu")), upper=1, observed=1.0)
    result = exactbayes.check(model, {"mu": np.random.default_rng(0).normal(size=(2, 200))})
    found = result.full_trace["log_likelihood"]["y"].values
    assert found == pytest.approx(stats.norm.logsf(1, result.draws["mu"]))
    assert result.save(tmp_path).with_name("figures").joinpath("predictive.png").exists()


def test_impossible_data_are_inconclusive():
    with pm.Model() as model:
        pm.Binomial("k", 3, pm.Beta("p", 1, 1), observed=5)
    assert "no point with a finite" in exactbayes.check(model).comparison.reasons[0]


def test_an_improper_posterior_is_inconclusive(tmp_path):
    with pm.Model() as model:
        pm.Flat("x")
    result = exactbayes.check(model)
    assert result.verdict == "inconclusive"
    assert "improper" in result.save(tmp_path).read_text()


@pytest.mark.parametrize(
    "reference", [{"q": stats.norm()}, {"p": 0.3}, stats.beta(9, 16), lambda a, b: 0]
)
def test_a_reference_that_cannot_be_used_is_refused(coin, reference):
    with pytest.raises(exactbayes.InputError, match="reference"):
        exactbayes.check(coin, reference=reference)


def test_check_command_judges_a_model_file(record, refusal, tmp_path):
    (tmp_path / "model.py").write_text(MODEL_FILE)
    (tmp_path / "empty.py").write_text("x = 1")
    (tmp_path / "broken.py").write_text("1 / 0")
    assert record("check", "model.py", "--seed", 1)["parameters"]["p"]["exact"][
        "mean"
    ] == pytest.approx(9 / 25)
    assert "defines no `model`" in refusal("check", "empty.py")
    assert "ZeroDivisionError" in refusal("check", "broken.py")


@pytest.mark.parametrize(("sd", "right"), [(1, True), (1.001, False)])
def test_a_vast_prior_neither_fails_nor_blunts_the_model_check(sd, right):
    with pm.Model() as model:
        pm.Normal("y", pm.Uniform("mu", -1e10, 1e10), 1, observed=3)
    result = exactbayes.check(model, reference=lambda mu: stats.norm.logpdf(mu, 3, sd), seed=1)
    assert result.comparison.model.passed == right
