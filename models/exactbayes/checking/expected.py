"""Compare a model with what its author says that its posterior is."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm

from exactbayes.checking.expected_density import ExpectedDensity
from exactbayes.common.arrays import Array, Columns
from exactbayes.common.errors import InputError, IntegrationError
from exactbayes.common.formatting import format_name_list, format_number
from exactbayes.common.labels import Label
from exactbayes.density.target import Target
from exactbayes.density.validation import build_target
from exactbayes.exact.marginals import Frozen
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.integration.grid.integrand import Integrand
from exactbayes.integration.grid.quadrature import integrate_density
from exactbayes.numerics.modes import find_modes
from exactbayes.reference.grid import MAX_GRID_PARAMETERS, get_fixed_supports
from exactbayes.reference.methods import compute_model_posterior
from exactbayes.reference.search_points import collect_search_points
from exactbayes.result import Result
from exactbayes.verdict.density import ModelCheck, compare_densities

type ExpectedPosterior = (
    Mapping[str, Any] | Callable[..., float] | pm.Model | Result[Any] | ExactPosterior
)
type ExpectedPosteriorCheck = Callable[[ExactPosterior], ModelCheck | None]
"""Judges the model's own posterior."""

PROBABILITIES = np.linspace(0.001, 0.999, 101)
MOMENT_TOLERANCE = 3e-4  # sds
CONFIRMED_POINT_COUNT = 32
MAX_DISPLAY_CELLS = 30_000  # of the grid that shows a function which the model does not match
MAX_DISPLAY_CDF_ERROR = 0.01


def resolve_expected_posterior(expected: ExpectedPosterior) -> ExpectedPosterior:
    """Return the posterior of a model or a result, and any other claim as it is.

    Args:
        expected: The `reference` argument of `check`.

    Raises:
        InputError: That posterior could not be computed.
    """
    if isinstance(expected, pm.Model):
        expected = compute_model_posterior(build_target(expected))
    expected = expected.exact if isinstance(expected, Result) else expected
    if isinstance(expected, ExactPosterior) and expected.doubts:
        raise InputError(f"the reference cannot be used. {' '.join(expected.doubts)}")
    return expected


def build_expected_posterior_check(
    expected: ExpectedPosterior, target: Target
) -> ExpectedPosteriorCheck:
    """Return a function that compares the model's posterior with the claim.

    Args:
        expected: The `reference` argument of `check`.
        target: The model with its data.

    Raises:
        InputError: The claim has an unknown form, or other parameters.
    """
    expected = resolve_expected_posterior(expected)
    if isinstance(expected, ExactPosterior):
        return partial(_compare_posteriors, _rename_to_model(expected, target), target)
    if isinstance(expected, Mapping):
        return partial(_compare_posteriors, _build_from_distributions(expected, target), target)
    if not callable(expected) or hasattr(expected, "cdf"):
        raise InputError(
            "a reference is a model, a result, a dict of frozen SciPy distributions, or a function"
        )
    return partial(_compare_with_function, ExpectedDensity(expected, target), target)


def confirm_same_density(expected: ExactPosterior, target: Target) -> ModelCheck | None:
    """Return a passed check if a posterior has this model's quantities and density; else None.

    Args:
        expected: A posterior that was computed before, perhaps for another model or other data.
        target: The model.
    """
    if list(expected.marginals) != target.recorded_labels or set(expected.free) != set(
        target.scalars
    ):
        return None
    if not (expected.sample and expected.log_density):
        return None
    with np.errstate(all="ignore"):
        points = expected.sample(CONFIRMED_POINT_COUNT, np.random.default_rng(0))
        values = target.compute_columns(target.unconstrain(points)[0])
    # A Deterministic may have changed while the density has not.
    if not all(
        np.allclose(values[name], points[name], 1e-3, 1e-3 * points[name].std())
        for name in expected.derived
    ):
        return None
    check = compare_densities(
        target.log_density, expected, has_joint_constraint=target.has_joint_constraint
    )
    return check if check and check.passed else None


def _rename_to_model(expected: ExactPosterior, target: Target) -> ExactPosterior:
    """Elements are matched by their labels where those are the same, and else by position."""
    expected_texts: dict[str, list[str]] = {}
    for name in expected.marginals:
        expected_texts.setdefault(Label.from_text(name).variable, []).append(name)
    model_values: dict[str, str] = {}
    for variable, names in expected_texts.items():
        if len(labels := target.labels.get(variable, [])) == len(names):
            model_values |= dict(
                zip(names if set(names) == set(labels) else labels, names, strict=True)
            )
    if len(model_values) < len(expected.free):
        missing_names = [name for name in expected.free if name not in model_values.values()]
        raise InputError(
            f"the reference has {format_name_list(missing_names)}, but the model has "
            f"{format_name_list(target.scalars)}"
        )
    same = {model_values.get(name) for name in target.scalars} == set(expected.free)
    density, sample = expected.log_density, expected.sample

    def log_density(at: Columns) -> Array:
        assert density
        return density({model_values[name]: at[name] for name in target.scalars})

    def sample_renamed(count: int, rng: np.random.Generator) -> Columns:
        points = sample(count, rng) if sample else {}
        return {name: points[other] for name, other in model_values.items() if other in points}

    return ExactPosterior(
        marginals={name: expected.marginal(other) for name, other in model_values.items()},
        sample=sample_renamed,
        log_density=log_density if same and density else None,
        derived=frozenset(model_values) - set(target.scalars),
        method=expected.method,
        cdf_error=expected.cdf_error,
    )


def _build_from_distributions(expected: Mapping[str, Any], target: Target) -> ExactPosterior:
    marginals, every = {}, {label for labels in target.labels.values() for label in labels}
    for name, distribution in expected.items():
        if not (labels := target.labels.get(name, [name] if name in every else [])):
            raise InputError(
                f"the reference names {name!r}, but the model has "
                f"{format_name_list(target.scalars)}"
            )
        if not hasattr(distribution, "dist"):
            raise InputError(f"the reference for {name} must be a frozen SciPy distribution")
        shape = target.get_shape(name) if name in target.labels else ()
        parameters = [*distribution.args, *distribution.kwds.values()]
        for k, label in enumerate(labels):
            values = [_broadcast_parameter(x, shape, name)[k] for x in parameters]
            args = values[: len(distribution.args)]
            keywords = dict(zip(distribution.kwds, values[len(args) :], strict=True))
            marginals[label] = Frozen(distribution.dist(*args, **keywords))
            if np.isnan(marginals[label].quantile(0.5)):
                raise InputError(f"the reference for {label} has invalid parameters")
    if not marginals:
        raise InputError("the reference is empty")
    # With one parameter the marginal is the whole density, which allows a far sharper test.
    if len(target.scalars) == 1 and (name := target.scalars[0]) in marginals:
        derived = frozenset(marginals) - {name}
        return ExactPosterior(
            marginals=marginals,
            derived=derived,
            log_density=lambda at: marginals[name].log_density(at[name]),
        )
    return ExactPosterior(marginals=marginals)


def _broadcast_parameter(values: Any, shape: tuple[int, ...], name: str) -> Array:
    """Return a distribution's parameter for each element of a variable, in C order."""
    try:
        return np.broadcast_to(values, shape or (1,)).reshape(-1)
    except ValueError:
        raise InputError(
            f"the reference for {name} has a parameter of shape {np.shape(values)}, which does not "
            f"broadcast to the variable's shape {shape}"
        ) from None


def _compare_posteriors(
    expected: ExactPosterior, target: Target, exact: ExactPosterior
) -> ModelCheck:
    check = ModelCheck(
        True,
        "its posterior matches the reference in the marginals of "
        f"{format_name_list(list(expected.marginals))}",
    )
    tolerance = 1e-5 + sum((3 if p.is_exact else 1.25) * p.cdf_error for p in (exact, expected))
    for name, expected_marginal in expected.marginals.items():
        model_values, values = exact.marginal(name), expected_marginal.quantile(PROBABILITIES)
        gap = np.abs(model_values.cdf(values) - expected_marginal.cdf(values)).max()
        shift = np.abs(
            np.nan_to_num(
                [model_values.mean - expected_marginal.mean, model_values.sd - expected_marginal.sd]
            )
        ).max()
        is_precise = exact.is_exact and expected.is_exact and name not in exact.derived
        if gap > tolerance or (
            is_precise and shift > MOMENT_TOLERANCE * expected_marginal.sd + 1e-300
        ):
            model_text, expected_texts = (
                f"mean {format_number(m.mean, m.sd, 6)} and sd {format_number(m.sd)}"
                for m in (model_values, expected_marginal)
            )
            finding = (
                f"it gives {name} {model_text}, where the reference has {expected_texts}; their "
                "CDFs "
                f"differ by {gap:.2g}"
            )
            check = ModelCheck(False, finding, expected)
            break
    # Equal densities settle it; the marginals of a reference have errors of their own.
    densities = compare_densities(
        target.log_density, expected, has_joint_constraint=target.has_joint_constraint
    )
    if densities and densities.passed and check.passed:
        return densities
    return replace(densities, expected_posterior=expected) if densities and check.passed else check


def _compare_with_function(
    log_density: ExpectedDensity, target: Target, exact: ExactPosterior
) -> ModelCheck | None:
    names, extra = target.scalars, None

    def evaluate_rows(points: Array) -> Array:
        # A search goes far enough to overflow, as in math.log(0).
        return log_density(dict(zip(names, points.T, strict=True)), is_strict=False)

    if small := len(names) == target.size <= MAX_GRID_PARAMETERS:
        # The reference may have mass where the model has none.
        integrand = Integrand(evaluate_rows, get_fixed_supports(target))
        search_points = collect_search_points(target, {})
        starts = integrand.unconstrain_values(
            target.compute_scalar_values(
                np.vstack([search_points.initial, search_points.prior[:11]])
            )
        )
        local_modes = find_modes(
            integrand, np.vstack([starts, -starts[:4], 10 * starts[:4]]), target.discrete_count
        )
        modes = integrand.constrain_values(
            np.reshape([mode.position for mode in local_modes], (-1, len(names)))
        )
        extra = dict(zip(names, modes.T, strict=True))
    check = compare_densities(
        target.log_density,
        replace(exact, log_density=log_density),
        extra,
        target.has_joint_constraint,
    )
    if check is None or check.passed:
        return check
    shown = None
    if small:
        supports = dict(zip(names, integrand.supports, strict=True))
        try:
            shown = integrate_density(evaluate_rows, supports, modes, max_cells=MAX_DISPLAY_CELLS)
        except IntegrationError as error:
            shown = error.posterior
    is_usable = shown and shown.cdf_error < MAX_DISPLAY_CDF_ERROR
    return replace(check, expected_posterior=shown if is_usable else ExactPosterior(marginals={}))
