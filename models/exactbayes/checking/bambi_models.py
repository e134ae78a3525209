"""Bambi's models and fits, read by their attributes so that Bambi stays optional.

Bambi samples an intercept for centred predictors, and reports the usual one under the same name. It
also leaves the offsets of non-centred effects out of a fit.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from exactbayes.density.target import Target
from exactbayes.inputs.matching import match_parameters

CENTRED_SUFFIX = "_centred"
OFFSET_SUFFIX = "_offset"


def is_bambi_model(model: object) -> bool:
    """Return whether an object is a `bambi.Model`.

    Args:
        model: What the user gave as the model.
    """
    return any(f"{x.__module__}.{x.__name__}" == "bambi.models.Model" for x in type(model).__mro__)


def convert_bambi_model(bambi_model: Any) -> pm.Model:
    """Return a copy of its PyMC model, in which each reported intercept is a Deterministic.

    Args:
        bambi_model: It is built if it has not been.
    """
    if not bambi_model.built:
        bambi_model.build()
    model = bambi_model.backend.model.copy()
    for part in bambi_model.backend.distributional_components.values():
        if (design := part.design_matrix_without_intercept) is None:
            continue
        name, *terms = (
            term.alias or term.name
            for term in (part.component.intercept_term, *part.component.common_terms.values())
        )
        centred, dims = model.named_vars.pop(name), model.named_vars_to_dims.pop(name, None)
        centred.name = model.rvs_to_values[centred].name = name + CENTRED_SUFFIX
        model.add_named_variable(centred, dims)
        coefficients = pt.concatenate([model[x].reshape((-1, centred.size)) for x in terms])
        shift = (design.mean(axis=0) @ coefficients).reshape(centred.shape, ndim=centred.ndim)
        pm.Deterministic(name, centred - shift, model=model, dims=dims)
    return model


def complete_bambi_trace(
    trace: xr.DataTree, target: Target, rename: Mapping[str, str] | None
) -> xr.DataTree:
    """Add the sampled variables that a fit lacks, each from the term that is linear in it.

    Args:
        trace: The fit.
        target: Of the model that `convert_bambi_model` gave.
        rename: From the trace's names to the model's.

    Returns:
        A copy of the trace with them.
    """
    draws = match_parameters(trace, target.recorded_labels, rename).draws
    terms = {
        rv.name: rv.name.removesuffix(CENTRED_SUFFIX).removesuffix(OFFSET_SUFFIX)
        for rv in target.model.free_RVs
        if target.labels[rv.name][0] not in draws
    }
    if not terms or not all(x in draws for t in terms.values() for x in target.labels.get(t, [t])):
        return trace
    shape = next(iter(draws.values())).shape

    def evaluate_terms(value: float) -> dict[str, Any]:
        columns = {x: draws.get(x, np.full(shape, value)).ravel() for x in target.scalars}
        return target.constrain(target.unconstrain(columns)[0])

    first, second, values = evaluate_terms(0.25), evaluate_terms(0.75), {}
    for name, term in terms.items():
        reported = np.stack([draws[x].ravel() for x in target.labels[term]], axis=-1)
        fractions = (reported.reshape(first[term].shape) - first[term]) / (
            second[term] - first[term]
        )
        values[name] = (0.25 + fractions / 2).reshape(*shape, *target.get_shape(name))
    completed, added = trace.copy(), target.build_dataset(values).drop_vars(["chain", "draw"])
    completed["posterior"] = trace["posterior"].to_dataset().assign(added)
    return completed
