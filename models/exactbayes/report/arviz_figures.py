"""ArviZ's diagnostics and predictive checks, in the report's size and colours."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from exactbayes.common.arrays import Columns
from exactbayes.common.formatting import format_percent
from exactbayes.common.labels import escape_slashes
from exactbayes.report.style import (
    CHAINS,
    DATA,
    MCMC,
    WIDTH,
    add_legend,
    create_figure,
    escape_label,
)

PREDICTIVE_GROUPS = "observed_data", "posterior_predictive"
MAX_SEPARATE_PANELS = 20
MAX_BARS = 180
RANKED_DRAWS = 250


def convert_to_variables(trace: xr.DataTree, draws: Columns) -> xr.DataTree:
    """Return each of `draws` as a variable of its own, with a name fit for a figure.

    Args:
        trace: With a `posterior` group.
        draws: By parameter, each of shape (chains, draws).
    """
    names = [escape_slashes(escape_label(name, 24)) for name in draws]
    names = [name + " " * names[:k].count(name) for k, name in enumerate(names)]
    variables = {
        name: (("chain", "draw"), x) for name, x in zip(names, draws.values(), strict=True)
    }
    groups = {
        "posterior": xr.Dataset(
            variables, {dim: trace["posterior"][dim].values for dim in ("chain", "draw")}
        )
    }
    if "sample_stats" in trace.children:
        groups["sample_stats"] = trace["sample_stats"].to_dataset()
    return xr.DataTree.from_dict(groups)


def plot_trace(trace: xr.DataTree) -> Figure:
    """Return ArviZ's trace plot.

    Args:
        trace: With a `posterior` group.
    """
    figure = _draw_arviz_plot(
        az.plot_trace,
        trace,
        1.0 + 1.3 * len(trace["posterior"]),
        col_wrap=1,
        visuals={"trace": {"linewidth": 0.4, "alpha": 0.7}, "title": False},
    )
    return _label_axes(figure, trace, "draw", "{}")


def plot_rank(trace: xr.DataTree) -> Figure:
    """Return ArviZ's rank plot.

    Args:
        trace: With a `posterior` group.
    """
    # ArviZ's test of the ranks takes seconds on long chains, and the verdict has its own.
    thinned = trace.isel(
        draw=slice(None, None, math.ceil(trace["posterior"].sizes["draw"] / RANKED_DRAWS))
    )
    visuals = {"title": False, "remove_axis": False}
    figure = _draw_arviz_plot(
        az.plot_rank, thinned, _compute_figure_height(trace), col_wrap=2, visuals=visuals
    )
    for ax in figure.axes:
        for test_result in [*ax.texts, *ax.collections]:
            test_result.remove()
    return _label_axes(figure, trace, "rank of {}", "ECDF difference")


def plot_ess(trace: xr.DataTree) -> Figure:
    """Return a plot of the ESS as the draws accumulate.

    Args:
        trace: With a `posterior` group.
    """
    hidden = dict.fromkeys(["title", "mean", "sd", "mean_text", "sd_text"], False)
    figure = _draw_arviz_plot(
        az.plot_ess_evolution,
        trace,
        _compute_figure_height(trace),
        col_wrap=2,
        n_points=6,
        visuals=hidden,
    )
    keys = [
        Line2D([], [], color=colour, marker="o", label=name)
        for colour, name in zip(CHAINS, ("bulk", "tail"), strict=False)
    ]
    return add_legend(_label_axes(figure, trace, "draws", "ESS of {}"), keys)


def plot_energy(trace: xr.DataTree) -> Figure:
    """Return ArviZ's energy plot.

    Args:
        trace: With a `posterior` group.
    """
    figure = _draw_arviz_plot(az.plot_energy, trace, 3.2)
    figure.axes[0].set(title="", xlabel="BFMI", ylabel="chain")
    figure.axes[0].locator_params("y", integer=True)
    figure.axes[-1].set(xlabel="energy, centred", ylabel="density")
    return figure


def plot_divergences(trace: xr.DataTree) -> Figure:
    """Return a scatter plot that marks the divergences.

    Args:
        trace: With a `posterior` group.
    """
    first, second, *_ = trace["posterior"]
    visuals = {
        "scatter": {"alpha": 0.3, "size": 4, "width": 0},
        "divergence": {"color": DATA, "size": 14},
    }
    diverging = trace["sample_stats"].to_dataset()["diverging"]
    shown = diverging.any("chain").values | (np.arange(diverging.sizes["draw"]) < 1_000)
    return _draw_arviz_plot(
        az.plot_pair_focus,
        trace.isel(draw=shown),
        4.0,
        focus_var=second,
        var_names=[first],
        visuals=visuals,
    )


def plot_predictive(trace: xr.DataTree, name: str) -> Figure:
    """Return each observation beside its prediction; of many, a rootogram or ECDFs.

    Args:
        trace: With its predictive groups.
        name: Of the observed variable.
    """
    observed, replicas = (trace[group].to_dataset()[name] for group in PREDICTIVE_GROUPS)
    if not observed.ndim:
        observed, replicas = observed.expand_dims("one"), replicas.expand_dims("one", -1)
    replicas = replicas.isel(draw=slice(None, None, math.ceil(replicas.sizes["draw"] / 100)))
    if observed.size <= MAX_SEPARATE_PANELS and observed.shape == replicas.shape[2:]:
        return _plot_each(observed, replicas)
    lower = min(float(observed.min()), float(replicas.quantile(0.05)))
    upper = max(float(observed.max()), float(replicas.quantile(0.95)))
    max_count = 1.5 * max(float(observed.max()), float(replicas.median())) + 4
    counts = replicas.dtype.kind in "iu" and lower >= 0 and max_count <= MAX_BARS
    margin = 0.7 if counts else 0.1 * (upper - lower) or 1.0
    if counts:
        lower, upper = 0, int(min(float(replicas.quantile(0.995).clip(upper)), max_count))
        replicas = replicas.clip(0, upper + 1)
        plot, options, ylabel = az.plot_ppc_rootogram, {}, "frequency (square-root scale)"
    else:
        replicas = replicas.astype(float).clip(lower - 2 * margin, upper + 2 * margin)
        plot = az.plot_ppc_dist
        options = {"kind": "ecdf", "num_samples": min(40, replicas.sizes["draw"])}
        ylabel = "ECDF"
    datasets = (x.astype(replicas.dtype).to_dataset(name="y") for x in (observed, replicas))
    data = xr.DataTree.from_dict(dict(zip(PREDICTIVE_GROUPS, datasets, strict=True)))
    visuals = {"title": False} if counts else {"title": False, "remove_axis": False}
    figure = _draw_arviz_plot(plot, data, 3.4, visuals=visuals, **options)
    figure.axes[0].set(
        xlabel=escape_label(name), ylabel=ylabel, xlim=(lower - margin, upper + margin)
    )
    figure.axes[0].locator_params("x", integer=counts, nbins=6)
    keys = {"observed": DATA, "predicted by the model": MCMC}
    return add_legend(
        figure, [Line2D([], [], color=colour, label=key) for key, colour in keys.items()]
    )


def _plot_each(observed: xr.DataArray, replicas: xr.DataArray) -> Figure:
    """Pooling would mix the arms of a trial, and a few values make no histogram."""
    figure, (ax,) = create_figure(height=1.5 + 0.24 * observed.size)
    rows, values = np.arange(observed.size), replicas.values.reshape(-1, observed.size)
    for prob, width in (0.95, 2), (0.5, 6):
        ends = np.quantile(values, [(1 - prob) / 2, (1 + prob) / 2], axis=0)
        ax.hlines(
            rows, *ends, color=MCMC, linewidth=width, label=f"predicted, {format_percent(prob)}"
        )
    ax.plot(observed.values.ravel(), rows, "o", color=DATA, label="observed")
    names = observed[observed.dims[0]].values if observed.ndim == 1 else rows
    ax.set_yticks(rows, [escape_label(str(name), 20) for name in names])
    ax.set(
        xlabel=escape_label(str(observed.name)), ylabel="observation", ylim=(len(rows) - 0.4, -0.6)
    )
    return add_legend(figure)


def _draw_arviz_plot(
    plot: Callable[..., Any], trace: xr.DataTree, height: float, **options: Any
) -> Figure:
    style: Any = {
        "axes.prop_cycle": f"cycler(color={CHAINS})",
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    size = {"figsize": (WIDTH, height), "layout": "constrained"}
    with plt.rc_context(style), warnings.catch_warnings(action="ignore"):
        figure: Figure = (
            plot(trace, backend="matplotlib", figure_kwargs=size, **options).viz["figure"].item()
        )
    plt.close(figure)
    return figure


def _compute_figure_height(trace: xr.DataTree) -> float:
    return 3.0 if len(trace["posterior"]) < 3 else 4.8


def _label_axes(figure: Figure, trace: xr.DataTree, xlabel: str, ylabel: str) -> Figure:
    for ax, name in zip(figure.axes, trace["posterior"], strict=False):
        ax.set(xlabel=xlabel.format(name), ylabel=ylabel.format(name))
        ax.locator_params("x", nbins=4)
    return figure
