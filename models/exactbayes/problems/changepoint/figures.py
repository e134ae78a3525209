"""When the rate changed."""

import numpy as np
from matplotlib.figure import Figure

from exactbayes.exact.distributions import Gamma
from exactbayes.exact.marginals import Discrete
from exactbayes.families.figures import label_ticks, plot_curve
from exactbayes.families.series import Series
from exactbayes.report.style import EXACT, create_figure


def plot_rate(series: Series, rates: Gamma, change: Discrete) -> Figure:
    """Return a figure of the observed rates and the posterior mean.

    Args:
        series: Counts by period.
        rates: From `compute_conditional_rates`.
        change: The posterior of the first period with the later rate.
    """
    before, after = change.probabilities * rates.mean.T
    mean = np.append(before[::-1].cumsum()[::-1], 0) + np.append(0, after.cumsum())
    labels = "period", f"rate per {series.rows.unit}"
    return plot_curve(series.observed_rates, series.times, mean[None], labels, names=series.names)


def plot_change(series: Series, change: Discrete) -> Figure:
    """Return a figure of the probability of each date.

    Args:
        series: Counts by period.
        change: The posterior of the first period with the later rate.
    """
    figure, (ax,) = create_figure(height=3)
    times = series.times[np.searchsorted(series.periods, change.values)]
    ax.vlines(times, 0, change.probabilities, color=EXACT, linewidth=2.5)
    ax.set(xlabel="period", ylabel="probability of the change", ylim=(0, None))
    label_ticks(ax, series.times, series.names)
    return figure
