"""Read a dose-response table, and choose the scale of its doses."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array
from exactbayes.common.errors import InputError
from exactbayes.common.options import Column, Data
from exactbayes.families.dispersion import Dispersion
from exactbayes.families.trials import TrialColumns, Trials, select_trials
from exactbayes.inputs.columns import Role
from exactbayes.inputs.names import normalise_column_name
from exactbayes.numerics.glm import GlmFit, fit_glm

DOSES = ["dose", "log dose", "logdose", "concentration", "x"]
MAX_DOSES = 2_000
LOG_SPAN = 100  # the ratio of the highest dose to the lowest, over which the scale is log
LOG_DEVIANCE_GAIN = 4.0  # by which the log dose must fit better, within a smaller span
MAX_STEP_RATIO = 1.4  # between the log steps of a dilution series, such as 1, 2, 5, 10
MAX_CONTROL_RESPONSE = 0.02  # the fraction of controls that may respond on the log scale


@dataclass(frozen=True)
class DoseResponse:
    """Rows of a table. `doses` are on the scale on which the logit is taken to be straight."""

    doses: Array
    rows: Trials
    repeats: Array
    is_log: bool = False
    control_response: float = 0.0
    """The fraction that responded at dose 0, which the log scale leaves out."""

    @cached_property
    def levels(self) -> Array:
        """The distinct doses, in increasing order."""
        return np.unique(self.doses)

    @cached_property
    def totals(self) -> Trials:
        """By level."""
        index = np.searchsorted(self.levels, self.doses)
        successes, trials = (
            np.bincount(index, self.repeats * x) for x in (self.rows.successes, self.rows.trials)
        )
        return replace(self.rows, successes=successes, trials=trials)

    def fit_polynomial(self, degree: int) -> GlmFit:
        """Return the maximum likelihood fit of a logit that is a polynomial in the dose.

        Args:
            degree: Of that polynomial.
        """
        scores = (self.levels - self.levels.mean()) / (self.levels.std() or 1)
        x = np.vander(scores, degree + 1, increasing=True)
        return fit_glm(x, self.totals.successes, self.totals.trials, is_binomial=True)

    @cached_property
    def dispersion(self) -> Dispersion:
        """Finney's heterogeneity factor: among the rows, about the straight line."""
        fitted = self.fit_polynomial(1).means / self.totals.trials.clip(1)
        return Dispersion.from_trials(
            self.rows.successes,
            self.rows.trials,
            self.repeats,
            np.zeros(len(self.doses), int),
            fitted[np.searchsorted(self.levels, self.doses)],
        )

    def compute_curvature_p_value(self) -> float:
        """Test a squared term by its deviance, over the excess variance that it leaves."""
        if len(self.levels) < 3:
            return 1.0
        line, curve = self.fit_polynomial(1), self.fit_polynomial(2)
        gain, degrees_of_freedom = max(line.deviance - curve.deviance, 0), len(self.levels) - 3
        if degrees_of_freedom and special.chdtrc(degrees_of_freedom, curve.deviance) < 0.2:
            return float(
                special.fdtrc(1, degrees_of_freedom, gain * degrees_of_freedom / curve.deviance)
            )
        return float(special.chdtrc(1, gain))

    def take_logs(self) -> "DoseResponse":
        """Return the rows of positive dose, on the scale of its natural log."""
        is_control, rows = self.doses == 0, self.rows
        controls = self.repeats * is_control
        note = "Left out the controls at dose 0, which has no log."
        treated = replace(
            rows,
            successes=rows.successes[~is_control],
            trials=rows.trials[~is_control],
            notes=(*rows.notes, *[note] * int(is_control.any())),
        )
        response = controls @ rows.successes / max(controls @ rows.trials, 1)
        return DoseResponse(
            np.log(self.doses[~is_control]), treated, self.repeats[~is_control], True, response
        )


def read_doses(data: Data, dose: Column, columns: TrialColumns, scale: str | None) -> DoseResponse:
    """Return the responses by dose.

    Args:
        data: A path, a DataFrame, a dict of columns or an array.
        dose: Its column.
        columns: The options that name the others.
        scale: "log" or "linear"; None for the one that suits the doses.

    Raises:
        InputError: The doses are too few, too many, or do not suit the scale.
    """
    rows, hits, tries = select_trials(data, Role("dose", dose, DOSES), columns)
    trials = Trials([], hits, tries, rows.source, rows.notes)
    table = DoseResponse(rows.read_numbers("dose"), trials, rows.frequencies)
    if scale == "log":
        rows.require("dose", table.doses >= 0, "is negative, so it has no log")
    is_logged = "log" in normalise_column_name(rows.get_column("dose"))
    if scale == "log" or (scale is None and not is_logged and _suits_log_scale(table)):
        table = table.take_logs()
    if not 2 <= (count := len(table.levels)) <= MAX_DOSES:
        raise InputError(f"this takes 2 to {MAX_DOSES:,} different doses, not {count:,}")
    return table


def _suits_log_scale(table: DoseResponse) -> bool:
    positive = table.levels[table.levels > 0]
    if table.levels[0] < 0 or len(positive) < 2:
        return False
    if positive[-1] > LOG_SPAN * positive[0]:
        return True
    logged = table.take_logs()
    gain = table.fit_polynomial(1).deviance - logged.fit_polynomial(1).deviance
    # Doses in constant ratios were planned on the log scale, so there any gain will do.
    log_steps = np.diff(logged.levels)
    is_dilution = len(log_steps) > 2 and log_steps.max() < MAX_STEP_RATIO * log_steps.min()
    required = 0 if is_dilution else LOG_DEVIANCE_GAIN * logged.dispersion.inflation
    return not logged.control_response and gain > required
