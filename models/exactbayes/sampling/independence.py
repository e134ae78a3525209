"""The acceptance step of Metropolis-Hastings with independent proposals (Tierney 1994)."""

import numpy as np

from exactbayes.common.arrays import Array

WARMUP = 100  # proposals at the start of each chain, which are discarded


def accept_proposals(log_weights: Array, chains: int, rng: np.random.Generator) -> Array:
    """Return the index of the proposal at each step after the warm-up, shape (chains, draws).

    Args:
        log_weights: The log of the target's density over the proposal's, for each proposal.
        chains: The number of chains, among which the proposals are divided in order.
        rng: The random generator.
    """
    weights, length = log_weights.tolist(), len(log_weights) // chains
    states, current = [], 0
    for k, threshold in enumerate(rng.exponential(size=len(weights)).tolist()):
        if k % length == 0 or weights[k] + threshold > weights[current]:
            current = k
        states.append(current)
    return np.reshape(states, (chains, -1))[:, WARMUP:]
