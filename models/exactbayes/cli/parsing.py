"""Values as they are typed on the command line."""

import re
from pathlib import Path

from exactbayes.common.errors import InputError


def parse_numbers(typed: str, option: str) -> list[float] | list[str]:
    """Return the items of a list, as numbers if they all are.

    Args:
        typed: The text on the command line.
        option: Its flag, for messages.

    Raises:
        InputError: The separators are ambiguous.
    """
    items = re.split(r"\s*[,;]\s*|\s+", typed.strip(" ,;[]"))
    if re.search(r"(?<![\d.])\d{1,3},0\d\d(?![\d.])", typed):
        raise InputError(f"in {option} a comma separates numbers: write 1000, not 1,000")
    if all(re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", item) for item in items):
        return list(map(float, items))
    return items  # for the table reader, which names the item at fault


def parse_pair(typed: str, option: str) -> tuple[float, float]:
    """Return two numbers.

    Args:
        typed: The text on the command line.
        option: Its flag, for messages.

    Raises:
        InputError: The text is not two numbers with a comma between.
    """
    try:
        first, second = map(float, typed.split(","))
    except ValueError:
        raise InputError(
            f"{option} takes two numbers with a comma between, not {typed!r}"
        ) from None
    return first, second


def parse_renamings(typed: list[str], option: str) -> dict[str, str]:
    """Return the model's name for each of the trace's.

    Args:
        typed: The text on the command line.
        option: Its flag, for messages.

    Raises:
        InputError: An item is not THEIRS=OURS.
    """
    pairs = [item.partition("=")[::2] for item in typed]
    if not all(source and target for source, target in pairs):
        raise InputError(f"{option} takes THEIRS=OURS, such as lambda=rate")
    return dict(pairs)


def parse_sampler(typed: str, option: str) -> object:
    """Return a sampler's name, or the function in a Python file.

    Args:
        typed: The text on the command line.
        option: Its flag, for messages.
    """
    if not typed.endswith(".py"):
        return typed
    from exactbayes.checking.model_files import load_sampler

    return load_sampler(typed)


def flag_each_trace(words: list[str]) -> list[str]:
    """Return the arguments with `--trace` before each of its files.

    A shell turns `--trace out-*.csv` into several words, which must not pass for data.

    Args:
        words: The command's arguments.
    """
    flagged: list[str] = []
    for word in words:
        if flagged[-2:-1] == ["--trace"] and _have_same_header(Path(flagged[-1]), Path(word)):
            flagged.append("--trace")
        flagged.append(word)
    return flagged


def _have_same_header(*paths: Path) -> bool:
    def read_header(path: Path) -> bytes:
        with path.open("rb") as file:
            return file.readline(200)

    return all(path.is_file() for path in paths) and len(set(map(read_header, paths))) == 1
