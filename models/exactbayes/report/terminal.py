"""An outcome as terminal text."""

from collections.abc import Callable
from io import StringIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from exactbayes.common.formatting import escape_control_characters
from exactbayes.report import content
from exactbayes.report.outcome import Outcome

COLOURS = {"agree": "green", "disagree": "red", "inconclusive": "yellow"}
TOP_ROWS = 10


def show_outcome(outcome: Outcome, console: Console) -> None:
    """Print the answer, the tables and the verdict.

    Args:
        outcome: What is reported.
        console: Where to print.
    """

    def print_line(label: str, text: str, style: str = "bold") -> None:
        console.print(
            Text.assemble((label, style), escape_control_characters(text)), soft_wrap=True
        )

    print_line(escape_control_characters(outcome.story.question), "")
    print_line("", outcome.story.answer)
    console.print()
    for label, fact in content.list_facts(outcome).items():
        print_line(f"{label}: ", fact)
    for note in content.list_notes(outcome):
        print_line("Note: ", note)
    for grid in (
        content.build_ranking_table(outcome, TOP_ROWS, brief=True),
        content.build_comparison_table(outcome),
    ):
        if grid and grid.rows:
            show_table(grid, console)
    console.print()
    for check in outcome.fit_checks:
        if not check.passed:
            print_line(f"Warning, {check.name}: ", check.finding, "bold yellow")
    for question, answer in content.format_verdict_parts(outcome).items():
        print_line(f"{question} ", answer)
    if outcome.comparison:
        style = f"bold {COLOURS[outcome.comparison.verdict]}"
        print_line(f"Verdict: {outcome.verdict}. ", content.format_verdict(outcome), style)
        for reason in outcome.comparison.reasons:
            print_line("- ", reason)
    else:
        print_line("", f"{content.format_verdict(outcome)} Seed {outcome.seed}.")


def show_overview(outcomes: list[Outcome], console: Console) -> None:
    """Print a row for each problem, and the reasons of those that do not agree.

    Args:
        outcomes: Of each problem.
        console: Where to print.
    """
    show_table(content.build_overview_table(outcomes), console)
    for outcome in outcomes:
        for reason in outcome.comparison.reasons if outcome.comparison else ():
            console.print(
                Text(escape_control_characters(f"{outcome.name}: {reason}")), soft_wrap=True
            )


def show_table(grid: content.DisplayTable, console: Console) -> None:
    """Print a table.

    Args:
        grid: Its text.
        console: Where to print.
    """
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for k, name in enumerate(grid.header):
        table.add_column(name, justify="right" if k else "left", max_width=40, overflow="fold")
    for row in grid.rows:
        table.add_row(*(Text(escape_control_characters(cell)) for cell in row))
    # A narrow terminal wraps long lines; it must not cut digits off.
    table.width = console.measure(table, options=console.options.update_width(500)).maximum
    console.print(Text(f"\n{escape_control_characters(grid.caption)}", "bold"), soft_wrap=True)
    console.print(table, crop=False)


def capture_text(show: Callable[[Console], None]) -> str:
    """Return what a function prints.

    Args:
        show: Prints to a console.
    """
    text = StringIO()
    show(Console(file=text, force_jupyter=False, color_system=None))
    return text.getvalue().rstrip()
