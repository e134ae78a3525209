"""Time `check` of a trace against the default `pm.sample` call that made it, in one process.

The data are simulated, and new on every run. Prints a table of docs/performance.md.
"""

import argparse
import time
from functools import partial

import arviz as az
import numpy as np
import nutpie
import pymc as pm
from scipy import special

import exactbayes
from exactbayes.reference.methods import compute_model_posterior
from gallery import GALLERY, LARGE

WARM_UP_TIMEOUT = 10  # seconds

rng = np.random.default_rng()


def build_logistic(rows, size):
    x = rng.normal(size=(rows, size))
    y = rng.random(rows) < special.expit(x @ rng.normal(0, 0.5, size))
    pm.Bernoulli("y", logit_p=x @ pm.Normal("beta", 0, 2, shape=size), observed=y)


def build_negative_binomial():
    x = rng.normal(size=100)
    mean = pm.math.exp(pm.Normal("a", 0, 5) + pm.Normal("b", 0, 2) * x)
    y = rng.negative_binomial(3, 3 / (3 + np.exp(1 + x / 2)))
    pm.NegativeBinomial("y", mu=mean, alpha=pm.Exponential("alpha", 0.5), observed=y)


def build_two_groups():
    group = np.arange(90) % 2
    mu, sigma = pm.Normal("mu", 0, 10, shape=2), pm.Uniform("sigma", 0.1, 10, shape=2)
    nu, y = pm.Exponential("nu", 1 / 29) + 1, group + rng.standard_t(3, 90)
    pm.StudentT("y", nu=nu, mu=mu[group], sigma=sigma[group], observed=y)


def build_anova():
    level = np.arange(120) % 6
    mean = pm.Normal("mu", 0, 5) + pm.ZeroSumNormal("a", 2, shape=6)[level]
    pm.Normal("y", mean, pm.HalfNormal("sigma", 2), observed=rng.normal(rng.normal(size=6)[level]))


def build_effects(name, groups):
    return pm.HalfNormal(f"sd_{name}") * pm.Normal(f"z_{name}", shape=groups)


def build_intercepts(groups, rows):
    group, x = rng.integers(groups, size=rows), rng.integers(2, size=rows)
    y = rng.normal(rng.normal(1.5, 0.3, groups)[group] - 0.7 * x, 0.7)
    a = pm.Deterministic("a", pm.Normal("mu", 0, 5) + build_effects("a", groups))
    pm.Normal("y", a[group] + pm.Normal("b", 0, 5) * x, pm.HalfNormal("sigma"), observed=y)


def build_slopes():
    group, x = np.divmod(np.arange(180), 10)
    y = rng.normal(rng.normal(size=18)[group] + rng.normal(0.4, 0.25, 18)[group] * x)
    a, b = (pm.Normal(name, 0, 5) + build_effects(name, 18) for name in "ab")
    pm.Normal("y", a[group] + b[group] * x, pm.HalfNormal("sigma", 2), observed=y)


def build_crossed():
    row, column = np.divmod(np.arange(144), 6)
    y = rng.normal(rng.normal(size=24)[row] + rng.normal(size=6)[column], 0.6)
    mean = (
        pm.Normal("mu", 0, 5) + build_effects("row", 24)[row] + build_effects("column", 6)[column]
    )
    pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=y)


def build_binomial_groups():
    x = rng.integers(2, size=(21, 3))
    logit = pm.Normal("a", 0, 2) + x @ pm.Normal("b", 0, 2, shape=3) + build_effects("plate", 21)
    y = rng.binomial(40, special.expit(rng.normal(x @ [0.1, 1.3, -0.8], 0.3)))
    pm.Binomial("y", 40, logit_p=logit, observed=y)


def build_poisson_groups(groups):
    group = np.arange(4 * groups) // 4
    y = rng.poisson(rng.lognormal(1, 0.5, groups)[group])
    pm.Poisson("y", pm.math.exp(pm.Normal("mu") + build_effects("site", groups))[group], observed=y)


def build_beta_binomial_groups():
    a, b = pm.HalfNormal("ab", 20, shape=2)
    y = rng.binomial(20, rng.beta(2.4, 14, 71))
    pm.Binomial("y", 20, pm.Beta("theta", a, b, shape=71), observed=y)


def build_gaussian_process():
    x = np.linspace(0, 10, 30)
    kernel = pm.HalfNormal("eta", 2) ** 2 * pm.gp.cov.Matern52(1, pm.Gamma("ell", 2, 1))
    y, sigma = rng.normal(np.sin(x), 0.3), pm.HalfNormal("sigma")
    pm.gp.Marginal(cov_func=kernel).marginal_likelihood("y", x[:, None], y, sigma)


def build_ordered_logistic():
    x, ordered = rng.normal(size=100), pm.distributions.transforms.ordered
    cuts = pm.Normal("cut", 0, 1.5, shape=2, transform=ordered, initval=[-1, 1])
    y = np.digitize(rng.logistic(x), [-1, 1])
    pm.OrderedLogistic("y", eta=pm.Normal("b") * x, cutpoints=cuts, observed=y)


def build_step():
    t = np.arange(20.0)
    pm.Normal("y", t >= pm.Uniform("c", 0, 19), 0.7, observed=rng.normal(t >= 9, 0.7))


def build_shares():
    y = rng.multinomial(20, [0.2, 0.3, 0.5])
    pm.Multinomial("y", 20, pm.Dirichlet("p", np.ones(3)), observed=y)


def build_imputed():
    y = np.ma.array(rng.normal(size=12), mask=np.arange(12) < 2)
    pm.Normal("y", pm.Normal("mu"), pm.HalfNormal("sigma"), observed=y)


def build_ridge():
    x = rng.normal(size=(40, 15))
    mean = x @ pm.Normal("beta", 0, pm.HalfNormal("tau"), shape=15)
    pm.Normal("y", mean, pm.HalfNormal("sigma", 2), observed=rng.normal(x @ rng.normal(0, 0.3, 15)))


MODELS = {
    "logistic, 10,000 rows": partial(build_logistic, 10_000, 3),
    "logistic, 40,000 rows": partial(build_logistic, 40_000, 3),
    "logistic, 2,000 rows": partial(build_logistic, 2_000, 10),
    "negative binomial, 100 rows": build_negative_binomial,
    "ordered logistic": build_ordered_logistic,
    "Gaussian process, 30 rows": build_gaussian_process,
    "a step in time": build_step,
    "Dirichlet": build_shares,
    "imputed values": build_imputed,
    "ridge regression, centred": build_ridge,
    "two groups, Student's t": build_two_groups,
    "zero-sum ANOVA": build_anova,
    "normal, 85 groups": partial(build_intercepts, 85, 919),
    "normal, 850 groups": partial(build_intercepts, 850, 9_190),
    "intercepts and slopes, 18 groups": build_slopes,
    "crossed, 24 by 6": build_crossed,
    "binomial, 21 groups": build_binomial_groups,
    "beta-binomial, 71 groups": build_beta_binomial_groups,
    "Poisson, 500 groups": partial(build_poisson_groups, 500),
}


def time_call(function, *arguments, **keywords):
    """The value, the seconds, and the seconds of CPU."""
    start = np.array([time.perf_counter(), time.process_time()])
    return function(*arguments, **keywords), *[time.perf_counter(), time.process_time()] - start


def compute_saving(model, problem):
    """nutpie's CPU time for the reference's CDF error, over the reference's. Neither compiles."""
    exact, _, actual = time_call(compute_model_posterior, problem.target, problem.search_draws)
    compiled = nutpie.compile_pymc_model(model)
    trace, _, baseline = time_call(
        nutpie.sample, compiled, draws=3_000, chains=4, progress_bar=False
    )
    ess = min(float(x.min()) for x in az.ess(trace).data_vars.values())
    # The stated error is 4 standard errors, and that of a CDF at its median is 0.5 / sqrt(ESS).
    return np.nan if exact.doubts else baseline * (2 / exact.cdf_error) ** 2 / ess / actual


def measure_model(name, build, has_saving):
    with pm.Model() as model:
        build()
    # A first round warms the caches, and is cut short where it can be.
    pm.sample(10, tune=10, model=model, chains=1, quiet=True, compute_convergence_checks=False)
    trace, sampling, _ = time_call(pm.sample, model=model, chains=4, quiet=True)
    exactbayes.check(model, trace, timeout=WARM_UP_TIMEOUT)
    result, checking, _ = time_call(exactbayes.check, model, trace)
    exact, ratio = result.exact, checking / sampling
    figures = [ratio, compute_saving(model, result.problem)] if has_saving else [ratio]
    cells = [
        name,
        result.problem.target.size,
        exact.method,
        f"{exact.cdf_error:.2g}",
        result.verdict,
    ]
    cells += [f"{x:,.1f}" for x in (checking, sampling, *figures)]
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "suite", nargs="?", default="common", choices=["common", "gallery", "large"]
    )
    parser.add_argument(
        "--only", nargs="+", default=[""], help="the models whose name holds one of these"
    )
    parser.add_argument("--seed", type=int, help="of the gallery's data; random by default")
    parser.add_argument(
        "--saving", action="store_true", help="add the CPU time that nutpie would need"
    )
    options = parser.parse_args()
    builders = {"common": {}, "gallery": GALLERY, "large": LARGE}[options.suite]
    models = {
        n: partial(x, np.random.default_rng(options.seed)) for n, x in builders.items()
    } or MODELS
    header = ["model", "size", "method", "error", "verdict", "`check`", "`pm.sample`", "ratio"]
    header += ["saving"] * options.saving
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    chosen = [name for name in models if any(word in name for word in options.only)]
    medians = np.nanmedian([measure_model(x, models[x], options.saving) for x in chosen], axis=0)
    print("| median |" + " |" * 6 + "".join(f" {x:,.1f} |" for x in medians))


if __name__ == "__main__":
    main()
