"""Exact beside MCMC."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from exactbayes.common.arrays import Array, Columns
from exactbayes.exact.marginals import Marginal
from exactbayes.integration.grid.quadrature import GridPosterior
from exactbayes.report.outcome import Outcome
from exactbayes.report.style import (
    DATA,
    EXACT,
    MCMC,
    add_legend,
    compute_density_curve,
    compute_plot_range,
    create_figure,
    draw_regions,
    escape_label,
)
from exactbayes.verdict.ranks import rank_draws
from exactbayes.verdict.uniformity import compute_ecdf_band

MAX_PANELS = 4
BINS = 60
SCATTER_POINT_COUNT = 800


def plot_densities(outcome: Outcome, draws: Columns) -> Figure:
    """Return histograms of the draws under the posterior's densities.

    Args:
        outcome: What is reported.
        draws: By parameter, each of shape (chains, draws).
    """
    exact, stated = (
        outcome.exact,
        outcome.expected_posterior.marginals if outcome.expected_posterior else {},
    )
    names = list(draws) or outcome.leading[:MAX_PANELS]
    figure, axes = create_figure(len(names), 3.2 if len(names) < 3 else 2.5)
    for ax, name in zip(axes, names, strict=True):
        marginal, x = exact.marginal(name), draws[name].ravel() if name in draws else None
        lower, upper = compute_plot_range(marginal, stated.get(name, marginal))
        ax.set(xlabel=escape_label(name), ylabel="density")
        if marginal.discrete:
            _draw_probabilities(ax, marginal, x, lower, upper)
        elif (
            name not in stated
            and marginal.support[0] == 0
            and marginal.quantile(0.75) > 30 * marginal.quantile(0.25)
        ):
            _draw_on_log_scale(ax, marginal, x)
            ax.set_xlabel(f"log10 of {escape_label(name)}")
        else:
            if x is not None:
                lower, upper = min(lower, np.quantile(x, 0.05)), max(upper, np.quantile(x, 0.95))
            _draw_histogram(ax, x, np.linspace(lower, upper, BINS + 1))
            ax.plot(
                *compute_density_curve(marginal, lower, upper),
                color=EXACT,
                linewidth=2,
                label="exact",
            )
        for line in ax.lines:
            line.set_label(outcome.kind)
        if name in stated:
            ax.plot(
                *compute_density_curve(stated[name], lower, upper),
                "--",
                color=DATA,
                label="reference",
            )
        ax.set_ylim(bottom=0)
    return add_legend(figure)


def _draw_histogram(ax: Axes, x: Array | None, edges: Array) -> None:
    if x is not None:
        densities = np.histogram(x, edges)[0] / len(x) / np.diff(edges)
        ax.stairs(densities, edges, fill=True, color=MCMC, alpha=0.45, label="MCMC")


def _draw_probabilities(
    ax: Axes, marginal: Marginal, x: Array | None, lower: float, upper: float
) -> None:
    width = np.ceil((upper - lower + 1) / BINS)
    edges = np.arange(lower - width, upper + 2 * width + 1, width) - 0.5
    _draw_histogram(ax, x, edges)
    probabilities = np.diff(marginal.cdf(edges)) / width
    ax.plot(edges[:-1] + width / 2, probabilities, "o", color=EXACT, markersize=3.5, label="exact")
    ax.set_ylabel("probability")
    ax.locator_params("x", integer=True)


def _draw_on_log_scale(ax: Axes, marginal: Marginal, x: Array | None) -> None:
    first, last = np.log10(marginal.quantile(np.array([0.001, 0.9999])).clip(1e-300))
    _draw_histogram(
        ax, None if x is None else np.log10(x.clip(1e-310)), np.linspace(first, last, BINS + 1)
    )
    edges = np.linspace(first, last, 400)
    ax.plot(
        edges[1:],
        np.diff(marginal.cdf(10**edges)) / np.diff(edges),
        color=EXACT,
        linewidth=2,
        label="exact",
    )


def plot_ecdf(outcome: Outcome, draws: Columns) -> Figure:
    """Return the draws' CDFs minus the posterior's, with their Monte Carlo band.

    Args:
        outcome: What is reported.
        draws: By parameter, each of shape (chains, draws).
    """
    ranks, kind = rank_draws(draws, outcome.exact), outcome.kind
    figure, axes = create_figure(len(ranks), 3.0 if len(ranks) < 3 else 2.4, sharey=True)
    probabilities = np.linspace(0, 1, 401)
    for k, (ax, (name, u)) in enumerate(zip(axes, ranks.items(), strict=True)):
        at, margin = compute_ecdf_band(u)
        ax.fill_between(at, -margin, margin, color="0.87", label="Monte Carlo band")
        ax.axhline(0, color=EXACT, linewidth=2, label=kind)
        ecdf = np.searchsorted(np.sort(u, axis=None), probabilities) / u.size
        ax.plot(probabilities, ecdf - probabilities, color=MCMC, label="MCMC")
        ax.set(
            xlabel=f"{kind} CDF of {escape_label(name, 20)}",
            ylabel="" if k % 2 else f"ECDF minus {kind} CDF",
        )
    return add_legend(figure)


def plot_joint(exact: GridPosterior, draws: Columns) -> Figure:
    """Return a scatter of two parameters over their highest-density regions.

    Args:
        exact: The posterior on its grid.
        draws: By parameter, each of shape (chains, draws).
    """
    figure, (ax,) = create_figure(height=4.6)
    regions = draw_regions(ax, exact, (0.5, 0.8, 0.95))
    rng, points = np.random.default_rng(0), []
    for name in exact.free:
        x = draws[name].ravel()[:: math.ceil(draws[name].size / SCATTER_POINT_COUNT)]
        points.append(x + rng.uniform(-0.4, 0.4, len(x)) if exact.marginal(name).discrete else x)
    ax.plot(*points, ".", color=MCMC, markersize=2.5, label="MCMC")
    xlabel, ylabel = map(escape_label, exact.free)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    return add_legend(figure, regions, columns=4)
