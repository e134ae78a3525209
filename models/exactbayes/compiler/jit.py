"""PyTensor graphs as Numba functions, kept in PyTensor's disk cache."""

import ctypes
import warnings
from collections.abc import Sequence
from hashlib import sha256
from pickle import UnpicklingError
from typing import Any

import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.compile.mode import NUMBA
from pytensor.graph import FunctionGraph, graph_replace
from pytensor.graph.destroyhandler import DestroyHandler
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_funcify_ensure_cache
from pytensor.scalar import ScalarType
from pytensor.tensor import TensorVariable as Tensor

from exactbayes.common.arrays import Array


def compile_c_function(
    source: str, signature: object, inputs: Sequence[Tensor] = (), outputs: Sequence[Tensor] = ()
) -> Any:
    """Return `function` of the source as a C function, which may call the graph as `graph`.

    Args:
        source: Python for Numba.
        signature: Numba's, of that function.
        inputs: Of the graph.
        outputs: Of the graph.
    """
    try:
        return _compile_source(source, signature, inputs, outputs)
    except (EOFError, UnpicklingError, OSError):  # a cache that is cut short, or read-only
        with pytensor.config.change_flags(numba__cache=False):
            return _compile_source(source, signature, inputs, outputs)


def _compile_source(
    source: str, signature: object, inputs: Sequence[Tensor], outputs: Sequence[Tensor]
) -> Any:
    graph, key = _convert_to_numba(inputs, outputs) if outputs else (None, "no graph")
    key = key if pytensor.config.numba__cache else None
    # A cached function imports this module by name, so a release that moves it needs other keys.
    inputs_of_key = f"{__name__}{source}{key}{pytensor.config.numba__fastmath}"
    key = key and sha256(inputs_of_key.encode()).hexdigest()
    names = {"__name__": __name__, "np": np, "carray": numba.carray, "graph": graph}
    function = compile_numba_function_src(source, "function", names, cache_key=key)
    with warnings.catch_warnings(action="ignore", category=numba.NumbaWarning):
        return numba.cfunc(signature, cache=key is not None, error_model="numpy")(function)


def build_data_arguments(variables: Sequence[Tensor], first: int) -> tuple[list[str], int]:
    """Return source for the arrays in `data[first:]`, and the number of entries in `sizes`.

    `sizes` holds one number of the caller's, and then the shape of each array.

    Args:
        variables: The graph's array inputs.
        first: The index of the first in `data`.
    """
    arguments, rank = [], 1
    for k, variable in enumerate(variables, first):
        shape = "".join(f"sizes[{rank + axis}], " for axis in range(variable.ndim))
        dtype = variable.dtype.replace("bool", "bool_")
        array = f"carray(data[{k}], ({shape or 1}), np.{dtype})"
        arguments.append(array if variable.ndim else f"{array}[0]")
        rank += variable.ndim
    return arguments, rank


type Pointers = ctypes.Array[ctypes.c_void_p]


def allocate_buffers(
    number: int, buffers: Sequence[Array], inputs: Sequence[Array]
) -> tuple[list[Array], Pointers]:
    """Return the arrays that `data` points to, which the caller must keep alive, and `data` itself.

    Args:
        number: The first entry of `sizes`.
        buffers: The caller's arrays.
        inputs: The values of the graph's inputs.
    """
    sizes = np.array([number, *(n for array in inputs for n in array.shape)], np.int64)
    arrays = [sizes, *buffers, *inputs]
    return arrays, (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))


def _convert_to_numba(
    inputs: Sequence[Tensor], outputs: Sequence[Tensor]
) -> tuple[Any, str | None]:
    """The graph as a Numba function of plain scalars and arrays, and its key in the cache."""
    scalars = {x: ScalarType(x.dtype)() for x in inputs if not x.ndim}
    outputs = graph_replace(
        outputs, {x: pt.tensor_from_scalar(s) for x, s in scalars.items()}, strict=False
    )
    graph = FunctionGraph(
        [scalars.get(x, x) for x in inputs],
        [x if x.ndim else pt.scalar_from_tensor(x) for x in outputs],
        clone=True,
    )
    graph.attach_feature(DestroyHandler())  # it also undoes any fusion that would make a cycle
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Loop fusion failed")  # harmless; seen with no C compiler
        # Working in place would overwrite the data.
        NUMBA.excluding("inplace").optimizer.rewrite(graph)
    function, key = numba_funcify_ensure_cache(graph, squeeze_output=False)
    return function, key
