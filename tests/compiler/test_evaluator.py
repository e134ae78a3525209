"""No density is used that PyTensor has not produced or confirmed."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor import scalar
from pytensor.graph import Apply, Op
from pytest import approx
from scipy import stats

import exactbayes
from exactbayes.common.catalogue import PROBLEMS
from exactbayes.compiler import operations
from exactbayes.compiler.functions import NUMPY
from exactbayes.density.target import Target

UNARY = [
    *(pt.tanh, pt.abs, pt.sigmoid, pt.softplus, pt.floor, pt.round, pt.erf, pt.sign, pt.cumsum),
    *(pt.sort, pt.square, pt.neg, pt.special.softmax, pt.log1p, pt.sqrt),
    lambda x: x[::-1],
    lambda x: x - pt.median(x),
    lambda x: x - pt.logsumexp(x),
    lambda x: pt.set_subtensor(x[1], x.max()),
    lambda x: x[pt.argsort(x, kind="stable")],
]
BINARY = [
    *(pt.add, pt.sub, pt.mul, pt.maximum, pt.minimum, pt.logaddexp),
    lambda a, b: pt.switch(a > b, a, 2 * b),
    lambda a, b: pt.clip(a, b, 0.3),
    lambda a, b: pt.outer(a, b).mean(axis=0),
    lambda a, b: a // (1 + pt.abs(b)) + a % 2,
    lambda a, b: pt.concatenate([a[:1], b[1:]]),
]
WITH_INTEGER = [
    lambda x, k: x * (k + (x > 0) + (x > 0.5)),
    lambda x, k: x + x[k],
    lambda x, k: x[k % 2 + (x > 0) + (x > 0.5)],
    lambda x, k: x * 2.0 ** (-k),
    lambda x, k: pt.switch(pt.arange(4) < k, x, k // 2),
]


def generate_expression(rng, x, k, depth):
    if not depth:
        return x * rng.normal() if rng.random() < 0.7 else pt.as_tensor(rng.normal(size=4))
    first, second = (generate_expression(rng, x, k, depth - 1) for _ in range(2))
    match rng.integers(3):
        case 0:
            return rng.choice(UNARY)(first) + 0.0
        case 1:
            return rng.choice(BINARY)(first, second)
    return rng.choice(WITH_INTEGER)(first, k)


def draw_points(rng, count):
    return np.column_stack([rng.integers(4, size=count), rng.normal(size=(count, 4))])


def assert_matches_compile_logp(model, points, **keywords):
    target, function = Target(model), model.compile_logp(**keywords)
    expected = np.array([function({"k": int(point[0]), "x": point[1:]}) for point in points])
    target.verify_evaluator(points)
    assert target.batch_logp(points) == approx(np.where(np.isnan(expected), -np.inf, expected))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(40))
def test_a_generated_graph_has_the_density_of_compile_logp(seed):
    rng = np.random.default_rng(seed)
    with pm.Model() as model:
        mean = generate_expression(rng, pm.Normal("x", shape=4), pm.DiscreteUniform("k", 0, 3), 3)
        pm.Normal("y", mean, observed=rng.normal(size=4))
    with pytensor.config.change_flags(cxx=""):
        assert_matches_compile_logp(model, draw_points(rng, 12), mode=NUMPY)


@pytest.mark.parametrize(
    "build_mean",
    [
        lambda x, k: x * 2 ** (-k),
        lambda x, k: pt.clip(x, 1, -1),
        lambda x, k: x * pt.eye(k + 1).sum(),
    ],
    ids=["negative integer power", "crossed bounds", "variable shape"],
)
def test_an_operation_that_numpy_gets_wrong_has_the_default_back_ends_value(build_mean):
    with pm.Model() as model:
        mean = build_mean(pm.Normal("x", shape=4), pm.DiscreteUniform("k", 0, 3))
        pm.Normal("y", mean, observed=np.arange(4))
    assert_matches_compile_logp(model, draw_points(np.random.default_rng(0), 80))


@pytest.mark.parametrize("name", PROBLEMS)
def test_pytensor_confirms_the_evaluator_on_each_problem(name):
    problem = getattr(exactbayes, name)(exact_only=True).problem
    points = problem.target.select_points(problem.exact.points)
    assert problem.target.verify_evaluator(np.vstack([points, problem.target.initial]))


def test_a_fault_in_the_numpy_evaluator_costs_only_time(monkeypatch):
    monkeypatch.setitem(operations.OWN, scalar.Tanh, np.sin)
    with pm.Model() as model:
        x = pm.Normal("x")
        pm.Deterministic("squashed", pt.tanh(x))
        pm.Potential("no_effect", 3 * (pt.tanh(x) - pt.sinh(x) / pt.cosh(x)))
    draws = np.random.default_rng(0).normal(size=(4, 1000))
    assert exactbayes.check(model, {"x": draws, "squashed": np.tanh(draws)}).verdict == "agree"


def test_a_median_is_judged():
    with pm.Model() as model:
        pm.Deterministic("middle", pt.median(pm.Normal("x", shape=3)))
    x = np.random.default_rng(0).normal(size=(4, 1000, 3))
    verdicts = [
        exactbayes.check(model, {"x": x, "middle": middle}).verdict
        for middle in (np.median(x, axis=-1), x.mean(axis=-1))
    ]
    assert verdicts == ["agree", "disagree"]


class RaiseAboveOne(Op):
    def make_node(self, x):
        return Apply(self, [x], [x.type()])

    def perform(self, node, inputs, outputs):
        if inputs[0] > 1:
            raise ValueError("x is outside the table")
        outputs[0][0] = np.zeros(())


@pytest.mark.parametrize(
    ("build_term", "cause"),
    [
        (RaiseAboveOne(), "ValueError: x is outside the table"),
        (lambda x: pt.as_tensor([0.1, 0.2])[pt.abs(x).astype(int)], "IndexError"),
    ],
)
def test_an_exception_is_not_a_density_of_zero(build_term, cause):
    with pm.Model() as model:
        pm.Potential("term", build_term(pm.Normal("x")))
    draws = stats.truncnorm.rvs(-2, 1, size=(4, 1000), random_state=0)
    result = exactbayes.check(model, {"x": draws})
    assert result.verdict == "inconclusive"
    assert cause in result.comparison.reasons[0]


def test_an_exception_outside_the_priors_support_is_harmless():
    weights = np.array([1.0, 2, 3, 4])
    with pm.Model() as model:
        index = pt.floor(4 * pm.Uniform("u")).astype(int)
        pm.Potential("weight", pt.as_tensor(np.log(weights))[index])
    values = Target(model).batch_logp(np.array([[0.0], [50.0]]))
    assert values == approx([np.log(3 / 4), -np.inf])
