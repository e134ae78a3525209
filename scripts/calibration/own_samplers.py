"""The manual's samplers: a right one, and two with a classic mistake."""

from functools import partial

import numpy as np

import exactbayes


def build_metropolis(target, draws, chains, seed, keep_rejections=True, drift=0.0):
    """With a `drift` the proposal is not symmetric, and would need a Hastings term."""
    rng, kept = np.random.default_rng(seed), []
    x, logp = target.initial, target.logp(target.initial)
    while len(kept) < chains * (draws + 200):
        proposal = x + rng.normal(drift, 0.6, target.size)
        if accepted := np.log(rng.random()) < (proposed := target.logp(proposal)) - logp:
            x, logp = proposal, proposed
        if accepted or keep_rejections:
            kept.append(x)
    return np.reshape(kept, (chains, -1, target.size))[:, 200:]


def run_on_accidents(seed, **mistake):
    return exactbayes.accidents(sampler=partial(build_metropolis, **mistake), seed=seed)


SAMPLERS = {
    "a right random walk": run_on_accidents,
    "it drops its rejections": partial(run_on_accidents, keep_rejections=False),
    "no Hastings term": partial(run_on_accidents, drift=0.1),
}
