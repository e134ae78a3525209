"""A user's table: choose its columns, and read them as checked numbers or as text."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from exactbayes.common.arrays import Array
from exactbayes.common.errors import InputError
from exactbayes.common.formatting import format_count, format_option
from exactbayes.common.options import Column
from exactbayes.inputs import numerals, totals
from exactbayes.inputs.names import (
    COUNTS,
    is_identifier_name,
    is_named_like,
    is_time_name,
    normalise_column_name,
)

ROW_NAME_COLUMNS = "column 1", "rownames", "unnamed: 0"


def convert_to_column(values: object) -> pd.Series:
    """Return a flat column of numbers, or else of text.

    Args:
        values: A list, an array or a Series.
    """
    column = (
        values.reset_index(drop=True) if isinstance(values, pd.Series) else _flatten_values(values)
    )
    if column.dtype.kind in "iuf":
        return column.astype(float) if column.hasnans else column
    return column.astype(str).fillna("").str.strip()


def _flatten_values(values: Any) -> pd.Series:
    try:
        array = np.ma.asanyarray(values if np.ndim(values) or np.isscalar(values) else [*values])
    except (TypeError, ValueError):
        raise InputError("data must be a flat list of values") from None
    if array.squeeze().ndim > 1:
        raise InputError(f"data must be a flat list of values, not of shape {array.shape}")
    return pd.Series(array.ravel() if np.ma.is_masked(array) else array.data.ravel())


def _has_numeric_values(cells: pd.Series) -> bool:
    """Marks for missing values count for neither side, since "none" may be a label."""
    present = cells[~cells.str.lower().isin(numerals.MISSING)]
    return len(cells) > 0 and 2 * sum(map(numerals.is_numeric_string, present)) >= len(present)


@dataclass
class Table:
    """The cells of a file or a DataFrame, with their source and notes."""

    cells: pd.DataFrame
    """Numbers or stripped text, indexed by the row's number in the source."""
    source: str
    notes: tuple[str, ...] = ()
    decimal: str | None = None
    point_is_decimal: bool = True
    """Whether 1.234 is a little over one when nothing else in the table says."""
    typed: pd.DataFrame | None = None
    """The cells of a workbook that are numbers already, whatever their text looks like."""
    categorical: Collection[str] = ()
    """The columns that a DataFrame declares to be categories, even if they look like numbers."""
    _row_numbers: Array | None = None
    _parsed: dict[str, tuple[Array, Array]] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def row_numbers(self) -> Array:
        """Each row's place among the rows of data, from 1, counting those with a missing value."""
        return np.arange(1, len(self) + 1) if self._row_numbers is None else self._row_numbers

    @property
    def columns(self) -> list[str]:
        """Their names."""
        return list(self.cells.columns)

    @property
    def column_list(self) -> str:
        """Their names, quoted for a message."""
        return _quote_names(self.columns)

    @property
    def incomplete_row_count(self) -> int:
        """How many rows between those that were kept were left out for a missing value."""
        return int(self.row_numbers[-1]) - len(self)

    def attach_column(
        self, role: str, given: Column, known: Collection[str] = ()
    ) -> tuple["Table", str | None]:
        """Return the table and the name of a role's column.

        Args:
            role: Its name.
            given: A column's name, its values, or one value for all rows.
            known: The names that the column is likely to have.

        Raises:
            InputError: The input is unreadable or ambiguous, as the message says.
        """
        if given is None:
            return self, self.find(None, known)
        if isinstance(given, str):
            if given in self.cells or not re.fullmatch(r"\d+(\.\d+)?", given):
                return self, self.find(given, ())
            given = float(given)
        column = convert_to_column(np.full(len(self), given) if np.isscalar(given) else given)
        if len(column) != len(self):
            raise InputError(f"there are {len(self):,} rows of data but {len(column):,} of {role}")
        cells = self.cells.assign(**{role: column.array})[
            ~self._find_blank_rows() | (not np.isscalar(given))
        ]
        return replace(self, cells=cells), role

    def find(self, name: str | None, known: Collection[str]) -> str | None:
        """Return the column of that name; given no name, the first with a known one.

        Args:
            name: Of a column.
            known: The names that the column is likely to have.
        """
        for requested in known if name is None else [name]:
            if name in self.columns:
                return name
            matches = [
                column
                for column in self.columns
                if normalise_column_name(column) == normalise_column_name(requested)
            ]
            if len(matches) > 1:
                self.raise_error(
                    f"{requested!r} could be any of the columns {_quote_names(matches)}"
                )
            if matches:
                return matches[0]
        if name is not None:
            self.raise_error(f"there is no column {name!r}; the columns are {self.column_list}")
        return None

    def choose(
        self,
        name: str | None,
        option: str,
        known: Collection[str],
        taken: Collection[object] = (),
        excluded: Collection[str] = (),
    ) -> str:
        """Return the column of that name; given no name, the only sensible choice.

        A column with an unknown name is chosen only if no other could be, and if it is not named
        like one of `excluded`.

        Args:
            name: Of a column.
            option: The keyword that names the column, for a message.
            known: The names that the column is likely to have.
            taken: The columns that have a role already.
            excluded: Names that rule a column out.
        """
        if name is not None:
            return str(self.find(name, ()))
        free = self.get_unused_columns(taken)
        numeric = [column for column in self.list_measurement_columns() if column in free]
        named = [c for c in free if is_named_like(c, known) and not is_identifier_name(c)]
        lone = [
            c for c in free if len(free) == 1 and not (is_time_name(c) or is_identifier_name(c))
        ]
        choices = [column for column in named if column in numeric] or named or numeric or lone
        is_excluded = (
            not named and len(self.columns) > 1 and any(is_named_like(c, excluded) for c in choices)
        )
        if len(choices) != 1 or is_excluded:
            shown = self.columns if is_excluded else choices or self.columns
            self.raise_error(f"name a column with {option}; the choices are {_quote_names(shown)}")
        return choices[0]

    def find_label_column(self, taken: Collection[object]) -> str | None:
        """Return the only column of text that is not `taken` and holds no times, or None.

        Args:
            taken: The columns that have a role already.
        """
        numeric = self.list_numeric_columns()
        texts = [c for c in self.columns if not (c in taken or c in numeric or is_time_name(c))]
        is_filled = (
            len(texts) == 1 and (self.drop_blank_rows().read_text(texts[0]) != "").mean() > 0.9
        )
        return texts[0] if is_filled else None

    def get_unused_columns(self, taken: Collection[object]) -> list[str]:
        """Return the columns that have no role, less the row names that R and pandas write.

        Args:
            taken: The columns that have a role already.
        """
        # With no header at all, the first column is as anonymous as the others.
        has_header = len(self.columns) > 1 and "column 2" not in self.columns
        return [
            name
            for name in self.columns
            if name not in taken
            and not (has_header and normalise_column_name(name) in ROW_NAME_COLUMNS)
        ]

    def list_measurement_columns(self) -> list[str]:
        """The numeric columns, less those that identify, number or date the rows."""
        return [
            name
            for name in self.list_numeric_columns()
            if not (is_identifier_name(name) or is_time_name(name) or self._is_row_number(name))
        ]

    def list_predictor_columns(self) -> list[str]:
        """The numeric columns, less those that identify the rows. A year may be one."""
        return [
            name
            for name in self.list_numeric_columns()
            if not (is_identifier_name(name) or (name == "column 1" and self._is_row_number(name)))
        ]

    def _is_row_number(self, column: str) -> bool:
        """Whether it runs through whole numbers in order, with no name that says otherwise."""
        if len(self.columns) == 1 or is_named_like(column, COUNTS):
            return False
        texts = self.read_text(column).head(1000)
        steps = np.diff(pd.to_numeric(texts, errors="coerce").dropna())
        steps = steps * np.sign(steps[:1])
        consecutive = len(steps) >= 3 and (steps == 1).all()
        return bool(
            consecutive
            or (len(steps) >= 8 and np.isin(steps, [1, 2, 3]).all() and np.median(steps) == 1)
        )

    def list_numeric_columns(self) -> list[str]:
        """Return the columns whose first rows are mostly numbers."""
        head = self.cells.head(1000)
        return [
            str(name)
            for name, cells in head.items()
            if cells.dtype.kind in "iuf" or _has_numeric_values(cells[cells != ""])
        ]

    def read_text(self, column: str) -> pd.Series:
        """Return a column as text.

        Args:
            column: Its name.
        """
        cells = self.cells[column]
        if cells.dtype.kind == "f":
            return cells.astype(str).fillna("").str.removesuffix(".0")
        return cells.astype(str)

    def read_labels(self, column: str) -> pd.Series:
        """Return a column as text, in one spelling for names that differ in spaces or Unicode form.

        Args:
            column: Its name.
        """
        codes, names = self.read_text(column).factorize()
        looks = (
            pd.Series(names)
            .str.normalize("NFKC")
            .str.replace("[\\s\u00a0\u202f]+", " ", regex=True)
        )
        kinds, distinct = looks.factorize()[0], looks.drop_duplicates()
        if len(duplicates := distinct[distinct.str.lower().str.rstrip(".,;: ").duplicated()]):
            self.raise_error(
                f"in column {column!r}, {duplicates.iloc[0]!r} differs from another name only in "
                "letter "
                "case or final punctuation: spell them alike if they are one, or rename one if "
                "they are two"
            )
        return pd.Series(names[np.unique(kinds, return_index=True)[1][kinds[codes]]])

    def read_numbers(self, column: str) -> Array:
        """Return a column as numbers; NaN where one is missing.

        Args:
            column: Its name.
        """
        values, unreadable = self._parse(column)
        self.require(column, ~unreadable, "is not a finite number")
        return values

    def read_whole_numbers(self, column: str, kind: str) -> Array:
        """Return a column of whole numbers from 0 up.

        Args:
            column: Its name.
            kind: What they are, for a message.
        """
        values = self.read_numbers(column)
        self.require(column, values >= 0, f"is negative; {kind} are whole numbers from 0 up")
        self.require(column, values % 1 == 0, f"has a fraction; {kind} are whole numbers")
        return values

    def require(self, column: str, holds: Array, error_message: str) -> None:
        """Raise an `InputError` that names the first row that fails.

        Args:
            column: Its name.
            holds: Whether each row passes.
            error_message: What is wrong with a cell that fails.
        """
        if not holds.all():
            at = int(holds.argmin())
            named = "" if self.columns == ["values"] else f", column {column!r}"
            index = f"{'row' if self.source else 'item'} {self.cells.index[at]}{named}"
            self.raise_error(f"{index}: {self.read_text(column).iloc[at][:40]!r} {error_message}")

    def raise_error(self, message: str) -> NoReturn:
        """Stop with a message that names the source.

        Args:
            message: A clause.

        Raises:
            InputError: Always.
        """
        raise InputError(f"{self.source}: {message}" if self.source else message)

    def _find_blank_rows(self) -> Array:
        texts = self.cells.select_dtypes(exclude="number")
        blank = np.array((texts == "").all(axis=1))
        if texts.shape[1] > 1:  # dashes under the header are its units or its rule, not a row
            blank[:1] |= bool(texts.head(1).stack().str.fullmatch("-+").all())
        return np.asarray(blank & (texts.shape == self.cells.shape))

    def drop_blank_rows(self) -> "Table":
        """Return the table without its empty rows."""
        return self.drop_rows(self._find_blank_rows())

    def select_data_rows(self, numbers: Sequence[str], labels: Sequence[str] = ()) -> "Table":
        """Return the table without blank rows, totals and incomplete rows, and note the last two.

        Args:
            numbers: The numeric columns that are needed.
            labels: The text columns that are.
        """
        table = self.drop_blank_rows()
        table = table.drop_rows(table._find_total_rows(numbers), "a total")
        missing = [np.isnan(table.read_numbers(column)) for column in numbers]
        missing += [(table.read_text(column) == "").to_numpy() for column in labels]
        incomplete = np.any(missing, axis=0)
        table = table.drop_rows(incomplete, "a missing value")
        if not len(table):
            self.raise_error("there is no row with all its values")
        table._row_numbers = np.flatnonzero(~incomplete) + 1
        return table

    def drop_empty_classes(self, frequency: str | None) -> "Table":
        """Return a frequency table without the rows that stand for no observation.

        Args:
            frequency: The column of frequencies, if any.
        """
        if not frequency:
            return self
        is_empty = self.read_whole_numbers(frequency, "frequencies") == 0
        if is_empty.all():
            self.raise_error(f"every frequency in the column {frequency!r} is 0")
        return replace(self.drop_rows(is_empty), _row_numbers=self.row_numbers[~is_empty])

    def replace_column(self, column: str, values: Array) -> "Table":
        """Return a copy in which `column` holds these numbers; NaN is a missing value.

        Args:
            column: Its name.
            values: One for each row.
        """
        cells = np.where(np.isnan(values), "", np.nan_to_num(values).astype(int).astype(str))
        typed = None if self.typed is None else self.typed.assign(**{column: np.nan})
        return replace(self, cells=self.cells.assign(**{column: cells}), typed=typed)

    def describe(self, **roles: Sequence[str | None]) -> str:
        """Return which rows and columns were used, and which columns were not.

        Args:
            **roles: The columns of each role.
        """
        rows = format_count(len(self), "row") + (f" of {self.source}" if self.source else "")
        used = {role: [name for name in names if name] for role, names in roles.items()}
        parts = [f"{role} from {' x '.join(map(repr, n))}" for role, n in used.items() if n]
        if self.columns == ["values"]:
            return rows
        unused = [
            name for name in self.columns if not any(name in names for names in used.values())
        ]
        return f"{rows}: {', '.join(parts)}" + (
            f"; not used: {_quote_names(unused)}" if unused else ""
        )

    def drop_rows(self, rows: Array, cause: str | None = None) -> "Table":
        """Return the table without the flagged `rows`, and with a note if a `cause` is given.

        Args:
            rows: Whether to drop each.
            cause: Why, for the note.
        """
        if not rows.any():
            return self
        numbers = self.cells.index[rows]
        listed = ", ".join(map(str, numbers[:5])) + (", ..." if len(numbers) > 5 else "")
        notes = [f"Left out {format_count(len(numbers), 'row')} with {cause}: row {listed}."]
        return replace(
            self, cells=self.cells[~rows], notes=(*self.notes, *(notes if cause else ()))
        )

    def _find_total_rows(self, numbers: Sequence[str]) -> Array:
        """Rows that are labelled as totals and hold the sum of the rows above."""
        certain, possible = totals.find_total_labels(self.cells)
        if not possible.any():
            return possible
        if not numbers:
            return certain
        values = np.column_stack([self._parse(column)[0] for column in numbers])
        found = totals.find_sum_rows(values, certain, possible)
        if len(wrong := self.cells.index[certain & ~found]):
            self.raise_error(
                f"row {wrong[0]} is labelled like a total, but does not hold the "
                "sum of the rows above: remove it, or rename it if it is data"
            )
        return found

    def _parse(self, column: str) -> tuple[Array, Array]:
        """The values, and which of the cells that gave none are not marked as missing."""
        cells = self.cells[column]
        if cells.dtype.kind in "iuf":
            return cells.to_numpy(float), np.isinf(cells.to_numpy(float))
        if column not in self._parsed:
            codes, texts = pd.factorize(self._get_untyped_cells(column))
            distinct = pd.Series(texts)
            values = numerals.parse_numbers(
                distinct, self.decimal or self._detect_decimal(column, distinct, codes)
            )
            unreadable = ~np.isfinite(values) & ~numerals.is_missing(distinct)
            values = values[codes]
            if self.typed is not None:
                values = np.where(np.isnan(values), self.typed[column][cells.index], values)
            self._parsed[column] = values, unreadable[codes]
        return self._parsed[column]

    def _get_untyped_cells(self, column: str) -> pd.Series:
        """The cells whose numbers, if any, must be read from their text."""
        cells = self.read_text(column)
        return cells if self.typed is None else cells.where(self.typed[column].isna(), "")

    def _detect_decimal(self, column: str, distinct: pd.Series, codes: Array) -> str:
        marks = numerals.detect_decimal_separators(distinct)
        ambiguous = np.array(distinct.str.fullmatch(numerals.AMBIGUOUS))
        if not marks and ambiguous.any():
            others = [
                name for name in self.list_numeric_columns() if self.cells[name].dtype.kind == "O"
            ]
            marks = set().union(
                *(numerals.detect_decimal_separators(self._get_untyped_cells(n)) for n in others)
            )
        if len(marks) == 1:
            return marks.pop()
        if self.point_is_decimal:
            ambiguous &= np.asarray(distinct.str.contains(","))
        error_message = (
            "could have a decimal mark or a thousands mark: "
            f"say which with {format_option('decimal', '.')} or {format_option('decimal', ',')}"
        )
        self.require(column, ~ambiguous[codes], error_message)
        return "."


def _quote_names(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:20])) + (", ..." if len(names) > 20 else "")
