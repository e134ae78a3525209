"""The same in NumPyro: plain_numpyro.py PROBLEM."""

import sys

import arviz as az
import jax
import jax.numpy as jnp
import numpyro
from numpyro import distributions as dist
from numpyro.infer import MCMC, NUTS


def accidents():
    rate = numpyro.sample("rate", dist.Gamma(1.6, 1))
    numpyro.sample("count", dist.Poisson(rate), obs=jnp.array([4, 3, 1, 2, 1, 5]))


def paintball():
    alpha = numpyro.sample("alpha", dist.Uniform(0, 30))
    beta = numpyro.sample("beta", dist.Uniform(1, 50))
    dwell = beta / (beta**2 + (jnp.arange(31) - alpha) ** 2)
    numpyro.sample("hits", dist.Categorical(dwell / dwell.sum()), obs=jnp.array([15, 16, 18, 21]))


numpyro.set_host_device_count(4)
mcmc = MCMC(
    NUTS(globals()[sys.argv[1]]),
    num_warmup=1000,
    num_samples=1000,
    num_chains=4,
    progress_bar=False,
)
mcmc.run(jax.random.key(0))
print(az.summary(az.from_dict({"posterior": mcmc.get_samples(group_by_chain=True)})))
