"""Importance weights are right only if points have the density that is claimed for them."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import special, stats

from exactbayes.integration.importance.power_transform import fit_power_transform
from exactbayes.integration.importance.proposal import Proposal
from exactbayes.integration.importance.tail_transform import fit_tail_transform

quick = settings(max_examples=15, deadline=None, derandomize=True)
seeds = st.integers(0, 10**6)


@quick
@given(seeds, st.sampled_from([3, 4, 12, 63, 200]))
def test_proposal_is_a_student_t_under_any_rotation(seed, freedom):
    rng = np.random.default_rng(seed)
    centre, basis, uniforms = rng.normal(size=3), rng.normal(size=(3, 3)), rng.random((200, 5))
    proposal = Proposal.from_student_t(centre, basis, freedom).align_axes()
    points = proposal.draw(uniforms)
    known = stats.multivariate_t(centre, basis @ basis.T, freedom)
    assert proposal.log_density(points) == approx(known.logpdf(points))
    squares = (np.linalg.solve(basis, (points - centre).T) ** 2).sum(axis=0)
    normal = (special.ndtri(uniforms[:, 2:]) ** 2).sum(axis=1)
    assert squares == approx(normal * freedom / stats.chi2(freedom).ppf(uniforms[:, 1]), rel=1e-5)


def assert_is_a_change_of_coordinates(change, points):
    old, log_volumes = change.apply_inverse(points)
    assert change.apply(old) == approx(points, abs=1e-6)
    steps = 1e-6 * np.eye(points.shape[1])
    slopes = [
        (change.apply_inverse(points + h)[0] - change.apply_inverse(points - h)[0]) / 2e-6
        for h in steps
    ]
    assert log_volumes == approx(np.linalg.slogdet(np.stack(slopes, -1))[1], abs=1e-4)


@quick
@given(seeds)
def test_tail_transform_removes_most_of_the_kurtosis(seed):
    rng = np.random.default_rng(seed)
    points = np.column_stack([rng.normal(size=4_000), np.log(np.abs(rng.standard_cauchy(4_000)))])
    transform = fit_tail_transform(points)
    assert stats.kurtosis(transform.apply(points)) == approx(
        [0, 0], abs=1
    )  # it was 2 for the second
    assert_is_a_change_of_coordinates(transform, rng.normal(0, 3, (20, 2)))


@quick
@given(seeds)
def test_power_transform_removes_most_of_the_skewness(seed):
    rng = np.random.default_rng(seed)
    sds = np.abs(rng.normal(2, 1, 4_000))
    points = np.column_stack([rng.normal(size=len(sds)), np.log(sds)])
    transform = fit_power_transform(points, np.full(len(sds), 1 / len(sds)))
    assert list(transform.columns) == [1]
    assert stats.skew(points[:, 1]) < -2
    assert stats.skew(transform.apply(points)[:, 1]) == approx(
        0, abs=-stats.skew(points[:, 1]) / 10
    )
    assert_is_a_change_of_coordinates(transform, rng.normal(0, 30, (20, 2)))
