"""Counts that are not Poisson with one rate. Each case takes a seed, and says whether it held."""

from functools import partial

import numpy as np
from scipy import signal

import exactbayes

PERIODS = np.arange(60)


def draw_counts(rng, means, ratio):
    return rng.poisson(means if ratio == 1 else rng.gamma(means / (ratio - 1), ratio - 1))


def is_covered(what, rows, ratio, seed):
    rng = np.random.default_rng(seed)
    mean = rng.choice([3, 10, 30])
    *counts, future = draw_counts(rng, np.full(rows + 1, mean), ratio)
    interval = exactbayes.accidents(counts, exact_only=True).to_dict()["headline"][what]
    return interval["lower"] <= (mean if what == "rate" else future) <= interval["upper"]


def is_not_widened(rows, seed):
    counts = np.random.default_rng(seed).poisson(10, rows)
    record = exactbayes.accidents(counts, exact_only=True).to_dict()
    return record["headline"]["rate"]["upper"] <= record["parameters"]["rate"]["exact"]["upper"]


def is_site_covered(ratio, seed):
    rng = np.random.default_rng(seed)
    rates, site = rng.gamma(3, 3, 30), np.repeat(np.arange(30), 4)
    table = exactbayes.sites(draw_counts(rng, rates[site], ratio), site=site, exact_only=True).table
    first = table.set_index("site").loc["0"]
    return first["lower"] <= rates[0] <= first["upper"]


def is_step_claimed(means, ratio, seed):
    rng = np.random.default_rng(seed)
    rates = means(rng)
    counts = draw_counts(rng, 20 * rates / rates.mean(), ratio)
    return exactbayes.changepoint(counts, exact_only=True).problem.finding.name == "step"


def build_constant_means(rng):
    return np.ones(60)


def build_declining_means(rng):
    last = rng.uniform(0.3, 0.8)
    return last ** (PERIODS / 59) if rng.random() < 0.5 else np.linspace(1, last, 60)


def build_seasonal_means(rng):
    return 1 + rng.uniform(0.15, 0.5) * np.sin(2 * np.pi * (PERIODS / 12 + rng.random()))


def draw_autoregressive_means(rng):
    noise = signal.lfilter([0.6], [1, -0.8], rng.normal(size=160))[100:]
    return np.exp(rng.uniform(0.1, 0.35) * noise)


def draw_step_means(ratio, rng):
    return np.where(rng.integers(15, 46) > PERIODS, 1, ratio)


COUNTS = {
    **{
        f"accidents, {rows} rows at {ratio} times the variance: the {what} is covered": partial(
            is_covered, what, rows, ratio
        )
        for rows, ratio in [(6, 1), (6, 2), (6, 3), (36, 1), (36, 2), (36, 4), (36, 10)]
        for what in ("rate", "forecast")
    },
    **{
        f"accidents, {n} Poisson rows: the interval is not widened": partial(is_not_widened, n)
        for n in (6, 36)
    },
    "sites, 4 rows each at 4 times the variance: a site's rate is covered": partial(
        is_site_covered, 4
    ),
    **{
        f"changepoint, level at {r} times the variance: a step is claimed": partial(
            is_step_claimed, build_constant_means, r
        )
        for r in (1, 4, 10)
    },
    "changepoint, a smooth decline: a step is claimed": partial(
        is_step_claimed, build_declining_means, 1
    ),
    "changepoint, a season: a step is claimed": partial(is_step_claimed, build_seasonal_means, 1),
    "changepoint, AR(1) noise of 0.8: a step is claimed": partial(
        is_step_claimed, draw_autoregressive_means, 1
    ),
    "changepoint, a fall of 40%: a step is claimed": partial(
        is_step_claimed, partial(draw_step_means, 0.6), 1
    ),
    "changepoint, a rise of 40%: a step is claimed": partial(
        is_step_claimed, partial(draw_step_means, 1.4), 1
    ),
}
