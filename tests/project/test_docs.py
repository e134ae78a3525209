"""Run the examples in the manual, in the order in which they stand on each page."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?:<!-- file: (\S+) -->\n)?```(\w+)\n(.*?)```", re.DOTALL)


def read_code_blocks(page):
    return BLOCK.findall(page.read_text("utf-8"))


def build_pattern(line):
    """The draws of a seed can differ from one processor to another, so their figures may too."""
    if "MCMC" not in line:
        return re.escape(line)
    return r"-?[\d.,]+".join(map(re.escape, re.split(r"-?\d[\d.,]*", line)))


def append_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(text)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if read_code_blocks(page)], ids=lambda page: page.name
)
def test_manual_examples_run_as_shown(page, cli):
    names = {}
    for file, language, text in read_code_blocks(page):
        if file:
            append_text(Path(file), text)
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(text, names, page.name, None, 0)
            assert doctest.DocTestRunner().run(example, clear_globs=False).failed == 0
            names = example.globs
        elif language == "sh":
            for line in re.findall(r"(?m)^exactbayes (.*)", text):
                assert cli(*shlex.split(line), "--seed", 1).exit_code == 0, line
        elif language == "console":
            command, *shown = text.splitlines()
            printed = " ".join(cli(*shlex.split(command)[2:]).stdout.split())
            lines = [" ".join(line.split()) for line in shown]
            assert [line for line in lines if not re.search(build_pattern(line), printed)] == []


def test_a_problem_can_be_added_as_the_manual_says(tmp_path):
    shutil.copytree(ROOT / "models", tmp_path / "models")
    for file, _, text in read_code_blocks(ROOT / "docs/own-model.md"):
        if file:
            append_text(tmp_path / file, text)
    line = [
        sys.executable,
        "-c",
        "from exactbayes.cli import main; main()",
        "coin",
        "--heads=12",
        "--seed=1",
        "--out=report",
    ]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "models")}
    subprocess.run(line, cwd=tmp_path, env=environment, check=True)
    assert "In about 56% of tosses" in (tmp_path / "report/report.html").read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
