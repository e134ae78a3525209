"""Find the separator, the header and the first row of data in the lines of a file."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from exactbayes.common.errors import InputError
from exactbayes.common.formatting import format_option
from exactbayes.inputs.names import is_named_like, normalise_column_name
from exactbayes.inputs.numerals import DATE, is_value

SEPARATORS = ("\t", ";", "|", ",", " ")
# A spreadsheet's errors, such as #DIV/0! and ####, begin like a comment but stand for a value.
COMMENT = r'\s*"?(#(?!N/A|[A-Z/0_]+[!?]|#+"?$)|sep=)'
MAX_TITLE_LINES = 3  # above a table of labels

type Rows = Mapping[int, list[str]]
"""The cells of each line that is not blank, by its place in the file."""


@dataclass(frozen=True)
class Layout:
    """Where a file's header and data are, and what separates its cells."""

    header: list[str] | None
    first_line: int
    width: int
    separator: str | None = None
    """None for a single column."""
    is_list: bool = False
    """The numbers are all of one kind, however they are spread over lines."""


def find_layout(lines: Sequence[str], known: Collection[str], decimal: str | None) -> Layout:
    """Return the layout of a text file.

    Args:
        lines: Its first lines.
        known: Names that the header is likely to have.
        decimal: The decimal separator; None to detect it.

    Raises:
        InputError: The input is unreadable or ambiguous, as the message says.
    """
    filled = {k: line for k, line in enumerate(lines) if line.strip(' \t;|,"')}
    content = {k: line for k, line in filled.items() if not re.match(COMMENT, line)}
    numeric = [line for line in content.values() if re.search(r"\d", line)]

    def find_layout_with(separator: str | None) -> Layout:
        rows = {k: _split_cells(line, separator) for k, line in filled.items()}
        return replace(find_header(rows, known), separator=separator)

    separator = next((s for s in SEPARATORS if _is_separator(numeric, s)), None)
    text_separator = next(
        (s for s in SEPARATORS[:-1] if _is_label_separator(content.values(), s)), None
    )
    is_spaced_table = separator == " " and 2 * len(numeric) > len(content) and not text_separator
    if not is_spaced_table and _has_only_labels(
        [_split_cells(x, text_separator) for x in content.values()]
    ):
        return find_layout_with(text_separator)
    layout = find_layout_with(separator)
    if layout.header is not None or separator is None:
        return layout

    # With no header, the cells may be one list of numbers, or numbers with decimal commas.
    rows = [_split_cells(line, separator) for k, line in content.items() if k >= layout.first_line]
    if not all(is_value(cell) for row in rows for cell in row if cell):
        return layout
    if (
        separator == ","
        and max(map(_count_filled_cells, rows)) == 2
        and (len(rows) > 1 or decimal == ",")
    ):
        if decimal:
            return find_layout_with(None)
        raise InputError(
            f"{lines[layout.first_line].strip()!r} could be one number or two columns: name the "
            f"decimal mark with {format_option('decimal')}, or add a header that names both columns"
        )
    ragged = len({len(row) for row in rows}) > 1 and separator in " ,"
    return replace(layout, is_list=len(rows) == 1 or ragged)


def find_header(rows: Rows, known: Collection[str]) -> Layout:
    """Return the layout whose header is the last row above the data that is about as wide.

    Args:
        rows: The cells of the first lines, by index.
        known: Names that the header is likely to have.
    """
    content = [k for k, row in rows.items() if not re.match(COMMENT, row[0])]
    with_values = [k for k in content if any(map(is_value, rows[k]))]
    if _has_only_labels([rows[k] for k in content]):
        return _find_label_header({k: rows[k] for k in content}, known)
    width = _find_most_common([len(rows[k]) for k in with_values])
    usually_filled = _find_most_common([_count_filled_cells(rows[k]) for k in with_values])

    def is_data(row: list[str]) -> bool:
        if 2 * _count_filled_cells(row) <= usually_filled and usually_filled > 2:
            return False  # a title with a number in it
        only_values = all(is_value(cell) for cell in row if cell)
        return only_values or (len(row) >= width and _count_filled_cells(row) > 1)

    def is_wide_enough(row: list[str]) -> bool:
        if width <= 2:
            return len(row) == width or _count_filled_cells(row) > 1
        return len(row) >= width - 1 and _count_filled_cells(row) > 1

    first = next((k for k in with_values if is_data(rows[k])), with_values[0])
    # A title can hold a number, and so can a header; a name that we know then settles it.
    last = first + 5 if width > 1 else first
    nearby = [k for k in rows if k <= last and is_wide_enough(rows[k])]
    named = [
        k
        for k in nearby
        if any(normalise_column_name(cell.lstrip("# ")) in known for cell in rows[k])
    ]
    above = [k for k in nearby if k < first and k in content]
    candidates = (
        [k for k in named if k < first]
        or [k for k in named if k not in with_values]
        or [k for k in above if width == 1 and is_named_like(rows[k][0], known)]
        or above
    )
    if not candidates:
        return Layout(None, first, width)
    header = [rows[candidates[-1]][0].lstrip("# "), *rows[candidates[-1]][1:]]
    if len(header) < width and rows[first][-1]:
        header.insert(0, "")  # R leaves the column of row names unnamed.
    return Layout(header, candidates[-1] + 1, max(width, len(header)))


def _has_only_labels(rows: Sequence[list[str]]) -> bool:
    """Return whether no cell holds a number or a date, but for those of a title."""
    body = rows[MAX_TITLE_LINES:] if len(rows) > 2 * MAX_TITLE_LINES else rows
    return not any(re.search(r"\d", cell) and is_value(cell) for row in body for cell in row)


def _find_label_header(rows: Rows, known: Collection[str]) -> Layout:
    """In a table of labels, the header is the first full row, unless it recurs as data."""
    if len(rows) < 2:
        raise InputError("no numbers were found")
    width = _find_most_common([_count_filled_cells(row) for row in rows.values()])
    full = [k for k, row in rows.items() if _count_filled_cells(row) >= width]
    named = [
        k
        for k in full[: MAX_TITLE_LINES + 1]
        if any(normalise_column_name(c) in known for c in rows[k])
    ]
    first = (named or full)[0]
    if not named and list(rows.values()).count(rows[first]) > 1:
        return Layout(None, first, len(rows[first]))
    return Layout(rows[first], first + 1, len(rows[first]))


def _is_label_separator(lines: Collection[str], separator: str) -> bool:
    return 2 * sum(len(_split_cells(line, separator)) > 1 for line in lines) > len(lines)


def _find_most_common(values: list[int]) -> int:
    """The commonest; in a tie the later, since titles come first."""
    return Counter(reversed(values)).most_common(1)[0][0]


def _count_filled_cells(row: list[str]) -> int:
    return sum(map(bool, row))


def _split_cells(line: str, separator: str | None) -> list[str]:
    if separator is None:
        return [line.strip().strip('"')]
    line = line.strip() if separator == " " else line
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _is_separator(lines: Sequence[str], separator: str) -> bool:
    rows = [_split_cells(line, separator) for line in lines]
    with_values = [row for row in rows if len(row) > 1 and any(map(is_value, row))]
    if separator == " " and lines and all(re.fullmatch(DATE, line.strip()) for line in lines[-3:]):
        return False  # the spaces within a date part no columns
    only_values = [row for row in with_values if all(map(is_value, row))]
    return 2 * len(with_values) > len(rows) or (separator in " ," and len(only_values) > 0)
