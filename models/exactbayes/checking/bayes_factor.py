"""Bayes factors, from the normalising constants of the models' references."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pymc as pm
from scipy import special

from exactbayes.checking.check import read_model_and_trace
from exactbayes.checking.evidence import find_undefined_evidence, get_observations
from exactbayes.common.errors import InputError, NoReferenceError
from exactbayes.common.options import DEFAULT_MAX_ERROR, REFERENCE_SEED, ReferenceSettings
from exactbayes.common.progress import show_progress
from exactbayes.common.validation import is_number, require_argument
from exactbayes.density.target import Target
from exactbayes.reference.methods import compute_model_posterior
from exactbayes.runner import RUN_LOCK


def compare_models(
    models: Mapping[str, pm.Model],
    prior: Mapping[str, float] | None = None,
    seed: int | None = None,
    max_error: float = DEFAULT_MAX_ERROR,
    timeout: float | None = None,
) -> pd.DataFrame:
    """Rank models of the same data by their marginal likelihoods.

    Args:
        models: Two or more PyMC or Bambi models, by name.
        prior: Their prior probabilities or odds, by name; equal by default.
        seed: Of the randomised points; by default a fixed one.
        max_error: The largest stated CDF error of each reference. A smaller one also makes the
            evidence more precise.
        timeout: The seconds that each model may take.

    Returns:
        A row for each model, the most probable first: `log_evidence`, its stated error
        `log_evidence_error`, `log_bayes_factor` against the first, `probability`, `method`, and
        `within_error`, which is True where the errors leave its order with a neighbour open.

    Raises:
        InputError: An evidence is undefined, or the models' observed data differ.
        NoReferenceError: An evidence could not be computed.
    """
    is_valid = isinstance(models, Mapping) and len(models) > 1
    require_argument(is_valid, "models", "a dict of two or more models by name", models)
    log_priors = _compute_log_priors(list(models), prior)
    settings = ReferenceSettings(
        "auto", max_error, timeout, REFERENCE_SEED if seed is None else seed
    )
    rows = {}
    with RUN_LOCK:
        targets = {name: read_model_and_trace(model)[0] for name, model in models.items()}
        _require_comparable(targets)
        for name, target in targets.items():
            with show_progress(f"{name}: computing the evidence"):
                exact = compute_model_posterior(target, settings=settings)
            if exact.doubts:
                raise NoReferenceError(f"{name}: {' '.join(exact.doubts)}")
            rows[name] = exact.log_evidence, exact.evidence_error, exact.method
    columns = ["log_evidence", "log_evidence_error", "method"]
    return _rank_models(pd.DataFrame.from_dict(rows, "index", columns=columns), log_priors)


def _compute_log_priors(names: list[str], prior: Mapping[str, float] | None) -> pd.Series:
    prior = dict.fromkeys(names, 1.0) if prior is None else prior
    is_valid = (
        isinstance(prior, Mapping)
        and set(prior) == set(names)
        and all(is_number(x) and 0 < x < np.inf for x in prior.values())
    )
    require_argument(is_valid, "prior", "a number above 0 for each model, by name", prior)
    return pd.Series({name: np.log(prior[name]) for name in names})


def _require_comparable(targets: Mapping[str, Target]) -> None:
    for name, target in targets.items():
        if cause := find_undefined_evidence(target.model):
            raise InputError(f"the evidence of {name} is undefined: {cause}")
    (first, expected), *others = ((n, get_observations(x.model)) for n, x in targets.items())
    for name, actual in others:
        pairs = zip(actual, expected, strict=True)
        if not all(a.shape == b.shape and np.allclose(a, b, 1e-7, 0) for a, b in pairs):
            raise InputError(
                f"{first} and {name} have different observed data, or treat them as discrete in "
                "one "
                "and continuous in the other, so their evidences do not compare"
            )


def _rank_models(table: pd.DataFrame, log_priors: pd.Series) -> pd.DataFrame:
    scores = (table["log_evidence"] + log_priors).sort_values(ascending=False, kind="stable")
    table = table.loc[scores.index].rename_axis("model")
    errors = table["log_evidence_error"].to_numpy()
    is_close = -np.diff(scores) <= errors[1:] + errors[:-1]
    table.insert(2, "log_bayes_factor", table["log_evidence"] - table["log_evidence"].iloc[0])
    table.insert(3, "probability", special.softmax(scores.to_numpy()))
    return table.assign(within_error=np.append(is_close, False) | np.append(False, is_close))
