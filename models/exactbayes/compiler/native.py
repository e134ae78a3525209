"""Compile a log density and its gradient into the C functions that nutpie calls.

nutpie's own compiler builds these anew in every process, which takes longer than all the rest of
a run. These are stored in PyTensor's disk cache, and read their data through pointers.
"""

import ctypes
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import pytensor
from numba.types import CPointer, float64, int64, uint64, voidptr
from pytensor.tensor import TensorVariable as Tensor

from exactbayes.common.arrays import Array
from exactbayes.compiler.data import Data, get_data_values
from exactbayes.compiler.functions import replace_shared_inputs
from exactbayes.compiler.graph import ModelGraph
from exactbayes.compiler.jit import (
    Pointers,
    allocate_buffers,
    build_data_arguments,
    compile_c_function,
)

MAX_DENSE = 8  # parameters, for coordinates that are sheared
VECTOR = CPointer(float64)

# `data` points to the arrays' sizes, the centre, the basis, room for the terms, and the graph's
# other inputs. Plain loops and scalars stand in for array operations, each of which takes Numba a
# tenth of a second to compile. Status 4 is nutpie's code for a point to step back from.
LOGP_SOURCE = """
def function(count, position, gradient, logp, data):
    size, sizes = np.int64(count), carray(data[0], {rank}, np.int64)
    centre, basis = carray(data[1], size, np.float64), carray(data[2], (size, size), np.float64)
    work = np.empty(2 * size)  # the point, then the slope there
    for i in range(size):
        work[i], gradient[i] = centre[i], 0.0
        for j in {neighbours}:
            work[i] += basis[i, j] * position[j]
    try:
        outputs = graph({inputs})
    except Exception:  # a C function would return 0, which is success
        logp[0] = -np.inf
        return 4
    logp[0], terms = outputs[0], carray(data[3], sizes[0], np.float64)
    for i in range(sizes[0]):
        terms[i] = {term}
{slopes}
    check = logp[0]
    for i in range(size):
        check += 0.0 * work[size + i]
        for j in {neighbours}:
            gradient[j] += basis[i, j] * work[size + i]
    return 0 if np.isfinite(check) else 4
"""

COPY_SOURCE = """
def function(size, copied, position, copy, data):
    for i in range(size):
        copy[i] = position[i]
    return 0
"""


class NativeDensity:
    """A density of `position`, where the `parts` are stretches of `centre + basis @ position`.

    `terms` is a vector of log densities that add up to `logp`, or None if that is the only one.
    `extra` are inputs besides the model's data. Unless `dense`, the basis is diagonal.
    """

    def __init__(
        self,
        parts: Mapping[Tensor, int | slice],
        logp: Tensor,
        extra: Sequence[Tensor] = (),
        terms: Tensor | None = None,
        dense: bool = True,
    ) -> None:
        """Compile a log density and its gradient.

        Args:
            parts: The graph's inputs, with their indices in a point.
            logp: The log density.
            extra: Further inputs, whose values `bind` takes.
            terms: A vector that `Density.terms` gives, if not the log density alone.
            dense: Whether nutpie's points pass through an affine map.
        """
        slopes = pytensor.grad(logp, list(parts), disconnected_inputs="ignore")
        self._shared, placeholders, outputs = replace_shared_inputs(
            [logp, *slopes, *([] if terms is None else [terms])]
        )
        self._inputs = [*extra, *placeholders]
        self._size = sum(1 if isinstance(at, int) else at.stop - at.start for at in parts.values())

        inputs, stores = [], []
        for k, at in enumerate(parts.values(), 1):
            if isinstance(at, int):
                inputs.append(f"work[{at}]")
                stores.append(f"    work[size + {at}] = outputs[{k}]")
            else:
                inputs.append(f"work[{at.start}:{at.stop}]")
                stores.append(
                    f"    for i in range({at.stop - at.start}): "
                    f"work[size + {at.start} + i] = outputs[{k}][i]"
                )
        arguments, rank = build_data_arguments(self._inputs, first=4)
        source = LOGP_SOURCE.format(
            rank=rank,
            neighbours="range(size)" if dense else "range(i, i + 1)",
            inputs=", ".join(inputs + arguments),
            term="logp[0]" if terms is None else "outputs[-1][i]",
            slopes="\n".join(stores),
        )
        signature = int64(uint64, VECTOR, VECTOR, VECTOR, CPointer(voidptr))

        self.function = compile_c_function(source, signature, [*parts, *self._inputs], outputs)

    def bind(self, data: Data, extra: Sequence[Array] = ()) -> "Density":
        """Return the density on given data.

        Args:
            data: A path, a DataFrame, a dict of columns or an array.
            extra: The values of the further inputs.
        """
        values = zip([*extra, *get_data_values(self._shared, data)], self._inputs, strict=True)
        inputs = [np.array(x, variable.dtype, order="C") for x, variable in values]
        return Density(self.function, self._size, inputs)


def compile_model(graph: ModelGraph) -> NativeDensity:
    """Return the model's density as a C function.

    Args:
        graph: With no discrete variable.
    """
    return NativeDensity(graph.parts, graph.logp, dense=sum(graph.sizes) <= MAX_DENSE)


@dataclass(frozen=True)
class Density:
    """A compiled density with its data."""

    function: Any
    size: int
    inputs: list[Array]

    def logp(self, points: Array) -> Array:
        """Return the log density at each point, shape (n,).

        Args:
            points: Shape (n, d).
        """
        return self.terms(points, 1).ravel()

    def terms(self, points: Array, count: int) -> Array:
        """Return the terms at each point, shape (n, count).

        Args:
            points: Shape (n, d).
            count: Their number.
        """
        arrays, pointers = self._allocate_buffers(np.zeros(self.size), np.eye(self.size), count)
        position, gradient, logp = ((ctypes.c_double * n)() for n in (self.size, self.size, 1))
        function, terms = self.function.ctypes, np.empty((len(points), count))
        for row, values in enumerate(points.tolist()):
            position[:], arrays[3][:] = values, -np.inf
            function(self.size, position, gradient, logp, pointers)
            terms[row] = arrays[3]
        return terms

    def logp_and_grad(self, x: Array) -> tuple[float, Array]:
        """Return the log density and its gradient.

        Args:
            x: One point, shape (d,).
        """
        vector, logp = ctypes.c_double * self.size, ctypes.c_double()
        position, gradient = vector.from_buffer_copy(np.ascontiguousarray(x, float)), vector()
        self.function.ctypes(self.size, position, gradient, logp, self._default_buffers[1])
        return -np.inf if math.isnan(logp.value) else logp.value, np.frombuffer(gradient)

    def build_nutpie_model(self, centre: Array, basis: Array, start: Callable[[int], Array]) -> Any:
        """Return nutpie's model of z, where a point is `centre + basis @ z`.

        Args:
            centre: Shape (d,).
            basis: A covariance factor, shape (d, d).
            start: Maps a seed to an initial z.
        """
        from nutpie.compile_pymc import CompiledPyMCModel

        arrays, pointers = self._allocate_buffers(centre, basis, 0)
        return CompiledPyMCModel(
            compiled_logp_func=self.function,
            compiled_expand_func=_compile_copy_function(),
            initial_point_func=start,
            shared_data=dict(enumerate(arrays)),  # keeps alive what user_data points to
            user_data=np.array(list(pointers), np.uintp),
            shape_info=(["position"], [slice(self.size)], [(self.size,)]),
            n_expanded=self.size,
            dims={},
            shared_var_keys={},
            logp_func=None,
            expand_func=None,
            _n_dim=self.size,
            _shapes={"position": (self.size,)},
            _coords={},
        )

    @cached_property
    def _default_buffers(self) -> tuple[list[Array], Pointers]:
        return self._allocate_buffers(np.zeros(self.size), np.eye(self.size), 0)

    def _allocate_buffers(
        self, centre: Array, basis: Array, terms: int
    ) -> tuple[list[Array], Pointers]:
        frame = [np.ascontiguousarray(x, float) for x in (centre, basis)]
        return allocate_buffers(terms, [*frame, np.empty(terms)], self.inputs)


@cache
def _compile_copy_function() -> Any:
    return compile_c_function(COPY_SOURCE, int64(uint64, uint64, VECTOR, VECTOR, voidptr))
