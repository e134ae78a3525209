"""A model of each common applied kind, with simulated data. Call a builder inside a `pm.Model`."""

from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import interpolate, signal, special

ORDERED = pm.distributions.transforms.ordered


def build_effects(name, count, scale=1.0):
    return pm.HalfNormal(f"sd_{name}", scale) * pm.Normal(f"z_{name}", shape=count)


def build_linear_predictor(rng, row_count, size, name="beta"):
    """Return the true linear predictor and the model's."""
    x = np.column_stack([np.ones(row_count), rng.normal(size=(row_count, size - 1))])
    return x @ rng.normal(0, 0.5, size), x @ pm.Normal(name, 0, 2, shape=size)


def build_lattice_adjacency(side):
    path = np.eye(side, k=1, dtype=int) + np.eye(side, k=-1, dtype=int)
    return np.kron(path, np.eye(side, dtype=int)) + np.kron(np.eye(side, dtype=int), path)


def draw_spatial_field(rng, adjacency):
    precision = np.diag(adjacency.sum(axis=1)) - 0.95 * adjacency
    return np.linalg.solve(np.linalg.cholesky(precision).T, rng.normal(size=len(adjacency)))


def build_varying_intercepts(rng):
    group, floor, u = rng.integers(85, size=919), rng.integers(2, size=919), rng.normal(size=85)
    y = rng.normal(rng.normal(1.5 + 0.3 * u, 0.25)[group] - 0.7 * floor, 0.7)
    a = pm.Normal("g0", 0, 5) + pm.Normal("g1", 0, 5) * u + build_effects("county", 85)
    pm.Normal("y", a[group] + pm.Normal("b", 0, 5) * floor, pm.HalfNormal("sigma"), observed=y)


def build_correlated_slopes(rng):
    group, x = rng.integers(85, size=900), rng.normal(size=900)
    true = rng.multivariate_normal([1, -0.5], [[0.3, 0.1], [0.1, 0.2]], 85)
    y = rng.normal(true[group, 0] + true[group, 1] * x, 0.7)
    factor = pm.LKJCholeskyCov("cov", n=2, eta=2, sd_dist=pm.Exponential.dist(1, shape=2))[0]
    effects = pm.Normal("mu", 0, 5, shape=2) + pm.Normal("z", shape=(85, 2)) @ factor.T
    pm.Normal("y", effects[group, 0] + effects[group, 1] * x, pm.HalfNormal("sigma"), observed=y)


def build_monotonic_ordered_logit(rng):
    level, x = rng.integers(7, size=400), rng.normal(size=400)
    y = np.digitize(rng.logistic(0.25 * level + 0.5 * x), [-1.5, -0.5, 0.3, 1, 1.8, 2.6])
    steps = pt.concatenate([[0], pm.Dirichlet("steps", np.full(6, 2.0))]).cumsum()
    cuts = pm.Normal("cut", 0, 2, shape=6, transform=ORDERED, initval=np.linspace(-2, 2, 6))
    eta = pm.Normal("effect", 0, 2) * steps[level] + pm.Normal("b") * x
    pm.OrderedLogistic("y", eta=eta, cutpoints=cuts, observed=y, compute_p=False)


def build_zero_inflated(rng):
    true, eta = build_linear_predictor(rng, 400, 5)
    y = rng.negative_binomial(3, 3 / (3 + np.exp(1 + true))) * (rng.random(400) < 0.7)
    psi, alpha = pm.Beta("psi", 2, 2), pm.Gamma("alpha", 2, 0.5)
    pm.ZeroInflatedNegativeBinomial("y", psi=psi, mu=pt.exp(eta), alpha=alpha, observed=y)


def build_hurdle_gamma(rng):
    true, eta = build_linear_predictor(rng, 400, 5)
    y = rng.gamma(3, np.exp(true) / 3) * (rng.random(400) < 0.7)
    psi, shape = pm.Beta("psi", 2, 2), pm.Gamma("shape", 2, 0.5)
    pm.HurdleGamma("y", psi=psi, alpha=shape, beta=shape / pt.exp(eta), observed=y)


def build_censored_weibull(rng):
    true, eta = build_linear_predictor(rng, 300, 5)
    times, limit = np.exp(true) * rng.weibull(1.5, 300), 1.5 * np.exp(np.median(true))
    lifetime = pm.Weibull.dist(pm.Gamma("shape", 2, 1), pt.exp(eta))
    pm.Censored("y", lifetime, lower=None, upper=limit, observed=np.minimum(times, limit))


def build_normal_mixture(rng):
    y = rng.normal(rng.choice([-4, 0, 5], 400, p=[0.3, 0.45, 0.25]), 1)
    means = pm.Normal("mu", 0, 5, shape=3, transform=ORDERED, initval=[-3, 0, 3])
    weights, sds = pm.Dirichlet("w", np.full(3, 2.0)), pm.LogNormal("sigma", 0, 0.5, shape=3)
    pm.NormalMixture("y", w=weights, mu=means, sigma=sds, observed=y)


def build_autoregression(rng):
    y = signal.lfilter([1], [1, -0.6], rng.normal(0.5, 1, 200))
    rho, first = pm.Normal("rho", shape=2), pm.Normal.dist(0, 10)
    pm.AR("y", rho, pm.HalfNormal("sigma", 2), constant=True, init_dist=first, observed=y)


def build_softmax(rng):
    x = rng.normal(size=(300, 5))
    logits = np.column_stack([np.zeros(300), x @ rng.normal(0, 0.7, (5, 3))])
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    eta = pt.concatenate([np.zeros((300, 1)), x @ pm.Normal("beta", 0, 2, shape=(5, 3))], axis=1)
    pm.Categorical("y", logit_p=eta, observed=y)


def build_dirichlet_multinomial(rng):
    y = rng.multinomial(50, rng.dirichlet(10 * rng.dirichlet(np.full(8, 3)), 20))
    a = pm.Dirichlet("fractions", np.ones(8)) * pm.LogNormal("concentration", 1, 1)
    pm.DirichletMultinomial("y", 50, a, observed=y)


def build_spline(rng):
    x, knots = np.sort(rng.random(400)), np.r_[[0] * 3, np.linspace(0, 1, 15), [1] * 3]
    basis = interpolate.BSpline.design_matrix(x, knots, 3).toarray()
    mean = pm.Normal("a", 0, 5) + basis @ pm.Normal("w", 0, 3, shape=basis.shape[1])
    pm.Normal("y", mean, pm.Exponential("sigma", 1), observed=rng.normal(np.sin(9 * x), 0.5))


def build_hsgp(rng, basis_count=30):
    x = np.linspace(0, 10, 200)
    kernel = pm.HalfNormal("eta", 2) ** 2 * pm.gp.cov.Matern52(1, pm.InverseGamma("ell", 5, 7))
    f = pm.gp.HSGP(m=[basis_count], c=1.5, cov_func=kernel).prior("f", X=x[:, None])
    pm.Normal("y", f, pm.HalfNormal("sigma"), observed=rng.normal(np.sin(x) + 0.1 * x, 0.4))


def build_bradley_terry(rng):
    home, skill = rng.integers(30, size=600), rng.normal(0, 0.8, 30)
    away = (home + rng.integers(1, 30, 600)) % 30
    y = rng.random(600) < special.expit(0.2 + skill[home] - skill[away])
    ability = build_effects("team", 30)
    pm.Bernoulli("y", logit_p=pm.Normal("home") + ability[home] - ability[away], observed=y)


def build_measurement_error(rng):
    true = rng.normal(size=100)
    x = pm.Normal("x", pm.Normal("mean"), 1, shape=100)
    pm.Normal("measured", x, 0.4, observed=rng.normal(true, 0.4))
    mean = pm.Normal("a") + pm.Normal("b") * x
    pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=rng.normal(0.8 * true, 0.6))


def build_imputed_predictor(rng):
    true = rng.normal(size=200)
    measured = np.ma.array(true, mask=np.arange(200) < 42)
    x = pm.Normal("x", pm.Normal("mean"), pm.HalfNormal("sd", 2), observed=measured)
    mean = pm.Normal("a") + pm.Normal("b") * x
    pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=rng.normal(0.8 * true, 0.6))


def build_poisson_walk(rng, step_count=104):
    y = rng.poisson(np.exp(2 + rng.normal(0, 1 / step_count**0.5, step_count).cumsum()))
    walk = build_effects("step", step_count, 0.3).cumsum()
    pm.Poisson("y", pt.exp(pm.Normal("a", 2, 1) + walk), observed=y)


def build_attack_and_defence(rng):
    home, away = np.nonzero(1 - np.eye(20))
    scoring, conceding = rng.normal(0, [[0.3], [0.2]], (2, 20))
    attack = pm.ZeroSumNormal("attack", pm.HalfNormal("sd_attack"), shape=20)
    defence = pm.ZeroSumNormal("defence", pm.HalfNormal("sd_defence"), shape=20)
    base, advantage = pm.Normal("base"), pm.Normal("home")
    for name, team, other, is_home in ("hosts", home, away, 1), ("guests", away, home, 0):
        y = rng.poisson(np.exp(0.1 + 0.3 * is_home + scoring[team] - conceding[other]))
        mean = pt.exp(base + advantage * is_home + attack[team] - defence[other])
        pm.Poisson(name, mean, observed=y)


def build_pharmacokinetics(rng):
    subject, time = np.repeat(np.arange(12), 9), np.tile([0.25, 0.5, 1, 2, 4, 6, 9, 12, 24], 12)

    def compute_concentration(logs, exp):
        ka, ke, volume = (exp(logs[subject, k]) for k in range(3))
        return 4 * ka / (volume * (ka - ke)) * (exp(-ke * time) - exp(-ka * time))

    typical = np.log([1.5, 0.08, 0.5])
    true = compute_concentration(rng.normal(typical, [0.4, 0.2, 0.2], (12, 3)), np.exp)
    effects = pm.HalfNormal("omega", 0.5, shape=3) * pm.Normal("z", shape=(12, 3))
    mean = compute_concentration(pm.Normal("mu", typical, 0.5) + effects, pt.exp)
    pm.LogNormal(
        "y", pt.log(mean), pm.HalfNormal("sigma"), observed=rng.lognormal(np.log(true), 0.1)
    )


def build_bym2(rng, side=8):
    adjacency, expected = build_lattice_adjacency(side), rng.uniform(5, 40, side**2)
    risk = 0.6 * draw_spatial_field(rng, adjacency) + rng.normal(0, 0.2, side**2)
    rho, spatial = pm.Beta("rho", 1, 1), pm.ICAR("phi", W=adjacency)
    mixed = pt.sqrt(1 - rho) * pm.Normal("theta", shape=side**2) + pt.sqrt(rho / 0.6) * spatial
    mean = expected * pt.exp(pm.Normal("a") + pm.HalfNormal("sigma") * mixed)
    pm.Poisson("y", mean, observed=rng.poisson(expected * np.exp(risk)))


def build_stochastic_volatility(rng, step_count=500):
    y = rng.standard_t(10, step_count) * np.exp(rng.normal(0, 0.08, step_count).cumsum())
    step, first = pm.Exponential("step", 10), pm.Normal.dist(0, 3)
    volatility = pm.GaussianRandomWalk("h", sigma=step, init_dist=first, shape=step_count)
    pm.StudentT("y", nu=pm.Exponential("nu", 0.1), sigma=pt.exp(volatility), observed=y)


def build_item_response(rng):
    ability, difficulty = rng.normal(size=(200, 1)), rng.normal(size=15)
    y = rng.random((200, 15)) < special.expit(rng.lognormal(0, 0.3, 15) * (ability - difficulty))
    a, b = pm.LogNormal("a", 0, 0.5, shape=15), pm.Normal("b", 0, 2, shape=15)
    pm.Bernoulli("y", logit_p=a * (pm.Normal("theta", shape=200)[:, None] - b), observed=y)


def build_poststratification(rng):
    true, eta = 0, pm.Normal("a", 0, 1.5)
    for name, count in {"state": 50, "age": 5, "education": 5, "ethnicity": 4}.items():
        level = rng.integers(count, size=2_000)
        true, eta = true + rng.normal(0, 0.4, count)[level], eta + build_effects(name, count)[level]
    pm.Bernoulli("y", logit_p=eta, observed=rng.random(2_000) < special.expit(true))


def build_media_mix(rng):
    spend = rng.gamma(2, 0.25, (157, 5))
    lagged = np.stack([spend[7 - lag : 157 - lag] for lag in range(8)])

    def compute_response(decay, saturation, effect, tanh):
        weights = decay ** np.arange(8)[:, None]
        adstock = (lagged * (weights / weights.sum(axis=0))[:, None]).sum(axis=0)
        return (tanh(saturation * adstock / 2) * effect).sum(axis=1)

    true = compute_response(rng.beta(2, 3, 5), 3, np.array([2, 1.5, 1, 0.2, 0.05]), np.tanh)
    decay, saturation = pm.Beta("decay", 1, 3, shape=5), pm.Gamma("saturation", 3, 1, shape=5)
    response = compute_response(decay, saturation, pm.HalfNormal("effect", 2, shape=5), pt.tanh)
    mean = pm.Normal("base", 0, 3) + response
    pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=rng.normal(1 + true, 0.3))


def build_horseshoe(rng):
    x = rng.normal(size=(100, 25))
    y = rng.normal(x[:, :3] @ [2, -1.5, 1])
    sigma, local = pm.HalfNormal("sigma", 2), pm.HalfStudentT("local", 5, shape=25)
    tau, slab = pm.HalfStudentT("tau", 2, 0.02 * sigma), pm.InverseGamma("slab", 2, 8)
    scales = tau * local * pt.sqrt(slab / (slab + (tau * local) ** 2))
    mean = pm.Normal("a") + x @ (scales * pm.Normal("z", shape=25))
    pm.Normal("y", mean, sigma, observed=y)


def build_nested_levels(rng):
    true, mean = 0, pm.Normal("a", 0, 5)
    for name, count in {"region": 8, "school": 40, "class": 300}.items():
        level = np.arange(1_800) * count // 1_800
        true = true + rng.normal(0, 0.5, count)[level]
        mean = mean + build_effects(name, count)[level]
    pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=rng.normal(true))


def build_crossed_factors(rng):
    row, column = rng.integers([[130], [110]], size=(2, 2_000))
    y = rng.normal(rng.normal(0, 0.7, 130)[row] + rng.normal(0, 0.4, 110)[column])
    mean = build_effects("row", 130)[row] + build_effects("column", 110)[column]
    pm.Normal("y", pm.Normal("a", 0, 5) + mean, pm.HalfNormal("sigma"), observed=y)


def build_car_field(rng):
    adjacency = build_lattice_adjacency(13)
    y = rng.poisson(15 * np.exp(0.6 * draw_spatial_field(rng, adjacency)))
    tau, alpha = pm.Gamma("tau", 2, 1), pm.Beta("alpha", 4, 1)
    field = pm.CAR("phi", np.zeros(169), adjacency, alpha, tau)
    pm.Poisson("y", 15 * pt.exp(pm.Normal("a") + field), observed=y)


GALLERY = {
    "varying intercepts with a group predictor": build_varying_intercepts,
    "LKJ intercepts and slopes": build_correlated_slopes,
    "ordered logit with a monotonic effect": build_monotonic_ordered_logit,
    "zero-inflated negative binomial": build_zero_inflated,
    "hurdle gamma": build_hurdle_gamma,
    "censored Weibull": build_censored_weibull,
    "mixture of three normals": build_normal_mixture,
    "observed AR(1)": build_autoregression,
    "softmax regression": build_softmax,
    "Dirichlet-multinomial": build_dirichlet_multinomial,
    "B-spline regression": build_spline,
    "HSGP regression": build_hsgp,
    "Bradley-Terry": build_bradley_terry,
    "measurement error": build_measurement_error,
    "imputed predictor": build_imputed_predictor,
    "Poisson random walk": build_poisson_walk,
    "attack and defence": build_attack_and_defence,
    "pharmacokinetics": build_pharmacokinetics,
    "BYM2 disease map": build_bym2,
    "stochastic volatility": build_stochastic_volatility,
    "two-parameter item response": build_item_response,
    "MRP, four crossed factors": build_poststratification,
    "media mix": build_media_mix,
    "regularised horseshoe": build_horseshoe,
}
LARGE = {
    "Poisson walk, 1,000 steps": partial(build_poisson_walk, step_count=1_000),
    "Poisson walk, 5,000 steps": partial(build_poisson_walk, step_count=5_000),
    "three nested levels": build_nested_levels,
    "crossed, 130 by 110": build_crossed_factors,
    "CAR field": build_car_field,
    "BYM2, 144 areas": partial(build_bym2, side=12),
}
