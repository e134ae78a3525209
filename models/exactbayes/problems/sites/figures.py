"""Shrinkage, the ranking and the funnel."""

import math
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from exactbayes.common.formatting import format_percent
from exactbayes.families.figures import plot_intervals
from exactbayes.problems.sites.rates import Population, SiteRates
from exactbayes.report.story import Plot
from exactbayes.report.style import DATA, EXACT, MUTED, add_legend, create_figure, format_rate_label

MAX_POINTS = 2_000
MAX_RANKED = 20


def list_site_plots(
    table: pd.DataFrame, population: Population, typical: float, unit: str, prob: float
) -> dict[str, Plot]:
    """Return the problem's figures, by name.

    Args:
        table: A ranked row for each site.
        population: Weighted shapes and rates of the sites' Gamma distribution.
        typical: The population's mean rate.
        unit: Of exposure, such as "year".
        prob: The mass of the equal-tailed interval.
    """
    exposed = table[table["exposure"] > 0]
    subset = exposed.iloc[:: math.ceil(len(exposed) / MAX_POINTS)]
    share = (
        f" One site in {round(len(exposed) / len(subset))} is shown."
        if len(subset) < len(exposed)
        else ""
    )
    return {
        "shrinkage": Plot(
            f"The less exposure a site has, the more its rate is drawn to the population's.{share}",
            partial(plot_shrinkage, subset, typical, unit),
        ),
        "ranked": Plot(
            "The highest posterior mean rates. Where intervals overlap, the order is uncertain.",
            partial(plot_ranked, table.head(MAX_RANKED), typical, unit, prob),
        ),
        "funnel": Plot(
            "Raw rates against what the fitted population predicts. "
            f"Sites above the band stand out.{share}",
            partial(plot_funnel, subset, population, typical, unit, prob),
        ),
    }


def plot_shrinkage(table: pd.DataFrame, typical: float, unit: str) -> Figure:
    """Return a figure of the raw and the pooled rates.

    Args:
        table: A ranked row for each site.
        typical: The population's mean rate.
        unit: Of exposure, such as "year".
    """
    figure, (ax,) = create_figure(height=3.8)
    exposure, size = table["exposure"], 6 if len(table) < 60 else 3
    ax.vlines(exposure, table["raw_rate"], table["mean"], color="0.75", linewidth=0.8)
    ax.plot(exposure, table["raw_rate"], "x", color=DATA, markersize=size, label="raw rate")
    ax.plot(
        exposure, table["mean"], "o", color=EXACT, markersize=size, label="exact posterior mean"
    )
    ax.axhline(typical, color=MUTED, linestyle="--", label="population mean")
    ax.set(xlabel="exposure", ylabel=format_rate_label(unit), xscale=_set_axis_scale(exposure))
    return add_legend(figure)


def plot_ranked(table: pd.DataFrame, typical: float, unit: str, prob: float) -> Figure:
    """Return a forest plot of the highest rates.

    Args:
        table: A ranked row for each site.
        typical: The population's mean rate.
        unit: Of exposure, such as "year".
        prob: The mass of the equal-tailed interval.
    """
    intervals = table[["mean", "lower", "upper"]].to_numpy().T
    return plot_intervals(
        list(table["site"]), intervals, prob, format_rate_label(unit), ("population mean", typical)
    )


def plot_funnel(
    table: pd.DataFrame, population: Population, typical: float, unit: str, prob: float
) -> Figure:
    """Return a funnel plot of the raw rates against the exposure.

    Args:
        table: A ranked row for each site.
        population: Weighted shapes and rates of the sites' Gamma distribution.
        typical: The population's mean rate.
        unit: Of exposure, such as "year".
        prob: The mass of the equal-tailed interval.
    """
    figure, (ax,) = create_figure(height=3.8)
    exposures = np.geomspace(0.9 * table["exposure"].min(), 1.1 * table["exposure"].max(), 120)
    new_sites = SiteRates(population, 0 * exposures, 0 * exposures).forecast(exposures)
    limits = np.array(new_sites.interval(prob)) / exposures
    ax.fill_between(
        exposures,
        *limits,
        color=EXACT,
        alpha=0.3,
        linewidth=0,
        label=f"{format_percent(prob)} of such sites",
    )
    ax.plot(
        table["exposure"],
        table["raw_rate"],
        "x",
        color=DATA,
        markersize=6 if len(table) < 60 else 3,
        label="raw rate",
    )
    ax.axhline(typical, color=MUTED, linestyle="--", label="population mean")
    ax.set(
        xlabel="exposure", ylabel=format_rate_label(unit), xscale=_set_axis_scale(table["exposure"])
    )
    return add_legend(figure)


def _set_axis_scale(exposures: pd.Series) -> str:
    return "log" if exposures.max() > 20 * exposures.min() else "linear"
