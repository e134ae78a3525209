"""Labels of periods, as dates or as numbers that increase with time."""

import calendar
import re
import warnings

import numpy as np
import pandas as pd

from exactbayes.common.arrays import Array
from exactbayes.common.errors import InputError
from exactbayes.common.formatting import format_option

MONTHS = [name.lower() for name in calendar.month_abbr[1:]]
YEAR = r"(?P<year>[12]\d{3})"
MONTH = r"(?P<month>0?[1-9]|1[0-2])"
NAMED_MONTH = rf"(?P<month>{'|'.join(MONTHS)})[a-z]*\.?"
SHORT_YEAR = r"'?(?P<year>\d{2}|[12]\d{3})"
QUARTER = r"q(?P<quarter>[1-4])"
WEEK = r"(?:w|wk|kw|week) ?(?P<week>[0-5]?\d)"
GAP = r"[-/., ]*"
SPREADSHEET_EPOCH = np.datetime64("1899-12-30", "s")  # an unformatted date is the days since then
SPELLINGS = [
    rf"{YEAR}(?:[-/.,]| ?m){MONTH}",
    rf"{YEAR}(?P<month>0[1-9]|1[0-2])",
    rf"{MONTH}[-/.,]{YEAR}",
    rf"{NAMED_MONTH}{GAP}{SHORT_YEAR}",
    rf"{SHORT_YEAR}{GAP}{NAMED_MONTH}",
    rf"{YEAR}{GAP}{QUARTER}",
    rf"{QUARTER}{GAP}{SHORT_YEAR}",
    rf"{YEAR}{GAP}{WEEK}",
    rf"{WEEK}{GAP}{YEAR}",
    rf"{YEAR}(?P<month>0[1-9]|1[0-2])(?P<day>[0-3]\d)",
]


def parse_times(labels: pd.Index, name: str = "") -> Array:
    """Return a date or a number for each label.

    Args:
        labels: Distinct, and in the order of the file.
        name: Of their column.
    """
    labels = labels.str.lower()
    if (years := _parse_fiscal_years(labels)) is not None:
        return years
    for spelling in SPELLINGS:
        if labels.str.fullmatch(spelling).all():
            return combine_date_parts(labels.str.extract(f"^{spelling}$"))
    numbers = parse_period_numbers(labels)
    if "date" in name.lower() and ((numbers > 10_000) & (numbers < 80_000)).all():
        return np.asarray(SPREADSHEET_EPOCH + (numbers * 86_400).round().astype("timedelta64[s]"))
    if np.isfinite(numbers).all():
        return _unwrap_years(numbers, name)
    if (dates := _parse_dates(labels)) is not None:
        return dates
    _require_consistent_labels("a number", labels, np.isfinite(numbers))
    return _number_in_file_order(labels)


def find_period_index(labels: Array, label: str) -> int:
    """Return how many of the periods come before one.

    Args:
        labels: In order of time.
        label: The period to place.
    """
    refusal = InputError(
        f"{label!r} is none of the periods, which run from {labels[0]} to {labels[-1]}"
    )
    try:
        times = parse_times(pd.Index([*map(str, labels), label]))
        if (
            not np.array_equal(np.argsort(times[:-1]), np.arange(len(labels)))
            or label[-1:].isalpha()
        ):
            raise refusal
    except InputError:
        try:
            times = np.append(
                parse_times(pd.Index(labels.astype(str))), parse_times(pd.Index([label]))
            )
        except (InputError, TypeError):
            raise refusal from None
        if times.dtype.kind != "M":
            raise refusal from None
    return int(np.sum(times[:-1] < times[-1]))


def parse_period_numbers(labels: pd.Index) -> Array:
    """Return the number in numerals, names of months or labels such as `week 3`; NaN for others.

    Args:
        labels: Distinct names of periods.
    """
    if labels.str.fullmatch(NAMED_MONTH, case=False).all():
        return np.array([MONTHS.index(label[:3].lower()) + 1.0 for label in labels])
    if labels.str.fullmatch(r"\D+\d+").all() and labels.str.rstrip("0123456789").nunique() == 1:
        labels = labels.str.replace(r"\D", "", regex=True)
    return np.asarray(
        pd.to_numeric(pd.Series(labels).str.replace(",", "."), errors="coerce"), float
    )


def combine_date_parts(parts: pd.DataFrame) -> Array:
    """Return a date for each row.

    Args:
        parts: A column of years, and one of quarters, weeks or months, or two of months and days.

    Raises:
        InputError: The input is unreadable or ambiguous, as the message says.
    """
    numbers = {str(part): parse_period_numbers(pd.Index(cells)) for part, cells in parts.items()}
    year = numbers["year"]
    year = np.where(year < 100, year + np.where(year < 69, 2000, 1900), year)
    month = numbers.get("month", 3 * numbers.get("quarter", np.ones(len(year))) - 2)
    day = numbers.get("day", 4 if "week" in parts else 1)
    dates = pd.to_datetime(
        pd.DataFrame({"year": year, "month": month, "day": day}), errors="coerce"
    )
    if dates.hasnans:
        raise InputError(f"the period {' '.join(parts[dates.isna().values].iloc[0])!r} is no date")
    if "week" in parts:  # the first week of a year is the one that holds 4 January
        dates += pd.to_timedelta(7 * (numbers["week"] - 1) - dates.dt.day_of_week, "D")
        if dates.nunique() < len(parts.drop_duplicates()):
            # Weeks numbered in another way than ISO's can share a date, but keep their order.
            return np.unique(100 * year + numbers["week"], return_inverse=True)[1] + 1.0
    return np.asarray(dates)


def _parse_fiscal_years(labels: pd.Index) -> Array | None:
    """2022/23 or FY2022-2023, as the year in which each begins."""
    ends = labels.str.extract(r"^(?:fy ?)?(\d{4}|\d{2}) ?[-/\u2013] ?(\d{4}|\d{2})$").astype(float)
    first, last = ends.to_numpy().T
    return first if ((last - first) % 100 == 1).all() else None


def _unwrap_years(numbers: Array, name: str) -> Array:
    """Weeks 51, 52, 1, 2 run over a new year, as do months 11, 12, 1, 2."""
    if len(numbers) < 2 or (numbers % 1).any() or not 0 <= numbers.min() <= numbers.max() <= 53:
        return numbers
    named = {"quarter": 4, "month": 12, "week": 52}
    cycle = next((n for word, n in named.items() if word in name.lower()), None)
    if cycle is None and (numbers.max() not in (12, 52, 53) or numbers.min() != 1):
        return numbers
    for forwards in 1, -1:
        ordered = numbers[::forwards]
        drops = np.diff(ordered, prepend=0) < 0
        if drops.sum() == 1 and ordered[-1] < ordered[0] and (len(numbers) > 2 or forwards > 0):
            return np.asarray(ordered + max(cycle or 0, numbers.max()) * drops.cumsum())[::forwards]
    return numbers


def _number_in_file_order(labels: pd.Index) -> Array:
    """For labels that mean nothing to us, provided that something shows them to run forwards."""
    numbers = [[int(n) for n in re.findall(r"\d+", label)] for label in labels]
    years = np.array([max(found, default=np.nan) for found in numbers], float)
    rising = (np.diff(years) >= 0).all() and years[-1] > years[0]
    if rising or (np.isnan(years).all() and labels.is_monotonic_increasing):
        return np.arange(1.0, len(labels) + 1)
    raise InputError(
        f"the order of periods such as {labels[0]!r} and {labels[-1]!r} cannot be known: write "
        "them as numbers or as 2020-01-31, or name a column that numbers them with "
        f"{format_option('period')}"
    )


def _require_consistent_labels(kind: str, labels: pd.Index, are: Array) -> None:
    """A few labels unlike the rest are mistakes, which would hide the order of all."""
    if are.mean() > 0.5:
        raise InputError(f"the period {labels[~are][0]!r} is not {kind}, as the others are")


def _parse_dates(labels: pd.Index) -> Array | None:
    # Without a year, pandas would take "May" or "3rd" for a date.
    dated = labels.str.upper().where(labels.str.contains(r"\d{4}|\d+\W\w+\W\d+"), "")
    year_first = np.asarray(dated.str.match(r"\d{4}"))

    def parse_with(texts: pd.Index, format: str | None, dayfirst: bool) -> Array:
        # The clock time is the one that was written, in whatever zone.
        texts = texts.str.replace(r"(:\d\d(?:\.\d+)?) ?(?:Z|[+-]\d\d:?\d\d)$", r"\1", regex=True)
        with warnings.catch_warnings(action="ignore"):
            dates = pd.to_datetime(
                texts, dayfirst=dayfirst, format=format, errors="coerce", utc=True
            )
        return np.asarray(dates.tz_localize(None), "datetime64[s]")

    # One spelling for all is preferred, since 13/01 then settles what 02/01 means.
    for format in None, "mixed":
        clear = parse_with(dated.where(year_first, ""), format, False)
        others = dated.where(~year_first, "")
        readings = [
            np.where(year_first, clear, parse_with(others, format, x)) for x in (False, True)
        ]
        if complete := [dates for dates in readings if not np.isnat(dates).any()]:
            return _choose_date_order(labels, complete)
    _require_consistent_labels("a date", labels, ~np.isnat(readings[0]))
    return None


def _choose_date_order(labels: pd.Index, readings: list[Array]) -> Array:
    """Of the readings with the month first and with the day first, the only one that fits."""
    if len(readings) == 1 or (readings[0] == readings[1]).all():
        return readings[0]
    indexes = [pd.DatetimeIndex(dates) for dates in readings]
    monthly = [d for d in indexes if (d.day == 1).all()]
    ordered = [d for d in indexes if d.is_monotonic_increasing or d.is_monotonic_decreasing]
    regular = [d for d in ordered if len(set(np.diff(d))) == 1]
    for fitting in monthly, ordered, regular:
        if len(fitting) == 1:
            return np.asarray(fitting[0])
    raise InputError(
        f"in dates such as {labels[readings[0] != readings[1]][0]!r} the day could come first or "
        "second: write them as 2020-01-31"
    )
