"""Read a table with a row for each answer, for each respondent, or for each cell of a cross-tab."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from exactbayes.common.arrays import Array
from exactbayes.common.errors import InputError
from exactbayes.common.formatting import format_option
from exactbayes.common.options import Column, Data
from exactbayes.families.dispersion import Dispersion
from exactbayes.inputs import names
from exactbayes.inputs.columns import (
    Role,
    Selection,
    bind_roles,
    is_one,
    open_table,
    select_columns,
)

if TYPE_CHECKING:
    from exactbayes.inputs.table import Table

COUNTS = ["count", "counts", "votes", "n", "responses", "respondents", *names.FREQUENCIES]
NOT_COUNTS = [*names.ATTRIBUTES, "percent", "percentage", "pct", "share", "%"]
ANSWERS = ["answer", "option", "choice", "candidate", "party", "name", "category"]
CLUSTERS = [
    *("cluster", "psu", "precinct", "household", "school", "village", "site", "interviewer"),
    *("poll", "pollster", "wave", "batch"),
]
MAX_ANSWERS = 50


@dataclass(frozen=True)
class Answers:
    """The count of each answer."""

    names: list[str]
    counts: Array
    source: str
    notes: tuple[str, ...] = ()
    dispersion: Dispersion = field(default_factory=lambda: Dispersion(family="binomial"))
    """Of the first answer against the second, between clusters of respondents."""


def read_answers(
    data: Data, answer: Column, count: Column, frequency: Column, decimal: str | None
) -> Answers:
    """Return the answers in a table. Rows of one answer add up.

    Args:
        data: A path, a DataFrame, a dict of columns or an array.
        answer: Its column.
        count: Its column.
        frequency: The column of row frequencies.
        decimal: The decimal separator; None to detect it.

    Raises:
        InputError: The answers or the prior cannot be used.
    """
    label = Role("answer", answer, ANSWERS, optional=True, is_label=True)
    operation_costs = Role("count", count, COUNTS, excluded=NOT_COUNTS)
    weights = Role.for_frequencies(frequency, is_categorical=True)
    table = open_table(data, decimal, label, operation_costs, weights)
    label, operation_costs, weights = bind_roles(data, label, operation_costs, weights)
    texts = [name for name in table.columns if name not in table.list_numeric_columns()]
    if label.given is None:
        texts = [name for name in texts if not names.is_named_like(name, CLUSTERS)] or texts
        only_text = texts[0] if len(texts) == 1 else None
        label = replace(label, given=table.find(None, ANSWERS) or only_text)
    if label.given is not None and count is None:
        operation_costs = replace(
            operation_costs, optional=frequency is not None or _has_respondent_rows(table, label)
        )
        operation_costs = (
            replace(operation_costs, known=()) if is_one(frequency) else operation_costs
        )
    unused = table.get_unused_columns([str(label.given)])
    clusters = [
        n for n in unused if names.split_words(n)[:1] and names.split_words(n)[0] in CLUSTERS
    ]
    clusters = [
        name
        for name in clusters
        if name in texts or len(names.split_words(name)) == 1 or names.is_identifier_name(name)
    ]
    cluster = Role("cluster", next(iter(clusters), None), optional=True, is_label=True)
    rows = select_columns(table, label, operation_costs, weights, cluster)
    codes, labels = rows.read_groups("answer")
    if not 2 <= len(labels) <= MAX_ANSWERS:
        raise InputError(f"this takes 2 to {MAX_ANSWERS} answers, not {len(labels):,}")
    counts = rows.read_counts("count") * rows.frequencies
    answers = Answers(labels, np.bincount(codes, counts), rows.source, rows.notes)
    return (
        replace(answers, dispersion=_compare_clusters(rows, codes, counts)) if clusters else answers
    )


def _has_respondent_rows(table: "Table", label: Role) -> bool:
    """Return whether no column holds counts. Raise if one may, and its name does not say."""
    table, answer = table.drop_blank_rows().attach_column("answer", label.given)
    unused = table.get_unused_columns([answer])
    numeric = [name for name in unused if name in table.list_measurement_columns()]
    if not numeric:
        return True
    rows_by_answer = table.read_text(str(answer)).value_counts()
    if rows_by_answer.max() == 1 or any(names.is_named_like(name, COUNTS) for name in numeric):
        return False
    factors = [name for name in unused if name not in numeric and not table.cells[name].is_unique]
    is_cross_tab = not table.cells.duplicated([answer, *factors]).any()
    candidates = [name for name in numeric if not names.is_named_like(name, names.ATTRIBUTES)]
    if candidates and (is_cross_tab or rows_by_answer.nunique() == 1):
        table.raise_error(
            f"give {format_option('count', candidates[0])} if that column counts the answers, or "
            f"{format_option('frequency', 1)} "
            "if each row is one respondent"
        )
    return True


def _compare_clusters(rows: Selection, codes: Array, counts: Array) -> Dispersion:
    clusters = rows.read_groups("cluster")[0]
    first, both = (np.bincount(clusters, counts * (codes < limit)) for limit in (1, 2))
    return Dispersion.from_trials(first, both, np.ones(len(both)), np.zeros(len(both), int))
