"""Align the elements of one variable of a trace with those of a posterior.

Labels decide wherever they can: dimensions by name, and coordinates by value. Position is the last
resort, and a numbering that could be read in two ways is refused.
"""

import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import permutations

import numpy as np
import pandas as pd
import xarray as xr

from exactbayes.common.errors import InputError
from exactbayes.common.formatting import IS_COMMAND, format_name_list, format_option
from exactbayes.common.labels import Label

AUTOMATIC_DIMENSION = re.compile(r"_dim_(\d+)$")
MAX_PERMUTED_AXES = 5


@dataclass(frozen=True)
class Axis:
    """One dimension of a variable."""

    name: str
    """Empty for the columns of a table."""
    labels: list[str]
    is_positional: bool = False
    """Whether the library that made the array chose the labels, as for `theta_dim_0`."""


def align_elements(
    trace_labels: Sequence[Label],
    model_labels: Sequence[Label],
    unindexed_dims: set[str],
    is_one_based: bool,
) -> tuple[dict[Label, int], bool]:
    """Find the trace's element for each element of the posterior that it holds.

    Args:
        trace_labels: The elements of the variable in the trace.
        model_labels: Its elements in the posterior.
        unindexed_dims: The trace's dimensions that have no coordinates.
        is_one_based: Whether the spelling, such as Stan's `theta.1`, shows a numbering from 1.

    Returns:
        An index into `trace_labels` for each element, and whether a position stood in for a label.

    Raises:
        InputError: The elements cannot be matched, or can be in two ways.
    """
    name, rank = model_labels[0].variable, len(model_labels[0].coords)
    if len(set(trace_labels)) < len(trace_labels):
        raise InputError(f"the trace holds {name} twice")
    if len(trace_labels) == len(model_labels) == 1 and not (trace_labels[0].coords and rank):
        return {model_labels[0]: 0}, False
    if {len(label.coords) for label in trace_labels} != {rank}:
        if set(trace_labels) <= set(model_labels):  # names with commas in them
            return {label: index for index, label in enumerate(trace_labels)}, False
        raise InputError(
            f"the trace has {format_name_list(trace_labels[:2])} where there is "
            f"{format_name_list(model_labels[:2])}"
        )
    trace_axes, model_axes = _get_axes(trace_labels, unindexed_dims), _get_axes(model_labels, set())
    order = _order_axes(trace_axes, model_axes)
    mappings = [
        _map_labels(trace_axes[k], axis, is_one_based, trace_labels[0])
        for k, axis in zip(order, model_axes, strict=True)
    ]
    relabelled = [
        tuple(mapping[label.coords[k]] for mapping, k in zip(mappings, order, strict=True))
        for label in trace_labels
    ]
    source, destination = xr.align(
        _index_elements(relabelled), _index_elements([x.coords for x in model_labels]), join="inner"
    )
    if len(source) < len(trace_labels):
        raise InputError(f"the trace has elements of {name} that the posterior lacks")
    by_position = any(
        _normalise_label(old) != _normalise_label(new)
        for mapping in mappings
        for old, new in mapping.items()
        if old != new
    )
    pairs = zip(destination.values.tolist(), source.values.tolist(), strict=True)
    return {model_labels[k]: index for k, index in pairs}, by_position


def _index_elements(coords: list[tuple[str, ...]]) -> xr.DataArray:
    index = pd.Index(coords, tupleize_cols=False)
    return xr.DataArray(np.arange(len(coords)), {"element": index}, "element")


def _get_axes(labels: Sequence[Label], unindexed_dims: set[str]) -> list[Axis]:
    columns = list(zip(*(label.coords for label in labels), strict=True))
    names = next((label.dims for label in labels if label.dims), [""] * len(columns))
    return [
        Axis(name, list(dict.fromkeys(column)), _is_automatic(name) or name in unindexed_dims)
        for name, column in zip(names, columns, strict=True)
    ]


def _is_automatic(dimension: str) -> bool:
    return bool(AUTOMATIC_DIMENSION.search(dimension))


def _order_axes(trace_axes: list[Axis], model_axes: list[Axis]) -> list[int]:
    """Return the trace's axis for each of the model's: by name, by number, or by its labels."""
    names = [axis.name for axis in trace_axes]
    order = {
        k: names.index(axis.name)
        for k, axis in enumerate(model_axes)
        if axis.name and not _is_automatic(axis.name) and names.count(axis.name) == 1
    }
    unassigned = [k for k in range(len(names)) if k not in order]
    remaining = [k for k in range(len(names)) if k not in order.values()]
    numbered = {k: int(m[1]) for k in remaining if (m := AUTOMATIC_DIMENSION.search(names[k]))}

    def score_order(candidate: Sequence[int]) -> tuple[int, int]:
        pairs = [(trace_axes[a], model_axes[b]) for a, b in zip(candidate, unassigned, strict=True)]
        return (
            sum(not a.is_positional and bool(_match_labels(a.labels, b.labels)) for a, b in pairs),
            sum(len(a.labels) == len(b.labels) for a, b in pairs),
        )

    if len(numbered) == len(remaining):
        remaining.sort(key=numbered.__getitem__)
    elif all(names) and len(remaining) <= MAX_PERMUTED_AXES:
        remaining = list(max(permutations(remaining), key=score_order))
    order |= dict(zip(unassigned, remaining, strict=True))
    return [order[k] for k in range(len(names))]


def _map_labels(trace: Axis, model: Axis, is_one_based: bool, example: Label) -> dict[str, str]:
    """Return the model's label for each of the trace's, along one dimension."""
    size, name = len(model.labels), example.variable
    is_complete = len(trace.labels) == size
    numbers = [int(x) for x in trace.labels] if all(map(str.isdecimal, trace.labels)) else []
    by_number = {
        base: {text: model.labels[n - base] for text, n in zip(trace.labels, numbers, strict=True)}
        for base in (0, 1)
        if numbers and base <= min(numbers) and max(numbers) < size + base
    }
    by_label = _match_labels(trace.labels, model.labels)
    if is_one_based and 1 in by_number:
        return by_number[1]
    if trace.is_positional and 0 in by_number and (is_complete or by_label == by_number[0]):
        return by_number[0]
    if by_label and trace.name and not trace.is_positional:
        return by_label
    readings = [reading for reading in (by_label, *by_number.values()) if reading]
    if readings and all(reading == readings[0] for reading in readings):
        return readings[0]
    if by_label and is_complete:
        if numbers != sorted(numbers):  # a program writes positions in ascending order
            return by_label
        raise InputError(
            f"the numbering of {name} in the trace is ambiguous: {format_name_list(trace.labels)} "
            "could be "
            f"positions or the labels {format_name_list(model.labels)}. For labels, give "
            f"{format_option('rename')} "
            f"'{example}={example}'; for positions, name the columns {name}.1, {name}.2 and so on"
        )
    if readings:
        label = f"{name}[{model.labels[0]}]"
        renaming = format_option(
            "rename", f"'{example}={label}'" if IS_COMMAND.get() else {example: label}
        )
        raise InputError(
            f"the trace has only some of {name}, which could be numbered from 0 or from 1: "
            f"say which with {format_option('rename')}, as in {renaming}"
        )
    if is_complete and not any(_match_labels([x], model.labels) for x in trace.labels[:20]):
        return dict(zip(trace.labels, model.labels, strict=True))
    raise InputError(
        f"the trace labels {name} with {format_name_list(trace.labels)} ({len(trace.labels):,} in "
        "all), "
        f"which cannot be matched with {format_name_list(model.labels)} ({size:,})"
    )


def _match_labels(trace_labels: list[str], model_labels: list[str]) -> dict[str, str] | None:
    """Match every label by its text, or else by its value; None if one has no match."""
    if set(trace_labels) <= set(model_labels):
        return {label: label for label in trace_labels}
    by_value = {_normalise_label(label): label for label in model_labels}
    values = [_normalise_label(label) for label in trace_labels]
    is_unique = len(by_value) == len(model_labels) and len(set(values)) == len(values)
    if not (is_unique and set(values) <= set(by_value)):
        return None
    return {label: by_value[value] for label, value in zip(trace_labels, values, strict=True)}


@lru_cache(maxsize=2**16)
def _normalise_label(text: str) -> Hashable:
    """Return a key that is equal for every spelling of one date, duration, number or name."""
    with suppress(ValueError, OverflowError):
        if re.match(r"\d{4}-\d\d|\d{4}Q\d$", text):
            return pd.to_datetime(text, utc=True)
        if re.match(r"-?\d+ [a-z]+", text):
            return pd.Timedelta(text)
        return float(text)
    return text.strip().casefold()
