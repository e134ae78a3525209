"""Draws of a posterior, for ArviZ and PyMC."""

from functools import partial
from pathlib import Path

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from pytest import approx
from scipy import stats

import exactbayes
from calibration import references
from exactbayes.common.catalogue import PROBLEMS


@pytest.mark.parametrize("name", PROBLEMS)
def test_draws_of_each_problem_agree_with_its_posterior(name):
    result = getattr(exactbayes, name)(exact_only=True)
    draws, model = result.exact.to_datatree(seed=0), result.problem.model(pointwise=True)
    expected = {x.name for x in model.free_RVs + model.deterministics}
    assert set(draws["posterior"].data_vars) == expected
    assert exactbayes.judge(draws, result.exact).verdict == "agree"


def test_grid_draws_are_continuous_and_match_a_closed_form():
    with pm.Model() as model:
        pm.Normal("x", 0, pm.InverseGamma("variance", 4, 4) ** 0.5)
    draws = exactbayes.compute_reference(model).to_datatree(50_000, seed=0)["posterior"]
    x = draws["x"].values.ravel()
    assert len(np.unique(x)) == len(x)
    assert stats.kstest(x, stats.t(8).cdf).pvalue > 0.001
    assert stats.kstest(x / np.sqrt(draws["variance"].values.ravel()), "norm").pvalue > 0.001


@pytest.mark.parametrize(
    ("build", "method"),
    [
        (partial(references.build_regression, size=6), "importance"),
        (partial(references.build_hierarchy, groups=12), "nested"),
        (partial(references.build_ridge, size=12), "latent"),
        (partial(references.build_regression, size=6), "annealed"),
    ],
)
def test_resampled_draws_follow_an_independent_oracle(build, method):
    model, _, cdfs = build(np.random.default_rng(0))
    reference = exactbayes.compute_reference(model, method=method)
    draws = reference.to_datatree(5_000, seed=0)
    assert draws.attrs["method"] == method
    assert draws.attrs["effective_sample_size"] >= 20_000
    result = exactbayes.check(model, draws, reference)
    assert result.verdict == "agree"
    for name, (values, probabilities) in cdfs.items():
        ecdf = np.searchsorted(np.sort(result.draws[name], axis=None), values) / 20_000
        assert ecdf == approx(probabilities, abs=2.3 / np.sqrt(20_000))  # Kolmogorov's, p = 5e-5


@pytest.fixture(scope="module")
def regression():
    x = np.linspace(-1, 1, 50)
    with pm.Model(coords={"term": ["low", "high"], "row": np.arange(1900, 1950)}) as model:
        beta = pm.Normal("beta", dims="term")
        mean = pm.Deterministic("mean", beta[0] + beta[1] * x, dims="row")
        pm.Normal("y", mean, 1, observed=x, dims="row")
    return model, exactbayes.compute_reference(model)


def test_draws_go_into_arviz_and_posterior_predictive(regression):
    model, reference = regression
    draws = reference.to_datatree(draws=200, chains=2, seed=0)
    assert draws["posterior"]["mean"].sizes == {"chain": 2, "draw": 200, "row": 50}
    assert {"beta[high]", "mean[1949]"} <= set(az.summary(draws).index)
    predicted = pm.sample_posterior_predictive(draws, model, progressbar=False)
    assert predicted["posterior_predictive"]["y"].shape == (2, 200, 50)
    assert draws.identical(reference.to_datatree(200, 2, 0))


def test_a_large_deterministic_is_judged(regression):
    model, reference = regression
    draws = reference.to_datatree(seed=0)
    result = exactbayes.check(model, draws, reference)
    assert (result.verdict, result.comparison.notes) == ("agree", ())
    draws["posterior"]["mean"][..., 7] += 0.05
    result = exactbayes.check(model, draws, reference)
    assert result.verdict == "disagree"
    assert "those of mean are not what the model computes" in result.comparison.reasons[0]


def test_reference_out_replaces_only_its_own_file(cli, refusal):
    for _ in range(2):
        assert cli("accidents", "--exact-only", "--reference-out", "exact.nc").exit_code == 0
    assert xr.load_datatree("exact.nc")["posterior"]["rate"].shape == (4, 1_000)
    assert cli("accidents", "--trace", "exact.nc", "--out", "report").exit_code in (0, 3)
    Path("notes.nc").write_text("mine")
    assert "exists" in refusal("accidents", "--reference-out", "notes.nc")
