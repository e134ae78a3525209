# %%
"""Which ingredients of Hald's cement matter for its heat? Figures go to figures/selection."""

import arviz as az
import numpy as np
import pymc as pm
from scipy import special

import exactbayes

# %% The model, and the usual way to fit it.
design = exactbayes.selection(exact_only=True).problem.design
correlations, n = np.corrcoef([*design.x.T[1:], design.y]), len(design.y)
xx, xy = correlations[:-1, :-1], correlations[-1, :-1]


def log_evidence(count, r_squared):
    """Of a regression on `count` predictors, under Zellner's prior with g = n."""
    return ((n - 1 - count) * np.log1p(n) - (n - 1) * np.log1p(n * (1 - r_squared))) / 2


with pm.Model(coords={"predictor": design.names[1:]}) as model:
    include = pm.Bernoulli("include", 0.5, dims="predictor")
    chosen = xx * include * include[:, None] + np.eye(4) * (1 - include)
    r_squared = (include * xy) @ pm.math.solve(chosen, include * xy)
    pm.Potential("evidence", log_evidence(include.sum(), r_squared))
    trace = pm.sample(chains=4, random_seed=1, cores=1)
print(az.summary(trace))

# %% The exact posterior is a sum over all 16 models.
models = np.array(list(np.ndindex(2, 2, 2, 2)), bool)
logs = [log_evidence(m.sum(), xy[m] @ np.linalg.solve(xx[m][:, m], xy[m])) for m in models]
print("Exact chances of being in:", special.softmax(logs) @ models)

# %% Hold the draws against the exact posterior.
result = exactbayes.selection(trace=trace)
print(result)

# %% The hazard.
# x2 and x4 stand in for each other, so right chances for each do not make right models.
shuffled = np.random.default_rng(1).permuted(trace["posterior"]["include"].values, axis=1)
caught = exactbayes.selection(trace={"include": shuffled})
print(caught.verdict, *caught.comparison.reasons, sep="\n")

# %% The figures.
result.save_figures("figures/selection")
result.plot("inclusion")
