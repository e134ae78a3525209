"""What is the common effect, and how much do the schools differ?"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Unpack, override

import numpy as np

from exactbayes.common.arguments import validate_arguments
from exactbayes.common.errors import require_no_columns, require_positive
from exactbayes.common.formatting import (
    format_estimate,
    format_number,
    format_option,
    format_percent,
)
from exactbayes.common.options import Column, Data, Options
from exactbayes.exact.marginals import Marginal
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.families.checks import (
    PRIOR_CONFLICT_MESSAGE,
    check_outliers,
    check_prior_sensitivity,
    format_marginal,
)
from exactbayes.problem import FitCheck, Headline, Model, Plot, Problem, Story
from exactbayes.problems.schools.exact import compute_exact_posterior, predict_new_effect
from exactbayes.problems.schools.fit import check_small_study_effects
from exactbayes.problems.schools.studies import Studies, read_studies
from exactbayes.result import Result
from exactbayes.runner import run

EXAMPLE = Studies(
    list("ABCDEFGH"),
    np.array([28.0, 8, -3, 7, -1, 1, 18, 12]),
    np.array([15.0, 10, 16, 11, 9, 11, 10, 18]),
    "the worked example, the effects of coaching in eight schools (Rubin 1981)",
)
EXAMPLE_SCALE = 5.0


@validate_arguments
def schools(
    data: Data = None,
    se: Column = None,
    *,
    effect: Column = None,
    variance: Column = None,
    lower: Column = None,
    upper: Column = None,
    centered: bool = False,
    prior_scale: float | None = None,
    **options: Unpack[Options],
) -> Result["Schools"]:
    """A hierarchy with a funnel: what is the common effect, and how much do effects differ?

    Args:
        data: A table or a list of estimated effects. With none, the worked example runs.
        se: The column of their standard errors.
        effect: The column of the effects.
        variance: The column of their variances, in place of se.
        lower: The column of their lower 95% limits, in place of se.
        upper: The column of their upper 95% limits.
        centered: Sample the centred form.
        prior_scale: The scale of the priors on mu and tau.
        **options: Those of every run; see `common/options.py`.

    Returns:
        The answer, its fit checks, and the verdict on the draws.

    >>> round(schools(exact_only=True).exact.marginal("mu").mean, 3)
    4.397
    """
    require_positive(prior_scale=prior_scale)
    given = {"se": se, "variance": variance, "lower": lower, "upper": upper}
    if data is None:
        require_no_columns(effect, *given.values())
        studies, scales = EXAMPLE, (EXAMPLE_SCALE, EXAMPLE_SCALE)
    else:
        studies = read_studies(data, effect, given, options.get("decimal"))
        # mu may be far beyond the effects; tau is about their spread, or else their errors.
        typical = np.median(studies.errors)
        scales = (
            10 * np.hypot(np.abs(studies.effects).max(), typical),
            max(studies.effects.std(), typical),
        )
    mu_scale, tau_scale = (float(prior_scale or scale) for scale in scales)
    return run(Schools(studies, mu_scale, tau_scale, centered), **options)


@dataclass(frozen=True)
class Schools(Problem):
    """Estimates with known errors, whose true values come from one normal."""

    studies: Studies
    mu_scale: float = EXAMPLE_SCALE
    tau_scale: float = EXAMPLE_SCALE
    centered: bool = False
    name = "schools"
    hazard = "a funnel"

    @cached_property
    @override
    def exact(self) -> ExactPosterior:
        return compute_exact_posterior(self.studies, self.mu_scale, self.tau_scale)

    @override
    def get_headline(self) -> Headline:
        return Headline({name: self.exact.marginal(name) for name in ("mu", "tau")})

    @cached_property
    def new_study(self) -> Marginal:
        """The true effect in a further study."""
        return predict_new_effect(self.exact, self.studies, self.mu_scale)

    @property
    @override
    def observations(self) -> int:
        return len(self.studies.names)

    @property
    def form(self) -> str:
        """How theta is sampled. This goes by the data and the prior, not by the exact answer."""
        if self.centered:
            return "centred"
        effects, errors = self.studies.effects, self.studies.errors
        likely_tau = np.sqrt(max(self.tau_scale**2, effects.var() - np.mean(errors**2)))
        return "non-centred" if likely_tau < errors.min() else "partly centred"

    @property
    @override
    def target_accept(self) -> float:  # type: ignore[override]
        return 0.85 if self.centered else 0.95

    @property
    @override
    def recommendation(self) -> str | None:
        return (
            f"The centred form has a funnel at small tau; try without {format_option('centered')}."
            if self.centered
            else None
        )

    @override
    def model(self, pointwise: bool = False) -> Model:
        from exactbayes.compiler.data import build_with_shared_data
        from exactbayes.problems.schools import fast, model

        data = {
            "names": self.studies.names,
            "effects": self.studies.effects,
            "se": self.studies.errors,
        }
        scales = {"mu_scale": self.mu_scale, "tau_scale": self.tau_scale}
        if pointwise or self.centered:
            return build_with_shared_data(model.build_model, **data, **scales)
        return build_with_shared_data(
            fast.build_model, **data, **scales, partly_centred=self.form == "partly centred"
        )

    @override
    def story(self, prob: float) -> Story:
        mu, tau = (format_marginal(self.exact.marginal(name), prob) for name in ("mu", "tau"))
        priors = [f"mu ~ Normal(0, {self.mu_scale:g})", f"tau ~ HalfCauchy({self.tau_scale:g})"]
        lower, upper = (
            format_number(x, self.studies.errors.min(), 3)
            for x in self.new_study.credible_interval(prob)
        )
        answer = (
            f"The common effect is mu = {mu}. The true effects have a spread of tau = {tau}. In a "
            f"new study, the true effect would lie from {lower} to {upper} ({format_percent(prob)} "
            "prediction interval)."
        )
        if ratio := self.studies.log_of:
            middle, *ends = np.exp(
                self.exact.marginal("mu").quantile(np.array([0.5, (1 - prob) / 2, (1 + prob) / 2]))
            )
            answer += (
                f" These are logs: the common {ratio} is "
                f"{format_estimate(middle, (ends[0], ends[1]), prob)}."
            )
        return Story(
            question="What is the common effect, and how much do the true effects differ?",
            answer=answer,
            facts={"Data": self.studies.source, "Priors": ", ".join(priors), "Form": self.form},
            equations=[
                *priors,
                "theta[j] ~ Normal(mu, tau)",
                "effect[j] ~ Normal(theta[j], se[j])",
            ],
            notes=self.studies.notes,
        )

    @override
    def fit_checks(self) -> list[FitCheck]:
        studies, mu = self.studies, self.exact.marginal("mu")
        tau = self.exact.marginal("tau").quantile(0.5)
        scores = (studies.effects - mu.quantile(0.5)) / np.hypot(studies.errors, tau)
        mean = abs(np.average(studies.effects, weights=studies.errors**-2))
        distance = mean / np.hypot(self.mu_scale, np.sum(studies.errors**-2) ** -0.5)
        wider = compute_exact_posterior(studies, 2 * self.mu_scale, 2 * self.tau_scale).marginal(
            "mu"
        )
        return [
            check_outliers(
                scores, "effect", "One effect lies far from the rest, and may sway the answer."
            ),
            check_small_study_effects(studies, float(tau)),
            FitCheck.from_test(
                "prior conflict",
                distance < 3,
                f"The mean effect is {distance:.1f} prior sd from 0.",
                PRIOR_CONFLICT_MESSAGE,
            ),
            check_prior_sensitivity("mu", mu, {"priors twice as wide": wider}),
        ]

    @override
    def build_json_extras(self, prob: float) -> dict[str, object]:
        lower, upper = self.new_study.credible_interval(prob)
        return {"prediction": {"mean": self.new_study.mean, "lower": lower, "upper": upper}}

    @override
    def plots(self, prob: float) -> dict[str, Plot]:
        from exactbayes.problems.schools.figures import plot_forest, plot_funnel

        return {
            "shrinkage": Plot(
                "A forest plot. Each effect is drawn towards mu, the more so the larger its error.",
                partial(plot_forest, self.exact, self.studies, self.new_study, prob),
            ),
            "funnel": Plot(
                "At small tau the true effects are squeezed into a neck too narrow for the "
                "centred form.",
                partial(plot_funnel, self.exact, prob),
            ),
        }
