"""What goes wrong inside libraries ends as a verdict or a refusal."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.compile.ops import wrap_py
from pytest import approx

import exactbayes
from exactbayes import InputError
from exactbayes.common.arrays import map_in_threads
from exactbayes.common.cores import get_core_count
from exactbayes.common.deadline import require_time_left
from exactbayes.density.target import Target

COMMAND = sys.executable, "-c", "from exactbayes.cli import main; main()"


def test_the_compiled_density_is_pymcs_own():
    with pm.Model() as model:
        sigma = pm.HalfNormal("sigma")
        pm.StudentT(
            "y",
            nu=3,
            mu=pm.Normal("b", shape=2) @ pm.Data("x", [[1.0, 2], [3, 5]]),
            sigma=sigma,
            observed=[1, 4],
        )
    point = {"sigma_log__": np.array(0.3), "b": np.array([0.5, -1])}
    logp, gradient = Target(model).logp_and_grad(np.array([0.3, 0.5, -1]))
    assert logp == approx(model.compile_logp(mode="FAST_COMPILE")(point))
    assert gradient == approx(model.compile_dlogp(mode="FAST_COMPILE")(point))


def test_a_density_that_raises_rejects_the_point():
    with pm.Model() as model:
        x = pm.Normal("x")
        pm.Potential("p", -(pt.linalg.inv(x * np.eye(2)).sum() ** 2))
    target = Target(model)
    assert [target.logp(np.array([x])) for x in (0.0, 1.0)] == approx(
        [-np.inf, -4.5 - np.log(2 * np.pi) / 2]
    )
    assert target.batch_logp(np.array([[0.0], [1]]))[0] == -np.inf


def test_a_closed_pipe_is_no_verdict():
    reader, writer = os.pipe()
    os.close(reader)
    run = subprocess.run(
        [*COMMAND, "accidents", "--exact-only"], stdout=writer, stderr=subprocess.PIPE
    )
    assert (run.returncode not in (0, 1), run.stderr) == (True, b"")


def test_a_broken_cache_is_compiled_past(tmp_path):
    def status():
        environment = os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path}"}
        run = subprocess.run(
            [*COMMAND, "accidents", "--seed", "1"], env=environment, capture_output=True
        )
        return run.returncode, run.stderr

    assert status() == (0, b"")
    for pattern, kept in ("*.nbc", 100), ("*.nbi", 0):
        files = list(tmp_path.rglob(pattern))
        for path in files:
            path.write_bytes(path.read_bytes()[:kept])
        assert (bool(files), *status()) == (True, 0, b"")


def test_concurrent_runs_give_their_serial_results():
    with ThreadPoolExecutor(4) as pool:
        means = pool.map(
            lambda k: exactbayes.accidents([10 * k], draws=200).draws["rate"].mean(), range(1, 13)
        )
    assert list(means) == approx(10 * np.arange(1, 13), rel=0.15)


def test_errors_that_span_too_much_are_refused():
    with pytest.raises(InputError, match="limit"):
        exactbayes.schools([1, 2], [1e-8, 1e8])


def test_schools_agrees_with_uneven_errors_and_two_studies():
    assert exactbayes.schools([3, 5], [0.1, 1], seed=1).verdict == "agree"


def test_proper_posteriors_are_not_refused():
    ranges = {"alpha_range": (-6.5, 8.5), "beta_range": (0, 7.5)}
    exact = exactbayes.lighthouse([1, 1, 1, 2, 3, -4, 6], exact_only=True, **ranges).exact
    assert [m.mean for m in exact.marginals.values()] == approx([1.518, 1.862], abs=1e-3)
    assert exactbayes.sites([0, 1, 2, 0, 10**9], exact_only=True).table["mean"][0] == approx(
        1e9, rel=1e-3
    )


def test_options_are_keywords():
    assert exactbayes.accidents(counts=[1, 2], exact_only=True).problem.counts.total_events == 3
    with pytest.raises(TypeError, match="no option 'sede'"):
        exactbayes.accidents(sede=1)


def test_a_figure_shows_in_a_notebook_with_no_pyplot():
    assert exactbayes.accidents(exact_only=True).plot("stages")._repr_png_().startswith(b"\x89PNG")


def test_a_check_that_could_not_be_made_says_so(tmp_path):
    assert (
        "Overdispersion: not tested"
        in exactbayes.accidents([3], exact_only=True).save(tmp_path).read_text()
    )


def test_check_samples_a_likelihood_with_no_gradient():
    @wrap_py(itypes=[pt.dscalar], otypes=[pt.dscalar])
    def black_box(x):
        return np.array(-((x - 2) ** 2) / 2)

    with pm.Model() as model:
        pm.Potential("y", black_box(pm.Normal("x")))
    result = exactbayes.check(model, seed=1, resolution=0.1)
    assert (result.verdict, result.exact.marginal("x").mean) == ("agree", approx(1))


def test_check_takes_an_index_that_a_potential_restricts():
    with pm.Model() as model:
        pm.Potential("restriction", pt.switch((k := pm.Poisson("k", 1)) < 3, 0, -np.inf))
        pm.Normal("y", pt.as_tensor([0.0, 1, 2])[k], observed=1)
    weights = np.array([1, 1, 0.5]) * np.exp([-0.5, 0, -0.5])
    draws = np.random.default_rng(0).choice(3, (4, 1000), p=weights / weights.sum())
    assert exactbayes.check(model, {"k": draws}).verdict == "agree"


def build_minibatch():
    pm.Normal(
        "y", pm.Normal("x"), observed=pm.Minibatch(np.zeros(100), batch_size=10), total_size=100
    )


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: pm.HurdleGamma("x", psi=0.6, alpha=3, beta=1), "point mass"),
        (lambda: pm.Censored("x", pm.Normal.dist(), lower=0), "point mass"),
        (build_minibatch, "Minibatch"),
    ],
)
def test_what_has_no_density_is_refused(build, cause):
    with pm.Model() as model:
        build()
    with pytest.raises(InputError, match=cause):
        exactbayes.check(model)


def test_report_takes_a_shared_variable_named_like_a_dimension():
    with pm.Model(coords={"x": range(20)}) as model:
        pm.Normal(
            "y",
            pm.Normal("b", 0, 100) * pytensor.shared(2.0, name="x"),
            observed=np.ones(20),
            dims="x",
        )
    assert exactbayes.check(model, seed=1).exact.marginal("b").mean == approx(0.5, abs=1e-4)


def test_a_result_keeps_its_data():
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), observed=pm.Data("data", [1.0, 3]))
    result = exactbayes.check(model, seed=1)
    pm.set_data({"data": [50.0, 60, 70]}, model)
    assert result.exact.mode["mu"] == approx(2, abs=1e-4)
    assert list(result.full_trace["observed_data"]["y"]) == [1, 3]
    assert list(model["data"].get_value()) == [50, 60, 70]


@pytest.mark.skipif(get_core_count() < 2, reason="needs two threads")
def test_keyboard_interrupt_stops_the_other_threads():
    is_running, outcomes = threading.Event(), []

    def work(index):
        if not index:
            is_running.wait()
            raise KeyboardInterrupt
        is_running.set()
        for _ in range(6_000):
            require_time_left()
            time.sleep(0.01)
        outcomes.append("finished")

    with pytest.raises(KeyboardInterrupt):
        map_in_threads(work, [0, 1])
    assert outcomes == []
