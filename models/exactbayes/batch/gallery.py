"""Every problem's worked example."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import exactbayes
from exactbayes.common.catalogue import PROBLEMS
from exactbayes.common.options import SamplingOptions
from exactbayes.problem import Problem
from exactbayes.report.record import FORMAT
from exactbayes.result import Result
from exactbayes.verdict.comparison import get_worst_verdict
from exactbayes.verdict.findings import Verdict

if TYPE_CHECKING:
    from rich.console import Console


def run_all(**options: Unpack[SamplingOptions]) -> "Gallery":
    """Run every problem's worked example.

    Args:
        **options: Those of every run; see `common/options.py`.

    Returns:
        The results, in the order of the course.
    """
    return Gallery([getattr(exactbayes, name)(**options) for name in PROBLEMS])


@dataclass(frozen=True)
class Gallery:
    """The results of all problems."""

    results: list[Result[Problem]]

    @property
    def verdict(self) -> Verdict | None:
        """The worst of them."""
        return get_worst_verdict([result.verdict for result in self.results])

    def to_dict(self) -> dict[str, object]:
        """Return the JSON content."""
        return {"format": FORMAT, "results": [result.to_dict() for result in self.results]}

    def show(self, console: "Console") -> None:
        """Print a row for each problem.

        Args:
            console: Where to print.
        """
        from exactbayes.report.terminal import show_overview

        show_overview([result.outcome for result in self.results], console)

    def save(self, output_directory: Path, command: str | None = None) -> Path:
        """Return the path of the index, after writing it and each report.

        Args:
            output_directory: It is created if it does not exist.
            command: The command line that reproduces the run, for the page.
        """
        from exactbayes.report.save import save_gallery

        return save_gallery((result.report for result in self.results), output_directory, command)
