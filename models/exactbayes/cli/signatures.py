"""A public function's parameters, as a command's. They are read from its source, which is quick."""

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

import typer

from exactbayes.cli import parsing
from exactbayes.common.catalogue import PACKAGE


@dataclass(frozen=True)
class OptionType:
    """How values of one annotation are typed on the command line."""

    type: object = str
    metavar: str | None = "TEXT"
    parse: Callable[[Any, str], object] = lambda value, option: value
    positional: bool = False


OPTION_TYPES = {
    "str": OptionType(),
    "object": OptionType(),  # a period, which Python may also give as a number or a date
    "int": OptionType(int, "N"),
    "float": OptionType(float, "X"),
    "bool": OptionType(bool, None),
    "FilePath": OptionType(Path, "FILE"),
    "Data": OptionType(str, "FILE", positional=True),
    "Files": OptionType(list[str], "FILE...", positional=True),
    "Column": OptionType(str, "COL"),
    "Columns": OptionType(list[str], "COL"),
    "Labels": OptionType(list[str], "LABEL"),
    "Numbers": OptionType(str, "X,Y,...", parsing.parse_numbers),
    "Pair": OptionType(str, "A,B", parsing.parse_pair),
    "SamplerChoice": OptionType(str, "NAME", parsing.parse_sampler),
    "Trace": OptionType(list[str], "FILE"),
    "Sequence[str]": OptionType(list[str], "NAME"),
    "Mapping[str, str]": OptionType(list[str], "THEIRS=OURS", parsing.parse_renamings),
}


@dataclass(frozen=True)
class Option:
    """One parameter of a command."""

    name: str
    kind: OptionType
    help: str

    @property
    def flag(self) -> str:
        """As it is typed."""
        return f"--{self.name.replace('_', '-')}"

    def build_parameter(self) -> Parameter:
        """Return the parameter from which Typer makes the option."""
        settings: dict[str, Any] = {"help": self.help, "metavar": self.kind.metavar}
        marker = (
            typer.Argument(**settings)
            if self.kind.positional
            else typer.Option(self.flag, **settings)
        )
        annotation = Annotated[self.kind.type | None, marker]  # type: ignore[name-defined]
        return Parameter(self.name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def read_summary(module: str, function: str) -> str:
    """Return the first line of a function's docstring.

    Args:
        module: Its path within the package.
        function: Its name.
    """
    return (ast.get_docstring(_find_definition(module, function)) or "").partition("\n")[0]


def read_options(module: str, function: str) -> Iterator[Option]:
    """Yield an option for each parameter of a function.

    Args:
        module: Its path within the package.
        function: Its name.
    """
    node = _find_definition(module, function)
    assert isinstance(node, ast.FunctionDef)
    yield from _build_options(
        node, [(a.arg, a.annotation) for a in node.args.args + node.args.kwonlyargs]
    )
    if keywords := node.args.kwarg:
        group = re.fullmatch(r"Unpack\[(\w+)\]", _unparse_node(keywords.annotation))
        yield from _read_option_group(group[1] if group else "Options")


def _read_option_group(name: str) -> Iterator[Option]:
    node = _find_definition("common.options", name)
    assert isinstance(node, ast.ClassDef)
    fields = [
        (_unparse_node(x.target), x.annotation) for x in node.body if isinstance(x, ast.AnnAssign)
    ]
    yield from _build_options(node, fields)
    if (base := _unparse_node(node.bases[0])) != "TypedDict":
        yield from _read_option_group(base)


def _build_options(
    node: ast.FunctionDef | ast.ClassDef,
    fields: list[tuple[str, ast.expr | None]] | list[tuple[str, ast.expr]],
) -> Iterator[Option]:
    """The help is the docstring's `name: text`."""
    helps = dict(re.findall(r"(?m)^ {4}(\w+): (.*(?:\n {8}.*)*)", ast.get_docstring(node) or ""))
    for name, annotation in fields:
        kind = OPTION_TYPES[_unparse_node(annotation).removesuffix(" | None")]
        yield Option(name, kind, " ".join(helps.get(name, "").split()))


def _find_definition(module: str, name: str) -> ast.FunctionDef | ast.ClassDef:
    tree = ast.parse((PACKAGE / f"{module.replace('.', '/')}.py").read_text("utf-8"))
    return next(
        x for x in tree.body if isinstance(x, ast.FunctionDef | ast.ClassDef) and x.name == name
    )


def _unparse_node(node: ast.expr | None) -> str:
    return ast.unparse(node) if node else ""
