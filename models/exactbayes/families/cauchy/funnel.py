"""NUTS for a model of a location and then a scale, in the same unit.

With few data the posterior is a funnel: the smaller the scale, the more tightly the location is
held. No one step size suits both ends, so NUTS moves `z` instead of the unconstrained location:

    location = centre + z * scale / (scale + saturation)

The unit of `z` stops growing where the location begins to feel its bounds. Any centre and
saturation leave the distribution as it is; good ones double the ESS.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import override

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import graph_replace

from exactbayes.common.arrays import Array
from exactbayes.compiler.graph import ModelGraph
from exactbayes.compiler.native import Density, NativeDensity
from exactbayes.density.target import Target
from exactbayes.sampling.nuts import Nuts

SCALE_FACTOR = 2.5  # of the unconstrained location; its length is the saturation


@dataclass(frozen=True, kw_only=True)
class FunnelNuts(Nuts):
    """NUTS in coordinates that widen the funnel of hits that nearly coincide."""

    centre: float
    """Where the location tends to as the scale shrinks."""

    @override
    def bind_density(self, target: Target) -> tuple[Density, Callable[[Array], Array]]:
        start = np.array([self.centre, target.compute_scalar_values(target.initial[None])[0, 1]])
        point = target.unconstrain(dict(zip(target.scalars, start[:, None], strict=True)))[0]
        ends = target.compute_scalar_values(point + SCALE_FACTOR * np.array([[-0.5, 0], [0.5, 0]]))[
            :, 0
        ]
        # On or beyond a bound there is no funnel, and a saturation of 0 changes nothing.
        centre, saturation = np.array(
            [point[0, 0], np.ptp(ends)] if np.isfinite(point).all() else [0, 0]
        )

        def restore_points(points: Array) -> Array:
            scale = target.compute_scalar_values(points)[:, 1]
            return np.column_stack(
                [centre + points[:, 0] * scale / (scale + saturation), points[:, 1]]
            )

        return target.graph.get_compiled(_compile_density).bind(
            target.data, [centre, saturation]
        ), restore_points


def _compile_density(graph: ModelGraph) -> NativeDensity:
    location, other = graph.parts
    z, centre, saturation = pt.dscalars(3)
    scale = graph.replace_variables(graph.variables)[1]
    unit = scale / (scale + saturation)
    logp = graph_replace(graph.logp, {location: centre + z * unit}) + pt.log(unit)
    return NativeDensity({z: 0, other: 1}, logp, [centre, saturation])
