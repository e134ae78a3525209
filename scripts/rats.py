# %%
"""Tumours in 71 groups of rats, with a prior learned from them all. Figures go to figures/rats."""

import arviz as az
import numpy as np
import pymc as pm
from scipy import special, stats

import exactbayes

# %% The model, and the usual way to fit it.
groups = exactbayes.rats(exact_only=True).problem.groups
tumours, rats = groups.successes, groups.trials

with pm.Model() as model:
    mean, spread = pm.Uniform("mean", 0, 1), pm.Uniform("spread", 0, 1)
    p = pm.Beta("p", mean / spread**2, (1 - mean) / spread**2, shape=71)
    pm.Binomial("tumours", rats, p, observed=tumours)
    trace = pm.sample(chains=4, random_seed=1)
print(az.summary(trace, var_names=["mean", "spread"]))

# %% The exact posterior: each p integrates out to a beta-binomial, which leaves a grid of two.
m, s = np.meshgrid(np.linspace(0.08, 0.23, 80), np.linspace(0.05, 0.5, 80))
a, b = m / s**2, (1 - m) / s**2
weights = special.softmax(
    stats.betabinom.logpmf(tumours, rats, a[..., None], b[..., None]).sum(axis=-1)
)
print("Exact mean of the last group:", np.average((a + 4) / (a + b + 14), weights=weights))

# %% Hold the draws against the exact posterior.
result = exactbayes.rats(trace=trace)
print(result)

# %% The hazard.
# Each p is tied to the spread, so among 73 parameters it is the slow one, and sets the bound.
print("Loosest bounds:", sorted(result.comparison.bounds, key=result.comparison.bounds.get)[-3:])
print("ESS of the spread:", result.comparison.estimates["spread"].ess_bulk)

# %% The figures.
result.save_figures("figures/rats")
result.plot("ranked")
