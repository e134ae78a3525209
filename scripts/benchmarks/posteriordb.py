"""Check Stan's reference draws of twelve posteriors: posteriordb.py PATH_OF_A_CHECKOUT.

The data, the draws and the models' definitions are those of posteriordb (Magnusson et al. 2025),
https://github.com/stan-dev/posteriordb. Prints a table of docs/calibration.md.
"""

import json
import sys
import time
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

import exactbayes

ORDERED = pm.distributions.transforms.ordered
POSITIVE_ORDERED = pm.distributions.transforms.Ordered(positive=True)
STEPS_PER_YEAR = 5  # of the Runge-Kutta method


def add_flat_regression(response, *predictors):
    beta = pm.Flat("beta", shape=1 + len(predictors))
    mean = beta[0] + beta[1:] @ np.array(predictors, float)
    pm.Normal("response", mean, pm.HalfFlat("sigma"), observed=response)


def build_earnings(data):
    add_flat_regression(data["earn"], data["height"])


def build_mesquite(data):
    names = "diam1", "diam2", "canopy_height", "total_height", "density"
    add_flat_regression(np.log(data["weight"]), *np.log([data[x] for x in names]), data["group"])


def build_elections(data):
    ages = data["age_discrete"] == np.array([[2], [3], [4]])
    first, last = (
        [data[x] for x in names]
        for names in (("real_ideo", "race_adj"), ("educ1", "gender", "income"))
    )
    add_flat_regression(data["partyid7"], *first, *ages, *last)


def build_diamonds(data):
    predictors = (data["X"] - data["X"].mean(axis=0))[:, 1:]
    slopes, intercept = (
        pm.Normal("b", shape=predictors.shape[1]),
        pm.StudentT("Intercept", 3, mu=8, sigma=10),
    )
    sigma = pm.HalfStudentT("sigma", nu=3, sigma=10)
    pm.Normal("price", intercept + predictors @ slopes, sigma, observed=data["Y"])


def build_autoregression(data):
    windows = np.lib.stride_tricks.sliding_window_view(data["y"], int(data["K"]) + 1)[
        :, ::-1
    ].copy()
    alpha, beta = pm.Normal("alpha", 0, 10), pm.Normal("beta", 0, 10, shape=int(data["K"]))
    pm.Normal(
        "y", alpha + windows[:, 1:] @ beta, pm.HalfCauchy("sigma", 2.5), observed=windows[:, 0]
    )


def build_garch(data):
    """The variance is a geometrically weighted sum of its inputs."""
    mu, alpha0 = pm.Flat("mu"), pm.HalfFlat("alpha0")
    alpha1 = pm.Beta("alpha1", 1, 2)  # so that the pair is uniform on its triangle
    beta1 = pm.Uniform("beta1", 0, 1 - alpha1)
    inputs = pt.concatenate([[data["sigma1"] ** 2], alpha0 + alpha1 * (data["y"][:-1] - mu) ** 2])
    variances = pytensor.scan(
        lambda new, old, decay: new + decay * old,
        inputs,
        pt.zeros((), "float64"),
        beta1,
        return_updates=False,
    )
    pm.Normal("y", mu, variances**0.5, observed=data["y"])


def build_schools(data):
    offsets = pm.HalfCauchy("tau", 5) * pm.Normal("theta_trans", shape=len(data["y"]))
    effects = pm.Deterministic("theta", pm.Normal("mu", 0, 5) + offsets)
    pm.Normal("y", effects, data["sigma"], observed=data["y"])


def build_poisson_process(data):
    kernel = pm.HalfNormal("alpha", 2) ** 2 * pm.gp.cov.ExpQuad(1, pm.Gamma("rho", 25, 4))
    f = pm.gp.Latent(cov_func=kernel).prior("f", data["x"][:, None], jitter=1e-10)
    pm.Poisson("k", pt.exp(f), observed=data["k"])


def build_mixture(data):
    weight, sds = pm.Beta("theta", 5, 5), pm.HalfNormal("sigma", 2, shape=2)
    means = pm.Normal("mu", 0, 2, shape=2, transform=ORDERED, initval=[-2, 2])
    pm.NormalMixture("y", [weight, 1 - weight], means, sds, observed=data["y"])


def add_hidden_markov_likelihood(log_emissions, concentrations):
    rows = [
        pm.Dirichlet(name, a) for name, a in zip(("theta1", "theta2"), concentrations, strict=True)
    ]

    def filter_step(emission, previous, log_transitions):
        return emission + pt.logaddexp(*(previous[k] + log_transitions[k] for k in range(2)))

    filtered = pytensor.scan(
        filter_step,
        log_emissions[1:],
        log_emissions[0],
        pt.log(pt.stack(rows)),
        return_updates=False,
    )
    pm.Potential("likelihood", pt.logaddexp(filtered[-1, 0], filtered[-1, 1]))


def build_hidden_markov(data):
    means = pm.Normal("mu", [3, 10], transform=POSITIVE_ORDERED, initval=[3, 10])
    add_hidden_markov_likelihood(-((data["y"][:, None] - means) ** 2) / 2, np.ones((2, 2)))


def build_basketball(data):
    log_emissions = 0
    for name, column in ("phi", "u"), ("lambda", "v"):
        rates = pm.Normal(name, [0, 3], transform=POSITIVE_ORDERED, initval=[1, 3])
        log_emissions += pt.log(rates) - data[column][:, None] * rates
    add_hidden_markov_likelihood(log_emissions, data["alpha"])


def build_predator_and_prey(data):
    """The counts are a year apart. The equations are integrated in logs."""
    rates = pm.TruncatedNormal("theta", [1, 0.05] * 2, [0.5, 0.05] * 2, lower=0)
    initial = pt.log(pm.LogNormal("z_init", np.log(10), 1, shape=2))

    def take_step(state, rates):
        slopes = [0]
        for fraction in 0, 0.5, 0.5, 1:
            hares, lynxes = (
                pt.exp(state + fraction * slopes[-1] / STEPS_PER_YEAR)[k] for k in range(2)
            )
            slopes.append(pt.stack([rates[0] - rates[1] * lynxes, rates[3] * hares - rates[2]]))
        return state + (slopes[1] + 2 * slopes[2] + 2 * slopes[3] + slopes[4]) / 6 / STEPS_PER_YEAR

    step_count = STEPS_PER_YEAR * len(data["ts"])
    states = pytensor.scan(
        take_step, None, initial, rates, n_steps=step_count, return_updates=False
    )
    yearly = pt.concatenate([initial[None], states])[::STEPS_PER_YEAR]
    sigma = pm.LogNormal("sigma", -1, 1, shape=2)
    pm.LogNormal("y", yearly, sigma, observed=np.vstack([data["y_init"], data["y"]]))


POSTERIORS = {
    "earnings-earn_height": build_earnings,
    "mesquite-logmesquite": build_mesquite,
    "nes1972-nes": build_elections,
    "diamonds-diamonds": build_diamonds,
    "arK-arK": build_autoregression,
    "garch-garch11": build_garch,
    "eight_schools-eight_schools_noncentered": build_schools,
    "gp_pois_regr-gp_pois_regr": build_poisson_process,
    "low_dim_gauss_mix-low_dim_gauss_mix": build_mixture,
    "hmm_example-hmm_example": build_hidden_markov,
    "bball_drive_event_0-hmm_drive_0": build_basketball,
    "hudson_lynx_hare-lotka_volterra": build_predator_and_prey,
}


def read_archive(directory, name):
    with ZipFile(directory / f"{name}.json.zip") as archive:
        return json.loads(archive.read(f"{name}.json"))


def check_posterior(checkout, name):
    root = checkout / "posterior_database"
    data = read_archive(root / "data/data", name.partition("-")[0])
    chains = read_archive(root / "reference_posteriors/draws/draws", name)[:4]
    with pm.Model() as model:
        POSTERIORS[name]({key: np.array(x, float) for key, x in data.items()})
    return exactbayes.check(model, {key: [chain[key] for chain in chains] for key in chains[0]})


if __name__ == "__main__":
    print("| posterior | size | method | error | verdict | seconds |\n" + "|---" * 6 + "|")
    for name in POSTERIORS:
        start, result = time.perf_counter(), check_posterior(Path(sys.argv[1]), name)
        exact, seconds = result.exact, time.perf_counter() - start
        figures = (
            len(exact.free),
            exact.method,
            f"{exact.cdf_error:.2g}",
            result.verdict,
            f"{seconds:.0f}",
        )
        print("| " + " | ".join(map(str, [name, *figures])) + " |", flush=True)
