"""The unchecked script that a competent PyMC user would write: plain.py PROBLEM [FILE | DRAWS].

For a problem with no function here, that is its lesson, up to the summary of the first fit.
"""

import sys
from pathlib import Path

import arviz as az
import numpy as np
import pymc as pm


def accidents(counts=(4, 3, 1, 2, 1, 5)):
    pm.Poisson("count", pm.Gamma("rate", 1.6, 1), observed=counts)


def paintball(hits=(15, 16, 18, 21), uniform=pm.Uniform):
    def logp(x, alpha, beta):
        total = (beta / (beta**2 + (np.arange(31) - alpha) ** 2)).sum()
        return pm.math.log(beta / (beta**2 + (x - alpha) ** 2) / total)

    pm.CustomDist("hits", uniform("alpha", 0, 30), uniform("beta", 1, 50), logp=logp, observed=hits)


def integer():
    paintball(uniform=pm.DiscreteUniform)


def many_sites(file):
    """With the rates integrated out, as in ours."""
    counts, exposures = np.loadtxt(file, delimiter=",", skiprows=1, unpack=True)
    shape, rate = pm.Exponential("prior_shape", 1), pm.Gamma("prior_rate", 0.1, 1)
    pm.NegativeBinomial("count", mu=shape / rate * exposures, alpha=shape, observed=counts)


def fit(build, *data, draws=1000):
    with pm.Model():
        build(*data)
        return pm.sample(draws, chains=4, progressbar=False)


if __name__ == "__main__":
    name, *rest = sys.argv[1:]
    draws = int(rest.pop()) if rest and rest[-1].isdigit() else 1000
    if name in globals():
        print(az.summary(fit(globals()[name], *rest, draws=draws)))
    else:
        cells = (Path(__file__).parents[1] / f"{name}.py").read_text("utf-8").split("# %%")
        exec(cells[1] + "#" + cells[2])
