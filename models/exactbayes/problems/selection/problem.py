"""Which predictors matter?"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Unpack, override

import numpy as np

from exactbayes.common.arguments import validate_arguments
from exactbayes.common.arrays import Array, normalise_log_weights, parse_array
from exactbayes.common.errors import require_positive
from exactbayes.common.formatting import format_probability
from exactbayes.common.options import Column, Columns, Data, RowOptions, split_frequency
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.families.design import Design
from exactbayes.families.design_reader import read_design
from exactbayes.families.linear_checks import LinearDiagnostics
from exactbayes.inputs.columns import is_example
from exactbayes.problem import FitCheck, Headline, Model, Plot, Problem, Ranking, Story
from exactbayes.problems.selection.exact import compute_exact_posterior, enumerate_models
from exactbayes.result import Result
from exactbayes.runner import run

if TYPE_CHECKING:
    import pandas as pd


CEMENT = parse_array("""
7 1 11 11 7 11 3 1 2 21 1 11 10
26 29 56 31 52 55 71 31 54 47 40 66 68
6 15 8 8 6 9 17 22 18 4 23 9 8
60 52 20 47 33 22 6 44 22 26 34 12 12
78.5 74.3 104.3 87.6 95.9 109.2 102.7 72.5 93.1 115.9 83.8 113.3 109.4
""").reshape(5, -1)
EXAMPLE = Design(
    ["intercept", "x1", "x2", "x3", "x4"],
    np.column_stack([np.ones(13), *CEMENT[:4]]),
    CEMENT[4],
    "y",
    "the worked example, Hald's cement (Woods et al. 1932)",
)
MAX_PREDICTORS = 15


@validate_arguments
def selection(
    data: Data = None,
    *,
    response: Column = None,
    predictor: Columns = None,
    g: float | None = None,
    prior: float = 0.5,
    **options: Unpack[RowOptions],
) -> Result["Selection"]:
    """A sum over regressions: which predictors matter?

    Args:
        data: A table. With none, the worked example runs.
        response: The column to predict.
        predictor: A number, factor or date that may predict it. Repeat it; by default, all others.
        g: The g of Zellner's prior; by default, the number of rows.
        prior: The prior chance that each predictor is in, 0.5 by default.
        **options: Those of every run; see `common/options.py`.

    Returns:
        The answer, its fit checks, and the verdict on the draws.

    >>> round(selection(exact_only=True).exact.marginal("include[x1]").mean, 4)
    0.8998
    """
    require_positive(g=g, prior=prior, one_less_the_prior=1 - prior)
    frequency, run_options = split_frequency(options)
    design = (
        EXAMPLE
        if is_example(data, response, predictor, frequency)
        else read_design(
            data, response, predictor, frequency, run_options.get("decimal"), MAX_PREDICTORS
        )
    )
    return run(Selection(design, float(g or design.row_count), float(prior)), **run_options)


@dataclass(frozen=True)
class Selection(Problem):
    """A linear regression whose predictors are uncertain."""

    design: Design
    g: float
    prior: float
    name = "selection"
    hazard = "jumps between models"
    ranking = Ranking("Models, ranked by posterior probability", ["model", "probability"])
    initial_draw_count = 9_000

    @cached_property
    def diagnostics(self) -> LinearDiagnostics:
        """Of the design in which each curved predictor has its square too."""
        diagnostics = LinearDiagnostics(self.design)
        while diagnostics.curved_predictors:
            name = diagnostics.curved_predictors[0]
            square = diagnostics.squared_predictors[name]
            diagnostics = LinearDiagnostics(
                diagnostics.design.add_column(name, f"{name}^2", square)
            )
        return diagnostics

    @property
    def curved_predictors(self) -> list[str]:
        """Those that get a squared term."""
        extended = self.diagnostics.design.predictors
        return [name for name, ks in self.design.predictors.items() if ks != extended[name]]

    @cached_property
    def models(self) -> tuple[Array, Array]:
        """Each choice of predictors, and its log weight."""
        return enumerate_models(self.diagnostics.independent_design, self.g, self.prior)

    @cached_property
    @override
    def exact(self) -> ExactPosterior:
        return compute_exact_posterior(list(self.design.predictors), *self.models)

    @property
    @override
    def observations(self) -> int:
        return self.design.row_count

    @override
    def model(self, pointwise: bool = False) -> Model:
        from exactbayes.compiler.data import build_with_shared_data
        from exactbayes.problems.selection import model

        design = self.diagnostics.independent_design
        centred = design.factor[1:, 1:] / np.linalg.norm(design.factor[1:, 1:], axis=0)
        matrix = centred.T @ centred
        data = {
            "column_terms": design.column_terms,
            "correlations": matrix[:-1, :-1],
            "with_response": matrix[-1, :-1],
            "rows": float(design.row_count),
        }
        return build_with_shared_data(
            model.build_model, names=list(design.predictors), **data, g=self.g, prior=self.prior
        )

    @override
    def get_headline(self) -> Headline:
        return Headline(self.exact.marginals)

    @override
    def table(self, prob: float) -> "pd.DataFrame":
        import pandas as pd

        choices, log_weights = self.models
        names = [
            " + ".join(np.compress(row, list(self.design.predictors))) or "no predictor"
            for row in choices
        ]
        table = pd.DataFrame({"model": names, "probability": normalise_log_weights(log_weights)[0]})
        return table.sort_values("probability", ascending=False, kind="stable", ignore_index=True)

    @property
    def inclusion_probabilities(self) -> dict[str, float]:
        """By predictor."""
        return dict(
            zip(
                list(self.design.predictors),
                (m.mean for m in self.exact.marginals.values()),
                strict=True,
            )
        )

    @override
    def story(self, prob: float) -> Story:
        best = self.table(prob).iloc[0]
        ranked = sorted(self.inclusion_probabilities.items(), key=lambda item: -item[1])
        priors = [
            f"include[k] ~ Bernoulli({self.prior:g})",
            f"beta ~ Normal(0, {self.g:g} * sigma^2 * inverse(X'X))",
            "intercept, log(sigma) ~ Flat",
        ]
        allowances = "".join(
            f" The response has curvature in {name}, so its square enters and leaves with it."
            for name in self.curved_predictors
        )
        if self.diagnostics.autoregression:
            allowances += f" All figures come from {self.diagnostics.autoregression_name}."
        return Story(
            question=f"Which predictors matter for {self.design.response}?",
            answer=(
                "The chance of being in the model is "
                f"{', '.join(f'{format_probability(p)} for {name}' for name, p in ranked)}. The "
                "best model, "
                f"{best['model']}, has a chance of "
                f"{format_probability(best['probability'])}.{allowances}"
            ),
            facts={
                "Data": self.design.source,
                "Priors": f"{priors[0]}, and Zellner's prior with g = {self.g:g}",
            },
            equations=[*priors, "y[i] ~ Normal(intercept + x[i] * (include * beta), sigma)"],
            notes=self.design.notes,
        )

    @override
    def fit_checks(self) -> list[FitCheck]:
        choices, log_weights = enumerate_models(
            self.diagnostics.independent_design, 4 * self.g, self.prior
        )
        shift = np.abs(
            normalise_log_weights(log_weights)[0] @ choices
            - list(self.inclusion_probabilities.values())
        ).max()
        diagnostics, curvature = self.diagnostics, self.diagnostics.check_curvature()
        if self.curved_predictors and curvature.passed:
            finding = f"The response has curvature in {', '.join(self.curved_predictors)}."
            curvature = FitCheck.from_adjustment("curvature", False, finding)
        return [
            diagnostics.check_outliers(False, "Outliers or unequal scatter sway the choice."),
            curvature,
            diagnostics.check_serial_dependence(),
            FitCheck.from_test(
                "prior sensitivity",
                shift < 0.25,
                f"With g four times as large, the chances move by up to {shift:.2f}.",
                "The answer depends on the prior.",
            ),
        ]

    @override
    def plots(self, prob: float) -> dict[str, Plot]:
        from exactbayes.families.figures import plot_bars

        caption = "Predictors that can stand in for each other share their chance."
        return {
            "inclusion": Plot.from_function(
                caption, plot_bars, self.inclusion_probabilities, "chance of being in"
            )
        }
