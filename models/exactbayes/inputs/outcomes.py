"""Read a column of outcomes that are written as labels, such as `failed` and `running`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from exactbayes.common.options import Labels
from exactbayes.inputs.table import Table

FLAGS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1"], 1.0),
    **dict.fromkeys(["false", "f", "no", "n", "0"], 0.0),
}
MISSING_LABELS = ["", "na", "n/a", "#n/a", "nan", "<na>", "null"]  # "none" is an outcome
MAX_LISTED_LABELS = 8


def has_flag_values(table: Table, column: str) -> bool:
    """Return whether a column of text holds only words for true and false.

    Args:
        table: The cells of a file.
        column: Its name.
    """
    if table.cells[column].dtype.kind in "iuf":
        return False
    labels = set(_normalise_labels(table.read_text(column).head(10_000))) - set(MISSING_LABELS)
    is_one_letter = labels in ({"f"}, {"t"}, {"n"})  # F also stands for "failed" or "female"
    return bool(labels - {"0", "1"}) and labels <= set(FLAGS) and not is_one_letter


def encode_flags(table: Table, column: str) -> Table:
    """Return the table with 1 and 0 in place of the words, if `column` holds flags.

    Args:
        table: The cells of a file.
        column: Its name.
    """
    if not has_flag_values(table, column):
        return table
    labels = _normalise_labels(table.read_text(column))
    table.require(
        column, labels.isin([*FLAGS, *MISSING_LABELS]).to_numpy(), "is neither yes nor no"
    )
    return table.replace_column(column, labels.map(FLAGS).to_numpy(float))


def encode_outcomes(table: Table, column: str, event_labels: Labels, option: str) -> Table:
    """Return the table with 1 for each event in `column`, and 0 for each other outcome.

    Args:
        table: The user's table.
        column: The column of outcomes. Without `event_labels`, numbers stay as they are.
        event_labels: The values that count as an event.
        option: The option that gives them, for messages.

    Raises:
        InputError: The column holds labels and none is given, or a given one does not occur.
    """
    if event_labels is None and column in table.list_numeric_columns():
        return table
    if event_labels is None and has_flag_values(table, column):
        return encode_flags(table, column)
    labels, found = _normalise_labels(table.read_text(column)), list_labels(table, column)
    if event_labels is None:
        table.raise_error(
            f"the column {column!r} holds the labels {found}: say which counts with {option}"
        )
    given = pd.Series(np.atleast_1d(np.array(event_labels, object))).astype(str)
    if not (is_present := _normalise_labels(given).isin(labels)).all() or given.empty:
        absent = ", ".join(map(repr, given[~is_present]))
        table.raise_error(f"{option} {absent} is not in the column {column!r}, which holds {found}")
    is_event = labels.isin(_normalise_labels(given)).to_numpy()
    is_missing = labels.isin(MISSING_LABELS).to_numpy() & ~is_event
    others = _format_labels(table.read_text(column)[~is_event & ~is_missing]) or "nothing else"
    note = f"In {column!r}, {_format_labels(given)} counts as 1, and {others} as 0."
    table = table.replace_column(column, np.where(is_missing, np.nan, is_event))
    return replace(table, notes=(*table.notes, note))


def list_labels(table: Table, column: str) -> str:
    """Return the distinct values of a column, for a message.

    Args:
        table: The cells of a file.
        column: Its name.
    """
    texts = table.read_text(column)
    return _format_labels(texts[~_normalise_labels(texts).isin(MISSING_LABELS)])


def _format_labels(texts: pd.Series) -> str:
    labels = texts.unique()
    more = ", ..." if len(labels) > MAX_LISTED_LABELS else ""
    return ", ".join(repr(label[:40]) for label in labels[:MAX_LISTED_LABELS]) + more


def _normalise_labels(texts: pd.Series) -> pd.Series:
    """Case, spacing and a decimal zero do not tell labels apart."""
    texts = texts.str.normalize("NFKC").str.lower().str.strip().str.replace(r"\s+", " ", regex=True)
    return texts.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
