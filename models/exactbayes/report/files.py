"""Write files whole or not at all, and never over someone else's."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from exactbayes.common.errors import InputError

SIGNATURE = "written by exactbayes"
REFERENCE_SIGNATURE = "reference draws of exactbayes"


def validate_output_directory(output_directory: Path) -> None:
    """Fail before any work is done, if its result could not be written.

    Args:
        output_directory: It is created if it does not exist.

    Raises:
        InputError: The path is a file, or is not writable.
    """
    existing = next(
        path
        for path in (output_directory, *output_directory.absolute().parents)
        if os.path.lexists(path)
    )
    if not existing.is_dir():
        raise InputError(f"cannot write to {output_directory}: {existing} is not a directory")
    if not os.access(existing, os.W_OK):
        raise InputError(f"cannot write to {output_directory}: permission denied")


def require_replaceable(path: Path, is_ours: Callable[[Path], bool]) -> None:
    """Protect a file that exactbayes did not write.

    Args:
        path: Of the file.
        is_ours: Tests whether an existing file may be replaced.

    Raises:
        InputError: Such a file is at the path.
    """
    validate_output_directory(path.parent)
    if os.path.lexists(path) and not (path.is_file() and is_ours(path)):
        raise InputError(f"{path} exists and was not {SIGNATURE}; move it, or choose another name")


@contextmanager
def stage_files(
    output_directory: Path, is_ours: Callable[[Path], bool] | None = None
) -> Iterator[Path]:
    """Yield an empty directory; afterwards, move its files to `output_directory`.

    Args:
        output_directory: It is created if it does not exist.
        is_ours: Tests whether an existing file may be replaced.

    Raises:
        InputError: The files cannot be written, or would replace another's.
    """
    validate_output_directory(output_directory)
    nearest = next(
        path for path in (output_directory, *output_directory.absolute().parents) if path.is_dir()
    )
    try:
        with TemporaryDirectory(prefix=".exactbayes-", dir=nearest) as name:
            yield (stage := Path(name))
            files = [
                path for path in sorted(stage.rglob("*"), key=_order_json_last) if path.is_file()
            ]
            moves = {path: output_directory / path.relative_to(stage) for path in files}
            for target in moves.values():
                require_replaceable(target, is_ours or is_signed)
            for path, target in moves.items():
                target.parent.mkdir(parents=True, exist_ok=True)
                path.replace(target)
    except OSError as error:
        raise InputError(f"cannot write to {output_directory}: {error.strerror}") from None


def is_signed(path: Path, signature: str = SIGNATURE) -> bool:
    """Return whether a file's first bytes hold a signature.

    Args:
        path: Of the file.
        signature: Text that our files carry.
    """
    with path.open("rb") as file:
        return signature.encode() in file.read(16_384)


def is_reference_file(path: Path) -> bool:
    """Return whether a file holds reference draws, and so may be replaced. A trace may not.

    Args:
        path: An existing file.
    """
    return is_signed(path, REFERENCE_SIGNATURE)


def _order_json_last(path: Path) -> bool:
    return path.suffix == ".json"
