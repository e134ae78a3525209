"""NUTS by nutpie."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow
import xarray as xr

from exactbayes.common.arrays import Array
from exactbayes.common.cores import get_core_count
from exactbayes.common.errors import SamplingError
from exactbayes.compiler.native import MAX_DENSE, Density, compile_model
from exactbayes.density.target import Target
from exactbayes.numerics.modes import Mode
from exactbayes.sampling.initialisation import draw_start, find_starting_modes

TUNE = 600
STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "logp": "lp",
    "depth": "tree_depth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "mean_tree_accept": "acceptance_rate",
}


@dataclass(frozen=True, kw_only=True)
class Nuts:
    """With few parameters, it runs in coordinates in which the heaviest mode is round."""

    target_accept: float = 0.85
    search: bool = False
    """Whether to do so with up to eight."""
    settings: Mapping[str, object] = field(default_factory=dict)
    """Further keywords for `nutpie.sample`."""
    name = "nutpie"

    def __call__(self, target: Target, draws: int, chains: int, seed: int) -> xr.DataTree:
        """Return a trace of the target.

        Args:
            target: The model with its data.
            draws: The number for each chain.
            chains: The number of chains.
            seed: Of the random generator.
        """
        density, unconstrained = self.bind_density(target)
        modes = find_starting_modes(density.logp, target.initial, self.search)
        points, statistics = self.run(density, modes, draws, chains, seed)
        return target.build_trace(unconstrained(points).reshape(chains, draws, -1), statistics)

    def bind_density(self, target: Target) -> tuple[Density, Callable[[Array], Array]]:
        """Return the density that NUTS follows, and the map from its points to the model's own.

        Args:
            target: The model with its data.
        """
        return target.graph.get_compiled(compile_model).bind(target.data), lambda points: points

    def run(
        self, density: Density, modes: list[Mode], draws: int, chains: int, seed: int
    ) -> tuple[Array, dict[str, Array]]:
        """Return all chains' points, one in each row, and their statistics.

        Args:
            density: The compiled log density.
            modes: The chains start near these.
            draws: The number for each chain.
            chains: The number of chains.
            seed: Of the random generator.

        Raises:
            SamplingError: nutpie could not start or run.
        """
        import nutpie

        location, covariance_factor = modes[0].position, modes[0].covariance_factor

        def start(seed: int) -> Array:
            offset = draw_start(modes, np.random.default_rng(seed)) - location
            return (
                np.linalg.solve(covariance_factor, offset) if len(location) <= MAX_DENSE else offset
            )

        # In blocking mode nutpie takes Ctrl-C to mean "return the draws so far".
        running = nutpie.sample(
            density.build_nutpie_model(location, covariance_factor, start),
            draws=draws,
            tune=TUNE,
            chains=chains,
            cores=min(chains, get_core_count()),
            seed=seed,
            target_accept=self.target_accept,
            progress_bar=False,
            blocking=False,
            return_raw_trace=True,
            **self.settings,
        )
        try:
            positions, statistics = running.wait().get_arrow_trace()
        except BaseException as error:
            with suppress(ValueError):
                running.cancel()
            if type(error).__name__ in ("PanicException", "RuntimeError"):  # from Rust
                raise SamplingError(f"nutpie could not sample this model: {error}") from error
            raise
        flat = [pyarrow.array(chain["position"])[TUNE:].flatten().to_numpy() for chain in positions]
        return location + np.reshape(flat, (chains * draws, -1)) @ covariance_factor.T, {
            name: np.array([np.asarray(pyarrow.array(chain[key]))[TUNE:] for chain in statistics])
            for key, name in STATISTICS.items()
        }
