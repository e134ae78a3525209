"""The site table."""

import numpy as np
import pandas as pd
from scipy import special

from exactbayes.common.arrays import Array, apply_in_batches
from exactbayes.problems.sites.data import SiteTotals
from exactbayes.problems.sites.rates import Population, SiteRates

SIMULATED_RATES = 30_000_000


def build_site_table(
    sites: SiteTotals,
    population: Population,
    typical_rate: float,
    horizons: Array,
    top: int,
    prob: float,
    inflation: float,
) -> pd.DataFrame:
    """Return a row for each site, the highest rate first.

    Args:
        sites: Events and exposures by site.
        population: Weighted shapes and rates of the sites' Gamma distribution.
        typical_rate: The population's mean rate.
        horizons: The exposure to forecast, by site.
        top: The number of ranks that count as the top.
        prob: The mass of the equal-tailed interval.
        inflation: The variance over that of the model, from 1 up.
    """

    def compute_statistics(rows: Array) -> Array:
        rates = SiteRates(population, rows[:, 0] / inflation, rows[:, 1] / inflation)
        forecast = rates.forecast(rows[:, 2]).inflate_variance(inflation)
        interval = (rates.quantile((1 + sign * prob) / 2) for sign in (-1, 1))
        averages = map(rates.average, (rates.site_weights, rates.above_average))
        return np.column_stack(
            [rates.mean, rates.sd, *interval, *averages, *forecast.interval(prob)]
        )

    data = pd.DataFrame({"count": sites.events, "exposure": sites.exposures, "horizon": horizons})
    kind = data.groupby(list(data), sort=False).ngroup().to_numpy()
    distinct = apply_in_batches(
        compute_statistics,
        data.drop_duplicates().to_numpy(),
        len(population.weights),
        in_threads=True,
    )
    mean, sd, lower, upper, weight, above, fewest, max_count = distinct[kind].T
    table = pd.DataFrame(
        {
            "site": sites.names,
            "count": sites.events.astype(int),
            "exposure": sites.exposures,
            "raw_rate": sites.events / np.where(sites.exposures > 0, sites.exposures, np.nan),
            "mean": mean,
            "sd": sd,
            "lower": lower,
            "upper": upper,
            "own_weight": weight,
            "expected": mean * sites.exposures,
            "excess": (mean - typical_rate) * sites.exposures,
            "p_above_mean": above,
            "p_top": estimate_top_rank_probability(
                sites.deflate_counts(inflation), population, mean, sd, top
            ),
            "horizon": horizons,
            "forecast": mean * horizons,
            "forecast_lower": fewest,
            "forecast_upper": max_count,
        }
    )
    return table.sort_values("mean", ascending=False, kind="stable", ignore_index=True)


def estimate_top_rank_probability(
    sites: SiteTotals, population: Population, mean: Array, sd: Array, top: int
) -> Array:
    """Return each site's probability of a top rank, by simulation from the posterior.

    Args:
        sites: Events and exposures by site.
        population: Weighted shapes and rates of the sites' Gamma distribution.
        mean: Of each site's rate.
        sd: Of each site's rate.
        top: The number of ranks that count as the top.
    """

    def simulate(among: Array, nodes: Array, seed: int) -> Array:
        rng = np.random.default_rng([seed, len(among)])
        shapes = population.shapes[nodes, None] + sites.events[among]
        return np.asarray(
            rng.standard_gamma(shapes) / (population.rates[nodes, None] + sites.exposures[among])
        )

    def select_nodes(count: int) -> Array:
        return np.searchsorted(population.weights.cumsum()[:-1], (np.arange(count) + 0.5) / count)

    def select_top_sites(subset: Array) -> Array:
        return np.argpartition(simulate(contenders, round_nodes[subset], subset[0]), -top)[:, -top:]

    everyone = contenders = np.arange(len(mean))
    if len(mean) > 20 * top + 200:
        # Several times as many sites as there are places pass this bar, in all but freak cases.
        bar = min(
            np.sort(simulate(everyone, node, k)[0])[-2 * top - 10]
            for k, node in enumerate(select_nodes(5)[:, None])
        )
        contenders = np.flatnonzero(special.gammaincc((mean / sd) ** 2, bar * mean / sd**2) > 1e-5)
    rounds = int(np.clip(SIMULATED_RATES // len(contenders), 200, 20_000))
    round_nodes = select_nodes(rounds)
    wins = apply_in_batches(select_top_sites, np.arange(rounds), len(contenders), in_threads=True)
    probabilities = np.bincount(contenders[wins.ravel()], minlength=len(mean)) / rounds
    # Sites with the same data have the same chance.
    return np.asarray(
        pd.Series(probabilities).groupby([sites.events, sites.exposures]).transform("mean")
    )
