"""The four figures of the paintball problem."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from exactbayes.families.cauchy.hits import Hits
from exactbayes.integration.grid.quadrature import GridPosterior
from exactbayes.problems.paintball.exact import Room
from exactbayes.report.story import Plot
from exactbayes.report.style import (
    DASHES,
    DATA,
    EXACT,
    MUTED,
    add_legend,
    compute_density_curve,
    create_figure,
    draw_regions,
)

ALONG, AWAY = "alpha, along the wall (ft)", "beta, from the wall (ft)"


def list_paintball_plots(exact: GridPosterior, hits: Hits, room: Room) -> dict[str, Plot]:
    """Return the problem's figures, by name.

    Args:
        exact: The posterior on its grid.
        hits: The positions on the wall.
        room: The wall and the priors' ranges.
    """
    return {
        "hit_chance": Plot(
            "The farther back the shooter stands, the more evenly the hits spread.",
            partial(plot_hit_probability, hits, room),
        ),
        "marginal_cdfs": Plot(
            "The steeper a CDF, the more the hits say about that coordinate.",
            partial(plot_cdfs, exact, hits, room),
        ),
        "conditionals": Plot(
            "The farther back the shooter, the less the hits say about alpha.",
            partial(plot_conditionals, exact, hits, room),
        ),
        "regions": Plot(
            "The smallest parts of the room that hold the shooter with each probability.",
            partial(plot_regions, exact, hits, room),
        ),
    }


def plot_hit_probability(hits: Hits, room: Room) -> Figure:
    """Return a figure of where hits fall, from several distances.

    Args:
        hits: The positions on the wall.
        room: The wall and the priors' ranges.
    """
    figure, (ax,) = create_figure()
    alpha = max(1, round(room.wall / 3))
    x = np.arange(room.wall // 1 + 1) if room.on_marks else np.linspace(0, room.wall, 300)
    for dash, beta in zip(DASHES, _choose_distances(room), strict=False):
        ax.plot(
            x,
            room.hit_chance(x, alpha, beta),
            dash,
            color=EXACT,
            linewidth=2,
            label=f"beta = {beta:g}",
        )
    ax.set(
        xlabel=f"where a shot from alpha = {alpha} lands (ft)",
        ylabel="probability" if room.on_marks else "density",
    )
    _draw_wall(ax, hits, room)
    return add_legend(figure, columns=5)


def plot_cdfs(exact: GridPosterior, hits: Hits, room: Room) -> Figure:
    """Return a figure of both marginal CDFs.

    Args:
        exact: The posterior on its grid.
        hits: The positions on the wall.
        room: The wall and the priors' ranges.
    """
    figure, axes = create_figure(2, 3.2, sharey=True)
    for ax, marginal, label in zip(axes, exact.marginals.values(), (ALONG, AWAY), strict=True):
        x = np.union1d(
            np.linspace(*marginal.support, 400), marginal.quantile(np.linspace(0.01, 0.99, 99))
        )
        ax.plot(x, marginal.cdf(x), color=EXACT, linewidth=2, label="exact")
        ax.set_xlabel(label)
    axes[0].set_ylabel("CDF")
    _draw_wall(axes[0], hits, room)
    return add_legend(figure)


def plot_conditionals(exact: GridPosterior, hits: Hits, room: Room) -> Figure:
    """Return a figure of alpha's posterior at several values of beta.

    Args:
        exact: The posterior on its grid.
        hits: The positions on the wall.
        room: The wall and the priors' ranges.
    """
    figure, (ax,) = create_figure()
    marks = np.arange(room.wall + 1)
    for dash, beta in zip(DASHES, _choose_distances(room), strict=False):
        alpha = exact.conditional("alpha", beta=beta)
        points = (
            (marks, alpha.density(marks))
            if room.integer
            else compute_density_curve(alpha, 0, room.wall)
        )
        ax.plot(*points, dash, color=EXACT, linewidth=2, label=f"beta = {beta:g}")
    ax.set(xlabel=ALONG, ylabel="probability" if room.integer else "density")
    _draw_wall(ax, hits, room)
    return add_legend(figure, columns=5)


def plot_regions(exact: GridPosterior, hits: Hits, room: Room) -> Figure:
    """Return a map of the highest-density regions.

    Args:
        exact: The posterior on its grid.
        hits: The positions on the wall.
        room: The wall and the priors' ranges.
    """
    figure, (ax,) = create_figure(height=5.6)
    regions = draw_regions(ax, exact)
    ax.plot(*(m.mean for m in exact.marginals.values()), "+", color=DATA, label="mean")
    ax.plot([0, 0, room.wall, room.wall], [0, room.depth, room.depth, 0], color=MUTED, linewidth=1)
    _draw_wall(ax, hits, room)
    ax.set(
        xlabel=ALONG,
        ylabel=AWAY,
        xlim=np.array([-0.04, 1.04]) * room.wall,
        ylim=np.array([-0.04, 1.02]) * room.depth,
    )
    ax.set_box_aspect(np.clip(room.depth / room.wall, 0.4, 2))
    return add_legend(figure, regions)


def _choose_distances(room: Room) -> list[float]:
    """10, 20 and 40 ft in the book's room, and in proportion in others."""
    return sorted({max(1, round(share * room.depth)) for share in (0.2, 0.4, 0.8)})


def _draw_wall(ax: Axes, hits: Hits, room: Room) -> None:
    ax.plot([0, room.wall], [0, 0], color=MUTED, linewidth=5, solid_capstyle="butt", label="wall")
    shown = np.unique(hits.sample.thin(300))
    ax.plot(shown, 0 * shown, "o", color=DATA, markersize=6 if len(shown) < 40 else 2, label="hits")
