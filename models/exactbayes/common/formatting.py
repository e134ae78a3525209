"""Numbers and users' text, made fit for sentences and tables."""

import math
from collections.abc import Sequence
from contextvars import ContextVar

from exactbayes.common.labels import Label

MAX_LISTED = 4
IS_COMMAND = ContextVar("is_command", default=False)
"""Whether messages are for the command line."""


def format_number(value: float, sd: float = math.nan, digits: int = 4) -> str:
    """Return a number as text.

    Args:
        value: The number.
        sd: Enough digits are shown to resolve a tenth of it.
        digits: The least number of significant ones.
    """
    if not math.isfinite(value):
        return "none"
    if value == 0:
        return "0"
    size = math.floor(math.log10(abs(value)))
    if 0 < sd < math.inf:
        digits = min(max(digits, size - math.floor(math.log10(sd)) + 2), 15)
    if not -5 < size < 13:
        return f"{value:.{digits}g}"
    decimals = 0 if value == round(value) else max(digits - 1 - size, 0)
    return f"{value:,.{decimals}f}" if size > 3 else f"{value:.{decimals}f}"


def format_count(count: int, noun: str) -> str:
    """Return a number with its noun, as in "2 rows".

    Args:
        count: The number.
        noun: In the singular.
    """
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def format_percent(prob: float) -> str:
    """Return a probability as a percentage.

    Args:
        prob: From 0 to 1.
    """
    return f"{100 * prob:.10g}%"


def format_estimate(mean: float, interval: tuple[float, float], prob: float, unit: str = "") -> str:
    """Return text such as "2.51 ft (95% interval 1.48 to 3.82)".

    Args:
        mean: The point estimate.
        interval: Its lower and upper ends.
        prob: The mass of the equal-tailed interval.
        unit: Follows the estimate.
    """
    spread = max(abs(end - mean) for end in interval)
    centre, lower, upper = (format_number(x, spread, 3) for x in (mean, *interval))
    return f"{centre}{unit} ({format_percent(prob)} interval {lower} to {upper})"


def format_name_list(names: Sequence[str], max_count: int = MAX_LISTED) -> str:
    """Return parameters' names; of many, only those of their variables.

    Args:
        names: Labels of scalars.
        max_count: How many to show.
    """
    if len(names) > MAX_LISTED:
        names = list(dict.fromkeys(Label.from_text(name).variable for name in names))
    return ", ".join(names[:max_count]) + (" and others" if len(names) > max_count else "")


def format_probability(probability: float) -> str:
    """Return a percentage, but never 0 or 100, which would claim certainty.

    Args:
        probability: From 0 to 1.
    """
    if not 1e-3 <= probability <= 0.999:
        return "over 99.9%" if probability > 0.5 else "under 0.1%"
    return f"{probability:.1%}"


def escape_control_characters(text: str) -> str:
    """Return text with escapes for the characters that a terminal would obey.

    Args:
        text: A user's.
    """
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def format_option(name: str, value: object = None) -> str:
    """Return an option as the user types it: a flag in the command, and a keyword in Python.

    Args:
        name: The keyword, such as `failed_value`.
        value: A value to show with it; None for the option alone.
    """
    if IS_COMMAND.get():
        return f"--{name.replace('_', '-')}" + ("" if value is None else f" {value}")
    return f"{name}=" + ("" if value is None else repr(value))
