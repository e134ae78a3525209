"""Bayes factors of the models in several files."""

from dataclasses import dataclass
from pathlib import Path
from typing import override

from exactbayes.batch.result_table import ResultTable
from exactbayes.checking.bayes_factor import compare_models
from exactbayes.checking.model_files import find_model, run_file
from exactbayes.common.errors import InputError
from exactbayes.common.formatting import format_option
from exactbayes.common.options import DEFAULT_MAX_ERROR, Files, Numbers
from exactbayes.report.content import DisplayTable


def compare_files(
    files: Files = (),
    *,
    prior: Numbers = None,
    seed: int | None = None,
    max_error: float = DEFAULT_MAX_ERROR,
    timeout: float | None = None,
) -> "EvidenceTable":
    """Rank models of the same data by Bayes factors. Files are run as Python.

    Args:
        files: Two or more Python files that each define a pm.Model.
        prior: The prior probabilities of the files, in their order; equal by default.
        seed: Of the randomised points; by default a fixed one.
        max_error: The largest stated CDF error of each reference, 0.03 by default.
        timeout: The seconds that each model may take; 100 by default.

    Returns:
        A row for each file, the most probable first.

    Raises:
        InputError: There are too few files, or their evidences do not compare.
    """
    if len(set(files)) < max(2, len(files)):
        raise InputError("name two or more different Python files that each define a pm.Model")
    if prior is not None and len(prior) != len(files):
        raise InputError(
            f"{format_option('prior')} has {len(prior)} numbers for {len(files)} files"
        )
    models = {file: find_model(run_file(Path(file)), Path(file)) for file in files}
    priors = None if prior is None else dict(zip(files, prior, strict=True))
    table = compare_models(models, priors, seed, max_error, timeout)
    reasons = table["within_error"].map({True: "its rank is within the error", False: ""})
    return EvidenceTable("Which model predicted the data best?", table.assign(reason=reasons))


@dataclass(frozen=True, repr=False)
class EvidenceTable(ResultTable):
    """The table of `compare_models`, for the terminal, JSON and a page."""

    @property
    @override
    def verdict(self) -> None:
        return None

    @override
    def _build_display_table(self) -> DisplayTable:
        formats = {
            "log_evidence": "{:,.3f}",
            "log_evidence_error": "{:.1g}",
            "log_bayes_factor": "{:,.3f}",
            "probability": "{:.3g}",
        }
        rows = [
            [str(name), *(text.format(row[column]) for column, text in formats.items())]
            for name, row in self.table.iterrows()
        ]
        header = ["model", "log evidence", "error", "log Bayes factor", "probability"]
        return DisplayTable(self.title, header, rows)
