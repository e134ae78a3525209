# %%
"""Which of ten pumps are the worst? Figures go to figures/sites."""

import arviz as az
import numpy as np
import pymc as pm
from scipy import stats

import exactbayes

# %% The model, and the usual way to fit it.
failures = np.array([5, 1, 5, 14, 3, 19, 1, 1, 4, 22])
hours = np.array([94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5])

with pm.Model() as model:
    shape, rate = pm.Gamma("prior_shape", 1, 1), pm.Gamma("prior_rate", 0.1, 1)
    pm.Poisson("failures", pm.Gamma("rate", shape, rate, shape=10) * hours, observed=failures)
    trace = pm.sample(chains=4, random_seed=1)
print(az.summary(trace))

# %% The exact posterior: each pump's rate integrates out, which leaves a grid of two.
a, b = np.meshgrid(*[np.geomspace(1e-3, 20, 150)] * 2)
weights = stats.nbinom.pmf(failures, a[..., None], b[..., None] / (b[..., None] + hours)).prod(
    axis=-1
)
weights *= stats.expon.pdf(a) * stats.gamma.pdf(b, 0.1) * a * b  # the cells grow with a and b
for pump in 0, 9:
    print(
        f"Pump {pump + 1}: "
        f"{np.average((a + failures[pump]) / (b + hours[pump]), weights=weights):.6f}"
    )

# %% Hold the draws against the exact posterior.
result = exactbayes.sites(trace=trace)
print(result)

# %% The hazard. A raw rate from a short exposure is mostly luck, so its own weight is low.
print(result.table[["site", "exposure", "raw_rate", "mean", "own_weight"]])

# %% The figures.
result.save_figures("figures/sites")
result.plot("shrinkage")
