# %%
"""When did the rate of coal-mining disasters change? Figures go to figures/changepoint."""

import arviz as az
import numpy as np
import pymc as pm
from scipy import special

import exactbayes

# %% The model, and the usual way to fit it.
series = exactbayes.changepoint(exact_only=True).problem.series
years, counts = series.periods, series.events

with pm.Model() as model:
    change = pm.DiscreteUniform("change", years[1], years[-1])
    before, after = pm.Gamma("rate_before", 1, 1), pm.Gamma("rate_after", 1, 1)
    pm.Poisson("count", pm.math.where(years < change, before, after), observed=counts)
    trace = pm.sample(chains=4, random_seed=1, cores=1)
print(az.summary(trace))

# %% The exact posterior.
# Given the change both rates integrate out, which leaves a sum over the years.
earlier, spans = counts.cumsum()[:-1], np.arange(1, len(years))
sides = (earlier, spans), (counts.sum() - earlier, spans[::-1])
chances = special.softmax(sum(special.gammaln(1 + k) - (1 + k) * np.log(1 + n) for k, n in sides))
print(f"{years[1:][chances.argmax()]} has probability {chances.max():.6f}")

# %% Hold the draws against the exact posterior.
result = exactbayes.changepoint(trace=trace)
print(result)

# %% The hazard. A rise and a later fall give two modes far apart, and each chain keeps to one.
bump = [2] * 15 + [9] * 15 + [2] * 15
caught = exactbayes.changepoint(bump, sampler="pymc", draws=1_000, seed=1)
print(caught.verdict, *caught.comparison.reasons, sep="\n")

# %% The figures.
result.save_figures("figures/changepoint")
result.plot("change")
