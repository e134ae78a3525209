"""The `exactbayes` command: arguments in, one public call, an exit status out."""

import gc
import signal
import sys
import traceback
from io import TextIOWrapper

import typer

from exactbayes.cli.commands import CRASH, FUNCTIONS, Commands
from exactbayes.cli.interrupts import INTERRUPTED, stop_on_interrupt
from exactbayes.cli.signatures import read_summary
from exactbayes.common.catalogue import PROBLEMS
from exactbayes.common.garbage import RUN_THRESHOLD

app = typer.Typer(
    cls=Commands,
    epilog="Exit status: 0 agree, 1 disagree, 2 bad input, 3 inconclusive.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


@app.callback()
def describe_program() -> None:
    """PyMC models whose posteriors are also known exactly, and a verdict on the MCMC."""


@app.command("list")
def list_problems() -> None:
    """Name the problems, in the order of a course."""
    for name in PROBLEMS:
        print(f"{name:14} {read_summary(*FUNCTIONS[name])}")


def main() -> None:
    """Run the command, and exit with the status of its verdict."""
    # Importing PyMC makes millions of objects that all live to the end, so collecting them, and
    # tearing them down at exit, only costs time.
    gc.set_threshold(RUN_THRESHOLD)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if hasattr(signal, "SIGPIPE"):  # Typer and Rich would answer a closed pipe with status 1
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    status, interrupted = 0, stop_on_interrupt()
    try:
        app()
    except SystemExit as stop:
        status = int(stop.code or 0)
    except BaseException:
        # Python's own status for a crash is 1, which would read as "disagree".
        status = CRASH
        if not interrupted.is_set():
            traceback.print_exc()
    gc.freeze()
    sys.exit(INTERRUPTED if interrupted.is_set() else status)
