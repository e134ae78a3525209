"""The CPU time of a log evidence, beside bridge sampling on nutpie's draws and `pm.sample_smc`.

Each method's error is the sd of its estimate over several seeds. A rival's time is scaled to our
error, as the inverse of its square. Caches are warm. Prints a table of docs/performance.md.
"""

import time
from functools import partial

import numpy as np
import nutpie
import pymc as pm
from scipy import special, stats

import checks
import exactbayes
from exactbayes.checking.check import read_model_and_trace

SEED_COUNT = 5
MODELS = {
    "logistic, 2,000 rows": partial(checks.build_logistic, 2_000, 10),
    "negative binomial, 100 rows": checks.build_negative_binomial,
    "normal, 85 groups": partial(checks.build_intercepts, 85, 919),
    "binomial, 21 groups": checks.build_binomial_groups,
}


def estimate_by_bridge(compiled, target, seed):
    """Meng and Wong's (1996) optimal bridge, from a normal that is fitted to half the draws."""
    posterior = nutpie.sample(compiled, chains=4, seed=seed, progress_bar=False)["posterior"]
    batches = {x.name: np.concatenate(posterior[x.name].values) for x in target.model.free_RVs}
    fitted, draws = np.split(target.unconstrain_batches(batches)[0], 2)
    normal = stats.multivariate_normal(fitted.mean(axis=0), np.cov(fitted.T), seed=seed)
    first, second = (
        target.batch_logp(x) - normal.logpdf(x) for x in (draws, normal.rvs(len(draws)))
    )
    estimate = np.median(first)
    for _ in range(50):
        estimate += np.log(
            special.expit(second - estimate).mean() / special.expit(estimate - first).mean()
        )
    return estimate


def estimate_by_smc(model, seed):
    trace = pm.sample_smc(
        model=model,
        chains=1,
        cores=1,
        random_seed=seed,
        progressbar=False,
        compute_convergence_checks=False,
    )
    values = np.hstack(trace["sample_stats"]["log_marginal_likelihood"].values.ravel()).astype(
        float
    )
    return values[np.isfinite(values)][-1]


def measure(estimate):
    """Return the sd of the estimate, and the CPU seconds of one."""
    estimate(SEED_COUNT)
    start = time.process_time()
    return np.std([*map(estimate, range(SEED_COUNT))], ddof=1), (
        time.process_time() - start
    ) / SEED_COUNT


def measure_model(build):
    with pm.Model() as model:
        build()
    compiled, target = nutpie.compile_pymc_model(model), read_model_and_trace(model)[0]
    error, seconds = measure(
        lambda seed: exactbayes.compute_reference(model, seed=seed).log_evidence
    )
    error = max(error, 1e-5)  # a grid's result does not vary
    rivals = (
        measure(partial(estimate_by_bridge, compiled, target)),
        measure(partial(estimate_by_smc, model)),
    )
    fastest = min(cpu * max(1, sd / error) ** 2 for sd, cpu in rivals)
    return [
        *(f"{sd:.1g} in {cpu:.1f} s" for sd, cpu in [(error, seconds), *rivals]),
        f"{seconds / fastest:.1g}",
    ]


if __name__ == "__main__":
    print("| model | ours | bridge | SMC | our share of the time |\n" + "|---" * 5 + "|")
    for name, build in MODELS.items():
        print("| " + " | ".join([name, *measure_model(build)]) + " |", flush=True)
