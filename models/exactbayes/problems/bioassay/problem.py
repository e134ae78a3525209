"""Dose and response."""

from dataclasses import dataclass
from functools import cached_property
from typing import Unpack, override

import numpy as np
from scipy import special

from exactbayes.common.arguments import validate_arguments
from exactbayes.common.arrays import Array
from exactbayes.common.errors import require_positive
from exactbayes.common.formatting import format_probability
from exactbayes.common.options import Column, Data, Labels, RowOptions, split_frequency
from exactbayes.common.validation import require_argument
from exactbayes.families.checks import ADJUSTMENT_LEVEL, format_marginal
from exactbayes.families.trials import TrialColumns, Trials
from exactbayes.inputs.columns import is_example
from exactbayes.integration.grid.quadrature import GridPosterior
from exactbayes.problem import FitCheck, Headline, Model, Plot, Problem, Story
from exactbayes.problems.bioassay.doses import MAX_CONTROL_RESPONSE, DoseResponse, read_doses
from exactbayes.problems.bioassay.exact import compute_exact_posterior
from exactbayes.result import Result
from exactbayes.runner import run

EXAMPLE = DoseResponse(
    np.array([-0.86, -0.30, -0.05, 0.73]),
    Trials(
        [],
        np.array([0.0, 1, 3, 5]),
        np.full(4, 5.0),
        "the worked example, deaths of animals by log dose (Racine et al. 1986)",
    ),
    np.ones(4),
)


@validate_arguments
def bioassay(
    data: Data = None,
    *,
    dose: Column = None,
    successes: Column = None,
    trials: Column = None,
    success_value: Labels = None,
    dose_scale: str | None = None,
    slope_sd: float | None = None,
    **options: Unpack[RowOptions],
) -> Result["Bioassay"]:
    """Logistic regression on a dose: at what dose do half respond?

    Args:
        data: A table. With none, the worked example runs.
        dose: The column of doses.
        successes: The column of responses.
        trials: The column of trials. Without it, each row is one trial.
        success_value: The value of an outcome that counts as a success. Repeat it for more.
        dose_scale: log or linear; by default log if the doses span over 100 times.
        slope_sd: The sd of the normal prior on beta.
        **options: Those of every run; see `common/options.py`.

    Returns:
        The answer, its fit checks, and the verdict on the draws.

    >>> round(bioassay(exact_only=True).exact.marginal("beta").mean, 3)
    11.636
    """
    require_positive(slope_sd=slope_sd)
    require_argument(
        dose_scale in (None, "log", "linear"), "dose_scale", "log or linear", dose_scale
    )
    frequency, run_options = split_frequency(options)
    columns = TrialColumns(successes, trials, success_value, frequency, run_options.get("decimal"))
    if is_default := is_example(data, dose, successes, trials, frequency):
        require_argument(dose_scale != "log", "dose_scale", "linear for the example", dose_scale)
    table = EXAMPLE if is_default else read_doses(data, dose, columns, dose_scale)
    prior = np.array([table.levels.mean(), 10, slope_sd or 10 / table.levels.std()])
    return run(Bioassay(table, None if is_default and not slope_sd else prior), **run_options)


@dataclass(frozen=True)
class Bioassay(Problem):
    """Binomial responses whose logit is linear in the dose."""

    data: DoseResponse
    prior: Array | None
    name = "bioassay"
    hazard = "skew, separation, and a ratio with no mean"
    initial_draw_count = 9_000
    target_accept = 0.92

    @cached_property
    @override
    def exact(self) -> GridPosterior:
        return compute_exact_posterior(self.doses, self.groups, self.prior, self.data.is_log)

    @property
    def doses(self) -> Array:
        """The distinct ones, on the model's scale."""
        return self.data.levels

    @property
    def groups(self) -> Trials:
        """The totals at each."""
        return self.data.totals

    @cached_property
    def adjusted_posterior(self) -> GridPosterior:
        """The posterior that the answer gives: of counts discounted for their excess noise."""
        if (inflation := self.data.dispersion.inflation) == 1:
            return self.exact
        return compute_exact_posterior(
            self.doses, self.groups.deflate(inflation), self.prior, self.data.is_log
        )

    @property
    @override
    def judged_parameters(self) -> list[str] | None:
        """Where the slope may be 0, ld50 overflows in some draws; alpha and beta determine it."""
        tails = self.exact.marginal("ld50").cdf(np.array([1e-100, 1e100])) - [0, 1]
        return ["alpha", "beta"] if self.data.is_log and np.abs(tails).max() > 1e-7 else None

    @override
    def get_headline(self) -> Headline:
        return Headline(self.adjusted_posterior.marginals, self.data.dispersion.model_name)

    @property
    @override
    def observations(self) -> int:
        return len(self.doses)

    @override
    def model(self, pointwise: bool = False) -> Model:
        from exactbayes.compiler.data import build_with_shared_data
        from exactbayes.problems.bioassay import model

        return build_with_shared_data(
            model.build_model,
            doses=self.doses,
            successes=self.groups.successes,
            trials=self.groups.trials.astype(int),
            prior=self.prior,
            is_log=self.data.is_log,
        )

    @override
    def story(self, prob: float) -> Story:
        posterior, priors = self.adjusted_posterior, ["alpha, beta ~ Flat"]
        beta, dose = posterior.marginal("beta"), "log(dose[i])" if self.data.is_log else "dose[i]"
        if self.prior is not None:
            priors = [
                f"beta ~ Normal(0, {self.prior[2]:.4g})",
                f"alpha + beta * {self.prior[0]:.4g} ~ Normal(0, {self.prior[1]:g})",
            ]
        return Story.from_data(
            question="At what dose do half respond?",
            answer=(
                "Half respond at a dose of ld50 = "
                f"{format_marginal(posterior.marginal('ld50'), prob)}. The chance that the "
                "response "
                f"rises with the dose is {format_probability(1 - float(beta.cdf(0)))}; its log "
                "odds change by "
                f"{format_marginal(beta, prob)} for each "
                f"unit{' of log dose' if self.data.is_log else ''}."
            ),
            data=self.groups,
            priors=priors,
            model=[
                f"logit(p[i]) = alpha + beta * {dose}",
                "successes[i] ~ Binomial(trials[i], p[i])",
                "ld50 = exp(-alpha / beta)" if self.data.is_log else "ld50 = -alpha / beta",
            ],
        )

    @override
    def fit_checks(self) -> list[FitCheck]:
        groups = self.groups
        ld50 = self.exact.marginal("ld50").quantile(0.5)
        lowest, highest = (np.exp(self.doses) if self.data.is_log else self.doses)[[0, -1]]
        subset, none = self.doses[groups.successes > 0], self.doses[groups.failures > 0]
        overlap = (
            len(subset) and len(none) and subset.min() < none.max() and none.min() < subset.max()
        )
        return [
            FitCheck.from_test(
                "separation",
                overlap,
                "The doses with and without a response "
                f"{'overlap' if overlap else 'do not overlap'}.",
                "Only the prior limits the slope.",
            ),
            FitCheck.from_test(
                "range",
                lowest <= ld50 <= highest,
                f"The doses run from {lowest:g} to {highest:g}.",
                "ld50 lies outside the doses that were tried.",
            ),
            self.data.dispersion.build_fit_check("about the curve"),
            FitCheck.from_misfit_test(
                "curvature",
                (p_value := self.data.compute_curvature_p_value()) >= ADJUSTMENT_LEVEL,
                f"A squared term in the dose has a p-value of {p_value:.2g}.",
                "The logit of the response is not straight in the dose.",
            ),
            FitCheck.from_misfit_test(
                "controls",
                self.data.control_response <= MAX_CONTROL_RESPONSE,
                f"Of any controls that were left out, {self.data.control_response:.0%} responded.",
                "Some respond with no dose at all, which a curve in the log dose cannot describe.",
            ),
        ]

    @override
    def plots(self, prob: float) -> dict[str, Plot]:
        from exactbayes.families.figures import compute_band, plot_curve

        x, at = np.linspace(self.doses[0], self.doses[-1], 80), self.adjusted_posterior.points
        band = compute_band(special.expit(at["alpha"] + at["beta"] * x[:, None]), prob)
        tried, labels = (
            self.groups.trials > 0,
            ("log dose" if self.data.is_log else "dose", "share that respond"),
        )
        seen = self.doses[tried], self.groups.successes[tried] / self.groups.trials[tried]
        caption = "ld50 is the dose at which the curve crosses one half."
        return {"curve": Plot.from_function(caption, plot_curve, seen, x, band, labels, prob)}
