"""Successes out of trials, by group."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array
from exactbayes.common.formatting import format_option
from exactbayes.common.options import Column, Data, Labels
from exactbayes.families.dispersion import Dispersion
from exactbayes.inputs.columns import (
    FREQUENCY,
    Role,
    Selection,
    assign_columns,
    bind_roles,
    open_table,
    select_columns,
)
from exactbayes.inputs.names import ATTRIBUTES

if TYPE_CHECKING:
    from exactbayes.inputs.table import Table

SUCCESSES = [
    *("successes", "success", "events", "conversions", "converted"),
    *("deaths", "dead", "tumours", "y", "k", "outcome", "result", "response"),
]
TRIALS = ["trials", "n", "total", "size", "visitors", "patients", "animals", "rats"]
GROUPS = ["group", "arm", "variant", "treatment", "name", "site"]
MAX_EXPANDED_GROUPS = 10_000  # above every problem's own limit


@dataclass(frozen=True)
class Trials:
    """Successes and trials by group."""

    names: list[str]
    successes: Array
    trials: Array
    source: str
    notes: tuple[str, ...] = ()
    dispersion: Dispersion = field(default_factory=lambda: Dispersion(family="binomial"))
    """Among the rows of each group."""

    @property
    def failures(self) -> Array:
        """By group."""
        return np.asarray(self.trials - self.successes)

    def deflate(self, inflation: float) -> "Trials":
        """Return binomial counts as informative as these, with `inflation` times the variance.

        Args:
            inflation: The variance over that of the model, from 1 up.
        """
        return replace(self, successes=self.successes / inflation, trials=self.trials / inflation)

    @property
    def log_constant(self) -> float:
        """The binomial coefficients."""
        return float(
            -np.sum(np.log1p(self.trials) + special.betaln(self.successes + 1, self.failures + 1))
        )


@dataclass(frozen=True)
class TrialColumns:
    """The options that say where a table holds its outcomes."""

    successes: Column
    trials: Column
    success_value: Labels
    frequency: Column
    decimal: str | None


def select_trials(data: Data, key: Role, given: TrialColumns) -> tuple[Selection, Array, Array]:
    """Return the rows, with their successes and trials. With no column of trials, each is 1.

    Args:
        data: A path, a DataFrame, a dict of columns or an array.
        key: The role of the column of groups or doses.
        given: The options that name the other columns.
    """
    successes = Role(
        "successes",
        given.successes,
        SUCCESSES,
        excluded=ATTRIBUTES,
        event_option=format_option("success_value"),
        event_labels=given.success_value,
    )
    roles = [key, successes, Role("trials", given.trials, TRIALS, optional=True)]
    roles.append(Role.for_frequencies(given.frequency))
    table = open_table(data, given.decimal, *roles)
    key, successes, trials, frequency = bind_roles(data, *roles)
    unweighted = replace(frequency, given=1) if frequency.given is None else frequency
    attached, columns = assign_columns(table, [key, successes, trials, unweighted])
    if columns["trials"] and _is_outcome_table(attached, columns, given):
        frequency, trials = replace(frequency, given=columns["trials"]), replace(trials, known=())
    if key.is_label and columns["trials"] and not columns[key.name]:
        key = replace(key, given=table.find_label_column(columns.values()))
    frequency = replace(frequency, is_categorical=not columns["trials"] and key.is_label)
    rows = select_columns(table, key, successes, trials, frequency)
    hits, tries = rows.read_counts("successes"), rows.read_counts("trials")
    limit = (
        "the trials"
        if rows.columns["trials"]
        else f"1, so name the trials with {format_option('trials')}, or the value that counts with "
        f"{format_option('success_value')}"
    )
    rows.require("successes", hits <= tries, f"is more than {limit}")
    return rows, hits, tries


def _is_outcome_table(table: "Table", columns: dict[str, str | None], given: TrialColumns) -> bool:
    """Return whether the column that was found for the trials counts the rows of each outcome."""
    outcome, size = str(columns["successes"]), str(columns["trials"])
    is_labelled = given.success_value is not None or outcome not in table.list_numeric_columns()
    is_open = given.trials is None and given.frequency is None
    if is_labelled and not is_open:
        table.raise_error(
            f"each row has one outcome in {outcome!r}, so {size!r} cannot hold its trials; "
            f"give {format_option('frequency', size)} if it counts the rows"
        )
    if is_labelled or not is_open:
        return is_labelled
    rows = table.drop_blank_rows()
    if set(np.unique(rows.read_text(outcome))) == {"0", "1"}:
        others = rows.cells[table.get_unused_columns([outcome, size, columns[FREQUENCY]])]
        pairs = others.assign(**{outcome: rows.cells[outcome]})
        if (others.duplicated().any() or others.empty) and not pairs.duplicated().any():
            table.raise_error(
                f"say what the column {size!r} is: give {format_option('frequency', size)} if it "
                "counts the rows "
                f"of each outcome, or {format_option('trials', size)} if {outcome!r} counts "
                "successes among them"
            )
    return False


def read_trials(data: Data, group: Column, given: TrialColumns) -> Trials:
    """Return the successes and trials by group.

    Rows of one group add up. With no groups, rows with trials are groups, and others are one.

    Args:
        data: A path, a DataFrame, a dict of columns or an array.
        group: Its column.
        given: The options that name the other columns.
    """
    key = Role("group", group, GROUPS, optional=True, is_label=True)
    rows, hits, tries = select_trials(data, key, given)
    repeats, has_groups = rows.frequencies, rows.columns["group"] or rows.columns["trials"]
    if has_groups and not rows.columns["group"] and repeats.max() > 1:
        return _expand_groups(rows, hits, tries)
    codes, names = rows.read_groups("group") if has_groups else (np.zeros(len(hits), int), ["all"])
    totals = np.bincount(codes, repeats * hits), np.bincount(codes, repeats * tries)
    dispersion = Dispersion.from_trials(hits, tries, repeats, codes)
    return Trials(names, *totals, rows.source, rows.notes, dispersion)


def _expand_groups(rows: Selection, hits: Array, tries: Array) -> Trials:
    """Each row stands for several unnamed groups, and each of those has its own parameter."""
    if (count := int(rows.frequencies.sum())) > MAX_EXPANDED_GROUPS:
        rows.table.raise_error(
            f"the frequencies stand for {count:,} groups, which is over the limit"
        )
    index = np.repeat(np.arange(len(hits)), rows.frequencies.astype(int))
    names = list(map(str, range(1, count + 1)))
    return Trials(names, hits[index], tries[index], rows.source, rows.notes)
