"""How much more than Poisson or binomial counts the rows vary, and what that costs in information.

Counts with `inflation` times the Poisson variance are worth as much as Poisson counts with that
many times fewer events and less exposure. That is the quasi-Poisson reading of them.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from exactbayes.common.arrays import Array
from exactbayes.families.checks import SIGNIFICANCE_LEVEL
from exactbayes.families.series import Series
from exactbayes.inputs.counts import Counts
from exactbayes.inputs.row_order import may_be_in_time_order
from exactbayes.report.story import FitCheck

POISSON_LEVEL = 0.1  # a p-value under which the answer allows for the excess
MIN_VARIANCE_RATIO = 1.1
BINOMIAL_LEVEL = 0.04  # the same p-value for successes out of trials
CLEAR_RUN_SCORE = 2.1  # the z score of a lag-1 correlation that chance gives in 3% of series


@dataclass(frozen=True)
class Dispersion:
    """Pearson's statistic over its degrees of freedom: 1 for Poisson counts."""

    ratio: float = 1.0
    degrees_of_freedom: float = 0
    p_value: float = 1.0
    mean_count: float = 1.0
    persistence: float = 1.0
    """How many times the variance of a long sum grows because neighbouring periods are alike."""
    family: str = "Poisson"
    imbalance: float = 1.0
    """How many times the excess variance of the total grows because the rows differ in size."""

    @staticmethod
    def from_counts(counts: Counts, groups: Array | None = None) -> "Dispersion":
        """Return the dispersion about one rate in each group, given the groups' totals.

        Its exact mean and variance (Haldane 1937) keep the test valid when most counts are zero.

        Args:
            counts: Rows of events and exposures.
            groups: The index of each row's group.
        """
        used = counts.exposures * counts.repeats > 0
        groups = np.zeros(used.sum(), int) if groups is None else groups[used]
        events, exposures, repeats = (
            x[used] for x in (counts.events, counts.exposures, counts.repeats)
        )
        totals, spans, rows = (np.bincount(groups, repeats * x) for x in (events, exposures, 1))
        active = totals > 0
        if not (degrees_of_freedom := (rows[active] - 1).sum()):
            return Dispersion()
        shares = exposures / spans[groups]
        expected = np.maximum(totals[groups] * shares, 1e-300)
        statistic = repeats @ ((events - expected) ** 2 / expected)
        sparsity_terms = np.bincount(groups, repeats / shares) - rows**2 - 2 * rows + 2
        variance = max(
            2 * degrees_of_freedom + (sparsity_terms[active] / totals[active]).sum(),
            1e-9 * degrees_of_freedom,
        )
        p_value = special.gammaincc(
            degrees_of_freedom**2 / variance, statistic * degrees_of_freedom / variance
        )
        return Dispersion(
            statistic / degrees_of_freedom,
            degrees_of_freedom,
            p_value,
            totals.sum() / rows[active].sum(),
        )

    @staticmethod
    def from_series(
        series: Series,
        groups: Array | None = None,
        shape: Array | float = 1.0,
        fitted: int = 0,
        margin: float = 0.0,
    ) -> "Dispersion":
        """Return the dispersion of the periods' totals.

        Args:
            series: Counts by period.
            groups: The index of each row's group.
            shape: The rates are proportional to it in each group.
            fitted: The number of parameters that it took from the data.
            margin: As in `add_runs`.
        """
        exposures = series.exposures * shape
        groups = np.zeros(len(exposures), int) if groups is None else groups
        dispersion = Dispersion.from_counts(
            Counts.from_events(series.events, "", "", exposures), groups
        )
        rates = np.bincount(groups, series.events) / np.bincount(groups, exposures).clip(1e-300)
        expected = rates[groups] * exposures
        residuals = (series.events - expected)[expected > 0] / np.sqrt(expected[expected > 0])
        if 0 < fitted < dispersion.degrees_of_freedom:
            dispersion = (
                Dispersion.from_residuals(
                    residuals, dispersion.degrees_of_freedom - fitted, dispersion.mean_count
                )
                if dispersion.mean_count > 2
                else dispersion
            )
        return dispersion.add_runs(residuals, margin=margin)

    @staticmethod
    def from_series_pair(series: Series, other: Series, groups: Array) -> "Dispersion":
        """Return the dispersion of one series' fraction of each period's events.

        Args:
            series: Counts by period.
            other: The second series.
            groups: The index of each row's group.
        """
        both = series.events + other.events
        shares = (np.bincount(groups, series.events) / np.bincount(groups, both).clip(1))[groups]
        variances = both * shares * (1 - shares)
        residuals = (series.events - both * shares)[variances > 0] / np.sqrt(
            variances[variances > 0]
        )
        if len(residuals) < 3:
            return Dispersion()
        return Dispersion.from_residuals(residuals, len(residuals) - 2, both.mean()).add_runs(
            residuals
        )

    @staticmethod
    def from_trials(
        successes: Array,
        trials: Array,
        repeats: Array,
        groups: Array,
        fitted: Array | None = None,
    ) -> "Dispersion":
        """Measure the excess over binomial variance, by the moments of McCullagh (1986).

        Args:
            successes: By row, in order of time within a group.
            trials: By row. A row with one trial says nothing of the variance.
            repeats: How many rows each row stands for.
            groups: The index of each row's group, within which the probability is common.
            fitted: Each row's probability under a regression with one slope, if there is one.

        Returns:
            The dispersion.
        """
        hits, tries = (np.bincount(groups, repeats * x) for x in (successes, trials))
        p = (hits / tries.clip(1))[groups] if fitted is None else fitted
        variances = trials * p * (1 - p)
        # Where a regression expects next to no successes, one would swamp the statistic.
        rows = np.flatnonzero((trials > 1) & (variances > (0 if fitted is None else 0.2)))
        rows = rows[np.bincount(groups[rows], repeats[rows])[groups[rows]] > 1]
        rows = rows[np.argsort(groups[rows], kind="stable")]
        residuals = (successes - trials * p)[rows] / np.sqrt(variances[rows])
        n, counts, v, skews = trials[rows], repeats[rows], variances[rows], 1 - 2 * p[rows]
        labels, index = np.unique(groups[rows], return_inverse=True)
        if (degrees_of_freedom := counts.sum() - len(labels) - (fitted is not None)) < 1:
            return Dispersion(family="binomial")
        sizes, size_squares, row_counts, skew_sums, variance_sums = (
            np.bincount(index, counts * x) for x in (n, n**2, 1, skews, v)
        )
        variance = 2 * degrees_of_freedom * np.average(1 - 1 / n, weights=counts)
        variance += counts @ (skews**2 / v) - np.sum(skew_sums**2 / variance_sums)
        statistic = (counts * (1 - 1 / sizes[index])) @ residuals**2
        dispersion = Dispersion(
            ratio=statistic / degrees_of_freedom,
            degrees_of_freedom=degrees_of_freedom,
            p_value=special.gammaincc(
                degrees_of_freedom**2 / variance, statistic * degrees_of_freedom / variance
            ),
            mean_count=np.average(v, weights=counts),
            family="binomial",
            imbalance=np.average(size_squares * row_counts / sizes**2, weights=row_counts),
        )
        has_runs = fitted is None and dispersion.is_excessive and may_be_in_time_order(residuals)
        return dispersion.add_runs(residuals) if has_runs else dispersion

    def add_runs_in_time(self, counts: Counts) -> "Dispersion":
        """Return it with the clear runs of a series that has one row for each period.

        Args:
            counts: Rows of events and exposures.
        """
        if not (self.is_excessive and counts.is_series):
            return self
        steps, first_rows = np.unique(counts.steps, return_index=True)
        rows = first_rows[counts.exposures[first_rows] > 0]
        expected = counts.pooled_rate * counts.exposures[rows]
        residuals = (counts.events[rows] - expected) / np.sqrt(expected)
        return self.add_runs(residuals, CLEAR_RUN_SCORE) if len(steps) == len(counts) else self

    @staticmethod
    def from_residuals(
        residuals: Array, degrees_of_freedom: float, mean_count: float
    ) -> "Dispersion":
        """Return Pearson's statistic.

        Args:
            residuals: Pearson's, in order of time.
            degrees_of_freedom: Of the residuals.
            mean_count: Of a row.
        """
        statistic = residuals @ residuals
        return Dispersion(
            statistic / degrees_of_freedom,
            degrees_of_freedom,
            float(special.chdtrc(degrees_of_freedom, statistic)),
            mean_count,
        )

    def add_runs(
        self, residuals: Array, min_score: float = 1.0, margin: float = 0.0
    ) -> "Dispersion":
        """Return it with the persistence that serial correlation causes.

        Args:
            residuals: Pearson's, in order of time.
            min_score: The z score from which that counts.
            margin: Standard errors to add to the correlation, where the excess is beyond doubt.
        """
        if len(residuals) < 8 or not residuals.any():
            return self
        correlation = residuals[1:] @ residuals[:-1] / (residuals @ residuals)
        # Each fitted parameter biases it down. That counts in the test only where the excess is
        # beyond doubt, so that the intervals of Poisson counts stay as they are.
        bias = (1 + max(len(residuals) - self.degrees_of_freedom, 1) * (1 + correlation)) / len(
            residuals
        )
        bias += margin * (self.p_value < SIGNIFICANCE_LEVEL) / np.sqrt(len(residuals))
        score = (correlation + bias * (self.p_value < SIGNIFICANCE_LEVEL)) * np.sqrt(len(residuals))
        if score < min_score or self.ratio < MIN_VARIANCE_RATIO:
            return self
        # Only the excess over Poisson noise persists, so its own correlation is the higher.
        excess = 1 - 1 / self.ratio
        excess_correlation = min((correlation + bias) / excess, max(0.9, correlation))
        return replace(
            self, persistence=1 + excess * 2 * excess_correlation / (1 - excess_correlation)
        )

    @property
    def is_excessive(self) -> bool:
        """Whether the answer should allow for it."""
        level = POISSON_LEVEL if self.family == "Poisson" else BINOMIAL_LEVEL
        return bool(
            (self.p_value < level and self.ratio > MIN_VARIANCE_RATIO) or self.persistence > 1
        )

    @property
    def inflation(self) -> float:
        """Few rows leave the ratio itself uncertain, which widens intervals as Student's t does."""
        if not self.is_excessive:
            return 1.0
        # Small counts with a long tail tell less about their variance than normal values would.
        # Runs leave fewer independent rows, too.
        degrees_of_freedom = (
            self.degrees_of_freedom / (1 + (self.ratio - 1) / self.mean_count) / self.persistence
        )
        uncertain = (
            special.stdtrit(max(degrees_of_freedom, min(self.degrees_of_freedom, 4), 2), 0.975)
            / special.ndtri(0.975)
        ) ** 2
        return float((1 + (self.ratio - 1) * self.imbalance) * uncertain * self.persistence)

    @property
    def model_name(self) -> str | None:
        """The model of an answer that allows for the excess; None if there is no excess."""
        if not self.is_excessive:
            return None
        runs = ", and in runs" if self.persistence > 1 else ""
        return (
            f"a quasi-{self.family} model, which allows for counts that vary {self.ratio:,.1f} "
            f"times as much as {self.family} counts{runs}"
        )

    def build_fit_check(self, among: str) -> FitCheck:
        """Return it as a fit check.

        Args:
            among: Which counts were compared, as a phrase.
        """
        if not self.degrees_of_freedom:
            return FitCheck.from_skipped_test(
                "overdispersion", f"There are too few counts {among} to test for it."
            )
        finding = (
            f"The counts {among} vary {self.ratio:,.2f} times as much as {self.family} counts would"
        )
        if self.is_excessive:
            qualifier = (
                "too much for chance"
                if self.p_value < SIGNIFICANCE_LEVEL
                else "which may not be chance"
            )
            advice = (
                f"The answer allows for it; the {self.family} model's intervals are too narrow."
            )
            return FitCheck("overdispersion", False, f"{finding}, {qualifier}. {advice}")
        return FitCheck("overdispersion", True, f"{finding}, which is no cause for concern.")
