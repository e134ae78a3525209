import ast
import subprocess
import sys
from pathlib import Path

import pytest

import exactbayes

ROOT = Path(exactbayes.__file__).parent


def list_imports(path):
    names = set()
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return names


def list_transitive_imports(path):
    found, waiting = set(), [path]
    while waiting:
        new = list_imports(waiting.pop()) - found
        found |= new
        files = (ROOT.parent / f"{name.replace('.', '/')}.py" for name in new)
        waiting += filter(Path.exists, files)
    return found


@pytest.mark.parametrize(
    "directory",
    [p.parent for p in sorted(ROOT.glob("problems/*/problem.py"))],
    ids=lambda p: p.name,
)
def test_the_model_and_the_exact_posterior_are_independent(directory):
    forms = [path for name in ("model", "fast") if (path := directory / f"{name}.py").exists()]
    from_exact = list_transitive_imports(directory / "exact.py")
    from_model = set().union(*map(list_transitive_imports, forms))
    assert not [
        name
        for name in from_exact
        if name.startswith(("pymc", "pytensor")) or name.endswith(".model")
    ]
    assert not [name for name in from_model if ".problems." in name and name.endswith(".exact")]


def test_imports_go_one_way():
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    run = subprocess.run(command, cwd=ROOT.parents[1], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout


def test_public_functions_document_every_parameter():
    """Ruff requires a docstring, and tests its `Args` section only if it has one."""
    undocumented = []
    for path in ROOT.rglob("*.py"):
        nodes = ast.parse(path.read_text("utf-8")).body
        classes = [x for x in nodes if isinstance(x, ast.ClassDef) and x.name[0] != "_"]
        for node in nodes + [x for parent in classes for x in parent.body]:
            if isinstance(node, ast.FunctionDef) and node.name[0] != "_":
                names = {x.arg for x in ast.walk(node.args) if isinstance(x, ast.arg)}
                is_inherited = "override" in map(ast.unparse, node.decorator_list)
                if names - {"self", "cls"} and not is_inherited:
                    undocumented += [node.name] * ("Args:" not in ast.get_docstring(node))
    assert undocumented == []
