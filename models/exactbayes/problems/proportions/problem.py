"""One proportion, or an A/B test."""

from dataclasses import dataclass
from functools import cached_property
from typing import Unpack, cast, override

import numpy as np

from exactbayes.common.arguments import validate_arguments
from exactbayes.common.errors import InputError
from exactbayes.common.formatting import format_option, format_probability
from exactbayes.common.options import (
    Column,
    Data,
    Labels,
    Pair,
    RowOptions,
    split_frequency,
)
from exactbayes.exact.distributions import Beta
from exactbayes.exact.mixture import Mixture
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.families.checks import check_prior_sensitivity, format_marginal
from exactbayes.families.trials import TrialColumns, Trials, read_trials
from exactbayes.inputs.columns import is_example
from exactbayes.problem import FitCheck, Headline, Model, Plot, Problem, Story
from exactbayes.problems.proportions.exact import compute_exact_posterior
from exactbayes.result import Result
from exactbayes.runner import run

EXAMPLE = Trials(
    ["placebo", "aspirin"],
    np.array([189.0, 104]),
    np.array([11_034.0, 11_037]),
    "the worked example, heart attacks in the Physicians' Health Study (1988)",
)
MAX_GROUPS = 100


@validate_arguments
def proportions(
    data: Data = None,
    *,
    group: Column = None,
    successes: Column = None,
    trials: Column = None,
    success_value: Labels = None,
    prior: Pair = None,
    **options: Unpack[RowOptions],
) -> Result["Proportions"]:
    """A Beta prior on a chance: what is the proportion, and is B's higher than A's?

    Args:
        data: A table, or a list of successes. With none, the worked example runs.
        group: The column that names the group. Rows of one group add up.
        successes: The column of successes; with no file, the numbers themselves.
        trials: The same for the trials. Without them, each row is one trial.
        success_value: The value of an outcome that counts as a success. Repeat it for more.
        prior: The two parameters of the Beta prior, 1,1 by default.
        **options: Those of every run; see `common/options.py`.

    Returns:
        The answer, its fit checks, and the verdict on the draws.

    Raises:
        InputError: The counts or the options cannot be used.

    >>> float(proportions(successes=7, trials=18, exact_only=True).exact.marginal("p[1]").mean)
    0.4
    """
    a, b = prior or (1, 1)
    if not (0.1 <= a <= 1e12 and 0.1 <= b <= 1e12):
        raise InputError("the prior's parameters must be from 0.1 to 1e12")
    frequency, run_options = split_frequency(options)
    columns = TrialColumns(successes, trials, success_value, frequency, run_options.get("decimal"))
    is_default = is_example(data, group, successes, trials, frequency)
    groups = EXAMPLE if is_default else read_trials(data, group, columns)
    if len(groups.names) > MAX_GROUPS:
        raise InputError(
            f"{len(groups.names):,} groups are more than the limit of {MAX_GROUPS}; name them "
            f"with {format_option('group')}, or use `rats`"
        )
    return run(Proportions(groups, Beta(float(a), float(b))), **run_options)


@dataclass(frozen=True)
class Proportions(Problem):
    """Binomial counts in independent groups."""

    groups: Trials
    prior: Beta
    name = "proportions"
    hazard = "a boundary, and the forgotten Jacobian"
    initial_draw_count = 4_500

    @cached_property
    @override
    def exact(self) -> ExactPosterior:
        return compute_exact_posterior(self.groups, self.prior)

    @cached_property
    def adjusted_posterior(self) -> ExactPosterior:
        """The posterior that the answer gives: of counts discounted for their excess noise."""
        inflation = self.groups.dispersion.inflation
        return (
            self.exact
            if inflation == 1
            else compute_exact_posterior(self.groups.deflate(inflation), self.prior)
        )

    @override
    def get_headline(self) -> Headline:
        return Headline(self.adjusted_posterior.marginals, self.groups.dispersion.model_name)

    @property
    def second_higher_probability(self) -> float:
        """That the second group's probability is the higher."""
        return float(
            1 - cast(Mixture, self.adjusted_posterior.marginal("difference")).compute_summed_cdf(0)
        )

    @property
    @override
    def observations(self) -> int:
        return len(self.groups.names)

    @override
    def model(self, pointwise: bool = False) -> Model:
        from exactbayes.compiler.data import build_with_shared_data
        from exactbayes.problems.proportions import model

        groups, prior = self.groups, np.array([self.prior.a, self.prior.b])
        return build_with_shared_data(
            model.build_model,
            names=groups.names,
            successes=groups.successes,
            trials=groups.trials.astype(int),
            prior=prior,
            two_groups=self.observations == 2,
        )

    @override
    def story(self, prob: float) -> Story:
        names = self.groups.names
        marginals = [format_marginal(m, prob) for m in self.adjusted_posterior.marginals.values()]
        shares = [f"{share} in {name}" for name, share in zip(names[:4], marginals, strict=False)]
        answer = f"The proportion is {marginals[0] if len(names) == 1 else ', '.join(shares)}."
        if len(names) == 2:
            answer += (
                f" The chance that it is higher in {names[1]} is "
                f"{format_probability(self.second_higher_probability)}. "
                f"Against {names[0]}, the difference is {marginals[2]}, and the ratio "
                f"{marginals[3]}."
            )
        return Story.from_data(
            question="What is the chance of a success in each group?",
            answer=answer,
            data=self.groups,
            priors=[f"p[g] ~ {self.prior}"],
            model=["successes[g] ~ Binomial(trials[g], p[g])"],
        )

    @override
    def fit_checks(self) -> list[FitCheck]:
        first, groups = self.exact.free[0], self.groups
        jeffreys = Beta(0.5 + groups.successes[0], 0.5 + groups.failures[0])
        return [
            groups.dispersion.build_fit_check("within groups"),
            check_prior_sensitivity(
                first, self.exact.marginal(first), {"Jeffreys' prior": jeffreys}
            ),
        ]

    @override
    def plots(self, prob: float) -> dict[str, Plot]:
        from exactbayes.families.figures import compute_intervals, plot_intervals, plot_marginals

        shares = dict(
            zip(self.groups.names[:25], self.adjusted_posterior.marginals.values(), strict=False)
        )
        if len(shares) <= 4:
            caption = "The less the curves overlap, the surer the difference."
            return {"groups": Plot.from_function(caption, plot_marginals, shares, "proportion")}
        caption = "The fewer the trials, the wider the interval."
        ends = compute_intervals(list(shares.values()), prob)
        return {
            "groups": Plot.from_function(
                caption, plot_intervals, list(shares), ends, prob, "proportion"
            )
        }

    @override
    def build_json_extras(self, prob: float) -> dict[str, object]:
        return {"p_second_higher": self.second_higher_probability} if self.observations == 2 else {}
