"""The forest plot, and the funnel."""

import numpy as np
from matplotlib.figure import Figure
from scipy import special

from exactbayes.common.formatting import format_percent
from exactbayes.exact.marginals import Marginal
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.families.figures import MAX_ROWS, compute_intervals, plot_intervals
from exactbayes.problems.schools.studies import Studies
from exactbayes.report.style import EXACT, add_legend, create_figure


def plot_forest(exact: ExactPosterior, studies: Studies, new: Marginal, prob: float) -> Figure:
    """Return a forest plot of the studies.

    Args:
        exact: The posterior.
        studies: Effects and their standard errors.
        new: The distribution of a new study's effect.
        prob: The mass of the equal-tailed interval.
    """
    names, mu = studies.names[:MAX_ROWS], exact.marginal("mu")
    posterior = compute_intervals(
        [*(exact.marginal(f"theta[{name}]") for name in names), mu, new], prob
    )
    margins = special.ndtri((1 + prob) / 2) * studies.errors
    alone = (studies.effects + np.outer([0, -1, 1], margins))[:, :MAX_ROWS]
    xlabel = f"log {studies.log_of}" if studies.log_of else "effect"
    return plot_intervals(
        [*names, "common effect", "a new study"], posterior, prob, xlabel, ("mu", mu.mean), alone
    )


def plot_funnel(exact: ExactPosterior, prob: float) -> Figure:
    """Return a figure of how the effects spread with tau.

    Args:
        exact: The posterior.
        prob: The mass of the equal-tailed interval.
    """
    figure, (ax,) = create_figure()
    marginal = exact.marginal("tau")
    tau = np.geomspace(*marginal.credible_interval(0.99), 200)
    reach = special.ndtri((1 + prob) / 2) * tau
    ax.fill_betweenx(
        tau,
        -reach,
        reach,
        color=EXACT,
        alpha=0.35,
        linewidth=0,
        label=f"{format_percent(prob)} of the true effects",
    )
    ax.axhline(
        float(marginal.quantile(0.1)),
        color=EXACT,
        linestyle="--",
        label="10% of the posterior is below",
    )
    ax.set(xlabel="theta minus mu", ylabel="tau", yscale="log")
    return add_legend(figure)
