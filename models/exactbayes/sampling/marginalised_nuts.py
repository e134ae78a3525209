"""NUTS for models that also have bounded discrete parameters.

The discrete ones are summed out of the density, and drawn afterwards given each continuous draw.
Each discrete state can have its conditional mode elsewhere, and NUTS cannot cross between modes. So
every state gets coordinates of its own, in which that mode is at 0 with a unit scale.
"""

from dataclasses import dataclass

import numpy as np
import pytensor.tensor as pt
import xarray as xr
from pytensor.gradient import disconnected_grad
from pytensor.graph import vectorize_graph
from scipy import special

from exactbayes.common.arrays import Array, apply_in_batches, build_cartesian_product
from exactbayes.compiler.graph import ModelGraph
from exactbayes.compiler.native import NativeDensity
from exactbayes.density.target import Target
from exactbayes.numerics.modes import NEGLIGIBLE_LOG_MASS, Mode, find_modes
from exactbayes.sampling.nuts import Nuts

TAIL = 4.0  # widths of a mode


@dataclass(frozen=True, kw_only=True)
class MarginalisedNuts(Nuts):
    """NUTS on the continuous parameters, with the discrete ones summed out and then drawn."""

    def __call__(self, target: Target, draws: int, chains: int, seed: int) -> xr.DataTree:
        """Return a trace of the target.

        Args:
            target: The model with its data.
            draws: The number for each chain.
            chains: The number of chains.
            seed: Of the random generator.
        """
        discrete_states, locations, covariance_factors, _ = frames = select_discrete_states(target)
        density = target.graph.get_compiled(_compile_density).bind(target.data, frames)
        size, rng = locations.shape[1], np.random.default_rng(seed)

        def add_discrete_states(positions: Array) -> Array:
            cumulative = special.softmax(
                density.terms(positions, len(discrete_states)), axis=1
            ).cumsum(1)
            chosen = (cumulative[:, :-1] < rng.random((len(positions), 1))).sum(axis=1)
            offsets = np.einsum("nij,nj->ni", covariance_factors[chosen], positions)
            return np.hstack([discrete_states[chosen], locations[chosen] + offsets])

        origin = Mode(np.zeros(size), np.eye(size), 0.0)
        positions, statistics = self.run(density, [origin], draws, chains, seed)
        points = apply_in_batches(add_discrete_states, positions, len(discrete_states))
        return target.build_trace(points.reshape(chains, draws, -1), statistics)


def select_discrete_states(target: Target) -> list[Array]:
    """Return the states that add more than rounding to the sum, with their Laplace approximations.

    Args:
        target: The model with its data.
    """
    compiled, count = target.graph.get_compiled(_compile_density), target.discrete_count
    size = target.size - count

    def logp(points: Array) -> Array:
        n = len(points)
        frames = points[:, :count], points[:, count:], np.zeros((n, size, size)), np.zeros(n)
        return compiled.bind(target.data, frames).terms(np.zeros((1, size)), n).ravel()

    discrete_states = build_cartesian_product(
        *(np.arange(low, high + 1) for low, high in target.discrete_bounds)
    )
    starts = np.hstack(
        [discrete_states, np.tile(target.initial[count:], (len(discrete_states), 1))]
    )
    modes = find_modes(logp, starts, count) or [Mode(target.initial, np.eye(size), 0.0)]
    by_choice = {tuple(mode.position[:count]): mode for mode in reversed(modes)}
    state_modes = [by_choice.get(tuple(choice), modes[0]) for choice in discrete_states]
    covariance_factors = np.array([mode.covariance_factor for mode in state_modes])
    frames = [
        discrete_states,
        np.array([p.position[count:] for p in state_modes]),
        covariance_factors,
        np.linalg.slogdet(covariance_factors)[1],
    ]
    test_points = TAIL * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
    terms = compiled.bind(target.data, frames).terms(test_points, len(discrete_states))
    negligible = (terms < terms.max(axis=1, keepdims=True) - NEGLIGIBLE_LOG_MASS).all(axis=0)
    return [x[~negligible] for x in frames]


def _compile_density(graph: ModelGraph) -> NativeDensity:
    size = sum(graph.sizes) - graph.discrete_count
    position = [pt.dscalar() for _ in range(size)]
    discrete_states, locations, covariance_factors, log_jacobians = (
        pt.dmatrix(),
        pt.dmatrix(),
        pt.dtensor3(),
        pt.dvector(),
    )
    columns = [
        locations[:, i] + sum(covariance_factors[:, i, j] * z for j, z in enumerate(position))
        for i in range(size)
    ]
    batches = {
        part: columns[index] if isinstance(index, int) else pt.stack(columns[index], axis=1)
        for part, index in graph.parts.items()
    }
    terms = log_jacobians + vectorize_graph(graph.logp, batches | {graph.discrete: discrete_states})
    top = disconnected_grad(terms.max())
    logp = top + pt.log(pt.exp(terms - top).sum())
    parts = {z: k for k, z in enumerate(position)}
    return NativeDensity(
        parts, logp, [discrete_states, locations, covariance_factors, log_jacobians], terms
    )
