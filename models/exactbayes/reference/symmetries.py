"""The symmetries that most often give a model several modes: signs, and swapped labels."""

from collections.abc import Iterator
from itertools import combinations, permutations

import numpy as np

from exactbayes.common.arrays import Array
from exactbayes.density.target import Target

type Values = dict[str, Array]

MAX_SYMMETRIC_POINTS = 2_000


def generate_symmetric_points(target: Target, point: Array) -> Array:
    """Return points that a symmetry of the model might map this one to.

    Args:
        target: The model with its data.
        point: Unconstrained, shape (size,).
    """
    indices = np.split(np.arange(target.size), np.cumsum(target.graph.sizes)[:-1])
    variables = [block for block in indices if block[0] >= target.discrete_count]
    elements = [np.array([k]) for block in variables if len(block) <= 12 for k in block]
    swapped = _permute_labels(target, point)
    scalars = [block for block in variables if len(block) == 1][:4] if len(swapped) < 30 else []
    symmetric_points = [_flip_signs(point, variables), _flip_signs(point, elements)]
    symmetric_points += [_flip_signs(x, scalars) for x in swapped]
    affordable = int(np.clip(5e6 / target.cost, 100, MAX_SYMMETRIC_POINTS))
    return np.unique(np.vstack(symmetric_points)[:affordable], axis=0)


def _flip_signs(point: Array, blocks: list[Array]) -> Array:
    """With some of the `blocks` of values negated."""
    depth = len(blocks) if len(blocks) <= 6 else 2 if len(blocks) <= 20 else 1
    subsets = [c for n in range(depth + 1) for c in combinations(blocks, n)] + [tuple(blocks)]
    flipped = np.tile(point, (len(subsets), 1))
    for row, subset in zip(flipped, subsets, strict=True):
        for block in subset:
            row[block] = -point[block]
    return flipped


def _permute_labels(target: Target, point: Array) -> Array:
    batches = target.constrain(point[None])
    values = {rv.name: batches[rv.name][0] for rv in target.graph.variables}
    if not (symmetric_points := [*_permute_axes(values), *_swap_variables(values)]):
        return np.empty((0, target.size))
    return target.select_valid_points(
        {name: np.array([x[name] for x in symmetric_points]) for name in values}
    )


def _permute_axes(values: Values) -> Iterator[Values]:
    """All axes of one length together, as those of a mixture's components."""

    def permute(x: Array, order: tuple[int, ...]) -> Array:
        return x[np.ix_(*(order if n == len(order) else range(n) for n in x.shape))]

    for length in {n for x in values.values() for n in x.shape if 2 <= n <= 8}:
        for order in permutations(range(length)):
            moved = sum(k != index for k, index in enumerate(order))
            if moved == 2 or (moved and length <= 4):
                yield {name: permute(x, order) for name, x in values.items()}


def _swap_variables(values: Values) -> Iterator[Values]:
    """Any two variables of one shape; and mu1 with mu2 together with sigma1 and sigma2."""
    candidates = [(a, b) for a, b in combinations(values, 2) if values[a].shape == values[b].shape][
        :45
    ]
    by_endings: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for a, b in candidates:
        if a[:-1] == b[:-1]:
            by_endings.setdefault((a[-1], b[-1]), []).append((a, b))
    for pairs in [[pair] for pair in candidates] + list(by_endings.values()):
        yield values | {a: values[b] for pair in pairs for a, b in (pair, pair[::-1])}
