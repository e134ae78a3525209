"""A PyMC model's graphs, as functions of flat parameter vectors and of the model's data."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import cast

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression
from pymc.logprob.utils import local_check_parameter_to_ninf_switch, replace_rvs_by_values
from pymc.pytensorf import rewrite_pregrad
from pytensor.gradient import NullTypeGradError
from pytensor.graph import graph_replace, rewrite_graph
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable as Tensor

from exactbayes.common.arrays import Array
from exactbayes.compiler.data import find_model_data
from exactbayes.compiler.functions import DataFunction
from exactbayes.compiler.lowering import convert_like, lower_outputs
from exactbayes.compiler.rows import RowFunction

MAX_RECORDED = 20  # elements of a Deterministic, or twice as many as the model has parameters


def is_discrete(variable: Tensor) -> bool:
    """Return whether a variable takes whole numbers.

    Args:
        variable: A random or a value variable.
    """
    return not variable.dtype.startswith("float")


class ModelGraph:
    """Everything that depends on a model's structure but not on its data."""

    def __init__(self, model: pm.Model) -> None:
        """Lay the free variables out in one vector, the discrete ones first.

        Args:
            model: A PyMC model.
        """
        self.model, self.shared = model, find_model_data(model)
        self.variables = sorted(model.free_RVs, key=lambda rv: not is_discrete(rv))
        self._values = [model.rvs_to_values[rv] for rv in self.variables]
        initial = make_initial_point_expression(
            free_rvs=model.free_RVs,
            rvs_to_transforms=model.rvs_to_transforms,
            initval_strategies=model.rvs_to_initial_values,
            jitter_rvs=set(),
            return_transformed=True,
        )
        self.initial = DataFunction(
            [], lower_outputs([initial[model.free_RVs.index(v)] for v in self.variables])
        )
        self.shapes = [value.shape for value in self.initial({})]
        self.sizes = [int(np.prod(shape)) for shape in self.shapes]
        self.discrete_count = sum(
            n for n, v in zip(self.sizes, self._values, strict=True) if is_discrete(v)
        )
        self._compiled: dict[object, object] = {}

        self.discrete = pt.dvector("discrete")
        self.parts: dict[Tensor, int | slice] = {}
        """An input for each continuous variable, and its place among the continuous elements."""
        self._pieces, start = {}, 0
        for value, shape, size in zip(self._values, self.shapes, self.sizes, strict=True):
            first = start if is_discrete(value) else start - self.discrete_count
            index = slice(first, first + size) if shape else first
            if is_discrete(value):
                chunk = self.discrete[index]
            else:
                chunk = pt.tensor(shape=(size,) if shape else (), dtype="float64")
                self.parts[chunk] = index
            chunk = chunk.reshape(shape) if shape else chunk
            self._pieces[value] = convert_like(chunk, value)
            start += size

    def get_compiled[T](self, compiler: Callable[["ModelGraph"], T]) -> T:
        """Return `compiler(self)`, which is computed once.

        Args:
            compiler: Compiles some function of this graph.
        """
        if compiler not in self._compiled:
            self._compiled[compiler] = compiler(self)
        return cast(T, self._compiled[compiler])

    def find_parents(self, rv: Tensor) -> list[Tensor]:
        """Return the free variables that the prior of one depends on directly.

        Args:
            rv: A free variable.
        """
        inputs = set(ancestors(rv.owner.inputs, blockers=self.variables))
        return [other for other in self.variables if other in inputs]

    def _flatten_inputs(self, outputs: Sequence[Tensor]) -> list[Tensor]:
        return lower_outputs(graph_replace(outputs, self._pieces, strict=False))

    def replace_variables(self, variables: Sequence[Tensor]) -> list[Tensor]:
        """Return variables of the model, as functions of `parts` and `discrete`.

        Args:
            variables: Free variables or Deterministics.
        """
        return self._flatten_inputs(self.model.replace_rvs_by_values(variables))

    def _build_row_function(self, outputs: Sequence[Tensor]) -> RowFunction:
        count = self.discrete_count
        indices = {
            part: count + at if isinstance(at, int) else slice(count + at.start, count + at.stop)
            for part, at in self.parts.items()
        }
        return RowFunction(outputs, indices | {self.discrete: slice(0, count)})

    @cached_property
    def _terms(self) -> list[Tensor]:
        """A parameter outside its range gives minus infinity, and no error."""
        guards = in2out(local_check_parameter_to_ninf_switch)
        terms = rewrite_graph(self.model.logp(sum=False), (), custom_rewrite=guards, clone=True)
        return list(rewrite_pregrad(self._flatten_inputs(terms)))

    @cached_property
    def terms(self) -> RowFunction:
        """Points in; a batch of each variable's log density terms out."""
        return self._build_row_function(self._terms)

    @cached_property
    def separate_terms(self) -> list[RowFunction]:
        """A function for each variable's term; those of the free variables come first."""
        return [self._build_row_function([term]) for term in self._terms]

    @cached_property
    def logp(self) -> Tensor:
        """The log density of the unconstrained parameters: what a sampler explores."""
        return pt.add(*(term.sum() for term in self._terms))

    @cached_property
    def _gradients(self) -> list[Tensor]:
        try:
            return list(pytensor.grad(self.logp, list(self.parts), disconnected_inputs="ignore"))
        except (NotImplementedError, NullTypeGradError):
            return []

    @property
    def has_gradient(self) -> bool:
        """Whether there are continuous parameters, and PyTensor can differentiate along them."""
        return bool(self._gradients)

    @cached_property
    def batch_gradient(self) -> RowFunction:
        """Points in; a row for each out, with the log density and then its gradient."""
        return self._build_row_function(
            [pt.concatenate([x.ravel() for x in (self.logp, *self._gradients)])]
        )

    @cached_property
    def batch_logp(self) -> RowFunction:
        """Points in; their log densities out."""
        return self._build_row_function([self.logp])

    @cached_property
    def recorded(self) -> list[Tensor]:
        """The free variables, and the deterministic ones that are small enough to keep."""
        if not (deterministics := self.model.deterministics):
            return list(self.model.free_RVs)
        function = self._build_row_function(self.replace_variables(deterministics))
        values = function({}, self._initial_row)
        max_count = max(MAX_RECORDED, 2 * sum(self.sizes))
        small = (d for d, x in zip(deterministics, values, strict=True) if x.size <= max_count)
        return [*self.model.free_RVs, *small]

    @cached_property
    def unrecorded(self) -> list[Tensor]:
        """The Deterministics that are too large to have a marginal for each element."""
        return [x for x in self.model.deterministics if x not in self.recorded]

    @cached_property
    def compute_unrecorded(self) -> RowFunction:
        """Unconstrained points in; a batch of each of `unrecorded` out."""
        return self._build_row_function(self.replace_variables(self.unrecorded))

    @cached_property
    def constrain(self) -> RowFunction:
        """Unconstrained points in; a batch of each recorded variable out."""
        return self._build_row_function(self.replace_variables(self.recorded))

    @cached_property
    def unconstrain(self) -> RowFunction:
        """Values of the scalar parameters in; unconstrained batches and log Jacobians out."""
        forward, jacobians = [], []
        for rv in self.variables:
            transform = self.model.rvs_to_transforms[rv]
            forward.append(transform.forward(rv, *rv.owner.inputs) if transform else rv)
            if transform:
                jacobians.append(transform.log_jac_det(forward[-1], *rv.owner.inputs).sum())
        initial_values = dict(
            zip(self.recorded, self.constrain({}, self._initial_row), strict=True)
        )
        parts: dict[Tensor, int | slice] = {}
        values, start = {}, 0
        for rv in self.variables:
            shape, size = initial_values[rv].shape[1:], initial_values[rv].size
            part = pt.tensor(shape=(size,) if shape else (), dtype="float64")
            parts[part] = slice(start, start + size) if shape else start
            value = part.reshape(shape) if shape else part
            values[rv] = convert_like(value, rv)
            start += size
        return RowFunction(
            lower_outputs(replace_rvs_by_values([*forward, *jacobians], rvs_to_values=values)),
            parts,
        )

    @property
    def _initial_row(self) -> Array:
        return np.concatenate([x.ravel() for x in self.initial({})]).astype(float)[None]

    @cached_property
    def discrete_bounds(self) -> DataFunction:
        """The lower and upper bounds of each discrete variable; infinite where none is known."""
        free = set(self.variables)
        bounds = [
            far if free.intersection(ancestors([bound])) else bound
            for rv in filter(is_discrete, self.variables)
            for bound, far in zip(
                map(pt.as_tensor, _get_discrete_bounds(rv)),
                map(pt.as_tensor, (-np.inf, np.inf)),
                strict=True,
            )
        ]
        return DataFunction([], bounds, use_numpy=False)


def _get_discrete_bounds(rv: Tensor) -> tuple[Tensor | float, Tensor | float]:
    op = rv.owner.op
    if isinstance(op, pm.Bernoulli):
        return 0, 1
    if isinstance(op, pm.DiscreteUniform):
        return tuple(op.dist_params(rv.owner))
    if isinstance(op, pm.Binomial | pm.BetaBinomial):
        return 0, op.dist_params(rv.owner)[0]
    if isinstance(op, pm.Categorical):
        return 0, op.dist_params(rv.owner)[0].shape[-1] - 1
    return -np.inf, np.inf
