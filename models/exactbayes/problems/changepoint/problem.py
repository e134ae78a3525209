"""Did the rate change, and when?"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Unpack, cast, override

import numpy as np

from exactbayes.common.arguments import validate_arguments
from exactbayes.common.formatting import format_percent
from exactbayes.common.options import Columns, CountOptions, Data
from exactbayes.exact.distributions import Gamma
from exactbayes.exact.marginals import Discrete
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.families.checks import check_prior_sensitivity, format_marginal
from exactbayes.families.poisson import (
    build_weak_prior,
    check_prior_conflict,
    load_counts,
    parse_gamma_prior,
)
from exactbayes.families.series import Series
from exactbayes.inputs.counts import Counts
from exactbayes.problem import FitCheck, Headline, Model, Plot, Problem, Story
from exactbayes.problems.changepoint.exact import compute_conditional_rates, compute_exact_posterior
from exactbayes.problems.changepoint.finding import MAX_CHANGES, Finding, compare_change_models
from exactbayes.problems.changepoint.partition import Partition
from exactbayes.result import Result
from exactbayes.runner import run

_DISASTERS = (  # one digit for each year
    "45410434063340263354531441553425223421322111130010110031"
    "03220111010100021000110233112111123300014000100000100101"
)
COAL = Counts.from_events(
    list(map(int, _DISASTERS)),
    "the worked example, British coal-mining disasters from 1851 to 1962 (Jarrett 1979)",
    "year",
    first=1851,
)

NUMBER_WORDS = {2: "two", 3: "three", 4: "four", 5: "five", MAX_CHANGES: "six or more"}


@validate_arguments
def changepoint(
    data: Data = None,
    exposure: Columns = None,
    *,
    prior_shape: float | None = None,
    prior_rate: float | None = None,
    **options: Unpack[CountOptions],
) -> Result["Changepoint"]:
    """A discrete parameter with several modes: did the rate change, and when?

    Args:
        data: A table or a list of counts. With none, the worked example runs.
        exposure: The column of exposures. Repeat it to multiply.
        prior_shape: The shape of the Gamma prior on both rates.
        prior_rate: Its rate (not its scale).
        **options: Those of every run; see `common/options.py`.

    Returns:
        The answer, its fit checks, and the verdict on the draws.

    >>> changepoint(exact_only=True).exact.marginal("change").mode
    1892.0
    """
    prior = parse_gamma_prior(prior_shape, prior_rate)
    rows, run_options = load_counts(data, exposure, COAL, options, in_time=True)
    prior = prior or (
        Gamma(1.0, 1.0) if rows is COAL else build_weak_prior(rows, shape=1.0, events=1)
    )
    return run(Changepoint(Series.from_counts(rows), prior), **run_options)


@dataclass(frozen=True)
class Changepoint(Problem):
    """A Poisson series whose rate changes once."""

    series: Series
    prior: Gamma
    name = "changepoint"
    hazard = "a discrete parameter with several modes"
    initial_draw_count = 3_000

    @cached_property
    @override
    def exact(self) -> ExactPosterior:
        return compute_exact_posterior(self.series, self.prior)

    @property
    def change(self) -> Discrete:
        """The posterior of the first period with the later rate."""
        return cast(Discrete, self.exact.marginal("change"))

    @cached_property
    def finding(self) -> Finding:
        """Which model the series supports."""
        return compare_change_models(self.series, self.prior)

    @cached_property
    def adjusted_posterior(self) -> ExactPosterior:
        """The posterior that the answer gives: of counts discounted for their excess noise."""
        inflation = self.finding.noise.inflation
        return (
            self.exact
            if inflation == 1
            else compute_exact_posterior(self.series.deflate_counts(inflation), self.prior)
        )

    @property
    def log_bayes_factor(self) -> float:
        """For one change, against one rate throughout under the same prior."""
        rows = self.series.rows
        steady = self.prior.add_counts(rows.total_events, rows.total_exposure).log_normaliser
        return float(
            cast(float, self.exact.log_evidence)
            - rows.log_constant
            - steady
            + self.prior.log_normaliser
        )

    @property
    @override
    def observations(self) -> int:
        return len(self.series.periods)

    @override
    def model(self, pointwise: bool = False) -> Model:
        from exactbayes.compiler.data import build_with_shared_data
        from exactbayes.problems.changepoint import fast, model

        series, periods = self.series, self.series.periods
        shared = {
            "periods": periods * 1.0,
            "prior_shape": self.prior.shape,
            "prior_rate": self.prior.rate,
        }
        every = np.arange(periods[0], periods[-1] + 1)
        if pointwise:
            data = {"names": list(periods), "counts": series.events, "exposures": series.exposures}
            return build_with_shared_data(
                model.build_model, **data, **shared, has_gaps=len(every) > len(periods)
            )
        passed = [*np.searchsorted(periods, every), -1]
        return build_with_shared_data(
            fast.build_model,
            events=np.append(0, series.events.cumsum())[passed],
            exposure=np.append(0, series.exposures.cumsum())[passed],
            log_allowed=np.where(np.isin(every, periods), 0, -np.inf),
            **shared,
        )

    @override
    def get_headline(self) -> Headline:
        noise, partition = self.finding.noise, self.finding.partition
        if not partition:
            return Headline(self.adjusted_posterior.marginals, noise.model_name)
        changes = {f"change[{k}]": m for k, m in enumerate(partition.changes, 1)}
        rates = {f"rate[{k}]": m for k, m in enumerate(partition.rates, 1)}
        model = " and ".join(filter(None, ["a product partition model", noise.model_name]))
        return Headline(changes | rates, model)

    def _describe_steps(self, partition: Partition, prob: float) -> str:
        name_of = self.series.get_period_name
        periods = [name_of(change.mode) for change in partition.changes]
        intervals = [
            " to ".join(map(name_of, change.credible_interval(prob)))
            for change in partition.changes
        ]
        rates = ", then ".join(format_marginal(rate, prob) for rate in partition.rates)
        return (
            f"The data support {NUMBER_WORDS[partition.change_count]} changes in the rate, most "
            f"likely in {', '.join(periods[:-1])} and {periods[-1]} ({format_percent(prob)} "
            "intervals "
            f"{'; '.join(intervals)}). Per {self.series.rows.unit}, the rate was {rates}."
        )

    def _describe_step(self, prob: float) -> str:
        series, finding = self.series, self.finding
        change = cast(Discrete, self.adjusted_posterior.marginal("change"))
        before, after = (
            format_marginal(self.adjusted_posterior.marginal(name), prob)
            for name in ("rate_before", "rate_after")
        )
        first, last = map(series.get_period_name, change.credible_interval(prob))
        rivals = (
            "no change, a step and a trend"
            if max(finding.log_factors.values()) < np.log(3)
            else "a step and a trend"
        )
        direction = (
            f"{'rise' if finding.trend > 0 else 'fall'} of about {abs(np.expm1(finding.trend)):.0%}"
        )
        opening = {
            "step": "support a step in the rate, over no change or a trend",
            "trend": f"support a trend, not a step: a {direction} in all",
            "none": "support no change, over a step or a trend",
            "unclear": f"cannot tell between {rivals}",
        }[finding.name]
        later = "The later rate" if finding.name == "step" else "If there was a step, it"
        return (
            f"The data {opening}. {later} most likely began in "
            f"{series.get_period_name(change.mode)} "
            f"(probability {change.probabilities.max():.2f}; {format_percent(prob)} interval "
            f"{first} to "
            f"{last}). Per {series.rows.unit}, the rate was {before} before and {after} after."
        )

    @override
    def story(self, prob: float) -> Story:
        series, finding = self.series, self.finding
        numbering = (
            f"`change` numbers the periods from 1 ({series.names[0]}) "
            f"to {series.periods[-1]} ({series.names[-1]})."
        )
        return Story(
            question="Did the rate change, and when?",
            answer=self._describe_steps(finding.partition, prob)
            if finding.partition
            else self._describe_step(prob),
            facts={
                "Data": series.rows.source,
                "Prior": f"{self.prior} on both rates",
                "Log Bayes factors against no change": ", ".join(
                    f"a {name} {x:.1f}" for name, x in finding.log_factors.items()
                ),
            },
            equations=[
                "change ~ uniform over all periods but the first",
                f"rate_before, rate_after ~ {self.prior}",
                "count[t] ~ Poisson(exposure[t] * (rate_before if t < change else rate_after))",
            ],
            notes=[
                *series.rows.notes,
                *([numbering] if series.names[0] != str(series.periods[0]) else []),
            ],
        )

    @override
    def fit_checks(self) -> list[FitCheck]:
        weaker = compute_exact_posterior(
            self.series, Gamma(self.prior.shape / 2, self.prior.rate / 2)
        )
        return [
            self.finding.noise.build_fit_check("on each side of the change"),
            FitCheck.from_adjustment(
                "further changes",
                not self.finding.partition,
                f"A second change is {'' if self.finding.partition else 'not '}clear.",
            ),
            check_prior_conflict(self.prior, self.series.rows),
            *(
                check_prior_sensitivity(
                    name, marginal, {"a prior half as strong": weaker.marginal(name)}
                )
                for name, marginal in list(self.exact.marginals.items())[1:]
            ),
        ]

    @override
    def plots(self, prob: float) -> dict[str, Plot]:
        from exactbayes.families.figures import compute_intervals, plot_rates
        from exactbayes.problems.changepoint.figures import plot_change, plot_rate

        if partition := self.finding.partition:
            band = compute_intervals(partition.rates, prob)[:, partition.segment_of_period]
            masses = np.sum([change.probabilities for change in partition.changes], axis=0)
            changes = Discrete(partition.changes[0].values, masses)
            return {
                "rate_over_time": Plot.from_function(
                    "The rate between the most likely changes.", plot_rates, self.series, band, prob
                ),
                "change": Plot.from_function(
                    "The probability that a new rate began in each period.",
                    plot_change,
                    self.series,
                    changes,
                ),
            }
        return {
            "rate_over_time": Plot(
                "The mean rate turns gradually, because the time of the change is uncertain.",
                partial(
                    plot_rate,
                    self.series,
                    compute_conditional_rates(self.series, self.prior),
                    self.change,
                ),
            ),
            "change": Plot(
                "The probability that the later rate began in each period. It can "
                "have several modes.",
                partial(plot_change, self.series, self.change),
            ),
        }

    @override
    def build_json_extras(self, prob: float) -> dict[str, object]:
        change = cast(Discrete, self.adjusted_posterior.marginal("change"))
        partition = self.finding.partition
        mode = {
            "change": change.mode,
            "period": self.series.get_period_name(change.mode),
            "probability": change.probabilities.max(),
        }
        return {
            "finding": self.finding.name,
            "log_bayes_factor": self.log_bayes_factor,
            "most_likely": mode,
            "changes": [
                self.series.get_period_name(m.mode)
                for m in (partition.changes if partition else [change])
            ],
        }
