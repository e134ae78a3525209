"""Linear regression, with any number of predictors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Unpack, override

import numpy as np

from exactbayes.common.arguments import validate_arguments
from exactbayes.common.arrays import parse_array
from exactbayes.common.errors import require_positive
from exactbayes.common.options import Column, Columns, Data, RowOptions, split_frequency
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.families.checks import format_marginal
from exactbayes.families.design import Design
from exactbayes.families.design_reader import read_design
from exactbayes.families.linear import LinearPrior
from exactbayes.families.linear_alternatives import (
    ROBUST_DEGREES_OF_FREEDOM,
    fit_student_t_errors,
    fit_unequal_variances,
)
from exactbayes.families.linear_checks import LinearDiagnostics
from exactbayes.inputs.columns import is_example
from exactbayes.problem import FitCheck, Headline, Model, Plot, Problem, Story
from exactbayes.problems.regression.exact import compute_exact_posterior
from exactbayes.result import Result
from exactbayes.runner import run

TEMPERATURES = """
8.3 10.9 9.4 8.1 8.1 7.7 8.6 9.1 11 10.1 7.6 8.8 8.3 7.2 9.3 8.8 7.6 10.5 11 8.9 11.3 10 10.1
6.4 8.2 8.4 9.5 9.9 10.6 7.6 7.7 8.1 8.4 9.7 9.5 7.3 10.3 9.6 10.3 9.8 9 9.1 9.5 8.7 9.9 10.5
9.4 9 9 9.7 11.4 10.7 10.1 10.8 10.4 10.3 8.8 9.8 8.8 10.8 8.6 11.1
"""
EXAMPLE = Design(
    ["intercept", "year"],
    np.column_stack([np.ones(62), np.arange(1952, 2014)]),
    parse_array(TEMPERATURES),
    "temperature",
    "the worked example, summer temperatures at Kilpisj\u00e4rvi in 1952-2013 (through "
    "posteriordb)",
    time_order=np.arange(62),
)
MAX_PREDICTORS = 300
MAX_DESCRIBED = 6


@validate_arguments
def regression(
    data: Data = None,
    *,
    response: Column = None,
    predictor: Columns = None,
    slope_sd: float | None = None,
    **options: Unpack[RowOptions],
) -> Result["Regression"]:
    """Linear regression: how does the response change with each predictor?

    Args:
        data: A table. With none, the worked example runs.
        response: The column to predict.
        predictor: A number, factor or date to predict it from. Repeat it; by default, all others.
        slope_sd: The sd of the normal prior on each slope.
        **options: Those of every run; see `common/options.py`.

    Returns:
        The answer, its fit checks, and the verdict on the draws.

    >>> round(float(regression(exact_only=True).exact.marginal("beta[year]").mean), 5)
    0.0205
    """
    require_positive(slope_sd=slope_sd)
    frequency, run_options = split_frequency(options)
    design = (
        EXAMPLE
        if is_example(data, response, predictor, frequency)
        else read_design(
            data, response, predictor, frequency, run_options.get("decimal"), MAX_PREDICTORS
        )
    )
    prior = LinearPrior.from_design(design, slope_sd) if slope_sd or design is not EXAMPLE else None
    return run(Regression(design, prior), **run_options)


@dataclass(frozen=True)
class Regression(Problem):
    """A linear regression with normal errors."""

    design: Design
    prior: LinearPrior | None
    name = "regression"
    hazard = "the ridge of an uncentred predictor"
    initial_draw_count = 4_000

    @cached_property
    @override
    def exact(self) -> ExactPosterior:
        return compute_exact_posterior(self.design, self.prior)

    @property
    @override
    def observations(self) -> int:
        return self.design.row_count

    @override
    def model(self, pointwise: bool = False) -> Model:
        from exactbayes.compiler.data import build_with_shared_data
        from exactbayes.problems.regression import fast, model

        d, p = self.design, self.prior
        shared = {
            "names": d.names,
            "means": p and p.means,
            "sds": p and p.sds,
            "sigma_median": p and p.sigma,
        }
        if pointwise:
            rows = d.expand()
            return build_with_shared_data(model.build_model, x=rows.x, y=rows.y, **shared)
        axes = {
            "root": d.cholesky_factor,
            "inverse": np.linalg.inv(d.cholesky_factor),
            "projection": d.cholesky_factor @ d.estimate,
        }
        return build_with_shared_data(
            fast.build_model, **axes, squares=d.squares, rows=float(d.row_count), **shared
        )

    @cached_property
    def diagnostics(self) -> LinearDiagnostics:
        """The tests of the errors and of linearity."""
        return LinearDiagnostics(self.design)

    @cached_property
    def _headline(self) -> Headline:
        diagnostics, model = self.diagnostics, None
        if diagnostics.autoregression:
            coefficients, model = (
                diagnostics.autoregression.coefficients,
                diagnostics.autoregression_name,
            )
        elif diagnostics.has_unequal_variances:
            coefficients = fit_unequal_variances(self.design)
            model = "least squares with HC3 errors, since the scatter is not the same in all rows"
        elif diagnostics.has_outliers:
            coefficients = fit_student_t_errors(self.design)
            model = (
                f"a model with Student-t({ROBUST_DEGREES_OF_FREEDOM:g}) errors, since there are "
                "outliers"
            )
        else:
            return Headline(self.exact.marginals)
        return Headline(dict(zip(self.exact.marginals, coefficients, strict=False)), model)

    @override
    def get_headline(self) -> Headline:
        return self._headline

    @override
    def story(self, prob: float) -> Story:
        design, marginals = self.design, self._headline.marginals
        slopes = zip(
            design.names[1 : 1 + MAX_DESCRIBED], list(marginals.values())[1:], strict=False
        )
        effects = [
            f"{format_marginal(slope, prob)} {design.effects.get(name, f'for each unit of {name}')}"
            for name, slope in slopes
        ]
        held = ", with the other predictors held fixed" if len(design.predictors) > 1 else ""
        answer = f"It changes by {'; by '.join(effects)}{held}."
        if (omitted := len(design.names) - 1 - MAX_DESCRIBED) > 0:
            answer += f" The JSON has {omitted:,} more."
        if sigma := marginals.get("sigma"):
            answer += f" The scatter about the fit is sigma = {format_marginal(sigma, prob)}."
        priors = ["beta, log(sigma) ~ Flat"]
        if self.prior:
            priors = [
                "beta[k] ~ Normal(m[k], s[k])",
                f"sigma ~ LogNormal(log({self.prior.sigma:.4g}), 5)",
            ]
        return Story(
            question=f"How does {design.response} change with each predictor?",
            answer=answer,
            facts={
                "Data": design.source,
                "Priors": (
                    f"normal, with sds {', '.join(f'{s:.3g}' for s in self.prior.sds[:8])}; "
                    f"{priors[1]}"
                )
                if self.prior
                else priors[0],
            },
            equations=[*priors, "y[i] ~ Normal(x[i] * beta, sigma)"],
            notes=design.notes,
        )

    @override
    def fit_checks(self) -> list[FitCheck]:
        diagnostics = self.diagnostics
        # Unequal scatter makes the largest residuals look like outliers.
        is_robust = not diagnostics.autoregression
        is_equal = not diagnostics.has_unequal_variances
        scatter = (
            f"The squared residuals {'do not follow' if is_equal else 'follow'} the predictors."
        )
        return [
            diagnostics.check_outliers(is_robust, "Outliers sway the slopes."),
            diagnostics.check_curvature(),
            FitCheck.from_adjustment("unequal scatter", is_equal, scatter),
            diagnostics.check_serial_dependence(),
        ]

    @override
    def plots(self, prob: float) -> dict[str, Plot]:
        from exactbayes.families.figures import compute_band, plot_curve

        design, first, means = self.design, self.design.x[:, 1], self.design.column_means
        beta = np.array([self.exact.points[label] for label in self.exact.free[:-1]])
        x = np.linspace(first.min(), first.max(), 60)
        band = compute_band(means @ beta + np.outer(x - means[1], beta[1]), prob)
        seen = first, design.y - (design.x - means)[:, 2:] @ design.estimate[2:]
        labels = design.names[1], design.response
        caption = "The line is surest at the predictor's mean. Any others are held at their means."
        caption += " The band is the sampled model's." if self._headline.model else ""
        return {"line": Plot.from_function(caption, plot_curve, seen, x, band, labels, prob)}
