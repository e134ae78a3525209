"""Take a model, and any draws of it, from a Python file."""

import os
import re
import runpy
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, cast

import pymc as pm
import xarray as xr

from exactbayes.checking.bambi_models import is_bambi_model
from exactbayes.checking.check import ModelCase, check
from exactbayes.checking.expected import ExpectedPosterior
from exactbayes.common.errors import InputError
from exactbayes.common.formatting import format_option
from exactbayes.common.options import CheckOptions, SamplerChoice
from exactbayes.result import Result


def check_file(
    path: Path, reference: ExpectedPosterior | None, options: CheckOptions
) -> Result[ModelCase]:
    """Return the result of `check` on the file's model.

    Args:
        path: A Python file.
        reference: Overrides the file's own.
        options: Those of `check`.

    Raises:
        InputError: The file samples but keeps no trace.
    """
    names = run_file(path)
    model, notes = find_model(names, path), []

    if not {"trace", "sampler", "draws", "chains"} & set(options):
        if name := _find_trace(names, path):
            options = options | {"trace": names[name]}
            notes.append(f"The draws are the script's own, `{name}`.")
        elif _has_sampling_call(path):
            raise InputError(
                f"{path.name} samples, but keeps no trace in a global variable: assign the draws "
                f"to one, or give {format_option('sampler', 'auto')} to judge fresh draws"
            )
    result = check(model, reference=reference or names.get("reference"), **options)  # type: ignore[misc]
    return result.add_notes(*notes)


def load_sampler(given: str) -> SamplerChoice:
    """Return the `sampler` of a Python file; any other text names one of ours.

    Args:
        given: A path or a name.

    Raises:
        InputError: The file defines no such function.
    """
    if not given.endswith(".py"):
        return given
    if not callable(sampler := run_file(Path(given)).get("sampler")):
        raise InputError(f"{given} defines no function `sampler(target, draws, chains, seed)`")
    return cast(SamplerChoice, sampler)


def run_file(path: Path) -> dict[str, Any]:
    """Return a file's global names. One that samples is run as a script.

    Args:
        path: A Python file.

    Raises:
        InputError: The file is missing, or raises an exception.
    """
    if not path.is_file():
        raise InputError(f"{path} is not a file")
    os.environ.setdefault("MPLBACKEND", "agg")  # plt.show() must not wait for a window to close
    argv, search, sys.argv = sys.argv, sys.path[:], [str(path)]
    sys.path.insert(0, str(path.resolve().parent))
    try:
        # Standard output is kept for the result, which may be JSON.
        with redirect_stdout(sys.stderr):
            return runpy.run_path(
                str(path), run_name="__main__" if _has_sampling_call(path) else None
            )
    except (Exception, SystemExit) as error:
        raise InputError(f"{path.name} failed with {type(error).__name__}: {error}") from error
    finally:
        sys.argv, sys.path[:] = argv, search


def _has_sampling_call(path: Path) -> bool:
    call = r"(?m)^[^#\n]*\b(pm|pymc|nutpie)\.sample(_smc)?\(|^[^#\n]*\bimport bambi\b[\s\S]*\.fit\("
    return bool(re.search(call, path.read_text("utf-8", "ignore")))


def find_model(names: dict[str, Any], path: Path) -> pm.Model:
    """Return the file's `model`, or else its only one.

    Args:
        names: Its global names.
        path: A Python file.

    Raises:
        InputError: It has none, or several.
    """
    models = {
        id(x): name for name, x in names.items() if isinstance(x, pm.Model) or is_bambi_model(x)
    }
    if id(names.get("model")) in models:
        return names["model"]
    models.pop(id(names.get("reference")), None)
    if len(models) != 1:
        among = f", but has {', '.join(models.values())}" if models else ""
        raise InputError(
            f"{path.name} defines no `model`{among}; it needs one pm.Model, or one of that name"
        )
    return names[models.popitem()[1]]


def _find_trace(names: dict[str, Any], path: Path) -> str | None:
    traces = {
        id(x): n
        for n, x in reversed(names.items())
        if isinstance(x, xr.DataTree) and "posterior" in x.children
    }
    default = [name for name in traces.values() if name in ("trace", "idata")]
    if len(found := default or list(traces.values())) > 1:
        raise InputError(
            f"{path.name} has the traces {', '.join(found)}: name the one to judge `trace`"
        )
    return found[0] if found else None
