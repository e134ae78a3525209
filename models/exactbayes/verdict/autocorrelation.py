"""The Monte Carlo error of averages over autocorrelated draws.

Method: block means, and then the initial positive sequence estimator (Geyer 1992).
Assumption: the chains are stationary, which the gates on ESS and R-hat stand for.
"""

import math

import numpy as np
from scipy import fft

from exactbayes.common.arrays import Array

MAX_BLOCKS = 250


def get_block_size(draws: int) -> int:
    """Return the number of draws in one block.

    Args:
        draws: In one chain.
    """
    return math.ceil(draws / MAX_BLOCKS)


def compute_block_means(series: Array) -> Array:
    """Return at most MAX_BLOCKS means along the last axis; the first few draws may be left out.

    Args:
        series: Shape (..., draws).
    """
    size = get_block_size(series.shape[-1])
    selected = series[..., series.shape[-1] % size :]
    return np.asarray(selected.reshape(*series.shape[:-1], -1, size) @ np.full(size, 1 / size))


def estimate_variance_of_mean(blocks: Array) -> tuple[Array, Array]:
    """Return the squared standard error of each mean, and its degrees of freedom.

    This is Geyer's initial positive sequence, around the mean of all chains, so that chains which
    disagree widen the error.

    Args:
        blocks: Shape (..., chains, blocks).
    """
    chains, length = blocks.shape[-2:]
    centred = blocks - blocks.mean(axis=(-2, -1), keepdims=True)
    spectrum = fft.rfft(centred, 2 * length)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=-2)
    covariances = fft.irfft(power)[..., : length - length % 2] / length
    pairs = covariances[..., ::2] + covariances[..., 1::2]
    selected = np.logical_and.accumulate(pairs > 0, axis=-1)
    total = np.maximum(
        2 * (pairs * selected).sum(axis=-1) - covariances[..., 0], covariances[..., 0] / 2
    )
    window = np.maximum(4 * selected.sum(axis=-1) - 1, 1)
    return total / (chains * length), np.maximum(chains * length / window, 2)
