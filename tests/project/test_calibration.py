"""A small seeded version of scripts/calibrate.py."""

import pytest

from calibrate import run_trial
from calibration.own_samplers import SAMPLERS
from calibration.wrong_draws import WRONG_DRAWS
from calibration.wrong_models import WRONG_MODELS


@pytest.mark.parametrize(
    ("suite", "case"),
    [
        ("examples", "accidents"),
        ("examples", "paintball"),
        *(("random", case) for case in ("accidents", "paintball", "sites", "lighthouse")),
    ],
)
def test_correct_runs_agree(suite, case):
    assert [run_trial(suite, case, seed)["agree"] for seed in range(6)] == [True] * 6


@pytest.mark.parametrize("case", WRONG_MODELS)
def test_a_wrong_model_is_named_as_such(case):
    comparison = WRONG_MODELS[case](seed=0).comparison
    assert comparison.verdict == "disagree"
    assert comparison.reasons[0].startswith("The model is wrong")


@pytest.mark.parametrize("case", [case for case in WRONG_DRAWS if "copied" not in case])
def test_wrong_draws_are_named_as_such(case):
    comparison = WRONG_DRAWS[case](seed=0)[0].comparison
    assert comparison.verdict == "disagree"
    assert comparison.reasons[0].startswith("The draws are wrong")


@pytest.mark.parametrize("case", SAMPLERS)
def test_example_samplers_get_their_documented_verdicts(case):
    assert SAMPLERS[case](seed=0).verdict == ("agree" if "right" in case else "disagree")
