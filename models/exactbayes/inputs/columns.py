"""Take from a user's table the columns that play each role in a problem."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from exactbayes.common.arrays import Array
from exactbayes.common.errors import InputError
from exactbayes.common.formatting import format_option
from exactbayes.common.options import Column, Data, Labels

if TYPE_CHECKING:
    from exactbayes.inputs.table import Table

MAX_ABSOLUTE_VALUE = 1e30
FREQUENCY = "frequency"
MAX_TOTAL_FREQUENCY = 1e12


@dataclass(frozen=True)
class Role:
    """What a problem needs a column for, and how to recognise it."""

    name: str
    """That of its option."""
    given: Column
    known: Sequence[str] = ()
    """The names by which it is found when it is not given."""
    optional: bool = False
    is_label: bool = False
    excluded: Sequence[str] = ()
    """Names that keep a column from this role, even if it is the only one left."""
    event_option: str | None = None
    """For a column of outcomes: the option that gives `event_labels`."""
    event_labels: Labels = None
    is_categorical: bool = False

    @staticmethod
    def for_frequencies(given: Column, is_categorical: bool = False) -> "Role":
        """Return the role of row weights; see `find_frequency_column` for `is_categorical`.

        Args:
            given: What the user's option holds.
            is_categorical: Whether the rows are categories, whose counts may have a vaguer name.
        """
        return Role(FREQUENCY, given, optional=True, is_categorical=is_categorical)


@dataclass(frozen=True)
class Selection:
    """The usable rows of a table, and the column of each role."""

    table: "Table"
    columns: dict[str, str | None]
    """By role."""

    @property
    def source(self) -> str:
        """Which rows and columns were used."""
        return self.table.describe(**{role: [column] for role, column in self.columns.items()})

    @property
    def notes(self) -> tuple[str, ...]:
        """On rows that were left out."""
        return self.table.notes

    def get_column(self, role: str) -> str:
        """Return the name of a role's column.

        Args:
            role: Its name.
        """
        return self.columns[role] or role

    def read_numbers(self, role: str) -> Array:
        """Return a role's values, which must be within the limit.

        Args:
            role: Its name.
        """
        values = self.table.read_numbers(self.get_column(role))
        self.require(
            role,
            np.abs(values) < MAX_ABSOLUTE_VALUE,
            f"is beyond the limit of {MAX_ABSOLUTE_VALUE:g}",
        )
        return values

    def read_counts(self, role: str) -> Array:
        """Return a role's whole numbers; 1 for each row if it has no column.

        Args:
            role: Its name.
        """
        if not self.columns[role]:
            return np.ones(len(self.table))
        self.require(role, self.read_numbers(role) <= 1e12, "is beyond the limit of 1e12")
        return self.table.read_whole_numbers(self.get_column(role), role)

    @property
    def frequencies(self) -> Array:
        """How many rows each row stands for."""
        frequencies = self.read_counts(FREQUENCY)
        if frequencies.sum() > MAX_TOTAL_FREQUENCY:
            self.table.raise_error(
                f"the frequencies add up to over the limit of {MAX_TOTAL_FREQUENCY:g}"
            )
        return frequencies

    def read_groups(self, role: str) -> tuple[Array, list[str]]:
        """Return each row's group, and the groups' names. With no such column, each row is a group.

        Args:
            role: Its name.
        """
        if not self.columns[role]:
            return np.arange(len(self.table)), list(map(str, self.table.row_numbers))
        codes, names = self.table.read_labels(self.get_column(role)).factorize()
        return codes, list(names)

    def require(self, role: str, holds: Array, error_message: str) -> None:
        """Raise an `InputError` that names the first row that fails.

        Args:
            role: Its name.
            holds: Whether each row passes.
            error_message: What is wrong with a cell that fails.
        """
        self.table.require(self.get_column(role), holds, error_message)


def is_example(data: Data, *columns: Column) -> bool:
    """Return whether no data were given in any form.

    Args:
        data: A path, a DataFrame, a dict of columns or an array.
        *columns: The options that may hold values.
    """
    return data is None and all(column is None for column in columns)


def read_columns(data: Data, decimal: str | None, *roles: Role) -> Selection:
    """Return the rows and the columns for some roles.

    Args:
        data: A path, a DataFrame, a dict of columns or an array.
        decimal: The decimal separator; None to detect it.
        *roles: What each column is needed for.
    """
    return select_columns(open_table(data, decimal, *roles), *bind_roles(data, *roles))


def bind_roles(data: Data, *roles: Role) -> list[Role]:
    """Return the roles, naming the columns that `open_table` made if they held the values.

    Args:
        data: A path, a DataFrame, a dict of columns or an array.
        *roles: What each column is needed for.
    """
    if data is not None:
        return list(roles)
    return [
        role
        if role.name == FREQUENCY and is_one(role.given)
        else replace(role, given=None if role.given is None else role.name, known=())
        for role in roles
    ]


def open_table(data: Data, decimal: str | None, *roles: Role) -> "Table":
    """Return the table; with no data, one made of the values that the roles hold.

    Args:
        data: A path, a DataFrame, a dict of columns or an array.
        decimal: The decimal separator; None to detect it.
        *roles: What each column is needed for.
    """
    from exactbayes.inputs.reader import read_table

    if data is None:
        data = {
            role.name: _parse_values(role.given, role.is_label or role.event_labels is not None)
            for role in roles
            if role.given is not None and not (role.name == FREQUENCY and is_one(role.given))
        }
    return read_table(
        data, [name for role in roles for name in (role.given, *role.known)], decimal=decimal
    )


def select_columns(table: "Table", *roles: Role) -> Selection:
    """Return a column for each role, and the rows that have all their values.

    Args:
        table: The cells of a file.
        *roles: What each column is needed for.
    """
    from exactbayes.inputs.outcomes import encode_flags, encode_outcomes

    table, columns = assign_columns(table, roles)
    used = {role.name: column for role in roles if (column := columns[role.name])}
    if len(set(used.values())) < len(used):
        table.raise_error(f"one column cannot have two of the roles {', '.join(used)}")
    labels = [used[role.name] for role in roles if role.is_label and role.name in used]
    numbers = [name for name in used.values() if name not in labels]
    for role in roles:
        if role.event_option and role.name in used:
            table = encode_outcomes(table, used[role.name], role.event_labels, role.event_option)
        elif role.event_labels is not None:
            table.raise_error(
                f"{role.event_option} needs its column: name it with {format_option(role.name)}"
            )
        elif used.get(role.name) in numbers:
            table = encode_flags(table, used[role.name])
    table = table.select_data_rows(numbers, labels).drop_empty_classes(columns.get(FREQUENCY))
    return Selection(table, {role.name: columns[role.name] for role in roles})


def assign_columns(table: "Table", roles: Sequence[Role]) -> tuple["Table", dict[str, str | None]]:
    """Return the column of each role: named ones first, then known names, and then the rest.

    Args:
        table: The cells of a file.
        roles: What each column is needed for.
    """
    from exactbayes.inputs.frequencies import find_frequency_column, may_hold_frequencies

    columns: dict[str, str | None] = {}
    for role in sorted(roles, key=lambda role: role.given is None):
        known = [name for name in role.known if table.find(None, [name]) not in columns.values()]
        if role.name == FREQUENCY and is_one(role.given):
            columns[role.name] = None
        else:
            table, columns[role.name] = table.attach_column(role.name, role.given, known)
    weights = next((role for role in roles if role.name == FREQUENCY), None)
    for role in roles:
        if not (columns[role.name] or role.optional):
            taken = [*columns.values()]
            reserved = [name for name in table.columns if weights and may_hold_frequencies(name)]
            if set(table.get_unused_columns(taken + reserved)) & set(table.list_numeric_columns()):
                taken += reserved
            columns[role.name] = table.choose(
                None, format_option(role.name), role.known, taken, role.excluded
            )
    if weights and weights.given is None:
        columns[FREQUENCY] = find_frequency_column(table, columns.values(), weights.is_categorical)
    return table, columns


def is_one(given: Column) -> bool:
    """Return whether an option gives the number 1 in place of a column.

    Args:
        given: What the user's option holds.
    """
    return bool(np.isscalar(given) and given in (1, "1"))


def _parse_values(given: ArrayLike, is_label: bool) -> ArrayLike:
    if not isinstance(given, str):
        return np.atleast_1d(given)
    if not (is_label or re.fullmatch(r"[-+\d.,eE ]+", given)):
        raise InputError("a column was named, but no data were given")
    return [item.strip() for item in given.split(",")]
