"""Rewrite a batched graph into operations that NumPy applies to whole arrays."""

from collections.abc import Mapping, Sequence

import numpy as np
import pytensor.tensor as pt
from pytensor.assumptions.specify import SpecifyAssumptions
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.ops import ViewOp
from pytensor.compile.rewriting import inline_ofg_node
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph import Apply, Constant, FunctionGraph, rewrite_graph, vectorize_graph
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.graph.traversal import ancestors
from pytensor.scalar import GE, LE, Neg, Pow, Sigmoid, Softplus
from pytensor.tensor import TensorVariable as Tensor
from pytensor.tensor.basic import Alloc, AllocDiag, AllocEmpty, Eye, Join
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.math import Dot
from pytensor.tensor.rewriting.basic import constant_folding
from pytensor.tensor.rewriting.blockwise import local_useless_unbatched_blockwise
from pytensor.tensor.rewriting.subtensor import bool_idx_to_nonzero, local_blockwise_inc_subtensor
from pytensor.tensor.shape import Shape
from pytensor.tensor.special import LogSumExp


def vectorise_outputs(outputs: Sequence[Tensor], batches: Mapping[Tensor, Tensor]) -> list[Tensor]:
    """Return the outputs for a batch of each input, in operations on whole arrays.

    Args:
        outputs: Of the graph.
        batches: The batched replacement of each input.
    """
    plain = rewrite_graph(list(outputs), include=["lower_xtensor"], clone=True)
    return _rewrite_for_numpy(vectorize_graph(_rewrite_for_numpy(plain), batches))


def _rewrite_for_numpy(outputs: Sequence[Tensor]) -> list[Tensor]:
    rewrite = in2out(
        _fold_known_shape,
        constant_folding,
        local_useless_unbatched_blockwise,
        local_blockwise_inc_subtensor,
        _arrange_axes,
        _simplify_graph,
    )
    for step in (
        in2out(_inline_graph, _merge_softplus, _merge_products, bool_idx_to_nonzero),
        rewrite,
    ):
        outputs = rewrite_graph(list(outputs), include=(), custom_rewrite=step, clone=True)
    return list(outputs)


@node_rewriter([OpFromGraph])  # type: ignore[untyped-decorator]
def _inline_graph(_: FunctionGraph, node: Apply) -> list[Tensor] | None:
    """It would run one inner function, whose buffers all threads share."""
    return None if isinstance(node.op, AllocDiag | LogSumExp) else list(inline_ofg_node(node))


@node_rewriter([Shape])  # type: ignore[untyped-decorator]
def _fold_known_shape(_: FunctionGraph, node: Apply) -> list[Tensor] | None:
    """Left symbolic, it would be batched with the points, and lengths of 1 would not broadcast."""
    shape = node.inputs[0].type.shape
    return None if None in shape else [pt.constant(np.array(shape, "int64"))]


def _is_operation(x: Tensor, kind: type) -> bool:
    return bool(x.owner) and isinstance(getattr(x.owner.op, "scalar_op", None), kind)


def _is_constant(x: Tensor, value: float) -> bool:
    return isinstance(x, Constant) and bool(np.all(x.data == value))


@node_rewriter([pt.switch])  # type: ignore[untyped-decorator]
def _merge_softplus(_: FunctionGraph, node: Apply) -> list[Tensor] | None:
    """A Bernoulli's density has a softplus in both branches, and needs only one for each value."""
    condition, *branches = node.inputs
    inner = [x.owner.inputs[0] for x in branches if _is_operation(x, Neg)]
    if len(inner) < 2 or not all(_is_operation(x, Softplus) for x in inner):
        return None
    return [-pt.softplus(pt.where(condition, *(x.owner.inputs[0] for x in inner)))]


@node_rewriter([Blockwise])  # type: ignore[untyped-decorator]
def _merge_products(_: FunctionGraph, node: Apply) -> list[Tensor] | None:
    """One matrix times a batch of vectors is one product of two matrices."""
    if not (isinstance(node.op.core_op, Dot) and node.outputs[0].ndim == 3):
        return None
    matrix, vectors = node.inputs
    if not (matrix.broadcastable[0] and vectors.broadcastable[2]):
        return None
    return [pt.dot(vectors[..., 0], matrix[0].T)[..., None]]


@node_rewriter([Blockwise])  # type: ignore[untyped-decorator]
def _arrange_axes(_: FunctionGraph, node: Apply) -> list[Tensor] | None:
    """Operations that only move numbers about, if their shape is the same for every point."""
    (x, *other_inputs), count = node.inputs, node.op.batch_ndim(node)
    if isinstance(node.op.core_op, Alloc | AllocEmpty | Eye):
        lengths = other_inputs if isinstance(node.op.core_op, Alloc) else node.inputs
        if _depends_on_values(lengths):
            return None

    def pad_shape(sizes: Sequence[Tensor]) -> tuple[Tensor, ...]:
        lengths = (
            [y.shape[k] for y in node.inputs if not y.broadcastable[k]] for k in range(count)
        )
        return *(subset[0] if subset else 1 for subset in lengths), *sizes

    match op := node.op.core_op:
        case ViewOp() | SpecifyAssumptions():
            result = x
        case AllocEmpty():
            result = pt.zeros(pad_shape([n.ravel()[0] for n in node.inputs]), op.dtype)
        case Alloc() if x.ndim == count:
            result = pt.alloc(
                pt.shape_padright(x, len(other_inputs)),
                *pad_shape([n.ravel()[0] for n in other_inputs]),
            )
        case Eye():
            eye = op(*(n.ravel()[0] for n in node.inputs))
            result = pt.alloc(eye, *pad_shape(tuple(eye.shape)))
        case Join():
            broadcast = [pt.alloc(y, *pad_shape(tuple(y.shape)[count:])) for y in node.inputs]
            result = pt.concatenate(broadcast, count + op.axis)
        case _:
            return None
    return [result]


def _depends_on_values(lengths: Sequence[Tensor]) -> bool:
    """Whether a length depends on the value of a parameter, and not only on shapes."""
    shapes = [v for v in ancestors(lengths) if v.owner and isinstance(v.owner.op, Shape)]
    return any(
        v.owner is None and not isinstance(v, Constant | SharedVariable)
        for v in ancestors(lengths, blockers=shapes)
    )


@node_rewriter([AllocDiag, Elemwise])  # type: ignore[untyped-decorator]
def _simplify_graph(_: FunctionGraph, node: Apply) -> list[Tensor] | None:
    x, *other_inputs = node.inputs
    match op := getattr(node.op, "scalar_op", node.op):
        case GE() | LE() if _is_operation(x, Sigmoid) and _is_constant(
            other_inputs[0], isinstance(op, LE)
        ):
            result = pt.eq(x.owner.inputs[0], x.owner.inputs[0])  # it lies within 0 and 1
        case Pow() if _is_constant(other_inputs[0], 2) and other_inputs[0].data.size == 1:
            result = pt.square(x)
        case AllocDiag() if not op.offset and x.ndim == 1:
            result = pt.where(pt.eye(x.shape[0]), x, np.zeros((), x.dtype))
        case _:
            return None
    return [result] if result.dtype == node.outputs[0].dtype else None
