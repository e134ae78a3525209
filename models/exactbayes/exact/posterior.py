"""What the verdict needs from an exact posterior."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from exactbayes.common.arrays import Array, Columns
from exactbayes.exact.marginals import Marginal

if TYPE_CHECKING:
    import xarray as xr

type Method = Literal["closed form", "grid", "nested", "latent", "importance", "annealed"]

MAX_POINTS = 16_384
MAX_POINT_ELEMENTS = 1_500_000


@dataclass(frozen=True, kw_only=True)
class ExactPosterior:
    """A posterior known in closed form or by integration, with no Markov chain."""

    marginals: Mapping[str, Marginal]
    sample: Callable[[int, np.random.Generator], Columns] | None = None
    """So many points of the joint. Without it, nothing is assumed or tested of the dependence."""
    log_density: Callable[[Columns], Array] | None = None
    """Of the parameters that are not `derived`, up to a constant."""
    derived: frozenset[str] = frozenset()
    """Those of the marginals that are functions of the others."""
    method: Method | None = "closed form"
    """None if no posterior could be computed. Its errors are then NaN."""
    log_evidence: float | None = None
    evidence_error: float = 0.0
    cdf_error: float = 0.0
    moment_error: float = 0.0
    """The numerical error of means and sds, in sds."""
    effective_size: float = math.inf
    """Where the error is random: the number of independent draws that would have as much."""
    pareto_k: float | None = None
    """The tail shape of the importance weights (Vehtari et al. 2024); None with no weights."""
    stages: tuple[str, ...] = ()
    """The names of the stages that adapted the proposal."""
    extend_sample: Callable[[float], float] | None = None
    """Where `sample` resamples: computes points up to a given ESS, and returns the ESS reached."""
    build_dataset: "Callable[[Columns], xr.Dataset] | None" = None
    """Gathers draws of shape (chains, draws) into the model's variables, with dims and coords."""
    doubts: tuple[str, ...] = ()
    """Why this posterior could not be computed, if it could not."""

    @property
    def is_exact(self) -> bool:
        """If not, it is a reference that is good to its `cdf_error`."""
        return self.method in ("closed form", "grid")

    @property
    def free(self) -> list[str]:
        """The names of the parameters that are not `derived`."""
        return [name for name in self.marginals if name not in self.derived]

    @cached_property
    def points(self) -> Columns:
        """What the dependence of draws is compared with. The seed is fixed, so verdicts repeat."""
        count = min(MAX_POINTS, max(2_000, MAX_POINT_ELEMENTS // max(1, len(self.marginals))))
        return self.sample(count, np.random.default_rng(0x5EED + 1)) if self.sample else {}

    def to_datatree(
        self, draws: int = 1_000, chains: int = 4, seed: int | None = None
    ) -> "xr.DataTree":
        """Return joint draws for ArviZ and `pm.sample_posterior_predictive`.

        Args:
            draws: For each chain.
            chains: The number of chains into which the draws are split.
            seed: The same seed gives the same draws.

        Returns:
            A `posterior` group with the model's variables and Deterministics. Its attributes are
            `method`, `cdf_error`, and `effective_sample_size` where the draws are resampled.

        Raises:
            NoReferenceError: This posterior could not be computed.
            InputError: An argument is invalid, or only marginals are known.
        """
        from exactbayes.exact.datatree import draw_datatree

        return draw_datatree(self, draws, chains, seed)

    def replace_parameters(self, **changes: Any) -> "ExactPosterior":
        """Return a changed copy without a grid's own methods, which would no longer hold.

        Args:
            **changes: New values of the fields.
        """
        selected = {field.name: getattr(self, field.name) for field in fields(ExactPosterior)}
        return ExactPosterior(**selected | changes)

    def marginal(self, name: str) -> Marginal:
        """Return the posterior of one parameter.

        Args:
            name: Of a scalar parameter.
        """
        return self.marginals[name]

    def credible_interval(self, name: str, prob: float = 0.95) -> tuple[float, float]:
        """Return the lower and upper ends.

        Args:
            name: Of a scalar parameter.
            prob: The mass of the equal-tailed interval.
        """
        return self.marginals[name].credible_interval(prob)


def build_failed_posterior(cause: str) -> ExactPosterior:
    """Return a posterior with no marginals, method or error, whose `doubts` name the cause.

    Args:
        cause: A clause.
    """
    return ExactPosterior(
        marginals={},
        method=None,
        cdf_error=math.nan,
        moment_error=math.nan,
        evidence_error=math.nan,
        doubts=(f"There is no reference to compare with: {cause}.",),
    )


def build_independent_posterior(marginals: Mapping[str, Marginal]) -> ExactPosterior:
    """Return a posterior whose parameters are claimed to be independent.

    Args:
        marginals: By parameter.
    """

    def sample(count: int, rng: np.random.Generator) -> Columns:
        probabilities = (np.arange(count) + 0.5) / count
        return {name: rng.permutation(m.quantile(probabilities)) for name, m in marginals.items()}

    def log_density(at: Columns) -> Array:
        return np.asarray(sum(m.log_density(at[name]) for name, m in marginals.items()))

    return ExactPosterior(marginals=marginals, sample=sample, log_density=log_density)


def resample_indices(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Return indices by stratified resampling, in random order.

    Args:
        weights: Shape (n,).
        count: The number of indices.
        rng: The random generator.
    """
    probabilities = (np.arange(count) + rng.random(count)) / count
    return rng.permutation(
        np.searchsorted(weights.cumsum()[:-1] / weights.sum(), probabilities, "right")
    )
