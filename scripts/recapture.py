# %%
"""How many grizzly bears are there? Figures go to figures/recapture."""

import arviz as az
import numpy as np
import pymc as pm
from scipy import special

import exactbayes

# %% The model, and the usual way to fit it.
first, second, both = 23, 19, 4

with pm.Model() as model:
    size, p = pm.DiscreteUniform("size", 50, 500), pm.Beta("p", 1, 1)
    pm.Binomial("first", size, p, observed=first)
    pm.Binomial("both", first, p, observed=both)
    pm.Binomial("new", size - first, p, observed=second - both)
    trace = pm.sample(chains=4, random_seed=1, cores=1)
print(az.summary(trace))

# %% The exact posterior: p integrates out to a Beta function, which leaves a sum over the sizes.
sizes, sightings = np.arange(50, 501), first + second
weights = special.poch(sizes - (sightings - both) + 1, sightings - both) * special.beta(
    sightings + 1, 2 * sizes - sightings + 1
)
print("Exact mean of the size:", np.average(sizes, weights=weights))

# %% Hold the draws against the exact posterior.
result = exactbayes.recapture(trace=trace)
print(result)

# %% The hazard was in those very draws.
# PyMC moves size and p in turn, and so creeps along their ridge.
# Proposals that move both at once cross it in one step.
print(exactbayes.recapture(seed=1))

# %% The figures.
result.save_figures("figures/recapture")
result.plot("size")
