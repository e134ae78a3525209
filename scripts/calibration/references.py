"""Models with tens or hundreds of parameters whose posteriors are known, and draws of them.

The draws are independent ones from the known posterior, since it is the reference that is on
trial here. Each case takes a seed, and returns the result and the reference's true CDF error.
"""

from functools import partial

import numpy as np
import pymc as pm
from scipy import special, stats

import exactbayes

SHAPE = 4, 1_000
PROBABILITIES = np.linspace(0.01, 0.99, 50)


def build_regression(rng, size):
    """Conjugate, with correlated predictors."""
    x = rng.normal(size=(rows := size + rng.integers(15, 200), size - 1)) + rng.normal(
        size=(rows, 1)
    )
    y = x @ rng.normal(size=size - 1) + rng.normal(size=rows)
    with pm.Model() as model:
        sigma = pm.InverseGamma("variance", 2, 2) ** 0.5
        pm.Normal("y", x @ pm.Normal("beta", 0, 3 * sigma, shape=size - 1), sigma, observed=y)
    covariance = np.linalg.inv(x.T @ x + np.eye(size - 1) / 9)
    mean = covariance @ x.T @ y
    shape, scale = 2 + rows / 2, 2 + y @ (y - x @ mean) / 2
    variance = stats.invgamma(shape, scale=scale)
    betas = stats.t(2 * shape, mean, np.sqrt(np.diag(covariance) * scale / shape)).ppf(
        PROBABILITIES[:, None]
    )
    v = variance.rvs(SHAPE, random_state=rng)
    draws = {
        "variance": v,
        "beta": mean + rng.multivariate_normal(0 * mean, covariance, SHAPE) * np.sqrt(v)[..., None],
    }
    quantiles = {
        "variance": variance.ppf(PROBABILITIES),
        **{f"beta[{k}]": q for k, q in enumerate(betas.T)},
    }
    return model, draws, {name: (q, PROBABILITIES) for name, q in quantiles.items()}


def build_dirichlet(rng, size):
    counts = rng.multinomial(rng.integers(5 * size, 50 * size), rng.dirichlet(np.full(size + 1, 2)))
    with pm.Model() as model:
        pm.Multinomial(
            "y", counts.sum(), pm.Dirichlet("p", np.full(size + 1, 2.0)), observed=counts
        )
    a = counts + 2
    known = {
        f"p[{k}]": (stats.beta(x, a.sum() - x).ppf(PROBABILITIES), PROBABILITIES)
        for k, x in enumerate(a)
    }
    return model, {"p": rng.dirichlet(a, SHAPE)}, known


def build_hierarchy(rng, groups, centred=True):
    """Given tau all is Gaussian, so a fine sum over tau is the truth."""
    se = rng.lognormal(0, 0.3, groups)
    y = rng.normal(rng.normal(), np.hypot(rng.uniform(0.3, 2), se))
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 3)
        if centred:
            theta = pm.Normal("theta", mu, tau, shape=groups)
        else:
            theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=groups))
        pm.Normal("y", theta, se, observed=y)
    taus = np.arange(0.001, 12, 0.002)[:, None]
    w = 1 / (se**2 + taus**2)
    precision = w.sum(axis=1, keepdims=True) + 1 / 25
    centre, shrinkage = w @ y[:, None] / precision, w * se**2
    logs = (np.log(w) - w * y**2).sum(axis=1) + (
        centre**2 * precision - np.log(precision) - taus**2 / 9
    )[:, 0]
    mass = special.softmax(logs / 2)
    known = {"tau": (taus[:, 0] + 0.001, mass.cumsum())}
    means = np.hstack([centre, y + shrinkage * (centre - y)])
    sds = np.sqrt(np.hstack([1 / precision, shrinkage * taus**2 + shrinkage**2 / precision]))
    known |= tabulate_normal_mixtures(
        ["mu", *(f"theta[{k}]" for k in range(groups))], mass, means, sds
    )
    rows = rng.choice(len(mass), SHAPE, p=mass)
    t = taus[rows] + rng.uniform(-0.001, 0.001, (*SHAPE, 1))
    m = rng.normal(centre[rows], precision[rows] ** -0.5)
    shrinkage = se**2 / (se**2 + t**2)
    thetas = rng.normal(y + shrinkage * (m - y), t * np.sqrt(shrinkage))
    draws = {"mu": m[..., 0], "tau": t[..., 0], "theta": thetas}
    return model, draws if centred else draws | {"z": (thetas - m) / t}, known


def build_ridge(rng, size):
    """A funnel whose effects do not fall into groups. Given tau it too is Gaussian."""
    x = rng.normal(size=(rng.integers(size, 4 * size), size - 1))
    y = rng.normal(x @ rng.normal(0, rng.uniform(0.05, 1), size - 1))
    with pm.Model() as model:
        beta = pm.Normal("beta", 0, pm.HalfNormal("tau"), shape=size - 1)
        pm.Normal("y", x @ beta, 1, observed=y)
    taus = np.arange(0.0001, 6, 0.0002)[:, None]
    eigenvalues, axes = np.linalg.eigh(x.T @ x)
    projections = y @ x @ axes

    def given(tau):
        variances = 1 / (eigenvalues + tau**-2)
        return projections * variances, variances

    means, variances = given(taus)
    logs = (means * projections + np.log(variances / taus**2)).sum(axis=1) - taus[:, 0] ** 2
    mass, names = special.softmax(logs / 2), [f"beta[{k}]" for k in range(size - 1)]
    known = tabulate_normal_mixtures(names, mass, means @ axes.T, np.sqrt(variances @ axes.T**2))
    tau = rng.choice(taus[:, 0], SHAPE, p=mass) + rng.uniform(-0.0001, 0.0001, SHAPE)
    means, variances = given(tau[..., None])
    draws = {"tau": tau, "beta": rng.normal(means, np.sqrt(variances)) @ axes.T}
    return model, draws, known | {"tau": (taus[:, 0] + 0.0001, mass.cumsum())}


def build_local_level(rng, steps):
    """A random walk, seen with noise. Either sd may be zero, so there are two funnels."""
    y = rng.normal(rng.normal(0, rng.uniform(0.05, 1), steps).cumsum(), 0.7)
    with pm.Model() as model:
        level = pm.HalfNormal("step") * pm.Normal("z", shape=steps).cumsum()
        pm.Normal("y", level, pm.HalfNormal("noise"), observed=y)
    left, eigenvalues, right = np.linalg.svd(np.tri(steps))

    def given(step, noise):
        """The log density of the sds, and the means and variances of z along `right`."""
        spreads = (step * eigenvalues) ** 2 + noise**2
        logs = np.log(spreads) + (y @ left) ** 2 / spreads + (step**2 + noise**2) / steps
        return -logs.sum(-1) / 2, y @ left * step * eigenvalues / spreads, noise**2 / spreads

    sds = np.arange(0.005, 4, 0.01)
    mass = special.softmax(given(sds[:, None, None], sds[:, None])[0])
    cells = np.unravel_index(rng.choice(mass.size, SHAPE, p=mass.ravel()), mass.shape)
    step, noise = sds[np.array(cells)] + rng.uniform(-0.005, 0.005, (2, *SHAPE))
    _, means, variances = given(step[..., None], noise[..., None])
    draws = {"step": step, "noise": noise, "z": rng.normal(means, np.sqrt(variances)) @ right}
    known = {"step": mass.sum(1).cumsum(), "noise": mass.sum(0).cumsum()}
    return model, draws, {name: (sds + 0.005, cdf) for name, cdf in known.items()}


def tabulate_normal_mixtures(names, mass, means, sds):
    """Values and their CDFs, for parameters that are normal in each cell of `mass`."""
    subset, known = np.searchsorted(mass.cumsum(), (np.arange(2_000) + 0.5) / 2_000), {}
    for name, mean, sd in zip(names, means[subset].T, sds[subset].T, strict=True):
        x = mean.mean() + sd.mean() * np.linspace(-2.4, 2.4, 25)
        known[name] = x, special.ndtr((x[:, None] - mean) / sd).mean(axis=1)
    return known


def run_check(build, seed, distort=None):
    rng = np.random.default_rng(seed)
    model, draws, known = build(rng)
    result = exactbayes.check(model, draws | distort(rng, draws) if distort else draws)
    if result.exact.doubts:
        return result, np.nan
    return result, max(
        np.abs(result.exact.marginal(n).cdf(x) - cdf).max() for n, (x, cdf) in known.items()
    )


def draw_regression(rng):
    return build_regression(rng, int(rng.integers(4, 31)))


def draw_dirichlet(rng):
    return build_dirichlet(rng, rng.integers(4, 31))


def draw_ridge(rng):
    return build_ridge(rng, int(rng.integers(4, 31)))


def draw_local_level(rng):
    return build_local_level(rng, int(rng.integers(4, 19)))


def draw_hierarchy(rng):
    return build_hierarchy(rng, round(8 * (1_000 / 8) ** rng.random() ** 2), rng.random() < 0.7)


def build_sign_symmetry(rng):
    """y depends on a and b only through their product, and the draws keep to one sign."""
    with pm.Model() as model:
        a, b = pm.Normal("a"), pm.Normal("b", shape=4)
        pm.Normal("y", a * b, 0.3, observed=rng.normal(0, 1, 4) + np.array([2, -2, 1, 1]))
    draws = exactbayes.check(model, seed=int(rng.integers(10**6)), draws=1_000).draws
    sign = np.sign(draws["a"])
    return model, {name: x * sign for name, x in draws.items()}, {"a": (np.zeros(1), 0.5)}


def shift_draws(rng, draws):
    beta = draws["beta"].copy()
    beta[..., 0] += 0.15 * beta[..., 0].std()
    return {"beta": beta}


def narrow_draws(rng, draws):
    return {name: x - 0.1 * (x - x.mean(axis=(0, 1))) for name, x in draws.items()}


def shuffle_draws(rng, draws):
    return {"beta": rng.permuted(draws["beta"], axis=1)}


def truncate_tau(rng, draws):
    rows = np.flatnonzero(draws["tau"].ravel() > np.quantile(draws["tau"], 0.05))[: 4 * 950]
    return {
        name: x.reshape(-1, *x.shape[2:])[rows].reshape(4, 950, *x.shape[2:])
        for name, x in draws.items()
    }


def check_mean_field(seed):
    model, _, _ = build_regression(np.random.default_rng(seed), 5)
    with model:
        draws = pm.fit(20_000, random_seed=seed, progressbar=False).sample(4_000, random_seed=seed)
    return exactbayes.check(model, draws), np.nan


def check_centred_schools(seed):
    model = exactbayes.schools(exact_only=True).problem.model(pointwise=True)
    trace = pm.sample(
        model=model, chains=4, random_seed=seed, quiet=True, compute_convergence_checks=False
    )
    return exactbayes.check(model, trace), np.nan


REFERENCES = {
    "regression, 4 to 30 parameters": partial(run_check, draw_regression),
    "Dirichlet, 4 to 30 parameters": partial(run_check, draw_dirichlet),
    "centred ridge regression, 4 to 30 parameters": partial(run_check, draw_ridge),
    "local level, 6 to 20 parameters": partial(run_check, draw_local_level),
    "normal hierarchy, 8 to 1,000 groups": partial(run_check, draw_hierarchy),
}
FAULTS = {
    "one parameter shifted by 0.15 sd": partial(run_check, draw_regression, distort=shift_draws),
    "all sds 10% too small": partial(run_check, draw_regression, distort=narrow_draws),
    "correlated parameters shuffled apart": partial(
        run_check, draw_regression, distort=shuffle_draws
    ),
    "the lowest 5% of a group-level sd cut off": partial(
        run_check, draw_hierarchy, distort=truncate_tau
    ),
    "one of two mirrored modes missed": partial(run_check, build_sign_symmetry),
    "mean-field ADVI of a correlated posterior": check_mean_field,
    "pm.sample on the centred eight schools": check_centred_schools,
}
