"""What a sampler is, and those that have a name."""

from importlib.util import find_spec
from typing import Protocol

import numpy as np
import xarray as xr

from exactbayes.common.errors import DiscreteParameterError, InputError
from exactbayes.common.options import SamplerChoice, Trace
from exactbayes.density.target import Target
from exactbayes.inputs.traces import read_trace
from exactbayes.sampling.gibbs import Gibbs
from exactbayes.sampling.initialisation import MAX_SEARCHED_PARAMETERS
from exactbayes.sampling.marginalised_nuts import MarginalisedNuts
from exactbayes.sampling.nuts import Nuts
from exactbayes.sampling.pymc_sampler import PymcSampler

MAX_DISCRETE_STATES = 20_000


class Sampler(Protocol):
    """What a user's sampler must be."""

    def __call__(self, target: Target, draws: int, chains: int, seed: int, /) -> Trace:
        """Return points of shape (chains, draws, size), or anything that `trace` takes.

        Args:
            target: The model with its data.
            draws: The number for each chain.
            chains: The number of chains.
            seed: Of the random generator.
        """


def get_sampler_name(sampler: SamplerChoice) -> str:
    """Return the name to report.

    Args:
        sampler: A name or a function.
    """
    default = getattr(sampler, "__name__", type(sampler).__name__)
    return sampler if isinstance(sampler, str) else str(getattr(sampler, "name", default))


def choose_sampler(choice: SamplerChoice, target: Target, nuts: Nuts) -> Sampler:
    """Return the sampler that a choice stands for.

    Args:
        choice: A name or a function.
        target: The model with its data.
        nuts: The problem's own settings of NUTS.

    Raises:
        DiscreteParameterError: It cannot take discrete parameters.
        InputError: It needs a gradient, or is not installed.
    """
    if not isinstance(choice, str):
        return choice
    counts = np.diff(target.discrete_bounds) + 1
    continuous = target.size - target.discrete_count
    if choice == "auto" and not continuous and counts.max() <= MAX_DISCRETE_STATES:
        return Gibbs()
    if choice in ("auto", "nutpie") and continuous and target.graph.has_gradient:
        if not target.discrete_count:
            return nuts
        if counts.prod() <= MAX_DISCRETE_STATES and continuous <= MAX_SEARCHED_PARAMETERS:
            return MarginalisedNuts(target_accept=nuts.target_accept)
    if target.discrete_count and choice in ("nutpie", "numpyro", "slice"):
        raise DiscreteParameterError(
            f"the {choice} sampler cannot move this model's discrete parameters"
        )
    if choice in ("nutpie", "numpyro") and not target.graph.has_gradient:
        raise InputError(f"the model has no gradient, which the {choice} sampler needs")
    if choice == "numpyro" and not find_spec("numpyro"):
        raise InputError("the numpyro sampler needs an extra: pip install 'exactbayes[numpyro]'")
    return PymcSampler("pymc" if choice == "auto" else choice, nuts.target_accept)


def run_sampler(
    sampler: Sampler, target: Target, draws: int, chains: int, seed: int
) -> xr.DataTree:
    """Return a sampler's output as a trace.

    Args:
        sampler: Ours or a user's.
        target: The model with its data.
        draws: The number for each chain.
        chains: The number of chains.
        seed: Of the random generator.

    Raises:
        InputError: The output is missing or has the wrong shape.
    """
    output = sampler(target, draws, chains, seed)
    if output is None:
        raise InputError("the sampler returned nothing")
    listed = isinstance(output, list | tuple) and not (output and isinstance(output[0], str))
    if not (listed or hasattr(output, "__array_namespace__")):
        return read_trace(output)
    try:
        points = np.array(output, float)
    except ValueError:
        raise InputError(
            "the sampler returned chains of the wrong shape: unequal lengths"
        ) from None
    if (
        points.ndim != 3
        or points.shape[2] != target.size
        or points[..., 0].size < chains * draws
        or points.shape[1] < min(draws, 100)
    ):
        raise InputError(
            f"the sampler returned the wrong shape, {points.shape}; "
            f"(chains, draws, size) is {(chains, draws, target.size)}"
        )
    points[..., : target.discrete_count] = points[..., : target.discrete_count].round()
    return target.build_trace(points, {})
