"""An outcome as JSON."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, cast

import numpy as np

from exactbayes.report.content import list_notes
from exactbayes.report.files import SIGNATURE
from exactbayes.report.outcome import Outcome
from exactbayes.verdict.summary import summarise_exact

FORMAT = 1


def build_json_record(outcome: Outcome) -> dict[str, Any]:
    """Return the content of `result.json`.

    Args:
        outcome: What is reported.
    """
    comparison, exact, story = outcome.comparison, outcome.exact, outcome.story
    sampled = comparison.estimates if comparison else {}
    sizes = outcome.trace["posterior"].sizes if outcome.trace else {}
    record: dict[str, Any] = {
        "format": FORMAT,
        "origin": SIGNATURE,
        "problem": outcome.name,
        "seed": outcome.seed,
        "verdict": outcome.verdict,
        "reasons": comparison.reasons if comparison else [],
        "cdf_error_bound": comparison and comparison.cdf_error_bound,
        "resolution": comparison and comparison.resolution,
        "model_matches": comparison and comparison.model and comparison.model.passed,
        "draws_verdict": comparison and comparison.draws_verdict,
        "divergences": comparison and comparison.divergences,
        "unchecked": comparison.unchecked if comparison else [],
        "sampler": outcome.sampler,
        "chains": sizes.get("chain"),
        "draws": sizes.get("draw"),
        "runs": outcome.runs,
        "answer": story.answer,
        "facts": story.facts,
        "notes": list_notes(outcome),
        "fit_checks": [asdict(check) for check in outcome.fit_checks],
        "log_evidence": exact.log_evidence,
        "exact_method": exact.method,
        "exact_error": {
            "cdf": exact.cdf_error,
            "moments": exact.moment_error,
            "log_evidence": exact.evidence_error,
            "pareto_k": exact.pareto_k,
        },
        "interval": {"prob": outcome.prob, "kind": "equal-tailed"},
        "parameters": {
            name: {
                "exact": asdict(estimate),
                "mcmc": asdict(sampled[name]) if name in sampled else None,
            }
            for name, estimate in outcome.estimates.items()
        },
        **outcome.extras,
        "headline": _build_headline_record(outcome),
    }
    for name, marginal in (
        outcome.expected_posterior.marginals.items() if outcome.expected_posterior else ()
    ):
        record["parameters"][name]["reference"] = asdict(summarise_exact(marginal, outcome.prob))
    return dict(convert_to_json_value(record))


def _build_headline_record(outcome: Outcome) -> dict[str, Any]:
    """The numbers of the answer, which `parameters` holds too unless `model` names another."""
    estimates = {
        name: asdict(summarise_exact(marginal, outcome.prob)) | {"median": marginal.quantile(0.5)}
        for name, marginal in outcome.headline.marginals.items()
    }
    return {
        **estimates,
        **cast(Mapping[str, Any], outcome.extras.get("headline", {})),
        "model": outcome.headline.model,
        "model_fits": not any(check.is_misfit for check in outcome.fit_checks),
    }


def serialise_record(record: Mapping[str, Any]) -> str:
    """Return JSON text.

    Args:
        record: Of plain values.
    """
    return json.dumps(record, indent=2, allow_nan=False)


def convert_to_json_value(value: Any) -> Any:
    """Return plain Python values, with None for each number that is not finite.

    Args:
        value: May hold mappings, sequences and NumPy values.
    """
    if isinstance(value, Mapping):
        return {key: convert_to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [convert_to_json_value(item) for item in value]
    if isinstance(value, np.generic | np.ndarray):
        return convert_to_json_value(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value
