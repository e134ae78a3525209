"""Integrate out groups that are independent given the global parameters.

Method: each group gets an equal-weight lattice rule around its conditional mode, shifted at random
(Cranley and Patterson 1976). Where groups have several modes, each gets a rule, and the nodes are
weighted by the balance heuristic.
Estimator: the shift makes each integral unbiased. A node that is chosen in proportion to its term
is a draw of the group's effects.
Error: it shows in the spread of the importance sampler's replicates.
Assumption: the rules reach all of each group's mass, which `group_audit.py` tests.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array
from exactbayes.numerics.block_newton import TriangularFactor, fit_block_laplace
from exactbayes.numerics.laplace import LaplaceFit

type Terms = Callable[[Array, Array], tuple[Array, Array]]
"""From shared values, and effects by trial, point, group and effect: the shared term and each
group's, for every trial."""

type GroupFit = LaplaceFit[TriangularFactor]
type Frame = tuple[Array, Array]
"""The mode of each group, and the lower triangular covariance factor there."""

DRAWS_PER_POINT = 4
MAX_LOG_WEIGHT_VARIANCE = 0.06  # the variance of a point's log weight that the rule may add
RULE_SIZES = {1: (4, 6, 9, 14, 24, 48, 96), 2: (5, 21, 34, 55, 89, 233), 3: (5, 89, 233, 610)}
LOGISTIC_SCALE = 1.2  # of the logistic map


@dataclass(frozen=True)
class Groups:
    """Conditionally independent groups, and the quadrature rule over each one's effects."""

    terms: Terms
    start: Array
    """Indexed by group and effect."""
    covariance_factor: Array
    discrete_states: Array | None = None
    """The values of a discrete effect, which are all summed."""
    rule_index: int = 0
    """Of the sequence of rules. The first is exact where the groups are Gaussian."""
    other_modes: tuple[Frame, ...] = ()
    """Like `start` and `covariance_factor`, for further modes.

    A group with fewer modes repeats one.
    """

    @property
    def nodes(self) -> int:
        """The number of nodes in one group's rules."""
        if self.discrete_states is not None:
            return len(self.discrete_states)
        return self._rule_size * (1 + len(self.other_modes))

    @property
    def _rule_size(self) -> int:
        return RULE_SIZES[self.start.shape[1]][self.rule_index]

    @property
    def _logistic_scale(self) -> float:
        return LOGISTIC_SCALE * (1 + 0.15 * self.rule_index)

    def maximise_at(self, global_values: Array) -> "Groups":
        """Return the groups with their starts at the conditional modes.

        Args:
            global_values: One point of the global parameters.
        """
        if self.discrete_states is not None:
            return self
        fit = self.fit_mode(global_values[None], self.start, self.covariance_factor)
        return replace(self, start=fit.modes[0], covariance_factor=fit.factor.matrices[0])

    def select_rule(self, global_values: Array) -> "Groups":
        """Return the groups with the smallest rule whose result hardly depends on its shift.

        Args:
            global_values: Of the global parameters, shape (n, globals).
        """
        if self.discrete_states is not None:
            return self
        rng = np.random.default_rng(0)
        for rule_index in range(len(RULE_SIZES[self.start.shape[1]])):
            groups = replace(self, rule_index=rule_index)
            first, second = (groups.integrate(global_values, rng)[0] for _ in range(2))
            if np.mean(np.nan_to_num(first - second).clip(-3, 3) ** 2) / 2 < (
                MAX_LOG_WEIGHT_VARIANCE if rule_index else 1e-6
            ):
                break
        return groups

    def integrate(
        self, global_values: Array, rng: np.random.Generator | None = None
    ) -> tuple[Array, Array]:
        """Return the global parameters' log density, and draws by point, repeat, group and effect.

        Args:
            global_values: Of the global parameters, shape (n, globals).
            rng: Shifts the rule and draws; with None the result is smooth, and has no draws.
        """
        effects, log_widths = self._build_rule(global_values, rng)
        outside, logs = self.terms(global_values, effects)
        logs += log_widths
        top = logs.max(axis=0).clip(-1e300)
        cumulative = np.exp(logs - top).cumsum(axis=0)
        totals = outside[0] + (top + np.log(cumulative[-1])).sum(axis=1)
        totals = np.where(np.isfinite(totals), totals, -np.inf)
        if rng is None:
            return totals, np.empty(0)
        probabilities = (
            (rng.random(top.shape) + np.arange(DRAWS_PER_POINT)[:, None, None] / DRAWS_PER_POINT)
            % 1
            * cumulative[-1]
        )
        chosen = sum(
            (probabilities > reached for reached in cumulative[:-1]),
            np.zeros(probabilities.shape, int),
        )
        return totals, np.take_along_axis(effects, chosen[..., None], 0).swapaxes(0, 1)

    def _build_rule(
        self, global_values: Array, rng: np.random.Generator | None
    ) -> tuple[Array, Array]:
        """Effects by node, point, group and effect, and the log volume that each stands for."""
        shape = len(global_values), *self.start.shape
        if self.discrete_states is not None:
            effects = np.broadcast_to(
                self.discrete_states[:, None, None, None], (self.nodes, *shape)
            )
            return effects, np.zeros(())
        count, fits = self._rule_size, self.fit_all_modes(global_values)
        generator = (
            np.round(count * 0.618) ** np.arange(shape[2])
            if shape[2] < 3
            else np.round(count * np.array([1 / count, 0.7549, 0.5698]))
        )
        lattice = (np.arange(count)[:, None] * generator / count)[:, None, None]
        probabilities = ((lattice + (rng.random(shape) if rng else 0.5 / count)) % 1).clip(
            1e-14, 1 - 1e-14
        )
        if self.rule_index:
            scale = self._logistic_scale
            z, log_slopes = (
                scale * special.logit(probabilities),
                np.log(scale / (probabilities * (1 - probabilities))),
            )
        else:
            z = special.ndtri(probabilities)
            log_slopes = (z**2 + np.log(2 * np.pi)) / 2
        if self.other_modes:
            effects = np.concatenate([fit.transform(z) for fit in fits])
            return effects, -self.compute_log_node_density(fits, effects)
        log_jacobians = fits[0].factor.log_determinants - np.log(count)
        return fits[0].transform(z), log_slopes.sum(axis=-1) + log_jacobians

    def fit_all_modes(self, global_values: Array) -> list[GroupFit]:
        """Return the Laplace approximation at each mode of the groups.

        Args:
            global_values: Shape (n, d).
        """
        starts = (self.start, self.covariance_factor), *self.other_modes
        return [self.fit_mode(global_values, *start) for start in starts]

    def fit_mode(self, global_values: Array, start: Array, covariance_factor: Array) -> GroupFit:
        """Return the Laplace approximation of each group, for each row of the global parameters.

        Args:
            global_values: Shape (n, d).
            start: Initial effects; they broadcast to shape (n, groups, effects).
            covariance_factor: Initial lower triangular factors.
        """
        return fit_block_laplace(
            lambda rows, effects: self.terms(global_values[rows], effects)[1],
            np.broadcast_to(start, (len(global_values), *self.start.shape)),
            covariance_factor,
        )

    def compute_log_node_density(self, fits: list[GroupFit], effects: Array) -> Array:
        """Return the log of the expected number of nodes per unit volume.

        Args:
            fits: The approximations around which the rules lie.
            effects: Shape (trials, n, groups, effects).
        """
        terms = []
        for fit in fits:
            z = fit.factor.solve(effects - fit.modes)
            if self.rule_index:
                u = np.abs(z) / self._logistic_scale
                logs = -u - 2 * np.log1p(np.exp(-u)) - np.log(self._logistic_scale)
            else:
                logs = -(z**2 + np.log(2 * np.pi)) / 2
            terms.append(logs.sum(axis=-1) - fit.factor.log_determinants)
        return np.asarray(reduce(np.logaddexp, terms) + np.log(self._rule_size))

    def integrate_groups(self, global_values: Array) -> Array:
        """Return the log integral of each group with an unshifted rule, shape (n, groups).

        Args:
            global_values: Shape (n, d).
        """
        effects, log_widths = self._build_rule(global_values, None)
        return np.asarray(
            special.logsumexp(self.terms(global_values, effects)[1] + log_widths, axis=0)
        )
