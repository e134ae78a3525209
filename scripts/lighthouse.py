# %%
"""Where is the lighthouse? Its flashes have no mean. Figures go to figures/lighthouse."""

import arviz as az
import numpy as np
import pymc as pm
from scipy import stats

import exactbayes

# %% The model, and the usual way to fit it.
flashes = exactbayes.lighthouse(exact_only=True).problem.flashes.positions

with pm.Model() as model:
    pm.Cauchy("flash", pm.Uniform("alpha", -2, 2), pm.Uniform("beta", 0, 2), observed=flashes)
    trace = pm.sample(chains=4, random_seed=1)
print(az.summary(trace))

# %% The exact posterior, on a plain grid.
alpha, beta = np.meshgrid(np.linspace(-2, 2, 201), np.linspace(0.01, 2, 200))
posterior = stats.cauchy.pdf(flashes[:, None, None], alpha, beta).prod(axis=0)
print("Exact mean of alpha:", np.average(alpha, weights=posterior))

# %% Hold the draws against the exact posterior.
result = exactbayes.lighthouse(trace=trace)
print(result)

# %% The hazard.
# A normal likelihood trusts the mean of the flashes, which one far flash can move anywhere.
with pm.Model():
    pm.Normal("flash", pm.Uniform("alpha", -2, 2), pm.Uniform("beta", 0, 2), observed=flashes)
    normal = pm.sample(chains=4, random_seed=1)
caught = exactbayes.lighthouse(trace=normal)
print(caught.verdict, *caught.comparison.reasons, sep="\n")

# %% The figures.
result.save_figures("figures/lighthouse")
result.plot("running_mean")
