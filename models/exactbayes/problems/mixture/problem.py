"""Two normal components."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Unpack, override

import numpy as np

from exactbayes.common.arguments import validate_arguments
from exactbayes.common.arrays import Array, parse_array
from exactbayes.common.errors import InputError, require_positive
from exactbayes.common.formatting import format_option, format_probability
from exactbayes.common.options import Column, Data, Pair, RowOptions, split_frequency
from exactbayes.exact.distributions import Normal
from exactbayes.exact.marginals import Marginal
from exactbayes.exact.mixture import Mixture
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.families.checks import check_distribution, format_marginal
from exactbayes.inputs.columns import Role, is_example, read_columns
from exactbayes.numerics.sample import Sample, expand_rows
from exactbayes.problem import DataSource, FitCheck, Headline, Model, Plot, Problem, Source, Story
from exactbayes.problems.mixture.exact import compute_exact_posterior
from exactbayes.problems.mixture.rivals import (
    ModelName,
    NormalsFit,
    approximate_unequal_sds,
    choose_model,
)
from exactbayes.result import Result
from exactbayes.runner import run

if TYPE_CHECKING:
    from exactbayes.sampling.nuts import Nuts


WAITING = parse_array("""
79 54 74 62 85 55 88 85 51 85 54 84 78 47 83 52 62 84 52 79 51 47 78 69 74 83 55 76 78 79 73 77
66 80 74 52 48 80 59 90 80 58 84 58 73 83 64 53 82 59 75 90 54 80 54 83 71 64 77 81 59 84 48 82
60 92 78 78 65 73 82 56 79 71 62 76 60 78 76 83 75 82 70 65 73 88 76 80 48 86 60 90 50 78 63 72
84 75 51 82 62 88 49 83 81 47 84 52 86 81 75 59 89 79 59 81 50 85 59 87 53 69 77 56 88 81 45 82
55 90 45 83 56 89 46 82 51 86 53 79 81 60 82 77 76 59 80 49 96 53 77 77 65 81 71 70 81 93 53 89
45 86 58 78 66 76 63 88 52 93 49 57 77 68 81 81 73 50 85 74 55 77 83 83 51 78 84 46 83 55 81 57
76 84 77 81 87 77 51 78 60 82 91 53 78 46 77 84 49 83 71 80 49 75 64 76 53 94 55 76 50 82 54 75
78 79 78 78 70 79 70 54 86 50 90 54 54 77 79 64 75 47 86 63 85 82 57 82 67 74 54 83 73 73 88 80
71 83 56 79 78 84 58 83 43 60 75 81 46 90 46 74
""")
SOURCE = Source("the worked example, Old Faithful's waits (Azzalini and Bowman 1990, as in R)")
MAX_DISTINCT = 2_000
MODEL_NAMES = {
    "two": "two normals with one sd",
    "unequal": "two normals with their own sds",
    "three": "three normals",
    "skewed": "one skewed distribution",
}
MISFITS = {
    "unequal": "The two components differ in their sds.",
    "three": "Two components do not fit: there are at least three.",
    "skewed": "One skewed distribution fits as well as two components.",
}


@validate_arguments
def mixture(
    data: Data = None,
    *,
    value: Column = None,
    unordered: bool = False,
    prior: Pair = None,
    **options: Unpack[RowOptions],
) -> Result["TwoNormals"]:
    """A mixture of two normals: where are the two kinds, and how common is each?

    Args:
        data: A table or a list of values. With none, the worked example runs.
        value: The column of values.
        unordered: Do not order the means, so that the labels can switch.
        prior: The mean and sd of the normal prior on each mean; the sd is also sigma's scale.
        **options: Those of every run; see `common/options.py`.

    Returns:
        The answer, its fit checks, and the verdict on the draws.

    Raises:
        InputError: The values are too few or too many.

    >>> round(mixture(exact_only=True).exact.marginal("weight").mean, 4)
    0.3616
    """
    require_positive(prior_sd=prior[1] if prior else None)
    frequency, run_options = split_frequency(options)
    if is_example(data, value, frequency):
        means = Normal(*map(float, prior or (70, 20)))
        return run(
            TwoNormals(WAITING, None, means, not unordered, "minutes", SOURCE), **run_options
        )
    role = Role("value", value, ["value", "values", "x", "y"])
    rows = read_columns(data, run_options.get("decimal"), role, Role.for_frequencies(frequency))
    values = rows.read_numbers("value")
    if not 5 <= (distinct := len(np.unique(values))) <= MAX_DISTINCT:
        raise InputError(
            f"this takes 5 to {MAX_DISTINCT:,} different values, not {distinct:,}; round them if "
            "they are too many"
        )
    sample = Sample.from_rows(values, rows.frequencies)
    means = Normal(*map(float, prior or (sample.mean, 2 * sample.sd)))
    return run(
        TwoNormals(values, rows.frequencies, means, not unordered, rows.get_column("value"), rows),
        **run_options,
    )


@dataclass(frozen=True)
class TwoNormals(Problem):
    """Values from two normals with one sd."""

    values: Array
    frequencies: Array | None
    prior: Normal
    ordered: bool
    label: str
    data: DataSource
    name = "mixture"
    hazard = "label switching"
    initial_draw_count = 4_500

    @cached_property
    def sample(self) -> Sample:
        """The distinct values and their frequencies."""
        return Sample.from_rows(self.values, self.frequencies)

    @cached_property
    @override
    def exact(self) -> ExactPosterior:
        return compute_exact_posterior(
            self.sample.values, self.sample.frequencies, self.prior, self.ordered
        )

    @cached_property
    def best_model(self) -> tuple[ModelName, NormalsFit]:
        """By penalised likelihood, with the best fit of two normals."""
        return choose_model(self.sample)

    @cached_property
    def unequal_marginals(self) -> dict[str, Marginal]:
        """Those of two normals with their own sds, if that is the best model."""
        name, fit = self.best_model
        return approximate_unequal_sds(self.sample, fit) if name == "unequal" else {}

    @override
    def get_headline(self) -> Headline:
        if self.unequal_marginals and self.ordered:
            return Headline(
                self.unequal_marginals, "two normals with their own sds, by Laplace's approximation"
            )
        return Headline(self.exact.marginals)

    @property
    @override
    def observations(self) -> int:
        return self.sample.size

    @property
    @override
    def recommendation(self) -> str | None:
        if self.ordered:
            return (
                "Where the components overlap, or one is rare, NUTS is slow to cross between "
                "their readings."
            )
        return (
            "Each chain keeps to one of two mirrored modes; try without "
            f"{format_option('unordered')}."
        )

    @override
    def build_nuts(self) -> "Nuts":
        return replace(super().build_nuts(), search=True, target_accept=0.9)

    @override
    def model(self, pointwise: bool = False) -> Model:
        from exactbayes.compiler.data import build_with_shared_data
        from exactbayes.problems.mixture import fast, model

        sample = self.sample
        start = sample.mean + np.array([-1, 1]) * sample.sd
        shared = {
            "mu_mean": self.prior.mean,
            "scale": self.prior.sd,
            "start": start,
            "ordered": self.ordered,
        }
        if pointwise:
            return build_with_shared_data(
                model.build_model, values=expand_rows(self.values, self.frequencies), **shared
            )
        return build_with_shared_data(
            fast.build_model, values=sample.values, repeats=sample.frequencies, **shared
        )

    @override
    def story(self, prob: float) -> Story:
        weight, low, high, *sds = (
            format_marginal(m, prob) for m in self.get_headline().marginals.values()
        )
        spread = (
            f"each with an sd of {sds[0]}" if len(sds) == 1 else f"with sds of {' and '.join(sds)}"
        )
        priors = [
            "weight ~ Beta(1, 1)",
            f"mu[k] ~ Normal({self.prior.mean:.6g}, {self.prior.sd:.4g})",
            f"sigma ~ HalfNormal({self.prior.sd:.4g})",
        ]
        answer = f"A share of {weight} lie around {low}, and the rest around {high}, {spread}."
        if not self.ordered:
            answer = "With no order the labels can switch, so each mean has two modes."
        both = "weight * Normal(mu[0], sigma) + (1 - weight) * Normal(mu[1], sigma)"
        return Story.from_data(
            question="Where are the two kinds of value, and how common is each?",
            answer=answer,
            data=self.data,
            priors=[*priors, "mu[0] < mu[1]"] if self.ordered else priors,
            model=[f"value[i] ~ {both}"],
        )

    @cached_property
    def fitted(self) -> Mixture:
        """The distribution of a value under the answer's model."""
        if self.unequal_marginals:
            return self.best_model[1].distribution
        weight, low, high, sigma = (self.exact.points[name] for name in self.exact.free)
        means = np.median(np.sort([low, high], axis=0), axis=1)
        share = np.median(np.where(low < high, weight, 1 - weight))
        return Mixture(np.array([share, 1 - share]), Normal(means, np.full(2, np.median(sigma))))

    @override
    def fit_checks(self) -> list[FitCheck]:
        values, at, best = self.sample.values, self.exact.points, self.best_model[0]
        half = np.diff(values).min() / 2  # rounded values stand for a step
        below, upto = (self.fitted.compute_summed_cdf(values + step) for step in (-half, half))
        separation_probability = float(np.mean(np.abs(at["mu[1]"] - at["mu[0]"]) > 2 * at["sigma"]))
        finding = f"By penalised likelihood, the best model is {MODEL_NAMES[best]}."
        return [
            FitCheck.from_adjustment("rival models", best == "two", finding)
            if best == "two" or self.unequal_marginals
            else FitCheck.from_misfit_test("rival models", False, finding, MISFITS[best]),
            check_distribution(
                "shape",
                below,
                upto,
                self.sample.frequencies,
                "Two normals do not describe these values.",
            ),
            FitCheck.from_misfit_test(
                "two kinds",
                separation_probability > 0.9 or bool(self.unequal_marginals),
                "With one sd, the chance that the means are over 2 sd apart is "
                f"{format_probability(separation_probability)}.",
                "The data do not clearly hold two kinds.",
            ),
        ]

    @override
    def plots(self, prob: float) -> dict[str, Plot]:
        from exactbayes.families.figures import plot_histogram

        fitted = self.fitted

        def build_component_density(k: int) -> Callable[[Array], Array]:
            return lambda x: fitted.weights[k] * fitted.components.take(k).density(x)

        curves = {
            "both": fitted.density,
            "lower": build_component_density(0),
            "upper": build_component_density(1),
        }
        caption = "The two fitted components, and their sum."
        return {
            "components": Plot.from_function(
                caption, plot_histogram, self.sample.thin(), curves, self.label
            )
        }
