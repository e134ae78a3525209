"""The help is read from the docstrings, where a change of style would silently empty it.

To accept a change, run this file with UPDATE_SNAPSHOTS=1.
"""

import os
from pathlib import Path

import pytest

from exactbayes.cli.commands import FUNCTIONS
from exactbayes.cli.signatures import read_options

SNAPSHOTS = Path(__file__).with_name("help")


@pytest.mark.parametrize("command", FUNCTIONS)
def test_help_matches_its_snapshot(command, cli):
    path, text = SNAPSHOTS / f"{command}.txt", cli(command, "--help").stdout
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text(text, "utf-8")
    assert text.split() == path.read_text("utf-8").split()
    assert [x.name for x in read_options(*FUNCTIONS[command]) if not x.help] == []
