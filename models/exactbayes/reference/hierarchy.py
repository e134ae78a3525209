"""Find the conditionally independent groups of a model by experiment, and test them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import numpy as np
from scipy import sparse

from exactbayes.common.arrays import Array
from exactbayes.density.target import Target
from exactbayes.integration.marginalisation.groups import RULE_SIZES

MIN_GROUPS = 4
MAX_DISCRETE_STATES = 40
MAX_GLOBAL_PARAMETERS = 60
DISPLACEMENT_SCALES = 0.3, 0.3, 1.0, 3.0  # sds of the effects' displacements
TAIL_SCALES = 1, 1, 2, 4  # factors on the effects' distances from their medians


@dataclass(frozen=True)
class Hierarchy:
    """A model's split into global parameters and conditionally independent groups."""

    target: Target
    effect_indices: Array
    """Of the effects in a point, by group and effect."""
    term_group_matrix: sparse.csr_array
    """Which group each term of the log density belongs to. The last row is for none."""
    test_points: Array
    """The points around which that was seen."""

    @cached_property
    def global_indices(self) -> Array:
        """Of the global parameters in a point."""
        return np.setdiff1d(np.arange(self.target.size), self.effect_indices)

    def build_points(self, global_values: Array, effects: Array) -> Array:
        """Return the model's unconstrained points.

        Args:
            global_values: Of the global parameters, along the last axis.
            effects: Shape (..., groups, effects).
        """
        points = np.empty((*effects.shape[:-2], self.target.size))
        points[..., self.effect_indices], indices = effects, self.global_indices
        points[..., indices] = global_values[..., : len(indices)]
        discrete = points[..., : self.target.discrete_count]
        discrete.round(out=discrete)
        return points

    def compute_terms(self, global_values: Array, effects: Array) -> tuple[Array, Array]:
        """Return the log density of no group, and that of each group.

        Args:
            global_values: Of the global parameters, along the last axis.
            effects: Shape (..., groups, effects).
        """
        points = self.build_points(global_values, effects).reshape(-1, self.target.size)
        sums = self.sum_terms(points).reshape(*effects.shape[:2], -1)
        if not len(self.global_indices):  # one standard normal stands in
            sums[..., -1] -= (global_values[:, 0] ** 2 + np.log(2 * np.pi)) / 2
        return sums[..., -1], sums[..., :-1]

    def sum_terms(self, points: Array) -> Array:
        """Return the log density of each group, and last that of no group, for each point.

        Args:
            points: Unconstrained points, shape (n, size).
        """
        sums = np.vstack(
            [self._sum_chunk(subset) for subset in self.target.split_into_chunks(points)]
        )
        return np.where(sums < np.inf, sums, -np.inf)

    def _sum_chunk(self, points: Array) -> Array:
        return np.asarray(
            (self.term_group_matrix @ np.vstack([x.T for x in self.target.compute_terms(points)])).T
        )


def find_hierarchy(target: Target, test_points: Array) -> Hierarchy | None:
    """Return the split with the most effects in groups that share no term; None if there is none.

    Args:
        target: The model with its data.
        test_points: Unconstrained points, shape (n, size).
    """
    candidates = [
        x for x in _generate_effect_indices(target) if target.size - x.size <= MAX_GLOBAL_PARAMETERS
    ]
    if candidates:
        target.graph.terms.verify(target.data, test_points)
    for indices in sorted(candidates, key=lambda places: -places.size):
        if (term_groups := _assign_terms_to_groups(target, indices, test_points)) is not None:
            return Hierarchy(target, indices, term_groups, test_points)
    return None


def _generate_effect_indices(target: Target) -> Iterator[Array]:
    """Up to three slices of the variables along axes of one length, or one discrete slice."""
    blocks: dict[int, list[Array]] = {}
    ends = np.cumsum(target.graph.sizes)
    for shape, end, size in zip(target.graph.shapes, ends, target.graph.sizes, strict=True):
        indices: Array = np.arange(end - size, end).reshape(shape)
        views = [np.moveaxis(indices, axis, 0).reshape(n, -1) for axis, n in enumerate(shape) if n]
        for view in views + ([indices.reshape(-1, 1)] if len(shape) > 1 else []):
            if len(view) >= MIN_GROUPS:
                blocks.setdefault(len(view), []).append(view)
    for alike in blocks.values():
        for chosen in (c for n in (1, 2, 3) for c in combinations(alike[:6], n)):
            indices = np.hstack(chosen)
            if indices.shape[1] not in RULE_SIZES or len(np.unique(indices)) < indices.size:
                continue
            if indices.min() >= target.discrete_count or (
                indices.shape[1] == 1
                and np.ptp(target.discrete_bounds[indices]) < MAX_DISCRETE_STATES
            ):
                yield indices


def _assign_terms_to_groups(
    target: Target, indices: Array, test_points: Array
) -> sparse.csr_array | None:
    """Move the groups by each bit of their number: the terms that change spell it out."""
    count, rng = len(indices), np.random.default_rng(0)
    bits = np.arange(count) >> np.arange(int(count - 1).bit_length())[:, None] & 1
    moved = np.vstack([np.zeros(count), bits, 1 - bits]).astype(bool)
    changed, discrete = None, target.discrete_count
    for test_point, scale in product(test_points, DISPLACEMENT_SCALES):
        base, other = (
            test_point + rng.normal(0, sd, target.size) for sd in (DISPLACEMENT_SCALES[0], scale)
        )
        base[:discrete] = other[:discrete] = target.initial[:discrete]
        if indices.min() < discrete:
            low, high = target.discrete_bounds[indices[:, 0]].T
            steps = rng.integers(1, np.maximum(high - low, 1) + 1)
            other[indices[:, 0]] = low + (base[indices[:, 0]] - low + steps) % (high - low + 1)
        points = np.tile(base, (len(moved), 1))
        points[:, indices] = np.where(moved[..., None], other[indices], base[indices])
        terms = np.hstack(by_variable := target.compute_terms(points))
        with np.errstate(invalid="ignore"):
            differs = ~np.isclose(terms[1:], terms[0], rtol=1e-12, atol=1e-13, equal_nan=True)
        changed = differs if changed is None else changed | differs
    assert changed is not None
    ones, zeros = np.split(changed, 2)
    touched = changed.any(axis=0)
    groups = np.where(touched, 2 ** np.arange(len(bits)) @ ones, count)
    if (ones == zeros)[:, touched].any() or (groups[touched] >= count).any():
        return None
    # A term that did not change is valid in any group, and one of a constraint belongs to its own.
    for part in np.split(groups, np.cumsum([x.shape[1] for x in by_variable])[:-1]):
        if len(part) == count and ((part == np.arange(count)) | (part == count)).all():
            part[:] = np.arange(count)
    terms = np.arange(len(groups))
    return sparse.csr_array((np.ones(len(terms)), (groups, terms)), (count + 1, len(terms)))


def has_same_groups(hierarchy: Hierarchy, test_points: Array) -> bool:
    """Return whether the experiment assigns the terms to the same groups around `test_points`.

    Args:
        hierarchy: The groups that were found.
        test_points: Unconstrained points, shape (n, size).
    """
    term_groups = _assign_terms_to_groups(hierarchy.target, hierarchy.effect_indices, test_points)
    return (
        term_groups is not None and not (term_groups - hierarchy.term_group_matrix).count_nonzero()
    )


def has_independent_groups(hierarchy: Hierarchy, points: Array) -> bool:
    """Test the factorisation against the full density, at `points` and far into their tails.

    Half of the groups take their effects from another point. That must change neither the terms of
    the other groups nor the term of no group, and all terms must add up to the model's density.

    Args:
        hierarchy: The factorisation under test.
        points: Unconstrained draws of the reference and of the trace, shape (n, size).

    Returns:
        Whether the factorisation held at every point.
    """
    target, indices, rng = hierarchy.target, hierarchy.effect_indices, np.random.default_rng(0)
    medians, effects = np.median(points[:, indices], axis=0), points[:, indices]
    scales = rng.choice(TAIL_SCALES, (len(points), 1, 1))
    if indices.min() >= target.discrete_count:
        effects = medians + scales * (effects - medians)
    is_swapped = rng.random(effects.shape[:2]) < 0.5
    swapped = np.where(is_swapped[..., None], np.roll(effects, 1, axis=0), effects)
    before, after = points.copy(), points.copy()
    before[:, indices], after[:, indices] = effects, swapped
    first, second = (hierarchy.sum_terms(x) for x in (before, after))
    is_unchanged = np.isclose(first, second, rtol=1e-9, atol=1e-6)
    is_unchanged[:, :-1] |= is_swapped
    is_complete = np.isclose(first.sum(axis=1), target.batch_logp(before), rtol=1e-6, atol=1e-5)
    return bool(is_unchanged.all() and is_complete.all())
