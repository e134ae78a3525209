# %%
"""Poisson regression on time: are fatal airline accidents falling? Figures go to figures/trend."""

import arviz as az
import numpy as np
import pymc as pm
from scipy import stats

import exactbayes

# %% The model, and the usual way to fit it.
years, counts = np.arange(1976, 1986), np.array([24, 25, 31, 31, 22, 21, 26, 20, 16, 22])
time = years - years.mean()

with pm.Model() as model:
    log_rate, slope = pm.Normal("log_rate", 3, 2), pm.Normal("slope", 0, 0.2)
    pm.Poisson("count", pm.math.exp(log_rate + slope * time), observed=counts)
    trace = pm.sample(chains=4, random_seed=1)
print(az.summary(trace))

# %% The exact posterior, on a plain grid.
a, b = np.meshgrid(np.linspace(2.7, 3.6, 100), np.linspace(-0.2, 0.1, 100))
posterior = stats.poisson.pmf(counts, np.exp(a[..., None] + b[..., None] * time)).prod(axis=-1)
posterior *= stats.norm.pdf(a, 3, 2) * stats.norm.pdf(b, 0, 0.2)
print("Exact mean of the slope:", np.average(b, weights=posterior))

# %% Hold the draws against the exact posterior.
result = exactbayes.trend(trace=trace)
print(result)

# %% The hazard. With raw years, exp overflows, and the prior on log_rate is about the year 0.
with pm.Model():
    log_rate, slope = pm.Normal("log_rate", 3, 2), pm.Normal("slope", 0, 0.2)
    pm.Poisson("count", pm.math.exp(log_rate + slope * years), observed=counts)
    uncentred = pm.sample(chains=4, random_seed=1)
caught = exactbayes.trend(trace=uncentred, only=["slope"])
print(caught.verdict, *caught.comparison.reasons, sep="\n")

# %% The figures.
result.save_figures("figures/trend")
result.plot("rate_over_time")
