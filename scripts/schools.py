# %%
"""The eight schools: one posterior in two forms, of which one defeats NUTS.

Figures go to figures/schools.
"""

import arviz as az
import numpy as np
import pymc as pm
from scipy import stats

import exactbayes

# %% The model, and the usual way to fit it.
effects, se = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])

with pm.Model() as model:
    mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
    theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=8))
    pm.Normal("effect", theta, se, observed=effects)
    trace = pm.sample(chains=4, random_seed=1, target_accept=0.95)
print(az.summary(trace, var_names=["mu", "tau"]))

# %% The exact posterior: given tau the effects are jointly normal, which leaves one integral.
taus = np.arange(0.05, 80, 0.1)
evidence = [stats.multivariate_normal(cov=np.diag(se**2 + t**2) + 25).pdf(effects) for t in taus]
print(
    "Exact mean of tau:", np.average(taus, weights=evidence * stats.halfcauchy.pdf(taus, scale=5))
)

# %% Hold the draws against the exact posterior.
result = exactbayes.schools(trace=trace)
print(result)

# %% The hazard. Sample theta itself, and NUTS misses the neck of the funnel at small tau.
caught = exactbayes.schools(centered=True, seed=1)
print(caught.verdict, *caught.comparison.reasons, sep="\n")
neck = caught.exact.marginal("tau").quantile(0.1)
print(
    f"10% of tau lies below {neck:.2f}, and {(caught.draws['tau'] < neck).mean():.1%} of the draws."
)

# %% The figures.
result.save_figures("figures/schools")
result.plot("shrinkage")
