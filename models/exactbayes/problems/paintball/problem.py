"""Where does the shooter stand, given the hits on the wall?"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Unpack, override

import numpy as np

from exactbayes.common.arguments import validate_arguments
from exactbayes.common.errors import InputError, require_no_columns, require_positive
from exactbayes.common.formatting import format_estimate, format_option
from exactbayes.common.options import (
    Column,
    Data,
    Numbers,
    RowOptions,
    choose_data_or_list,
    split_frequency,
)
from exactbayes.families.cauchy.fit import check_hit_distribution, check_prior_boundary
from exactbayes.families.cauchy.hits import Hits, read_hits
from exactbayes.families.checks import check_prior_sensitivity
from exactbayes.integration.grid.quadrature import GridPosterior
from exactbayes.problem import FitCheck, Model, Plot, Problem, Story
from exactbayes.problems.paintball.exact import Room, compute_exact_posterior
from exactbayes.result import Result
from exactbayes.runner import run

if TYPE_CHECKING:
    from exactbayes.sampling.nuts import Nuts

EXAMPLE = Hits(np.array([15.0, 16, 18, 21]), "the worked example, hits at 15, 16, 18, 21")
MAX_SIZE = 10_000
MAX_INTEGER_CELLS = 250_000


@validate_arguments
def paintball(
    data: Data = None,
    *,
    hits: Numbers = None,
    position: Column = None,
    wall: float = 30.0,
    depth: float = 50.0,
    integer: bool = False,
    measured: bool = False,
    **options: Unpack[RowOptions],
) -> Result["Paintball"]:
    """Uniform priors and a strafing-speed likelihood: where is the shooter?

    Args:
        data: A table or a list of hits. With none, the worked example runs.
        hits: The hits themselves: 15,16.
        position: The column of positions.
        wall: The wall's length in feet, 30 by default.
        depth: The room's depth in feet, 50 by default.
        integer: Use the book's integer grid.
        measured: Take even whole-number hits as measured, not as marks.
        **options: Those of every run; see `common/options.py`.

    Returns:
        The answer, its fit checks, and the verdict on the draws.

    Raises:
        InputError: The room or the hits cannot be used.

    >>> paintball(integer=True, exact_only=True).exact.mode
    {'alpha': 17.0, 'beta': 2.0}
    """
    data = choose_data_or_list(data, hits, format_option("hits"))
    require_positive(wall=wall, depth=depth)
    if not (1 <= wall <= MAX_SIZE and 1 < depth <= MAX_SIZE):
        raise InputError(
            f"the wall must be 1 to {MAX_SIZE:,} ft long, "
            f"and the depth over 1 and up to {MAX_SIZE:,} ft"
        )
    frequency, run_options = split_frequency(options)
    if data is None:
        require_no_columns(position, frequency)
        if EXAMPLE.positions.max() > wall:
            raise InputError(f"the example's hit at 21 is off the {wall:g} ft wall")
    seen = (
        EXAMPLE
        if data is None
        else read_hits(data, position, frequency, run_options.get("decimal"), wall)
    )
    on_marks = not (measured or (seen.positions % 1).any())
    if integer and (wall % 1 or depth % 1 or not on_marks):
        raise InputError(
            "the integer grid needs whole numbers for the hits, the wall and the depth"
        )
    if integer and wall * depth > MAX_INTEGER_CELLS:
        raise InputError(f"the integer grid is limited to {MAX_INTEGER_CELLS:,} square feet")
    # The shooter is at least 1 ft away, so the likelihood is smooth over half a foot.
    seen = replace(seen, cells=np.arange(0, wall, 0.5))
    return run(Paintball(seen, Room(float(wall), float(depth), on_marks, integer)), **run_options)


@dataclass(frozen=True)
class Paintball(Problem):
    """Hits on a wall from a shooter at an unknown position."""

    hits: Hits
    room: Room
    name = "paintball"
    hazard = "a likelihood that is not normalised, and a prior that decides"
    initial_draw_count = 4_000

    @cached_property
    @override
    def exact(self) -> GridPosterior:
        return compute_exact_posterior(self.hits, self.room)

    @property
    @override
    def observations(self) -> int:
        return len(self.hits)

    @override
    def build_nuts(self) -> "Nuts":
        from exactbayes.families.cauchy.funnel import FunnelNuts

        return FunnelNuts(target_accept=0.8, centre=self.hits.median)

    @override
    def model(self, pointwise: bool = False) -> Model:
        from exactbayes.compiler.data import build_with_shared_data
        from exactbayes.problems.paintball import fast, model

        if pointwise:
            return build_with_shared_data(
                model.build_model, hits=self.hits.expand(), **vars(self.room)
            )
        hits, repeats = self.hits.condensed
        marks = np.arange(self.room.wall // 1 + 1)
        return build_with_shared_data(
            fast.build_model, hits=hits, repeats=repeats, marks=marks, **vars(self.room)
        )

    @override
    def story(self, prob: float) -> Story:
        room = self.room
        alpha, beta = (
            format_estimate(m.mean, m.credible_interval(prob), prob, " ft")
            for m in self.exact.marginals.values()
        )
        uniform = "DiscreteUniform" if room.integer else "Uniform"
        priors = [f"alpha ~ {uniform}(0, {room.wall:g})", f"beta ~ {uniform}(1, {room.depth:g})"]
        wall = (
            f"the marks 0 to {room.wall // 1:g}"
            if room.on_marks
            else f"the segment from 0 to {room.wall:g}"
        )
        shooter = "the book's integer grid" if room.integer else "a continuous shooter"
        return Story(
            question="Where does the shooter stand?",
            answer=f"Along the wall, at alpha = {alpha}. Away from it, at beta = {beta}.",
            facts={
                "Data": self.hits.source,
                "Variant": f"{shooter}, with hits on {wall}",
                "Priors": ", ".join(priors),
            },
            equations=[
                *priors,
                "theta(x) = atan2(x - alpha, beta)",
                "speed(x) = beta / cos(theta(x))^2",
                f"P(hit at x) is proportional to 1 / speed(x), over {wall}",
            ],
            notes=self.hits.notes,
        )

    @override
    def fit_checks(self) -> list[FitCheck]:
        room, beta = self.room, self.exact.marginal("beta")
        deeper = {
            f"a room {depth:g} ft deep": compute_exact_posterior(
                self.hits, replace(room, depth=depth)
            ).marginal("beta")
            for depth in (2 * room.depth, 4 * room.depth)
        }
        source = [marginal.quantile(0.5) for marginal in self.exact.marginals.values()]
        positions = self.hits.sample.values
        if room.on_marks:
            probabilities = room.hit_chance(np.arange(room.wall + 1), *source)
            cdf = np.append(0, probabilities.cumsum())
            below, upto = cdf[positions.astype(int)], cdf[positions.astype(int) + 1]
        else:
            seen = Room(positions, on_marks=False).compute_wall_probability(*source)  # type: ignore[arg-type]
            below = upto = seen / room.compute_wall_probability(*source)
        return [
            check_hit_distribution("hits", below, upto, self.hits.sample.frequencies),
            check_prior_boundary(self.exact),
            check_prior_sensitivity("beta", beta, deeper),
        ]

    @override
    def plots(self, prob: float) -> dict[str, Plot]:
        from exactbayes.problems.paintball.figures import list_paintball_plots

        return list_paintball_plots(self.exact, self.hits, self.room)

    @override
    def build_json_extras(self, prob: float) -> dict[str, object]:
        variant = "integer" if self.room.integer else "marks" if self.room.on_marks else "segment"
        return {"variant": variant}
