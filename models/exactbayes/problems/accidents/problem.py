"""How often do accidents happen, and how many are to come?"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Unpack, override

import numpy as np

from exactbayes.common.arguments import validate_arguments
from exactbayes.common.errors import require_positive
from exactbayes.common.formatting import format_number, format_option
from exactbayes.common.options import Columns, CountOptions, Data, Numbers, choose_data_or_list
from exactbayes.exact.distributions import Gamma
from exactbayes.exact.forecast import Forecast
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.families.checks import check_prior_sensitivity, format_marginal
from exactbayes.families.count_regression import check_no_trend
from exactbayes.families.dispersion import Dispersion
from exactbayes.families.poisson import (
    build_weak_prior,
    check_prior_conflict,
    format_rate_and_forecast,
    load_counts,
    parse_gamma_prior,
)
from exactbayes.inputs.counts import Counts
from exactbayes.problem import FitCheck, Headline, Model, Plot, Problem, Story
from exactbayes.problems.accidents.exact import compute_exact_posterior
from exactbayes.result import Result
from exactbayes.runner import run

EXAMPLE = Counts.from_events([4, 3, 1, 2, 1, 5], "the worked example, 4, 3, 1, 2, 1, 5", "year")
EXAMPLE_PRIOR = Gamma(1.6, 1.0)


@validate_arguments
def accidents(
    data: Data = None,
    exposure: Columns = None,
    *,
    counts: Numbers = None,
    prior_shape: float | None = None,
    prior_rate: float | None = None,
    horizon: float | None = None,
    **options: Unpack[CountOptions],
) -> Result["Accidents"]:
    """A Gamma prior on a Poisson rate: how often do accidents happen?

    Args:
        data: A table or a list of counts. With none, the worked example runs.
        exposure: The column of exposures. Repeat it to multiply.
        counts: The counts themselves: 4,3,1.
        prior_shape: The Gamma prior's shape.
        prior_rate: The Gamma prior's rate (not its scale).
        horizon: The future exposure to forecast; by default, a typical row's.
        **options: Those of every run; see `common/options.py`.

    Returns:
        The answer, its fit checks, and the verdict on the draws.

    >>> accidents([4, 3, 1], prior_shape=2, prior_rate=1, exact_only=True).problem.posterior.mean
    2.5
    """
    require_positive(horizon=horizon)
    prior = parse_gamma_prior(prior_shape, prior_rate)
    rows, run_options = load_counts(
        choose_data_or_list(data, counts, format_option("counts")), exposure, EXAMPLE, options
    )
    return run(
        Accidents(rows, prior or (EXAMPLE_PRIOR if rows is EXAMPLE else None), horizon),
        **run_options,
    )


@dataclass(frozen=True)
class Accidents(Problem):
    """Poisson counts with one rate."""

    counts: Counts
    given_prior: Gamma | None = None
    given_horizon: float | None = None
    name = "accidents"
    hazard = "a Gamma's rate taken for its scale, and mass near 0"
    initial_draw_count = 8_000

    @property
    def horizon(self) -> float:
        """The exposure to forecast."""
        return self.given_horizon or self.counts.typical_exposure

    @cached_property
    def dispersion(self) -> Dispersion:
        """The counts' excess over Poisson noise."""
        return Dispersion.from_counts(self.counts).add_runs_in_time(self.counts)

    @cached_property
    def adjusted(self) -> tuple[Gamma, Forecast]:
        """The rate and the forecast that lead the answer. They allow for overdispersion."""
        inflation, posterior = self.dispersion.inflation, self.posterior
        rate = Gamma(posterior.shape / inflation, posterior.rate / inflation)
        if self.given_prior:
            rate = self.prior.add_counts(
                self.counts.total_events / inflation, self.counts.total_exposure / inflation
            )
        return rate, Forecast.from_rate(rate, self.horizon).inflate_variance(
            inflation / self.dispersion.persistence
        )

    @override
    def get_headline(self) -> Headline:
        return Headline({"rate": self.adjusted[0]}, self.dispersion.model_name)

    @cached_property
    def prior(self) -> Gamma:
        """The given one, or else a weak one."""
        return self.given_prior or build_weak_prior(self.counts)

    @cached_property
    def posterior(self) -> Gamma:
        """Of the rate, under the Poisson model."""
        return self._update_prior(self.prior)

    @cached_property
    @override
    def exact(self) -> ExactPosterior:
        return compute_exact_posterior(self.prior, self.counts)

    @property
    def forecast(self) -> Forecast:
        """Of the count in the horizon, under the Poisson model."""
        return Forecast.from_rate(self.posterior, self.horizon)

    @property
    def stages(self) -> dict[str, Gamma]:
        """The prior, the posterior after the first count, and after all of them."""
        stages = {"prior": self.prior}
        if self.observations > 1:
            row = np.flatnonzero(self.counts.repeats)[0]
            first = self.counts.events[row], self.counts.exposures[row]
            stages["after the first count"] = self.prior.add_counts(*first)
        return stages | {"after all counts": self.posterior}

    @property
    @override
    def observations(self) -> int:
        return int(self.counts.repeats.sum())

    @property
    @override
    def target_accept(self) -> float:  # type: ignore[override]
        return 0.85 if self.posterior.shape >= 1 else 0.97

    @property
    @override
    def recommendation(self) -> str | None:
        if self.posterior.shape >= 1:
            return None
        return (
            f"The posterior's shape is only {self.posterior.shape:g}, so its mass spreads over "
            "very many powers of ten, where a sampler on the log scale diverges. The exact answer "
            "stands. To sample it, use the default sampler or a prior shape of 0.5 or more."
        )

    @override
    def model(self, pointwise: bool = False) -> Model:
        from exactbayes.compiler.data import build_with_shared_data
        from exactbayes.problems.accidents import model, near_zero

        # A sum of Poisson counts is Poisson, so the two totals say everything.
        counts, exposures = np.array([[self.counts.total_events], [self.counts.total_exposure]])
        if pointwise:
            rows = self.counts.expand_rows()
            counts, exposures = rows.events, rows.exposures
        data = {
            "counts": counts,
            "exposures": exposures,
            "prior_shape": self.prior.shape,
            "prior_rate": self.prior.rate,
        }
        if self.posterior.shape < 1 and not pointwise:
            return build_with_shared_data(near_zero.build_model, **data)
        return build_with_shared_data(model.build_model, periods=list(range(len(counts))), **data)

    @override
    def story(self, prob: float) -> Story:
        rate, unit = self.posterior, self.counts.unit
        events, exposure = map(
            format_number, (self.counts.total_events, self.counts.total_exposure)
        )
        forecast = self.adjusted[1]
        probabilities = (
            f"P(at least {format_number(k)}) = {forecast.at_least(k):.4g}"
            for k in _select_thresholds(forecast, prob)
        )
        weak = ": weak, and scaled to the data, so its evidence cannot compare models"
        answer = format_rate_and_forecast(*self.adjusted, unit, self.horizon, prob)
        if self.dispersion.is_excessive:
            lower, upper = map(format_number, self.forecast.interval(prob))
            answer += (
                " The Poisson model, which is the one that is checked below, would give a rate of "
                f"{format_marginal(rate, prob)} and {lower} to {upper} events."
            )
        return Story(
            question="How often do the events happen?",
            answer=answer,
            facts={
                "Data": self.counts.source,
                "Totals": f"{events} events in an exposure of {exposure}",
                "Prior": str(self.prior) if self.given_prior else f"{self.prior}{weak}",
                "Posterior": str(rate),
                "Forecast": ", ".join(probabilities),
            },
            equations=[f"rate ~ {self.prior}", "count[i] ~ Poisson(rate * exposure[i])"],
            notes=self.counts.notes,
        )

    @override
    def fit_checks(self) -> list[FitCheck]:
        counts, prior = self.counts, self.prior

        others = {
            "a prior half as strong": self._update_prior(Gamma(prior.shape / 2, prior.rate / 2)),
            "one twice as strong": self._update_prior(Gamma(prior.shape * 2, prior.rate * 2)),
        }
        return [
            self.dispersion.build_fit_check("across rows"),
            check_no_trend(counts),
            *([check_prior_conflict(prior, counts)] if self.given_prior else []),
            check_prior_sensitivity("the rate", self.posterior, others),
        ]

    @override
    def plots(self, prob: float) -> dict[str, Plot]:
        from exactbayes.problems.accidents.figures import plot_forecast, plot_stages

        return {
            "stages": Plot(
                "Each count adds to the Gamma's shape, and each exposure to its rate.",
                partial(plot_stages, self.stages, self.counts.unit),
            ),
            "forecast": Plot(
                "The forecast allows both for chance and for what is still unknown about the rate.",
                partial(plot_forecast, self.adjusted[1], self.horizon, prob),
            ),
        }

    @override
    def build_json_extras(self, prob: float) -> dict[str, object]:
        return {
            "headline": {
                "forecast": self.adjusted[1].summary(prob),
                "inflation": self.dispersion.inflation,
            },
            "prior": {"shape": self.prior.shape, "rate": self.prior.rate},
            "posterior": {"shape": self.posterior.shape, "rate": self.posterior.rate},
            "forecast": {
                **self.forecast.summary(prob),
                "horizon": self.horizon,
                "at_least": {
                    f"{k:.0f}": self.forecast.at_least(k)
                    for k in _select_thresholds(self.forecast, prob)
                },
            },
        }

    def _update_prior(self, prior: Gamma) -> Gamma:
        return prior.add_counts(self.counts.total_events, self.counts.total_exposure)


def _select_thresholds(forecast: Forecast, prob: float) -> list[float]:
    """Counts worth a probability: a low one, the upper quartile and beyond."""
    return sorted({forecast.quantile(level) + 1 for level in (0.025, 0.5, 0.8, (1 + prob) / 2)})
