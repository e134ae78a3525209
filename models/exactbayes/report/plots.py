"""Which figures an outcome has, and what to look for in each."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import xarray as xr

from exactbayes.common.arrays import Columns
from exactbayes.inputs.sample_stats import count_divergences
from exactbayes.integration.grid.quadrature import GridPosterior
from exactbayes.report.comparison_figures import MAX_PANELS, plot_densities, plot_ecdf, plot_joint
from exactbayes.report.outcome import Outcome
from exactbayes.report.story import Plot


def collect_plots(
    outcome: Outcome, problem_plots: Mapping[str, Plot], full_trace: xr.DataTree | None
) -> dict[str, dict[str, Plot]]:
    """Return the figures of each section, not yet drawn.

    Args:
        outcome: What is reported.
        problem_plots: The problem's own.
        full_trace: With its predictive groups, if there is a trace.
    """
    exact = outcome.exact
    if not exact.marginals:
        return {}
    names = [name for name in outcome.leading if name in outcome.draws][:MAX_PANELS]
    if outcome.comparison and outcome.verdict != "agree" and (bounds := outcome.comparison.bounds):
        worst = max(bounds, key=bounds.__getitem__)
        names = names if worst in names else [worst, *names[: MAX_PANELS - 1]]
    draws = {n: outcome.draws[n] for n in names if np.isfinite(outcome.draws[n]).all()}
    # Draws that are too few, stuck or broken have no bound, and ArviZ cannot plot them.
    usable = outcome.comparison and outcome.comparison.cdf_error_bound
    return {
        "comparison": _list_comparison_plots(outcome, draws, bool(usable)),
        "problem": dict(problem_plots),
        "diagnostics": _list_diagnostic_plots(outcome, draws, bool(usable)) if draws else {},
        "fit": _list_fit_plots(full_trace) if usable else {},
    }


def _list_comparison_plots(outcome: Outcome, draws: Columns, usable: bool) -> dict[str, Plot]:
    exact = outcome.exact
    caption = (
        f"The draws should fill the {outcome.kind} density." if draws else "The exact posterior."
    )
    plots = {"density": Plot(caption, partial(plot_densities, outcome, draws))}
    if usable:
        caption = (
            "The CDF of the draws minus the exact one. With right draws it rarely leaves the band."
        )
        plots["ecdf"] = Plot(caption, partial(plot_ecdf, outcome, draws))
    if (
        isinstance(exact, GridPosterior)
        and len(exact.free) == 2
        and set(exact.free) <= set(draws)
        and not outcome.expected_posterior
    ):
        caption = (
            "Some of the draws over the exact highest-density regions, which they should fill."
        )
        plots["joint"] = Plot(caption, partial(plot_joint, exact, draws))
    return plots


def _list_diagnostic_plots(outcome: Outcome, draws: Columns, usable: bool) -> dict[str, Plot]:
    from exactbayes.report import arviz_figures as figures

    assert outcome.trace
    trace = figures.convert_to_variables(outcome.trace, draws)
    stats = trace.children.get("sample_stats", ())
    candidates = [
        (
            "trace",
            figures.plot_trace,
            True,
            "Each colour is a chain: look for even, "
            "overlapping bands with no drift or flat stretch.",
        ),
        (
            "rank",
            figures.plot_rank,
            usable and trace["posterior"].sizes["chain"] > 1,
            "Each line is a thinned chain's ranks among all draws: "
            "it stays near zero if the chains agree.",
        ),
        (
            "ess",
            figures.plot_ess,
            usable,
            "The effective sample size should grow in a straight line with the draws.",
        ),
        (
            "energy",
            figures.plot_energy,
            usable and "energy" in stats,
            "The two curves should be alike in width, and BFMI above 0.3; "
            "if not, NUTS is slow to reach the tails.",
        ),
        (
            "divergences",
            figures.plot_divergences,
            usable and len(draws) > 1 and count_divergences(trace),
            "Black points diverged: where they cluster, NUTS could not follow the posterior.",
        ),
    ]
    return {
        name: Plot(caption, partial(plot, trace))
        for name, plot, applies, caption in candidates
        if applies
    }


def _list_fit_plots(trace: xr.DataTree | None) -> dict[str, Plot]:
    from exactbayes.report.arviz_figures import plot_predictive

    groups = trace.children if trace else {}
    observed = set(groups.get("observed_data", ()))
    if not trace or not (
        names := [n for n in groups.get("posterior_predictive", ()) if n in observed]
    ):
        return {}
    caption = "The observed data should look like data that the fitted model predicts."
    return {"predictive": Plot(caption, partial(plot_predictive, trace, str(names[0])))}
