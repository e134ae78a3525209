# %%
"""A normal mean and spread: Newcomb's passage times of light.

Figures go to figures/measurements.
"""

import arviz as az
import pymc as pm
from scipy import stats

import exactbayes

# %% The model, and the usual way to fit it.
y = exactbayes.measurements(exact_only=True).problem.design.y

with pm.Model() as model:
    sigma = pm.Deterministic("sigma", pm.math.exp(pm.Flat("log_sigma")))
    pm.Normal("y", pm.Flat("mu"), sigma, observed=y)
    trace = pm.sample(chains=4, random_seed=1)
print(az.summary(trace))

# %% The exact posterior of mu is Student's t, as in the classical interval.
print("Exact interval:", stats.t(len(y) - 1, y.mean(), stats.sem(y)).interval(0.95))

# %% Hold the draws against the exact posterior.
result = exactbayes.measurements(trace=trace)
print(result)

# %% The hazard.
# Flat in sigma is not flat in its log. The gap is small, so it takes more draws to see.
with pm.Model():
    pm.Normal("y", pm.Flat("mu"), pm.HalfFlat("sigma"), observed=y)
    flat_in_sigma = pm.sample(5_000, chains=4, random_seed=1)
caught = exactbayes.measurements(trace=flat_in_sigma)
print(caught.verdict, *caught.comparison.reasons, sep="\n")

# %% Two outliers more than double sigma. Student's t resists them.
print(exactbayes.measurements(nu=4, exact_only=True).story.answer)

# %% The figures.
result.save_figures("figures/measurements")
result.plot("fitted")
