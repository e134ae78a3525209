"""Estimated effects with their standard errors, as meta-analyses publish them."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array
from exactbayes.common.errors import InputError
from exactbayes.common.formatting import format_option
from exactbayes.common.options import Column, Data
from exactbayes.inputs.columns import Role, Selection, open_table, select_columns
from exactbayes.inputs.names import is_named_like, normalise_column_name

MAX_STUDIES = 1_000
MAX_SPAN = 1e9  # of the errors
RATIOS = ["or", "rr", "hr", "odds ratio", "risk ratio", "hazard ratio", "relative risk"]
EFFECTS = ["effect", "effects", "estimate", "y", "yi", "te", "md", "smd", *RATIOS]
LABELS = ["school", "study", "studlab", "name", "author", "trial", "group"]
ERROR_COLUMNS = {
    "se": ["se", "sei", "sete", "sigma", "stderr", "std error", "std. error", "standard error"],
    "variance": ["vi", "variance", "var", "v"],
    "lower": ["lower", "ci.lb", "ci lower", "lower ci", "lcl", "lci", "ci low", "low", "lo"],
    "upper": ["upper", "ci.ub", "ci upper", "upper ci", "ucl", "uci", "ci high", "high", "hi"],
}
# Events and non-events of the treated, then of the controls; or events and totals.
CELLS = ("tpos", "tneg", "cpos", "cneg"), ("ai", "bi", "ci", "di")
TOTALS = ("ai", "n1i", "ci", "n2i"), ("event.e", "n.e", "event.c", "n.c")


@dataclass(frozen=True)
class Studies:
    """Effects and their standard errors."""

    names: list[str]
    effects: Array
    errors: Array
    source: str = ""
    notes: tuple[str, ...] = ()
    log_of: str | None = None
    """The ratio that the effects are logs of, if we took them."""


def read_studies(
    data: Data, effect: Column, given: dict[str, Column], decimal: str | None
) -> Studies:
    """Return the studies in a table.

    Args:
        data: A path, a DataFrame, a dict of columns or an array.
        effect: Its column.
        given: The options `se`, `variance`, `lower` and `upper`.
        decimal: The decimal separator; None to detect it.

    Raises:
        InputError: The errors are missing, ambiguous or not positive.
    """
    headers = [
        *EFFECTS,
        *(name for names in (*ERROR_COLUMNS.values(), *CELLS, *TOTALS) for name in names),
    ]
    table = open_table(data, decimal, *(Role(role, x, headers) for role, x in given.items()))
    chosen = [role for role, column in given.items() if column is not None]
    if isinstance(se := given["se"], str) and (
        normalise_column_name(se) in ERROR_COLUMNS["variance"] or is_named_like(se, ["variance"])
    ):
        table.raise_error(
            f"{se!r} is named like a variance: give it with {format_option('variance')}, or "
            "rename it"
        )
    if not chosen:
        chosen = [role for role, names in ERROR_COLUMNS.items() if table.find(None, names)]
        chosen = chosen if chosen[:1] == ["lower"] else chosen[:1]
    cells = next((c for c in CELLS + TOTALS if all(table.find(None, [name]) for name in c)), None)
    if chosen in (["se"], ["variance"], ["lower", "upper"]):
        roles = [Role(role, given[role], ERROR_COLUMNS[role]) for role in chosen]
        rows = select_columns(table, Role("effect", effect, EFFECTS), *roles)
        effects, errors, log_of = _convert_estimates(rows, chosen[0])
    elif cells and not chosen:
        rows = _drop_studies_with_no_events(
            select_columns(table, *(Role(name, name) for name in cells))
        )
        effects, errors, log_of = _convert_counts(rows, cells in TOTALS)
    else:
        table.raise_error(
            f"give one of {format_option('se')}, {format_option('variance')}, or "
            f"{format_option('lower')} with {format_option('upper')}; the columns are "
            f"{table.column_list}"
        )
    if not 2 <= len(effects) <= MAX_STUDIES:
        table.raise_error(f"this takes 2 to {MAX_STUDIES:,} effects, not {len(effects):,}")
    if errors.max() > MAX_SPAN * errors.min():
        raise InputError(f"the standard errors differ by more than the limit of {MAX_SPAN:g} times")
    columns = [rows.table.find(None, [name]) for name in LABELS]
    columns.append(rows.table.find_label_column(rows.columns.values()))
    label = next(
        (
            c
            for c in columns
            if c and rows.table.read_text(c).is_unique and all(rows.table.read_text(c))
        ),
        None,
    )
    names = list(rows.table.read_text(label) if label else map(str, range(len(effects))))
    source = Selection(rows.table, rows.columns | {"names": label}).source
    return Studies(names, effects, errors, source, rows.notes, log_of)


def _convert_estimates(rows: Selection, role: str) -> tuple[Array, Array, str | None]:
    effects, values = rows.read_numbers("effect"), rows.read_numbers(role)
    if role != "lower":
        rows.require(role, values > 1e-30, f"is not above 0, as each {role} must be")
        return effects, values if role == "se" else np.sqrt(values), None
    ends = np.array([values, effects, rows.read_numbers("upper")])
    rows.require(
        "effect",
        (ends[0] <= effects) & (effects <= ends[2]) & (ends[0] < ends[2]),
        "is not between its limits",
    )

    def compute_asymmetry(x: Array) -> Array:
        return np.asarray(np.abs(x[0] + x[2] - 2 * x[1]) / (x[2] - x[0]))

    # The limits of a ratio are symmetric about it only in logs.
    named = normalise_column_name(rows.get_column("effect")) in RATIOS
    ratios = (ends > 0).all() and (
        named or 2 * compute_asymmetry(np.log(ends)).mean() + 0.02 < compute_asymmetry(ends).mean()
    )
    ends = np.log(ends) if ratios else ends
    rows.require(
        "effect",
        compute_asymmetry(ends) < 0.3,
        f"is far from the middle of its limits; give {format_option('se')}",
    )
    return ends[1], (ends[2] - ends[0]) / (2 * special.ndtri(0.975)), "ratio" if ratios else None


def _drop_studies_with_no_events(rows: Selection) -> Selection:
    """They say nothing of a ratio, and a continuity correction would make one up."""
    treated, _, control, _ = (rows.read_counts(role) for role in rows.columns)
    if (is_empty := treated + control == 0).sum() > len(is_empty) - 2 and is_empty.any():
        rows.table.raise_error(
            f"{is_empty.sum()} of the {len(is_empty)} studies have no events in either arm, and so "
            "say nothing of the risk ratio; this takes at least 2 others"
        )
    return Selection(rows.table.drop_rows(is_empty, "no events in either arm"), rows.columns)


def _convert_counts(rows: Selection, with_totals: bool) -> tuple[Array, Array, str | None]:
    """Log risk ratios. Empty cells get the treatment-arm correction (Sweeting et al. 2004)."""
    cells = np.array([rows.read_counts(role) for role in rows.columns])
    if with_totals:
        cells[1::2] -= cells[::2]
    rows.require(
        next(iter(rows.columns)),
        (cells >= 0).all(axis=0) & (cells[::2] + cells[1::2] > 0).all(axis=0),
        "does not fit the size of its arm",
    )
    arm_shares = np.repeat(cells[::2] + cells[1::2], 2, axis=0) / cells.sum(axis=0)
    cells = cells + arm_shares * (cells == 0).any(axis=0)
    events, totals = cells[::2], cells[::2] + cells[1::2]
    treated, control = np.log(events / totals)
    return treated - control, np.sqrt((1 / events - 1 / totals).sum(axis=0)), "risk ratio"
