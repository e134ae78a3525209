"""Metropolis-Hastings with independent proposals that follow the ridge of size and p."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy import special

from exactbayes.common.arrays import Array, Real
from exactbayes.density.target import Target
from exactbayes.exact.distributions import StudentT
from exactbayes.sampling.independence import WARMUP, accept_proposals

CELLS = 300
DEGREES_OF_FREEDOM = 8


@dataclass(frozen=True)
class RidgeMetropolis:
    """A step in size alone would fall off the ridge, so each proposal moves both."""

    sightings: float
    name = "metropolis"

    def __call__(self, target: Target, draws: int, chains: int, seed: int) -> xr.DataTree:
        """Return a trace of the target.

        Args:
            target: The model with its data.
            draws: The number for each chain.
            chains: The number of chains.
            seed: Of the random generator.
        """
        rng, (low, high) = np.random.default_rng(seed), target.discrete_bounds[0]

        def evaluate_on_ridge(size: Array, z: Real) -> tuple[Array, Array]:
            """Points, and the model's log density of size and z."""
            seen, missed = self.sightings + 1, 2 * size - self.sightings + 1
            unit = np.sqrt(1 / seen + 1 / missed)
            points = np.column_stack([size, np.log(seen / missed) + unit * z])
            return points, target.batch_logp(points) + np.log(unit)

        # Sizes are proposed by cells, which are split for as long as one holds much of the ridge.
        edges = np.unique(np.geomspace(low, high + 1, CELLS).round())
        while True:
            middles = (edges[:-1] + edges[1:]) // 2
            probabilities = 0.97 * special.softmax(
                evaluate_on_ridge(middles, 0)[1] + np.log(np.diff(edges))
            ) + 0.03 / len(middles)
            has_large_mass = (np.convolve(probabilities, np.ones(3))[1:-1] > 0.1) & (
                np.diff(edges) > 1
            )
            if not has_large_mass.any():
                break
            edges = np.union1d(edges, middles[has_large_mass])
        cells = rng.choice(len(probabilities), count := chains * (draws + WARMUP), p=probabilities)
        z = rng.standard_t(DEGREES_OF_FREEDOM, count)
        points, logp = evaluate_on_ridge(
            rng.integers(edges[cells], edges[cells + 1]).astype(float), z
        )
        log_proposals = np.log(probabilities / np.diff(edges))[cells] + StudentT(
            DEGREES_OF_FREEDOM
        ).log_density(z)
        return target.build_trace(points[accept_proposals(logp - log_proposals, chains, rng)], {})
