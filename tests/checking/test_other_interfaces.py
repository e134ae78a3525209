"""Models that are written in Bambi or in pymc.dims."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from pytest import approx
from scipy import stats

import exactbayes


def test_check_judges_every_term_of_a_bambi_fit():
    bambi, rng = pytest.importorskip("bambi"), np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(10, 1, 120), "g": np.repeat(list("abcdef"), 20)})
    table["f"] = rng.choice(list("uvw"), 120)
    table["y"] = rng.normal(table["x"] + np.repeat(rng.normal(0, 0.3, 6), 20))
    model = bambi.Model("y ~ x + f + (1|g)", table)
    fit = model.fit(chains=4, draws=2_000, target_accept=0.95, random_seed=0, progressbar=False)
    result = exactbayes.check(model, fit)
    assert (result.verdict, result.comparison.unchecked) == ("agree", ())
    assert {"Intercept", "f[w]", "1|g[a]", "1|g_sigma"} <= set(result.draws)
    fit["posterior"]["Intercept"] += 0.3 * fit["posterior"]["Intercept"].std()
    assert exactbayes.check(model, fit, result.exact).verdict == "disagree"


@pytest.mark.filterwarnings("ignore")
def test_check_takes_a_model_from_pymc_dims():
    import pymc.dims as pmd

    y = np.array([[0.3, 1.1], [2.0, 2.6], [-1.0, -0.2]])
    with pm.Model(coords={"group": list("abc"), "repeat": [1, 2]}) as model:
        theta = pmd.Normal("theta", pmd.Normal("mu"), 1, dims="group")
        pmd.Deterministic("doubled", 2 * theta)
        pmd.HalfNormal("spare", 1)
        pmd.Normal("y", theta, 1, observed=pmd.Data("values", y, dims=("group", "repeat")))
    trace = pm.sample(model=model, chains=4, random_seed=0, quiet=True)
    result = exactbayes.check(model, trace)
    assert (result.verdict, result.comparison.unchecked) == ("agree", ())
    precision = 1 + 3 / 1.5
    expected = stats.norm(y.mean(axis=1).sum() / 1.5 / precision, precision**-0.5)
    assert result.exact.marginal("mu").cdf(expected.ppf([0.1, 0.7])) == approx(
        [0.1, 0.7], abs=result.exact.cdf_error
    )
    assert "doubled[b]" in result.draws
    draws = result.exact.to_datatree(50, seed=0)
    predicted = pm.sample_posterior_predictive(draws, model, progressbar=False)
    assert predicted["posterior_predictive"]["y"].sizes == {
        "chain": 4,
        "draw": 50,
        "group": 3,
        "repeat": 2,
    }
