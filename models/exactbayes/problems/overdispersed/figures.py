"""The forecast, beside the Poisson one and the data."""

import numpy as np
from matplotlib.figure import Figure

from exactbayes.common.arrays import Array
from exactbayes.exact.forecast import Forecast
from exactbayes.report.style import EXACT, add_legend, create_figure


def plot_forecasts(forecasts: dict[str, Forecast], observed: Array | None) -> Figure:
    """Return a figure of the next count's probabilities.

    Args:
        forecasts: By model.
        observed: Counts to show beside them.
    """
    figure, (ax,) = create_figure()
    first, last = next(iter(forecasts.values())).interval(0.998)
    step = np.ceil((last - first + 1) / 40)
    edges = np.arange(first, last + 2 * step, step)
    middles = edges[:-1] + (step - 1) / 2
    if observed is not None:
        ax.bar(
            middles,
            np.histogram(observed, edges - 0.5)[0] / len(observed),
            0.9 * step,
            color="0.8",
            label="observed",
        )
    for dash, (label, forecast) in zip(["o-", ".--"], forecasts.items(), strict=True):
        ax.plot(middles, -np.diff(forecast.at_least(edges)), dash, color=EXACT, label=label)
    ax.set(xlabel="events", ylabel="probability")
    return add_legend(figure)
