"""Which sites are really the worst, and what will the next period bring?"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Unpack, override

import numpy as np

from exactbayes.common.arguments import validate_arguments
from exactbayes.common.arrays import Array
from exactbayes.common.errors import InputError, require_positive
from exactbayes.common.formatting import format_estimate, format_number
from exactbayes.common.options import Column, Columns, CountOptions, Data, FilePath, Pair
from exactbayes.exact.distributions import Gamma
from exactbayes.exact.forecast import Forecast
from exactbayes.families.dispersion import Dispersion
from exactbayes.families.poisson import load_counts, parse_gamma_prior
from exactbayes.inputs.counts import Counts
from exactbayes.integration.grid.quadrature import GridPosterior
from exactbayes.problem import FitCheck, Headline, Model, Plot, Problem, Ranking, Story
from exactbayes.problems.sites.data import Hyperpriors, SiteTotals, expand_to_sites, sum_by_site
from exactbayes.problems.sites.exact import compute_exact_posterior
from exactbayes.problems.sites.rates import Population, SiteRates, build_population
from exactbayes.report.export import write_table
from exactbayes.result import Result
from exactbayes.runner import run

if TYPE_CHECKING:
    import pandas as pd

PUMPS = Counts.from_events(
    [5, 1, 5, 14, 3, 19, 1, 1, 4, 22],
    "the worked example, the failures of ten pumps (the Pumps example of BUGS)",
    "thousand hours",
    [94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5],
)
PUMPS_PRIORS = Gamma(1.0, 1.0), Gamma(0.1, 1.0)


@validate_arguments
def sites(
    data: Data = None,
    exposure: Columns = None,
    *,
    site: Column = None,
    horizon: float | None = None,
    shape_prior: Pair = None,
    rate_prior: Pair = None,
    top: int | None = None,
    table: FilePath | None = None,
    **options: Unpack[CountOptions],
) -> Result["Sites"]:
    """Many sites and a prior learned from them all: which are the worst?

    Args:
        data: A table or a list of counts. With none, the worked example runs.
        exposure: The column of exposures. Repeat it to multiply.
        site: The column that names the site. Rows of one site add up.
        horizon: The future exposure to forecast; by default, each site's mean for one row.
        shape_prior: A Gamma prior on prior_shape.
        rate_prior: A Gamma prior on prior_rate.
        top: The K of P(among the top K).
        table: Write every site's row to this CSV file.
        **options: Those of every run; see `common/options.py`.

    Returns:
        The answer, its fit checks, and the verdict on the draws.

    Raises:
        InputError: The sites are too few or too many.

    >>> sites(exact_only=True).table["site"][0]
    '10'
    """
    require_positive(horizon=horizon, top=top)
    shape, rate = (
        parse_gamma_prior(*prior) if prior else None for prior in (shape_prior, rate_prior)
    )
    rows, run_options = load_counts(data, exposure, PUMPS, options, site, by_site=True)
    if rows is PUMPS:
        shape, rate = shape or PUMPS_PRIORS[0], rate or PUMPS_PRIORS[1]
    if rows.labels is None and (rows.repeats != 1).any():
        rows = expand_to_sites(rows)
    totals = sum_by_site(rows)
    if top and (top % 1 or top > len(totals.names)):
        raise InputError(
            f"top must be a whole number up to the {len(totals.names):,} sites, not {top}"
        )
    top = int(top or min(10, max(1, len(totals.names) // 3)))
    result = run(
        Sites(totals, Hyperpriors(shape, rate, rows.pooled_rate), top, horizon), **run_options
    )
    if table and result.table is not None:
        write_table(result.table, Path(table))
    return result


@dataclass(frozen=True)
class Sites(Problem):
    """Poisson counts at sites whose rates come from one Gamma."""

    totals: SiteTotals
    priors: Hyperpriors
    top: int = 1
    horizon: float | None = None
    name = "sites"
    hazard = "a ridge, and raw rates that mislead"
    ranking = Ranking(
        "Sites, ranked by posterior mean rate",
        ["site", "count", "exposure", "raw_rate", "mean", "lower", "upper", "p_top", "forecast"],
    )
    initial_draw_count = 6_000
    target_accept = 0.9

    @cached_property
    @override
    def exact(self) -> GridPosterior:
        return compute_exact_posterior(self.totals, self.priors)

    @cached_property
    def dispersion(self) -> Dispersion:
        """The excess over Poisson noise within the sites."""
        return Dispersion.from_counts(self.totals.rows, self.totals.site_of_row)

    @cached_property
    def adjusted_posterior(self) -> tuple[SiteTotals, GridPosterior]:
        """What the table rests on: totals discounted for excess noise, and their posterior."""
        if not self.dispersion.is_excessive:
            return self.totals, self.exact
        totals = self.totals.deflate_counts(self.dispersion.inflation)
        return totals, compute_exact_posterior(totals, self.priors)

    @cached_property
    def population(self) -> Population:
        """Weighted shapes and rates, for the sites' own posteriors."""
        totals, grid = self.adjusted_posterior
        return build_population(grid, totals.events, totals.exposures)

    @cached_property
    def typical_rate(self) -> float:
        """The population's mean rate, averaged in logs: its plain average need not exist."""
        points, weights = self.adjusted_posterior[1].lattice.select_nodes()
        return float(np.exp(weights @ np.log(points) @ [1, -1]))

    def forecast(self, exposures: Array | float) -> Forecast:
        """Return every site's future count, with the sites in the order of `totals.names`.

        Args:
            exposures: To forecast, for each site or for all.
        """
        totals = self.adjusted_posterior[0]
        rates = SiteRates(self.population, totals.events, totals.exposures)
        return rates.forecast(exposures).inflate_variance(self.dispersion.inflation)

    @property
    @override
    def observations(self) -> int:
        return len(self.totals.names)

    @override
    def model(self, pointwise: bool = False) -> Model:
        from exactbayes.compiler.data import build_with_shared_data
        from exactbayes.problems.sites import fast, model

        shape, rate = (
            p and np.array([p.shape, p.rate]) for p in (self.priors.shape, self.priors.rate)
        )
        priors = {"shape_prior": shape, "rate_prior": rate, "pooled_rate": self.priors.pooled_rate}
        if not pointwise:
            return build_with_shared_data(
                fast.build_model, **vars(self.totals.frequency_tables), **priors
            )
        totals, exposed = self.totals, self.totals.exposures > 0
        data = {"counts": totals.events[exposed], "exposures": totals.exposures[exposed]}
        return build_with_shared_data(
            model.build_model, names=list(totals.names[exposed]), **data, **priors
        )

    @override
    def table(self, prob: float) -> "pd.DataFrame":
        if prob not in self._tables:
            from exactbayes.problems.sites.table import build_site_table

            periods = np.bincount(self.totals.site_of_row, self.totals.rows.repeats).clip(1)
            horizons = (
                np.full(len(periods), self.horizon)
                if self.horizon
                else self.totals.exposures / periods
            )
            self._tables[prob] = build_site_table(
                self.totals,
                self.population,
                self.typical_rate,
                horizons,
                self.top,
                prob,
                self.dispersion.inflation,
            )
        return self._tables[prob]

    @cached_property
    def _tables(self) -> dict[float, "pd.DataFrame"]:
        return {}

    @override
    def get_headline(self) -> Headline:
        """The sites' rates are in the table, which comes from the same model."""
        return Headline(self.adjusted_posterior[1].marginals, self.dispersion.model_name)

    @override
    def story(self, prob: float) -> Story:
        rows, worst = self.totals.rows, self.table(prob).iloc[0]
        rate = format_estimate(worst["mean"], (worst["lower"], worst["upper"]), prob)
        ahead = (
            f"an exposure of {self.horizon:g}"
            if self.horizon
            else "one more row of the site's mean exposure"
        )
        named = "" if rows.labels is not None else ", each named after its row"
        answer = (
            f"The mean rate over all sites is about {format_number(self.typical_rate, digits=3)} "
            "per "
            f"{rows.unit}. The highest is that of site {worst['site']}: {rate}."
        )
        if not rows.total_events:
            answer = (
                "No site had any event, so the data cannot rank them. The table shows only the "
                "prior and the exposures."
            )
        return Story(
            question="Which sites have the highest rates?",
            answer=answer,
            facts={
                "Data": rows.source,
                "Totals": (
                    f"{format_number(rows.total_events)} events at {self.observations:,} "
                    f"sites{named}"
                ),
                "Priors": ", ".join(self.priors.format_lines()),
                "Site table": f"p_top is P(among the top {self.top}); the forecast is for {ahead}",
            },
            equations=[
                *self.priors.format_lines(),
                "rate[i] ~ Gamma(shape prior_shape, rate prior_rate)",
                "count[i] ~ Poisson(rate[i] * exposure[i])",
            ],
            notes=rows.notes,
        )

    @override
    def fit_checks(self) -> list[FitCheck]:
        from exactbayes.problems.sites.fit import check_highest_site, check_hyperpriors

        return [
            self.dispersion.build_fit_check("within sites"),
            check_highest_site(*self.adjusted_posterior),
            *check_hyperpriors(self.exact, self.totals, self.priors),
        ]

    @override
    def plots(self, prob: float) -> dict[str, Plot]:
        from exactbayes.problems.sites.figures import list_site_plots

        return list_site_plots(
            self.table(prob), self.population, self.typical_rate, self.totals.rows.unit, prob
        )

    @override
    def build_json_extras(self, prob: float) -> dict[str, object]:
        return {
            "site_count": self.observations,
            "population_mean_rate": self.typical_rate,
            "ranked_by": "mean",
            "top": self.top,
            "sites": self.table(prob).head(max(self.top, 10)).to_dict("records"),
        }
