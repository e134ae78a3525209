"""Write a report's files."""

import json
import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from exactbayes.common.cores import get_core_count
from exactbayes.common.progress import show_progress
from exactbayes.report.files import (
    REFERENCE_SIGNATURE,
    SIGNATURE,
    is_reference_file,
    is_signed,
    stage_files,
)
from exactbayes.report.fonts import add_fallback_fonts
from exactbayes.report.outcome import Outcome
from exactbayes.report.page import render_index, render_report
from exactbayes.report.record import build_json_record, serialise_record
from exactbayes.report.story import Plot

DPI = 130


@dataclass(frozen=True)
class Report:
    """An outcome with its figures and its full trace."""

    outcome: Outcome
    sections: Mapping[str, Mapping[str, Plot]]
    """The plots, by the part of the page that they belong to."""
    full_trace: xr.DataTree | None

    @property
    def plots(self) -> dict[str, Plot]:
        """The figures of all sections, by name."""
        return {name: plot for part in self.sections.values() for name, plot in part.items()}


def save_report(report: Report, output_directory: Path, command: str | None) -> Path:
    """Return the path of the page, after writing all files or none.

    Args:
        report: What to write.
        output_directory: It is created if it does not exist.
        command: The command line that reproduces the run, for the page.
    """
    earlier = _list_figure_files(output_directory)
    with stage_files(output_directory) as stage, show_progress("writing the report"):
        _write_report(report, _render_plots(report.plots), stage, command)
    _remove_stale_files(report, output_directory, earlier)
    return output_directory / "report.html"


def save_gallery(reports: Iterable[Report], output_directory: Path, command: str | None) -> Path:
    """Return the path of the index, after writing all files or none.

    Args:
        reports: One for each problem.
        output_directory: It is created if it does not exist.
        command: The command line that reproduces the run, for the page.
    """
    from loky import ProcessPoolExecutor

    # Matplotlib holds the GIL, so other processes draw while this one builds the next report.
    with stage_files(output_directory) as stage, ProcessPoolExecutor(get_core_count()) as pool:
        jobs = [(report, pool.submit(_render_plots, report.plots)) for report in reports]
        reports = [report for report, _ in jobs]
        earlier = [_list_figure_files(output_directory / x.outcome.name) for x in reports]
        for report, images in jobs:
            _write_report(report, images.result(), stage / report.outcome.name, command)
        figures = [next(iter(report.sections["problem"]), "density") for report in reports]
        page = render_index([report.outcome for report in reports], figures)
        (stage / "index.html").write_text(page, "utf-8")
    for report, names in zip(reports, earlier, strict=True):
        _remove_stale_files(report, output_directory / report.outcome.name, names)
    return output_directory / "index.html"


def save_figures(plots: Mapping[str, Plot], output_directory: Path) -> None:
    """Write figures as PNG, all or none.

    Args:
        plots: By name.
        output_directory: It is created if it does not exist.
    """
    with stage_files(output_directory) as stage:
        _write_images(_render_plots(plots), stage)


def render_png(plot: Plot) -> bytes:
    """Return the bytes of a figure.

    Args:
        plot: Not yet drawn.
    """
    image = BytesIO()
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        add_fallback_fonts(plot.draw()).savefig(image, dpi=DPI, metadata={"Software": SIGNATURE})
    return image.getvalue()


def _render_plots(plots: Mapping[str, Plot]) -> dict[str, bytes]:
    return {name: render_png(plot) for name, plot in plots.items()}


def _write_images(images: Mapping[str, bytes], output_directory: Path) -> None:
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, image in images.items():
        (output_directory / f"{name}.png").write_bytes(image)


def _write_report(
    report: Report, images: Mapping[str, bytes], output_directory: Path, command: str | None
) -> None:
    outcome, trace = report.outcome, report.full_trace
    with show_progress(f"{outcome.name}: writing the report"):
        _write_images(images, output_directory / "figures")
        note = trace.attrs["note"] if trace else None
        page = render_report(outcome, report.sections, images, note, command)
        (output_directory / "report.html").write_text(page, "utf-8")
        (output_directory / "result.json").write_text(
            serialise_record(build_json_record(outcome)) + "\n", "utf-8"
        )
        if trace:
            _prepare_for_netcdf(trace).to_netcdf(output_directory / "trace.nc", engine="h5netcdf")


def save_reference(draws: xr.DataTree, path: Path) -> None:
    """Write reference draws, whole or not at all.

    Args:
        draws: From `ExactPosterior.to_datatree`.
        path: The netCDF file.
    """
    draws = draws.copy()
    draws.attrs = {"origin": REFERENCE_SIGNATURE, **draws.attrs}
    with stage_files(path.parent, is_reference_file) as stage:
        _prepare_for_netcdf(draws).to_netcdf(stage / path.name, engine="h5netcdf")


def _list_figure_files(output_directory: Path) -> list[str]:
    """The names of the figures of the report that is there now."""
    page = output_directory / "report.html"
    return (
        re.findall(r'<figure id="(\w+)"', page.read_text("utf-8", "ignore"))
        if page.is_file()
        else []
    )


def _remove_stale_files(report: Report, output_directory: Path, earlier: list[str]) -> None:
    """An earlier report's files that this one did not replace. Copies under other names stay."""
    stale = [
        output_directory / f"figures/{name}.png" for name in earlier if name not in report.plots
    ]
    for path in stale if report.full_trace else [*stale, output_directory / "trace.nc"]:
        if path.is_file() and is_signed(path):
            path.unlink()


def _prepare_for_netcdf(trace: xr.DataTree) -> xr.DataTree:
    """Other samplers leave attributes that netCDF cannot hold."""

    def convert_attribute(value: object) -> object:
        names = isinstance(value, list | tuple) and value and all(isinstance(x, str) for x in value)
        if names or (
            isinstance(value, str | int | float | np.number) and not isinstance(value, bool)
        ):
            return value
        if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "if":
            return value
        return json.dumps(value, default=str)

    groups = {path: group.copy() for path, group in trace.to_dict().items()}
    for group in groups.values():
        holders: list[Any] = [group, *group.variables.values()]
        for holder in holders:
            holder.attrs = {
                str(k): convert_attribute(x) for k, x in holder.attrs.items() if x is not None
            }
    groups["/"].attrs = {"origin": SIGNATURE, **groups["/"].attrs}
    return xr.DataTree.from_dict(groups)
