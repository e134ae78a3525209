"""A headline comes from a model that suits the data, or says that none does."""

import itertools

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, special, stats

import exactbayes as eb
from calibration.headlines import CASES, draw_ar1
from exactbayes import InputError
from exactbayes.exact.distributions import Gamma
from exactbayes.problems.changepoint.partition import Partition

MISFIT = "The model does not fit these data."


def solve(problem, data=None, **options):
    return problem(data, exact_only=True, **options)


@pytest.mark.parametrize("case", CASES)
def test_headline_covers_the_truth_or_reports_a_misfit(case):
    """At a true rate of 0.9, under 2 of 5 has a probability of 0.0005."""
    assert sum(CASES[case](seed=seed)["share"] for seed in range(5)) >= 2


def test_proportions_of_varying_days_match_a_t_interval():
    rng = np.random.default_rng(1)
    conversions = rng.binomial(3000, 0.05 * rng.lognormal(0, 0.3, (2, 30)))
    table = {"variant": np.repeat(["a", "b"], 30), "conversions": conversions.ravel()}
    result = solve(eb.proportions, table, trials=3000)
    expected = stats.ttest_ind(*conversions[::-1] / 3000).confidence_interval()
    headline = result.to_dict()["headline"]
    assert (headline["difference"]["lower"], headline["difference"]["upper"]) == approx(
        expected, abs=0.001
    )
    assert headline["model"] in result.story.answer


@pytest.mark.parametrize("counts", [(2000, 150, 60), (40_000, 30_000, 150), (40_000, 40_000, 200)])
def test_recapture_matches_the_lincoln_petersen_estimate(counts):
    first, second, both = counts
    result = eb.recapture(first=first, second=second, both=both, seed=1)
    log_sd = np.sqrt((first - both) * (second - both) / (first * second * both))
    expected = first * second / both * np.exp(np.array([-1.96, 1.96]) * log_sd)
    assert result.headline.marginals["size"].credible_interval() == approx(expected, rel=0.02)
    assert result.verdict == "agree"


def test_recapture_refuses_a_size_beyond_its_limit():
    with pytest.raises(InputError, match="over the limit"):
        eb.recapture(first=10**6, second=10**6, both=3)


def test_bioassay_takes_logs_of_a_serial_dilution():
    doses, dead = 10.0 ** np.arange(-3, 3), [0, 2, 9, 16, 19, 20]
    result = eb.bioassay({"dose": doses, "dead": dead}, trials=20, seed=1)
    logged = solve(eb.bioassay, {"dose": np.log(doses), "dead": dead}, trials=20)
    assert result.exact.credible_interval("ld50") == approx(
        np.exp(logged.exact.credible_interval("ld50"))
    )
    assert result.verdict == "agree"
    linear = solve(eb.bioassay, {"dose": doses, "dead": dead}, trials=20, dose_scale="linear")
    assert "log dose" not in linear.story.answer


def test_bioassay_with_no_slope_judges_alpha_and_beta():
    result = eb.bioassay({"dose": [0.01, 0.1, 1, 10], "dead": [3, 2, 3, 3]}, trials=10, seed=1)
    assert (result.verdict, list(result.draws)) == ("agree", ["alpha", "beta"])


def test_schools_drops_double_zeros_and_corrects_in_proportion_to_the_arms():
    table = {"ai": [0, 0, 8, 12], "n1i": [400] * 4, "ci": [0, 1, 2, 3], "n2i": [100] * 4}
    result = solve(eb.schools, table)
    assert result.problem.studies.effects == approx([np.log(0.8 / 401.6 / (1.2 / 100.4)), 0, 0])
    assert "no events in either arm" in result.story.notes[0]
    with pytest.raises(InputError, match="4 of the 4 studies have no events"):
        solve(eb.schools, table | {"ai": [0] * 4, "ci": [0] * 4})


def test_rats_figure_shows_the_top_ranks_and_marks_the_gap():
    result = eb.rats(exact_only=True)
    labels = [label.get_text() for label in result.plots["ranked"].draw().axes[0].get_yticklabels()]
    assert labels[:15] == list(result.table["group"][:15])
    assert labels[15] == "(52 groups not shown)"


def test_autocorrelated_measurements_match_generalised_least_squares():
    values = 20 + draw_ar1(np.random.default_rng(2), 1000)
    correlation = np.corrcoef(values[1:], values[:-1])[0, 1]
    expected = values.std() * np.sqrt((1 + correlation) / (1 - correlation) / 1000)
    assert solve(eb.measurements, values).headline.marginals["mu"].sd == approx(expected, rel=0.1)


def test_independent_random_walks_seldom_show_an_effect():
    claims = 0
    for seed in range(20):
        x, y = np.random.default_rng(seed).normal(size=(2, 120)).cumsum(axis=1)
        lower, upper = (
            solve(eb.regression, {"x": x, "y": y}).headline.marginals["beta[x]"].credible_interval()
        )
        claims += not lower < 0 < upper
        assert solve(eb.selection, {"x": x, "y": y}).headline.marginals["include[x]"].mean < 0.99
    assert claims <= 4


@pytest.mark.parametrize("rates", [(10, 25, 10), (10, 100, 10), (10, 100, 10, 100), (40, 20, 8)])
@pytest.mark.parametrize("length", [20, 700])
def test_changepoint_finds_every_change(rates, length):
    counts = np.random.default_rng(3).poisson(np.repeat(rates, length))
    record = solve(eb.changepoint, counts).to_dict()
    assert record["finding"] == "steps"
    assert list(map(int, record["changes"])) == approx(1 + length * np.arange(1, len(rates)), abs=2)


def test_partition_evidence_equals_an_enumeration():
    counts, prior = np.array([3, 9, 8, 1, 0, 4, 12]), Gamma(2.0, 0.5)

    def compute_log_evidence(changes):
        segments = np.split(counts, changes)
        shapes, rates = (
            2 + np.array([x.sum() for x in segments]),
            0.5 + np.array([len(x) for x in segments]),
        )
        return np.sum(special.gammaln(shapes) - shapes * np.log(rates) + 2 * np.log(0.5))

    expected = [
        special.logsumexp(logs) - np.log(len(logs)) - compute_log_evidence([])
        for count in range(4)
        for logs in [list(map(compute_log_evidence, itertools.combinations(range(1, 7), count)))]
    ]
    series = solve(eb.changepoint, counts).problem.series
    assert Partition.from_series(series, prior, 3).log_bayes_factors == approx(expected)


@pytest.mark.parametrize(
    ("simulate", "cause"),
    [
        (lambda rng: rng.normal(rng.choice([10, 15, 20], 240)), "at least three"),
        (lambda rng: rng.lognormal(3, 0.45, 200), "One skewed distribution fits as well"),
    ],
)
def test_mixture_reports_that_two_components_do_not_fit(simulate, cause):
    result = solve(eb.mixture, simulate(np.random.default_rng(4)).round(2))
    assert result.story.answer.startswith(MISFIT)
    assert cause in result.story.answer
    assert result.to_dict()["headline"]["model_fits"] is False


def test_selection_finds_and_names_a_quadratic_effect():
    temperature, noise, errors = np.random.default_rng(5).normal(size=(3, 150))
    result = solve(
        eb.selection, {"temperature": temperature, "noise": noise, "y": temperature**2 + errors}
    )
    assert result.exact.marginal("include[temperature]").mean > 0.999
    assert "curvature in temperature" in result.story.answer


def test_regression_with_outliers_matches_a_student_t_fit():
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    y = 2 * x + rng.standard_t(2, 300)
    headline = eb.regression({"x": x, "y": y}, response="y", exact_only=True).headline
    assert "Student" in headline.model

    def compute_loss(at):
        return -stats.t.logpdf(y, 4, at[0] + at[1] * x, np.exp(at[2])).sum()

    fit, slope = optimize.minimize(compute_loss, [0, 1, 0]), headline.marginals["beta[x]"]
    assert slope.mean == approx(fit.x[1], abs=0.01)
    assert slope.sd == approx(fit.hess_inv[1, 1] ** 0.5, rel=0.2)
