"""Is my sampler right on my own model?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Unpack, cast, override

import numpy as np
import pymc as pm
import xarray as xr

from exactbayes.checking.advice import give_advice
from exactbayes.checking.bambi_models import (
    complete_bambi_trace,
    convert_bambi_model,
    is_bambi_model,
)
from exactbayes.checking.deterministics import check_large_deterministics
from exactbayes.checking.expected import (
    ExpectedPosterior,
    ExpectedPosteriorCheck,
    build_expected_posterior_check,
    confirm_same_density,
    resolve_expected_posterior,
)
from exactbayes.checking.score import run_model_score_test
from exactbayes.common.arrays import Columns
from exactbayes.common.cores import limit_cores
from exactbayes.common.errors import InputError, NoReferenceError
from exactbayes.common.formatting import format_estimate, format_name_list, format_option
from exactbayes.common.garbage import defer_collection
from exactbayes.common.labels import Label
from exactbayes.common.options import (
    DEFAULT_MAX_ERROR,
    REFERENCE_SEED,
    FilePath,
    Options,
    ReferenceSettings,
    SamplingOptions,
    Settings,
    Trace,
)
from exactbayes.common.progress import show_progress
from exactbayes.density.target import Target
from exactbayes.density.unconstrained import add_constrained_variables
from exactbayes.density.validation import build_target
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.inputs.matching import match_parameters
from exactbayes.inputs.traces import read_trace
from exactbayes.problem import Case, Story
from exactbayes.reference.methods import compute_model_posterior
from exactbayes.result import Result
from exactbayes.runner import RUN_LOCK, run
from exactbayes.verdict.comparison import Comparison
from exactbayes.verdict.density import ModelCheck
from exactbayes.verdict.findings import Finding
from exactbayes.verdict.score_test import ScoreTest

MAX_DESCRIBED_PARAMETERS = 4


def check(
    model: pm.Model,
    trace: Trace = None,
    reference: ExpectedPosterior | None = None,
    *,
    method: str = "auto",
    max_error: float = DEFAULT_MAX_ERROR,
    timeout: float | None = None,
    reference_out: FilePath | None = None,
    **options: Unpack[SamplingOptions],
) -> Result["ModelCase"]:
    """Judge draws of your own model against a posterior that is computed with no Markov chain.

    Args:
        model: A PyMC or a Bambi model.
        trace: The draws. With none, the model is sampled.
        reference: What the posterior should be, since a mistake in the model shows only against
            that: a model, a result, frozen SciPy distributions by name, or a log density. One that
            `compute_reference` gave for this model is used as it is, and nothing is computed again.
        method: auto, grid, nested, latent, importance or annealed.
        max_error: The largest stated CDF error that the reference may have.
        timeout: The seconds that the reference may take; by default 100, and more for over 1,000
            parameters.
        reference_out: A netCDF file to which to write draws of the reference.
        **options: Those of every run.

    Returns:
        The result. With no reference, its verdict is `inconclusive` or `disagree`.

    Raises:
        InputError: An argument cannot be used.

    >>> with pm.Model() as model:
    ...     heads = pm.Binomial("heads", 20, pm.Beta("p", 2, 3), observed=7)
    >>> check(model, seed=1).verdict
    'agree'
    """
    settings = Settings.from_options(
        cast(Options, {**options, "trace": trace, "reference_out": reference_out})
    )
    reference_settings = ReferenceSettings(method, max_error, timeout)
    if settings.exact_only:
        raise InputError(
            f"{format_option('exact_only')} cannot go with check; compute_reference gives the "
            "posterior alone"
        )
    with RUN_LOCK, limit_cores(settings.cores), defer_collection():
        target, draws, search_draws = read_model_and_trace(model, trace, settings.rename)
        notes = []
        if (
            draws
            and not is_bambi_model(model)
            and (shifted := _find_shifted_intercepts(draws, target))
        ):
            draws["posterior"] = draws["posterior"].to_dataset().drop_vars(shifted)
            search_draws = {}
            notes.append(
                "Bambi centres the predictors in its PyMC model and then shifts "
                f"{format_name_list(shifted)} "
                "back in the trace, so the two differ. To judge it, pass the Bambi model itself."
            )
        case = ModelCase(target, search_draws, reference_settings, notes=tuple(notes))
        if reference is not None:
            case = case.add_expected_posterior(resolve_expected_posterior(reference))
        return run(case, trace=draws, reference_out=reference_out, **options)


def compute_reference(
    model: pm.Model,
    trace: Trace = None,
    method: str = "auto",
    max_error: float = DEFAULT_MAX_ERROR,
    timeout: float | None = None,
    seed: int | None = None,
) -> ExactPosterior:
    """Compute a model's posterior with no Markov chain, to pass to `check` or to draw from.

    Args:
        model: A PyMC or a Bambi model.
        trace: Draws that show where to search for mass. They never enter the estimate.
        method: auto, grid, nested, latent, importance or annealed.
        max_error: The largest stated CDF error that is accepted. A smaller one takes more work.
        timeout: In seconds; by default 100, and more for over 1,000 parameters.
        seed: Of the randomised points; by default a fixed one.

    Returns:
        The posterior, whose `cdf_error` is at most `max_error`.

    Raises:
        NoReferenceError: The error cannot be bounded. The message names the cause.

    >>> with pm.Model() as model:
    ...     heads = pm.Binomial("heads", 20, pm.Beta("p", 2, 3), observed=7)
    >>> round(compute_reference(model).marginal("p").mean, 4)
    0.36
    """
    settings = ReferenceSettings(
        method, max_error, timeout, REFERENCE_SEED if seed is None else seed
    )
    with RUN_LOCK, show_progress("computing the reference"):
        target, _, search_draws = read_model_and_trace(model, trace)
        posterior = compute_model_posterior(target, search_draws, settings)
    if posterior.doubts:
        raise NoReferenceError(" ".join(posterior.doubts))
    return posterior


def read_model_and_trace(
    model: pm.Model, trace: Trace = None, rename: Mapping[str, str] | None = None
) -> tuple[Target, xr.DataTree | None, Columns]:
    """Read a user's model, and any draws of it.

    Args:
        model: A PyMC or a Bambi model.
        trace: In any form that `check` takes; None for no draws.
        rename: From the trace's names to the model's.

    Returns:
        The model; the trace, with the parameters that it only implied; and its draws by name.
    """
    target = build_target(convert_bambi_model(model) if is_bambi_model(model) else model)
    if trace is None:
        return target, None, {}
    tree = add_constrained_variables(read_trace(trace), target, rename)
    if is_bambi_model(model):
        tree = complete_bambi_trace(tree, target, rename)
    return target, tree, match_parameters(tree, target.scalars, rename).draws


def _find_shifted_intercepts(trace: xr.DataTree, target: Target) -> list[str]:
    posterior = trace["posterior"]
    centred = (
        x.ndim
        and len(x) > 2
        and x.any()
        and np.allclose(x.mean(axis=0), 0, atol=1e-9 * np.abs(x).max())
        for x in target.arrays
    )
    if posterior.attrs.get("modeling_interface") != "bambi" or not any(centred):
        return []
    return [str(name) for name in posterior.data_vars if str(name).endswith("Intercept")]


@dataclass(frozen=True)
class ModelCase(Case):
    """A user's model, whose posterior comes from its own density.

    Attributes:
        model_target: The model.
        search_draws: Those of the given trace, by parameter.
        reference_settings: How to compute the reference.
        given_reference: One that was computed for this model before.
        expected_check: Compares the reference with what the user says that it should be.
        notes: For the story.
    """

    model_target: Target
    search_draws: Columns
    reference_settings: ReferenceSettings
    given_reference: ExactPosterior | None = None
    expected_check: ExpectedPosteriorCheck | None = None
    notes: tuple[str, ...] = ()

    name = "check"
    initial_draw_count = 8_000
    target_accept = 0.9

    def add_expected_posterior(self, expected: ExpectedPosterior) -> "ModelCase":
        """Return the case with the user's claim. One with this model's density is its reference.

        Args:
            expected: The `reference` argument of `check`.
        """
        if (
            isinstance(expected, ExactPosterior)
            and expected.cdf_error <= self.reference_settings.max_error
            and (check := confirm_same_density(expected, self.target))
        ):
            return replace(self, given_reference=expected, expected_check=lambda _: check)
        return replace(self, expected_check=build_expected_posterior_check(expected, self.target))

    @property
    @override
    def target(self) -> Target:
        return self.model_target

    @cached_property
    @override
    def exact(self) -> ExactPosterior:
        return self.given_reference or compute_model_posterior(
            self.target, self.search_draws, self.reference_settings
        )

    @property
    @override
    def observations(self) -> int:
        return self.target.cells

    @override
    def check_model(self, target: Target) -> ModelCheck | None:
        return self.expected_check(self.exact) if self.expected_check else None

    @override
    def run_score_test(self, draws: Columns) -> ScoreTest | None:
        return run_model_score_test(self.target, draws)

    @override
    def check_deterministics(
        self, trace: xr.DataTree, rename: Mapping[str, str] | None
    ) -> Sequence[Finding]:
        return check_large_deterministics(trace, self.target, rename)

    @override
    def recommend(self, comparison: Comparison) -> Sequence[str]:
        return give_advice(comparison, self.exact, self.target)

    @override
    def story(self, prob: float) -> Story:
        exact = self.exact

        def format_parameter(name: str) -> str:
            marginal = exact.marginal(name)
            exists = np.isfinite(marginal.mean)
            location = marginal.mean if exists else float(marginal.quantile(0.5))
            figures = format_estimate(location, marginal.credible_interval(prob), prob)
            return f"{name} has {'mean' if exists else 'median'} {figures}"

        first = sorted(
            exact.free,
            key=lambda name: len(self.model_target.labels[Label.from_text(name).variable]),
        )
        kind = "exact posterior" if exact.is_exact else "reference"
        blind = (
            f"The {kind} comes from the model's own log density, so this checks the sampler and "
            "cannot see a mistake in the model. To check the model too, say what it should be."
        )
        answer = (
            "Under this model, "
            f"{'; '.join(map(format_parameter, first[:MAX_DESCRIBED_PARAMETERS]))}."
        )
        return Story(
            question="Do the draws follow this model's posterior?",
            answer="The posterior could not be computed reliably." if exact.doubts else answer,
            facts={
                "Parameters": f"{format_name_list(self.model_target.scalars, 12)} "
                f"({self.model_target.size:,} in all)"
            },
            equations=[line.strip() for line in self.target.model.str_repr().splitlines()],
            notes=[*self.notes, *([] if self.expected_check or exact.doubts else [blind])],
        )
