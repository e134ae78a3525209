"""A graph of one point, compiled by PyTensor's Numba back end and looped over many points."""

import warnings

import numpy as np
import pytensor
import pytensor.tensor as pt
from numba.types import CPointer, int64, voidptr
from pytensor.tensor import TensorVariable as Tensor
from pytensor.tensor.sharedvar import TensorSharedVariable

from exactbayes.common.arrays import Array, map_in_threads
from exactbayes.common.cores import get_core_count
from exactbayes.compiler.data import Data, get_data_values
from exactbayes.compiler.functions import PYTENSOR_LOCK, replace_shared_inputs
from exactbayes.compiler.jit import allocate_buffers, build_data_arguments, compile_c_function

MIN_ROWS_PER_THREAD = 64
OBJECT_MODE_WARNING = "Numba will use object mode"

# `data` points to the sizes, the points, the results, the failure flags and the graph's inputs.
SOURCE = """
def function(count, size, data):
    sizes = carray(data[0], {rank}, np.int64)
    points = carray(data[1], (count, size), np.float64)
    results = carray(data[2], (count, sizes[0]), np.float64)
    failed = carray(data[3], count, np.bool_)
    for row in range(count):
        try:
            (values,) = graph(points[row], {inputs})
            for i in range(min(len(values), sizes[0])):
                results[row, i] = values[i]
        except Exception:
            failed[row] = True
    return 0
"""


def compile_loop(point: Tensor, outputs: list[Tensor]) -> "CompiledLoop | PythonLoop":
    """Return a function that gives `outputs`, flattened and concatenated, for each row.

    Args:
        point: The graph's input, a vector.
        outputs: Of the graph.
    """
    flat = pt.concatenate([x.ravel().astype("float64") for x in outputs])
    with warnings.catch_warnings():
        warnings.filterwarnings("error", OBJECT_MODE_WARNING)
        try:
            return CompiledLoop(point, flat)
        except UserWarning:
            warnings.filterwarnings("ignore", OBJECT_MODE_WARNING)
            return PythonLoop(point, flat)


class PythonLoop:
    """For a graph with a Python operation, whose exceptions would crash a compiled loop."""

    def __init__(self, point: Tensor, output: Tensor) -> None:
        """Compile the graph.

        Args:
            point: The graph's input, a vector.
            output: The graph's output, a vector.
        """
        self._shared, inputs, graph = replace_shared_inputs([output])
        self._function = pytensor.function(
            [point, *inputs], graph[0], mode="NUMBA", on_unused_input="ignore", trust_input=True
        )

    def __call__(self, data: Data, points: Array, row_size: int) -> tuple[Array, Array]:
        """Return the results, shape (n, row_size), and which rows raised an exception.

        Args:
            data: A path, a DataFrame, a dict of columns or an array.
            points: Shape (n, d).
            row_size: The length of that output.
        """
        inputs = _get_inputs(self._shared, data)
        results, failed = np.full((len(points), row_size), np.nan), np.zeros(len(points), bool)
        with PYTENSOR_LOCK, np.errstate(all="ignore"):
            for row, point in enumerate(np.array(points, float, order="C")):
                try:
                    results[row] = self._function(point, *inputs)
                except Exception:
                    failed[row] = True
        return results, failed


class CompiledLoop:
    """Loops in compiled code, which releases the GIL."""

    def __init__(self, point: Tensor, output: Tensor) -> None:
        """Compile the graph.

        Args:
            point: The graph's input, a vector.
            output: The graph's output, a vector.
        """
        self._shared, inputs, graph = replace_shared_inputs([output])
        arguments, rank = build_data_arguments(inputs, first=4)
        source = SOURCE.format(rank=rank, inputs=", ".join(arguments))
        self._function = compile_c_function(
            source, int64(int64, int64, CPointer(voidptr)), [point, *inputs], graph
        )

    def __call__(self, data: Data, points: Array, row_size: int) -> tuple[Array, Array]:
        """Return the results, shape (n, row_size), and which rows raised an exception.

        Args:
            data: A path, a DataFrame, a dict of columns or an array.
            points: Shape (n, d).
            row_size: The length of that output.
        """
        inputs = _get_inputs(self._shared, data)
        points = np.array(points, float, order="C")
        results, failed = np.full((len(points), row_size), np.nan), np.zeros(len(points), bool)

        def evaluate_chunk(buffers: tuple[Array, ...]) -> None:
            _keep_allocated, pointers = allocate_buffers(row_size, buffers, inputs)
            self._function.ctypes(*buffers[0].shape, pointers)

        thread_count = min(get_core_count(), 1 + len(points) // MIN_ROWS_PER_THREAD)
        chunks = (np.array_split(x, thread_count) for x in (points, results, failed))
        map_in_threads(evaluate_chunk, list(zip(*chunks, strict=True)))
        return results, failed


def _get_inputs(shared: list[TensorSharedVariable], data: Data) -> list[Array]:
    pairs = zip(get_data_values(shared, data), shared, strict=True)
    return [np.array(x, variable.dtype, order="C") for x, variable in pairs]
