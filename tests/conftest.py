import json

import pytest
from hypothesis import settings
from typer.testing import CliRunner

from exactbayes.cli import app

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run the command in an empty directory."""
    monkeypatch.chdir(tmp_path)

    def run(*words, stdin=None):
        return CliRunner().invoke(app, list(map(str, words)), input=stdin, catch_exceptions=False)

    return run


@pytest.fixture
def record(cli):
    """Run the command, and return its JSON."""

    def run(*words, stdin=None):
        outcome = cli(*words, "--json", stdin=stdin)
        assert outcome.exit_code != 2, outcome.stderr
        return json.loads(outcome.stdout)

    return run


@pytest.fixture
def refusal(cli):
    """Run the command, which must refuse in one line; return that line."""

    def run(*words, stdin=None):
        outcome = cli(*words, stdin=stdin)
        assert (outcome.exit_code, outcome.stdout) == (2, "")
        assert len(outcome.stderr.splitlines()) == 1
        return outcome.stderr

    return run
