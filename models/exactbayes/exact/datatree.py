"""Draws of a posterior as an ArviZ DataTree."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from exactbayes.common.arrays import Columns
from exactbayes.common.errors import InputError, NoReferenceError
from exactbayes.common.labels import escape_slashes
from exactbayes.common.options import TRACE_RESOLUTION, Settings

if TYPE_CHECKING:
    from exactbayes.exact.posterior import ExactPosterior

ESS_MARGIN = 1.25  # over the number of draws; resampling adds noise of its own


def draw_datatree(
    exact: "ExactPosterior", draws: int, chains: int, seed: int | None
) -> xr.DataTree:
    """Return what `ExactPosterior.to_datatree` describes.

    Args:
        exact: The posterior.
        draws: For each chain.
        chains: The number of chains.
        seed: Of the draws.

    Raises:
        NoReferenceError: The posterior could not be computed.
    """
    Settings(
        seed=0 if seed is None else seed, resolution=TRACE_RESOLUTION, draws=draws, chains=chains
    )
    if exact.doubts:
        raise NoReferenceError(" ".join(exact.doubts))
    attributes = {
        "inference_library": "exactbayes",
        "method": exact.method,
        "cdf_error": exact.cdf_error,
    }
    if exact.extend_sample:
        attributes["effective_sample_size"] = exact.extend_sample(ESS_MARGIN * draws * chains)
    columns = _get_sampler(exact)(draws * chains, np.random.default_rng(seed))
    columns = {name: np.reshape(x, (chains, draws)) for name, x in columns.items()}
    posterior = (exact.build_dataset or _build_plain_dataset)(columns)
    return xr.DataTree.from_dict(
        {"/": xr.Dataset(attrs=attributes), "posterior": posterior.assign_attrs(attributes)}
    )


def _get_sampler(exact: "ExactPosterior") -> Callable[[int, np.random.Generator], Columns]:
    if exact.sample:
        return exact.sample
    if len(exact.marginals) != 1:
        raise InputError("the posterior has only marginals, so it has no joint draws")
    return lambda count, rng: {n: x.quantile(rng.random(count)) for n, x in exact.marginals.items()}


def _build_plain_dataset(columns: Columns) -> xr.Dataset:
    return xr.Dataset({escape_slashes(str(n)): (("chain", "draw"), x) for n, x in columns.items()})
