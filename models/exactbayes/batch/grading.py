"""A row for each of a class's model files."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Unpack

import pandas as pd

from exactbayes.batch.result_table import ResultTable, describe_failure
from exactbayes.checking.check import ModelCase
from exactbayes.checking.expected import resolve_expected_posterior
from exactbayes.checking.model_files import check_file, find_model, run_file
from exactbayes.common.errors import InputError
from exactbayes.common.formatting import format_option
from exactbayes.common.options import CheckOptions, FilePath, Files
from exactbayes.result import Result

ANSWERS = {"agree": "yes", "disagree": "no", "inconclusive": "unknown"}


def check_files(
    files: Files = (), *, reference: FilePath | None = None, **options: Unpack[CheckOptions]
) -> Result[ModelCase] | ResultTable:
    """Check your own model, and its trace if the file makes one. Files are run as Python.

    Args:
        files: Python files that each define a pm.Model. With several, each gets a row.
        reference: The right model, as a Python file.
        **options: Those of `check`.

    Returns:
        One file's result, or a table with a row for each.

    Raises:
        InputError: No file is named, or an option belongs to one model only.
    """
    if not files:
        raise InputError("name a Python file that defines a pm.Model")
    expected = None
    if reference:
        names = run_file(Path(reference))
        expected = resolve_expected_posterior(
            names.get("reference") or find_model(names, Path(reference))
        )
    if len(files) == 1:
        return check_file(Path(files[0]), expected, options)
    for name in {"trace", "reference_out"} & set(options):
        raise InputError(
            f"{format_option(name)} belongs to one model, so it cannot go with several files"
        )
    return grade_model_files(files, lambda file: check_file(Path(file), expected, options))


def grade_model_files(
    files: Sequence[str], check: Callable[[str], Result[ModelCase]]
) -> ResultTable:
    """Return a row for each file, with an error in place of a verdict where it fails.

    Args:
        files: Their paths.
        check: Checks one.
    """
    rows = [_build_row(file, check) for file in files]
    return ResultTable(
        "Is the model right, and are the draws?", pd.DataFrame(rows).set_index("file")
    )


def _build_row(file: str, check: Callable[[str], Result[ModelCase]]) -> dict[str, object]:
    try:
        comparison = check(file).comparison
    except Exception as error:  # one broken file must not stop the others
        failure = describe_failure(error)
        return {
            "file": file,
            "verdict": "error",
            "model": "unknown",
            "draws": "unknown",
            "reason": failure,
        }
    assert comparison
    model = comparison.model
    return {
        "file": file,
        "verdict": comparison.verdict,
        "model": "not checked" if model is None else "yes" if model.passed else "no",
        "draws": ANSWERS[comparison.draws_verdict],
        "reason": " ".join(comparison.reasons[:2]),
    }
