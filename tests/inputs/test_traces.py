"""Draws as other programs write them, and verdicts that claim only what was tested."""

import itertools

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import exactbayes
from exactbayes import InputError
from exactbayes.exact.distributions import Normal
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.testing import assert_agrees

RATE = stats.gamma(17.6, scale=1 / 7)


def draw_rates(seed, shape=(4, 1000)):
    return RATE.rvs(shape, random_state=seed)


def build_centred_posterior(**means):
    return ExactPosterior(marginals={name: Normal(mean, 1.0) for name, mean in means.items()})


def draw_around(rng, mean):
    return rng.normal(mean, 1, (4, 1000, *np.shape(mean)))


def write_cmdstan(path, rate, warmup=0):
    rows = [f"-1,{int(k < warmup)},{x},inf" for k, x in enumerate([*[50] * warmup, *rate])]
    settings = (
        f"# stan_version_major = 2\n#     num_warmup = {2 * warmup}\n#     save_warmup = true\n#  "
        "   thin = 2"
    )
    adapted = "# Adaptation terminated\n# 0.06, 0.2"
    path.write_text(
        "\n".join(
            [
                settings,
                "lp__,divergent__,rate,unused",
                *rows[:warmup],
                adapted,
                *rows[warmup:],
                "# done",
            ]
        )
    )


def test_cmdstan_files_are_chains_without_their_warm_up(record, tmp_path):
    for k, chain in enumerate(draw_rates(1)):
        write_cmdstan(tmp_path / f"out-{k}.csv", chain, warmup=200)
    for words in ["out-*.csv"], [f"out-{k}.csv" for k in range(4)]:
        judge_trace = record("accidents", "--trace", *words)
        assert [judge_trace[key] for key in ("verdict", "chains", "draws", "divergences")] == [
            "agree",
            4,
            1000,
            0,
        ]


def test_no_file_is_dropped(record):
    pd.DataFrame({"rate": draw_rates(1, 2000) + 1}).to_csv("bad.csv")
    pd.DataFrame({"rate": draw_rates(2, 2000)}).to_csv("good.csv")
    assert record("accidents", "--trace", "bad.csv", "--trace", "good.csv")["verdict"] == "disagree"


def test_trace_reader_takes_an_r_table_with_flags_as_words(record):
    table = pd.DataFrame(
        {
            "rate": draw_rates(1).ravel(),
            ".chain": np.repeat(range(1, 5), 1000),
            ".iteration": [*range(1000)] * 4,
        }
    )
    table.assign(diverging=np.arange(4000) % 5 == 0, other=np.inf).to_csv("r.csv")
    judge_trace = record("accidents", "--trace", "r.csv")
    assert (judge_trace["verdict"], judge_trace["chains"], judge_trace["divergences"]) == (
        "inconclusive",
        4,
        800,
    )


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x,
        lambda x: az.extract(az.from_dict({"posterior": {"rate": x}})),
        lambda x: az.extract(az.from_dict({"posterior": {"rate": x}}), keep_dataset=True),
        lambda x: {"rate_log__": np.log(x)},
    ],
    ids=["bare", "extracted", "extracted dataset", "transformed"],
)
def test_judge_takes_every_container_of_draws(form):
    result = exactbayes.accidents(trace=form(draw_rates(1)))
    assert result.verdict == "agree"
    assert result.draws["rate"] == pytest.approx(draw_rates(1))


def test_what_we_save_works_in_plain_arviz(cli, tmp_path):
    cli(
        "accidents",
        "--sampler",
        "pymc",
        "--draws",
        1000,
        "--resolution",
        0.1,
        "--seed",
        1,
        "--out",
        "a",
    )
    assert az.extract(az.from_netcdf("a/trace.nc")).sizes["sample"] == 4000
    old = az.from_netcdf("a/trace.nc").load()
    old["posterior"].attrs |= {"sample_dims": "['chain', 'draw']", "nothing": None}
    exactbayes.accidents(trace=old).save("b")
    assert az.extract(az.from_netcdf("b/trace.nc")).sizes["sample"] == 4000
    (tmp_path / "a/figures/mine.png").write_bytes((tmp_path / "a/figures/trace.png").read_bytes())
    cli("accidents", "--exact-only", "--out", "a")
    assert {p.name for p in tmp_path.glob("a/**/*.*")} == {
        "report.html",
        "result.json",
        "density.png",
        "stages.png",
        "forecast.png",
        "mine.png",
    }


def test_an_unknown_name_beside_a_missing_one_is_never_agree():
    rng = np.random.default_rng(0)
    exact, draws = (
        build_centred_posterior(lam=0, mu=0),
        {"lambda": draw_around(rng, 5), "mu": draw_around(rng, 0)},
    )
    comparison = exactbayes.judge(draws, exact)
    assert comparison.verdict == "inconclusive"
    assert all(option in comparison.reasons[0] for option in ("rename=", "only="))
    assert exactbayes.judge(draws, exact, rename={"lambda": "lam"}).verdict == "disagree"
    assert exactbayes.judge(draws, exact, only=["mu"]).verdict == "agree"


def test_the_verdict_names_what_was_judged():
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        pm.Normal("a"), pm.Normal("b")
    draws = {"a": draw_around(rng, 0)}
    assert "in the CDF of a. Not judged: b." in repr(assert_agrees(model, draws, only=["a"]))
    with pytest.raises(AssertionError, match="lacks b"):
        assert_agrees(model, draws)


@pytest.mark.parametrize(
    ("model_names", "trace_names"),
    [
        (["t[3]", "t[1]", "t[2]"], ["t.1", "t.2", "t.3"]),
        (["t[3]", "t[1]", "t[2]"], ["t[3]", "t[1]", "t[2]"]),
        (["t[0]", "t[1]", "t[2]"], ["t.1", "t.2", "t.3"]),
        (["t[0]", "t[1]"], ["t[2021]", "t[2020]"]),
        *(
            (
                [f"m[{i}, {j}]" for i in (0, 1) for j in (0, 1, 2)],
                [form.format(i, j) for i in (1, 2) for j in (1, 2, 3)],
            )
            for form in ("m.{}.{}", "m[{},{}]")
        ),
    ],
)
def test_elements_are_matched_rightly(model_names, trace_names):
    rng = np.random.default_rng(0)
    exact = build_centred_posterior(**{name: 10.0 * k for k, name in enumerate(model_names)})
    comparison = exactbayes.judge(
        {name: draw_around(rng, 10 * k) for k, name in enumerate(trace_names)}, exact
    )
    assert (comparison.verdict, comparison.unchecked) == ("agree", ())


def test_an_ambiguous_numbering_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match="from 0 or from 1"):
        exactbayes.judge(
            {"t[1]": draw_around(rng, 0), "t[2]": draw_around(rng, 0)},
            build_centred_posterior(**{f"t[{k}]": 0 for k in range(3)}),
        )


def test_labels_win_over_positions():
    rng = np.random.default_rng(0)
    trace = az.from_dict(
        {"posterior": {"t": draw_around(rng, [10, 0])}},
        coords={"year": [2021, 2020]},
        dims={"t": ["year"]},
    )
    assert (
        exactbayes.judge(trace, build_centred_posterior(**{"t[2020]": 0, "t[2021]": 10})).verdict
        == "agree"
    )


def test_independence_is_never_assumed():
    rng = np.random.default_rng(0)
    x = draw_around(rng, 0)
    comparison = exactbayes.judge(
        {"a": x, "b": 0.8 * x + 0.6 * draw_around(rng, 0)}, build_centred_posterior(a=0, b=0)
    )
    assert comparison.verdict == "agree"
    assert "dependence was not tested" in comparison.notes[0]


def test_judge_finds_dependence_that_no_pair_shows():
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        pm.Bernoulli("z", 0.5, shape=3)
    cells = np.array(list(itertools.product([0, 1], repeat=3)))
    verdicts = [
        exactbayes.check(model, {"z": rng.choice(subset, (4, 1000))}).verdict
        for subset in (cells, cells[cells.sum(axis=1) % 2 == 0])
    ]
    assert verdicts == ["agree", "disagree"]


@pytest.mark.parametrize("repeats", [(4, 1), (1, 4)])
def test_copied_draws_are_named(repeats):
    comparison = exactbayes.accidents(trace=np.tile(draw_rates(1, (1, 2000)), repeats)).comparison
    assert (comparison.verdict, "copies" in comparison.reasons[0]) == ("inconclusive", True)


@pytest.mark.parametrize(("shift", "verdict"), [(0, "inconclusive"), (3, "disagree")])
def test_rounding_is_named_and_hides_no_fault(shift, verdict):
    rng = np.random.default_rng(0)
    comparison = exactbayes.judge(
        {"x": draw_around(rng, 500_000 + shift).round()}, build_centred_posterior(x=500_000)
    )
    assert (comparison.verdict, "rounded" in comparison.reasons[-1]) == (verdict, True)
