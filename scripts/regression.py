# %%
"""Linear regression: are the summers at Kilpisjärvi getting warmer?

Figures go to figures/regression.
"""

import arviz as az
import pymc as pm
from scipy import stats

import exactbayes

# %% The model, and the usual way to fit it.
design = exactbayes.regression(exact_only=True).problem.design
year, y = design.x[:, 1], design.y

with pm.Model(coords={"term": ["intercept", "year"]}) as model:
    level, slope = pm.Flat("level"), pm.Flat("slope")  # the level is that of the middle year
    sigma = pm.Deterministic("sigma", pm.math.exp(pm.Flat("log_sigma")))
    pm.Normal("y", level + slope * (year - year.mean()), sigma, observed=y)
    pm.Deterministic("beta", pm.math.stack([level - slope * year.mean(), slope]), dims="term")
    trace = pm.sample(chains=4, random_seed=1)
print(az.summary(trace))

# %% Under a flat prior, the exact posterior is Student's t around the least-squares line.
fit = stats.linregress(year, y)
print("Exact interval of the slope:", stats.t(len(y) - 2, fit.slope, fit.stderr).interval(0.95))

# %% Hold the draws against the exact posterior.
result = exactbayes.regression(trace=trace)
print(result)

# %% The hazard.
# With raw years, the intercept and the slope lie on a thin ridge that Metropolis cannot follow.
with pm.Model():
    beta, sigma = (
        pm.Flat("beta", shape=2),
        pm.Deterministic("sigma", pm.math.exp(pm.Flat("log_sigma"))),
    )
    pm.Normal("y", beta[0] + beta[1] * year, sigma, observed=y)
    crawling = pm.sample(chains=4, random_seed=1, cores=1, step=pm.Metropolis())
caught = exactbayes.regression(trace=crawling)
print(caught.verdict, *caught.comparison.reasons, sep="\n")

# %% The figures.
result.save_figures("figures/regression")
result.plot("line")
