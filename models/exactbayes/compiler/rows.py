"""A graph of one point, evaluated at many points.

The batched NumPy evaluator is an optimisation: it re-implements PyTensor's operations so that
nothing is compiled. Where it lacks an operation, raises an exception, or differs from PyTensor in
`RowFunction.verify`, PyTensor evaluates the graph instead.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import graph_replace, rewrite_graph
from pytensor.graph.traversal import ancestors
from pytensor.scan.op import Scan
from pytensor.tensor import TensorVariable as Tensor

from exactbayes.common.arrays import Array
from exactbayes.common.errors import InputError
from exactbayes.compiler.compiled_loop import CompiledLoop, PythonLoop, compile_loop
from exactbayes.compiler.data import Data
from exactbayes.compiler.functions import PYTENSOR_LOCK, DataFunction, OperationCosts
from exactbayes.compiler.rewrites import vectorise_outputs

MAX_INTERPRETED_ROWS = 64  # more rows are worth compiling for
MEASURED_ROWS = 8
# Differences between two evaluators that rounding explains, by the size of a float in bytes.
RELATIVE_TOLERANCES = {4: 1e-5, 8: 1e-7}
ABSOLUTE_TOLERANCE = 1e-7


class EvaluationError(InputError):
    """PyTensor raised an exception at the rows `failed`; `outputs` is valid at the other rows."""

    def __init__(self, cause: str, outputs: list[Array], failed: Array) -> None:
        """Keep the results of the rows that did not fail.

        Args:
            cause: The exception's text.
            outputs: A batch of each.
            failed: Whether each row raised, shape (n,).
        """
        super().__init__(f"evaluating the model raised {cause}")
        self.outputs, self.failed = outputs, failed


class RowFunction:
    """Takes points, one in each row, and gives a batch of each output."""

    def __init__(self, outputs: Sequence[Tensor], parts: dict[Tensor, int | slice]) -> None:
        """Vectorise the graph, if NumPy can evaluate it.

        Args:
            outputs: Of the graph.
            parts: The graph's inputs, with their indices in a point.
        """
        self._outputs, self._parts = list(outputs), parts
        self.has_loops = any(v.owner and isinstance(v.owner.op, Scan) for v in ancestors(outputs))
        self._is_interpreted = not self.has_loops
        self._cached_shapes: tuple[Data | None, list[tuple[int, ...]]] = None, []
        self._vectorised: DataFunction | None = None
        if not self.has_loops:
            with suppress(Exception):  # an operation that cannot be vectorised
                self._vectorised = self._vectorise()

    def __call__(self, data: Data, points: Array) -> list[Array]:
        """Return each output with a leading axis for the rows, or raise `EvaluationError`.

        Args:
            data: A path, a DataFrame, a dict of columns or an array.
            points: Shape (n, d).
        """
        if self._vectorised:
            with suppress(Exception):  # PyTensor decides whether the error is the model's
                return self._evaluate_in_numpy(self._vectorised, data, points)
        return self._evaluate_in_pytensor(data, points)

    def verify(self, data: Data, points: Array) -> bool:
        """Compare the NumPy evaluator with PyTensor, and disable it if they differ.

        Args:
            data: The values of the model's shared variables.
            points: The points at which to compare, shape (n, d).

        Returns:
            False if they differed, in which case earlier results must be discarded.
        """
        if not (self._vectorised and len(points)):
            return True
        try:
            actual = self._evaluate_in_numpy(self._vectorised, data, points)
        except Exception:  # such a batch goes to PyTensor anyway; its other rows may not
            halves = np.array_split(points, 2) if len(points) > 1 else []
            return all(self.verify(data, half) for half in halves)
        with suppress(EvaluationError):
            if all(map(_are_close, actual, self._evaluate_in_pytensor(data, points))):
                return True
        self.use_compiled_code()
        return False

    def use_compiled_code(self) -> None:
        """Evaluate by PyTensor's compiled code from now on, which repays long computations."""
        self._vectorised, self._is_interpreted = None, False

    def measure(self, data: Data, point: Array) -> tuple[float, float] | None:
        """Return for one point the size of the largest array, and the cost in additions.

        Args:
            data: A path, a DataFrame, a dict of columns or an array.
            point: Shape (d,).
        """
        if not self._vectorised:
            return None
        operation_costs: OperationCosts = [(0, 0)]
        try:
            self._vectorised(
                data, np.tile(point, (MEASURED_ROWS, 1)), operation_costs=operation_costs
            )
        except Exception:
            return None
        sizes, costs = np.transpose(operation_costs)
        return (sizes * (costs > 0)).max() / MEASURED_ROWS, sizes @ costs / MEASURED_ROWS

    def _vectorise(self) -> DataFunction | None:
        points = pt.dmatrix("points")
        batches = {
            x: pt.specify_shape(points[:, index], (None, *x.type.shape))
            for x, index in self._parts.items()
        }
        pairs = zip(vectorise_outputs(self._outputs, batches), self._outputs, strict=True)
        function = DataFunction([points], [x if x.ndim > y.ndim else x[None] for x, y in pairs])
        return function if function.program else None

    @staticmethod
    def _evaluate_in_numpy(function: DataFunction, data: Data, points: Array) -> list[Array]:
        return [
            x if len(x) == len(points) else np.broadcast_to(x, (len(points), *x.shape[1:]))
            for x in function(data, np.asarray(points, float))
        ]

    def _evaluate_in_pytensor(self, data: Data, points: Array) -> list[Array]:
        with PYTENSOR_LOCK:
            if self._is_interpreted and 0 < len(points) <= MAX_INTERPRETED_ROWS:
                with suppress(Exception):  # the compiled loop tells which rows fail
                    rows = [self._interpreter(data, point) for point in points]
                    return [np.array(x) for x in zip(*rows, strict=True)]
            shapes, loop = self._get_shapes(data, points), self._compiled_loop
            self._is_interpreted = False
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])
        results, failed = loop(data, points, ends[-1])
        with np.errstate(invalid="ignore"):
            outputs = [
                x.reshape(len(points), *shape).astype(output.dtype, copy=False)
                for x, shape, output in zip(
                    np.split(results, ends[:-1], axis=1), shapes, self._outputs, strict=True
                )
            ]
        if failed.any():
            raise EvaluationError(self._describe_failure(data, points[failed][0]), outputs, failed)
        return outputs

    def _describe_failure(self, data: Data, point: Array) -> str:
        """Compiled code keeps no exception, so the interpreter repeats the evaluation."""
        try:
            self._interpreter(data, point)
        except Exception as error:
            return f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        return "an exception in compiled code"

    def _get_shapes(self, data: Data, points: Array) -> list[tuple[int, ...]]:
        if not any(output.ndim for output in self._outputs):
            return [()] * len(self._outputs)
        if self._cached_shapes[0] is not data:
            shapes = self._shape_function(data, points[0])
            self._cached_shapes = data, [tuple(shape.tolist()) for shape in shapes]
        return self._cached_shapes[1]

    @cached_property
    def _point_graph(self) -> tuple[Tensor, list[Tensor]]:
        point = pt.dvector("point")
        inputs = {x: x.type.filter_variable(point[index]) for x, index in self._parts.items()}
        return point, graph_replace(self._outputs, inputs, strict=False)

    @cached_property
    def _interpreter(self) -> DataFunction:
        point, outputs = self._point_graph
        return DataFunction([point], outputs, use_numpy=False)

    @cached_property
    def _shape_function(self) -> DataFunction:
        """Shape inference avoids evaluating the outputs, which may raise at the given point."""
        point, outputs = self._point_graph
        shapes = rewrite_graph([x.shape for x in outputs], ["ShapeOpt", "canonicalize"], clone=True)
        return DataFunction([point], shapes, use_numpy=False)

    @cached_property
    def _compiled_loop(self) -> CompiledLoop | PythonLoop:
        return compile_loop(*self._point_graph)


def _are_close(actual: Array, expected: Array) -> bool:
    """All non-finite values count as equal, since each means that the point is invalid."""
    if actual.shape != expected.shape:
        return False
    tolerance = RELATIVE_TOLERANCES.get(expected.itemsize, 0)
    with np.errstate(all="ignore"):
        is_close = np.isclose(actual, expected, tolerance, ABSOLUTE_TOLERANCE)
    return bool((is_close | ~(np.isfinite(actual) | np.isfinite(expected))).all())
