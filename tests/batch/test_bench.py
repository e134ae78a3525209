"""Users' own samplers, the scorecard, and marking."""

import json
import time
from pathlib import Path

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import exactbayes
from calibration.own_samplers import build_metropolis

SAMPLERS = Path(__file__).parents[2] / "scripts" / "samplers"
COIN = """
import pymc as pm
with pm.Model() as {name}:
    pm.Binomial("k", 20, pm.Beta("p", 2, {b}), observed=7)
    {more}
"""


def test_a_sampler_gets_the_textbook_model_with_its_hazard():
    seen = []

    def sampler(target, draws, chains, seed):
        seen.append((target.size, target.model.rvs_to_transforms[target.model["theta"]]))
        return np.zeros((chains, draws, target.size))

    assert exactbayes.schools(sampler=sampler, draws=200).verdict == "inconclusive"
    assert seen == [(10, None)]


def test_weak_evidence_brings_a_second_run():
    asked = []

    def slow_at_first(target, draws, chains, seed):
        asked.append(draws)
        rates = stats.gamma(17.6, scale=1 / 7).rvs((chains, draws), random_state=seed)
        return {"rate": np.repeat(rates, 20 if len(asked) == 1 else 1, axis=1)[:, :draws]}

    result = exactbayes.accidents(sampler=slow_at_first, seed=1)
    assert (result.verdict, result.runs, asked[1] > asked[0]) == ("agree", 2, True)


def test_a_bad_sampler_gets_a_row_and_the_rest_go_on():
    samplers = {
        "right": build_metropolis,
        "crashes": lambda *_: 1 / 0,
        "flat": lambda target, draws, chains, seed: np.zeros((draws, target.size)),
        "hangs": lambda *_: time.sleep(600),
    }
    table = exactbayes.bench(samplers, ["accidents"], budget=5, seed=1).table
    assert list(table["verdict"]) == ["agree", "error", "error", "over budget"]
    assert "wrong shape" in table["reason"].iloc[2]
    assert 0.05 < table["ess_per_evaluation"].iloc[0] < 0.4


def test_a_gradient_sampler_cannot_do_discrete_parameters():
    table = exactbayes.bench(
        lambda target, *_: target.logp_and_grad(target.initial), ["changepoint"]
    ).table
    assert table.loc["changepoint", "verdict"] == "unsupported"


def test_bench_command_tabulates_samplers(cli):
    outcome = cli(
        "bench",
        SAMPLERS / "random_walk.py",
        "nutpie",
        "--problem",
        "trend",
        "--seed",
        1,
        "--out",
        "out",
    )
    rows = json.loads(Path("out/results.json").read_text())["results"]
    assert (outcome.exit_code, [row["sampler"] for row in rows]) == (0, ["random_walk", "nutpie"])
    assert "<img" in Path("out/index.html").read_text()


def test_check_command_grades_several_files(cli, record, tmp_path):
    hopeless = (
        "draws = pm.sample(300, tune=0, chains=2, "
        "cores=1, step=pm.Metropolis(scaling=1e-4), quiet=True)"
    )
    files = {
        "answer": COIN.format(name="model", b=3, more=""),
        "right": COIN.format(name="coin", b=3, more=""),
        "wrong": COIN.format(name="model", b=4, more=""),
        "broken": "import nothing_like_this",
        "stuck": COIN.format(name="model", b=3, more=hopeless),
    }
    for name, text in files.items():
        (tmp_path / f"{name}.py").write_text(text)
    words = (
        "check",
        *(f"{name}.py" for name in list(files)[1:]),
        "--reference",
        "answer.py",
        "--seed",
        1,
    )
    rows = record(*words)["results"]
    assert [(row["verdict"], row["model"]) for row in rows] == [
        ("agree", "yes"),
        ("disagree", "no"),
        ("error", "unknown"),
        ("inconclusive", "yes"),
    ]
    assert "the script's own, `draws`" in cli("check", "stuck.py").stdout


def test_a_wrong_model_is_shown_beside_its_reference():
    with pm.Model() as model:
        pm.Beta("p", 9, 23)
    for reference in {"p": stats.beta(9, 16)}, lambda p: stats.beta.logpdf(p, 9, 16):
        result = exactbayes.check(model, reference=reference, seed=1)
        assert "Verdict: disagree. The model is wrong" in repr(result)
        assert result.to_dict()["parameters"]["p"]["reference"]["mean"] == pytest.approx(9 / 25)
        labels = [text.get_text() for text in result.plot("density").legends[0].get_texts()]
        assert labels == ["MCMC", "model", "reference"]


@pytest.mark.parametrize(("scale", "right"), [(5, True), (1, False)])
def test_another_form_of_the_right_model_is_right(scale, right):
    known = exactbayes.schools(exact_only=True)
    with pm.Model() as model:
        theta = pm.Deterministic(
            "theta", pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", scale) * pm.Normal("z", shape=8)
        )
        pm.Normal("y", theta, known.problem.studies.errors, observed=known.problem.studies.effects)
    assert (
        exactbayes.check(model, reference=known, draws=200, seed=1).comparison.model.passed == right
    )
