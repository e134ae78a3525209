# %%
"""Counts that vary more than Poisson: great discoveries in each year.

Figures go to figures/overdispersed.
"""

import arviz as az
import numpy as np
import pymc as pm
from scipy import stats

import exactbayes

# %% The model, and the usual way to fit it.
counts = exactbayes.overdispersed(exact_only=True).problem.counts.events

with pm.Model() as model:
    rate, excess = pm.Gamma("rate", 1, 0.25), pm.LogNormal("excess", 0, 1.5)
    pm.NegativeBinomial("count", mu=rate, alpha=rate / excess, observed=counts)
    trace = pm.sample(chains=4, random_seed=1)
print(az.summary(trace))

# %% The exact posterior, on a plain grid.
r, e = np.meshgrid(np.linspace(2, 4.5, 100), np.linspace(0.005, 2.5, 200))
posterior = stats.nbinom.pmf(counts[:, None, None], r / e, 1 / (1 + e)).prod(axis=0)
posterior *= stats.expon.pdf(r, scale=4) * stats.lognorm.pdf(e, 1.5)
print("Exact mean of the excess:", np.average(e, weights=posterior))

# %% Hold the draws against the exact posterior.
result = exactbayes.overdispersed(trace=trace)
print(result)

# %% The hazard. With no excess, the model is too sure of the rate.
poisson = exactbayes.accidents(counts, prior_shape=1, prior_rate=0.25, seed=1)
caught = exactbayes.overdispersed(trace=poisson.trace)
print(caught.verdict, *caught.comparison.reasons, sep="\n")

# %% The figures.
result.save_figures("figures/overdispersed")
result.plot("forecast")
