"""The sparse solver and annealing, against dense linear algebra and closed forms."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import special

from exactbayes.integration.importance.annealing import AnnealingSchedule, anneal_particles
from exactbayes.numerics.sparse_newton import fit_sparse_laplace
from exactbayes.numerics.sparsity import analyse_pattern, find_hessian_pattern


@given(st.integers(0, 10**6), st.integers(0, 3), st.integers(0, 3))
def test_sparse_laplace_is_exact_for_a_gaussian(seed, bandwidth, border_size):
    rng, size = np.random.default_rng(seed), 60
    root = np.triu(np.tril(rng.normal(0, 0.3, (size, size))), -bandwidth) + 2 * np.eye(size)
    root[size - border_size :] += rng.normal(0, 0.1, (border_size, size))
    shuffled = rng.permutation(size)
    precision, mean = (root @ root.T)[np.ix_(shuffled, shuffled)], rng.normal(size=size)
    pattern = find_hessian_pattern(lambda x: -x @ precision, mean)
    structure = analyse_pattern(pattern, [])
    precision = precision[np.ix_(structure.order, structure.order)]

    def compute_gradients(rows, points):
        gradients = (mean - points) @ precision
        return np.vecdot(gradients, points - mean) / 2, gradients

    steps = np.full(size, 2.0**-10)
    fit, is_converged = fit_sparse_laplace(
        compute_gradients, np.zeros((2, size)), structure, steps, 1e-3, 5
    )
    assert is_converged.all()
    assert fit.modes[0] == approx(mean, abs=1e-6)
    assert fit.log_masses[0] == approx(-np.linalg.slogdet(precision / (2 * np.pi))[1] / 2)
    identity = np.tile(np.eye(size)[:, None], (1, 2, 1))
    columns = fit.factor.multiply(identity)
    assert columns[:, 1].T @ columns[:, 1] == approx(np.linalg.inv(precision), abs=1e-7)
    assert fit.factor.solve(columns) == approx(identity, abs=1e-7)


def test_hessian_of_a_random_walk_takes_three_gradients_at_any_length():
    for size in 50, 2_000:
        pattern = find_hessian_pattern(lambda x: np.diff(x, 2, prepend=0, append=0), np.ones(size))
        assert analyse_pattern(pattern, []).colour_count == 3


def test_annealing_gives_the_constant_and_the_mean_of_a_log_gamma():
    rng, size = np.random.default_rng(0), 10

    def compute_log_ratio(z):
        terms = 3 * z - np.exp(z) + (z**2 + np.log(2 * np.pi)) / 2
        return terms.sum(axis=-1), 3 - np.exp(z) + z

    schedule = AnnealingSchedule(tuple(np.arange(1, 41) / 40), 4, draw_count=2, thinning=2)
    run = anneal_particles(compute_log_ratio, rng.normal(size=(4_000, size)), schedule, rng)
    ratios = np.exp(run.log_weights - size * special.gammaln(3))
    assert ratios.mean() == approx(1, abs=4 * ratios.std() / np.sqrt(len(ratios)))
    terms = ratios * (run.draws.mean(axis=(0, 2)) - special.digamma(3))
    assert terms.mean() == approx(0, abs=4 * terms.std() / np.sqrt(len(terms)))
