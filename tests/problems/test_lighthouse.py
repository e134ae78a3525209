import numpy as np
import pytest
from pytest import approx
from scipy import stats

import exactbayes


def test_the_example_equals_gauss_legendre_and_agrees():
    result = exactbayes.lighthouse(seed=1)
    nodes, weights = np.polynomial.legendre.leggauss(150)
    alpha, beta = 2 * nodes[:, None], 1 + nodes
    flashes = result.problem.flashes.positions[:, None, None]
    mass = stats.cauchy.pdf(flashes, alpha, beta).prod(axis=0) * np.outer(weights, weights) / 4
    means = [(mass * x).sum() / mass.sum() for x in (alpha, beta)]
    assert [m.mean for m in result.exact.marginals.values()] == approx(means, abs=1e-6)
    assert result.exact.log_evidence == approx(np.log(mass.sum()), abs=1e-6)
    assert result.verdict == "agree"
    assert "simulated" in repr(result)


def test_lighthouse_finds_a_source_outside_the_default_ranges():
    result = exactbayes.lighthouse(
        500 + 20 * np.random.default_rng(0).standard_cauchy(50_000), seed=1
    )
    assert [m.mean for m in result.exact.marginals.values()] == approx([500, 20], abs=0.5)
    assert result.verdict == "agree"


@pytest.mark.parametrize("flashes", [[1, 1, 1, 1, 0.5], [1, 1, 1, 2]])
def test_an_improper_posterior_is_refused(flashes):
    with pytest.raises(exactbayes.InputError, match="one position, so the posterior is improper"):
        exactbayes.lighthouse(flashes)


def test_vast_ranges_change_nothing_until_they_are_refused():
    def solve(reach):
        ranges = {"alpha_range": (-reach, reach), "beta_range": (0, reach)}
        return exactbayes.lighthouse([1, 2, 3, 4, 6, 7], seed=1, **ranges)

    modest, vast = solve(1e4), solve(1e10)
    assert vast.verdict == "agree"
    assert vast.exact.marginal("alpha").mean == approx(modest.exact.marginal("alpha").mean, 1e-5)
    with pytest.raises(exactbayes.InputError, match="too wide"):
        solve(1e15)
