"""What importance sampling loses without each stage of its proposal, on small and hard models."""

from functools import partial
from unittest.mock import patch

import numpy as np
import pymc as pm

import exactbayes
from calibration import assumptions, latent, references
from exactbayes.integration.importance import stages

FINE_ERROR = 0.01


def build_saturation_curve(rng):
    """The data hardly reach the plateau, so the posterior is a curved ridge."""
    x = np.linspace(0.1, 1, 15)
    with pm.Model() as model:
        mean = pm.Normal("a") + pm.HalfNormal("top", 10) * x / (pm.HalfNormal("half", 5) + x)
        pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=rng.normal(4 * x / (2 + x), 0.1))
    return model, None, {}


def build_product(rng):
    with pm.Model() as model:
        mean = pm.Normal("a", 1, 0.5) * pm.Normal("b", shape=3)
        pm.Normal("y", mean, 0.2, observed=rng.normal(size=3))
    return model, None, {}


def build_horseshoe(rng):
    oracle = latent.build_horseshoe(rng)
    return oracle.model, oracle.draws, oracle.cdfs


BUILDERS = (
    build_horseshoe,
    references.draw_ridge,
    references.draw_local_level,
    references.draw_regression,
    build_saturation_curve,
    build_product,
    assumptions.build_narrow_component,
)


def run_without(name, seed):
    model, draws, known = BUILDERS[seed % len(BUILDERS)](np.random.default_rng(seed))
    with patch.object(stages, "STAGES", [x for x in stages.STAGES if x.name != name]):
        try:
            exact = exactbayes.compute_reference(model, draws, method="importance")
        except exactbayes.NoReferenceError:
            return {"reference": False, "error under 0.01": False}
    flags = {"reference": True, "error under 0.01": exact.cdf_error <= FINE_ERROR}
    errors = [np.abs(exact.marginal(n).cdf(x) - cdf).max() for n, (x, cdf) in known.items()]
    return flags | ({"error covered": max(errors) <= exact.cdf_error} if errors else {})


STAGE_ABLATIONS = {
    "all stages": partial(run_without, None),
    **{f"without {stage.name}": partial(run_without, stage.name) for stage in stages.STAGES},
}
