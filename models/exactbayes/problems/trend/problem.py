"""Is the rate rising or falling?"""

from dataclasses import dataclass
from functools import cached_property
from typing import Unpack, override

import numpy as np
from scipy import special

from exactbayes.common.arguments import validate_arguments
from exactbayes.common.arrays import Array
from exactbayes.common.errors import require_positive
from exactbayes.common.formatting import format_estimate, format_probability
from exactbayes.common.options import Columns, CountOptions, Data, Pair
from exactbayes.exact.distributions import Normal
from exactbayes.exact.forecast import Forecast
from exactbayes.families.count_regression import check_curvature
from exactbayes.families.dispersion import Dispersion
from exactbayes.families.poisson import build_weak_prior, load_counts
from exactbayes.families.series import Series
from exactbayes.inputs.counts import Counts
from exactbayes.integration.grid.quadrature import GridPosterior
from exactbayes.numerics.condense import condense_values
from exactbayes.problem import FitCheck, Headline, Model, Plot, Problem, Story
from exactbayes.problems.trend.exact import compute_exact_posterior
from exactbayes.result import Result
from exactbayes.runner import run

EXAMPLE = Counts.from_events(
    [24, 25, 31, 31, 22, 21, 26, 20, 16, 22],
    "the worked example, fatal airline accidents in 1976-85 (Gelman et al., BDA3, table 2.2)",
    "year",
    first=1976,
)
DEFAULT_PRIOR_SD = 3.0  # the prior sd of the log rate, and of its change over the whole series


@validate_arguments
def trend(
    data: Data = None,
    exposure: Columns = None,
    *,
    horizon: float | None = None,
    rate_prior: Pair = None,
    slope_sd: float | None = None,
    **options: Unpack[CountOptions],
) -> Result["Trend"]:
    """Poisson regression on time: is the rate rising or falling, and what comes next?

    Args:
        data: A table or a list of counts. With none, the worked example runs.
        exposure: The column of exposures. Repeat it to multiply.
        horizon: The future exposure to forecast, spread over periods like the last; one by default.
        rate_prior: The mean and sd of the normal prior on log_rate.
        slope_sd: The sd of the normal prior on the slope.
        **options: Those of every run; see `common/options.py`.

    Returns:
        The answer, its fit checks, and the verdict on the draws.

    >>> round(trend(exact_only=True).exact.marginal("slope").mean, 4)
    -0.0384
    """
    require_positive(
        horizon=horizon, slope_sd=slope_sd, rate_sd=rate_prior[1] if rate_prior else None
    )
    rows, run_options = load_counts(data, exposure, EXAMPLE, options, in_time=True)
    series, level = (
        Series.from_counts(rows, min_period_count=3),
        -np.log(build_weak_prior(rows, events=1).rate),
    )
    default = (
        ((3.0, 2.0), 0.2)
        if rows is EXAMPLE
        else ((level, DEFAULT_PRIOR_SD), DEFAULT_PRIOR_SD / np.ptp(series.clock))
    )
    return run(
        Trend(
            series,
            Normal(*rate_prior or default[0]),
            Normal(0.0, float(slope_sd or default[1])),
            horizon,
        ),
        **run_options,
    )


@dataclass(frozen=True)
class Trend(Problem):
    """Poisson counts whose log rate is linear in time."""

    series: Series
    rate_prior: Normal
    slope_prior: Normal
    horizon: float | None = None
    name = "trend"
    hazard = "overflow, and a ridge unless time is centred"
    initial_draw_count = 4_000

    @property
    def time(self) -> Array:
        """Of each period, centred."""
        return np.asarray(self.series.clock - self.series.clock.mean())

    @cached_property
    @override
    def exact(self) -> GridPosterior:
        return compute_exact_posterior(self.series, self.time, self.rate_prior, self.slope_prior)

    @cached_property
    def noise(self) -> Dispersion:
        """The excess over Poisson noise about the trend."""
        return Dispersion.from_series(
            self.series, shape=np.exp(self.exact.marginal("slope").mean * self.time), fitted=1
        )

    @cached_property
    def adjusted_posterior(self) -> GridPosterior:
        """The posterior that the answer gives: of counts discounted for their excess noise."""
        series = self.series.deflate_counts(self.noise.inflation)
        return (
            compute_exact_posterior(series, self.time, self.rate_prior, self.slope_prior)
            if self.noise.is_excessive
            else self.exact
        )

    @override
    def get_headline(self) -> Headline:
        return Headline(self.adjusted_posterior.marginals, self.noise.model_name)

    @cached_property
    def forecast_and_periods(self) -> tuple[float, Forecast]:
        """How many periods the forecast is for, and the forecast."""
        exposures, stride = self.series.exposures, np.diff(self.time).min()
        each = 1.0 if self.series.rows.typical_exposure == 1 else exposures[exposures > 0][-1]
        periods = self.horizon / each if self.horizon else 1.0
        log_rate, slope = (nodes := self.adjusted_posterior.lattice.select_nodes(2, min_mass=1e-9))[
            0
        ].T
        weights = nodes[1]
        total = periods * special.exprel(slope * stride * periods) / special.exprel(slope * stride)
        means = each * total * np.exp(log_rate + slope * (self.time[-1] + stride))
        return periods, Forecast.from_means(
            means.clip(1e-100, 1e15),
            self.noise.ratio - 1 if self.noise.is_excessive else 0,
            weights,
        )

    @property
    @override
    def observations(self) -> int:
        return len(self.time)

    @override
    def model(self, pointwise: bool = False) -> Model:
        from exactbayes.compiler.data import build_with_shared_data
        from exactbayes.problems.trend import fast, model

        events, time = self.series.events, self.time
        priors = {
            "rate_prior": np.array([self.rate_prior.mean, self.rate_prior.sd], float),
            "slope_sd": self.slope_prior.sd,
        }
        if pointwise:
            return build_with_shared_data(
                model.build_model,
                counts=events,
                exposures=self.series.exposures,
                time=time,
                **priors,
            )
        nodes, exposures = condense_values(
            time, np.linspace(time[0], time[-1], 12), self.series.exposures
        )
        return build_with_shared_data(
            fast.build_model,
            totals=np.array([events.sum(), events @ time]),
            exposures=exposures,
            time=nodes,
            **priors,
        )

    @override
    def story(self, prob: float) -> Story:
        slope = self.adjusted_posterior.marginal("slope")
        periods, forecast = self.forecast_and_periods
        rows = self.series.rows
        middle, lower, upper = 100 * np.expm1(
            np.diff(self.time).min()
            * slope.quantile(np.array([0.5, (1 - prob) / 2, (1 + prob) / 2]))
        )
        finding = (
            "is falling" if upper < 0 else "is rising" if lower > 0 else "may be rising or falling"
        )
        priors = [
            f"log_rate ~ Normal({self.rate_prior.mean:.4g}, {self.rate_prior.sd:g})",
            f"slope ~ Normal(0, {self.slope_prior.sd:.4g})",
        ]
        answer = (
            f"The rate {finding}: from each period to the next it changes by "
            f"{format_estimate(middle, (lower, upper), prob, '%')}, and the chance of a fall is "
            f"{format_probability(float(slope.cdf(0)))}. If that goes on, expect "
            f"{format_estimate(forecast.mean, forecast.interval(prob), prob, ' events')} in the "
            "next "
            f"{'period' if periods == 1 else f'{periods:.4g} periods'}."
        )
        return Story.from_data(
            question="Is the rate rising or falling?",
            answer=answer,
            data=rows,
            priors=priors,
            model=["count[t] ~ Poisson(exposure[t] * exp(log_rate + slope * (t - mean(t))))"],
        )

    @override
    def fit_checks(self) -> list[FitCheck]:
        return [self.noise.build_fit_check("about the trend"), check_curvature(self.series)]

    @override
    def plots(self, prob: float) -> dict[str, Plot]:
        from exactbayes.families.figures import compute_band, plot_rates

        subset = np.unique(np.linspace(0, len(self.time) - 1, 80).astype(int))
        points = self.adjusted_posterior.points
        band = compute_band(
            np.exp(points["log_rate"] + points["slope"] * self.time[subset, None]), prob
        )
        caption = "The band is for the rate itself; counts scatter around it."
        return {
            "rate_over_time": Plot.from_function(
                caption, plot_rates, self.series, band, prob, subset
            )
        }

    @override
    def build_json_extras(self, prob: float) -> dict[str, object]:
        return {
            "forecast": self.forecast_and_periods[1].summary(prob)
            | {"periods": self.forecast_and_periods[0]},
            "p_falling": self.adjusted_posterior.marginal("slope").cdf(0),
        }
