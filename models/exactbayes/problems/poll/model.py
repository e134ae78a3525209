"""The shares of several answers, which sum to 1."""

import pymc as pm

from exactbayes.common.arrays import Array


def build_model(names: list[str], counts: Array, prior: Array) -> pm.Model:
    """Return the model of multinomial counts with a Dirichlet prior.

    Args:
        names: Of the answers, the two leading ones first.
        counts: The events in each row.
        prior: The Dirichlet's concentration for each.
    """
    with pm.Model(coords={"answer": names}) as model:
        share = pm.Dirichlet("share", prior, dims="answer")
        pm.Multinomial("counts", counts.sum(), share, observed=counts, dims="answer")
        pm.Deterministic("lead", share[0] - share[1])
    return model
