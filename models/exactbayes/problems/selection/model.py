"""Which predictors are in? Zellner's g-prior lets the coefficients and sigma integrate out."""

import pymc as pm
import pytensor.tensor as pt

from exactbayes.common.arrays import Array


def build_model(
    names: list[str],
    column_terms: Array,
    correlations: Array,
    with_response: Array,
    rows: float,
    g: float,
    prior: float,
) -> pm.Model:
    """Return the model of the inclusion indicators.

    Args:
        names: Their names.
        column_terms: The predictor of each column, since a factor has several.
        correlations: Among the columns.
        with_response: Their correlations with the response.
        rows: Their number.
        g: Of Zellner's prior.
        prior: The probability that each predictor is included.
    """
    with pm.Model(coords={"predictor": names}) as model:
        include = pm.Bernoulli("include", prior, dims="predictor")[column_terms]
        chosen = correlations * pt.outer(include, include) + pt.diag(1 - include)
        r_squared = (include * with_response) @ pt.linalg.solve(chosen, include * with_response)
        fit = -(rows - 1) / 2 * pt.log1p(g * (1 - r_squared))
        pm.Potential("evidence", fit + (rows - 1 - include.sum()) / 2 * pt.log1p(g))
    return model
