# %%
"""Did the seat-belt law save van drivers' lives? Figures go to figures/beforeafter."""

import arviz as az
import numpy as np
import pymc as pm
from scipy import stats

import exactbayes

# %% The model, and the usual way to fit it.
deaths, months = np.array([151, 119]), 23

with pm.Model() as model:
    before, after = pm.Gamma("rate_before", 0.5, 0.001), pm.Gamma("rate_after", 0.5, 0.001)
    pm.Poisson("deaths", pm.math.stack([before, after]) * months, observed=deaths)
    pm.Deterministic("ratio", after / before)
    trace = pm.sample(chains=4, random_seed=1)
print(az.summary(trace))

# %% The exact posterior: each rate is a Gamma, and their ratio is a beta prime.
ratio = stats.betaprime(0.5 + deaths[1], 0.5 + deaths[0])
print("Exact interval:", ratio.interval(0.95), "and P(a fall):", ratio.cdf(1))

# %% Hold the draws against the exact posterior.
result = exactbayes.beforeafter(trace=trace)
print(result)

# %% The hazard. Take the worst of 100 sites, do nothing to it, and it improves.
rng = np.random.default_rng(1)
rates = rng.gamma(10, 0.5, 100)
first_year, second_year = rng.poisson(rates, (2, 100))
worst = [first_year.max(), second_year[first_year.argmax()]]
print(exactbayes.beforeafter(worst, at=2, exact_only=True).story.answer)

# A prior learned from all the sites knows that such a year is partly bad luck.
learned = exactbayes.sites(first_year, exact_only=True).exact
prior = [learned.marginal(name).quantile(0.5) for name in ("prior_shape", "prior_rate")]
print(exactbayes.beforeafter(worst, at=2, site_prior=prior, exact_only=True).story.answer)

# %% The figures.
result.save_figures("figures/beforeafter")
result.plot("ratio")
