"""A PyMC model with its data, as NumPy functions."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor.variable import TensorConstant

from exactbayes.common.arrays import Array, Columns, map_in_threads, split_into_chunks
from exactbayes.common.deadline import require_time_left
from exactbayes.common.errors import DiscreteParameterError
from exactbayes.common.labels import Label, escape_slashes, label_elements
from exactbayes.compiler.data import (
    find_model_data,
    find_shared_inputs,
    get_data_values,
    structures,
)
from exactbayes.compiler.functions import PYTENSOR_LOCK
from exactbayes.compiler.graph import ModelGraph, is_discrete
from exactbayes.compiler.native import Density, compile_model
from exactbayes.compiler.rows import EvaluationError
from exactbayes.numerics.support import MAX_UNCONSTRAINED_VALUE

NORMAL_TERM_COST = 9  # additions
PRIOR_RANGE = 30.0  # fall in one prior's log density beyond which a point has no mass
VERIFICATION_COST_BUDGET = 2e5  # points times `Target.cost`; PyTensor's interpreter is slow
VERIFIED_POINT_RANGE = 3, 24
CONSTRAINT_TOLERANCE = 0.02  # relative to the largest element; a saved simplex is rounded

_graphs: dict[Hashable, ModelGraph] = {}


class Target:
    """What a sampler is given. A point is a flat vector of `size` unconstrained values.

    Discrete values come first. The data are those that the model had when this was made.
    """

    def __init__(self, model: pm.Model) -> None:
        """Take the model's graph and its current data.

        Args:
            model: A PyMC model.
        """
        self.model, self.coords = model, dict(model.coords)
        self._shared = find_model_data(model)
        self._values = [variable.get_value() for variable in self._shared]
        structure = structures.get(model)
        for graph in _graphs.get(structure), None:
            self.graph = graph or ModelGraph(model)
            self.data = {
                v.container: x for v, x in zip(self.graph.shared, self._values, strict=True)
            }
            initial = self.graph.initial(self.data)
            if [x.shape for x in initial] == self.graph.shapes:
                break
        if structure is not None:
            _graphs[structure] = self.graph
        self.initial = np.concatenate([x.ravel() for x in initial]).astype(float)
        self.size, self.discrete_count = len(self.initial), self.graph.discrete_count
        self.evaluations = 0
        """How often `logp` and `logp_and_grad` were called."""

    def logp(self, x: Array) -> float:
        """Return the log density at one point. Discrete values are rounded.

        Args:
            x: One unconstrained point, shape (size,).
        """
        self.evaluations += 1
        if not self.discrete_count:
            return self._native.logp_and_grad(x)[0]
        point = np.array(x, float)
        point[: self.discrete_count] = point[: self.discrete_count].round()
        return float(self.batch_logp(point[None])[0])

    def logp_and_grad(self, x: Array) -> tuple[float, Array]:
        """Return the log density and its gradient.

        Args:
            x: One unconstrained point, shape (size,).

        Raises:
            DiscreteParameterError: The model has discrete parameters.
        """
        if self.discrete_count:
            raise DiscreteParameterError(
                "the model has discrete parameters, which have no gradient"
            )
        self.evaluations += 1
        return self._native.logp_and_grad(x)

    @cached_property
    def _native(self) -> Density:
        return self.graph.get_compiled(compile_model).bind(self.data)

    def batch_logp(self, points: Array) -> Array:
        """Return the log density at each row; minus infinity where it is NaN.

        Args:
            points: Unconstrained points, shape (n, size).

        Raises:
            EvaluationError: The model raises an exception at a point that its priors allow.
        """
        values = np.full(len(points), -np.inf)
        lower, upper = self.discrete_bounds.T
        discrete = points[:, : self.discrete_count]
        if (is_valid := ((lower <= discrete) & (discrete <= upper)).all(axis=1)).any():
            chunks = self.split_into_chunks(points if is_valid.all() else points[is_valid])
            values[is_valid] = np.concatenate(map_in_threads(self._evaluate, chunks))
        return np.where(np.isnan(values), -np.inf, values)

    def compute_gradients(self, points: Array) -> tuple[Array, Array]:
        """Evaluate the log density and its gradient along the continuous coordinates.

        Args:
            points: Unconstrained points, shape (n, size).

        Returns:
            The log densities, shape (n,), and the gradients, shape (n, continuous). Where either is
            not finite, the log density is minus infinity and the gradient is 0.
        """
        require_time_left()
        try:
            rows = self.graph.batch_gradient(self.data, points)[0]
        except EvaluationError as error:
            self._evaluate(points[error.failed])  # raises if the points have mass
            rows = error.outputs[0]
        if not (is_finite := np.isfinite(rows.sum(axis=1))).all():
            rows = np.where(is_finite[:, None], rows, 0)
        return np.where(is_finite, rows[:, 0], -np.inf), rows[:, 1:]

    def _evaluate(self, points: Array) -> Array:
        require_time_left()
        try:
            return self.graph.batch_logp(self.data, points)[0]
        except EvaluationError as error:
            self._require_excluded(points[error.failed])
            return np.where(error.failed, -np.inf, error.outputs[0])

    def _require_excluded(self, points: Array) -> None:
        """Raise the model's exception unless the points at which it occurred have no mass.

        That holds for an isolated point, such as one with a singular matrix, and for one that
        another term rules out, such as an index outside its prior's support.
        """
        offsets = 1e-9 * np.sqrt(2 + np.arange(self.size)) * (1 + np.abs(points))
        offsets[:, : self.discrete_count] = 0
        try:
            self.graph.batch_logp(self.data, points + offsets)
        except EvaluationError as error:
            points, failure = points[error.failed], error
        else:
            return
        with PYTENSOR_LOCK:
            terms = self.graph.separate_terms
        for index, term in enumerate(terms):
            try:
                (values,) = term(self.data, np.vstack([self.initial, points]))
            except EvaluationError as error:
                (values,) = error.outputs  # NaN in the failed rows
            is_prior = index < len(self.model.free_RVs)
            floor = values[0] - PRIOR_RANGE if is_prior else -np.inf
            points = points[~(values[1:] <= floor).reshape(len(points), -1).any(axis=1)]
            if not len(points):
                return
        raise failure

    def verify_evaluator(self, points: Array) -> bool:
        """Compare the density and the transforms with PyTensor's own values at some of `points`.

        Args:
            points: Unconstrained points, shape (n, size). Fewer are used for a costly model.

        Returns:
            False if they differed. PyTensor is used from then on, and results must be recomputed.
        """
        if not len(points):
            return True
        count = int(np.clip(VERIFICATION_COST_BUDGET / self.cost, *VERIFIED_POINT_RANGE))
        points = points[np.unique(np.linspace(0, len(points) - 1, count).astype(int))]
        graph = self.graph
        is_confirmed = graph.batch_logp.verify(self.data, points)
        if len(points := points[np.isfinite(self.batch_logp(points))]):
            is_confirmed &= graph.constrain.verify(self.data, points)
            is_confirmed &= graph.unconstrain.verify(self.data, self.compute_scalar_values(points))
        if not is_confirmed:
            del self._measures
        return is_confirmed

    def compute_terms(self, points: Array) -> list[Array]:
        """Return the log density's terms: an array for each variable, with a row for each point.

        Args:
            points: Unconstrained points, shape (n, size).
        """
        require_time_left()
        try:
            terms = self.graph.terms(self.data, points)
        except EvaluationError as error:
            self._require_excluded(points[error.failed])
            terms = error.outputs  # NaN in the failed rows
        return [x.reshape(len(x), -1) for x in terms]

    @cached_property
    def arrays(self) -> list[Array]:
        """The data and the constants that the log density reads."""
        fixed = [v.data for v in graph_inputs([self.graph.logp]) if isinstance(v, TensorConstant)]
        return [*get_data_values(find_shared_inputs([self.graph.logp]), self.data), *fixed]

    @cached_property
    def cells(self) -> int:
        """The size of the data: the longest axis, or a whole square matrix."""
        square = [x.size for x in self.arrays if x.ndim == 2 and len(x) == x.shape[1]]
        return max([self.size, *square, *(n for x in self.arrays for n in x.shape)])

    @cached_property
    def _measures(self) -> tuple[float, float]:
        guess = self.cells, 6 * NORMAL_TERM_COST * (self.cells + 20)  # for the compiled loop
        return self.graph.batch_logp.measure(self.data, self.initial) or guess

    def split_into_chunks(self, points: Array) -> list[Array]:
        """Return batches of the size at which the density is quickest.

        Args:
            points: Unconstrained points, shape (n, size).
        """
        return split_into_chunks(points, max(self.size, self._measures[0]))

    @property
    def cost(self) -> int:
        """Of the density at one point, in terms of a normal likelihood."""
        return 20 + round(self._measures[1] / NORMAL_TERM_COST)

    @property
    def constants(self) -> Array:
        """The numbers in the model and its data; of a long array, only a spread of them."""
        values = (np.unique(x[np.isfinite(x)].astype(float)) for x in self.arrays)
        return np.concatenate([np.zeros(1), *(x[:: 1 + len(x) // 200] for x in values)])

    @contextmanager
    def use_target_data(self) -> Iterator[pm.Model]:
        """The model, set back for a while to the data of this target, for PyMC's own functions."""
        current = [variable.get_value(borrow=True) for variable in self._shared]
        try:
            for variable, value in zip(self._shared, self._values, strict=True):
                variable.set_value(value)
            yield self.model
        finally:
            for variable, value in zip(self._shared, current, strict=True):
                variable.set_value(value, borrow=True)

    def log_density(self, columns: Columns) -> Array:
        """Return the model's log density at values of the parameters themselves.

        Args:
            columns: The values of each of `scalars`, shape (n,).
        """
        points, log_jacobian = self.unconstrain(columns)
        usable = np.isfinite(points).all(axis=1) & np.isfinite(log_jacobian)
        values = np.full(len(points), -np.inf)
        if usable.any():
            values[usable] = self.batch_logp(points[usable]) - log_jacobian[usable]
        if self.has_joint_constraint and len(rows := np.flatnonzero(np.isfinite(values))):
            # A transform ignores a broken constraint, such as shares that do not sum to 1.
            restored = self.constrain(points[rows])
            for name, batch in self.stack_columns(columns).items():
                given = batch[rows].reshape(len(rows), -1)
                errors = np.abs(restored[name].reshape(given.shape) - given).max(axis=1)
                values[
                    rows[errors > CONSTRAINT_TOLERANCE * np.abs(given).max(axis=1) + 1e-9]
                ] = -np.inf
        return values

    def stack_columns(self, columns: Columns) -> dict[str, Array]:
        """Return a batch of each free variable.

        Args:
            columns: The values of each of `scalars`, shape (n,).
        """
        return {
            rv.name: np.column_stack([columns[label] for label in self.labels[rv.name]])
            .reshape(-1, *self.get_shape(rv.name))
            .astype(rv.dtype)
            for rv in self.graph.variables
        }

    def unconstrain(self, columns: Columns) -> tuple[Array, Array]:
        """Return the unconstrained points, and the log Jacobian at each.

        Args:
            columns: The values of each of `scalars`, shape (n,).
        """
        return self.unconstrain_batches(self.stack_columns(columns))

    def unconstrain_batches(self, values: Mapping[str, Array]) -> tuple[Array, Array]:
        """Return the unconstrained points, and the log Jacobian at each.

        Args:
            values: A batch of each free variable.
        """
        batches = [values[rv.name] for rv in self.graph.variables]
        rows = np.hstack([x.reshape(len(x), -1) for x in batches]).astype(float)
        outputs = self.graph.unconstrain(self.data, rows)
        points = np.hstack([x.reshape(len(x), -1) for x in outputs[: len(batches)]]).astype(float)
        return points, sum(outputs[len(batches) :], np.zeros(len(points)))

    def select_valid_points(self, values: Mapping[str, Array]) -> Array:
        """Return the unconstrained points that are finite, and small enough to be squared.

        Args:
            values: A batch of each free variable.
        """
        points = self.unconstrain_batches(values)[0]
        return np.asarray(points[(np.abs(points) < MAX_UNCONSTRAINED_VALUE).all(axis=1)])

    def select_points(self, draws: Columns, count: int = 100) -> Array:
        """Return up to `count` random draws as usable points; none if a parameter is missing.

        Args:
            draws: By parameter, of any one shape.
            count: The largest number of points.
        """
        if not set(self.scalars) <= set(draws):
            return np.empty((0, self.size))
        rows = np.random.default_rng(0).permutation(draws[self.scalars[0]].size)[:count]
        with np.errstate(invalid="ignore"):
            return self.select_valid_points(
                self.stack_columns({n: draws[n].ravel()[rows] for n in self.scalars})
            )

    def constrain(self, points: Array) -> dict[str, Array]:
        """Return a batch of each free variable, and of each Deterministic that is recorded.

        Args:
            points: Unconstrained points, shape (n, size).
        """
        values = self.graph.constrain(self.data, points)
        return {v.name: x for v, x in zip(self.graph.recorded, values, strict=True)}

    @cached_property
    def _template(self) -> dict[str, Array]:
        return self.constrain(self.initial[None])

    def get_shape(self, name: str) -> tuple[int, ...]:
        """Return the shape of a free variable or a Deterministic.

        Args:
            name: Of the variable.
        """
        return self._template[name].shape[1:]

    def get_coords(self, name: str, shape: tuple[int, ...]) -> dict[str, Array]:
        """Return the labels along each dimension of a variable; numbers where it has none.

        Args:
            name: Of the variable.
            shape: That of its values.
        """
        # The log density of a multivariate variable lacks its last dimensions.
        given = (self.model.named_vars_to_dims.get(name) or [None] * len(shape))[: len(shape)]
        dims = [dim or f"{escape_slashes(name)}_dim_{k}" for k, dim in enumerate(given)]
        dims = [f"{dim}_{k}" if dim in dims[:k] else dim for k, dim in enumerate(dims)]
        labels = (self.coords.get(dim) or () for dim in dims)
        return {
            dim: np.asarray(x) if np.shape(x) == (n,) else np.arange(n)
            for dim, x, n in zip(dims, labels, shape, strict=True)
        }

    @cached_property
    def labels(self) -> dict[str, list[Label]]:
        """The scalar elements of each variable that `constrain` gives."""
        return {
            name: label_elements(name, self.get_coords(name, x.shape[1:]))
            for name, x in self._template.items()
        }

    @cached_property
    def scalars(self) -> list[str]:
        """The elements of the free variables, discrete ones first."""
        return [label for rv in self.graph.variables for label in self.labels[rv.name]]

    @property
    def has_joint_constraint(self) -> bool:
        """Whether some elements follow from others, as in a simplex."""
        return len(self.scalars) > self.size

    def compute_columns(self, points: Array) -> dict[str, Array]:
        """Return the values of each of `recorded_labels`.

        Args:
            points: Unconstrained points, shape (n, size).
        """
        return dict(zip(self.recorded_labels, self.compute_recorded_values(points), strict=True))

    @cached_property
    def recorded_labels(self) -> list[Label]:
        """The scalar elements of all recorded variables, in order."""
        return [label for labels in self.labels.values() for label in labels]

    def compute_recorded_values(self, points: Array) -> Array:
        """Return the value of each of `recorded_labels` at each point, shape (labels, n).

        Args:
            points: Unconstrained points, shape (n, size).
        """
        batches = self.constrain(points).values()
        return np.vstack([x.reshape(len(x), -1).T for x in batches], dtype=float)

    def compute_scalar_values(self, points: Array) -> Array:
        """Return the parameters themselves, with a column for each of `scalars`.

        Args:
            points: Unconstrained points, shape (n, size).
        """
        values = self.constrain(points)
        free = [values[rv.name].reshape(len(points), -1) for rv in self.graph.variables]
        return np.hstack(free).astype(float)

    def build_trace(self, chains: Array, statistics: Mapping[str, Array]) -> xr.DataTree:
        """Return a trace of the model's variables.

        Args:
            chains: Unconstrained points, shape (chains, draws, size).
            statistics: The sampler's, each of shape (chains, draws).
        """
        values = self.constrain(chains.reshape(-1, self.size))
        draws = {
            name: x.reshape(*chains.shape[:2], *x.shape[1:]).copy() for name, x in values.items()
        }
        groups = {"posterior": draws, "sample_stats": statistics}
        return xr.DataTree.from_dict(
            {name: self.build_dataset(x) for name, x in groups.items() if x}
        )

    def compute_unrecorded_values(self, columns: Columns) -> dict[str, Array]:
        """Return a batch of each Deterministic that has no marginals.

        Args:
            columns: Draws of each of `scalars`, of any one shape.
        """
        if not (variables := self.graph.unrecorded):
            return {}
        with np.errstate(all="ignore"):
            points = self.unconstrain({name: columns[name].ravel() for name in self.scalars})[0]
        self.graph.compute_unrecorded.verify(self.data, points[: VERIFIED_POINT_RANGE[0]])
        values = self.graph.compute_unrecorded(self.data, points)
        return {v.name: x for v, x in zip(variables, values, strict=True)}

    def gather_draws(self, columns: Columns) -> xr.Dataset:
        """Return the model's variables and Deterministics.

        Args:
            columns: Draws of each of `recorded_labels`, of shape (chains, draws).
        """
        shape = columns[self.scalars[0]].shape
        values = {
            name: np.stack([columns[x] for x in labels], axis=-1)
            .reshape(*shape, *self.get_shape(name))
            .astype(self.model[name].dtype)
            for name, labels in self.labels.items()
            if labels
        }
        for name, x in self.compute_unrecorded_values(columns).items():
            values[name] = np.array(x).reshape(*shape, *x.shape[1:])
        return self.build_dataset(values)

    def build_dataset(self, values: Mapping[str, Array]) -> xr.Dataset:
        """Return the variables with their dims and coords.

        Args:
            values: By name, each of shape (chains, draws, ...).
        """
        variables = {}
        for name, x in values.items():
            coords = {"chain": np.arange(len(x)), "draw": np.arange(x.shape[1])}
            coords |= self.get_coords(name, x.shape[2:])
            variables[escape_slashes(name)] = xr.DataArray(x, coords, list(coords))
        return xr.Dataset(variables)

    @cached_property
    def discrete_bounds(self) -> Array:
        """One row of (lower, upper) for each discrete element."""
        if not self.discrete_count:
            return np.empty((0, 2))
        bounds = iter(self.graph.discrete_bounds(self.data))
        rows = [
            np.column_stack([np.broadcast_to(next(bounds), shape).ravel() for _ in range(2)])
            for rv, shape in zip(self.graph.variables, self.graph.shapes, strict=True)
            if is_discrete(rv)
        ]
        return np.vstack(rows).astype(float)
