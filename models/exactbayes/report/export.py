"""A problem's table as a CSV file."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from exactbayes.report.files import stage_files

if TYPE_CHECKING:
    import pandas as pd


def write_table(table: "pd.DataFrame", path: Path) -> None:
    """Write CSV in which no text can be taken for a formula by a spreadsheet.

    Args:
        table: The rows to write.
        path: Of the file.
    """
    import pyarrow.csv

    texts = table.select_dtypes(exclude="number")
    safe = {
        str(name): cells.str.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
        for name, cells in texts.items()
    }
    rows = pyarrow.Table.from_pandas(table.assign(**safe), preserve_index=False)
    with stage_files(path.parent, has_header(list(table.columns))) as stage:
        pyarrow.csv.write_csv(
            rows, stage / path.name, pyarrow.csv.WriteOptions(quoting_header="none")
        )


def has_header(columns: list[str]) -> Callable[[Path], bool]:
    """Return a test for an earlier table of the same kind, which may be replaced.

    Args:
        columns: The names in its header.
    """

    def test(path: Path) -> bool:
        with path.open("rb") as file:
            return file.readline(1000).rstrip() == ",".join(columns).encode()

    return test
