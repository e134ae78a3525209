"""The fit checks of the problems with a normal linear model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exactbayes.common.arrays import Array
from exactbayes.families import linear_tests
from exactbayes.families.checks import ADJUSTMENT_LEVEL, SIGNIFICANCE_LEVEL
from exactbayes.families.design import Design
from exactbayes.families.linear_alternatives import AutoregressiveFit
from exactbayes.report.story import FitCheck


@dataclass(frozen=True)
class LinearDiagnostics:
    """Serial dependence is tested first, and all else after allowing for it."""

    design: Design

    @cached_property
    def _serial_test(self) -> tuple[float, float]:
        return linear_tests.compute_serial_p_value(self.design)

    @cached_property
    def autoregression(self) -> AutoregressiveFit | None:
        """The fit with AR(1) errors, if the rows depend on each other."""
        return AutoregressiveFit(self.design) if self._serial_test[0] < ADJUSTMENT_LEVEL else None

    @property
    def independent_design(self) -> Design:
        """Whitened, if the errors are autocorrelated."""
        return self.autoregression.whitened_design if self.autoregression else self.design

    @property
    def autoregression_name(self) -> str:
        """The model with AR(1) errors, as a phrase."""
        assert self.autoregression
        correlation = self.autoregression.correlation
        return f"a model with AR(1) errors, since neighbouring rows correlate by {correlation:.2f}"

    def check_serial_dependence(self) -> FitCheck:
        """Return whether neighbouring residuals are independent."""
        name = "serial dependence"
        if (
            self.design.time_order is None
            or self.design.degrees_of_freedom < linear_tests.MIN_DEGREES_OF_FREEDOM
        ):
            return FitCheck.from_skipped_test(
                name, "The rows are too few, or have no order in time."
            )
        finding = f"The residuals of neighbouring rows correlate by {self._serial_test[1]:.2f}."
        return FitCheck.from_adjustment(name, not self.autoregression, finding)

    @cached_property
    def _outlier_test(self) -> tuple[float, float]:
        return linear_tests.compute_outlier_p_value(self.independent_design)

    @property
    def has_outliers(self) -> bool:
        """Whether the largest residual is implausible."""
        return self._outlier_test[0] < SIGNIFICANCE_LEVEL

    def check_outliers(self, is_allowed_for: bool, cause: str) -> FitCheck:
        """Return the fit check on the largest residual.

        Args:
            is_allowed_for: Whether the answer's model has heavy tails.
            cause: The sentence if it has not.
        """
        finding = (
            f"The farthest residual is {self._outlier_test[1]:,.1f} sd from the other rows' fit."
        )
        if is_allowed_for:
            return FitCheck.from_adjustment("outliers", not self.has_outliers, finding)
        return FitCheck.from_misfit_test("outliers", not self.has_outliers, finding, cause)

    @cached_property
    def has_unequal_variances(self) -> bool:
        """With AR(1) errors the transformed first row would pass for one."""
        if self.autoregression:
            return False
        return linear_tests.compute_variance_p_value(self.design) < ADJUSTMENT_LEVEL

    @cached_property
    def squared_predictors(self) -> dict[str, Array]:
        """The square of each standardised predictor that has a single column."""
        design = self.design
        squares = linear_tests.standardise_columns(design, design.x) ** 2
        return {name: squares[:, ks[0]] for name, ks in design.predictors.items() if len(ks) == 1}

    @cached_property
    def curved_predictors(self) -> list[str]:
        """Those whose square improves the fit, the clearest first."""
        p_values = self._test_terms(list(self.squared_predictors.values())) * len(
            self.squared_predictors
        )
        names = list(self.squared_predictors)
        return [names[k] for k in np.argsort(p_values) if p_values[k] < SIGNIFICANCE_LEVEL]

    def check_curvature(self) -> FitCheck:
        """If no predictor is curved, the squared fit finds an interaction (Ramsey 1969)."""
        design = self.design
        fitted = linear_tests.standardise_columns(design, (design.x @ design.estimate)[:, None])
        if self.curved_predictors:
            names = ", ".join(self.curved_predictors)
            cause = f"The response has curvature in {names}, so no one slope describes it."
        elif (
            len(design.names) > 2 and self._test_terms([fitted[:, 0] ** 2])[0] < SIGNIFICANCE_LEVEL
        ):
            cause = (
                "The predictors interact, or the response bends, so their effects do not add up."
            )
        else:
            return FitCheck("curvature", True, "No squared term improves the fit.")
        return FitCheck.from_misfit_test(
            "curvature", False, "A squared term improves the fit.", cause
        )

    def _test_terms(self, columns: list[Array]) -> Array:
        if not columns or self.design.degrees_of_freedom < linear_tests.MIN_DEGREES_OF_FREEDOM:
            return np.ones(len(columns))
        candidates = np.column_stack(columns)
        if self.autoregression:
            candidates = self.autoregression.whiten(candidates)
        return linear_tests.compute_added_term_p_values(self.independent_design, candidates)
