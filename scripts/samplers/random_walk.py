"""Random-walk Metropolis, which learns the shape of its steps before it keeps any draws."""

import numpy as np


def walk(target, x, steps, rng):
    logp, chain = target.logp(x), np.empty(steps.shape)
    for k, (step, threshold) in enumerate(
        zip(steps, rng.exponential(size=len(steps)), strict=True)
    ):
        proposed = target.logp(x + step)
        if proposed + threshold > logp:
            x, logp = x + step, proposed
        chain[k] = x
    return chain


def sampler(target, draws, chains, seed):
    rng, size = np.random.default_rng(seed), target.size
    x, root = target.initial, 0.1 * np.eye(size)
    for _ in range(20):
        chain = walk(target, x, rng.normal(size=(200 * size, size)) @ root.T, rng)
        covariance = np.cov(chain.T) * 2.4**2 / size + 0.01 * root @ root.T
        x, root = chain[-1], np.linalg.cholesky(covariance)
    return [walk(target, x, rng.normal(size=(draws, size)) @ root.T, rng) for _ in range(chains)]
