# %%
"""A Gamma prior on a Poisson accident rate. Figures go to figures/accidents."""

import arviz as az
import pymc as pm
from scipy import stats

import exactbayes

# %% The model, and the usual way to fit it.
counts = [4, 3, 1, 2, 1, 5]

with pm.Model() as model:
    rate = pm.Gamma("rate", alpha=1.6, beta=1)
    pm.Poisson("count", rate, observed=counts)
    trace = pm.sample(chains=4, random_seed=1)
print(az.summary(trace))

# %% The exact posterior needs no sampler: counts add to the shape, and years to the rate.
a, b = 1.6, 1.0
for stage, new in ("prior", []), ("after 4", counts[:1]), ("after 3, 1, 2, 1, 5", counts[1:]):
    a, b = a + sum(new), b + len(new)
    mean, variance = stats.gamma(a, scale=1 / b).stats()
    print(f"{stage}: Gamma({a:g}, {b:g}), mean {mean:.6f}, variance {variance:.6f}")
print("95% interval: ({:.6f}, {:.6f})".format(*stats.gamma(a, scale=1 / b).interval(0.95)))

next_year = stats.nbinom(a, b / (b + 1))
print(f"Next year: mean {next_year.mean():.6f}, P(0) = {next_year.pmf(0):.6f}")
print(f"P(5 or more) = {next_year.sf(4):.6f}")

# %% Hold the draws against the exact posterior.
result = exactbayes.accidents(counts, prior_shape=1.6, prior_rate=1, trace=trace)
print(result)

# %% The hazard. SciPy takes a Gamma's scale, and PyMC its rate. Read a rate of 2 as a scale:
with pm.Model():
    pm.Poisson("count", pm.Gamma("rate", alpha=1.6, beta=1 / 2), observed=counts)
    mistaken = pm.sample(chains=4, random_seed=1)
caught = exactbayes.accidents(counts, prior_shape=1.6, prior_rate=2, trace=mistaken)
print(caught.verdict, *caught.comparison.reasons, sep="\n")

# %% The figures.
result.save_figures("figures/accidents")
result.plot("stages")
