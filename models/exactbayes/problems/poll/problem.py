"""The shares of several answers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Unpack, override

import numpy as np

from exactbayes.common.arguments import validate_arguments
from exactbayes.common.arrays import Array
from exactbayes.common.errors import InputError
from exactbayes.common.formatting import format_option, format_probability
from exactbayes.common.options import (
    Column,
    Data,
    Numbers,
    RowOptions,
    choose_data_or_list,
    split_frequency,
)
from exactbayes.exact.distributions import Beta
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.families.checks import check_prior_sensitivity, format_marginal
from exactbayes.inputs.columns import is_example
from exactbayes.problem import FitCheck, Headline, Model, Plot, Problem, Story
from exactbayes.problems.poll.answers import Answers, read_answers
from exactbayes.problems.poll.exact import compute_exact_posterior
from exactbayes.result import Result
from exactbayes.runner import run

EXAMPLE = Answers(
    ["Bush", "Dukakis", "other"],
    np.array([727.0, 583, 137]),
    "the worked example, a poll of October 1988 (Gelman et al., BDA3, section 3.4)",
)


@validate_arguments
def poll(
    data: Data = None,
    *,
    counts: Numbers = None,
    count: Column = None,
    answer: Column = None,
    prior: float = 1.0,
    **options: Unpack[RowOptions],
) -> Result["Poll"]:
    """A Dirichlet prior on shares: does the first answer really lead the second?

    Args:
        data: A table with a row for each answer or respondent. With none, the worked example runs.
        counts: The counts themselves: 727,583,137.
        count: The column of counts.
        answer: The column that names the answer.
        prior: The Dirichlet's parameter for each answer, 1 by default.
        **options: Those of every run; see `common/options.py`.

    Returns:
        The answer, its fit checks, and the verdict on the draws.

    Raises:
        InputError: The answers or the prior cannot be used.

    >>> round(poll(exact_only=True).exact.marginal("lead").mean, 5)
    0.09931
    """
    if not 0.1 <= prior <= 1e9:
        raise InputError("the prior's parameter must be from 0.1 to 1e9")
    frequency, run_options = split_frequency(options)
    if is_example(
        data := choose_data_or_list(data, counts, format_option("counts")), count, answer, frequency
    ):
        return run(Poll(EXAMPLE, float(prior)), **run_options)
    answers = read_answers(data, answer, count, frequency, run_options.get("decimal"))
    return run(Poll(answers, float(prior)), **run_options)


@dataclass(frozen=True)
class Poll(Problem):
    """Multinomial counts of answers."""

    data: Answers
    prior: float

    name = "poll"
    hazard = "a simplex, whose shares are not free"
    initial_draw_count = 4_500

    @cached_property
    @override
    def exact(self) -> ExactPosterior:
        return compute_exact_posterior(self.answers, self.counts, self.prior)

    @property
    def answers(self) -> list[str]:
        """Their names."""
        return self.data.names

    @property
    def counts(self) -> Array:
        """Of each."""
        return self.data.counts

    @cached_property
    def adjusted_posterior(self) -> ExactPosterior:
        """The posterior that the answer gives: of counts discounted for their design effect."""
        if (inflation := self.data.dispersion.inflation) == 1:
            return self.exact
        return compute_exact_posterior(self.answers, self.counts / inflation, self.prior)

    @override
    def get_headline(self) -> Headline:
        posterior = self.adjusted_posterior
        marginals = {name: posterior.marginal(name) for name in [*posterior.free[:2], "lead"]}
        return Headline(marginals, self.data.dispersion.model_name)

    @property
    def second_lead_probability(self) -> float:
        """That the second answer is truly ahead of the first."""
        return float(Beta(*self.counts[:2] / self.data.dispersion.inflation + self.prior).cdf(0.5))

    @property
    @override
    def observations(self) -> int:
        return len(self.answers)

    @override
    def model(self, pointwise: bool = False) -> Model:
        from exactbayes.compiler.data import build_with_shared_data
        from exactbayes.problems.poll import fast, model

        form, prior = model if pointwise else fast, np.full(len(self.counts), self.prior)
        return build_with_shared_data(
            form.build_model, names=self.answers, counts=self.counts, prior=prior
        )

    @override
    def story(self, prob: float) -> Story:
        first, second, lead = (
            format_marginal(m, prob) for m in self.get_headline().marginals.values()
        )
        a, b = self.answers[:2]
        return Story.from_data(
            question="What is each answer's share, and does the first lead the second?",
            answer=(
                f"Answer {a} has a share of {first}, and {b} has {second}. The lead of {a} over "
                f"{b} is {lead}, and the chance that it is ahead is "
                f"{format_probability(1 - self.second_lead_probability)}. This allows for the "
                "luck of the sample only."
            ),
            data=self.data,
            priors=[f"share ~ Dirichlet({self.prior:g}, ..., {self.prior:g})"],
            model=["counts ~ Multinomial(n, share)", "lead = share[1] - share[2]"],
        )

    @override
    def fit_checks(self) -> list[FitCheck]:
        k = self.counts.argmax()
        weights = self.counts + self.prior / 2
        weaker = {"a prior half as strong": Beta(weights[k], weights.sum() - weights[k])}
        return [
            self.data.dispersion.build_fit_check("between clusters"),
            check_prior_sensitivity(
                self.exact.free[k], self.exact.marginal(self.exact.free[k]), weaker
            ),
        ]

    @override
    def plots(self, prob: float) -> dict[str, Plot]:
        from exactbayes.families.figures import plot_marginals

        lead, label = (
            {"lead": self.adjusted_posterior.marginal("lead")},
            " less ".join(self.answers[:2]),
        )
        caption = "The shares pull against each other, so the lead is less certain than either."
        return {"lead": Plot.from_function(caption, plot_marginals, lead, label, mark=0)}

    @override
    def build_json_extras(self, prob: float) -> dict[str, object]:
        return {"p_second_leads": self.second_lead_probability}
