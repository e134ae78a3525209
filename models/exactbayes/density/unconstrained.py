"""Draws that were saved on the sampler's scale, such as `sigma_log__`."""

import re
from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt
import xarray as xr
from pymc.logprob.utils import replace_rvs_by_values
from pytensor.graph import vectorize_graph
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable as Tensor

from exactbayes.common.arrays import Array, Columns
from exactbayes.common.labels import Label, escape_slashes, label_elements
from exactbayes.compiler.functions import NUMPY
from exactbayes.density.target import Target
from exactbayes.inputs.matching import match_parameters


def has_transformed_variables(trace: xr.DataTree, rename: Mapping[str, str] | None = None) -> bool:
    """Return whether a name in the trace ends as `sigma_log__` does.

    Args:
        trace: With a `posterior` group.
        rename: From the trace's names to the model's.
    """
    names = [*map(str, trace["posterior"].data_vars), *(rename or {}).values()]
    return any(re.search(r"_[a-z-]+__($|[.\[])", name) for name in names)


def add_constrained_variables(
    trace: xr.DataTree, target: Target, rename: Mapping[str, str] | None = None
) -> xr.DataTree:
    """Return the trace with each parameter that it held only in transformed form.

    Args:
        trace: With a `posterior` group.
        target: The model with its data.
        rename: From the trace's names to the model's.
    """
    if not has_transformed_variables(trace, rename):
        return trace
    model, posterior = target.model, trace["posterior"].to_dataset()
    shapes = dict(zip((rv.name for rv in target.graph.variables), target.graph.shapes, strict=True))
    known: dict[Tensor, Array] = {}
    for rv in model.free_RVs:
        labels = target.labels[rv.name]
        if matched := match_parameters(trace, labels, rename).draws:
            known[rv] = _stack_columns(matched, labels, target.get_shape(rv.name))
            continue
        value, transform = model.rvs_to_values[rv], model.rvs_to_transforms[rv]
        labels = label_elements(value.name, target.get_coords(rv.name, shapes[rv.name]))
        if not (transform and (found := match_parameters(trace, labels, rename)).draws):
            continue
        # A bound may depend on other parameters, which must then be in the trace too.
        singles = {other: other.type() for other in known}
        (output,) = replace_rvs_by_values(
            [transform.backward(value, *rv.owner.inputs)], rvs_to_values=singles
        )
        if set(model.free_RVs) & set(ancestors([output])):
            continue
        with target.use_target_data(), np.errstate(all="ignore"):
            batches = {singles[other]: x.astype(other.dtype) for other, x in known.items()}
            batches[value] = _stack_columns(found.draws, labels, shapes[rv.name])
            batched = vectorize_graph(output, {v: pt.as_tensor(x) for v, x in batches.items()})
            known[rv] = batched.eval(mode=NUMPY)
        draws = target.build_dataset({rv.name: known[rv]})[escape_slashes(rv.name)]
        for dim in draws.dims[2:] if len(found.draws) < len(labels) else ():
            draws = draws.dropna(dim, how="all")
        if draws.size:
            draws.attrs["alignment_note"] = " ".join(found.notes)
            posterior = _add_variable(posterior, draws)
    completed = trace.copy()
    completed["posterior"] = posterior
    return completed


def _stack_columns(columns: Columns, labels: list[Label], shape: tuple[int, ...]) -> Array:
    """Return the draws with shape (chain, draw, *shape); NaN for an element that is missing."""
    missing = np.full(next(iter(columns.values())).shape, np.nan)
    stacked = np.stack([columns.get(label, missing) for label in labels], axis=-1)
    return stacked.reshape(*missing.shape, *shape)


def _add_variable(posterior: xr.Dataset, draws: xr.DataArray) -> xr.Dataset:
    """A dimension that the trace labels in another way gets a new name, and so keeps its labels."""
    conflicts = {
        dim: f"{draws.name}_{dim}"
        for dim in draws.dims[2:]
        if dim in posterior.dims and not draws.indexes[dim].equals(posterior.indexes.get(dim))
    }
    return posterior.assign({draws.name: draws.drop_vars(["chain", "draw"]).rename(conflicts)})
