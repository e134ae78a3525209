"""A conjugate posterior, mixed over a grid of the parameters that it depends on.

Method: each marginal is the sum of its conditional CDFs over the nodes (Gelman et al. 2013, section
5.3). Error: the change when every second node is dropped, on a few evenly spaced marginals.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from exactbayes.common.arrays import Array, Columns
from exactbayes.common.errors import FailureCause, IntegrationError
from exactbayes.exact.distributions import Family
from exactbayes.exact.marginals import Discrete, Marginal
from exactbayes.exact.mixture import Mixture
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.integration.grid.quadrature import MAX_CDF_ERROR, GridPosterior

type Conditional = Callable[..., Family]
"""Takes a column of each grid parameter, by name, and has a column for each further parameter."""

type Nodes = tuple[Array, Array]
"""Points, one in each row, and their weights."""

TOLERANCE = 3e-4
NEGLIGIBLE_MASS = 1e-11  # a node's mass
MAX_NODES = 8_000
TESTED_MARGINAL_COUNT = 6


def mix_conditionals(
    top: ExactPosterior, names: Sequence[str], conditional: Conditional
) -> ExactPosterior:
    """Return the posterior with further parameters, mixed over a grid or one discrete parameter.

    Args:
        top: The posterior of the parameters that the others depend on.
        names: Of the further parameters.
        conditional: Maps a column of each of those to a batch of distributions.

    Raises:
        IntegrationError: The mixture does not converge.
    """

    def build_mixtures(nodes: Nodes, columns: Sequence[int]) -> list[Mixture]:
        points, weights = nodes
        family = conditional(**dict(zip(top.marginals, points.T[..., None], strict=True)))
        return [Mixture(weights, family.take(np.s_[:, k])) for k in columns]

    def compute_gap(coarse: Nodes, fine: Nodes) -> float:
        test_points = np.unique(
            np.linspace(0, len(names) - 1, TESTED_MARGINAL_COUNT).astype(int)
        ).tolist()
        return max(
            map(
                _compute_cdf_difference,
                build_mixtures(coarse, test_points),
                build_mixtures(fine, test_points),
            )
        )

    nodes, error = _select_nodes(top, compute_gap)
    if error > MAX_CDF_ERROR:
        details = f"the mixture over the grid did not converge, with a CDF error of {error:.1g}"
        raise IntegrationError(FailureCause.NOT_CONVERGED, details)
    # A table that is finer than the ripples would only spend its knots on them.
    tolerance = float(np.clip(2 * error, Mixture.cdf_error, TOLERANCE))
    tables = (replace(m, cdf_error=tolerance) for m in build_mixtures(nodes, range(len(names))))
    marginals = zip(names, tables, strict=True)
    return replace(
        add_conditional_parameters(top, dict(marginals), conditional),
        cdf_error=top.cdf_error + error + tolerance,
    )


def add_conditional_parameters(
    top: ExactPosterior, marginals: Mapping[str, Marginal], conditional: Conditional
) -> ExactPosterior:
    """Return the posterior with further parameters.

    Args:
        top: The posterior of the parameters that the others depend on.
        marginals: Theirs, by name.
        conditional: Maps a column of each of those to a batch of distributions.
    """

    def condition_on(at: Columns) -> Family:
        return conditional(**{name: np.asarray(at[name])[:, None] for name in top.marginals})

    def sample(count: int, rng: np.random.Generator) -> Columns:
        assert top.sample
        points = dict(top.sample(count, rng))
        return points | dict(zip(marginals, condition_on(points).draw(rng).T, strict=True))

    def log_density(at: Columns) -> Array:
        assert top.log_density
        values = np.column_stack([at[name] for name in marginals])
        return np.asarray(top.log_density(at) + condition_on(at).compute_joint_log_density(values))

    return top.replace_parameters(
        marginals={**top.marginals, **marginals}, sample=sample, log_density=log_density
    )


def _select_nodes(top: ExactPosterior, gap: Callable[[Nodes, Nodes], float]) -> tuple[Nodes, float]:
    """Components that are narrower than a grid's steps leave ripples, so refine until they go."""
    if not isinstance(top, GridPosterior):
        (only,) = top.marginals.values()
        assert isinstance(only, Discrete)
        likely = only.probabilities > 1e-14
        return (only.values[likely, None], only.probabilities[likely]), 0.0
    lattice = top.lattice
    while True:
        fine, axes = lattice.select_nodes(min_mass=NEGLIGIBLE_MASS), range(len(lattice.axes))
        errors = [
            gap(lattice.select_nodes([1 + (k == axis) for k in axes], NEGLIGIBLE_MASS), fine)
            for axis in axes
        ]
        if max(errors) < TOLERANCE or len(fine[1]) > MAX_NODES:
            break
        worst = np.argmax(errors)
        lattice = lattice.replace_axes(
            [axis.halve_step() if k == worst else axis for k, axis in enumerate(lattice.axes)]
        )
    # Where every second node does as well, that halves the work of each table.
    strides = [2 if error < TOLERANCE / 10 and len(errors) > 1 else 1 for error in errors]
    return lattice.select_nodes(strides, NEGLIGIBLE_MASS if len(errors) > 1 else 0), max(errors)


def _compute_cdf_difference(coarse: Mixture, fine: Mixture) -> float:
    typical = fine.components.take(fine.weights.argmax())
    values = typical.quantile(np.array([0.003, 0.05, 0.2, 0.4, 0.5, 0.63, 0.85, 0.98]))
    return float(np.abs(coarse.compute_summed_cdf(values) - fine.compute_summed_cdf(values)).max())
