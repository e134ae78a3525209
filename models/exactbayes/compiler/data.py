"""Keep a model's data out of its graph, so that new data compile nothing."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from weakref import WeakKeyDictionary

import numpy as np
import pymc as pm
import pytensor
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph import Variable
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor.sharedvar import TensorSharedVariable

from exactbayes.common.arrays import Array

type Data = Mapping[object, Array]
"""Values by the container of their shared variable, which its clones have in common."""

structures: WeakKeyDictionary[pm.Model, Hashable] = WeakKeyDictionary()
"""Equal for models that differ only in their data."""


def build_with_shared_data(build: Callable[..., pm.Model], **arguments: object) -> pm.Model:
    """Return `build(**arguments)`, with each float or array as a shared variable.

    Lists are labels. Any other argument may change the graph, which is then compiled anew.

    Args:
        build: Makes a model.
        **arguments: Its data and options.
    """
    structure, given = [], {}
    for name, value in arguments.items():
        if isinstance(value, float | np.ndarray):
            given[name] = pytensor.shared(np.asarray(value), name=f"given_{name}")
            structure.append(given[name].type)
        else:
            given[name] = value
            structure.append(None if isinstance(value, list) else value)
    model = build(**given)
    structures[model] = build, *structure
    return model


def find_shared_inputs(outputs: Sequence[Variable]) -> list[TensorSharedVariable]:
    """Return the shared arrays that a graph reads.

    Args:
        outputs: Of the graph.
    """
    return [
        v
        for v in graph_inputs(outputs)
        if isinstance(v, SharedVariable) and hasattr(v.type, "shape")
    ]


def find_model_data(model: pm.Model) -> list[TensorSharedVariable]:
    """Return the model's shared arrays, in an order that is the same for one structure.

    Args:
        model: A PyMC model.
    """
    observed = [model.rvs_to_values[rv] for rv in model.observed_RVs]
    return find_shared_inputs([*model.named_vars.values(), *observed, *model.dim_lengths.values()])


def get_data_values(shared: Sequence[TensorSharedVariable], data: Data) -> list[Array]:
    """Return each variable's value in `data`, or else its current one.

    Args:
        shared: The variables.
        data: A path, a DataFrame, a dict of columns or an array.
    """
    return [data.get(v.container, v.get_value(borrow=True)) for v in shared]
