"""Between the plain tensors that the compiler takes and the labelled ones of `pymc.dims`."""

from collections.abc import Sequence

from pytensor.graph import Variable, rewrite_graph
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable as Tensor


def is_labelled(variable: Variable) -> bool:
    """Return whether a variable has named dimensions.

    Args:
        variable: Of any graph.
    """
    return hasattr(variable.type, "dims")


def lower_outputs(outputs: Sequence[Variable]) -> list[Tensor]:
    """Return the same values, computed by plain tensor operations.

    Args:
        outputs: Labelled or plain.
    """
    if not any(map(is_labelled, ancestors(outputs))):
        return list(outputs)
    plain = [x.values if is_labelled(x) else x for x in outputs]
    return list(rewrite_graph(plain, include=["lower_xtensor"], clone=True))


def convert_like(tensor: Tensor, variable: Variable) -> Variable:
    """Return a tensor with the type of a variable, so that it can replace that variable.

    Args:
        tensor: Of the variable's shape.
        variable: Labelled or plain.
    """
    tensor = tensor.astype(variable.dtype)
    if is_labelled(variable):
        from pytensor.xtensor import as_xtensor

        tensor = as_xtensor(tensor, dims=variable.type.dims)
    return variable.type.filter_variable(tensor)
