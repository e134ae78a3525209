"""Choose the predictors of a table, and code its factors and dates as numbers."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from exactbayes.common.arrays import Array
from exactbayes.common.errors import InputError
from exactbayes.common.formatting import format_option
from exactbayes.inputs import dates, names, numerals
from exactbayes.inputs.frequencies import has_frequency_name
from exactbayes.inputs.outcomes import has_flag_values
from exactbayes.inputs.table import Table

type Kind = Literal["number", "factor", "date"]

MAX_LEVEL_FRACTION = 0.5  # levels over rows; text with more is an identifier or a comment
MIN_FILLED_FRACTION = 0.5
MAX_COLUMNS = 300  # of a design matrix
DATE_PATTERN = re.sub(r"\?P<\w+>", "?:", "|".join([numerals.DATE, *dates.SPELLINGS]))


@dataclass(frozen=True)
class Term:
    """One predictor, as columns of a design matrix."""

    name: str
    column_names: list[str]
    columns: Array
    """Shape (rows, columns)."""
    effects: list[str]
    """What a unit of each column is, such as "for each day of date"."""
    note: str | None = None
    """The reference level of a factor, or the origin and unit of a date."""


def get_kind(table: Table, column: str) -> Kind:
    """Return how a column enters a regression. Words for yes and no are the numbers 1 and 0.

    Args:
        table: The cells of a file.
        column: Its name.
    """
    if column in table.categorical:
        return "factor"
    texts = table.read_text(column).head(1000)
    texts = texts[~numerals.is_missing(texts)]
    if column in table.list_numeric_columns():
        is_named_date = len(texts) and names.is_named_like(column, ["date", "datum"])
        return "date" if is_named_date and _read_dates(texts, column) is not None else "number"
    if has_flag_values(table, column):
        return "number"
    return (
        "date" if texts.str.fullmatch(f"(?:{DATE_PATTERN})", case=False).mean() > 0.5 else "factor"
    )


def choose_predictors(table: Table, taken: list[str | None]) -> list[str]:
    """Return the columns that are not `taken` and identify no row; dates only if that is none.

    Args:
        table: The cells of a file.
        taken: The columns that have a role already.
    """
    numeric = table.list_predictor_columns()
    kinds = {name: get_kind(table, name) for name in table.get_unused_columns(taken)}
    chosen = [
        name
        for name, kind in kinds.items()
        if (kind == "number" and (name in numeric or has_flag_values(table, name)))
        or (kind == "factor" and _is_factor(table, name))
    ]
    return chosen or [name for name, kind in kinds.items() if kind == "date"][:1]


def require_no_frequency_predictor(table: Table, predictors: list[str]) -> None:
    """Refuse a default predictor that is named like row weights and holds whole numbers.

    Args:
        table: The cells of a file.
        predictors: The columns that were chosen by default.
    """
    for name in filter(has_frequency_name, predictors):
        if name in table.list_numeric_columns() and not (table.read_numbers(name) % 1 > 0).any():
            table.raise_error(
                f"say what the column {name!r} is: give {format_option('frequency', name)} if "
                "each row stands for "
                f"that many, or {format_option('frequency', 1)} if it is a predictor"
            )


def build_term(table: Table, column: str, name: str, kind: Kind) -> Term:
    """Return a predictor's columns: treatment contrasts for a factor, and days for a date.

    Args:
        table: The cells of a file.
        column: Its name.
        name: To report.
        kind: From `get_kind`.
    """
    if kind == "number":
        return Term(name, [name], table.read_numbers(column)[:, None], [f"for each unit of {name}"])
    if kind == "date":
        try:
            times = _read_dates(table.read_text(column), column)
        except InputError as error:
            table.raise_error(f"in column {column!r}, {error}")
        if times is None:
            table.raise_error(
                f"the column {column!r} cannot be read as dates; write them as 2020-01-31"
            )
        days = (times - times.min()) / np.timedelta64(1, "D")
        note = (
            f"The unit of {name} is a day, counted from {np.datetime_as_string(times.min(), 'D')}."
        )
        return Term(name, [name], days[:, None], [f"for each day of {name}"], note)
    labels = table.read_labels(column)
    reference, *levels = sorted(labels.unique())
    if not levels or labels.is_unique:
        cause = "the same value" if not levels else "another value"
        table.raise_error(f"{name!r} has {cause} in every row, so it cannot be a factor")
    if len(levels) >= MAX_COLUMNS:
        table.raise_error(
            f"the factor {name!r} has {len(levels) + 1:,} levels, and the limit is {MAX_COLUMNS}; "
            f"name the other predictors with {format_option('predictor')}"
        )
    dummies = pd.get_dummies(pd.Categorical(labels, [reference, *levels]), drop_first=True)
    return Term(
        name,
        [f"{name}[{level}]" for level in levels],
        dummies.to_numpy(float),
        [f"for {name} {level} against {reference}" for level in levels],
        f"{name} is a factor with {len(levels) + 1} levels; the reference level is {reference}.",
    )


def _is_factor(table: Table, column: str) -> bool:
    texts = table.drop_blank_rows().read_text(column)
    filled = texts[texts != ""]
    if names.is_identifier_name(column) or len(filled) < MIN_FILLED_FRACTION * len(texts):
        return False
    return 1 < filled.nunique() <= MAX_LEVEL_FRACTION * len(filled)


def _read_dates(texts: pd.Series, column: str) -> Array | None:
    codes, distinct = texts.factorize()
    times = dates.parse_times(pd.Index(distinct), column)
    return times[codes] if times.dtype.kind == "M" else None
