"""Find a posterior's parameters among a trace's variables. Every inference is noted or refused."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import xarray as xr

from exactbayes.common.arrays import Array
from exactbayes.common.errors import InputError
from exactbayes.common.labels import SLASH, Label, label_elements
from exactbayes.inputs.alignment import align_elements
from exactbayes.inputs.sample_stats import DIVERGENCE_FLAGS, WARMUP_FLAGS
from exactbayes.inputs.traces import UNNAMED

STATISTICS = {
    *("lp", "energy", "energy_error", "max_energy_error", "tree_depth", "n_steps", "step_size"),
    *("acceptance_rate", "accepted", "log_lik", "log_likelihood", "deviance", "lprior", "index"),
    *DIVERGENCE_FLAGS,
    *WARMUP_FLAGS,
}


@dataclass(frozen=True)
class MatchedDraws:
    """A trace's draws under a posterior's names."""

    draws: dict[str, Array]
    """By the posterior's names, each indexed by chain and draw."""
    unknown: tuple[str, ...]
    """The trace's other variables, less the sampler's statistics."""
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Column:
    """The draws of one scalar in a trace."""

    label: Label
    source: xr.DataArray
    values: Array
    from_one: bool = False
    """Whether its spelling, such as Stan's `theta.1`, shows that elements are numbered from 1."""


def match_parameters(
    trace: xr.DataTree, names: Sequence[str], rename: Mapping[str, str] | None = None
) -> MatchedDraws:
    """Return the draws of each parameter that the trace holds.

    Args:
        trace: With a `posterior` group.
        names: The posterior's scalar parameters.
        rename: From the trace's names to the model's.

    Raises:
        InputError: The input is unreadable or ambiguous, as the message says.
    """
    requested: dict[str, list[Label]] = defaultdict(list)
    for label in map(Label.from_text, names):
        requested[label.variable].append(label)
    present: dict[str, list[Column]] = defaultdict(list)
    for column in _rename_columns(list(_list_columns(trace, requested)), rename or {}):
        present[column.label.variable].append(column)

    draws: dict[str, Array] = {}
    notes = []
    for variable, labels in requested.items():
        alike = [name for name in present if name.casefold() == variable.casefold()]
        alike = [variable] if variable in present else [n for n in alike if n not in requested]
        if len(alike) != 1 and not (list(present) == [UNNAMED] and len(requested) == 1):
            continue
        trace_name = alike[0] if alike else UNNAMED
        if trace_name not in (variable, UNNAMED):
            notes.append(f"The trace's {trace_name} was taken for {variable}.")
        columns = present.pop(trace_name)
        for column in columns:
            if error_message := column.source.attrs.get("unreadable"):
                raise InputError(error_message)
        source = columns[0].source
        indices, by_position = align_elements(
            [column.label for column in columns],
            labels,
            {str(dim) for dim in source.dims if dim not in source.indexes},
            all(column.from_one for column in columns),
        )
        draws |= {label: columns[index].values for label, index in indices.items()}
        if by_position:
            label = next(label for label, index in indices.items() if not index)
            example = f"{columns[0].label} was taken for {label}"
            notes.append(f"The elements of {variable} were matched by position: {example}.")
        notes += filter(None, [source.attrs.get("alignment_note")])
    unknown = [n for n in present if not (n.endswith("__") or n.startswith(".") or n in STATISTICS)]
    return MatchedDraws({n: draws[n] for n in names if n in draws}, tuple(unknown), tuple(notes))


def _list_columns(trace: xr.DataTree, requested: Collection[str]) -> Iterator[Column]:
    posterior = trace["posterior"].to_dataset()
    from_stan = "lp__" in posterior
    for name, variable in posterior.items():
        if not ({"chain", "draw"} <= set(variable.dims) and variable.dtype.kind in "biuf"):
            continue
        name, variable = str(name).replace(SLASH, "/"), variable.transpose(..., "chain", "draw")
        values = variable.values.reshape(-1, *variable.shape[-2:]).astype(float, copy=False)
        if coords := {str(dim): _decode_labels(variable[dim].values) for dim in variable.dims[:-2]}:
            for label, x in zip(label_elements(name, coords), values, strict=True):
                yield Column(label, variable, x)
        elif name not in requested and (dotted := re.fullmatch(r"(.+?)((?:\.\d+)+)\.?", name)):
            yield Column(
                Label.from_parts(dotted[1], dotted[2].split(".")[1:]), variable, values[0], True
            )
        else:
            label = Label.from_parts(name) if name in requested else Label.from_text(name)
            yield Column(label, variable, values[0], from_stan)


def _decode_labels(labels: Array) -> list[object]:
    """Some netCDF writers store text as bytes."""
    return [x.decode(errors="replace") if isinstance(x, bytes) else x for x in labels]


def _rename_columns(columns: list[Column], rename: Mapping[str, str]) -> list[Column]:
    def rename_column(column: Column) -> Column:
        label = column.label
        if label.variable in rename:
            return replace(
                column, label=Label.from_parts(rename[label.variable], label.coords, label.dims)
            )
        if name := rename.get(label) or rename.get(str(column.source.name)):
            # The user has named this very element, so its name is no number to be shifted.
            named = Label.from_text(name)
            renamed_label = Label.from_parts(
                named.variable, named.coords, [f"renamed {k}" for k in range(len(named.coords))]
            )
            return replace(column, label=renamed_label, from_one=False)
        return column

    if not rename:
        return columns
    trace_name = {name for c in columns for name in (c.label, c.label.variable, c.source.name)}
    if absent := [name for name in rename if name not in trace_name]:
        raise InputError(f"the trace has no {absent[0]!r} to rename")
    return list(map(rename_column, columns))
