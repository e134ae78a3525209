"""Bayes factors, against closed forms."""

from pathlib import Path

import numpy as np
import pymc as pm
import pytest
from pytest import approx
from scipy import special, stats

import exactbayes

GROUPS = np.arange(24) // 4
Y = np.random.default_rng(0).normal(np.linspace(-1, 1, 6)[GROUPS])
ADJACENCY = np.eye(6, k=1, dtype=int) + np.eye(6, k=-1, dtype=int)
MODEL_FILE = """
import pymc as pm
with pm.Model() as model:
    pm.Binomial("heads", 20, pm.Beta("p", {0}, {0}), observed=7)
"""


def build_model(build_effects, y=Y):
    with pm.Model() as model:
        pm.Normal("y", (build_effects() + np.zeros(6))[GROUPS], 1, observed=y)
    return model


def build_pooled():
    return pm.Normal("mu")


def test_compare_models_matches_gaussian_closed_forms():
    models = {
        "pooled": build_model(build_pooled),
        "grouped": build_model(lambda: pm.Normal("x", pm.Normal("mu"), 0.7, shape=6)),
    }
    covariances = np.eye(24) + 1, np.eye(24) + 1 + 0.49 * np.equal.outer(GROUPS, GROUPS)
    pooled, grouped = (stats.multivariate_normal(cov=x).logpdf(Y) for x in covariances)
    table = exactbayes.compare_models(models, seed=0)
    assert list(table.index) == (
        ["grouped", "pooled"] if grouped > pooled else ["pooled", "grouped"]
    )
    errors = table["log_evidence"] - [max(pooled, grouped), min(pooled, grouped)]
    assert (errors.abs() <= table["log_evidence_error"]).all()
    assert list(table["log_bayes_factor"]) == approx([0, -abs(pooled - grouped)], abs=0.02)
    assert not table["within_error"].any()
    weighted = exactbayes.compare_models(models, prior={"pooled": 9, "grouped": 1})
    expected = special.expit(pooled - grouped + np.log(9))
    assert weighted.loc["pooled", "probability"] == approx(expected, abs=0.005)


def test_equivalent_models_rank_within_the_error():
    centred = build_model(lambda: pm.Normal("x", 0, pm.HalfNormal("sd"), shape=6))
    other = build_model(lambda: pm.HalfNormal("sd") * pm.Normal("z", shape=6))
    assert exactbayes.compare_models({"a": centred, "b": other})["within_error"].all()


ORDERED = {"transform": pm.distributions.transforms.ordered, "initval": np.arange(6.0)}
UNDEFINED = {
    "improper prior": lambda: pm.Flat("mu"),
    "x has an improper": lambda: pm.GaussianRandomWalk("x", init_dist=pm.Flat.dist(), shape=6),
    "Potential": lambda: pm.Potential("p", -(pm.Normal("mu") ** 2)),
    "omits its normalising": lambda: pm.ICAR("x", ADJACENCY),
    "x omits": lambda: pm.CAR("x", np.zeros(6), ADJACENCY.astype(float), 0.5, 1),
    "restricts its support": lambda: pm.Normal("x", shape=6, **ORDERED),
    "mu restricts": lambda: pm.Normal("mu", transform=pm.distributions.transforms.log, initval=1),
    "custom": lambda: pm.CustomDist("mu", logp=lambda x: -(x**2)),
}


@pytest.mark.parametrize("cause", UNDEFINED)
def test_undefined_evidence_is_refused_with_its_cause(cause):
    with pytest.raises(exactbayes.InputError, match=f"evidence of b is undefined: .*{cause}"):
        exactbayes.compare_models(
            {"a": build_model(build_pooled), "b": build_model(UNDEFINED[cause])}
        )


def test_different_data_are_refused():
    models = {"raw": build_model(build_pooled), "scaled": build_model(build_pooled, Y / 2)}
    with pytest.raises(exactbayes.InputError, match="different observed data"):
        exactbayes.compare_models(models)


def test_compare_command_ranks_files(record, cli, refusal):
    for name, shape in ("flat.py", 1), ("fair.py", 30):
        Path(name).write_text(MODEL_FILE.format(shape))
    rows = record("compare", "flat.py", "fair.py")["results"]
    expected = {"fair.py": stats.betabinom.logpmf(7, 20, 30, 30), "flat.py": -np.log(21)}
    assert [row["model"] for row in rows] == list(expected)
    assert [row["log_evidence"] for row in rows] == approx(list(expected.values()), abs=1e-5)
    assert cli("compare", "flat.py", "fair.py", "--out", "report").exit_code == 0
    assert "two or more" in refusal("compare", "flat.py")
