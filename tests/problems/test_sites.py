import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special, stats

import exactbayes

FAILURES = np.array([5, 1, 5, 14, 3, 19, 1, 1, 4, 22])
HOURS = np.array([94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5])


def exact(*data, **options):
    return exactbayes.sites(*data, exact_only=True, **options)


def simulate_sites(count, seed=0):
    rng = np.random.default_rng(seed)
    rates, exposures = rng.gamma(1.5, 2, count), rng.lognormal(size=count)
    return rates, rng.poisson(rates * exposures), exposures


def test_sites_reproduces_the_pumps_example():
    result = exactbayes.sites(seed=1)
    rates = result.table.set_index("site")["mean"]
    figures = [*(m.mean for m in result.exact.marginals.values()), rates["1"], rates["10"]]
    assert figures == approx([0.697169, 0.926807, 0.059818, 1.989835], abs=1e-5)
    assert result.verdict == "agree"


def test_the_table_equals_a_plain_grid():
    axis = np.exp(np.linspace(-8, 3.5, 120))
    a, b = (x.reshape(-1, 1) for x in np.meshgrid(axis, axis))
    logs = stats.nbinom.logpmf(FAILURES, a, b / (b + HOURS)).sum(axis=1, keepdims=True)
    logs += stats.expon.logpdf(a) + stats.gamma.logpdf(b, 0.1) + np.log(a * b)
    weights, rate = special.softmax(logs.ravel()), stats.gamma(a + FAILURES, scale=1 / (b + HOURS))
    result = exact(horizon=3, top=2)
    table = result.table.set_index("site").loc[list(map(str, range(1, 11)))]
    mean = weights @ rate.mean()
    assert result.exact.log_evidence == approx(
        special.logsumexp(logs) + 2 * np.log(11.5 / 119), abs=1e-5
    )
    expected = {
        "mean": mean,
        "sd": np.sqrt(weights @ (rate.var() + (rate.mean() - mean) ** 2)),
        "own_weight": weights @ (HOURS / (b + HOURS)),
        "p_above_mean": weights @ rate.sf(a / b),
        "expected": mean * HOURS,
        "forecast": 3 * mean,
    }
    for column, values in expected.items():
        assert table[column].to_numpy() == approx(values, rel=1e-4, abs=1e-5), column
    assert weights @ rate.cdf(table["lower"]) == approx(0.025, abs=1e-5)
    assert weights @ rate.cdf(table["upper"]) == approx(0.975, abs=1e-5)
    future = stats.nbinom(a + FAILURES, (b + HOURS) / (b + HOURS + 3))
    assert (weights @ future.cdf(table["forecast_upper"]) >= 0.975).all()
    assert (weights @ future.cdf(table["forecast_upper"] - 1) < 0.975).all()
    cells = np.random.default_rng(1).choice(len(weights), 50_000, p=weights)
    draws = np.random.default_rng(2).gamma(a[cells] + FAILURES, 1 / (b[cells] + HOURS))
    assert table["p_top"].to_numpy() == approx(
        (draws.argsort().argsort() >= 8).mean(axis=0), abs=0.015
    )


def test_the_unit_of_exposure_only_scales_the_rates():
    hours, thousands = (exact(FAILURES, HOURS * unit).table for unit in (1000, 1))
    for column in "mean", "sd", "lower", "upper":
        assert 1000 * hours[column].to_numpy() == approx(thousands[column].to_numpy(), rel=1e-4)
    assert hours["own_weight"].to_numpy() == approx(thousands["own_weight"].to_numpy(), rel=1e-4)


def test_rows_of_a_site_add_up():
    rows = pd.DataFrame(
        {"site": list("abacb"), "count": [1, 2, 3, 9, 5], "exposure": [1, 2, 1, 1, 2]}
    )
    columns = ["count", "exposure", "mean"]
    assert exact(rows).table[columns].to_numpy() == approx(
        exact([4, 7, 9], [2, 4, 1]).table[columns].to_numpy()
    )


def test_intervals_cover_the_true_rates():
    rates, counts, exposures = simulate_sites(20_000)
    table = exact(counts, exposures).table
    truth = rates[table["site"].astype(int) - 1]
    assert 0.94 < ((table["lower"] < truth) & (truth < table["upper"])).mean() < 0.96
    assert table["p_top"].sum() == approx(10)


@pytest.mark.parametrize(
    "counts",
    [
        [0] * 500 + [1],
        [0, 0],
        [3, 9],
        np.random.default_rng(0).poisson(5, 1000),
        np.random.default_rng(0).poisson(3e6, 1000),
        np.random.default_rng(0).negative_binomial(5, 1e-6, 300),
    ],
    ids=[
        "mostly zero",
        "all zero",
        "two",
        "no overdispersion",
        "equal millions",
        "unequal millions",
    ],
)
def test_hard_data_agree(counts):
    result = exactbayes.sites(counts, seed=1)
    assert result.verdict == "agree"
    assert result.table["expected"].sum() == approx(sum(counts), rel=0.01, abs=1)


def test_poisson_variation_is_checked_within_sites_and_not_across_them():
    rng, site = np.random.default_rng(1), np.repeat(np.arange(100), 4)
    rates = rng.gamma(1, 10, 100)[site]
    steady, drifting = (
        exact(rng.poisson(r), site=site) for r in (rates, rates * rng.gamma(2, 0.5, 400))
    )
    assert (steady.fit_checks[0].passed, drifting.fit_checks[0].passed) == (True, False)


def test_the_written_table_holds_no_formula_and_spares_other_files(cli, refusal, tmp_path):
    (tmp_path / "in.csv").write_text("site,count\n007,3\nNA,1\n=1+1,9\n<b>x</b>,2\n[red]$x$,0\n")
    shown = cli("sites", "in.csv", "--exact-only", "--table", "out.csv").stdout
    assert all(name in shown for name in ("007", "NA", "=1+1", "<b>x</b>", "[red]$x$"))
    written = pd.read_csv(tmp_path / "out.csv", dtype={"site": str}, keep_default_na=False)
    assert list(written["site"]) == ["'=1+1", "007", "<b>x</b>", "NA", "[red]$x$"]
    assert cli("sites", "in.csv", "--exact-only", "--table", "out.csv").exit_code == 0
    assert "exists" in refusal("sites", "in.csv", "--exact-only", "--table", "in.csv")
