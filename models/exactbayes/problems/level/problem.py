"""A level that drifts."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Unpack, override

import numpy as np

from exactbayes.common.arguments import validate_arguments
from exactbayes.common.arrays import Array, parse_array
from exactbayes.common.errors import require_positive
from exactbayes.common.options import Column, Data, Options, Pair
from exactbayes.exact.posterior import ExactPosterior
from exactbayes.families.checks import format_marginal
from exactbayes.inputs.columns import is_example
from exactbayes.problem import FitCheck, Headline, Model, Plot, Problem, Story
from exactbayes.problems.level.exact import compute_exact_posterior, run_filter
from exactbayes.problems.level.fit import check_innovations
from exactbayes.problems.level.readings import Readings, read_readings
from exactbayes.result import Result
from exactbayes.runner import run

if TYPE_CHECKING:
    from exactbayes.sampling.samplers import Sampler

NILE = """
1120 1160 963 1210 1160 1160 813 1230 1370 1140 995 935 1110 994 1020 960 1180 799 958 1140 1100
1210 1150 1250 1260 1220 1030 1100 774 840 874 694 940 833 701 916 692 1020 1050 969 831 726 456
824 702 1120 1100 832 764 821 768 845 864 862 698 845 744 796 1040 759 781 865 845 944 984 897
822 1010 771 676 649 846 812 742 801 1040 860 874 848 890 744 749 838 1050 918 986 797 923 975
815 1020 906 901 1170 912 746 919 718 714 740
"""
SOURCE = "the worked example, the Nile's yearly flow in 1871-1970 (Cobb 1978)"
MAX_DENSE_PERIODS = 400  # up to which NUTS runs in a dense basis, and every level is judged
JUDGED_LEVELS = 100  # of a longer series


@validate_arguments
def level(
    data: Data = None,
    *,
    period: Column = None,
    value: Column = None,
    prior_scale: float | None = None,
    start_prior: Pair = None,
    **options: Unpack[Options],
) -> Result["Level"]:
    """A random walk under noise: where is the level now, and how fast does it drift?

    Args:
        data: A table or a list of values. With none, the worked example runs.
        period: The column of years, dates or other periods.
        value: The column of values.
        prior_scale: The scale of the half-normal priors on both sigmas.
        start_prior: The mean and sd of the normal prior on the first level.
        **options: Those of every run; see `common/options.py`.

    Returns:
        The answer, its fit checks, and the verdict on the draws.

    >>> round(level(exact_only=True).exact.marginal("level[1970]").mean, 1)
    791.9
    """
    require_positive(prior_scale=prior_scale, start_sd=start_prior[1] if start_prior else None)
    if is_example(data, period, value):
        series = Readings(list(map(str, range(1871, 1971))), parse_array(NILE), np.ones(99), SOURCE)
        scale, start = 300.0, (1000.0, 500.0)
    else:
        series = read_readings(data, period, value, options.get("decimal"))
        scale, start = 2 * series.values.std(), (series.values.mean(), 5 * series.values.std())
    return run(
        Level(series, float(prior_scale or scale), np.array(start_prior or start, float)), **options
    )


@dataclass(frozen=True)
class Level(Problem):
    """Noisy readings of a random walk."""

    series: Readings
    scale: float
    start: Array
    name = "level"
    hazard = "100 strongly tied states"

    @property
    def is_long(self) -> bool:
        """Whether the series is too long for the dense form of the model."""
        return self.observations > MAX_DENSE_PERIODS

    @property
    @override
    def initial_draw_count(self) -> int:  # type: ignore[override]
        return 4_000 if self.is_long else 5_500

    @property
    def shown_indices(self) -> Array:
        """The periods whose levels are judged and plotted: evenly spaced, with both ends."""
        count = JUDGED_LEVELS if self.is_long else self.observations
        return np.linspace(0, self.observations - 1, count).round().astype(int)

    @property
    @override
    def judged_parameters(self) -> list[str] | None:
        return (
            [self.exact.free[k] for k in (0, 1, *self.shown_indices + 2)] if self.is_long else None
        )

    @override
    def build_sampler(self) -> "Sampler | None":
        from exactbayes.problems.level.sampler import BlockMetropolis

        return (
            BlockMetropolis(self.series, self.start, self.shown_indices) if self.is_long else None
        )

    @override
    def get_headline(self) -> Headline:
        return Headline(
            {
                name: self.exact.marginal(name)
                for name in [*self.exact.free[:2], self.exact.free[-1]]
            }
        )

    @property
    @override
    def target_accept(self) -> float:  # type: ignore[override]
        """In a short series either sigma may be near 0, so their posterior has a sharp corner."""
        return 0.85 if self.observations >= 100 else 0.97

    @cached_property
    @override
    def exact(self) -> ExactPosterior:
        return compute_exact_posterior(
            self.series.names, self.series.values, self.series.gaps, self.scale, self.start
        )

    @property
    @override
    def observations(self) -> int:
        return len(self.series.names)

    @override
    def model(self, pointwise: bool = False) -> Model:
        from exactbayes.compiler.data import build_with_shared_data
        from exactbayes.problems.level import fast, model

        series = self.series
        shared = {"names": self.series.names, "scale": self.scale, "start": self.start}
        if pointwise or self.is_long:
            return build_with_shared_data(
                model.build_model, values=series.values, gaps=series.gaps, **shared
            )
        steps = np.diff(np.eye(len(series.values)), axis=0) / np.sqrt(series.gaps)[:, None]
        roughness, waves = np.linalg.eigh(steps.T @ steps)
        roughness[0] = 0  # that of a constant
        return build_with_shared_data(
            fast.build_model,
            waves=waves,
            roughness=roughness,
            amplitudes=series.values @ waves,
            **shared,
        )

    @override
    def story(self, prob: float) -> Story:
        noise, drift, *_, last = self.exact.marginals.values()
        priors = [
            f"sigma_obs, sigma_level ~ HalfNormal({self.scale:.4g})",
            f"level[0] ~ Normal({self.start[0]:.6g}, {self.start[1]:.4g})",
        ]
        return Story.from_data(
            question="Where is the level now, and how fast does it drift?",
            answer=(
                f"In {self.series.names[-1]} the level is {format_marginal(last, prob)}. It "
                "drifts with "
                f"an sd of {format_marginal(drift, prob)} in each period, under noise with an sd "
                "of "
                f"{format_marginal(noise, prob)}."
            ),
            data=self.series,
            priors=priors,
            model=[
                "level[t] ~ Normal(level[t - 1], sigma_level)",
                "value[t] ~ Normal(level[t], sigma_obs)",
            ],
        )

    @override
    def fit_checks(self) -> list[FitCheck]:
        noise, drift = (
            self.exact.marginal(name).quantile(0.5) for name in ("sigma_obs", "sigma_level")
        )
        steps = run_filter(
            self.series.values, self.series.gaps, self.start, float(noise) ** 2, float(drift) ** 2
        )
        innovations, variances = np.transpose(list(steps))[:2, 1:]
        return check_innovations(innovations / np.sqrt(variances))

    @override
    def plots(self, prob: float) -> dict[str, Plot]:
        from exactbayes.families.figures import compute_intervals, plot_curve

        marginals, shown = list(self.exact.marginals.values())[2:], self.shown_indices
        band = compute_intervals([marginals[k] for k in shown], prob)
        times, names = np.append(0, self.series.gaps.cumsum()), np.array(self.series.names)
        seen, labels = (times, self.series.values), ("period", "value")
        caption = "Each level borrows from its neighbours, so the band is widest at the ends."
        return {
            "level": Plot.from_function(
                caption, plot_curve, seen, times[shown], band, labels, prob, names[shown]
            )
        }
