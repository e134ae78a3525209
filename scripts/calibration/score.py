"""The score test alone, with no reference, on nutpie's 4 x 1,000 draws."""

from functools import cache, partial

import numpy as np
import nutpie
import pymc as pm

from benchmarks import gallery
from exactbayes.checking.score import run_model_score_test
from exactbayes.common.options import Settings
from exactbayes.density.target import Target
from exactbayes.exact.posterior import build_failed_posterior
from exactbayes.verdict.comparison import compare_draws


def build_schools(rng):
    theta = pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", 5) * pm.Normal("z", shape=8)
    pm.Normal("y", theta, [15, 10, 16, 11, 9, 11, 10, 18], observed=[28, 8, -3, 7, -1, 1, 18, 12])


@cache
def compile_model(build):
    with pm.Model() as model:
        build(np.random.default_rng(0))
    return Target(model), nutpie.compile_pymc_model(model)


def run_test(build, seed, narrowed=None):
    target, compiled = compile_model(build)
    trace = nutpie.sample(compiled, chains=4, cores=1, seed=seed, progress_bar=False)
    if narrowed:
        x = trace["posterior"][narrowed]
        trace["posterior"][narrowed] = x - 0.07 * (x - x.mean(["chain", "draw"]))
    comparison = compare_draws(
        trace,
        build_failed_posterior("none was computed"),
        Settings(seed=0, resolution=0.1),
        names=target.scalars,
        run_score_test=partial(run_model_score_test, target),
    )
    is_tested = comparison.tests["test"].str.startswith("score").any()
    return {"disagree": comparison.verdict == "disagree", "tested": is_tested}


RIGHT_DRAWS = {
    "eight schools, non-centred": partial(run_test, build_schools),
    "measurement error": partial(run_test, gallery.build_measurement_error),
    "Bradley-Terry": partial(run_test, gallery.build_bradley_terry),
    "regularised horseshoe": partial(run_test, gallery.build_horseshoe),
}
NARROW_BLOCKS = {
    "eight schools, z 7% too narrow": partial(run_test, build_schools, narrowed="z"),
    "horseshoe, z 7% too narrow": partial(run_test, gallery.build_horseshoe, narrowed="z"),
    "item response, b 7% too narrow": partial(run_test, gallery.build_item_response, narrowed="b"),
}
