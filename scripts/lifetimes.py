# %%
"""Weibull lifetimes: 70 fans, of which 12 have failed. Figures go to figures/lifetimes."""

import arviz as az
import numpy as np
import pymc as pm
from scipy import special, stats

import exactbayes

# %% The model, and the usual way to fit it.
fans = exactbayes.lifetimes(exact_only=True).problem
failures, running = fans.times[fans.failed == 1], fans.times[fans.failed == 0]

with pm.Model() as model:
    shape, scale = pm.LogNormal("shape", 0, 1), pm.LogNormal("scale", np.log(10_000), 2)
    pm.Weibull("failures", shape, scale, observed=failures)
    pm.Potential("running", -((running / scale) ** shape))  # the log of P(life > time)
    trace = pm.sample(chains=4, random_seed=1, target_accept=0.9)
print(az.summary(trace))

# %% The exact posterior, on a plain grid in logs.
log_k, log_s = np.meshgrid(np.linspace(-1.5, 1, 150), np.linspace(8.5, 15, 150))
life = stats.weibull_min(np.exp(log_k), scale=np.exp(log_s))
logs = life.logpdf(failures[:, None, None]).sum(axis=0) + life.logsf(running[:, None, None]).sum(
    axis=0
)
logs += stats.norm.logpdf(log_k) + stats.norm.logpdf(log_s, np.log(10_000), 2)
print("Exact mean of the shape:", np.average(np.exp(log_k), weights=special.softmax(logs)))

# %% Hold the draws against the exact posterior.
result = exactbayes.lifetimes(trace=trace)
print(result)

# %% The hazard. Leave out the fans that still run, and lives seem far shorter.
priors = {"shape_prior": (1, 1), "scale_prior": (10_000, 2)}
caught = exactbayes.lifetimes(trace=exactbayes.lifetimes(failures, **priors, seed=1).trace)
print(caught.verdict, *caught.comparison.reasons, sep="\n")

# %% The figures.
result.save_figures("figures/lifetimes")
result.plot("failures")
