"""Where is the lighthouse, given where its flashes were seen?"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Unpack, override

import numpy as np

from exactbayes.common.arguments import validate_arguments
from exactbayes.common.arrays import Array
from exactbayes.common.errors import InputError, IntegrationError, require_no_columns
from exactbayes.common.formatting import format_estimate, format_option
from exactbayes.common.options import Column, Data, Pair, RowOptions, split_frequency
from exactbayes.families.cauchy.fit import check_hit_distribution, check_prior_boundary
from exactbayes.families.cauchy.hits import Hits, read_hits
from exactbayes.families.checks import check_prior_sensitivity
from exactbayes.integration.grid.quadrature import GridPosterior
from exactbayes.numerics.sample import Sample
from exactbayes.problem import FitCheck, Model, Plot, Problem, Story
from exactbayes.problems.lighthouse.exact import compute_exact_posterior
from exactbayes.result import Result
from exactbayes.runner import run

if TYPE_CHECKING:
    from exactbayes.sampling.nuts import Nuts

type Range = tuple[float, float]

EXAMPLE = Hits(
    np.round(1 + np.tan(np.pi * (np.random.default_rng(1988).random(40) - 0.5)), 2),
    "the worked example, 40 simulated flashes from alpha = 1, beta = 1",
)
EXAMPLE_RANGES = (-2.0, 2.0), (0.0, 2.0)
MAX_UNCONDENSED = 300
MAX_CELL_ROWS = 100_000  # of the flashes that decide the cells


@validate_arguments
def lighthouse(
    data: Data = None,
    *,
    position: Column = None,
    alpha_range: Pair = None,
    beta_range: Pair = None,
    **options: Unpack[RowOptions],
) -> Result["Lighthouse"]:
    """Paintball with an endless shore, and so heavy tails: where is the light?

    Args:
        data: A table or a list of flashes. With none, the worked example runs.
        position: The column of positions.
        alpha_range: The ends of the uniform prior along the shore.
        beta_range: The ends of the uniform prior out to sea.
        **options: Those of every run; see `common/options.py`.

    Returns:
        The answer, its fit checks, and the verdict on the draws.

    Raises:
        InputError: A range of the prior is invalid.

    >>> round(lighthouse([-1, 0, 1], exact_only=True).exact.marginal("alpha").cdf(0).item(), 3)
    0.5
    """
    frequency, run_options = split_frequency(options)
    if data is None:
        require_no_columns(position, frequency)
    flashes = (
        EXAMPLE
        if data is None
        else read_hits(data, position, frequency, run_options.get("decimal"))
    )
    along, out = EXAMPLE_RANGES if data is None else choose_default_ranges(flashes.sample)
    along, out = alpha_range or along, beta_range or out
    for name, (lower, upper), min_mass in ("alpha", along, -1e30), ("beta", out, 0):
        if not min_mass <= lower < upper <= 1e30:
            raise InputError(
                f"the range of {name} must run upwards, "
                f"from {min_mass:g} or more, not {lower:g} to {upper:g}"
            )
    ties = flashes.sample.frequencies.max()
    excess = 2 * ties - len(flashes) if out[0] == 0 and ties > 1 else 0
    tie_error = InputError(
        "over half of the flashes are at one position, so the posterior is improper at "
        f"beta = 0, or nearly so: give {format_option('beta_range')} a lower end above 0"
    )
    if excess >= 2:
        raise tie_error
    if len(flashes) > MAX_UNCONDENSED:
        flashes = replace(
            flashes, cells=build_smooth_cells(flashes.sample.thin(MAX_CELL_ROWS), along, out)
        )
    try:
        return run(Lighthouse(flashes, along, out), **run_options)
    except IntegrationError as error:
        raise (tie_error if excess > 0 else error) from None


def choose_default_ranges(positions: Sample) -> tuple[Range, Range]:
    """Return the priors' ranges, which move and scale with the flashes.

    Args:
        positions: Their positions along the shore.
    """
    # A Cauchy's quartiles are alpha - beta, alpha and alpha + beta.
    lower, middle, upper = positions.compute_quantiles([0.25, 0.5, 0.75]).tolist()
    reach = 5 * (upper - lower or np.ptp(positions.values) or abs(middle) or 1.0)
    return (middle - reach, middle + reach), (0.0, reach)


def build_smooth_cells(positions: Array, along: Range, out: Range) -> Array:
    """Return the edges of cells that are much narrower than their distance from the lighthouse.

    Args:
        positions: Their positions along the shore.
        along: The prior's bounds along the shore.
        out: The prior's bounds out to sea.
    """
    ordered, third = np.sort(positions), len(positions) // 3
    nearest = (
        np.clip((ordered[third:] - ordered[:-third]).min() / 4, *out) or np.ptp(ordered) * 1e-9
    )
    centres = np.quantile(ordered, [0.3, 0.5, 0.7]).clip(*along)
    return np.sort(centres[:, None] + nearest * np.sinh(np.arange(-80, 80, 0.7)), axis=None)


@dataclass(frozen=True)
class Lighthouse(Problem):
    """Cauchy flashes from an unknown position."""

    flashes: Hits
    alpha_range: Range
    beta_range: Range
    name = "lighthouse"
    hazard = "heavy tails, so that the data's mean never settles"

    @cached_property
    @override
    def exact(self) -> GridPosterior:
        return compute_exact_posterior(self.flashes, self.alpha_range, self.beta_range)

    @property
    @override
    def observations(self) -> int:
        return len(self.flashes)

    @override
    def build_nuts(self) -> "Nuts":
        from exactbayes.families.cauchy.funnel import FunnelNuts

        # With very few flashes each has a funnel of its own, which takes smaller steps.
        return FunnelNuts(
            centre=self.flashes.median, target_accept=0.85 if len(self.flashes) > 4 else 0.97
        )

    @override
    def model(self, pointwise: bool = False) -> Model:
        from exactbayes.compiler.data import build_with_shared_data
        from exactbayes.problems.lighthouse import fast, model

        along, out = np.array([self.alpha_range, self.beta_range], float)
        if pointwise:
            return build_with_shared_data(
                model.build_model, flashes=self.flashes.expand(), alpha_range=along, beta_range=out
            )
        flashes, repeats = self.flashes.condensed
        return build_with_shared_data(
            fast.build_model, flashes=flashes, repeats=repeats, alpha_range=along, beta_range=out
        )

    @override
    def story(self, prob: float) -> Story:
        alpha, beta = (
            format_estimate(m.mean, m.credible_interval(prob), prob)
            for m in self.exact.marginals.values()
        )
        ranges = {"alpha": self.alpha_range, "beta": self.beta_range}
        priors = [
            f"{name} ~ Uniform({lower:.7g}, {upper:.7g})" for name, (lower, upper) in ranges.items()
        ]
        return Story.from_data(
            question="Where is the lighthouse?",
            answer=(f"Along the shore, at alpha = {alpha}. Out to sea, at beta = {beta}."),
            data=self.flashes,
            priors=priors,
            model=["flash[i] ~ Cauchy(alpha, beta)"],
        )

    @override
    def fit_checks(self) -> list[FitCheck]:
        alpha, beta = (marginal.quantile(0.5) for marginal in self.exact.marginals.values())
        sample = self.flashes.sample
        half = np.diff(sample.values).min(initial=np.ptp(sample.values)) / 2  # of a rounding step
        below, upto = (
            0.5 + np.arctan2(sample.values + np.array([[-half], [half]]) - alpha, beta) / np.pi
        )
        nearest, farthest = self.beta_range
        wider = compute_exact_posterior(self.flashes, self.alpha_range, (nearest, 2 * farthest))
        return [
            check_hit_distribution("flashes", below, upto, sample.frequencies),
            check_prior_boundary(self.exact),
            check_prior_sensitivity(
                "beta", self.exact.marginal("beta"), {"twice the range": wider.marginal("beta")}
            ),
        ]

    @override
    def plots(self, prob: float) -> dict[str, Plot]:
        from exactbayes.problems.lighthouse.figures import list_lighthouse_plots

        return list_lighthouse_plots(
            self.exact,
            self.flashes.expand()
            if len(self.flashes) <= MAX_CELL_ROWS
            else self.flashes.sample.thin(),
        )
