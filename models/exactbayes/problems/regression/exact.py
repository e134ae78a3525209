"""Given sigma the coefficients are normal. With a flat prior, all is in closed form."""

from exactbayes.common.labels import label_elements
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.families.design import Design
from exactbayes.families.linear import LinearPrior, compute_linear_posterior


def compute_exact_posterior(design: Design, prior: LinearPrior | None) -> ExactPosterior:
    """Return the coefficients and sigma.

    Args:
        design: The predictors and the response.
        prior: None for one that is flat in the coefficients and in log sigma.
    """
    return compute_linear_posterior(design, prior, label_elements("beta", {"term": design.names}))
