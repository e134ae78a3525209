"""Turn whatever holds a user's data into a Table."""

import io
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from pathlib import Path

import pandas as pd
from bs4.dammit import UnicodeDammit

from exactbayes.common.errors import InputError
from exactbayes.common.options import Data
from exactbayes.inputs import workbook
from exactbayes.inputs.layout import COMMENT, Layout, find_header, find_layout
from exactbayes.inputs.names import normalise_column_name
from exactbayes.inputs.table import Table, convert_to_column

MAX_ROWS = 20_000_000
MAX_BYTES = 2 * 1024**3
LAYOUT_CHARACTER_COUNT = 200_000  # characters searched for the layout


def read_table(data: Data, known: Collection[object] = (), *, decimal: str | None = None) -> Table:
    """Return the cells of a table.

    Args:
        data: A path, `-` for standard input, a DataFrame, a dict of columns, or one column.
        known: Names that help to tell the header from a title.
        decimal: The decimal separator; None to detect it.

    Raises:
        InputError: The input is unreadable or ambiguous, as the message says.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark is '.' or ',', not {decimal!r}")
    if not isinstance(data, str | PathLike):
        return _read_in_memory(data, decimal)
    source = "standard input" if str(data) == "-" else Path(data).name
    names = {normalise_column_name(name) for name in known if isinstance(name, str)}
    try:
        raw = _read_bytes(data)
        read = _read_workbook if raw.startswith(b"PK\x03\x04") else _read_text
        return read(raw, source, names, decimal)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _read_text(raw: bytes, source: str, known: set[str], decimal: str | None) -> Table:
    text = _decode_bytes(raw).replace("\r\n", "\n").replace("\r", "\n")
    _require_rows(text.count("\n") - 1)
    head = text[: text.find("\n", LAYOUT_CHARACTER_COUNT) + 1 or None].split("\n")[:1000]
    layout = find_layout(head, known, decimal)
    cells = _parse_cells("".join(text.split("\n", layout.first_line)[layout.first_line :]), layout)
    # Files with semicolons come from places where 1.234 can be a thousand and more.
    return Table(cells, source, (), decimal, point_is_decimal=layout.separator != ";")


def _read_workbook(raw: bytes, source: str, known: set[str], decimal: str | None) -> Table:
    rows, notes = workbook.read_sheet(raw)
    typed = pd.DataFrame(rows, range(1, len(rows) + 1), dtype=object)
    texts = typed.map(workbook.format_cell).astype(str)
    used = (texts != "").any()
    typed, texts = (x.loc[:, used].set_axis(range(used.sum()), axis=1) for x in (typed, texts))
    head = {k: row for k, row in enumerate(texts.head(1000).to_numpy().tolist()) if any(row)}
    layout = find_header(head, known)
    if layout.header is None and layout.width > 1 and len(head) == 1:
        return _read_in_memory(typed.loc[min(head) + 1], decimal)  # a list, written across
    cells = _apply_header(texts.iloc[layout.first_line :], layout)
    numbers = typed.where(typed.map(workbook.is_number)).astype(float).iloc[:, : cells.shape[1]]
    return Table(cells, source, notes, decimal, typed=numbers.set_axis(cells.columns, axis=1))


def _require_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(f"{count:,} rows are more than the limit of {MAX_ROWS:,}")


def _read_in_memory(source: Data, decimal: str | None) -> Table:
    columns: Sequence[tuple[object, object]]
    if isinstance(source, pd.DataFrame):
        if isinstance(source.index, pd.DatetimeIndex | pd.PeriodIndex):
            source = source.rename_axis([source.index.name or "date"])
        # A named index, as groupby leaves it, holds data.
        named = [name for name in source.index.names if name and name not in source.columns]
        columns = list((source.reset_index(named) if named else source).items())
    else:
        columns = list(source.items()) if isinstance(source, Mapping) else [("values", source)]
    arrays = [convert_to_column(values) for _, values in columns]
    if len({len(array) for array in arrays}) != 1:
        raise InputError("the data need at least one column, and columns of equal length")
    _require_rows(len(arrays[0]))
    cells = pd.DataFrame(
        dict(zip(_make_names_unique([str(name) for name, _ in columns]), arrays, strict=True))
    )
    categorical = [
        name
        for name, (_, values) in zip(cells, columns, strict=True)
        if isinstance(getattr(values, "dtype", None), pd.CategoricalDtype)
    ]
    return Table(
        cells.set_axis(cells.index + 1), "", (), decimal, categorical=list(map(str, categorical))
    )


def _read_bytes(source: str | PathLike[str]) -> bytes:
    try:
        if str(source) != "-" and Path(source).stat().st_size > MAX_BYTES:
            raise InputError("the file is larger than the limit of 2 GB")
        return sys.stdin.buffer.read() if str(source) == "-" else Path(source).read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None


def _decode_bytes(raw: bytes) -> str:
    text = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise InputError("this is neither text (UTF-8, UTF-16, Windows-1252) nor an xlsx workbook")
    return text


def _parse_cells(text: str, layout: Layout) -> pd.DataFrame:
    if layout.is_list:
        lines = enumerate(text.split("\n"), layout.first_line + 1)
        separator = re.escape(layout.separator or "") + r"\s*"
        cells = [(row, cell) for row, line in lines for cell in re.split(separator, line.strip())]
        return pd.DataFrame(cells, columns=["row", "values"]).set_index("row")
    separator = r"\s+" if layout.separator == " " else layout.separator or "\x1f"
    spare = 1  # a column in which to notice rows that are too long
    try:
        frame = pd.read_csv(
            io.StringIO(separator.replace(r"\s+", " x ") * layout.width + "\n" + text),
            sep=separator,
            names=range(layout.width + spare),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )[1:]
    except pd.errors.ParserError as error:
        if not (found := re.search(r"in line (\d+)", str(error))):
            raise InputError("a quotation mark is never closed") from None
        row = int(found[1]) + layout.first_line - 1
        raise InputError(f"row {row} has more cells than the others") from None
    frame.index += layout.first_line
    return _apply_header(frame.apply(lambda column: column.str.strip()), layout)


def _apply_header(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Leave out comments, and put the header on the columns."""
    marked = frame[frame[0].str.startswith("#")]
    comments = [
        index
        for index, row in marked.iterrows()
        if re.match(COMMENT, row[0]) and (not any(row[1:]) or re.match(r"#($| )", row[0]))
    ]
    frame = frame.drop(comments)
    header = layout.header or (["values"] if layout.width == 1 else [])
    while len(header) > 1 and not header[-1]:
        header = header[:-1]
    width = layout.width if (layout.header or [""])[-1] == "" else len(header)
    if (too_long := (frame.loc[:, width:] != "").any(axis=1)).any():
        raise InputError(
            f"row {too_long.idxmax()} has more cells than the header or the other rows"
        )
    return frame.iloc[:, :width].set_axis(
        _make_names_unique(header + [""] * (width - len(header))), axis=1
    )


def _make_names_unique(names: list[str]) -> list[str]:
    """Name the unnamed columns, and the repeated ones, after their place."""
    return [
        name if name and names.count(name) == 1 else f"{name or 'column'} {index}"
        for index, name in enumerate(names, 1)
    ]
