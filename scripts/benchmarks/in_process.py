"""Work inside one running Python process, in seconds, as JSON."""

import json
import time

import arviz as az
import numpy as np

import exactbayes
import plain
from exactbayes.exact.distributions import Normal
from exactbayes.exact.posterior import build_independent_posterior

rng = np.random.default_rng()


def draw_counts():
    return rng.poisson(3, rng.integers(5, 50))


def draw_hits():
    return rng.integers(10, 25, rng.integers(3, 9))


judged = exactbayes.paintball(draws=10_000)
wide_draws = az.from_dict({"posterior": {"x": rng.normal(size=(4, 1_000, 1_000))}})
wide_reference = build_independent_posterior({f"x[{k}]": Normal(0.0, 1.0) for k in range(1_000)})
WORK = {
    "accidents again": lambda: exactbayes.accidents(draw_counts()),
    "plain accidents again": lambda: plain.fit(plain.accidents, draw_counts()),
    "paintball again": lambda: exactbayes.paintball(draw_hits()),
    "plain paintball again": lambda: plain.fit(plain.paintball, draw_hits()),
    "judging 4 x 10,000 draws": lambda: exactbayes.judge(judged.trace, judged.exact),
    "az.summary of them": lambda: az.summary(judged.trace),
    "judging 1,000 parameters": lambda: exactbayes.judge(wide_draws, wide_reference),
    "az.summary of those": lambda: az.summary(wide_draws),
}

seconds = {name: [] for name in WORK}
for _ in range(6):
    for name, work in WORK.items():
        start = time.perf_counter()
        work()
        seconds[name].append(time.perf_counter() - start)
print(json.dumps({name: np.median(times[1:]) for name, times in seconds.items()}))
