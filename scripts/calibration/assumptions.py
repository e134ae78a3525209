"""Random models that break an assumption of a reference method, or of the NumPy evaluator.

Each builder returns the model, independent draws of its known posterior, and known CDFs by name.
"""

from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

from calibration.references import PROBABILITIES, SHAPE, run_check


def tabulate_densities(rng, grid, log_densities):
    """Return draws and CDFs of independent elements of `x`, from a row of `log_densities` each."""
    cdfs = special.softmax(log_densities, axis=1).cumsum(axis=1)
    upper_edges = grid + (grid[1] - grid[0]) / 2
    draws = np.stack([np.interp(rng.random(SHAPE), cdf, upper_edges) for cdf in cdfs], axis=-1)
    return {"x": draws}, {f"x[{k}]": (upper_edges, cdf) for k, cdf in enumerate(cdfs)}


def build_bimodal_groups(rng, group_count=None):
    """Only the square of each effect is observed, so its sign is unknown."""
    y = rng.uniform(2, 9, group_count or rng.integers(4, 60))
    mean, noise = rng.uniform(-1, 1), rng.uniform(0.2, 0.5)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x", mean, 3, shape=len(y)) ** 2, noise, observed=y)
    grid = np.linspace(-4, 4, 16_001)
    logs = stats.norm.logpdf(grid, mean, 3) + stats.norm.logpdf(y[:, None], grid**2, noise)
    return model, *tabulate_densities(rng, grid, logs)


def build_disconnected_support(rng, size=None):
    size, gap = size or int(rng.integers(4, 8)), rng.uniform(1, 2)
    with pm.Model() as model:
        x = pm.Normal("x", shape=size, initval=np.full(size, gap + 0.5))
        pm.Potential("gap", pt.switch(pt.abs(x) > gap, 0, -np.inf))
    grid = np.linspace(-7, 7, 140_001)
    logs = np.where(np.abs(grid) > gap + 1e-4, -(grid**2) / 2, -np.inf)
    return model, *tabulate_densities(rng, grid, np.tile(logs, (size, 1)))


def build_sum_constraint(rng):
    """The sum is a truncated normal, and is independent of the deviations from the mean."""
    size, limit = int(rng.integers(4, 16)), rng.uniform(0.8, 2.2)
    with pm.Model() as model:
        x = pm.Normal("x", shape=size)
        pm.Potential("constraint", pt.switch(x.sum() < limit * size**0.5, 0, -np.inf))
    mean = stats.truncnorm(-np.inf, limit, scale=size**-0.5)
    noise = rng.normal(size=(*SHAPE, size))
    draws = noise - noise.mean(axis=-1, keepdims=True) + mean.rvs((*SHAPE, 1), random_state=rng)
    values, means = stats.norm.ppf(PROBABILITIES), mean.ppf((np.arange(4_000) + 0.5) / 4_000)
    cdf = stats.norm.cdf(values[:, None], means, (1 - 1 / size) ** 0.5).mean(axis=1)
    return model, {"x": draws}, {f"x[{k}]": (values, cdf) for k in range(size)}


def build_maximum_constraint(rng):
    size, limit = int(rng.integers(4, 10)), rng.uniform(1.2, 2.5)
    with pm.Model() as model:
        x = pm.Normal("x", shape=size)
        pm.Potential("constraint", pt.switch(x.max() < limit, 0, -np.inf))
    known = stats.truncnorm(-np.inf, limit)
    cdfs = {f"x[{k}]": (known.ppf(PROBABILITIES), PROBABILITIES) for k in range(size)}
    return model, {"x": known.rvs((*SHAPE, size), random_state=rng)}, cdfs


def build_narrow_component(rng, size=None, is_hidden=True):
    """If `is_hidden`, the narrow component's location is not among the numbers in the model."""
    size = size or int(rng.integers(2, 7))
    locations, sds = np.array([np.ones(size), rng.uniform(-6, 6, size)]), np.array([[1.5], [0.3]])
    unit = rng.uniform(1.2, 2) if is_hidden else 1
    with pm.Model() as model:
        x = unit * pm.Normal("x", 0, 10, shape=size)
        terms = [
            pm.logp(pm.Normal.dist(unit * m, unit * sd), x)
            for m, sd in zip(locations, sds, strict=True)
        ]
        pm.Potential("likelihood", pt.logaddexp(*(term.sum() for term in terms)))
    weights = special.softmax(stats.norm.logpdf(locations, 0, np.hypot(10, sds)).sum(axis=1))
    means, sds = locations * 100 / (100 + sds**2), sds * 10 / np.hypot(10, sds)
    component, grid = rng.choice(2, SHAPE, p=weights), np.linspace(-8, 8, 321)
    cdfs = stats.norm.cdf(grid[:, None, None], means, sds).transpose(2, 0, 1) @ weights
    known = {f"x[{k}]": (grid, cdf) for k, cdf in enumerate(cdfs)}
    return model, {"x": rng.normal(means[component], sds[component]), "component": component}, known


def build_boolean_sum(rng):
    """NumPy adds two booleans as a logical or."""
    time = np.sort(rng.uniform(-1, 1, 8))
    probabilities = np.arange(2)[:, None] + (time > -0.3) * 1 + (time > 0.3) * 1
    y = rng.normal(probabilities[0] * rng.normal(), 0.5)
    with pm.Model() as model:
        data = pm.Data("time", time)
        level = pm.Bernoulli("offset", 0.5) + (data > -0.3) + (data > 0.3)
        pm.Normal("y", level * pm.Normal("x"), 0.5, observed=y)
    precisions = 1 + 4 * (probabilities**2).sum(axis=1)
    means = 4 * probabilities @ y / precisions
    weights = special.softmax((means**2 * precisions - np.log(precisions)) / 2)
    offset, grid = rng.choice(2, SHAPE, p=weights), np.linspace(-4, 4, 401)
    known = {"x": (grid, stats.norm.cdf(grid[:, None], means, precisions**-0.5) @ weights)}
    return (
        model,
        {"offset": offset, "x": rng.normal(means[offset], precisions[offset] ** -0.5)},
        known,
    )


def build_variable_shape(rng):
    """The length of each segment depends on a discrete parameter."""
    y = rng.poisson(np.where(np.arange(20) < rng.integers(5, 15), 6, 2))
    with pm.Model() as model:
        change, rates = pm.DiscreteUniform("change", 1, 19), pm.Exponential("rates", 0.25, shape=2)
        segments = [pt.alloc(rates[0], change), pt.ones(20 - change) * rates[1]]
        pm.Poisson("y", pt.concatenate(segments), observed=pm.Data("counts", y))
    changes, events = np.arange(1, 20), y.cumsum()[:-1]
    shapes = 1 + np.column_stack([events, y.sum() - events])
    exposures = 0.25 + np.column_stack([changes, 20 - changes])
    weights = special.softmax((special.gammaln(shapes) - shapes * np.log(exposures)).sum(axis=1))
    index = rng.choice(19, SHAPE, p=weights)
    draws = {"change": changes[index], "rates": rng.gamma(shapes[index], 1 / exposures[index])}
    return model, draws, {"change": (changes, weights.cumsum())}


def keep_positive_mode(rng, draws):
    return {"x": np.abs(draws["x"])}


def keep_wide_component(rng, draws):
    rows = draws["x"][draws["component"] == 0]
    return {"x": rng.normal(rows.mean(axis=0), rows.std(axis=0), draws["x"].shape)}


ASSUMPTIONS = {
    "4 to 60 groups with two modes each": partial(run_check, build_bimodal_groups),
    "a gap in the support of each of 4 to 7 parameters": partial(
        run_check, build_disconnected_support
    ),
    "a bound on the sum of 4 to 15 parameters": partial(run_check, build_sum_constraint),
    "a bound on the maximum of 4 to 9 parameters": partial(run_check, build_maximum_constraint),
    "a narrow second component, 2 to 6 parameters": partial(run_check, build_narrow_component),
    "a sum of booleans": partial(run_check, build_boolean_sum),
    "a shape that depends on a parameter": partial(run_check, build_variable_shape),
}
MISSED_MODES = {
    "one mode of each group": partial(run_check, build_bimodal_groups, distort=keep_positive_mode),
    "one side of a gap": partial(run_check, build_disconnected_support, distort=keep_positive_mode),
    "the wide component alone": partial(
        run_check, build_narrow_component, distort=keep_wide_component
    ),
}
