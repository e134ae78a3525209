"""Draws that come as arrays, as a table, or as Stan writes them."""

import math
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from exactbayes.common.arrays import Array
from exactbayes.common.errors import InputError
from exactbayes.inputs.table import Table

CHAIN = ["chain", ".chain", "chain__", "chains"]
DRAW = ["draw", ".iteration", "iteration", "iter__", "iter", ".draw", "draw__"]
WORDS = {"true": 1.0, "false": 0.0, "inf": np.inf, "+inf": np.inf, "-inf": -np.inf}


def convert_arrays(arrays: Mapping[str, object]) -> xr.Dataset:
    """Return a posterior group.

    Args:
        arrays: By variable, each indexed by chain and draw.

    Raises:
        InputError: The input is unreadable or ambiguous, as the message says.
    """
    try:
        values = {name: np.atleast_2d(np.asarray(x, float)) for name, x in arrays.items()}
        dims = {name: [f"{name}_dim_{k}" for k in range(x.ndim - 2)] for name, x in values.items()}
        dataset = xr.Dataset(
            {name: (["chain", "draw", *dims[name]], values[name]) for name in dims}
        )
    except (TypeError, ValueError):
        raise InputError("draws must be arrays of numbers with one shape, (chain, draw)") from None
    return dataset.assign_coords({dim: np.arange(size) for dim, size in dataset.sizes.items()})


def is_stan_csv(head: bytes) -> bool:
    """Return whether a file that starts with these bytes was written by CmdStan or RStan.

    Args:
        head: The start of a file.
    """
    return bool(re.match(rb"#\s*(stan_version_major|\w+ [Gg]enerated by Stan)", head))


def read_stan_csv(path: Path) -> xr.Dataset:
    """Return one chain, without the warm-up rows that its comments declare.

    Args:
        path: A CSV file of CmdStan or RStan.

    Raises:
        InputError: The input is unreadable or ambiguous, as the message says.
    """
    import stanio

    try:
        header, (rows,) = stanio.read_csv(str(path))
        with path.open() as file:
            settings = dict(re.findall(r"(?m)^#\s*(\w+) ?= ?(\S+)", file.read(20_000)))
    except ValueError as error:
        raise InputError(f"{path.name} is cut short, or is not as Stan wrote it: {error}") from None
    skipped = 1 if settings.get("method") == "variational" else 0  # that row is the mean
    algorithm = settings.get("algorithm", settings.get("sampler_t", "")).lower()
    if settings.get("save_warmup", "").lower() in ("1", "true") and algorithm != "fixed_param":
        warmup = settings.get("num_warmup") or settings.get("warmup", 0)  # CmdStan's, or RStan's
        skipped = math.ceil(int(warmup) / int(settings.get("thin", 1)))
    names = header.split(",")
    return convert_arrays(dict(zip(names, rows.reshape(-1, len(names))[skipped:].T, strict=True)))


def convert_table(source: Path | pd.DataFrame) -> xr.Dataset:
    """Return a posterior group. An unreadable column keeps its error, in case it is a parameter.

    Args:
        source: A table with a row for each draw.

    Raises:
        InputError: The input is unreadable or ambiguous, as the message says.
    """
    from exactbayes.inputs.reader import read_table

    table = read_table(source, [*CHAIN, *DRAW]).drop_blank_rows()
    table.point_is_decimal = True  # a program wrote 1.234, and never meant a thousand
    chain, draw = table.find(None, CHAIN), table.find(None, DRAW)
    columns, error_messages = {}, {}
    for name in table.columns:
        if name not in (chain, draw, *DRAW, "column 1"):
            try:
                columns[name] = _parse_numbers(table, name)
            except InputError as error:
                columns[name], error_messages[name] = np.full(len(table), np.nan), str(error)
    if len(columns) == len(error_messages):
        raise InputError(
            next(iter(error_messages.values()), "no column holds the draws of a parameter")
        )

    position = table.read_numbers(draw) if draw else np.arange(len(table))
    chains = np.zeros(len(table), int)
    if chain:  # padding sorts numbers as numbers
        chains = table.read_text(chain).str.zfill(8).factorize(sort=True)[0]
    lengths = np.bincount(chains)
    if np.ptp(lengths):
        row = table.cells.index[chains == lengths.argmin()][0]
        table.raise_error(
            f"the chains differ in length: the one that begins in row {row} has {lengths.min():,} "
            f"where the longest has {lengths.max():,}"
        )
    order = np.lexsort([position, chains]).reshape(len(lengths), -1)
    if (np.diff(position[order]) == 0).any():
        table.raise_error("a draw's number occurs twice in one chain: is the chain column missing?")
    draws = convert_arrays({name: x[order] for name, x in columns.items()})
    for name, error_message in error_messages.items():
        draws[name].attrs["unreadable"] = error_message
    return draws


def _parse_numbers(table: Table, column: str) -> Array:
    cells = table.cells[column]
    if cells.dtype.kind in "iuf":
        return np.asarray(cells.to_numpy(float))
    try:
        return np.asarray(cells.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan))
    except ValueError:
        spelled = cells.str.lower().map(WORDS).to_numpy(float)
        if (known := ~np.isnan(spelled)).any():
            table.cells[column] = cells.mask(known, "")
        return np.where(known, spelled, table.read_numbers(column))
