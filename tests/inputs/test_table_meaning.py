"""Frequencies, labelled outcomes, factors and dates, as analysts' tables hold them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import exactbayes as eb
from exactbayes import InputError


def solve(problem, data, **options):
    return problem(data, exact_only=True, **options)


def get_headline_numbers(result):
    return np.array([m.credible_interval() for m in result.headline.marginals.values()])


def simulate_weighted_table(name, rng):
    x, flags = np.arange(1.0, 13), np.tile([0, 1], 6)
    noisy = (2 * x + rng.normal(size=12)).round(2)
    table = {
        "accidents": {"count": x - 1},
        "overdispersed": {"count": x - 1},
        "proportions": {"group": np.repeat(list("abcdef"), 2), "success": flags},
        "rats": {"group": np.repeat(list("abcdef"), 2), "success": flags},
        "bioassay": {"dose": np.repeat(x[:6], 2), "dead": flags},
        "poll": {"answer": list("abcdefghijkl")},
        "lifetimes": {"hours": x * 10, "failed": flags},
        "measurements": {"value": noisy},
        "mixture": {"value": noisy / 4 + 20 * flags},
        "regression": {"x": x, "y": noisy},
        "selection": {"x": x, "z": rng.normal(size=12), "y": noisy},
        "paintball": {"position": x + 8},
        "lighthouse": {"position": noisy},
    }[name]
    return pd.DataFrame(table).assign(Freq=rng.integers(1, 9, 12))


@pytest.mark.parametrize(
    "name",
    [
        *("accidents", "overdispersed", "proportions", "rats", "bioassay", "poll", "lifetimes"),
        *("measurements", "mixture", "regression", "selection", "paintball", "lighthouse"),
    ],
)
def test_weighted_table_equals_its_expanded_rows(name):
    table = simulate_weighted_table(name, np.random.default_rng(1))
    expanded = table.loc[table.index.repeat(table["Freq"])].drop(columns="Freq")
    weighted, plain = (solve(getattr(eb, name), rows) for rows in (table, expanded))
    for parameter, marginal in plain.exact.marginals.items():
        expected = marginal.credible_interval()
        assert weighted.exact.credible_interval(parameter) == approx(expected, rel=1e-3)
    assert get_headline_numbers(weighted) == approx(get_headline_numbers(plain), rel=1e-3)
    assert weighted.problem.observations == plain.problem.observations


@pytest.mark.parametrize("name", ["lifetimes", "lighthouse", "regression", "measurements"])
def test_frequencies_of_millions_are_not_expanded(name):
    table = simulate_weighted_table(name, np.random.default_rng(2))
    result = solve(getattr(eb, name), table.assign(Freq=table["Freq"] * 10**8))
    assert result.problem.observations == table["Freq"].sum() * 10**8
    assert result.to_dict()["headline"]["model_fits"] in (True, False)


@given(
    st.lists(st.integers(1, 500), min_size=4, max_size=4), st.sampled_from(["Freq", "n", "count"])
)
def test_proportions_reads_an_r_contingency_table(counts, name):
    table = {"treated": ["yes", "yes", "no", "no"], "recovered": ["yes", "no"] * 2, name: counts}
    result = solve(eb.proportions, table, group="treated", successes="recovered")
    assert result.exact.marginal("p[no]").mean == approx((counts[2] + 1) / (sum(counts[2:]) + 2))


def test_proportions_refuses_n_beside_paired_flags():
    table = {"group": list("aabb"), "success": [1, 0, 1, 0], "n": [30, 70, 40, 60]}
    with pytest.raises(InputError, match=r"frequency='n' .* trials='n'"):
        solve(eb.proportions, table)
    assert solve(eb.proportions, table, frequency="n").exact.marginal("p[a]").mean == approx(
        31 / 102
    )


def test_proportions_takes_a_file_of_labels_only(refusal, record, tmp_path):
    rows = "drug,stroke\ndrug,none\ndrug,none\nplacebo,Stroke\nplacebo,death\nplacebo,none\n"
    (tmp_path / "trial.csv").write_text(f"Trial 7\ngroup,outcome\n{rows}")
    message = refusal("proportions", "trial.csv")
    assert all(word in message for word in ("'stroke'", "'none'", "--success-value"))
    labels = "--success-value", "stroke", "--success-value", "death"
    headline = record("proportions", "trial.csv", *labels, "--exact-only")["headline"]
    assert (headline["p[drug]"]["mean"], headline["p[placebo]"]["mean"]) == approx((2 / 5, 3 / 5))


@pytest.mark.parametrize("problem", [eb.accidents, eb.overdispersed])
def test_counts_are_not_taken_from_a_frequency_column(problem):
    result = solve(problem, {"visits": [0, 1, 2, 3], "Freq": [120, 50, 20, 10]})
    assert result.exact.marginal("rate").mean == approx(120 / 200, rel=0.02)


def test_poll_counts_respondents_and_not_their_ages():
    table = {"vote": ["yes", "yes", "no", "yes", "no"], "age": [20, 21, 80, 22, 75]}
    assert list(solve(eb.poll, table, answer="vote").problem.counts) == [3, 2]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"party": list("abab"), "town": list("xxyy"), "ballots": [9, 4, 7, 2]}, "count='ballots'"),
        ({"answer": list("abaab"), "weight": [0.5, 1.4, 0.9, 1.1, 1.1]}, "looks like weights"),
        ({"answer": list("abc"), "percent": [45, 40, 15]}, "count="),
    ],
)
def test_poll_refuses_a_column_that_would_change_the_answer(table, message):
    with pytest.raises(InputError, match=message):
        solve(eb.poll, table)


@pytest.mark.parametrize(
    ("status", "failed_value"),
    [([0] * 6, None), (["failed", "running", "removed"] * 2, "failed"), ([2, 1, 1] * 2, 2)],
)
def test_lifetimes_names_the_status_column_and_then_uses_it(status, failed_value):
    table = {"sex": [1, 2] * 3, "hours": [310, 540, 720, 800, 950, 1200], "status": status}
    with pytest.raises(InputError, match="failed='status'") as raised:
        solve(eb.lifetimes, table)
    assert "sex" not in str(raised.value)
    if failed_value:
        with pytest.raises(InputError, match="failed_value="):
            solve(eb.lifetimes, table, failed="status")
    result = solve(eb.lifetimes, table, failed="status", failed_value=failed_value)
    assert list(result.problem.failed) == [x == failed_value for x in status]


def test_regression_codes_a_factor_against_its_reference_level():
    rng = np.random.default_rng(3)
    region = np.repeat([0, 1, 2], 20)
    price = 5 * region + rng.normal(size=60)
    table = pd.DataFrame({"id": [f"s{k}" for k in range(60)], "price": price})
    table["region"] = np.array(["north", "south", "west"])[region]
    table["sales"] = 30 * region - 2 * price + rng.normal(size=60)
    result = solve(eb.regression, table, response="sales")
    x = np.column_stack([np.eye(3)[region], price])
    expected = np.linalg.lstsq(x, table["sales"])[0][-1]
    assert result.exact.marginal("beta[price]").mean == approx(expected, abs=0.01)
    assert "region south against north" in result.story.answer
    assert solve(eb.selection, table, response="sales").exact.free == [
        "include[price]",
        "include[region]",
    ]


def test_regression_takes_a_date_only_if_it_is_named_or_alone():
    rng = np.random.default_rng(4)
    days = np.arange(30) * 7
    dates = (np.datetime64("2024-01-01") + days).astype(str)
    table = {"date": dates, "kg": 80 - 0.03 * days + rng.normal(0, 0.3, 30)}
    result = solve(eb.regression, table, response="kg")
    assert result.exact.marginal("beta[date]").mean == approx(
        np.polyfit(days, table["kg"], 1)[0], rel=0.01
    )
    assert "for each day" in result.story.answer
    table["steps"] = rng.normal(size=30)
    assert solve(eb.regression, table, response="kg").problem.design.names[1:] == ["steps"]


def test_rats_names_groups_by_the_only_text_column():
    table = {"ward": list("ABCD"), "infections": [10, 24, 12, 9], "patients": [300] * 4}
    assert "group B:" in solve(eb.rats, table).story.answer


def test_level_of_ten_years_of_days_matches_a_dense_smoother():
    rng = np.random.default_rng(5)
    values = 0.3 * rng.normal(size=3653).cumsum() + rng.normal(size=3653)
    result = solve(eb.level, {"date": pd.date_range("2015-01-01", periods=3653), "value": values})
    noise, drift, last = result.headline.marginals.values()
    assert (noise.mean, drift.mean) == approx((1, 0.3), rel=0.12)
    steps = np.diff(np.eye(200), axis=0) * noise.mean / drift.mean
    expected = np.linalg.solve(np.eye(200) + steps.T @ steps, values[-200:])[-1]
    assert last.mean == approx(expected, abs=0.005)


def test_level_of_a_long_series_with_gaps_agrees():
    rng = np.random.default_rng(6)
    values = 0.3 * rng.normal(size=500).cumsum() + rng.normal(size=500)
    values[rng.choice(np.arange(1, 499), 50, replace=False)] = np.nan
    result = eb.level({"period": np.arange(500), "value": values}, seed=1)
    assert (result.verdict, result.comparison.model.passed) == ("agree", True)
