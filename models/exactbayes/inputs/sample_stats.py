"""A sampler's statistics, aligned with the posterior's draws, under ArviZ's names."""

from collections.abc import Collection

import numpy as np
import xarray as xr

from exactbayes.common.errors import InputError

SAMPLE_DIMS = "chain", "draw"
# As named by ArviZ and PyMC, Stan, Turing, BlackJAX and TensorFlow Probability.
DIVERGENCE_FLAGS = (
    *("diverging", "divergent__", "n_divergent__", "divergent", "numerical_error"),
    *("is_divergent", "has_divergence"),
)
WARMUP_FLAGS = "tune", "tuning", "warmup", "is_warmup", "is_adapt"


def count_divergences(trace: xr.DataTree) -> int:
    """Return the number of divergent draws in a trace that `read_trace` returned.

    Args:
        trace: With a `posterior` group.
    """
    statistics = trace.children.get("sample_stats")
    if statistics is None or "diverging" not in statistics:
        return 0
    return int(statistics["diverging"].sum())


def align_statistics(
    posterior: xr.Dataset, statistics: xr.Dataset
) -> tuple[xr.Dataset, xr.Dataset]:
    """Order the draws by label, drop the warm-up, and flag divergences as `diverging`.

    Args:
        posterior: Draws by chain and draw. It may hold statistics too, as Stan's tables do.
        statistics: The `sample_stats` group, which may be empty or hold more draws.

    Returns:
        The posterior and the statistics, with the same chains and draws.

    Raises:
        InputError: The statistics belong to other draws.
    """
    for dim in SAMPLE_DIMS:
        if dim in statistics.dims:
            statistics = _align_along(dim, statistics, posterior)
        # Draws that were shuffled would hide their autocorrelation.
        index = posterior.indexes.get(dim)
        if index is not None and index.is_unique and not index.is_monotonic_increasing:
            order = {dim: index.argsort()}
            posterior = posterior.isel(order)
            statistics = statistics.isel(order, missing_dims="ignore")
    if (diverging := _find_flags(DIVERGENCE_FLAGS, posterior, statistics)) is not None:
        statistics = statistics.assign(diverging=diverging)
    is_warmup = _find_flags(WARMUP_FLAGS, posterior, statistics)
    if is_warmup is not None and is_warmup.any():
        is_kept = ~is_warmup.any("chain").values
        # Warm-up comes first; anything else is a parameter of that name.
        if is_kept.any() and is_kept[is_kept.argmax() :].all():
            posterior = posterior.isel(draw=is_kept)
            statistics = statistics.isel(draw=is_kept, missing_dims="ignore")
    return posterior, statistics


def _align_along(dim: str, statistics: xr.Dataset, posterior: xr.Dataset) -> xr.Dataset:
    labels, available = posterior.indexes.get(dim), statistics.indexes.get(dim)
    if labels is not None and available is not None:
        if labels.equals(available):
            return statistics
        if available.is_unique and labels.isin(available).all():
            return statistics.reindex({dim: labels})
    if statistics.sizes[dim] != posterior.sizes[dim]:
        raise InputError(
            f"sample_stats has {statistics.sizes[dim]:,} values of {dim!r} and posterior has "
            f"{posterior.sizes[dim]:,}, with coordinates that cannot be aligned"
        )
    statistics = statistics.drop_vars(dim, errors="ignore")
    return statistics if labels is None else statistics.assign_coords({dim: labels})


def _find_flags(names: Collection[str], *groups: xr.Dataset) -> xr.DataArray | None:
    """Return whether any variable with one of these names is true, for each chain and draw."""
    flags = None
    for group in groups:
        for name, x in group.items():
            is_flag = str(name).casefold() in names and set(SAMPLE_DIMS) <= set(x.dims)
            if (
                is_flag
                and x.dtype.kind in "biuf"
                and np.isin(np.nan_to_num(x.values), [0, 1]).all()
            ):
                is_set = (x > 0).any([dim for dim in x.dims if dim not in SAMPLE_DIMS])
                flags = is_set if flags is None else flags | is_set
    return None if flags is None else flags.transpose(*SAMPLE_DIMS)
