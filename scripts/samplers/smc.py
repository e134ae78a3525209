"""PyMC's sequential Monte Carlo."""

import pymc as pm


def sampler(target, draws, chains, seed):
    return pm.sample_smc(
        draws,
        chains=chains,
        cores=1,
        model=target.model,
        random_seed=seed,
        progressbar=False,
        compute_convergence_checks=False,
    )
