"""PyTensor's operations as plain NumPy functions of whole batches.

PyTensor's own Python code for them spends longer on checks than NumPy does on the numbers, and
loops in Python over the elements or the matrices of some.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from pytensor import scalar
from pytensor.graph import Apply, Op
from pytensor.graph.op import HasInnerGraph
from pytensor.tensor.basic import Alloc
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, Elemwise
from pytensor.tensor.linalg.decomposition.cholesky import Cholesky
from pytensor.tensor.linalg.solvers.general import Solve
from pytensor.tensor.linalg.solvers.triangular import SolveTriangular
from pytensor.tensor.shape import SpecifyShape
from pytensor.tensor.special import LogSumExp
from pytensor.tensor.utils import import_func_from_string

from exactbayes.common.arrays import Array

SHORT_AXIS_LENGTH = 12
OPERATION_COSTS = {
    scalar.GammaLn: 30,
    scalar.Softplus: 8,
    scalar.Sigmoid: 8,
    scalar.Log1mexp: 10,
    scalar.Exp: 2,
    scalar.Log: 2,
}

type Operation = Callable[..., Array | tuple[Array, ...]]


def get_numpy_operation(node: Apply) -> Operation | None:
    """Return a node's NumPy function; None if it would loop in Python or is unsafe in threads.

    Args:
        node: Of a graph.
    """
    match op := node.op:
        case Elemwise():
            return _wrap_elementwise(op, node.outputs[0].dtype)
        case Blockwise():
            return _wrap_blockwise(op.core_op, op.batch_ndim(node))
        case CAReduce() if not op.acc_dtype or op.acc_dtype == node.outputs[0].dtype:
            return lambda x: np.asarray(op.ufunc.reduce(x, op.axis, node.outputs[0].dtype))
        case SpecifyShape():
            return lambda x, *_: x
        case Alloc():
            return lambda x, *shape: np.broadcast_to(x, tuple(map(int, shape)))
        case LogSumExp():
            return partial(_compute_log_sum_exp, axis=op.axis)
        case HasInnerGraph():
            return None
    return partial(_wrap_perform, node)


def get_operation_cost(node: Apply) -> float:
    """Return about how many additions each number of its result costs. A view costs none.

    Args:
        node: Of a graph.
    """
    return (
        0 if node.op.view_map else OPERATION_COSTS.get(type(getattr(node.op, "scalar_op", None)), 1)
    )


def _wrap_perform(node: Apply, *inputs: Array) -> Any:
    cells: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.perform(node, list(inputs), cells)
    values = tuple(value for (value,) in cells)
    return values if len(values) > 1 else values[0]


def _wrap_elementwise(op: Elemwise, dtype: str) -> Operation | None:
    spec = op.nfunc_spec or getattr(op.scalar_op, "nfunc_spec", None)
    function = OWN.get(type(op.scalar_op)) or (spec and import_func_from_string(spec[0]))
    if not function or op.scalar_op.nout > 1:
        return None
    if not isinstance(function, np.ufunc):
        return lambda *xs: np.asarray(function(*xs), dtype)
    exactly = dtype if dtype.startswith("float") else None  # or small integers give half floats

    def apply(*xs: Array) -> Array:
        # NumPy loops along the last axis. If that is short, the batch goes innermost.
        short = xs[0].ndim > 1 and max(x.shape[-1] for x in xs) <= SHORT_AXIS_LENGTH
        call = partial(function, dtype=exactly, order="F" if short else "K")
        if len(xs) != function.nin:  # a sum or a product, whose small operands go together first
            operands = (x.astype(dtype, copy=False) for x in sorted(xs, key=np.size))
            return np.asarray(reduce(call, operands), dtype)
        return np.asarray(call(*xs), dtype)

    return apply


def _select_values(condition: Array, a: Array, b: Array) -> Array:
    """Most are guards of a parameter's range, which hold."""
    shape = np.broadcast(condition, a, b).shape
    if a.shape == shape and condition.all():
        return a
    if b.shape == shape and not condition.any():
        return b
    return np.where(condition, a, b)


def _compute_log_sum_exp(x: Array, axis: tuple[int, ...] | None) -> Array:
    top = x.max(axis=axis, keepdims=True).clip(-1e300, 1e300)
    return np.asarray(np.log(np.exp(x - top).sum(axis=axis)) + top.sum(axis=axis))


OWN: dict[type, Callable[..., Array]] = {
    scalar.Cast: np.asarray,
    scalar.Clip: lambda x, lower, upper: np.minimum(np.maximum(x, lower), upper),
    scalar.Log1mexp: lambda x: np.where(x < -np.log(2), np.log1p(-np.exp(x)), np.log(-np.expm1(x))),
    scalar.Second: lambda x, y: np.broadcast_to(y, np.broadcast(x, y).shape),
    scalar.Sigmoid: lambda x: np.exp(np.minimum(x, 0.0)) / (1 + np.exp(-np.abs(x, dtype=float))),
    scalar.Softplus: lambda x: np.maximum(x, 0.0) + np.log1p(np.exp(-np.abs(x, dtype=float))),
    scalar.Switch: _select_values,
}


def _wrap_blockwise(op: Op, batch_ndim: int) -> Operation | None:
    solver: Callable[[Array, Array], Array]
    if spec := getattr(op, "gufunc_spec", None):
        function: Operation = import_func_from_string(spec[0])
        return function
    if isinstance(op, LogSumExp) and op.axis is not None:
        return partial(_compute_log_sum_exp, axis=tuple(batch_ndim + axis for axis in op.axis))
    if isinstance(op, Cholesky) and op.lower:
        return partial(_apply_to_each_matrix, np.linalg.cholesky)
    if isinstance(op, SolveTriangular) and not op.unit_diagonal:
        solver = _solve_lower if op.lower else _solve_upper
    elif isinstance(op, Solve) and op.assume_a == "gen":
        solver = partial(_apply_to_each_matrix, np.linalg.solve)
    elif isinstance(op, Solve) and op.assume_a == "sym":
        solver = partial(_solve_symmetric, op.lower)
    else:
        return None
    return solver if op.b_ndim == 2 else lambda a, b: solver(a, b[..., None])[..., 0]


def _solve_lower(a: Array, b: Array) -> Array:
    """By substitution, one row of every matrix at a time."""
    x = np.empty(np.broadcast_shapes((*a.shape[:-1], 1), b.shape))
    for k in range(a.shape[-1]):
        row = a[..., k : k + 1, :]
        x[..., k, :] = (b[..., k, :] - (row[..., :k] @ x[..., :k, :])[..., 0, :]) / row[..., k]
    return x


def _solve_upper(a: Array, b: Array) -> Array:
    return _solve_lower(a[..., ::-1, ::-1], b[..., ::-1, :])[..., ::-1, :]


def _solve_symmetric(lower: bool, a: Array, b: Array) -> Array:
    """Only one triangle is read."""
    selected = np.tri(a.shape[-1], dtype=bool)
    return _apply_to_each_matrix(
        np.linalg.solve, np.where(selected if lower else selected.T, a, a.swapaxes(-1, -2)), b
    )


def _apply_to_each_matrix(function: Callable[..., Array], *batches: Array) -> Array:
    """NaN for the matrices on which it fails, as in PyTensor. NumPy would fail on them all."""
    try:
        return function(*batches)
    except np.linalg.LinAlgError:
        shape = np.broadcast_shapes(*(x.shape[:-2] for x in batches))
        if not shape:
            return np.full(batches[-1].shape, np.nan)
        broadcast = (np.broadcast_to(x, (*shape, *x.shape[-2:])) for x in batches)
        return np.array(
            [_apply_to_each_matrix(function, *one) for one in zip(*broadcast, strict=True)]
        )
