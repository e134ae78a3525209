"""The same likelihood, with its terms gathered by count and by exposure."""

import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from exactbayes.families.gamma_ratio import compute_log_gamma_ratio
from exactbayes.problems.sites.model import add_population_priors


def build_model(
    counts: Tensor,
    sites_by_count: Tensor,
    exposures: Tensor,
    sites_by_exposure: Tensor,
    events_by_exposure: Tensor,
    **priors: Tensor,
) -> pm.Model:
    """Return the Gamma-Poisson hierarchy, with the rates integrated out.

    Args:
        counts: The events in each row.
        sites_by_count: The frequency of each count.
        exposures: Of each row.
        sites_by_exposure: That of each exposure.
        events_by_exposure: The events at each.
        **priors: Those of `add_population_priors`.
    """
    with pm.Model() as model:
        shape, rate = add_population_priors(**priors)
        ways = compute_log_gamma_ratio(shape, counts) - pt.gammaln(counts + 1)
        pm.Potential(
            "negative_binomial",
            (sites_by_count * ways).sum()
            - (sites_by_exposure * shape * pt.log1p(exposures / rate)).sum()
            - (events_by_exposure * pt.log1p(rate / exposures)).sum(),
        )
    return model
