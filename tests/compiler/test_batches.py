"""A batch of points in NumPy has the densities that PyMC gives one by one."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.blocking import DictToArrayBijection, RaveledVars
from pytest import approx

from exactbayes.compiler.functions import NUMPY
from exactbayes.density.target import Target
from group_models import build_two_effects

REALS, SHARES, COUNTS = np.array([0.3, 1.2, 2.5]), np.array([0.1, 0.5, 0.7]), np.array([0, 1, 4])


def build_continuous_families():
    m, s, k = pm.Normal("m"), pm.HalfCauchy("s", 1), pm.Gamma("k", 2, 1)
    pm.StudentT("t", nu=k, mu=m, sigma=s, observed=REALS)
    pm.SkewNormal("skew", mu=m, sigma=s, alpha=k, observed=REALS)
    pm.TruncatedNormal("cut", m, s, lower=0, upper=3, observed=REALS)
    pm.Censored("censored", pm.Weibull.dist(k, s), upper=2.5, observed=REALS)
    pm.Beta("beta", k, s, observed=SHARES)
    pm.VonMises("angle", m, k, observed=REALS)
    pm.NormalMixture("mixed", pm.Dirichlet("w", [1, 2]), pt.stack([m, -m]), s, observed=REALS)


def build_discrete_families():
    m, k, p = pm.Normal("m"), pm.Exponential("k", 1), pm.Beta("p", 2, 2)
    pm.Bernoulli("flip", logit_p=m * REALS, observed=[0, 1, 1])
    pm.Bernoulli("probit", pm.math.invprobit(m), observed=[0, 1, 1])
    pm.BetaBinomial("tries", n=5, alpha=k, beta=p, observed=COUNTS)
    pm.ZeroInflatedNegativeBinomial("zeros", psi=p, mu=pt.exp(m), alpha=k, observed=COUNTS)
    pm.Categorical("choice", logit_p=m * REALS, observed=[0, 2, 2])


def build_small_integers():
    x = np.array([1, 50, 100], "int8")
    mean = pm.Normal("m") * pt.log(pm.Data("x", x)) + pt.clip(pm.Normal("c"), -0.2, 0.2) ** 3
    pm.Normal("y", mean, observed=[1, np.nan, 2])


def build_matrices():
    root, *_ = pm.LKJCholeskyCov("L", n=3, eta=2, sd_dist=pm.HalfNormal.dist())
    covariance = root @ root.T + pt.diag(pm.HalfNormal("noise", shape=3))
    mean = pt.linalg.solve(covariance, pt.linalg.solve_triangular(root.T, np.ones(3), lower=False))
    pm.MvNormal("y", mean, covariance, observed=[[1, 0, 2], [0, 1, -1]])


def build_joins():
    cuts = pm.Normal("cut", shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
    eta = pm.Deterministic("eta", pm.ZeroSumNormal("a", shape=3))
    pm.OrderedLogistic("y", eta=eta, cutpoints=cuts, observed=[0, 2, 1])


@pytest.mark.filterwarnings("ignore:Data in")
@pytest.mark.parametrize(
    "build",
    [
        build_continuous_families,
        build_discrete_families,
        build_small_integers,
        build_matrices,
        build_joins,
        build_two_effects,
    ],
)
def test_a_batch_has_pymcs_own_densities(build):
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        build()
    with pytensor.config.change_flags(cxx=""):
        target, pymcs = Target(model), model.compile_logp(mode=NUMPY)
    assert target.graph.batch_logp.measure(target.data, target.initial), "not in NumPy"
    points = target.initial + rng.normal(0, 0.5, (80, target.size))
    expected = [
        pymcs(DictToArrayBijection.rmap(RaveledVars(x, describe_layout(model)))) for x in points[:5]
    ]
    assert target.batch_logp(points)[:5] == approx(np.array(expected))


def describe_layout(model):
    return DictToArrayBijection.map(model.initial_point()).point_map_info


def test_threads_share_no_buffers():
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        pm.Multinomial("y", 20, pm.Dirichlet("p", np.ones(3)), observed=[3, 7, 10])
    target, points = Target(model), rng.normal(size=(400_000, 2))
    one_thread = np.concatenate([target.batch_logp(x) for x in np.split(points, 40)])
    assert np.allclose(target.batch_logp(points), one_thread)
