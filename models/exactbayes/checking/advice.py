"""What to change when draws do not agree, from what the reference shows.

`tests/checking/test_advice.py` follows each kind of advice, and requires `agree` afterwards.
"""

import math
from collections.abc import Iterator

import numpy as np

from exactbayes.common.arrays import Array, Columns
from exactbayes.common.formatting import format_name_list, format_number
from exactbayes.common.labels import Label
from exactbayes.density.target import Target
from exactbayes.exact.marginals import Marginal
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.reference.symmetries import generate_symmetric_points
from exactbayes.verdict.comparison import Comparison
from exactbayes.verdict.diagnostics import MIN_ESS
from exactbayes.verdict.findings import FindingCode as Code
from exactbayes.verdict.findings import Severity
from exactbayes.verdict.messages import DEVIATIONS, MARGINAL_DEVIATIONS

MIXING_CODES = {Code.DIVERGENCES, Code.ESS, Code.R_HAT, Code.STUCK_CHAIN, Code.CDF_ERROR_BOUND}
PROBABILITIES = np.linspace(0.005, 0.995, 199)
VALLEY_DENSITY = 0.1  # relative to the highest on each side; below it, a sampler seldom crosses
MIN_MODE_MASS = 0.02
MIN_MASS_ERROR = 0.25  # relative, in the fraction of the draws that lie in a mode
SEARCHED_PARAMETER_COUNT = 5  # with the largest CDF errors
SYMMETRY_TOLERANCE = 1e-5  # in log density
MIN_FUNNEL_CORRELATION = 0.7  # between the logs of a scale and of its effects' spread
MAX_CENTRED_LOG_SD = 0.25  # of a scale; with a less certain one, centring would make a funnel
TARGET_ESS = 8 * MIN_ESS  # enough for the default resolution of a trace


def give_advice(comparison: Comparison, exact: ExactPosterior, target: Target) -> list[str]:
    """Return sentences that say where the draws are wrong, and what to change.

    Args:
        comparison: Of draws that do not agree.
        exact: The reference, which may have failed.
        target: The model.
    """
    draws = comparison.draws
    if not draws or not all(np.isfinite(x).all() for x in draws.values()):
        return []
    codes = {x.code for x in comparison.findings if x.severity > Severity.PASSED}
    with np.errstate(all="ignore"):
        errors = {
            n: _compute_cdf_errors(x, exact.marginal(n))
            for n, x in draws.items()
            if n in exact.marginals
        }
        worst = sorted(errors, key=lambda name: -np.abs(errors[name]).max())
        if codes & {*DEVIATIONS, *MIXING_CODES} - {Code.CDF_ERROR_BOUND}:
            for name in worst[:SEARCHED_PARAMETER_COUNT]:
                if sentence := _describe_missed_mode(name, draws[name], exact.marginal(name)):
                    return [sentence, _suggest_for_modes(name, exact, target)]
        failed = [
            x
            for x in comparison.findings
            if x.severity == Severity.FAILED and x.code in MARGINAL_DEVIATIONS
        ]
        named = [
            n
            for x in sorted(failed, key=lambda x: x.p_value)
            for n in x.parameter_names
            if n in errors
        ]
        advice = [_locate_error(n, errors[n], exact.marginal(n)) for n in named[:1]]
        points = exact.points or {name: x.ravel() for name, x in draws.items()}
        advice += [
            sentence
            for scale, sentence in _find_funnels(points, target)
            if codes & MIXING_CODES or scale in named
        ][:2]
    if codes & {Code.ESS, Code.R_HAT} and Code.DIVERGENCES not in codes:
        advice += _suggest_draw_count(comparison)
    return advice


def _compute_cdf_errors(draws: Array, marginal: Marginal) -> Array:
    values = marginal.quantile(PROBABILITIES)
    ecdf = np.searchsorted(np.sort(draws, axis=None), values, "right") / draws.size
    return np.asarray(ecdf - marginal.cdf(values))


def _locate_error(name: str, errors: Array, marginal: Marginal) -> str:
    index = np.abs(errors / np.sqrt(PROBABILITIES * (1 - PROBABILITIES) + 0.02)).argmax()
    value = float(marginal.quantile(PROBABILITIES[index]))
    expected = float(marginal.cdf(value))
    side, actual = "at or below", expected + errors[index]
    if expected > 0.5:
        side, actual, expected = "above", 1 - actual, 1 - expected
    return (
        f"The draws have {actual:.1%} of {name} {side} {_format_value(value, marginal)}, where the "
        f"posterior has {expected:.1%}."
    )


def _format_value(value: float, marginal: Marginal) -> str:
    return format_number(value, float(np.ptp(marginal.credible_interval(0.5))), 3)


def _describe_missed_mode(name: str, draws: Array, marginal: Marginal) -> str | None:
    """A wide gap between equally spaced quantiles is a valley of the density."""
    if marginal.discrete:
        return None
    values = marginal.quantile(PROBABILITIES)
    gaps = np.diff(values)
    left, right = np.minimum.accumulate(gaps), np.minimum.accumulate(gaps[::-1])[::-1]
    valleys = np.flatnonzero(VALLEY_DENSITY * gaps > np.maximum(left, right))
    edges = np.array([-np.inf, *(values[valleys] + gaps[valleys] / 2), np.inf])
    cumulative = np.array([0, *marginal.cdf(edges[1:-1]), 1])
    masses, fractions = np.diff(cumulative), np.histogram(draws, edges)[0] / draws.size
    shortfalls = np.where(masses >= MIN_MODE_MASS, 1 - fractions / masses, 0)
    chain_fractions = np.array([np.histogram(x, edges)[0] / x.size for x in draws])
    is_trapped = ((chain_fractions == 0) & (masses >= MIN_MODE_MASS)).any(axis=0)
    index = np.argmax(shortfalls + is_trapped)
    if shortfalls[index] < MIN_MASS_ERROR and not is_trapped[index]:
        return None
    location = _format_value(
        float(marginal.quantile(cumulative[index] + masses[index] / 2)), marginal
    )
    return (
        f"The posterior of {name} has a mode near {location} with {masses[index]:.0%} of the mass. "
        f"It holds {fractions[index]:.0%} of the draws, from "
        f"{np.count_nonzero(chain_fractions[:, index])} "
        f"of {len(draws)} chains."
    )


def _suggest_for_modes(name: str, exact: ExactPosterior, target: Target) -> str:
    """A symmetry maps a point to another of the same density, with another value of `name`."""
    points, variable = target.select_points(exact.points, 1), Label.from_text(name).variable
    if len(points) and name in target.scalars:
        images = generate_symmetric_points(target, points[0])
        images = images[
            np.abs(target.batch_logp(images) - target.batch_logp(points)) < SYMMETRY_TOLERANCE
        ]
        columns = target.compute_columns(np.vstack([points, images]))
        values = columns[name]
        if len(rows := np.flatnonzero(~np.isclose(values, values[0]))):
            moved = [
                n for n in target.scalars if not np.isclose(columns[n][rows[0]], columns[n][0])
            ]
            names = format_name_list(
                list(dict.fromkeys(Label.from_text(n).variable for n in moved))
            )
            if np.isclose(values[rows[0]], -values[0]):
                return (
                    f"The model is symmetric in the sign of {names}. Restrict {name} to positive "
                    "values, as with pm.HalfNormal."
                )
            return (
                f"The model is symmetric in the labels of {names} (label switching). Order "
                f"{variable}, "
                "with transform=pm.distributions.transforms.ordered and increasing initial values."
            )
    return (
        "NUTS seldom crosses between modes, however long it runs. Use pm.sample_smc, or take the "
        "reference's own draws."
    )


def _find_funnels(points: Columns, target: Target) -> Iterator[tuple[str, str]]:
    """Yield each scale whose effects' spread follows it closely, and the other form's advice."""
    if not set(target.scalars) <= set(points):
        return
    model, batches = target.model, target.stack_columns(points)
    scales = [
        rv for rv in model.free_RVs if batches[rv.name].ndim == 1 and (batches[rv.name] > 0).all()
    ]
    for rv in model.free_RVs:
        if (effects := batches[rv.name]).ndim < 2 or effects[0].size < 3:
            continue
        parents = target.graph.find_parents(rv)
        # The spread of a random walk is that of its increments.
        spreads = [np.log(x.reshape(len(x), -1).std(axis=1)) for x in (effects, np.diff(effects))]
        for scale in scales:
            correlations = np.corrcoef(np.log(batches[scale.name]), spreads)[0, 1:]
            x, sd = rv.name, scale.name
            is_determined = np.log(batches[sd]).std() < MAX_CENTRED_LOG_SD
            if scale in parents and np.nanmax([0, *correlations]) > MIN_FUNNEL_CORRELATION:
                yield (
                    sd,
                    (
                        f"{x} and {sd} form a funnel. Write {x} in its non-centred form: as its "
                        "mean "
                        f"plus {sd} times a standard normal."
                    ),
                )
            elif not parents and is_determined and correlations[0] < -MIN_FUNNEL_CORRELATION:
                yield (
                    sd,
                    (
                        f"The data fix the product of {x} and {sd}, which makes a narrow ridge. "
                        "Use the "
                        f"centred form: give the effects a prior with sigma={sd}."
                    ),
                )


def _suggest_draw_count(comparison: Comparison) -> list[str]:
    ess = next(x.statistic for x in comparison.findings if x.code == Code.ESS)
    draw_count = next(iter(comparison.draws.values())).shape[1]
    if not 0 < ess < TARGET_ESS:
        return []
    required = 1_000 * math.ceil(draw_count * TARGET_ESS / ess / 1_000)
    return [f"At this ESS, a verdict takes about {required:,} draws for each chain."]
