"""Runs in which the model and the sampler are right. Each takes a seed and returns a result."""

from functools import cache, partial

import numpy as np

import exactbayes
from exactbayes.common.catalogue import PROBLEMS


@cache
def run_worked_example(name, *data, **options):
    return getattr(exactbayes, name)(*data, **options, exact_only=True).problem


def build_example_case(*name_and_data, seed, **options):
    """The exact posterior does not depend on the seed, so it is computed once."""
    return exactbayes.run(run_worked_example(*name_and_data, **options), seed=seed)


EXAMPLES = {
    **{name: partial(build_example_case, name) for name in PROBLEMS},
    "paintball, integer grid": partial(build_example_case, "paintball", integer=True),
    "paintball, measured hits": partial(build_example_case, "paintball", (15.5, 16.2, 18, 21.75)),
}


def draw_log_uniform(rng, lower, upper):
    return float(np.exp(rng.uniform(np.log(lower), np.log(upper))))


def simulate_accidents(seed):
    rng = np.random.default_rng(seed)
    shape, rate = draw_log_uniform(rng, 0.1, 100), draw_log_uniform(rng, 0.01, 100)
    exposures = rng.lognormal(size=int(draw_log_uniform(rng, 1, 100_000))) * draw_log_uniform(
        rng, 0.001, 10
    )
    counts = rng.poisson(rng.gamma(shape, 1 / rate) * exposures)
    return exactbayes.accidents(counts, exposures, prior_shape=shape, prior_rate=rate, seed=seed)


def simulate_paintball(seed):
    rng = np.random.default_rng(seed)
    wall, depth = (round(draw_log_uniform(rng, 10, 150)) for _ in range(2))
    alpha, beta = rng.uniform(0, wall), draw_log_uniform(rng, 1, depth)
    count, variant = (
        int(draw_log_uniform(rng, 1, 100_000)),
        rng.choice(["marks", "integer", "segment"]),
    )
    if variant == "segment":
        angles = rng.uniform(*np.arctan2([-alpha, wall - alpha], beta), count)
        hits = alpha + beta * np.tan(angles)
    else:
        dwell = 1 / (beta**2 + (np.arange(wall + 1) - alpha) ** 2)
        hits = rng.choice(wall + 1, count, p=dwell / dwell.sum())
    return exactbayes.paintball(
        hits, wall=wall, depth=depth, integer=variant == "integer", seed=seed
    )


def simulate_sites(seed):
    rng = np.random.default_rng(seed)
    shape, count = draw_log_uniform(rng, 0.1, 100), int(draw_log_uniform(rng, 2, 100_000))
    exposures = rng.lognormal(size=count)
    rates = rng.gamma(shape, draw_log_uniform(rng, 0.05, 1000) / shape, count)
    return exactbayes.sites(rng.poisson(rates * exposures), exposures, seed=seed)


def simulate_lighthouse(seed):
    rng = np.random.default_rng(seed)
    flashes = rng.standard_cauchy(int(draw_log_uniform(rng, 1, 100_000)))
    return exactbayes.lighthouse(
        rng.normal(0, 3) + draw_log_uniform(rng, 0.05, 20) * flashes, seed=seed
    )


def simulate_changepoint(seed):
    rng = np.random.default_rng(seed)
    count, before = int(draw_log_uniform(rng, 2, 300)), draw_log_uniform(rng, 0.1, 100)
    rates = np.where(np.arange(count) < rng.integers(1, count), before, before * rng.lognormal())
    return exactbayes.changepoint(rng.poisson(rates), seed=seed)


def simulate_schools(seed):
    rng = np.random.default_rng(seed)
    errors = draw_log_uniform(rng, 0.5, 20) * rng.lognormal(
        0, rng.choice([0.4, 1.5]), rng.choice([2, 3, 8, 20])
    )
    thetas = rng.normal(rng.normal(0, 5), draw_log_uniform(rng, 0.3, 15), len(errors))
    return exactbayes.schools(rng.normal(thetas, errors), errors, seed=seed)


def draw_counts(rng, fewest, upper_bound):
    """Exposures, and the events that one rate would give them."""
    exposures = rng.lognormal(
        0, 0.3, int(draw_log_uniform(rng, fewest, upper_bound))
    ) * draw_log_uniform(rng, 0.01, 100)
    return exposures, exposures / exposures.mean() * draw_log_uniform(rng, 0.5, 500)


def simulate_overdispersed(seed):
    rng = np.random.default_rng(seed)
    (exposures, means), excess = draw_counts(rng, 3, 200), draw_log_uniform(rng, 0.01, 20)
    return exactbayes.overdispersed(
        rng.poisson(rng.gamma(means / excess, excess)), exposures, seed=seed
    )


def simulate_trend(seed):
    rng = np.random.default_rng(seed)
    exposures, means = draw_counts(rng, 3, 500)
    return exactbayes.trend(
        rng.poisson(means * np.exp(rng.normal() * np.linspace(-1, 1, len(means)))),
        exposures,
        seed=seed,
    )


def simulate_beforeafter(seed):
    rng = np.random.default_rng(seed)
    exposures, means = draw_counts(rng, 2, 200)
    at = rng.integers(1, len(means))
    counts = rng.poisson(means * np.where(np.arange(len(means)) < at, 1, rng.lognormal(0, 0.5)))
    comparison = rng.poisson(2 * means) if rng.random() < 0.3 else None
    return exactbayes.beforeafter(counts, exposures, at=at + 1, comparison=comparison, seed=seed)


def simulate_proportions(seed):
    rng = np.random.default_rng(seed)
    trials = [int(draw_log_uniform(rng, 1, 1e6)) for _ in range(rng.choice([1, 2, 2, 5]))]
    return exactbayes.proportions(
        successes=rng.binomial(trials, rng.beta(0.5, 0.5)), trials=trials, seed=seed
    )


def simulate_measurements(seed):
    rng = np.random.default_rng(seed)
    values = rng.standard_t(5, int(draw_log_uniform(rng, 3, 100_000))) + rng.normal(0, 100)
    return exactbayes.measurements(
        values * draw_log_uniform(rng, 1e-4, 1e4), nu=rng.choice([None, 4]), seed=seed
    )


def draw_table(rng, upper_bound):
    count = rng.choice([1, 3, upper_bound])
    x = rng.normal(size=(count + int(draw_log_uniform(rng, 4, 10_000)), count)) @ rng.normal(
        size=(count, count)
    )
    y = x @ (rng.normal(size=count) * rng.choice([0, 0.1, 1], count)) + rng.normal(size=len(x))
    return {
        "y": y,
        **{
            f"x{k}": (c + rng.normal(0, 50)) * draw_log_uniform(rng, 1e-3, 1e3)
            for k, c in enumerate(x.T)
        },
    }


def simulate_regression(seed):
    return exactbayes.regression(draw_table(np.random.default_rng(seed), 12), seed=seed)


def simulate_selection(seed):
    return exactbayes.selection(draw_table(np.random.default_rng(seed), 6), seed=seed)


def simulate_bioassay(seed):
    rng = np.random.default_rng(seed)
    doses = rng.normal(size=rng.integers(3, 12))
    trials = np.full(len(doses), int(draw_log_uniform(rng, 2, 500)))
    successes = rng.binomial(
        trials, 1 / (1 + np.exp(rng.normal() - draw_log_uniform(rng, 0.3, 5) * doses))
    )
    doses = (doses + rng.normal(0, 3)) * draw_log_uniform(rng, 0.01, 100)
    return exactbayes.bioassay(dose=doses, successes=successes, trials=trials, seed=seed)


def simulate_rats(seed):
    rng = np.random.default_rng(seed)
    trials = 5 + rng.poisson(draw_log_uniform(rng, 5, 500), rng.choice([4, 12, 30]))
    mean, size = rng.uniform(0.1, 0.9), draw_log_uniform(rng, 2, 1000)
    probabilities = rng.beta(mean * size, (1 - mean) * size, len(trials))
    return exactbayes.rats(successes=rng.binomial(trials, probabilities), trials=trials, seed=seed)


def simulate_mixture(seed):
    rng = np.random.default_rng(seed)
    upper = rng.random(int(draw_log_uniform(rng, 30, 400))) < rng.uniform(0.2, 0.8)
    values = rng.normal(upper * rng.uniform(2, 8)) + rng.normal(0, 10)
    return exactbayes.mixture(values * draw_log_uniform(rng, 0.01, 100), seed=seed)


def simulate_poll(seed):
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.ones(rng.choice([2, 3, 6])))
    return exactbayes.poll(rng.multinomial(int(draw_log_uniform(rng, 1, 1e7)), shares), seed=seed)


def simulate_recapture(seed):
    rng = np.random.default_rng(seed)
    size, p = int(draw_log_uniform(rng, 30, 30_000)), draw_log_uniform(rng, 0.05, 0.8)
    both, first, second, _ = rng.multinomial(size, [p * p, p * (1 - p), p * (1 - p), (1 - p) ** 2])
    return exactbayes.recapture(first=first + both + 1, second=second + both, both=both, seed=seed)


def simulate_lifetimes(seed):
    rng = np.random.default_rng(seed)
    lives = rng.weibull(draw_log_uniform(rng, 0.5, 6), int(draw_log_uniform(rng, 5, 3000)))
    stops, unit = (
        rng.uniform(0, draw_log_uniform(rng, 0.3, 5), len(lives)),
        draw_log_uniform(rng, 0.01, 1e5),
    )
    return exactbayes.lifetimes(
        time=np.minimum(lives, stops) * unit, failed=(lives < stops) * 1, seed=seed
    )


def simulate_level(seed):
    rng = np.random.default_rng(seed)
    steps = rng.normal(0, draw_log_uniform(rng, 0.03, 3), rng.choice([8, 25, 60]))
    return exactbayes.level(
        (rng.normal(steps.cumsum()) + 30) * draw_log_uniform(rng, 0.01, 100), seed=seed
    )


RANDOM = {name: globals()[f"simulate_{name}"] for name in PROBLEMS}
