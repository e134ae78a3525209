"""Judge the Deterministics that are too large to have a marginal for each element.

Each is a function of the parameters. So its draws are right if theirs are, and if it equals that
function in every draw, which is tested on an even subset.
"""

import math
from collections.abc import Mapping

import numpy as np
import xarray as xr

from exactbayes.common.labels import label_elements
from exactbayes.density.target import Target
from exactbayes.inputs.matching import match_parameters
from exactbayes.verdict.findings import Finding, FindingCode, Severity, get_severity

TESTED_DRAW_COUNT = 50  # in each chain
MAX_DEVIATION = 0.03  # root mean square, in sds
ROUNDING_TOLERANCE = 1e-5  # relative, as for six saved digits


def check_large_deterministics(
    trace: xr.DataTree, target: Target, rename: Mapping[str, str] | None
) -> list[Finding]:
    """Return a finding for each such variable in the trace; none if a parameter is missing.

    Args:
        trace: With a `posterior` group.
        target: The model.
        rename: From the trace's names to the model's.
    """
    if not target.graph.unrecorded:
        return []
    posterior = trace["posterior"].to_dataset()
    stride = math.ceil(posterior.sizes["draw"] / TESTED_DRAW_COUNT)
    thinned = xr.DataTree.from_dict({"posterior": posterior.isel(draw=slice(None, None, stride))})
    parameters = match_parameters(thinned, target.scalars, rename).draws
    if len(parameters) < len(target.scalars):
        return []
    values = target.compute_unrecorded_values(parameters)
    labels = {n: label_elements(n, target.get_coords(n, x.shape[1:])) for n, x in values.items()}
    every_label = [*target.recorded_labels, *(x for part in labels.values() for x in part)]
    draws, findings = match_parameters(thinned, every_label, rename).draws, []
    for name, batch in values.items():
        if not (indices := [k for k, label in enumerate(labels[name]) if label in draws]):
            continue
        actual = np.array([draws[labels[name][k]].ravel() for k in indices])
        expected = batch.reshape(len(batch), -1).T[indices].astype(float)
        with np.errstate(all="ignore"):
            is_close = np.isclose(actual, expected, ROUNDING_TOLERANCE, 1e-12) | np.isnan(expected)
            errors = np.where(is_close, 0, np.nan_to_num(actual - expected, nan=np.inf))
            deviations = np.sqrt((errors**2).mean(axis=1)) / np.nanstd(expected, axis=1)
        deviation = float(np.nan_to_num(deviations, posinf=np.inf).max())
        severity = get_severity(deviation <= MAX_DEVIATION, Severity.FAILED)
        findings.append(Finding(FindingCode.DETERMINISTIC, (name,), deviation, severity=severity))
    return findings
