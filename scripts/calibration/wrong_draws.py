"""Wrong draws of a right model: real MCMC with a fault, or with a distortion applied after it.

Each case takes a seed, and returns the result of judging the draws and their true CDF error, if
that is known.
"""

from functools import cache, partial

import arviz as az
import numpy as np
import pymc as pm
from scipy import stats

import exactbayes
from exactbayes.sampling.nuts import Nuts

BUDGET = {"draws": 10_000, "chains": 4}
RATE = stats.gamma(17.6, scale=1 / 7)
LEVELS = np.linspace(1e-6, 1 - 1e-6, 10_000)


def judge_distorted_draws(distort, seed):
    draws = exactbayes.accidents(seed=seed, **BUDGET).draws["rate"]
    error = np.abs(RATE.cdf(distort(RATE.ppf(LEVELS))) - LEVELS).max()
    return exactbayes.accidents(trace={"rate": distort(draws)}), error


def omit_jacobian(seed):
    # Without the Jacobian of the log, the density is divided by the rate: one less in the shape.
    trace = exactbayes.accidents(prior_shape=0.6, prior_rate=1, seed=seed, **BUDGET).trace
    error = np.abs(stats.gamma(16.6, scale=1 / 7).cdf(RATE.ppf(LEVELS)) - LEVELS).max()
    return exactbayes.accidents(trace=trace), error


def shuffle_independently(seed):
    draws = exactbayes.paintball(seed=seed, **BUDGET).draws
    # Pairing each chain's alpha with the next chain's beta keeps the autocorrelation.
    return exactbayes.paintball(trace=draws | {"beta": np.roll(draws["beta"], 1, axis=0)}), None


def sample_with_minimum_depth(seed):
    target = exactbayes.paintball(exact_only=True).problem.target
    return exactbayes.paintball(
        trace=Nuts(settings={"mindepth": 2})(target, seed=seed, **BUDGET)
    ), None


def copy_chain(seed):
    chain = exactbayes.accidents(seed=seed, draws=10_000, chains=1).draws["rate"]
    return exactbayes.accidents(trace={"rate": np.repeat(chain, 4, axis=0)}), None


def sample_schools(seed):
    draws = exactbayes.schools(seed=seed, draws=4_000).draws
    return {
        "mu": draws.pop("mu"),
        "tau": draws.pop("tau"),
        "theta": np.stack([*draws.values()], -1),
    }


def shuffle_without_tau(seed):
    draws = sample_schools(seed)
    return exactbayes.schools(
        trace={"mu": np.roll(draws["mu"], 1, axis=0), "theta": draws["theta"]}
    ), None


def shift_relabelled_draws(seed):
    draws = sample_schools(seed)
    names = [f"school {k}" for k in "stuvwxyz"]
    trace = az.from_dict(
        {"posterior": draws | {"theta": draws["theta"] + 1000}},
        coords={"place": names},
        dims={"theta": ["place"]},
    )
    return exactbayes.schools(trace=trace), None


def remove_octants(seed):
    """Each pair is independent, and the product of all three is never negative."""
    x = np.random.default_rng(seed).normal(size=(4, 1_000, 3))
    x[..., 2] *= np.sign(x.prod(axis=-1))
    return exactbayes.check(build_three_normals(), {"x": x}), None


@cache
def build_three_normals():
    with pm.Model() as model:
        pm.Normal("x", shape=3)
    return model


WRONG_DRAWS = {
    "a missing Jacobian": omit_jacobian,
    "a normal with the right mean and sd": partial(
        judge_distorted_draws, lambda x: stats.norm(RATE.mean(), RATE.std()).ppf(RATE.cdf(x))
    ),
    "sd 5% too large": partial(judge_distorted_draws, lambda x: x + 0.05 * (x - RATE.mean())),
    "a shift of 0.05 sd": partial(judge_distorted_draws, lambda x: x + 0.05 * RATE.std()),
    "the top 1% cut off": partial(judge_distorted_draws, lambda x: RATE.ppf(0.99 * RATE.cdf(x))),
    "alpha and beta shuffled apart": shuffle_independently,
    "nutpie with mindepth=2": sample_with_minimum_depth,
    "schools without tau, shuffled apart": shuffle_without_tau,
    "theta 1,000 too high, under other labels": shift_relabelled_draws,
    "three normals with four octants empty": remove_octants,
    "one chain copied four times": copy_chain,
}
