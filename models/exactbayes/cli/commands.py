"""Each command is one call of a public function, and only the one that is called is loaded."""

import shlex
import sys
import traceback
from importlib import import_module
from inspect import Signature
from pathlib import Path
from typing import Any, override

import typer
from typer.core import TyperCommand, TyperGroup
from typer.main import get_command

from exactbayes.cli.parsing import flag_each_trace
from exactbayes.cli.signatures import OPTION_TYPES, Option, OptionType, read_options, read_summary
from exactbayes.common.catalogue import PROBLEMS
from exactbayes.common.errors import InputError
from exactbayes.common.formatting import IS_COMMAND, escape_control_characters

EXIT_STATUSES = {None: 0, "agree": 0, "disagree": 1, "inconclusive": 3}
BAD_INPUT, CRASH = 2, 70
FUNCTIONS = {
    "all": ("batch.gallery", "run_all"),
    "check": ("batch.grading", "check_files"),
    "compare": ("batch.model_comparison", "compare_files"),
    "bench": ("batch.bench", "bench_files"),
    **{name: (f"problems.{name}.problem", name) for name in PROBLEMS},
}
OUTPUTS = [
    Option("json", OPTION_TYPES["bool"], "Print one JSON object."),
    Option("out", OptionType(Path, "DIR"), "Write a report to this directory."),
]


class Commands(TyperGroup):
    """Builds only the command that is called."""

    @override
    def list_commands(self, ctx: Any) -> list[str]:
        return ["list", *FUNCTIONS]

    @override
    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name in FUNCTIONS and cmd_name not in self.commands:
            return TyperCommand(cmd_name, help=read_summary(*FUNCTIONS[cmd_name]))
        return super().get_command(ctx, cmd_name)

    @override
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in FUNCTIONS:
            self.commands[args[0]] = _build_command(args[0])
        return super().resolve_command(ctx, flag_each_trace(args))


def _build_command(name: str) -> Any:
    module, function = FUNCTIONS[name]
    options = list(read_options(module, function))

    def run(json: bool | None, out: Path | None, **typed: object) -> None:
        token = IS_COMMAND.set(True)
        try:
            given = {
                o.name: o.kind.parse(typed[o.name], o.flag)
                for o in options
                if typed[o.name] is not None
            }
            status = _run_and_print(module, function, given, bool(json), out)
        except (InputError, OSError) as error:
            print(f"Error: {escape_control_characters(str(error))}", file=sys.stderr)
            status = BAD_INPUT
        except Exception:  # Typer would give some of these the status of "disagree"
            traceback.print_exc()
            status = CRASH
        finally:
            IS_COMMAND.reset(token)
        raise typer.Exit(status)

    run.__annotations__ = {}
    run.__signature__ = Signature([o.build_parameter() for o in options + OUTPUTS])  # type: ignore[attr-defined]
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(name, help=read_summary(module, function))(run)
    return get_command(app)


def _run_and_print(
    module: str, function: str, given: dict[str, object], json: bool, out: Path | None
) -> int:
    from rich.console import Console

    from exactbayes.report.files import validate_output_directory
    from exactbayes.report.record import serialise_record

    if out:
        validate_output_directory(out)
    result = getattr(import_module(f"exactbayes.{module}"), function)(**given)
    page = result.save(out, shlex.join(["exactbayes", *sys.argv[1:]])) if out else None
    if json:
        print(serialise_record(result.to_dict()))
    else:
        result.show(Console())
    if page:
        print(
            f"Report: {escape_control_characters(str(page))}",
            file=sys.stderr if json else sys.stdout,
        )
    return EXIT_STATUSES[result.verdict]
