"""Data that follow each problem's model, and data that break it in the two commonest ways.

Each generator returns a result, the name of a quantity in its headline, and the true value.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import signal, special, stats

import exactbayes as eb

CASES = {}


def register(*conditions):
    """Add a case for each condition, after one for data that follow the model."""

    def add_cases(simulate):
        name = simulate.__name__.removeprefix("simulate_")
        for index, condition in enumerate(["as the model says", *conditions]):
            CASES[f"{name}: {condition}"] = partial(run_case, simulate, index)
        return simulate

    return add_cases


def run_case(simulate, violation, seed):
    result, name, truth = simulate(np.random.default_rng(seed), violation)
    lower, upper = (
        name if isinstance(name, tuple) else result.headline.marginals[name].credible_interval()
    )
    is_covered = lower <= truth <= upper
    is_misfit = result.story.answer.startswith("The model does not fit")
    return {
        "share": is_covered or is_misfit,
        "covered": is_covered,
        "does not fit": is_misfit,
        "other model": result.headline.model is not None,
    }


def draw_ar1(rng, count, correlation=0.8):
    """Stationary, with an sd of 1."""
    shocks = rng.normal(size=count + 100) * np.sqrt(1 - correlation**2)
    return signal.lfilter([1], [1, -correlation], shocks)[100:]


def draw_counts(rng, means, log_sd=0.0, correlation=0.0):
    noise = log_sd * draw_ar1(rng, len(means), correlation) - log_sd**2 / 2
    return rng.poisson(means * np.exp(noise))


def solve(problem, data=None, **options):
    return problem(data, exact_only=True, **options)


@register("days differ", "days come in runs")
def simulate_proportions(rng, violation):
    noise = [0, 0.3, 0.3][violation] * draw_ar1(rng, 56, 0.7 * (violation == 2))
    table = {"variant": np.repeat(["a", "b"], 28), "visitors": np.full(56, 3000)}
    table["conversions"] = rng.binomial(3000, 0.05 * np.exp(noise))
    return solve(eb.proportions, table), "difference", 0


@register("runs of busy periods", "a trend")
def simulate_accidents(rng, violation):
    means = 20 * np.exp(np.linspace(-0.3, 0.3, 61) * (violation == 2))
    counts = draw_counts(rng, means[:-1], 0.3 * (violation == 1), 0.7)
    return solve(eb.accidents, counts), "rate", means[-1]


@register("clusters of respondents", "polls with house effects")
def simulate_poll(rng, violation):
    count, size, log_sd = [(30, 30, 0), (30, 30, 0.7), (8, 1000, 0.15)][violation]
    votes = rng.binomial(size, special.expit(log_sd * rng.normal(size=count)))
    table = {"cluster": np.tile(np.arange(count), 2), "answer": np.repeat(["yes", "no"], count)}
    return solve(eb.poll, table | {"count": np.append(votes, size - votes)}), "lead", 0


@register("serial dependence", "gross errors")
def simulate_measurements(rng, violation):
    errors = draw_ar1(rng, 100, 0.8 * (violation == 1))
    errors += (violation == 2) * (rng.random(100) < 0.05) * rng.normal(15, 5, 100)
    return solve(eb.measurements, 20 + errors), "mu", 20


@register("serial dependence", "curvature")
def simulate_regression(rng, violation):
    x = np.linspace(0, 10, 100) if violation < 2 else rng.uniform(0, 10, 100)
    y = 0.5 * x + draw_ar1(rng, 100, 0.8 * (violation == 1)) + 0.08 * (violation == 2) * x**2
    return solve(eb.regression, {"x": x, "y": y}, response="y"), "beta[x]", 0.5


def draw_wall_hits(rng, count, alpha, beta):
    probabilities = stats.cauchy(alpha, beta).pdf(np.arange(31))
    return rng.choice(31, count, p=probabilities / probabilities.sum())


@register("two shooters", "a shooter who aims")
def simulate_paintball(rng, violation):
    hits = draw_wall_hits(rng, 200, 10, 3)
    if violation == 1:
        hits[:80] = draw_wall_hits(rng, 80, 22, 3)
    if violation == 2:
        hits = rng.normal(10, 3, 200).round().clip(0, 30)
    return solve(eb.paintball, hits), "beta", 3


@register("two sources", "a shore of finite length")
def simulate_lighthouse(rng, violation):
    flashes = rng.standard_cauchy(2000) + 6 * (violation == 1) * (rng.random(2000) < 0.4)
    flashes = flashes[np.abs(flashes) < 3] if violation == 2 else flashes
    return solve(eb.lighthouse, flashes[:300]), "beta", 1


@register("litters differ", "a response in the log dose")
def simulate_bioassay(rng, violation):
    doses = np.repeat(np.arange(1.0, 9), 3) if violation < 2 else np.geomspace(1, 64, 7)
    logits = 0.8 * (doses - 4.5) if violation < 2 else 1.5 * np.log(doses / 4.5)
    logits += 0.8 * (violation == 1) * rng.normal(size=len(doses))
    table = {"dose": doses, "dead": rng.binomial(30, special.expit(logits))}
    return solve(eb.bioassay, table, trials=30), "ld50", 4.5


@register("runs of busy periods", "a trend")
def simulate_overdispersed(rng, violation):
    means = 10 * np.exp(np.linspace(-0.5, 0.5, 101) * (violation == 2))
    counts = (
        draw_counts(rng, means[:-1], 0.4, 0.7)
        if violation == 1
        else draw_counts(rng, rng.gamma(means[:-1]))
    )
    return solve(eb.overdispersed, counts), "rate", means[-1]


@register("runs of busy periods", "curvature")
def simulate_trend(rng, violation):
    time = np.arange(48) - 23.5
    means = 30 * np.exp(-0.01 * time - 0.001 * (violation == 2) * time**2)
    counts = draw_counts(rng, means, 0.2 * (violation == 1), 0.6)
    # With curvature the slope that matters, for the forecast, is the last one.
    return solve(eb.trend, counts), "slope", -0.01 - 0.002 * (violation == 2) * time[-1]


@register("an earlier trend", "runs of busy periods")
def simulate_beforeafter(rng, violation):
    time = np.arange(60)
    means = 40 * np.exp(-0.012 * (violation == 1) * time) * np.where(time < 30, 1, 0.8)
    counts = draw_counts(rng, means, 0.15 * (violation == 2), 0.6)
    return solve(eb.beforeafter, counts, at=31), "ratio", 0.8


@register("log-normal lifetimes", "early failures beside wear-out")
def simulate_lifetimes(rng, violation):
    probabilities = np.append(rng.random(150), 0.1)
    lives = (
        stats.lognorm(0.8).ppf(probabilities)
        if violation == 1
        else stats.weibull_min(2).ppf(probabilities)
    )
    if violation == 2:
        grid = np.linspace(0, 3, 3001)
        lives = np.interp(-np.log1p(-probabilities), 0.25 * grid**0.6 + grid**5, grid)
    times = lives[:-1].clip(1e-6)
    table = {"time": np.minimum(times, 3), "failed": times < 3}
    return solve(eb.lifetimes, table), "b10", lives[-1]


@register("unequal effort", "deaths between the surveys")
def simulate_recapture(rng, violation):
    first, second = rng.random((2, 2000)) < [[0.2], [0.05 if violation == 1 else 0.2]]
    second &= rng.random(2000) > 0.4 * (violation == 2)
    counts = {"first": first.sum(), "second": second.sum(), "both": (first & second).sum()}
    return eb.recapture(**counts, exact_only=True), "size", 2000


@register("a second change", "overdispersion")
def simulate_changepoint(rng, violation):
    means = np.repeat([10, 25, 10 if violation == 1 else 25], 20)
    result = solve(eb.changepoint, draw_counts(rng, means, 0.3 * (violation == 2)))
    return result, "rate[2]" if result.problem.finding.partition else "rate_after", 25


@register("serial dependence", "curvature")
def simulate_selection(rng, violation):
    """Here "covered" says that the predictor with an effect, or with none, is judged rightly."""
    x = np.array([draw_ar1(rng, 100, 0.9 * (violation == 1)) for _ in range(4)])
    y = x[0] + x[3] + (violation == 2) * x[1] ** 2
    result = solve(eb.selection, {"a": x[0], "b": x[1], "c": x[2], "y": y}, response="y")
    probability = result.headline.marginals["include[b]"].mean
    return result, (0.5, 1.1) if violation == 2 else (0, 0.95), probability


@register("unequal sds", "a third cluster")
def simulate_mixture(rng, violation):
    kind = rng.choice(3, 300, p=[0.4, 0.3, 0.3] if violation == 2 else [0.4, 0.6, 0])
    sds = np.array([1, 2.5 if violation == 1 else 1, 1])
    values = rng.normal(np.array([10, 16, 22])[kind], sds[kind]).round(2)
    return solve(eb.mixture, values), "weight", 0.4


@register("years differ within a site", "one site apart")
def simulate_sites(rng, violation):
    rates = rng.gamma(25, 0.4, 40)
    rates[0] = 30 if violation == 2 else rates[0]
    counts = draw_counts(rng, np.repeat(rates, 4), 0.4 * (violation == 1))
    result = solve(eb.sites, {"site": np.repeat(np.arange(40), 4), "count": counts})
    highest = result.table.iloc[0]
    return result, (highest["lower"], highest["upper"]), rates[int(highest["site"])]


@register("batches differ within a group", "one group apart")
def simulate_rats(rng, violation):
    shares = rng.beta(15, 85, 25)
    shares[0] = 0.45 if violation == 2 else shares[0]
    probabilities = np.repeat(shares, 4)
    probabilities = (
        rng.beta(15 * probabilities, 15 * (1 - probabilities)) if violation == 1 else probabilities
    )
    table = {"group": np.repeat(np.arange(25), 4), "successes": rng.binomial(40, probabilities)}
    result = solve(eb.rats, table, trials=40)
    index = result.problem.highest_index
    return result, f"p[{index}]", shares[index]


@register("an outlying study", "small-study effects")
def simulate_schools(rng, violation):
    errors = rng.uniform(0.05, 0.5, 30)
    effects = rng.normal(0.3 + 1.5 * (violation == 2) * errors, np.hypot(errors, 0.08))
    effects[0] += 2.5 * (violation == 1)
    return solve(eb.schools, pd.DataFrame({"effect": effects, "se": errors})), "mu", 0.3


@register("a season", "a steady trend")
def simulate_level(rng, violation):
    time = np.arange(120)
    probabilities = 0.2 * rng.normal(size=120).cumsum() + 0.25 * (violation == 2) * time
    values = (
        probabilities + rng.normal(size=120) + 1.5 * (violation == 1) * np.cos(np.pi * time / 6)
    )
    return solve(eb.level, values), "level[120]", probabilities[-1]
