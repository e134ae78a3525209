import runpy
from pathlib import Path

import pytest

from exactbayes.common.catalogue import PROBLEMS

SCRIPTS = Path(__file__).parents[2] / "scripts"
# What each lesson must print: its own exact figure, and that the hazard was caught.
PRINTED = {
    "proportions": "0.01721638 \ndisagree",
    "accidents": "17.6 0.359184 1.480172 3.817886 -12.221135 0.095355 0.123626 \ndisagree",
    "poll": "0.50206897 \ndisagree",
    "measurements": "23.57059 \ndisagree",
    "regression": "0.00477 inconclusive",
    "paintball": (
        "17.035211 18.722357 19.438745 -13.171926 716 5.312607 0.034231 4.11 86.2 \ndisagree"
    ),
    "lighthouse": "simulated \ndisagree",
    "bioassay": "11.63 \ndisagree",
    "overdispersed": "0.5888 \ndisagree",
    "trend": "-0.03841 \ndisagree",
    "beforeafter": "0.6192 0.97436",
    "lifetimes": "1.019 \ndisagree",
    "recapture": "138.7497",
    "changepoint": "0.245020 3.064 0.9224",
    "selection": "0.899812 \ndisagree",
    "mixture": "0.3616 \ndisagree",
    "sites": "0.6972 0.9268 0.059818 1.989835",
    "rats": "0.21085",
    "schools": "4.397 3.598 6.212 funnel",
    "level": "791.9",
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", PROBLEMS)
def test_a_lesson_prints_its_numbers_and_saves_its_figures(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    result = runpy.run_path(str(SCRIPTS / f"{name}.py"), run_name="__main__")["result"]
    printed = capsys.readouterr().out
    assert [word for word in PRINTED[name].split(" ") if word not in printed] == []
    assert {path.stem for path in tmp_path.glob(f"figures/{name}/*.png")} == set(
        result.problem.plots(0.95)
    )
