# %%
"""The level of the Nile drifts. Figures go to figures/level."""

import arviz as az
import numpy as np
import pymc as pm
from scipy import special, stats

import exactbayes

# %% The model, and the usual way to fit it.
flow = exactbayes.level(exact_only=True).problem.series.values

with pm.Model() as model:
    sigma_obs, sigma_level = pm.HalfNormal("sigma_obs", 300), pm.HalfNormal("sigma_level", 300)
    level = pm.GaussianRandomWalk(
        "level", sigma=sigma_level, init_dist=pm.Normal.dist(1000, 500), steps=99
    )
    pm.Normal("flow", level, sigma_obs, observed=flow)
    trace = pm.sample(chains=4, random_seed=1)
print(az.summary(trace, var_names=["sigma_obs", "sigma_level"]))

# %% The exact posterior: given the sigmas, a Kalman filter integrates the levels out.
noise, drift = np.meshgrid(np.linspace(60, 200, 100), np.linspace(1, 150, 100))
mean, variance, logs = 1000, 500**2, 0
for y in flow:
    logs += stats.norm.logpdf(y, mean, np.sqrt(variance + noise**2))
    gain = variance / (variance + noise**2)
    mean, variance = mean + gain * (y - mean), (1 - gain) * variance + drift**2
weights = special.softmax(logs + stats.norm.logpdf(np.hypot(noise, drift), 0, 300))
print("Exact mean of the last level:", np.average(mean, weights=weights))

# %% Hold the draws against the exact posterior.
result = exactbayes.level(trace=trace)
print(result)

# %% The hazard was in those very draws: 100 levels are tied to sigma_level, which therefore crawls.
# On scales that untie them, NUTS has no such trouble.
untied = exactbayes.level(seed=1)
for run in result, untied:
    print(
        run.verdict,
        run.comparison.estimates["sigma_level"].ess_bulk / run.draws["sigma_level"].size,
    )

# %% The figures.
result.save_figures("figures/level")
result.plot("level")
