import subprocess
import sys

import numpy as np
import pytest
from pytest import approx

import exactbayes

COMMAND = "-c", "from exactbayes.cli import main; main()"


def test_list_command_names_the_problems(cli):
    lines = [line.split(maxsplit=1) for line in cli("list").stdout.splitlines()]
    assert (len(lines), lines[0][0]) == (20, "proportions")
    assert all(summary.endswith("?") for _, summary in lines)


def test_json_output_has_the_documented_keys(record):
    result = record("accidents", "--seed", 1)
    assert [result[key] for key in ("format", "problem", "seed", "verdict", "reasons")] == [
        1,
        "accidents",
        1,
        "agree",
        [],
    ]
    rate = result["parameters"]["rate"]
    assert rate["exact"] == approx(
        {"mean": 2.514286, "sd": 0.599319, "lower": 1.480172, "upper": 3.817886}, abs=1e-6
    )
    assert set(rate["mcmc"]) == {*rate["exact"], "mcse_mean", "ess_bulk", "r_hat"}
    unsampled = record("accidents", "--exact-only")
    assert (unsampled["verdict"], unsampled["parameters"]["rate"]["mcmc"]) == (None, None)


def test_the_exit_status_follows_the_verdict(cli):
    exactbayes.accidents(seed=1).trace.to_netcdf("trace.nc")
    assert cli("accidents", "--trace", "trace.nc").exit_code == 0
    assert cli("accidents", "--counts", "9,9", "--trace", "trace.nc").exit_code == 1
    assert cli("paintball", "--trace", "trace.nc").exit_code == 2
    assert cli("accidents", "--draws", 20).exit_code == 3


@pytest.mark.parametrize("options", [{}, {"integer": True}])
def test_the_seed_that_is_shown_gives_the_same_draws(options):
    first = exactbayes.paintball(draws=300, **options)
    same, other = (exactbayes.paintball(draws=300, seed=first.seed + k, **options) for k in (0, 1))
    assert f"seed {first.seed}" in repr(first)
    assert np.array_equal(first.draws["beta"], same.draws["beta"])
    assert not np.array_equal(first.draws["beta"], other.draws["beta"])


@pytest.mark.parametrize("sampler", ["pymc", "metropolis", "slice", "numpyro"])
def test_sampler_option_selects_other_samplers(sampler):
    if sampler == "numpyro":
        pytest.importorskip("numpyro", reason="the numpyro extra is not installed")
    result = exactbayes.accidents(sampler=sampler, draws=2000, chains=2, resolution=0.1, seed=1)
    assert (result.sampler, result.verdict) == (sampler, "agree")
    assert list(result.full_trace["observed_data"]["count"]) == [4, 3, 1, 2, 1, 5]


def test_ctrl_c_ends_a_run_even_if_a_library_swallows_it(tmp_path):
    (tmp_path / "model.py").write_text(
        "import contextlib, signal, time\n"
        "with contextlib.suppress(KeyboardInterrupt): signal.raise_signal(signal.SIGINT)\n"
        "time.sleep(600)\n"
    )
    line = [*COMMAND, "check", "model.py", "--out", "report"]
    run = subprocess.run([sys.executable, *line], cwd=tmp_path, capture_output=True, timeout=120)
    assert (run.returncode, run.stdout, run.stderr) == (130, b"", b"")
    assert not (tmp_path / "report").exists()


def test_new_data_compile_nothing():
    first, second = (exactbayes.accidents(counts, draws=100) for counts in ([1, 2], [30, 40, 50]))
    assert first.problem.target.graph is second.problem.target.graph
    assert (first.draws["rate"].mean(), second.draws["rate"].mean()) == approx(
        (1.75, 40.2), rel=0.25
    )


@pytest.mark.parametrize(("words", "unwanted"), [("all --exact-only", "pymc"), ("list", "numpy")])
def test_quick_commands_import_little(words, unwanted):
    line = [sys.executable, "-X", "importtime", *COMMAND, *words.split()]
    imports = subprocess.run(line, capture_output=True, text=True, check=True).stderr.split()
    assert "typer" in imports
    assert unwanted not in imports
