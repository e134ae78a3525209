"""Fit every model by least squares, and sum over them."""

import numpy as np

from exactbayes.common.arrays import Array, Columns, build_cartesian_product, normalise_log_weights
from exactbayes.common.labels import label_elements
from exactbayes.exact.marginals import Discrete
from exactbayes.exact.posterior import ExactPosterior, resample_indices
from exactbayes.families.design import Design


def enumerate_models(design: Design, g: float, prior: float) -> tuple[Array, Array]:
    """Return each choice of predictors, in binary order, and its log posterior weight.

    Args:
        design: The predictors and the response.
        g: Of Zellner's prior.
        prior: The probability that each predictor is included.
    """
    choices = build_cartesian_product(*[np.array([0.0, 1])] * len(design.predictors))
    columns = choices[:, design.column_terms] == 1
    x, rows = design.cholesky_factor[1:, 1:], design.row_count  # the centred predictors, rotated
    y, x = x @ design.estimate[1:], x / np.linalg.norm(x, axis=0)
    explained = np.array([np.sum((np.linalg.qr(x[:, row])[0].T @ y) ** 2) for row in columns])
    count, shrunk = choices.sum(axis=1), y @ y + design.squares - g / (1 + g) * explained
    log_prior = count * np.log(prior) + (choices.shape[1] - count) * np.log1p(-prior)
    penalties = columns.sum(axis=1) / 2 * np.log1p(g)
    return choices, log_prior - penalties - (rows - 1) / 2 * np.log(shrunk)


def compute_exact_posterior(
    predictors: list[str], choices: Array, log_weights: Array
) -> ExactPosterior:
    """Return the posterior of which predictors are included.

    Args:
        predictors: Their names.
        choices: From `enumerate_models`.
        log_weights: From `enumerate_models`.
    """
    names, weights = (
        label_elements("include", {"predictor": predictors}),
        normalise_log_weights(log_weights)[0],
    )
    probabilities = np.column_stack([weights @ (1 - choices), weights @ choices])

    def log_density(at: Columns) -> Array:
        rows = np.ravel_multi_index([at[name].astype(int) for name in names], [2] * len(names))
        return np.asarray(log_weights[rows])

    return ExactPosterior(
        marginals={
            name: Discrete(np.array([0.0, 1]), p, (0, 1))
            for name, p in zip(names, probabilities, strict=True)
        },
        sample=lambda count, rng: dict(
            zip(names, choices[resample_indices(weights, count, rng)].T, strict=True)
        ),
        log_density=log_density,
    )
