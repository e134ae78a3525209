# %%
"""Two proportions: does aspirin prevent heart attacks? Figures go to figures/proportions."""

import arviz as az
import numpy as np
import pymc as pm
from scipy import stats

import exactbayes

# %% The model, and the usual way to fit it.
attacks, doctors = np.array([189, 104]), np.array([11_034, 11_037])

with pm.Model(coords={"group": ["placebo", "aspirin"]}) as model:
    p = pm.Beta("p", 1, 1, dims="group")
    pm.Binomial("attacks", doctors, p, observed=attacks)
    pm.Deterministic("ratio", p[1] / p[0])
    trace = pm.sample(chains=4, random_seed=1)
print(az.summary(trace))

# %% The exact posterior: successes add to the Beta's first parameter, failures to its second.
print("Exact means:", stats.beta(1 + attacks, 1 + doctors - attacks).mean())

# %% Hold the draws against the exact posterior.
result = exactbayes.proportions(trace=trace)
print(result)

# %% The hazard.
# Sampling the logit needs the Jacobian p (1 - p). Near a boundary, leaving it out shows.
with pm.Model():
    p = pm.Deterministic("p", pm.math.sigmoid(pm.Flat("logit")))
    pm.Binomial("successes", 12, p, observed=2)
    forgetful = pm.sample(chains=4, random_seed=1, var_names=["p"])
caught = exactbayes.proportions(successes=2, trials=12, trace=forgetful)
print(caught.verdict, *caught.comparison.reasons, sep="\n")

# %% The figures.
result.save_figures("figures/proportions")
result.plot("groups")
