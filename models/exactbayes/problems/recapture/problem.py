"""How many are there?"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Unpack, override

import numpy as np
from scipy import special

from exactbayes.common.arguments import validate_arguments
from exactbayes.common.errors import InputError
from exactbayes.common.formatting import format_option
from exactbayes.common.options import Options
from exactbayes.exact.marginals import Marginal
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.families.checks import ADJUSTMENT_LEVEL, check_prior_sensitivity, format_marginal
from exactbayes.inputs.columns import is_example
from exactbayes.problem import FitCheck, Headline, Model, Plot, Problem, Story
from exactbayes.problems.recapture.exact import compute_exact_posterior, compute_unequal_marginals
from exactbayes.result import Result
from exactbayes.runner import run

if TYPE_CHECKING:
    from exactbayes.sampling.samplers import Sampler


MAX_SIZE = 500_000_000  # beyond it, rounding swamps the binomial log density


@validate_arguments
def recapture(
    *,
    first: int | None = None,
    second: int | None = None,
    both: int | None = None,
    smallest: int | None = None,
    largest: int | None = None,
    **options: Unpack[Options],
) -> Result["Recapture"]:
    """Mark and recapture: how large is a population of which we saw only a part?

    Args:
        first: How many the first survey saw. With none, the worked example runs.
        second: How many the second saw.
        both: How many of those the first saw too.
        smallest: The lower end of the uniform prior on the size; by default, all that were seen.
        largest: Its upper end; by default, 10 times the usual estimate.
        **options: Those of every run; see `common/options.py`.

    Returns:
        The answer, its fit checks, and the verdict on the draws.

    Raises:
        InputError: The counts are missing or contradict each other.

    >>> round(recapture(exact_only=True).exact.marginal("size").mean, 2)
    138.75
    """
    source = "two surveys"
    if is_example(None, first, second, both):
        first, second, both, smallest, largest = 23, 19, 4, smallest or 50, largest or 500
        source = "the worked example, grizzly bears (Mowat and Strobeck 2000; Think Bayes)"
    if first is None or second is None or both is None:
        raise InputError(
            f"give all of {format_option('first')}, {format_option('second')} and "
            f"{format_option('both')}"
        )
    if (
        any(n % 1 or n < 0 for n in (first, second, both, smallest or 0, largest or 0))
        or both > min(first, second)
        or not first + second
    ):
        raise InputError(
            "the counts are whole numbers, not all 0, and no more can be in both surveys "
            "than in either"
        )
    smallest = max(smallest or 0, first + second - both)
    estimate = max((first + 1) * (second + 1) // (both + 1), smallest)
    if largest is None and 10 * estimate > MAX_SIZE:
        raise InputError(
            f"the size is about {estimate:,}, and the default range of 10 times that is over the "
            f"limit of {MAX_SIZE:,}; give {format_option('largest')}"
        )
    largest = 10 * estimate if largest is None else largest
    if not smallest < largest <= MAX_SIZE:
        raise InputError(f"the largest size must be above {smallest:,}, and at most {MAX_SIZE:,}")
    return run(
        Recapture(first * 1.0, second * 1.0, both * 1.0, smallest * 1.0, largest * 1.0, source),
        **options,
    )


@dataclass(frozen=True)
class Recapture(Problem):
    """Two surveys of a closed population."""

    first: float
    second: float
    both: float
    smallest: float
    largest: float

    source: str = ""
    name = "recapture"
    hazard = "a discrete, long-tailed ridge"
    initial_draw_count = 6_000
    observations = 3

    @property
    def numbers(self) -> dict[str, float]:
        """The counts and the prior's ends, by name."""
        return {name: value for name, value in vars(self).items() if isinstance(value, float)}

    @cached_property
    @override
    def exact(self) -> ExactPosterior:
        return compute_exact_posterior(**self.numbers)

    @cached_property
    def has_unequal_effort(self) -> bool:
        """McNemar's test, on those that were seen once."""
        statistic = (self.first - self.second) ** 2 / max(
            self.first + self.second - 2 * self.both, 1
        )
        return bool(special.chdtrc(1, statistic) < ADJUSTMENT_LEVEL)

    def compute_marginals(self, largest: float) -> Mapping[str, Marginal]:
        """Return those of the model that suits the data, with this end to the size's prior.

        Args:
            largest: Its upper end.
        """
        numbers = self.numbers | {"largest": largest}
        if self.has_unequal_effort:
            return compute_unequal_marginals(**numbers)
        return (
            self.exact if largest == self.largest else compute_exact_posterior(**numbers)
        ).marginals

    @cached_property
    def marginals(self) -> Mapping[str, Marginal]:
        """Those of the model that suits the data."""
        return self.compute_marginals(self.largest)

    @override
    def get_headline(self) -> Headline:
        model = "a model with a chance for each survey, since they saw unequal shares"
        return Headline(self.marginals, model if self.has_unequal_effort else None)

    @override
    def build_sampler(self) -> "Sampler":
        from exactbayes.problems.recapture.sampler import RidgeMetropolis

        return RidgeMetropolis(self.first + self.second)

    @override
    def model(self, pointwise: bool = False) -> Model:
        from exactbayes.compiler.data import build_with_shared_data
        from exactbayes.problems.recapture import model

        return build_with_shared_data(
            model.build_model, **{name: np.array(int(x)) for name, x in self.numbers.items()}
        )

    @override
    def story(self, prob: float) -> Story:
        size, *probabilities = (
            format_marginal(marginal, prob) for marginal in self.marginals.values()
        )
        p = (
            probabilities[0]
            if len(probabilities) == 1
            else f"{probabilities[0]} in the first and {probabilities[1]} in the second"
        )
        priors = [
            f"size ~ DiscreteUniform({self.smallest:.0f}, {self.largest:.0f})",
            "p ~ Beta(1, 1)",
        ]
        return Story(
            question="How many are there?",
            answer=f"There are about {size}. Each is seen in a survey with a chance of {p}.",
            facts={
                "Data": (
                    f"{self.source}: {self.first:,.0f} and {self.second:,.0f} seen, "
                    f"{self.both:,.0f} in both"
                ),
                "Priors": ", ".join(priors),
            },
            equations=[
                *priors,
                "first ~ Binomial(size, p)",
                "both ~ Binomial(first, p)",
                "second - both ~ Binomial(size - first, p)",
            ],
        )

    @override
    def fit_checks(self) -> list[FitCheck]:
        wider = {"twice the largest size": self.compute_marginals(2 * self.largest)["size"]}
        finding = f"The surveys saw {self.first:,.0f} and {self.second:,.0f}."
        return [
            FitCheck.from_adjustment("equal effort", not self.has_unequal_effort, finding),
            FitCheck.from_skipped_test(
                "equal catchability",
                "Two surveys cannot show whether some are easier to see. If so, there are more.",
            ),
            check_prior_sensitivity("the size", self.marginals["size"], wider),
        ]

    @override
    def plots(self, prob: float) -> dict[str, Plot]:
        from exactbayes.families.figures import plot_marginals

        size = {"size": self.marginals["size"]}
        caption = "Few recaptures leave a long tail: there may be many that are seldom seen."
        return {"size": Plot.from_function(caption, plot_marginals, size, "size of the population")}
