"""PyTensor graphs as NumPy functions that take a model's data as an input."""

import threading
import warnings
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pytensor
from pytensor.compile import Function
from pytensor.compile.mode import Mode
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph import Constant, FunctionGraph, graph_replace
from pytensor.graph.rewriting.basic import MergeOptimizer
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor import TensorType
from pytensor.tensor import TensorVariable as Tensor
from pytensor.tensor.sharedvar import TensorSharedVariable

from exactbayes.common.arrays import Array
from exactbayes.compiler.data import Data, find_shared_inputs, get_data_values
from exactbayes.compiler.lowering import convert_like, lower_outputs
from exactbayes.compiler.operations import get_numpy_operation, get_operation_cost

NUMPY = Mode(linker="py", optimizer="minimum_compile")
"""Needs no compiling, and is fast on batches."""


PYTENSOR_LOCK = threading.RLock()
"""Held by a worker thread while it builds a graph or calls a PyTensor function."""

type OperationCosts = list[tuple[int, float]]
"""For each operation, how many numbers it gave, and the cost of each."""


class DataFunction:
    """A graph evaluated on the data of whichever model it is called with."""

    def __init__(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], use_numpy: bool = True
    ) -> None:
        """Prepare the graph.

        Args:
            inputs: Those besides the data.
            outputs: Of the graph.
            use_numpy: If False, only PyTensor's own implementations run.
        """
        self._shared, placeholders, outputs = replace_shared_inputs(outputs)
        self._graph = [*inputs, *placeholders], outputs
        random = any(isinstance(v, SharedVariable) for v in graph_inputs(outputs))
        program = Program(*self._graph) if use_numpy and not random else None
        self.program = program if program and program.is_complete else None

    def __call__(
        self, data: Data, *inputs: Array, operation_costs: OperationCosts | None = None
    ) -> list[Array]:
        """Return the outputs.

        Args:
            data: A path, a DataFrame, a dict of columns or an array.
            operation_costs: If given, the size and cost of each operation are appended to it.
            *inputs: A value for each.
        """
        arguments = [*inputs, *get_data_values(self._shared, data)]
        with np.errstate(all="ignore"):
            if self.program:
                return self.program(arguments, operation_costs)
            with (
                PYTENSOR_LOCK
            ):  # a PyTensor function has one set of buffers, and its flags are global
                return list(self._function(*arguments))

    @cached_property
    def _function(self) -> Function:
        # With a compiler, the inner graph of a distribution such as LKJ takes it half a minute.
        with warnings.catch_warnings(action="ignore"), pytensor.config.change_flags(cxx=""):
            return pytensor.function(*self._graph, mode=NUMPY, on_unused_input="ignore")


class Program:
    """A graph as a series of NumPy calls."""

    def __init__(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        """Find a NumPy operation for each node; `is_complete` says whether all have one.

        Args:
            inputs: All of the graph's.
            outputs: Of the graph.
        """
        self._graph = graph = FunctionGraph(inputs, outputs, clone=True)
        MergeOptimizer().rewrite(graph)
        self._constants = {v: v.data for v in graph.variables if isinstance(v, Constant)}
        nodes = graph.toposort()
        # An array is freed after its last use, so that the next takes its place in the cache.
        last_uses = {v: node for node in nodes for v in node.inputs if v not in graph.outputs}
        self._steps = [
            (node, operation, {v for v in node.inputs if last_uses.get(v) is node})
            for node in nodes
            if (operation := get_numpy_operation(node))
        ]
        self.is_complete = len(self._steps) == len(nodes)

    def __call__(
        self, arguments: Sequence[Array], operation_costs: OperationCosts | None = None
    ) -> list[Array]:
        """Return the outputs.

        Args:
            arguments: A value for each input.
            operation_costs: If given, the size and cost of each operation are appended to it.
        """
        values = self._constants | dict(zip(self._graph.inputs, arguments, strict=True))
        for node, operation, spent in self._steps:
            result = operation(*[values[v] for v in node.inputs])
            if len(node.outputs) > 1:
                values.update(zip(node.outputs, result, strict=True))
            else:
                values[node.outputs[0]] = result
            if operation_costs is not None:
                operation_costs.append((np.size(values[node.outputs[0]]), get_operation_cost(node)))
            for v in spent:
                del values[v]
        return [values[v] for v in self._graph.outputs]


def replace_shared_inputs(
    outputs: Sequence[Tensor],
) -> tuple[list[TensorSharedVariable], list[Tensor], list[Tensor]]:
    """Return the shared variables, plain inputs that stand for them, and the outputs on those.

    Args:
        outputs: Of the graph.
    """
    shared = find_shared_inputs(outputs)
    placeholders = [TensorType(x.dtype, x.type.shape)() for x in shared]
    replacements = {x: convert_like(y, x) for x, y in zip(shared, placeholders, strict=True)}
    return shared, placeholders, lower_outputs(graph_replace(outputs, replacements))
