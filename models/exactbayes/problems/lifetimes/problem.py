"""Times to failure, where most units are still running."""

from dataclasses import dataclass
from functools import cached_property
from typing import Unpack, override

import numpy as np
from scipy import special

from exactbayes.common.arguments import validate_arguments
from exactbayes.common.arrays import Array, Columns, parse_array
from exactbayes.common.errors import require_positive
from exactbayes.common.formatting import format_probability
from exactbayes.common.options import (
    Column,
    Data,
    Labels,
    Pair,
    RowOptions,
    split_frequency,
)
from exactbayes.families.checks import format_marginal
from exactbayes.inputs.columns import is_example
from exactbayes.integration.grid.quadrature import GridPosterior
from exactbayes.numerics.condense import condense_values
from exactbayes.problem import FitCheck, Headline, Model, Plot, Problem, Story
from exactbayes.problems.lifetimes.exact import compute_exact_posterior
from exactbayes.problems.lifetimes.fit import B10_SCORE, check_hazard, fit_lognormal
from exactbayes.problems.lifetimes.units import Units, read_units
from exactbayes.result import Result
from exactbayes.runner import run

HOURS = """
450 460 1150 1150 1560 1600 1660 1850 1850 1850 1850 1850 2030 2030 2030 2070 2070 2080 2200
3000 3000 3000 3000 3100 3200 3450 3750 3750 4150 4150 4150 4150 4300 4300 4300 4300 4600 4850
4850 4850 4850 5000 5000 5000 6100 6100 6100 6100 6300 6450 6450 6700 7450 7800 7800 8100 8100
8200 8500 8500 8500 8750 8750 8750 9400 9900 10100 10100 10100 11500
"""
FAILED = """
1 0 1 1 0 1 0 0 0 0 0 0 0 0 0 1 1 1 0 0 0 0 0 1 0 1 0 0 0 0 0 0 0 0 0 0 1 0 0 0 0 0 0 0 0 1 0 0
0 0 0 0 0 0 0 0 0 0 0 0 0 0 1 0 0 0 0 0 0 0
"""
EXAMPLE = Units(
    parse_array(HOURS),
    parse_array(FAILED),
    np.ones(70),
    "the worked example, hours of service of 70 generator fans (Nelson 1982)",
)
MIN_FAILURES = 3  # for any test of the distribution
LOGNORMAL_LOG_BAYES_FACTOR = 1.5  # over the Weibull, from which it gives the answer


@validate_arguments
def lifetimes(
    data: Data = None,
    *,
    time: Column = None,
    failed: Column = None,
    failed_value: Labels = None,
    shape_prior: Pair = None,
    scale_prior: Pair = None,
    **options: Unpack[RowOptions],
) -> Result["Lifetimes"]:
    """Weibull lifetimes with censoring: by when will a tenth have failed?

    Args:
        data: A table, or a list of times to failure. With none, the worked example runs.
        time: The column of times in service.
        failed: The column that is 1 for a failure, and 0 for a unit that is still running.
        failed_value: The value of that column that marks a failure. Repeat it for more.
        shape_prior: The median of the log-normal prior on the shape, and the sd of its log.
        scale_prior: The same for the scale.
        **options: Those of every run; see `common/options.py`.

    Returns:
        The answer, its fit checks, and the verdict on the draws.

    >>> round(lifetimes(exact_only=True).exact.marginal("shape").mean, 4)
    1.0192
    """
    frequency, run_options = split_frequency(options)
    units, median = EXAMPLE, 1e4
    if not is_example(data, time, failed, frequency):
        units = read_units(data, time, failed, failed_value, frequency, run_options.get("decimal"))
        median = units.frequencies @ units.times / max(units.failure_count, 1)
    priors = np.array([shape_prior or (1, 1), scale_prior or (median, 2)], float)
    require_positive(each_number_of_a_prior=priors.min())
    return run(Lifetimes(units, priors[0], priors[1]), **run_options)


@dataclass(frozen=True)
class Lifetimes(Problem):
    """Weibull lifetimes, some of them censored."""

    units: Units
    shape_prior: Array
    scale_prior: Array

    name = "lifetimes"
    hazard = "censoring, and a curved ridge"

    @property
    @override
    def target_accept(self) -> float:  # type: ignore[override]
        # With no failure, the survivors' likelihood falls very steeply.
        return 0.9 if self.units.failure_count >= MIN_FAILURES else 0.99

    @property
    def times(self) -> Array:
        """How long each row's units were observed."""
        return self.units.times

    @property
    def failed(self) -> Array:
        """Whether they then failed."""
        return self.units.failed

    @cached_property
    @override
    def exact(self) -> GridPosterior:
        return compute_exact_posterior(self.units, self.shape_prior, self.scale_prior)

    @cached_property
    def lognormal(self) -> GridPosterior | None:
        """The posterior of log-normal lifetimes, if they fit clearly better."""
        if np.count_nonzero(self.units.life_table[1]) < MIN_FAILURES:
            return None
        posterior = fit_lognormal(self.units, self.shape_prior, self.scale_prior)
        gain = posterior.lattice.log_normaliser - self.exact.lattice.log_normaliser
        return posterior if gain > LOGNORMAL_LOG_BAYES_FACTOR else None

    @override
    def get_headline(self) -> Headline:
        if self.lognormal:
            return Headline(
                self.lognormal.marginals, "log-normal lifetimes, which fit better than a Weibull"
            )
        return Headline(self.exact.marginals)

    def compute_hazards(self, times: Array, at: Columns) -> Array:
        """Return the answer's cumulative hazard at `times`, for parameters that broadcast.

        Args:
            times: How long each unit was observed.
            at: Values of the parameters.
        """
        if self.lognormal:
            return np.asarray(
                -special.log_ndtr(np.log(at["b10"] / times) / at["sigma"] + B10_SCORE)
            )
        return np.asarray((times / at["scale"]) ** at["shape"])

    @property
    @override
    def observations(self) -> int:
        return int(self.units.frequencies.sum())

    @override
    def model(self, pointwise: bool = False) -> Model:
        from exactbayes.compiler.data import build_with_shared_data
        from exactbayes.problems.lifetimes import fast, model

        priors = {"shape_prior": self.shape_prior, "scale_prior": self.scale_prior}
        if pointwise:
            stops = np.where(self.failed, 1.01 * self.times.max(), self.times)
            times, stops = np.repeat(
                [self.times, stops], self.units.frequencies.astype(int), axis=1
            )
            return build_with_shared_data(model.build_model, times=times, stops=stops, **priors)
        times, failures, ends = self.units.life_table
        logs = np.log(times)
        nodes, repeats = condense_values(logs, np.linspace(logs.min(), logs.max(), 30), ends)
        return build_with_shared_data(
            fast.build_model,
            logs=nodes,
            repeats=repeats,
            failures=failures.sum(),
            log_time_sum=failures @ logs,
            **priors,
        )

    @override
    def story(self, prob: float) -> Story:
        first, *_, b10 = self.get_headline().marginals.values()
        form = (
            f"The sd of log life is {format_marginal(first, prob)}."
            if self.lognormal
            else f"The shape is {format_marginal(first, prob)}, and the chance that units wear "
            "out, with "
            f"a shape over 1, is {format_probability(1 - float(first.cdf(1)))}."
        )
        priors = [
            f"{name} ~ LogNormal(log({p[0]:.6g}), {p[1]:g})"
            for name, p in (("shape", self.shape_prior), ("scale", self.scale_prior))
        ]
        return Story.from_data(
            question="By when will a tenth have failed?",
            answer=f"A tenth fail by b10 = {format_marginal(b10, prob)}. {form}",
            data=self.units,
            priors=priors,
            model=[
                "P(life[i] > t) = exp(-power(t / scale, shape))",
                "b10 = scale * power(-log(0.9), 1 / shape)",
            ],
        )

    @override
    def fit_checks(self) -> list[FitCheck]:
        if (count := self.units.failure_count) < MIN_FAILURES:
            caveat = "With so few failures, the answer rests on the prior."
            return [FitCheck.from_test("failures", False, f"There are {count:.0f}.", caveat)]
        medians = {name: m.quantile(0.5) for name, m in self.get_headline().marginals.items()}
        hazards = self.compute_hazards(self.units.life_table[0], medians)
        comparison = f"A log-normal {'fits' if self.lognormal else 'does not fit'} clearly better."
        return [
            check_hazard(self.units, hazards, "log-normal" if self.lognormal else "Weibull"),
            FitCheck.from_adjustment("log-normal", not self.lognormal, comparison),
        ]

    @override
    def plots(self, prob: float) -> dict[str, Plot]:
        from exactbayes.families.figures import compute_band, plot_curve

        times, failures, ends = self.units.life_table
        estimate = 1 - np.cumprod(1 - failures / ends[::-1].cumsum()[::-1])
        x = np.linspace(1e-9, 1, 80) * times[-1]
        hazards = self.compute_hazards(x[:, None], (self.lognormal or self.exact).points)
        band = compute_band(-np.expm1(-hazards), prob)
        seen, labels = (times[failures > 0], estimate[failures > 0]), ("time", "share that failed")
        caption = "The points are the Kaplan-Meier estimate, which allows for units still running."
        return {"failures": Plot.from_function(caption, plot_curve, seen, x, band, labels, prob)}
