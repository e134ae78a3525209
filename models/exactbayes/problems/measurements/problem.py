"""A normal mean and spread."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Unpack, override

import numpy as np
from scipy import special

from exactbayes.common.arguments import validate_arguments
from exactbayes.common.arrays import Array, parse_array
from exactbayes.common.errors import InputError, require_positive
from exactbayes.common.formatting import format_option
from exactbayes.common.options import Column, Data, Pair, RowOptions, split_frequency
from exactbayes.exact.distributions import Family, Normal, StudentT
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.families.checks import check_outliers, format_marginal
from exactbayes.families.design import Design
from exactbayes.families.design_reader import read_values
from exactbayes.families.linear import LinearPrior
from exactbayes.families.linear_alternatives import ROBUST_DEGREES_OF_FREEDOM
from exactbayes.families.linear_checks import LinearDiagnostics
from exactbayes.families.skew import compute_normal_log_likelihood, compute_skewed_log_likelihood
from exactbayes.inputs.columns import is_example
from exactbayes.numerics.condense import condense_values
from exactbayes.numerics.sample import Sample
from exactbayes.problem import FitCheck, Headline, Model, Plot, Problem, Story
from exactbayes.problems.measurements.exact import compute_exact_posterior
from exactbayes.result import Result
from exactbayes.runner import run

NEWCOMB = parse_array("""
28 -44 29 30 24 28 37 32 36 27 26 28 29 26 27 22 23 20 25 25 36 23 31 32 24 27 33 16 24 29 36 21
28 26 27 27 32 25 28 24 40 21 31 32 28 26 30 27 26 24 32 29 34 -2 25 19 36 29 30 22 28 33 39 25
16 23
""")
SOURCE = "the worked example, Newcomb's passage times of light (1882, through Stigler 1977)"
SKEW_THRESHOLD = 3.0  # a log likelihood ratio, which normal values pass in under 3% of samples
ROWS_PER_SQUARED_SKEWNESS = 25  # that the interval of a mean needs (Cochran 1977)
MAX_TIED_FRACTION = 0.3  # with more equal values, Student's t describes the ties and not the mean


@validate_arguments
def measurements(
    data: Data = None,
    *,
    value: Column = None,
    nu: float | None = None,
    mu_prior: Pair = None,
    sigma_median: float | None = None,
    **options: Unpack[RowOptions],
) -> Result["Measurements"]:
    """A normal mean and spread: what is the true value, and how noisy are the measurements?

    Args:
        data: A table or a list of measurements. With none, the worked example runs.
        value: The column of measurements.
        nu: Use Student's t with these degrees of freedom, which outliers sway less.
        mu_prior: The mean and sd of the normal prior on mu.
        sigma_median: The median of the wide log-normal prior on sigma.
        **options: Those of every run; see `common/options.py`.

    Returns:
        The answer, its fit checks, and the verdict on the draws.

    Raises:
        InputError: The values or the options cannot be used.

    >>> round(float(measurements(exact_only=True).exact.marginal("mu").mean), 3)
    26.212
    """
    require_positive(nu=nu, sigma_median=sigma_median, mu_sd=mu_prior[1] if mu_prior else None)
    frequency, run_options = split_frequency(options)
    if is_example(data, value, frequency):
        design = Design(["mu"], np.ones((len(NEWCOMB), 1)), NEWCOMB, "value", SOURCE)
    else:
        design = read_values(data, value, frequency, run_options.get("decimal")).validate_rank()
    y, prior = design.y, None
    tied_count = Sample.from_rows(y, design.frequencies).frequencies.max() if nu else 0
    if nu and tied_count > max(1, design.row_count * nu / (nu + 1) - 1):
        raise InputError(
            "so many values are equal that Student's t would shrink sigma to 0; raise nu, or "
            "leave it out"
        )
    if y is not NEWCOMB or mu_prior or sigma_median:
        weak = LinearPrior.from_design(design)
        means, sds = np.array(mu_prior, float)[:, None] if mu_prior else (weak.means, weak.sds)
        prior = LinearPrior(means, sds, float(sigma_median or weak.sigma))
    return run(Measurements(design, prior, nu and float(nu)), **run_options)


@dataclass(frozen=True)
class Measurements(Problem):
    """Repeated measurements of one quantity."""

    design: Design
    prior: LinearPrior | None
    nu: float | None
    name = "measurements"
    hazard = "the transform of a scale, and outliers"
    initial_draw_count = 4_500

    @cached_property
    def condensed(self) -> tuple[Array, Array]:
        """Nodes and weights that give the same likelihood as the values."""
        design = self.design
        if self.nu is None:  # two values with the same mean and variance
            values = design.response_mean + np.array([-1, 1]) * design.response_sd
            return values, np.full(2, design.row_count / 2)
        quartiles = self.sample.compute_quantiles(np.linspace(0, 1, 5))
        quarter = np.diff(quartiles).min() or design.response_sd * 1e-3
        edges = quartiles[2] + quarter * min(self.nu, 1) * np.sinh(np.arange(-40, 40, 0.35))
        return condense_values(self.sample.values, edges, self.sample.frequencies)

    @cached_property
    def sample(self) -> Sample:
        """The distinct values and their frequencies."""
        return Sample.from_rows(self.design.y, self.design.frequencies)

    @cached_property
    @override
    def exact(self) -> ExactPosterior:
        return compute_exact_posterior(self.design, self.prior, self.nu, self.condensed)

    @property
    @override
    def observations(self) -> int:
        return self.design.row_count

    @override
    def model(self, pointwise: bool = False) -> Model:
        from exactbayes.compiler.data import build_with_shared_data
        from exactbayes.problems.measurements import fast, model

        p = self.prior
        shared = {
            "nu": self.nu,
            "mu_mean": p and p.means[0],
            "mu_sd": p and p.sds[0],
            "sigma_median": p and p.sigma,
        }
        if pointwise:
            return build_with_shared_data(
                model.build_model, values=self.design.expand().y, **shared
            )
        return build_with_shared_data(
            fast.build_model, values=self.condensed[0], repeats=self.condensed[1], **shared
        )

    @cached_property
    def diagnostics(self) -> LinearDiagnostics:
        """The tests of the errors."""
        return LinearDiagnostics(self.design)

    @cached_property
    def robust(self) -> "Measurements | None":
        """The same with Student's t, if there are outliers that no skew or ties explain."""
        sample, diagnostics = self.sample, self.diagnostics
        if self.nu or diagnostics.autoregression or not diagnostics.has_outliers:
            return None
        if sample.frequencies.max() > max(1, MAX_TIED_FRACTION * sample.size):
            return None
        robust = replace(self, nu=ROBUST_DEGREES_OF_FREEDOM)
        log_likelihood = sample.frequencies @ robust.fitted.log_density(sample.values)
        return robust if log_likelihood > compute_skewed_log_likelihood(sample) else None

    @override
    def get_headline(self) -> Headline:
        if autoregression := self.diagnostics.autoregression:
            return Headline(
                {"mu": autoregression.coefficients[0]}, self.diagnostics.autoregression_name
            )
        if self.robust and self.prior:  # the worked example keeps its published answer
            model = f"Student's t with nu = {ROBUST_DEGREES_OF_FREEDOM:g}, since there are outliers"
            return Headline(self.robust.exact.marginals, model)
        return Headline(self.exact.marginals)

    @override
    def story(self, prob: float) -> Story:
        marginals = self.get_headline().marginals
        answer = f"The true value is mu = {format_marginal(marginals['mu'], prob)}."
        if sigma := marginals.get("sigma"):
            answer += (
                f" The measurements scatter with a scale of sigma = {format_marginal(sigma, prob)}."
            )
        priors = ["mu, log(sigma) ~ Flat"]
        likelihood = f"StudentT({self.nu:g}, mu, sigma)" if self.nu else "Normal(mu, sigma)"
        if p := self.prior:
            priors = [
                f"mu ~ Normal({p.means[0]:.6g}, {p.sds[0]:.4g})",
                f"sigma ~ LogNormal(log({p.sigma:.4g}), 5)",
            ]
        return Story.from_data(
            question="What is the true value, and how much do the measurements scatter?",
            answer=answer,
            data=self.design,
            priors=priors,
            model=[f"value[i] ~ {likelihood}"],
        )

    @property
    def fitted(self) -> Family:
        """The distribution of a value at the posterior medians."""
        mu, sigma = (float(marginal.quantile(0.5)) for marginal in self.exact.marginals.values())
        return StudentT(self.nu, mu, sigma) if self.nu else Normal(mu, sigma)

    @override
    def fit_checks(self) -> list[FitCheck]:
        serial = self.diagnostics.check_serial_dependence()
        if self.nu:
            scores = special.ndtri(
                self.fitted.cdf(self.sample.values[[0, -1]]).clip(1e-16, 1 - 1e-16)
            )
            cause = "Some values are extreme even for Student's t."
            return [check_outliers(scores, "value", cause, self.sample.size), serial]
        if self.robust:
            check = self.diagnostics.check_outliers(bool(self.prior), "")
            caveat = (
                "" if self.prior else f"Outliers sway this answer; try {format_option('nu', 4)}."
            )
            finding = f"{check.finding.strip()} {caveat}".strip()
            return [replace(check, finding=finding, caveat=caveat, is_misfit=False), serial]
        if not (skew := self._check_skew()).passed:
            return [skew, serial]
        return [self.diagnostics.check_outliers(False, "Outliers sway the mean."), skew, serial]

    def _check_skew(self) -> FitCheck:
        """With enough rows the mean's interval holds, whatever the shape."""
        design = self.diagnostics.independent_design
        sample = Sample.from_rows(design.residuals, design.frequencies)
        if sample.size < 8 or len(sample.values) < 2:
            return FitCheck.from_skipped_test("skew", "There are too few values to tell.")
        gain = compute_skewed_log_likelihood(sample) - compute_normal_log_likelihood(sample)
        skewness = (
            sample.frequencies @ ((sample.values - sample.mean) / sample.sd) ** 3 / sample.size
        )
        finding = f"The skewness of the values is {skewness:.1f}."
        if gain > SKEW_THRESHOLD and sample.size > ROWS_PER_SQUARED_SKEWNESS * skewness**2:
            return FitCheck("skew", False, f"{finding} The interval of the mean still holds.")
        cause = "The values are skewed, and too few for the interval of their mean to hold."
        return FitCheck.from_misfit_test("skew", gain <= SKEW_THRESHOLD, finding, cause)

    @override
    def plots(self, prob: float) -> dict[str, Plot]:
        from exactbayes.families.figures import plot_histogram

        values, curves = self.sample.thin(), {"fitted": self.fitted.density}
        caption = "A few outliers are enough to widen a normal curve; Student's t resists them."
        return {
            "fitted": Plot.from_function(
                caption, plot_histogram, values, curves, self.design.response
            )
        }
