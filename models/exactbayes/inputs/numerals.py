"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5."""

import re

import numpy as np
import pandas as pd

from exactbayes.common.arrays import Array

MISSING = ["", "na", "n/a", "n.a.", "#n/a", "nan", "<na>", "null", "none", "-", "\u2013", ".", "?"]
SPACES = " '\u00a0\u2009\u202f\u2019"
DATE = (
    r"(?:\d{1,4}[-/. ]\w{1,9}[-/. ]\d{2,4}|[A-Za-z]{3,9}\.? \d{1,2},? \d{4})(?:[T ]\d{1,2}:\d\d.*)?"
    r"|\d{4}-\d\d"
)
AMBIGUOUS = r"[+\-\x{2212}]?[1-9][0-9]{0,2}[.,][0-9]{3}"


def _build_pattern(decimal: str) -> str:
    grouping = SPACES + {".": ",", ",": "."}[decimal]
    complete = rf"(?:[1-9][0-9]{{0,2}}(?:[{grouping}][0-9]{{3}})+|[0-9]+)"
    unsigned = rf"(?:{complete}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return rf"[+\-{chr(0x2212)}]?{unsigned}(?:[eE][+-]?[0-9]+)?"


def is_value(cell: str) -> bool:
    """Return whether a cell is data, and so no header: a number or a date.

    Args:
        cell: Its text.
    """
    return is_numeric_string(cell) or bool(re.fullmatch(DATE, cell.strip()))


def is_numeric_string(cell: str) -> bool:
    """Return whether a cell is a number, in either style, or a mark for a missing one.

    Args:
        cell: Its text.
    """
    cell = cell.strip()
    special = cell.lower() in [*MISSING[1:], "inf", "-inf"]
    return special or any(re.fullmatch(_build_pattern(decimal), cell) for decimal in ".,")


def is_missing(cells: pd.Series) -> Array:
    """Return whether each cell marks a missing value.

    Args:
        cells: The text of one column.
    """
    return np.asarray(cells.str.lower().isin(MISSING))


def parse_numbers(cells: pd.Series, decimal: str) -> Array:
    """Return the numbers; NaN for a cell that is none.

    Args:
        cells: The text of one column.
        decimal: The decimal separator.
    """
    valid = cells.where(cells.str.fullmatch(_build_pattern(decimal)))
    for mark in SPACES + {".": ",", ",": "."}[decimal]:
        valid = valid.str.replace(mark, "")
    plain = valid.str.replace(",", ".").str.replace("\u2212", "-")
    return np.asarray(plain.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan))


def detect_decimal_separators(cells: pd.Series) -> set[str]:
    """Return the decimal separators that some cell proves, as 0,5 and 1.234.567 do a comma.

    Args:
        cells: The text of one column.
    """
    as_point, as_comma = (np.asarray(cells.str.fullmatch(_build_pattern(mark))) for mark in ".,")
    proofs = {".": as_point & ~as_comma, ",": as_comma & ~as_point}
    return {mark for mark, proof in proofs.items() if proof.any()}
