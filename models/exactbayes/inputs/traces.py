"""Draws from any sampler, as an ArviZ DataTree."""

import glob
from collections.abc import Mapping
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from exactbayes.common.errors import InputError
from exactbayes.common.labels import escape_slashes
from exactbayes.common.options import Trace
from exactbayes.inputs.sample_stats import align_statistics, count_divergences
from exactbayes.inputs.trace_tables import convert_arrays, convert_table, is_stan_csv, read_stan_csv

NETCDF_SIGNATURES = (b"\x89HDF", b"CDF\x01", b"CDF\x02")
UNNAMED = "values"


def read_trace(source: Trace) -> xr.DataTree:
    """Return the draws as a DataTree.

    Several files, or a pattern that matches several, are chains of one run.

    Args:
        source: In any form that `check` takes.
    """
    if isinstance(source, str | PathLike):
        source = [source]
    if isinstance(source, list | tuple) and all(isinstance(x, str | PathLike) for x in source):
        files = [file for pattern in source for file in _expand_paths(pattern)]
        return _join_chains([_convert_to_tree(_read_file(file)) for file in files], files)
    return _convert_to_tree(source)


def _expand_paths(pattern: str | PathLike[str]) -> list[Path]:
    matches = [] if Path(pattern).exists() else sorted(glob.glob(str(pattern)))
    return list(map(Path, matches)) or [Path(pattern)]


def _read_file(path: Path) -> xr.Dataset | xr.DataTree:
    head = b""
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(200)
    if not head.startswith(NETCDF_SIGNATURES):
        return read_stan_csv(path) if is_stan_csv(head) else convert_table(path)
    try:
        with xr.open_datatree(path) as opened:
            return opened.load()
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as netCDF: {error}") from None


def _convert_to_tree(source: Trace) -> xr.DataTree:
    if convert := getattr(source, "to_datatree", None):  # the InferenceData of ArviZ 0.x
        source = convert()
    if isinstance(source, xr.DataTree) and "posterior" in source.children:
        groups = {path: group.copy() for path, group in source.to_dict(relative=True).items()}
        draws = _index_by_chain(groups["posterior"])
    else:
        draws, groups = _index_by_chain(_convert_to_dataset(source)), {}
        draws = draws.rename({name: escape_slashes(str(name)) for name in draws.variables})
    statistics = groups.get("sample_stats", xr.Dataset())
    if {"draw", "sample"} & set(statistics.dims):
        statistics = _index_by_chain(statistics)
    groups["posterior"], statistics = align_statistics(draws, statistics)
    if statistics:
        groups["sample_stats"] = statistics
    for group in groups.values():
        if isinstance(group.attrs.get("sample_dims"), str):  # as format 1 could store it
            group.attrs["sample_dims"] = [dim for dim in ("chain", "draw") if dim in group.dims]
    return xr.DataTree.from_dict(groups)


def _convert_to_dataset(source: Trace) -> xr.Dataset:
    match source:
        case xr.DataTree():
            return source.to_dataset()
        case xr.Dataset():
            return source
        case xr.DataArray():
            return source.to_dataset(name=source.name or UNNAMED)
        case pd.DataFrame():
            return convert_table(source)
        case pd.Series():
            return convert_table(source.to_frame(source.name or UNNAMED))
        case Mapping():
            return convert_arrays({str(name): x for name, x in source.items()})
    return convert_arrays({UNNAMED: source})


def _index_by_chain(draws: xr.Dataset) -> xr.Dataset:
    if "sample" in draws.dims and "chain" not in draws.dims:  # as az.extract leaves them
        index = draws.indexes.get("sample")
        if isinstance(index, pd.MultiIndex) and len(index) == np.prod(
            index.remove_unused_levels().levshape
        ):
            draws = draws.unstack("sample")
        else:
            draws = draws.drop_vars(["sample", "chain", "draw"], errors="ignore").rename(
                sample="draw"
            )
    if "draw" in draws.dims and "chain" not in draws.dims:
        draws = draws.drop_vars("chain", errors="ignore").expand_dims(chain=[0])
    if not all(draws.sizes.get(dim) for dim in ("chain", "draw")):
        raise InputError("the trace has no posterior draws with the dimensions chain and draw")
    return draws.transpose("chain", "draw", ...)


def _join_chains(traces: list[xr.DataTree], files: list[Path]) -> xr.DataTree:
    if not traces:
        raise InputError("the list of traces is empty")
    if len(traces) == 1:
        return traces[0]
    posteriors = [trace["posterior"].to_dataset() for trace in traces]
    first = posteriors[0]
    for file, draws in zip(files, posteriors, strict=True):
        if set(draws) != set(first):
            odd = min(map(str, set(draws) ^ set(first)))
            raise InputError(f"{odd!r} is in only one of {files[0].name} and {file.name}")
        if draws.sizes["draw"] != first.sizes["draw"]:
            raise InputError(
                f"the chains differ in length: {file.name} has {draws.sizes['draw']:,} draws "
                f"where {files[0].name} has {first.sizes['draw']:,}"
            )

    def read_flags(trace: xr.DataTree, draws: xr.Dataset) -> xr.Dataset:
        if count_divergences(trace):
            return trace["sample_stats"].to_dataset()[["diverging"]]
        return xr.zeros_like(draws["chain"] == draws["draw"]).to_dataset(name="diverging")

    groups = {"posterior": posteriors, "sample_stats": list(map(read_flags, traces, posteriors))}
    try:
        return xr.DataTree.from_dict(
            {name: _stack_datasets(parts) for name, parts in groups.items()}
        )
    except ValueError:
        raise InputError("the files of the trace differ in the labels of a dimension") from None


def _stack_datasets(parts: list[xr.Dataset]) -> xr.Dataset:
    bare = [part.drop_vars(["chain", "draw"], errors="ignore") for part in parts]
    aligned = xr.align(*bare, join="inner", exclude=["chain", "draw"])
    if any(a.sizes != b.sizes for a, b in zip(aligned, bare, strict=True)):
        raise ValueError("a label is missing from a file")
    complete = xr.concat(aligned, "chain", data_vars="all", combine_attrs="drop_conflicts")
    return complete.assign_coords(
        {dim: np.arange(complete.sizes[dim]) for dim in ("chain", "draw")}
    )
