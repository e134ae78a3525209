"""Gibbs sampling for models whose parameters are all discrete and bounded."""

from bisect import bisect
from dataclasses import dataclass
from functools import lru_cache
from math import inf, log1p

import numpy as np
import xarray as xr

from exactbayes.common.arrays import normalise_log_weights
from exactbayes.density.target import Target

TUNE = 200

type State = tuple[float, ...]


@dataclass(frozen=True)
class Gibbs:
    """Draws each scalar in turn from the model's full conditional.

    A Metropolis move to a neighbouring cell follows, since two likely cells that touch only at a
    corner would trap a chain that changes one scalar at a time.
    """

    name = "gibbs"

    def __call__(self, target: Target, draws: int, chains: int, seed: int) -> xr.DataTree:
        """Return a trace of the target.

        Args:
            target: The model with its data.
            draws: The number for each chain.
            chains: The number of chains.
            seed: Of the random generator.
        """
        rng, (low, high) = np.random.default_rng(seed), target.discrete_bounds.T
        ranges = [np.arange(first, last + 1).tolist() for first, last in target.discrete_bounds]

        @lru_cache(maxsize=50_000)
        def unconstrain_states(axis: int, others: State) -> tuple[list[float], dict[float, float]]:
            """The conditional CDF along one axis, and the log density at each value."""
            values = ranges[axis]
            logs = target.batch_logp(np.insert(np.tile(others, (len(values), 1)), axis, values, 1))
            with np.errstate(invalid="ignore"):
                cdf = normalise_log_weights(logs)[0].cumsum()[:-1]
            return cdf.tolist(), dict(zip(values, logs.tolist(), strict=True))

        def logp(state: State) -> float:
            inside = all(r[0] <= x <= r[-1] for x, r in zip(state, ranges, strict=True))
            return unconstrain_states(0, state[1:])[1][state[0]] if inside else -inf

        def run_sweep(state: State, uniforms: list[float]) -> State:
            for axis, values in enumerate(ranges):
                before, after = state[:axis], state[axis + 1 :]
                chosen = values[bisect(unconstrain_states(axis, before + after)[0], uniforms.pop())]
                state = (*before, chosen, *after)
            proposal = tuple(x + int(3 * uniforms.pop()) - 1 for x in state)
            return proposal if log1p(-uniforms.pop()) < logp(proposal) - logp(state) else state

        rows = []
        for _ in range(chains):
            state = tuple(rng.integers(low, high + 1).astype(float).tolist())
            if not logp(state) > -inf:
                state = tuple(target.initial.tolist())
            for uniforms in rng.random((TUNE + draws, 2 * target.size + 1)).tolist():
                state = run_sweep(state, uniforms)
                rows.append((*state, logp(state)))
        selected = np.reshape(rows, (chains, TUNE + draws, -1))[:, TUNE:]
        return target.build_trace(selected[..., :-1], {"lp": selected[..., -1]})
