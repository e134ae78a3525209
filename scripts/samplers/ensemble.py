"""emcee's ensemble of walkers, from `pip install emcee`. Each walker stands for a chain."""

import emcee
import numpy as np


def sampler(target, draws, chains, seed):
    walkers, rng = max(4 * chains, 2 * target.size + 2), np.random.default_rng(seed)
    ensemble = emcee.EnsembleSampler(walkers, target.size, target.logp)
    ensemble.random_state = np.random.RandomState(seed).get_state()
    ensemble.run_mcmc(target.initial + rng.normal(0, 0.3, (walkers, target.size)), 2_000 + draws)
    return ensemble.get_chain(discard=2_000).swapaxes(0, 1)
