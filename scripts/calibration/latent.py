"""Latent Gaussian models with 100 to 5,000 parameters, and oracles for them that use no PyMC.

Each builder returns an `Oracle`. The data are `pm.Data`, so that one compiled gradient serves all
data sets of one size.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

import exactbayes
from benchmarks.gallery import build_lattice_adjacency
from calibration.references import SHAPE, tabulate_normal_mixtures

DRAW_COUNT = int(np.prod(SHAPE))
CELL_COUNT = 48  # along each scale
COMPARED_ELEMENT_COUNT = 100  # of a field, evenly spaced
HALF_NORMAL = stats.halfnorm()


@dataclass(frozen=True)
class Oracle:
    model: pm.Model
    draws: dict
    cdfs: dict
    log_evidence: float | None


def integrate_scales(log_density, size, rng):
    """Return the axes' upper edges, the cells' masses, the log integral, and draws of the scales.

    The grid is uniform in the scales themselves, and is narrowed to the mass three times.
    """
    bounds = np.tile([0.0, 6.0], (size, 1))
    for _ in range(4):
        edges = np.linspace(*bounds.T, CELL_COUNT + 1).T
        centres, widths = (edges[:, 1:] + edges[:, :-1]) / 2, edges[:, 1] - edges[:, 0]
        logs = log_density(*(x.ravel() for x in np.meshgrid(*centres, indexing="ij")))
        cells = np.argwhere(logs.reshape((CELL_COUNT,) * size) > logs.max() - 14)
        lower, upper = (cells.min(axis=0) - 1).clip(0), (cells.max(axis=0) + 2).clip(0, CELL_COUNT)
        bounds = np.take_along_axis(edges, np.column_stack([lower, upper]), axis=1)
    mass = special.softmax(logs).reshape((CELL_COUNT,) * size)
    chosen = np.unravel_index(rng.choice(mass.size, DRAW_COUNT, p=mass.ravel()), mass.shape)
    draws = [edges[k, cell] + widths[k] * rng.random(DRAW_COUNT) for k, cell in enumerate(chosen)]
    marginals = (np.moveaxis(mass, k, 0).reshape(CELL_COUNT, -1).sum(axis=1) for k in range(size))
    cdfs = [(x[1:], p.cumsum()) for x, p in zip(edges, marginals, strict=True)]
    return cdfs, special.logsumexp(logs) + np.log(widths).sum(), draws, (centres, mass)


def flatten_grid(centres, mass):
    return [x.ravel() for x in np.meshgrid(*centres, indexing="ij")], mass.ravel()


def tabulate_field(name, mass, means, sds):
    indices = np.linspace(0, means.shape[1] - 1, COMPARED_ELEMENT_COUNT).astype(int)
    names = [f"{name}[{k}]" for k in indices]
    return tabulate_normal_mixtures(names, mass, means[:, indices], sds[:, indices])


def split_into_chains(**draws):
    return {name: x.reshape(*SHAPE, *x.shape[1:]) for name, x in draws.items()}


def run_kalman_filter(y, step, noise, keep=True):
    """Return the log likelihood, and the filtered means and variances, for arrays of scales."""
    mean, variance, log_likelihood, states = 0 * step, 1 + 0 * step, 0, []
    for value in y:
        total = variance + noise**2
        log_likelihood -= ((value - mean) ** 2 / total + np.log(2 * np.pi * total)) / 2
        mean, variance = mean + variance / total * (value - mean), variance * noise**2 / total
        states += [(mean, variance)] * keep
        variance = variance + step**2
    return log_likelihood, states


def smooth_backward(states, step, rng=None):
    """Return smoothed means and variances; with `rng`, joint draws and zeros."""
    mean, variance, results = 0, 0, []
    for index, (filtered, uncertainty) in enumerate(reversed(states)):
        gain = uncertainty / (uncertainty + step**2) * bool(index)
        mean = filtered + gain * (mean - filtered)
        variance = (1 - gain) * uncertainty + gain**2 * variance
        if rng:
            mean, variance = rng.normal(mean, np.sqrt(variance)), 0 * variance
        results.append((mean, variance))
    return np.transpose(results[::-1], (1, 2, 0))


def build_local_level(rng, size):
    y = rng.normal(rng.normal(0, rng.uniform(0.1, 0.6), size).cumsum(), 0.7)
    with pm.Model() as model:
        step, noise, first = pm.HalfNormal("step"), pm.HalfNormal("noise"), pm.Normal.dist()
        level = pm.GaussianRandomWalk("x", sigma=step, init_dist=first, shape=size)
        pm.Normal("y", level, noise, observed=pm.Data("values", y))

    def log_density(*scales):
        return run_kalman_filter(y, *scales, False)[0] + HALF_NORMAL.logpdf(scales).sum(axis=0)

    cdfs, log_evidence, (step, noise), grid = integrate_scales(log_density, 2, rng)
    scales, mass = flatten_grid(*grid)
    means, variances = smooth_backward(run_kalman_filter(y, *scales)[1], scales[0])
    x = smooth_backward(run_kalman_filter(y, step, noise)[1], step, rng)[0]
    known = tabulate_field("x", mass, means, np.sqrt(variances))
    draws = split_into_chains(step=step, noise=noise, x=x)
    return Oracle(model, draws, known | {"step": cdfs[0], "noise": cdfs[1]}, log_evidence)


def build_hidden_markov(rng, size, is_volatility):
    """Poisson counts on a non-centred random walk, or stochastic volatility on a centred AR(1)."""
    rho, prior = (
        0.95 if is_volatility else 1,
        stats.lognorm(0.3, scale=0.25 if is_volatility else 0.1),
    )
    true = np.zeros(size)
    for index, shock in enumerate(rng.normal(0, prior.rvs(random_state=rng), size - 1), 1):
        true[index] = np.clip(rho * true[index - 1] + shock, -2, 2)
    y = rng.normal(0, np.exp(true / 2)) if is_volatility else rng.poisson(5 * np.exp(true))

    def compute_log_likelihoods(x):
        if is_volatility:
            return -(y**2 * np.exp(-x) + x + np.log(2 * np.pi)) / 2
        return y * (x + np.log(5)) - 5 * np.exp(x) - special.gammaln(y + 1)

    with pm.Model() as model:
        step, data = pm.LogNormal("step", np.log(prior.median()), 0.3), pm.Data("values", y)
        if is_volatility:
            x = pm.AR("x", [rho], step, init_dist=pm.Normal.dist(), ar_order=1, shape=size)
            pm.Normal("y", 0, pt.exp(x / 2), observed=data)
        else:
            z = pm.Normal("z", shape=size)
            x = pm.Deterministic("x", pt.concatenate([z[:1], step * z[1:]]).cumsum())
            pm.Poisson("y", 5 * pt.exp(x), observed=data)

    states, width = np.linspace(-4.5, 4.5, 301, retstep=True)
    likelihoods = np.exp(compute_log_likelihoods(states[:, None])).T
    steps = prior.ppf(special.ndtr(np.linspace(-4, 4, 97)))
    edges = np.sqrt(steps[1:] * steps[:-1])
    forward = np.empty((size, len(steps), len(states)))
    transitions = width * stats.norm.pdf(states, rho * states[:, None], steps[:, None, None])
    predicted, logs = width * stats.norm.pdf(states), np.log(np.diff([0, *prior.cdf(edges), 1]))
    for index in range(size):
        joint = predicted * likelihoods[index] + np.zeros((len(steps), 1))
        logs, forward[index] = logs + np.log(joint.sum(axis=1)), joint / joint.sum(axis=1)[:, None]
        predicted = (forward[index][:, None] @ transitions)[:, 0]
    mass = special.softmax(logs)
    known = {"step": (edges, mass.cumsum()[:-1])}
    cells = rng.choice(len(steps), DRAW_COUNT, p=mass)
    backward, indices = np.ones_like(forward[0]), np.empty((DRAW_COUNT, size), int)
    for index in reversed(range(size)):
        smoothed = forward[index] * backward
        cdf = (mass @ (smoothed / smoothed.sum(axis=1)[:, None])).cumsum()
        known[f"x[{index}]"] = states + width / 2, cdf
        backward = (transitions @ (backward * likelihoods[index])[..., None])[..., 0]
        backward /= backward.max(axis=1)[:, None]
        weights = forward[index, cells]
        if index + 1 < size:
            weights = weights * transitions[cells, :, indices[:, index + 1]]
        cumulative = weights.cumsum(axis=1)
        indices[:, index] = (cumulative < rng.random((DRAW_COUNT, 1)) * cumulative[:, -1:]).sum(1)
    step = steps[cells] * (steps[1] / steps[0]) ** rng.uniform(-0.5, 0.5, DRAW_COUNT)
    x = remove_lattice(states[indices], step[:, None], rho, compute_log_likelihoods, rng)
    draws = {"step": step, "x": x}
    if not is_volatility:
        draws["z"] = np.column_stack([x[:, 0], np.diff(x) / step[:, None]])
    return Oracle(model, split_into_chains(**draws), known, special.logsumexp(logs))


def remove_lattice(x, step, rho, compute_log_likelihoods, rng):
    """Metropolis sweeps from the conditional prior take exact draws off the grid of states."""
    indices = np.arange(x.shape[1])
    precisions = np.where(indices > 0, step**-2, 1) + (indices < indices[-1]) * (rho / step) ** 2
    for sweep in range(12):
        padded = np.pad(x, ((0, 0), (1, 1)))
        means = rho * (padded[:, :-2] + padded[:, 2:]) / step**2 / precisions
        trial = rng.normal(means, precisions**-0.5)
        gains = compute_log_likelihoods(trial) - compute_log_likelihoods(x)
        x = np.where(
            (indices % 2 == sweep % 2) & (gains > -rng.exponential(size=x.shape)), trial, x
        )
    return x


def build_spatial_field(rng, side):
    """A CAR field with normal noise, which the precision's eigenvectors make independent."""
    adjacency = build_lattice_adjacency(side).astype(float)
    eigenvalues, axes = np.linalg.eigh(np.diag(adjacency.sum(axis=1)) - 0.95 * adjacency)
    y = rng.normal(axes @ rng.normal(0, rng.uniform(0.8, 2) * eigenvalues**-0.5), 0.6)
    with pm.Model() as model:
        scale, noise = pm.HalfNormal("scale"), pm.LogNormal("noise", -0.5, 0.3)
        x = pm.CAR("x", np.zeros(side**2), adjacency, 0.95, scale**-2)
        pm.Normal("y", x, noise, observed=pm.Data("values", y))

    def condition(scale, noise):
        prior = scale[:, None] ** 2 / eigenvalues
        total = prior + noise[:, None] ** 2
        logs = stats.norm.logpdf(y @ axes, 0, np.sqrt(total)).sum(axis=1)
        logs += HALF_NORMAL.logpdf(scale) + stats.lognorm.logpdf(noise, 0.3, scale=np.exp(-0.5))
        return logs, y @ axes * prior / total, prior * noise[:, None] ** 2 / total

    cdfs, _, (scale, noise), grid = integrate_scales(lambda *x: condition(*x)[0], 2, rng)
    scales, mass = flatten_grid(*grid)
    _, means, variances = condition(*scales)
    known = tabulate_field("x", mass, means @ axes.T, np.sqrt(variances @ axes.T**2))
    _, means, variances = condition(scale, noise)
    x = rng.normal(means, np.sqrt(variances)) @ axes.T
    draws = split_into_chains(scale=scale, noise=noise, x=x)
    return Oracle(model, draws, known | {"scale": cdfs[0], "noise": cdfs[1]}, None)


def build_crossed_factors(rng, sizes=(60, 50)):
    """Zero-sum effects in a full table. Each factor's means are sufficient for it."""
    first, second = (rng.normal(0, rng.uniform(0.1, 0.6), size) for size in sizes)
    y = rng.normal(first[:, None] + second, 2)
    with pm.Model() as model:
        rows, columns = (
            pm.ZeroSumNormal(name, pm.HalfNormal(f"sd_{name}"), shape=size)
            for name, size in zip("xw", sizes, strict=True)
        )
        pm.Normal("y", rows[:, None] + columns, 2, observed=pm.Data("values", y))
    draws, known, log_evidence = {}, {}, stats.norm.logpdf(y, 0, 2).sum()
    for name, table in ("x", y), ("w", y.T):
        means, noise, size = table.mean(axis=1) - y.mean(), 4 / table.shape[1], len(table)

        def log_density(sd, means=means, noise=noise):
            total = sd**2 + noise
            gain = means @ means * (1 / noise - 1 / total) - (len(means) - 1) * np.log(
                total / noise
            )
            return gain / 2 + HALF_NORMAL.logpdf(sd)

        (cdf,), log_ratio, (sd,), ((sds,), mass) = integrate_scales(log_density, 1, rng)
        kept = (sds**2 / (sds**2 + noise))[:, None]
        spreads = np.sqrt(kept * noise * (1 - 1 / size)) + 0 * means
        known |= tabulate_field(name, mass, kept * means, spreads) | {f"sd_{name}": cdf}
        kept = (sd**2 / (sd**2 + noise))[:, None]
        effects = rng.normal(kept * means, np.sqrt(kept * noise))
        draws |= {name: effects - effects.mean(axis=1)[:, None], f"sd_{name}": sd}
        log_evidence += log_ratio
    return Oracle(model, split_into_chains(**draws), known, log_evidence)


def build_horseshoe(rng, size=12):
    """Normal means under a non-centred horseshoe, which are independent given the global scale."""
    y = rng.normal(rng.normal(0, 4, size) * (rng.random(size) < 0.3))
    with pm.Model() as model:
        tau, local = pm.HalfNormal("tau"), pm.HalfStudentT("local", nu=3, sigma=1, shape=size)
        pm.Normal("y", tau * local * pm.Normal("z", shape=size), 1, observed=pm.Data("values", y))
    locals_ = stats.t.ppf(0.5 + np.arange(0.5, 2_000) / 4_000, 3)

    def compute_likelihoods(tau):
        sds = np.hypot(1, tau[:, None] * locals_)
        return np.array([stats.norm.pdf(value, 0, sds) for value in y])

    def log_density(tau):
        return np.log(compute_likelihoods(tau).mean(axis=2)).sum(axis=0) + HALF_NORMAL.logpdf(tau)

    (cdf,), log_evidence, (tau,), ((taus,), _) = integrate_scales(log_density, 1, rng)
    cdfs = compute_likelihoods(taus).cumsum(axis=2)[:, np.abs(tau[:, None] - taus).argmin(axis=1)]
    cells = (cdfs < rng.random((size, DRAW_COUNT, 1)) * cdfs[..., -1:]).sum(axis=2).T
    local = stats.t.ppf(0.5 + (cells + rng.random(cells.shape)) / 4_000, 3)
    scales = tau[:, None] * local
    z = rng.normal(y * scales / (1 + scales**2), (1 + scales**2) ** -0.5)
    return Oracle(model, split_into_chains(tau=tau, local=local, z=z), {"tau": cdf}, log_evidence)


def run_check(build, seed, distort=None, method="auto"):
    rng = np.random.default_rng(seed)
    oracle = build(rng)
    draws = oracle.draws | distort(oracle) if distort else oracle.draws
    result = exactbayes.check(oracle.model, draws, method=method)
    flags = {"disagree": result.verdict == "disagree", "agree": result.verdict == "agree"}
    if not (exact := result.exact).doubts:
        errors = (np.abs(exact.marginal(n).cdf(x) - p).max() for n, (x, p) in oracle.cdfs.items())
        flags["error covered"] = max(errors) <= exact.cdf_error
        if oracle.log_evidence is not None:
            error = abs(exact.log_evidence - oracle.log_evidence)
            flags["evidence covered"] = error <= exact.evidence_error
    return flags


def draw_local_level(rng):
    return build_local_level(rng, int(rng.choice([100, 300, 1_000], p=[0.5, 0.35, 0.15])))


def draw_hidden_markov(rng, is_volatility):
    return build_hidden_markov(rng, int(rng.choice([100, 300], p=[0.7, 0.3])), is_volatility)


def draw_spatial_field(rng):
    return build_spatial_field(rng, int(rng.choice([10, 14])))


def shift_scale(oracle):
    return {"sd_x": oracle.draws["sd_x"] + 0.3 * oracle.draws["sd_x"].std()}


def narrow_field(oracle):
    x = oracle.draws["x"]
    return {"x": x - 0.05 * (x - x.mean(axis=(0, 1)))}


def fit_mean_field(oracle):
    fit = pm.fit(20_000, model=oracle.model, random_seed=0, progressbar=False)
    draws = fit.sample(DRAW_COUNT, random_seed=0)["posterior"]
    return split_into_chains(**{name: draws[name].values[0] for name in oracle.draws})


LATENT = {
    "local level, 100 to 1,000 steps": partial(run_check, draw_local_level),
    "Poisson walk, 100 or 300 steps": partial(
        run_check, partial(draw_hidden_markov, is_volatility=False)
    ),
    "stochastic volatility, 100 or 300 steps": partial(
        run_check, partial(draw_hidden_markov, is_volatility=True)
    ),
    "CAR field, 100 or 196 areas": partial(run_check, draw_spatial_field),
    "crossed factors, 60 by 50": partial(run_check, build_crossed_factors),
}
LONG_SERIES = {
    "local level, 5,000 steps": partial(run_check, partial(build_local_level, size=5_000))
}
ANNEALED = {
    "Poisson walk, 40 steps": partial(
        run_check, partial(build_hidden_markov, size=40, is_volatility=False), method="annealed"
    ),
    "horseshoe, 12 means": partial(run_check, build_horseshoe, method="annealed"),
}
LATENT_FAULTS = {
    "a group-level sd shifted by 0.3 sd": partial(
        run_check, build_crossed_factors, distort=shift_scale
    ),
    "a field 5% too narrow": partial(run_check, draw_spatial_field, distort=narrow_field),
    "mean-field ADVI": partial(
        run_check, partial(build_local_level, size=100), distort=fit_mean_field
    ),
}
