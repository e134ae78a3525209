"""Refuse at once the models that have no density to integrate."""

import pymc as pm
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.type import RandomType

from exactbayes.common.errors import InputError
from exactbayes.compiler.graph import is_discrete
from exactbayes.density.target import Target

POINT_MASS_OPERATIONS = "Censored", "Hurdle", "DiracDelta", "Clip"


def build_target(model: object) -> Target:
    """Return the target of a user's model.

    Args:
        model: What the user gave.

    Raises:
        InputError: It is no PyMC model, or has no density to integrate.
    """
    if not isinstance(model, pm.Model):
        raise InputError(f"the model must be a pm.Model, not a {type(model).__name__}")
    if not model.free_RVs:
        raise InputError("the model has no free parameters")
    for rv in model.free_RVs:
        if not is_discrete(rv) and _has_point_mass(rv, set(model.basic_RVs) - {rv}):
            raise InputError(
                f"{rv.name} has a point mass beside its density, which neither a reference nor "
                "NUTS can follow: write it as a Deterministic of an indicator or "
                "an uncensored variable"
            )
    try:
        target = Target(model)
        random = any(isinstance(v.type, RandomType) for v in ancestors([target.graph.logp]))
    except (NotImplementedError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"the model's log density cannot be built: {str(error).splitlines()[0]}"
        ) from error
    if random:
        raise InputError(
            "the model's log density is random, as with a Minibatch: give it all the data"
        )
    return target


def _has_point_mass(variable: Variable, others: set[Variable]) -> bool:
    """Look through the variable's own distribution and its components, but not their parameters."""
    node = variable.owner
    if node is None or variable in others:
        return False
    name = type(getattr(node.op, "scalar_op", node.op)).__name__
    if any(kind in name for kind in POINT_MASS_OPERATIONS):
        return True
    if "CustomSymbolicDist" in name:
        return _has_point_mass(node.op.inner_outputs[node.outputs.index(variable)], set())
    return "Mixture" in name and any(_has_point_mass(x, others) for x in node.inputs[2:])
