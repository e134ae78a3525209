"""Metropolis-Hastings for a long series, in time linear in its length.

The sigmas are proposed from a grid, and the levels given those from a tridiagonal Gaussian (Rue
2001). The PyMC model's own density accepts or rejects each proposal.
"""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy import special
from scipy.linalg import lapack

from exactbayes.common.arrays import Array, build_cartesian_product
from exactbayes.density.target import Target
from exactbayes.problems.level.readings import Readings
from exactbayes.sampling.independence import WARMUP, accept_proposals

CELLS = 24  # along each log sigma
ZOOMS = 4
NEGLIGIBLE_LOG_DENSITY = 13.0  # below the mode
BATCH_ELEMENTS = 1_000_000


@dataclass(frozen=True)
class BlockMetropolis:
    """Metropolis steps on the two sds, with the levels drawn given them."""

    series: Readings
    start: Array
    recorded: Array
    """The indices of the levels that the trace keeps."""
    name = "metropolis"

    def __call__(self, target: Target, draws: int, chains: int, seed: int) -> xr.DataTree:
        """Return a trace of the sds and the recorded levels.

        Args:
            target: The model with its data.
            draws: The number for each chain.
            chains: The number of chains.
            seed: Of the random generator.
        """
        rng = np.random.default_rng(seed)
        step = np.log(np.diff(self.series.values).std())
        lower, upper = np.full(2, step - 16), np.full(2, step + 2)
        for _ in range(ZOOMS):
            widths = (upper - lower) / CELLS
            centres = lower + widths * (build_cartesian_product(*[np.arange(CELLS)] * 2) + 0.5)
            logs = self._propose(target, centres, None)[1]
            likely = centres[logs > logs.max() - NEGLIGIBLE_LOG_DENSITY]
            lower, upper = likely.min(axis=0) - widths, likely.max(axis=0) + widths
        probabilities = 0.99 * special.softmax(logs) + 0.01 / len(logs)
        cells = rng.choice(len(probabilities), chains * (draws + WARMUP), p=probabilities)
        log_sigmas = centres[cells] + widths * (rng.random((len(cells), 2)) - 0.5)
        levels, log_weights = self._propose(target, log_sigmas, rng)
        states = accept_proposals(log_weights - np.log(probabilities[cells]), chains, rng)
        dims = "chain", "draw"
        posterior = xr.Dataset(
            {
                "sigma_obs": (dims, np.exp(log_sigmas[states, 0])),
                "sigma_level": (dims, np.exp(log_sigmas[states, 1])),
                "level": ((*dims, "period"), levels[states]),
            },
            {
                "chain": range(chains),
                "draw": range(draws),
                "period": np.array(self.series.names)[self.recorded],
            },
        )
        return xr.DataTree.from_dict({"posterior": posterior})

    def _propose(
        self, target: Target, log_sigmas: Array, rng: np.random.Generator | None
    ) -> tuple[Array, Array]:
        """Return the recorded levels and the log weights; with no `rng`, at the levels' mode."""
        values, links = self.series.values, 1 / self.series.gaps
        degrees = np.append(links, 0) + np.append(0, links)
        first = np.eye(1, len(values))[0] / self.start[1] ** 2
        levels, log_weights = [], []
        for batch in np.array_split(
            log_sigmas, 1 + len(log_sigmas) * len(values) // BATCH_ELEMENTS
        ):
            shape = len(batch), len(values)
            scores = rng.standard_normal(shape) if rng else np.zeros(shape)
            points, log_proposals = np.empty(shape), -np.sum(scores**2, axis=1) / 2
            for k, (noise, drift) in enumerate(np.exp(-2 * batch)):
                # The precision is L D L', so solving for L sqrt(D) z adds noise of its inverse.
                d, e, _ = lapack.dpttrf(noise + drift * degrees + first, -drift * links)
                shifts = np.sqrt(d) * scores[k]
                shifts[1:] += e * shifts[:-1]
                offsets = noise * (values - self.start[0]) + shifts
                points[k] = self.start[0] + lapack.dpttrs(d, e, offsets)[0]
                log_proposals[k] += np.log(d).sum() / 2
            levels.append(points[:, self.recorded])
            log_weights.append(target.batch_logp(np.hstack([batch, points])) - log_proposals)
        return np.vstack(levels), np.nan_to_num(np.concatenate(log_weights), nan=-np.inf)
