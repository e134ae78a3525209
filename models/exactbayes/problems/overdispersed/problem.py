"""Counts that vary more than Poisson counts do."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Unpack, cast, override

import numpy as np
from scipy import special

from exactbayes.common.arguments import validate_arguments
from exactbayes.common.arrays import parse_array
from exactbayes.common.errors import InputError, require_positive
from exactbayes.common.formatting import format_option
from exactbayes.common.options import (
    Columns,
    CountOptions,
    Data,
    Numbers,
    Pair,
    choose_data_or_list,
)
from exactbayes.exact.distributions import AffineDistribution, Family, Gamma, Normal
from exactbayes.exact.forecast import Forecast
from exactbayes.families.checks import check_outliers, format_marginal
from exactbayes.families.count_regression import check_no_trend
from exactbayes.families.dispersion import Dispersion
from exactbayes.families.poisson import (
    build_weak_prior,
    format_rate_and_forecast,
    load_counts,
    parse_gamma_prior,
)
from exactbayes.inputs.counts import Counts
from exactbayes.integration.grid.quadrature import GridPosterior
from exactbayes.problem import FitCheck, Headline, Model, Plot, Problem, Story
from exactbayes.problems.overdispersed.exact import compute_exact_posterior
from exactbayes.result import Result
from exactbayes.runner import run

DISCOVERIES = """
5 3 0 2 0 3 2 3 6 1 2 1 2 1 3 3 3 5 2 4 4 0 2 3 7 12 3 10 9 2 3 7 7 2 3 3 6 2 4 3 5 2 2 4 0 4 2
5 2 3 3 6 5 8 3 6 6 0 5 2 2 2 6 3 4 4 2 2 4 7 5 3 3 0 2 2 2 1 3 4 2 2 1 1 1 2 1 4 4 3 2 1 4 1 1
1 0 0 2 0
"""
EXAMPLE = Counts.from_events(
    parse_array(DISCOVERIES),
    "the worked example, great discoveries in each year of 1860-1959 (World Almanac 1975, "
    "through McNeil 1977)",
    "year",
    first=1860,
)
MAX_DISTINCT = 5_000


@validate_arguments
def overdispersed(
    data: Data = None,
    exposure: Columns = None,
    *,
    counts: Numbers = None,
    horizon: float | None = None,
    prior_shape: float | None = None,
    prior_rate: float | None = None,
    excess_prior: Pair = None,
    **options: Unpack[CountOptions],
) -> Result["Overdispersed"]:
    """Negative binomial counts: what is the rate, when the rows vary more than Poisson?

    Args:
        data: A table or a list of counts. With none, the worked example runs.
        exposure: The column of exposures. Repeat it to multiply.
        counts: The counts themselves: 4,3,1.
        horizon: The future exposure to forecast; by default, a typical row's.
        prior_shape: The shape of the Gamma prior on the rate.
        prior_rate: Its rate (not its scale).
        excess_prior: The mean and sd of the normal prior on log excess.
        **options: Those of every run; see `common/options.py`.

    Returns:
        The answer, its fit checks, and the verdict on the draws.

    >>> round(overdispersed(exact_only=True).exact.marginal("excess").mean, 4)
    0.5888
    """
    require_positive(horizon=horizon, excess_sd=excess_prior[1] if excess_prior else None)
    rows, run_options = load_counts(
        choose_data_or_list(data, counts, format_option("counts")), exposure, EXAMPLE, options
    )
    rate = parse_gamma_prior(prior_shape, prior_rate) or (
        Gamma(1.0, 0.25) if rows is EXAMPLE else build_weak_prior(rows)
    )
    excess = Normal(*excess_prior or ((0.0, 1.5) if rows is EXAMPLE else (0.0, 2.0)))
    return run(Overdispersed(rows, rate, excess, horizon or rows.typical_exposure), **run_options)


@dataclass(frozen=True)
class Overdispersed(Problem):
    """Counts whose variance is a multiple of their mean."""

    counts: Counts
    rate_prior: Gamma
    excess_prior: Normal
    horizon: float
    name = "overdispersed"
    hazard = "a long tail towards no excess"
    initial_draw_count = 6_000
    target_accept = 0.9

    @cached_property
    def distinct(self) -> Counts:
        """The distinct rows, with their frequencies.

        Raises:
            InputError: There are too many.
        """
        rows = self.counts.take(np.flatnonzero(self.counts.exposures))
        _, first, kind = np.unique(
            rows.events + 1j * rows.exposures, return_index=True, return_inverse=True
        )
        if not 0 < len(first) <= MAX_DISTINCT:
            raise InputError(
                f"this takes 1 to {MAX_DISTINCT:,} different rows with exposure, not "
                f"{len(first):,}; `accidents` takes any number"
            )
        return replace(rows.take(first), repeats=np.bincount(kind, rows.repeats))

    @cached_property
    @override
    def exact(self) -> GridPosterior:
        return compute_exact_posterior(self.distinct, self.rate_prior, self.excess_prior)

    @cached_property
    def persistence(self) -> float:
        """How many times the variance of the total grows because neighbouring periods are alike."""
        return Dispersion.from_counts(self.counts).add_runs_in_time(self.counts).persistence

    @cached_property
    def adjusted_posterior(self) -> GridPosterior:
        """The posterior that the answer gives: of rows discounted for their runs."""
        if self.persistence == 1:
            return self.exact
        rows = replace(self.distinct, repeats=self.distinct.repeats / self.persistence)
        return compute_exact_posterior(rows, self.rate_prior, self.excess_prior)

    @override
    def get_headline(self) -> Headline:
        model = (
            f"a model in which {self.persistence:.1f} periods count as one, since they come in runs"
        )
        return Headline(self.adjusted_posterior.marginals, model if self.persistence > 1 else None)

    @cached_property
    def forecast(self) -> Forecast:
        """Of the count in the horizon."""
        points, weights = self.adjusted_posterior.lattice.select_nodes(stride=2)
        return Forecast.from_means(points[:, 0] * self.horizon, points[:, 1], weights)

    @property
    @override
    def observations(self) -> int:
        return int(self.counts.repeats.sum())

    @override
    def model(self, pointwise: bool = False) -> Model:
        from exactbayes.compiler.data import build_with_shared_data
        from exactbayes.problems.overdispersed import fast, model

        rows = (
            self.counts.take(np.flatnonzero(self.counts.exposures)).expand_rows()
            if pointwise
            else self.distinct
        )
        rate, excess = (
            np.array([*vars(p).values()], float) for p in (self.rate_prior, self.excess_prior)
        )
        data = {
            "counts": rows.events,
            "exposures": rows.exposures,
            "rate_prior": rate,
            "excess_prior": excess,
        }
        return (
            build_with_shared_data(model.build_model, **data)
            if pointwise
            else build_with_shared_data(fast.build_model, **data, repeats=rows.repeats)
        )

    @override
    def story(self, prob: float) -> Story:
        rate, excess = self.adjusted_posterior.marginals.values()
        priors = [
            f"rate ~ {self.rate_prior}",
            f"excess ~ LogNormal({self.excess_prior.mean:g}, {self.excess_prior.sd:g})",
        ]
        answer = format_rate_and_forecast(rate, self.forecast, self.counts.unit, self.horizon, prob)
        ratio = format_marginal(AffineDistribution(cast(Family, excess), 1, 1), prob, " times")
        return Story.from_data(
            question="How often do the events happen, and how much do the counts vary?",
            answer=f"{answer} The variance is {ratio} that of Poisson counts.",
            data=self.counts,
            priors=priors,
            model=[
                "m[i] = rate * exposure[i]",
                "count[i] ~ NegativeBinomial(mean m[i], variance m[i] * (1 + excess))",
            ],
        )

    @override
    def fit_checks(self) -> list[FitCheck]:
        rows = self.distinct
        rate, excess = (marginal.quantile(0.5) for marginal in self.exact.marginals.values())
        fitted = Forecast.from_means(rate * rows.exposures[:, None], excess, np.ones(1))
        tails = np.minimum(fitted.at_least(rows.events), 1 - fitted.at_least(rows.events + 1))
        scores = special.ndtri(tails.clip(1e-300, 0.5))
        cause = "One count is extreme even for this model, so the forecast may be too narrow."
        runs = f"Neighbouring periods are {'' if self.persistence > 1 else 'not clearly '}alike."
        return [
            check_outliers(scores, "count", cause, rows.repeats.sum()),
            check_no_trend(self.counts),
            FitCheck.from_adjustment("serial dependence", self.persistence == 1, runs)
            if self.counts.is_series
            else FitCheck.from_skipped_test("serial dependence", "The rows have no order in time."),
        ]

    @override
    def plots(self, prob: float) -> dict[str, Plot]:
        from exactbayes.problems.overdispersed.figures import plot_forecasts

        poisson = Forecast.from_rate(
            self.rate_prior.add_counts(self.counts.total_events, self.counts.total_exposure),
            self.horizon,
        )
        forecasts = {"with the excess": self.forecast, "Poisson": poisson}
        seen = (
            self.counts.expand_rows().events
            if (self.counts.exposures == self.horizon).all()
            else None
        )
        return {
            "forecast": Plot(
                "The Poisson forecast is too sure: it misses both tails.",
                partial(plot_forecasts, forecasts, seen),
            )
        }

    @override
    def build_json_extras(self, prob: float) -> dict[str, object]:
        return {"forecast": self.forecast.summary(prob) | {"horizon": self.horizon}}
