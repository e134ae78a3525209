"""`pm.sample`, with PyMC's own step methods or with NumPyro."""

import warnings
from dataclasses import dataclass

import numpy as np
import pymc as pm
import xarray as xr

from exactbayes.density.target import Target
from exactbayes.sampling.initialisation import draw_start, find_starting_modes


@dataclass(frozen=True)
class PymcSampler:
    """`pm.sample`, with the step method or the NUTS implementation that `name` selects."""

    name: str
    target_accept: float = 0.8

    def __call__(self, target: Target, draws: int, chains: int, seed: int) -> xr.DataTree:
        """Return a trace of the target.

        Args:
            target: The model with its data.
            draws: The number for each chain.
            chains: The number of chains.
            seed: Of the random generator.

        Raises:
            KeyboardInterrupt: PyMC caught one, and returned fewer draws.
        """
        with target.model, warnings.catch_warnings(action="ignore"):
            trace: xr.DataTree = pm.sample(
                draws,
                chains=chains,
                cores=1,
                random_seed=seed,
                initvals=_draw_initial_values(target, chains, seed),
                quiet=True,
                compute_convergence_checks=False,
                **self._method(target),
            )
        # pm.sample takes Ctrl-C to mean "return the draws so far".
        if (trace["posterior"].sizes["chain"], trace["posterior"].sizes["draw"]) != (chains, draws):
            raise KeyboardInterrupt
        return trace

    def _method(self, target: Target) -> dict[str, object]:
        if self.name in ("metropolis", "slice"):
            return {"step": pm.Metropolis() if self.name == "metropolis" else pm.Slice()}
        if target.discrete_count == target.size or not target.graph.has_gradient:
            return {}
        return {
            "nuts_sampler": self.name,
            "target_accept": self.target_accept,
            "init": "adapt_diag",
        }


def _draw_initial_values(target: Target, chains: int, seed: int) -> list[dict[str, object]] | None:
    if target.discrete_count:
        return None
    modes, rng = find_starting_modes(target.batch_logp, target.initial), np.random.default_rng(seed)
    values = target.constrain(np.array([draw_start(modes, rng) for _ in range(chains)]))
    return [{rv.name: values[rv.name][k] for rv in target.model.free_RVs} for k in range(chains)]
