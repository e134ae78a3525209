# %%
"""Dose and response: at what dose do half the animals die? Figures go to figures/bioassay."""

import arviz as az
import numpy as np
import pymc as pm
from scipy import special, stats

import exactbayes

# %% The model, and the usual way to fit it.
dose, deaths = np.array([-0.86, -0.30, -0.05, 0.73]), np.array([0, 1, 3, 5])

with pm.Model() as model:
    alpha, beta = pm.Flat("alpha"), pm.Flat("beta")
    pm.Binomial("deaths", 5, logit_p=alpha + beta * dose, observed=deaths)
    pm.Deterministic("ld50", -alpha / beta)
    trace = pm.sample(chains=4, random_seed=1, target_accept=0.9)
print(az.summary(trace))

# %% The exact posterior, on a plain grid.
a, b = np.meshgrid(np.linspace(-5, 10, 200), np.linspace(-5, 60, 200))
posterior = stats.binom.pmf(deaths, 5, special.expit(a[..., None] + b[..., None] * dose)).prod(
    axis=-1
)
print("Exact mean of beta:", np.average(b, weights=posterior))

# %% Hold the draws against the exact posterior.
result = exactbayes.bioassay(trace=trace)
print(result)

# %% The hazard.
# The posterior is skewed, so even a normal with the right mean and covariance is wrong.
points = np.array([result.draws["alpha"].ravel(), result.draws["beta"].ravel()])
normal = np.random.default_rng(1).multivariate_normal(
    points.mean(axis=1), np.cov(points), (4, 1000)
)
caught = exactbayes.bioassay(trace={"alpha": normal[..., 0], "beta": normal[..., 1]})
print(caught.verdict, *caught.comparison.reasons, sep="\n")

# %% The figures.
result.save_figures("figures/bioassay")
result.plot("curve")
