"""Read the data of a linear model from a user's table."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from exactbayes.common.arrays import Array
from exactbayes.common.formatting import format_option
from exactbayes.common.options import Column, Columns, Data
from exactbayes.families.design import Design
from exactbayes.inputs.columns import (
    FREQUENCY,
    Role,
    Selection,
    bind_roles,
    open_table,
    read_columns,
    select_columns,
)
from exactbayes.inputs.row_order import find_time_order, may_be_in_time_order

RESPONSES = ["response", "y", "outcome", "target"]
VALUES = ["value", "values", "measurement", "y", "x"]
R_FREQUENCY_COLUMN = "Freq"  # as.data.frame gives a table's counts this name


def read_values(data: Data, value: Column, frequency: Column, decimal: str | None) -> Design:
    """Return one column, as a regression on a constant.

    Args:
        data: A path, a DataFrame, a dict of columns or an array.
        value: That column.
        frequency: The column of row frequencies.
        decimal: The decimal separator; None to detect it.
    """
    rows = read_columns(
        data, decimal, Role("value", value, VALUES), Role.for_frequencies(frequency)
    )
    ones, values = np.ones((len(rows.table), 1)), rows.read_numbers("value")
    design = Design(["mu"], ones, values, rows.get_column("value"), rows.source, rows.notes)
    return _add_row_structure(design, rows, rows.columns.values())


def read_design(
    data: Data,
    response: Column,
    predictor: Columns,
    frequency: Column,
    decimal: str | None,
    max_predictors: int,
) -> Design:
    """Return the response and the coded predictors.

    Args:
        data: A path, a DataFrame, a dict of columns or an array.
        response: Its column.
        predictor: Their columns; by default all other measurements and factors.
        frequency: The column of row frequencies.
        decimal: The decimal separator; None to detect it.
        max_predictors: The limit on their number.
    """
    from exactbayes.inputs import predictors

    given = _split_predictors(predictor)
    roles = [Role(x if isinstance(x, str) else f"x{k}", x) for k, x in enumerate(given, 1)]
    target, weights = Role("response", response, RESPONSES), Role.for_frequencies(frequency)
    table = open_table(data, decimal, target, weights, *roles)
    target, weights, *roles = bind_roles(data, target, weights, *roles)
    if not roles:
        if (
            frequency is None
            and R_FREQUENCY_COLUMN in table.columns
            and response != R_FREQUENCY_COLUMN
        ):
            weights = replace(weights, given=R_FREQUENCY_COLUMN)
        taken = select_columns(table, target, *([] if weights.given is None else [weights])).columns
        names = predictors.choose_predictors(table, list(taken.values()))
        if frequency is None:
            predictors.require_no_frequency_predictor(table, names)
        roles = [Role(name, name) for name in names]
    if not 1 <= len(roles) <= max_predictors:
        table.raise_error(
            f"this takes 1 to {max_predictors} predictors, not {len(roles)}; "
            f"name them with {format_option('predictor')}"
        )
    kinds = {}
    for index, role in enumerate(roles):
        table, column = table.attach_column(f"predictor {role.name}", role.given)
        kinds[str(column)] = kind = predictors.get_kind(table, str(column))
        roles[index] = Role(f"predictor {role.name}", column, is_label=kind != "number")
    rows = select_columns(table, target, weights, *roles)
    for role in roles:
        if not role.is_label:
            rows.read_numbers(role.name)  # enforces the limit on values
    terms = [
        predictors.build_term(rows.table, column, _name_term(column), kind)
        for column, kind in kinds.items()
    ]
    names = ["intercept", *(name for term in terms for name in term.column_names)]
    if len(names) > predictors.MAX_COLUMNS + 1:
        table.raise_error(
            f"the predictors make {len(names) - 1:,} columns, and the limit is "
            f"{predictors.MAX_COLUMNS}; name fewer with {format_option('predictor')}"
        )
    used: dict[str, list[str | None]] = {
        "response": [rows.get_column("response")],
        FREQUENCY: [rows.columns[FREQUENCY]],
    }
    design = Design(
        names,
        np.hstack([np.ones((len(rows.table), 1)), *(term.columns for term in terms)]),
        rows.read_numbers("response"),
        rows.get_column("response"),
        rows.table.describe(**used, predictors=list(kinds)).replace("' x '", "', '"),
        (*rows.notes, *(term.note for term in terms if term.note)),
        terms={term.name: list(map(names.index, term.column_names)) for term in terms},
        effects={
            n: text
            for term in terms
            for n, text in zip(term.column_names, term.effects, strict=True)
        },
    )
    return _add_row_structure(design, rows, [rows.get_column("response")]).validate_rank()


def _name_term(column: str) -> str:
    return column.removeprefix("predictor ") + ("_" if column == "intercept" else "")


def _add_row_structure(design: Design, rows: Selection, taken: Collection[str | None]) -> Design:
    """Rows that stand for several have no order. Others are ordered by a time, or as they come."""
    if (frequencies := rows.frequencies).max() > 1:
        return replace(design, frequencies=frequencies)
    order: Array | None = find_time_order(rows.table, taken)
    if order is None and may_be_in_time_order(design.y, design.x[:, 1:]):
        order = np.arange(len(design.y))
    return replace(design, time_order=order)


def _split_predictors(given: Columns) -> list[Column]:
    """From names, one name, one column of values, or a matrix of them."""
    if isinstance(given, list | tuple) and all(isinstance(name, str) for name in given):
        return list(given)
    if given is None:
        return []
    return [given] if np.ndim(given) < 2 else list(np.transpose(given))
