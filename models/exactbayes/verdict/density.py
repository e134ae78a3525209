"""Is the model right? Its log density must equal the exact one up to a constant."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from exactbayes.common.arrays import Array, Columns, map_in_threads
from exactbayes.exact.posterior import ExactPosterior

POINT_COUNT = 32
TOLERANCE = 1e-6


@dataclass(frozen=True)
class ModelCheck:
    """Whether a model has the posterior that it should, with a clause that says how that shows."""

    passed: bool
    finding: str
    expected_posterior: ExactPosterior | None = field(default=None, compare=False)
    """The posterior that a wrong model should have had, where the exact one is the model's own."""


def compare_densities(
    model: Callable[[Columns], Array],
    exact: ExactPosterior,
    extra: Columns | None = None,
    has_joint_constraint: bool = False,
) -> ModelCheck | None:
    """Return whether two log densities differ by a constant; None if that cannot be tested.

    Args:
        model: The model's, at values of the parameters.
        exact: It is compared out to its 1-in-10,000 tails.
        extra: Further points, by parameter.
        has_joint_constraint: If so, as for a simplex, only points of the joint are used.
    """
    if (reference := exact.log_density) is None:
        return None
    rng = np.random.default_rng(0)
    probabilities = np.array([1e-4, *np.linspace(0.005, 0.995, POINT_COUNT - 2), 1 - 1e-4])
    points, perturbed_points, clear = {}, {}, []
    marginals = {name: exact.marginal(name) for name in exact.free}
    quantiles = map_in_threads(
        lambda m: m.quantile(probabilities).astype(float), list(marginals.values())
    )
    for (name, marginal), values in zip(marginals.items(), quantiles, strict=True):
        if marginal.discrete:
            # A posterior on one value has no spread of its own in which to see a difference.
            values[[0, -1]] += [-1, 1]
            values = values.clip(*marginal.support)
        # Points of the joint keep to constraints, such as an order, that the marginals may break.
        of_joint = has_joint_constraint or (len(marginals) > 2 and name in exact.points)
        joint = exact.points[name][:POINT_COUNT] if of_joint else np.empty(0)
        x = np.concatenate(
            [
                [] if has_joint_constraint else rng.permutation(values),
                joint,
                extra[name] if extra else [],
            ]
        )
        points[name] = perturbed_points[name] = x
        if not marginal.discrete:
            room = np.minimum(x - marginal.support[0], marginal.support[1] - x)
            # Within rounding of a bound, neither density can be evaluated faithfully.
            clear.append(room > np.maximum(1e-9 * np.abs(x), 1e-290))
            # A sampler's scale measures from the bounds, so distant ones round the value too.
            perturbed_points[name] = x * (1 - 1e-11) - 1e-15 * np.nan_to_num(room, posinf=0)

    with np.errstate(all="ignore"):
        expected = reference(points)
        differences = model(points) - expected
        # Large data make large terms that cancel; a tiny move shows the rounding that they leave.
        rounding = np.abs(model(perturbed_points) - reference(perturbed_points) - differences)
    usable = np.all([np.ones(len(expected), bool), *clear], axis=0)
    if (differences[usable] == np.inf).any() or (
        not has_joint_constraint and _has_density_outside_support(model, exact)
    ):
        return ModelCheck(False, "it allows values that the exact posterior rules out")
    if (usable := usable & np.isfinite(expected)).sum() < 2:
        return None
    if not np.isfinite(differences[usable]).all():
        return ModelCheck(False, "it rules out values that the exact posterior allows")
    # Far below the mode the terms are vast, and so is their rounding.
    tolerance = 1e-11 * (expected[usable].max() - expected[usable])
    gap = (differences[usable] - tolerance).max() - (differences[usable] + tolerance).min()
    noise = np.nan_to_num(rounding[usable], posinf=0).max() + 1e-14 * np.abs(expected[usable]).max()
    if gap <= TOLERANCE + 10 * noise:
        return ModelCheck(True, f"its log density matches the exact one at {usable.sum()} points")
    return ModelCheck(
        False, f"its log density differs from the exact one by an amount that varies by {gap:.2g}"
    )


def _has_density_outside_support(model: Callable[[Columns], Array], exact: ExactPosterior) -> bool:
    """Whether the model has any density just outside a bound of the exact posterior."""
    marginals = [exact.marginal(name) for name in exact.free]
    middle = np.array([marginal.quantile(0.5) for marginal in marginals], float)
    outside = [
        np.where(np.arange(len(middle)) == k, bound + 1e-3 * (bound - middle[k]), middle)
        for k, marginal in enumerate(marginals)
        for bound in marginal.support
        if np.isfinite(bound)
        and not marginal.discrete
        and abs(bound - middle[k]) > 1e-9 * abs(bound)
    ]
    columns = dict(zip(exact.free, np.reshape(outside, (-1, len(middle))).T, strict=True))
    return bool(outside) and bool(np.isfinite(model(columns)).any())
