"""What all figures have in common. Okabe and Ito's colours are safe for colour-blind readers."""

import math
import textwrap
from collections.abc import Sequence
from io import BytesIO

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from exactbayes.common.arrays import Array, compute_mass_above
from exactbayes.common.formatting import escape_control_characters, format_percent
from exactbayes.exact.marginals import Marginal
from exactbayes.integration.grid.quadrature import GridPosterior

EXACT, MCMC, DATA, MUTED = "#D55E00", "#0072B2", "#000000", "#808080"
CHAINS = ["#0072B2", "#009E73", "#56B4E9", "#CC79A7", "#E69F00", "#808080"]
DASHES = [":", "--", "-"]
WIDTH = 6.4
REGIONS = (0.25, 0.5, 0.75)


def enable_notebook_display(figure: Figure) -> Figure:
    """Return the figure, which a notebook then shows although pyplot never drew it.

    Args:
        figure: A finished one.
    """

    def render_png() -> bytes:
        figure.savefig(image := BytesIO(), format="png")
        return image.getvalue()

    figure._repr_png_ = render_png  # type: ignore[attr-defined]
    return figure


def create_figure(
    panels: int = 1, height: float = 3.4, columns: int = 2, sharey: bool = False
) -> tuple[Figure, list[Axes]]:
    """Return a figure and its axes.

    Args:
        panels: Their number.
        height: Of one row, in inches.
        columns: The most panels in a row.
        sharey: Whether they share the vertical axis.
    """
    columns = min(columns, panels)
    rows = math.ceil(panels / columns)
    figure = Figure((WIDTH, height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, sharey=sharey).flat)
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.locator_params(nbins=4 if columns > 1 else 6)
    for spare in axes[panels:]:
        spare.remove()
    return figure, axes[:panels]


def add_legend(figure: Figure, extra: Sequence[Artist] = (), columns: int = 3) -> Figure:
    """Return the figure with a legend above its panels, where it hides nothing.

    Args:
        figure: A finished one.
        extra: Further entries.
        columns: Of the legend.
    """
    handles = [*extra, *(h for ax in figure.axes for h in ax.get_legend_handles_labels()[0])]
    distinct = {handle.get_label(): handle for handle in handles}
    figure.legend(
        handles=list(distinct.values()), loc="outside upper center", ncols=columns, frameon=False
    )
    return figure


def escape_label(text: str, width: int = 36) -> str:
    """Return users' text, shortened, and kept from being read as mathematics.

    Args:
        text: A user's.
        width: The most characters.
    """
    text = escape_control_characters(text)
    return (text if len(text) <= width else f"{text[: width - 7]}\u2026{text[-6:]}").replace(
        "$", r"\$"
    )


def format_rate_label(unit: str, kind: str = "rate") -> str:
    """Return an axis label such as "rate per year".

    Args:
        unit: Of exposure, such as "year".
        kind: What is measured.
    """
    return textwrap.fill(f"{kind} per {escape_label(unit)}", 36)


def compute_plot_range(*marginals: Marginal, tail: float = 0.001) -> tuple[float, float]:
    """Return a range that shows the mass, and cuts off heavy tails.

    Args:
        tail: The probability that may be cut at each end.
        *marginals: All of them are shown.
    """
    ends = []
    for marginal in marginals:
        first, lower, upper, last = marginal.quantile(np.array([tail, 0.25, 0.75, 1 - tail]))
        reach = np.inf if marginal.discrete else 8 * (upper - lower)
        ends += [max(first, lower - reach), min(last, upper + reach)]
    return min(ends), max(*ends, min(ends) + 1e-100)


def compute_density_curve(marginal: Marginal, lower: float, upper: float) -> tuple[Array, Array]:
    """Return x and the mean density in narrow cells, which is finite even at a pole.

    Args:
        marginal: The posterior of one parameter.
        lower: An end of the range.
        upper: An end of the range.
    """
    inner = np.linspace(*compute_plot_range(marginal), 300).clip(lower, upper)
    edges = np.union1d(np.linspace(lower, upper, 200), inner)
    edges = edges[np.append(True, np.diff(edges) > 1e-3 * np.ptp(inner) + 1e-150)]
    return (edges[1:] + edges[:-1]) / 2, np.diff(marginal.cdf(edges)) / np.diff(edges)


def draw_regions(ax: Axes, exact: GridPosterior, probs: tuple[float, ...] = REGIONS) -> list[Patch]:
    """Return legend entries, after shading the highest-density regions of two parameters.

    Args:
        ax: Where to draw.
        exact: The posterior on its grid.
        probs: Their masses.
    """
    marginals = [exact.marginal(name) for name in exact.free]
    if _needs_log_axes(marginals):
        # The lattice is laid out in logs, and follows ridges too thin for an even grid.
        x, y = np.broadcast_arrays(*exact.lattice.values)
        enclosed = compute_mass_above(exact.lattice.log_values, exact.lattice.mass)
        xlim, ylim = (marginal.credible_interval(0.998) for marginal in marginals)
        ax.set(xscale="log", yscale="log", xlim=xlim, ylim=ylim)
    else:
        density = exact.density(121)
        x, y = np.meshgrid(*(density[dim].values for dim in density.dims), indexing="ij")
        enclosed = compute_mass_above(density.values, density.values)
    shades = [1 - strength * (1 - np.array(to_rgb(EXACT))) for strength in (1, 0.55, 0.22)]
    if any(marginal.discrete for marginal in marginals):
        colours = np.array([*shades, np.ones(3)])[np.searchsorted(probs, enclosed, "right")]
        ax.pcolormesh(x, y, colours, shading="nearest")
    else:
        ax.contourf(x, y, enclosed, [-1, *probs], colors=shades)
    return [
        Patch(color=shade, label=f"exact {format_percent(p)}")
        for p, shade in zip(probs, shades, strict=True)
    ]


def _needs_log_axes(marginals: list[Marginal]) -> bool:
    """Whether both parameters are positive, and one of them spans a factor of 30 or more."""
    positive = all(m.support == (0, np.inf) and not m.discrete for m in marginals)
    return positive and any(m.quantile(0.975) > 30 * m.quantile(0.025) for m in marginals)
