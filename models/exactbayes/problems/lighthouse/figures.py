"""The sea, and why averaging the flashes does not find the light."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from exactbayes.common.arrays import Array
from exactbayes.integration.grid.quadrature import GridPosterior
from exactbayes.report.story import Plot
from exactbayes.report.style import DATA, EXACT, MUTED, add_legend, create_figure, draw_regions


def list_lighthouse_plots(exact: GridPosterior, flashes: Array) -> dict[str, Plot]:
    """Return the problem's figures, by name.

    Args:
        exact: The posterior on its grid.
        flashes: Their positions along the shore.
    """
    return {
        "sea": Plot(
            "The likeliest places for the lighthouse, "
            "and the flashes seen on this stretch of shore.",
            partial(plot_sea, exact, flashes),
        ),
        "running_mean": Plot(
            "The mean of Cauchy data never settles, since one far flash can move it anywhere.",
            partial(plot_running_mean, exact, flashes),
        ),
    }


def plot_sea(exact: GridPosterior, flashes: Array) -> Figure:
    """Return a map of the highest-density regions.

    Args:
        exact: The posterior on its grid.
        flashes: Their positions along the shore.
    """
    figure, (ax,) = create_figure(height=4)
    regions = draw_regions(ax, exact)
    lower, upper = exact.marginal("alpha").support
    seen = flashes[(lower <= flashes) & (flashes <= upper)][:300]
    ax.axhline(0, color=MUTED, linewidth=5, label="shore")
    ax.plot(seen, 0 * seen, "o", color=DATA, markersize=4, label="flashes")
    farthest = exact.marginal("beta").support[1]
    ax.set(
        xlabel="alpha, along the shore",
        ylabel="beta, out to sea",
        xlim=(lower, upper),
        ylim=(-0.04 * farthest, farthest),
    )
    return add_legend(figure, regions)


def plot_running_mean(exact: GridPosterior, flashes: Array) -> Figure:
    """Return a figure of the running mean, which does not converge.

    Args:
        exact: The posterior on its grid.
        flashes: Their positions along the shore.
    """
    figure, (ax,) = create_figure()
    counts = np.unique(np.linspace(1, len(flashes), 2_000).astype(int))
    ax.axhspan(
        *exact.credible_interval("alpha"),
        color=EXACT,
        alpha=0.35,
        linewidth=0,
        label="exact 95% interval of alpha",
    )
    ax.plot(
        counts,
        flashes.cumsum()[counts - 1] / counts,
        color=DATA,
        label="mean of the flashes so far",
    )
    ax.set(xlabel="flashes", ylabel="position along the shore")
    return add_legend(figure)
