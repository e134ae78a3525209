"""The lighthouse's posterior on a grid: a Cauchy likelihood, with every flash seen."""

from exactbayes.families.cauchy.exact import compute_cauchy_posterior
from exactbayes.families.cauchy.hits import Hits
from exactbayes.integration.grid.quadrature import GridPosterior
from exactbayes.numerics.support import Support


def compute_exact_posterior(
    flashes: Hits, alpha_range: tuple[float, float], beta_range: tuple[float, float]
) -> GridPosterior:
    """Return the position on a grid.

    Args:
        flashes: Their positions along the shore.
        alpha_range: The prior's bounds along the shore.
        beta_range: The prior's bounds out to sea.
    """
    supports = {"alpha": Support(*alpha_range), "beta": Support(*beta_range)}
    return compute_cauchy_posterior(
        flashes, supports, compute_seen_fraction=lambda alpha, beta: 1.0
    )
