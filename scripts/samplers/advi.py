"""PyMC's mean-field ADVI. It is no MCMC, and shows what an approximation costs."""

import pymc as pm


def sampler(target, draws, chains, seed):
    with target.model:
        fit = pm.fit(30_000, random_seed=seed, progressbar=False)
        return fit.sample(chains * draws, random_seed=seed)
