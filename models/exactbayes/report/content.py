"""The sentences and tables that the terminal and the page share."""

import math
from dataclasses import dataclass

import numpy as np

from exactbayes.common.formatting import format_name_list, format_number, format_percent
from exactbayes.report.outcome import Outcome
from exactbayes.verdict.summary import Estimate, summarise_exact

MAX_PARAMETERS = 16
METHODS = {
    "closed form": "a closed form",
    "grid": "quadrature on a grid",
    "nested": "nested quadrature over the groups, and importance sampling of what they share",
    "latent": "a sparse Laplace approximation of the latent field, corrected by importance weights",
    "importance": "quasi-Monte Carlo importance sampling",
    "annealed": "annealed importance sampling",
}


@dataclass(frozen=True)
class DisplayTable:
    """A table as text, for the terminal or a page."""

    caption: str
    header: list[str]
    rows: list[list[str]]


def format_verdict(outcome: Outcome) -> str:
    """Return the verdict as a sentence.

    Args:
        outcome: What is reported.
    """
    if not (comparison := outcome.comparison):
        return "The exact posterior only: nothing was sampled."
    posterior = "the exact posterior" if outcome.exact.is_exact else "the reference"
    if comparison.model and not comparison.model.passed:
        return "The model is wrong: its posterior is not the one that it should be."
    if comparison.verdict == "agree":
        cdfs = "CDF" if len(outcome.draws) == 1 else "CDFs"
        judge_trace = f"the {cdfs} of {format_name_list(list(outcome.draws), 8)}"
        unjudged_note = (
            f" Not judged: {format_name_list(comparison.unchecked)}."
            if comparison.unchecked
            else ""
        )
        return (
            f"MCMC agrees with {posterior} to within {format_error_bound(outcome)} in "
            f"{judge_trace}.{unjudged_note}"
        )
    if comparison.verdict == "disagree":
        return f"MCMC does not match {posterior}."
    return f"The evidence is too weak to say whether MCMC matches {posterior}."


def format_error_bound(outcome: Outcome) -> str:
    """Return the bound on the CDF error, rounded up so that it is still one.

    Args:
        outcome: What is reported.
    """
    if not (value := outcome.comparison and outcome.comparison.cdf_error_bound):
        return ""
    unit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return f"{math.ceil(value / unit) * unit:.2g}"


def format_verdict_parts(outcome: Outcome) -> dict[str, str]:
    """Return the answers on the model and on the draws, by question.

    Args:
        outcome: What is reported.
    """
    if not (comparison := outcome.comparison) or not outcome.trace:
        return {}
    model = "Not checked: there is no independent density to compare it with."
    if comparison.model:
        model = f"{'Yes' if comparison.model.passed else 'No'}: {comparison.model.finding}."
    sizes = outcome.trace["posterior"].sizes
    origin = f"from {outcome.sampler}" if outcome.sampler else "from the given trace"
    if outcome.runs > 1:
        origin += f", the last of {outcome.runs} runs"
    answer = {"agree": "Yes", "disagree": "No", "inconclusive": "Unknown"}[comparison.draws_verdict]
    draws = f"{sizes['chain']} x {sizes['draw']:,} draws {origin}, seed {outcome.seed}"
    return {"Is the model right?": model, "Are the draws right?": f"{answer}: {draws}."}


def list_facts(outcome: Outcome) -> dict[str, str]:
    """Return the story's facts and the posterior's error, by label.

    Args:
        outcome: What is reported.
    """
    lines, exact = dict(outcome.story.facts), outcome.exact
    if exact.method is None:
        return lines
    if not exact.is_exact:
        if exact.log_evidence is not None:
            lines["Log evidence"] = (
                f"{exact.log_evidence:.3f}, give or take {exact.evidence_error:.1g}"
            )
        error = f"good to {exact.cdf_error:.2g} in each CDF"
        error += "" if exact.pareto_k is None else f", with a Pareto k of {exact.pareto_k:.2f}"
        return lines | {"Reference": f"{METHODS[exact.method]}; {error}"}
    if exact.log_evidence is not None:
        lines["Log evidence"] = f"{exact.log_evidence:.6f}"
    if exact.cdf_error:
        lines["Numerical error"] = (
            f"about {max(exact.moment_error, 1e-12):.0e} sd in the exact means and "
            f"{exact.cdf_error:.0e} in the exact CDFs, at most, by {METHODS[exact.method]}"
        )
    return lines


def list_notes(outcome: Outcome) -> list[str]:
    """Return the notes on the data and on the draws.

    Args:
        outcome: What is reported.
    """
    return [*outcome.story.notes, *(outcome.comparison.notes if outcome.comparison else ())]


def build_comparison_table(outcome: Outcome) -> DisplayTable:
    """Return the posterior's estimates beside those of the draws.

    Args:
        outcome: What is reported.
    """
    sampled = outcome.comparison.estimates if outcome.comparison else {}
    stated = outcome.expected_posterior.marginals if outcome.expected_posterior else {}
    prob, rows = outcome.prob, []
    for name in outcome.leading[:MAX_PARAMETERS]:
        exact = summarise_exact(outcome.exact.marginal(name), prob)
        spread = exact.sd if exact.sd > 0 else exact.upper - exact.lower
        sources = {"reference": summarise_exact(stated[name], prob)} if name in stated else {}
        for k, (source, e) in enumerate((sources | {outcome.kind: exact}).items()):
            rows.append(["" if k else name, source, *_format_statistics(e, spread)])
        if mcmc := sampled.get(name):
            errors = (
                format_number(mcmc.mcse_mean, digits=2),
                f"{mcmc.ess_bulk:,.0f}",
                f"{mcmc.r_hat:.3f}",
            )
            rows.append(["", "MCMC", *_format_statistics(mcmc, spread), *errors])
    header = ["", "", "mean", "sd", format_percent((1 - prob) / 2), format_percent((1 + prob) / 2)]
    header += ["MCSE", "ESS", "R-hat"] if sampled else []
    source = " of the sampled model" if outcome.headline.model else ""
    caption = f"Posterior{source}, with {format_percent(prob)} equal-tailed intervals"
    if (hidden := len(outcome.leading) - MAX_PARAMETERS) > 0:
        order = "the shared and the worst come first; " if sampled else ""
        caption += f" ({order}the JSON has {hidden:,} more parameters)"
    return DisplayTable(caption, header, [row + [""] * (len(header) - len(row)) for row in rows])


def _format_statistics(e: Estimate, spread: float) -> list[str]:
    return [
        format_number(e.mean, spread),
        format_number(e.sd),
        format_number(e.lower, spread),
        format_number(e.upper, spread),
    ]


def build_diagnostics_table(outcome: Outcome) -> DisplayTable | None:
    """Return ArviZ's diagnostics; None if the draws were not judged.

    Args:
        outcome: What is reported.
    """
    if not (outcome.trace and outcome.comparison and outcome.comparison.cdf_error_bound):
        return None
    from arviz_stats import summary

    from exactbayes.report.arviz_figures import convert_to_variables

    draws = {
        n: outcome.draws[n]
        for n in [n for n in outcome.leading if n in outcome.draws][:MAX_PARAMETERS]
    }
    with np.errstate(invalid="ignore"):  # a parameter that is certain has no R-hat
        table = summary(
            convert_to_variables(outcome.trace, draws), kind="diagnostics", round_to="none"
        )
    header = ["", "ESS bulk", "ESS tail", "R-hat", "MCSE mean", "MCSE sd"]
    rows = [
        [
            name,
            f"{row.ess_bulk:,.0f}",
            f"{row.ess_tail:,.0f}",
            f"{row.r_hat:.3f}",
            *(format_number(x, digits=2) for x in (row.mcse_mean, row.mcse_sd)),
        ]
        for name, row in zip(draws, table.itertuples(), strict=True)
    ]
    return DisplayTable(
        "ArviZ's summary: look for R-hat under 1.01, and both ESS over 400.", header, rows
    )


def build_ranking_table(outcome: Outcome, length: int, brief: bool) -> DisplayTable | None:
    """Return the top of the problem's table; None if it has none.

    Args:
        outcome: What is reported.
        length: The number of rows.
        brief: Whether to show only the main columns.
    """
    if (table := outcome.table) is None or outcome.ranking is None:
        return None
    top = (table[list(outcome.ranking.brief)] if brief else table).head(length)
    rows = [
        [cell if isinstance(cell, str) else format_number(cell, digits=3) for cell in row]
        for row in top.itertuples(index=False)
    ]
    shown = f" (first {length} of {len(table):,})" if len(table) > length else ""
    return DisplayTable(outcome.ranking.caption + shown, list(top.columns), rows)


def build_overview_table(outcomes: list[Outcome]) -> DisplayTable:
    """Return a row for each problem.

    Args:
        outcomes: Of each problem.
    """
    rows = []
    for outcome in outcomes:
        name, exact = next(iter(outcome.exact.marginals.items()))
        mcmc = outcome.comparison.estimates[name].mean if outcome.comparison else math.nan
        means = [format_number(mean, exact.sd) for mean in (exact.mean, mcmc)]
        rows.append(
            [
                outcome.name,
                name,
                *means,
                outcome.verdict or "",
                format_error_bound(outcome),
                str(outcome.seed),
            ]
        )
    header = ["problem", "parameter", "exact mean", "MCMC mean", "verdict", "within", "seed"]
    return DisplayTable("Every problem's worked example", header, rows)
