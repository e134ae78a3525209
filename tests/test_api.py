"""Arguments, impossible draws and failed references, through the public functions."""

import inspect
import math
import os
import subprocess
import sys

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

import exactbayes
from exactbayes import InputError
from exactbayes.common import arrays
from exactbayes.common.arguments import RULES
from exactbayes.common.catalogue import PROBLEMS
from exactbayes.exact.distributions import Normal
from exactbayes.exact.posterior import ExactPosterior

SHAPE = 4, 1000
STANDARD_NORMAL = ExactPosterior(marginals={"x": Normal(0.0, 1.0)})


def build_half_normals(rng):
    pm.HalfNormal("x", shape=6)
    return np.abs(rng.normal(size=(*SHAPE, 6))), [-50, 1, 1, 1, 1, 1]


def build_simplex(rng, impossible=(-3, 2, 2, 0.5, -0.5)):
    pm.Dirichlet("x", np.full(5, 3.0))
    return rng.dirichlet(np.full(5, 3), SHAPE), impossible


def build_ordered(rng):
    pm.Normal("x", shape=4, transform=pm.distributions.transforms.ordered, initval=np.arange(4))
    return np.sort(rng.normal(size=(*SHAPE, 4))), [0.5, 0, 1, 2]


def build_joint_constraint(rng):
    pm.Potential("constraint", pt.switch(pm.Normal("x", shape=2).sum() < 1, 0, -np.inf))
    x = rng.normal(size=(8000, 2))
    return x[x.sum(axis=1) < 1][:4000].reshape(*SHAPE, 2), [1, 1]


@pytest.mark.parametrize(
    "build",
    [
        build_half_normals,
        build_simplex,
        lambda rng: build_simplex(rng, [0.3] * 5),
        build_ordered,
        build_joint_constraint,
    ],
)
def test_one_impossible_draw_disagrees_and_a_rounded_one_does_not(build):
    with pm.Model() as model:
        draws, impossible = build(np.random.default_rng(0))
    exact = exactbayes.check(model, {"x": draws}).exact
    assert exactbayes.judge({"x": draws.round(3)}, exact).verdict == "agree"
    draws[2, 7] = impossible
    comparison = exactbayes.judge({"x": draws}, exact)
    assert (comparison.verdict, "cannot take" in comparison.reasons[0]) == ("disagree", True)


def test_an_impossible_draw_disagrees_in_a_partial_trace():
    with pm.Model() as model:
        pm.Normal("other", shape=4)
        draws = stats.uniform(2, 3).rvs(SHAPE, random_state=0)
        pm.Uniform("x", 2, 5)
    draws[0, 0] = 5.1
    assert exactbayes.check(model, {"x": draws}).verdict == "disagree"


def test_a_reference_distribution_is_broadcast():
    with pm.Model() as model:
        pm.Normal("x", [[0], [5]], shape=(2, 2))
    draws = {"x": np.random.default_rng(0).normal([[0], [5]], 1, (*SHAPE, 2, 2))}
    verdicts = [
        exactbayes.check(model, draws, {"x": stats.norm(mean)}).verdict
        for mean in ([[0], [5]], [0, 5])
    ]
    assert verdicts == ["agree", "disagree"]
    with pytest.raises(InputError, match=r"shape \(3,\)"):
        exactbayes.check(model, draws, {"x": stats.norm([0, 0, 5])})


def test_an_error_in_a_reference_function_is_attributed_to_it():
    with pm.Model() as model:
        pm.Beta("p", 3, 1)
    draws = {"p": stats.beta(3, 1).rvs(SHAPE, random_state=0)}
    assert exactbayes.check(model, draws, lambda p: 2 * math.log(p)).verdict == "agree"
    with pytest.raises(InputError, match="reference function raised ValueError") as raised:
        exactbayes.check(model, draws, lambda p: float("two"))
    assert isinstance(raised.value.__cause__, ValueError)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("resolution", value) for value in (math.nan, 5, 0, "0.1")),
        *(("prob", value) for value in (95, -1, True)),
        ("rename", ["x"]),
        ("only", 3),
    ],
)
def test_every_entry_point_validates_its_options(name, value):
    with pm.Model() as model:
        pm.Normal("x")
    for call in (
        lambda **option: exactbayes.judge(np.zeros(SHAPE), STANDARD_NORMAL, **option),
        lambda **option: exactbayes.check(model, np.zeros(SHAPE), **option),
        exactbayes.accidents,
    ):
        with pytest.raises(InputError, match=name):
            call(**{name: value})


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: exactbayes.bench([]), "sampler"),
        (lambda: exactbayes.bench(None), "sampler"),
        (lambda: exactbayes.bench("nutpie", []), "problems"),
        (lambda: exactbayes.bench("nutpie", budget="long"), "budget"),
        (lambda: exactbayes.run("accidents"), "problem"),
        (lambda: exactbayes.judge(np.zeros(SHAPE), stats.norm()), "exact"),
        (lambda: exactbayes.accidents(cores=0), "cores"),
        (lambda: STANDARD_NORMAL.credible_interval("x", 95), "prob"),
    ],
)
def test_an_invalid_argument_is_named(call, name):
    with pytest.raises(InputError, match=f"^{name} must be"):
        call()


@pytest.mark.parametrize("name", PROBLEMS)
def test_each_problem_validates_its_numeric_arguments(name):
    function = getattr(exactbayes, name)
    kinds = [*RULES, *(kind | None for kind in RULES)]
    parameters = [
        p for p in inspect.signature(function).parameters.values() if p.annotation in kinds
    ]
    assert parameters
    for parameter in parameters:
        with pytest.raises(InputError, match=f"^{parameter.name} must be"):
            function(**{parameter.name: math.nan}, exact_only=True)


@pytest.mark.parametrize("size", [1, 5])
def test_a_failed_reference_has_no_method_and_keeps_the_trace(size, tmp_path):
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("x", shape=size)[0] * 0, observed=1)
    draws = {"x": np.random.default_rng(0).normal(size=(*SHAPE, size))}
    result = exactbayes.check(model, draws)
    record = result.to_dict()
    assert (result.verdict, record["exact_method"], record["draws"]) == ("inconclusive", None, 1000)
    assert set(record["exact_error"].values()) == {None}
    assert "improper" in " ".join(result.comparison.reasons)
    assert exactbayes.judge(draws, result.exact).reasons[0] == result.comparison.reasons[0]
    assert (result.save(tmp_path).parent / "trace.nc").exists()


def test_the_bench_limits_the_time_of_auto():
    table = exactbayes.bench("auto", ["level"], budget=1e-3, seed=1).table
    assert table.loc["level", "verdict"] == "over budget"


def test_only_a_problem_with_discrete_parameters_is_unsupported():
    def sampler(*_):
        raise RuntimeError("the discrete step failed")

    table = exactbayes.bench(sampler, ["accidents", "recapture"], seed=1).table
    assert list(table["verdict"]) == ["error", "unsupported"]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="there is no CPU affinity")
def test_the_core_count_observes_the_affinity():
    script = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
        "from exactbayes.common.cores import get_core_count; print(get_core_count())"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"1"


def test_the_cores_option_limits_the_threads(monkeypatch):
    thread_counts, executor = [], arrays.ThreadPoolExecutor

    def create_executor(count, prefix):
        thread_counts.append(count)
        return executor(count, prefix)

    monkeypatch.setattr(arrays, "ThreadPoolExecutor", create_executor)
    exactbayes.schools(cores=3, draws=500, seed=1)
    assert set(thread_counts) == {3}
