# %%
"""The shares of three answers: who leads? Figures go to figures/poll."""

import arviz as az
import numpy as np
import pymc as pm
from scipy import stats

import exactbayes

# %% The model, and the usual way to fit it.
counts = np.array([727, 583, 137])

with pm.Model(coords={"answer": ["Bush", "Dukakis", "other"]}) as model:
    share = pm.Dirichlet("share", np.ones(3), dims="answer")
    pm.Multinomial("counts", counts.sum(), share, observed=counts)
    pm.Deterministic("lead", share[0] - share[1])
    trace = pm.sample(chains=4, random_seed=1)
print(az.summary(trace))

# %% The exact posterior is a Dirichlet, and the split between two of its shares is a Beta.
print("Exact means:", stats.dirichlet(1 + counts).mean())
print("P(the second leads):", stats.beta(1 + counts[0], 1 + counts[1]).cdf(0.5))

# %% Hold the draws against the exact posterior.
result = exactbayes.poll(trace=trace)
print(result)

# %% The hazard. Each share alone is a Beta, but shares that are sampled apart do not sum to 1.
with pm.Model():
    pm.Binomial("counts", counts.sum(), pm.Beta("share", 1, 2, shape=3), observed=counts)
    apart = pm.sample(chains=4, random_seed=1)
caught = exactbayes.poll(trace=apart)
print(caught.verdict, *caught.comparison.reasons, sep="\n")

# %% The figures.
result.save_figures("figures/poll")
result.plot("lead")
