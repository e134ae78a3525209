"""Models with known posteriors. Each builds itself, and returns its marginals as SciPy has them."""

import numpy as np
import pymc as pm
from conjugate import distributions as prior
from conjugate import models as oracle
from scipy import stats

MODELS = []
closed_form = lambda build: MODELS.append(build) or build  # noqa: E731


@closed_form
def build_beta_binomial(rng):
    k = rng.binomial(40, rng.random())
    pm.Binomial("k", 40, pm.Beta("p", 2, 3), observed=k)
    return {"p": oracle.binomial_beta(n=40, x=k, prior=prior.Beta(2, 3)).dist}


@closed_form
def build_beta_geometric(rng):
    y = rng.geometric(0.2, 15)
    pm.Geometric("y", pm.Beta("p", 1, 1), observed=y)
    return {"p": oracle.geometric_beta(x_total=y.sum(), n=15, prior=prior.Beta(1, 1)).dist}


@closed_form
def build_infinite_at_both_bounds(rng):
    a, b = rng.uniform(0.2, 0.6, 2)
    pm.Beta("p", a, b)
    return {"p": stats.beta(a, b)}


@closed_form
def build_gamma_poisson_with_data(rng):
    y = rng.poisson(7, 30)
    pm.Poisson("y", pm.Gamma("rate", 2, 0.5), observed=pm.Data("counts", y))
    return {"rate": oracle.poisson_gamma(x_total=y.sum(), n=30, prior=prior.Gamma(2, 0.5)).dist}


@closed_form
def build_infinite_at_zero(rng):
    exposure = rng.uniform(1, 5)
    pm.Poisson("y", exposure * pm.Gamma("rate", 0.1, 1), observed=0)
    return {"rate": stats.gamma(0.1, scale=1 / (1 + exposure))}


@closed_form
def build_custom_exponential(rng):
    y = rng.exponential(3, 100)
    rate = pm.Gamma("rate", 1, 1)
    pm.CustomDist("y", rate, logp=lambda y, rate: pm.math.log(rate) - rate * y, observed=y)
    return {"rate": stats.gamma(101, scale=1 / (1 + y.sum()))}


@closed_form
def build_narrow_and_far(rng):
    y = rng.normal(1e6, 0.01, 100)
    pm.Normal("y", pm.Flat("mu"), 0.01, observed=y)
    return {"mu": stats.norm(y.mean(), 0.001)}


@closed_form
def build_unknown_variance(rng):
    y = rng.normal(0, 300, 5)
    pm.Normal("y", 0, pm.math.sqrt(pm.InverseGamma("v", 1, 2)), observed=y)
    return {"v": stats.invgamma(3.5, scale=2 + y @ y / 2)}


@closed_form
def build_normal_inverse_gamma(rng):
    y = rng.normal(4, 2, 12)
    sigma = pm.Deterministic("sigma", pm.math.sqrt(pm.InverseGamma("v", 2, 3)))
    pm.Normal("y", pm.Normal("mu", 0, sigma), sigma, observed=y)
    start = prior.NormalInverseGamma(mu=0, nu=1, alpha=2, beta=3)
    post = oracle.normal(x_total=y.sum(), x2_total=y @ y, n=12, prior=start)
    spread = np.sqrt(post.beta / post.alpha / post.nu)
    return {
        "v": stats.invgamma(post.alpha, scale=post.beta),
        "mu": stats.t(2 * post.alpha, post.mu, spread),
    }


@closed_form
def build_strongly_correlated_regression(rng):
    x = np.column_stack([np.ones(100), rng.normal(1000, 1, 100), rng.normal(size=100)])
    y = rng.normal(x @ [3, 0.5, -1])
    pm.Normal("y", x @ pm.Normal("b", 0, 100, shape=3), 1, observed=y)
    covariance = np.linalg.inv(x.T @ x + np.eye(3) / 100**2)
    means, sds = covariance @ x.T @ y, np.sqrt(np.diag(covariance))
    return {f"b[{k}]": stats.norm(means[k], sds[k]) for k in range(3)}


@closed_form
def build_pareto_uniform(rng):
    y = rng.uniform(0, 9, 6)
    pm.Uniform("y", 0, pm.Pareto("top", 2, 1, initval=20), observed=y)
    return {"top": stats.pareto(8, scale=y.max())}


@closed_form
def build_heavy_tails(rng):
    centre = rng.normal(0, 50)
    pm.StudentT("x", nu=3, mu=centre, sigma=2)
    return {"x": stats.t(3, centre, 2)}


@closed_form
def build_potential_with_a_kink(rng):
    centre = rng.normal(0, 5)
    pm.Potential("laplace", -abs(pm.Flat("x") - centre))
    return {"x": stats.laplace(centre)}


@closed_form
def build_unbounded_discrete(rng):
    seen = rng.integers(1, 12)
    pm.Binomial("k", pm.Poisson("n", 20), 0.3, observed=seen)
    return {"n": stats.poisson(14, loc=seen)}


@closed_form
def build_discrete_and_continuous(rng):
    y = rng.normal()
    pm.Normal("y", pm.Bernoulli("z", 0.3), 1, observed=y)
    pm.Gamma("g", 3, 2)
    odds = 0.3 / 0.7 * np.exp(y - 0.5)
    return {"z": stats.bernoulli(odds / (1 + odds)), "g": stats.gamma(3, scale=0.5)}


@closed_form
def build_bound_set_by_another_parameter(rng):
    rate = rng.uniform(0.5, 5)
    pm.Uniform("a", 0, pm.Gamma("b", 2, rate))
    return {"a": stats.expon(scale=1 / rate), "b": stats.gamma(2, scale=1 / rate)}


@closed_form
def build_logit_of_a_beta(rng):
    y = rng.random(100) < 0.3
    pm.Bernoulli("y", logit_p=pm.math.logit(pm.Beta("p", 1, 1)), observed=y)
    return {"p": stats.beta(1 + y.sum(), 101 - y.sum())}


@closed_form
def build_angle(rng):
    kappa = rng.uniform(0.5, 3)
    pm.VonMises("x", 0, kappa)
    return {"x": stats.vonmises_line(kappa)}


@closed_form
def build_bounded_above(rng):
    upper = rng.normal()
    pm.TruncatedNormal("x", 1, 2, upper=upper)
    return {"x": stats.truncnorm(-np.inf, (upper - 1) / 2, 1, 2)}
