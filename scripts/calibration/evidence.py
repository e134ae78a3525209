"""Bayes factors of random models whose evidence has a closed form."""

import numpy as np
import pymc as pm
from scipy import special, stats

import exactbayes


def build_regression(x, y):
    with pm.Model() as model:
        sigma = pm.InverseGamma("variance", 2, 2) ** 0.5
        pm.Normal("y", x @ pm.Normal("beta", 0, sigma, shape=x.shape[1]), sigma, observed=y)
    return model, stats.multivariate_t(shape=np.eye(len(y)) + x @ x.T, df=4).logpdf(y)


def build_hierarchy(y, errors, scale):
    with pm.Model() as model:
        theta = pm.Normal("theta", 0, pm.HalfNormal("tau", scale), shape=len(y))
        pm.Normal("y", theta, errors, observed=y)
    taus = np.arange(0.0005, 8, 0.001)
    logs = stats.norm.logpdf(y, 0, np.hypot(errors, taus[:, None])).sum(axis=1)
    return model, special.logsumexp(logs + stats.halfnorm.logpdf(taus, scale=scale)) + np.log(0.001)


def compare_pair(first, second, seed):
    table = exactbayes.compare_models({"a": first[0], "b": second[0]}, seed=seed).sort_index()
    errors = np.abs(table["log_evidence"] - [first[1], second[1]])
    return {"evidence covered": bool((errors <= table["log_evidence_error"]).all())}


def compare_regressions(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rng.integers(20, 200), rng.integers(2, 13)))
    y = rng.normal(x @ rng.normal(0, 0.5, x.shape[1]))
    return compare_pair(build_regression(x, y), build_regression(x[:, :-1], y), seed)


def compare_hierarchies(seed):
    rng = np.random.default_rng(seed)
    errors = rng.lognormal(0, 0.3, rng.integers(5, 60))
    y = rng.normal(0, np.hypot(errors, rng.uniform(0, 1.5)))
    return compare_pair(build_hierarchy(y, errors, 0.3), build_hierarchy(y, errors, 2), seed)


EVIDENCE = {
    "two regressions, 2 to 13 parameters": compare_regressions,
    "two hierarchies, 5 to 60 groups": compare_hierarchies,
}
