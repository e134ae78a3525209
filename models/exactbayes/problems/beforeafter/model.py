"""A rate before a measure, and another after it."""

import pymc as pm

from exactbayes.common.arrays import Array, Real


def build_model(
    counts: Array, exposures: Array, is_after: Array, priors: Array, comparison: Array | None
) -> pm.Model:
    """Return the model of two Poisson rates.

    Args:
        counts: The events in each row.
        exposures: Of each row.
        is_after: 1 for each row after the measure.
        priors: The shape and rate of a Gamma in each row.
        comparison: Untreated counts.
    """

    def add_rate_ratio(name: str, observed: Array, priors: Array) -> Real:
        before = pm.Gamma(f"{name}_before", priors[0, 0], priors[0, 1])
        after = pm.Gamma(f"{name}_after", priors[1, 0], priors[1, 1])
        pm.Poisson(
            "count" if name == "rate" else name,
            pm.math.where(is_after, after, before) * exposures,
            observed=observed,
        )
        return after / before

    with pm.Model() as model:
        ratio = add_rate_ratio("rate", counts, priors[:2])
        if comparison is not None:
            ratio /= add_rate_ratio("comparison", comparison, priors[2:])
        pm.Deterministic("ratio", ratio)
    return model
