"""Compute a model's reference by the first method that can bound its error."""

from dataclasses import replace
from itertools import product

import numpy as np
import pymc as pm
from threadpoolctl import threadpool_limits

from exactbayes.common.arrays import Array, Columns
from exactbayes.common.deadline import limit_time
from exactbayes.common.errors import FailureCause, IntegrationError
from exactbayes.common.options import ReferenceSettings
from exactbayes.compiler.rows import EvaluationError
from exactbayes.density.target import Target
from exactbayes.exact.empirical import Empirical
from exactbayes.exact.marginals import Discrete
from exactbayes.exact.posterior import ExactPosterior, Method, build_failed_posterior
from exactbayes.integration.importance.estimator import Accuracy
from exactbayes.reference.annealed import AnnealedMethod
from exactbayes.reference.grid import GridMethod, get_supports
from exactbayes.reference.importance import ImportanceMethod
from exactbayes.reference.latent_gaussian import LatentGaussianMethod
from exactbayes.reference.nested import NestedMethod
from exactbayes.reference.protocol import ReferenceMethod
from exactbayes.reference.search_points import SearchPoints, collect_search_points

METHODS = GridMethod, NestedMethod, LatentGaussianMethod, ImportanceMethod, AnnealedMethod
DEFAULT_TIMEOUT = 100.0  # seconds
PARAMETERS_PER_TIMEOUT = 1_000  # a larger model gets proportionally more time by default
TEST_POINT_COUNT = 8  # from each source, at which PyTensor confirms the density
MMAP_THRESHOLD_ELEMENTS = 4_000_000


def compute_model_posterior(
    target: Target, draws: Columns | None = None, settings: ReferenceSettings | None = None
) -> ExactPosterior:
    """Compute the reference. This is where a failure becomes the posterior's `doubts`.

    Args:
        target: The model.
        draws: The trace's draws by parameter. They guide the search and never enter the estimate.
        settings: The method, the error and the time. Default: those of `check`.

    Returns:
        The reference; or one with no marginals, whose `doubts` name the cause.
    """
    settings = settings or ReferenceSettings()
    timeout = settings.timeout or DEFAULT_TIMEOUT * max(1, target.size / PARAMETERS_PER_TIMEOUT)
    # glibc returns freed memory to the system, until it has seen one block this large.
    np.empty(MMAP_THRESHOLD_ELEMENTS)
    # Our own threads fill the cores, and searches go far enough to overflow.
    with threadpool_limits(1), np.errstate(all="ignore"):
        try:
            with limit_time(timeout):
                posterior = _compute_verified_posterior(target, draws or {}, settings)
        except EvaluationError as error:
            return build_failed_posterior(str(error))
        except IntegrationError as error:
            is_open = error.cause not in (FailureCause.IMPROPER, FailureCause.TIMEOUT)
            note = ". With its flat priors, the posterior may also be improper"
            return build_failed_posterior(
                f"{error}{note if is_open and _has_flat_prior(target.model) else ''}"
            )
        return _add_model_attributes(posterior, target)


def _compute_verified_posterior(
    target: Target, draws: Columns, settings: ReferenceSettings
) -> ExactPosterior:
    """PyTensor confirms the density at the search points, and then at the posterior's own."""
    search_points = collect_search_points(target, draws)
    if target.verify_evaluator(_select_test_points(search_points)):
        posterior = _try_methods(target, search_points, settings)
        if target.verify_evaluator(target.select_points(posterior.points)):
            return posterior
    # Each failure disables the NumPy evaluator of one function, so this ends.
    return _compute_verified_posterior(target, draws, settings)


def _select_test_points(search_points: SearchPoints) -> Array:
    """Return draws of the trace, draws of the prior, and perturbations of the initial point."""
    rng, discrete_count = np.random.default_rng(0), search_points.discrete_count
    offsets = rng.normal(size=(TEST_POINT_COUNT, len(search_points.initial)))
    offsets[:, :discrete_count] = offsets[:, :discrete_count].round()
    sources = search_points.posterior_draws, search_points.prior, search_points.initial + offsets
    return np.vstack([points[:TEST_POINT_COUNT] for points in sources])


def _try_methods(
    target: Target, search_points: SearchPoints, settings: ReferenceSettings
) -> ExactPosterior:
    """Try the preferred methods in order, and then the others."""
    accuracy = Accuracy(settings.max_error, settings.seed)
    methods = [
        x(target, search_points, accuracy) for x in METHODS if settings.method in ("auto", x.name)
    ]
    failures: dict[Method, IntegrationError] = {}
    for is_preferred, method in product((True, False), methods):
        if (
            method.is_applicable
            and method.is_preferred == is_preferred
            and not method.is_ruled_out({name: x.cause for name, x in failures.items()})
        ):
            try:
                return _run_method(method)
            except IntegrationError as error:
                if _is_final(method, error):
                    raise
                failures[method.name] = error
    if errors := list(failures.values()):
        # A cause in the density itself says more than a method's lack of convergence.
        raise next((x for x in errors if x.cause is FailureCause.ZERO_DENSITY), errors[-1])
    subject = (
        "no method applies" if len(methods) > 1 else f"method={settings.method!r} does not apply"
    )
    details = (
        f"{subject} to this model of {target.size:,} parameters, of which "
        f"{target.discrete_count:,} are discrete"
    )
    raise IntegrationError(FailureCause.TOO_LARGE, details)


def _run_method(method: ReferenceMethod) -> ExactPosterior:
    try:
        posterior = method.compute_posterior()
    except np.linalg.LinAlgError as error:
        details = "a covariance matrix is singular: the mass lies along too thin a ridge"
        raise IntegrationError(FailureCause.PRECISION, details) from error
    if not posterior.cdf_error <= (max_error := method.accuracy.max_error):
        details = (
            f"the {method.name} method has a CDF error of {posterior.cdf_error:.2g}, over "
            f"max_error={max_error:g}"
        )
        raise IntegrationError(FailureCause.NOT_CONVERGED, details, posterior)
    return posterior


def _is_final(method: ReferenceMethod, error: IntegrationError) -> bool:
    """A grid sees the whole density, so no other method should overrule what it finds."""
    is_improper = error.cause is FailureCause.IMPROPER and _has_flat_prior(method.target.model)
    is_conclusive = is_improper or error.cause is FailureCause.TOO_MANY_MODES
    return error.cause is FailureCause.TIMEOUT or (method.name == "grid" and is_conclusive)


def _has_flat_prior(model: pm.Model) -> bool:
    """PyMC's own priors are proper, but for the flat ones. A CustomDist may be either."""
    return any(
        isinstance(rv.owner.op, pm.Flat | pm.HalfFlat) or "CustomDist" in type(rv.owner.op).__name__
        for rv in model.free_RVs
    )


def _add_model_attributes(posterior: ExactPosterior, target: Target) -> ExactPosterior:
    """A Potential need not be normalised, so it leaves the evidence unknown."""
    supports = get_supports(target)
    marginals = {
        name: replace(marginal, bounds=supports[name])
        if name in supports and isinstance(marginal, Empirical | Discrete)
        else marginal
        for name, marginal in posterior.marginals.items()
    }
    return replace(
        posterior,
        marginals=marginals,
        log_density=target.log_density,
        build_dataset=target.gather_draws,
        derived=frozenset(posterior.marginals) - set(target.scalars),
        log_evidence=None if target.model.potentials else posterior.log_evidence,
    )
