"""A table of verdicts, for the terminal, JSON and a page."""

from base64 import b64encode
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd
from rich.console import Console
from rich.text import Text

from exactbayes.common.errors import InputError
from exactbayes.common.formatting import escape_control_characters, format_number
from exactbayes.report.content import DisplayTable
from exactbayes.report.files import SIGNATURE, stage_files
from exactbayes.report.record import FORMAT, convert_to_json_value, serialise_record
from exactbayes.report.story import Plot
from exactbayes.report.terminal import capture_text, show_table
from exactbayes.verdict.comparison import get_worst_verdict
from exactbayes.verdict.findings import Verdict


def describe_failure(error: BaseException) -> str:
    """Return the first line of an error, with its type unless it is an `InputError`.

    Args:
        error: What a run raised.
    """
    text = str(error).partition("\n")[0]
    return text if isinstance(error, InputError) else f"{type(error).__name__}: {text}"


@dataclass(frozen=True, repr=False)
class ResultTable:
    """A row for each of several runs."""

    title: str
    table: pd.DataFrame
    """With the columns `verdict` and `reason`, among others."""
    plot: Plot | None = None

    @property
    def verdict(self) -> Verdict | None:
        """The worst; a row with no verdict counts as inconclusive."""
        return get_worst_verdict(
            [v if v in ("agree", "disagree") else "inconclusive" for v in self.table["verdict"]]
        )

    def to_dict(self) -> dict[str, object]:
        """Return the content of `results.json`."""
        rows = self.table.reset_index().to_dict("records")
        return {"format": FORMAT, "origin": SIGNATURE, "results": convert_to_json_value(rows)}

    def show(self, console: Console) -> None:
        """Print the table and the reasons.

        Args:
            console: Where to print.
        """
        show_table(self._build_display_table(), console)
        for subject, reason in self._list_reasons():
            console.print(Text(escape_control_characters(f"{subject}: {reason}")), soft_wrap=True)

    def save(self, output_directory: str | PathLike[str], command: str | None = None) -> Path:
        """Return the path of the page, after writing it and the JSON.

        Args:
            output_directory: It is created if it does not exist.
            command: The command line that reproduces the run, for the page.
        """
        from exactbayes.report.page import render_template
        from exactbayes.report.save import render_png

        image = b64encode(render_png(self.plot)).decode() if self.plot else None
        page = render_template(
            "sheet.html",
            grid=self._build_display_table(),
            reasons=self._list_reasons(),
            plot=self.plot,
            image=image,
            command=command,
        )
        with stage_files(Path(output_directory)) as stage:
            (stage / "index.html").write_text(page, "utf-8")
            (stage / "results.json").write_text(serialise_record(self.to_dict()) + "\n", "utf-8")
        return Path(output_directory) / "index.html"

    def __repr__(self) -> str:
        return capture_text(self.show)

    def _build_display_table(self) -> DisplayTable:
        table = self.table.drop(columns="reason").reset_index()
        rows = [
            [
                x if isinstance(x, str) else "" if pd.isna(x) else format_number(x, digits=2)
                for x in row
            ]
            for row in table.itertuples(index=False)
        ]
        return DisplayTable(self.title, [name.replace("_", " ") for name in table.columns], rows)

    def _list_reasons(self) -> list[tuple[str, str]]:
        rows = self.table[self.table["reason"] != ""]
        samplers = rows["sampler"] + " on " if "sampler" in rows else ""
        return list(zip(samplers + rows.index.to_series(), rows["reason"], strict=True))
