import pandas as pd
import pytest
from pytest import approx

import exactbayes


@pytest.fixture(scope="module")
def result():
    return exactbayes.schools(seed=1)


def test_the_non_centred_form_agrees(result):
    means = [result.exact.marginal(name).mean for name in ("mu", "tau", "theta[A]")]
    assert means == approx([4.396821, 3.597705, 6.211884], abs=1e-6)
    assert (result.problem.form, result.verdict) == ("non-centred", "agree")


@pytest.mark.parametrize("effects", [[4.1, 4.9, 3.6], [-9, 2, 4, 12, 7, -3]])
def test_precise_effects_are_sampled_without_a_funnel(effects):
    result = exactbayes.schools(effects, 0.5, seed=1)
    assert (result.problem.form, result.verdict) == ("partly centred", "agree")
    assert result.comparison.divergences < 5
    assert result.comparison.estimates["mu"].ess_bulk > 3_000


def test_the_centred_form_has_a_right_model_and_does_not_agree():
    centred = exactbayes.schools(centered=True, seed=1)
    assert centred.comparison.model.passed
    assert centred.verdict != "agree"
    assert "funnel" in centred.comparison.reasons[-1]


def test_a_trace_without_theta_says_so(result, record):
    result.trace["posterior"].to_dataset()[["mu", "tau"]].to_dataframe().to_csv("draws.csv")
    judge_trace = record("schools", "--trace", "draws.csv")
    assert judge_trace["verdict"] == "agree"
    assert judge_trace["notes"] == ["Not in the trace, so not checked: theta."]


def test_stans_numbering_of_theta_is_understood(result):
    columns = {f"theta.{k}": result.draws[f"theta[{name}]"] for k, name in enumerate("ABCDEFGH", 1)}
    assert exactbayes.schools(trace=columns).comparison.unchecked == ("mu", "tau")


def test_a_slash_in_a_column_of_draws_is_part_of_its_name(tmp_path):
    data = {"study": ["A/B", "C"], "effect": [1, 3], "se": [2, 2]}
    draws = exactbayes.schools(data, seed=1).draws
    pd.DataFrame({name: x[0] for name, x in draws.items()}).to_csv(tmp_path / "x.csv", index=False)
    judge_trace = exactbayes.schools(data, trace=tmp_path / "x.csv")
    assert (judge_trace.verdict, judge_trace.comparison.unchecked) == ("agree", ())
    judge_trace.save(tmp_path)
    assert (
        exactbayes.schools(data, trace=tmp_path / "trace.nc").comparison == judge_trace.comparison
    )


def test_effects_on_a_large_scale_are_not_crushed_by_the_examples_prior():
    frame = pd.DataFrame({"effect": [950, 1000, 1050], "se": [50, 50, 50]})
    assert exactbayes.schools(frame, exact_only=True).exact.marginal("mu").mean == approx(
        1000, abs=10
    )
