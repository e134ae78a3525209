"""Whether a model's marginal likelihood is defined, and on which data."""

from collections.abc import Iterator

import numpy as np
import pymc as pm
from pymc.distributions.transforms import _default_transform
from pymc.logprob.transforms import IntervalTransform
from pytensor.graph import Op
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable as Tensor

from exactbayes.common.arrays import Array
from exactbayes.compiler.functions import NUMPY
from exactbayes.compiler.graph import is_discrete

PRIOR_DRAW_COUNT = 2_000  # none may lie outside the range of a transform


def find_undefined_evidence(model: pm.Model) -> str | None:
    """Return why the model's density does not integrate to its marginal likelihood, or None.

    Args:
        model: A PyMC model.
    """
    if model.potentials:
        return f"the Potential {model.potentials[0].name} need not be normalised"
    if not model.observed_RVs:
        return "it has no observed data"
    for rv in model.basic_RVs:
        for op in _list_operations([rv], set(model.basic_RVs) - {rv}):
            if isinstance(op, pm.Flat | pm.HalfFlat):
                return f"{rv.name} has an improper prior"
            if isinstance(op, pm.CAR | pm.ICAR):
                return f"the density of {rv.name} omits its normalising constant"
            if "CustomDist" in type(op).__name__:
                return f"the density of {rv.name} is a custom one, which need not be normalised"
    for rv in model.free_RVs:
        if _is_truncated_by_transform(rv, model):
            return (
                f"the transform of {rv.name} restricts its support without renormalising its prior"
            )
    return None


def _list_operations(outputs: list[Tensor], blockers: set[Tensor]) -> Iterator[Op]:
    for variable in ancestors(outputs, blockers):
        if variable.owner and variable not in blockers:
            yield variable.owner.op
            yield from _list_operations(getattr(variable.owner.op, "inner_outputs", []), set())


def _is_truncated_by_transform(rv: Tensor, model: pm.Model) -> bool:
    """Draws of the prior ignore the transform, so they show what it cannot reach."""
    transform = model.rvs_to_transforms[rv]
    is_default = type(transform) is type(_default_transform(rv.owner.op, rv))
    if transform is None or (is_default and not isinstance(transform, IntervalTransform)):
        return False
    restored = transform.backward(transform.forward(rv, *rv.owner.inputs), *rv.owner.inputs)
    with np.errstate(all="ignore"):
        before, after = pm.draw([rv, restored], PRIOR_DRAW_COUNT, random_seed=0, mode=NUMPY)
    return not np.allclose(before, after, rtol=1e-4, atol=1e-6)


def get_observations(model: pm.Model) -> tuple[Array, Array]:
    """Return the sorted discrete observations, and the sorted continuous ones.

    Neither names nor order matter to the evidence; but a mass and a density do not compare.

    Args:
        model: A PyMC model.
    """
    parts: dict[bool, list[Array]] = {True: [], False: []}
    for rv in model.observed_RVs:
        parts[is_discrete(rv)].append(np.ravel(pm.draw(model.rvs_to_values[rv], mode=NUMPY)))
    discrete, continuous = (np.sort(np.concatenate([[], *x])) for x in parts.values())
    return discrete, continuous
