# %%
"""Old Faithful has two kinds of wait. Figures go to figures/mixture."""

import arviz as az
import numpy as np
import pymc as pm
from scipy import special, stats

import exactbayes

# %% The model, and the usual way to fit it.
waiting = exactbayes.mixture(exact_only=True).problem.values
ordered = pm.distributions.transforms.ordered

with pm.Model() as model:
    weight, sigma = pm.Beta("weight", 1, 1), pm.HalfNormal("sigma", 20)
    mu = pm.Normal("mu", 70, 20, shape=2, transform=ordered, initval=[55, 80])
    pm.NormalMixture("waiting", [weight, 1 - weight], mu, sigma, observed=waiting)
    trace = pm.sample(chains=4, random_seed=1)
print(az.summary(trace))

# %% The exact posterior is an integral over all four parameters. A coarse grid comes close.
w, low, high, s = np.ix_(
    *(np.linspace(*ends, 15) for ends in [(0.23, 0.5), (52, 57.5), (78, 82), (4.8, 7.3)])
)
logs = sum(
    np.log(w * stats.norm.pdf(x, low, s) + (1 - w) * stats.norm.pdf(x, high, s)) for x in waiting
)
logs += (
    stats.norm.logpdf(low, 70, 20) + stats.norm.logpdf(high, 70, 20) + stats.norm.logpdf(s, 0, 20)
)
print("Exact mean of the weight:", (special.softmax(logs) * w).sum())

# %% Hold the draws against the exact posterior.
result = exactbayes.mixture(trace=trace)
print(result)

# %% The hazard. With no order there are two mirrored modes, and each chain keeps to one.
caught = exactbayes.mixture(unordered=True, seed=1)
print(caught.verdict, *caught.comparison.reasons, sep="\n")

# %% The figures.
result.save_figures("figures/mixture")
result.plot("components")
