"""Did a measure at a known date work?"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Unpack, override

import numpy as np

from exactbayes.common.arguments import validate_arguments
from exactbayes.common.arrays import Array, parse_array
from exactbayes.common.errors import InputError
from exactbayes.common.formatting import format_option, format_probability
from exactbayes.common.options import Column, Columns, CountOptions, Data, Pair
from exactbayes.exact.distributions import Gamma
from exactbayes.exact.marginals import Marginal
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.families.checks import format_marginal
from exactbayes.families.dispersion import Dispersion
from exactbayes.families.poisson import build_weak_prior, load_counts, parse_gamma_prior
from exactbayes.families.series import Series
from exactbayes.inputs.counts import Counts
from exactbayes.problem import FitCheck, Headline, Model, Plot, Problem, Story
from exactbayes.problems.beforeafter.exact import compute_exact_posterior
from exactbayes.problems.beforeafter.interrupted import CORRELATION_MARGIN, fit_ratio_to_trend
from exactbayes.result import Result
from exactbayes.runner import run

VAN_DRIVERS = """
7 6 5 4 5 10 7 10 12 7 4 5 6 4 4 8 8 3 7 12 2 7 8 3 2 6 3 7 6 8 8 4 3 5 5 3 4 3 6 6 7 5 7 7 4 7
"""
EXAMPLE = replace(
    Counts.from_events(
        parse_array(VAN_DRIVERS),
        "the worked example, van drivers killed in Great Britain around the seat-belt law of "
        "1983 (Harvey and Durbin 1986)",
        "month",
    ),
    periods=np.arange("1981-03", "1985-01", dtype="datetime64[M]").astype(str),
)


@validate_arguments
def beforeafter(
    data: Data = None,
    exposure: Columns = None,
    *,
    at: object = None,
    comparison: Column = None,
    prior_shape: float | None = None,
    prior_rate: float | None = None,
    site_prior: Pair = None,
    **options: Unpack[CountOptions],
) -> Result["BeforeAfter"]:
    """A ratio of two rates: did a measure at a known date work?

    Args:
        data: A table or a list of counts. With none, the worked example runs.
        exposure: The column of exposures. Repeat it to multiply.
        at: The first period after the measure.
        comparison: The column of counts of an untreated series.
        prior_shape: The shape of the Gamma prior on both rates.
        prior_rate: Its rate (not its scale).
        site_prior: The Gamma of similar sites, from `sites`, as the prior on the earlier rate.
        **options: Those of every run; see `common/options.py`.

    Returns:
        The answer, its fit checks, and the verdict on the draws.

    Raises:
        InputError: The date of the measure or the comparison series cannot be used.

    >>> round(beforeafter(exact_only=True).exact.marginal("ratio").mean, 4)
    0.794
    """
    rows, run_options = load_counts(data, exposure, EXAMPLE, options, in_time=True)
    if at is None and rows is not EXAMPLE:
        raise InputError(f"name the first period after the measure with {format_option('at')}")
    series = Series.from_counts(rows)
    default = parse_gamma_prior(prior_shape, prior_rate) or (
        Gamma(0.5, 0.001) if rows is EXAMPLE else build_weak_prior(rows)
    )
    priors, others = [parse_gamma_prior(*site_prior or (None, None)) or default, default], None
    if comparison is not None:
        others = Series.from_counts(
            load_counts(data, exposure, EXAMPLE, options | {"count": comparison}, in_time=True)[0]
        )
        if not np.array_equal(others.names, series.names) or others.rows.source == rows.source:
            raise InputError(
                "the comparison must be another column, with a value in the same periods"
            )
        priors += [build_weak_prior(others.rows)] * 2
    return run(
        BeforeAfter(series, series.find_first_index(str(at or "1983-02")), priors, others),
        **run_options,
    )


@dataclass(frozen=True)
class BeforeAfter(Problem):
    """A series with one rate before a known period and another from then on."""

    series: Series
    first_after: int
    priors: list[Gamma]
    comparison: Series | None = None
    name = "beforeafter"
    hazard = "a skewed ratio, and a fall that would have come anyway"
    initial_draw_count = 4_500

    @property
    def is_after(self) -> Array:
        """1 for each period after the measure, and else 0."""
        return (np.arange(len(self.series.times)) >= self.first_after).astype(int)

    @cached_property
    def parts(self) -> list[Counts]:
        """The counts before and after, and then those of the comparison.

        Raises:
            InputError: One has no exposure.
        """
        both = filter(None, [self.series, self.comparison])
        parts = [
            s.rows.take(np.flatnonzero(self.is_after[s.period_of_row] == side))
            for s in both
            for side in (0, 1)
        ]
        if not all(part.total_exposure for part in parts):
            raise InputError("there must be some exposure both before and after the measure")
        return parts

    @cached_property
    @override
    def exact(self) -> ExactPosterior:
        return compute_exact_posterior(self.priors, self.parts)

    @cached_property
    def noise(self) -> Dispersion:
        """With a comparison, a season or a trend that both series share is no noise."""
        if self.comparison is None:
            return Dispersion.from_series(self.series, self.is_after, margin=CORRELATION_MARGIN)
        return Dispersion.from_series_pair(self.series, self.comparison, self.is_after)

    @cached_property
    def adjusted_posterior(self) -> ExactPosterior:
        """The posterior that the answer gives: of counts discounted for their excess noise."""
        return compute_exact_posterior(
            self.priors, [part.deflate_counts(self.noise.inflation) for part in self.parts]
        )

    @cached_property
    def ratio_to_trend(self) -> Marginal | None:
        """That of an interrupted time series; None if there is no trend."""
        return fit_ratio_to_trend(self.series, self.comparison, self.is_after)

    @property
    def has_site_prior(self) -> bool:
        """Whether the earlier rate has a prior of its own."""
        return self.priors[0] != self.priors[1]

    @property
    def is_detrended(self) -> bool:
        """The regression has no prior from similar sites, so it cannot stand in for one."""
        return bool(self.ratio_to_trend) and not self.has_site_prior

    @property
    def ratio(self) -> Marginal:
        """The one that the answer gives."""
        return (
            self.ratio_to_trend
            if self.ratio_to_trend and self.is_detrended
            else self.adjusted_posterior.marginal("ratio")
        )

    @override
    def get_headline(self) -> Headline:
        rates = {
            name: self.adjusted_posterior.marginal(name) for name in ("rate_before", "rate_after")
        }
        model = (
            "an interrupted time series, which allows for the trend"
            if self.is_detrended
            else self.noise.model_name
        )
        return Headline(rates | {"ratio": self.ratio}, model)

    @property
    @override
    def observations(self) -> int:
        return len(self.series.times)

    @override
    def model(self, pointwise: bool = False) -> Model:
        from exactbayes.compiler.data import build_with_shared_data
        from exactbayes.problems.beforeafter import model

        def select_rows(x: Array) -> Array:
            return x if pointwise else np.bincount(self.is_after, x)

        return build_with_shared_data(
            model.build_model,
            counts=select_rows(self.series.events),
            exposures=select_rows(self.series.exposures),
            is_after=self.is_after if pointwise else np.arange(2),
            priors=np.array([(prior.shape, prior.rate) for prior in self.priors]),
            comparison=self.comparison and select_rows(self.comparison.events),
        )

    @override
    def story(self, prob: float) -> Story:
        before, after, ratio = (
            format_marginal(m, prob) for m in self.get_headline().marginals.values()
        )
        lower, upper = self.ratio.credible_interval(prob)
        finding = (
            "The rate fell"
            if upper < 1
            else "The rate rose"
            if lower > 1
            else "The data do not settle whether the rate changed"
        )
        baselines = ["the comparison"] * bool(self.comparison) + ["the trend"] * self.is_detrended
        net = f", relative to {' and '.join(baselines)}" if baselines else ""
        answer = (
            f"{finding}{net}: the ratio of after to before is {ratio}, and the chance of a fall "
            f"is {format_probability(float(self.ratio.cdf(1)))}. Per {self.series.rows.unit}, it "
            f"was {before} "
            f"before {self.series.names[self.first_after]} and {after} from then on."
        )
        priors = [f"rate_before ~ {self.priors[0]}", f"rate_after ~ {self.priors[1]}"]
        divisor = " / (comparison_after / comparison_before)" if self.comparison else ""
        caveat = (
            "A site that was chosen for a bad spell falls back by itself; "
            f"{format_option('site_prior')} allows for that."
        )
        return Story.from_data(
            question="Did the measure work?",
            answer=answer if self.has_site_prior else f"{answer} {caveat}",
            data=self.series.rows,
            priors=priors,
            model=[
                "count[t] ~ Poisson(exposure[t] * rate[t])",
                f"ratio = (rate_after / rate_before){divisor}",
            ],
        )

    @override
    def fit_checks(self) -> list[FitCheck]:
        name, passed = "earlier trend", not self.ratio_to_trend
        finding = f"Apart from the measure, the rate has {'no clear' if passed else 'a'} trend."
        cause = "The rate has a trend, which the ratio does not allow for."
        return [
            self.noise.build_fit_check("on each side of the measure"),
            FitCheck.from_misfit_test(name, passed, finding, cause)
            if self.has_site_prior
            else FitCheck.from_adjustment(name, passed, finding),
        ]

    @override
    def plots(self, prob: float) -> dict[str, Plot]:
        from exactbayes.families.figures import compute_intervals, plot_marginals, plot_rates

        band = compute_intervals(list(self.adjusted_posterior.marginals.values())[:2], prob)[
            :, self.is_after
        ]
        ratio = {"ratio": self.ratio}
        rates = "The rate before the measure, and after it."
        fall = "The area left of 1 is the chance of a fall."
        return {
            "rate_over_time": Plot.from_function(rates, plot_rates, self.series, band, prob),
            "ratio": Plot.from_function(fall, plot_marginals, ratio, "after over before", mark=1),
        }

    @override
    def build_json_extras(self, prob: float) -> dict[str, object]:
        return {"p_fall": self.ratio.cdf(1)}
