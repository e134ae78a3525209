"""The usual figures: intervals, a curve through data, and densities."""

from collections.abc import Callable, Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from exactbayes.common.arrays import Array
from exactbayes.common.formatting import format_percent
from exactbayes.exact.marginals import Marginal
from exactbayes.families.series import Series
from exactbayes.report.style import (
    DATA,
    EXACT,
    MUTED,
    add_legend,
    compute_density_curve,
    compute_plot_range,
    create_figure,
    escape_label,
)

MAX_ROWS = 25
MAX_POINTS = 2_000


def compute_intervals(marginals: Sequence[Marginal], prob: float) -> Array:
    """Return rows of means, lower ends and upper ends.

    Args:
        marginals: One for each column.
        prob: The mass of the equal-tailed interval.
    """
    return np.transpose([(m.mean, *m.credible_interval(prob)) for m in marginals])


def compute_band(curves: Array, prob: float) -> Array:
    """Return rows of medians, lower ends and upper ends.

    Args:
        curves: With posterior draws along the last axis.
        prob: The mass of the equal-tailed interval.
    """
    return np.asarray(np.quantile(curves, [0.5, (1 - prob) / 2, (1 + prob) / 2], axis=-1))


def plot_intervals(
    names: Sequence[str],
    posterior: Array,
    prob: float,
    xlabel: str,
    centre: tuple[str, float] | None = None,
    alone: Array | None = None,
) -> Figure:
    """Return a forest plot.

    Args:
        names: Of the rows or periods.
        posterior: Rows of estimates, lower ends and upper ends.
        prob: The mass of the equal-tailed interval.
        xlabel: Of the horizontal axis.
        centre: The label and the value of a vertical line.
        alone: The same rows without pooling.
    """
    rows = np.arange(len(names))
    figure, (ax,) = create_figure(height=1.6 + 0.28 * len(names))
    if alone is not None:
        above = rows[: alone.shape[1]] - 0.25
        ax.hlines(above, alone[1], alone[2], color=DATA, linewidth=1)
        ax.plot(alone[0], above, "s", color=DATA, markersize=4, label="on its own")
    ax.hlines(rows, posterior[1], posterior[2], color=EXACT, linewidth=2)
    ax.plot(
        posterior[0],
        rows,
        "o",
        color=EXACT,
        label=f"exact mean and {format_percent(prob)} interval",
    )
    if centre:
        ax.axvline(centre[1], color=MUTED, linestyle="--", label=centre[0])
    ax.set_yticks(rows, [escape_label(str(name), 24) for name in names])
    ax.set(xlabel=xlabel, ylim=(len(names) - 0.4, -0.7))
    return add_legend(figure)


def plot_curve(
    data: tuple[Array, Array],
    x: Array,
    band: Array,
    labels: tuple[str, str],
    prob: float | None = None,
    names: Array | None = None,
) -> Figure:
    """Return a figure of data and a curve.

    Args:
        data: Their x and y.
        x: Where the curve is given.
        band: Rows of centres and, with `prob`, of lower and upper ends.
        labels: Of the two axes.
        prob: The mass of the equal-tailed interval.
        names: Of the values of `x`.
    """
    figure, (ax,) = create_figure()
    shown = np.s_[:: 1 + len(data[0]) // MAX_POINTS]
    size = 7 if len(data[0]) < 40 else 4
    ax.plot(data[0][shown], data[1][shown], ".", color=DATA, markersize=size, label="observed")
    ax.plot(x, band[0], color=EXACT, linewidth=2, label="exact posterior")
    if prob:
        label = f"{format_percent(prob)} interval"
        ax.fill_between(x, band[1], band[2], color=EXACT, alpha=0.25, linewidth=0, label=label)
    if names is not None:
        label_ticks(ax, x, names)
    ax.set(xlabel=escape_label(labels[0], 60), ylabel=escape_label(labels[1]))
    return add_legend(figure)


def plot_rates(
    series: Series, band: Array, prob: float, periods: Array | slice = np.s_[:]
) -> Figure:
    """Return a figure of the observed and the fitted rates.

    Args:
        series: Counts by period.
        band: Rows of centres, lower ends and upper ends.
        prob: The mass of the equal-tailed interval.
        periods: Those that it covers.
    """
    labels, names = ("period", f"rate per {series.rows.unit}"), series.names[periods]
    return plot_curve(series.observed_rates, series.times[periods], band, labels, prob, names)


def plot_marginals(
    marginals: Mapping[str, Marginal], xlabel: str, mark: float | None = None
) -> Figure:
    """Return a figure of densities.

    Args:
        marginals: By label.
        xlabel: Of the horizontal axis.
        mark: Where to draw a vertical line.
    """
    figure, (ax,) = create_figure()
    lower, upper = compute_plot_range(*marginals.values())
    for dash, (name, marginal) in zip(
        cycle(["-", "--", ":", "-."]), marginals.items(), strict=False
    ):
        if marginal.discrete:
            x = np.unique(np.linspace(lower, upper, 500).round())
            points = x, marginal.density(x)
        else:
            points = compute_density_curve(marginal, lower, upper)
        ax.plot(*points, dash, color=EXACT, linewidth=2, label=escape_label(name).lstrip("_"))
    if mark is not None:
        ax.axvline(mark, color=MUTED, linestyle="--", label="no difference")
    ax.set(xlabel=escape_label(xlabel, 60), ylabel="density", ylim=(0, None))
    return add_legend(figure)


def plot_histogram(
    values: Array, densities: Mapping[str, Callable[[Array], Array]], xlabel: str
) -> Figure:
    """Return a histogram under fitted densities.

    Args:
        values: The data.
        densities: Functions, by label.
        xlabel: Of the horizontal axis.
    """
    figure, (ax,) = create_figure()
    bins = int(np.clip(2 * np.sqrt(len(values)), 8, 60))
    ax.hist(values, bins, density=True, color="0.8", label="observed")
    x = np.linspace(*ax.get_xlim(), 400)
    for dash, (label, density) in zip(cycle(["-", "--", ":"]), densities.items(), strict=False):
        ax.plot(x, density(x), dash, color=EXACT, linewidth=2, label=label)
    ax.set(xlabel=escape_label(xlabel), ylabel="density")
    return add_legend(figure)


def label_ticks(ax: Axes, x: Array, names: Array) -> None:
    """Name up to five evenly spaced ticks.

    Args:
        ax: Where to draw.
        x: The position of each period.
        names: Of the rows or periods.
    """
    ticks = np.unique(np.linspace(0, len(x) - 1, 5).round().astype(int))
    ax.set_xticks(x[ticks], [escape_label(str(name), 12) for name in names[ticks]])


def plot_bars(shares: Mapping[str, float], xlabel: str) -> Figure:
    """Return a bar chart.

    Args:
        shares: Probabilities, by label.
        xlabel: Of the horizontal axis.
    """
    figure, (ax,) = create_figure(height=1.6 + 0.35 * len(shares))
    ax.barh(range(len(shares)), list(shares.values()), 0.6, color=EXACT)
    ax.set_yticks(range(len(shares)), [escape_label(name, 24) for name in shares])
    ax.set(xlabel=xlabel, xlim=(0, 1), ylim=(len(shares) - 0.4, -0.6))
    return figure
