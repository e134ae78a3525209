"""Column names, and those that say what a column holds."""

import re
import unicodedata
from collections.abc import Collection

COUNTS = [
    *("count", "counts", "n", "events", "accidents", "crashes", "collisions", "incidents"),
    *("deaths", "failures", "cases", "disasters", "claims", "defects"),
]
EXPOSURES = ["exposure", "exposures"]
SIZES = [
    *("exposure", "population", "pop", "inhabitants", "residents", "aadt", "adt", "traffic"),
    *("volume", "vmt", "vehicles", "length", "km", "kms", "miles", "mileage", "hours", "days"),
    *("months", "years", "duration", "service", "beds", "patients", "employees", "area", "size"),
]
FREQUENCIES = ["freq", "frequency", "frequencies"]
COUNT_WEIGHTS = [
    *("count", "counts", "n", "quantity", "qty", "number", "num", "tally", "units", "n obs"),
    *("number in state", "number of units", "respondents", "anzahl", "fweight"),
]
"""Names that may hold frequencies too."""
WEIGHTS = ["weight", "wt"]
SAMPLING_WEIGHTS = [
    *("weights", "wgt", "wts", "pweight", "sample weight", "sampling weight", "survey weight"),
    "case weight",
]
ATTRIBUTES = ["age", "sex", "gender", "height", "income", "price", "temperature", "zip", *WEIGHTS]
"""Properties of a row's subject, which are neither counts nor outcomes."""
PERIODS = ["period", "date", "year", "month", "week", "day", "quarter", "time"]
TIMES = [*PERIODS, "datetime", "timestamp", "yr", "jahr", "datum", "monat", "woche", "fecha"]
IDENTIFIERS = {"id", "index", "idx", "row", "rownames", "rowid", "unnamed", "ref", "key", "code"}
NUMBERINGS = {"no", "nr", "num", "number", "#"}
NOT_A_RAW_VALUE = {"rate", "per", "mean", "average", "expected", "predicted", "log", "type"}


def normalise_column_name(name: str) -> str:
    """Return one spelling for names that differ only in case, spacing or Unicode form.

    Args:
        name: Of a column.
    """
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def split_words(name: str) -> list[str]:
    """Return the normalised words of a name, also of one in camel case.

    Args:
        name: Of a column.
    """
    return re.findall(
        r"[^\W_]+|#", normalise_column_name(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    )


def is_named_like(name: str, known: Collection[str]) -> bool:
    """Return whether the name, or a word in it, is known, as in `Total_crashes`.

    Args:
        name: Of a column.
        known: The names that the column is likely to have.
    """
    words = set(split_words(name))
    is_informative = {word for word in words if len(word) > 1} - {"no"}
    return normalise_column_name(name) in known or bool(
        is_informative & set(known) and not words & NOT_A_RAW_VALUE
    )


def is_identifier_name(name: str) -> bool:
    """Return whether a name is like `crash_id` or `Case No.`, and unlike `No. of crashes`.

    Args:
        name: Of a column.
    """
    words = split_words(name)
    return (bool(words) and (words[-1] in IDENTIFIERS or words[0] in ("id", "unnamed"))) or (
        len(words) > 1 and words[-1] in NUMBERINGS and not words[0].endswith("s")
    )


def is_time_name(name: str) -> bool:
    """Return whether a name is like `year` or `crash_date`, and unlike `crashes per year`.

    Args:
        name: Of a column.
    """
    return is_named_like(name, TIMES) and not is_named_like(name, COUNTS)
