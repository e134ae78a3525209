"""The cells of an xlsx workbook, with their types."""

import io
import zipfile
from datetime import datetime

from exactbayes.common.errors import InputError
from exactbayes.inputs.numerals import is_value

type Rows = list[list[object]]


def read_sheet(raw: bytes) -> tuple[Rows, tuple[str, ...]]:
    """Return the first visible sheet that holds data, and a note if there are others.

    Args:
        raw: The bytes of an Excel workbook.

    Raises:
        InputError: The input is unreadable or ambiguous, as the message says.
    """
    import openpyxl

    try:
        book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=True)
        sheets: dict[str, Rows] = {}
        for sheet in sorted(book.worksheets, key=lambda sheet: sheet.sheet_state != "visible"):
            sheet.reset_dimensions()  # writers often misstate them
            sheets[sheet.title] = [[*row] for row in sheet.iter_rows(values_only=True)]
    except (zipfile.BadZipFile, KeyError, OSError, ValueError):
        raise InputError("this is not an xlsx workbook that can be read") from None
    tables = [name for name, rows in sheets.items() if any(map(_has_data, rows))]
    if not tables:
        raise InputError("no numbers were found")
    note = f"Only the sheet {tables[0]!r} was read, of {len(tables)} that hold numbers."
    width = max(map(len, rows := sheets[tables[0]]))
    return [row + [None] * (width - len(row)) for row in rows], (note,) if len(tables) > 1 else ()


def is_number(cell: object) -> bool:
    """Return whether a cell is numeric and not boolean.

    Args:
        cell: A value from openpyxl.
    """
    return isinstance(cell, int | float) and not isinstance(cell, bool)


def format_cell(cell: object) -> str:
    """Return a cell as text.

    Args:
        cell: A value from openpyxl.
    """
    if isinstance(cell, datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    return "" if cell is None else str(cell).strip()


def _has_data(row: list[object]) -> bool:
    return any(is_value(format_cell(cell)) for cell in row)
