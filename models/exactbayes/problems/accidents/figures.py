"""The Gamma stages and the forecast."""

import numpy as np
from matplotlib.figure import Figure

from exactbayes.common.formatting import format_percent
from exactbayes.exact.distributions import Gamma
from exactbayes.exact.forecast import Forecast
from exactbayes.report.style import (
    DASHES,
    EXACT,
    add_legend,
    compute_density_curve,
    compute_plot_range,
    create_figure,
    format_rate_label,
)

MAX_BARS = 80


def plot_stages(stages: dict[str, Gamma], unit: str) -> Figure:
    """Return a figure of the rate's density as the data come in.

    Args:
        stages: Its distributions, by label.
        unit: Of exposure, such as "year".
    """
    figure, (ax,) = create_figure(height=3.8)
    posterior = list(stages.values())[-1]
    # Earlier stages are shown whole only as far as that leaves the last one visible.
    lower, upper = compute_plot_range(posterior)
    lower, upper = np.clip(
        compute_plot_range(*stages.values(), tail=0.005),
        4 * lower - 3 * upper,
        3 * upper - 2 * lower,
    )
    for dash, (name, gamma) in zip(DASHES[-len(stages) :], stages.items(), strict=True):
        x, density = compute_density_curve(gamma, lower, upper)
        label = f"{name}: Gamma(shape {gamma.shape:.7g}, rate {gamma.rate:.4g})"
        ax.plot(x, density, dash, color=EXACT, linewidth=2, label=label)
    ax.set(
        xlabel=format_rate_label(unit),
        ylabel="density",
        ylim=(0, min(ax.get_ylim()[1], 3 * density.max()) or None),
    )
    return add_legend(figure, columns=1)


def plot_forecast(forecast: Forecast, horizon: float, prob: float) -> Figure:
    """Return a figure of the next count's probabilities.

    Args:
        forecast: Of that count.
        horizon: The exposure to forecast.
        prob: The mass of the equal-tailed interval.
    """
    figure, (ax,) = create_figure()
    first, last = forecast.interval(max(prob, 0.999))
    step = np.ceil((last - first + 1) / MAX_BARS)
    counts = np.arange(first, max(last, first + 3) + 1, step)
    lower, upper = forecast.interval(prob)
    inside = (lower <= counts) & (counts <= upper)
    for shown, alpha, label in (
        (inside, 1, f"{format_percent(prob)} interval"),
        (~inside, 0.35, "outside it"),
    ):
        if shown.any():
            ax.bar(
                counts[shown],
                forecast.probability(counts[shown]),
                0.8 * step,
                color=EXACT,
                alpha=alpha,
                label=label,
            )
    ax.set(xlabel=f"events in a further exposure of {horizon:g}", ylabel="probability")
    ax.locator_params("x", integer=True)
    return add_legend(figure)
